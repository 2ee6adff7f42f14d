"""A wire graph on qubits alone, in which every isometry has become a unitary.

A classical wire of dimension d is held in binary on ⌈log₂ d⌉ qubits, the most significant first. An isometry gives the
qubits of the wires that it consumes to the wires that it makes, and takes new ones only where those are too few.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from qneuron import limits
from qneuron.circuits.dilation import is_hidden, operation, qubits_for
from qneuron.errors import QneuronError
from qneuron.network import actions
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array, complete
from qneuron.quantum.states import States


class EncodedGraph(NamedTuple):
    """A graph of qubits with the same ops as its source, and the qubits of each input and output of the source."""

    graph: WireGraph
    inputs: dict[str, tuple[str, ...]]
    outputs: dict[str, tuple[str, ...]]


def on_qubits(graph: WireGraph) -> EncodedGraph:
    """The same map on qubits, without isometries."""
    if set(graph.dims.values()) <= {2} and not any(isinstance(each, actions.IsometryAction) for each in graph.actions):
        return EncodedGraph(graph, {wire: (wire,) for wire in graph.inputs}, {wire: (wire,) for wire in graph.outputs})
    return _Encoder(graph).encoded()


def refuse_qudits(graph: WireGraph, wires: Iterable[str]) -> None:
    """Refuse any of these wires that is not a qubit, a carrier of classical values, or a memory of whole qubits."""
    for wire in wires:
        if graph.dims[wire] != 2 and not _is_message(graph, wire) and not _is_memory(graph, wire):
            raise QneuronError(
                f"a circuit holds only qubits and classical values, and {wire!r} has {graph.dims[wire]} levels and "
                "holds a quantum state. Export the matrices, to npz, or as optics."
            )


def _is_message(graph: WireGraph, wire: str) -> bool:
    """Whether a wire is measured or only ever a control, and gives out no quantum state."""
    if wire in graph.outputs and graph.content(wire, graph.end) == "quantum":
        return False
    time, changed = 0, False
    while not graph.is_classical(wire, time):
        if (index := graph.following(wire, time)) is None:
            return not changed
        time, changed = index + 1, changed or wire in graph.actions[index].wires
    return True


def _is_memory(graph: WireGraph, wire: str) -> bool:
    """Whether a wire of 2ᵏ levels only passes a state between channels, filters and measurements."""
    dim, time = graph.dims[wire], 0
    while (index := graph.following(wire, time)) is not None:
        if not isinstance(graph.actions[index], actions.IsometryAction | actions.DiscardAction):
            return False
        time = index + 1
    return dim == 1 << qubits_for(dim) and wire not in graph.inputs + graph.outputs


def codes(dims: Sequence[int]) -> Array:
    """For each basis state of some wires, the basis state of their qubits that stands for it.

    >>> codes([2, 3]).tolist()
    [0, 1, 2, 4, 5, 6]
    """
    return reduce(lambda high, dim: np.add.outer(high << qubits_for(dim), range(dim)).ravel(), dims, np.zeros(1, int))


def encoded_states(states: States) -> States:
    """The same states on qubits."""
    factors = []
    for factor, span in zip(states.factors, states.spans, strict=True):
        dims = states.dims[span.start : span.stop]
        padded = np.zeros((len(factor), *[_padded_dim(dims)] * (factor.ndim - 1)), factor.dtype)
        padded[np.ix_(np.arange(len(factor)), *[codes(dims)] * (factor.ndim - 1))] = factor
        factors.append(padded)
    return States([2] * sum(map(qubits_for, states.dims)), factors)


def _padded_dim(dims: Iterable[int]) -> int:
    return 1 << sum(map(qubits_for, dims))


def _identities(count: int, dim: int) -> Array:
    limits.require_at_most(dim, limits.MATRIX_DIM, "rows in an op's unitary on qubits", "Lower its rank, or split it.")
    limits.require_memory(64 * count * dim**2, "an op's unitary on qubits", "Use fewer controls.")
    return np.tile(np.eye(dim, dtype=complex), (count, 1, 1))


class _Encoder:
    def __init__(self, graph: WireGraph) -> None:
        self._graph = graph
        self._made: dict[str, None] = {}
        self._held: dict[str, tuple[str, ...]] = {}
        """The qubits of each wire."""
        self._spent: dict[str, tuple[str, ...]] = {}
        """The qubits that a consumed wire left in an environment. They are reset if the wire is used again."""
        self._actions: list[actions.Action] = []

    def encoded(self) -> EncodedGraph:
        graph, op_actions = self._graph, []
        inputs = {wire: self._qubits([wire]) for wire in graph.inputs}
        for op in range(len(graph.op_actions)):
            self._actions = []
            for time in range(graph.time_of(op), graph.time_of(op + 1)):
                self._encode(time)
            op_actions.append(self._actions)
        outputs = {wire: self._qubits([wire]) for wire in graph.outputs}
        first, last = ([qubit for qubits in ends.values() for qubit in qubits] for ends in (inputs, outputs))
        classical = [qubit for wire in graph.classical_inputs for qubit in inputs[wire]]
        encoded = WireGraph(first, last, op_actions, dict.fromkeys(self._made, 2), None, classical)
        return EncodedGraph(encoded, inputs, outputs)

    def _encode(self, time: int) -> None:
        graph, action = self._graph, self._graph.actions[time]
        if isinstance(action, actions.IsometryAction):
            self._dilate(time)
            return
        wires = action.wires
        if isinstance(action, actions.DiscardAction):
            wires = tuple(wire for wire in wires if wire in self._held)
        if not wires or is_hidden(graph, action):
            return
        dims, values, when = graph.dims_of(wires), graph.dims_of(action.controls), self._condition(action.when)
        action = replace(action, wires=self._qubits(wires), controls=self._qubits(action.controls), when=when)
        self._actions.append(action if set(dims + values) == {2} else _padded(action, dims, values))

    def _condition(self, when: actions.Condition | None) -> actions.Condition | None:
        if when is None:
            return None
        qubits = self._qubits(when.wires)
        mask = np.zeros(1 << len(qubits), bool)
        mask[codes(when.mask.shape)] = when.mask.ravel()
        return actions.Condition(qubits, mask.reshape([2] * len(qubits)))

    def _dilate(self, time: int) -> None:
        graph, action = self._graph, self._graph.actions[time]
        takes, gives, accepted, rejected = operation(graph, time)
        when, controls, taken = self._condition(action.when), self._qubits(action.controls), self._qubits(takes)
        consumed = [wire for wire in takes if wire not in gives]
        if when:  # Where the condition fails, every wire that is still needed must be where it was, and as it was.
            self._qubits(gives)
            consumed = [wire for wire in consumed if not graph.is_live(wire, time + 1)]
        released = {wire: self._held.pop(wire) for wire in consumed}
        free = [qubit for qubits in released.values() for qubit in qubits]
        if not when:
            free += [qubit for wire in gives if wire not in takes for qubit in self._held.pop(wire, ())]

        def take(name: str, count: int) -> tuple[str, ...]:
            return tuple(free.pop(0) if free else self._new(name) for _ in range(count))

        for wire in gives:
            if wire not in self._held:
                self._held[wire] = take(wire, qubits_for(graph.dims[wire]))
        given = self._qubits(gives)
        environment = take("environment", qubits_for(accepted.shape[1]))
        rows = 1 << len(environment + given)
        flags = take("flag", qubits_for(rows + rejected.shape[1]) - len(environment + given))
        ends = (*(qubit for qubit in taken if qubit not in flags + environment + given), *flags, *environment, *given)
        self._spent |= {wire: qubits for wire, qubits in released.items() if set(qubits).isdisjoint(given)}

        starts = (*(qubit for qubit in ends if qubit not in taken), *taken)
        stack = _identities(1 << len(controls), 1 << len(starts))
        columns = codes(graph.dims_of(takes))
        isometry = np.zeros((len(accepted), 1 << len(starts), len(columns)), complex)
        for number, operators in enumerate(accepted.swapaxes(0, 1)):
            isometry[:, (number << len(given)) + codes(graph.dims_of(gives))] = operators
        isometry[:, rows : rows + rejected.shape[1]] = rejected
        axes = [1 + ends.index(qubit) for qubit in starts]
        isometry = isometry.reshape(len(accepted), *[2] * len(ends), -1).transpose(0, *axes, -1).reshape(isometry.shape)
        stack[codes(graph.dims_of(action.controls))] = complete(isometry, columns)
        if starts:
            self._actions.append(actions.UnitaryAction(starts, controls, action.name, when, matrix=stack))
        if flags:
            self._actions.append(actions.MeasureAction(flags, when=when, accept=np.zeros((1, len(flags)), int)))

    def _qubits(self, wires: Sequence[str]) -> tuple[str, ...]:
        for wire in wires:
            if wire not in self._held and wire in self._spent:
                self._held[wire] = self._spent.pop(wire)
                self._actions.append(actions.DiscardAction(self._held[wire]))
            elif wire not in self._held:
                self._held[wire] = tuple(self._new(wire) for _ in range(qubits_for(self._graph.dims[wire])))
        return tuple(qubit for wire in wires for qubit in self._held[wire])

    def _new(self, wire: str) -> str:
        """A new qubit, named after the wire that it first holds."""
        name = wire if wire in self._graph.dims and wire not in self._made else f"{wire}.{len(self._made)}"
        while name in self._made or (name != wire and name in self._graph.dims):
            name += "'"
        self._made[name] = None
        return name


def _padded(action: actions.Action, dims: Sequence[int], values: Sequence[int]) -> actions.Action:
    """An action whose wires have become qubits. It leaves alone the basis states that stand for no value."""
    levels = codes(dims)
    match action:
        case actions.UnitaryAction():
            stack = _identities(_padded_dim(values), _padded_dim(dims))
            stack[np.ix_(codes(values), levels, levels)] = action.matrix
            return replace(action, matrix=stack)
        case actions.ChannelAction():
            kraus = _identities(len(action.kraus), _padded_dim(dims))
            kraus[1:] = 0
            kraus[np.ix_(np.arange(len(kraus)), levels, levels)] = action.kraus
            return replace(action, kraus=kraus)
        case actions.CaseAction():
            raise QneuronError(
                f"the slot {action.slot!r} is not on qubits, so it is no gate. Pick a case, with --case."
            )
        case actions.PrepareAction():
            return replace(action, state=encoded_states(action.state))
        case actions.MeasureAction(accept=accept) if accept is not None:
            outcomes = levels[np.ravel_multi_index(tuple(accept.T), dims)]
            return replace(action, accept=outcomes[:, None] >> np.arange(len(action.wires))[::-1] & 1)
    return action
