"""What a memory's cells hold, read in Z, as it is updated.

Each update writes a fresh qubit, which is afterwards only a control. The grid's statistics are then exactly those of a
Markov chain in which a cell becomes 1 with its neuron's activation, so no amplitude is needed.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from qneuron import limits
from qneuron.applications.hopfield.cells import ROUNDING, Cells
from qneuron.network.rus import activation
from qneuron.quantum.linalg import Array

EXACT_CELLS = 16
_BLOCK = 64  # Updates whose angles come from one matrix product.


class GridEnsemble:
    """Grids `bits`, of shape (cell, grid), each with its fraction of the runs."""

    bits: Array
    sample_weights: Array
    _cells: Cells

    def update(self, order: Sequence[int]) -> Iterator[float]:
        """Update these cells in turn. After each, gives the probability that it is now 1."""
        raise NotImplementedError

    def matches(self) -> Array:
        """The probability that the grid is each of the stored patterns."""
        raise NotImplementedError

    def stable(self, cells: Sequence[int]) -> float:
        """The probability that none of these cells has a field against its value."""
        cells = sorted(set(cells))
        support = (self._cells.angles(cells, self.bits) - np.pi / 4) * (self.bits[cells] - 0.5)
        return min(float(self.sample_weights[(support > -ROUNDING).all(0)].sum()), 1.0)


class EveryGrid(GridEnsemble):
    """All 2ⁿ grids in counting order, with their exact probabilities."""

    def __init__(self, cells: Cells, cue: Array, patterns: Array) -> None:
        strides = 1 << np.arange(len(cells))[::-1]
        self._cells, self._patterns = cells, patterns.astype(int) @ strides
        self.bits = (np.arange(2 ** len(cells)) & strides[:, None] > 0).astype(float)
        self.sample_weights = np.where(self.bits, cue[:, None], 1 - cue[:, None]).prod(0)
        self._fired: dict[int, Array] = {}

    def update(self, order: Sequence[int]) -> Iterator[float]:
        for cell in order:
            split = self.sample_weights.reshape(2**cell, 2, -1)
            if cell not in self._fired:
                angles = self._cells.angles([cell], self.bits).reshape(split.shape)[:, 0]
                self._fired[cell] = activation(angles, self._cells.depth)
            others = split.sum(1)
            split[:, 1] = others * self._fired[cell]
            split[:, 0] = (others - split[:, 1]).clip(min=0)
            yield float(split[:, 1].sum())

    def matches(self) -> Array:
        return self.sample_weights[self._patterns]


class Runs(GridEnsemble):
    """Independent runs, each measured as it goes."""

    def __init__(self, cells: Cells, cue: Array, patterns: Array, runs: int, rng: np.random.Generator) -> None:
        limits.require_memory(48 * runs * (len(cells) + len(patterns)), "holding these runs", "Make fewer.")
        self._cells, self._rng, self._spins = cells, rng, 2 * patterns - 1
        self.bits = (rng.random((len(cells), runs)) < cue[:, None]).astype(float)
        self.sample_weights = np.full(runs, 1 / runs)
        self._misses = patterns.sum(1, keepdims=True) - self._spins @ self.bits
        """How many cells each run has wrong, for each pattern."""

    def update(self, order: Sequence[int]) -> Iterator[float]:
        cells, runs = self._cells, len(self.sample_weights)
        for start in range(0, len(order), size := min(_BLOCK, len(cells))):
            block = list(order[start : start + size])
            angles, flips = cells.angles(block, self.bits), np.empty((len(block), runs))
            for done, cell in enumerate(block):
                angle = angles[done] + cells.weights[cell, block[:done]] @ flips[:done]
                fired = self._rng.random(runs) < activation(angle, cells.depth)
                flips[done], self.bits[cell] = fired - self.bits[cell], fired
                changed = np.flatnonzero(flips[done])
                self._misses[:, changed] -= np.outer(self._spins[:, cell], flips[done, changed])
                yield float(fired.mean())

    def matches(self) -> Array:
        return (self._misses == 0).mean(1)
