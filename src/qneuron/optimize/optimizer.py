"""The base class of optimisers, and the plain loop that runs one."""

import copy
from typing import Self

from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.optimize.state import Stateful
from qneuron.quantum.linalg import Array


class Optimizer(Stateful):
    """A method of descent. A subclass gives `step`, and each start runs a copy of the object that `train` was given.

    Its other attributes, if they are numbers or arrays, are saved in checkpoints.

    Attributes:
        point: The weights, as a real vector. It is never changed in place, so callers may keep it.
        cost: The cost at `point`.
        merit: The cost with the penalty for any constraints, which is what a step should lower.
        gradient: The gradient of the merit, projected onto the manifold.
        feasible: Whether the constraints hold at `point`.
        evaluations: How many times the cost was computed.
    """

    problem: Problem
    point: Array
    cost: float
    merit: float
    gradient: Array
    feasible: bool = True
    evaluations: int = 0

    needs_residuals = False
    """Whether it asks the problem for residuals and their Jacobian."""

    def step(self) -> bool:
        """Take one step, usually by `move`. Says whether there was one to take."""
        raise NotImplementedError

    def move(self, step: Array) -> None:
        """Go along a tangent vector, back onto the manifold, and compute the cost and the gradient there."""
        point = self.manifold.retract(self.point, step)
        self.accept(point, self.evaluate(point))

    def restart(self, point: Array) -> None:
        """Begin at a point. A subclass that remembers earlier steps forgets them here."""
        self.accept(point, self.evaluate(point))

    @property
    def manifold(self) -> StiefelProduct:
        """The manifold of the weights, with its `project` and `retract`."""
        return self.problem.manifold

    def evaluate(self, point: Array) -> Evaluation:
        """The cost and its gradient at any point."""
        self.evaluations += 1
        return self.problem.evaluate(point)

    def accept(self, point: Array, evaluation: Evaluation) -> None:
        """Make a point that was evaluated the present one."""
        self.point = point
        self.cost, self.merit, self.feasible = evaluation[:3]
        self.gradient = self.problem.manifold.project(point, evaluation.gradient)

    def started(self, problem: Problem, point: Array) -> Self:
        """A copy of this optimiser, at the first point of a problem."""
        running = copy.deepcopy(self)
        running.problem = problem
        running.restart(point)
        return running

    def advance(self) -> bool:
        """Take a step or, at a minimum of the merit, move the constraints' multipliers. Says whether it did either."""
        if self.step():
            return True
        if not self.problem.update_multipliers(self.point):
            return False
        self.restart(self.point)
        return True


def minimize(problem: Problem, point: Array, optimizer: Optimizer, steps: int) -> Optimizer:
    """A copy of the optimiser after it has converged from `point`, or has taken that many steps."""
    running = optimizer.started(problem, point)
    for _ in range(steps):
        if not running.advance():
            break
    return running
