"""The lower bound that the best single channel sets, between the fixed ops at a network's two ends."""

import math

import numpy as np

from qneuron.bounds.certificate import channel_certificate
from qneuron.bounds.choi import ChoiProblem, narrow_problem, problem_for
from qneuron.bounds.descent import best_channel, lowest_ratios
from qneuron.bounds.piece import ROUNDING, Piece, Proof
from qneuron.bounds.terms import Lift, Linearised, least_of
from qneuron.bounds.wiring import Division
from qneuron.costs.reductions import Reduction
from qneuron.quantum.linalg import Array, dagger
from qneuron.tasks.outputs import IMPOSSIBLE


def channel(piece: Piece) -> Proof | None:
    """The best channel, or where the middle post-selects the best filter, whatever its success probability."""
    divisions = piece.wiring.divisions()
    if divisions[0].by_sample or piece.is_free(divisions[0]):
        return None
    attempts: list[tuple[Division | None, bool]] = [
        (each, each.postselects) for each in divisions if not each.by_sample
    ]
    if not piece.wiring.by_sample:
        attempts.append((None, divisions[-1].postselects))
    few = len(piece.task.samples) < max(piece.wiring.dim(divisions[0].entering), piece.dim)
    if few and piece.is_bare(divisions[0]):
        attempts = attempts[-1:]
    for division, postselects in attempts:
        for form in filter(None, [piece.linear] if postselects else [Linearised(piece.terms), piece.linear]):
            with piece.skipping("the tightest channel"):
                if division is None:
                    problem = narrow_problem(piece, form.terms)
                else:
                    problem = problem_for(piece, form.terms, division)
                return (_best_filter if postselects else _best_channel)(piece, form, problem)
    return None


class MeanOfRatios:
    """The mean of costs that are each divided by their own success probability, bounded by one ratio of means.

    Its excess over the best outputs is at least that of the pooled runs, times the mean success over the highest.
    """

    def __init__(self, piece: Piece, operators: Array, weights: Array, lift: Lift) -> None:
        self._lift, self._weights = lift, weights
        least = np.linalg.eigvalsh(operators)[:, 0] - ROUNDING / 100 * np.abs(operators).max()
        self._least = float((weights * least).sum())
        self.excess: Array = operators - least[:, None, None] * np.eye(operators.shape[-1])
        """Each sample's observable, less its lowest eigenvalue."""
        piece.skipped["a tight bound for the accepted runs"] = (
            "inputs are scored one by one. It needs pooled = true in [cost]."
        )

    def lift(self, acceptances: Array, success: float) -> Lift:
        """From the pooled excess to the cost, where each sample succeeds with probability Tr(acceptance · effect)."""
        probabilities, vectors = np.linalg.eigh(np.tensordot(self._weights, acceptances, 1))
        whitening = vectors / np.sqrt(probabilities.clip(0) + 1e-12)  # What this adds to the mean is made up below.
        spread = np.linalg.eigvalsh(dagger(whitening) @ acceptances[self._weights > 0] @ whitening).max()
        spread *= 1 + 2e-12 * len(vectors) / max(success, IMPOSSIBLE)
        factor = max(1 / spread, success)
        return lambda ratio: self._lift(self._least + factor * max(ratio, 0))


def _best_channel(piece: Piece, form: Linearised, problem: ChoiProblem) -> Proof:
    known = least_of(form.terms, Reduction(), problem.weights)
    found = best_channel(problem, piece.limits.steps, known)
    dual = found.dual
    return Proof.lifted(
        found.bound, form.lift, ("best channel",), dual and (lambda: channel_certificate(*dual, found.bound))
    )


def _best_filter(piece: Piece, form: Linearised, problem: ChoiProblem) -> Proof:
    """The least Tr(CJ) / Tr(PJ) over all J: the lowest generalised eigenvalue, less what rounding may have cost."""
    matrix, lift = problem.matrix, form.lift
    if piece.scores_each:
        ratios = MeanOfRatios(piece, problem.cost.operators(), problem.weights, form.lift)
        matrix = problem.pulled_back(ratios.excess)
        lift = ratios.lift(problem.inputs, problem.success)
    ratio = lowest_ratios(problem, matrix)[0][0]
    levels = np.linalg.eigvalsh(matrix - ratio * np.kron(problem.mean_input, np.eye(problem.leaving)))
    rarest = np.linalg.eigvalsh(problem.mean_input)[0]
    trace = min(problem.entering / max(problem.success, IMPOSSIBLE), 1 / rarest if rarest > 1e-12 else math.inf)
    error = trace * min(levels[0] - ROUNDING / 100 * (1 + np.abs(levels).max()), 0)
    return Proof.lifted(float(ratio + error), lift, ("best filter",))
