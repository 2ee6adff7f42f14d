"""The gates that have usual names."""

import math
from functools import cache

import numpy as np

from qneuron.errors import unknown
from qneuron.quantum.linalg import Array, read_only
from qneuron.quantum.paulis import PAULIS

_I, _X, _Y, _Z = PAULIS
_SWAP = np.eye(4)[[0, 2, 1, 3]]
_PLAIN: dict[str, Array] = {
    "i": _I,
    "x": _X,
    "y": _Y,
    "z": _Z,
    "h": (_X + _Z) / math.sqrt(2),
    "s": np.diag([1, 1j]),
    "sdg": np.diag([1, -1j]),
    "t": np.diag([1, np.exp(0.25j * np.pi)]),
    "tdg": np.diag([1, np.exp(-0.25j * np.pi)]),
    "sx": ((1 + 1j) * _I + (1 - 1j) * _X) / 2,
    "sxdg": ((1 - 1j) * _I + (1 + 1j) * _X) / 2,
    "swap": _SWAP,
    "iswap": _SWAP * [1, 1j, 1j, 1],
}
_ALIASES = {"id": "i", "not": "x", "cnot": "cx", "toffoli": "ccx", "fredkin": "cswap"}
_MOST_CONTROLS = 8


def gate_name(name: str) -> str:
    """The one spelling of a gate's name. Each leading "c" adds a control, as in "cx" and "ccz"."""
    spelt = _ALIASES.get(name.lower(), name.lower())
    plain = spelt.lstrip("c")
    if plain not in _PLAIN or len(spelt) - len(plain) > _MOST_CONTROLS:
        raise unknown("gate", name, [*_PLAIN, "cx", "cy", "cz", "ch", "ccx", "ccz", "cswap"])
    return spelt


@cache
def gate_matrix(name: str) -> Array:
    """The matrix of a named gate, with its controls first."""
    name = gate_name(name)
    plain = _PLAIN[name.lstrip("c")]
    matrix = np.eye(len(plain) << len(name) - len(name.lstrip("c")), dtype=complex)
    matrix[-len(plain) :, -len(plain) :] = plain
    return read_only(matrix)


def rotation_matrix(generator: Array, angle: float) -> Array:
    """exp(−i angle P/2) for the matrix P of a Pauli string."""
    return math.cos(angle / 2) * np.eye(len(generator)) - 1j * math.sin(angle / 2) * generator
