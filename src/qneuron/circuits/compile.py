"""From a network's actions to a circuit."""

import itertools
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from msgspec.structs import replace

from qneuron import limits
from qneuron.circuits import rus
from qneuron.circuits.allocation import BitAllocator, QubitAllocator
from qneuron.circuits.circuit import Circuit, OpInstructions
from qneuron.circuits.dilation import accepted_outcomes, conditioned_stack, qubits_for, selected_on_zero
from qneuron.circuits.encoding import on_qubits, refuse_qudits
from qneuron.circuits.instructions import (
    Acceptance,
    Conditional,
    Instruction,
    KrausChannel,
    Measurement,
    OpaqueGate,
    QubitReset,
    UnitaryBlock,
    changed,
    walk,
)
from qneuron.circuits.multiplexor import Multiplexor, Qubits
from qneuron.circuits.placed import PlacedWriter
from qneuron.circuits.synthesis import prepare, purification
from qneuron.circuits.unitaries import rotation_gates, unitary_steps
from qneuron.engine.channels import unused_name
from qneuron.errors import QneuronError, at
from qneuron.network import actions, checks
from qneuron.network.graph import WireGraph
from qneuron.network.noise import Noise
from qneuron.network.rus import RUS
from qneuron.quantum.states import States
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import Subject, model_of

STEPS = 2_000_000
"""The most instructions in the written circuits of a network's rus neurons."""


class CircuitOptions(TypedDict, total=False):
    """The keywords of `to_circuit`, which every exporter of circuits takes."""

    measure: bool
    reuse: bool
    flat: bool
    noise: bool
    protocol_only: bool
    case: int | None


def to_circuit(
    model: Subject,
    *,
    measure: bool = False,
    reuse: bool = False,
    flat: bool = False,
    noise: bool = True,
    protocol_only: bool = False,
    case: int | None = None,
) -> Circuit:
    """A model as gates, measurements, conditionals and loops on numbered qubits.

    Args:
        model: A fit, a model or its file; or a task or a network whose ops all have values.
        measure: End by measuring the outputs.
        reuse: Reset the qubit of a discarded wire, and give it to a later one.
        flat: Give every rus neuron one post-selected attempt in place of its loops. That is another model, which is
            `circuit.model`.
        noise: Whether to include the noise ops.
        protocol_only: Make the wires of every `prepare` op further inputs, in place of preparing their states.
        case: Fill the slots and set the parameters as in this case of the data, counted from 0. Otherwise each slot is
            an opaque gate.

    >>> from qneuron import RUS, Network
    >>> circuit = to_circuit(Network(["x"], ["y"], [RUS(["x", "y"], depth=2, weights=[0.4], bias=0.2)]))
    >>> circuit.qubits, round(circuit.effort("1").attempts, 3)
    (4, 5.014)
    """
    model = model_of(model) if case is None else in_case(model_of(model), case)
    model = _flattened(model) if flat else model
    graph, given = model.network.graph, list[States]()
    check_encodable(model)
    size = sum(rus.written_size(action) for action in graph.actions if isinstance(action, actions.RUSAction))
    limits.require_at_most(size, STEPS, "steps in the rus neurons' circuits", "Lower the depth, or use fewer neurons.")
    own_noise = set(model.placement.noise if model.placement else ())
    ops = () if noise else enumerate(model.network.ops)
    omitted = {index: checks.place(index, op) for index, op in ops if isinstance(op, Noise) and index not in own_noise}
    if omitted:
        graph = graph.with_actions([[] if index in omitted else own for index, own in enumerate(graph.op_actions)])
    if model.placement:
        if reuse:
            raise QneuronError(f"the model is placed on the qubits of {model.placement.device}. Leave out reuse.")
        return replace(PlacedWriter(model, graph, protocol_only).circuit(measure), omitted=tuple(omitted.values()))
    if protocol_only:
        graph, given = _with_given_states_as_inputs(graph)
    circuit = _CircuitWriter(model, graph, reuse).circuit(measure)
    return replace(circuit, given=tuple(given), omitted=tuple(omitted.values()))


def in_case(model: Model, case: int) -> Model:
    """A model in one of the cases of its data."""
    if model.task.data.cases is None:
        raise QneuronError("the task has no [data.cases] to pick from. Leave out the case.")
    return model.case(case)


def check_encodable(model: Model) -> None:
    """Refuse a model that has a quantum wire of more than two levels."""
    network, task = model.network, model.task
    graph = network.graph
    if task.data.inputs is not None and set(network.dims_of(network.inputs)) - {2}:
        graph = graph.with_classical_inputs(task.classical_inputs)
    refuse_qudits(graph, network.wires)


