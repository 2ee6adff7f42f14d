"""From a whole unitary to the parts of a restricted neuron that make it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.network.op import Op
from qneuron.network.unitaries import Gate, Rotation, Unitary
from qneuron.optimize.levenberg import LevenbergMarquardt
from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.optimizer import minimize
from qneuron.optimize.problem import Problem
from qneuron.quantum import paulis
from qneuron.quantum.checks import TYPED
from qneuron.quantum.gates import rotation_matrix
from qneuron.quantum.linalg import Array, dagger, polar

_STARTS, _STEPS = 40, 120
_MOST_WORK = 1 << 24  # Multiply-adds in one step of the search.
_EXACT = 1e-12
_ENTRIES = np.eye(32).view(complex).reshape(32, 4, 4)  # A two-qubit gate's derivative in each of its real numbers.


def controlled_parts(unitary: Array, levels: int) -> dict[str, Any]:
    """V and the T_j of Eq. 6, for an output of that many levels."""
    dim = len(unitary) // levels
    blocks = unitary.reshape(dim, levels, dim, levels)
    # Each block ⟨a|U|b⟩ is diagonal in the basis V, so a generic sum of them has just those eigenvectors.
    mixed = np.einsum("iajb,ab->ij", blocks, np.random.default_rng(0).normal(size=(levels, 2 * levels)).view(complex))
    basis = np.linalg.eigh(mixed + dagger(mixed))[1]
    targets = polar(np.einsum("ik,iajb,jk->kab", basis.conj(), blocks, basis, optimize=True))
    _require_near(np.einsum("ik,kab,jk->iajb", basis, targets, basis.conj(), optimize=True), blocks, "controlled")
    return {"basis": basis, "targets": targets}


def projector_parts(unitary: Array) -> dict[str, Any]:
    """θ and φ of Eq. 12. With n the Bloch vector of τ, U = I ⊗ (I + X)/2 + n·σ ⊗ (I − X)/2."""
    traces = paulis.expectations(unitary).reshape(4, 4)
    bloch = (traces[1:, 0] * traces[0, 0].conj()).real
    theta, phi = math.atan2(math.hypot(*bloch[:2]), bloch[2]), math.atan2(bloch[1], bloch[0])
    tau = np.array([math.cos(theta / 2), np.exp(1j * phi) * math.sin(theta / 2)])
    kept = np.outer(tau, tau.conj())
    _require_near(np.kron(kept, np.eye(2)) + np.kron(np.eye(2) - kept, paulis.pauli("X")), unitary, "projector")
    return {"theta": theta, "phi": phi}


def circuit_parts(unitary: Array, pieces: Sequence[Op], wires: Sequence[str]) -> dict[str, Any]:
    """Values for a circuit's trainable gates, by a search. The global phase matches too, if some start finds that."""
    weights = sum(1 if isinstance(piece, Rotation) else 16 for piece in pieces if not isinstance(piece, Gate))
    work = unitary.size * (weights**2 + len(unitary) * len(pieces))
    limits.require_at_most(work, _MOST_WORK, "products a step to find a circuit", "Give its parts instead.")
    circuit, rng, found = _NeuronCircuit(unitary, pieces, wires), np.random.default_rng(0), []
    for _ in range(_STARTS):
        found.append(circuit.match(rng))
        if found[-1].distance < _EXACT and found[-1].in_phase:
            break
    best = min(found, key=lambda match: (max(match.distance, 1e-7), not match.in_phase, match.distance))
    if best.distance > TYPED:
        raise QneuronError(
            f"no values were found that make this unitary: the nearest differs by {best.distance:.3g}. "
            'Raise the depth, give the parts, or use form = "general".'
        )
    return best.parts


class _Match(NamedTuple):
    parts: dict[str, Any]
    distance: float
    in_phase: bool


