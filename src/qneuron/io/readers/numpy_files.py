"""NumPy's .npy and .npz files."""

import math
import zipfile
from functools import partial
from typing import IO

import numpy as np
from numpy.lib import format as npy

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.io.readers.trees import find, parsing
from qneuron.quantum.linalg import Array

_PLAIN = "Save plain numbers with numpy.save or numpy.savez."


def read_numpy(file: IO[bytes], key: str | None) -> Array | list[Array]:
    """The array in a .npy file, or the one at `key` in a .npz file."""
    with parsing(f"it is cut off, damaged, a pickle, or not one of NumPy's files. {_PLAIN}"):
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        if not is_zip:
            return find(_array(file), key)
        with zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return find({name.removesuffix(".npy"): partial(_member, archive, name) for name in names}, key)


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise QneuronError(f"it is packed in a way that NumPy never uses. {_PLAIN}")  # The others unpack without bound.
    with archive.open(name) as member:
        return _array(member)


def _array(file: IO[bytes]) -> Array:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise QneuronError(f"it holds a pickle, which is never read, since it could run code. {_PLAIN}")
    limits.require_array(shape, dtype.itemsize)
    limits.require_memory(2 * math.prod(shape) * dtype.itemsize, "reading it", _PLAIN)
    file.seek(0)
    return np.asarray(npy.read_array(file, allow_pickle=False))
