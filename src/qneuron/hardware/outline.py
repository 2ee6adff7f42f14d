"""A network as a device sees it: segments of gates to be found, between measurements, resets and what is given.

Each wire of an outline is one qubit of one party's device. A measurement writes a *record*, which is a bit: conditions
and post-selection read records, so they cross between parties for free, and a readout error flips the record alone.
"""

import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qneuron.circuits.compile import check_encodable
from qneuron.circuits.encoding import on_qubits
from qneuron.circuits.gate import apply, matrix_of
from qneuron.circuits.multiplexor import Multiplexor
from qneuron.errors import QneuronError, at
from qneuron.network import actions
from qneuron.network.channels import Postselect, Prepare, Reset, Send
from qneuron.network.checks import place
from qneuron.network.noise import Noise
from qneuron.network.op import Op
from qneuron.network.slot import Slot
from qneuron.network.unitaries import Gate
from qneuron.quantum.linalg import Array, complete, polar
from qneuron.tasks.model import Model
from qneuron.tasks.task import Task

WIDEST = 8
"""The most qubits in one segment."""
MOST_BRANCHES = 64
Tests = tuple[dict[str, int], ...] | None
"""An op's `when`, on records."""


class OutlineUnitary(NamedTuple):
    """A unitary that the device must make. A `trainable` one may become any circuit on the same wires."""

    wires: tuple[str, ...]
    matrix: Array
    fresh: frozenset[int]
    """The indices of the wires that start in |0⟩."""
    trainable: bool
    when: Tests


class OutlineMeasurement(NamedTuple):
    """A measurement of a wire into a record."""

    wire: str
    record: str


class Outline(NamedTuple):
    """The items in order, and the party whose device holds each wire. `read_out` are the outputs that are classical."""

    items: list[OutlineUnitary | OutlineMeasurement | Op]
    parties: dict[str, int]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    read_out: tuple[str, ...]

    @property
    def segments(self) -> list[OutlineUnitary]:
        """Its segments, in order."""
        return [item for item in self.items if isinstance(item, OutlineUnitary)]

    @property
    def qubits_needed(self) -> int:
        """The most wires on any one device."""
        return max(len(self.wires_of(party)) for party in set(self.parties.values()))

    def wires_of(self, party: int) -> list[str]:
        """The wires on one party's device."""
        return [wire for wire, holder in self.parties.items() if holder == party]


def outline(task: Task, given: Sequence[Op]) -> Outline:
    """The outline of a task whose ops have values. Any gate that is not among the ops `given` may be retrained."""
    network = task.network
    for wire in (*network.inputs, *network.outputs):
        if network.wires[wire] != 2:
            raise QneuronError(
                f"a device takes and gives qubits, and {wire!r} has {network.wires[wire]} levels. Use qubit wires."
            )
    check_encodable(Model(task))
    return _Outliner(task, [op for op in given if not op.trainable]).outline()


