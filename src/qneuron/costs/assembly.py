"""A cost with its extras, put together: the terms that it adds up, and the terms of its constraints."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from qneuron.costs import custom, distances  # noqa: F401  Task files find costs by their classes.
from qneuron.costs.constraints import Constraint
from qneuron.costs.cost import Cost, Scope
from qneuron.costs.domains import Domain
from qneuron.costs.formula import expectations_in, violations
from qneuron.costs.observable import ObservableCost
from qneuron.costs.quantities import observed_wires
from qneuron.costs.terms import Term
from qneuron.errors import QneuronError, at, printable

Scoper = Callable[[Cost], tuple[Cost, Scope]]
"""Gives an extra cost with its targets' files read, and what it reads."""


def assembled(cost: Cost, scope: Scope, scoped: Scoper) -> tuple[Cost, list[Term]]:
    """The cost in a form that needs no file, and all its terms.

    An extra may name the observables of the cost itself. Each is then stored with the extra, on whose wires it acts.
    """
    shared, extras, added = cost.observables or {}, [], []
    for number, extra in enumerate(cost.extra, 1):
        with at(f"extra {number}"):
            extra, reads = scoped(extra)
            extras.append(_with_observables(extra, reads, extra.observables or {}, shared).settled(reads))
            added += extras[-1].terms(reads)
    own = {name: value for name, value in shared.items() if all(name not in (e.observables or ()) for e in extras)}
    cost = _with_observables(cost, scope, own, shared).settled(scope).replace_unchecked(extra=tuple(extras))
    terms = [*cost.terms(scope), *added]
    if not terms:
        raise QneuronError('there is nothing to train for. Add maximize or minimize, such as maximize = "fidelity".')
    return cost, terms


def constraints_of(
    cost: Cost, scope: Scope, scoped: Scoper, domain_of: Callable[[Sequence[Term]], Domain]
) -> Iterator[Constraint]:
    """The conditions in `subject_to`, of a cost that `assembled` gave and of its extras."""
    for number, part in enumerate((cost, *cost.extra)):
        for text in part.subject_to:
            with at(f"extra {number}") if number else nullcontext(), at("subject_to"):
                reads = scoped(part)[1] if number else scope
                for terms, equality in violations(text, reads, part.observables or {}):
                    with at(repr(printable(text[:80]))):
                        yield Constraint(text + _whereabouts(part), terms, equality, domain_of(terms))


def _whereabouts(cost: Cost) -> str:
    """Which state an extra cost reads, as in " on a after encode"."""
    wires = f" on {', '.join(cost.wires)}" if cost.wires else ""
    return wires if cost.after is None else f"{wires} after {cost.after}"


def _with_observables(cost: Cost, scope: Scope, own: Mapping[str, Any], shared: Mapping[str, Any]) -> Cost:
    """The cost with its `own` observables read, and those of the `shared` ones that its formulas name."""
    wires: dict[str, Sequence[str]] = dict.fromkeys(own, scope.wires)
    for symbol in expectations_in(cost, scope.parameters):
        if (name := symbol.arguments[0]) in own or name in shared:
            with at(symbol):
                wires[name] = observed_wires(symbol, scope)
    read = {}
    for name, acts_on in wires.items():
        with at(f"observable {printable(str(name))!r}"):
            observable = ObservableCost(own[name] if name in own else shared[name])
            read[name] = observable.settled(scope._replace(wires=acts_on)).observable
    return cost.replace_unchecked(observables=read or None)
