"""Sorting a cost's terms into groups, and replacing them by linear ones that lie below them."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from qneuron.bounds.cuts import components
from qneuron.costs.terms import Expectation, Infidelity, Term
from qneuron.quantum.linalg import Array

Terms = Sequence[Term]


class Linearised(NamedTuple):
    """Linear terms, and the increasing function that turns a lower bound on them into one on the original terms."""

    terms: Terms
    lift: Callable[[float], float] = float


def in_units(terms: Terms) -> tuple[Terms, float]:
    """The terms divided by the power of two that brings their scale between 1 and 2, and that power."""
    unit = math.ldexp(1, math.frexp(sum(term.scale for term in terms) * 1.0001 or 1)[1] - 1)
    return terms if unit == 1 else [replace(term, weight=term.weight / unit) for term in terms], unit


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
    return _grouped(terms, lambda term: (term.linear, term.sum_of_squares, is_log_loss(term), term.convex))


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
        weight = sum(term.weight for term in terms)
        plain = [Infidelity(term.reading, term.weight) for term in terms]
        return Linearised(plain, lambda error: -weight * math.log(max(1 - error / weight, 1e-12)))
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
