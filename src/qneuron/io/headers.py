"""Which columns of a table a set of states takes, where the user has not said."""

import math
import re
from collections.abc import Sequence

import numpy as np

from qneuron.errors import QneuronError
from qneuron.io.bits import Role, is_whole
from qneuron.io.layouts import Layout
from qneuron.io.numbers import is_number
from qneuron.io.tables import Table
from qneuron.quantum.checks import has_unit_norm
from qneuron.quantum.labels import basis_label

_LABEL_NAMES = ("label", "labels", "class", "target", "targets", "output", "out")
_NUMBERED = re.compile(r"\D*(\d+)\D*")


def by_header(table: Table, layout: Layout | None, dims: Sequence[int], role: Role) -> tuple[Table, Layout | None]:
    """Targets take the label's column. Other states take their wires' columns, or else all but the label's."""
    label, wires, side = _label_column(table), _wire_columns(table, role), math.prod(dims)
    if layout != "bits" and "label" not in table.names and _holds_kets(table, side):  # They may be headed "x,y" too.
        if layout is None and (wires or label is not None) and is_whole(table.cells):
            raise QneuronError('it could be kets or bits. Say which with layout = "rows", "columns" or "bits".')
        return table, layout
    if layout in (None, "bits"):
        if label is not None and role.samples is not None:
            return table.take([label]), "bits"
        if wires and (table.is_text or side not in table.cells.shape or is_whole(table.cells[:, wires])):
            return table.take(wires), "bits"
    others = [place for place in range(len(table.names)) if place != label]
    if label is None or not others:
        return table, layout
    by_width: dict[int, Layout] = {len(dims): "bits", side: "rows"}  # With a label each, the rows are the samples.
    return table.take(others), layout or by_width.get(len(others))


def amplitude_columns(table: Table, dims: Sequence[int]) -> Table:
    """The amplitudes in counting order, if headed as "01", "|01>" or "c01", and without any column of names."""
    side = math.prod(dims)
    numbered = [(found[1], place) for place, name in enumerate(table.names) if (found := _NUMBERED.fullmatch(name))]
    if len(numbered) == side and {label for label, _ in numbered} == {basis_label(n, dims) for n in range(side)}:
        return table.take([place for _, place in sorted(numbered)])
    if table.is_text and table.lines and table.cells.shape[1] > side:
        ends = zip(table.cells[0], table.cells[-1], strict=True)
        numeric = [place for place, cells in enumerate(ends) if any(map(is_number, cells))]
        return table.take(numeric) if len(numeric) == side else table
    return table


def _label_column(table: Table) -> int | None:
    """The column that is named as the label. "y" counts at either end, and a column of fractions never does."""
    names = table.names
    name = next((name for name in _LABEL_NAMES if name in names), "y" if "y" in (*names[:1], *names[-1:]) else None)
    if name is None or not (table.is_text or is_whole(np.abs(np.nan_to_num(table.cells[:, names.index(name)])))):
        return None
    return names.index(name)


def _wire_columns(table: Table, role: Role) -> list[int]:
    wires = [wire.lower() for wire in role.wires]
    named = len(set(wires)) == len(wires) and all(table.names.count(wire) == 1 for wire in wires)
    return [table.names.index(wire) for wire in wires] if named else []


def _holds_kets(table: Table, side: int) -> bool:
    axes = [axis for axis in (0, 1) if table.cells.shape[axis] == side and not table.is_text]
    return any(has_unit_norm(table.cells, axis).all() for axis in axes)
