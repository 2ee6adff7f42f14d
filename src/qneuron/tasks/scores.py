"""How well a network does a task, in all and sample by sample."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from qneuron.costs.distances import FidelityCost
from qneuron.costs.readout import Readout
from qneuron.costs.reductions import Pooled, Reduction
from qneuron.costs.terms import Term
from qneuron.engine.backend import HOST, Backend
from qneuron.engine.plan import Job
from qneuron.engine.simulator import read
from qneuron.errors import QneuronError
from qneuron.limits import TooLarge
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array
from qneuron.tasks.outputs import possible
from qneuron.tasks.task import Task

_SLACK = 1e-9  # By how much a success probability may fall short of `min_success`.


class ConstraintScore(msgspec.Struct, frozen=True):
    """One condition of `subject_to`. `slack` is by how much the worst input meets it, and is negative if it misses."""

    text: str
    slack: float
    holds: bool


class Scores(msgspec.Struct, frozen=True, eq=False):
    """A network's figures on a task, in all and for each sample.

    Attributes:
        cost: The task's cost: the weighted mean over the samples, or with `over = "worst"` the highest.
        fidelity: The mean joint fidelity, whatever the cost. It is None where there are no targets, or where the
            outputs are too wide to read together.
        success: The mean success probability.
        worst_success: The lowest success probability of any input. With "haar" inputs, that is of any pure state.
        worst_cost: The highest cost of any input, in the same sense. It is None where it cannot be found exactly.
        feasible: Whether `min_success` and all the `constraints` hold.
    """

    cost: float
    fidelity: float | None
    success: float
    worst_success: float
    costs: Array
    fidelities: Array | None
    successes: Array
    worst_cost: float | None = None
    feasible: bool = True
    constraints: Sequence[ConstraintScore] = ()

    def __repr__(self) -> str:
        fidelity = "None" if self.fidelity is None else f"{self.fidelity:.10g}"
        infeasible = "" if self.feasible else ", feasible=False"
        return f"Scores(cost={self.cost:.6g}, fidelity={fidelity}, success={self.success:.6g}{infeasible})"


class _SampleValues(NamedTuple):
    """Each term's cost in each sample, the success probabilities that normalise it, and those of the whole network."""

    costs: list[Array]
    norms: list[Array | None]
    successes: Array


def score(task: Task, device: Backend = HOST) -> Scores:
    """The scores of a task's network at its own values."""
    cost, weights, own = task.require_cost(), task.samples.sample_weights, len(task.terms)
    limited = [term for constraint in task.constraints for term in constraint.terms]
    parts, norms, successes = measured = _measure(task, [*task.terms, *limited], device)
    least = task.lower_bound if np.isfinite(task.lower_bound) else -np.inf  # Rounding may dip below it.
    total = max(sum(_shares(task.reduction, parts[:own], norms[:own], weights)), least)
    costs = np.maximum(np.sum(parts[:own], 0), sum(term.lower_bound() for term in task.terms))
    checks, start = [], own
    for constraint in task.constraints:
        values = np.sum(parts[start : (start := start + len(constraint.terms))], 0)
        violation = constraint.violation(values, successes) if np.isfinite(values[weights > 0]).all() else np.inf
        checks.append(ConstraintScore(constraint.text, 0.0 - violation, violation <= constraint.tolerance))
    success = worst_success = 1.0
    if task.graph.postselections:
        success = min(float(weights @ successes), 1.0)
        worst_success = min(max(0.0, -task.success_domain.highest(-successes)), 1.0)
    fidelity, fidelities = _fidelities(task, measured, device)
    worst = total if cost.over == "worst" else _worst_cost(task, costs, device)
    feasible = worst_success >= cost.min_success - _SLACK and all(check.holds for check in checks)
    return Scores(total, fidelity, success, worst_success, costs, fidelities, successes, worst, feasible, checks)


def term_scores(
    task: Task, terms: list[Term], device: Backend = HOST, network: Network | None = None
) -> tuple[list[float], list[Array], Array]:
    """Each term's share of the cost and its cost in each sample, and each sample's success probability.

    `network` is the task's own with other values.
    """
    costs, norms, successes = _measure(task, terms, device, network)
    return _shares(task.reduction, costs, norms, task.samples.sample_weights), costs, successes


def _measure(task: Task, terms: Sequence[Term], device: Backend, network: Network | None = None) -> _SampleValues:
    samples, graph = task.samples, task.graph if network is None else task.graph_of(network)
    readout = Readout(graph, terms, shifted=task.shifted_graph)
    values = read(Job(readout.graph, samples.inputs, readout.readings, samples.sample_weights, None, device))
    measured = _SampleValues([], [], np.ones(len(samples)))
    if readout.success is not None:
        successes = measured.successes[:] = values[readout.success][:, 0].clip(0, 1)
        possible(successes.max(keepdims=True) if task.require_cost().pooled else successes)
    for term, normalised, norm in readout.normalised(values):
        measured.costs.append(term.exact(normalised, slice(None), norm))
        measured.norms.append(norm)
    return measured


def _shares(reduction: Reduction, costs: Sequence[Array], norms: Sequence[Array | None], weights: Array) -> list[float]:
    """Each term's part of the reduced cost. An infinite cost counts in every sample that has any weight."""
    finite = [np.where(np.isfinite(each), each, 0) for each in costs]
    shares = []
    for each, plain, by_cost in zip(costs, finite, reduction.reduce(finite, norms, weights).by_cost, strict=True):
        counted = each[(weights if reduction.worst else by_cost) > 0]
        if counted.max(initial=0) == np.inf:
            shares.append(np.inf)
        elif (counted == -np.inf).all() if reduction.worst else (counted == -np.inf).any():
            shares.append(-np.inf)
        else:
            shares.append(float(by_cost @ plain))
    return shares


def _fidelities(task: Task, measured: _SampleValues, device: Backend) -> tuple[float | None, Array | None]:
    """The mean joint fidelity, and each sample's."""
    cost = task.require_cost()
    if task.wanted is None:
        return None, None
    if not cost.is_infidelity(len(task.network.outputs)):
        try:
            measured = _measure(task, FidelityCost().terms(task.scope), device)
        except TooLarge:
            return None, None
    # Over all pure states, only the mean of the pooled runs is exact.
    mean = Pooled() if cost.pooled or task.data.is_haar else Reduction()
    (miss,) = _shares(mean, measured.costs[:1], measured.norms[:1], task.samples.sample_weights)
    return min(max(1 - miss, 0.0), 1.0), (1 - measured.costs[0]).clip(0, 1)


def _worst_cost(task: Task, costs: Array, device: Backend) -> float | None:
    """The highest cost of any input, for a task whose own cost is a mean."""
    if not task.data.is_haar or len(costs) == 1:
        return float(costs[task.samples.sample_weights > 0].max())
    try:
        worst = task.replace(cost=task.require_cost().replace_unchecked(over="worst", pooled=False))
        return sum(term_scores(worst, worst.terms, device)[0])
    except QneuronError:
        return None
