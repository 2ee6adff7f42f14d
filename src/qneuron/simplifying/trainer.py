"""Training a candidate until it meets the requirements, or plainly will not.

The engine sees each block as one matrix, and the chain rule leads on to the angles of its ansatz. So one plan serves
every ansatz that is tried.
"""

import copy
import math
from collections.abc import Iterable
from typing import Self

import numpy as np
from msgspec.structs import replace

from qneuron.engine.weights import WeightSpace
from qneuron.network.actions import MeasureAction
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.optimizer import Optimizer
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum.linalg import Array, polar
from qneuron.simplifying.ansatz import AnsatzMatrix
from qneuron.simplifying.blocks import TrainableBlock
from qneuron.simplifying.budget import Budget
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.requirements import CostLimit, Requirements
from qneuron.tasks.objective import Objective, TaskProblem

_STEP_SECONDS, _OP_SECONDS = 6e-5, 2e-4  # What a step takes besides the engine, and planning for each op.
_AMPLITUDE_SECONDS, _MOST_AMPLITUDES = 1.5e-7, 1 << 22  # Each plan also goes through the data once.
_STIFFNESS = 100.0
_NEAR = 3e-4  # A gap this small is given longer, since the last digits often come slowly.
_PUSH, _RETURNED = 0.5, 1e-5
_STEPS, _PLANS = 2000, 16


class CandidateProblem(Problem):
    """A candidate's cost as a function of its free parameters: the isometries that are left, and then angles.

    Each of `penalties` adds the square of the amount by which its cost is above the model's.
    """

    def __init__(
        self, candidate: Candidate, lead: CostLimit, objective: Objective, penalties: list[tuple[CostLimit, Objective]]
    ) -> None:
        self._candidate, self._lead, self._penalties = candidate, lead, penalties
        self._inner = TaskProblem(objective, lead.value)
        self._parameters, self._free = candidate.parameters, np.flatnonzero(candidate.trainable)
        self.start = self._parameters[self._free]
        self.rounds = 0
        """How often the Lagrange multipliers have moved."""
        self.seconds = _STEP_SECONDS + objective.seconds + sum(guard.seconds for _, guard in penalties)
        self._matrices: list[tuple[slice, slice, AnsatzMatrix]] = []
        space, stop = candidate.space, candidate.space.size
        for name, ansatz in candidate.ansatzes.items():
            angles = slice(stop, stop := stop + ansatz.angles.size)
            if ansatz.free.any():
                self._matrices.append((space.span(name), angles, AnsatzMatrix(ansatz, candidate.columns(ansatz.block))))
                self.seconds += self._matrices[-1][2].seconds
            else:
                self._parameters[space.span(name)] = candidate.matrix(ansatz.block).ravel().view(float)
        blocks, start = [], 0
        for cut, shape in space.blocks:
            if count := int(candidate.free[cut].sum()):
                blocks.append((slice(start, start := start + count), shape))
        super().__init__(StiefelProduct(len(self._free), blocks), self._inner.scale, lead.value)

    def weights(self, point: Array) -> Array:
        """The engine's weights for some free parameters."""
        parameters = self._parameters
        parameters[self._free] = point
        for weights, angles, matrix in self._matrices:
            parameters[weights] = matrix.at(parameters[angles].reshape(-1, 3)).ravel().view(float)
        return parameters[: self._candidate.space.size]

    def candidate(self, point: Array) -> Candidate:
        """The candidate at some free parameters."""
        parameters = self._parameters.copy()
        parameters[self._free] = point
        return self._candidate.at(parameters, self._candidate.trainable)

    def at_weights(self, weights: Array) -> Evaluation:
        """The cost with its penalties, and their gradient in the engine's weights."""
        cost, merit, feasible, by_weights = self._inner.evaluate(weights)
        for limit, objective in self._penalties:
            guard = objective.evaluate(weights)
            if (excess := (guard.cost - limit.value) / limit.stake) > 0:
                merit += _STIFFNESS * self._lead.stake * excess**2
                by_weights = by_weights + 2 * _STIFFNESS * self._lead.stake * excess / limit.stake * guard.gradient
        return Evaluation(cost, merit, feasible, by_weights)

    def evaluate(self, point: Array) -> Evaluation:
        weights = self.weights(point)
        cost, merit, feasible, by_weights = self.at_weights(weights)
        gradient = np.empty(len(self._parameters))
        gradient[: len(weights)] = by_weights
        for span, angles, matrix in self._matrices:
            gradient[angles] = matrix.gradient(gradient[span].view(complex)).ravel()
        return Evaluation(cost, merit, feasible, gradient[self._free])

    def update_multipliers(self, point: Array) -> bool:
        self.rounds += 1
        return self._inner.update_multipliers(self.weights(point))


