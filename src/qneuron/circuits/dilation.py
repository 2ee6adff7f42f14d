"""Stinespring's dilation: a quantum operation as a unitary on a larger system, with as few ancillas as it needs.

An operation with Kraus operators K_e is the isometry Σ_e K_e ⊗ |e⟩ into an environment that is then ignored. If it may
reject a run, further rows √(1 − Σ K†K) complete the isometry, and a run that ends in them is rejected.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qneuron.network.actions import Action, Condition, IsometryAction, MeasureAction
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
    """The isometry that starts at a time, with the wires that nothing reads afterwards as its environment.

    It includes any post-selection of the op's hidden wires, so the op's other actions on those are to be skipped.
    """
    action = graph.actions[time]
    assert isinstance(action, IsometryAction)
    takes = tuple(wire for wire in action.takes if not graph.is_fresh(wire, time))
    gives = tuple(wire for wire in action.gives if wire not in graph.hidden and graph.is_live(wire, time + 1))
    flags = [wire for wire in action.gives if wire in graph.hidden and _is_postselected(graph, wire, time + 1)]
    stack = action.stack()
    rows = [slice(1 if wire in flags else None) for wire in action.gives]
    columns = [slice(None if wire in takes else 1) for wire in action.takes]
    stack = stack.reshape(len(stack), *graph.dims_of(action.gives + action.takes))[(slice(None), *rows, *columns)]
    stack = stack.reshape(*stack.shape[: 1 + len(rows)], -1)
    order = [1 + action.gives.index(wire) for wire in sorted(action.gives, key=gives.__contains__)]
    kraus = stack.transpose(0, *order, -1).reshape(len(stack), -1, graph.dim(gives), graph.dim(takes))
    # All values of the controls share one basis of the environment, which must not learn their value.
    kraus = fewest_operators(kraus.swapaxes(0, 1)).swapaxes(0, 1)
    accepted = kraus.reshape(len(kraus), -1, graph.dim(takes))
    rejected = rejected_rows(accepted) if flags or action.postselects else accepted[:, :0]
    accepted, rejected = np.split(polar(np.concatenate([accepted, rejected], axis=1)), [accepted.shape[1]], axis=1)
    return Operation(takes, gives, accepted.reshape(kraus.shape), rejected)


def is_hidden(graph: WireGraph, action: Action) -> bool:
    """Whether an action only measures or discards hidden wires, which `operation` has accounted for."""
    return not isinstance(action, IsometryAction) and all(wire in graph.hidden for wire in action.wires)


def fewest_operators(kraus: Array, negligible: float = NEGLIGIBLE) -> Array:
    """The same map in the fewest Kraus operators, which run along the first axis.

    >>> fewest_operators(np.array([np.eye(2), np.eye(2)]) / 2**0.5).shape
    (1, 2, 2)
    """
    _, norms, operators = np.linalg.svd(kraus.reshape(len(kraus), -1), full_matrices=False)
    rank = max(1, np.count_nonzero(norms**2 > negligible))
    return kraus if rank == len(kraus) else (norms[:, None] * operators)[:rank].reshape(rank, *kraus.shape[1:])


def conditioned_stack(stack: Array, when: Condition) -> Array:
    """Unitaries (value, d, d) with a condition's wires as further, leading controls: the identity where it fails."""
    return np.where(when.mask.reshape(-1, 1, 1, 1), stack, np.eye(stack.shape[-1])).reshape(-1, *stack.shape[1:])


def accepted_outcomes(action: MeasureAction, dims: Sequence[int]) -> Array:
    """The values that a post-selection accepts, as rows of digits: those of its condition's wires, then of its own."""
    assert action.accept is not None
    if action.when is None:
        return action.accept
    accepted = np.zeros(dims, bool)
    accepted[tuple(action.accept.T)] = True
    return np.argwhere(np.logical_or.outer(~action.when.mask, accepted))


def selected_on_zero(graph: WireGraph, wires: Sequence[str], time: int) -> list[str]:
    """Those of some wires whose next action, from a time on, rejects every run in which they are not 0."""
    selected = []
    for wire in wires:
        index = graph.following(wire, time)
        action = None if index is None else graph.actions[index]
        if isinstance(action, MeasureAction) and action.when is None and action.accept is not None:
            selected += [] if action.accept[:, action.wires.index(wire)].any() else [wire]
    return selected


def qubits_for(dim: int) -> int:
    """The fewest qubits that have this many basis states."""
    return (dim - 1).bit_length()


def _is_postselected(graph: WireGraph, wire: str, time: int) -> bool:
    return (index := graph.following(wire, time)) is not None and graph.actions[index].postselects


def rejected_rows(accepted: Array) -> Array:
    """The fewest rows R with R†R = 1 − Σ K†K, from the largest down, for each of a stack of operators K."""
    probabilities, vectors = np.linalg.eigh(np.eye(accepted.shape[-1]) - dagger(accepted) @ accepted)
    rank = int((probabilities > NEGLIGIBLE).sum(1).max())
    rows = np.sqrt(probabilities.clip(min=0))[..., None] * dagger(vectors)
    return rows[:, ::-1][:, :rank]
