"""Floors from semidefinite programs, for separate parties, short messages and a least chance of success."""

import numpy as np

from qneuron.bounds.channel import as_ratio
from qneuron.bounds.choi import ChoiProblem, problem_for
from qneuron.bounds.descent import lowest_ratios
from qneuron.bounds.dual import MOST_ROWS, Dual
from qneuron.bounds.piece import Piece, Proof
from qneuron.bounds.rules import rules_for
from qneuron.quantum.linalg import Array

_SMALL = 32  # Rows past which messages are left out if runs are dropped: they add little then, and slow the solver.


def relaxation(piece: Piece) -> Proof | None:
    """The best channel that keeps the rules of the wiring, and keeps enough runs."""
    if piece.linear is None:
        return None
    for division in piece.wiring.divisions():
        if piece.wiring.dim(division.entering + division.leaving) > 2**20:
            continue
        rules, postselects = rules_for(piece.wiring, division), division.postselects
        if not rules.names and (not postselects or piece.is_free(division)):
            break
        with piece.skipping(", ".join(rules.names) or "min_success"):
            problem = problem_for(piece, piece.linear.terms, division, MOST_ROWS)
            matrix, lift = (
                as_ratio(piece, piece.linear, problem) if postselects else (problem.matrix, piece.linear.lift)
            )
            if postselects and rules.transposes and problem.rows > _SMALL:
                rules = rules._replace(messages=[])
            names = rules.names + ("min_success",) * (postselects and _success_binds(problem, matrix))
            if not names:
                break
            dual = Dual(problem, matrix, rules, postselects)
            floor = Proof(lift(dual.floor()), names)
            if lift(dual.estimate) > max(floor.value, piece.task.lower_bound_of(piece.terms)) + 1e-6:
                piece.skipped[f"a tighter floor by {', '.join(names)}"] = "the solver ran out of steps."
            return floor
    return None


def _success_binds(problem: ChoiProblem, matrix: Array) -> bool:
    """Whether the best filter may keep too few runs."""
    ratios, operators = lowest_ratios(problem, matrix)
    best = operators[:, ratios <= ratios[0] + 1e-9]
    return bool(best.shape[1] < problem.success * np.linalg.norm(best.reshape(problem.entering, -1), 2) ** 2)
