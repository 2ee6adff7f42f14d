"""`[data.cases]`: the operations that fill a network's slots, and the values of parameters that vary."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from qneuron import limits
from qneuron.costs.cost import Cost
from qneuron.costs.terms import Term
from qneuron.engine import channels
from qneuron.errors import QneuronError, at, counted, listed, unknown
from qneuron.io.arrays import asks_repair, read_matrix
from qneuron.io.sets import Random
from qneuron.network.actions import Action, ChannelAction, RotationAction, UnitaryAction
from qneuron.network.instruments import SLIGHT_SUCCESS
from qneuron.network.network import Network
from qneuron.network.noise import Noise
from qneuron.network.op import Op
from qneuron.network.slot import Slot
from qneuron.network.unitaries import Gate
from qneuron.quantum.checks import TYPED, check_kraus, check_unitary
from qneuron.quantum.designs import random_unitaries, unitary_design
from qneuron.quantum.linalg import Array, block_diagonal, dagger, read_only
from qneuron.spec import checked, member


class Cases(msgspec.Struct, frozen=True, eq=False):
    """The weight of each case, each slot's Kraus operators (case, operator, d, d), and each parameter's values."""

    weights: Array
    slots: Mapping[str, Array]
    values: Mapping[str, Array]

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Array) -> Self:
        """Some of the cases, in any order and any number of times."""
        slots, values = ({name: each[rows] for name, each in part.items()} for part in (self.slots, self.values))
        return type(self)(self.weights[rows], slots, values)

    def to_table(self) -> dict[str, Any]:
        """The `[data.cases]` table that lists them."""
        return {**self.slots, **{name: values.tolist() for name, values in self.values.items()}}

    def operators(self, slot: str, inverse: bool = False, conjugate: bool = False) -> Array:
        """A slot's Kraus operators in each case, or their adjoints, conjugates or transposes."""
        kraus = self.slots[slot]
        if inverse and kraus.shape[1] > 1:
            raise QneuronError(
                f"the slot {slot!r} holds a channel that is not unitary, so it has no inverse or transpose."
            )
        kraus = kraus.conj() if conjugate else kraus
        return dagger(kraus) if inverse else kraus

    def filled(self, slot: Slot, case: int) -> Op:
        """The gate or the noise that a slot is in one case."""
        kraus = self.operators(str(slot.name), slot.inverse, slot.conjugate)[case]
        if len(kraus := kraus[kraus.any((1, 2))]) == 1:
            return Gate(slot.wires, matrix=kraus[0], name=slot.name, when=slot.when)
        return Noise(slot.wires, kraus=kraus, name=slot.name, when=slot.when)


def varied_parameters(data: Any) -> dict[str, Any]:
    """The first value of each entry of `[data.cases]` that is a list of numbers, and so stands for a parameter."""
    cases = data.get("cases") if isinstance(data, Mapping) else getattr(data, "cases", None)
    lists = cases.items() if isinstance(cases, Mapping) else ()
    firsts = {
        name: each[0] for name, each in lists if isinstance(each, list | tuple | range | np.ndarray) and len(each)
    }
    return {name: first for name, first in firsts.items() if isinstance(first, numbers.Real)}


def slot_dims(network: Network) -> dict[str, tuple[int, ...]]:
    """The dimensions of the wires of each slot."""
    found: dict[str, tuple[int, ...]] = {}
    for op in network.ops:
        if isinstance(op, Slot) and found.setdefault(str(op.name), network.dims_of(op.wires)) != network.dims_of(
            op.wires
        ):
            raise QneuronError(f"the slots named {op.name!r} are on wires of different dimensions. Rename one.")
    return found


def is_haar(value: object) -> bool:
    """Whether inputs or a slot are the exact uniform average."""
    return isinstance(value, str) and value == "haar"


def settle_cases(
    table: object, slots: Mapping[str, tuple[int, ...]], parameters: Sequence[str], degree: Callable[[str], int]
) -> tuple[dict[str, Any], Cases]:
    """A `[data.cases]` table in a form that needs no file, and its cases.

    The lists go together, entry by entry. Each "haar" slot is independent, a design of the `degree` that it needs.
    """
    if not isinstance(table, Mapping):
        raise QneuronError(f'expected a table such as {{ U = "haar" }}, got {table!r:.60}.')
    written, operators, values = dict(table), {}, {}
    for name, value in table.items():
        if name not in slots and name not in parameters:
            raise unknown("slot or parameter", name, [*slots, *parameters])
        if name in slots and name in parameters:
            raise QneuronError(f"{name!r} names both a slot and a parameter. Rename one.")
        if name in parameters:
            written[name] = checked(name, value, list[float])
            values[name] = np.array(written[name])
        elif not is_haar(value):
            with at(name):
                written[name], operators[name] = _slot_cases(value, slots[name], list(table).index(name))
    if missing := [name for name in slots if name not in table]:
        raise QneuronError(f'nothing fills the slot {missing[0]!r}. Add it, as in {missing[0]} = "haar".')
    lengths = {name: len(each) for name, each in (operators | values).items()}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        counts = listed(f"{name} has {count}" for name, count in lengths.items())
        raise QneuronError(f"its lists must have one length, of at least 1, but {counts}.")
    count = max(lengths.values(), default=1)
    cases = Cases(np.full(count, 1 / count), operators, values)
    for name in (name for name, value in table.items() if is_haar(value)):
        with at(name):
            unitaries, weights = unitary_design(math.prod(slots[name]), degree(name))
            limits.require_at_most(len(cases) * len(weights), limits.SAMPLES, "cases", "Use { random = N }.")
        old, new = np.divmod(np.arange(len(cases) * len(weights)), len(weights))
        cases = cases.take(old)
        cases = Cases(cases.weights * weights[new], {**cases.slots, name: unitaries[new, None]}, cases.values)
    return written, cases


