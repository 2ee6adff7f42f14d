"""Tables of bits, classes or labels, with a sample a row. Their states are products, never vectors of 2ⁿ."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted, listed
from qneuron.io.headers import is_shuffled_count, is_sparse
from qneuron.io.layouts import ArrayLayout
from qneuron.io.numbers import is_number, may_be_label
from qneuron.io.tables import Table
from qneuron.quantum.checks import has_unit_norm
from qneuron.quantum.labels import from_labels, is_label
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States

_LABEL_NAMES = ("label", "labels", "class", "target", "targets", "output", "out")


class Role(NamedTuple):
    """What some states are for: their wires' names and, for targets, the number of samples and the inputs."""

    wires: Sequence[str] = ()
    samples: int | None = None
    inputs: Sequence[str] = ()


def by_names(
    table: Table, layout: ArrayLayout | None, dims: Sequence[int], role: Role
) -> tuple[Table, ArrayLayout | None]:
    """The columns that a header gives these states: their wires', else the label's for targets, else all the others."""
    names, dim = table.names, math.prod(dims)
    if table.is_text and not any(may_be_label(str(cell)) for cell in table.cells[[0, -1]].flat):
        with suppress(QneuronError):
            table = table.parsed()
    wires, inputs = ([wire.lower() for wire in each] for each in (role.wires, role.inputs))
    named = len(set(wires)) == len(wires) and all(names.count(wire) == 1 for wire in wires)
    own = [names.index(wire) for wire in wires] if named else []
    labels = _label_columns(table, {*wires, *inputs})
    if layout != "bits" and "label" not in names and _holds_kets(table, dim):  # Amplitudes may be headed "x,y" too.
        if layout is None and (own or labels) and is_whole(table.cells):
            raise QneuronError('it could be kets or bits. Say which with layout = "rows", "columns" or "bits".')
        return table, layout
    wants_label = role.samples is not None and labels and layout in (None, "bits")
    are_bits = table.is_text or dim not in table.cells.shape or is_whole(table.cells[:, own])
    if own and are_bits and layout in (None, "bits") and not (wants_label and set(wires) <= set(inputs)):
        return table.take(own), "bits"
    if wants_label:
        numeric = sum(is_number(str(cell)) for cell in table.cells[0])
        spare = numeric - len(inputs) == len(wires) > 1 and set(table.texts(labels[:1])) <= {"0", "1"}
        if spare or (len(labels) > 1 and names[labels[0]] != "label"):
            raise QneuronError(f"its columns ({listed(names)}) do not say which are the targets. Add columns = [...].")
        return table.take(labels[:1]), "bits"
    if not labels or len(names) == 1:
        return table, layout
    by_width: dict[int, ArrayLayout] = {len(dims): "bits", dim: "rows"}  # With a label each, the rows are the samples.
    return table.without(labels[:1]), layout or by_width.get(len(names) - 1)


def check_column_order(table: Table, role: Role) -> None:
    """Refuse to give columns to wires by position, where their names suggest another order."""
    wires = [wire.lower() for wire in role.wires]
    if len(table.names) == len(wires) and list(table.names) != wires:
        misplaced = any(name in wires and name != wire for name, wire in zip(table.names, wires, strict=True))
        if misplaced or is_shuffled_count(table.names):
            raise QneuronError(
                f"its columns ({listed(table.names)}) may not be in the order of the wires ({listed(role.wires)}). "
                "List them in that order with columns = [...]."
            )


def holds_labels(table: Table, dims: Sequence[int]) -> bool:
    """Whether a table is one column of labels such as "0110" or "+-", and not of numbers."""
    if not table.is_text or not table.lines or table.cells.shape[1:] != (1,):
        return False
    labels = set(table.cells[:, 0].tolist())
    if not all(map(is_label, labels)):
        return False
    numbers = all(label.strip().removeprefix("-").isdigit() for label in labels)
    return not numbers or (len(dims) > 1 and {len(label.strip()) for label in labels} == {len(dims)})


def labelled_states(table: Table, dims: Sequence[int], little: bool) -> States:
    """The states of a column of labels."""
    states = from_labels(table.cells[:, 0].tolist(), dims[::-1] if little else dims)
    return states.reversed() if little else states


def is_whole(cells: Array) -> bool:
    """Whether an array could be a table of bits or classes."""
    return cells.ndim <= 2 and cells.dtype.kind in "biuf" and bool(np.all((cells >= 0) & (cells == np.floor(cells))))


