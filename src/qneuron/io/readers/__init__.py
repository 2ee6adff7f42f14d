"""Users' files, as tables of numbers or as lists of circuits or cells. The suffix says which reader to use."""

import os
from pathlib import Path
from typing import Any

from qneuron import limits
from qneuron.errors import QneuronError, listed
from qneuron.files import PathLike, reading
from qneuron.io.numbers import as_array
from qneuron.io.readers.hdf5 import read_hdf5
from qneuron.io.readers.matlab import read_mat
from qneuron.io.readers.numpy_files import read_numpy
from qneuron.io.readers.qasm import QASM_SUFFIXES, read_circuits
from qneuron.io.readers.text import read_text
from qneuron.io.tables import Table

_ARRAYS = {".npy": read_numpy, ".npz": read_numpy, ".mat": read_mat} | dict.fromkeys(
    (".h5", ".hdf5", ".hdf"), read_hdf5
)
_TEXT = (".csv", ".tsv", ".txt", ".dat", ".out")
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".qu", ".joblib")


def read_file(path: PathLike, key: str | None = None) -> Table | dict[str, Any]:
    """The array in a file, or its circuits or cells by their places. `key` picks one where the file holds several."""
    suffix = Path(path).suffix.lower()
    has_circuits = os.path.isdir(path) or suffix in QASM_SUFFIXES
    if key is not None and (has_circuits or suffix in _TEXT):
        advice = "Remove key." if has_circuits else f'To pick a column, write columns = "{key}".'
        raise QneuronError(f"{path}: it holds no named arrays. {advice}")
    if has_circuits:
        return read_circuits(path)
    with reading(path, limits.TEXT_FILE_BYTES if suffix in _TEXT else limits.FILE_BYTES) as file:
        if suffix in _TEXT:
            return read_text(file)
        if suffix not in _ARRAYS:
            cause = "a pickle is never read, since it could run code" if suffix in _PICKLES else "its kind is unknown"
            raise QneuronError(f"{cause}. Save it as one of: {listed([*_ARRAYS, *_TEXT, *QASM_SUFFIXES])}.")
        found = _ARRAYS[suffix](file, key)
        if isinstance(found, list) and found:
            return {f"cell {number}": cell for number, cell in enumerate(found, 1)}
        return Table(as_array(found))
