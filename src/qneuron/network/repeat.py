"""The repeat op, and the expansion of a list of ops with loops and formulas into plain ops."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at
from qneuron.network.op import Formulas, Op, When, tests_in
from qneuron.network.parameters import Expander, inclusive_range, portable
from qneuron.spec import Name, checked, keyed, member, members


class Repeat(Op, frozen=True, tag_field="op", tag="repeat"):
    """`ops` once for each value of `index` from `first` to `last`. A network holds the ops that it stands for.

    An op whose `name` does not hold the index shares its weights across the rounds, and an op with no name does not.

    >>> from qneuron import Network, Unitary
    >>> [op.wires for op in Network(["a1"], ["a3"], [Repeat("i", 1, 2, [Unitary(["a{i}", "a{i + 1}"])])]).ops]
    [('a1', 'a2'), ('a2', 'a3')]
    """

    index: Name
    first: int
    last: int
    ops: Sequence[Op]
    step: int = 1

    def __post_init__(self) -> None:
        """Its keys are checked as it is expanded."""


class Expanded(NamedTuple):
    """An op, and the table that it was expanded from."""

    op: Op
    table: dict[str, Any]


def has_loops(ops: object) -> bool:
    """Whether a list of ops holds a repeat."""
    return isinstance(ops, list | tuple) and any(
        isinstance(op, Repeat) if isinstance(op, Op) else _is_loop(op) for op in ops
    )


def as_tables(ops: object, depth: int = 0) -> list[dict[str, Any]]:
    """Ops and loops as new tables."""
    limits.require_nesting(depth)
    if not isinstance(ops, list | tuple):
        raise QneuronError(f"ops must be a list of ops, not {ops!r:.60}.")
    tables = []
    for number, op in enumerate(ops, 1):
        with at(f"op {number}"):
            table = dict(op) if isinstance(op, Mapping) and "op" in op else member(Op, "op", op).to_table()
            if _is_loop(table):
                required = ["op", "index", "first", "last", "ops"]
                keyed(table, [*required, "step", "when"], required)
                table["ops"] = as_tables(table["ops"], depth + 2)
        tables.append(table)
    return tables


def expand(tables: Sequence[dict[str, Any]], expander: Expander) -> list[Expanded]:
    """The plain ops that some tables stand for. They are counted before any is built."""
    _count(tables, expander, 0)
    return list(_expand(tables, expander, {}, None, members(Op)))


def _is_loop(op: object) -> bool:
    return isinstance(op, Mapping) and isinstance(op.get("op"), str) and op["op"] == "repeat"


def _rounds(loop: Mapping[str, Any], expander: Expander) -> tuple[str, range]:
    index = checked("index", loop["index"], Name)
    if not index.isidentifier() or index in expander.parameters:
        raise QneuronError(f"the index {index!r} must be a plain name that no parameter or outer loop has. Rename it.")
    bounds = []
    for key in ("first", "last", "step"):
        with at(key):
            bounds.append(expander.whole_number(loop.get(key, 1)))
    return index, inclusive_range(*bounds)


def _count(tables: Sequence[dict[str, Any]], expander: Expander, total: int) -> int:
    """`total` plus the ops in some tables, if that is within the limit. A round with no op counts as one."""
    for number, table in enumerate(tables, 1):
        if not _is_loop(table):
            total += 1
            continue
        with at(f"op {number} (repeat)"):
            index, values = _rounds(table, expander)
            if not has_loops(table["ops"]):
                total += len(values) * max(1, len(table["ops"]))
            for value in values if has_loops(table["ops"]) else ():
                expander.parameters[index] = value
                total = max(total + 1, _count(table["ops"], expander, total))
                limits.require_at_most(total, limits.OPS, "ops", "Use fewer rounds.")
                del expander.parameters[index]
            limits.require_at_most(total, limits.OPS, "ops", "Use fewer rounds.")
    return total


def _expand(
    tables: Sequence[dict[str, Any]],
    expander: Expander,
    indices: dict[str, int],
    when: Any,
    kinds: Mapping[str, type[Op]],
) -> Iterator[Expanded]:
    for number, table in enumerate(tables, 1):
        if not _is_loop(table):
            with at(f"op {number}"):
                op = _op(table, expander, indices, when, kinds)
            yield Expanded(op, table)
            continue
        index, values = _rounds(table, expander)
        for value in values:
            expander.parameters[index] = value
            with at(f"op {number} (repeat), {index} = {value}"):
                inner = _both(when, expander.entry("when", table.get("when"), Repeat))
                yield from _expand(table["ops"], expander, indices | {index: value}, inner, kinds)
            del expander.parameters[index]
    expander.used -= indices.keys()
    expander.structural -= indices.keys()


def _op(
    table: Mapping[str, Any], expander: Expander, indices: dict[str, int], when: Any, kinds: Mapping[str, type[Op]]
) -> Op:
    kind = kinds.get(str(table["op"]))
    expanded, kept = {}, {}
    for key, value in table.items():
        if key in ("op", "formulas"):
            expanded[key] = value
            continue
        used, expander.used = expander.used, set()
        try:
            expanded[key] = expander.entry(key, value, kind)
            if expander.used - expander.structural - indices.keys():  # Any other change builds the network anew.
                kept[key] = value
        finally:
            expander.used |= used
    if when is not None:
        expanded["when"] = _both(when, expanded.get("when"))
    if kept:
        expanded["formulas"] = Formulas(portable(kept), indices)
    if kind is None:
        return member(Op, "op", expanded)
    del expanded["op"]
    return kind.from_table(expanded).resolved()


def _both(first: Any, second: Any) -> Any:
    """The `when` that holds where two others do."""
    if first is None or second is None:
        return second if first is None else first
    tests = []
    for a, b in itertools.product(*(tests_in(checked("when", when, When)) for when in (first, second))):
        common = {wire: np.intersect1d(a[wire], b[wire]).tolist() for wire in a.keys() & b.keys()}
        if all(common.values()):
            tests.append({**a, **b, **common})
    if not tests:
        raise QneuronError("its when and that of its loop never hold together. Remove it.")
    return tests
