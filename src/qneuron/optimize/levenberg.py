"""Levenberg-Marquardt on the manifold, for costs that can go to their floor."""

import numpy as np

from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Objective

_WINDOW = 8
_LEAST = 1e-10  # The Gram matrix is singular, so the damping must stay well above its rounding error.
_STALLED = 0.7  # The share of the cost that `_WINDOW` steps may leave. More, and the floor is probably above zero.


class LevenbergMarquardt(Optimizer):
    """Gauss-Newton steps, solved in the smaller of residual and weight space, with damping proportional to the cost."""

    def __init__(self, objective: Objective, point: Array, floor: float) -> None:
        self._objective, self._space, self._floor = objective, objective.space, floor
        self.damping = 0.3
        self.point = point
        self.cost, self.feasible = self._evaluate(point)
        self.gaps = [self.cost - floor]

    def step(self) -> bool:
        gaps = self.gaps = self.gaps[-_WINDOW - 1 :]
        if not self.feasible or (len(gaps) > _WINDOW and gaps[-1] > _STALLED * gaps[0]):
            return False
        residuals, jacobian = self._objective.linearize(self.point)
        self._space.project(self.point, jacobian)
        wide = len(jacobian) <= jacobian.shape[1]
        gram = jacobian.dot(jacobian.T) if wide else jacobian.T.dot(jacobian)
        side, diagonal = -residuals if wide else -residuals.dot(jacobian), gram.reshape(-1)[:: len(gram) + 1]
        size, added = max(float(residuals.dot(residuals)), _LEAST * (1 + diagonal.max())), 0.0
        for _ in range(8):
            diagonal += self.damping * size - added
            added = self.damping * size
            solution = np.linalg.solve(gram, side)
            step = solution.dot(jacobian) if wide else solution
            trial = self._space.retract(self.point, step)
            cost, feasible = self._evaluate(trial)
            if cost < self.cost and feasible:
                self.point, self.cost, self.damping = trial, cost, max(self.damping / 2, 1e-3)
                gaps.append(cost - self._floor)
                return True
            self.damping *= 4
        return False

    def _evaluate(self, point: Array) -> tuple[float, bool]:
        self.evaluations += 1
        return self._objective.judge(point)
