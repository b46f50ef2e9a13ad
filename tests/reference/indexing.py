"""NumPy's results for generated indexing expressions on arange(n).reshape(shape)."""

import numpy as np
from store import store

AT, RANGE, NEWAXIS, ELLIPSIS, BY = range(1, 6)
END = np.iinfo(np.int64).min
rng = np.random.default_rng(0)


def bound():
    return None if rng.random() < 0.5 else int(rng.integers(-5, 6))


def subscript(sizes, index_shape):
    """One subscript for axes of these sizes, and how many of them it uses."""
    kind = rng.choice(["at", "range", "newaxis", "indices", "mask"], p=[0.15, 0.3, 0.1, 0.33, 0.12])
    if kind == "mask":
        rank = int(rng.integers(0, min(len(sizes), 2) + 1))
        return np.asarray(rng.random(sizes[:rank]) < 0.7), rank
    if kind == "newaxis" or not sizes:
        return None, 0
    if kind == "range":
        return slice(bound(), bound(), int(rng.choice([1, 1, 2, 3, -1, -2]))), 1
    reach = max(sizes[0], 1) + (rng.random() < 0.03)  # now and then, out of range
    if kind == "at":
        return int(rng.integers(-reach, reach)), 1
    shape = [n if rng.random() < 0.7 else 1 for n in index_shape[rng.integers(0, 2) :]]
    return np.asarray(rng.integers(-reach, reach, shape)), 1


def expression(shape):
    index_shape = rng.integers(1, 4, rng.integers(1, 3))
    subscripts, axis = [], 0
    for _ in range(rng.integers(1, len(shape) + 2)):
        if rng.random() < 0.15 and not any(s is Ellipsis for s in subscripts):
            subscripts.append(Ellipsis)
            axis = int(rng.integers(axis, len(shape) + 1))
        else:
            one, used = subscript(shape[axis:], index_shape)
            subscripts.append(one)
            axis += used
    if any(s is Ellipsis for s in subscripts):
        subscripts += [slice(None, None, 1)] * (len(shape) - axis)
    return tuple(subscripts)


def encode(one):
    if isinstance(one, slice):
        return [RANGE, *(END if b is None else b for b in (one.start, one.stop, one.step))]
    if isinstance(one, int):
        return [AT, one, 0, 0]
    return [NEWAXIS if one is None else ELLIPSIS if one is Ellipsis else BY, 0, 0, 0]


def case():
    sizes = rng.choice(
        5, rng.choice(5, p=[0.04, 0.1, 0.26, 0.35, 0.25]), p=[0.02, 0.15, 0.4, 0.33, 0.1]
    )
    shape = tuple(int(n) for n in sizes)
    x = np.arange(np.prod(shape, dtype=int), dtype=np.uint8).reshape(shape)
    subscripts = expression(shape)
    arrays = {"shape": sizes, "subscripts": np.array([encode(s) for s in subscripts])}
    arrays |= {f"by{i}": s for i, s in enumerate(subscripts) if isinstance(s, np.ndarray)}
    try:
        result = np.asarray(x[subscripts])
    except IndexError:
        return arrays  # with no result, it must be an error
    if result.size > 250 or result.size == 0 and rng.random() < 0.7:
        return case()
    assigned = np.zeros_like(x)
    assigned[subscripts] = np.arange(1, result.size + 1).reshape(result.shape)
    return arrays | {"result": result, "assigned": assigned}


store("indexing", {f"{n}.{key}": value for n in range(500) for key, value in case().items()})
