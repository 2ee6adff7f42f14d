"""The checks that need a whole network: names, shared weights, and wires that are undefined or not fresh."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from qneuron.errors import QneuronError, unknown
from qneuron.network.actions import ChannelAction, Condition, DiscardAction, MeasureAction
from qneuron.network.graph import WireGraph
from qneuron.network.op import Dims, Op


def place(number: int, op: Op) -> str:
    """An op's place, for messages. Ops count from 1."""
    return f"op {number + 1} ({op.kind}{'' if op.name is None else f' {op.name!r}'})"


def named(ops: Sequence[Op]) -> list[Op]:
    """The ops, with a name made up for each trainable one that has none."""
    taken = {op.name for op in ops}
    counts: Counter[str] = Counter()
    result = []
    for number, op in enumerate(ops):
        if op.name is not None and "/" in op.name:
            raise QneuronError(f"{place(number, op)}: a name cannot hold a slash, which marks a neuron's parts.")
        while op.has_weights and op.name is None:
            counts[op.kind] += 1
            if (name := f"{op.kind}{counts[op.kind]}") not in taken:
                op = op.replace_unchecked(name=name)
        result.append(op)
    return result


def shared(ops: Sequence[Op], dims: Dims) -> list[Op]:
    """The ops, with the values and `fixed` of any of them given to all of its name."""
    families: dict[str, list[int]] = {}
    for number, op in enumerate(ops):
        if op.has_weights:
            families.setdefault(str(op.name), []).append(number)
    result = list(ops)
    for numbers in families.values():
        if len(numbers) == 1 and ops[numbers[0]].trainable:
            continue
        family = {number: ops[number] for number in numbers}
        first = next((op for op in family.values() if op.has_values), family[numbers[0]])
        fixed = {} if all(op.trainable for op in family.values()) else {"fixed": True}
        if fixed and not first.has_values:
            keys = " or ".join(first.value_keys)
            raise QneuronError(f"{place(numbers[0], first)}: it is fixed, but has no values. Give its {keys}.")
        for number, op in family.items() if len(family) > 1 else ():
            if op.shape(dims) != first.shape(dims):
                raise QneuronError(f"{place(number, op)}: another op of this name has another shape. Rename one.")
            values = {key: getattr(first, key, None) for key in op.value_keys}
            result[number] = op.replace_unchecked(**fixed, **values, formulas=first.formulas)
            if op.has_values and result[number] != op.replace_unchecked(**fixed):
                raise QneuronError(f"{place(number, op)}: another op of this name has other values. Give them once.")
    return result


def check_fresh(graph: WireGraph, ops: Sequence[Op]) -> None:
    """Refuse an op that needs a fresh wire and is given a used one."""
    for number, op in enumerate(ops):
        for wire in op.needs_fresh:
            if not _is_fresh_where_it_acts(graph, wire, number, op):
                raise QneuronError(
                    f"{place(number, op)}: it needs {wire!r} fresh, but that wire is already in use. "
                    "Name a new wire, or reset this one first."
                )


def _is_fresh_where_it_acts(graph: WireGraph, wire: str, number: int, op: Op) -> bool:
    """Whether a wire is fresh, or was set only under conditions that exclude the op's own."""
    time = now = graph.time_of(number)
    while not graph.is_fresh(wire, time):
        if op.when is None or (index := graph.previous(wire, time)) is None:
            return False
        action, time = graph.actions[index], index
        if wire in action.wires and not isinstance(action, MeasureAction):
            if action.when is None or not all(_is_unchanged(graph, each, index, now) for each in action.when.wires):
                return False
            if not _exclusive(action.when, op.condition(graph.dims)):
                return False
    return True


def _is_unchanged(graph: WireGraph, wire: str, start: int, stop: int) -> bool:
    """Whether a classical wire keeps its value between two times."""
    while (index := graph.following(wire, start)) is not None and index < stop:
        if wire in graph.actions[index].wires and not isinstance(graph.actions[index], MeasureAction):
            return False
        start = index + 1
    return True


def _exclusive(*conditions: Condition | None) -> bool:
    """Whether no values pass all the conditions."""
    labels: dict[str, int] = {}
    operands: list[Any] = []
    for condition in filter(None, conditions):
        operands += [condition.mask, [labels.setdefault(wire, len(labels)) for wire in condition.wires]]
    return not np.einsum(*operands, [])


def check_conditions(graph: WireGraph, ops: Sequence[Op]) -> None:
    """Refuse a `when` that tests a wire which has not been measured."""
    for index, action in enumerate(graph.actions):
        for wire in action.when.wires if action.when else ():
            if graph.content(wire, index) == "quantum":
                number = graph.op_at(index)
                raise QneuronError(
                    f"{place(number, ops[number])}: when tests {wire!r}, which is not classical here. "
                    "Measure it first in every run, with a dephase op, or use a switch for coherent control."
                )


def check_defined(graph: WireGraph, ops: Sequence[Op]) -> None:
    """Refuse a wire that looks misspelt: it is named just once, and neither as an input nor by an op that sets it."""
    mentions = Counter([*graph.outputs, *(wire for op in ops for wire in op.touched)])
    setting = (each for each in graph.actions if not isinstance(each, MeasureAction | DiscardAction | ChannelAction))
    defined = {*graph.inputs, *(wire for action in setting for wire in action.wires)}
    defined.update(wire for op in ops if op.kind == "gate" for wire in op.touched)
    defined.update(wire for wire, count in mentions.items() if count > 1)
    advice = ' For a wire that stays |0⟩, prepare it in "0".'
    for number, op in enumerate(ops):
        if not defined.issuperset(wires := op.touched + op.condition_wires):
            check_known(wires, defined, place(number, op), advice)
    check_known(graph.outputs, defined, "outputs", advice)


def check_known(wires: Iterable[str], known: Iterable[str], where: str, advice: str = "") -> None:
    """Refuse a wire that the network does not have."""
    for wire in wires:
        if wire not in known:
            error = unknown("wire", wire, sorted(known))
            raise QneuronError(f"{where}: no input or op defines the {str(error).removeprefix('unknown ')}{advice}")
