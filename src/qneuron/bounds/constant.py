"""The cost of the best output that ignores the input."""

import math

import numpy as np
from msgspec.structs import replace

from qneuron.bounds.dense import DenseCost, entries
from qneuron.bounds.descent import best_channel
from qneuron.bounds.effort import BASELINE
from qneuron.bounds.kets import basis_labels, best_overlap
from qneuron.bounds.piece import Ensemble
from qneuron.bounds.problem import Problem, narrow_cost
from qneuron.bounds.terms import Terms, by_time, by_wires, read_wires, target_kets
from qneuron.bounds.trivial import trivial_bound
from qneuron.costs.distances import PauliCost
from qneuron.costs.terms import Distance, Expectation, Infidelity, Term
from qneuron.quantum.linalg import Array
from qneuron.tasks.task import Task

_GAP = 1e-5  # The cost is then right to about the square of this.


def constant_cost(task: Task) -> float | None:
    """The cost if the wires that it reads are in one state for all samples. None if there is but one sample."""
    if len(task.samples) == 1 or not all(isinstance(term, Distance | Expectation | Infidelity) for term in task.terms):
        return None
    terms = [term for term in task.terms if term.weight]
    cost = sum(_best(task, group) for at_once in by_time(terms) for group in by_wires(at_once))
    return max(float(cost), trivial_bound(task))


def _best(task: Task, terms: Terms) -> float:
    sample_weights, first = task.samples.sample_weights, terms[0]
    rivals = any(isinstance(extra, PauliCost) and extra.targets is not None for extra in task.require_cost().extra)
    if all(isinstance(term, Distance) for term in terms) and (len(terms) == 1 or not rivals):
        return sum(_variance(term, sample_weights) for term in terms)
    if (kets := target_kets(terms)) is not None:
        assert isinstance(first, Infidelity)
        if not first.logarithmic or len(kets[0]) == 1:
            return first.weight * (1 - best_overlap(kets, sample_weights, BASELINE))
        if (labels := basis_labels(kets)) is not None:
            chances = np.bincount(labels, sample_weights)
            return -first.weight * chances @ np.log(chances, out=np.zeros_like(chances), where=chances > 0)
        return _searched(narrow_cost(terms, BASELINE), sample_weights)
    terms = [_averaged(term, sample_weights) for term in terms]
    if len(terms) == 1 and isinstance(terms[0], Expectation) and terms[0].reading.count == 1:
        return terms[0].lower_bound()[0]
    wires, dims = read_wires(terms), task.network.wires
    side = math.prod(dims[wire] for wire in wires)
    rows = 1 if all(isinstance(term, Expectation) for term in terms) else len(sample_weights)
    BASELINE.require(side, entries=max(rows * side**2, entries(terms, dims)))
    return _searched(DenseCost(terms, wires, dims), sample_weights if rows > 1 else np.ones(1))


def _variance(term: Term, sample_weights: Array) -> float:
    """A sum of squares is least at the mean target."""
    assert isinstance(term, Distance)
    desired = np.broadcast_to(term.desired, (len(sample_weights), len(term.scales)))
    return term.weight * sample_weights @ (desired - sample_weights @ desired) ** 2 @ term.scales


def _averaged(term: Term, sample_weights: Array) -> Term:
    """An observable for each sample as their mean."""
    if isinstance(term, Expectation) and len(term.offset) > 1:
        return replace(
            term, offset=sample_weights[None] @ term.offset, coefficients=sample_weights[None] @ term.coefficients
        )
    return term


def _searched(cost: DenseCost, sample_weights: Array) -> float:
    """A state is a channel with no input."""
    BASELINE.require(cost.side if cost.linear else 4 * cost.side, entries=len(sample_weights) * cost.side**2)
    problem = Problem(Ensemble(np.ones((len(sample_weights), 1, 1)), sample_weights, 1.0), cost)
    if cost.linear:
        return np.linalg.eigvalsh(np.real_if_close(problem.matrix))[0]
    return best_channel(problem, BASELINE.steps, gap=_GAP).cost
