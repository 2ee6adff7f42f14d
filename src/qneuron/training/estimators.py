"""Three ways to a gradient in the α: exactly, by central differences, and by one random direction (SPSA)."""

import numpy as np

from qneuron.engine.alphas import Alphas
from qneuron.optimize.lagrangian import AugmentedLagrangian
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Objective


class GradientEstimator:
    """Estimates of the cost and its gradient. Without a `width` they are exact; with `shots` they are sampled."""

    def __init__(self, objective: Objective, width: float | None, shots: int | None, simultaneous: bool) -> None:
        self.objective, self.alphas = objective, Alphas(objective.space)
        self._width, self._shots, self._simultaneous = width, shots, simultaneous

    @property
    def evaluations(self) -> int:
        """The costs that one gradient takes."""
        return 1 if self._width is None else 2 if self._simultaneous else 2 * self.alphas.size

    def shots(self, rows: Array | None) -> int:
        """The runs that one gradient takes, dropped ones included."""
        return self.evaluations * self.objective.expectations(rows) * (self._shots or 0)

    def estimate(
        self, coordinates: Array, rows: Array | None, barrier: AugmentedLagrangian, rng: np.random.Generator
    ) -> tuple[float, Array]:
        """The cost on some samples, and the gradient of that and the barrier's penalty."""
        device = self.objective.device
        if self._width is None:
            evaluation = self.objective.evaluate(device.xp.asarray(self.alphas.point(coordinates)), barrier, rows)
            return evaluation.cost, self.alphas.pull(device.get(evaluation.gradient))

        def costs(points: Array) -> tuple[Array, Array]:
            cost, success = self.objective.costs(device.xp.asarray(self.alphas.point(points)), rows, self._shots, rng)
            if success is None:
                return cost, cost
            rare = 0.5 / self._shots if self._shots else 0  # A count of zero does not mean a chance of zero.
            picked = slice(None) if rows is None else rows
            return cost, cost + barrier.penalty(
                np.maximum(success, rare), picked, self.objective.sample_weights[picked]
            )[0]

        size, at_once = len(coordinates), self.objective.plan.job.points // 2
        gradient, means = np.zeros(size), []
        for start in range(0, 1 if self._simultaneous else size, at_once):
            directions = rng.choice([-1.0, 1.0], (1, size)) if self._simultaneous else np.eye(at_once, size, start)
            cost, merit = costs(probes(coordinates, directions, self._width))
            means.append(cost.mean())
            gradient += differences(merit, directions, self._width)
        return float(np.mean(means)), gradient


def probes(coordinates: Array, directions: Array, width: float) -> Array:
    """The points `width` ahead along each direction, then those `width` behind."""
    return coordinates + width * np.concatenate([directions, -directions])


def differences(costs: Array, directions: Array, width: float) -> Array:
    """The gradient along the directions, from the costs at their `probes`."""
    return (costs[: len(directions)] - costs[len(directions) :]) @ directions / (2 * width)
