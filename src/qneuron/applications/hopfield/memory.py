"""Storing patterns, and recalling them from a cue."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from qneuron import limits
from qneuron.applications.hopfield.cells import Cells
from qneuron.applications.hopfield.ensembles import EXACT_CELLS, EveryGrid, Runs
from qneuron.applications.hopfield.grids import fitted, read_grid, read_patterns, size
from qneuron.applications.hopfield.recall import Recall
from qneuron.applications.hopfield.schedule import Schedule
from qneuron.engine import cores
from qneuron.errors import QneuronError, at, counted
from qneuron.io.arrays import Source
from qneuron.network.rus import check_depth
from qneuron.quantum.linalg import Array, read_only
from qneuron.spec import Count, checked, seed_or_new

_RUNS = 1000
_Gamma = Annotated[float, msgspec.Meta(gt=0, le=1e50)]  # Past this, the square of an angle could overflow.


class Hopfield:
    """A memory in which each update is a neuron of angle π/4 + γθ, for the field θᵢ = Σⱼ weightsᵢⱼ spinⱼ + biasesᵢ.

    A grid is a text such as "111/100/111", a file's path, or an array of 0 and 1 or of −1 and 1.

    Args:
        patterns: A list of grids, a mapping from their names, or a text or a file of several. They are stored by
            Hebb's rule, unless `weights` are given.
        weights: A matrix (cell, cell) on spins ±1, with a zero diagonal. Cells count from 0, row by row.
        biases: One for each cell. By default they are zero.
        depth: The neurons' depth. By default it is the least that obeys a typical field 9,999 times in 10,000.
        gamma: One γ for all cells. By default each has the largest that keeps its angle in [0, π/2].

    >>> memory = Hopfield({"C": "111/100/111", "Y": "101/010/010"}, depth=1)
    >>> memory.recall("+++/100/111", order=[0, 1, 2]).recalled["C"].round(12)
    array([0.125, 0.25 , 0.5  , 0.95 ])
    """

    def __init__(
        self,
        patterns: Any = None,
        *,
        weights: Any = None,
        biases: Any = None,
        depth: int | None = None,
        gamma: float | None = None,
    ) -> None:
        depth, gamma = None if depth is None else check_depth(depth), checked("gamma", gamma, _Gamma | None)
        if patterns is None and weights is None:
            raise QneuronError("there is nothing to store. Give patterns, or weights.")
        self.patterns = {} if patterns is None else read_patterns(patterns)
        """Each pattern's grid, by name. Those without names are "1", "2", ..."""
        with at("weights"):
            given = np.empty(0) if weights is None else _weights(weights)
        self.shape = next(iter(self.patterns.values())).shape if self.patterns else (1, len(given))
        count = math.prod(self.shape)
        limits.require_memory(32 * count**2, f"a memory of {counted(count, 'cell')}", "Use a smaller grid.")
        if weights is not None and len(given) != count:
            raise QneuronError(f"the weights are for {counted(len(given), 'cell')}, and the patterns have {count}.")
        self._stored = np.array(list(self.patterns.values())).reshape(-1, count)
        self.weights = read_only(_hebb(self._stored) if weights is None else given)
        with at("biases"):
            self.biases = read_only(np.zeros(count) if biases is None else _biases(biases, count))
        self._cells = Cells(self.weights, self.biases, depth, gamma)
        self.depth = self._cells.depth

    def __repr__(self) -> str:
        return f"<memory of {counted(len(self.patterns), 'pattern')} on {size(self.shape)} cells, depth {self.depth}>"

    def recall(
        self,
        cue: Any,
        *,
        order: Sequence[int] | Literal["random"] | None = None,
        updates: int | None = None,
        sweeps: int | None = None,
        settle: bool = False,
        runs: int | None = None,
        seed: int | None = None,
    ) -> Recall:
        """Update the cells of a cue one at a time. A listed order is taken once, and any other until it settles.

        Args:
            cue: A grid in which "+", or 0.5 in an array, is a cell in |+⟩.
            order: The cells of one sweep, or "random" for a new order each sweep, which all runs share. By default the
                cells in |+⟩ come first, and then the others.
            updates: Stop after this many updates.
            sweeps: Stop after this many passes through the order.
            settle: Stop once 99.9% of runs are stable, or 99% and a sweep gains under 0.1%; or else after 20 sweeps.
            runs: Sample this many runs. By default up to 16 cells are exact, and more take 1,000 runs.
            seed: Where runs and a random order come from. By default it is drawn anew.
        """
        schedule, cells = Schedule(order, updates, sweeps, settle), self._cells
        runs = checked("runs", runs, Count | None) or (_RUNS if len(cells) > EXACT_CELLS else None)
        if seed is not None or runs or schedule.order == "random":
            seed = seed_or_new(seed)
        grid = read_grid(cue, "cue")
        with at("cue"):
            grid = fitted(grid, self.shape)
        ordering, measuring = np.random.default_rng(seed).spawn(2)  # A seed's order is the same, exact or sampled.
        start = cells, grid.ravel(), self._stored
        with cores.one_blas_thread:
            ensemble = EveryGrid(*start) if runs is None else Runs(*start, runs, measuring)
            course = schedule.follow(ensemble, grid.ravel(), ordering)
        return Recall(cells, self.patterns, grid, course, ensemble, runs, seed)


def _hebb(patterns: Array) -> Array:
    spins = 2 * patterns - 1
    weights = spins.T @ spins
    np.fill_diagonal(weights, 0)
    return weights


def _weights(given: object) -> Array:
    weights = _reals(given)
    if weights.ndim != 2 or len(weights) != weights.shape[1]:
        raise QneuronError(f"they have shape {weights.shape}. Give a square matrix, with a row for each cell.")
    if weights.diagonal().any():
        raise QneuronError("a cell's field is the sum over the other cells. Make the diagonal zero.")
    return weights


def _biases(given: object, count: int) -> Array:
    biases = _reals(given, count).ravel()
    if len(biases) != count:
        raise QneuronError(f"there are {len(biases):,} for {counted(count, 'cell')}. Give one each.")
    return biases


def _reals(given: object, count: int | None = None) -> Array:
    numbers = Source.of(given).numbers(count)
    if numbers.imag.any() or not (np.abs(numbers) < 1e100).all():
        raise QneuronError("they must be finite real numbers.")
    return numbers.real.copy()
