"""The floor that the cost's own range gives, whatever the network."""

import numpy as np

from qneuron.tasks.task import Task


def trivial_floor(task: Task) -> float:
    """Zero, or for an observable its value when every Pauli string is at its best."""
    shares, total = task.samples.shares, 0.0
    for term in task.terms:
        floors = np.broadcast_to(term.floor(slice(None)), shares.shape)
        total += floors.min() if task.require_cost().pooled else shares @ floors
    return float(total)
