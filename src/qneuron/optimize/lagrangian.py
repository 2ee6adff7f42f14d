"""Keeping every sample's chance of success above `min_success`, by an augmented Lagrangian on its logarithm."""

import numpy as np

from qneuron.costs.kinds import Cost
from qneuron.costs.terms import Rows
from qneuron.optimize.state import Stateful
from qneuron.quantum.linalg import Array, above_zero

_STIFFEST = 1e8


def least_success(cost: Cost) -> float:
    """The chance that every sample must have. Even with no limit set, scores of the rarest runs are rounding error."""
    return min(max(cost.min_success, 0 if cost.pooled else 1e-12), 1 - 1e-9)


class AugmentedLagrangian(Stateful):
    """The penalty of one descent. It aims a `margin` above the limit, so that it ends on the right side of it."""

    def __init__(self, cost: Cost, samples: int, margin: float = 1e-8, stiffness: float = 1.0) -> None:
        self.least = least_success(cost)
        self.margin = margin
        self.aim = min(self.least * (1 + margin), 1.0)
        self.multipliers = np.zeros(samples)
        self.stiffness = stiffness
        self.active = False
        self.miss = np.inf

    def penalty(self, success: Array, rows: Rows, sample_weights: Array) -> tuple[Array | float, Array | None, bool]:
        """The penalty for chances (..., sample), its slope in them if it has one, and whether all are high enough."""
        lowest = success.min()
        if (lowest >= self.aim or not self.least) and not self.active:
            return 0.0, None, True
        kept, multipliers = above_zero(success), self.multipliers[rows]
        counted = sample_weights > 0
        force = np.maximum(multipliers + self.stiffness * np.log(self.aim / kept), 0) * counted
        penalty = (force**2 - multipliers**2 * counted).sum(-1) / (2 * self.stiffness)
        return penalty, -force / kept, bool(lowest >= self.least)

    def update(self, success: Array) -> bool:
        """Move the multipliers once a descent has settled. Says whether it should go on."""
        if not self.least:
            return False
        shortfall = np.log(self.aim / above_zero(success))
        moved = np.maximum(self.multipliers + self.stiffness * shortfall, 0)
        miss = float(np.abs(moved - self.multipliers).max() / self.stiffness)
        if (miss <= self.margin and success.min() >= self.least) or self.stiffness > _STIFFEST:
            return False
        if miss > 0.1 * self.miss:
            self.stiffness *= 10
        self.multipliers, self.active, self.miss = moved, bool(moved.any()), miss
        return True
