"""NumPy's .npy and .npz files."""

import math
import zipfile
from functools import partial
from typing import IO

import numpy as np
from numpy.lib import format as npy

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.io.readers.trees import TreeNode, from_records

_PLAIN = "Save plain numbers with numpy.save or numpy.savez."


def numpy_tree(file: IO[bytes]) -> TreeNode:
    """The array in a .npy file, or those in a .npz file by name."""
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if not is_zip:
        return _array(file)
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if name.endswith(".npy")]
    return {name.removesuffix(".npy"): partial(_member, archive, name) for name in names}


def _member(archive: zipfile.ZipFile, name: str) -> TreeNode:
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise QneuronError(f"it is packed in a way that NumPy never uses. {_PLAIN}")  # The others unpack without bound.
    with archive.open(name) as member:
        return _array(member)


def _array(file: IO[bytes]) -> TreeNode:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise QneuronError(f"it holds a pickle, which is never read, since it could run code. {_PLAIN}")
    limits.require_array(shape, dtype.itemsize)
    limits.require_memory(2 * math.prod(shape) * dtype.itemsize, "reading it", _PLAIN)
    file.seek(0)
    return from_records(np.asarray(npy.read_array(file, allow_pickle=False)))
