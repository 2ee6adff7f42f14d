"""Replacing many samples by a few that give the same cost."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from qneuron.costs.terms import Distance, Term
from qneuron.engine.plan import equal_weights
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States
from qneuron.tasks.task import Task

_WIDEST = 16


class Posed(NamedTuple):
    """A cost as the engine takes it: the weighted mean of the terms over the inputs, plus `offset`."""

    graph: WireGraph
    inputs: States
    sample_weights: Array
    terms: Sequence[Term]
    offset: float = 0.0


def compressed(task: Task, posed: Posed) -> Posed:
    """The same mean cost from fewer samples, where there is a way."""
    dim = math.prod(posed.inputs.dims)
    if posed.graph.postselections or posed.graph.by_sample:
        return posed
    if all(term.sum_of_squares for term in posed.terms) and dim <= _WIDEST and len(posed.sample_weights) > dim**2:
        return _least_squares(posed, dim)
    return posed


def _least_squares(posed: Posed, dim: int) -> Posed:
    """Least squares in the input's d² real entries needs only d² samples: the rows of R, where those entries are QR.

    The new inputs are Hermitian matrices, not states. The offset is the part of the cost that no network can remove.
    """
    rho, roots = posed.inputs.rho, np.sqrt(posed.sample_weights)[:, None]
    basis, triangle = np.linalg.qr((rho.real + rho.imag).reshape(len(rho), -1) * roots)
    squares = triangle.reshape(-1, dim, dim) * dim
    matrices = (squares + squares.swapaxes(1, 2) + 1j * (squares - squares.swapaxes(1, 2))) / 2
    terms, offset = [], 0.0
    for term in cast(Sequence[Distance], posed.terms):
        desired = term.desired * roots
        reachable = basis.T @ desired
        offset += term.weight * float(((desired - basis @ reachable) ** 2).sum(0) @ term.scales)
        terms.append(replace(term, desired=reachable * dim))
    return Posed(posed.graph, States(posed.inputs.dims, [matrices]), equal_weights(dim**2), terms, offset)
