"""Lower bounds from a semidefinite program on the Choi matrix J of a network's trainable part.

This module states the cost and the task's constraints. A cost of the accepted runs is a ratio Tr(CJ) / Tr(PJ), which
becomes linear when the variable is J divided by the success probability.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from qneuron.bounds.channel import MeanOfRatios
from qneuron.bounds.piece import Piece, Proof
from qneuron.bounds.semidefinite.algebras import Factor
from qneuron.bounds.semidefinite.choi_program import ChoiProgram
from qneuron.bounds.semidefinite.environment import Environment
from qneuron.bounds.semidefinite.goal import Goal
from qneuron.bounds.semidefinite.process import Process, held_actions
from qneuron.bounds.semidefinite.program import repeated
from qneuron.bounds.terms import is_constrained

_EXTENSION_EFFORTS = (2, 8)  # From which a laboratory is copied once, and twice.


def relaxation(piece: Piece, goal: Goal) -> Proof | None:
    """The least cost of any process that obeys the wiring and the constraints."""
    proofs: list[Proof] = []
    for choices in held_actions(goal.wiring):
        for held in choices:
            with piece.skipping("semidefinite program"):
                process = Process(goal.wiring, held)
                if piece.is_enough(proofs) or not (names := _conditions(piece, goal, process)):
                    break
                with piece.skipping(", ".join(names)):
                    proofs += _Relaxation(piece, goal, process, names).proofs()
                    break
    return max(proofs, key=lambda proof: proof.value, default=None)


def _conditions(piece: Piece, goal: Goal, process: Process) -> tuple[str, ...]:
    """What the program would impose on a process. With none, its best channel has been found already."""
    division = goal.wiring.division()
    is_comb = not process.transpositions and any(action in process.held for action in division.middle)
    used = {
        "PPT": process.transpositions,
        "comb": is_comb,
        "no signalling": not is_comb and process.is_causally_limited,
        "message size": process.messages,
        "min_success": goal.is_ratio and process.rejects and not piece.is_free(division),
        "subject_to": goal.on_outputs or (goal.on_success and is_constrained(piece.task)),
        "success probability": goal.in_success is not None and goal.terms,
        "worst case": goal.is_worst,
    }
    return tuple(name for name in used if used[name] and process.system)


class _Relaxation:
    """The programs for one process."""

    def __init__(self, piece: Piece, goal: Goal, process: Process, names: tuple[str, ...]) -> None:
        self._piece, self._goal, self._process, self._names = piece, goal, process, names
        self._least, self._lift = piece.task.require_cost().least_success, goal.lift
        observables, weights = goal.observables, piece.task.samples.sample_weights
        self._count, self._largest = len(observables), float(np.abs(observables).sum(-1).max())
        if goal.in_success is not None:
            self._largest += float(np.abs(goal.in_success).sum())
        ratios = (
            MeanOfRatios(piece, observables[1], weights, goal.lift) if goal.is_ratio and piece.scores_each else None
        )
        if ratios is not None:
            observables = np.stack(np.broadcast_arrays(observables[0], ratios.excess, *observables[2:]))
        self._environment = Environment(process, observables, weights, piece.effort)
        if ratios is not None:
            self._lift = ratios.lift(self._environment.acceptances(), self._least)

    def proofs(self) -> list[Proof]:
        """The bound, with each sample's own constraints if they fit, and then with any symmetric extensions."""
        piece, goal, proofs = self._piece, self._goal, []
        if self._environment.varies and (goal.is_worst or "subject_to" in self._names):
            with piece.skipping("each sample's own constraints"):
                proofs.append(self._prove(self._environment.factors(each_sample=True)))
        if not proofs:
            proofs.append(self._prove(self._environment.factors()))
        for copies, effort in enumerate(_EXTENSION_EFFORTS, 1):
            if len(self._process.laboratories) == 2 and piece.effort >= effort and not piece.is_enough(proofs):
                with piece.skipping("symmetric extension"):
                    proofs.append(self._prove(self._environment.factors(), copies))
        return proofs

    def _prove(self, factors: list[Factor], copies: int = 0) -> Proof:
        """Solve the program in which one laboratory has that many further copies."""
        process, goal, piece = self._process, self._goal, self._piece
        most, trace = self._sizes(factors)
        choi = ChoiProgram(process, factors, copies, most, trace, self._largest * goal.is_worst, piece.effort)
        program, rows = choi.program, len(choi.expectations) // self._count
        # The first row of each is the mean over the samples. Any others are the samples themselves.
        success, *values = (
            sparse.csr_array(choi.expectations[index :: self._count]) @ choi.matrix for index in range(self._count)
        )
        cost = values.pop(0) if goal.terms else 0 * success
        if goal.in_success is not None:
            constant, slope = goal.in_success
            cost = cost + constant * repeated(program.one, rows) + slope * success
        program.require_zero((success[[0]] if goal.is_ratio else choi.runs) - program.one)
        if goal.is_ratio:
            program.require_nonnegative(program.one - choi.runs / most)
        for value in values:
            program.require_nonnegative(-value)
        for constant, slope in goal.on_success:
            program.require_nonnegative(-constant * repeated(choi.runs, rows) - slope * success)
        if goal.is_worst:
            program.require_nonnegative(repeated(program.variables[-1], rows) - cost)
            cost = program.variables[-1]
        names = (*self._names, "symmetric extension") if copies else self._names
        return piece.certified(*program.minimise(cost, piece.effort), self._lift, names)

    def _sizes(self, factors: Sequence[Factor]) -> tuple[float, float]:
        """Upper bounds on the inverse of the success probability, and on the trace of J.

        A ratio has Tr(PJ) = 1, so Tr J ≤ 1 / λmin(P), and a depolarising channel can then make up the rejected runs.
        """
        if not self._goal.is_ratio:
            return 1.0, math.inf
        trace = math.prod(1 / max(float(np.linalg.eigvalsh(each[0])[0]) - 1e-14, 1e-100) for _, each in factors)
        most = 1 / max(self._least, 1e-12)
        if self._process.rejects and not self._goal.on_success:
            most = min(most, trace * self._process.output_dim)
        return most, trace