def _flattened(model: Model) -> Model:
    network = model.network
    ops = tuple(op.replace(max_attempts=1) if isinstance(op, RUS) and op.depth else op for op in network.ops)
    return model if ops == network.ops else Model(model.task.with_network(network.replace(ops=ops)))


def _with_given_states_as_inputs(graph: WireGraph) -> tuple[WireGraph, list[States]]:
    """The graph without its preparations, and their states. A refilled wire takes its state from a new input."""
    inputs, dims, given = list(graph.inputs), dict(graph.dims), []
    op_actions: list[list[actions.Action]] = [[] for _ in graph.op_actions]
    for time, action in enumerate(graph.actions):
        listed = op_actions[graph.op_at(time)]
        if not isinstance(action, actions.PrepareAction):
            listed.append(action)
            continue
        given.append(action.state)
        for wire in action.wires:
            if graph.previous(wire, time) is None and action.when is None:
                inputs.append(wire)
                continue
            source = unused_name(wire, graph)
            while source in dims:
                source += "'"
            inputs.append(source)
            dims[source] = dims[wire]
            move = actions.IsometryAction(
                (source, wire), takes=(source,), gives=(wire,), matrix=np.eye(dims[wire])[None]
            )
            listed.append(move.conditioned(action.when))
    return WireGraph(inputs, graph.outputs, op_actions, dict.fromkeys(inputs, 0) | dims, hidden=graph.hidden), given


