"""The finished starts of a run, and the decision whether to make another."""

import itertools
from functools import cached_property

from qneuron.bounds.floors import Bound, bound
from qneuron.optimize.state import Stateful
from qneuron.tasks.model import Stop
from qneuron.training.descent import Outcome
from qneuron.training.setup import Setup

_MOST_STARTS = 200
_VALIDATED_STARTS = 4  # Starts that stop early never agree, and the best of many would fit the held-out samples.
_BUDGET = 10.0  # Planned seconds after which no further start is made, unless `restarts` asks for it.
_STEP_SECONDS = 5e-5  # What a step takes besides its plan.
_ALIKE = 1e-6
# A trap can catch most starts, so agreement takes many, and more for each other value that starts have ended at.
_AGREEING, _FEWEST, _PER_VALUE = 3, 12, 8
_CHEAP = 0.5  # Planned seconds within which twice as many starts are asked for.


class Multistart(Stateful):
    """Takes outcomes in the order of their starts, so that the result never depends on which finished first."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.best = Outcome()
        self.scores: list[float] = []
        self.steps = self.evaluations = self.shots = 0
        self.stop: Stop | None = None

    @property
    def most(self) -> int:
        """The most starts that will be made."""
        setup = self._setup
        if not setup.space.size:
            return 1
        usual = _MOST_STARTS if setup.held_out is None and setup.settings.folds is None else _VALIDATED_STARTS
        return setup.settings.restarts or (usual if setup.exact and setup.settings.max_steps else 1)

    def add(self, outcome: Outcome) -> None:
        """Count a start, and decide whether it was the last."""
        self.scores.append(outcome.score)
        self.steps += outcome.steps
        self.evaluations += outcome.evaluations
        self.shots += outcome.shots
        if outcome.score < self.best.score:
            self.best = outcome
        if outcome.done:
            self.stop = self._verdict()

    def _verdict(self) -> Stop | None:
        setup, cost = self._setup, self.best.cost
        if setup.reaches(cost) or (self.best.point is not None and self._bound.is_met_by(cost)):
            return "reached"
        if self._agreed():
            return "agreed"
        out_of_time = setup.settings.restarts is None and self._planned() > _BUDGET and self.best.point is not None
        return "exhausted" if len(self.scores) >= self.most or out_of_time else None

    def _planned(self) -> float:
        """The seconds spent, by the plan's estimate: a clock would make the result depend on the machine's load."""
        return self.evaluations * (self._setup.main.seconds + _STEP_SECONDS)

    def _agreed(self) -> bool:
        if len(self.scores) < _FEWEST or self.best.point is None:
            return False
        scores = sorted(self.scores)
        if scores[_AGREEING - 1] - scores[0] > min(_ALIKE, 1e-3 * (scores[0] - self._setup.floor)):
            return False
        others = sum(after - before > 10 * _ALIKE for before, after in itertools.pairwise(scores))
        enough = len(scores) >= _FEWEST * (2 if self._planned() < _CHEAP else 1) + _PER_VALUE * min(others, 4)
        return enough and all(
            abs(self.best.cost - baseline) > _ALIKE for baseline in self._setup.stakes.baselines.values()
        )

    @cached_property
    def _bound(self) -> Bound:
        return bound(self._setup.task, cheap=True)
