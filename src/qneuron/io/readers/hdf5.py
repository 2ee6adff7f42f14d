"""HDF5 files. MATLAB 7.3, Octave and Julia's JLD reverse every array's axes, and say that they wrote the file."""

from functools import partial
from typing import IO, Any

import numpy as np

from qneuron import limits
from qneuron.errors import require
from qneuron.files import decoded
from qneuron.io.readers.trees import OBJECT, TreeNode, from_records, from_sparse
from qneuron.io.tables import Table

_MATLAB_NUMBERS = (b"double", b"single", b"logical", b"int", b"uint")
_OCTAVE_NUMBERS = (b"matrix", b"scalar", b"bool")


def hdf5_tree(file: IO[bytes]) -> TreeNode:
    """A file's groups and datasets."""
    from_julia = b"Julia" in file.read(64)
    return _node(require("h5py", "hdf5").File(file), "/", from_julia)


def _node(parent: Any, name: Any, reversed_axes: bool) -> TreeNode:
    item = parent[name]
    kind = item.attrs.get("MATLAB_class")
    kind = kind.encode() if isinstance(kind, str) else kind
    if "OCTAVE_NEW_FORMAT" in item.attrs:
        return _octave(item["type"][()], item)
    if kind is not None and not kind.startswith((*_MATLAB_NUMBERS, b"struct", b"cell")):
        return OBJECT
    if "MATLAB_sparse" in item.attrs:  # One that is all zero has only jc.
        rows, starts, values = (
            _array(item[part]) if part in item else np.zeros(0, int) for part in ("ir", "jc", "data")
        )
        return from_sparse(int(item.attrs["MATLAB_sparse"]), rows, starts.astype(int), values)
    if hasattr(item, "keys"):
        if "pandas_type" in item.attrs:  # Its values are stored transposed, and apart from their labels.
            return OBJECT
        children = [
            child for child in item if not child.startswith("#") and child not in ("_types", "_creator", "_refs")
        ]
        return {child: partial(_node, item, child, reversed_axes) for child in children}
    if "MATLAB_empty" in item.attrs:  # Its data is then its shape.
        return np.empty((0, 0))
    array = _array(item)
    if isinstance(array, Table):
        return array
    if array.dtype.kind in "OS" and array.size and isinstance(array.flat[0], bytes):
        return "\n".join(map(decoded, array.flat))
    if array.dtype.kind == "O":  # References: a cell array, or one field of an array of structs.
        return [partial(_node, parent, reference, reversed_axes) for reference in array.ravel()]
    if kind is not None or reversed_axes:
        return Table(array.T, writer="matlab")
    return Table(array, writer="unknown") if array.size and array.ndim else array


def _octave(kind: bytes, variable: Any) -> TreeNode:
    value = variable["value"]
    if kind.startswith(b"sparse"):
        rows, starts, values = (_array(value[part]).ravel() for part in ("ridx", "cidx", "data"))
        return from_sparse(int(value["nr"][()]), rows, starts, values)
    if kind == b"cell":
        return [
            partial(_node, value, child, True) for child in sorted(value, key=lambda n: (len(n), n)) if child != "dims"
        ]
    if kind.endswith((b"struct", *_OCTAVE_NUMBERS)) and "OCTAVE_EMPTY_MATRIX" not in value.attrs:
        return _node(variable, "value", True)
    return OBJECT


def _array(dataset: Any) -> Any:
    limits.require_array(dataset.shape, dataset.dtype.itemsize)
    return from_records(np.asarray(dataset[()]))
