"""The finished starts of a run: which strategy the next one gets, and whether there is a next one."""

import itertools
import math
from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qneuron.bounds.lower_bound import Bound, bound
from qneuron.optimize.state import Arrays
from qneuron.tasks.model import Stop
from qneuron.training.run import Outcome
from qneuron.training.setup import Setup
from qneuron.training.strategies import Start, Strategies

_MOST_STARTS = 300
_VALIDATED_STARTS = 4  # Starts that stop early never agree, and the best of many would fit the held-out samples.
_MOST_AHEAD = 32
_FROM_AN_EARLIER = ("hop", "detour", "refine")
_WIDE_BASIN = 8  # Starts at the best cost, after which reaching it again shows little.
_FALLS = 5  # Detours in a row that end at the best cost, after which their origin counts as part of its basin.
# A local minimum can catch most starts, so agreement takes many failures to improve: more for each other minimum that
# was met, and for each trainable op.
_FAILURES, _PER_MINIMUM, _PER_OP = 12, 5, 2
_QUICK = 0.25  # Planned seconds that the failures must take, or else there must be twice as many.
_AGREEING = 3


class _Finished(NamedTuple):
    strategy: str
    score: float
    seconds: float


class Multistart:
    """Takes outcomes in the order of their starts, so that the result never depends on which finished first.

    Start n is chosen from the outcomes of the first n/2 starts, or of all but the last 32. So many can run at once.
    """

    def __init__(self, setup: Setup, strategies: Strategies) -> None:
        self._setup, self._strategies = setup, strategies
        self.best, self.finished = Outcome(), list[_Finished]()
        self.steps = self.evaluations = self.shots = 0
        self.stop: Stop | None = None
        self.chosen = [Start(0, strategies.first)]
        """Every start that is decided so far. Those that are finished no longer hold weights."""
        self._refined = math.inf
        self._second, self._falls = Outcome(), 0
        """The second-best minimum, and how many detours from it in a row have ended at the best."""
        self._since_detour_gained = 0
        """The starts since a detour last improved on that minimum, which shows that there is more to find."""

    @property
    def most(self) -> int:
        """The most starts that will be made."""
        setup, settings = self._setup, self._setup.settings
        if not setup.formulation.space.size:
            return 1
        usual = _MOST_STARTS if setup.held_out is None and settings.folds is None else _VALIDATED_STARTS
        return settings.restarts or math.ceil(setup.effort * (usual if setup.exact and settings.max_steps else 1))

    def start(self, number: int) -> Start | None:
        """The start with this number, or None if that depends on outcomes that are still to come."""
        self._choose()
        return self.chosen[number] if number < len(self.chosen) else None

    def add(self, outcome: Outcome) -> None:
        """Count the next start, and decide whether it was the last."""
        self._choose()
        number = len(self.finished)
        start = self.chosen[min(number, len(self.chosen) - 1)]
        self.chosen[start.number] = start._replace(best=None)
        self.finished.append(_Finished(start.strategy, outcome.score, outcome.seconds))
        self.steps += outcome.steps
        self.evaluations += outcome.evaluations
        self.shots += outcome.shots
        self._note_second(start, outcome)
        if outcome.score < self.best.score:
            if start.strategy == "refine":
                outcome.history = self.best.history + outcome.history
            self.best = outcome
        if outcome.done:
            self.stop = self._verdict()

    @property
    def best_starts(self) -> int:
        """How many starts reached the best cost, of those that did not begin from an earlier one's result."""
        reached = [each.strategy for each in self.finished if self.is_best(each.score)]
        return max(sum(strategy not in _FROM_AN_EARLIER for strategy in reached), 1)

    @property
    def next_best(self) -> float | None:
        """The lowest cost that a start ended at, other than the best."""
        return min(
            (each.score for each in self.finished if each.score < math.inf and not self.is_best(each.score)),
            default=None,
        )

    def saved(self, backend: Arrays) -> dict[str, Any]:
        """The state for a checkpoint."""
        chosen = [tuple(start) for start in self.chosen]
        numbers = np.array([each[1:] for each in self.finished]).reshape(-1, 2)
        counts = self.steps, self.evaluations, self.shots, np.array(self._refined)
        return {
            "best": self.best.snapshot(backend),
            "second": self._second.snapshot(backend),
            "detours": (self._falls, self._since_detour_gained),
            "chosen": chosen,
            "finished": numbers,
            "counts": counts,
            "stop": self.stop,
        }

    def restore(self, state: dict[str, Any], backend: Arrays) -> None:
        """Go on from a checkpoint."""
        self.best.restore(state["best"], backend)
        self._second.restore(state["second"], backend)
        self.chosen, self.stop = [Start(*start) for start in state["chosen"]], state["stop"]
        pairs = zip(self.chosen, state["finished"].tolist(), strict=False)
        self.finished = [_Finished(start.strategy, *numbers) for start, numbers in pairs]
        self.steps, self.evaluations, self.shots, refined = state["counts"]
        self._falls, self._since_detour_gained = state["detours"]
        self._refined = float(refined)

    def _note_second(self, start: Start, outcome: Outcome) -> None:
        at_best = self.is_best(outcome.score)
        self._since_detour_gained += 1
        if start.strategy == "detour":
            if not at_best and outcome.score < self._second.score - 10 * self._alike:
                self._since_detour_gained = 0
            self._falls = self._falls + 1 if at_best else 0
        if self._falls >= _FALLS or outcome.score < self.best.score - self._alike:
            self._second, self._falls = Outcome(), 0
        elif not at_best and not outcome.cut_short and outcome.score <= self._second.score + self._alike:
            self._second = outcome

    def _choose(self) -> None:
        """Decide the starts that the outcomes so far are for."""
        known = len(self.finished)
        for number in range(len(self.chosen), min(2 * known, known + _MOST_AHEAD, self.most)):
            strategy = self._most_deserving()
            point = (self._second if strategy == "detour" else self.best).point
            best = self._setup.backend.get(point) if point is not None and strategy in _FROM_AN_EARLIER else None
            self.chosen.append(Start(number, strategy, sum(each.strategy == strategy for each in self.chosen), best))

    def _most_deserving(self) -> str:
        """The strategy that has had the least work for its promise, which grows each time that it reaches the best."""
        promise = dict(self._strategies.promise)
        if "subnetworks" in promise.keys() - {start.strategy for start in self.chosen} and self._is_late():
            return "subnetworks"
        if self.best.point is None:
            promise.pop("hop", None)
        elif self.best.cut_short and self.best.score < self._refined and self._is_late():
            self._refined = self.best.score
            return "refine"
        wide = self.best_starts >= _WIDE_BASIN
        if wide and "hop" in promise and self._strategies.is_free and self._second.point is not None:
            promise["detour"] = 1
        climbing = all(each.strategy in ("hop", "detour") for each in self.finished if self.is_best(each.score))
        counts = Counter(start.strategy for start in self.chosen)
        usual = float(np.mean([each.seconds for each in self.finished])) or 1

        trust = min(8 / len(self.chosen), 1)  # Promise counts for less as results come in.

        def load(strategy: str) -> float:
            own = [each for each in self.finished if each.strategy == strategy]
            paid = sum(self.is_best(each.score) for each in own) / (len(own) + 1)
            if strategy in _FROM_AN_EARLIER:
                paid = 3 if strategy == "detour" or climbing else 0.5
            elif wide:
                paid = 0
            dearness = math.sqrt(np.mean([each.seconds for each in own]) / usual) if own else 1
            return (counts[strategy] + 0.5) * dearness / (promise[strategy] ** trust * (1 + paid))

        return min(promise, key=load)

    def _is_late(self) -> bool:
        """Whether the starts that are decided are enough to have explored, or will have used most of the effort."""
        expected = len(self.chosen) * np.mean([each.seconds for each in self.finished])
        return len(self.chosen) >= min(_FAILURES, self.most - 1) or bool(expected > 0.6 * self._setup.seconds)

    def _verdict(self) -> Stop | None:
        setup, settings, best = self._setup, self._setup.settings, self.best
        if best.point is not None and (setup.reaches(best.cost) or self.bound.is_met_by(best.cost)):
            return "reached"
        spent = settings.restarts is None and best.point is not None
        spent = spent and sum(each.seconds for each in self.finished) > setup.seconds
        if spent and "subnetworks" in self._strategies.promise:  # No network should end worse than one inside it.
            spent = any(each.strategy == "subnetworks" for each in self.finished)
        last = spent or len(self.finished) >= self.most
        if settings.stop_at is None and (last or settings.restarts is None) and self._agreed():
            return "agreed"
        return "exhausted" if last else None

    def _agreed(self) -> bool:
        """Whether several starts reached the best cost, and since then every strategy has failed to improve on it."""
        if len(self.finished) < _FAILURES or self.best.point is None or self.best_starts < _AGREEING:
            return False
        since = list(itertools.dropwhile(lambda each: not self.is_best(each.score), self.finished))[1:]
        since = since[max(len(since) - self._since_detour_gained, 0) :]
        tried, strategies = Counter(each.strategy for each in since), self._strategies.promise
        if len(strategies) < 2 or any(tried[name] < 2 for name in strategies):
            return False
        needed = self._failures_needed() * self._setup.effort
        if len(since) < (needed if sum(each.seconds for each in since) > _QUICK else 2 * needed):
            return False
        return all(abs(self.best.cost - cost) > self._alike for cost in self._setup.stakes.baselines.values())

    def _failures_needed(self) -> int:
        task, scores = self._setup.task, sorted(each.score for each in self.finished)
        apart = max(min(1e-3 * task.scale, 0.01 * abs(scores[0] - task.lower_bound)), self._alike)
        minima = sum(after - before > apart for before, after in itertools.pairwise(scores))
        ops = min(len(self._setup.formulation.space.weights), 32)
        return _FAILURES + _PER_MINIMUM * min(minima, 8) + _PER_OP * ops + ops**2 // 5

    def is_best(self, score: float) -> bool:
        """Whether a score counts as the best one."""
        return score <= self.best.score or score - self.best.score <= self._alike

    @property
    def _alike(self) -> float:
        """How far apart two costs may be and count as the same minimum."""
        task = self._setup.task
        return min(1e-6 * task.scale, 1e-4 * abs(self.best.score - task.lower_bound)) + self._setup.stakes.rounding

    @cached_property
    def bound(self) -> Bound:
        """The tightest of the lower bounds that take only milliseconds to prove."""
        return bound(self._setup.stakes, cheap=True, reached=self.best.cost)
