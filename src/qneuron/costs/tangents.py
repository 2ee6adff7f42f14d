"""The derivative of a network's output in a parameter φ of its fixed ops, which the Fisher information needs.

One more qubit carries it. Each Kraus operator K that depends on φ becomes K ⊗ I + K′ ⊗ |1⟩⟨0|, so by the product rule
the output has ρ in that qubit's |0⟩⟨0| block, and ρ′ as its expectation of X. The engine then gives exact gradients.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from qneuron import limits
from qneuron.engine.channels import unused_name
from qneuron.engine.readings import Probe, Reading
from qneuron.errors import QneuronError, at
from qneuron.network.actions import Action, ChannelAction, IsometryAction, PrepareAction, RotationAction, UnitaryAction
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array, dagger, polar
from qneuron.quantum.measures import square_root

Shifted = Callable[[str, float], WireGraph]
"""Gives the graph in which a parameter is raised by a step."""
_VALUE, _VALUE_AND_DERIVATIVE = np.array([[1.0, 0.0]]), np.array([[[1.0, 0], [0, 0]], [[0, 1], [1, 0]]])


class _Kraus(NamedTuple):
    """An action's Kraus operators (operator, value of the controls, output, input), and its wires."""

    operators: Array
    takes: tuple[str, ...]
    gives: tuple[str, ...]


def with_tangent(graph: WireGraph, parameter: str, shifted: Shifted) -> tuple[WireGraph, str]:
    """The graph with a qubit that carries the derivative in one parameter, and that qubit's name."""
    with at(f"fisher({parameter})"):
        derivatives = _derivatives(lambda step: shifted(parameter, step))
    tangent = unused_name(f"∂{parameter}", graph)
    dims, actions = {tangent: 2}, list(graph.actions)
    for index, derivative in derivatives.items():
        action, kraus = actions[index], _kraus(actions[index])
        if kraus is None or kraus.operators.shape[1:] != derivative.shape[1:]:
            raise QneuronError(f"fisher({parameter}) and another Fisher information share an op. Use one for each.")
        operators = _padded(kraus.operators, len(derivative))
        block = np.einsum("kvoi,ab->vkoaib", operators, np.eye(2))
        block[:, :, :, 1, :, 0] = derivative.swapaxes(0, 1)
        environment = (unused_name(f"{tangent} {index}", graph),) if len(operators) > 1 else ()
        dims |= dict.fromkeys(environment, len(operators))
        takes, gives = (*kraus.takes, tangent), (*environment, *kraus.gives, tangent)
        # An inverse isometry is the one action that need not preserve the trace.
        matrix = dagger(block.reshape(len(block), -1, 2 * operators.shape[-1]))
        wires = tuple(dict.fromkeys(takes + gives))
        actions[index] = IsometryAction(wires, action.controls, takes=takes, gives=gives, matrix=matrix, inverse=True)
    return WireGraph(graph.inputs, graph.outputs, [actions], {**graph.dims, **dims}), tangent


def probed(reading: Reading, tangents: Mapping[str, str], parameter: str | None) -> Reading:
    """A reading on a graph with these tangent qubits, followed by its derivative in `parameter` if there is one."""
    probes = [Probe((wire,), _VALUE_AND_DERIVATIVE if name == parameter else _VALUE) for name, wire in tangents.items()]
    return replace(reading, probes=(*probes, *reading.probes))


def _derivatives(graph_at: Callable[[float], WireGraph]) -> dict[int, Array]:
    """K′ for each action that depends on the parameter, by Richardson's extrapolation of central differences."""
    centre = {index: kraus for index, action in enumerate(graph_at(0.0).actions) if (kraus := _kraus(action))}

    def changes(step: float) -> dict[int, Array]:
        ahead, behind = graph_at(step).actions, graph_at(-step).actions
        pairs = ((index, _change(kraus.operators, ahead[index], behind[index])) for index, kraus in centre.items())
        return {index: change for index, change in pairs if change is not None}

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
    """A step that changes the actions by a few hundredths, or less where the parameter's range ends sooner."""
    step, longest, refusal = 0.013, limits.MAGNITUDE, None
    for _ in range(40):
        try:
            found = changes(step)
        except QneuronError as error:
            step, longest, refusal = step / 16, step / 16, error
            continue
        size = max((float(np.abs(change).max()) for change in found.values()), default=0.0)
        if size and (0.003 < size < 0.1 or (size <= 0.003 and step >= longest)):
            return step, found
        if not size and step >= min(longest, 1e3):
            break
        step = min(step * min(0.03 / (size or 1e-300), 1e4), longest)
    if refusal is not None and step < 1e-20:
        raise QneuronError(f"the parameter cannot vary both ways from its value: {refusal}")
    raise QneuronError("no fixed op changes with this parameter. Use it in a gate, a state or some noise.")


def _change(operators: Array, ahead: Action, behind: Action) -> Array | None:
    """K(φ + h) − K(φ − h), in the gauges nearest to that of K(φ), or None if the two actions are the same."""
    first, second = (kraus.operators for action in (ahead, behind) if (kraus := _kraus(action)))
    if np.array_equal(first, second):
        return None
    count = max(len(operators), len(first), len(second))
    middle, *ends = (_padded(each, count).reshape(count, -1) for each in (operators, first, second))
    first, second = (polar(middle @ dagger(end)) @ end for end in ends)
    return (first - second).reshape(count, *operators.shape[1:])


def _kraus(action: Action) -> _Kraus | None:
    """None for an action that is trainable, or has no matrices."""
    if action.name is not None:
        return None
    match action:
        case UnitaryAction() | RotationAction():
            return _Kraus(action.stack()[None], action.wires, action.wires)
        case IsometryAction():
            return _Kraus(action.stack()[None], action.takes, action.gives)
        case ChannelAction() if not action.controls:
            return _Kraus(action.kraus[:, None], action.wires, action.wires)
        case PrepareAction() if not action.controls:
            kets = action.state.kets if action.state.pure else square_root(action.state.rho)[0].T
            return _Kraus(kets[:, None, :, None], (), action.wires)
    return None


def _padded(operators: Array, count: int) -> Array:
    """The same channel with `count` Kraus operators, the last of them zero."""
    return np.concatenate([operators, np.zeros((count - len(operators), *operators.shape[1:]), complex)])


def _flat(changes: Mapping[int, Array], like: Mapping[int, Array]) -> Array:
    return np.concatenate([changes.get(index, 0 * change).ravel() for index, change in like.items()])
