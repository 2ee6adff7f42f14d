"""From a network's actions to a circuit."""

import itertools
from collections.abc import Sequence

import numpy as np

from qneuron import limits
from qneuron.circuits import rus
from qneuron.circuits.circuit import Circuit, Part
from qneuron.circuits.gate import TINY
from qneuron.circuits.multiplexor import Multiplexor
from qneuron.circuits.steps import Channel, Keep, Reset, Step, changed, walk
from qneuron.circuits.stores import Bits, Qubits
from qneuron.circuits.synthesis import prepare
from qneuron.circuits.unitaries import rotation_gates, unitary_steps
from qneuron.errors import QneuronError, at
from qneuron.network import actions, checks
from qneuron.network.network import Network
from qneuron.network.rus import RUS
from qneuron.tasks.model import Model
from qneuron.tasks.task import Task

STEPS = 2_000_000
"""The most steps in the written circuits of a network's rus neurons."""


def to_circuit(model: Model | Network, *, measure: bool = False, reuse: bool = False, flat: bool = False) -> Circuit:
    """A model as gates, measurements, conditionals and loops on numbered qubits.

    `measure` ends it by measuring the outputs. `reuse` resets the qubit of a discarded wire for a later one. `flat`
    gives every rus neuron one post-selected attempt in place of its loops: that is another model, `circuit.model`.

    >>> from qneuron import RUS
    >>> circuit = to_circuit(Network(["x"], ["y"], [RUS(["x", "y"], depth=2, weights=[0.4], bias=0.2)]))
    >>> circuit.qubits, round(circuit.effort("1").attempts, 3)
    (4, 5.014)
    """
    if isinstance(model, Network | Task):
        model = Model(model if isinstance(model, Task) else Task(model))
    if not isinstance(model, Model):
        raise QneuronError(f"a circuit is made from a model, not from {model!r:.60}. A fit's model is fit.model.")
    model = _flattened(model) if flat else model
    network = model.network
    for wire, dim in network.wires.items():
        if dim != 2:
            raise QneuronError(
                f"a circuit holds only qubits, and {wire!r} has {dim} levels. Export the matrices, to npz."
            )
    size = sum(rus.written_size(action) for action in network.graph.actions if isinstance(action, actions.RUSAction))
    limits.require_at_most(size, STEPS, "steps in the rus neurons' circuits", "Lower the depth, or use fewer neurons.")
    return _Writer(model, reuse).circuit(measure)


def _flattened(model: Model) -> Model:
    network = model.network
    ops = tuple(op.replace(max_attempts=1) if isinstance(op, RUS) and op.depth else op for op in network.ops)
    return model if ops == network.ops else Model(model.task.with_network(network.replace(ops=ops)))


class _Writer:
    def __init__(self, model: Model, reuse: bool) -> None:
        self._model, self._network, self._reuse = model, model.network, reuse
        self._steps: list[Step] = []
        self._qubits = Qubits(self._network.inputs if reuse else list(self._network.wires), self._steps)
        self._bits = Bits(self._steps)
        self._time = 0
        self._last = {
            wire: time for time, act in enumerate(self._network.graph.actions) for wire in act.controls + act.wires
        }

    def circuit(self, measure: bool) -> Circuit:
        network, parts, times = self._network, [], itertools.count()
        self._retire(network.inputs, -1)
        for number, (op, listed) in enumerate(zip(network.ops, network.graph.op_actions, strict=True)):
            for action in listed:
                self._act(action, checks.place(number, op))
                self._time += 1
                self._retire(action.controls + action.wires, next(times))
            parts.append(self._part(op.name))
        outputs = tuple(self._qubits[wire] for wire in network.outputs)
        readout = self._bits.new_register(outputs) if measure else range(0)
        parts.append(self._part(None))
        registers = _named(self._bits.registers(), readout)
        return Circuit(self._model, self._qubits.count, registers, outputs, tuple(part for part in parts if part.steps))

    def _is_fresh(self, wire: str) -> bool:
        return self._network.graph.is_fresh(wire, self._time)

    def _part(self, name: str | None) -> Part:
        part = Part(name, tuple(self._steps))
        self._steps.clear()
        return part

    def _act(self, action: actions.Action, place: str) -> None:
        controls, targets = (tuple(self._qubits[wire] for wire in wires) for wires in (action.controls, action.wires))
        steps: list[Step]
        match action:
            case actions.RotationAction(angle=float(angle)) if self._bits.of.keys().isdisjoint(targets):
                steps = [*rotation_gates(action.axis, -angle if action.inverse else angle, targets)]
            case actions.UnitaryAction() | actions.RotationAction():
                fresh = {self._qubits[wire] for wire in action.controls + action.wires if self._is_fresh(wire)}
                steps = unitary_steps(Multiplexor(action.stack(), controls, targets), fresh, self._bits, place)
            case actions.RUSAction():
                ancillas = [self._qubits.take() for _ in range(action.depth)]
                neuron = rus.Neuron(action, controls, ancillas, self._bits)
                steps = neuron.turn(action.depth, targets[0], -1 if action.inverse else 1)
                self._qubits.give_back(ancillas, clean=True)
            case actions.ChannelAction():
                steps = [Channel(action.kraus, targets, place)]
            case actions.PrepareAction():
                with at(place):
                    steps = self._load(action, targets)
            case actions.MeasureAction():
                steps = self._measure(action, targets)
            case actions.DiscardAction():
                steps = [Reset(self._qubits[wire]) for wire in action.wires if not self._is_fresh(wire)]
        self._steps += steps
        for qubit in self._bits.of.keys() & targets:
            if any(qubit in changed(step) for step in walk(steps)):
                del self._bits.of[qubit]

    def _load(self, load: actions.PrepareAction, qubits: tuple[int, ...]) -> list[Step]:
        """A mixed state is half of a pure one, whose other half is on extra qubits that are then discarded."""
        if load.state.pure:
            return [*prepare(load.state.kets[0], qubits)]
        chances, kets = np.linalg.eigh(load.state.rho[0])
        chances = np.where(chances > TINY, chances, 0)
        extra = tuple(self._qubits.take() for _ in range((int(np.count_nonzero(chances)) - 1).bit_length()))
        ket = (kets * np.sqrt(chances / chances.sum()))[:, ::-1][:, : 1 << len(extra)]
        if self._reuse:
            self._qubits.give_back(extra, clean=False)
        return [*prepare(ket.ravel(), qubits + extra)]

    def _measure(self, measure: actions.MeasureAction, qubits: tuple[int, ...]) -> list[Step]:
        for qubit in qubits:
            if qubit not in self._bits.of:
                self._bits.measure(qubit)
        if measure.accept is None or len(measure.accept) == 1 << len(qubits):
            return []
        outcomes = tuple("".join(map(str, digits)) for digits in measure.accept.tolist())
        return [Keep(tuple(self._bits.of[qubit] for qubit in qubits), outcomes)]

    def _retire(self, wires: Sequence[str], time: int) -> None:
        """Give back the qubits of the wires that are discarded after the action at this time."""
        for wire in wires if self._reuse else ():
            if self._last.get(wire, -1) == time and wire not in self._network.outputs and wire in self._qubits.of:
                qubit = self._qubits.of.pop(wire)
                self._bits.of.pop(qubit, None)
                self._qubits.give_back([qubit], clean=self._is_fresh(wire))


def _named(registers: list[range], readout: range) -> dict[str, range]:
    inner = [bits for bits in registers if bits != readout]
    names = {f"c{number}" if len(inner) > 1 else "c": bits for number, bits in enumerate(inner)}
    return names | ({"out": readout} if readout else {})
