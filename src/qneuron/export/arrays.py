"""Arrays as a NumPy .npz file."""

import zipfile
from collections.abc import Mapping

import numpy as np

from qneuron.files import PathLike, writing
from qneuron.network.rus import RUS
from qneuron.quantum.linalg import Array
from qneuron.tasks.model import Model


def write_npz(path: PathLike, arrays: Mapping[str, Array]) -> None:
    """Write named arrays. Unlike `numpy.savez`, this takes any name, and leaves an earlier file whole if it fails."""
    with writing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def to_arrays(model: Model) -> dict[str, Array]:
    """By op name: each full unitary, a switch's stack of them, or a rus neuron's weights followed by its bias."""
    neurons = {str(op.name): np.r_[op.weights, op.bias] for op in model.network.ops if isinstance(op, RUS)}
    return model.unitaries() | neurons