class _CircuitWriter:
    """Goes through a graph's actions on qubits. The graph says which wires are fresh, classical or still needed."""

    def __init__(self, model: Model, graph: WireGraph, reuse: bool) -> None:
        self._model, self._source, self._reuse = model, graph, reuse
        self._graph, self._inputs, self._outputs = on_qubits(graph)
        self._steps: list[Instruction] = []
        self._qubits = QubitAllocator(self._graph.inputs if reuse else list(self._graph.dims), self._steps)
        self._states: list[tuple[States, tuple[int, ...]]] = []
        self._bits = BitAllocator(self._steps)

    def circuit(self, measure: bool) -> Circuit:
        graph, parts = self._graph, []
        inputs = self._numbered(self._inputs)
        self._release(graph.inputs, 0)
        for number, op in enumerate(self._model.network.ops):
            for time in range(graph.time_of(number), graph.time_of(number + 1)):
                self._write(time, checks.place(number, op))
                self._release(graph.actions[time].touched, time + 1)
            parts.append(self._part(op.name, checks.place(number, op)))
        outputs = self._numbered(self._outputs)
        readout = self._bits.new_register(self._qubits.numbers(graph.outputs)) if measure else range(0)
        parts.append(self._part(None, "outputs"))
        return Circuit(
            model=self._model,
            graph=self._source,
            qubits=self._qubits.count,
            registers=self._bits.registers(readout),
            input_wires=self._as_stated(inputs),
            output_wires=outputs,
            parts=tuple(part for part in parts if part.steps),
        )

    def _numbered(self, wires: dict[str, tuple[str, ...]]) -> dict[str, tuple[int, ...]]:
        return {wire: self._qubits.numbers(qubits) for wire, qubits in wires.items()}

    def _as_stated(self, inputs: dict[str, Qubits]) -> dict[str, Qubits]:
        """The inputs under the user's names. In a simplified model, a qubit is named after the output that it gives."""
        if self._model.origin is None:
            return inputs
        names = dict(zip(self._model.network.inputs, self._model.origin.network.inputs, strict=False))
        renamed = {names.get(wire, wire): qubits for wire, qubits in inputs.items()}
        return renamed if len(renamed) == len(inputs) else inputs

    def _part(self, name: str | None, place: str) -> OpInstructions:
        part = OpInstructions(name, place, tuple(self._steps), tuple(self._states))
        self._states.clear()
        self._steps.clear()
        return part

    def _write(self, time: int, place: str) -> None:
        graph, action = self._graph, self._graph.actions[time]
        controls, targets = self._qubits.numbers(action.controls), self._qubits.numbers(action.wires)
        tested = self._qubits.numbers(action.when.wires if action.when else ())
        self._bits.measure_once(tested)
        fresh = self._qubits.numbers(wire for wire in action.touched if graph.is_fresh(wire, time))
        classical = self._qubits.numbers(wire for wire in action.touched if graph.is_classical(wire, time))
        measured = {qubit for qubit in controls + targets if qubit in classical or qubit in self._bits.of}
        when = action.when
        steps: list[Instruction]
        match action:
            case actions.RotationAction(angle=float(angle)) if not measured:
                steps = [*rotation_gates(action.axis, -angle if action.inverse else angle, targets)]
            case actions.UnitaryAction() | actions.RotationAction():
                unitary = Multiplexor(action.stack(), controls, targets)
                if when and measured:  # One conditional tests all the bits, since devices allow none inside another.
                    unitary = Multiplexor(conditioned_stack(unitary.stack, when), tested + controls, targets)
                    measured, when = measured.union(tested), None
                steps = unitary_steps(unitary, fresh, measured, self._bits, place)
                if len(steps) == 1 and isinstance(block := steps[0], UnitaryBlock):
                    selected = self._qubits.numbers(selected_on_zero(graph, action.wires, time + 1))
                    steps = [replace(block, selected=frozenset(selected).intersection(block.unitary.targets))]
            case actions.RUSAction():
                self._bits.measure_once(qubit for qubit in controls if qubit in measured)
                ancillas = [self._qubits.take() for _ in range(action.depth)]
                neuron = rus.NeuronWriter(action, controls, ancillas, self._bits)
                steps = neuron.rotate(action.depth, targets[0], -1 if action.inverse else 1)
                self._qubits.give_back(ancillas, clean=True)
            case actions.ChannelAction():
                steps = [KrausChannel(action.kraus, targets, place)]
            case actions.CaseAction(slot=str(name)):
                steps = [OpaqueGate(name, targets, action.inverse, action.conjugate)]
            case actions.PrepareAction():
                with at(place):
                    steps = self._prepare(action.state, targets)
                if not when:
                    self._states.append((action.state, targets))
            case actions.MeasureAction():
                self._measure(action, targets, tested, measured.union(fresh))
                return
            case actions.DiscardAction():
                steps = [QubitReset(qubit) for qubit in targets if qubit not in fresh]
            case _:
                raise QneuronError(
                    f"{place}: it stands for a map on too many wires to be written as gates. "
                    "For a circuit, compress with --cnots or --widest."
                )
        self._steps.extend(self._conditional(steps, when, tested) if when else steps)
        for qubit in self._bits.of.keys() & targets:
            if any(qubit in changed(step) for step in walk(steps)):
                del self._bits.of[qubit]

    def _conditional(self, steps: list[Instruction], when: actions.Condition, tested: Qubits) -> list[Instruction]:
        """Instructions under a condition: once for each value of the `tested` qubits that passes it."""
        if not steps:
            return []
        register = self._bits.register(tested)
        worth = [1 << register.index(self._bits.of[qubit]) for qubit in tested]
        return [Conditional(register, int(value), tuple(steps)) for value in sorted(when.values @ worth)]

    def _prepare(self, state: States, qubits: tuple[int, ...]) -> list[Instruction]:
        """A mixed state is purified on extra qubits, which are then discarded."""
        ket = purification(state)
        extra = tuple(self._qubits.take() for _ in range(qubits_for(len(ket)) - len(qubits)))
        if self._reuse:
            self._qubits.give_back(extra, clean=False)
        return [*prepare(ket, qubits + extra)]

    def _measure(self, action: actions.MeasureAction, qubits: Qubits, tested: Qubits, classical: set[int]) -> None:
        """Under a condition, only the qubits that are not yet `classical` need a conditional measurement."""
        when, accept = action.when, action.accept
        pending = {qubit: self._bits.take() for qubit in qubits if when and qubit not in classical}
        self._bits.measure_once(qubit for qubit in qubits if qubit not in pending)
        if when:
            self._steps.extend(self._conditional([*itertools.starmap(Measurement, pending.items())], when, tested))
        if accept is None or len(accept) == 1 << len(qubits):
            return
        bits = tuple(pending[qubit] if qubit in pending else self._bits.of[qubit] for qubit in tested + qubits)
        outcomes = accepted_outcomes(action, [2] * len(qubits)).tolist()
        self._steps.append(Acceptance(bits, tuple("".join(map(str, digits)) for digits in outcomes)))

    def _release(self, wires: Sequence[str], time: int) -> None:
        """With `reuse`, give back the qubits of the wires that nothing touches from a time on."""
        graph = self._graph
        for wire in wires if self._reuse else ():
            if graph.following(wire, time) is None and not graph.is_live(wire, time):
                qubit = self._qubits.of.pop(wire)
                self._bits.of.pop(qubit, None)
                self._qubits.give_back([qubit], clean=graph.is_fresh(wire, time))
