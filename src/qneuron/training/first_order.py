"""Following noisy gradients in the α: the paper's momentum, Adam and SPSA."""

import numpy as np

from qneuron.optimize.lagrangian import AugmentedLagrangian
from qneuron.optimize.optimizer import Optimizer
from qneuron.optimize.update_rules import Momentum
from qneuron.quantum.linalg import Array
from qneuron.training.estimators import GradientEstimator

_MARGIN = 0.05  # Noisy steps aim this share above `min_success`, so that most of them stay on the right side.
_STIFFNESS = 10.0


class FirstOrder(Optimizer):
    """Estimates a gradient on `batch` random samples, or on all, and takes the step that `stride` makes of it."""

    def __init__(
        self,
        slopes: GradientEstimator,
        stride: Momentum,
        coordinates: Array,
        batch: int | None,
        rng: np.random.Generator,
    ) -> None:
        self._slopes, self._batch, self._samples = slopes, batch, len(slopes.objective.sample_weights)
        self._barrier = AugmentedLagrangian(slopes.objective.task.require_cost(), self._samples, _MARGIN, _STIFFNESS)
        self.stride, self.coordinates, self.rng = stride, coordinates, rng

    @property
    def point(self) -> Array:  # type: ignore[override]
        """The weights at the present coordinates."""
        return self._slopes.objective.device.xp.asarray(self._slopes.alphas.point(self.coordinates))

    def step(self) -> bool:
        rows = None if self._batch is None else self.rng.choice(self._samples, self._batch, replace=False)
        self.cost, gradient = self._slopes.estimate(self.coordinates, rows, self._barrier, self.rng)
        self.coordinates = self.coordinates + self.stride(gradient)
        self.evaluations += self._slopes.evaluations
        self.shots += self._slopes.shots(rows)
        return True
