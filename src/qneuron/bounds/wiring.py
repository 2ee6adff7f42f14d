"""The part of a network that some wires depend on, as a graph, and its fixed beginning and end."""

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from qneuron.engine.channels import output_states
from qneuron.network.actions import Action, DiscardAction, MeasureAction
from qneuron.network.graph import WireGraph
from qneuron.network.network import Network
from qneuron.network.op import Dims
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States, is_basis


class Edge(NamedTuple):
    """A stretch of wire from one node to the next. It is `classical` if dephasing it would change nothing."""

    start: Hashable
    end: Hashable
    dim: int
    classical: bool


class Split(NamedTuple):
    """Actions in three runs, of which only the middle one has trainable weights and only the last drops no runs."""

    before: list[Action]
    middle: list[Action]
    after: list[Action]
    entering: list[str]
    """The wires that the middle takes, apart from fresh ones."""
    leaving: list[str]
    """The wires that it gives, apart from those that are never used again."""
    passing: list[str]
    """The wires that go round it."""

    @property
    def postselects(self) -> bool:
        """Whether the middle does."""
        return any(action.postselects for action in self.middle)


class Wiring:
    """The actions that bear on some wires after `stop` actions.

    Wires are renamed so that a name is never used again after a reset, which then needs no action.
    """

    def __init__(self, network: Network, states: States, wires: Sequence[str], stop: int | None) -> None:
        self.dims: dict[str, int] = {}
        names: dict[str, str] = {}

        def renamed(wires: Iterable[str]) -> tuple[str, ...]:
            for wire in wires:
                if wire not in names:
                    names[wire] = str(len(self.dims))
                    self.dims[names[wire]] = network.wires[wire]
            return tuple(names[wire] for wire in wires)

        self.states, self.inputs = states, renamed(network.inputs)
        self.actions: list[Action] = []
        for place in sorted(network.graph.light_cone(dict.fromkeys(wires, False), stop)):
            action = network.graph.actions[place]
            if isinstance(action, DiscardAction):
                names.pop(action.wires[0], None)
            else:
                self.actions.append(replace(action, wires=renamed(action.wires), controls=renamed(action.controls)))
        self.read = renamed(wires)

    def side(self, wires: Iterable[str]) -> int:
        """The dimension of some wires together."""
        return math.prod(self.dims[wire] for wire in wires)

    def split(self, keep_before: bool = True, keep_after: bool = True) -> Split:
        """The shortest middle. A fixed run that is not kept counts as part of it, and so as free to change."""
        before, rest = _fixed_first(self.actions, drops=True) if keep_before else ([], self.actions)
        after, middle = _fixed_first(rest[::-1], drops=False) if keep_after else ([], rest[::-1])
        live, inner = dict.fromkeys([*self.inputs, *touched(before)]), touched(middle[::-1])
        needed = dict.fromkeys([*self.read, *touched(after)])
        entering, leaving = ([wire for wire in wires if wire in inner] for wires in (live, needed))
        # A fresh wire that the middle never touches is left for the last run to bring in, if there is one.
        passing = [wire for wire in needed if wire not in inner and (wire in live or not after)]
        return Split(before, middle[::-1], after[::-1], entering, leaving, passing)

    def splits(self) -> list[Split]:
        """Every way to keep the fixed runs or not, the tightest first."""
        distinct: dict[tuple[int, int], Split] = {}
        for keeps in itertools.product((True, False), repeat=2):
            split = self.split(*keeps)
            distinct.setdefault((len(split.before), len(split.after)), split)
        return list(distinct.values())

    def edges(self, split: Split) -> list[Edge]:
        """The middle as a graph, from nodes ("in", wire) to nodes ("out", wire).

        Each action is a node named by its place, except that a measurement has a node (place, wire) for each wire.
        """
        pairs = zip(self.states.factors, self.states.spans, strict=True)
        classical = {self.inputs[wire] for factor, span in pairs if is_basis(factor) for wire in span}
        for action in split.before:
            _advance(classical, action)
        last: dict[str, Hashable] = {wire: ("in", wire) for wire in split.entering}
        edges = []
        for place, action in enumerate(split.middle):
            for wire in (*action.controls, *action.wires):
                node = (place, wire) if isinstance(action, MeasureAction) else place
                if wire in last:
                    edges.append(Edge(last[wire], node, self.dims[wire], wire in classical))
                last[wire] = node
            _advance(classical, action)
        return edges + [Edge(last[wire], ("out", wire), self.dims[wire], wire in classical) for wire in split.leaving]


def touched(actions: Iterable[Action]) -> dict[str, None]:
    """The wires that some actions involve, in order."""
    return {wire: None for action in actions for wire in (*action.controls, *action.wires)}


def run(actions: Sequence[Action], dims: Dims, inputs: Sequence[str], states: States, wires: Sequence[str]) -> Array:
    """The density matrices of `wires` after some fixed actions, over the accepted runs and not normalised."""
    return output_states(WireGraph(inputs, wires, [actions], dims), states)


def _fixed_first(actions: Sequence[Action], drops: bool) -> tuple[list[Action], list[Action]]:
    """The fixed actions that can be moved in front of all the others, and those others."""
    fixed, others, reached = [], [], set[str]()
    for action in actions:
        wires = (*action.controls, *action.wires)
        if action.name is None and reached.isdisjoint(wires) and (drops or not action.postselects):
            fixed.append(action)
        else:
            others.append(action)
            reached.update(wires)
    return fixed, others


def _advance(classical: set[str], action: Action) -> None:
    """A measured wire stays classical for as long as it is only a control."""
    if isinstance(action, MeasureAction):
        classical.update(action.wires)
    else:
        classical.difference_update(action.wires)