class _Outliner:
    def __init__(self, task: Task, given: Sequence[Op]) -> None:
        self._task, self._given, self._source = task, given, task.network.graph
        self._graph, self._inputs, self._outputs = on_qubits(self._source.with_classical_inputs(task.classical_inputs))
        self._items: list[OutlineUnitary | OutlineMeasurement | Op] = []
        self._parties: dict[str, int] = {}
        self._wires: dict[tuple[str, int], str] = {}
        """The outline's wire for each qubit of the graph, on each device that it visits."""
        self._now: dict[str, str] = {}
        """The wire that holds each qubit of the graph."""
        self._records: dict[str, str] = {}
        """The record of each qubit of the graph whose present value has one."""
        self._names = set(task.network.outputs)
        self._final = {
            (qubit, self._holder(wire, len(task.network.ops))): wire for wire, (qubit,) in self._outputs.items()
        }

    def outline(self) -> Outline:
        graph, ops = self._graph, self._task.network.ops
        inputs = [self._wire(qubit, self._holder(wire, 0)) for wire, (qubit,) in self._inputs.items()]
        for index, op in enumerate(ops):
            with at(place(index, op)):
                self._op(op, index, range(graph.time_of(index), graph.time_of(index + 1)))
        outputs = [self._wire(qubit, party) for qubit, party in self._final]
        read_out = [wire for (qubit, _), wire in self._final.items() if graph.is_classical(qubit, graph.end)]
        return Outline(self._items, self._parties, tuple(inputs), tuple(outputs), tuple(read_out))

    def _op(self, op: Op, index: int, times: range) -> None:
        graph, party = self._graph, self._holder(op.touched[0], index)
        own = [time for time in times if not isinstance(graph.actions[time], actions.MeasureAction)]
        own = [time for time in own if not isinstance(graph.actions[time], actions.DiscardAction)]
        is_given = self._is_given(op, index)
        for time in times:
            action = graph.actions[time]
            if isinstance(action, actions.MeasureAction):
                self._measure(action, time, party)
            elif isinstance(action, actions.DiscardAction):
                self._reset(action, time, party)
            elif isinstance(op, Send) and op.when is None:  # A copy of a message is the same record.
                self._records |= dict(zip(action.wires, self._read(action.controls, party), strict=True))
            elif is_given:
                if time == own[0]:
                    self._pass_on(op, index, own)
            elif isinstance(action, actions.PrepareAction):
                matrix = complete(action.state.kets.T, np.arange(1))
                self._segment(action.wires, matrix, action.wires, False, self._tests(action.when, party), party)
            elif not isinstance(action, actions.UnitaryAction | actions.RotationAction):
                raise QneuronError(
                    "a device runs gates, measurements and conditionals, with no loop on a measurement, and this op "
                    "needs more. Export the model as it is."
                )
            elif not op.trainable or len(own) == 1:
                self._unitary([time], op.trainable or op not in self._given, party)
            elif time == own[0]:
                self._unitary(own, True, party)

    def _is_given(self, op: Op, index: int) -> bool:
        """Whether an op is the work of the world outside the device: noise, a slot, a signal or a shared state."""
        if op.formulas and not op.trainable and any(term.parameters for term in self._task.terms):
            return True
        if isinstance(op, Noise | Slot) or any(action.by_sample for action in self._task.graph.op_actions[index]):
            return True
        states = [each.state for each in self._source.op_actions[index] if isinstance(each, actions.PrepareAction)]
        shared = len({self._holder(wire, index) for wire in op.touched}) > 1
        return isinstance(op, Prepare) and (shared or not all(state.pure for state in states))

    def _pass_on(self, op: Op, index: int, times: Sequence[int]) -> None:
        listed = [self._graph.actions[time] for time in times]
        if any(self._source.dims[wire] != 2 for wire in op.touched):
            raise QneuronError("on a device, given states and noise must be on qubits. Use qubit wires.")
        qubits = [qubit for action in listed for qubit in action.controls + action.wires]
        holders = [self._holder(wire, index) for wire in op.touched]
        when = self._tests(listed[0].when, holders[0])
        wires = tuple(itertools.starmap(self._changed, zip(qubits, holders, strict=True)))
        self._items.append(op.replace_unchecked(wires=wires, when=when))

    def _unitary(self, times: Sequence[int], trainable: bool, party: int) -> None:
        """One segment for each value of the classical wires that some actions only read."""
        graph, start, end = self._graph, times[0], times[-1] + 1
        listed = [graph.actions[time] for time in times]
        qubits = list(dict.fromkeys(qubit for action in listed for qubit in action.controls + action.wires))
        classical = [number for number, qubit in enumerate(qubits) if graph.is_classical(qubit, start)]
        unitary = _joined(listed, qubits).peeled(classical)
        if trainable:  # A result that nothing reads later need not be a qubit.
            spent = [number for number in classical if not graph.is_live(qubits[number], end)]
            unitary = _read_classically(unitary, [number for number in spent if number in unitary.targets])
        unitary = unitary if trainable else unitary.pruned()
        bits = [number for number in unitary.controls if number in classical]
        if 1 << len(bits) > MOST_BRANCHES:
            raise QneuronError(
                f"it has {1 << len(bits):,} branches, past the limit of {MOST_BRANCHES}. Read fewer bits."
            )
        records, tests = self._read([qubits[number] for number in bits], party), self._tests(listed[0].when, party)
        for values in itertools.product((0, 1), repeat=len(bits)):
            branch = unitary
            for number, value in zip(bits, values, strict=True):
                branch = branch.branch(number, value)
            when = tuple(
                row for test in tests or [{}] for row in _possible([*test, *records], [[*test.values(), *values]])
            )
            wires = [qubits[number] for number in branch.qubits]
            if when and wires:
                fresh = [qubit for qubit in wires if graph.is_fresh(qubit, start)]
                self._segment(wires, branch.matrix, fresh, trainable, when if when[0] else None, party)

    def _segment(
        self, qubits: Sequence[str], matrix: Array, fresh: Collection[str], trainable: bool, when: Tests, party: int
    ) -> None:
        wires = tuple(self._changed(qubit, party) for qubit in qubits)
        indices = frozenset(index for index, qubit in enumerate(qubits) if qubit in fresh)
        self._items.append(OutlineUnitary(wires, matrix, indices, trainable, when))

    def _measure(self, action: actions.MeasureAction, time: int, party: int) -> None:
        graph, when = self._graph, self._tests(action.when, party)
        if when and any(graph.content(q, time) == "quantum" and graph.is_live(q, time + 1) for q in action.wires):
            raise QneuronError("a device cannot measure inside a conditional. Remove when from this op.")
        records = self._read(action.wires, party)
        if action.accept is not None:
            distinct = list(dict.fromkeys(records))
            accept = [[row[record] for record in distinct] for row in _possible(records, action.accept.tolist())]
            self._items.append(Postselect(distinct, accept, when=when))

    def _reset(self, action: actions.DiscardAction, time: int, party: int) -> None:
        for qubit in action.wires:
            if not action.when:  # The reset is written when the wire is next used.
                self._records.pop(qubit, None)
                self._now.pop(qubit, None)
            elif self._graph.is_live(qubit, time + 1):
                when = self._tests(action.when, party)
                self._items.append(Reset([self._changed(qubit, party)], when=when))

    def _tests(self, when: actions.Condition | None, party: int) -> Tests:
        if when is None:
            return None
        return _possible(self._read(when.wires, party), when.values.tolist())

    def _read(self, qubits: Iterable[str], party: int) -> list[str]:
        """The records of some qubits. One that has none is measured where it is."""
        for qubit in (qubits := list(qubits)):
            if qubit not in self._records:
                wire = self._now.get(qubit) or self._wire(qubit, party)
                self._records[qubit] = self._name(f"{qubit} read")
                self._items.append(OutlineMeasurement(wire, self._records[qubit]))
        return [self._records[qubit] for qubit in qubits]

    def _changed(self, qubit: str, party: int) -> str:
        wire = self._wire(qubit, party)
        self._records.pop(qubit, None)
        return wire

    def _wire(self, qubit: str, party: int) -> str:
        """The wire of a qubit on a party's device. A bit gets there by a conditional X, and a state by a swap."""
        key, before = (qubit, party), self._now.get(qubit)
        if key not in self._wires:
            self._wires[key] = self._final.get(key) or self._name(qubit)
            self._parties[self._wires[key]] = party
        elif self._wires[key] != before:
            self._items.append(Reset([self._wires[key]]))
        wire = self._now[qubit] = self._wires[key]
        if wire != before and qubit in self._records:
            self._items.append(
                OutlineUnitary((wire,), matrix_of("x"), frozenset(), False, ({self._records[qubit]: 1},))
            )
        elif wire != before and before is not None:
            self._items.append(Gate([before, wire], "swap"))
        return wire

    def _name(self, name: str) -> str:
        while name in self._names:
            name += "'"
        self._names.add(name)
        return name

    def _holder(self, wire: str, op: int) -> int:
        holder = self._source.holder(wire, op)
        return 0 if holder is None else list(self._task.network.parties or ()).index(holder)


