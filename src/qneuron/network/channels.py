"""Ops that are not unitary: preparing, resetting, measuring, sending and post-selection."""

import math
import operator
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import msgspec
import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, counted
from qneuron.io.sets import StateSet, settle
from qneuron.network.actions import Action, DiscardAction, MeasureAction, PrepareAction, UnitaryAction
from qneuron.network.op import Dims, Op, Values, Wires
from qneuron.quantum.linalg import Array
from qneuron.spec import Name, Natural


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
    """Hand the wires to the party `to`, over a "classical" channel, which dephases them, or a "quantum" one.

    With `copy`, a classical message arrives on those fresh wires, and the sender keeps its own.
    """

    wires: Wires
    to: Name
    channel: Literal["classical", "quantum"]
    copy: Wires | None = None

    def _check(self) -> None:
        super()._check()
        if self.copy is None:
            if self.when is not None:
                raise QneuronError(
                    "a wire has the same holder in every run, so a send with when must be classical and have copy. "
                    "Where the condition fails, the copy then stays 0."
                )
        elif self.channel == "quantum":
            raise QneuronError('a quantum state cannot be copied. Remove copy, or use channel = "classical".')
        elif len(self.copy) != len(self.wires):
            raise QneuronError(f"copy names {counted(len(self.copy), 'wire')} for {len(self.wires)}. Give one each.")

    @property
    def touched(self) -> tuple[str, ...]:
        return (*self.wires, *(self.copy or ()))

    @property
    def needs_fresh(self) -> Sequence[str]:
        return self.copy or ()

    @property
    def delivered(self) -> Sequence[str]:
        """The wires that change hands."""
        return self.copy or self.wires

    def settled(self, dims: Dims) -> Self:
        for wire, copy in zip(self.wires, self.copy or (), strict=False):
            if dims[wire] != dims[copy]:
                raise QneuronError(f"{wire!r} has dimension {dims[wire]}, and its copy {dims[copy]}. Make them equal.")
            limits.require_at_most(dims[wire] ** 3, limits.MATRIX_DIM**2, "entries to copy it", "Split the wire.")
        return self

    def actions(self, dims: Dims) -> list[Action]:
        actions: list[Action] = [MeasureAction((wire,)) for wire in self.wires if self.channel == "classical"]
        for wire, copy in zip(self.wires, self.copy or (), strict=False):
            shifts = np.array([np.roll(np.eye(dims[wire], dtype=complex), value, 0) for value in range(dims[wire])])
            actions += [UnitaryAction((copy,), (wire,), matrix=shifts), MeasureAction((copy,))]
        return actions

    def conditioned_actions(self, dims: Dims) -> list[Action]:
        actions = super().conditioned_actions(dims)  # A copy is classical in every run.
        return [each.conditioned(None) if _measures(each, self.copy or ()) else each for each in actions]


class Postselect(Op, frozen=True, tag_field="op", tag="postselect"):
    """Measure the wires in Z, and accept only the runs whose outcome is in `accept`. It may span parties.

    An outcome is a string of digits, or a list of values. With `accept = "learn"` training chooses the outcomes. The
    trained op lists them, and has `learn` set.
    """

    wires: Wires
    accept: Literal["learn"] | Annotated[Sequence[str | Sequence[Natural]], msgspec.Meta(min_length=1)]
    learn: bool = False

    local: ClassVar[bool] = False
    value_keys: ClassVar[tuple[str, ...]] = ("accept",)

    def _check(self) -> None:
        super()._check()
        self._set("learn", self.learn or not self.has_values)

    @property
    def has_weights(self) -> bool:
        return self.learn

    @property
    def has_values(self) -> bool:
        return self.accept != "learn"

    def settled(self, dims: Dims) -> Self:
        sizes = [dims[wire] for wire in self.wires]
        if self.learn:
            limits.require_at_most(math.prod(sizes), limits.MATRIX_DIM, "outcomes to choose from", "Use fewer wires.")
        for outcome in self.accept if self.has_values else ():
            digits = not isinstance(outcome, str) or (outcome.isascii() and outcome.isdigit())
            if not digits or len(outcome) != len(sizes) or any(map(operator.ge, map(int, outcome), sizes)):
                wide = f", or a list of values, as in {[0] * len(sizes)}" if max(sizes) > 10 else ""
                raise QneuronError(
                    f"{outcome!r:.60} is not an outcome here. Write one digit a wire, as in {'0' * len(sizes)!r}{wide}."
                )
        return self

    def actions(self, dims: Dims) -> list[Action]:
        if not self.has_values:
            every = np.argwhere(np.ones([dims[wire] for wire in self.wires]))
            return [MeasureAction(self.touched, (), self.name, accept=every, untrained=True)]
        outcomes = np.array(sorted({tuple(map(int, outcome)) for outcome in self.accept}))
        if len(outcomes) == 1 and not self.learn:
            return [MeasureAction((wire,), accept=outcomes[:, [index]]) for index, wire in enumerate(self.wires)]
        return [MeasureAction(self.touched, (), self.name if self.learn else None, accept=outcomes)]

    def with_values(self, values: Values, dims: Dims) -> Self:
        probabilities = np.abs(values[str(self.name)][:, 0, 0]) ** 2
        return self.with_rule(probabilities >= probabilities.max() / 2, dims)

    def with_rule(self, accepted: Array, dims: Dims) -> Self:
        """The op that accepts the outcomes, in counting order, at which `accepted` is true."""
        sizes = [dims[wire] for wire in self.wires]
        rows = np.argwhere(accepted.reshape(sizes)).tolist()
        return self.replace_unchecked(
            accept=tuple("".join(map(str, r)) if max(sizes) <= 10 else tuple(r) for r in rows)
        )

    def shape(self, dims: Dims) -> object:
        return self.kind, super().shape(dims)


def _measures(action: Action, wires: Sequence[str]) -> bool:
    return isinstance(action, MeasureAction) and action.wires[0] in wires
