"""Which cells a recall updates, in what order, and for how long."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from qneuron import limits
from qneuron.applications.hopfield.ensembles import GridEnsemble
from qneuron.applications.hopfield.grids import PLUS
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array
from qneuron.spec import Natural, Spec

_SETTLED = 0.999
_NEARLY, _GAIN = 0.99, 1e-3  # A finite depth keeps some runs changing, however many sweeps are made.
_MOST_SWEEPS = 20
_MOST_UPDATES = 1_000_000


class Course(NamedTuple):
    """What following a schedule gave."""

    order: list[int]
    fired: list[float]
    """For each update, the probability that it wrote 1."""
    matches: list[Array]
    """Each stored pattern's probability: at first, and after each update."""
    stable: float
    stop: Literal["done", "settled", "unsettled"]


class Schedule(Spec, frozen=True):
    """The arguments of `Hopfield.recall` that say what to update."""

    order: Annotated[Sequence[Natural], msgspec.Meta(min_length=1)] | Literal["random"] | None = None
    updates: Natural | None = None
    sweeps: Natural | None = None
    settle: bool = False

    def _check(self) -> None:
        lengths = (self.updates is not None) + (self.sweeps is not None) + self.settle
        if lengths > 1:
            raise QneuronError("updates, sweeps and settle each say how long to go on. Keep one.")
        if not lengths and isinstance(self.order, tuple):
            self._set("sweeps", 1)
        elif not lengths:
            self._set("settle", True)

    def follow(self, ensemble: GridEnsemble, cue: Array, rng: np.random.Generator) -> Course:
        """Update an ensemble that holds a cue of shape (cell,)."""
        cells = list(self.order) if isinstance(self.order, tuple) else np.argsort(cue != PLUS, kind="stable").tolist()
        if max(cells) >= len(cue):
            raise QneuronError(f"order: there is no cell {max(cells)}. Count from 0 to {len(cue) - 1}, row by row.")
        order: list[int] = []
        fired, matches, stable = [], [ensemble.matches()], 0.0
        for sweep in self._sweeps(cells, rng):
            order += sweep
            for probability in ensemble.update(sweep):
                fired.append(probability)
                matches.append(ensemble.matches())
            if self.settle:
                before, stable = stable, ensemble.stable(cells)
                if stable >= _SETTLED or _NEARLY <= stable < before + _GAIN:
                    return Course(order, fired, matches, stable, "settled")
        return Course(order, fired, matches, ensemble.stable(cells), "unsettled" if self.settle else "done")

    def _sweeps(self, cells: list[int], rng: np.random.Generator) -> Iterator[list[int]]:
        sweeps = _MOST_SWEEPS if self.sweeps is None else self.sweeps
        total = sweeps * len(cells) if self.updates is None else self.updates
        limits.require_at_most(total, _MOST_UPDATES, "updates", "Make fewer.")
        for done in range(0, total, len(cells)):
            yield (rng.permutation(cells).tolist() if self.order == "random" else cells)[: total - done]
