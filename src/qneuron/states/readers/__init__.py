"""Arrays of numbers from users' files."""

from pathlib import Path

import numpy as np

from qneuron.errors import unknown
from qneuron.files import PathLike, reading
from qneuron.states.linalg import Array
from qneuron.states.readers.hdf5 import read_hdf5
from qneuron.states.readers.matlab import read_mat
from qneuron.states.readers.numpy_files import read_numpy

_READERS = {".npy": read_numpy, ".npz": read_numpy, ".mat": read_mat, ".h5": read_hdf5, ".hdf5": read_hdf5}


def read_array(path: PathLike, key: str | None = None) -> Array:
    """The array in a file. `key` picks one where the file holds several."""
    with reading(path) as file:
        if (suffix := Path(path).suffix.lower()) not in _READERS:
            raise unknown("kind of file", suffix, _READERS)
        return np.asarray(_READERS[suffix](file, key))