def holds_bits(table: Table, dims: Sequence[int], role: Role, picked: bool, in_file: bool) -> bool:
    """Whether numbers are bits or classes. They are not if they may be amplitudes, even faulty ones."""
    if not is_whole(table.cells) or is_sparse(table.names, dims):
        return False
    cells, dim, wires = _by_sample(table.cells, dims, role), math.prod(dims), len(dims)
    (rows, width), one_each = cells.shape, len(cells) == role.samples
    unit_rows, unit_columns = (bool((cells.sum(axis) == 1).all()) for axis in (1, 0))
    if width == dim:
        return False
    if rows == dim and unit_columns:
        if one_each and wires == width == 1 and (in_file or cells.dtype.kind != "f"):
            raise QneuronError(
                'it could be one ket for all inputs, or a label for each. Say which with layout = "columns" or "bits".'
            )
        return False
    if picked or (table.names and (width > 1 or one_each)) or (one_each and width == wires > 1):
        return True
    if rows == dim:  # Kets could be its columns, unless it is a whole truth table.
        return 1 < wires <= width and len(np.unique(cells[:, :wires], axis=0)) == dim
    return one_each or not (unit_rows or unit_columns or width == 1 < wires)


def basis_states(table: Table, dims: Sequence[int], role: Role, little: bool) -> States:
    """The states of a table with one column a wire, or with one column of class numbers in counting order."""
    cells = _by_sample(table.cells, dims, role)
    if cells.ndim != 2 or cells.shape[1] not in (1, len(dims)):
        raise _misfit(table, cells.shape, len(dims), role)
    ordered = dims[::-1] if little else dims
    sizes = ordered if cells.shape[1] == len(dims) else [min(math.prod(dims), 1 << 53)]
    bad = ~((cells == np.floor(cells.real)) & (cells.real >= 0) & (cells.real < sizes))
    if bad.any():
        row, column = np.argwhere(bad)[0]
        quotes = ' A label such as "10" goes in quotes.' if len(sizes) < len(dims) and not table.lines else ""
        raise QneuronError(
            f"{table.cell_name(row, column)} holds {cells[row, column]:g}. Use 0 to {sizes[column] - 1} there.{quotes}"
        )
    limits.require_memory(10 * len(cells) * sum(dims), "this table of bits", "Use fewer rows.")
    digits = cells.real.astype(int)
    if len(sizes) < len(dims):
        digits = _digits(digits[:, 0], ordered)
    return States.from_digits(digits[:, ::-1] if little else digits, dims)


def _label_columns(table: Table, wires: set[str]) -> list[int]:
    """The columns with a usual name for the label. "y" counts at either end, and a column of fractions never does."""
    names = table.names
    usual = [name for name in _LABEL_NAMES if name in names] or [name for name in {names[0], names[-1]} if name == "y"]
    columns = [names.index(name) for name in usual if name not in wires]
    return [at for at in columns if table.is_text or is_whole(np.abs(np.nan_to_num(table.cells[:, at])))]


def _holds_kets(table: Table, dim: int) -> bool:
    axes = [axis for axis in (0, 1) if table.cells.shape[axis] == dim and not table.is_text]
    return any(has_unit_norm(table.cells, axis).all() for axis in axes)


def _by_sample(cells: Array, dims: Sequence[int], role: Role) -> Array:
    """A flat list is one sample if it has a value for each wire, and otherwise a value for each sample."""
    if cells.ndim != 1:
        return cells
    return cells[None] if len(cells) == len(dims) != role.samples else cells[:, None]


def _digits(numbers: Array, dims: Sequence[int]) -> Array:
    digits = np.empty((len(numbers), len(dims)), int)
    for wire in reversed(range(len(dims))):
        numbers, digits[:, wire] = np.divmod(numbers, dims[wire])
    return digits


def _misfit(table: Table, shape: tuple[int, ...], wires: int, role: Role) -> QneuronError:
    if len(shape) != 2 or shape[1] < wires:
        return QneuronError(f"a table of shape {shape} does not fit. Give one column a wire: {wires} in all.")
    shift = table.origins[0] if table.origins else 0
    first, last = (
        (shift + 1, shift + wires) if role.samples is None else (shift + shape[1] - wires + 1, shift + shape[1])
    )
    names = f" ({listed(table.names)})" if table.names else ""
    example = first if first == last else f'"{first}:{last}"'
    return QneuronError(
        f"it has {counted(shape[1], 'column')}{names} for {counted(wires, 'wire')}. "
        f"Say which to take, as in columns = {example}."
    )
