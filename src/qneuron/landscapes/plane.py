"""The cost on a plane through a network's weights, and gradient descent within that plane."""

import math

import numpy as np

from qneuron.engine.alphas import Alphas
from qneuron.engine.weights import WeightSpace, centred
from qneuron.landscapes.directions import PlaneAxis, WeightVector, with_trainable
from qneuron.network.actions import RUSAction
from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.momentum import central_differences, probes
from qneuron.optimize.optimizer import Optimizer
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Objective
from qneuron.tasks.outputs import IMPOSSIBLE
from qneuron.tasks.task import Task

_STACKED_BYTES = 16 << 20
_MOST_POINTS = 256
_AXES, _WIDTH = np.eye(2), 1e-6


class Plane(Problem):
    """The cost as a function of two coordinates, with every other weight held at its value."""

    def __init__(self, task: Task, weights: WeightVector, x: PlaneAxis, y: PlaneAxis) -> None:
        super().__init__(StiefelProduct(2), task.scale)
        moves = (x.vector != 0) | (y.vector != 0)
        moved = {name.split("/")[0] for name, span in weights.spans.items() if moves[span].any()}
        self._task = task.with_network(with_trainable(task.network, moved))  # The other ops are contracted only once.
        self._alphas = Alphas(WeightSpace(self._task.network.graph))
        corner = weights.values - x.origin * x.vector - y.origin * y.vector
        self._corner = self._coordinates(weights, corner)
        self._steps = np.array([self._coordinates(weights, corner + axis.vector) for axis in (x, y)]) - self._corner
        self._objectives: dict[int, Objective] = {}

    def costs(self, positions: Array) -> Array:
        """The cost at each of some positions (x, y). It is NaN where post-selection is impossible."""
        each = self._objective(1).plan.memory + 128 * self._alphas.size
        at_once = max(1, min(len(positions), _MOST_POINTS, _STACKED_BYTES // each))
        stacks = np.resize(positions, (math.ceil(len(positions) / at_once), at_once, 2))
        return np.concatenate([self._stack_costs(stack) for stack in stacks])[: len(positions)]

    def evaluate(self, point: Array) -> Evaluation:
        """The cost, and its gradient by central differences."""
        cost, *around = self.costs(np.vstack([point, probes(point, _AXES, _WIDTH)]))
        with np.errstate(invalid="ignore"):
            return Evaluation(cost, cost, True, central_differences(np.array(around), _AXES, _WIDTH))

    def _stack_costs(self, positions: Array) -> Array:
        points = self._alphas.point(self._corner + positions @ self._steps)
        objective, given = self._objective(len(points)), points if len(points) > 1 else points[0]
        costs, success = objective.costs(given)
        if not all(term.finite for term in self._task.terms):  # Training sees a finite stand-in for infinity.
            costs = objective.exact_costs(given)
        if success is not None:
            accepted = success.max(-1) if self._task.require_cost().pooled else success.min(-1)
            costs = np.where(accepted < IMPOSSIBLE, np.nan, costs)
        return np.broadcast_to(costs, len(points))

    def _objective(self, points: int) -> Objective:
        if points not in self._objectives:
            self._objectives[points] = Objective(self._task, self._alphas.space, points=points)
        return self._objectives[points]

    def _coordinates(self, weights: WeightVector, values: Array) -> Array:
        """Some weights in the engine's coordinates. The map is affine."""
        coordinates = np.empty(self._alphas.size)
        for name, span in self._alphas.spans.items():
            part = values[weights.spans[name]]
            is_rus = isinstance(self._alphas.space.weights[name].action, RUSAction)
            coordinates[span] = centred(part) if is_rus else part
        return coordinates


class BoxedDescent(Optimizer):
    """Gradient descent δw = −η ∂C/∂w, clipped to a box. The rate η is halved whenever a step would raise the cost.

    `box` holds the lowest corner and the highest. `path` has a row (x, y, cost) for each point that was visited.
    """

    def __init__(self, rate: float, box: Array) -> None:
        self.rate, self._box = rate, box
        self.path: list[list[float]] = []

    def accept(self, point: Array, evaluation: Evaluation) -> None:
        super().accept(point, evaluation)
        self.path.append([*point, self.cost])

    def step(self) -> bool:
        while True:
            trial = np.clip(self.point - self.rate * self.gradient, *self._box)
            if not np.abs(trial - self.point).max() > 1e-7 * np.ptp(self._box, axis=0).min():
                return False
            if (evaluation := self.evaluate(trial)).cost < self.cost:
                self.accept(trial, evaluation)
                return True
            self.rate /= 2