def _possible(records: Sequence[str], rows: Iterable[Sequence[int]]) -> tuple[dict[str, int], ...]:
    """Rows of values by record, without any that gives two values to a record that is listed twice."""
    listed = [list(zip(records, row, strict=True)) for row in rows]
    return tuple(dict(row) for row in listed if len(dict(row)) == len(set(row)))


def _joined(listed: Sequence[actions.Action], qubits: Sequence[str]) -> Multiplexor:
    """Unitary actions as one multiplexor, on the indices of their qubits."""
    each = [
        Multiplexor(action.stack(), *(tuple(map(qubits.index, wires)) for wires in (action.controls, action.wires)))
        for action in listed
        if isinstance(action, actions.UnitaryAction | actions.RotationAction)
    ]
    if len(qubits) > WIDEST:
        raise QneuronError(f"it acts on {len(qubits)} qubits, past the limit of {WIDEST} on a device. Split it.")
    if len(each) == 1:
        return each[0]
    matrix = np.eye(1 << len(qubits), dtype=complex).reshape(*[2] * len(qubits), -1)
    for unitary in each:
        apply(matrix, unitary.matrix, unitary.qubits, {})
    return Multiplexor(matrix.reshape(1, 1 << len(qubits), -1), (), tuple(range(len(qubits))))


def _read_classically(unitary: Multiplexor, spent: Sequence[int]) -> Multiplexor:
    """The multiplexor in which some classical targets are controls: for each value, the unitary nearest its channel."""
    if not spent or len(spent) == len(unitary.targets):
        return unitary
    stack, controls, targets = unitary.led_by(spent)
    values, dim = 1 << len(spent), stack.shape[-1] >> len(spent)
    kraus = stack.reshape(-1, values, dim, values, dim).transpose(0, 3, 1, 2, 4).reshape(-1, values, dim * dim)
    largest = np.linalg.svd(kraus, full_matrices=False)[2][:, 0].reshape(-1, dim, dim)
    return Multiplexor(polar(largest), controls + targets[: len(spent)], targets[len(spent) :])
