"""One start, from its first point to its last: the training loop."""

import math
from typing import Any, Literal

import numpy as np

from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.levenberg import LevenbergMarquardt
from qneuron.optimize.momentum import Adam, Momentum
from qneuron.optimize.optimizer import Optimizer
from qneuron.optimize.state import Arrays, Stateful
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import TaskProblem
from qneuron.training.by_fidelity import NEAR, ByFidelity
from qneuron.training.estimators import GradientEstimator
from qneuron.training.setup import Setup

LOOK_EVERY = 20
"""Noisy steps between exact costs."""
_NUDGE = 1e-3
_DEEP = 1e-20  # A Pauli cost is the square of 1 − F, so it is taken this far past its goal if that comes quickly.

Stage = Literal["first", "fidelity", "last"]
"""Which optimiser a start is at: the chosen one, then perhaps `ByFidelity`, and L-BFGS once either has stalled."""


class Outcome(Stateful):
    """The best point of a start so far, and what it took."""

    def __init__(self) -> None:
        self.point: Array | None = None
        """None until a point keeps enough runs."""
        self.cost = self.score = math.inf
        """Points are ranked by `score`: the validation cost if there is one, and otherwise the cost."""
        self.best_step = self.steps = self.evaluations = self.shots = 0
        self.history: list[float] = []
        self.held_out: float | None = None
        """The cost on samples that were not trained on, if there are any."""
        self.done = False


class Run(Stateful):
    """Start number `number` of a run. It depends on nothing but the task, the settings and that number.

    Cross-validation gives it its `steps`, and the cost that it found for them.
    """

    def __init__(
        self, setup: Setup, number: int, steps: int | None = None, cross_validated: float | None = None
    ) -> None:
        self._setup, self.number, self.cross_validated = setup, number, cross_validated
        self.most_steps = setup.settings.max_steps if steps is None else steps
        self.outcome = Outcome()
        self.reached_at = math.inf
        self.nudged = False
        self.stage: Stage = "first"
        self.optimizer = self._first_optimizer(np.random.default_rng([setup.seed, number]))
        self._note(last=not self.most_steps or not setup.space.size)

    def advance(self) -> bool:
        """Take a step, unless the start is over. Says whether there are more."""
        outcome, short = self.outcome, not self._setup.reaches(self.outcome.cost)
        if outcome.done:
            return False
        if self.stage == "first" and self._setup.may_use_fidelity and self.optimizer.cost < NEAR:
            self._hand_over("fidelity", self.optimizer.point)
        if self.optimizer.advance():
            outcome.steps += 1
            self._note(last=outcome.steps == self.most_steps)
        elif isinstance(self.optimizer, LevenbergMarquardt) or (self.stage == "fidelity" and short):
            self._hand_over("last", self.optimizer.point)
        elif not outcome.steps and not self.nudged and short and self._setup.custom is None:
            self._hand_over("last", self._nudge())
        else:
            outcome.evaluations, outcome.done = self.optimizer.evaluations, True
        return not outcome.done

    def restore(self, state: dict[str, Any], device: Arrays) -> None:
        if (stage := state["stage"][1]) != "first":
            self._hand_over(stage, self.optimizer.point)
        super().restore(state, device)

    @property
    def point(self) -> Array:
        """The present weights."""
        problem, point = self.optimizer.problem, self.optimizer.point
        return problem.weights(point) if isinstance(problem, GradientEstimator) else point

    def _first_optimizer(self, rng: np.random.Generator) -> Optimizer:
        setup, space, settings = self._setup, self._setup.space, self._setup.settings
        given, wide = setup.warm and self.number == 0, self.number % 4 == 3
        if setup.exact:
            point = space.random(rng, wide)
            point = setup.device.xp.asarray(space.given(point) if given else point)
            kind = setup.custom or (LevenbergMarquardt() if setup.optimizer == "lm" else LBFGS())
            return kind.started(TaskProblem(setup.main), point)
        settings = settings.replace_unchecked(optimizer=setup.optimizer)
        problem = GradientEstimator(setup.main, settings, settings.width if setup.by_differences else None, rng)
        assert settings.rate is not None and settings.momentum is not None
        decay_steps = settings.max_steps if settings.shots or setup.optimizer == "spsa" else None
        rule = Momentum if setup.optimizer == "momentum" else Adam
        return rule(settings.rate, settings.momentum, decay_steps).started(problem, problem.first_point(given, wide))

    def _nudge(self) -> Array:
        """A point just beside the present one. Given values such as permutations are often exact saddles."""
        setup, point, self.nudged = self._setup, self.optimizer.point, True
        step = _NUDGE * np.random.default_rng([setup.seed, self.number, 1]).standard_normal(setup.space.size)
        return setup.space.retract(point, setup.space.project(point, setup.device.xp.asarray(step)))

    def _hand_over(self, stage: Stage, point: Array) -> None:
        setup, counted, self.stage = self._setup, self.optimizer.evaluations, stage
        if stage == "fidelity":
            self.optimizer = ByFidelity(setup.objective()).started(TaskProblem(setup.fidelity), point)
        else:
            self.optimizer = LBFGS().started(TaskProblem(setup.objective()), point)
        self.optimizer.evaluations += counted

    def _note(self, last: bool) -> None:
        """Record the step just taken, and keep its point if that is the best."""
        setup, optimizer, outcome = self._setup, self.optimizer, self.outcome
        outcome.evaluations, outcome.done = optimizer.evaluations, last
        if isinstance(problem := optimizer.problem, GradientEstimator):
            outcome.evaluations, outcome.shots = optimizer.evaluations * problem.passes, problem.shots
        if outcome.steps or setup.exact:
            outcome.history.append(optimizer.cost)
        if not (setup.exact or last or outcome.steps % LOOK_EVERY == 0):
            return
        point = self.point
        cost, feasible = (optimizer.cost, optimizer.feasible) if setup.exact else setup.objective().judge(point)
        if setup.validation is None:
            held_out = self.cross_validated
            # A start that is stuck where its folds were not must not take their score.
            score = cost if held_out is None else max(cost, held_out)
        else:
            score = held_out = setup.validation.judge(point)[0]
        # A laboratory cannot look at the exact cost, so with shots the last point is the result, not the luckiest.
        if feasible and (score <= outcome.score or (setup.settings.shots and setup.validation is None)):
            outcome.point, outcome.cost, outcome.score, outcome.held_out = point, cost, score, held_out
            outcome.best_step = outcome.steps
        elif setup.validation is not None and outcome.point is not None:
            outcome.done |= outcome.steps - outcome.best_step >= (setup.settings.patience or 0)
        if feasible and setup.reaches(cost):
            self.reached_at = min(self.reached_at, float(outcome.steps))
            polish = setup.exact and setup.squares and setup.settings.stop_at is None
            outcome.done |= not polish or cost <= _DEEP * setup.task.scale or outcome.steps >= 3 * self.reached_at
