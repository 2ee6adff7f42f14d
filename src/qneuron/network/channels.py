"""Ops that are not unitary: preparing, resetting, measuring, sending and post-selection."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import msgspec
import numpy as np

from qneuron.errors import QneuronError, at, counted
from qneuron.io.sets import StateSet, settle
from qneuron.network.actions import Action, DiscardAction, MeasureAction, PrepareAction
from qneuron.network.op import Dims, Op, Wires
from qneuron.spec import Name


class Prepare(Op, frozen=True, tag_field="op", tag="prepare"):
    """Put fresh wires in `state`: a label, an array or a file. It may be mixed, and may span parties."""

    wires: Wires
    state: StateSet

    local: ClassVar[bool] = False

    @property
    def needs_fresh(self) -> Sequence[str]:
        return self.wires

    def settled(self, dims: Dims) -> Self:
        with at("state"):
            written, states = settle(self.state, [dims[wire] for wire in self.wires])
        if len(states) != 1:
            raise QneuronError(f"state names {counted(len(states), 'state')}. Give one.")
        return self.replace_unchecked(state=written)

    def actions(self, dims: Dims) -> list[Action]:
        states = settle(self.state, [dims[wire] for wire in self.wires])[1]
        return [
            PrepareAction(self.touched[span.start : span.stop], state=states.marginal(span)) for span in states.spans
        ]


class Reset(Op, frozen=True, tag_field="op", tag="reset"):
    """Discard the wires, and bring them back in |0⟩."""

    wires: Wires

    def actions(self, dims: Dims) -> list[Action]:
        return [DiscardAction((wire,)) for wire in self.wires]


class Dephase(Op, frozen=True, tag_field="op", tag="dephase"):
    """Measure the wires in Z, and keep the results on them."""

    wires: Wires

    def actions(self, dims: Dims) -> list[Action]:
        return [MeasureAction((wire,)) for wire in self.wires]


class Send(Op, frozen=True, tag_field="op", tag="send"):
    """Hand the wires to the party `to`, over a "classical" channel, which dephases them, or a "quantum" one."""

    wires: Wires
    to: Name
    channel: Literal["classical", "quantum"]

    def actions(self, dims: Dims) -> list[Action]:
        return [MeasureAction((wire,)) for wire in self.wires if self.channel == "classical"]


class Postselect(Op, frozen=True, tag_field="op", tag="postselect"):
    """Measure the wires in Z, and keep only the runs whose outcome is in `accept`. It may span parties."""

    wires: Wires
    accept: Annotated[Sequence[str], msgspec.Meta(min_length=1)]

    local: ClassVar[bool] = False

    def settled(self, dims: Dims) -> Self:
        for outcome in self.accept:
            digits = ["0123456789"[: dims[wire]] for wire in self.wires]
            if len(outcome) != len(digits) or not all(map(str.__contains__, digits, outcome)):
                example = "0" * len(digits)
                raise QneuronError(
                    f"{outcome!r:.60} is not an outcome here. Write one digit a wire, as in {example!r}."
                )
        return self

    def actions(self, dims: Dims) -> list[Action]:
        outcomes = np.array([list(map(int, outcome)) for outcome in sorted(set(self.accept))])
        if len(outcomes) == 1:
            return [MeasureAction((wire,), accept=outcomes[:, [place]]) for place, wire in enumerate(self.wires)]
        return [MeasureAction(self.touched, accept=outcomes)]
