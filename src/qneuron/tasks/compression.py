"""Replacing many samples by a few that give the same Pauli cost."""

import math

import numpy as np
from msgspec.structs import replace

from qneuron.costs.terms import Distance, Term
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States
from qneuron.tasks.task import Task

_WIDEST = 16


def compressible(task: Task) -> bool:
    """Whether the cost is quadratic in the input, and there are more samples than that needs."""
    side = math.prod(task.samples.inputs.dims)
    quadratic = all(term.sum_of_squares for term in task.terms) and not task.network.postselects
    return quadratic and side <= _WIDEST and len(task.samples) > side**2


def compressed(inputs: States, sample_weights: Array, terms: list[Term]) -> tuple[States, list[Term], float]:
    """Least squares in the input's d² real entries needs only d² samples: the rows of R, where those entries are QR.

    The new inputs are Hermitian matrices, not states. Gives them, their terms, and the cost that no network can reach.
    """
    rho, roots = inputs.rho, np.sqrt(sample_weights)[:, None]
    side = rho.shape[-1]
    basis, triangle = np.linalg.qr((rho.real + rho.imag).reshape(len(rho), -1) * roots)
    squares = triangle.reshape(-1, side, side) * side
    matrices = (squares + squares.swapaxes(1, 2) + 1j * (squares - squares.swapaxes(1, 2))) / 2
    few: list[Term] = []
    offset = 0.0
    for term in terms:
        assert isinstance(term, Distance)
        desired = term.desired * roots
        reachable = basis.T @ desired
        offset += term.weight * float(((desired - basis @ reachable) ** 2).sum(0) @ term.scales)
        few.append(replace(term, desired=reachable * side))
    return States(inputs.dims, [matrices]), few, offset
