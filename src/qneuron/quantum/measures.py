"""Numbers that describe states: marginals, fidelity, entropies, entanglement and Fisher information.

Each `..._and_gradient` takes a stack of density matrices (..., d, d). It gives the values f and the Hermitian matrices
G with df = Tr(G dρ), which stay finite at pure and degenerate states.
"""

import math
from collections.abc import Sequence

import numpy as np

from qneuron.quantum.linalg import Array, dagger

_ROUNDING = 1e-14  # Smaller eigenvalues are zeros, whose square roots would otherwise add errors of 1e-8.
_WIDE = 64  # From this dimension on, finding the blocks of a matrix costs far less than diagonalising it.
_SPIN_FLIP = np.fliplr(np.diag([-1.0, 1.0, 1.0, -1.0]))  # Y ⊗ Y


def marginal(states: Array, dims: Sequence[int], keep: Sequence[int]) -> Array:
    """The density matrices of the wires `keep`, in that order, from kets (sample, d) or matrices (sample, d, d)."""
    rest = [wire for wire in range(len(dims)) if wire not in keep]
    dim = math.prod(dims[wire] for wire in keep)
    order = [1 + wire for wire in (*keep, *rest)]
    if states.ndim == 2:
        split = states.reshape(-1, *dims).transpose(0, *order).reshape(len(states), dim, -1)
        return split @ dagger(split)
    split = states.reshape(-1, *dims, *dims).transpose(0, *order, *(len(dims) + axis for axis in order))
    other = states.shape[-1] // dim
    return np.einsum("saibi->sab", split.reshape(-1, dim, other, dim, other))


def square_root(rho: Array) -> Array:
    """A matrix B with ρ = BB† and no more columns than the highest rank in the stack."""
    values, vectors = np.linalg.eigh(rho)
    values = np.where(values > _ROUNDING, values, 0)
    rank = max(1, int(np.count_nonzero(values, axis=-1).max()))
    return (vectors * np.sqrt(values)[..., None, :])[..., -rank:]


def fidelity_and_gradient(rho: Array, root: Array) -> tuple[Array, Array]:
    """F = (Tr √(B†ρB))² with the state BB†, and the Hermitian G for which dF = Tr(G dρ).

    Where B†ρB is singular its null space is left out of G, which therefore stays finite.
    """
    values, vectors = np.linalg.eigh(dagger(root) @ rho @ root)
    present = values > _ROUNDING * np.maximum(values[..., -1:], 0.1)
    roots = np.sqrt(np.where(present, values, 1))
    overlap = (roots * present).sum(-1)
    basis = root @ vectors
    gradient = (basis * (overlap[..., None] * present / roots)[..., None, :]) @ dagger(basis)
    return np.minimum(overlap**2, 1), gradient


def entropy(rho: Array) -> Array:
    """The von Neumann entropy, in bits.

    >>> float(entropy(np.eye(2) / 2))
    1.0
    """
    values = np.linalg.eigvalsh(rho)
    values = np.where(values > _ROUNDING, values, 1)
    return np.abs((values * np.log2(values)).sum(-1))


def entropy_and_gradient(rho: Array) -> tuple[Array, Array]:
    """S = −Tr ρ log₂ ρ. Erasure and measurement make ρ block diagonal, and each block is then taken by itself."""
    if rho.shape[-1] < _WIDE or rho[..., 0, :].all():
        return _dense_entropy(rho)
    total, gradient = np.zeros(rho.shape[:-2]), np.zeros_like(rho)
    for blocks in _diagonal_blocks(rho):
        entries = ..., blocks[:, :, None], blocks[:, None, :]
        values, gradient[entries] = _dense_entropy(rho[entries])
        total += values.sum(-1)
    return total, gradient


