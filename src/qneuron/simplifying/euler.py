"""One-qubit unitaries as three angles: Rz(c) Ry(b) Rz(a), for the angles (a, b, c) in the order that they act."""

import itertools

import numpy as np

from qneuron.quantum.linalg import Array
from qneuron.quantum.paulis import PAULIS

_I, _, _Y, _Z = PAULIS
_SIGNS = np.array(list(itertools.product((1, -1), repeat=3)))

RATES = -0.5j * _SIGNS.T
TERMS = np.array([(_I + c * _Z) @ (_I + b * _Y) @ (_I + a * _Z) / 8 for a, b, c in _SIGNS])
"""The unitary is Σ_k exp(angles · RATES[:, k]) TERMS[k], a form whose slopes take one more product."""


def to_matrices(angles: Array) -> Array:
    """The unitaries (..., 2, 2) of angles (..., 3)."""
    return (np.exp(angles @ RATES) @ TERMS.reshape(8, 4)).reshape(*angles.shape[:-1], 2, 2)


def to_angles(matrices: Array) -> Array:
    """Angles (..., 3) that give unitaries (..., 2, 2) up to a phase. Where b is 0 or π, a is zero.

    >>> to_angles(np.diag([1, 1j])) / np.pi
    array([0. , 0. , 0.5])
    """
    special = matrices / np.sqrt(np.linalg.det(matrices) + 0j)[..., None, None]
    cos, sin = special[..., 1, 1], special[..., 1, 0]
    mean = np.angle(np.where(np.abs(cos) > 1e-10, cos, sin))
    half_gap = np.angle(np.where(np.abs(sin) > 1e-10, sin, cos))
    return np.stack([mean - half_gap, 2 * np.arctan2(np.abs(sin), np.abs(cos)), mean + half_gap], axis=-1)
