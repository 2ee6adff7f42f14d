"""The light cone of some wires, as a view of the wire graph, and its fixed beginning and end."""

import copy
import itertools
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from qneuron.bounds.cuts import Arc, minimum_cut
from qneuron.engine.channels import output_states
from qneuron.network.actions import Action, DiscardAction, MeasureAction
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States, is_basis
from qneuron.tasks.task import Task

_WIRE_FIELDS = ("wires", "controls", "takes", "gives", "code")


class Port(NamedTuple):
    """Where a wire enters or leaves the actions that are free to change: just before the action with index `time`."""

    enters: bool
    wire: str
    time: int


class Segment(NamedTuple):
    """A stretch of wire from one node to the next. It is `classical` if dephasing it would change nothing."""

    start: Hashable
    end: Hashable
    dim: int
    classical: bool


class Division(NamedTuple):
    """The actions in three stages. Only the middle one is trainable, and the last is one channel for all samples."""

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

    @property
    def by_sample(self) -> bool:
        """Whether the middle differs from one sample to the next."""
        return any(action.by_sample for action in self.middle)


class Sources:
    """A task's input states, from which those of a few wires are found in a time that the others do not add to."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.graph, self._states, self.samples = task.graph, task.samples.inputs, len(task.samples)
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
            only a conditional reset needs an action.
        states: The states of the graph's inputs.
        by_sample: Whether any action differs from one sample to the next.
    """

    def __init__(self, sources: Sources, wires: Sequence[str], stop: int | None) -> None:
        whole, dims, names = sources.graph, dict[str, int](), dict[str, str]()

        def at(time: int, wires: Sequence[str]) -> dict[str, str]:
            """The names, after giving a new one to each of some wires that is fresh at a time."""
            for wire in wires:
                if wire not in names or whole.is_fresh(wire, time):
                    names[wire] = str(len(dims))
                    dims[names[wire]] = whole.dims[wire]
            return names

        cone = {time: whole.actions[time] for time in sorted(whole.light_cone(dict.fromkeys(wires, False), stop))}
        given, self.states = sources.covering([*touched(cone.values()), *wires])
        inputs = list(at(0, given).values())
        actions = [
            renamed(action, at(time, action.touched))
            for time, action in cone.items()
            if action.when or not isinstance(action, DiscardAction)
        ]
        at(whole.end if stop is None else stop, wires)
        factors = zip(self.states.factors, self.states.spans, strict=True)
        classical = {inputs[index] for factor, span in factors if is_basis(factor) for index in span}
        self.graph = WireGraph(inputs, [names[wire] for wire in wires], [actions], dims, classical_inputs=classical)
        self.dims, self.dim, self.samples = dims, self.graph.dim, sources.samples
        self.by_sample = any(action.by_sample for action in actions)

    def part(self, actions: Sequence[Action], outputs: Sequence[str]) -> "Wiring":
        """The wiring of only the first actions, with other outputs."""
        part, graph = copy.copy(self), self.graph
        part.graph = WireGraph(graph.inputs, outputs, [actions], self.dims, classical_inputs=graph.classical_inputs)
        return part

    def division(self, keep_before: bool = True, keep_after: bool = True) -> Division:
        """The shortest middle. A fixed stage that is not kept counts as part of it, and so as free to change."""
        before, rest = movable_first(self.graph.actions, lambda _: keep_before)
        after, middle = movable_first(rest[::-1], lambda each: keep_after and not (each.postselects or each.by_sample))
        live, inner = dict.fromkeys([*self.graph.inputs, *touched(before)]), touched(middle[::-1])
        needed = dict.fromkeys([*self.graph.outputs, *touched(after)])
        entering, leaving = ([wire for wire in wires if wire in inner] for wires in (live, needed))
        # A fresh wire that the middle never touches is left for the last stage to bring in, if there is one.
        passing = [wire for wire in needed if wire not in inner and (wire in live or not after)]
        return Division(before, middle[::-1], after[::-1], entering, leaving, passing)

    def divisions(self) -> list[Division]:
        """Every way to keep the fixed stages or not, the tightest first."""
        distinct: dict[tuple[int, int], Division] = {}
        for keeps in itertools.product((True, False), repeat=2):
            division = self.division(*keeps)
            distinct.setdefault((len(division.before), len(division.after)), division)
        return list(distinct.values())

    def segments(self, held: Collection[Action] = ()) -> list[Segment]:
        """The wires between the actions that are not `held`, and between those and their ports.

        A measurement has a node for each wire. A classical control is copied at a node of its own, so that no action
        seems to signal back along it.
        """
        graph, segments = self.graph, []
        last: dict[str, Hashable] = dict.fromkeys(graph.inputs)  # None stands for the data or a held action.

        def join(wire: str, time: int, node: Hashable) -> None:
            if wire in last and (last[wire] is not None or node is not None):
                start, end = last[wire] or Port(True, wire, time), node or Port(False, wire, time)
                segments.append(Segment(start, end, self.dims[wire], graph.is_classical(wire, time)))
            last[wire] = node

        for time, action in enumerate(graph.actions):
            for wire in action.touched:
                if action in held:
                    join(wire, time, None)
                elif wire not in action.wires and graph.is_classical(wire, time):
                    join(wire, time, (action, wire))
                    segments.append(Segment((action, wire), action, self.dims[wire], True))
                else:
                    join(
                        wire, time, (action, wire) if isinstance(action, MeasureAction) and not action.when else action
                    )
        for wire in graph.outputs:
            join(wire, graph.end, None)
        return segments

    def bottleneck(self, inputs: Collection[str], below: int) -> int | None:
        """The least dimension, if it is `below` some number, that all that is known of some inputs passes through.

        The other inputs enter after that cut, and any post-selection or case comes before it.
        """
        graph, given = self.graph, set(inputs)
        arcs: list[Arc] = []
        sources: list[Hashable] = [action for action in graph.actions if action.by_sample]
        sinks: list[Hashable] = []
        for start, end, dim, _ in self.segments():  # A cut is a moment in time, so no wire may cross it backwards.
            arcs += [(start, end, dim), (end, start, math.inf)]
            if isinstance(start, Port):
                (sources if start.wire in given else sinks).append(start)
            if isinstance(end, Port):
                sinks.append(end)
        for action in (graph.actions[index] for index in graph.postselections):
            sources += [action, *((action, wire) for wire in action.wires)]
        for wire in given.intersection(graph.outputs).difference(touched(graph.actions)):
            arcs.append((Port(True, wire, 0), Port(False, wire, 0), self.dims[wire]))
            sources.append(arcs[-1][0])
            sinks.append(arcs[-1][1])
        return minimum_cut(arcs, sources, sinks, below)

    def run(self, graph: WireGraph, states: States) -> Array:
        """The outputs (sample, d, d) of some fixed actions, over the accepted runs and not normalised."""
        if not graph.inputs and any(action.by_sample for action in graph.actions):
            graph = graph.stretch(graph.actions, ["sample"], graph.outputs, {"sample": 2})
            states = States.from_digits(np.zeros((self.samples, 1), int), [2])
        return output_states(graph, states)


def renamed(action: Action, names: Mapping[str, str]) -> Action:
    """The same action on wires of other names."""

    def new(wires: Sequence[str]) -> tuple[str, ...]:
        return tuple(names[wire] for wire in wires)

    changes = {key: new(getattr(action, key)) for key in _WIRE_FIELDS if hasattr(action, key)}
    return replace(action, **changes, when=action.when and replace(action.when, wires=new(action.when.wires)))


def touched(actions: Iterable[Action]) -> dict[str, None]:
    """The wires that some actions involve, in order."""
    return {wire: None for action in actions for wire in action.touched}


def movable_first(actions: Sequence[Action], is_chosen: Callable[[Action], bool]) -> tuple[list[Action], list[Action]]:
    """The fixed actions of some kind that can be moved in front of all the others, and those others."""
    fixed, others, reached = [], [], set[str]()
    for action in actions:
        if action.name is None and reached.isdisjoint(action.touched) and is_chosen(action):
            fixed.append(action)
        else:
            others.append(action)
            reached.update(action.touched)
    return fixed, others
