"""Levenberg-Marquardt on a manifold, for sums of squares that can go to zero."""

import numpy as np

from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array

_WINDOW = 8
_LEAST = 1e-10  # The Gram matrix is singular, so the damping must stay well above its rounding error.
_STALLED = 0.7  # The fraction of the cost that `_WINDOW` steps may leave. More, and its minimum is probably above zero.


class LevenbergMarquardt(Optimizer):
    """Gauss-Newton steps −(JᵀJ + λ|r|²)⁻¹ Jᵀr, solved in the smaller of the spaces of residuals and of weights."""

    needs_residuals = True

    def restart(self, point: Array) -> None:
        self.damping, self.point = 0.3, point
        self.cost, self.feasible = self._judge(point)
        self.merit, self.gaps = self.cost, [self.problem.excess(self.cost)]

    def step(self) -> bool:
        gaps = self.gaps = self.gaps[-_WINDOW - 1 :]
        if not self.feasible or (len(gaps) > _WINDOW and gaps[-1] > _STALLED * gaps[0]):
            return False
        residuals, jacobian = self.problem.linearize(self.point)
        self.manifold.project(self.point, jacobian)
        wide = len(jacobian) <= jacobian.shape[1]
        gram = jacobian.dot(jacobian.T) if wide else jacobian.T.dot(jacobian)
        wanted, diagonal = -residuals if wide else -residuals.dot(jacobian), gram.reshape(-1)[:: len(gram) + 1]
        size, added = max(float(residuals.dot(residuals)), _LEAST * (self.problem.scale + diagonal.max())), 0.0
        for _ in range(8):
            diagonal += self.damping * size - added
            added = self.damping * size
            solution = np.linalg.solve(gram, wanted)
            trial = self.manifold.retract(self.point, solution.dot(jacobian) if wide else solution)
            cost, feasible = self._judge(trial)
            if cost < self.cost and feasible:
                self.point, self.damping = trial, max(self.damping / 2, 1e-3)
                self.cost = self.merit = cost
                gaps.append(self.problem.excess(cost))
                return True
            self.damping *= 4
        return False

    def advance(self) -> bool:
        return self.step()  # It never leaves the feasible points, so it has no use for multipliers.

    def _judge(self, point: Array) -> tuple[float, bool]:
        self.evaluations += 1
        return self.problem.judge(point)
