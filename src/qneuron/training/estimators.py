"""A task's cost in Wan et al.'s α, with gradients that are exact, from central differences, or from SPSA."""

import numpy as np

from qneuron.engine.alphas import Alphas
from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.momentum import central_differences, probes
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Objective
from qneuron.tasks.settings import Settings

_MARGIN = 0.05  # Noisy steps aim this far inside each constraint, so that most of them stay on the right side.
_STIFFNESS = 10.0


class GradientEstimator(Problem):
    """The cost on `batch` random samples, or on all. Without a `width` it is exact; with `shots` it is sampled."""

    def __init__(self, objective: Objective, settings: Settings, width: float | None, rng: np.random.Generator) -> None:
        self._objective, self._alphas = objective, Alphas(objective.space)
        # The paper's rule takes its rate in the cost's own unit.
        scale = 1.0 if settings.optimizer == "momentum" else objective.task.scale
        super().__init__(StiefelProduct(self._alphas.size), scale)
        self._batch, self._shots, self._width = settings.batch, settings.shots, width
        self._simultaneous = settings.optimizer == "spsa"
        self._constraints = objective.constraints(_MARGIN, _STIFFNESS)
        self.rng, self.shots = rng, 0
        """The runs that a laboratory would have made so far, rejected ones included."""

    @property
    def passes(self) -> int:
        """The costs that one gradient takes."""
        return 1 if self._width is None else 2 if self._simultaneous else 2 * self._alphas.size

    def first_point(self, given: bool, wide: bool) -> Array:
        """Random coordinates, or with `given` those of the network's own values where it has any."""
        alphas = self._alphas
        coordinates = alphas.random(self.rng, wide)
        return alphas.coordinates(alphas.space.given(alphas.point(coordinates))) if given else coordinates

    def weights(self, coordinates: Array) -> Array:
        """The engine's weights at some coordinates."""
        return self._objective.backend.xp.asarray(self._alphas.point(coordinates))

    def evaluate(self, point: Array) -> Evaluation:
        objective, samples = self._objective, len(self._objective.sample_weights)
        rows = None if self._batch is None else self.rng.choice(samples, self._batch, replace=False)
        self.shots += self.passes * objective.expectations(rows) * (self._shots or 0)
        if self._width is None:
            exact = objective.evaluate(self.weights(point), self._constraints, rows)
            return exact._replace(gradient=self._alphas.pull(objective.backend.get(exact.gradient)))
        size, at_once = len(point), objective.plan.job.points // 2
        gradient, means = np.zeros(size), []
        for start in range(0, 1 if self._simultaneous else size, at_once):
            directions = self.rng.choice([-1.0, 1.0], (1, size)) if self._simultaneous else np.eye(at_once, size, start)
            costs, merits = self._costs(probes(point, directions, self._width), rows)
            means.append(costs.mean())
            gradient += central_differences(merits, directions, self._width)
        cost = float(np.mean(means))
        return Evaluation(cost, cost, True, gradient)

    def _costs(self, points: Array, rows: Array | None) -> tuple[Array, Array]:
        """The costs at a stack of points, and the same with the constraints' penalty."""
        return self._objective.merits(self.weights(points), self._constraints, rows, self._shots, self.rng)
