"""Trainable channels, filters and measurements, each held as an isometry onto hidden wires (Stinespring's dilation)."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, counted
from qneuron.io.arrays import Source
from qneuron.network.actions import Action, DiscardAction, IsometryAction, MeasureAction
from qneuron.network.op import Dims, Trainable, Values, Wires, check_distinct
from qneuron.quantum.checks import TYPED
from qneuron.quantum.linalg import Array, dagger, polar, read_only
from qneuron.spec import Count, Name

Dependence = Literal["any", "linear", "ratio"] | None
"""How a cost depends on one op: in any way, as a linear function or a ratio of two, or as a ratio of two that are both
proportional to the op, with no constraint on the success probability. None is for no cost."""
SLIGHT_SUCCESS = 0.001
"""Up to here `min_success` is only a guard against networks that accept nothing."""

_FULL_RANK = 256  # The largest product of input and output dimensions at which every channel is the default.
_ROUNDING = 1e-13


class Instrument(Trainable, frozen=True, kw_only=True):
    """A trainable completely positive map ρ ↦ Σ K ρ K† from `wires` to `outputs`, with at most `rank` operators K.

    An output that is not among `wires` must be fresh, and a wire that is not an output is left fresh.
    """

    rank: Count | None = None
    kraus: Any = None
    _dependence: Dependence = None

    value_keys: ClassVar[tuple[str, ...]] = ("kraus",)

    def _check(self) -> None:
        check_distinct(self.takes)
        check_distinct(self.gives)
        super()._check()
        if not self.touched:
            raise QneuronError("it has no wires. List some.")
        if self.inverse:
            raise QneuronError(f"a {self.kind} has no inverse or transpose. Use a unitary op, or a second {self.kind}.")
        if self.kraus is not None:
            with at("kraus"):
                self._set("kraus", np.array(Source.of(self.kraus).numbers(), complex))

    @property
    def takes(self) -> tuple[str, ...]:
        return tuple(self.wires)  # type: ignore[attr-defined]

    @property
    def gives(self) -> tuple[str, ...]:
        outputs = self.outputs  # type: ignore[attr-defined]
        return self.takes if outputs is None else tuple(outputs)

    @property
    def results(self) -> tuple[str, ...]:
        """The first few of `gives`, which hold the outcome of a measurement."""
        return ()

    @property
    def touched(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.takes + self.gives))

    @property
    def needs_fresh(self) -> Sequence[str]:
        return self.touched[len(self.takes) :]

    def for_cost(self, dependence: Dependence, dims: Dims) -> Self:
        """The op with the default rank that suits a cost."""
        op = self if dependence == self._dependence else self.replace_unchecked(_dependence=dependence)
        op._check_size(dims)
        return op

    def kraus_rank(self, dims: Dims) -> int:
        """How many Kraus operators it holds, for each outcome.

        A linear cost is least at an extreme map, whose rank is at most the input dimension (Choi's theorem). Other
        costs get the full rank, input times output dimension, while that is small.
        """
        if self.rank is not None:
            return self.rank
        given = 0 if self.kraus is None else self.kraus.shape[-3]
        if given and (self.fixed or self._dependence is None):
            return given
        _, rows, columns = self._sizes(dims)
        full = self._dependence in ("any", None) and rows * columns <= _FULL_RANK
        return max(given, rows * columns if full else self._extreme_rank(columns))

    def hidden(self, dims: Dims) -> dict[str, int]:
        rank = self.kraus_rank(dims)
        return {f"{self.name}.environment": rank} if rank > 1 else {}

    def settled(self, dims: Dims) -> Self:
        outcomes, rows, columns = self._sizes(dims)
        limits.require_at_most(max(rows, columns), limits.MATRIX_DIM, "rows or columns in an op", "Use fewer wires.")
        if self.rank is not None:
            self._check_size(dims)
        if self.kraus is None:
            return self
        with at("kraus"):
            lead = (outcomes,) if self.results else ()
            kraus = self.kraus[..., None, :, :] if self.kraus.ndim == len(lead) + 2 else self.kraus
            if kraus.ndim != len(lead) + 3 or kraus.shape[:-3] + kraus.shape[-2:] != (*lead, rows, columns):
                needed = ", ".join(map(str, (*lead, "operators", rows, columns)))
                raise QneuronError(f"it has shape {self.kraus.shape}, and these wires need ({needed}).")
            if kraus.shape[-3] > (self.rank or math.inf):
                raise QneuronError(f"it has {counted(kraus.shape[-3], 'operator')}, and rank is {self.rank}. Raise it.")
            if not (np.abs(kraus) <= 1 + TYPED).all():
                raise QneuronError("its entries must be finite, and at most 1 in size.")
            op = self.replace_unchecked(
                kraus=read_only(self._physical(kraus.reshape(-1, columns)).reshape(kraus.shape))
            )
        op._check_size(dims)
        return op

    def actions(self, dims: Dims) -> list[Action]:
        environment = tuple(self.hidden(dims))
        gives = (*self.results, *environment, *self.gives[len(self.results) :])
        return [
            self._isometry(self.takes, gives, self._stacked(dims)),
            *(MeasureAction((wire,)) for wire in self.results),
            *(DiscardAction((wire,)) for wire in environment),
        ]

    def conditioned_actions(self, dims: Dims) -> list[Action]:
        # The other actions are on wires that are fresh or classical wherever the condition fails.
        first, *others = self.actions(dims)
        return [first.conditioned(self.condition(dims)), *others]

    def with_values(self, values: Values, dims: Dims) -> Self:
        return self._with_stacked(values[str(self.name)][0], dims)

    def shape(self, dims: Dims) -> object:
        wiring = [[dims[wire] for wire in wires] for wires in (self.takes, self.gives, self.results)]
        return self.kind, self.rank, wiring

    def _sizes(self, dims: Dims) -> tuple[int, int, int]:
        """The number of outcomes, and the rows and columns of a Kraus operator."""
        outcomes, both, columns = (math.prod(map(dims.__getitem__, w)) for w in (self.results, self.gives, self.takes))
        return outcomes, both // outcomes, columns

    def _extreme_rank(self, columns: int) -> int:
        return columns

    def _check_size(self, dims: Dims) -> None:
        outcomes, rows, columns = self._sizes(dims)
        rank = self.kraus_rank(dims)
        advice = "Give a lower rank, or list under wires only those that hold a state."
        limits.require_at_most(outcomes * rank * rows * columns, limits.MATRIX_DIM**2, "Kraus entries", advice)
        if rank < (least := self._least_rank(outcomes * rows, columns)):
            raise QneuronError(f"at rank {rank} it cannot keep the trace of {columns} levels. Give {least} or more.")

    def _least_rank(self, rows: int, columns: int) -> int:
        return -(-columns // rows)

    def _physical(self, stacked: Array) -> Array:
        """Kraus operators, one below another, with the rounding of typed digits removed."""
        error = np.abs(dagger(stacked) @ stacked - np.eye(stacked.shape[1])).max()
        if error > TYPED:
            raise QneuronError(f"the operators do not keep the trace: Σ K†K is {error:.2g} away from the identity.")
        return stacked if error < _ROUNDING else polar(stacked)

    def _stacked(self, dims: Dims) -> Array | None:
        """The Kraus operators one below another, with zeros up to the rank."""
        if self.kraus is None:
            return None
        padding = [(0, 0)] * self.kraus.ndim
        padding[-3] = (0, self.kraus_rank(dims) - self.kraus.shape[-3])
        return (np.pad(self.kraus, padding) if padding[-3][1] else self.kraus).reshape(-1, self.kraus.shape[-1])

    def _with_stacked(self, stacked: Array, dims: Dims) -> Self:
        outcomes, rows, columns = self._sizes(dims)
        shape = (outcomes, -1, rows, columns) if self.results else (-1, rows, columns)
        return self.replace_unchecked(kraus=read_only(np.array(stacked.reshape(shape), order="C")))

    def _isometry(
        self, takes: tuple[str, ...], gives: tuple[str, ...], matrix: Array | None, inverse: bool = False
    ) -> Action:
        return IsometryAction(
            tuple(dict.fromkeys(takes + gives)),
            (),
            self.weight_name,
            takes=takes,
            gives=gives,
            matrix=None if matrix is None else self._applied(matrix[None]),
            inverse=inverse,
            conjugate=self.conjugate,
        )


class Channel(Instrument, frozen=True, tag_field="op", tag="channel"):
    """Any trainable channel from `wires` to `outputs`, by default the same wires. `rank` caps its Kraus operators.

    `kraus`, of shape (operator, output, input), is the first start.

    >>> from qneuron import Network
    >>> Network(["a", "b"], ["a"], [Channel(["a", "b"], ["a"], rank=2)]).graph.dims
    {'a': 2, 'b': 2, 'channel1.environment': 2}
    """

    wires: Sequence[Name]
    outputs: Sequence[Name] | None = None


class Measure(Instrument, frozen=True, tag_field="op", tag="measure"):
    """A trainable measurement of `wires`, whose outcome goes to the fresh classical wire or wires `result`.

    With no `outputs` it is a POVM, and with some a quantum instrument. `kraus` has the shape (outcome, operator,
    output, input).
    """

    wires: Wires
    result: Name | Wires
    outputs: Sequence[Name] = ()

    def _check(self) -> None:
        super()._check()
        check_distinct(self.takes + self.results)

    @property
    def results(self) -> tuple[str, ...]:
        return (self.result,) if isinstance(self.result, str) else tuple(self.result)

    @property
    def gives(self) -> tuple[str, ...]:
        return (*self.results, *self.outputs)


class Filter(Instrument, frozen=True, tag_field="op", tag="filter"):
    """Any trainable operation from `wires` to `outputs` that may reject the run: Σ K†K ≤ I.

    The stacked Kraus operators, or their adjoint if that is the taller, are the upper half of an isometry. A hidden
    flag qubit selects that half, so a filter of low rank on many wires is only a few orthonormal rows.
    """

    wires: Wires
    outputs: Sequence[Name] | None = None

    def hidden(self, dims: Dims) -> dict[str, int]:
        return {f"{self.name}.flag": 2} | super().hidden(dims)

    def actions(self, dims: Dims) -> list[Action]:
        flag, *environment = self.hidden(dims)
        stacked, gives = self._stacked(dims), (*environment, *self.gives)
        discards = [DiscardAction((wire,)) for wire in environment]
        if self._is_wide(dims):
            matrix = None if stacked is None else _dilation(dagger(stacked))
            if self.when is not None:
                discards.append(DiscardAction((flag,)))
            return [self._isometry((flag, *self.takes), gives, matrix, inverse=True), *discards]
        isometry = self._isometry(self.takes, (flag, *gives), None if stacked is None else _dilation(stacked))
        return [isometry, MeasureAction((flag,), accept=np.zeros((1, 1), int)), DiscardAction((flag,)), *discards]

    def with_values(self, values: Values, dims: Dims) -> Self:
        isometry = values[str(self.name)][0]
        half = isometry[: len(isometry) // 2]
        if self._dependence == "ratio" and (norm := np.linalg.norm(half, 2)):
            half = half / norm  # The cost leaves the scale free, and this one succeeds most often.
        return self._with_stacked(dagger(half) if self._is_wide(dims) else half, dims)

    def _is_wide(self, dims: Dims) -> bool:
        _, rows, columns = self._sizes(dims)
        return self.kraus_rank(dims) * rows < columns

    def _extreme_rank(self, columns: int) -> int:
        return 1 if self._dependence == "ratio" else columns

    def _least_rank(self, rows: int, columns: int) -> int:
        return 1

    def _physical(self, stacked: Array) -> Array:
        norm = np.linalg.norm(stacked, 2)
        if norm > 1 + TYPED:
            raise QneuronError(f"the operators raise the trace: Σ K†K has the eigenvalue {norm**2:.6g}. Scale them.")
        return stacked if norm < 1 + _ROUNDING else stacked / norm


def _dilation(contraction: Array) -> Array:
    """The isometry of twice the rows whose upper half is a tall contraction C, with √(I − C†C) below it."""
    rows, columns = contraction.shape
    values, vectors = np.linalg.eigh(dagger(contraction) @ contraction)
    defect = (vectors * np.sqrt(np.where(values < 1 - _ROUNDING, 1 - values, 0))) @ dagger(vectors)
    return np.concatenate([contraction, defect, np.zeros((rows - columns, columns))])
