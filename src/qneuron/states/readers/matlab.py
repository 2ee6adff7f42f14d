"""MATLAB's .mat files."""

from functools import partial
from typing import IO, Any

import numpy as np

from qneuron import limits
from qneuron.states.linalg import Array
from qneuron.states.readers.hdf5 import read_hdf5
from qneuron.states.readers.trees import Node, find, parsing


def read_mat(file: IO[bytes], key: str | None) -> Array | list[Array]:
    """The variable at `key`, with the shape that it has in MATLAB."""
    if file.read(10) == b"MATLAB 7.3":
        return read_hdf5(file, key)
    from scipy.io import whosmat

    with parsing("it is cut off, damaged, or not a MATLAB file. Save it again; in Octave, with save -v7."):
        variables = {name: shape for name, shape, _ in whosmat(file) if not name.startswith("__")}
        return find({name: partial(_variable, file, name, shape) for name, shape in variables.items()}, key)


def _variable(file: IO[bytes], name: str, shape: tuple[int, ...]) -> Node:
    from scipy.io import loadmat

    limits.require_array(shape)
    return _node(loadmat(file, variable_names=[name])[name])


def _node(value: Any) -> Node:
    if not isinstance(value, np.ndarray):
        limits.require_array(value.shape)
        value.check_format()  # SciPy trusts a sparse matrix's indices as it writes it out.
        return value.toarray()
    if value.dtype.names and value.size == 1:
        return {name: partial(_node, value[name].item()) for name in value.dtype.names}
    if value.dtype.names:
        return {name: partial(_node, value[name]) for name in value.dtype.names}
    return [partial(_node, cell) for cell in value.ravel("F")] if value.dtype.hasobject else value
