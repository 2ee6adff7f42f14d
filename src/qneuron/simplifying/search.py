"""The stages of `simplify`, in order."""

from collections.abc import Callable, Iterable

import numpy as np
from msgspec.structs import replace

from qneuron.errors import QneuronError, counted
from qneuron.simplifying import structure
from qneuron.simplifying.blocks import blocks
from qneuron.simplifying.budget import Budget
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.counts import count
from qneuron.simplifying.edits import edited
from qneuron.simplifying.opening import opened
from qneuron.simplifying.pareto import TradeOff
from qneuron.simplifying.snapping import snapped
from qneuron.simplifying.standard import standard
from qneuron.simplifying.trainer import Trainer
from qneuron.simplifying.writing import written
from qneuron.tasks.task import Task

SECONDS = 20.0
"""The planned work of a whole search."""


class Search:
    """One run. `best` always meets the standard, so the run can be stopped at any time."""

    def __init__(
        self, task: Task, tolerance: float, effort: float, seed: int, tick: Callable[[str, float], None]
    ) -> None:
        self._task, self._tolerance = task, tolerance
        self._budget = Budget(SECONDS * effort, tick)
        self._bench = Trainer(standard(task, tolerance), self._budget)
        self._rng = np.random.default_rng(seed)
        self._seen: list[Candidate] = []
        self._trade_off: TradeOff | None = None
        self.best = replace(Candidate.of(opened(task)), holds=True)

    @property
    def front(self) -> list[Candidate]:
        """The drafts of the trade-off that beat all those with fewer CNOTs."""
        return [] if self._trade_off is None else self._trade_off.front

    @property
    def missing(self) -> list[str]:
        """The blocks for which `best` has no template."""
        return [block.name for block in blocks(self.best.network) if block.name not in self.best.templates]

    def run(self, cnots: int | None = None) -> None:
        """Find the links, the trade-off and then the turns. With `cnots`, those of the best with at most so many."""
        budget = self._budget
        with budget.part(0.45):
            budget.task = "trying simpler ops"
            with budget.part(0.5):
                self._follow(edited(self._bench, self.best))
            self._follow(structure.templated(self._bench, self.best, self._rng))
        budget.task = "trading CNOTs for cost"
        with budget.part(0.8 if self.missing else 0.5):
            self._trade()
        if cnots is not None and self._cnots(self.best) > cnots:
            self._settle_for(cnots)
        budget.task = "snapping angles"
        with budget.part(1, most=budget.whole / 4):
            self._follow(snapped(self._bench, self.best, self._rng))
        self._follow([self._bench.train(self.best, pace=0, polish=True)])

    def _follow(self, drafts: Iterable[Candidate]) -> None:
        for draft in drafts:
            self._seen.append(draft)
            if draft.holds:
                self.best = draft

    def _trade(self) -> None:
        """A block that has no template takes its last near miss. A row that holds may be the cheapest of all."""
        top, latest = self.best, {name: each for draft in self._seen for name, each in draft.templates.items()}
        if not self._budget.left or not latest.keys() >= set(self.missing):
            return
        for name in self.missing:
            top = top.using(latest[name])
        if not top.cnots:
            return
        self._trade_off = TradeOff(Trainer(self._bench.standard.unguarded(), self._budget), top, self._rng)
        self._trade_off.search(draft for draft in self._seen if len(draft.templates) == len(top.templates))
        for draft in self.front:
            if draft.holds and (self.missing or draft.price < self.best.price):
                self._follow([self._bench.train(draft.released())])

    def _settle_for(self, cnots: int) -> None:
        """The best row within a number of CNOTs sets the standard from here on."""
        front = [draft for draft in self.front if self._cnots(draft) <= cnots]
        if not front:
            raise QneuronError(
                f"no circuit was found with at most {counted(cnots, 'CNOT')}, counting those of the task's fixed "
                "gates, that keeps as many runs as the model. Allow more, or raise the effort."
            )
        self.best = replace(front[-1].released(), holds=True)
        self._bench = Trainer(standard(written(self._task, self.best), self._tolerance), self._budget)

    def _cnots(self, draft: Candidate) -> int:
        return count(written(self._task, draft).network).cnots
