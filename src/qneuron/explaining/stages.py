"""Cutting a timeline into what a physicist would name: shared states, and the gates that lead up to a measurement."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from qneuron.explaining.section import Leg
from qneuron.explaining.timeline import Timeline


class SharedState(NamedTuple):
    """Steps that make and hand out a state without touching the inputs, and the time at which each wire is done."""

    times: frozenset[int]
    ready: Mapping[str, int]

    def live_wires(self, line: Timeline) -> list[str]:
        """Its wires that are used afterwards."""
        return line.ordered(wire for wire, time in self.ready.items() if line.is_live(wire, time))


class GateRun(NamedTuple):
    """Gates in a row, and the wires that enter them: quantum ones, and classical ones, each as a leg."""

    times: frozenset[int]
    legs: tuple[Leg, ...]
    bits: tuple[Leg, ...]

    @property
    def wires(self) -> list[str]:
        """The quantum wires that enter it."""
        return [leg.wire for leg in self.legs]

    @property
    def bit_wires(self) -> list[str]:
        """The classical wires that enter it."""
        return [leg.wire for leg in self.bits]


def shared_states(line: Timeline) -> list[SharedState]:
    """The states that come to span parties, or would if any were named. Each goes up to its last sending or noise."""
    parting = _partings(line)
    if not line.network.parties and not parting:
        return []
    pasts: dict[str, frozenset[int] | None] = dict.fromkeys(line.network.inputs)  # None once it is of no such state.
    state_of: dict[int, frozenset[int]] = {}
    for time, step in enumerate(line.steps):
        before = [pasts.get(wire, frozenset()) for wire in step.wires]
        past = frozenset({time}).union(*filter(None, before))
        met = {state_of[earlier] for earlier in past if earlier in state_of}
        usable = None not in before and (step.kind in ("prepare", "noise", "send") or (step.kind == "gate" and not met))
        pasts |= dict.fromkeys(step.wires, past if usable else None)
        spans = step.kind == "send" or len({line.holder(wire, time) for wire in step.wires}) > 1 or time in parting
        if usable and (met or spans):
            times = past.union(*met)
            state_of |= dict.fromkeys(times, times)
    return [
        SharedState(times, {wire: time + 1 for time in sorted(times) for wire in line.steps[time].wires})
        for times in sorted(set(state_of.values()), key=min)
    ]


def _partings(line: Timeline) -> set[int]:
    """In a network that measures and names no parties, the steps whose wires next meet the inputs apart."""
    if line.network.parties or all(step.kind != "measure" for step in line.steps):
        return set()

    def meets_inputs(time: int | None) -> bool:
        return time is None or any(line.carries_input(wire, time) for wire in line.steps[time].wires)

    found = set()
    next_joint: dict[str, int] = {}
    for time in reversed(range(line.end)):
        if len(wires := line.steps[time].wires) > 1:
            nexts = set(map(next_joint.get, wires))
            if len(nexts) > 1 and all(map(meets_inputs, nexts)):
                found.add(time)
            next_joint |= dict.fromkeys(wires, time)
    return found


def gates_before(line: Timeline, ends: Mapping[int, Collection[str]], barred: Collection[int]) -> GateRun | None:
    """The gates that lead up to some wires, each at its own time, back to whatever is no gate or is `barred`.

    It is None if one of the ends feeds another.
    """
    active: set[str] = set(ends.get(line.end, ()))
    closed: set[str] = set()
    entries: dict[str, int] = {}
    times = set()
    for time in reversed(range(min(max(ends) + 1, line.end))):
        step = line.steps[time]
        wires = {wire for wire in step.wires if wire in step.changes or not line.is_classical(wire, time)}
        if time in ends:
            if not (active.isdisjoint(step.changes) and closed.isdisjoint(step.changes)):
                return None
            active.update(ends[time])
        elif wires & active and step.kind == "gate" and time not in barred and not step.wires & closed:
            times.add(time)
            active |= step.wires
        elif wires & active or wires & closed:
            entries |= dict.fromkeys(wires & active, time + 1)
            active -= wires
            closed |= wires
    entries |= dict.fromkeys(active, 0)
    used = [wire for wire in line.ordered(entries) if not line.is_fresh(wire, entries[wire])]
    legs, bits = (
        tuple(line.leg(wire, entries[wire]) for wire in used if line.is_classical(wire, entries[wire]) == classical)
        for classical in (False, True)
    )
    return GateRun(frozenset(times), legs, bits)
