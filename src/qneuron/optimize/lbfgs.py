"""Limited-memory BFGS on the manifold, with an augmented Lagrangian where runs are dropped."""

import math

from qneuron.optimize.lagrangian import AugmentedLagrangian
from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Evaluation, Objective

_SETTLED = {10: 1e-9, 100: 1e-5}  # The share of the cost above its floor that so many steps must remove.
_ENTRIES = 1 << 16  # Numbers in the remembered steps, past which fewer are kept.


class LBFGS(Optimizer):
    """Quasi-Newton steps with a backtracking line search.

    The remembered pairs (s, y) are held as two matrices, with the inverse of the triangle SᵀY kept up to date, so a
    direction takes a handful of matrix products whatever the memory (Byrd, Nocedal and Schnabel, 1994).
    """

    def __init__(self, objective: Objective, point: Array, floor: float) -> None:
        self._objective, self._space, self._floor = objective, objective.space, floor
        xp, size = objective.device.xp, objective.space.size
        self._noise = 1e-7 if objective.device.single else 1e-16
        self._reach = math.sqrt(len(self._space.weights)) * 2
        memory = min(max(_ENTRIES // max(size, 1), 8), 40)
        self.moves, self.changes = xp.zeros((memory, size)), xp.zeros((memory, size))
        self.inverse, self.curvatures = xp.zeros((memory, memory)), xp.zeros(memory)
        self.stored, self.scale = 0, 0.0
        self.merits: list[float] = []
        self.barrier = AugmentedLagrangian(objective.task.require_cost(), len(objective.sample_weights))
        self._accept(point, self._evaluate(point))

    def step(self) -> bool:
        if self._search() and not self._settled():
            return True
        success = self._objective.costs(self.point)[1] if self._objective.readout.success is not None else None
        if success is None or not self.barrier.update(success):
            return False
        self._forget()
        self.merits = []
        self._accept(self.point, self._evaluate(self.point))
        return True

    def _search(self) -> bool:
        """Move to a lower point along the quasi-Newton direction, or failing that along the gradient."""
        gradient, merit = self.gradient, self.merits[-1]
        direction = self._space.project(self.point, self._direction())
        slope, length = float(gradient.dot(direction)), 1.0
        if (size := math.sqrt(direction.dot(direction))) > self._reach:
            length = self._reach / size
            self.scale *= length
        for _ in range(30):
            if not -slope * length > self._noise * max(abs(merit), min(abs(merit) ** 0.5, 0.01)):
                break
            trial = self._space.retract(self.point, direction if length == 1 else length * direction)
            evaluation = self._evaluate(trial)
            rise = evaluation.merit - merit
            if rise <= 1e-4 * length * slope:
                move = trial - self.point
                self._accept(trial, evaluation)
                self._remember(move, self.gradient - gradient)
                return True
            length *= min(max(-slope * length / (2 * (rise - slope * length)), 0.1), 0.5) if rise < math.inf else 0.1
        if not self.stored:
            return False
        self._forget()
        return self._search()

    def _direction(self) -> Array:
        if not self.scale:
            self.scale = 1 / max(math.sqrt(self.gradient.dot(self.gradient)), 1e-10)
        if not self.stored:
            return self.gradient * -self.scale
        weights = self.inverse.dot(self.moves.dot(self.gradient))
        rest = weights.dot(self.changes)
        rest -= self.gradient
        rest *= self.scale
        rest -= (self.curvatures * weights + self.changes.dot(rest)).dot(self.inverse).dot(self.moves)
        return rest

    def _remember(self, move: Array, change: Array) -> None:
        curvature, steepness = float(move.dot(change)), float(change.dot(change))
        if not curvature > 1e-8 * self.scale * steepness > 0:
            self.scale *= 2  # The cost curves downwards here, so the step was too short.
            return
        slot = self.stored % len(self.moves)
        self.moves[slot], self.changes[slot], self.curvatures[slot] = move, change, curvature
        if self.stored >= len(self.moves):
            self.inverse[slot] = self.inverse[:, slot] = 0
        self.inverse[:, slot] = self.inverse.dot(self.moves.dot(change)) * (-1 / curvature)
        self.inverse[slot, slot] = 1 / curvature
        self.stored, self.scale = self.stored + 1, curvature / steepness

    def _forget(self) -> None:
        self.stored, self.scale = 0, 0.0
        self.inverse[...] = 0

    def _settled(self) -> bool:
        merits = self.merits
        del merits[: -max(_SETTLED) - 1]
        gap = abs(merits[-1] - self._floor)
        for steps, share in _SETTLED.items():
            if len(merits) > steps and merits[-steps - 1] - merits[-1] < share * gap:
                return True
        return False

    def _evaluate(self, point: Array) -> Evaluation:
        self.evaluations += 1
        return self._objective.evaluate(point, self.barrier)

    def _accept(self, point: Array, evaluation: Evaluation) -> None:
        self.point, self.cost, self.feasible = point, evaluation.cost, evaluation.feasible
        self.gradient = self._space.project(point, evaluation.gradient)
        self.merits.append(evaluation.merit)
