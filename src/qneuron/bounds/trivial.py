"""The floor that the cost's own range gives, whatever the network."""

from collections.abc import Sequence

from qneuron.costs.terms import Term
from qneuron.quantum.linalg import Array
from qneuron.tasks.task import Task


def trivial_bound(task: Task, terms: Sequence[Term] | None = None) -> float:
    """Zero, or for an observable its value when every Pauli string is at its best. By default, of all the terms."""
    return task.lower_bound if terms is None else task.lower_bound_of(terms)


def is_pooled(task: Task) -> bool:
    """Whether a network can shift weight between samples, by dropping more runs of some."""
    return task.require_cost().pooled and task.network.postselects and len(task.samples) > 1


def least_mean(task: Task, floors: Array, sample_weights: Array) -> float:
    """The floor on the cost that follows from one for each sample."""
    return float(floors.min() if is_pooled(task) else sample_weights @ floors)
