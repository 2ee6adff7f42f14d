"""Cutting a timeline into what a physicist would name: sources, and the gates that lead up to a measurement."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from qneuron.explaining.section import Leg
from qneuron.explaining.timeline import Timeline


class Source(NamedTuple):
    """Steps that make and hand out a state without touching the inputs, and when each wire is done."""

    times: frozenset[int]
    ready: Mapping[str, int]


class Stage(NamedTuple):
    """Gates in a row, and the wires that enter them: quantum ones, and bits, each as a leg."""

    times: frozenset[int]
    legs: tuple[Leg, ...]
    bits: tuple[Leg, ...]

    @property
    def wires(self) -> list[str]:
        """The quantum wires that enter it."""
        return [leg.wire for leg in self.legs]

    @property
    def bit_wires(self) -> list[str]:
        """The wires of its bits."""
        return [leg.wire for leg in self.bits]


class Cut(NamedTuple):
    """Some wires at a time, with words for them and any steps of noise that then befall them."""

    title: str
    sentence: str
    time: int
    wires: list[str]
    steps: range = range(0)


def sources(line: Timeline) -> list[Source]:
    """The states that come to span parties, or would if any were named. Each goes up to its last sending or noise."""
    pasts: dict[str, frozenset[int] | None] = dict.fromkeys(line.network.inputs)  # None once it is of no source.
    given: list[frozenset[int]] = []
    parting = _partings(line)
    for time, step in enumerate(line.steps):
        before = [pasts.get(wire, frozenset()) for wire in step.wires]
        past = frozenset({time}).union(*filter(None, before))
        shared = any(past & times for times in given)
        usable = (
            None not in before
            and step.kind not in ("measure", "keep", "reset")
            and not (shared and step.kind == "gate")
        )
        pasts |= dict.fromkeys(step.wires, past if usable else None)
        if usable and (shared or step.kind == "send" or len(set(step.holders.values())) > 1 or time in parting):
            joined = past.union(*(times for times in given if times & past))
            given = [times for times in given if not times & past] + [joined]
    return [
        Source(times, {wire: time + 1 for time in sorted(times) for wire in line.steps[time].wires})
        for times in sorted(given, key=min)
    ]


def _partings(line: Timeline) -> set[int]:
    """In a network that measures and names no parties, the steps whose wires next meet the inputs apart."""
    if line.network.parties or all(step.kind != "measure" for step in line.steps):
        return set()
    found = set()
    next_joint: dict[str, int] = {}
    for time in reversed(range(line.end)):
        if len(wires := line.steps[time].wires) > 1:
            nexts = set(map(next_joint.get, wires))
            if len(nexts) > 1 and all(t is None or line.steps[t].wires & line.informed[t] for t in nexts):
                found.add(time)
            next_joint |= dict.fromkeys(wires, time)
    return found


def stage(line: Timeline, ends: Mapping[int, Collection[str]], barred: Collection[int]) -> Stage | None:
    """The gates that lead up to some wires, each at its own time, back to whatever is no gate or is `barred`.

    It is None if one of the ends feeds another.
    """
    active: set[str] = set(ends.get(line.end, ()))
    closed: set[str] = set()
    entries: dict[str, int] = {}
    times = set()
    for time in reversed(range(min(max(ends) + 1, line.end))):
        step = line.steps[time]
        wires = {wire for wire in step.wires if wire in step.changes or not line.is_bit(wire, time)}
        if time in ends:
            if step.wires & (active | closed):
                return None
            active.update(ends[time])
        elif wires & active and step.kind == "gate" and time not in barred and not step.wires & closed:
            times.add(time)
            active |= step.wires
        elif wires & (active | closed):
            entries |= dict.fromkeys(wires & active, time + 1)
            active, closed = active - wires, closed | wires
    entries |= dict.fromkeys(active, 0)
    used = [wire for wire in line.ordered(entries) if not line.is_fresh(wire, entries[wire])]
    legs, bits = (
        tuple(line.leg(wire, entries[wire]) for wire in used if line.is_bit(wire, entries[wire]) == is_bit)
        for is_bit in (False, True)
    )
    return Stage(frozenset(times), legs, bits)
