"""What an optimiser is told of the function that it minimises."""

import math
from typing import Any, NamedTuple

import numpy as np

from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.state import Stateful
from qneuron.quantum.linalg import Array


class Evaluation(NamedTuple):
    """The cost at a point. `merit` adds the penalty for any constraints, and is what `gradient` belongs to."""

    cost: float
    merit: float
    feasible: bool
    gradient: Array


class Problem(Stateful):
    """A cost to minimise on a manifold, perhaps under constraints. A subclass gives `evaluate`, and may give the rest.

    Args:
        manifold: Where the points lie.
        scale: The size of the cost's variation. Every tolerance of an optimiser is relative to it.
        lower_bound: A value that the cost cannot go below.
        rounding: The relative rounding error of the arithmetic.
        xp: The array library of the points.
    """

    settings = ("manifold", "scale", "lower_bound", "rounding", "xp")

    def __init__(
        self,
        manifold: StiefelProduct,
        scale: float = 1.0,
        lower_bound: float = -math.inf,
        rounding: float = 1e-16,
        xp: Any = np,
    ) -> None:
        self.manifold, self.scale, self.lower_bound, self.rounding, self.xp = manifold, scale, lower_bound, rounding, xp

    def evaluate(self, point: Array) -> Evaluation:
        """The cost and its gradient, which need not be tangent to the manifold."""
        raise NotImplementedError

    def judge(self, point: Array) -> tuple[float, bool]:
        """The cost alone, and whether the constraints hold."""
        evaluation = self.evaluate(point)
        return evaluation.cost, evaluation.feasible

    def linearize(self, point: Array) -> tuple[Array, Array]:
        """For a sum of squares, residuals r with cost = |r|² + a constant, and their Jacobian (residual, entry)."""
        raise NotImplementedError

    def precondition(self, point: Array, vector: Array) -> Array:
        """A vector times a guess at the inverse Hessian, up to a factor."""
        return vector

    def update_multipliers(self, point: Array) -> bool:
        """Move the Lagrange multipliers, once the merit is at a minimum. Says whether the merit has changed."""
        return False

    def excess(self, cost: float) -> float:
        """How far a cost is above the lower bound, or the scale if there is none."""
        return abs(cost - self.lower_bound) if self.lower_bound > -math.inf else self.scale
