"""How many qubits a set of states is on, where no network says so."""

import re
from collections.abc import Mapping

import numpy as np

from qneuron.errors import QneuronError
from qneuron.io.arrays import Source
from qneuron.io.bits import holds_labels
from qneuron.io.sets import StateSet
from qneuron.io.tables import Table
from qneuron.quantum.checks import TYPED
from qneuron.quantum.labels import BELL_KETS
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States


def count_qubits(value: StateSet) -> int:
    """The qubits of labels, circuits, kets, density matrices or bits.

    >>> count_qubits(["phi+ 0"]), count_qubits(np.eye(8)[:2]), count_qubits(np.eye(8)[:, :2])
    (3, 3, 3)
    """
    if isinstance(value, States):
        return len(value.dims)
    drawn = isinstance(value, Mapping) and "random" in value
    if drawn or (isinstance(value, str) and value in ("basis", "axis", "haar")):
        raise QneuronError("a family of states can be on any number of qubits. Say how many with wires.")
    first = value[0] if isinstance(value, list | tuple) and value else value
    if isinstance(first, str):
        return _label_qubits(first)
    source = Source.of(value)
    with source.opened() as content:
        if not isinstance(content, Table):
            item = next(iter(content.values()), None)
            return getattr(item, "num_qubits", None) or _qubits(max(getattr(item, "shape", None) or [0]))
        if content.is_text and holds_labels(content, [2] * (count := _label_qubits(str(content.cells.flat[0])))):
            return count
        array = np.array(content.joined(source.parts).parsed().cells, complex, ndmin=2)
        if source.layout == "bits":
            return array.shape[-1]
        by_columns = array.ndim == 2 and _normalised(array.T) and not _normalised(array)
        return _qubits(array.shape[0 if source.layout == "columns" or (by_columns and not source.layout) else 1])


def _label_qubits(label: str) -> int:
    return max(len(re.sub("|".join(map(re.escape, BELL_KETS)), "00", label.lower()).replace(" ", "")), 1)


def _qubits(side: int) -> int:
    if side < 2 or side & side - 1:
        raise QneuronError(
            "these do not look like states of qubits. Give normalised kets of 2, 4, 8, ... amplitudes or their density "
            "matrices, or say how many qubits with wires."
        )
    return side.bit_length() - 1


def _normalised(rows: Array) -> bool:
    return bool((np.abs(np.linalg.norm(rows, axis=1) - 1) <= TYPED).all())
