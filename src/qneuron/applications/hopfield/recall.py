"""The course of one recall, and where it ended."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qneuron.applications.hopfield.cells import Cells
from qneuron.applications.hopfield.ensembles import GridEnsemble
from qneuron.applications.hopfield.grids import PLUS, fitted, read_grid, written
from qneuron.applications.hopfield.schedule import Course
from qneuron.errors import QneuronError, at, counted
from qneuron.quantum.linalg import Array, read_only
from qneuron.spec import Count, Natural, checked

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qneuron.tasks.model import Model

_MOST_PANELS = 24
_NEGLIGIBLE = 1e-15


class Recall:
    """What `Hopfield.recall` found.

    Attributes:
        cue: The grid that it started from, with 0.5 for |+⟩.
        order: The cell of each update.
        recalled: The probability of each stored pattern: at first, and after each update.
        stable: The probability that, at the end, none of the order's cells has a field against its value.
        stop: "settled", "unsettled" (it ran out of sweeps), or "done" after a set number of updates.
        depth: The neurons' depth k.
        qubits: n + t + k, for n cells and t updates.
        runs: How many runs were sampled. It is None where the probabilities are exact.
        seed: The seed that repeats it, if anything was drawn.
    """

    def __init__(
        self,
        cells: Cells,
        patterns: Mapping[str, Array],
        cue: Array,
        course: Course,
        end: GridEnsemble,
        runs: int | None,
        seed: int | None,
    ) -> None:
        self._cells, self._patterns, self._fired, self._end = cells, patterns, course.fired, end
        self.cue, self.order, self.stable, self.stop = cue, tuple(course.order), course.stable, course.stop
        self.recalled = dict(zip(patterns, read_only(np.array(course.matches).clip(0, 1)).T, strict=True))
        self.depth, self.runs, self.seed = cells.depth, runs, seed
        self.qubits = len(cells) + len(self.order) + cells.depth

    def __repr__(self) -> str:
        ((grid, probability),) = self.outcomes(1).items()
        return f"<recall of {grid:.60} with probability {probability:.6g} after {counted(len(self.order), 'update')}>"

    def grid(self, after: int | None = None) -> Array:
        """Each cell's probability of being 1, of shape (rows, columns), after some updates; by default after all."""
        after = len(self.order) if after is None else checked("after", after, Natural)
        if after > len(self.order):
            raise QneuronError(f"after = {after} is past the last update. Use 0 to {len(self.order)}.")
        latest, grid = dict(zip(self.order[:after], self._fired, strict=False)), self.cue.copy()
        grid.flat[list(latest)] = list(latest.values())
        return grid.clip(0, 1)

    @property
    def agreement(self) -> dict[str, float]:
        """For each stored pattern, the mean fraction of cells that agree with it at the end."""
        grid = self.grid().ravel()
        return {name: float(1 - np.abs(grid - pattern.ravel()).mean()) for name, pattern in self._patterns.items()}

    def probability(self, grid: Any) -> float:
        """The probability of ending in a grid, or in the stored pattern of that name. A "+" matches either value."""
        stored = self._patterns.get(grid) if isinstance(grid, str) else None
        cells = read_grid(grid, "grid") if stored is None else stored
        with at("grid"):
            cells = fitted(cells, self.cue.shape).ravel()
        alike = (self._end.bits == cells[:, None])[cells != PLUS].all(0)
        return min(float(self._end.sample_weights[alike].sum()), 1.0)

    def outcomes(self, most: int = 8) -> dict[str, float]:
        """The likeliest grids at the end, with their probabilities, from the likeliest down."""
        packed = np.ascontiguousarray(np.packbits(self._end.bits.T == 1, axis=1))
        _, first, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
        probabilities = np.bincount(which, self._end.sample_weights).clip(max=1)
        likeliest = np.argsort(-probabilities, kind="stable")[: checked("most", most, Count)]
        return {
            written(self._end.bits[:, first[index]].reshape(self.cue.shape)): float(probabilities[index])
            for index in likeliest
            if probabilities[index] > _NEGLIGIBLE
        }

    @cached_property
    def model(self) -> "Model":
        """The network of these updates, with the cue as its input, to run, save or export."""
        from qneuron.tasks.data import Data
        from qneuron.tasks.model import Model
        from qneuron.tasks.task import Task

        return Model(Task(self._cells.network(list(self.order)), Data([written(self.cue).replace("/", "")])))

    def figure(self) -> "Figure":
        """A picture of the grid after each update. Past 23 updates, it shows evenly spaced ones."""
        from qneuron.viz.hopfield import Panel, recall_figure

        shown = np.linspace(0, len(self.order), min(len(self.order) + 1, _MOST_PANELS)).round().astype(int).tolist()
        every = len(shown) > len(self.order)
        panels = [Panel(after, self.grid(after), self.order[after - 1] if after and every else None) for after in shown]
        return recall_figure(panels, self.recalled)
