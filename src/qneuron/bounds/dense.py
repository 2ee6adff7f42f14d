"""A cost's terms as a function of small density matrices. Every one is convex, so it lies above its tangents."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from msgspec.structs import replace

from qneuron.bounds.terms import Terms
from qneuron.costs.terms import Infidelity, Term
from qneuron.errors import QneuronError
from qneuron.network.op import Dims
from qneuron.quantum.linalg import Array, dagger, kron, projectors

# A tangent grows steep as a fidelity or an eigenvalue nears zero. It is then taken a little way off, and every one is
# lowered by what rounding could add to a gradient of its size.
_LEAST_FIDELITY = 1e-9
_LEAST_EIGENVALUE = 1e-16
_MIXING = 1e-6
_ROUNDING = 1e-15


class DenseCost:
    """Some terms, on the density matrices of `wires`."""

    def __init__(self, terms: Terms, wires: Sequence[str], dims: Dims, samples: int = 1) -> None:
        self._samples = samples if any(not term.same_for_all for term in terms) else 1
        self.dims = [dims[wire] for wire in wires]
        self.dim = math.prod(self.dims)
        self.linear = all(term.linear for term in terms)
        self._parts = [(term, [wires.index(wire) for wire in term.reading.wires], _probes(term)) for term in terms]

    def tangents(self, rho: Array) -> Array:
        """For each sample a matrix G, such that Tr(Gσ) is the cost at σ = ρ and is no more than the cost elsewhere.

        Both have the shape (sample, d, d), with one row for all samples where they do not differ.
        """
        parts, offset = [], np.zeros(1)
        for term, indices, probes in self._parts:
            blocks = _blocks(rho, self.dims, indices)
            local = blocks.sum(tuple(range(len(self.dims) - len(indices))))
            gap, gradient = _tangent(term, probes, local.reshape(len(rho), -1))
            parts.append((indices, gradient))
            offset = offset + gap - _ROUNDING * np.abs(gradient).sum(1)
        matrices = np.zeros((max(len(offset), len(rho)), self.dim, self.dim), complex)
        np.einsum("sii->si", matrices)[...] = offset[:, None]
        for indices, gradient in parts:
            blocks = _blocks(matrices, self.dims, indices)
            blocks += gradient.reshape(-1, *blocks.shape[-2 * len(indices) :])
        return matrices

    def operators(self) -> Array:
        """The tangents at the fully mixed state. For linear terms, they are the cost."""
        return self.tangents(np.tile(np.eye(self.dim) / self.dim, (self._samples, 1, 1)))


def entries(terms: Terms, dims: Dims) -> int:
    """How many numbers the probes of some terms take, written out as matrices."""
    return sum(term.reading.count * math.prod(dims[wire] for wire in term.reading.wires) ** 2 for term in terms)


def _blocks(matrices: Array, dims: Sequence[int], indices: Sequence[int]) -> Array:
    """A view (other wires..., sample, rows..., columns...) of the blocks whose sum is the marginal of `indices`."""
    count, sample = len(dims), 2 * len(dims)
    columns = [count + wire if wire in indices else wire for wire in range(count)]
    others = [wire for wire in range(count) if wire not in indices]
    view = [*others, sample, *indices, *(count + wire for wire in indices)]
    return np.einsum(matrices.reshape(-1, *dims, *dims), [sample, *range(count), *columns], view)


def _probes(term: Term) -> Array | None:
    """The matrices whose expectations are a term's values, of shape (sample, value, d²); None if it reads a state."""
    arrays = [probe.array for probe in term.reading.probes]
    if not arrays:
        return None
    if arrays[0].ndim == 2:
        return projectors(kron(arrays)).reshape(len(arrays[0]), 1, -1)
    return reduce(np.kron, arrays).reshape(1, term.reading.count, -1)


def _tangent(term: Term, probes: Array | None, rho: Array) -> tuple[Array, Array]:
    """The offset (sample) and the gradient (sample, d²) of a term at flattened states."""
    dim, is_fidelity = math.isqrt(rho.shape[1]), isinstance(term, Infidelity)
    if isinstance(term, Infidelity) and term.roots is not None:
        probes, term = _witnesses(term.roots, rho), replace(term, roots=None)
    elif not (is_fidelity or term.linear or term.sum_of_squares):
        rho = rho + _MIXING * (np.eye(dim).ravel() / dim - rho)
    values = rho
    if probes is not None:
        values = (rho.conj() @ probes[0].T if len(probes) == 1 else (rho.conj() * probes[:, 0]).sum(1)[:, None]).real
    if is_fidelity:
        values = values.clip(_LEAST_FIDELITY)
    elif not term.linear and not np.isfinite(term.exact(values, slice(None))).all():
        raise QneuronError("the cost is not finite at every state.")
    cost, gradient, _ = term.score(values, slice(None))
    offset = cost - (gradient * values).sum(1).real
    if probes is None:
        return offset, np.broadcast_to(gradient.conj(), (len(cost), dim**2))
    return offset, gradient.real @ probes[0] if len(probes) == 1 else gradient.real * probes[:, 0]


def _witnesses(roots: Array, rho: Array) -> Array:
    """Matrices M with F(σ, BB†) ≤ Tr(Mσ) for all σ, and equality at ρ.

    M = Tr(Z) B Z⁻¹ B† will do for any positive Z, which keeps it valid even where B†ρB = Z² is singular.
    """
    dim = roots.shape[1]
    values, vectors = np.linalg.eigh(dagger(roots) @ rho.reshape(-1, dim, dim) @ roots)
    basis = roots @ vectors
    sizes = np.sqrt(np.maximum(values, _LEAST_EIGENVALUE * np.linalg.norm(basis, axis=1) ** 2) + 1e-100)
    matrices = (basis * (sizes.sum(1, keepdims=True) / sizes)[:, None]) @ dagger(basis)
    return matrices.reshape(len(matrices), 1, -1)
