"""PyTorch's outputs and gradients for the recurrent, embedding and attention layers."""

import torch
from store import store
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
arrays = {}


def floats(*shape):
    return torch.randn(shape, requires_grad=True)


def record(case, inputs, y, params=()):
    """Stores y, and the gradients of its product with u. `params` are (path, tensor, transposed)."""
    u = torch.randn_like(y)
    (y * u).sum().backward()
    arrays.update({f"{case}.y": y, f"{case}.u": u})
    leaves = [(f"inputs.{name}", x, False) for name, x in inputs.items()]
    for path, x, transposed in leaves + [(f"params.{name}", *rest) for name, *rest in params]:
        arrays[f"{case}.at.{path}"] = x.T if transposed else x
        if x.grad is not None:
            arrays[f"{case}.gradient.{path}"] = x.grad.T if transposed else x.grad


def params_of(module, transposed=True):
    return [
        (name.replace("_l0", "").replace("in_proj_", "in_proj."), p, transposed and p.dim() == 2)
        for name, p in module.named_parameters()
    ]


def recurrent(case, kind, sequence, lengths=None, **options):
    module, x = kind(2, 3, batch_first=True, **options), floats(3, 4, 2)
    inputs = {"x": x}
    if lengths:
        inputs["second"] = torch.tensor(lengths)
        y, carry = module(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
        y = pad_packed_sequence(y, batch_first=True, total_length=4)[0]
    else:
        y, carry = module(x)
    last = torch.cat(list(carry[0] if kind is nn.LSTM else carry), -1)
    record(case, inputs, y if sequence else last, params_of(module))


def cell(case, kind):
    """The result is h and then the carry, side by side."""
    module, inputs = kind(2, 3), {"x": floats(2, 2), "second": floats(2, 3)}
    if kind is nn.LSTMCell:
        inputs["c"] = floats(2, 3)
        carry = module(inputs["x"], (inputs["second"], inputs["c"]))
    else:
        carry = (module(inputs["x"], inputs["second"]),)
    record(case, inputs, torch.cat([carry[0], *carry], -1), params_of(module))


def angles(positions, width, base):
    return positions[..., None] * base ** (-torch.arange(0, width, 2) / width)


def rotary(x, positions, heads, base):
    """As a product of complex numbers."""
    real, imaginary = x.unflatten(-1, (heads, 2, -1)).unbind(-2)
    turn = torch.exp(1j * angles(positions, x.shape[-1] // heads, base))[..., None, :]
    z = torch.complex(real, imaginary) * turn
    return torch.stack([z.real, z.imag], -2).flatten(2)


def attention_module(width, heads, **options):
    module = nn.MultiheadAttention(width, heads, batch_first=True, **options)
    for p in module.parameters():
        nn.init.uniform_(p, -1, 1)
    return module


def attention(case, memory=None, mask=None, causal=False, **options):
    module, x = attention_module(4, 2, **options), floats(2, 3, 4)
    inputs = {"x": x, "second": memory, "third": mask}
    memory = x if memory is None else memory
    bias = torch.zeros(2, 2, 3, memory.shape[1])
    if mask is not None:
        bias = bias.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else bias + mask
    if causal:
        bias = bias + torch.full_like(bias, -torch.inf).triu(1)
    y = module(x, memory, memory, attn_mask=bias.flatten(0, 1), need_weights=False)[0]
    record(case, {k: v for k, v in inputs.items() if v is not None}, y, params_of(module))


def rotary_attention():
    module, x = attention_module(8, 2, bias=False), floats(1, 3, 8)
    q, k, v = (x @ module.in_proj_weight.T).chunk(3, -1)
    q, k = (rotary(part, torch.arange(3), 2, 50) for part in (q, k))
    q, k, v = (part.unflatten(-1, (2, 4)).transpose(1, 2) for part in (q, k, v))
    y = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    y = module.out_proj(y.transpose(1, 2).flatten(2))
    record("rotary_attention", {"x": x}, y, params_of(module))


def embeddings():
    indices = torch.tensor([[1, 4, 1], [0, 2, 1]])
    for case, padding in (("embedding", None), ("padded_embedding", 1)):
        module = nn.Embedding(5, 2, padding_idx=padding)
        record(case, {"x": indices}, module(indices), params_of(module, False))
    for case, given in (("", None), ("_given", indices)):
        positions = torch.arange(3) if given is None else given
        extra = {} if given is None else {"second": given}
        module, x = nn.Embedding(5, 2), floats(2, 3, 2)
        record(f"learned{case}", {"x": x, **extra}, x + module(positions), params_of(module, False))
        x, turn = floats(2, 3, 5), angles(positions, 5, 100)
        table = torch.stack([turn.sin(), turn.cos()], -1).flatten(-2)[..., :5]
        record(f"sinusoidal{case}", {"x": x, **extra}, x + table)
        x = floats(2, 3, 8)
        record(f"rotary{case}", {"x": x, **extra}, rotary(x, positions, 2, 10000))


recurrent("rnn", nn.RNN, True)
recurrent("relu_rnn", nn.RNN, False, [2, 4, 1], nonlinearity="relu", bidirectional=True)
recurrent("lstm", nn.LSTM, False)
recurrent("ragged_lstm", nn.LSTM, True, [3, 1, 2], bidirectional=True)
recurrent("gru", nn.GRU, True, bias=False)
recurrent("ragged_gru", nn.GRU, False, [1, 4, 3], bidirectional=True)
cell("rnn_cell", nn.RNNCell)
cell("lstm_cell", nn.LSTMCell)
cell("gru_cell", nn.GRUCell)
attention("self_attention")
attention("causal_attention", causal=True, bias=False)
padding = torch.tensor([[0, 1, 1, 0, 1], [1, 1, 0, 0, 0]], dtype=torch.bool)
attention("cross_attention", floats(2, 5, 4), padding[:, None, None])
attention("biased_attention", mask=floats(1, 2, 3, 3), causal=True)
rotary_attention()
embeddings()
store("sequence", arrays)
