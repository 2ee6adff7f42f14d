"""A task's cost on one graph, as the problems and stages of descent that strategies are made of."""

import math
from collections.abc import Callable, Generator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qneuron.engine.backend import Backend
from qneuron.engine.weights import WeightSpace
from qneuron.network.graph import WireGraph
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.optimizer import Optimizer
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum.linalg import Array, dagger
from qneuron.tasks.objective import Objective, TaskProblem
from qneuron.tasks.task import Task

STIFF = 30.0
"""The first stiffness of the constraints' penalty in a stage that should stay near where it begins."""


class Stage(NamedTuple):
    """One descent, of which a start may have several.

    Attributes:
        optimizer: How to descend.
        problem: What to descend on.
        point: Where to begin.
        seconds: The planned time of one evaluation. It stands in for the clock, so that results never depend on load.
        weights: From its points to the task's weights, if they differ.
        exact: Whether the optimiser's cost is the task's own. If not, that is computed only at the end.
        steps: The most steps.
        until: A cost at which it ends.
    """

    optimizer: Optimizer
    problem: Problem
    point: Array
    seconds: float
    weights: Callable[[Array], Array] | None = None
    exact: bool = True
    steps: float = math.inf
    until: float = -math.inf


class Ending(NamedTuple):
    """Where a stage ended, in its own coordinates and by its own cost, and after how many steps."""

    point: Array
    cost: float
    steps: int


Stages = Generator[Stage, Ending, None]
"""The course of a start. It yields each stage, and is sent how that ended."""


class Tie(NamedTuple):
    """Ops whose weights are held equal: the indices (op, entry) in a point, and a sign for each."""

    indices: Array
    signs: Array


class Formulation:
    """The weights of a graph, and a task's cost as a function of them. Each objective is planned once."""

    def __init__(self, task: Task, graph: WireGraph, backend: Backend) -> None:
        self.task, self.graph, self.backend, self.space = task, graph, backend, WeightSpace(graph)
        self._objectives: dict[Any, Objective] = {}

    def objective(self, **options: Any) -> Objective:
        """The objective with these options."""
        if (key := tuple(options.items())) not in self._objectives:
            graph = None if self.graph is self.task.graph else self.graph
            self._objectives[key] = Objective(self.task, self.space, self.backend, graph=graph, **options)
        return self._objectives[key]

    def seconds(self, objective: Objective, preconditioned: bool = False) -> float:
        """The planned time of a step: the evaluation, the optimiser's own calls, and its work on the manifold."""
        return 1.4 * objective.seconds + (1.5e-4 + 1.1e-7 * self.space.size) * (2.5 if preconditioned else 1)

    def stage(
        self, point: Array, ties: Sequence[Tie] = (), frozen: Sequence[str] = (), preconditioned: bool = False
    ) -> Stage:
        """L-BFGS from a point, perhaps with some ops tied or frozen, or with the preconditioner."""
        objective, preconditioned = self.objective(), preconditioned and self.may_precondition
        kind = _Preconditioned if preconditioned else _Restricted
        problem = kind(objective, ties, [self.space.span(name) for name in frozen])
        return Stage(LBFGS(), problem, point, self.seconds(objective, preconditioned))

    @cached_property
    def may_precondition(self) -> bool:
        """Whether the cost is a quadratic form in each isometry, as the preconditioner assumes."""
        task, wide = self.task, any(shape[2] > 1 for _, shape in self.space.blocks)
        plain = task.reduction.additive and not task.constraints and not self.graph.postselections
        return wide and plain and self.backend.on_host and all(term.linear for term in task.terms)


class _Restricted(TaskProblem):
    """The cost on the submanifold where some ops are tied and others frozen. A descent that starts on it stays."""

    def __init__(self, objective: Objective, ties: Sequence[Tie], frozen: Sequence[slice]) -> None:
        super().__init__(objective)
        self._ties, self._frozen, self.constraints = ties, frozen, objective.constraints(stiffness=STIFF)

    def evaluate(self, point: Array) -> Evaluation:
        evaluation = super().evaluate(point)
        for indices, signs in self._ties:
            evaluation.gradient[indices] = signs * (signs * evaluation.gradient[indices]).mean(0)
        for span in self._frozen:
            evaluation.gradient[span] = 0
        return evaluation


class _Preconditioned(_Restricted):
    """Divides each isometry's step by the weight that the cost puts on each direction of its input.

    Those weights are the eigenvalues of the Lagrange multiplier Λ = −V†G of V†V = I. Without this, a decoder hardly
    moves on the rare errors that it is there to correct.
    """

    def __init__(self, objective: Objective, ties: Sequence[Tie], frozen: Sequence[slice]) -> None:
        super().__init__(objective, ties, frozen)
        self.latest = np.zeros((2, 0))
        """The point and the gradient of the last evaluation."""
        self._spectra_of: Array | None = None

    def evaluate(self, point: Array) -> Evaluation:
        evaluation = super().evaluate(point)
        self.latest = np.stack([point, evaluation.gradient / self.scale])
        return evaluation

    def precondition(self, point: Array, vector: Array) -> Array:
        if self._spectra_of is not self.latest:
            stacks = (self.latest[:, cut].view(complex).reshape(2, *shape) for cut, shape in self.manifold.blocks)
            self._spectra, self._spectra_of = [_spectrum(*stack) for stack in stacks], self.latest
        result = vector.copy()
        for (cut, shape), (weights, basis, isometry) in zip(self.manifold.blocks, self._spectra, strict=True):
            step = vector[cut].view(complex).reshape(shape) @ basis
            inside = dagger(isometry) @ step
            rotation = (inside - dagger(inside)) / (weights[:, :, None] + weights[:, None])
            step = step / weights[:, None] + isometry @ (rotation - inside / weights[:, None])
            result[cut].view(complex).reshape(shape)[...] = step @ dagger(basis)
        return result


def _spectrum(isometry: Array, gradient: Array) -> tuple[Array, Array, Array]:
    """The multiplier's eigenvalues, damped by the size of the gradient; its eigenvectors; and V in that basis."""
    overlap = dagger(isometry) @ gradient
    multiplier = (overlap + dagger(overlap)) / 2
    values, basis = np.linalg.eigh(multiplier)
    damping = np.linalg.norm(gradient - isometry @ multiplier, axis=(1, 2))[:, None]
    return np.abs(values) + damping + 1e-13, basis, isometry @ basis
