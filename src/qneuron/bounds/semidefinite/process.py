"""The trainable part of a network as one channel between ports, and what its wiring forbids that channel to do.

Some fixed actions are *held*: they form the environment, and the rest may be any channel. A port is a place where a
wire passes from one to the other. Held actions may lie between two ports, as noise does in a code and a slot does in a
comb.
"""

import itertools
import math
from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np

from qneuron.bounds.cuts import components, minimum_cut, reached
from qneuron.bounds.wiring import Port, Wiring
from qneuron.limits import require_at_most
from qneuron.network.actions import Action, ChannelAction, MeasureAction
from qneuron.quantum.linalg import Array

_MOST_PORTS = 64
_MOST_SYSTEMS = 16
_MOST_TRANSPOSITIONS = 7


class MessageLimit(NamedTuple):
    """All that some outputs can learn of some inputs would fit in a classical message of `size` values.

    A receiver who guesses the message is right once in `size` runs, and so the Choi matrix of these outputs is at most
    size · I ⊗ K, for a channel K that takes only the other inputs.
    """

    inputs: int
    outputs: int
    size: int


class Process:
    """The channel that is left when some actions are held.

    Ports that no constraint tells apart form one *system*. Systems are numbered, and a set of them is a bit mask.

    Attributes:
        system: The number of each port's system.
        dims: The dimension of each system.
        inputs: The systems that enter.
        causes: For each system that leaves, those that can signal to it.
        laboratories: Sets of systems that are joined to the others by classical wires at most.
        messages: The limits on how much is signalled.
    """

    def __init__(self, wiring: Wiring, held: Collection[Action]) -> None:
        self.wiring, self.held = wiring, held
        segments = wiring.segments(held)
        ports = [node for segment in segments for node in segment[:2] if isinstance(node, Port)]
        require_at_most(len(ports), _MOST_PORTS, "wires into and out of the trainable ops", "Use fewer wires.")
        entering, leaving = (frozenset(port for port in ports if port.enters == way) for way in (True, False))
        later = {port: reached([segment[:2] for segment in segments], [port]) for port in entering}
        effects = {port: leaving.intersection(later[port]) for port in entering}
        causes = {port: frozenset(source for source in entering if port in effects[source]) for port in leaving}
        rooms = components(segment[:2] for segment in segments if not segment.classical)
        # A qubit is worth two bits to those who share a pair.
        arcs = [(start, end, dim if classical else dim**2) for start, end, dim, classical in segments]
        outer = [(*arc[:2], arc[2] if {*arc[:2]} & {*ports} else math.inf) for arc in arcs]
        pairs = {(entering, leaving): None}
        for room in dict.fromkeys(rooms.values()):
            senders = frozenset(
                port for port in entering if room in map(rooms.get, [port] if port in rooms else later[port])
            )
            pairs[senders, frozenset(port for port in leaving if rooms.get(port) != room)] = None
        messages = []
        for senders, receivers in pairs:
            ample = minimum_cut(outer, senders, receivers, below=2**200) or 1
            if (size := minimum_cut(arcs, senders, receivers, below=ample) or 1) > 1:
                messages.append((senders, receivers, size))
        kinds: dict[Hashable, int] = {}
        self.system = {
            port: kinds.setdefault(
                (port.enters, rooms.get(port), (effects | causes)[port], *(port in a | b for a, b, _ in messages)),
                len(kinds),
            )
            for port in ports
        }
        require_at_most(len(kinds), _MOST_SYSTEMS, "systems in different roles", "Use fewer parties or rounds.")
        self.dims = [wiring.dim(port.wire for port in ports if self.system[port] == each) for each in kinds.values()]
        self.inputs, self.output_dim = self._mask(entering), wiring.dim(port.wire for port in leaving)
        self.causes = {self.system[port]: self._mask(sources) for port, sources in causes.items()}
        occupied = dict.fromkeys(rooms[port] for port in ports if port in rooms)
        self.laboratories = [self._mask([port for port in ports if rooms.get(port) == room]) for room in occupied]
        self.messages = [MessageLimit(self._mask(a), self._mask(b), size) for a, b, size in messages]
        self.rejects = any(action.postselects for action in wiring.graph.actions if action not in held)

    @property
    def transpositions(self) -> list[int]:
        """One side of each way to part the laboratories in two, those that set fewest apart first."""
        count = len(self.laboratories)
        sides = (
            sum(self.laboratories[number] for number in chosen)
            for size in range(1, count // 2 + 1)
            for chosen in itertools.combinations(range(count), size)
            if 2 * size < count or chosen[0] == 0
        )
        return list(itertools.islice(sides, _MOST_TRANSPOSITIONS))

    @property
    def is_causally_limited(self) -> bool:
        """Whether some input cannot signal to some output."""
        return any(causes != self.inputs for causes in self.causes.values())

    def allowed(self, support: Array) -> Array:
        """Which basis elements a channel's Choi matrix may hold: those whose inputs can signal to their outputs."""
        heard = np.zeros_like(support)
        for system, causes in self.causes.items():
            heard |= np.where(support >> system & 1, causes, 0)
        return support & self.inputs & ~heard == 0

    def dim(self, systems: int) -> int:
        """The dimension of a set of systems."""
        return math.prod(dim for system, dim in enumerate(self.dims) if systems >> system & 1)

    def _mask(self, ports: Collection[Port]) -> int:
        return sum({1 << self.system[port] for port in ports})


def held_actions(wiring: Wiring) -> list[list[set[Action]]]:
    """Two lists of sets of actions to hold, each with the tightest first: with the noise in the middle, and without.

    Whatever differs between samples is always held, as the channel cannot know it.
    """
    with_noise, without = list[set[Action]](), list[set[Action]]()
    for division in wiring.divisions():
        ends = {*division.before, *division.after}
        fixed = {each for each in division.middle if each.name is None and not isinstance(each, MeasureAction)}
        pairs = [segment[:2] for segment in wiring.segments(ends) if fixed.issuperset(segment[:2])]
        roots = components([*pairs, *((action, action) for action in fixed)])
        noisy = {roots[action] for action in fixed if isinstance(action, ChannelAction) or action.by_sample}
        without.append(ends | {action for action in division.middle if action.by_sample})
        with_noise.append(ends | {action for action in fixed if roots[action] in noisy})
    return [[held for held in with_noise if held not in without], without]
