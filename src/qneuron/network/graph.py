"""The wire graph: a network as actions joined by wires, and every question about those wires.

A *time* is a number of actions that are done, so the action with index t runs from time t to time t + 1.
"""

import heapq
import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal

from qneuron.errors import QneuronError, listed
from qneuron.network.actions import Action, CaseAction, MeasureAction
from qneuron.quantum.linalg import Array

Content = Literal["fresh", "classical", "quantum"]
"""What a wire holds: |0⟩, a state that dephasing would not change, or any state."""
Handovers = Mapping[str, Sequence[tuple[int, str]]]
"""For each wire, the parties that hold it in turn, each with the index of the first op at which it does."""


class WireGraph:
    """Actions on wires. The engine simulates it, and the bounds, explanations, diagrams and exports all query it.

    Building it and answering a question about each action take time linear in the number of actions.

    Args:
        inputs: The wires that are given a state. Any other starts in |0⟩.
        outputs: The wires that are not discarded at the end.
        op_actions: The actions of each op, in order.
        dims: The dimension of every wire.
        handovers: Who holds the wires, if there are parties.
        classical_inputs: The inputs that are known to be basis states.
        hidden: The wires inside ops, such as a channel's environment, which the network does not name.

    >>> from qneuron import Dephase, Gate, Network
    >>> graph = Network(["a"], ["b"], [Dephase(["a"]), Gate(["a"], "x"), Gate(["a", "b"], "cx")]).graph
    >>> [graph.content("b", time) for time in (2, 3)], graph.crossing(2)
    (['fresh', 'classical'], ['a'])
    """

    def __init__(
        self,
        inputs: Sequence[str],
        outputs: Sequence[str],
        op_actions: Sequence[Sequence[Action]],
        dims: Mapping[str, int],
        handovers: Handovers | None = None,
        classical_inputs: Collection[str] = (),
        hidden: Collection[str] = (),
    ) -> None:
        self.inputs, self.outputs, self.dims = tuple(inputs), tuple(outputs), dims
        self.op_actions, self.handovers, self.classical_inputs = op_actions, handovers or {}, classical_inputs
        self.hidden = hidden
        self.actions = tuple(action for actions in op_actions for action in actions)
        self.end = len(self.actions)
        """The time at which all actions are done."""
        self.postselections = [index for index, action in enumerate(self.actions) if action.postselects]
        """The indices of the actions that may reject a run."""

    def stretch(
        self,
        actions: Iterable[Action],
        inputs: Sequence[str],
        outputs: Sequence[str],
        dims: Mapping[str, int] | None = None,
    ) -> "WireGraph":
        """The graph of some actions alone, from `inputs` to `outputs`. `dims` gives any wires that are new."""
        actions = list(actions)
        wires = (*inputs, *(wire for action in actions for wire in action.touched), *outputs)
        sizes = {wire: dims[wire] if dims and wire in dims else self.dims[wire] for wire in wires}
        return WireGraph(inputs, outputs, [actions], sizes, hidden=sizes.keys() & self.hidden)

    def with_classical_inputs(self, wires: Collection[str]) -> "WireGraph":
        """The same graph, knowing that these inputs are basis states."""
        wires = frozenset(wires)
        return WireGraph(self.inputs, self.outputs, self.op_actions, self.dims, self.handovers, wires, self.hidden)

    def with_actions(self, op_actions: Sequence[Sequence[Action]]) -> "WireGraph":
        """The same wires, with other actions for the ops."""
        known = self.classical_inputs
        return WireGraph(self.inputs, self.outputs, op_actions, self.dims, self.handovers, known, self.hidden)

    @cached_property
    def by_sample(self) -> bool:
        """Whether any action differs from one sample to the next."""
        return any(action.by_sample for action in self.actions)

    @cached_property
    def samples(self) -> int:
        """How many samples its actions have tensors for. It is 1 if they are the same in all."""
        return max((action.samples for action in self.actions), default=1)

    def take(self, rows: Array) -> "WireGraph":
        """The graph in some of the samples. In a single one, all its actions are ordinary ones."""
        if not self.by_sample:
            return self
        return self.with_actions([[action.take(rows) for action in actions] for actions in self.op_actions])

    def dims_of(self, wires: Iterable[str]) -> tuple[int, ...]:
        """The dimensions of some wires."""
        return tuple(self.dims[wire] for wire in wires)

    def dim(self, wires: Iterable[str]) -> int:
        """The dimension of some wires together."""
        return math.prod(self.dims_of(wires))

    def require_values(self) -> None:
        """Refuse a graph whose actions are not all trained or given."""
        for action in self.actions:
            if isinstance(action, CaseAction) and not action.has_values:
                raise QneuronError(f"nothing fills the slot {action.slot!r}. Give it in [data.cases], or pick a case.")
        if blank := dict.fromkeys(action.name for action in self.actions if not action.has_values):
            raise QneuronError(f"these ops have no values yet: {listed(blank)}. Train the task first, or give them.")

    def time_of(self, op: int) -> int:
        """The time just before the op with this index. One past the last op gives the end."""
        return self._op_times[op]

    def op_at(self, index: int) -> int:
        """The index of the op that the action with this index belongs to."""
        return bisect_right(self._op_times, index) - 1

    def holder(self, wire: str, op: int = 0) -> str | None:
        """The party that holds a wire just before the op with this index, or None if there are no parties."""
        turns = self.handovers.get(wire)
        return turns[bisect_right(turns, op, key=lambda turn: turn[0]) - 1][1] if turns else None

    def previous(self, wire: str, time: int) -> int | None:
        """The index of the last action before a time that acts on a wire or is controlled by it."""
        uses = self._uses.get(wire, ())
        count = bisect_left(uses, time)
        return uses[count - 1] if count else None

    def following(self, wire: str, time: int) -> int | None:
        """The index of the first action from a time on that acts on a wire or is controlled by it."""
        uses = self._uses.get(wire, ())
        count = bisect_left(uses, time)
        return uses[count] if count < len(uses) else None

    def content(self, wire: str, time: int) -> Content:
        """What a wire holds at a time, whatever the values of the trainable actions.

        A measured wire stays classical while it is a control, and through any fixed action that takes basis states to
        basis states and involves no quantum wire, such as an X, a bit flip, or a CNOT between two results.
        """
        changes = self._contents.get(wire)
        return changes[bisect_right(changes, time, key=lambda change: change[0]) - 1][1] if changes else "fresh"

    def is_fresh(self, wire: str, time: int) -> bool:
        """Whether a wire is in |0⟩ at a time, because nothing has acted on it or it was reset."""
        return self.content(wire, time) == "fresh"

    def is_classical(self, wire: str, time: int) -> bool:
        """Whether a wire holds a classical value at a time."""
        return self.content(wire, time) == "classical"

    def is_live(self, wire: str, time: int) -> bool:
        """Whether a later action or the output reads what a wire holds at a time."""
        index = self.following(wire, time)
        return wire in self._outputs if index is None else wire in self.actions[index].reads

    def crossing(self, time: int) -> list[str]:
        """The cut at a time: the wires that have left |0⟩ and are still live."""
        return [wire for wire in self.dims if self._crosses(wire, time)]

    @cached_property
    def widths(self) -> list[int]:
        """The dimension of the cut at each time."""
        return self._widths(self._crosses)

    @cached_property
    def input_widths(self) -> list[int]:
        """The dimension, at each time, of the wires of the cut that the inputs may have affected."""
        return self._widths(lambda wire, time: self._crosses(wire, time) and self.carries_input(wire, time))

    def carries_input(self, wire: str, time: int) -> bool:
        """Whether the inputs may have affected what a wire holds at a time: whether it is in their future."""
        return bisect_right(self._input_spans.get(wire, ()), time) % 2 == 1

    def light_cone(self, wires: Mapping[str, bool], stop: int | None = None) -> frozenset[int]:
        """The indices of the actions that can change a reading of some wires at the time `stop`, by default the end.

        `wires` says of each whether only its diagonal is read. A post-selection can change every reading.
        """
        stop = self.end if stop is None else stop
        read, cone, seen = dict(wires), [], {None}
        waiting = [-index for index in self.postselections if index < stop]
        heapq.heapify(waiting)

        def look_back(wires: Iterable[str], time: int) -> None:
            for wire in wires:
                if wire in read and (earlier := self.previous(wire, time)) is not None:
                    heapq.heappush(waiting, -earlier)

        look_back(wires, stop)
        while waiting:
            if (index := -heapq.heappop(waiting)) in seen:
                continue
            seen.add(index)  # type: ignore[arg-type]
            action = self.actions[index]
            # An action on wires that are never read only dephases its controls.
            dephases = not all(read.get(control, True) for control in action.all_controls)
            if action.postselects or dephases or not read.keys().isdisjoint(action.wires):
                cone.append(index)
                for wire in action.wires:
                    if wire in action.reads:
                        read[wire] = isinstance(action, MeasureAction) and action.when is None
                    else:
                        read.pop(wire, None)
                for control in action.all_controls:
                    read.setdefault(control, True)
            look_back(action.touched, index)
        return frozenset(cone)

    def _crosses(self, wire: str, time: int) -> bool:
        return self.is_live(wire, time) and not self.is_fresh(wire, time)

    def _widths(self, counts: Callable[[str, int], bool]) -> list[int]:
        widths = [self.dim(wire for wire in self.dims if counts(wire, 0))]
        for index, action in enumerate(self.actions):
            before, after = ([wire for wire in action.touched if counts(wire, t)] for t in (index, index + 1))
            widths.append(widths[-1] // self.dim(before) * self.dim(after))
        return widths

    @cached_property
    def _input_spans(self) -> dict[str, list[int]]:
        """For each wire, the times at which it comes to carry the input and ceases to, in turn."""
        spans: dict[str, list[int]] = {wire: [] for wire in self.dims} | {wire: [0] for wire in self.inputs}
        for time, action in enumerate(self.actions, 1):
            reached = any(len(spans[wire]) % 2 for wire in action.reads)
            for wire in action.touched:
                if len(spans[wire]) % 2 != (reached and wire not in action.clears):
                    spans[wire].append(time)
        return spans

    @cached_property
    def _outputs(self) -> frozenset[str]:
        return frozenset(self.outputs)

    @cached_property
    def _op_times(self) -> list[int]:
        return list(itertools.accumulate(map(len, self.op_actions), initial=0))

    @cached_property
    def _uses(self) -> dict[str, list[int]]:
        uses: dict[str, list[int]] = {}
        for index, action in enumerate(self.actions):
            for wire in action.touched:
                uses.setdefault(wire, []).append(index)
        return uses

    @cached_property
    def _contents(self) -> dict[str, list[tuple[int, Content]]]:
        """For each wire, what it holds from each of some times on."""
        contents: dict[str, list[tuple[int, Content]]] = {wire: [(0, "fresh")] for wire in self.dims}
        for wire in self.inputs:
            contents[wire] = [(0, "classical" if wire in self.classical_inputs else "quantum")]
        for time, action in enumerate(self.actions, 1):
            before = {wire: contents[wire][-1][1] for wire in action.touched}
            held = set(before.values())
            stays_classical = ("classical" in held or action.when) and "quantum" not in held and action.is_classical
            for wire in action.wires:
                after: Content = "classical" if stays_classical else "quantum"
                if wire in action.clears:
                    after = "fresh"
                elif isinstance(action, MeasureAction):
                    after = "fresh" if before[wire] == "fresh" else "classical"
                if action.when is not None and before[wire] == "quantum":
                    after = "quantum"
                contents[wire].append((time, after))
        return contents
