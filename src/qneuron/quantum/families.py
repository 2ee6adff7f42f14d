"""Families of states: basis, axis, random, Werner and Bell-diagonal states, and the exact Haar average."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.quantum.checks import TYPED
from qneuron.quantum.labels import AXIS_KETS, BELL_KETS, from_labels
from qneuron.quantum.linalg import Array, projectors
from qneuron.quantum.states import States, as_kets_if_pure

_FEWER = "List the states that you need, or draw some with { random = N }."
_DESIGN_AMPLITUDES = 1 << 23


def basis(dims: Sequence[int]) -> States:
    """Every basis state, in counting order."""
    return States.from_digits(_counting(dims), dims)


def axis(dims: Sequence[int]) -> States:
    """Every product of the six states 0 1 + - r l."""
    if set(dims) - {2}:
        raise QneuronError('"axis" states are defined for qubits only. Use "basis", "haar" or { random = N }.')
    return States(dims, [AXIS_KETS[column] for column in _counting([6] * len(dims)).T])


def random(dims: Sequence[int], count: int, seed: int) -> States:
    """Haar-random states."""
    dim = math.prod(dims)
    limits.require_at_most(count, limits.SAMPLES, "states", "Draw fewer.")
    limits.require_memory(16 * dim * (count + 6), "working on these random states", "Use fewer wires or states.")
    # NumPy promises never to change RandomState's stream, so a saved seed names the same states for good.
    parts = np.random.RandomState(seed).standard_normal((count, 2 * dim))
    parts /= np.sqrt(np.einsum("si,si->s", parts, parts))[:, None]
    return States(dims, [parts.view(complex)])


def werner(dims: Sequence[int], fidelity: float) -> States:
    """F |Φ⁺⟩⟨Φ⁺| + (1 − F) (I − |Φ⁺⟩⟨Φ⁺|)/(d² − 1), which on qudits is called the isotropic state."""
    if len(dims) != 2 or dims[0] != dims[1]:
        raise QneuronError(f"werner is a state of two wires of one dimension, and these have {tuple(dims)!r:.60}.")
    limits.require_array([*dims, *dims])
    bell, dim = from_labels(["phi+"], dims).rho, math.prod(dims)
    return States(dims, [as_kets_if_pure(fidelity * bell + (1 - fidelity) * (np.eye(dim) - bell) / (dim - 1))])


def bell_diagonal(dims: Sequence[int], probabilities: Sequence[float]) -> States:
    """The mixture of Φ⁺, Φ⁻, Ψ⁺ and Ψ⁻ with these probabilities."""
    if tuple(dims) != (2, 2):
        raise QneuronError(f"bell_diagonal is a state of two qubits, and these wires have {tuple(dims)!r:.60}.")
    if abs(sum(probabilities) - 1) > TYPED:
        raise QneuronError(f"the probabilities of bell_diagonal add up to {sum(probabilities):g}. Make that 1.")
    rho = np.tensordot(probabilities, projectors(np.array([*BELL_KETS.values()], complex)), 1) / sum(probabilities)
    return States(dims, [as_kets_if_pure(rho[None])])


def design(dims: Sequence[int], degree: int) -> tuple[States, Array]:
    """States and weights whose mean equals the Haar average of every polynomial in |ψ⟩⟨ψ| up to `degree`.

    A Haar state has uniform populations on the simplex and independent phases. Each gets an exact quadrature.
    """
    dim = math.prod(dims)
    if dim == 2 and degree <= 3:
        return axis(dims), np.full(6, 1 / 6)
    fewest = dim ** (degree + 1) * (1 if degree == 2 else (degree // 2 + 1) ** min(dim - 1, 64))
    limits.require_at_most(fewest, _DESIGN_AMPLITUDES, 'amplitudes for the exact "haar" average', _FEWER)
    phases = _phases(dim, degree)
    if degree == 2:
        kets = np.concatenate([np.eye(dim), phases / math.sqrt(dim)])
        weights = np.concatenate([np.full(dim, 1 / dim), np.full(len(phases), dim / len(phases))])
    else:
        populations, point_weights = _populations(dim, degree)
        kets = (np.sqrt(populations)[:, None] * phases).reshape(-1, dim)
        weights = np.repeat(point_weights, len(phases))
    return States(dims, [kets]), weights / weights.sum()


def _counting(dims: Sequence[int]) -> Array:
    count = math.prod(dims)
    limits.require_at_most(count, limits.SAMPLES, "states", _FEWER)
    limits.require_memory(48 * count * len(dims), "this family of states", _FEWER)
    return np.indices(dims, dtype=np.int16).reshape(len(dims), count).T


def _phases(dim: int, degree: int) -> Array:
    """Rows exp(2πi k a / n), for integers a such that no two choices of `degree` of them have the same sum mod n."""
    if degree == 2:  # Erdős and Turán's set: 2pj + (j² mod p) for a prime p.
        prime = next(p for p in itertools.count(dim) if all(p % q for q in range(2, p)))
        marks = [2 * prime * j + j * j % prime for j in range(dim)]
    else:
        marks = [0]
        while len(marks) < dim:
            marks.append(next(a for a in itertools.count(marks[-1] + 1) if _distinct([*marks, a], degree)))
    sums = _sums(marks, degree)
    count = next(n for n in itertools.count(len(sums)) if np.bincount(sums % n).max() == 1)
    return np.exp(2j * np.pi / count * (np.outer(np.arange(count), marks) % count))


def _sums(marks: list[int], degree: int) -> Array:
    return np.array([sum(choice) for choice in itertools.combinations_with_replacement(marks, degree)])


def _distinct(marks: list[int], degree: int) -> bool:
    return bool(np.bincount(_sums(marks, degree)).max() == 1)


def _populations(dim: int, degree: int) -> tuple[Array, Array]:
    """Points and weights on the simplex: each coordinate breaks off a Gauss-Jacobi fraction of what is left."""
    from scipy.special import roots_sh_jacobi

    points, weights = np.ones((1, 1)), np.ones(1)
    for others in range(1, dim):
        fractions, masses = roots_sh_jacobi(degree // 2 + 1, others, 1)
        points = np.concatenate([np.c_[np.full(len(points), part), (1 - part) * points] for part in fractions])
        weights = np.outer(masses, weights).ravel()
    return points, weights
