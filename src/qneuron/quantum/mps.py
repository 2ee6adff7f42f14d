"""Matrix product states: ψ(i₁, ..., iₙ) = A₁[i₁] A₂[i₂] ⋯ Aₙ[iₙ], which never become vectors."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array, dagger, narrow_factor, read_only

_EXACT = 1e-13  # Tensors this close to canonical are kept bit for bit, so that saving and loading changes nothing.


class MPS:
    """A stack of normalised matrix product states with open ends, in left-canonical form: Σᵢ A[i]† A[i] = I.

    Each of `sites` has the shape (sample, left, physical, right), where one sample may stand for all. As a factor of
    `States` it answers `len`, `ndim`, `shape`, `size` and indexing as the stack of its kets would.

    >>> ghz = MPS.normalised([np.eye(2).reshape(1, 1, 2, 2), np.eye(2).reshape(1, 2, 2, 1)])
    >>> ghz.kets().round(3)
    array([[0.707, 0.   , 0.   , 0.707]])
    """

    ndim = 2

    def __init__(self, sites: Iterable[Array]) -> None:
        self.sites = tuple(map(read_only, sites))
        self.dims = tuple(site.shape[2] for site in self.sites)
        self.shape = max(map(len, self.sites)), math.prod(self.dims)
        self.size = math.prod(self.shape)

    @classmethod
    def normalised(cls, sites: Sequence[Array]) -> "MPS":
        """The states of any tensors whose bonds match, brought into canonical form by a sweep of QR decompositions."""
        if all(map(_is_canonical, sites)):
            return cls(sites)
        canonical, carried = [], np.ones((1, 1, 1))
        for number, site in enumerate(sites, 1):
            size = np.abs(site).max((1, 2, 3), keepdims=True)
            matrix = absorbed(carried, site / np.where(size, size, 1))
            isometry, carried = np.linalg.qr(matrix)
            norms = np.linalg.norm(carried, axis=(1, 2), keepdims=True)
            if not norms.all():
                raise QneuronError(f"state {norms.argmin() + 1} is zero from site {number} on. Check its tensors.")
            carried = carried / norms
            canonical.append(isometry.reshape(len(matrix), -1, site.shape[2], isometry.shape[2]))
        canonical[-1] = canonical[-1] * carried[:, None]
        return cls(canonical)

    @classmethod
    def product(cls, factors: Sequence["Array | MPS"], dims: Sequence[int]) -> "MPS":
        """The tensor product of some stacks of kets or of matrix product states, on wires of these dimensions."""
        sites: list[Array] = []
        for factor in factors:
            if isinstance(factor, MPS):
                sites += factor.sites
                continue
            rest = factor[:, None]
            while rest.shape[2] > (dim := dims[len(sites)]):
                isometry, rest = np.linalg.qr(rest.reshape(len(rest), rest.shape[1] * dim, -1))
                sites.append(isometry.reshape(len(rest), -1, dim, isometry.shape[2]))
            sites.append(rest[..., None])
        return cls(sites)

    @classmethod
    def concatenate(cls, stacks: Sequence["MPS"]) -> "MPS":
        """The samples of several stacks in turn. Smaller bonds are padded with zeros."""
        sites = []
        for parts in zip(*(stack.sites for stack in stacks), strict=True):
            shape = sum(map(len, stacks)), *np.max([part.shape[1:] for part in parts], axis=0)
            limits.require_memory(16 * math.prod(map(int, shape)), "joining these states", "Use smaller bonds.")
            site, start = np.zeros(shape, np.result_type(*parts)), 0
            for stack, part in zip(stacks, parts, strict=True):
                site[start : start + len(stack), : part.shape[1], :, : part.shape[3]] = part
                start += len(stack)
            sites.append(site)
        return cls.normalised(sites)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, tuple | int):
            return self.kets()[rows]
        *first, last = self.sites
        last = np.broadcast_to(last, (len(self), *last.shape[1:]))
        return MPS([*(site[rows] if len(site) > 1 else site for site in first), last[rows]])

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        """Whatever can only work on vectors gets them if they fit in memory, and a refusal otherwise."""
        return np.asarray(self.kets(), dtype)  # type: ignore[call-overload]

    @cached_property
    def centres(self) -> list[Array]:
        """For each site, the matrices C with CC† the density matrix of its right bond. They replace the later sites."""
        centres = [np.ones((1, 1, 1))]
        for site in self.sites[:0:-1]:
            matrix = site.reshape(len(site), -1, site.shape[3]) @ centres[-1]
            centres.append(narrow_factor(matrix.reshape(len(matrix), site.shape[1], -1)))
        return centres[::-1]

    def kets(self) -> Array:
        """The states as vectors, of shape (sample, d)."""
        what = f"writing out matrix product states of {len(self.dims)} sites"
        limits.require_memory(32 * self.size, what, "Use a fidelity, or a cost on a few wires.")
        kets = np.ones((1, 1, 1))
        for site in self.sites:
            kets = absorbed(kets, site)
        return kets[..., 0]

    def marginal(self, keep: Sequence[int]) -> Array:
        """The density matrices (sample, d, d) of some sites, which are listed in rising order."""
        dim, bond = math.prod(self.dims[site] for site in keep), max(site.shape[3] for site in self.sites)
        limits.require_memory(64 * len(self) * (dim * bond) ** 2, "tracing out the other sites", "Read fewer wires.")
        rho = np.eye(self.sites[keep[0]].shape[1])[None, None, :, None, :]
        for index in range(keep[0], keep[-1] + 1):
            site, result = self.sites[index], "saprbqt" if index in keep else "sarbt"
            half = np.einsum("salbm,slpr->saprbm", rho, site, optimize=True)
            rho = np.einsum(f"saprbm,sm{'q' if index in keep else 'p'}t->{result}", half, site.conj(), optimize=True)
            rho = rho.reshape(len(rho), -1, site.shape[3], math.isqrt(rho[0].size) // site.shape[3], site.shape[3])
        centre = self.centres[keep[-1]]
        return np.einsum("sarbt,srt->sab", rho, centre @ dagger(centre))

    def overlaps(self, others: "MPS") -> Array:
        """⟨self_a|others_s⟩, of shape (s, a)."""
        environment = np.ones((1, 1, 1, 1))  # (s, a, the bra's bond, the ket's bond)
        for bra, ket in zip(self.sites, others.sites, strict=True):
            size = 32 * len(others) * max(len(bra), environment.shape[1]) * bra[0].size * ket.shape[3] // bra.shape[3]
            limits.require_memory(size, "taking these overlaps", "Use fewer states, or smaller bonds.")
            half = environment @ ket.reshape(len(ket), 1, ket.shape[1], -1)
            columns = bra.reshape(len(bra), -1, bra.shape[3])
            environment = dagger(columns) @ half.reshape(*half.shape[:2], -1, ket.shape[3])
        return environment[..., 0, 0]


def absorbed(matrices: Array, site: Array) -> Array:
    """Matrices (sample, rows, bond) times the next site, as matrices (sample, rows · physical, its right bond)."""
    product = matrices @ site.reshape(*site.shape[:2], -1)
    return product.reshape(len(product), -1, site.shape[3])


def _is_canonical(site: Array) -> bool:
    columns = site.reshape(len(site), -1, site.shape[3])
    return np.abs(site).max() < 2 and np.abs(dagger(columns) @ columns - np.eye(site.shape[3])).max() < _EXACT
