"""What can be learnt of a set of kets without writing out a matrix as wide as they are.

Kets come as the factors of a product, each of shape (sample, d).
"""

import math
from collections.abc import Sequence

import numpy as np

from qneuron.bounds.sizes import SizeLimits
from qneuron.quantum.linalg import Array, kron
from qneuron.quantum.mps import MPS
from qneuron.quantum.states import is_basis

_DENSE_DIM = 256  # Past this, a Krylov method repays the import of SciPy.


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


def distinct_labels(factors: Sequence[Array], samples: int) -> Array:
    """For any states, a number for each sample that only samples with the very same factors share."""
    arrays = [array for factor in factors for array in (factor.sites if isinstance(factor, MPS) else [factor])]
    own = [array for array in arrays if len(array) == samples]  # One site of a chain may stand for all samples.
    columns = [np.unique(array.reshape(samples, -1), axis=0, return_inverse=True)[1] for array in own]
    return np.unique(np.column_stack([np.zeros(samples), *columns]), axis=0, return_inverse=True)[1]


def mean_spectrum(factors: Sequence[Array], weights: Array, limits: SizeLimits) -> Array:
    """The eigenvalues of Σ weight |ψ⟩⟨ψ|, from the largest down. Zeros may be left out."""
    samples, dim = len(factors[0]), math.prod(factor.shape[1] for factor in factors)
    if samples == 1:
        return weights.sum(keepdims=True)
    if (labels := basis_labels(factors)) is not None:
        return np.sort(np.bincount(labels, weights))[::-1]
    roots = np.sqrt(weights)[:, None]
    if samples < dim:
        limits.require(samples, samples**2 * sum(map(_overlap_work, factors)))
        matrix = math.prod(map(_overlaps, factors), start=roots * roots.T)
    else:
        limits.require(dim, samples * dim**2)
        rows = roots * kron([np.asarray(factor) for factor in factors])
        matrix = rows.T @ rows.conj()
    return np.linalg.eigvalsh(matrix)[::-1]


def best_overlap(factors: Sequence[Array], weights: Array, limits: SizeLimits) -> float:
    """The highest mean fidelity that one state has with all the kets."""
    kets = factors[0]
    if len(factors) > 1 or isinstance(kets, MPS) or min(kets.shape) <= _DENSE_DIM or is_basis(kets):
        return mean_spectrum(factors, weights, limits)[0]
    from scipy.sparse.linalg import LinearOperator, eigsh

    shape = (kets.shape[1],) * 2
    mean = LinearOperator(shape, lambda ket: (weights * (kets @ ket.conj()).conj()) @ kets, dtype=kets.dtype)
    start = np.random.default_rng(0).standard_normal(len(kets)) * weights @ kets
    return float(eigsh(mean, 1, v0=start, tol=1e-6, return_eigenvectors=False)[0])


def _overlaps(kets: Array | MPS) -> Array:
    return kets.overlaps(kets) if isinstance(kets, MPS) else kets @ kets.conj().T


def _overlap_work(kets: Array | MPS) -> int:
    if isinstance(kets, MPS):
        return sum(2 * site[0].size * site.shape[3] for site in kets.sites)
    return kets.shape[1] + 16


def narrowed(factors: Sequence[Array], limits: SizeLimits) -> Array:
    """Kets with the same inner products, in no more dimensions than there are samples."""
    samples = len(factors[0])
    kets, span = np.ones((samples, 1)), 1
    for factor in factors:
        span *= factor.shape[1]
        limits.require(1, 16 * samples * span * min(samples, span))
        kets, span = kron([kets, factor]), min(samples, span)
        if kets.shape[1] > samples:
            kets = np.transpose(np.linalg.qr(kets.T, mode="r"))
    return kets
