"""HDF5 files, and MATLAB's of version 7.3, which are HDF5 files that hold every array transposed."""

from functools import partial
from typing import IO, Any

import numpy as np

from qneuron import limits
from qneuron.errors import require
from qneuron.io.readers.trees import TEXT, Node, find, from_sparse, parsing
from qneuron.quantum.linalg import Array

_PART_NAMES = (("real", "imag"), ("re", "im"), ("r", "i"))


def read_hdf5(file: IO[bytes], key: str | None) -> Array | list[Array]:
    """The dataset at `key`."""
    h5py = require("h5py", "hdf5")
    with parsing("it is cut off, damaged, or not an HDF5 file. Save it again."), h5py.File(file) as root:
        return find(_node(root, "/"), key)


def _node(parent: Any, name: Any) -> Node:
    item = parent[name]
    if "MATLAB_sparse" in item.attrs:
        rows, starts, values = (_numbers(item[part]) for part in ("ir", "jc", "data"))
        return from_sparse(int(item.attrs["MATLAB_sparse"]), rows, starts.astype(int), values)
    if hasattr(item, "keys"):
        return {child: partial(_node, item, child) for child in item if not child.startswith("#")}
    kind = item.attrs.get("MATLAB_class")
    if "MATLAB_empty" in item.attrs:  # Its data is then its shape.
        return np.empty((0, 0))
    if kind == b"char":  # Its data is then the characters' codes.
        return TEXT
    array = _numbers(item)
    if kind == b"cell":
        return [partial(_node, parent, reference) for reference in array.ravel()]
    return array if kind is None else array.T


def _numbers(dataset: Any) -> Array:
    limits.require_array(dataset.shape, dataset.dtype.itemsize)
    array = np.asarray(dataset[()])
    fields = {name.lower(): name for name in array.dtype.names or ()}
    for real, imaginary in _PART_NAMES:
        if fields.keys() == {real, imaginary}:
            return array[fields[real]] + 1j * array[fields[imaginary]]
    return array
