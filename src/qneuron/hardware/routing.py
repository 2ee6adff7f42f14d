"""A trial circuit for an outline on a device, and the two networks that stand for it.

The search trains a *coarse* network of general single-qubit gates and noisy CZs. The result is a *native* network, in
which each of the device's own gates is followed by its own noise.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from qneuron.circuits.gate import StandardGate, matrix_of
from qneuron.circuits.multiplexor import Multiplexor
from qneuron.circuits.synthesis import synthesise
from qneuron.errors import QneuronError
from qneuron.hardware.device import Device, composed
from qneuron.hardware.layout import best_qubits
from qneuron.hardware.native import ENTANGLERS, cz_frames
from qneuron.hardware.outline import Outline, OutlineMeasurement, OutlineUnitary, Tests
from qneuron.network.channels import Dephase, Prepare, Reset
from qneuron.network.network import Network
from qneuron.network.noise import Noise
from qneuron.network.op import Op
from qneuron.network.unitaries import Gate, Rotation, Unitary
from qneuron.quantum import channels
from qneuron.quantum.linalg import Array, dagger
from qneuron.tasks.placement import Placement

Pair = tuple[int, int]
_H = matrix_of("h")
_NEAR = 1e-3  # The weight that keeps the wires of a segment together, beside that of one entangling gate.


class CZCircuit(NamedTuple):
    """CZs on `pairs` of a segment's wires. `singles` has the two gates before each CZ, then one for each wire."""

    pairs: tuple[Pair, ...]
    singles: Array

    @classmethod
    def exact(cls, segment: OutlineUnitary) -> Self:
        """The synthesis of a segment's matrix."""
        wires = tuple(range(len(segment.wires)))
        pairs, singles, waiting = [], [], [np.eye(2, dtype=complex) for _ in wires]
        for gate in synthesise(Multiplexor(segment.matrix[None], (), wires), segment.fresh):
            if gate.name == "cx":
                control, target = gate.qubits
                pairs.append((control, target))
                singles += [waiting[control], _H @ waiting[target]]
                waiting[control], waiting[target] = np.eye(2, dtype=complex), _H
            else:
                waiting[gate.qubits[0]] = gate.matrix @ waiting[gate.qubits[0]]
        return cls(tuple(pairs), np.array(singles + waiting))

    def without(self, index: int) -> Self:
        """The circuit less one CZ, whose single-qubit gates join the next ones on their wires."""
        pairs, singles = self.pairs[:index] + self.pairs[index + 1 :], self.singles.copy()
        wires = [*itertools.chain(*self.pairs), *range(len(singles) - 2 * len(self.pairs))]
        for slot in (2 * index, 2 * index + 1):
            following = wires.index(wires[slot], 2 * index + 2)
            singles[following] = singles[following] @ singles[slot]
        return type(self)(pairs, np.delete(singles, [2 * index, 2 * index + 1], axis=0))

    def inserted(self, index: int, pair: Pair, frames: Array) -> Self:
        """The circuit with one more CZ, in the bases that two single-qubit gates `frames` set."""
        pairs, singles = (*self.pairs[:index], pair, *self.pairs[index:]), self.singles.copy()
        wires = [*itertools.chain(*self.pairs), *range(len(singles) - 2 * len(self.pairs))]
        before = []
        for wire, frame in zip(pair, frames, strict=True):
            following = wires.index(wire, 2 * index)
            before.append(frame @ singles[following])
            singles[following] = dagger(frame)
        return type(self)(pairs, np.insert(singles, 2 * index, before, axis=0))


class TrialCircuit(NamedTuple):
    """A qubit for each wire of an outline, and a circuit for each of its segments."""

    qubits: Mapping[str, int]
    circuits: tuple[CZCircuit, ...]


class SingleQubitGate(NamedTuple):
    """A gate on one wire. If it may be trained, `slot` says of which segment's `singles` it is which."""

    wire: str
    matrix: Array
    when: Tests
    slot: Pair | None = None


class _CZ(NamedTuple):
    wires: tuple[str, str]
    when: Tests