class _NeuronCircuit(Problem):
    """|e^(iθ) U − W|² for a circuit U of gates on neighbouring qubits, a wanted unitary W and a global phase θ.

    A point holds the general gates, then the rotations' angles, then θ.
    """

    def __init__(self, wanted: Array, pieces: Sequence[Op], wires: Sequence[str]) -> None:
        self._wanted, self._pieces = wanted, pieces
        self._before = [2 ** wires.index(piece.touched[0]) for piece in pieces]
        self._general = [index for index, piece in enumerate(pieces) if isinstance(piece, Unitary)]
        self._axes = {index: paulis.pauli(each.axis) for index, each in enumerate(pieces) if isinstance(each, Rotation)}
        self._entries = 32 * len(self._general)
        blocks = [(slice(0, self._entries), (-1, 4, 4))] if self._general else []
        super().__init__(StiefelProduct(self._entries + len(self._axes) + 1, blocks), lower_bound=0.0)

    def match(self, rng: np.random.Generator) -> _Match:
        """The end of one descent from a random start."""
        point = rng.uniform(-2 * np.pi, 2 * np.pi, self.manifold.size)
        stack = point[: self._entries].view(complex).reshape(-1, 4, 4)
        stack[...] = polar(stack)
        point[-1] = np.angle(np.vdot(self._products(self._gates(point))[-1], self._wanted))
        point = minimize(self, point, LevenbergMarquardt(), _STEPS).point
        gates, phase = self._gates(point), np.exp(1j * point[-1])
        distance = float(np.abs(phase * self._products(gates)[-1] - self._wanted).max())
        values: dict[int, Any] = dict(zip(self._axes, point[self._entries : -1].tolist(), strict=True))
        for index in self._general:
            values[index], phase = gates[index] * phase, 1
        parts = {str(self._pieces[index].name): value for index, value in values.items()}
        return _Match(parts, distance, abs(phase - 1) < TYPED)

    def judge(self, point: Array) -> tuple[float, bool]:
        error = np.exp(1j * point[-1]) * self._products(self._gates(point))[-1] - self._wanted
        return float(np.vdot(error, error).real), True

    def linearize(self, point: Array) -> tuple[Array, Array]:
        gates = self._gates(point)
        products = self._products(gates)
        made = np.exp(1j * point[-1]) * products[-1]

        def derivatives(index: int, changes: Array) -> Array:
            changed = changes[:, None] @ products[index].reshape(self._before[index], changes.shape[-1], -1)
            return made @ dagger(products[index + 1]) @ changed.reshape(-1, *made.shape)

        rows = [derivatives(index, _ENTRIES) for index in self._general]
        rows += [derivatives(index, -0.5j * (axis @ gates[index])[None]) for index, axis in self._axes.items()]
        jacobian = np.concatenate([*rows, 1j * made[None]]).reshape(len(point), -1).view(float).T
        return (made - self._wanted).ravel().view(float), np.ascontiguousarray(jacobian)

    def _gates(self, point: Array) -> list[Array]:
        gates = dict(zip(self._general, point[: self._entries].view(complex).reshape(-1, 4, 4), strict=True))
        for (index, axis), angle in zip(self._axes.items(), point[self._entries :], strict=False):
            gates[index] = rotation_matrix(axis, angle)
        return [each.unitary if isinstance(each, Gate) else gates[index] for index, each in enumerate(self._pieces)]

    def _products(self, gates: Sequence[Array]) -> list[Array]:
        """The product of the first k gates, for each k."""
        products: list[Array] = [np.eye(len(self._wanted), dtype=complex)]
        for before, gate in zip(self._before, gates, strict=True):
            products.append((gate @ products[-1].reshape(before, len(gate), -1)).reshape(self._wanted.shape))
        return products


def _phase(made: Array, wanted: Array) -> complex:
    """The global phase that brings `made` nearest to `wanted`."""
    return np.exp(1j * np.angle(np.vdot(made, wanted)))


def _require_near(made: Array, wanted: Array, form: str) -> None:
    if np.abs(made * _phase(made, wanted) - wanted).max() > TYPED:
        raise QneuronError(f'no neuron of form {form!r} has this unitary. Use form = "general", which takes any.')
