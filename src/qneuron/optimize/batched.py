"""Levenberg-Marquardt steps for many small sums of squares at once, of which only the first to reach zero matters."""

from collections.abc import Iterator
from typing import Protocol, Self, TypeVar

import numpy as np

from qneuron.quantum.linalg import Array

_DAMPING, _LEAST_DAMPING = 0.05, 3e-6
_WINDOW, _STALLED = 3, 0.95  # A start is dropped once so many steps leave this fraction of its cost.
_PLATEAU, _CREEPING = 0.8, 0.01  # Above this cost, so small a fall keeps it.
_CLOSE = 1e-3  # Below this cost a start gets more steps.


class LeastSquaresBatch(Protocol):
    """Points of several problems of one size. The costs are at most 1, and the Jacobians' rows have norms near 1."""

    costs: Array

    def normal_equations(self) -> tuple[Array, Array]:
        """JᵀJ (start, parameter, parameter) and −Jᵀr (start, parameter, 1), for residuals r with the Jacobian J."""

    def moved(self, steps: Array) -> Self:
        """The batch after a step (start, parameter)."""

    def take(self, kept: Array) -> Self:
        """Some of its starts."""


_Batch = TypeVar("_Batch", bound=LeastSquaresBatch)


def descend_together(batch: _Batch, goal: float, steps: int) -> Iterator[tuple[_Batch, Array]]:
    """The batch after each step, with the first indices of its starts. It ends once one is at `goal`, or all stall.

    No step is ever taken back, since a search through many starts gains more by going on than by trying again.
    """
    starts, history = np.arange(len(batch.costs)), list[Array]()
    for step in range(5 * steps):
        yield batch, starts
        costs = batch.costs
        if costs.min() <= goal or (step >= steps and costs.min() > _CLOSE):
            return
        history.append(costs)
        if len(history) > _WINDOW + 1:
            earlier = history[-_WINDOW - 1]
            kept = (costs < _STALLED * earlier) | ((costs > _PLATEAU) & (costs < earlier - _CREEPING))
            if (kept & (costs < _CLOSE**2)).any() or step >= steps:
                kept &= costs < _CLOSE
            if not kept.any():
                return
            if not kept.all():
                batch, starts, history = (
                    batch.take(kept),
                    starts[kept],
                    [each[kept] for each in history[-_WINDOW - 1 :]],
                )
        gram, wanted = batch.normal_equations()
        np.einsum("bii->bi", gram)[...] += (_DAMPING * batch.costs + _LEAST_DAMPING)[:, None]
        batch = batch.moved(np.linalg.solve(gram, wanted)[..., 0])
