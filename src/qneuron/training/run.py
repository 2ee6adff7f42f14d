"""One start, from its first stage to its last: the training loop."""

import math
from typing import Any

import numpy as np

from qneuron.optimize.optimizer import Optimizer
from qneuron.optimize.state import Arrays, Stateful
from qneuron.quantum.linalg import Array
from qneuron.training.acceptance import learned_rules, with_definite_rules
from qneuron.training.estimators import GradientEstimator
from qneuron.training.formulation import Ending, Stage
from qneuron.training.setup import Setup
from qneuron.training.strategies import Start, Strategies

_LOOK_EVERY = 20  # Noisy steps between exact costs.
_DEEP = 1e-20  # A Pauli cost is the square of 1 − F, so it is taken this far past its goal if that comes quickly.


class Outcome(Stateful):
    """The best point of a start so far, and what it took."""

    def __init__(self) -> None:
        self.point: Array | None = None
        """None until a point meets the constraints."""
        self.cost = self.score = math.inf
        """Points are ranked by `score`: the validation cost if there is one, and otherwise the cost."""
        self.best_step = self.steps = self.evaluations = self.shots = 0
        self.seconds = 0.0
        """Its work, in planned seconds."""
        self.history: list[float] = []
        self.held_out: float | None = None
        """The cost on samples that were not trained on, if there are any."""
        self.done = self.cut_short = False
        """Whether it is over, and whether that was before the search had let it converge."""


