"""Standard gates: their matrices, their effect on amplitudes, and the simplest name for a single-qubit unitary."""

import cmath
import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from qneuron.quantum.gates import gate_matrix, rotation_matrix
from qneuron.quantum.linalg import Array
from qneuron.quantum.paulis import pauli

TINY = 1e-12
"""An angle or an entry below this is rounding error."""
NAMED = ("x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "sxdg", "swap", "iswap")


class StandardGate(msgspec.Struct, frozen=True):
    """A gate with a usual name, or "rx", "ry", "rz" or "u3" with its angles. Each leading "c" is a control.

    A circuit for a device may also have its native "u", "ecr", "rxx" and "rzz".
    """

    name: str
    qubits: tuple[int, ...]
    angles: tuple[float, ...] = ()

    @property
    def plain(self) -> str:
        """Its name without the controls."""
        return self.name.lstrip("c")

    @property
    def controls(self) -> tuple[int, ...]:
        """The qubits that must all be 1."""
        return self.qubits[: len(self.name) - len(self.plain)]

    @property
    def targets(self) -> tuple[int, ...]:
        """The qubits that it changes."""
        return self.qubits[len(self.name) - len(self.plain) :]

    @property
    def matrix(self) -> Array:
        """Its matrix on the targets."""
        return matrix_of(self.plain, *self.angles)


def matrix_of(plain: str, *angles: float) -> Array:
    """The matrix of a gate without controls."""
    if not angles:
        return (pauli("XI") - pauli("YX")) / math.sqrt(2) if plain == "ecr" else gate_matrix(plain)
    if plain in ("rxx", "rzz"):
        return rotation_matrix(pauli(plain[1:]), angles[0])
    cos, sin = math.cos(angles[0] / 2), math.sin(angles[0] / 2)
    if plain == "rx":
        return np.array([[cos, -1j * sin], [-1j * sin, cos]])
    if plain == "rz":
        return np.array([[cos - 1j * sin, 0], [0, cos + 1j * sin]])
    after, before = (cmath.exp(1j * angle) for angle in angles[1:] or (0, 0))
    return np.array([[cos, -before * sin], [after * sin, after * before * cos]])


def apply(amplitudes: Array, matrix: Array, axes: Sequence[int], given: dict[int, int], where: Any = True) -> None:
    """Apply a matrix in place to some axes, in the part where the axes in `given` have those values.

    The last axis runs over states, and `where` picks those to change.
    """
    others = [axis for axis in range(amplitudes.ndim) if axis not in axes and axis not in given]
    part = amplitudes.transpose(*given, *axes, *others)[tuple(given.values())]
    np.copyto(part, (matrix @ part.reshape(len(matrix), -1)).reshape(part.shape), where=where)


def one_qubit(matrix: Array, qubit: int) -> list[StandardGate]:
    """The simplest gate that is a 2 × 2 unitary up to a phase, or none for the identity.

    >>> one_qubit(np.diag([1j, -1]), 0)
    [StandardGate(name='s', qubits=(0,), angles=())]
    """
    one, x, y, z = quaternion = _quaternion(matrix)
    if name := _BY_QUATERNION.get(_key(quaternion)):
        return [StandardGate(name, (qubit,))]
    axes = [(name, part) for name, part in (("rx", x), ("ry", y), ("rz", z)) if abs(part) > TINY]
    if len(axes) < 2:
        return [StandardGate(name, (qubit,), (2 * math.atan2(part, one),)) for name, part in axes]
    return [StandardGate("u3", (qubit,), euler_angles(matrix))]


def euler_angles(matrix: Array) -> tuple[float, float, float]:
    """θ in [0, π], φ and λ, such that a 2 × 2 unitary is Rz(φ) Ry(θ) Rz(λ) up to a phase."""
    one, x, y, z = _quaternion(matrix)
    mean, half_gap = math.atan2(z, one), math.atan2(-x, y)
    return 2 * math.atan2(math.hypot(x, y), math.hypot(one, z)), mean + half_gap, mean - half_gap


def from_zero(ket: Array, qubit: int) -> list[StandardGate]:
    """The simplest gate that takes |0⟩ to a ket."""
    zero, one = ket.tolist()
    if abs(zero - one) < TINY or abs(zero) < TINY:
        return [StandardGate("x" if abs(zero) < TINY else "h", (qubit,))]
    one *= abs(zero) / zero
    return one_qubit(np.array([[abs(zero), -one.conjugate()], [one, abs(zero)]]), qubit)


def same_but_for_phase(first: Array, second: Array, tolerance: float = TINY) -> bool:
    """Whether two arrays of one norm differ only by a global phase."""
    return bool(np.abs(first * np.exp(1j * np.angle(np.vdot(first, second))) - second).max() < tolerance)


def _quaternion(matrix: Array) -> tuple[float, ...]:
    """The unit vector (w, x, y, z) with matrix ∝ w − i(xX + yY + zZ) whose first part that counts is positive."""
    (a, b), (c, d) = matrix.tolist()
    phase = cmath.sqrt(a * d - b * c)
    a, c = a / phase, c / phase
    parts = a.real, -c.imag, c.real, -a.imag
    return parts if next(part for part in parts if abs(part) > TINY) > 0 else tuple(-part for part in parts)


def _key(quaternion: Sequence[float]) -> tuple[int, ...]:
    return tuple(round(part / TINY) for part in quaternion)


_BY_QUATERNION = {_key(_quaternion(gate_matrix(name))): name for name in NAMED if len(gate_matrix(name)) == 2}
