"""The constraint that every sample is accepted with at least the probability `min_success`."""

import math

import numpy as np

from qneuron.costs.terms import Rows
from qneuron.optimize.lagrangian import AugmentedLagrangian
from qneuron.quantum.linalg import Array, above_zero


class MinSuccess(AugmentedLagrangian):
    """The penalty of one descent for the constraints ln(success / least) ≥ 0, in units of the cost's `scale`."""

    def __init__(self, least: float, samples: int, scale: float, margin: float = 1e-8, stiffness: float = 1.0) -> None:
        super().__init__(samples, min(margin, -math.log(least)) if least else margin, stiffness)
        self._least, self._aim, self._scale = least, least * math.exp(self.margin), scale

    def on(self, success: Array, rows: Rows, sample_weights: Array) -> tuple[Array | float, Array | None, bool]:
        """The penalty for probabilities (..., sample), its gradient if it has one, and whether all are high enough."""
        lowest = success.min()
        if (lowest >= self._aim or not self._least) and not self.active:
            return 0.0, None, True
        success = above_zero(success)
        penalty, gradient = self.penalty(np.where(sample_weights > 0, np.log(success / self._least), 1e30), rows)
        return self._scale * penalty, self._scale * gradient / success, bool(lowest >= self._least)

    def update_at(self, success: Array) -> bool:
        """Move the multipliers at a minimum of the merit. Says whether the descent should go on."""
        return self._least > 0 and self.update(np.log(above_zero(success) / self._least))
