"""Semidefinite programs, and the certificate that turns any solver's answer into a proven lower bound.

Every method that needs a solver states the same program: minimise c·x over the real vectors x with x₀ = 1 and Ax in a
cone, knowing that |x| ≤ R. The first rows of Ax are zero, the next are not negative, and the rest form positive
matrices. For any z in the dual cone z·Ax ≥ 0, so with r = c − Aᵀz the cost is at least r₀ − R |r₁, r₂, ...|.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import norm

from qneuron.bounds.certificate import Certificate
from qneuron.bounds.semidefinite.solvers import interior_point, splitting
from qneuron.errors import QneuronError
from qneuron.limits import require_at_most
from qneuron.quantum.linalg import Array, dagger

Blocks = Mapping[int, Any]
"""Hermitian matrices that are linear in x: for each size n, a sparse matrix that takes x to a flat stack (k, n, n)."""

ADVICE = "Raise the effort, or use fewer wires."
_ROUNDING = 2e-15
_PATIENCE = 15  # Steps on which the bound falls.
_INTERIOR_WORK = 1e9  # Multiply-adds in a step of the interior-point solver, past which a first-order one is tried.
_MOST_INTERIOR_WORK = 1.5e10
_SPLITTING_WORK = 3e9  # The first-order solver's steps, times the work of one.
_FACTORISING_WORK = 5e8  # Its work before the first step, which is large unless the rows are sparse.
_LEAST_STEPS, _MOST_STEPS = 500, 10_000


class SemidefiniteProgram:
    """A program that is built a constraint at a time. Each is a matrix of rows, with one column for each variable.

    Args:
        families: The variables after the constant x₀, in groups. Each has a mask of those that may differ from zero,
            and a bound on the length of their vector.
        defect: How far, relative to those lengths, a network's own x may be from one that meets the constraints.

    Attributes:
        one: The row that gives the constant.
        variables: For each family, the rows that give its variables.
    """

    def __init__(self, families: Sequence[tuple[Array, float]], defect: float = 0.0) -> None:
        self._free = np.concatenate([[True], *(mask for mask, _ in families)])
        self._units = np.concatenate([[1], *(np.full(len(mask), length) for mask, length in families)])
        self._radius, self._defect = math.sqrt(len(families)), defect
        rows, ends = (
            sparse.eye_array(len(self._free), format="csr"),
            np.cumsum([0, 1, *(len(each) for each, _ in families)]),
        )
        self.one, *self.variables = (rows[start:stop] for start, stop in itertools.pairwise(ends))
        self._zero = [rows[:0]]
        self._positive: dict[int, list[Any]] = defaultdict(list)

    def require_zero(self, rows: Any) -> None:
        """Constrain some linear forms to vanish."""
        self._zero.append(sparse.csr_array(rows))

    def require_nonnegative(self, rows: Any) -> None:
        """Constrain some linear forms to be at least zero."""
        self.require_positive({1: sparse.csr_array(rows)})

    def require_positive(self, blocks: Blocks) -> None:
        """Constrain some Hermitian matrices H to be positive. A complex one becomes [[Re H, −Im H], [Im H, Re H]]."""
        for size, rows in blocks.items():
            if size == 1 or not np.abs(rows.data.imag[self._free[rows.indices]]).max(initial=0) > 1e-12:
                self._positive[size].append(rows.real)
                continue
            real = np.arange(rows.shape[0]).reshape(-1, size, size)
            order = np.block([[real, real + real.size], [real + 2 * real.size, real]]).ravel()
            self._positive[2 * size].append(sparse.vstack([rows.real, -rows.imag, rows.imag], "csr")[order])

    def minimise(self, cost: Any, effort: float) -> tuple[Certificate, float]:
        """A certificate of a lower bound on the first row of `cost`, and the solver's own unproven estimate."""
        free, units = np.flatnonzero(self._free), sparse.diags_array(self._units)
        stacks = {size: sparse.vstack(self._positive[size], "csr") for size in sorted(self._positive)}
        zero, cost = sparse.vstack(self._zero, "csr"), cost.toarray()[0]
        duals = _solve(cost[free], zero[:, free], {size: rows[:, free] for size, rows in stacks.items()}, effort)
        # In the certificate each variable is divided by its family's length.
        matrix, cost = sparse.vstack([zero, *stacks.values()], "csr") @ units, cost * self._units
        lengths, matrix, largest = norm(matrix, axis=1), matrix[:, free], self._radius * np.linalg.norm(cost)
        sizes = np.concatenate([[size] * (rows.shape[0] // size**2) for size, rows in stacks.items()])
        best, highest, previous, falls = None, -math.inf, -math.inf, 0
        with suppress(np.linalg.LinAlgError):  # The last steps may be lost in rounding.
            for dual in duals:
                start = zero.shape[0]
                for size, rows in stacks.items():
                    part = dual[start : (start := start + rows.shape[0])]
                    part[:] = _positive_part(part.reshape(-1, size, size)).ravel()
                margin = (self._defect + _ROUNDING) * (largest + self._radius * np.abs(dual) @ lengths)
                found = Certificate(cost[free], matrix, dual, sizes, self._radius, float(margin))
                if (value := found.value) > 2 * largest + 1e-9:
                    raise QneuronError("no network of this shape can meet the constraints.")
                if best is None or value > highest:
                    best, highest = found, value
                falls, previous = falls + (value <= previous), value
                if falls == _PATIENCE:
                    break
        assert best is not None
        return best, float(cost[0] - (matrix.T @ best.dual)[0])


def repeated(row: Any, count: int) -> Any:
    """A sparse row, that many times."""
    return row[np.zeros(count, int)]


def _solve(cost: Array, equalities: Any, stacks: Blocks, effort: float) -> Iterator[Array]:
    """Dual vectors from the interior-point solver. A large program goes to SCS first, or if need be to SCS alone."""
    dense = sum(rows.shape[0] for rows in stacks.values()) * len(cost) ** 2
    most = int(_MOST_INTERIOR_WORK * effort)
    step = sum(size * rows.shape[0] + 2 * rows.nnz for size, rows in stacks.items())
    steps = int(effort * min(_SPLITTING_WORK / step, _MOST_STEPS))
    factorising = sum((np.diff(rows.indptr) ** 2.0).sum() for rows in (equalities, *stacks.values()))
    suits_scs = steps >= _LEAST_STEPS and factorising <= _FACTORISING_WORK * effort
    if dense > _INTERIOR_WORK * effort and suits_scs and (dense > most or find_spec("scs")):
        solved = yield from splitting(cost, equalities, stacks, steps if dense > most else _LEAST_STEPS)
        if solved or dense > most:
            return
    require_at_most(dense, most, "multiply-adds in a step of the solver", ADVICE)
    yield from interior_point(cost, equalities, stacks)


def _positive_part(matrices: Array) -> Array:
    """Symmetric matrices with their eigenvalues raised to just above zero."""
    values, vectors = np.linalg.eigh(matrices)
    values = np.maximum(values, _ROUNDING * values[:, -1:].clip(0))
    return (vectors * values[:, None]) @ dagger(vectors)
