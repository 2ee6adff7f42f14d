"""Native gates: each entangling gate as a CZ between single-qubit gates, and any single-qubit gate in a basis."""

import math
from collections.abc import Collection, Sequence
from functools import cache, reduce

import numpy as np

from qneuron.circuits.gate import StandardGate, euler_angles, matrix_of
from qneuron.circuits.two_qubits import two_qubits
from qneuron.errors import QneuronError, listed
from qneuron.quantum.linalg import Array, dagger

ENTANGLERS = {"cz": (), "cx": (), "ecr": (), "cy": (), "rzz": (math.pi / 2,), "rxx": (math.pi / 2,)}
"""The gates that are a CZ up to single-qubit gates, with the angle at which they are."""
_OTHER_ENTANGLERS = ("iswap", "ch", "cs", "csx", "cp", "crz", "crx", "cry", "ryy", "rzx", "ccx", "ccz", "ms", "dcx")
_BASES = (("rz", "sx"), ("u",), ("u3",), ("rz", "rx"), ("rz", "ry"), ("rx", "ry"), ("rz", "h"))
_CLIFFORD = ("i", "id", "x", "y", "z", "h", "s", "sdg", "sx", "sxdg")
_FRAMES = {("rz", "ry"): np.eye(2), ("rz", "rx"): matrix_of("sdg"), ("rx", "ry"): matrix_of("ry", math.pi / 2)}
"""For an outer and an inner axis, the Clifford gate that takes Z and Y to them."""


def check_universal(gates: Collection[str]) -> None:
    """Refuse native gates that cannot make every circuit exactly, or from which qneuron cannot make them."""
    named, advice = listed(gates) or "none", 'Use a set such as ["cz", "rz", "sx", "x"].'
    if not any(name in gates for name in ENTANGLERS):
        if other := [name for name in gates if name in _OTHER_ENTANGLERS]:
            raise QneuronError(f"qneuron cannot build circuits from {other[0]}. It needs one of {listed(ENTANGLERS)}.")
        raise QneuronError(f"the gates ({named}) are not universal: none is a known entangling gate. {advice}")
    if any(all(name in gates for name in basis) for basis in _BASES):
        return
    singles = {name for name in gates if name not in (*ENTANGLERS, *_OTHER_ENTANGLERS, "swap")}
    if singles.issubset(_CLIFFORD):
        raise QneuronError(f"the gates ({named}) are not universal: the single-qubit ones are all Clifford. {advice}")
    for axis in "xyz":
        if singles <= {
            f"r{axis}",
            "i",
            "id",
            "x",
            "y",
            "z",
            *{"x": ("sx", "sxdg"), "z": ("s", "sdg", "t")}.get(axis, ()),
        }:
            raise QneuronError(
                f"the gates ({named}) are not universal: no single-qubit one tilts the {axis.upper()} axis. {advice}"
            )
    bases = "; ".join(" and ".join(basis) for basis in _BASES)
    raise QneuronError(f"qneuron cannot make every single-qubit gate exactly from ({named}). It needs one of: {bases}.")


@cache
def cz_frames(name: str) -> tuple[Array, Array]:
    """Single-qubit gates (2, 2, 2) to apply before and after an entangling gate, so that together they make a CZ."""
    matrix = matrix_of(name, *ENTANGLERS[name])
    before, after = np.array([[np.eye(2)] * 2] * 2, complex)
    if name != "cz":
        side = before
        for qubits, factor in two_qubits(matrix, (0, 1)):
            if factor is None:  # The gate's one CNOT, which is a CZ between Hadamards.
                before[qubits[1]], after[qubits[1]] = matrix_of("h") @ before[qubits[1]], matrix_of("h")
                side = after
            else:
                side[qubits[0]] = factor @ side[qubits[0]]
    return dagger(before), dagger(after)


class SingleQubitBasis:
    """How the native gates of a device make a single-qubit gate, from its Euler angles Rz(φ) Ry(θ) Rz(λ)."""

    def __init__(self, gates: Collection[str]) -> None:
        self._basis = next(basis for basis in _BASES if all(name in gates for name in basis))
        self._has_x = "x" in gates
        self.longest = [gate.name for gate in self.sequences(np.eye(2), 0)[-1]]
        """The gates that a general single-qubit gate takes."""

    def sequences(self, matrix: Array, qubit: int) -> list[list[StandardGate]]:
        """Ways to make a unitary, the shortest first. The last is exact, and the others round θ to 0, π or π/2."""

        def gate(name: str, *angles: float) -> StandardGate:
            return StandardGate(name, (qubit,), tuple(math.remainder(angle, math.tau) for angle in angles))

        if len(self._basis) == 1:
            return [[], [gate(self._basis[0], *euler_angles(matrix))]]
        outer, inner = self._basis
        frame = _FRAMES.get((outer, inner), np.eye(2))
        theta, phi, lam = euler_angles(dagger(frame) @ matrix @ frame)
        sequences = [[gate(outer, phi + lam)]]
        if (outer, inner) in _FRAMES:
            return [*sequences, [gate(outer, lam), gate(inner, theta), gate(outer, phi)]]
        if self._has_x:
            sequences.append([gate("x"), gate("rz", phi - lam + math.pi)])
        pulse, shift = gate(inner), 0 if inner == "sx" else math.pi / 2  # √X = S† H S†.
        first, last = lam - shift, phi - shift
        sequences.append([gate("rz", first - math.pi / 2), pulse, gate("rz", last + math.pi / 2)])
        middle = gate("rz", theta + math.pi - 2 * shift)
        return [*sequences, [gate("rz", first), pulse, middle, pulse, gate("rz", last + math.pi)]]


def product(gates: Sequence[StandardGate]) -> Array:
    """The matrix of some gates on one qubit."""
    return reduce(lambda matrix, gate: gate.matrix @ matrix, gates, np.eye(2, dtype=complex))


def distance(gates: Sequence[StandardGate], matrix: Array) -> float:
    """How far some gates on one qubit are from a unitary, up to a phase. For a small angle α between them it is α/2."""
    ratio = dagger(matrix) @ product(gates)
    return float(np.linalg.norm(ratio - np.trace(ratio) / 2 * np.eye(2)) / math.sqrt(2))
