"""The circuit of a model that is placed on a device: its native gates as they are, on their physical qubits."""

import itertools
from collections.abc import Sequence

from qneuron.circuits.allocation import BitAllocator
from qneuron.circuits.circuit import Circuit, OpInstructions
from qneuron.circuits.dilation import accepted_outcomes
from qneuron.circuits.gate import StandardGate, euler_angles, matrix_of, same_but_for_phase
from qneuron.circuits.instructions import (
    Acceptance,
    Conditional,
    Instruction,
    KrausChannel,
    OpaqueGate,
    QubitReset,
)
from qneuron.circuits.multiplexor import Multiplexor, Qubits
from qneuron.circuits.synthesis import prepare, purification
from qneuron.circuits.unitaries import unitary_steps
from qneuron.errors import QneuronError
from qneuron.network import actions
from qneuron.network.checks import place
from qneuron.network.graph import WireGraph
from qneuron.network.op import Op
from qneuron.network.unitaries import Gate, Rotation
from qneuron.quantum.states import States
from qneuron.tasks.model import Model


class PlacedWriter:
    """Nothing is merged, renamed or measured twice, so the device's noise is the one that the model predicts."""

    def __init__(self, model: Model, graph: WireGraph, protocol_only: bool) -> None:
        assert model.placement is not None
        self._model, self._placement, self._graph, self._protocol_only = model, model.placement, graph, protocol_only
        self._steps: list[Instruction] = []
        self._states: list[tuple[States, Qubits]] = []
        self._bits = BitAllocator(self._steps)
        self._records: dict[str, int] = {}
        self._extra = itertools.count(self._placement.qubits)
        self._inputs = {wire: self._qubits([wire]) for wire in graph.inputs}
        self._given: list[States] = []

    def circuit(self, measure: bool) -> Circuit:
        """The circuit, which ends by measuring the outputs if `measure`."""
        graph, parts, own_noise = self._graph, list[OpInstructions](), set(self._placement.noise)
        for index, op in enumerate(self._model.network.ops):
            for time in () if index in own_noise else range(graph.time_of(index), graph.time_of(index + 1)):
                self._write(op, time, place(index, op))
            if self._steps and parts and (joined := _joined(parts[-1].steps[-1], self._steps[0])):
                parts[-1] = parts[-1]._replace(steps=(*parts[-1].steps[:-1], joined))
                del self._steps[0]
            if self._steps:
                parts.append(OpInstructions(None, place(index, op), tuple(self._steps), tuple(self._states)))
            self._steps.clear()
            self._states.clear()
        readout = self._bits.new_register(self._qubits(graph.outputs)) if measure else range(0)
        if measure:
            parts.append(OpInstructions(None, "outputs", tuple(self._steps), ()))
        outputs = {wire: self._qubits([wire]) for wire in graph.outputs}
        registers, qubits = self._bits.registers(readout), next(self._extra)
        return Circuit(self._model, graph, qubits, registers, self._inputs, outputs, tuple(parts), tuple(self._given))

    def _write(self, op: Op, time: int, where: str) -> None:
        action = self._graph.actions[time]
        if isinstance(action, actions.MeasureAction):
            if action.accept is not None:
                outcomes = accepted_outcomes(action, [2] * len(action.wires)).tolist()
                bits = tuple(self._records[wire] for wire in action.touched)
                self._steps.append(Acceptance(bits, tuple("".join(map(str, digits)) for digits in outcomes)))
            return
        if action.wires[0] not in self._placement.wires and len(action.controls) == 1:
            (qubit,) = self._qubits(action.controls)
            self._bits.measure(qubit)
            self._records[action.wires[0]] = self._bits.of.pop(qubit)
            return
        steps, qubits = list[Instruction](), self._qubits(action.controls + action.wires)
        match action:
            case actions.UnitaryAction() | actions.RotationAction():
                unitary = Multiplexor(action.stack(), self._qubits(action.controls), self._qubits(action.wires))
                steps += self._native(op, unitary) or unitary_steps(unitary, (), (), self._bits, where)
            case actions.ChannelAction():
                steps.append(KrausChannel(action.kraus, qubits, where))
            case actions.CaseAction(slot=str(name)):
                steps.append(OpaqueGate(name, qubits, action.inverse, action.conjugate))
            case actions.PrepareAction():
                steps += self._prepare(action, time)
            case actions.DiscardAction() if not self._graph.is_fresh(action.wires[0], time):
                steps += map(QubitReset, qubits)
        self._steps.extend(self._conditional(steps, action.when) if action.when and steps else steps)

    def _native(self, op: Op, unitary: Multiplexor) -> list[Instruction]:
        """The one native gate that an op is, or nothing."""
        native, qubits = self._placement.gates, unitary.qubits
        if isinstance(op, Rotation) and op.angle is not None and f"r{op.axis}" in native:
            return [StandardGate(f"r{op.axis}", qubits, (-op.angle if op.inverse else op.angle,))]
        if isinstance(op, Gate) and op.gate is not None and op.gate in native:
            return [StandardGate(op.gate, qubits)]
        if len(qubits) == 2 and "ecr" in native and same_but_for_phase(unitary.matrix, matrix_of("ecr")):
            return [StandardGate("ecr", qubits)]
        names = [name for name in ("u", "u3") if name in native and len(qubits) == 1]
        return [StandardGate(name, qubits, euler_angles(unitary.matrix)) for name in names]

    def _prepare(self, action: actions.PrepareAction, time: int) -> Sequence[Instruction]:
        """A given state comes from outside the device. What it needs of further qubits lies past the device's own."""
        qubits = self._qubits(action.wires)
        if not self._protocol_only:
            ket = purification(action.state)
            extra = tuple(itertools.islice(self._extra, len(ket).bit_length() - 1 - len(qubits)))
            if action.when is None:
                self._states.append((action.state, qubits))
            return prepare(ket, qubits + extra)
        self._given.append(action.state)
        swaps = []
        for wire, qubit in zip(action.wires, qubits, strict=True):
            source = qubit if self._graph.previous(wire, time) is None and not action.when else next(self._extra)
            while wire in self._inputs:
                wire += "'"
            self._inputs[wire] = (source,)
            if source != qubit:
                swaps.append(StandardGate("swap", (source, qubit)))
        return swaps

    def _conditional(self, steps: list[Instruction], when: actions.Condition) -> list[Instruction]:
        """A conditional on a register if the bits make one, and otherwise one on each bit, inside one another."""
        bits = [self._records[wire] for wire in when.wires]
        if register := self._bits.group(bits):
            values = when.values @ [1 << register.index(bit) for bit in bits]
            return [Conditional(register, int(value), tuple(steps)) for value in values]
        nested: list[Instruction] = []
        for values in when.values.tolist():
            body = tuple(steps)
            for bit, value in zip(bits, values, strict=True):
                body = (Conditional(range(bit, bit + 1), value, body),)
            nested += body
        return nested

    def _qubits(self, wires: Sequence[str]) -> Qubits:
        if unplaced := [wire for wire in wires if wire not in self._placement.wires]:
            raise QneuronError(f"the wire {unplaced[0]!r} is on no qubit of the device. Run simplify --hardware again.")
        return tuple(self._placement.wires[wire] for wire in wires)


def _joined(first: Instruction, second: Instruction) -> Conditional | None:
    """Two conditionals with the same test as one."""
    if not isinstance(first, Conditional) or not isinstance(second, Conditional):
        return None
    alike = (first.bits, first.value) == (second.bits, second.value)
    return Conditional(first.bits, first.value, first.body + second.body) if alike else None
