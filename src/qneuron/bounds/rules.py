"""What the wiring forbids a channel to do: to entangle separate laboratories, or to say more than its messages hold."""

import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from qneuron.bounds.cuts import components, minimum_cut
from qneuron.bounds.wiring import Division, Segment, Wiring

Port = tuple[str, str]
"""An entering wire as ("in", wire), or a leaving one as ("out", wire)."""

_MOST_DIVISIONS = 7


class Message(NamedTuple):
    """All that some outputs can learn of some inputs would fit in a classical message of `size` values.

    A receiver who guesses the message is right once in `size` runs, and so the Choi matrix of these outputs is at most
    size · I ⊗ K, for a channel K that takes only the other inputs. With a size of one, nothing is signalled.
    """

    inputs: list[Port]
    outputs: list[Port]
    size: int


class Rules(NamedTuple):
    """The factors of a Choi matrix, the sets of them on which its transpose stays positive, and the messages."""

    ports: dict[Port, int]
    transposes: list[list[Port]]
    messages: list[Message]

    @property
    def names(self) -> tuple[str, ...]:
        """What the rules are called."""
        sizes = {message.size for message in self.messages}
        named = {"PPT": self.transposes, "no signalling": 1 in sizes, "message size": sizes - {1}}
        return tuple(name for name, used in named.items() if used)


def rules_for(wiring: Wiring, division: Division) -> Rules:
    """The rules that a middle obeys. They follow from its wires, whether or not parties are named."""
    ports = {("in", wire): wiring.dims[wire] for wire in division.entering}
    ports |= {("out", wire): wiring.dims[wire] for wire in division.leaving}
    segments = wiring.segments(division)
    roots = components((segment.start, segment.end) for segment in segments if not segment.classical)
    joined = [{node for node in roots if roots[node] == root} for root in dict.fromkeys(roots.values())]
    laboratories = [held for nodes in joined if (held := [port for port in ports if port in nodes])]
    return Rules(ports, _divisions(laboratories), _messages(wiring, segments, list(ports), joined))


def _divisions(laboratories: Sequence[list[Port]]) -> list[list[Port]]:
    """One side of each way to part the laboratories in two, those that set fewest apart first."""
    count = len(laboratories)
    sides = (
        [port for number in chosen for port in laboratories[number]]
        for size in range(1, count // 2 + 1)
        for chosen in itertools.combinations(range(count), size)
        if 2 * size < count or chosen[0] == 0
    )
    return list(itertools.islice(sides, _MOST_DIVISIONS))


def _messages(
    wiring: Wiring, segments: Sequence[Segment], ports: list[Port], joined: Sequence[set[Hashable]]
) -> list[Message]:
    """From the inputs of each laboratory to the outputs of the others, and from all inputs to all outputs."""
    # A qubit is worth two bits to those who share a pair.
    arcs = [(segment.start, segment.end, segment.dim ** (1 if segment.classical else 2)) for segment in segments]
    inputs, outputs = ([port for port in ports if port[0] == side] for side in ("in", "out"))
    pairs = {(tuple(inputs), tuple(outputs)): None}
    for nodes in joined:
        held = nodes | {segment.start for segment in segments if segment.end in nodes}
        pairs[tuple(port for port in inputs if port in held), tuple(p for p in outputs if p not in nodes)] = None
    messages = []
    for sources, sinks in pairs:
        ample = min(wiring.dim(wire for _, wire in side) for side in (sources, sinks)) ** 2
        if (size := minimum_cut(arcs, sources, sinks, below=ample)) is not None:
            messages.append(Message(list(sources), list(sinks), size))
    return messages
