"""Sorting a cost's terms into groups, and replacing them by linear ones that lie below them."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from qneuron.bounds.cuts import components
from qneuron.costs.reductions import Reduction
from qneuron.costs.terms import Expectation, Infidelity, Rows, Score, Term
from qneuron.quantum.linalg import Array
from qneuron.tasks.task import Task

Terms = Sequence[Term]
Lift = Callable[[float], float]


class _Scaled(Term, frozen=True, eq=False):
    """Another term, times `weight`."""

    term: Term

    @property
    def linear(self) -> bool:
        return self.term.linear

    @property
    def convex(self) -> bool:
        return self.term.convex

    @property
    def rejected_cost(self) -> float | None:
        return None if self.term.rejected_cost is None else self.weight * self.term.rejected_cost

    @property
    def sum_of_squares(self) -> bool:
        return self.term.sum_of_squares

    @property
    def same_for_all(self) -> bool:
        return self.term.same_for_all

    def lower_bound(self, rows: Rows = slice(None)) -> Array | float:
        return self.weight * self.term.lower_bound(rows)

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        cost, gradient, _ = self.term.score(values, rows, success)
        return Score(self.weight * cost, self.weight * gradient)

    def exact(self, values: Array, rows: Rows, success: Array | None = None) -> Array:
        return self.weight * self.term.exact(values, rows, success)


class Linearised(NamedTuple):
    """Linear terms, and the increasing function that turns a lower bound on them into one on the original terms."""

    terms: Terms
    lift: Lift = float


def in_units(terms: Terms) -> tuple[Terms, float]:
    """The terms divided by the power of two that brings their scale between 1 and 2, and that power."""
    unit = math.ldexp(1, math.frexp(sum(term.scale for term in terms) * 1.0001 or 1)[1] - 1)
    if unit == 1:
        return terms, unit
    return [term.rescaled(1 / unit, 0) or _Scaled(term.reading, 1 / unit, term) for term in terms], unit


def least_of(terms: Terms, reduction: Reduction, weights: Array) -> float:
    """The lower bound that the range of some terms gives, whatever the network."""
    return reduction.lower_bound_of_sum([term.lower_bound() + 0 * weights for term in terms], weights)


def is_constrained(task: Task) -> bool:
    """Whether a task has any condition in `subject_to`."""
    cost = task.require_cost()
    return any(each.subject_to for each in (cost, *cost.extra))


def read_wires(terms: Terms) -> list[str]:
    """The wires that some terms read."""
    return list({wire: None for term in terms for wire in term.reading.wires})


def target_kets(terms: Terms) -> list[Array] | None:
    """The factors of the targets, if the terms are one fidelity with pure targets."""
    if len(terms) == 1 and isinstance(terms[0], Infidelity) and terms[0].roots is None:
        return [probe.array for probe in terms[0].reading.probes]
    return None


def is_log_loss(term: Term) -> bool:
    """Whether a term is −ln F for pure targets."""
    return not term.linear and target_kets([term]) is not None


def at_zero(term: Term, samples: int = 1) -> tuple[Array, Array]:
    """A term's cost (sample) and gradient (sample, value) where all the expectations that it reads are zero."""
    cost, gradient, _ = term.score(np.zeros((samples, term.reading.count)), slice(None))
    return cost, np.broadcast_to(gradient, (len(cost), term.reading.count))


def by_time(terms: Terms) -> list[Terms]:
    """Groups that are read after the same op."""
    return _grouped(terms, lambda term: term.reading.stop)


def by_form(terms: Terms) -> list[Terms]:
    """Groups that `linearised` treats alike."""
    return _grouped(
        terms,
        lambda term: (term.linear, term.sum_of_squares, is_log_loss(term), term.convex, term.rejected_cost is None),
    )


def by_wires(terms: Terms) -> list[Terms]:
    """The smallest groups of which no two read the same wire."""
    group = components((next(iter(term.reading.wires)), wire) for term in terms for wire in term.reading.wires)
    return _grouped(terms, lambda term: group.get(next(iter(term.reading.wires), None)))


def linearised(terms: Terms) -> Linearised | None:
    """Linear terms that bound the given ones from below, if there are any.

    Every lift is convex, so by Jensen's inequality it may be applied to the mean over the samples.
    """
    if all(term.linear for term in terms):
        return Linearised(terms)
    if all(map(is_log_loss, terms)):
        weight, offset = sum(term.weight for term in terms), sum(float(np.min(term.lower_bound())) for term in terms)
        plain = [Infidelity(term.reading, term.weight) for term in terms]
        return Linearised(plain, lambda error: offset - weight * math.log(max(1 - error / weight, 1e-12)))
    if all(term.sum_of_squares and not term.reading.open for term in terms):
        # By Cauchy-Schwarz, |desired − actual|² ≥ (desired · (desired − actual))² / |desired|².
        along = [
            Expectation(term.reading, 1.0, cost, gradient / 2) for term in terms for cost, gradient in [at_zero(term)]
        ]
        length = sum(float(term.offset.max()) for term in along)
        return Linearised(along, lambda error: max(error, 0) ** 2 / length) if length > 1e-9 else None
    return None


def _grouped(terms: Terms, key: Callable[[Term], Hashable]) -> list[Terms]:
    groups: dict[Hashable, list[Term]] = {}
    for term in terms:
        groups.setdefault(key(term), []).append(term)
    return list(groups.values())
