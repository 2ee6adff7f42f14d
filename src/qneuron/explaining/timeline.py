"""A view of the wire graph as a protocol: its actions and its messages in one order, each with its role."""

import itertools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from qneuron.engine import channels
from qneuron.explaining.section import WIDEST, Leg
from qneuron.explaining.words import EXACT, TRAINED, Precision, mixture
from qneuron.network.actions import Action, ChannelAction, DiscardAction, MeasureAction, PrepareAction
from qneuron.network.graph import WireGraph
from qneuron.network.instruments import Filter
from qneuron.network.op import Op
from qneuron.quantum.labels import digits_label
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States, is_basis
from qneuron.tasks.data import Data
from qneuron.tasks.outputs import Outputs
from qneuron.tasks.task import Task

StepKind = Literal["gate", "filter", "prepare", "noise", "send", "measure", "postselect", "reset"]
CHANGES_BASIS: tuple[StepKind, ...] = ("gate", "filter", "prepare", "reset", "measure", "postselect")
_KINDS: dict[type, StepKind] = {PrepareAction: "prepare", ChannelAction: "noise", DiscardAction: "reset"}


class ProtocolStep(NamedTuple):
    """An action of the graph, or the sending of one wire. A "gate" is whatever a party chooses to do."""

    kind: StepKind
    action: Action | None
    wires: frozenset[str]
    """Those that it changes or sends, and its controls."""
    op: int
    """The index of its op."""
    start: int
    """The graph's time just before it."""
    trained: bool = False
    """Whether training or `simplify` chose it, and not the user."""

    @property
    def changes(self) -> tuple[str, ...]:
        """The wires that it acts on."""
        return () if self.action is None else self.action.wires


