"""The light cone of some wires, as a view of the wire graph, and its fixed beginning and end."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from qneuron.network.actions import Action, DiscardAction, MeasureAction
from qneuron.network.graph import WireGraph
from qneuron.quantum.states import States, is_basis
from qneuron.tasks.task import Task

_WIRE_FIELDS = ("wires", "controls", "takes", "gives")


class Segment(NamedTuple):
    """A stretch of wire from one node to the next. It is `classical` if dephasing it would change nothing."""

    start: Hashable
    end: Hashable
    dim: int
    classical: bool


class Division(NamedTuple):
    """The actions in three stages. Only the middle one is trainable, and the last does not post-select."""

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


class Sources:
    """A task's input states, from which those of a few wires are found in a time that the others do not add to."""

    def __init__(self, task: Task) -> None:
        self.graph, self._states = task.graph, task.samples.inputs
        spans = enumerate(self._states.spans)
        self._factors = {self.graph.inputs[index]: factor for factor, span in spans for index in span}

    def covering(self, wires: Iterable[str]) -> tuple[list[str], States]:
        """The inputs among some wires, with any that they are entangled with, and the states of those."""
        factors = sorted({self._factors[wire] for wire in wires if wire in self._factors})
        inputs = [self.graph.inputs[index] for factor in factors for index in self._states.spans[factor]]
        return inputs, States(self.graph.dims_of(inputs), [self._states.factors[factor] for factor in factors])


class Wiring:
    """The actions that can change some wires at the time `stop`.

    Attributes:
        graph: Those actions, with the wires as its outputs. A wire takes a new name whenever it becomes fresh, so
            no action discards.
        states: The states of the graph's inputs.
    """

    def __init__(self, sources: Sources, wires: Sequence[str], stop: int | None) -> None:
        whole, dims, names = sources.graph, dict[str, int](), dict[str, str]()

        def renamed(wires: Sequence[str]) -> tuple[str, ...]:
            for wire in wires:
                if wire not in names:
                    names[wire] = str(len(dims))
                    dims[names[wire]] = whole.dims[wire]
            return tuple(names[wire] for wire in wires)

        cone = [whole.actions[index] for index in sorted(whole.light_cone(dict.fromkeys(wires, False), stop))]
        given, self.states = sources.covering([*touched(cone), *wires])
        inputs, actions = renamed(given), []
        for action in cone:
            if not isinstance(action, DiscardAction):
                keys = (key for key in _WIRE_FIELDS if hasattr(action, key))
                actions.append(replace(action, **{key: renamed(getattr(action, key)) for key in keys}))
            for wire in action.clears:
                names.pop(wire, None)
        factors = zip(self.states.factors, self.states.spans, strict=True)
        classical = {inputs[index] for factor, span in factors if is_basis(factor) for index in span}
        self.graph = WireGraph(inputs, renamed(wires), [actions], dims, classical_inputs=classical)
        self.dims, self.dim = dims, self.graph.dim

    def division(self, keep_before: bool = True, keep_after: bool = True) -> Division:
        """The shortest middle. A fixed stage that is not kept counts as part of it, and so as free to change."""
        actions = self.graph.actions
        before, rest = _fixed_first(actions, postselects=True) if keep_before else ([], actions)
        after, middle = _fixed_first(rest[::-1], postselects=False) if keep_after else ([], rest[::-1])
        live, inner = dict.fromkeys([*self.graph.inputs, *touched(before)]), touched(middle[::-1])
        needed = dict.fromkeys([*self.graph.outputs, *touched(after)])
        entering, leaving = ([wire for wire in wires if wire in inner] for wires in (live, needed))
        # A fresh wire that the middle never touches is left for the last stage to bring in, if there is one.
        passing = [wire for wire in needed if wire not in inner and (wire in live or not after)]
        return Division(before, list(middle[::-1]), after[::-1], entering, leaving, passing)

    def divisions(self) -> list[Division]:
        """Every way to keep the fixed stages or not, the tightest first."""
        distinct: dict[tuple[int, int], Division] = {}
        for keeps in itertools.product((True, False), repeat=2):
            division = self.division(*keeps)
            distinct.setdefault((len(division.before), len(division.after)), division)
        return list(distinct.values())

    def segments(self, division: Division) -> list[Segment]:
        """The wires of the middle, from nodes ("in", wire) to nodes ("out", wire).

        Each action is a node named by its index, except that a measurement has a node (index, wire) for each wire.
        """
        graph = self.graph.stretch([*division.before, *division.middle], self.graph.inputs, division.leaving)
        graph, start = graph.with_classical_inputs(self.graph.classical_inputs), len(division.before)
        last: dict[str, Hashable] = {wire: ("in", wire) for wire in division.entering}
        segments = []
        for index, action in enumerate(division.middle):
            for wire in action.touched:
                node = (index, wire) if isinstance(action, MeasureAction) else index
                if wire in last:
                    segments.append(Segment(last[wire], node, self.dims[wire], graph.is_classical(wire, start + index)))
                last[wire] = node
        for wire in division.leaving:
            segments.append(Segment(last[wire], ("out", wire), self.dims[wire], graph.is_classical(wire, graph.end)))
        return segments


def touched(actions: Iterable[Action]) -> dict[str, None]:
    """The wires that some actions involve, in order."""
    return {wire: None for action in actions for wire in action.touched}


def _fixed_first(actions: Sequence[Action], postselects: bool) -> tuple[list[Action], list[Action]]:
    """The fixed actions that can be moved in front of all the others, and those others."""
    fixed, others, reached = [], [], set[str]()
    for action in actions:
        if action.name is None and reached.isdisjoint(action.touched) and (postselects or not action.postselects):
            fixed.append(action)
        else:
            others.append(action)
            reached.update(action.touched)
    return fixed, others
