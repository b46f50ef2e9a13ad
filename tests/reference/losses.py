"""Each loss in PyTorch: its three reductions, and the gradient and a Hessian product of its mean."""

import torch
import torch.nn.functional as F
from store import store

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
WEIGHTS = torch.tensor([0.5, 2, 0, 1.5])
inputs = {
    "x": 2 * torch.randn(6, 4),
    "positive": 2 * torch.rand(6, 4) + 0.1,
    "direction": torch.randn(6, 4),
    "y": 3 * torch.rand(6, 4),
    "counts": torch.randint(0, 5, (6, 4)),
    "bits": torch.randint(0, 2, (6, 4)),
    "probabilities": torch.softmax(torch.randn(6, 4), -1),
    "labels": torch.tensor([3, 0, 2, 1, 1, 3]),
    "padded": torch.tensor([3, -100, 2, 1, -100, 0]),
}
inputs["probabilities"][0] = torch.tensor([0.25, 0, 0.75, 0])
inputs["signs"] = 2.0 * inputs["bits"] - 1


def builtin(function, **options):
    return lambda x, y, reduction: function(x, y, reduction=reduction, **options)


def from_terms(terms, divisor=None):
    def loss(x, y, reduction):
        each = terms(x, y)
        mean = each.sum() / (divisor(y) if divisor else each.numel())
        return {"none": each, "sum": each.sum(), "mean": mean}[reduction]

    return loss


def binary(x, y, **options):
    return F.binary_cross_entropy_with_logits(x, y.double(), reduction="none", **options)


def binary_focal(x, y, gamma, alpha):
    right = torch.where(y == 1, x.sigmoid(), 1 - x.sigmoid())
    return torch.where(y == 1, alpha, 1 - alpha) * (1 - right) ** gamma * binary(x, y)


def focal(x, y, gamma, weight=None):
    logs = F.log_softmax(x, -1)
    return F.nll_loss((1 - logs.exp()) ** gamma * logs, y, weight, reduction="none")


def hinge(x, y):
    return F.margin_ranking_loss(x, torch.zeros_like(x), y, margin=1, reduction="none")


def dice(x, y):
    p = x.sigmoid()
    return 1 - (2 * (p * y).sum(1) + 0.5) / (p.sum(1) + y.sum(1) + 0.5)


awkward = {"weight": WEIGHTS, "label_smoothing": 0.1}
CASES = {
    "mse": ("x", "y", builtin(F.mse_loss)),
    "mae": ("x", "y", builtin(F.l1_loss)),
    "huber": ("x", "y", builtin(F.huber_loss, delta=1.5)),
    "msle": ("positive", "y", from_terms(lambda x, y: (x.log1p() - y.log1p()) ** 2)),
    "poisson": ("x", "counts", builtin(F.poisson_nll_loss)),
    "poisson_rate": ("positive", "counts", builtin(F.poisson_nll_loss, log_input=False)),
    "binary": ("x", "bits", from_terms(binary)),
    "binary_awkward": (
        "x",
        "probabilities",
        from_terms(lambda x, y: binary(x, 0.8 * y + 0.1, pos_weight=torch.tensor(3.0))),
    ),
    "binary_focal": ("x", "bits", from_terms(lambda x, y: binary_focal(x, y, 2, 0.25))),
    "binary_focal_mild": ("x", "bits", from_terms(lambda x, y: binary_focal(x, y, 0.5, 0.6))),
    "hinge": ("x", "signs", from_terms(hinge)),
    "squared_hinge": ("x", "signs", from_terms(lambda x, y: hinge(x, y) ** 2)),
    "contrastive": (
        "positive",
        "signs",
        from_terms(lambda x, y: F.hinge_embedding_loss(x, y, 1.5, reduction="none") ** 2),
    ),
    "dice": ("x", "bits", from_terms(dice)),
    "labels": ("x", "labels", builtin(F.cross_entropy)),
    "weighted": ("x", "labels", builtin(F.cross_entropy, weight=WEIGHTS)),
    "smoothed": ("x", "labels", builtin(F.cross_entropy, label_smoothing=0.1)),
    "ignored": ("x", "padded", builtin(F.cross_entropy)),
    "awkward": ("x", "padded", builtin(F.cross_entropy, **awkward)),
    "soft": ("x", "probabilities", builtin(F.cross_entropy)),
    "soft_awkward": ("x", "probabilities", builtin(F.cross_entropy, **awkward)),
    "focal": ("x", "labels", from_terms(lambda x, y: focal(x, y, 2))),
    "focal_awkward": (
        "x",
        "padded",
        from_terms(lambda x, y: focal(x, y, 1.5, WEIGHTS), lambda y: WEIGHTS[y[y >= 0]].sum()),
    ),
    "kl_divergence": (
        "x",
        "probabilities",
        from_terms(lambda x, y: F.kl_div(x.log_softmax(-1), y, reduction="none").sum(-1)),
    ),
}

arrays = {f"inputs.{name}": value for name, value in inputs.items()}
for name, (prediction, target, loss) in CASES.items():
    x, y = inputs[prediction].clone().requires_grad_(), inputs[target]
    for reduction in ("mean", "sum", "none"):
        arrays[f"{name}.{reduction}"] = loss(x, y, reduction)
    (arrays[f"{name}.gradient"],) = torch.autograd.grad(arrays[f"{name}.mean"], x)
    _, product = torch.autograd.functional.vhp(
        lambda x, loss=loss, y=y: loss(x, y, "mean"), x, inputs["direction"]
    )
    arrays[f"{name}.hvp"] = product.numpy(force=True)
store("losses", arrays)
