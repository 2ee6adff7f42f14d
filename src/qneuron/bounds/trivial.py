"""The floor that the cost's own range gives, whatever the network."""

from collections.abc import Sequence

import numpy as np

from qneuron.costs.terms import Term
from qneuron.quantum.linalg import Array
from qneuron.tasks.task import Task


def trivial_bound(task: Task, terms: Sequence[Term] | None = None) -> float:
    """Zero, or for an observable its value when every Pauli string is at its best. By default, of all the terms."""
    sample_weights, total = task.samples.sample_weights, 0.0
    for term in task.terms if terms is None else terms:
        total += least_mean(task, np.broadcast_to(term.floor(slice(None)), sample_weights.shape), sample_weights)
    return total


def is_pooled(task: Task) -> bool:
    """Whether a network can shift weight between samples, by dropping more runs of some."""
    return task.require_cost().pooled and task.network.postselects and len(task.samples) > 1


def least_mean(task: Task, floors: Array, sample_weights: Array) -> float:
    """The floor on the cost that follows from one for each sample."""
    return float(floors.min() if is_pooled(task) else sample_weights @ floors)
