"""Arrays of numbers from users' files."""

import zipfile
from pathlib import Path

import numpy as np

from qneuron.errors import QneuronError, listed, unknown
from qneuron.files import PathLike, reading
from qneuron.states.linalg import Array


def read_array(path: PathLike, key: str | None = None) -> Array:
    """The array in a file. `key` picks one where the file holds several."""
    with reading(path) as file:
        if Path(path).suffix.lower() not in (".npy", ".npz"):
            raise unknown("kind of file", Path(path).suffix, (".npy", ".npz"))
        try:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            if key is None and len(loaded.files) != 1:
                raise QneuronError(f"it holds several arrays ({listed(loaded.files)}). Pick one with key.")
            if key is not None and key not in loaded.files:
                raise unknown("key", key, loaded.files)
            return loaded[key or loaded.files[0]]
        except QneuronError:
            raise
        except (ValueError, EOFError, zipfile.BadZipFile):
            raise QneuronError("it is damaged, or holds a pickle. Save plain numbers with numpy.save.") from None
