"""Numbers that describe states: marginals, fidelity, entropy."""

import math
from collections.abc import Sequence

import numpy as np

from qneuron.quantum.linalg import Array, dagger

_ROUNDING = 1e-14  # Smaller eigenvalues are zeros, whose square roots would otherwise add errors of 1e-8.


def marginal(states: Array, dims: Sequence[int], keep: Sequence[int]) -> Array:
    """The density matrices of the wires `keep`, in that order, from kets (sample, d) or matrices (sample, d, d)."""
    rest = [wire for wire in range(len(dims)) if wire not in keep]
    side = math.prod(dims[wire] for wire in keep)
    order = [1 + wire for wire in (*keep, *rest)]
    if states.ndim == 2:
        split = states.reshape(-1, *dims).transpose(0, *order).reshape(len(states), side, -1)
        return split @ dagger(split)
    split = states.reshape(-1, *dims, *dims).transpose(0, *order, *(len(dims) + axis for axis in order))
    other = states.shape[-1] // side
    return np.einsum("saibi->sab", split.reshape(-1, side, other, side, other))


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
    slope = (basis * (overlap[..., None] * present / roots)[..., None, :]) @ dagger(basis)
    return np.minimum(overlap**2, 1), slope


def entropy(rho: Array) -> Array:
    """The von Neumann entropy, in bits.

    >>> float(entropy(np.eye(2) / 2))
    1.0
    """
    values = np.linalg.eigvalsh(rho)
    values = np.where(values > _ROUNDING, values, 1)
    return np.abs((values * np.log2(values)).sum(-1))
