"""Inequality constraints, by the method of multipliers."""

import numpy as np

from qneuron.optimize.state import Stateful
from qneuron.quantum.linalg import Array

_STIFFEST = 1e8


class AugmentedLagrangian(Stateful):
    """The penalty Σ (max(λ + ρ (margin − g), 0)² − λ²) / 2ρ for constraints g ≥ 0, whose values are of order one.

    It aims a `margin` inside each constraint, so that it ends on the right side. `stiffness` is ρ at first.
    """

    def __init__(self, count: int, margin: float = 1e-8, stiffness: float = 1.0) -> None:
        self.margin, self.stiffness = margin, stiffness
        self.multipliers = np.zeros(count)
        self.active = False
        """Whether any multiplier is above zero."""
        self.residual = np.inf

    def penalty(self, values: Array, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """The penalty for the values (..., constraint) of the constraints `rows`, and its gradient in them."""
        multipliers = self.multipliers[rows]
        force = np.maximum(multipliers + self.stiffness * (self.margin - values), 0)
        return (force**2 - multipliers**2).sum(-1) / (2 * self.stiffness), -force

    def update(self, values: Array) -> bool:
        """Move the multipliers at a minimum of the merit. Says whether the descent should go on."""
        moved = -self.penalty(values)[1]
        residual = float(np.abs(moved - self.multipliers).max() / self.stiffness)
        if (residual <= self.margin and values.min() >= 0) or self.stiffness > _STIFFEST:
            return False
        if residual > 0.1 * self.residual:
            self.stiffness *= 10
        self.multipliers, self.active, self.residual = moved, bool(moved.any()), residual
        return True
