"""The floor that the cost's own range gives, whatever the network."""

from collections.abc import Sequence

import numpy as np

from qneuron.states.linalg import Array
from qneuron.tasks.task import Task
from qneuron.tasks.terms import Term


def trivial_floor(task: Task, terms: Sequence[Term] | None = None) -> float:
    """Zero, or for an observable its value when every Pauli string is at its best. By default, of all the terms."""
    shares, total = task.samples.shares, 0.0
    for term in task.terms if terms is None else terms:
        total += least_mean(task, np.broadcast_to(term.floor(slice(None)), shares.shape), shares)
    return total


def is_pooled(task: Task) -> bool:
    """Whether a network can shift weight between samples, by dropping more runs of some."""
    return task.require_cost().pooled and task.network.drops_runs and len(task.samples) > 1


def least_mean(task: Task, floors: Array, shares: Array) -> float:
    """The floor on the cost that follows from one for each sample."""
    return float(floors.min() if is_pooled(task) else shares @ floors)
