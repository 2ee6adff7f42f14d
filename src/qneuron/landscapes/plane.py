"""The cost on a plane through a network's weights."""

import math

import numpy as np

from qneuron.engine.alphas import Alphas
from qneuron.engine.weights import WeightSpace, centred
from qneuron.landscapes.directions import Axis, Weights, freed
from qneuron.network.actions import RUSAction
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Objective
from qneuron.tasks.outputs import IMPOSSIBLE
from qneuron.tasks.task import Task

_STACKED_BYTES = 16 << 20
_MOST_POINTS = 256


class Plane:
    """The cost as a function of two coordinates, with every other weight held at its value."""

    def __init__(self, task: Task, weights: Weights, x: Axis, y: Axis) -> None:
        moved = {name.split("/")[0] for name, span in weights.spans.items() if x.move[span].any() or y.move[span].any()}
        self._task = task.with_network(freed(task.network, moved))  # The other ops are then contracted only once.
        self._alphas = Alphas(WeightSpace(self._task.network.graph))
        corner = weights.values - x.origin * x.move - y.origin * y.move
        self._corner = self._coordinates(weights, corner)
        self._steps = np.array([self._coordinates(weights, corner + axis.move) for axis in (x, y)]) - self._corner
        self._objectives: dict[int, Objective] = {}

    def costs(self, places: Array) -> Array:
        """The cost at each of some places, of shape (place, 2). It is NaN where post-selection is impossible."""
        each = self._objective(1).plan.memory + 128 * self._alphas.size
        at_once = max(1, min(len(places), _MOST_POINTS, _STACKED_BYTES // each))
        stacks = np.resize(places, (math.ceil(len(places) / at_once), at_once, 2))
        return np.concatenate([self._stack_costs(stack) for stack in stacks])[: len(places)]

    def _stack_costs(self, places: Array) -> Array:
        points = self._alphas.point(self._corner + places @ self._steps)
        costs, success = self._objective(len(points)).costs(points if len(points) > 1 else points[0])
        if success is not None:
            kept = success.max(-1) if self._task.require_cost().pooled else success.min(-1)
            costs = np.where(kept < IMPOSSIBLE, np.nan, costs)
        return np.broadcast_to(costs, len(points))

    def _objective(self, points: int) -> Objective:
        if points not in self._objectives:
            self._objectives[points] = Objective(self._task, self._alphas.space, points=points)
        return self._objectives[points]

    def _coordinates(self, weights: Weights, values: Array) -> Array:
        """Some weights in the engine's coordinates. The map is affine."""
        coordinates = np.empty(self._alphas.size)
        for name, span in self._alphas.spans.items():
            part = values[weights.spans[name]]
            coordinates[span] = (
                centred(part) if isinstance(self._alphas.space.weights[name].action, RUSAction) else part
            )
        return coordinates
