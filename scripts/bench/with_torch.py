"""Times one workload in PyTorch. usage: with_torch.py WORKLOAD DEVICE SECONDS [compile]"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice, pairwise

import torch
import workloads
from torch import Tensor, nn
from torch.nn import functional
from workloads import BLOCKS, CONV, DENSE, HEADS, TOKENS, VOCABULARY, WIDTH

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "gelu_tanh": partial(nn.GELU, "tanh")}


class Lambda(nn.Module):
    """A function of the input and of some modules, whose parameters it owns."""

    def __init__(self, function: Callable[..., Tensor], *parts: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, *self.parts)


def plus_learned(*shape: int) -> nn.Module:
    return Lambda(lambda x, learned: x + learned[0], nn.ParameterList([torch.zeros(shape)]))


def dense(net: workloads.DenseNet) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(net.widths):
        if layers:
            layers += [ACTIVATIONS[net.activation](), nn.Linear(inputs, outputs)]
        elif net.onehot:
            layers += [nn.Embedding(inputs, outputs), plus_learned(outputs)]
        else:
            layers += [nn.Linear(inputs, outputs)]
    return nn.Sequential(*layers)


def convolutional(net: workloads.ConvNet) -> nn.Module:
    layers: list[nn.Module] = [Lambda(lambda x: x.permute(0, 3, 1, 2))]
    for inputs, outputs in pairwise(net.channels):
        layers += [nn.Conv2d(inputs, outputs, net.kernel, padding=net.padding)]
        layers += [nn.BatchNorm2d(outputs)] if net.batch_norm else []
        layers += [nn.ReLU(), nn.MaxPool2d(2)]
    model = nn.Sequential(*layers, nn.Flatten(), dense(net.head))
    return model.to(memory_format=torch.channels_last)


def attend(packed: Tensor) -> Tensor:
    heads = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in packed.chunk(3, dim=2))
    mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
    return mixed.transpose(1, 2).flatten(2)


def pre_norm(*layers: nn.Module) -> nn.Module:
    return Lambda(lambda x, branch: x + branch(x), nn.Sequential(nn.LayerNorm(WIDTH), *layers))


def gpt() -> nn.Module:
    layers = [nn.Embedding(VOCABULARY, WIDTH), plus_learned(TOKENS, WIDTH)]
    for _ in range(BLOCKS):
        layers += [
            pre_norm(nn.Linear(WIDTH, 3 * WIDTH), Lambda(attend), nn.Linear(WIDTH, WIDTH)),
            pre_norm(dense(workloads.DenseNet((WIDTH, 4 * WIDTH, WIDTH), "gelu_tanh", 0))),
        ]
    return nn.Sequential(*layers, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))


def build(name: str) -> nn.Module:
    if name == "lstm":
        last = Lambda(lambda x, lstm: lstm(x)[0][:, -1], nn.LSTM(32, WIDTH, batch_first=True))
        return nn.Sequential(last, nn.Linear(WIDTH, 10))
    if name == "gpt":
        return gpt()
    return convolutional(CONV[name]) if name in CONV else dense(DENSE[name])


def laplacian(model: nn.Module, points: Tensor) -> Tensor:
    x = points.clone().requires_grad_()

    def gradient(y: Tensor) -> Tensor:
        return torch.autograd.grad(y.sum(), x, create_graph=True)[0]

    slopes = gradient(model(x))
    return gradient(slopes[:, 0])[:, :1] + gradient(slopes[:, 1])[:, 1:]


def main() -> None:
    name, device, seconds, *compiled = sys.argv[1:]
    torch.set_flush_denormal(True)
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    model = build(name).to(device)
    adam = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)

    def loss_of(x: Tensor, y: Tensor) -> Tensor:
        output = laplacian(model, x) if name == "pinn" else model(x)
        if y.is_floating_point():
            return functional.mse_loss(output, y)
        return functional.cross_entropy(output.reshape(y.numel(), -1), y.reshape(-1))

    objective = torch.compile(loss_of) if compiled else loss_of
    data = cycle([[torch.tensor(a, device=device) for a in b] for b in workloads.batches(name)])

    def steps(count: int) -> float:
        for batch in islice(data, count):
            adam.zero_grad()
            loss = objective(*batch)
            loss.backward()
            adam.step()
        return float(loss.detach())

    workloads.report(name, "torch-compile" if compiled else "torch", steps, float(seconds))


if __name__ == "__main__":
    main()