class Timeline:
    """The steps of a task's network. A time is the number of steps that are done.

    `origin` is the task that a simplified network came from. Only on the wires that its fixed gates touch are the
    gates of the circuit taken to be the user's.
    """

    def __init__(self, task: Task, origin: Task | None = None) -> None:
        self.network = network = task.network
        self.has_data = task.data.inputs is not None or not network.inputs
        self.task = task if self.has_data else task.replace(data=Data("basis"))
        self.graph = network.graph.with_classical_inputs(task.classical_inputs if self.has_data else ())
        self.steps = list(_steps(network.graph, network.ops))
        if origin is not None:
            graph = origin.network.graph
            given = (step for step in _steps(graph, origin.network.ops) if step.kind == "gate" and not step.trained)
            own = {wire for step in given for wire in step.wires if not graph.is_classical(wire, step.start + 1)}
            self.steps = [
                step._replace(trained=own.isdisjoint(step.wires)) if step.kind == "gate" else step
                for step in self.steps
            ]
        self.is_simplified = origin is not None
        self.end = len(self.steps)
        self._time_of_action = {step.start: time for time, step in enumerate(self.steps) if step.action is not None}
        self._input_order = {wire: index for index, wire in enumerate(network.inputs)}

    def op(self, step: ProtocolStep) -> Op:
        """The op that a step belongs to."""
        return self.network.ops[step.op]

    def is_fresh(self, wire: str, time: int) -> bool:
        """Whether a wire is still in |0⟩, or is so again."""
        return self.graph.is_fresh(wire, self.graph_time(time))

    def is_classical(self, wire: str, time: int) -> bool:
        """Whether a wire holds a classical value: a result, or an input that is a basis state."""
        return self.graph.is_classical(wire, self.graph_time(time))

    def is_live(self, wire: str, time: int) -> bool:
        """Whether a later step or the output reads a wire."""
        return self.graph.is_live(wire, self.graph_time(time))

    def carries_input(self, wire: str, time: int) -> bool:
        """Whether the inputs may have affected a wire."""
        return self.graph.carries_input(wire, self.graph_time(time))

    def holder(self, wire: str, time: int) -> str | None:
        """The party that holds a wire at a time, if there are parties."""
        return self.graph.holder(wire, self.steps[time].op if time < self.end else len(self.network.ops))

    def graph_time(self, time: int) -> int:
        """The graph's own time, which counts actions."""
        return self.steps[time].start if time < self.end else self.graph.end

    def earlier(self, wire: str, time: int) -> Iterator[int]:
        """The steps before a time that act on a wire or are controlled by it, from the latest back."""
        index: int | None = self.graph_time(time)
        while index is not None and (index := self.graph.previous(wire, index)) is not None:
            if index in self._time_of_action:
                yield self._time_of_action[index]

    def later(self, wire: str, time: int) -> Iterator[int]:
        """The same from a time on, in order."""
        index: int | None = self.graph_time(time) - 1
        while index is not None and (index := self.graph.following(wire, index + 1)) is not None:
            if index in self._time_of_action:
                yield self._time_of_action[index]

    def last(self, wire: str, time: int, kinds: Collection[StepKind]) -> int:
        """The last step of some kinds that changes a wire before a time, or -1."""
        steps = self.steps
        return next((t for t in self.earlier(wire, time) if steps[t].kind in kinds and wire in steps[t].changes), -1)

    def filters(self) -> list[list[int]]:
        """The steps of each `filter` op."""
        times = (time for time, step in enumerate(self.steps) if step.kind == "filter")
        return [list(group) for _, group in itertools.groupby(times, lambda time: self.steps[time].op)]

    def leg(self, wire: str, time: int) -> Leg:
        """A wire's leg at a time."""
        return Leg(wire, self.last(wire, time, CHANGES_BASIS))

    def ordered(self, wires: Iterable[str]) -> list[str]:
        """Inputs first and then by name, so that the order does not depend on that of the ops."""
        order = self._input_order
        return sorted(wires, key=lambda wire: (order.get(wire, len(order)), re.sub(r"\d+", _padded, wire)))

    def dims_of(self, wires: Iterable[str]) -> tuple[int, ...]:
        """The dimensions of some wires."""
        return self.graph.dims_of(wires)

    def dim(self, wires: Iterable[str]) -> int:
        """The dimension of some wires together."""
        return self.graph.dim(wires)

    def precision(self, times: Iterable[int]) -> Precision:
        """How precisely to describe what some steps do.

        Trained gates are only as good as their training. What they do to an imperfect state or channel that the task
        gives, however weak the imperfection, or what a rare post-selection magnifies, is no fault of training.
        """
        steps = [self.steps[time] for time in times]
        if not any(step.trained or (self.is_simplified and step.kind == "gate") for step in steps):
            return EXACT
        if any(map(_is_imperfect, steps)):
            return Precision(TRAINED.amplitude, EXACT.probability)
        return Precision(TRAINED.amplitude, max(TRAINED.probability * self._least_success, EXACT.probability))

    @property
    def is_imperfect(self) -> bool:
        """Whether it has noise, or is given a state that is mixed or has amplitudes of several sizes."""
        return any(map(_is_imperfect, self.steps))

    @cached_property
    def success(self) -> Array:
        """Each input's probability of being accepted."""
        if not self.graph.postselections:
            return np.ones(len(self.task.samples))
        return self.at(self.end, self.network.outputs).success

    @cached_property
    def _least_success(self) -> float:
        return float(self.success.min())

    @property
    def targets(self) -> States | None:
        """The task's targets, if its cost has a use for them."""
        return self.task.samples.targets if self.task.cost is not None and self.task.cost.needs_targets else None

    @property
    def takes_bits(self) -> bool:
        """Whether every input is a basis state."""
        return all(map(is_basis, self.task.samples.inputs.factors))

    @cached_property
    def reads_bits(self) -> bool:
        """Whether only the outputs' values in Z count; or, without a cost, whether it is a net of bits and neurons."""
        outputs, targets = self.network.outputs, self.targets
        if all(self.is_classical(wire, self.end) for wire in outputs):
            return True
        if self.task.cost is None:
            last = (self.last(wire, self.end, ["gate"]) for wire in outputs)
            return all(time >= 0 and self.op(self.steps[time]).kind in ("rus", "neuron") for time in last)
        if targets is not None:
            return len(targets) > 1 and all(map(is_basis, targets.factors))
        diagonal = [each for term in self.task.terms for reading in term.readings for each in reading.wires.values()]
        return bool(diagonal) and all(diagonal)

    @cached_property
    def input_digits(self) -> Array:
        """Each input wire's value in each sample, where it `takes_bits`."""
        inputs = self.task.samples.inputs
        indices = (np.abs(factor).argmax(1) for factor in inputs.factors)
        dims = (inputs.dims[span.start : span.stop] for span in inputs.spans)
        return np.array([digit for pair in zip(indices, dims, strict=True) for digit in np.unravel_index(*pair)]).T

    @cached_property
    def input_names(self) -> list[str]:
        """Each sample's input in words, if it is short, and otherwise its number."""
        inputs = self.task.samples.inputs
        if self.takes_bits:
            return [digits_label(digits, inputs.dims) for digits in self.input_digits] or [""]
        names = [mixture(rho, inputs.dims) for rho in inputs.rho] if math.prod(inputs.dims) <= WIDEST else []
        return names if names and max(map(len, names)) <= 32 else [f"#{row + 1}" for row in range(len(inputs))]

    def actions(self, times: Iterable[int]) -> list[Action]:
        """The actions of some steps, in order."""
        return [action for time in sorted(times) if (action := self.steps[time].action) is not None]

    def run(self, actions: Iterable[Action], outputs: Sequence[str]) -> Outputs:
        """What some actions make of the task's inputs."""
        stretch = self.graph.stretch(actions, self.network.inputs, outputs)
        return Outputs(stretch, self.task.samples.inputs, strict=False)

    def at(self, time: int, wires: Sequence[str]) -> Outputs:
        """The state of some wires at a time, for each of the task's inputs."""
        return self.run(self.actions(range(time)), wires)

    def choi(
        self, times: Iterable[int], inputs: Sequence[str], outputs: Sequence[str], bits: Sequence[str] = ()
    ) -> Array:
        """Σ |i⟩⟨j| ⊗ Λ(|i⟩⟨j|) for what some steps do, for each value of the wires `bits` in counting order."""
        return channels.choi(self.graph.stretch(self.actions(times), inputs, outputs), bits)


