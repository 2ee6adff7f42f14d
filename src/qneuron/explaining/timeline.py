"""A network as steps on wires: who holds what, what depends on what, and the engine's answers for any stretch."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from qneuron.explaining.section import WIDEST, Leg
from qneuron.explaining.words import mixture
from qneuron.network.actions import ChannelAction, DiscardAction, MeasureAction, PrepareAction
from qneuron.network.channels import Dephase, Reset, Send
from qneuron.network.network import Network
from qneuron.network.noise import Noise
from qneuron.network.op import Op
from qneuron.quantum.labels import digits_label
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States, is_basis
from qneuron.tasks.data import Data
from qneuron.tasks.outputs import Outputs
from qneuron.tasks.task import Task

Kind = Literal["gate", "prepare", "noise", "send", "measure", "keep", "reset"]
_KINDS: dict[type, Kind] = {
    PrepareAction: "prepare",
    ChannelAction: "noise",
    MeasureAction: "measure",
    DiscardAction: "reset",
}


class Step(NamedTuple):
    """An op, or its share on one wire if it treats each apart. A "gate" is whatever a party chooses to do."""

    kind: Kind
    op: Op
    changes: frozenset[str]
    holders: Mapping[str, str]
    """Who holds each of its wires just before it; empty without parties."""

    @property
    def wires(self) -> frozenset[str]:
        """Those that it changes, and its controls."""
        return frozenset(self.op.touched)


class Timeline:
    """The steps of a task's network. A time is the number of steps that are done."""

    def __init__(self, task: Task) -> None:
        self.network = network = task.network
        self.has_data = task.data.inputs is not None or not network.inputs
        self.task = task if self.has_data else Task(network, Data("basis"))
        self.steps = [
            step
            for number, op in enumerate(network.ops)
            for step in _steps(
                op, [network.graph.holder(wire, number) for wire in op.touched] if network.parties else [], network
            )
        ]
        self.end = len(self.steps)

    @cached_property
    def bit_inputs(self) -> frozenset[str]:
        """The inputs that are basis states in every sample."""
        inputs = self.task.samples.inputs
        spans = [span for factor, span in zip(inputs.factors, inputs.spans, strict=True) if is_basis(factor)]
        return frozenset(self.network.inputs[place] for span in spans for place in span if self.has_data)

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
        if self.task.cost is None:
            last = (self.last(wire, self.end, ["gate"]) for wire in outputs)
            neurons = all(time >= 0 and self.steps[time].op.kind in ("rus", "neuron") for time in last)
            return neurons or all(self.is_bit(wire, self.end) for wire in outputs)
        if targets is not None:
            return len(targets) > 1 and all(map(is_basis, targets.factors))
        return all(all(term.reading.wires.values()) for term in self.task.terms)

    @cached_property
    def input_digits(self) -> Array:
        """Each input wire's value in each sample, where it `takes_bits`."""
        inputs = self.task.samples.inputs
        places = (np.abs(factor).argmax(1) for factor in inputs.factors)
        dims = (inputs.dims[span.start : span.stop] for span in inputs.spans)
        return np.array([digit for pair in zip(places, dims, strict=True) for digit in np.unravel_index(*pair)]).T

    @cached_property
    def input_names(self) -> list[str]:
        """Each sample's input in words, if it is short, and otherwise its number."""
        inputs = self.task.samples.inputs
        if self.takes_bits:
            return [digits_label(digits, inputs.dims) for digits in self.input_digits] or [""]
        names = [mixture(rho, inputs.dims) for rho in inputs.rho] if math.prod(inputs.dims) <= WIDEST else []
        return names if names and max(map(len, names)) <= 32 else [f"#{row + 1}" for row in range(len(inputs))]

    def ordered(self, wires: Iterable[str]) -> list[str]:
        """Inputs first and then by name, so that the order does not depend on that of the ops."""
        inputs = {wire: place for place, wire in enumerate(self.network.inputs)}
        return sorted(wires, key=lambda wire: (inputs.get(wire, len(inputs)), re.sub(r"\d+", _padded, wire)))

    def side(self, wires: Iterable[str]) -> int:
        """The dimension of some wires together."""
        return math.prod(self.network.dims_of(list(wires)))

    def last(self, wire: str, time: int, kinds: Sequence[Kind]) -> int:
        """The last step of some kinds that changes a wire before a time, or -1."""
        return max((t for t in self._changers.get(wire, ()) if t < time and self.steps[t].kind in kinds), default=-1)

    def leg(self, wire: str, time: int) -> Leg:
        """A wire's leg at a time."""
        return Leg(wire, self.last(wire, time, ("gate", "prepare", "reset", "measure", "keep")))

    def is_fresh(self, wire: str, time: int) -> bool:
        """Whether a wire is still in |0⟩, or is so again."""
        last = self.last(wire, time, ("gate", "prepare", "noise", "reset"))
        return wire not in self.network.inputs if last < 0 else self.steps[last].kind == "reset"

    def is_bit(self, wire: str, time: int) -> bool:
        """Whether a wire holds a measured result, or an input that is a basis state."""
        last = self.last(wire, time, ("gate", "prepare", "noise", "reset", "measure", "keep"))
        return wire in self.bit_inputs if last < 0 else self.steps[last].kind in ("measure", "keep")

    def holder(self, wire: str, time: int) -> str | None:
        """The party that holds a wire at a time, if there are parties."""
        sends = [step.op for step in self.steps[:time] if isinstance(step.op, Send) and wire in step.wires]
        return sends[-1].to if sends else self.network.graph.holder(wire)

    @cached_property
    def informed(self) -> list[frozenset[str]]:
        """For each time, the wires that the inputs may have affected."""
        informed = [frozenset(self.network.inputs)]
        for step in self.steps:
            now = informed[-1]
            informed.append(now - step.wires if step.kind == "reset" else now | step.wires if now & step.wires else now)
        return informed

    @cached_property
    def needed(self) -> list[frozenset[str]]:
        """For each time, the wires that a later step or the output reads."""
        needed = [frozenset(self.network.outputs)]
        for step in reversed(self.steps):
            needed.append(needed[-1] - step.wires if step.kind == "reset" else needed[-1] | step.wires)
        return needed[::-1]

    def run(self, times: Iterable[int], inputs: Sequence[str], states: States, outputs: Sequence[str]) -> Outputs:
        """What some of the steps make of some states. Any other wire starts in |0⟩."""
        graph = self.network.graph
        actions = [action for time in sorted(times) for action in self.steps[time].op.actions(graph.dims)]
        dims = dict(zip(inputs, states.dims, strict=True))
        return Outputs(graph.stretch(actions, inputs, outputs, dims), states, strict=False)

    def at(self, time: int, wires: Sequence[str]) -> Outputs:
        """The state of some wires at a time, for each of the task's inputs."""
        return self.run(range(time), self.network.inputs, self.task.samples.inputs, wires)

    def choi(
        self, times: Iterable[int], inputs: Sequence[str], outputs: Sequence[str], bits: Sequence[str] = ()
    ) -> Array:
        """Σ |i⟩⟨j| ⊗ Λ(|i⟩⟨j|) for what some steps do, for each value of the wires `bits` in counting order."""
        dims, side, values = self.network.dims_of(inputs), self.side(inputs), self.network.dims_of(bits)
        digits = np.array(list(np.ndindex(*values)), int).reshape(math.prod(values), len(values))
        pair = [np.tile(np.eye(side).ravel() / math.sqrt(side), (len(digits), 1))] * bool(inputs)
        states = States(dims + dims + values, [*pair, *States.from_digits(digits, values).factors])
        mirrors = mirrored(inputs)
        result = self.run(times, [*mirrors, *inputs, *bits], states, [*mirrors, *outputs])
        return result.rho * (side * result.success[:, None, None])

    @cached_property
    def _changers(self) -> dict[str, list[int]]:
        changers: dict[str, list[int]] = {}
        for time, step in enumerate(self.steps):
            for wire in step.changes:
                changers.setdefault(wire, []).append(time)
        return changers


def mirrored(wires: Iterable[str]) -> list[str]:
    """Names for wires that are maximally entangled with these, and that no step touches."""
    return [f"\0{wire}" for wire in wires]


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(9)


def _steps(op: Op, holders: Sequence[Any], network: Network) -> Iterator[Step]:
    held = dict(zip(op.touched, holders, strict=False))
    apart = isinstance(op, Dephase | Reset | Send) or (isinstance(op, Noise) and op.kraus is None)
    for part in [op.replace_unchecked(wires=(wire,)) for wire in op.touched] if apart else [op]:
        actions = part.actions(network.wires)
        kind = "send" if not actions else _KINDS.get(type(actions[0]), "gate")
        kind = "keep" if kind == "measure" and actions[0].postselects else kind
        yield Step(kind, part, frozenset(wire for action in actions for wire in action.wires), held)