class NativeRun(NamedTuple):
    """Native gates that follow one another on some wires. The angles of a `trainable` run may change."""

    wires: tuple[str, ...]
    gates: Sequence[StandardGate]
    when: Tests
    trainable: bool


NativeItem = NativeRun | OutlineMeasurement | Op


class Router:
    """Writes the trial circuits of one outline for one device."""

    def __init__(self, outline: Outline, device: Device) -> None:
        self.outline, self.device, self.segments = outline, device, outline.segments
        self._readings = Counter(
            [*(item.wire for item in outline.items if isinstance(item, OutlineMeasurement)), *outline.read_out]
        )
        self._noisy_cz = cache(self._noisy_cz_operators)
        self._noise = cache(device.noise)
        if not device.feedforward and any(segment.when for segment in self.segments):
            raise QneuronError(f"{device.name} cannot apply a gate that depends on a measurement, and the model does.")
        if not device.resets and any(isinstance(item, Reset) for item in outline.items):
            raise QneuronError(f"{device.name} cannot reset a qubit, and the model does. Use a new wire in its place.")

    def qubits_for(self, pairs: Sequence[Sequence[Pair]]) -> dict[str, int]:
        """The layout that suits CZs on these pairs of each segment's wires."""
        counts = Counter[tuple[str, str]]()
        for segment, own in zip(self.segments, pairs, strict=True):
            counts.update((segment.wires[first], segment.wires[second]) for first, second in own)
            if segment.trainable:
                counts.update(dict.fromkeys(itertools.combinations(segment.wires, 2), _NEAR))
        qubits: dict[str, int] = {}
        for party in sorted(set(self.outline.parties.values())):
            own_counts = {pair: count for pair, count in counts.items() if self.outline.parties[pair[0]] == party}
            qubits |= best_qubits(self.device, self.outline.wires_of(party), own_counts, self._readings)
        return qubits

    def direct_pairs(self, segment: OutlineUnitary, qubits: Mapping[str, int]) -> list[Pair]:
        """The pairs of a segment's wires that no other wire of it lies between."""
        own = [qubits[wire] for wire in segment.wires]
        pairs = itertools.combinations(range(len(own)), 2)
        return [(a, b) for a, b in pairs if set(own).isdisjoint(self.device.path(own[a], own[b])[1:-1])]

    def entangling_gates(self, trial: TrialCircuit) -> int:
        """How many native entangling gates a trial has, with those that carry a CZ across a distance."""
        return sum(isinstance(step, _CZ) for step in self._steps(trial, dict(trial.qubits), dict(self.outline.parties)))

    def coarse(self, trial: TrialCircuit) -> tuple[Network, dict[str, Pair]]:
        """The network that the search trains, and the slot of each of its trainable ops."""
        ops: list[Op] = []
        slots, qubits = dict[str, Pair](), dict(trial.qubits)
        for step in self._steps(trial, qubits, dict(self.outline.parties)):
            match step:
                case SingleQubitGate(wire, matrix, when, slot):
                    name = None if slot is None else f"gate {len(slots)}"
                    ops.append(_single_qubit_op(wire, name, when).replace_unchecked(matrix=matrix))
                    if name and slot:
                        slots[name] = slot
                case _CZ((first, second), when):
                    noisy = self._noisy_cz(qubits[first], qubits[second])
                    ops.append(noisy.replace_unchecked(wires=(first, second), when=when))
                case OutlineMeasurement():
                    ops += [*_reading(step), *self._readout_error(step.record, qubits[step.wire])]
                case _:
                    ops.append(step)
        ops += [op for wire in self.outline.read_out for op in self._readout_error(wire, qubits[wire])]
        return self._network(ops), slots

    def native_items(self, trial: TrialCircuit) -> tuple[list[NativeItem], dict[str, int], dict[str, int]]:
        """A trial in native gates, each single-qubit gate at full length; and the qubit and party of every wire."""
        items: list[NativeItem] = []
        qubits, parties = dict(trial.qubits), dict(self.outline.parties)
        waiting: dict[str, SingleQubitGate] = {}

        def flush(wires: Sequence[str]) -> None:
            for gate in filter(None, (waiting.pop(wire, None) for wire in wires)):
                gates = self.device.basis.sequences(gate.matrix, qubits[gate.wire])[-1]
                items.append(NativeRun((gate.wire,), gates, gate.when, gate.slot is not None))

        def add(gate: SingleQubitGate) -> None:
            earlier = waiting.get(gate.wire)
            if earlier and earlier.when == gate.when:
                gate = gate._replace(matrix=gate.matrix @ earlier.matrix, slot=gate.slot or earlier.slot)
            else:
                flush([gate.wire])
            waiting[gate.wire] = gate

        for step in self._steps(trial, qubits, parties):
            if isinstance(step, SingleQubitGate):
                add(step)
            elif isinstance(step, _CZ):
                name, pair = self.device.couplings[frozenset(qubits[wire] for wire in step.wires)]
                wires = step.wires if qubits[step.wires[0]] == pair[0] else step.wires[::-1]
                before, after = cz_frames(name)
                for wire, matrix in zip(wires, before, strict=True):
                    add(SingleQubitGate(wire, matrix, step.when))
                flush(wires)
                items.append(NativeRun(wires, [StandardGate(name, pair, ENTANGLERS[name])], step.when, False))
                for wire, matrix in zip(wires, after, strict=True):
                    add(SingleQubitGate(wire, matrix, step.when))
            else:
                flush([step.wire] if isinstance(step, OutlineMeasurement) else step.touched)
                items.append(step)
        flush(self.outline.outputs)
        return items, qubits, parties

    def native(
        self, items: Sequence[NativeItem], qubits: Mapping[str, int], parties: Mapping[str, int]
    ) -> tuple[Network, Placement, dict[str, Pair]]:
        """The network of some native items with the device's noise, its placement, and where each trainable op is."""
        ops: list[Op] = []
        noise: list[int] = []
        slots: dict[str, Pair] = {}

        def add_noise(channels: Sequence[Op]) -> None:
            noise.extend(range(len(ops), len(ops) + len(channels)))
            ops.extend(channels)

        for index, item in enumerate(items):
            if isinstance(item, NativeRun):
                for number, gate in enumerate(item.gates):
                    name = f"{gate.name} {len(slots) + 1}" if item.trainable and gate.angles else None
                    ops.append(_native_op(gate, item.wires, name, item.when))
                    if name:
                        slots[name] = index, number
                    if (kraus := self._noise(gate.name, gate.qubits)) is not None:
                        add_noise([Noise(item.wires, kraus=kraus, when=item.when)])
            elif isinstance(item, OutlineMeasurement):
                ops += _reading(item)
                add_noise(self._readout_error(item.record, qubits[item.wire]))
            else:
                ops.append(item)
        add_noise([op for wire in self.outline.read_out for op in self._readout_error(wire, qubits[wire])])
        network, size = self._network(ops), self.device.qubits
        idle = len(network.ops) - len(ops)
        placement = Placement(
            device=self.device.name,
            qubits=size * (1 + max(parties.values())),
            wires={wire: qubit + size * parties[wire] for wire, qubit in qubits.items() if wire in network.wires},
            gates=sorted({gate.name for item in items if isinstance(item, NativeRun) for gate in item.gates}),
            noise=[idle + index for index in noise],
        )
        return network, placement, slots

    def _steps(
        self, trial: TrialCircuit, qubits: dict[str, int], parties: dict[str, int]
    ) -> Iterator[SingleQubitGate | _CZ | OutlineMeasurement | Op]:
        """A trial as gates on coupled qubits. Any spare qubit that a CZ passes through joins `qubits` and `parties`."""
        circuits, used = enumerate(trial.circuits), set[str]()
        wire_on = {(parties[wire], qubit): wire for wire, qubit in qubits.items()}
        for item in self.outline.items:
            if isinstance(item, Prepare) and item.when is None and (crossed := [w for w in item.wires if w in used]):
                yield Reset(crossed)
            if isinstance(item, Reset) and item.when is None:
                used.difference_update(item.wires)
            if not isinstance(item, OutlineUnitary):
                yield item
                continue
            (index, (pairs, singles)), party = next(circuits), parties[item.wires[0]]
            for number, wire in enumerate([*itertools.chain(*pairs), *range(len(item.wires))]):
                slot = (index, number) if item.trainable else None
                yield SingleQubitGate(item.wires[wire], singles[number], item.when, slot)
                if number % 2 and number < 2 * len(pairs):
                    path = self.device.path(*(qubits[item.wires[end]] for end in pairs[number // 2]))
                    for qubit in path:
                        if (party, qubit) not in wire_on:
                            wire_on[party, qubit] = spare = _unused(f"spare {len(qubits)}", qubits)
                            qubits[spare], parties[spare] = qubit, party
                    wires = [wire_on[party, qubit] for qubit in path]
                    used.update(wires[1:-1])
                    yield from _cz_along(wires, item.when)

    def _noisy_cz_operators(self, first: int, second: int) -> Op:
        """A CZ with the noise of the native gate, and of single-qubit gates of average length after it."""
        name, pair = self.device.couplings[frozenset((first, second))]
        kraus = matrix_of("cz")[None]
        if (noise := self._noise(name, pair)) is not None:
            after = np.kron(*cz_frames(name)[1])
            kraus = after @ noise @ dagger(after) @ kraus
        errors = self.device.single_qubit_errors[list(pair)]
        if errors.any():
            each = [channels.depolarizing(min(1.5 * error, 1), 2) for error in errors]
            kraus = composed(np.array(list(itertools.starmap(np.kron, itertools.product(*each)))), kraus)
        if pair[0] != first:
            kraus = matrix_of("swap") @ kraus @ matrix_of("swap")
        return Gate(["a", "b"], "cz") if len(kraus) == 1 else Noise(["a", "b"], kraus=kraus)

    def _readout_error(self, wire: str, qubit: int) -> list[Op]:
        return [Noise([wire], "bit_flip", p)] if (p := self.device.readout[qubit]) else []

    def _network(self, ops: list[Op]) -> Network:
        """A wire that stays in |0⟩ is reset at the start, which names it and takes no gate."""
        inputs, outputs = self.outline.inputs, self.outline.outputs
        mentions = Counter([*inputs, *inputs, *outputs, *(wire for op in ops for wire in op.touched)])
        idle = [wire for wire, count in mentions.items() if count == 1]
        return Network(inputs, outputs, [Reset(idle), *ops] if idle else ops)


def _cz_along(wires: Sequence[str], when: Tests) -> Iterator[SingleQubitGate | _CZ]:
    """A CZ between the ends of a path, whatever the state of the wires between: 4(d − 1) CZs at a distance d > 1."""
    if len(wires) == 2:
        yield _CZ((wires[0], wires[1]), when)
        return
    links = list(itertools.pairwise(wires))
    ladder = [*links, *links[-2::-1], *links[1:], *links[-2:0:-1]]
    yield SingleQubitGate(wires[-1], _H, when)
    for control, target in ladder:
        yield from (SingleQubitGate(target, _H, when), _CZ((control, target), when), SingleQubitGate(target, _H, when))
    yield SingleQubitGate(wires[-1], _H, when)


def _unused(name: str, names: Mapping[str, int]) -> str:
    return _unused(f"{name}'", names) if name in names else name


def _single_qubit_op(wire: str, name: str | None, when: Tests) -> Op:
    return Gate([wire], matrix=np.eye(2), when=when) if name is None else Unitary([wire], name=name, when=when)


def _reading(reading: OutlineMeasurement) -> list[Op]:
    return [Gate([reading.wire, reading.record], "cx"), Dephase([reading.record])]


def _native_op(gate: StandardGate, wires: Sequence[str], name: str | None, when: Tests) -> Op:
    if len(gate.angles) == 1:
        return Rotation(wires, gate.name[1:], gate.angles[0], name=name, fixed=name is None, when=when)
    if name:
        return Unitary(wires, gate.matrix, name=name, when=when)
    if gate.angles or gate.name == "ecr":
        return Gate(wires, matrix=gate.matrix, when=when)
    return Gate(wires, gate.name, when=when)
