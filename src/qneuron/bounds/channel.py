"""The lower bound that the best single channel sets, between the fixed ops at a network's two ends."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qneuron.bounds.choi import ChoiProblem, narrow_problem, problem_for
from qneuron.bounds.descent import best_channel, lowest_ratios
from qneuron.bounds.piece import ROUNDING, Piece, Proof
from qneuron.bounds.terms import Linearised
from qneuron.bounds.wiring import Division
from qneuron.quantum.linalg import Array, dagger
from qneuron.tasks.outputs import IMPOSSIBLE


class Ratio(NamedTuple):
    """The matrix C of a cost Tr(CJ) / P, with P the mean chance of keeping a run, and the way back to the task's."""

    matrix: Array
    lift: Callable[[float], float]


def channel(piece: Piece) -> Proof | None:
    """The best channel, or where the middle postselects runs the best filter, whatever its chance of success."""
    divisions = piece.wiring.divisions()
    attempts: list[tuple[Division | None, bool]] = [(division, division.postselects) for division in divisions]
    attempts.append((None, divisions[-1].postselects))
    if piece.is_free(divisions[0]):
        return None
    few = len(piece.task.samples) < max(piece.wiring.dim(divisions[0].entering), piece.dim)
    if few and piece.is_bare(divisions[0]):
        attempts = attempts[-1:]
    for division, postselects in attempts:
        for form in filter(None, [piece.linear] if postselects else [Linearised(piece.terms), piece.linear]):
            with piece.skipping("the tightest channel"):
                if division is None:
                    return _prove(piece, form, narrow_problem(piece, form.terms), postselects)
                return _prove(piece, form, problem_for(piece, form.terms, division, piece.limits.choi), postselects)
    return None


def _prove(piece: Piece, form: Linearised, problem: ChoiProblem, postselects: bool) -> Proof:
    if postselects:
        matrix, lift = as_ratio(piece, form, problem)
        return Proof(lift(best_filter(problem, matrix)), ("best filter",))
    best = best_channel(problem, piece.limits.steps, piece.task.lower_bound_of(form.terms))
    return Proof(form.lift(best.bound), ("best channel",))


def as_ratio(piece: Piece, form: Linearised, problem: ChoiProblem) -> Ratio:
    """A linear cost of the kept runs as one ratio.

    Where each sample is scored on its own runs, the cost is a mean of ratios. Its excess over the trivial floor is
    then at least that of the pooled runs, times the mean chance of success over the highest.
    """
    if piece.pooled or len(problem.weights) == 1:
        return Ratio(problem.matrix, form.lift)
    piece.skipped["a tight floor for the kept runs"] = "inputs are scored one by one. It needs pooled = true in [cost]."
    floors = sum(term.lower_bound() for term in form.terms) + np.zeros(len(problem.weights))
    excess = problem.cost.operators() - floors[:, None, None] * np.eye(problem.cost.dim)
    probabilities, vectors = np.linalg.eigh(problem.mean_input)
    whitening = vectors / np.sqrt(probabilities.clip(0) + 1e-12)  # What this adds to a chance is made up for below.
    spread = np.linalg.eigvalsh(dagger(whitening) @ problem.inputs[problem.weights > 0] @ whitening).max()
    spread *= 1 + 2e-12 * problem.entering / max(problem.success, IMPOSSIBLE)
    share = max(1 / spread, problem.success)
    least = float(problem.weights @ floors)
    return Ratio(problem.pulled_back(excess), lambda ratio: form.lift(least + share * max(ratio, 0)))


def best_filter(problem: ChoiProblem, matrix: Array) -> float:
    """A floor on Tr(CJ) / P over all J: the lowest generalised eigenvalue, less what rounding may have cost."""
    ratio = lowest_ratios(problem, matrix)[0][0]
    return float(ratio + repair(problem, matrix - ratio * np.kron(problem.mean_input, np.eye(problem.leaving))))


def repair(problem: ChoiProblem, slack: Array) -> float:
    """A floor on Tr(SJ) / P, for a matrix S that ought to be positive."""
    levels, rarest = np.linalg.eigvalsh(slack), np.linalg.eigvalsh(problem.mean_input)[0]
    most = min(problem.entering / max(problem.success, IMPOSSIBLE), 1 / rarest if rarest > 1e-12 else math.inf)
    return float(most * min(levels[0] - ROUNDING / 100 * (1 + np.abs(levels).max()), 0))
