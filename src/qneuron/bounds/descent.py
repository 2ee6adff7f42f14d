"""The best channel for a convex cost, by descent on its Kraus operators, with a bound that holds at any point."""

import math
from typing import NamedTuple

import numpy as np

from qneuron.bounds.choi import ChoiProblem
from qneuron.bounds.piece import ROUNDING
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum.linalg import Array, dagger, polar

_LEAST_PROBABILITY = 1e-13  # Directions of the mean input with less weight are left out of a first guess.


class Bracket(NamedTuple):
    """The least cost lies between a proven `bound` and the `cost` of a channel that was found."""

    bound: float
    cost: float
    dual: tuple[Array, Array] | None
    """The tangent C and the multiplier Y that prove the bound, unless it was known already."""


class _Point(NamedTuple):
    """A Stinespring isometry V, and what is known of the cost there."""

    isometry: Array
    tangent: Array
    """The matrix C of the cost's tangent Tr(CJ)."""
    multiplier: Array
    """The Lagrange multiplier of V†V = I. Its trace is the cost."""
    gradient: Array
    """Half the gradient along the manifold."""
    merit: float


class _KrausProblem(Problem):
    """The cost on the Stiefel manifold of Stinespring isometries, of shape (output · operator, input).

    The gap to the bound is linear in the gradient, which must therefore become so small that the fall in the cost is
    lost in rounding. So near a minimum, the merit changes by the trapezoid rule on the gradients.
    """

    def __init__(self, choi: ChoiProblem, rank: int, known: float, gap: float) -> None:
        self._choi, self._shape, self._gap = choi, (choi.leaving * rank, choi.entering), gap
        size = 2 * math.prod(self._shape)
        super().__init__(StiefelProduct(size, [(slice(0, size), (1, *self._shape))]))
        self._spectrum, self._basis = np.linalg.eigh(choi.mean_input.T)
        self._origin: _Point | None = None
        self._least, self._steepness, self._due = known, 1.0, 10 * gap
        self.bound = known
        self.dual: tuple[Array, Array] | None = None

    def evaluate(self, point: Array) -> Evaluation:
        isometry = point.view(complex).reshape(self._shape)
        kraus = isometry.T.reshape(self._choi.rows, -1)
        tangent = self._choi.tangent(kraus)
        gradient = (tangent @ kraus).reshape(self._shape[::-1]).T
        overlap = dagger(isometry) @ gradient
        multiplier = (overlap + dagger(overlap)) / 2
        cost = merit = float(multiplier.trace().real)
        gradient = gradient - isometry @ multiplier
        if (origin := self._origin) is not None:
            merit = origin.merit + float(np.vdot(isometry - origin.isometry, origin.gradient + gradient).real)
        self._last = _Point(isometry, tangent, multiplier, gradient, merit)
        return Evaluation(cost, merit, True, 2 * gradient.ravel().view(float))

    def precondition(self, point: Array, vector: Array) -> Array:
        """The curvature is small along rare inputs."""
        probabilities = self._spectrum.clip(0) + max(self._steepness, 1e-9)
        isometry, tangent = (each.view(complex).reshape(self._shape) @ self._basis for each in (point, vector))
        rotation = dagger(isometry) @ tangent
        across = (tangent - isometry @ rotation) / probabilities
        along = isometry @ ((rotation - dagger(rotation)) / (probabilities[:, None] + probabilities))
        return ((across + along) @ dagger(self._basis)).ravel().view(float)

    def update_multipliers(self, point: Array) -> bool:
        is_first = self._origin is None
        self.evaluate(point)
        self._origin = self._last._replace(merit=0.0)
        return is_first

    def excess(self, cost: float) -> float:
        return 1.0 if self._origin is None else 0.0

    def is_closed(self, cost: float, certify: bool = False) -> bool:
        """Whether the bound has met the cost of the point that was evaluated last, which a descent has moved to."""
        point = self._last
        self._origin, self._steepness = self._origin and point, float(np.linalg.norm(point.gradient))
        target = cost - self._gap * min(cost - self._least, 1) - 20 * ROUNDING
        if self.bound < target and (certify or self._steepness <= self._due):
            self._due = self._due if certify else self._steepness / 4
            if (bound := certified(point.tangent, point.multiplier.T)) > self.bound:
                self.bound, self.dual = bound, (point.tangent, point.multiplier.T)
        return self.bound >= target


def certified(matrix: Array, multiplier: Array) -> float:
    """A lower bound on Tr(CJ) over all channels, from any Hermitian Y on their input: Tr Y + d · λmin(C − Y ⊗ I)."""
    dim = len(multiplier)
    levels = np.linalg.eigvalsh(matrix - np.kron(multiplier, np.eye(len(matrix) // dim)))
    size = np.abs(levels).max() + np.abs(multiplier).max()
    return float(multiplier.trace().real + dim * (levels[0] - ROUNDING * size))


def lowest_ratios(problem: ChoiProblem, matrix: Array) -> tuple[Array, Array]:
    """The stationary values of Tr(CJ) over the probability of acceptance, rising, and a Kraus operator for each."""
    probabilities, vectors = np.linalg.eigh(problem.mean_input)
    present = probabilities > _LEAST_PROBABILITY
    whitening = np.kron(vectors[:, present] / np.sqrt(probabilities[present]), np.eye(problem.leaving))
    ratios, operators = np.linalg.eigh(dagger(whitening) @ matrix @ whitening)
    return ratios, whitening @ operators


def best_channel(choi: ChoiProblem, steps: int, known: float = -math.inf, gap: float = 1e-9) -> Bracket:
    """Descend until the cost is within the relative `gap` of the bound, or of one that is `known` already."""
    ratios, operators = lowest_ratios(choi, choi.matrix)
    # A linear cost has a best channel with no more operators than input dimensions. One more leaves no local minima.
    rank = choi.entering + 1 if choi.cost.linear else choi.rows
    problem = _KrausProblem(choi, rank, known, gap)
    # A task with enough symmetry, or one that can be done perfectly, ends at the operators of the lowest ratio.
    noise = np.random.default_rng(0).standard_normal((choi.rows, 2 * rank)).view(complex)
    tied = operators[:, ratios <= ratios[0] + 1e-9]
    guess = np.zeros((choi.rows, rank), complex)
    guess[:, : tied.shape[1]] = tied if tied.shape[1] <= rank else tied @ noise[: tied.shape[1]]
    isometry = polar(guess.reshape(choi.entering, -1).T)
    cost = problem.evaluate(isometry.ravel().view(float)).cost
    if problem.is_closed(cost, certify=True):
        return Bracket(problem.bound, cost, problem.dual)
    start = polar(isometry + noise.reshape(isometry.shape) / math.sqrt(len(isometry)))
    descent = LBFGS(12).started(problem, start.ravel().view(float))
    for _ in range(steps):
        if problem.is_closed(descent.cost) or not descent.advance():
            break
    problem.is_closed(problem.evaluate(descent.point).cost, certify=True)
    return Bracket(problem.bound, descent.cost, problem.dual)
