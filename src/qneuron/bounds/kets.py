"""What can be learnt of a set of kets without writing out a matrix as wide as they are.

Kets come as the factors of a product, each of shape (sample, d).
"""

import math
from collections.abc import Sequence

import numpy as np

from qneuron.bounds.effort import Effort
from qneuron.quantum.linalg import Array, kron
from qneuron.quantum.states import is_basis

_EXACT_SIDE = 256
_KRYLOV_STEPS = 32


def basis_labels(factors: Sequence[Array]) -> Array | None:
    """For basis states, a number for each sample that only the same state shares. Otherwise None."""
    if not all(map(is_basis, factors)):
        return None
    labels, count = np.zeros(len(factors[0]), np.int64), 1
    for factor in factors:
        if count * factor.shape[1] >= 2**62:
            labels, count = np.unique(labels, return_inverse=True)[1], len(labels)
        labels, count = labels * factor.shape[1] + (factor != 0).argmax(1), count * factor.shape[1]
    return np.unique(labels, return_inverse=True)[1]


def mean_spectrum(factors: Sequence[Array], weights: Array, effort: Effort) -> Array:
    """The eigenvalues of Σ weight |ψ⟩⟨ψ|, from the largest down. Zeros may be left out."""
    samples, side = len(factors[0]), math.prod(factor.shape[1] for factor in factors)
    if samples == 1:
        return weights.sum(keepdims=True)
    if (labels := basis_labels(factors)) is not None:
        return np.sort(np.bincount(labels, weights))[::-1]
    roots = np.sqrt(weights)[:, None]
    if samples < side:
        effort.require(samples, samples**2 * sum(factor.shape[1] + 16 for factor in factors))
        matrix = math.prod((factor @ factor.conj().T for factor in factors), start=roots * roots.T)
    else:
        effort.require(side, samples * side**2)
        rows = kron([roots * factors[0], *factors[1:]])
        matrix = rows.T @ rows.conj()
    return np.linalg.eigvalsh(matrix)[::-1]


def best_overlap(factors: Sequence[Array], weights: Array, effort: Effort) -> float:
    """The highest mean fidelity that one state has with all the kets.

    For many wide kets that are written out, it is the best in a Krylov space, which is right to a few digits.
    """
    kets = factors[0]
    if len(factors) > 1 or min(kets.shape) <= _EXACT_SIDE or is_basis(kets):
        return mean_spectrum(factors, weights, effort)[0]
    basis, overlaps = np.empty((0, kets.shape[1]), complex), []
    vector = np.random.default_rng(0).standard_normal(len(kets)) * weights @ kets
    for _ in range(_KRYLOV_STEPS):
        size = np.linalg.norm(vector)
        for _ in range(2):  # Once leaves too much rounding error.
            vector = vector - basis.conj() @ vector @ basis
        if np.linalg.norm(vector) <= 1e-12 * size:
            break
        basis = np.vstack([basis, vector / np.linalg.norm(vector)])
        overlaps.append(kets @ basis[-1].conj())
        vector = (weights * overlaps[-1].conj()) @ kets
    return float(np.linalg.norm(np.sqrt(weights) * overlaps, 2) ** 2)


def narrowed(factors: Sequence[Array], effort: Effort) -> Array:
    """Kets with the same inner products, in no more dimensions than there are samples."""
    samples = len(factors[0])
    kets, span = np.ones((samples, 1)), 1
    for factor in factors:
        span *= factor.shape[1]
        effort.require(1, 16 * samples * span * min(samples, span))
        kets, span = kron([kets, factor]), min(samples, span)
        if kets.shape[1] > samples:
            kets = np.transpose(np.linalg.qr(kets.T, mode="r"))
    return kets
