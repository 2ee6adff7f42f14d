"""Finding the measurements that each party makes, and the gates that their results steer."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from qneuron.costs.distances import FidelityCost
from qneuron.errors import QneuronError
from qneuron.explaining.section import Leg
from qneuron.explaining.stages import Stage, stage
from qneuron.explaining.timeline import Step, Timeline
from qneuron.network.channels import Postselect, Send
from qneuron.quantum.linalg import Array
from qneuron.tasks.scores import score

_MOST_MEASURED = 32


class Event(NamedTuple):
    """Wires that one party measures after the same gates, each with its time. The outputs are read at the end."""

    party: str | None
    times: Mapping[str, int]
    stage: Stage

    @property
    def results(self) -> list[Leg]:
        """The legs that hold its outcome."""
        return [Leg(wire, time) for wire, time in self.times.items()]

    def steps(self, line: Timeline) -> list[Step]:
        """The steps that measure its wires."""
        return [line.steps[time] for time in self.times.values() if time < line.end]

    def is_output(self, line: Timeline) -> bool:
        """Whether its outcomes are outputs, and not only labels that could be swapped."""
        return all(wire in line.network.outputs and self._lasts(line, wire, line.end) for wire in self.times)

    def is_postselected(self, line: Timeline) -> bool:
        """Whether some of its outcomes are dropped."""
        keeps = (step for step in line.steps[min(self.times.values()) :] if step.kind == "keep")
        return any(not step.wires.isdisjoint(self.times) for step in keeps)

    def receivers(self, line: Timeline) -> dict[str, str]:
        """The party that each wire's result is sent to, for those that are sent."""
        return {
            wire: step.op.to
            for wire, measured in self.times.items()
            for time, step in enumerate(line.steps[measured:], measured)
            if isinstance(step.op, Send) and wire in step.wires and self._lasts(line, wire, time)
        }

    def chances(self, line: Timeline) -> Array:
        """Each outcome's chance over the task's inputs, among the runs that get as far as the measurement."""
        first, samples = min(self.times.values()), line.task.samples
        times = [
            time
            for time, step in enumerate(line.steps[: max(self.times.values())])
            if time < first or (step.kind != "keep" and all(time < self.times.get(w, line.end) for w in step.wires))
        ]
        result = line.run(times, line.network.inputs, samples.inputs, list(self.times))
        sample_weights = samples.sample_weights * result.success
        return sample_weights @ result.probabilities / sample_weights.sum()

    def fidelity(self, line: Timeline, outcome: str) -> float | None:
        """The mean fidelity with the targets of the runs that have an outcome, if any of those are kept."""
        digits = dict(zip(self.times, outcome, strict=False))
        ops = [step.op for step in line.steps]
        for wire, time in sorted(self.times.items(), key=lambda pair: -pair[1]):
            ops.insert(time + 1, Postselect([wire], [digits[wire]]))
        with suppress(QneuronError):
            return score(
                line.task.replace(network=line.network.replace(ops=ops), cost=FidelityCost(pooled=True))
            ).fidelity
        return None

    def _lasts(self, line: Timeline, wire: str, until: int) -> bool:
        return line.last(wire, until, ["gate", "reset", "prepare", "noise"]) < self.times[wire]


class Correction(NamedTuple):
    """The last gates on some outputs of one party, where measured bits steer them."""

    party: str | None
    outputs: list[str]
    stage: Stage


def events(line: Timeline, barred: Collection[int]) -> list[Event]:
    """The first few measurements of a quantum state, in order."""
    measured = [
        (wire, time)
        for time, step in enumerate(line.steps)
        for wire in (step.op.touched if step.kind in ("measure", "keep") else ())
    ]
    measured += [(wire, line.end) for wire in line.network.outputs if line.reads_bits and line.task.cost is not None]
    found: list[Event] = []
    for wire, time in [(wire, time) for wire, time in measured if not line.is_bit(wire, time)][:_MOST_MEASURED]:
        event = _event(line, line.holder(wire, time), {wire: time}, barred)
        assert event is not None
        for other in [other for other in found if _belong_together(line, other, event)]:
            if (both := _event(line, event.party, {**other.times, **event.times}, barred)) is not None:
                found.remove(other)
                event = both
        found.append(event)
    return [event for event in found if event.stage.legs]


def corrections(line: Timeline, barred: Collection[int]) -> Iterator[Correction]:
    """One for each party whose outputs stay quantum and depend on measured bits."""
    steered: dict[str | None, list[str]] = {}
    for wire in line.network.outputs[:_MOST_MEASURED] if not line.reads_bits else ():
        last = stage(line, {line.end: [wire]}, barred)
        if last is not None and last.times and any(bit.since >= 0 for bit in last.bits):
            steered.setdefault(line.holder(wire, line.end), []).append(wire)
    for party, outputs in steered.items():
        if (last := stage(line, {line.end: outputs}, barred)) is not None:
            yield Correction(party, outputs, last)


def _event(line: Timeline, party: str | None, times: Mapping[str, int], barred: Collection[int]) -> Event | None:
    ends = {time: [wire for wire in times if times[wire] == time] for time in times.values()}
    gates = stage(line, ends, barred)
    order = line.network.outputs if set(times.values()) == {line.end} else line.ordered(times)
    return None if gates is None else Event(party, {wire: times[wire] for wire in order if wire in times}, gates)


def _belong_together(line: Timeline, earlier: Event, later: Event) -> bool:
    between = line.steps[max(earlier.times.values()) : min(later.times.values())]
    near = bool(earlier.stage.times & later.stage.times) or all(step.kind != "gate" for step in between)
    return near and earlier.party == later.party and earlier.times.keys().isdisjoint(later.times)