class Trainer:
    """Trains candidates to one set of requirements, out of one budget."""

    def __init__(self, requirements: Requirements, budget: Budget) -> None:
        self.requirements, self.budget = requirements, budget
        self._plans: dict[tuple[WeightSpace, int], Objective] = {}
        self._failed: set[int] = set()
        self.rigid: dict[str, bool] = {}
        """What `is_rigid` has found."""

    def stricter(self, fraction: float) -> Self:
        """The trainer with only a fraction of the tolerance."""
        trainer = copy.copy(self)
        trainer.requirements = self.requirements.stricter(fraction)
        return trainer

    def train(self, candidate: Candidate, *, pace: float = 0.05, polish: bool = False) -> Candidate:
        """The candidate once it is acceptable, or once a stretch of steps has closed less of its gap than `pace`.

        To `polish` is to go on past the limit, until training settles. A learned acceptance rule stays as it is if that
        will do. If not, it is relaxed to probabilities, learned again, and rounded.
        """
        rules = [name for name, weight in candidate.space.weights.items() if isinstance(weight.action, MeasureAction)]
        for name in rules:
            candidate = candidate.with_matrix_fixed(name)
        trained = self._descend(candidate, pace, polish)
        if trained.acceptable or not rules or not self.budget.left:
            return trained
        relaxed = self._descend(_with_rules(candidate, rules, relaxed=True), pace, polish)
        again = self._descend(_with_rules(relaxed, rules, relaxed=False), pace, polish)
        return again if again.acceptable or again.gap < trained.gap else trained

    def _descend(self, candidate: Candidate, pace: float, polish: bool) -> Candidate:
        lead, guards = self.requirements.lead, self.requirements.guards
        objective = self.objective(candidate, lead)
        penalties = [(guards[number], self.objective(candidate, guards[number])) for number in sorted(self._failed)]
        problem = CandidateProblem(candidate, lead, objective, penalties)
        optimizer, size = LBFGS().started(problem, problem.start), problem.manifold.size
        gaps: list[float] = []
        while True:
            counted, rounds, acceptable = optimizer.evaluations, problem.rounds, False
            gaps.append((optimizer.merit - lead.limit) / problem.scale)
            if optimizer.cost <= lead.limit and self._is_feasible(objective, problem, optimizer):
                failing = self._failing(candidate, problem.weights(optimizer.point))
                if failing - self._failed:
                    self._failed |= failing
                    return self._descend(problem.candidate(optimizer.point), pace, polish)
                acceptable = not failing
            over = (acceptable and not polish) or _stalled(gaps, size, pace) or self.budget.overdrawn
            moved = size and not over and optimizer.advance()
            self.budget.spend(problem.seconds * (optimizer.evaluations - counted + (0 if moved else 3)))
            if not moved:
                feasible = acceptable or self._is_feasible(objective, problem, optimizer)
                trained = problem.candidate(optimizer.point)
                gap = max(gaps[-1], (optimizer.cost - lead.limit) / problem.scale)
                return replace(trained, gap=gap, feasible=feasible, acceptable=acceptable)
            if problem.rounds > rounds:
                gaps.clear()  # The merit is now another function.

    def first(self, candidates: Iterable[Candidate]) -> Candidate | None:
        """The first of some candidates that can be trained to be acceptable. With no budget left, none is tried."""
        for candidate in candidates if self.budget.left else ():
            if (trained := self.train(candidate, pace=0.3)).acceptable:
                return trained
            if not self.budget.left:
                break
        return None

    def is_rigid(self, candidate: Candidate, block: TrainableBlock, rng: np.random.Generator) -> bool:
        """Whether the cost leaves a block no freedom but a phase: pushed away at random, its matrix trains back."""
        if block.name not in self.rigid and block.name not in candidate.ansatzes and not block.controls:
            matrix, point = candidate.matrix(block), candidate.point.copy()
            push = rng.normal(size=(*matrix.shape, 2)).view(complex)[..., 0]
            candidate.space.view(point, block.name)[0] = polar(matrix + _PUSH * push / math.sqrt(len(matrix)))
            trained = self.train(replace(candidate, point=point), pace=0.3)
            overlap = abs(np.vdot(trained.matrix(block), matrix)) / matrix.shape[1]
            self.rigid[block.name] = trained.acceptable and 1 - overlap < _RETURNED
        return self.rigid.get(block.name, False)

    def objective(self, candidate: Candidate, limit: CostLimit) -> Objective:
        """The cost of one requirement, as a function of the weights of a candidate's network."""
        key = candidate.space, id(limit.task)
        objective = self._plans.pop(key, None)
        if objective is None:
            task = limit.task.with_network(candidate.task.network)
            objective = Objective(task, candidate.space)
            amplitudes = sum(min(math.prod(factor.shape), _MOST_AMPLITUDES) for factor in task.samples.inputs.factors)
            self.budget.spend(_OP_SECONDS * len(task.network.ops) + _AMPLITUDE_SECONDS * amplitudes)
        self._plans[key] = objective
        if len(self._plans) > _PLANS:
            del self._plans[next(iter(self._plans))]
        return objective

    def _failing(self, candidate: Candidate, weights: Array) -> set[int]:
        guards = enumerate(self.requirements.guards)
        return {number for number, guard in guards if self.objective(candidate, guard).judge(weights)[0] > guard.limit}

    def _is_feasible(self, objective: Objective, problem: CandidateProblem, optimizer: Optimizer) -> bool:
        """Whether the constraints hold, and the mean success probability is high enough."""
        if not optimizer.feasible or not objective.task.network.postselects:
            return optimizer.feasible
        success = objective.costs(problem.weights(optimizer.point))[1]
        return success is None or bool(success @ objective.sample_weights >= self.requirements.success)


def _with_rules(candidate: Candidate, rules: list[str], relaxed: bool) -> Candidate:
    """A rule holds the amplitudes (accept, reject) of each outcome. A relaxed one starts near even odds."""
    point = candidate.point.copy()
    for name in rules:
        amplitudes = candidate.space.view(point, name)[..., 0]
        probabilities = np.abs(amplitudes[:, 0]) ** 2
        probabilities = 0.4 + 0.2 * probabilities if relaxed else 1.0 * (probabilities >= probabilities.max() / 2)
        amplitudes[...] = np.sqrt([probabilities, 1 - probabilities]).T
        candidate = candidate.with_matrix_fixed(name, not relaxed)
    return replace(candidate, point=point)


def _stalled(gaps: list[float], size: int, pace: float) -> bool:
    stretch = (8 + size // 16) * (4 if gaps[-1] < _NEAR else 1)
    return len(gaps) > _STEPS or (len(gaps) > stretch and gaps[-1] > max((1 - pace) * gaps[-stretch - 1], 0))
