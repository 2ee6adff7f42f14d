"""The few matrix operations that every layer needs. All of them act on stacks of matrices too."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def dagger(matrix: Array) -> Array:
    """The conjugate transpose."""
    return matrix.conj().swapaxes(-1, -2)


def narrow_factor(matrix: Array) -> Array:
    """A matrix L with LL† = MM† and no more columns than rows, or a stack of them."""
    return dagger(np.asarray(np.linalg.qr(dagger(matrix), mode="r")))


def polar(matrix: Array) -> Array:
    """The isometry nearest to `matrix`."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def projectors(kets: Array) -> Array:
    """|ψ⟩⟨ψ| for each ket along the last axis."""
    return kets[..., :, None] * kets[..., None, :].conj()


def kron(factors: Sequence[Array]) -> Array:
    """The tensor product, sample by sample, of stacks of kets (sample, d) or of matrices (sample, d, d)."""
    product, *rest = factors
    for factor in rest:
        if factor.ndim == 2:
            product = (product[:, :, None] * factor[:, None, :]).reshape(-1, product.shape[1] * factor.shape[1])
        else:
            dim = product.shape[1] * factor.shape[1]
            product = (product[:, :, None, :, None] * factor[:, None, :, None, :]).reshape(-1, dim, dim)
    return product


def complete(isometry: Array, columns: Array) -> Array:
    """The unitary that has `isometry` in the given columns. The others come from a Householder QR, so never vary."""
    dim, used = isometry.shape[-2:]
    if used == dim:
        return isometry.copy()
    unitary = np.empty((*isometry.shape[:-1], dim), complex)
    unused = np.ones(dim, bool)
    unused[columns] = False
    unitary[..., columns] = isometry
    unitary[..., unused] = np.linalg.qr(isometry, mode="complete")[0][..., used:]
    return unitary


def block_diagonal(stack: Array) -> Array:
    """The one matrix of a stack (values, d, d) that has a matrix for each value of some controls."""
    values, dim, _ = stack.shape
    return np.einsum("uv,uij->uivj", np.eye(values), stack).reshape(values * dim, values * dim)


def above_zero(array: Array) -> Array:
    """Probabilities, raised just enough that their logarithms and reciprocals are finite in their own precision."""
    return np.maximum(array, 1e-100 if array.itemsize > 4 else 1e-12)


def read_only(array: Array) -> Array:
    """`array` itself, no longer writable."""
    array.flags.writeable = False
    return array
