"""How well a network does a task, in all and sample by sample."""

import msgspec
import numpy as np

from qneuron.costs.distances import FidelityCost
from qneuron.costs.readout import Readout
from qneuron.costs.terms import Term
from qneuron.engine.backend import HOST, Backend
from qneuron.engine.plan import Job
from qneuron.engine.simulator import read
from qneuron.limits import TooLarge
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array
from qneuron.tasks.outputs import possible
from qneuron.tasks.task import Task


class Scores(msgspec.Struct, frozen=True, eq=False):
    """Weighted means over the samples, and each sample's own figures.

    `fidelity` is always the joint one, whatever the cost. It is None where there are no targets, or where the
    outputs are too wide to read together.
    """

    cost: float
    fidelity: float | None
    success: float
    worst_success: float
    costs: Array
    fidelities: Array | None
    successes: Array

    def __repr__(self) -> str:
        fidelity = "None" if self.fidelity is None else f"{self.fidelity:.10g}"
        return f"Scores(cost={self.cost:.6g}, fidelity={fidelity}, success={self.success:.6g})"


def score(task: Task, device: Backend = HOST) -> Scores:
    """The scores of a task's network at its own values."""
    cost, samples = task.require_cost(), task.samples
    joint = (
        isinstance(cost, FidelityCost) and not cost.logarithmic and (not cost.local or len(task.network.outputs) == 1)
    )
    means, parts, successes = term_scores(task, task.terms, device)
    fidelity = fidelities = None
    if task.wanted is not None:
        try:
            misses, each, _ = (
                (means, parts, None) if joint else term_scores(task, FidelityCost().terms(task.scope), device)
            )
            fidelity, fidelities = min(max(1 - misses[0], 0.0), 1.0), (1 - each[0]).clip(0, 1)
        except TooLarge:
            pass
    costs = np.sum(parts, axis=0)
    least = 0.0 if all(not np.any(term.lower_bound()) for term in task.terms) else -np.inf  # Rounding may dip below.
    success = min(float(samples.sample_weights @ successes), 1.0) if task.network.postselects else 1.0
    return Scores(
        max(sum(means), least), fidelity, success, float(successes.min()), costs.clip(least), fidelities, successes
    )


def keeps_enough(task: Task, scores: Scores) -> bool:
    """Whether scores meet the task's `min_success`, without which its bound is not for them."""
    return scores.worst_success >= task.require_cost().min_success - 1e-9


def term_scores(
    task: Task, terms: list[Term], device: Backend = HOST, network: Network | None = None
) -> tuple[list[float], list[Array], Array]:
    """Each term's mean and its cost in each sample, and each sample's chance of success.

    `network` is the task's own with other values.
    """
    samples, graph = task.samples, task.graph if network is None else network.graph
    readout, reduction = Readout(graph, terms), task.reduction
    values = read(Job(graph, samples.inputs, readout.readings, samples.sample_weights, None, device))
    successes = np.ones(len(samples))
    if readout.success is not None:
        successes = values[readout.success][:, 0].clip(0, 1)
        possible(successes.max(keepdims=True) if task.require_cost().pooled else successes)
    means, parts = [], []
    for term, normalised, success in readout.normalised(values):
        parts.append(term.score(normalised, slice(None), success).cost)
        means.append(float(reduction.reduce(parts[-1:], [success], samples.sample_weights).cost))
    return means, parts, successes
