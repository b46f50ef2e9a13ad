"""Writes the reference files that the C tests read with load_reference.

Each script in this folder makes the .bin file of its own name; run it again after changing it.
"""

from pathlib import Path

import numpy as np

DTYPES = {"float32": "f32", "float64": "f64", "int64": "i64", "int32": "i32", "uint8": "u8"}


def store(name, arrays):
    """Saves arrays, tensors or numbers by dotted name. No name may be below another."""
    with open(Path(__file__).with_name(f"{name}.bin"), "wb") as file:
        for key, value in arrays.items():
            array = np.asarray(value.detach() if hasattr(value, "detach") else value)
            dtype = "bool" if array.dtype == bool else DTYPES[array.dtype.name]
            file.write(" ".join([key, dtype, *map(str, array.shape)]).encode() + b"\n")
            file.write(array.astype(array.dtype.newbyteorder("<")).tobytes())
