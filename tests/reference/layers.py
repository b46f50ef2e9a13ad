"""PyTorch's outputs, gradients and new state for the layers of tests/layers/general."""

from functools import partial

import torch
import torch.nn.functional as F
from store import store

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
arrays = {}


def draw(shape, spread=1):
    """Values that f32 holds exactly."""
    return (spread * torch.randn(shape)).float().double()


def case(name, function, inputs, params=None, state=None, spread=1):
    """Stores function(*inputs, *params, *state) and the gradients of its dot product with u."""
    xs = [draw(shape, spread).requires_grad_() for shape in inputs]
    params = {path: draw(shape).requires_grad_() for path, shape in (params or {}).items()}
    state = {path: draw(shape).abs() for path, shape in (state or {}).items()}
    groups = {"x": dict(enumerate(xs)), "params": params, "state": state}
    for group, leaves in groups.items():
        arrays.update({f"{name}.{group}.{path}": x.float() for path, x in leaves.items()})
    y = function(*xs, *params.values(), *state.values())
    u = draw(y.shape)
    y.backward(u)
    arrays.update({f"{name}.u": u.float(), f"{name}.y": y})
    arrays.update({f"{name}.new_state.{path}": x for path, x in state.items()})
    for group in "x", "params":
        arrays.update({f"{name}.grad.{group}.{path}": x.grad for path, x in groups[group].items()})


def channels_first(function):
    return lambda x, *rest: function(x.movedim(-1, 1), *rest).movedim(1, -1)


def affine(channels):
    return {"scale": [channels], "bias": [channels]}


def running(channels):
    return {"running_mean": [channels], "running_var": [channels]}


def batch_norm(activation=lambda x: x, **options):
    return channels_first(
        lambda x, w, b, mean, var: activation(F.batch_norm(x, mean, var, w, b, **options))
    )


def norms():
    image = [[2, 3, 2, 6]]
    case("batch_norm", batch_norm(F.relu, training=True), image, affine(6), running(6))
    case("batch_norm_test", batch_norm(F.relu, training=False), image, affine(6), running(6))
    tuned = batch_norm(F.gelu, training=True, momentum=0.3, eps=0.01)
    case("batch_norm_tuned", tuned, [[5, 3]], affine(3), running(3))
    plain = partial(F.batch_norm, training=True)
    case("batch_norm_plain", plain, [[4, 3]], state=running(3))
    case("layer_norm", lambda x, w, b: F.layer_norm(x, [11], w, b), [[2, 2, 11]], affine(11))
    case(
        "layer_norm_tuned",
        lambda x, w: F.layer_norm(x, [5], w, eps=0.1).tanh(),
        [[3, 5]],
        {"scale": [5]},
    )
    f32_eps = torch.finfo(torch.float32).eps
    case("rms_norm", lambda x, w: F.rms_norm(x, [9], w, f32_eps), [[3, 9]], {"scale": [9]})
    grouped = channels_first(lambda x, w, b: F.silu(F.group_norm(x, 2, w, b)))
    case("group_norm", grouped, image, affine(6))
    case("instance_norm", channels_first(F.instance_norm), [[2, 5, 3]])
    learned = channels_first(lambda x, w, b: F.instance_norm(x, weight=w, bias=b))
    case("instance_norm_affine", learned, image, affine(6))
    case(
        "weight_norm",
        lambda x, v, b, g: F.linear(x, torch._weight_norm(v.T.contiguous(), g[:, None]), b),
        [[2, 4]],
        {"layer.weight": [4, 3], "layer.bias": [3], "scale": [3]},
    )


def activations():
    functions = {
        "identity": torch.clone,
        "gelu_tanh": partial(F.gelu, approximate="tanh"),
        "swish": F.silu,
        "sin": torch.sin,
        "leaky_relu_tuned": partial(F.leaky_relu, negative_slope=0.2),
        "elu_tuned": partial(F.elu, alpha=0.5),
        "celu_tuned": partial(F.celu, alpha=2.5),
        "softmax": partial(F.softmax, dim=-1),
        "log_softmax": partial(F.log_softmax, dim=0),
    }
    for name in [
        "relu",
        "leaky_relu",
        "relu6",
        "elu",
        "selu",
        "celu",
        "gelu",
        "mish",
        "softplus",
        "softsign",
        "sigmoid",
    ]:
        functions[name] = getattr(F, name)
    for name in ["log_sigmoid", "tanh", "hard_sigmoid", "hard_swish", "hard_tanh"]:
        functions[name] = getattr(F, name.replace("_", ""))
    for name, function in functions.items():
        case(name, function, [[2, 6]], spread=4)


def weights(*shapes):
    return {f"layer_{i + 1}.weight": shape for i, shape in enumerate(shapes)}


def others():
    x = [[3, 4]]
    case("scale", lambda x, w, b: (x * w + b).tanh(), x, {"weight": [4], "bias": [4]})
    case(
        "bilinear",
        lambda a, b, w, bias: F.bilinear(a, b, w.permute(2, 0, 1), bias).sigmoid(),
        [[2, 2, 3], [2, 2, 4]],
        {"weight": [3, 4, 2], "bias": [2]},
    )
    case(
        "quadratic",
        lambda x, w: F.bilinear(x, x, w.permute(2, 0, 1)),
        x,
        {"weight": [4, 4, 2]},
    )
    case("reshape", lambda x: x.reshape(2, 3, 2, 2), [[2, 4, 3]])
    case("flatten", lambda x: x.flatten(1), [[2, 2, 3]])
    case("residual", lambda x, v, w: x + x @ v @ w, x, weights([4, 2], [2, 4]))
    case("skip", lambda x, w: torch.cat([x @ w, x], -1), x, weights([4, 2]))
    case("branch", lambda x, v, w: (x @ v) * (x @ w), x, weights([4, 2], [4, 2]))
    case("maxout", lambda x, v, w: torch.maximum(x @ v, x @ w), x, weights([4, 3], [4, 3]))
    pair = [[3, 4], [2, 5]]
    case("parallel", lambda a, b, v, w: torch.cat([a @ v, b @ w]), pair, weights([4, 2], [5, 2]))
    case("siamese", lambda a, b, w: a @ w + b @ w, x + x, weights([4, 2]))
    case("repeated", lambda x, w: x @ w @ w @ w, x, {"layer.weight": [4, 4]})


norms()
activations()
others()
store("layers", arrays)
