"""The best channel for a problem, by L-BFGS on its Kraus operators, with a certificate that holds at any point."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from qneuron.bounds.piece import ROUNDING
from qneuron.bounds.problem import Problem
from qneuron.quantum.linalg import Array, dagger, polar

_MEMORY = 12
_LEAST_CHANCE = 1e-13  # Directions of the mean input with less weight are left out of a first guess.


class Bracket(NamedTuple):
    """The best cost lies between a proven `floor` and the `cost` of a channel that was found."""

    floor: float
    cost: float


class _Point:
    """A channel. The rows of `isometry` (input, output · operator) are orthonormal."""

    def __init__(self, problem: Problem, guess: Array) -> None:
        self.isometry = polar(guess)
        kraus = self.isometry.reshape(problem.rows, -1)
        self.tangent = problem.tangent(kraus)
        slope = (self.tangent @ kraus).reshape(guess.shape)
        overlap = slope @ dagger(self.isometry)
        self.multiplier = (overlap + dagger(overlap)) / 2
        self.gradient = slope - self.multiplier @ self.isometry
        self.cost = float(self.multiplier.trace().real)

    def floor(self) -> float:
        return certified(self.tangent, self.multiplier)


def certified(matrix: Array, multiplier: Array) -> float:
    """A floor on Tr(CJ) over all channels, from any Hermitian Y on their input: Tr Y + d · λmin(C − Y ⊗ I)."""
    side = len(multiplier)
    levels = np.linalg.eigvalsh(matrix - np.kron(multiplier, np.eye(len(matrix) // side)))
    size = np.abs(levels).max() + np.abs(multiplier).max()
    return float(multiplier.trace().real + side * (levels[0] - ROUNDING * size))


def lowest_ratios(problem: Problem, matrix: Array) -> tuple[Array, Array]:
    """The stationary values of Tr(CJ) over the chance of keeping a run, rising, and a Kraus operator for each."""
    chances, vectors = np.linalg.eigh(problem.mean_input)
    present = chances > _LEAST_CHANCE
    whitening = np.kron(vectors[:, present] / np.sqrt(chances[present]), np.eye(problem.leaving))
    ratios, operators = np.linalg.eigh(dagger(whitening) @ matrix @ whitening)
    return ratios, whitening @ operators


def best_channel(problem: Problem, steps: int, known: float = -math.inf, gap: float = 1e-10) -> Bracket:
    """Descend until the cost is within `gap` of the certificate, or of a floor that is `known` already."""
    ratios, operators = lowest_ratios(problem, problem.matrix)
    # A linear cost has a best channel with no more operators than input dimensions. One more leaves no traps.
    rank = problem.entering + 1 if problem.cost.linear else problem.rows
    guess = np.zeros((problem.rows, rank), complex)
    ties = min(int((ratios <= ratios[0] + 1e-9).sum()), rank)
    # A task with enough symmetry, or one that can be done perfectly, ends at the operators of the lowest ratio.
    noise = np.random.default_rng(0).standard_normal((problem.rows, 2 * rank)).view(complex)
    tied = operators[:, ratios <= ratios[0] + 1e-9]
    guess[:, :ties] = tied if tied.shape[1] == ties else tied @ noise[: tied.shape[1]]
    point = _Point(problem, guess.reshape(problem.entering, -1))
    if point.cost <= known + gap or point.cost <= (known := max(known, point.floor())) + gap:
        return Bracket(known, point.cost)
    start = point.isometry + noise.reshape(problem.entering, -1) / math.sqrt(noise.size / problem.entering)
    return _descend(problem, _Point(problem, start), steps, known, gap)


def _descend(problem: Problem, point: _Point, steps: int, known: float, gap: float) -> Bracket:
    spectrum, basis = np.linalg.eigh(problem.mean_input)

    def scaled(vector: Array) -> Array:
        """A tangent vector over a guess at the curvature, which is small along rare inputs."""
        chances = spectrum.clip(0) + max(np.linalg.norm(point.gradient), 1e-9)
        rows, vector = dagger(basis) @ point.isometry, dagger(basis) @ vector
        turn = vector @ dagger(rows)
        across = (vector - turn @ rows) / chances[:, None]
        return basis @ (across + (turn - dagger(turn)) / (chances[:, None] + chances) @ rows)

    pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    due, scale = 10 * gap, 1 / max(np.abs(point.tangent).max() * problem.entering, 1e-300)
    for _ in range(steps):
        if (size := np.linalg.norm(point.gradient)) <= due:
            known, due = max(known, point.floor()), size / 4
        if point.cost <= known + gap:
            return Bracket(known, point.cost)
        direction, factors = -point.gradient, []
        for step, change, curvature in reversed(pairs):
            factors.append(_dot(step, direction) / curvature)
            direction = direction - factors[-1] * change
        direction = scale * scaled(direction)
        for step, change, curvature in pairs:
            direction += (factors.pop() - _dot(change, direction) / curvature) * step
        moved = _line_search(problem, point, direction)
        if moved is None:
            break
        step, change, point = moved.isometry - point.isometry, moved.gradient - point.gradient, moved
        if (curvature := _dot(step, change)) > 0:
            pairs.append((step, change, curvature))
            scale = curvature / max(_dot(change, scaled(change)), 1e-300)
    return Bracket(max(known, point.floor()), point.cost)


def _line_search(problem: Problem, point: _Point, direction: Array) -> _Point | None:
    """A certificate needs a gradient so small that the cost's fall is lost in rounding, so a level step will do."""
    slope, noise = 2 * _dot(point.gradient, direction), 1e-15 * (1 + np.abs(point.tangent).max()) * problem.entering
    length = min(1, math.sqrt(problem.entering / (_dot(direction, direction) + 1e-300)))
    for _ in range(12 if slope < 0 else 0):
        moved = _Point(problem, point.isometry + length * direction)
        if moved.cost <= point.cost + 1e-4 * length * slope + noise:
            return moved
        length /= 3
    return None


def _dot(first: Array, second: Array) -> float:
    return float(np.vdot(first, second).real)
