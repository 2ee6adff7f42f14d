"""How many qubits a set of states is on, where no network says so."""

import re
from collections.abc import Mapping

import numpy as np

from qneuron.errors import QneuronError
from qneuron.states.arrays import Source
from qneuron.states.checks import TYPED
from qneuron.states.labels import BELL_KETS
from qneuron.states.linalg import Array
from qneuron.states.sets import StateSet
from qneuron.states.stack import States


def count_qubits(value: StateSet) -> int:
    """The qubits of labels, or of the kets, density matrices or bits in an array or a file.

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
        return max(len(re.sub("|".join(map(re.escape, BELL_KETS)), "00", first.lower()).replace(" ", "")), 1)
    source = Source.of(value)
    array = source.numbers()
    if source.layout == "bits":
        return array.shape[-1]
    layout = source.layout or ("columns" if array.ndim == 2 and _strays(array.T) < _strays(array) else "rows")
    side = array.shape[0 if array.ndim == 1 or layout == "columns" else 1]
    if side < 2 or side & side - 1:
        with source.place():
            raise QneuronError(
                f"an array of shape {array.shape} does not hold states of qubits. "
                "Give normalised kets of 2, 4, 8, ... amplitudes, or density matrices of such a side."
            )
    return side.bit_length() - 1


def _strays(rows: Array) -> float:
    """The share of rows that are not normalised."""
    with np.errstate(all="ignore"):
        return float(np.mean(np.abs(np.linalg.norm(rows, axis=1) - 1) > TYPED))
