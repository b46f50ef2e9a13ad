"""Ten steps of each optimiser and schedule in PyTorch (Lion in Optax), and some whole trainings."""

import jax
import optax
import torch
from store import store
from torch import nn, optim
from torch.optim import lr_scheduler as schedules

jax.config.update("jax_enable_x64", True)
torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
STEPS = 10
start = {"layer_1.weight": torch.randn(3, 7), "layer_10.bias": torch.randn(3)}
gradients = {path: torch.randn(STEPS, *value.shape) for path, value in start.items()}
arrays = {}


def put(prefix, tree):
    arrays.update({f"{prefix}.{path}": torch.as_tensor(x).clone() for path, x in tree.items()})


def run(name, make, *rules, every=1, schedule=None):
    params = [value.clone().requires_grad_() for value in start.values()]
    optimizer = make(params)
    scheduler = schedule(optimizer) if schedule else None
    for step in range(every, STEPS + 1, every):
        for param, gradient in zip(params, gradients.values(), strict=True):
            param.grad = gradient[step - every : step].mean(0)
        for rule in rules:
            rule(params)
        optimizer.step()
        if scheduler:
            scheduler.step()
    put(name, dict(zip(start, params, strict=True)))


def of(kind, **options):
    return lambda params: kind(params, **options)


def clip_norm(params):
    nn.utils.clip_grad_norm_(params, 4.5)


def clip_value(params):
    nn.utils.clip_grad_value_(params, 1.2)


def decay(params):
    for param in params:
        param.grad += 0.3 * param.detach()


def by_path(params):
    groups = [{"params": params[:1], "lr": 0.01}, {"params": params[1:], "weight_decay": 0}]
    return optim.AdamW(groups, lr=0.1, weight_decay=0.5)


put("start", start)
put("gradients", gradients)
for kind in ["SGD", "Adam", "AdamW", "Adamax", "NAdam", "RAdam", "RMSprop", "Adagrad", "Adadelta"]:
    run(kind.lower(), of(getattr(optim, kind)))
    odd = {"betas": (0.8, 0.9)} if "Adam" in kind else {"momentum": 0.8, "dampening": 0.3}
    odd = {"RMSprop": {"alpha": 0.9}, "Adagrad": {}, "Adadelta": {"rho": 0.8}}.get(kind, odd)
    odd |= {} if kind == "SGD" else {"eps": 0.01}
    run(f"{kind.lower()}_odd", of(getattr(optim, kind), lr=0.1, weight_decay=0.2, **odd))
run("nesterov", of(optim.SGD, lr=0.1, momentum=0.9, nesterov=True))
run("amsgrad", of(optim.Adam, lr=0.1, betas=(0.9, 0.5), amsgrad=True))
run("centered", of(optim.RMSprop, alpha=0.9, centered=True, momentum=0.5))
run("by_path", by_path)
sgd = of(optim.SGD, lr=0.1)
run("in_order", sgd, clip_norm, clip_value, decay)
run("reversed", sgd, decay, clip_value, clip_norm)
run(
    "accumulated",
    of(optim.Adam, lr=0.1),
    decay,
    clip_norm,
    every=3,
    schedule=of(schedules.ExponentialLR, gamma=0.5),
)

lion = optax.lion(0.1, weight_decay=0.2)
params = {path: jax.numpy.asarray(value.numpy()) for path, value in start.items()}
state = lion.init(params)
for step in range(STEPS):
    gradient = {path: value[step].numpy() for path, value in gradients.items()}
    updates, state = lion.update(gradient, state, params)
    params = optax.apply_updates(params, updates)
put("lion", {path: value.tolist() for path, value in params.items()})


def warmed(optimizer, fall):
    rise = schedules.LinearLR(optimizer, 1 / 3, total_iters=2)
    return schedules.SequentialLR(optimizer, [rise, fall(optimizer)], [3])


for name, schedule in {
    "warmup": of(schedules.LinearLR, start_factor=0.25, total_iters=3),
    "cosine": of(schedules.CosineAnnealingLR, T_max=10, eta_min=0.1),
    "warm_cosine": of(warmed, fall=of(schedules.CosineAnnealingLR, T_max=7)),
    "linear": of(schedules.LinearLR, start_factor=1, end_factor=0.2, total_iters=8),
    "step": of(schedules.StepLR, step_size=3),
    "exponential": of(schedules.ExponentialLR, gamma=0.8),
    "one_cycle": of(schedules.OneCycleLR, max_lr=1, total_steps=10, cycle_momentum=False),
}.items():
    optimizer = optim.SGD([torch.zeros(1)], lr=1)
    scheduler, rates = schedule(optimizer), []
    for _ in range(STEPS):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    arrays[f"schedules.{name}"] = torch.tensor(rates)

x, y = torch.randn(16, 5), torch.randint(0, 3, (16,))
put("batch", {"x": x, "y": y})


def train(name, make, steps):
    torch.manual_seed(1)
    model = nn.Sequential(nn.Linear(5, 9), nn.Tanh(), nn.Linear(9, 3))
    weights = {}
    for path, layer in {"layer_1": model[0], "layer_2": model[2]}.items():
        weights |= {f"{path}.weight": layer.weight.T, f"{path}.bias": layer.bias}
    put("network", weights)
    optimizer = make(model.parameters())

    def closure():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        return loss

    arrays[f"{name}.losses"] = torch.tensor([optimizer.step(closure).item() for _ in range(steps)])
    put(f"{name}.params", weights)


search = {"history_size": 4, "max_eval": 100, "line_search_fn": "strong_wolfe"}
train("trained_adam", of(optim.Adam, lr=0.01), 20)
train("trained_lbfgs", of(optim.LBFGS, max_iter=1, **search), 10)
train("trained_lbfgs_long", of(optim.LBFGS, lr=8, max_iter=5, **search), 2)
train("trained_lbfgs_short", of(optim.LBFGS, lr=0.01, max_iter=5, **search), 2)
store("optimizers", arrays)
