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


class _KrausProblem(Problem):
    """The cost on the Stiefel manifold of Stinespring isometries V, of shape (output · operator, input).

    The gap to the bound is linear in the gradient, which must therefore become so small that the fall in the cost is
    lost in rounding. So near a minimum the merit is the change of the Lagrangian from there, by the trapezoid rule.
    """

    def __init__(self, choi: ChoiProblem, rank: int, known: float, gap: float) -> None:
        self._choi, self._shape, self._gap = choi, (choi.leaving * rank, choi.entering), gap
        size = 2 * math.prod(self._shape)
        super().__init__(StiefelProduct(size, [(slice(0, size), (1, *self._shape))]))
        self._spectrum, self._basis = np.linalg.eigh(choi.mean_input.T)
        self._anchor: tuple[Array, Array, Array] | None = None
        self._least, self._steepness, self.bound = max(known, -1e3), 1.0, known

    def evaluate(self, point: Array) -> Evaluation:
        isometry, _, gradient, multiplier = self._at(point)
        cost = merit = float(multiplier.trace().real)
        self._steepness = float(np.linalg.norm(gradient - isometry @ multiplier))
        if self._anchor is not None:
            start, anchored, first = self._anchor
            gradient = gradient - isometry @ anchored
            merit = float(np.vdot(isometry - start, first + gradient).real)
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
        isometry, tangent, gradient, multiplier = self._at(point)
        stuck = self._anchor is not None and np.array_equal(self._anchor[0], isometry)
        self.bound = max(self.bound, certified(tangent, multiplier.T))
        self._anchor = isometry, multiplier, gradient - isometry @ multiplier
        return not stuck and not self.is_closed(float(multiplier.trace().real))

    def excess(self, cost: float) -> float:
        return 1.0 if self._anchor is None else 1e3 * abs(cost)

    def is_closed(self, cost: float) -> bool:
        """Whether the bound is within the gap of a cost, relative to that cost's height above the first bound."""
        return cost - self.bound <= self._gap * min(cost - self._least, 1) + 20 * ROUNDING

    def _at(self, point: Array) -> tuple[Array, Array, Array, Array]:
        """V, the tangent C of the cost there, half the gradient, and the Lagrange multiplier of V†V = I."""
        isometry = point.view(complex).reshape(self._shape)
        kraus = isometry.T.reshape(self._choi.rows, -1)
        tangent = self._choi.tangent(kraus)
        gradient = np.ascontiguousarray((tangent @ kraus).reshape(self._shape[::-1]).T)
        overlap = dagger(isometry) @ gradient
        return isometry, tangent, gradient, (overlap + dagger(overlap)) / 2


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
    point = isometry.ravel().view(float)
    cost = problem.evaluate(point).cost
    if problem.is_closed(cost) or not problem.update_multipliers(point):
        return Bracket(problem.bound, cost)
    problem = _KrausProblem(choi, rank, known, gap)
    start = polar(isometry + noise.reshape(isometry.shape) / math.sqrt(len(isometry)))
    descent = LBFGS(12).started(problem, start.ravel().view(float))
    for _ in range(steps):
        if problem.is_closed(descent.cost) or not descent.advance():
            break
    else:
        problem.update_multipliers(descent.point)
    return Bracket(problem.bound, descent.cost)
