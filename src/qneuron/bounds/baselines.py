"""Costs that take no learning, to set beside a trained one."""

import math
from contextlib import suppress

import numpy as np

from qneuron.bounds.choi import ChoiProblem, narrow_cost
from qneuron.bounds.dense import DenseCost, entries
from qneuron.bounds.descent import best_channel
from qneuron.bounds.kets import basis_labels, best_overlap
from qneuron.bounds.piece import Ensemble
from qneuron.bounds.sizes import BASELINE
from qneuron.bounds.terms import Terms, at_zero, by_time, by_wires, in_units, is_constrained, read_wires, target_kets
from qneuron.costs.terms import Expectation, Term
from qneuron.engine import cores
from qneuron.engine.weights import WeightSpace
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array
from qneuron.tasks.scores import score, term_scores
from qneuron.tasks.subjects import Subject, stated_task
from qneuron.tasks.task import Task

_GAP = 1e-5  # The cost of the best constant is then right to about the square of this.


def baselines(task: Subject) -> dict[str, float]:
    """The cost of doing "nothing", with every trainable op the identity, and that of the best "constant" output.

    A key is absent where the parties could not reach its cost, where that is infinite, or where finding it would take
    far longer than running the network.

    >>> {name: round(cost, 9) for name, cost in baselines("teleport").items()}
    {'nothing': 2.0, 'constant': 1.0}
    """
    task = stated_task(task)
    task.require_cost()
    found = {}
    with cores.one_blas_thread:
        for name, find in (("nothing", _idle_cost), ("constant", _constant_cost)):
            with suppress(QneuronError):
                if math.isfinite(cost := find(task)):
                    found[name] = max(float(cost), task.lower_bound)
    return found


def _idle_cost(task: Task) -> float:
    """The cost with every trainable op the identity. It is infinite if there is none, or if it breaks a constraint."""
    space, cost, weights = WeightSpace(task.network.graph), task.require_cost(), task.samples.sample_weights
    if not space.size:
        return math.inf
    idle = task.network.with_values(space.unpack(space.identity()))
    if task.constraints:
        scores = score(task.with_network(idle))
        return scores.cost if scores.feasible else math.inf
    shares, _, successes = term_scores(task, task.terms, network=idle)
    return sum(shares) if successes[weights > 0].min() >= cost.min_success - 1e-9 else math.inf


def _constant_cost(task: Task) -> float:
    """The least cost if the wires that it reads are in one state for all samples, of which there must be several."""
    terms = [term for term in task.terms if term.weight]
    if len(task.samples) == 1 or task.reduction.worst or is_constrained(task) or not all(term.convex for term in terms):
        return math.inf
    groups = (in_units(group) for at_once in by_time(terms) for group in by_wires(at_once))
    return sum(unit * _best_state(task, group) for group, unit in groups)


def _best_state(task: Task, terms: Terms) -> float:
    """The least cost of some terms in one state. If several parties hold it, only a basis state is sure to be made."""
    weights, first, wires, graph = task.samples.sample_weights, terms[0], read_wires(terms), task.graph
    op = len(graph.op_actions) if first.reading.stop is None else graph.op_at(first.reading.stop - 1) + 1
    shared = len({graph.holder(wire, op) for wire in wires}) > 1
    if shared and not all(term.linear and all(term.reading.wires.values()) for term in terms):
        return math.inf
    rivals = len(terms) > 1 and any(extra.targets is not None for extra in task.require_cost().extra)
    if all(term.sum_of_squares and not term.reading.open for term in terms) and not rivals:
        return sum(_variance(term, weights) for term in terms)
    if (kets := target_kets(terms)) is not None:
        if first.linear or len(kets[0]) == 1:
            return float(first.lower_bound()) + first.weight * (1 - best_overlap(kets, weights, BASELINE))
        if (labels := basis_labels(kets)) is None:
            return _searched(narrow_cost(terms, BASELINE), weights)
        probabilities = np.bincount(labels, weights)
        return float(first.lower_bound()) - first.weight * probabilities @ np.log(
            np.where(probabilities > 0, probabilities, 1)
        )
    if all(term.linear and {probe.array.ndim for probe in term.reading.probes} == {3} for term in terms):
        terms, weights = [_averaged(term, weights) for term in terms], np.ones(1)
        if len(terms) == 1 and first.reading.count == 1:
            return float(np.min(terms[0].lower_bound()))
    dim = graph.dim(wires)
    BASELINE.require(dim, entries=max(len(weights) * dim**2, entries(terms, graph.dims)))
    return _searched(DenseCost(terms, wires, graph.dims, len(weights)), weights)


def _variance(term: Term, weights: Array) -> float:
    """A sum of squares is least at the mean target."""
    ones, gradient = np.ones((len(weights), term.reading.count)), at_zero(term, len(weights))[1]
    curvature = term.score(ones, slice(None)).gradient[0] - gradient[0]
    return float(weights @ term.score(ones * -(weights @ gradient) / curvature, slice(None)).cost)


def _averaged(term: Term, weights: Array) -> Term:
    """An observable for each sample as their mean."""
    offset, coefficients = at_zero(term, len(weights))
    return Expectation(term.reading, 1.0, weights[None] @ offset, weights[None] @ coefficients)


def _searched(cost: DenseCost, weights: Array) -> float:
    """The least cost of a state, which is a channel with no input."""
    BASELINE.require(cost.dim if cost.linear else 4 * cost.dim, entries=len(weights) * cost.dim**2)
    problem = ChoiProblem(Ensemble(np.ones((len(weights), 1, 1)), weights, 1.0), cost)
    if cost.linear:
        return np.linalg.eigvalsh(np.real_if_close(problem.matrix))[0]
    return best_channel(problem, BASELINE.steps, gap=_GAP).cost
