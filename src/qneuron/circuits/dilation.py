"""Stinespring's dilation: a quantum operation as a unitary on a larger system, with as few ancillas as it needs.

An operation with Kraus operators K_e is the isometry Σ_e K_e ⊗ |e⟩ into an environment that is then ignored. If it may
reject a run, further rows √(1 − Σ K†K) complete the isometry, and a run that ends in them is rejected.
"""

from typing import NamedTuple

import numpy as np

from qneuron.network.actions import IsometryAction
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array, dagger, polar

NEGLIGIBLE = 1e-11
"""A trained Kraus operator with |K|² below this, in the Frobenius norm, is what training left of a zero."""


class Operation(NamedTuple):
    """For each value of some controls, the Kraus operators from the wires `takes` to the wires `gives`.

    `accepted` has the shape (value, operator, output, input), and `rejected` the shape (value, row, input). Stacked,
    they are an isometry for each value.
    """

    takes: tuple[str, ...]
    gives: tuple[str, ...]
    accepted: Array
    rejected: Array


def operation(graph: WireGraph, time: int) -> Operation:
    """The isometry that starts at a time, with the wires that nothing reads afterwards as its environment."""
    action = graph.actions[time]
    assert isinstance(action, IsometryAction)
    gives = tuple(wire for wire in action.gives if graph.is_live(wire, time + 1))
    order = [1 + action.gives.index(wire) for wire in sorted(action.gives, key=gives.__contains__)]
    stack = action.stack()
    values, _, columns = stack.shape
    stack = stack.reshape(values, *graph.dims_of(action.gives), columns).transpose(0, *order, -1)
    kraus = stack.reshape(values, -1, graph.dim(gives), columns)
    if any(graph.content(wire, time) == "quantum" and graph.is_live(wire, time + 1) for wire in action.controls):
        # The environment must not learn the controls' value, so all values share one basis of it.
        joined = fewest_operators(kraus.swapaxes(0, 1)[None])[0]
        kraus = joined.swapaxes(0, 1)
    else:
        kraus = fewest_operators(kraus)
    accepted = kraus.reshape(values, -1, columns)
    rejected = _rejected(accepted) if action.postselects else accepted[:, :0]
    whole = polar(np.concatenate([accepted, rejected], axis=1))
    rows = accepted.shape[1]
    return Operation(action.takes, gives, whole[:, :rows].reshape(kraus.shape), whole[:, rows:])


def fewest_operators(kraus: Array, negligible: float = NEGLIGIBLE) -> Array:
    """The same maps in the fewest Kraus operators, for an array of shape (map, operator, ...).

    >>> fewest_operators(np.array([[np.eye(2), np.eye(2)]]) / 2**0.5).shape
    (1, 1, 2, 2)
    """
    _, norms, operators = np.linalg.svd(kraus.reshape(*kraus.shape[:2], -1), full_matrices=False)
    rank = max(1, int((norms**2 > negligible).sum(1).max()))
    if rank == kraus.shape[1]:
        return kraus
    return (norms[..., None] * operators)[:, :rank].reshape(len(kraus), rank, *kraus.shape[2:])


def qubits_for(dim: int) -> int:
    """The fewest qubits that have this many basis states."""
    return (dim - 1).bit_length()


def _rejected(accepted: Array) -> Array:
    """The fewest rows R with R†R = 1 − Σ K†K."""
    probabilities, vectors = np.linalg.eigh(np.eye(accepted.shape[-1]) - dagger(accepted) @ accepted)
    rank = int((probabilities > NEGLIGIBLE).sum(1).max())
    rows = np.sqrt(probabilities.clip(min=0))[..., None] * dagger(vectors)
    return rows[:, ::-1][:, :rank]