def _steps(graph: WireGraph, ops: Sequence[Op]) -> Iterator[ProtocolStep]:
    """A measurement of what is classical already does nothing, and is no step."""
    sent: dict[int, list[str]] = {}
    for wire, handovers in graph.handovers.items():
        for number, _ in handovers[1:] if wire not in graph.hidden else ():
            sent.setdefault(number - 1, []).append(wire)
    for number, (op, actions) in enumerate(zip(ops, graph.op_actions, strict=True)):
        trained = op.trainable
        for index, action in enumerate(actions, graph.time_of(number)):
            kind = "filter" if isinstance(op, Filter) else _kind(graph, action, index)
            if kind != "measure" or not all(graph.is_classical(wire, index) for wire in action.wires):
                yield ProtocolStep(kind, action, frozenset(action.touched), number, index, trained)
        for wire in sent.get(number, ()):
            yield ProtocolStep("send", None, frozenset([wire]), number, graph.time_of(number + 1))


def _kind(graph: WireGraph, action: Action, index: int) -> StepKind:
    if not isinstance(action, MeasureAction):
        return _KINDS.get(type(action), "gate")
    if action.postselects:
        return "postselect"
    # One that is made only in some runs may leave its wire quantum.
    return "gate" if any(graph.content(wire, index + 1) == "quantum" for wire in action.wires) else "measure"


def _is_imperfect(step: ProtocolStep) -> bool:
    if not isinstance(step.action, PrepareAction):
        return step.kind == "noise"
    if math.prod(step.action.state.dims) > WIDEST**2:
        return True
    sizes = [np.abs(factor[factor != 0]) for factor in map(np.asarray, step.action.state.factors)]
    return not step.action.state.pure or any(np.ptp(each) > EXACT.amplitude for each in sizes)


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(9)