def _diagonal_blocks(matrices: Array) -> list[Array]:
    """The indices (block, row) of the diagonal blocks that a stack of matrices shares, in one array for each size."""
    present = (matrices != 0).reshape(-1, *matrices.shape[-2:]).any(0)
    labels = present.argmax(1)  # The rows of a full block all begin in the same column.
    if (present & (labels[:, None] != labels)).any():
        return [np.arange(len(labels))[None]]
    order = np.argsort(labels, kind="stable")
    sizes = np.bincount(labels)[labels[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def _dense_entropy(rho: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(rho)
    logs = np.log2(np.maximum(values, 1e-16))
    return np.maximum(-(values.clip(0) * logs).sum(-1), 0), _spectral(vectors, -logs - 1 / math.log(2))


def purity_and_gradient(rho: Array) -> tuple[Array, Array]:
    """Tr ρ²."""
    return (rho * rho.conj()).real.sum((-1, -2)), 2 * rho


def trace_distance_and_gradient(rho: Array, target: Array) -> tuple[Array, Array]:
    """‖ρ − σ‖₁ / 2 for the target σ."""
    values, vectors = np.linalg.eigh(rho - target)
    return np.abs(values).sum(-1) / 2, _spectral(vectors, np.sign(values) * (np.abs(values) > _ROUNDING) / 2)


def negativity_and_gradient(rho: Array, first: int) -> tuple[Array, Array]:
    """(‖ρ^Γ‖₁ − 1) / 2, where Γ transposes the leading factor, of dimension `first`."""
    values, vectors = np.linalg.eigh(partial_transpose(rho, first))
    gradient = partial_transpose(_spectral(vectors, -1.0 * (values < -_ROUNDING)), first)
    return np.maximum(-values, 0).sum(-1), gradient


def ppt_depth_and_gradient(rho: Array, first: int) -> tuple[Array, Array]:
    """The lowest eigenvalue of ρ^Γ where that is positive, and so where the negativity is zero."""
    values, vectors = np.linalg.eigh(partial_transpose(rho, first))
    lowest = np.maximum(values[..., :1], 0)
    return lowest[..., 0], partial_transpose(_spectral(vectors[..., :1], 1.0 * (lowest > _ROUNDING)), first)


def concurrence_and_gradient(rho: Array) -> tuple[Array, Array]:
    """Wootters' max(0, s₁ − s₂ − s₃ − s₄) of two qubits, for the singular values s of Bᵀ(Y ⊗ Y)B, where ρ = BB†."""
    values, vectors = np.linalg.eigh(rho)
    present = values > _ROUNDING / 10
    roots = np.sqrt(np.where(present, values, 1))
    root, inverse = vectors * (roots * present)[..., None, :], dagger(vectors * (present / roots)[..., None, :])
    flipped = root.swapaxes(-1, -2) @ _SPIN_FLIP
    left, singular, right = np.linalg.svd(flipped @ root)
    signs = np.array([1, -1, -1, -1]) * (singular > _ROUNDING)
    excess = (signs * singular).sum(-1)
    signed = dagger((left * signs[..., None, :]) @ right)
    # This is B†G, which fixes G outside the null space of ρ.
    by_root = (signed + signed.swapaxes(-1, -2)) / 2 @ flipped
    half = dagger(inverse) @ by_root @ (np.eye(4) - root @ inverse / 2)
    return np.maximum(excess, 0), (half + dagger(half)) * (excess > 0)[..., None, None]


def fisher_and_gradients(rho: Array, derivative: Array) -> tuple[Array, Array, Array]:
    """The quantum Fisher information Tr ρL², where Lρ + ρL = 2ρ′, and its gradients in ρ and in ρ′.

    Sums of two eigenvalues are raised by 1e-13, so that rounding in the null space of ρ can only lower the result.
    """
    values, vectors = np.linalg.eigh(rho)
    values, rotated = values.clip(0), dagger(vectors) @ derivative @ vectors
    logarithmic = 2 * rotated / (values[..., :, None] + values[..., None, :] + 1e-13)
    information = (logarithmic * rotated.conj()).real.sum((-1, -2))
    logarithmic = vectors @ logarithmic @ dagger(vectors)
    return information, -logarithmic @ logarithmic, 2 * logarithmic


def partial_transpose(rho: Array, first: int) -> Array:
    """The transpose of the leading factor, of dimension `first`."""
    rest = rho.shape[-1] // first
    return rho.reshape(*rho.shape[:-2], first, rest, first, rest).swapaxes(-4, -2).reshape(rho.shape)


def embedded(operators: Array, dims: Sequence[int], wires: Sequence[int]) -> Array:
    """Operators (sample, d, d) on some wires, times the identity on the rest. This is the adjoint of `marginal`."""
    order = [*wires, *(wire for wire in range(len(dims)) if wire not in wires)]
    dim, shape = math.prod(dims), [dims[wire] for wire in order]
    whole = np.einsum("sab,ij->saibj", operators, np.eye(dim // operators.shape[-1])).reshape(-1, *shape, *shape)
    back = 1 + np.argsort(order)
    return whole.transpose(0, *back, *(len(dims) + back)).reshape(-1, dim, dim)


def _spectral(vectors: Array, values: Array) -> Array:
    """The Hermitian matrices with these eigenvectors and eigenvalues."""
    return (vectors * values[..., None, :]) @ dagger(vectors)