class Run(Stateful):
    """A start in progress. Its stages are replayed from the `endings` of the earlier ones, so that is all it saves."""

    def __init__(self, setup: Setup, strategies: Strategies, start: Start, state: dict[str, Any] | None = None) -> None:
        self._setup, self._start, self._stages = setup, start, strategies.stages(start)
        self._endings: list[Ending] = []
        self.outcome, self.reached_at, self.stage_steps, self.counted = Outcome(), math.inf, 0, 0
        self.most_steps, self.cross_validated = setup.settings.max_steps, None
        if state is None and setup.folds:
            self.most_steps, self.cross_validated = _cross_validated(setup, start)
        stage = next(self._stages)
        for point, cost, steps in () if state is None else state["endings"]:
            self._endings.append(Ending(setup.backend.xp.array(point), float(cost), steps))
            stage = self._stages.send(self._endings[-1])
        self._begin(stage)
        if state is None:
            self._note(last=not self.most_steps or not setup.formulation.space.size, moved=setup.exact)
            self._finish()
        else:
            self.restore(state["run"], setup.backend)

    def saved(self, backend: Arrays) -> dict[str, Any]:
        """The state from which an equal run goes on."""
        if self.outcome.done:
            return {"run": {"outcome": ("object", self.outcome.snapshot(backend))}}
        endings = [(backend.get(point), np.array(cost), steps) for point, cost, steps in self._endings]
        return {"run": self.snapshot(backend), "endings": endings}

    @property
    def weights(self) -> Array:
        """The task's weights at the present point."""
        stage, point = self._stage, self.optimizer.point
        return point if stage.weights is None else stage.weights(point)

    def advance(self) -> bool:
        """Take a step, unless the start is over. Says whether there are more."""
        if not self.outcome.done:
            self._step()
            self._finish()
        return not self.outcome.done

    def _step(self) -> None:
        outcome, stage, optimizer = self.outcome, self._stage, self.optimizer
        limited = self.stage_steps >= stage.steps
        if not limited and not optimizer.cost < stage.until and optimizer.advance():
            outcome.steps, self.stage_steps = outcome.steps + 1, self.stage_steps + 1
            outcome.cut_short = outcome.seconds > self._setup.start_seconds(self._start.number)
            self._note(last=outcome.steps == self.most_steps or outcome.cut_short)
            return
        self._note(last=False, moved=False, look=True)
        if not outcome.done:
            self._endings.append(Ending(optimizer.point, optimizer.cost, self.stage_steps))
            try:
                self._begin(self._stages.send(self._endings[-1]))
                self._note(last=False, moved=False)
            except StopIteration:
                outcome.done, outcome.cut_short = True, limited or not stage.exact

    def _finish(self) -> None:
        """Once the start is over, make any learned acceptance rules definite, so that its cost is the model's."""
        outcome, formulation = self.outcome, self._setup.formulation
        if outcome.done and outcome.point is not None and learned_rules(formulation.space):
            point = with_definite_rules(formulation.objective(), outcome.point)
            outcome.point, outcome.cost, outcome.score = None, math.inf, math.inf
            if point is not None:
                self._consider(outcome, point, *formulation.objective().judge(point))

    def so_far(self) -> Outcome:
        """The outcome if the start were interrupted now."""
        outcome = Outcome()
        vars(outcome).update(vars(self.outcome), done=False)
        if outcome.point is None or (not self._stage.exact and self._setup.exact):
            self._consider(outcome, self.weights, *self._setup.formulation.objective().judge(self.weights))
        return outcome

    def _begin(self, stage: Stage) -> None:
        self._stage, self.stage_steps, self.counted = stage, 0, 0
        self.optimizer: Optimizer = stage.optimizer.started(stage.problem, stage.problem.xp.asarray(stage.point))

    def _note(self, last: bool, moved: bool = True, look: bool = False) -> None:
        """Record the work just done, and keep the present point if it is the best."""
        setup, optimizer, outcome, stage = self._setup, self.optimizer, self.outcome, self._stage
        new, self.counted = optimizer.evaluations - self.counted, optimizer.evaluations
        outcome.seconds += new * stage.seconds
        if isinstance(problem := stage.problem, GradientEstimator):
            new, outcome.shots, look = new * problem.passes, problem.shots, outcome.steps % _LOOK_EVERY == 0
        outcome.evaluations, outcome.done = outcome.evaluations + new, last
        if stage.exact or look or last or not outcome.history:
            weights = self.weights
            cost, feasible = (
                (optimizer.cost, optimizer.feasible) if stage.exact else setup.formulation.objective().judge(weights)
            )
            self._consider(outcome, weights, cost, feasible)
            if feasible and setup.reaches(cost):
                self.reached_at = min(self.reached_at, float(outcome.steps))
                polish = setup.exact and setup.squares and setup.settings.stop_at is None
                outcome.done |= not polish or cost <= _DEEP * setup.task.scale or outcome.steps >= 3 * self.reached_at
        else:
            cost = outcome.history[-1]  # Another problem's cost would say nothing of the task's.
        if moved:
            outcome.history.append(cost if setup.exact else optimizer.cost)

    def _consider(self, outcome: Outcome, weights: Array, cost: float, feasible: bool) -> None:
        setup = self._setup
        if setup.validation is None:
            held_out = self.cross_validated
            # A start that is stuck where its folds were not must not take their score.
            score = cost if held_out is None else max(cost, held_out)
        else:
            score = held_out = setup.validation.judge(weights)[0]
        # A laboratory cannot look at the exact cost, so with shots the last point is the result, not the luckiest.
        if feasible and (score <= outcome.score or (setup.settings.shots and setup.validation is None)):
            outcome.point, outcome.cost, outcome.score, outcome.held_out = weights, cost, score, held_out
            outcome.best_step = outcome.steps
        elif setup.validation is not None and outcome.point is not None:
            outcome.done |= outcome.steps - outcome.best_step >= (setup.settings.patience or 0)


def outcome_of(state: dict[str, Any], backend: Arrays) -> Outcome:
    """The outcome so far of a run that was saved."""
    outcome = Outcome()
    outcome.restore(state["run"]["outcome"][1], backend)
    return outcome


def _cross_validated(setup: Setup, start: Start) -> tuple[int, float]:
    """The step count at which the mean cost on held-out folds is lowest, and that cost.

    Every fold begins where the start itself does, so the count carries over to training on all the samples.
    """
    runs = [(Run(fold, Strategies(fold), start), held) for fold, held in setup.folds]
    steps, best, going = 0, (math.inf, 0), True
    while going and steps - best[1] < max(setup.settings.patience or 0, best[1]):
        for run, _ in runs:
            while run.outcome.steps < steps and run.advance():
                pass
        cost = float(np.mean([held.judge(run.weights)[0] for run, held in runs]))
        best, going = min(best, (cost, steps)), not all(run.outcome.done for run, _ in runs)
        steps += 1 if setup.exact else _LOOK_EVERY
    return best[1], best[0]