def slot_degrees(cost: Cost, terms: Sequence[Term], postselects: bool) -> tuple[int, int]:
    """A cost's degree in the output, and in the output and the target together, if a design can average it."""
    advice = "Draw the slot with { random = N }."
    if cost.over == "worst" or any(each.subject_to for each in (cost, *cost.extra)):
        raise QneuronError(f'a "haar" slot is an average, so no worst case or condition is exact with it. {advice}')
    if postselects and cost.min_success > SLIGHT_SUCCESS:
        raise QneuronError(f'min_success cannot be checked for every unitary of a "haar" slot. {advice}')
    pooled = int(cost.pooled and postselects)
    degrees = [max(term.input_degree(copies, postselects).times_success(pooled) for term in terms) for copies in (0, 1)]
    if math.inf in degrees:
        raise QneuronError(
            'the average over a "haar" slot is exact only for a cost that is a polynomial in the output: not log_loss, '
            f"an entropy, mixed targets or post-selection (unless the cost is linear and pooled). {advice}"
        )
    return max(1, int(degrees[0])), max(2, int(degrees[1]))


def fixed_kraus(given: Any, dims: Sequence[int]) -> Array:
    """The Kraus operators of a fixed op that is given without its wires, or of a matrix or a stack of them."""
    if not _is_op(given):
        return _checked(read_matrix(given, dims), math.prod(dims), asks_repair(given))
    wires = [f"wire {number}" for number in range(1, len(dims) + 1)]
    op = given.replace(wires=wires) if isinstance(given, Op) else member(Op, "op", {**given, "wires": wires})
    graph = Network(wires, wires, [op], dict(zip(wires, dims, strict=True))).resolved().graph
    if graph.postselections or not all(action.has_values for action in graph.actions):
        raise QneuronError("it must be a fixed op that accepts every run, such as a gate or noise.")
    whole = len(graph.actions) == 1 and graph.actions[0].touched == tuple(wires)
    kraus = kraus_of(graph.actions[0]) if whole else None
    return channels.kraus(graph) if kraus is None else kraus


def kraus_of(action: Action) -> Array | None:
    """The Kraus operators of a fixed unitary or channel on its controls and wires, or None for another action."""
    if isinstance(action, UnitaryAction | RotationAction):
        return block_diagonal(action.stack())[None]
    return action.kraus if isinstance(action, ChannelAction) else None


def _is_op(value: object) -> bool:
    return isinstance(value, Op) or (isinstance(value, Mapping) and "op" in value)


def _slot_cases(value: Any, dims: Sequence[int], position: int) -> tuple[Any, Array]:
    dim = math.prod(dims)
    if isinstance(value, Mapping) and ("random" in value or "seed" in value):
        draw = Random.from_table(value)
        seed = position if draw.seed is None else draw.seed
        limits.require_at_most(draw.random, limits.SAMPLES, "cases", "Draw fewer.")
        return {"random": draw.random, "seed": seed}, random_unitaries(dim, draw.random, seed)[:, None]
    if isinstance(value, str):
        raise QneuronError(
            f'expected "haar", {{ random = N }}, a file, or a list of ops or matrices, got {value!r:.60}.'
        )
    repair = isinstance(value, Mapping) and asks_repair(value)
    if _is_op(value) or not isinstance(value, list | tuple | np.ndarray):
        value = [value] if _is_op(value) else read_matrix(value, dims)
    if not len(value):
        raise QneuronError("it lists no case. Give at least one.")
    if isinstance(value[0], list | tuple | np.ndarray) and np.ndim(value[0][0] if len(value[0]) else 0) == 0:
        value = [value]  # One matrix.
    stack = isinstance(value, np.ndarray) and value.dtype.kind in "fc" and value.shape[1:] == (dim, dim)
    if stack and np.abs((dagger(value) @ value).sum(0) - np.eye(dim)).max() < (0.5 if repair else TYPED):
        value = [value]  # The Kraus operators of one channel.
    stacks = []
    for number, case in enumerate(value, 1):
        with at(f"case {number}"):
            stacks.append(fixed_kraus({"array": case, "repair": True} if repair else case, dims))
    kraus = read_only(padded_kraus(stacks))
    return kraus, kraus


def _checked(matrix: Array, dim: int, repair: bool) -> Array:
    if matrix.shape[-2:] != (dim, dim):
        raise QneuronError(f"it has shape {matrix.shape}, and its wires have {counted(dim, 'level')} in all.")
    return check_unitary(matrix, repair)[None] if matrix.ndim == 2 else check_kraus(matrix, repair)


def padded_kraus(stacks: Sequence[Array]) -> Array:
    """Lists of Kraus operators as one array, with zeros where a list is shorter than the longest."""
    shape = (len(stacks), max(map(len, stacks)), *stacks[0].shape[1:])
    limits.require_array(shape)
    padded = np.zeros(shape, complex)
    for row, stack in zip(padded, stacks, strict=True):
        row[: len(stack)] = stack
    return padded
