"""A single-qubit unitary as Euler angles, and as the fewest named gates and rotations.

The Euler angles (a, b, c) stand for Rz(c) Ry(b) Rz(a), so they are in the order in which they act.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from qneuron.circuits.gate import matrix_of
from qneuron.quantum.linalg import Array
from qneuron.quantum.paulis import PAULIS

EXACT = 1e-9
"""Angles this near are the same."""
# Fewer gates always win. Among as many, Clifford gates come first, and the familiar ones first among those.
_PRICES = {"h": 1.0, "x": 1.02, "z": 1.02, "y": 1.04, "s": 1.05, "sdg": 1.06, "sx": 1.1, "sxdg": 1.11}
_OTHER_PRICES = {"t": 1.3, "tdg": 1.3, "round": 1.4, "free": 1.6}
_H = matrix_of("h")
_I, _, _Y, _Z = PAULIS
_SIGNS = np.array(list(itertools.product((1, -1), repeat=3)))

FREQUENCIES = -0.5j * _SIGNS.T
COMPONENTS = np.array([(_I + c * _Z) @ (_I + b * _Y) @ (_I + a * _Z) / 8 for a, b, c in _SIGNS])
"""The unitary is the Fourier series Σ_k exp(angles · FREQUENCIES[:, k]) COMPONENTS[k]."""


def to_matrices(angles: Array) -> Array:
    """The unitaries (..., 2, 2) of Euler angles (..., 3)."""
    return (np.exp(angles @ FREQUENCIES) @ COMPONENTS.reshape(8, 4)).reshape(*angles.shape[:-1], 2, 2)


def to_angles(matrices: Array) -> Array:
    """Euler angles (..., 3) that give unitaries (..., 2, 2) up to a phase. Where b is 0 or π, a is zero.

    >>> to_angles(np.diag([1, 1j])) / np.pi
    array([0. , 0. , 0.5])
    """
    special = matrices / np.sqrt(np.linalg.det(matrices) + 0j)[..., None, None]
    cos, sin = special[..., 1, 1], special[..., 1, 0]
    mean = np.angle(np.where(np.abs(cos) > 1e-10, cos, sin))
    half_gap = np.angle(np.where(np.abs(sin) > 1e-10, sin, cos))
    return np.stack([mean - half_gap, 2 * np.arctan2(np.abs(sin), np.abs(cos)), mean + half_gap], axis=-1)


def random_angles(count: int, rng: np.random.Generator) -> Array:
    """The Euler angles of that many Haar-random unitaries."""
    angles = rng.uniform(-1, 1, (count, 3))
    angles[:, 1] = np.arccos(angles[:, 1]) * rng.choice([-1, 1], count)
    angles[:, ::2] *= np.pi
    return angles


class NamedGate(NamedTuple):
    """A named gate, or "rx", "ry" or "rz" with its angle."""

    name: str
    angle: float | None = None

    @property
    def matrix(self) -> Array:
        """Its unitary."""
        return matrix_of(self.name) if self.angle is None else matrix_of(self.name, self.angle)

    @property
    def is_clifford(self) -> bool:
        """Whether it is one of the named Clifford gates."""
        return self.name in _PRICES


GateSequence = tuple[NamedGate, ...]
"""Gates in the order that they act."""


def price(sequence: Iterable[NamedGate]) -> float:
    """What a sequence counts for: a little over its length."""
    return sum(
        (_PRICES | _OTHER_PRICES)[name if angle is None else "round" if is_multiple(angle, math.pi / 4) else "free"]
        for name, angle in sequence
    )


def product(sequence: Iterable[NamedGate]) -> Array:
    """The unitary of a sequence."""
    return reduce(lambda matrix, gate: gate.matrix @ matrix, sequence, matrix_of("i"))


def decompose(matrix: Array) -> GateSequence:
    """The cheapest sequence found for a unitary, up to a phase.

    >>> [gate.name for gate in decompose(matrix_of("ry", math.pi / 2))]
    ['h', 'x']
    """
    sequence = _named(matrix)
    return sequence if sequence is not None else min(_euler_sequences(matrix), key=price)


def nearest_clifford(matrix: Array) -> Array:
    """The Clifford gate that is nearest to a multiple of a matrix."""
    cliffords = _table()[1][2:]
    return cliffords[np.abs(cliffords.conj() @ matrix.ravel()).argmax()].reshape(2, 2)


def is_multiple(angle: float, unit: float) -> bool:
    """Whether an angle is a whole number of units."""
    return abs(math.remainder(angle, unit)) < EXACT


def rotation(axis: str, angle: float) -> GateSequence:
    """A rotation, by its name if it has one."""
    gate = NamedGate(f"r{axis}", math.remainder(angle, 2 * math.pi))
    sequence = _named(gate.matrix) if is_multiple(angle, math.pi / 4) else None
    return (gate,) if sequence is None or len(sequence) > 1 else sequence


def _named(matrix: Array) -> GateSequence | None:
    sequences, matrices = _table()
    overlaps = matrices.conj() @ matrix.ravel() / 2
    nearest = int(np.abs(overlaps).argmax())
    return sequences[nearest] if np.abs(matrices[nearest] * overlaps[nearest] - matrix.ravel()).max() < EXACT else None


def _euler_sequences(matrix: Array) -> Iterator[GateSequence]:
    """Z, then Y or X, then Z, with either sign of the middle angle, and perhaps H before or after."""
    h = (NamedGate("h"),)
    for first, last, middle in ((), (), matrix), (h, (), matrix @ _H), ((), h, _H @ matrix):
        a, b, c = to_angles(middle).tolist()
        for quarters, (axis, sign) in enumerate((("y", 1), ("x", 1), ("y", -1), ("x", -1))):
            shift = quarters * math.pi / 2
            yield first + rotation("z", a - shift) + rotation(axis, sign * b) + rotation("z", c + shift) + last


@cache
def _table() -> tuple[list[GateSequence], Array]:
    """T, its inverse, and each of the 24 Clifford gates, with their matrices."""
    sequences = [tuple(map(NamedGate, names)) for size in range(4) for names in itertools.product(_PRICES, repeat=size)]
    distinct: list[GateSequence] = []
    matrices = np.zeros((0, 4), complex)
    for sequence in [(NamedGate("t"),), (NamedGate("tdg"),), *sorted(sequences, key=price)]:
        matrix = product(sequence).ravel()
        if len(distinct) < 26 and (np.abs(matrices.conj() @ matrix) < 1.99).all():
            distinct, matrices = [*distinct, sequence], np.vstack([matrices, matrix])
    return distinct, matrices
