"""Sorting a cost's terms into groups, and trading them for linear ones."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from qneuron.bounds.cuts import components
from qneuron.costs.terms import Distance, Expectation, Infidelity, Term
from qneuron.quantum.linalg import Array

Terms = Sequence[Term]


class Linear(NamedTuple):
    """Linear terms, and the rising function that turns a floor on them into one on the terms that they stand for."""

    terms: Terms
    lift: Callable[[float], float] = float


def read_wires(terms: Terms) -> list[str]:
    """The wires that some terms read."""
    return list({wire: None for term in terms for wire in term.reading.wires})


def target_kets(terms: Terms) -> list[Array] | None:
    """The factors of the targets, if the terms are one fidelity with pure targets."""
    if len(terms) == 1 and isinstance(terms[0], Infidelity) and terms[0].roots is None:
        return [probe.array for probe in terms[0].reading.probes]
    return None


def by_time(terms: Terms) -> list[Terms]:
    """Groups that are read after the same op."""
    return _grouped(terms, lambda term: term.reading.stop)


def by_form(terms: Terms) -> list[Terms]:
    """Groups that `linearised` treats alike."""
    return _grouped(terms, _form)


def by_wires(terms: Terms) -> list[Terms]:
    """The smallest groups of which no two read the same wire."""
    joined = components((next(iter(term.reading.wires)), wire) for term in terms for wire in term.reading.wires)
    group = {wire: number for number, wires in enumerate(joined) for wire in wires}
    return _grouped(terms, lambda term: group[next(iter(term.reading.wires))])


def linearised(terms: Terms) -> Linear | None:
    """Linear terms that bound the given ones from below, if there are any. Lifts are convex, so they pass a mean."""
    forms = set(map(_form, terms))
    if forms == {"linear"}:
        return Linear(terms)
    if forms == {"logarithm"}:
        weight = sum(term.weight for term in terms)
        plain = [replace(term, logarithmic=False) for term in terms]
        return Linear(plain, lambda miss: -weight * math.log(max(1 - miss / weight, 1e-12)))
    if forms == {"squares"}:
        # By Cauchy and Schwarz, a miss is at least as long as its part along the desired expectations.
        along = [_along_desired(term) for term in terms if isinstance(term, Distance)]
        length = sum(term.weight * float(term.offset.max()) for term in along)
        return Linear(along, lambda miss: max(miss, 0) ** 2 / length) if length > 1e-9 else None
    return None


def _along_desired(term: Distance) -> Expectation:
    """Σ f · desired · (desired − ⟨P⟩)."""
    return Expectation(term.reading, term.weight, term.desired**2 @ term.scales, -term.desired * term.scales)


def _form(term: Term) -> str:
    if isinstance(term, Distance):
        return "squares"
    return "linear" if term.linear else "logarithm" if target_kets([term]) else "other"


def _grouped(terms: Terms, key: Callable[[Term], Hashable]) -> list[Terms]:
    groups: dict[Hashable, list[Term]] = {}
    for term in terms:
        groups.setdefault(key(term), []).append(term)
    return list(groups.values())
