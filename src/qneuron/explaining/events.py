"""Finding the measurements that each party makes, and the gates that their results steer."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from qneuron.explaining.section import WIDEST, Leg
from qneuron.explaining.stages import GateRun, gates_before
from qneuron.explaining.timeline import ProtocolStep, Timeline
from qneuron.network.actions import MeasureAction
from qneuron.quantum.linalg import Array
from qneuron.quantum.measures import fidelity_and_gradient, square_root

MOST_MEASURED = 32
_MOST_ENTRIES = 1 << 22


class Measured(NamedTuple):
    """Wires that one party measures after the same gates, each with its time. The outputs are read at the end."""

    party: str | None
    times: Mapping[str, int]
    gates: GateRun

    @property
    def results(self) -> list[Leg]:
        """The legs that hold its outcome."""
        return [Leg(wire, time) for wire, time in self.times.items()]

    def steps(self, line: Timeline) -> list[ProtocolStep]:
        """The steps that measure its wires."""
        return [line.steps[time] for time in self.times.values() if time < line.end]

    def is_output(self, line: Timeline) -> bool:
        """Whether its outcomes are outputs, and not only labels that could be swapped."""
        return all(wire in line.network.outputs and self._lasts(line, wire, line.end) for wire in self.times)

    def is_postselected(self, line: Timeline) -> bool:
        """Whether some of its outcomes are rejected."""
        later = (line.steps[time] for wire, start in self.times.items() for time in line.later(wire, start))
        return any(step.kind == "postselect" for step in later)

    def leaves_a_state(self, line: Timeline) -> bool:
        """Whether a quantum wire that its gates act on is still of use afterwards."""
        after = min(max(self.times.values()) + 1, line.end)
        wires = {wire for time in self.gates.times for wire in line.steps[time].wires} - self.times.keys()
        return any(line.is_live(wire, after) and not line.is_classical(wire, after) for wire in wires)

    def receivers(self, line: Timeline) -> dict[str, str]:
        """The party that each wire's result is sent to, itself or as a copy, for those that are sent."""
        found = {}
        for time, step in enumerate(line.steps):
            for wire in self.times.keys() & set(line.op(step).touched) if step.kind == "send" else ():
                if self.times[wire] < time and self._lasts(line, wire, time):
                    found[wire] = str(line.graph.holder(min(step.wires), step.op + 1))
        return {wire: found[wire] for wire in self.times if wire in found}

    def probabilities(self, line: Timeline) -> Array:
        """Each outcome's probability over the task's inputs, among the runs that get as far as the measurement."""
        first = min(self.times.values())
        times = [
            time
            for time, step in enumerate(line.steps[: max(self.times.values())])
            if time < first
            or (step.kind != "postselect" and all(time < self.times.get(wire, line.end) for wire in step.wires))
        ]
        result = line.run(line.actions(times), list(self.times))
        sample_weights = line.task.samples.sample_weights * result.success
        return sample_weights @ result.probabilities / sample_weights.sum()

    def fidelity(self, line: Timeline, outcome: int) -> float | None:
        """The mean fidelity with the targets of the accepted runs that have the outcome with this index, if any do."""
        outputs, samples, targets = line.network.outputs, line.task.samples, line.targets
        if targets is None or line.dim(outputs) > WIDEST or len(samples) * line.dim(outputs) ** 2 > _MOST_ENTRIES:
            return None
        digits = np.unravel_index(outcome, line.dims_of(self.times))
        actions, done = [], 0
        for time, wire, digit in sorted(zip(self.times.values(), self.times, digits, strict=True)):
            actions += [*line.actions(range(done, time)), MeasureAction((wire,), accept=np.array([[digit]]))]
            done = time
        result = line.run([*actions, *line.actions(range(done, line.end))], outputs)
        weights = samples.sample_weights * result.success
        if not math.isclose(weights @ np.einsum("saa->s", result.rho).real, weights.sum(), rel_tol=0.5):
            return None
        return float(weights @ fidelity_and_gradient(result.rho, square_root(targets.rho))[0] / weights.sum())

    def _lasts(self, line: Timeline, wire: str, until: int) -> bool:
        return line.last(wire, until, ["gate", "filter", "reset", "prepare", "noise"]) < self.times[wire]


class Correction(NamedTuple):
    """The last gates on some outputs of one party, where measured bits steer them."""

    party: str | None
    outputs: list[str]
    gates: GateRun


def measured_wires(line: Timeline) -> list[tuple[str, int]]:
    """Each wire that is measured while it is quantum, with the time."""
    measured = [
        (wire, time)
        for time, step in enumerate(line.steps)
        for wire in (step.changes if step.kind in ("measure", "postselect") else ())
    ]
    if line.reads_bits and line.task.cost is not None:
        measured += [(wire, line.end) for wire in line.network.outputs]
    return [(wire, time) for wire, time in measured if not line.is_classical(wire, time)]


def events(line: Timeline, barred: Collection[int]) -> list[Measured]:
    """The first few measurements of a quantum state, in order."""
    found: list[Measured] = []
    for wire, time in measured_wires(line)[:MOST_MEASURED]:
        event = _event(line, line.holder(wire, time), {wire: time}, barred)
        assert event is not None
        for other in [other for other in found if _belong_together(line, other, event)]:
            if (both := _event(line, event.party, {**other.times, **event.times}, barred)) is not None:
                found.remove(other)
                event = both
        found.append(event)
    return [event for event in found if event.gates.legs]


def corrections(line: Timeline, barred: Collection[int]) -> Iterator[Correction]:
    """One for each party whose outputs stay quantum and depend on measured bits."""
    if line.reads_bits or all(step.kind not in ("measure", "postselect") for step in line.steps):
        return
    steered: dict[str | None, list[str]] = {}
    for wire in line.network.outputs[:MOST_MEASURED]:
        last = gates_before(line, {line.end: [wire]}, barred)
        if last is not None and last.times and any(bit.since >= 0 for bit in last.bits):
            steered.setdefault(line.holder(wire, line.end), []).append(wire)
    for party, outputs in steered.items():
        if (last := gates_before(line, {line.end: outputs}, barred)) is not None:
            yield Correction(party, outputs, last)


def _event(line: Timeline, party: str | None, times: Mapping[str, int], barred: Collection[int]) -> Measured | None:
    ends = {time: [wire for wire in times if times[wire] == time] for time in times.values()}
    gates = gates_before(line, ends, barred)
    order = line.network.outputs if set(times.values()) == {line.end} else line.ordered(times)
    return None if gates is None else Measured(party, {wire: times[wire] for wire in order if wire in times}, gates)


def _belong_together(line: Timeline, earlier: Measured, later: Measured) -> bool:
    between = line.steps[max(earlier.times.values()) : min(later.times.values())]
    near = bool(earlier.gates.times & later.gates.times) or all(step.kind != "gate" for step in between)
    return near and earlier.party == later.party and earlier.times.keys().isdisjoint(later.times)
