"""The derivative of a network's output in a parameter φ of its fixed ops, which the Fisher information needs.

One more qubit carries it. Each Kraus operator K that depends on φ becomes K ⊗ I + K′ ⊗ |1⟩⟨0|, so by the product rule
the output has ρ in that qubit's |0⟩⟨0| block, and ρ′ as its expectation of X. The engine then gives exact gradients.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from qneuron import limits
from qneuron.engine.channels import unused_name
from qneuron.engine.readings import Probe, Reading
from qneuron.errors import QneuronError, at
from qneuron.network.actions import (
    Action,
    CaseAction,
    ChannelAction,
    IsometryAction,
    PrepareAction,
    RotationAction,
    UnitaryAction,
)
from qneuron.network.graph import WireGraph
from qneuron.network.op import Dims
from qneuron.quantum.linalg import Array, block_diagonal, dagger, polar
from qneuron.quantum.measures import square_root
from qneuron.quantum.states import States

Shifted = Callable[[str, float], WireGraph]
"""Gives the graph in which a parameter is raised by a step."""
_VALUE, _VALUE_AND_DERIVATIVE = np.array([[1.0, 0.0]]), np.array([[[1.0, 0], [0, 0]], [[0, 1], [1, 0]]])


def with_tangent(graph: WireGraph, parameter: str, shifted: Shifted) -> tuple[WireGraph, str]:
    """The graph with a qubit that carries the derivative in one parameter, and that qubit's name."""
    with at(f"fisher({parameter})"):
        derivatives = _derivatives(lambda step: shifted(parameter, step))
    tangent, actions = unused_name(f"∂{parameter}", graph), list(graph.actions)
    for index, derivative in derivatives.items():
        action = actions[index]
        operators = _padded(_kraus(action, graph.dims), derivative.shape[1])
        # An action that carries another parameter's derivative already has that qubit as its last wire.
        derivative = np.kron(derivative, np.eye(operators.shape[-1] // derivative.shape[-1]))
        kraus = np.kron(operators, np.eye(2)) + np.kron(derivative, [[0, 0], [1, 0]])
        actions[index] = CaseAction((*action.controls, *action.wires, tangent), when=action.when, kraus=kraus)
    return graph.stretch(actions, graph.inputs, graph.outputs, {tangent: 2}), tangent


def probed(reading: Reading, tangents: Mapping[str, str], parameter: str | None) -> Reading:
    """A reading on a graph with these tangent qubits, followed by its derivative in `parameter` if there is one."""
    probes = [Probe((wire,), _VALUE_AND_DERIVATIVE if name == parameter else _VALUE) for name, wire in tangents.items()]
    return replace(reading, probes=(*probes, *reading.probes))


def _derivatives(graph_at: Callable[[float], WireGraph]) -> dict[int, Array]:
    """K′ for each action that depends on the parameter, by Richardson's extrapolation of central differences."""
    centre = graph_at(0.0)

    def changes(step: float) -> dict[int, Array]:
        triples = enumerate(zip(centre.actions, graph_at(step).actions, graph_at(-step).actions, strict=True))
        return {index: _change(*actions, centre.dims) for index, actions in triples if not _same(*actions[1:])}

    step, first = _first_step(changes)
    row, error = [_flat(first, first) / (2 * step)], math.inf
    while len(row) < 8 and error > 1e-13 * np.abs(row[-1]).max():
        step /= 2
        above, row = row, [_flat(changes(step), first) / (2 * step)]
        for order, earlier in enumerate(above, 1):
            row.append(row[-1] + (row[-1] - earlier) / (4**order - 1))
        error = np.abs(row[-1] - above[-1]).max()
    if error > 1e-7 * np.abs(row[-1]).max():
        raise QneuronError("the ops have no derivative at this value of the parameter. Choose one nearby.")
    parts = np.split(row[-1], np.cumsum([change.size for change in first.values()])[:-1])
    return {index: part.reshape(change.shape) for (index, change), part in zip(first.items(), parts, strict=True)}


def _first_step(changes: Callable[[float], dict[int, Array]]) -> tuple[float, dict[int, Array]]:
    """A step that changes the actions by a few hundredths, or less where the parameter's range ends sooner.

    It grows from a tiny one, since the parameter may have any unit, and a long step could span a whole period.
    """
    step, longest, refusal = 1e-20, limits.MAGNITUDE, None
    for _ in range(40):
        try:
            found = changes(step)
        except QneuronError as error:
            step, longest, refusal = step / 16, step / 16, error
            continue
        size = max((float(np.abs(change).max()) for change in found.values()), default=0.0)
        if size and (0.003 < size < 0.1 or (size <= 0.003 and step >= longest)):
            return step, found
        if not size and step >= min(longest, 1e20):
            break
        step = min(step * min(0.03 / (size or 1e-300), 1e6), longest)
    if refusal is not None:
        raise QneuronError(f"the parameter cannot vary both ways from its value: {refusal}")
    raise QneuronError("no fixed op changes with this parameter. Use it in a gate, a state or some noise.")


def _same(first: Any, second: Any) -> bool:
    """Whether two actions, or two of their fields, hold the same values."""
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, Struct):
        return all(map(_same, astuple(first), astuple(second)))
    if isinstance(first, States):
        return all(map(np.array_equal, first.factors, second.factors))
    return bool(np.array_equal(first, second))


def _change(action: Action, ahead: Action, behind: Action, dims: Dims) -> Array:
    """K(φ + h) − K(φ − h), with each set of Kraus operators in the gauge nearest to that of K(φ)."""
    stacks = [_kraus(each, dims) for each in (action, ahead, behind)]
    count, shape = max(stack.shape[1] for stack in stacks), stacks[0].shape[2:]
    middle, *ends = (_padded(stack, count).reshape(len(stack), count, -1) for stack in stacks)
    first, second = (polar(middle @ dagger(end)) @ end for end in ends)
    return (first - second).reshape(-1, count, *shape)


def _kraus(action: Action, dims: Dims) -> Array:
    """An action's Kraus operators on its controls and wires, of shape (sample, operator, d, d)."""
    dim = math.prod(dims[wire] for wire in action.controls + action.wires)
    limits.require_memory(400 * action.samples * dim**2, "the derivative of an op", "Use the parameter in smaller ops.")
    match action:
        case UnitaryAction() | RotationAction():
            return block_diagonal(action.stack())[None, None]
        case IsometryAction():
            takes, gives = (_embedding(wires, action.wires, dims) for wires in (action.takes, action.gives))
            return block_diagonal(gives @ action.stack() @ takes.T)[None, None]
        case ChannelAction():
            return action.kraus[None]
        case CaseAction() if action.kraus is not None:
            return action.kraus
        case PrepareAction():
            state = action.state
            kets = state.kets[:, None] if state.pure else square_root(state.rho).swapaxes(1, 2)
            return kets[..., None] * np.eye(1, dim)
    raise QneuronError("one of the ops that use it has no derivative here. Use it in gates, states and noise only.")


def _embedding(some: Sequence[str], wires: Sequence[str], dims: Dims) -> Array:
    """The isometry from some wires to all of them, which leaves the others in |0⟩."""
    shape = [dims[wire] for wire in wires]
    indices = np.arange(math.prod(shape)).reshape(shape)[tuple(slice(None) if w in some else 0 for w in wires)]
    present = [wire for wire in wires if wire in some]
    return np.eye(math.prod(shape))[:, indices.transpose([present.index(wire) for wire in some]).ravel()]


def _padded(operators: Array, count: int) -> Array:
    """The same channels with `count` Kraus operators, the last of them zero."""
    return np.pad(operators.astype(complex), [(0, 0), (0, count - operators.shape[1]), (0, 0), (0, 0)])


def _flat(changes: Mapping[int, Array], like: Mapping[int, Array]) -> Array:
    return np.concatenate([changes.get(index, 0 * change).ravel() for index, change in like.items()])
