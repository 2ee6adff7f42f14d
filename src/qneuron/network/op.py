"""What every op has in common."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, listed
from qneuron.network.actions import Action, Condition
from qneuron.network.parameters import Expander, Parameters, Parametrized, names_under
from qneuron.quantum.linalg import Array
from qneuron.spec import Name, Natural, Spec, same

Wires = Annotated[Sequence[Name], msgspec.Meta(min_length=1)]
Dims = Mapping[str, int]
"""The dimension of every wire."""
Values = Mapping[str, Any]
"""Weights by the name of their action: a stack of unitaries, an angle, or a neuron's weights and bias."""
_Test = Annotated[
    Mapping[Name, Natural | Annotated[Sequence[Natural], msgspec.Meta(min_length=1)]], msgspec.Meta(min_length=1)
]
When = _Test | Annotated[Sequence[_Test], msgspec.Meta(min_length=1)]


class Formulas(Spec, frozen=True):
    """The keys of an op that were written as formulas of the parameters, and the indices of the loops around it."""

    keys: Any
    indices: Mapping[Name, int] | None = None

    def _check(self) -> None:
        if not isinstance(self.keys, dict):
            raise QneuronError("keys must be a table.")

    def uses(self, names: Collection[str]) -> bool:
        """Whether any of some parameters is in them."""
        return not names_under(self.keys).isdisjoint(names)


class Op(Parametrized, frozen=True, kw_only=True):
    """One step of a network. A kind of op declares its keys as fields, and says what it does in `actions`.

    With `when`, such as `{"m": 1}` or `{"m": [1, 2]}`, it acts only where those classical wires hold those values.
    A list of such tables means any one of them.
    """

    name: Name | None = None
    when: When | None = None
    formulas: Formulas | None = None
    """Where its numbers came from, in a task with parameters. It is set as the task is read."""

    local: ClassVar[bool] = True
    """Whether all its wires must be held by one party."""
    value_keys: ClassVar[tuple[str, ...]] = ()
    """The fields that hold its weights, if it has any."""

    def _check(self) -> None:
        check_distinct(self.touched)
        if self.formulas is not None and not isinstance(self.formulas, Formulas):
            self._set("formulas", Formulas.from_table(self.formulas))
        for wire in self.condition_wires if self.when else ():
            if wire in self.touched:
                raise QneuronError(f"it both acts on {wire!r} and tests it in when. Test a copy of it.")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Op):
            return False
        return same(self.to_table() | {"formulas": None}, other.to_table() | {"formulas": None})

    def __hash__(self) -> int:
        return hash(type(self))

    def replace(self, **changes: Any) -> Self:
        """A copy with some keys changed. Those no longer follow their formulas."""
        if self.formulas is not None and "formulas" not in changes:
            kept = {key: value for key, value in self.formulas.keys.items() if key not in changes}
            changes["formulas"] = self.formulas.replace_unchecked(keys=kept) if kept else None
        return super().replace(**changes)

    def at(self, parameters: Parameters) -> Self:
        """The op at other values of the parameters."""
        if self.formulas is None:
            return self
        table = Expander({**parameters, **(self.formulas.indices or {})}).table(self.formulas.keys, type(self))
        derived = {"choi": "kraus", "matrix": "parts"}  # An op stores the first as the second.
        stale = {derived[key]: None for key in table.keys() & derived if getattr(self, derived[key], None) is not None}
        return self.replace(**stale | table, formulas=self.formulas).resolved()

    @property
    def kind(self) -> str:
        """Its name in a task file, such as "unitary"."""
        return str(self.__struct_config__.tag)

    @property
    def touched(self) -> tuple[str, ...]:
        """Every wire that it involves, apart from those that `when` tests."""
        return tuple(self.wires)  # type: ignore[attr-defined]

    @property
    def condition_wires(self) -> tuple[str, ...]:
        """The wires that `when` tests."""
        return () if self.when is None else tuple(dict.fromkeys(wire for test in tests_in(self.when) for wire in test))

    @property
    def has_weights(self) -> bool:
        """Whether it has weights, which all ops of its name share."""
        return False

    @property
    def trainable(self) -> bool:
        """Whether training changes its weights."""
        return self.has_weights

    @property
    def has_values(self) -> bool:
        """Whether its weights, if it has any, are given or trained."""
        return True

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
        """What it does, leaving `when` aside."""
        raise NotImplementedError

    def conditioned_actions(self, dims: Dims) -> list[Action]:
        """What it does."""
        if self.when is None:
            return self.actions(dims)
        condition = self.condition(dims)
        return [action.conditioned(condition) for action in self.actions(dims)]

    def condition(self, dims: Dims) -> Condition | None:
        """The values of classical wires at which it acts, or None if it always does."""
        if not (wires := self.condition_wires):
            return None
        shape = [dims[wire] for wire in wires]
        limits.require_at_most(math.prod(shape), limits.MATRIX_DIM, "values of the wires in when", "Test fewer.")
        mask = np.zeros(shape, bool)
        for test in tests_in(self.when):
            values = [np.atleast_1d(test.get(wire, range(dims[wire]))) for wire in wires]
            for wire, allowed in zip(wires, values, strict=True):
                if allowed.max() >= dims[wire]:
                    raise QneuronError(f"when: {wire!r} holds 0 to {dims[wire] - 1}, and never {allowed.max()}.")
            mask[np.ix_(*values)] = True
        return Condition(wires, mask)

    def hidden(self, dims: Dims) -> dict[str, int]:
        """The dimensions of the wires that only its own actions use, and that they leave fresh."""
        return {}

    def with_values(self, values: Values, dims: Dims) -> Self:
        """The op with its weights taken from `values`."""
        raise NotImplementedError

    def shape(self, dims: Dims) -> object:
        """What two ops must agree on to share weights."""
        return [dims[wire] for wire in self.touched]


