"""A cost and its constraints as observables on the output, which is how a semidefinite program takes them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from qneuron.bounds.piece import Piece, Proof
from qneuron.bounds.terms import Linearised, Terms, in_units, read_wires
from qneuron.bounds.wiring import Wiring
from qneuron.quantum.linalg import Array, dagger


class Goal:
    """What a program minimises, and under which constraints. A convex function is replaced by a tangent below it.

    Args:
        piece: The terms, which are all convex in the output or all such a function times the success probability.
        point: The outputs (sample, d, d) at which tangents are taken. By default they are fully mixed.

    Attributes:
        terms: The cost's terms that read the outputs.
        in_success: If the cost is not divided by the success probability p, the constant and the slope that it adds.
        on_outputs: The constraints sign · Σ terms ≤ tolerance.
        on_success: The constraints constant + slope · success ≤ 0.
        is_ratio: Whether the cost is divided by the success probability.
        is_worst: Whether the worst sample is bounded as such. A ratio's is at least the ratio of all runs pooled.
    """

    def __init__(self, piece: Piece, point: Array | None = None) -> None:
        self._piece, self._point, stop = piece, point, piece.terms[0].reading.stop
        form = piece.linear or Linearised([term for term in piece.terms if not term.linear_in_success])
        self.terms, self.lift = form.terms, form.lift
        self.in_success: Array | None = None
        if not all(term.convex for term in piece.terms):
            # An observable is a term's value at p = 1, so it holds the constant too, which must not count twice.
            constant = sum(term.rejected_cost or 0 for term in self.terms)
            line = success_line([term for term in piece.terms if term.linear_in_success])
            self.in_success = line + constant * np.array([1, -1])
        self.on_outputs: list[tuple[Terms, int, float]] = []
        self.on_success: list[Array] = []
        for constraint in piece.task.constraints:
            if any(term.reading.stop != stop for term in constraint.terms):
                continue
            terms, unit = in_units(constraint.terms)
            tolerance = constraint.tolerance / unit
            for sign in constraint.signs:
                if all(term.linear_in_success for term in terms):
                    self.on_success.append(sign * success_line(terms) - [tolerance, 0])
                elif all(term.linear or (term.convex and sign > 0) for term in terms):
                    self.on_outputs.append((terms, sign, tolerance))
        self.wires = read_wires([*piece.terms, *(term for terms, _, _ in self.on_outputs for term in terms)])
        self.wiring = Wiring(piece.sources, self.wires, stop)
        self.is_ratio = self.in_success is None and bool(self.wiring.graph.postselections)
        self.is_worst = piece.reduction.worst and not self.is_ratio

    @cached_property
    def observables(self) -> Array:
        """The identity, the cost if it reads the outputs, and the constraints on them: (observable, sample, d, d)."""
        piece, dim = self._piece, self.wiring.dim(self.wiring.graph.outputs)
        piece.limits.require(dim, entries=self.wiring.samples * dim**2)
        operators = [np.eye(dim, dtype=complex)[None]]
        if self.terms:
            cost = piece.dense(self.terms, self.wires)
            operators.append(cost.operators() if self._point is None else cost.tangents(self._point))
        for terms, sign, tolerance in self.on_outputs:
            operators.append(sign * piece.dense(terms, self.wires).operators() - tolerance * np.eye(dim))
        return np.stack(np.broadcast_arrays(*operators))

    def nearer(self, value: float) -> "Goal | None":
        """The goal with its tangent where the present one has some value, or None if that is the same tangent.

        That point lies on the way from the present tangent's ground states to the fully mixed state.
        """
        if self.in_success is not None or all(term.linear for term in self.terms):
            return None
        levels, vectors = np.linalg.eigh(self.observables[1])
        weights = self._piece.task.samples.sample_weights
        lowest, mixed = (float((weights * each).sum()) for each in (levels[:, 0], levels.mean(1)))
        if mixed - lowest < 1e-9:
            return None
        mixing = min(max((value - lowest) / (mixed - lowest), 1e-6), 1)
        ground = levels <= levels[:, :1] + 1e-9
        spectra = (1 - mixing) * ground / ground.sum(1, keepdims=True) + mixing / levels.shape[1]
        point = (vectors * spectra[:, None]) @ dagger(vectors)
        goal = Goal(self._piece, np.broadcast_to(point, (len(weights), *point.shape[1:])))
        return None if np.allclose(goal.observables[1], self.observables[1]) else goal


def best_proof(piece: Piece, method: Callable[[Piece, Goal], Proof | None]) -> Proof | None:
    """What a method proves of a piece. A cost that is not linear gets a second try, with a better tangent."""
    goal = Goal(piece)
    if goal.in_success is not None and piece.reduction.pooled:
        return None
    first = method(piece, goal)
    if first is None or (goal_nearer := goal.nearer(first.value)) is None:
        return first
    return max(first, method(piece, goal_nearer) or first, key=lambda proof: proof.value)


def success_line(terms: Terms) -> Array:
    """The constant and the slope of terms that are linear in the success probability."""
    ends = sum((term.score(np.ones((2, 1)), slice(1), np.arange(2.0)).cost for term in terms), np.zeros(2))
    return np.diff(ends, prepend=0)
