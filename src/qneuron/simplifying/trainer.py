"""Training a draft until it meets the standard, or plainly will not."""

from collections.abc import Iterable

from msgspec.structs import replace

from qneuron.costs.constraints import MinSuccess
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.problem import Evaluation
from qneuron.quantum.linalg import Array
from qneuron.simplifying.budget import Budget
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.masked import Masked
from qneuron.simplifying.standard import Standard
from qneuron.tasks.objective import Objective, TaskProblem

_STEP_SECONDS, _OP_SECONDS = 7e-5, 2e-4  # What a step takes besides its plan, and planning for each op.
_AMPLITUDE_SECONDS = 1.5e-7  # Each plan also goes through the data once.
_STIFFNESS = 100.0
_NEAR = 3e-4  # A gap this small is given longer, since the last digits often come slowly.
_STEPS, _PLANS = 2000, 16


class _Guarded(Masked):
    """Adds a penalty for each guard that is awake and does worse than the model."""

    def __init__(self, standard: Standard, draft: Candidate, awake: set[int]) -> None:
        super().__init__(standard.lead.task, draft)
        self._standard, self._awake = standard, awake
        self._guards: dict[int, Objective] = {}

    def guard(self, number: int) -> Objective:
        if number not in self._guards:
            task = self._standard.guards[number].task.with_network(self.task.network)
            self._guards[number] = Objective(task, self.whole)
        return self._guards[number]

    @property
    def step_seconds(self) -> float:
        return _STEP_SECONDS + self.seconds + sum(self.guard(number).seconds for number in self._awake)

    def weighed(self, weights: Array, constraints: MinSuccess | None) -> Evaluation:
        cost, merit, feasible, gradient = super().weighed(weights, constraints)
        for number in self._awake:
            guard = self.guard(number).evaluate(weights)
            if (excess := guard.cost - self._standard.guards[number].value) > 0:
                merit += _STIFFNESS * excess**2
                gradient = gradient + 2 * _STIFFNESS * excess * guard.gradient
        return Evaluation(cost, merit, feasible, gradient)

    def failing(self, point: Array) -> set[int]:
        weights = self.weights(point)
        return {n for n, aim in enumerate(self._standard.guards) if self.guard(n).judge(weights)[0] > aim.limit}

    def feasible(self, optimizer: LBFGS) -> bool:
        """Whether the worst input, and the mean, keep enough runs."""
        if self.readout.success is None:
            return True
        return optimizer.feasible and bool(
            self.costs(optimizer.point)[1] @ self.sample_weights >= self._standard.success
        )


class Trainer:
    """Trains drafts to one standard, out of one budget."""

    def __init__(self, standard: Standard, budget: Budget) -> None:
        self.standard, self.budget = standard, budget
        self._plans: dict[object, _Guarded] = {}
        self._awake: set[int] = set()

    def train(self, draft: Candidate, *, pace: float = 0.05, polish: bool = False) -> Candidate:
        """The draft once it holds, or once a stretch of steps has closed less of its gap than the share `pace`.

        To `polish` is to go on past the limit, until training settles.
        """
        objective, limit = self._objective(draft), self.standard.lead.limit
        point = objective.load(draft)
        optimizer = LBFGS().started(TaskProblem(objective, self.standard.lead.value), point)
        gaps: list[float] = []
        while True:
            counted, holds = optimizer.evaluations, False
            gaps.append(optimizer.merit - limit)
            if optimizer.cost <= limit and objective.feasible(optimizer):
                failing = objective.failing(optimizer.point)
                if failing - self._awake:
                    self._awake |= failing
                    return self.train(objective.draft(optimizer.point), pace=pace, polish=polish)
                holds = not failing
            size = objective.space.size
            over = (holds and not polish) or _stalled(gaps, size, pace) or self.budget.overdrawn
            moved = size and not over and optimizer.advance()
            self.budget.spend(objective.step_seconds * (optimizer.evaluations - counted + (0 if moved else 3)))
            if not moved:
                trained = objective.draft(optimizer.point)
                return replace(trained, gap=gaps[-1], feasible=objective.feasible(optimizer), holds=holds)

    def first(self, drafts: Iterable[Candidate]) -> Candidate | None:
        """The first of some drafts that can be trained to hold. With no budget left, none is tried."""
        for draft in drafts if self.budget.left else ():
            if (trained := self.train(draft, pace=0.3)).holds:
                return trained
            if not self.budget.left:
                break
        return None

    def _objective(self, draft: Candidate) -> _Guarded:
        key = draft.space, *((name, template.links) for name, template in draft.templates.items())
        objective = self._plans.pop(key, None)
        if objective is None:
            objective = _Guarded(self.standard, draft, self._awake)
            amplitudes = sum(factor.size for factor in objective.task.samples.inputs.factors)
            self.budget.spend(_OP_SECONDS * len(objective.task.network.ops) + _AMPLITUDE_SECONDS * amplitudes)
        self._plans[key] = objective
        if len(self._plans) > _PLANS:
            del self._plans[next(iter(self._plans))]
        return objective


def _stalled(gaps: list[float], size: int, pace: float) -> bool:
    stretch = (8 + size // 16) * (4 if gaps[-1] < _NEAR else 1)
    return len(gaps) > _STEPS or (len(gaps) > stretch and gaps[-1] > max((1 - pace) * gaps[-stretch - 1], 0))
