"""From a whole unitary to the parts of a restricted neuron that make it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.network.op import Op
from qneuron.network.unitaries import Gate, Rotation
from qneuron.quantum import paulis
from qneuron.quantum.checks import TYPED
from qneuron.quantum.linalg import Array, dagger, polar

_STARTS, _STEPS = 40, 120
_MOST_WORK = 1 << 24  # Multiply-adds in one step of the search.
_EXACT = 1e-12


def controlled_parts(unitary: Array, levels: int) -> dict[str, Any]:
    """V and the T_j of Eq. 6, for an output of that many levels."""
    side = len(unitary) // levels
    blocks = unitary.reshape(side, levels, side, levels)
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
    circuit, rng, found = _Circuit(pieces, wires), np.random.default_rng(0), []
    for _ in range(_STARTS):
        found.append(circuit.descend(unitary, rng))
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


class _Circuit:
    """Gates on neighbouring qubits. Each trainable one moves as G ↦ G exp(i Σ ε P) over its generators P."""

    def __init__(self, pieces: Sequence[Op], wires: Sequence[str]) -> None:
        self._pieces, self._side = pieces, 2 ** len(wires)
        self._before = [2 ** wires.index(piece.touched[0]) for piece in pieces]
        self._generators = {
            number: -paulis.pauli(piece.axis)[None] / 2 if isinstance(piece, Rotation) else _TWO_QUBITS
            for number, piece in enumerate(pieces)
            if not isinstance(piece, Gate)
        }

    def descend(self, wanted: Array, rng: np.random.Generator) -> _Match:
        """Damped Gauss-Newton steps from a random start, which ignore the global phase."""
        gates = [
            piece.unitary if isinstance(piece, Gate) else np.eye(2 ** len(piece.touched)) for piece in self._pieces
        ]
        step = rng.uniform(-2 * np.pi, 2 * np.pi, sum(map(len, self._generators.values())))
        for _ in range(_STEPS):
            self._move(gates, step)
            product, slopes = self._linearize(gates)
            phase = _phase(product, wanted)
            residual = (dagger(product) @ wanted / phase - np.eye(self._side)).ravel()
            distance, pull = float(np.abs(residual).max()), (slopes.conj() @ residual).imag
            size = float(np.linalg.norm(residual))
            if size < _EXACT / 10 or np.linalg.norm(pull) < 1e-3 * size**2 + _EXACT / 100:
                break
            damping = (0.2 * size**2 + 1e-12) * np.eye(len(pull))
            step = np.linalg.solve(slopes.view(float) @ slopes.view(float).T + damping, pull)
        parts: dict[str, Any] = {}
        for number, generators in self._generators.items():
            gate, name = gates[number], str(self._pieces[number].name)
            if len(generators) > 1:
                parts[name], phase = gate * phase, 1
            else:
                parts[name] = 2 * math.atan2(2 * np.trace(generators[0] @ gate).imag, np.trace(gate).real)
        return _Match(parts, distance, abs(phase - 1) < TYPED)

    def _move(self, gates: list[Array], step: Array) -> None:
        for number, generators in self._generators.items():
            values, vectors = np.linalg.eigh(np.einsum("k,kab->ab", step[: len(generators)], generators))
            gates[number] = gates[number] @ (vectors * np.exp(1j * values)) @ dagger(vectors)
            step = step[len(generators) :]

    def _linearize(self, gates: list[Array]) -> tuple[Array, Array]:
        """The product U, and for each weight the flattened H with dU = i U H dε."""
        product, slopes = np.eye(self._side, dtype=complex), []
        for number, gate in enumerate(gates):
            split = product.reshape(self._before[number], len(gate), -1)
            if number in self._generators:
                slopes.append(dagger(product) @ (self._generators[number][:, None] @ split).reshape(-1, *product.shape))
            product = (gate @ split).reshape(product.shape)
        return product, np.concatenate(slopes).reshape(-1, product.size)


_TWO_QUBITS = np.array([paulis.pauli(string) for string in paulis.strings(2)[1:]])


def _phase(made: Array, wanted: Array) -> complex:
    """The global phase that brings `made` nearest to `wanted`."""
    return np.exp(1j * np.angle(np.vdot(made, wanted)))


def _require_near(made: Array, wanted: Array, form: str) -> None:
    if np.abs(made * _phase(made, wanted) - wanted).max() > TYPED:
        raise QneuronError(f'no neuron of form {form!r} has this unitary. Use form = "general", which takes any.')
