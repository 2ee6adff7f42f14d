"""Limited-memory BFGS on a manifold."""

import math

from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array

_ENTRIES = 1 << 16  # Numbers in the remembered steps, past which fewer are kept.


class LBFGS(Optimizer):
    """Quasi-Newton steps with a backtracking line search. By default `memory` is 8 to 40 steps, by the problem's size.

    It has converged once 10 steps remove less than the fraction `tolerance` of the cost above its lower bound, or 100
    steps less than 1e-5.

    The remembered steps s and changes of gradient y are held as two matrices, with the inverse of the triangle SᵀY kept
    up to date, so a direction takes a handful of matrix products (Byrd, Nocedal and Schnabel, 1994).
    """

    def __init__(self, memory: int | None = None, tolerance: float = 1e-9) -> None:
        self._memory, self._converging = memory, {10: tolerance, 100: 1e-5}

    def restart(self, point: Array) -> None:
        xp, size = self.problem.xp, self.manifold.size
        memory = self._memory or min(max(_ENTRIES // max(size, 1), 8), 40)
        self._longest = 2 * math.sqrt(self.manifold.factors)
        self.moves, self.changes = xp.zeros((memory, size)), xp.zeros((memory, size))
        self.inverse, self.curvatures = xp.zeros((memory, memory)), xp.zeros(memory)
        self.stored, self.rate = 0, 0.0
        super().restart(point)
        self.merits = [self.merit]

    def step(self) -> bool:
        return self._line_search() and not self._converged()

    def _line_search(self) -> bool:
        """Move to a lower point along the quasi-Newton direction, or failing that along the gradient."""
        problem, gradient, merit = self.problem, self.gradient, self.merit
        direction = problem.manifold.project(self.point, self._direction())
        derivative, length = float(gradient.dot(direction)), 1.0
        if (size := math.sqrt(direction.dot(direction))) > self._longest:
            length = self._longest / size
            self.rate *= length
        # A small cost is the difference of larger numbers, or the square of such a difference.
        noise = problem.rounding * max(abs(merit), min(math.sqrt(abs(merit) * problem.scale), 0.01 * problem.scale))
        for _ in range(30):
            if not -derivative * length > noise:
                break
            trial = problem.manifold.retract(self.point, direction if length == 1 else length * direction)
            evaluation = self.evaluate(trial)
            rise, expected = evaluation.merit - merit, derivative * length
            if rise <= 1e-4 * expected:
                move = trial - self.point
                self.accept(trial, evaluation)
                self.merits.append(self.merit)
                self._remember(move, self.gradient - gradient)
                return True
            length *= min(max(-expected / (2 * (rise - expected)), 0.1), 0.5) if rise < math.inf else 0.1
        if not self.stored:
            return False
        self.stored, self.rate, self.inverse[...] = 0, 0.0, 0
        return self._line_search()

    def _direction(self) -> Array:
        if not self.stored:
            direction = self.problem.precondition(self.point, self.gradient)
            self.rate = self.rate or 1 / max(math.sqrt(direction.dot(direction)), 1e-14 * self.problem.scale)
            return direction * -self.rate
        weights = self.inverse.dot(self.moves.dot(self.gradient))
        rest = weights.dot(self.changes)
        rest -= self.gradient
        rest = self.problem.precondition(self.point, rest)
        rest *= self.rate
        rest -= (self.curvatures * weights + self.changes.dot(rest)).dot(self.inverse).dot(self.moves)
        return rest

    def _remember(self, move: Array, change: Array) -> None:
        curvature = float(move.dot(change))
        steepness = float(change.dot(self.problem.precondition(self.point, change)))
        if not curvature > 1e-8 * self.rate * steepness > 0:
            self.rate *= 2  # The cost curves downwards here, so the step was too short.
            return
        slot = self.stored % len(self.moves)
        self.moves[slot], self.changes[slot], self.curvatures[slot] = move, change, curvature
        if self.stored >= len(self.moves):
            self.inverse[slot] = self.inverse[:, slot] = 0
        self.inverse[:, slot] = self.inverse.dot(self.moves.dot(change)) * (-1 / curvature)
        self.inverse[slot, slot] = 1 / curvature
        self.stored, self.rate = self.stored + 1, curvature / steepness

    def _converged(self) -> bool:
        merits = self.merits
        del merits[: -max(self._converging) - 1]
        excess = self.problem.excess(self.merit)
        for steps, fraction in self._converging.items():
            if len(merits) > steps and merits[-steps - 1] - self.merit < fraction * excess:
                return True
        return False
