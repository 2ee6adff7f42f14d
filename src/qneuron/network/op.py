"""What every op has in common."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import msgspec

from qneuron import limits
from qneuron.errors import QneuronError, listed
from qneuron.network.actions import Action
from qneuron.quantum.linalg import Array
from qneuron.spec import Name, Spec

Wires = Annotated[Sequence[Name], msgspec.Meta(min_length=1)]
Dims = Mapping[str, int]
"""The dimension of every wire."""
Values = Mapping[str, Any]
"""Weights by the name of their action: a stack of unitaries, an angle, or a neuron's weights and bias."""


class Op(Spec, frozen=True, kw_only=True):
    """One step of a network. A kind of op declares its keys as fields, and says what it does in `actions`."""

    name: Name | None = None

    local: ClassVar[bool] = True
    """Whether all its wires must be held by one party."""

    def _check(self) -> None:
        check_distinct(self.touched)

    @property
    def kind(self) -> str:
        """Its name in a task file, such as "unitary"."""
        return str(self.__struct_config__.tag)

    @property
    def touched(self) -> tuple[str, ...]:
        """Every wire that it involves."""
        return tuple(self.wires)  # type: ignore[attr-defined]

    @property
    def size(self) -> int:
        """How many ops it counts as, towards the limit."""
        return 1

    @property
    def needs_fresh(self) -> Sequence[str]:
        """The wires that must still be in |0⟩ when it starts."""
        return ()

    @property
    def takes(self) -> tuple[str, ...]:
        """The input wires of its channel."""
        return tuple(wire for wire in self.touched if wire not in self.needs_fresh)

    @property
    def gives(self) -> tuple[str, ...]:
        """The output wires of its channel."""
        return self.touched

    def settled(self, dims: Dims) -> Self:
        """The op as a network keeps it: checked against its wires' dimensions, and with its files read."""
        return self

    def actions(self, dims: Dims) -> list[Action]:
        """What it does."""
        raise NotImplementedError


class Trainable(Op, frozen=True, kw_only=True):
    """An op with weights. Ops of one `name` share them, `inverse` applies the adjoint, and `fixed` freezes them."""

    inverse: bool = False
    fixed: bool = False

    value_keys: ClassVar[tuple[str, ...]]
    """The fields that hold its weights."""

    @property
    def has_values(self) -> bool:
        """Whether its weights are given or trained."""
        return getattr(self, self.value_keys[0]) is not None

    @property
    def weight_name(self) -> str | None:
        """The name for its actions: None when they are not to be trained."""
        return None if self.fixed else self.name

    def with_values(self, values: Values) -> Self:
        """The op with its weights taken from `values`."""
        raise NotImplementedError

    def shape(self, dims: Dims) -> object:
        """What two ops must agree on to share weights."""
        return [dims[wire] for wire in self.touched]


def check_distinct(wires: Sequence[str]) -> None:
    """Refuse a list that names a wire twice."""
    if len(set(wires)) < len(wires):
        repeated = next(wire for wire, count in Counter(wires).items() if count > 1)
        raise QneuronError(f"the wire {repeated!r} is repeated. List each wire once.")


def check_qubits(wires: Sequence[str], dims: Dims, what: str) -> None:
    """Refuse wires that are not qubits."""
    for wire in wires:
        if dims[wire] != 2:
            raise QneuronError(f"{what} is defined for qubits only, and {wire!r} has dimension {dims[wire]}.")


def matrix_dim(wires: Sequence[str], dims: Dims) -> int:
    """The side of a matrix on these wires, if that is within the limit."""
    side = math.prod(dims[wire] for wire in wires)
    advice = 'Split it into narrower ops, or use a neuron with form = "circuit".'
    limits.require_at_most(side, limits.MATRIX_DIM, "rows in one op's matrix", advice)
    return side


def check_shape(array: Array | None, shape: tuple[int, ...], wires: Sequence[str]) -> None:
    """Refuse a given matrix that does not fit its wires."""
    if array is not None and array.shape != shape:
        raise QneuronError(f"the matrix has shape {array.shape}, but the wires {listed(wires)} need {shape}.")
