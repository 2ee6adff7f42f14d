"""A set of states, held as a product of factors so that a string of bits never becomes a vector."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted
from qneuron.quantum.linalg import Array, kron, projectors, read_only
from qneuron.quantum.measures import marginal
from qneuron.quantum.mps import MPS


class States:
    """Some states of the same wires.

    Each factor covers the next few wires, and is a stack of kets (sample, d) or density matrices (sample, d, d), or
    of matrix product states.
    """

    def __init__(self, dims: Sequence[int], factors: Sequence[Array | MPS]) -> None:
        self.dims = tuple(dims)
        self.factors: tuple[Any, ...] = tuple(
            factor if isinstance(factor, MPS) else read_only(factor) for factor in factors
        )

    @classmethod
    def from_digits(cls, digits: Array, dims: Sequence[int]) -> "States":
        """Basis states, from a table (sample, wire) of each wire's value."""
        return cls(dims, [(digits[:, [wire]] == np.arange(dim)).astype(float) for wire, dim in enumerate(dims)])

    @classmethod
    def concatenate(cls, sets: Sequence["States"]) -> "States":
        """The samples of several sets in turn. Wires stay in separate factors where every set has them so."""
        if len(sets) == 1:
            return sets[0]
        dims = sets[0].dims
        cuts = sorted(set.intersection(*({span.start for span in states.spans} for states in sets)))
        factors: list[Any] = []
        for start, stop in zip(cuts, [*cuts[1:], len(dims)], strict=True):
            parts = [states.marginal(range(start, stop)) for states in sets]
            pure = all(part.pure for part in parts)
            if pure and any(part.has_mps for part in parts):
                factors.append(MPS.concatenate([MPS.product(part.factors, part.dims) for part in parts]))
                continue
            size = 32 * sum(map(len, parts)) * math.prod(dims[start:stop]) ** (1 if pure else 2)
            limits.require_memory(size, "joining these sets of states", "Use fewer wires or samples.")
            factors.append(np.concatenate([part.kets if pure else part.rho for part in parts]))
        return cls(dims, factors)

    def __len__(self) -> int:
        return len(self.factors[0]) if self.factors else 1

    def __repr__(self) -> str:
        kind = "pure state" if self.pure else "mixed state"
        return f"<{counted(len(self), kind)} of {counted(len(self.dims), 'wire')}>"

    @property
    def pure(self) -> bool:
        """Whether every state is pure."""
        return all(factor.ndim == 2 for factor in self.factors)

    @property
    def has_mps(self) -> bool:
        """Whether any factor is a stack of matrix product states."""
        return any(isinstance(factor, MPS) for factor in self.factors)

    @cached_property
    def spans(self) -> tuple[range, ...]:
        """The wires of each factor."""
        spans, stop = [], 0
        for factor in self.factors:
            start, dim = stop, 1
            while dim < factor.shape[-1]:
                dim, stop = dim * self.dims[stop], stop + 1
            spans.append(range(start, stop))
        return tuple(spans)

    @cached_property
    def _factor_of(self) -> list[int]:
        return [index for index, span in enumerate(self.spans) for _ in span]

    @property
    def kets(self) -> Array:
        """The states as kets, of shape (sample, d)."""
        if not self.pure:
            raise QneuronError("these states are mixed, so they have no kets. Ask for their density matrices.")
        return self._joined(self.factors, 1)

    @property
    def rho(self) -> Array:
        """The states as density matrices, of shape (sample, d, d)."""
        return self._joined(self.factors, 2)

    def take(self, rows: Array | slice) -> "States":
        """Some of the samples. A single state stands for every sample, and so is kept."""
        return self if len(self) == 1 else States(self.dims, [factor[rows] for factor in self.factors])

    def marginal(self, wires: Sequence[int]) -> "States":
        """The states of some of the wires, in the order given."""
        if list(wires) != (rising := sorted(wires)):
            part = self.marginal(rising)
            whole = marginal(part.kets if part.pure else part.rho, part.dims, [rising.index(wire) for wire in wires])
            return States([self.dims[wire] for wire in wires], [as_kets_if_pure(whole)])
        factors = []
        for index, members in groupby(wires, self._factor_of.__getitem__):
            factor, span = self.factors[index], self.spans[index]
            keep = [wire - span.start for wire in members]
            if len(keep) < len(span) and isinstance(factor, MPS):
                factor = as_kets_if_pure(factor.marginal(keep))
            elif len(keep) < len(span):
                factor = as_kets_if_pure(marginal(factor, self.dims[span.start : span.stop], keep))
            factors.append(factor)
        return States([self.dims[wire] for wire in wires], factors)

    def reversed(self) -> "States":
        """The same states with the wires in the opposite order."""
        factors = []
        for factor, span in zip(self.factors, self.spans, strict=True):
            factors.append(reverse_wires(factor, self.dims[span.start : span.stop][::-1], factor.ndim - 1))
        return States(self.dims[::-1], factors[::-1])

    def _joined(self, factors: Sequence[Array], axes: int) -> Array:
        size = 16 * len(self) * math.prod(self.dims) ** axes
        limits.require_memory(size, f"writing out {self!r}", "Use fewer wires or samples.")
        factors = [np.asarray(factor) for factor in factors]
        if axes == 2:
            factors = [projectors(factor) if factor.ndim == 2 else factor for factor in factors]
        return kron(factors or [np.ones((1,) * (axes + 1))]).astype(complex, copy=False)


def reverse_wires(array: Array, dims: Sequence[int], axes: int) -> Array:
    """Reorder the last `axes` axes from last-wire-first to first-wire-first, for wires `dims`."""
    order = np.arange(math.prod(dims)).reshape(dims[::-1]).T.ravel()
    return np.ascontiguousarray(array[..., order] if axes == 1 else array[..., order[:, None], order])


def as_kets_if_pure(rho: Array, tolerance: float = 1e-14) -> Array:
    """Kets for a stack of density matrices that are all pure; otherwise the stack itself."""
    diagonal = np.einsum("sii->si", rho).real
    samples, column = np.arange(len(rho)), diagonal.argmax(1)
    kets = rho[samples, :, column] / np.sqrt(diagonal[samples, column])[:, None]
    return kets if np.abs(np.linalg.norm(kets, axis=1) - 1).max() < tolerance else rho


def is_basis(factor: Array) -> bool:
    """Whether a factor holds nothing but basis kets."""
    if isinstance(factor, MPS):
        return False
    return factor.ndim == 2 and np.count_nonzero(factor[0]) == 1 and np.count_nonzero(factor) == len(factor)
