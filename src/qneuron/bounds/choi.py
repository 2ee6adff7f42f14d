"""What is left of a task when its trainable middle may be any channel: a convex cost of one Choi matrix.

A Choi matrix J has the rows (input, output), and gives the output Σ J[i o, i′ o′] ρ[i, i′].
"""

import math
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from qneuron.bounds.dense import DenseCost
from qneuron.bounds.kets import narrowed
from qneuron.bounds.piece import Ensemble, Piece
from qneuron.bounds.sizes import SizeLimits
from qneuron.bounds.terms import Terms, target_kets
from qneuron.bounds.wiring import Division
from qneuron.engine.channels import output_states
from qneuron.engine.readings import Probe, Reading
from qneuron.limits import require_at_most
from qneuron.quantum.linalg import Array, projectors
from qneuron.quantum.states import States


class ChoiProblem:
    """The cost as a function of the middle's Choi matrix.

    Args:
        ensemble: The states of the wires that pass the middle, and then of those that enter it.
        cost: A function of the wires that are read.
        passing: The dimension of the wires that pass.
        after: The matrix that takes the flattened state of the passing and leaving wires to that of the wires that
            are read, if they are not the same.
    """

    def __init__(self, ensemble: Ensemble, cost: DenseCost, passing: int = 1, after: Array | None = None) -> None:
        rho, self.weights, self.success = ensemble
        self.cost, self._passing, self._after = cost, passing, after
        self.entering = rho.shape[1] // passing
        self.leaving = (cost.dim if after is None else math.isqrt(len(after))) // passing
        blocks = rho.reshape(-1, passing, self.entering, passing, self.entering)
        self.inputs: Array = np.einsum("saiaj->sji", blocks)
        """The transposed states of the entering wires."""
        self.mean_input: Array = np.tensordot(self.weights, self.inputs, 1)
        self._rows = blocks.swapaxes(2, 3).reshape(-1, self.entering**2)

    @property
    def rows(self) -> int:
        """The dim of a Choi matrix."""
        return self.entering * self.leaving

    @cached_property
    def matrix(self) -> Array:
        """The tangent where all outputs are fully mixed. If the cost is linear, it is Tr(matrix J)."""
        return self.pulled_back(self.cost.operators())

    def tangent(self, kraus: Array) -> Array:
        """A matrix C such that Tr(CJ) is the cost at J = kraus kraus†, and is no more than the cost elsewhere."""
        if self.cost.linear:
            return self.matrix
        a, i, o = self._passing, self.entering, self.leaving
        choi = (kraus @ kraus.conj().T).reshape(i, o, i, o).swapaxes(1, 2).reshape(i * i, o * o)
        rho = (self._rows @ choi).reshape(-1, a, a, o, o).swapaxes(2, 3).reshape(-1, (a * o) ** 2)
        rho = rho if self._after is None else rho @ self._after
        return self.pulled_back(self.cost.tangents(rho.reshape(-1, self.cost.dim, self.cost.dim)))

    def pulled_back(self, operators: Array) -> Array:
        """The matrix C for which Tr(CJ) is the mean expectation of some operators on the wires that are read."""
        a, i, o = self._passing, self.entering, self.leaving
        gradients = operators.conj().reshape(len(operators), -1)
        gradients = (gradients if self._after is None else gradients @ self._after.T) * self.weights[:, None]
        gradients = gradients.reshape(-1, a, o, a, o).swapaxes(2, 3).reshape(-1, o * o)
        return (self._rows.T @ gradients).reshape(i, i, o, o).swapaxes(1, 2).reshape(i * o, i * o).conj()


def problem_for(piece: Piece, terms: Terms, division: Division) -> ChoiProblem:
    """The problem in which each wire of the middle is a factor of the Choi matrix."""
    wiring, graph, limits = piece.wiring, piece.wiring.graph, piece.limits
    passing, given = wiring.dim(division.passing), division.passing + division.leaving
    rows, dim = wiring.dim(division.entering + division.leaving), wiring.dim(given)
    _require(limits, terms, len(piece.task.samples), rows, passing, max(dim, piece.dim))
    if not division.after:
        cost = piece.dense(terms, [piece.wires[wiring.graph.outputs.index(wire)] for wire in given])
        return ChoiProblem(piece.ensemble(division), cost, passing)
    limits.require(dim * piece.dim)
    pair = States([dim, *(wiring.dims[wire] for wire in given)], [np.eye(dim).reshape(1, -1)])
    choi = output_states(graph.stretch(division.after, ["twin", *given], ["twin", *graph.outputs], {"twin": dim}), pair)
    after = choi.reshape(dim, piece.dim, dim, piece.dim).swapaxes(1, 2).reshape(dim**2, -1)
    return ChoiProblem(piece.ensemble(division), piece.dense(terms, piece.wires), passing, after)


def narrow_problem(piece: Piece, terms: Terms) -> ChoiProblem:
    """The problem of one channel for the whole network, within the spans of the inputs and of the targets."""
    samples, limits, kets = piece.task.samples, piece.limits, target_kets(terms)
    inputs = piece.wiring.states
    entering = math.prod(inputs.dims)
    entering = min(entering, len(samples)) if inputs.pure else entering
    leaving = min(piece.dim, len(kets[0])) if kets else piece.dim
    _require(limits, terms, len(samples), entering * leaving, 1, max(entering, leaving))
    rho = projectors(narrowed(inputs.factors or [np.ones((len(samples), 1))], limits)) if inputs.pure else inputs.rho
    ensemble = Ensemble(rho, samples.sample_weights, piece.task.require_cost().least_success)
    return ChoiProblem(ensemble, narrow_cost(terms, limits) if kets else piece.dense(terms, piece.wires))


def narrow_cost(terms: Terms, limits: SizeLimits) -> DenseCost:
    """One fidelity with pure targets, on their span. An output gains nothing from lying outside it."""
    kets = narrowed(target_kets(terms) or (), limits)
    term = replace(terms[0], reading=Reading((Probe(("span",), kets),)))
    return DenseCost([term], ["span"], {"span": kets.shape[1]})


def _require(limits: SizeLimits, terms: Terms, samples: int, rows: int, passing: int, dim: int) -> None:
    # A cost that is not linear is taken anew at each step, and needs more Kraus operators.
    passes, most_rows = (1, limits.choi) if all(term.linear for term in terms) else (64, limits.choi // 4)
    require_at_most(rows, most_rows, "rows in the Choi matrix", "Use fewer input or output wires.")
    limits.require(dim, passes * samples * (rows * passing) ** 2, passes * samples * dim**2)
