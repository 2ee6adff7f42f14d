"""Tables of bits, classes or labels, with a sample a row. Their states are products, never vectors of 2ⁿ."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted, listed
from qneuron.io.tables import Table
from qneuron.quantum.labels import from_labels, is_label
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States


class Role(NamedTuple):
    """What some states are for: the names of their wires and, if they are targets, the number of inputs."""

    wires: Sequence[str] = ()
    samples: int | None = None


def holds_labels(table: Table, dims: Sequence[int]) -> bool:
    """Whether a table is one column of labels such as "0110" or "+-", and not of numbers."""
    if not table.is_text or not table.lines or table.cells.shape[1] != 1:
        return False
    labels = set(table.cells[:, 0].tolist())
    if not all(map(is_label, labels)):
        return False
    numbers = all(label.strip().removeprefix("-").isdigit() for label in labels)
    return not numbers or (len(dims) > 1 and {len(label.strip()) for label in labels} == {len(dims)})


def labelled_states(table: Table, dims: Sequence[int], little: bool) -> States:
    """The states of a column of labels."""
    return from_labels([label[::-1] if little else label for label in table.cells[:, 0].tolist()], dims)


def is_whole(cells: Array) -> bool:
    """Whether an array could be a table of bits or classes."""
    return cells.ndim <= 2 and cells.dtype.kind != "c" and bool(np.all((cells >= 0) & (cells == np.floor(cells))))


def holds_bits(table: Table, dims: Sequence[int], role: Role, picked: bool, in_file: bool) -> bool:
    """Whether numbers are bits or classes. They are not if they may be amplitudes, even faulty ones."""
    if not is_whole(table.cells):
        return False
    cells, side, wires = _by_sample(table.cells, dims, role), math.prod(dims), len(dims)
    (rows, width), one_each = cells.shape, len(cells) == role.samples
    unit_rows, unit_columns = (bool((cells.sum(axis) == 1).all()) for axis in (1, 0))
    if width == side:
        return False
    if rows == side and unit_columns:
        if one_each and wires == width == 1 and (in_file or cells.dtype.kind != "f"):
            raise QneuronError(
                'it could be one ket for all inputs, or a label for each. Say which with layout = "columns" or "bits".'
            )
        return False
    if picked or (table.names and (width > 1 or one_each)) or (one_each and width == wires > 1):
        return True
    if rows == side:  # Kets could be its columns, unless it is a whole truth table.
        return 1 < wires <= width and len(np.unique(cells[:, :wires], axis=0)) == side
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
        quotes = ' A label such as "10" goes in quotes.' * (len(sizes) < len(dims) and not table.lines)
        raise QneuronError(
            f"{table.cell_name(row, column)} holds {cells[row, column]:g}. Use 0 to {sizes[column] - 1} there.{quotes}"
        )
    limits.require_memory(10 * len(cells) * sum(dims), "this table of bits", "Use fewer rows.")
    digits = cells.real.astype(int)
    if len(sizes) < len(dims):
        digits = _digits(digits[:, 0], ordered)
    return States.from_digits(digits[:, ::-1] if little else digits, dims)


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
    shift = table.places[0] if table.places else 0
    first, last = (
        (shift + 1, shift + wires) if role.samples is None else (shift + shape[1] - wires + 1, shift + shape[1])
    )
    names = f" ({listed(table.names)})" * bool(table.names)
    example = first if first == last else f'"{first}:{last}"'
    return QneuronError(
        f"it has {counted(shape[1], 'column')}{names} for {counted(wires, 'wire')}. "
        f"Say which to take, as in columns = {example}."
    )