class Reversible(Op, frozen=True, kw_only=True):
    """An op whose matrix U may be applied as U† (`inverse`), U* (`conjugate`) or Uᵀ (`transpose`).

    A transpose is stored as the inverse of the conjugate.
    """

    inverse: bool = False
    conjugate: bool = False
    transpose: bool = False

    def _check(self) -> None:
        super()._check()
        if self.transpose:
            self._set("inverse", not self.inverse)
            self._set("conjugate", not self.conjugate)
            self._set("transpose", False)

    def _applied(self, matrix: Array | None) -> Array | None:
        """Its weights as its actions hold them."""
        return matrix.conj() if self.conjugate and matrix is not None else matrix


class Trainable(Reversible, frozen=True, kw_only=True):
    """An op with weights. Ops of one `name` share them, and `fixed` freezes them."""

    fixed: bool = False

    @property
    def has_weights(self) -> bool:
        return True

    @property
    def trainable(self) -> bool:
        return not self.fixed

    @property
    def has_values(self) -> bool:
        return getattr(self, self.value_keys[0]) is not None

    @property
    def weight_name(self) -> str | None:
        """The name for its actions: None when they are not to be trained."""
        return None if self.fixed else self.name


def tests_in(when: When | None) -> Sequence[_Test]:
    """The tables of a `when`, any one of which must hold."""
    return [when] if isinstance(when, Mapping) else when or ()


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
    """The dimension of a matrix on these wires, if that is within the limit."""
    dim = math.prod(dims[wire] for wire in wires)
    advice = 'Split it into narrower ops, or use a neuron with form = "circuit".'
    limits.require_at_most(dim, limits.MATRIX_DIM, "rows in one op's matrix", advice)
    return dim


def check_shape(array: Array | None, shape: tuple[int, ...], wires: Sequence[str]) -> None:
    """Refuse a given matrix that does not fit its wires."""
    if array is not None and array.shape != shape:
        raise QneuronError(f"the matrix has shape {array.shape}, but the wires {listed(wires)} need {shape}.")
