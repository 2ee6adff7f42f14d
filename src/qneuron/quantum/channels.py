"""The named noise channels as Kraus operators (operator, d, d), and the change from a Choi matrix to those.

The first operator of a named channel is the one in which no error happens.
"""

import math
from collections.abc import Mapping

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array
from qneuron.quantum.paulis import pauli, strings


def depolarizing(p: float, dim: int) -> Array:
    """ρ ↦ (1 − p) ρ + p I/d."""
    _require_room(dim**2, dim)
    if dim & (dim - 1) == 0:
        return pauli_channel(dict.fromkeys(strings(dim.bit_length() - 1)[1:], p / dim**2))
    jumps = math.sqrt(p / dim) * np.eye(dim**2, dtype=complex).reshape(-1, dim, dim)
    return np.concatenate([math.sqrt(1 - p) * np.eye(dim)[None], jumps])


def pauli_channel(errors: Mapping[str, float]) -> Array:
    """ρ ↦ (1 − Σ p) ρ + Σ p PρP, for a probability p of each Pauli string P other than the identity."""
    qubits = len(next(iter(errors)))
    _require_room(len(errors), 2**qubits)
    probabilities = {"I" * qubits: max(1 - sum(errors.values()), 0), **errors}
    return np.array([math.sqrt(p) * pauli(string) for string, p in probabilities.items()], complex)


def amplitude_damping(p: float, excited_population: float = 0) -> Array:
    """With probability p, a qubit relaxes to the state that has `excited_population` in |1⟩."""
    decay = np.array([np.diag([1, math.sqrt(1 - p)]), np.diag([math.sqrt(p)], 1)], complex)
    if not excited_population:
        return decay
    return np.concatenate(
        [math.sqrt(1 - excited_population) * decay, math.sqrt(excited_population) * decay[:, ::-1, ::-1]]
    )


def phase_damping(p: float) -> Array:
    """A qubit's coherences are multiplied by √(1 − p)."""
    return np.array([np.diag([1, math.sqrt(1 - p)]), np.diag([0, math.sqrt(p)])], complex)


def thermal_relaxation(t1: float, t2: float, time: float, excited_population: float = 0) -> Array:
    """A qubit's populations relax as exp(−t/T₁), and its coherences as exp(−t/T₂), with T₂ ≤ 2 T₁."""
    damping = amplitude_damping(-math.expm1(-time / t1), excited_population)
    flip = max(-math.expm1(time / (2 * t1) - time / t2) / 2, 0)
    # A phase flip changes only the sign of a jump, so it need split only the diagonal operators.
    diagonal, jumps = damping[::2], damping[1::2]
    return np.concatenate([math.sqrt(1 - flip) * diagonal, jumps, math.sqrt(flip) * pauli("Z") @ diagonal])


def erasure(p: float, dim: int) -> Array:
    """With probability p, the state of the first d − 1 levels is replaced by the last level, which flags the loss."""
    if dim < 3:
        raise QneuronError("erasure flags a loss in the wire's last level, so a qubit needs 3. Set that in dims.")
    _require_room(dim + 1, dim)
    kraus = np.zeros((dim + 1, dim, dim), complex)
    kraus[0, :-1, :-1] = math.sqrt(1 - p) * np.eye(dim - 1)
    kraus[1:, -1] = np.diag([math.sqrt(p)] * (dim - 1) + [1])
    return kraus


def photon_loss(p: float, dim: int) -> Array:
    """Each photon is lost with probability p: K_k = Σ_n √(C(n, k) pᵏ (1 − p)ⁿ⁻ᵏ) |n − k⟩⟨n|."""
    _require_room(dim, dim)
    kraus = np.zeros((dim, dim, dim), complex)
    binomial = np.ones(1)
    for photons in range(dim):
        lost = np.arange(photons + 1)
        kraus[lost, photons - lost, photons] = np.sqrt(binomial)
        binomial = np.convolve(binomial, [1 - p, p])
    return kraus


def kraus_from_choi(choi: Array, inputs: int) -> Array:
    """The fewest Kraus operators, largest first, of the positive part of J = Σ |i⟩⟨j| ⊗ Λ(|i⟩⟨j|)."""
    values, vectors = np.linalg.eigh(choi)
    kept = np.flatnonzero(values > 1e-14 * values[-1])[::-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).T.reshape(len(kept), inputs, -1).swapaxes(1, 2)


def _require_room(operators: int, dim: int) -> None:
    advice = "Use fewer wires or levels."
    limits.require_at_most(operators, limits.MATRIX_DIM, "Kraus operators", advice)
    limits.require_memory(48 * operators * dim**2, "this channel", advice)
