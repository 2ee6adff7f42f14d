"""The floor that the best single channel sets, between the fixed ops at a network's two ends."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qneuron.bounds.descent import best_channel, lowest_ratios
from qneuron.bounds.piece import ROUNDING, Floor, Piece
from qneuron.bounds.problem import Problem, narrow_problem, problem_for
from qneuron.bounds.terms import Linear
from qneuron.bounds.trivial import is_pooled, trivial_bound
from qneuron.bounds.wiring import Split
from qneuron.quantum.linalg import Array, dagger
from qneuron.tasks.outputs import IMPOSSIBLE


class Ratio(NamedTuple):
    """The matrix C of a cost Tr(CJ) / P, with P the mean chance of keeping a run, and the way back to the task's."""

    matrix: Array
    lift: Callable[[float], float]


def channel(piece: Piece) -> Floor | None:
    """The best channel, or where the middle drops runs the best filter, whatever its chance of success."""
    splits = piece.wiring.splits()
    attempts: list[tuple[Split | None, bool]] = [(split, split.postselects) for split in splits]
    attempts.append((None, splits[-1].postselects))
    if piece.is_free(splits[0]):
        return None
    few = len(piece.task.samples) < max(piece.wiring.side(splits[0].entering), piece.side)
    if few and piece.is_bare(splits[0]):
        attempts = attempts[-1:]
    for split, drops in attempts:
        for form in filter(None, [piece.linear] if drops else [Linear(piece.terms), piece.linear]):
            with piece.skipping("the tightest channel"):
                if split is None:
                    return _floor(piece, form, narrow_problem(piece, form.terms), drops)
                return _floor(piece, form, problem_for(piece, form.terms, split, piece.effort.choi), drops)
    return None


def _floor(piece: Piece, form: Linear, problem: Problem, drops: bool) -> Floor:
    if drops:
        matrix, lift = as_ratio(piece, form, problem)
        return Floor(lift(best_filter(problem, matrix)), ("best filter",))
    best = best_channel(problem, piece.effort.steps, trivial_bound(piece.task, form.terms))
    return Floor(form.lift(best.floor), ("best channel",))


def as_ratio(piece: Piece, form: Linear, problem: Problem) -> Ratio:
    """A linear cost of the kept runs as one ratio.

    Where each sample is scored on its own runs, the cost is a mean of ratios. Its excess over the trivial floor is
    then at least that of the pooled runs, times the mean chance of success over the highest.
    """
    if is_pooled(piece.task) or len(problem.weights) == 1:
        return Ratio(problem.matrix, form.lift)
    piece.skipped["a tight floor for the kept runs"] = "inputs are scored one by one. It needs pooled = true in [cost]."
    floors = sum(term.lower_bound() for term in form.terms) + np.zeros(len(problem.weights))
    excess = problem.cost.operators() - floors[:, None, None] * np.eye(problem.cost.side)
    chances, vectors = np.linalg.eigh(problem.mean_input)
    whitening = vectors / np.sqrt(chances.clip(0) + 1e-12)  # What this adds to a chance is made up for below.
    spread = np.linalg.eigvalsh(dagger(whitening) @ problem.inputs[problem.weights > 0] @ whitening).max()
    spread *= 1 + 2e-12 * problem.entering / max(problem.success, IMPOSSIBLE)
    share = max(1 / spread, problem.success)
    least = float(problem.weights @ floors)
    return Ratio(problem.pulled_back(excess), lambda ratio: form.lift(least + share * max(ratio, 0)))


def best_filter(problem: Problem, matrix: Array) -> float:
    """A floor on Tr(CJ) / P over all J: the lowest generalised eigenvalue, less what rounding may have cost."""
    ratio = lowest_ratios(problem, matrix)[0][0]
    return float(ratio + repair(problem, matrix - ratio * np.kron(problem.mean_input, np.eye(problem.leaving))))


def repair(problem: Problem, slack: Array) -> float:
    """A floor on Tr(SJ) / P, for a matrix S that ought to be positive."""
    levels, rarest = np.linalg.eigvalsh(slack), np.linalg.eigvalsh(problem.mean_input)[0]
    most = min(problem.entering / max(problem.success, IMPOSSIBLE), 1 / rarest if rarest > 1e-12 else math.inf)
    return float(most * min(levels[0] - ROUNDING / 100 * (1 + np.abs(levels).max()), 0))
