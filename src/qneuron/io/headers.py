"""What a table's labels mean: which columns hold amplitudes, and which basis state each row or column stands for."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, listed
from qneuron.io.numbers import is_number
from qneuron.io.tables import IMAGINARY, REAL, Columns, Parts, Table, complex_of, split_parts
from qneuron.quantum.linalg import Array

Basis = Sequence[str] | None
"""The user's names for the basis states, in counting order."""

_INDEX_NAME = re.compile(r"|unnamed: \d+|index")
_ROW_NAMES = ("basis", "state", "ket", "level", "n", "id", "sample")
_DIGITS = re.compile(r"[0-9]{1,200}")
_POLARISATIONS = re.compile(r"(?<![a-z])[hv]+(?![a-z])")
_OTHER_BASIS = re.compile(
    r"[|<⟨].*|[+\-]+|[↑↓]+|up|down|plus|minus|(phi|psi|φ|ψ)_?([+\-⁺⁻]|plus|minus)|[+-]?\d+(/2)?|.*[=_][+-]\d+"
)
_OTHER_LETTERS = ("ge", "ud", "rl", "ad", "efg")


def settle_header(table: Table, data_rows: Collection[int], levels: float) -> Table:
    """Decide whether a first row of 0, 1, 2, ... is the header that pandas writes, or a sample.

    The number of rows decides, where it must be one of `data_rows`. Otherwise the row is a header only if it holds a
    value of `levels` or more, which no sample can.
    """
    first, rows = table.doubtful_header, len(table.cells)
    if not first or rows in data_rows:
        return table
    if rows - 1 not in data_rows and max(int(cell) for cell in first if cell.isdigit()) < levels:
        row = f"{','.join(first):.40}"
        raise QneuronError(
            f'its first row, "{row}", could be a header or a sample. Add header = true or header = false.'
        )
    return replace(table, cells=table.cells[1:], names=first, lines=table.lines[1:], doubtful_header=())


def pick_columns(table: Table, columns: Columns | None) -> Table:
    """The columns that the user names, or else all but the index of pandas. Columns that label rows become `index`."""
    unnamed = next((at for at, name in enumerate(table.names) if not _INDEX_NAME.fullmatch(name)), 0)
    if columns is None:
        blank = [at for at, name in enumerate(table.names) if not name and not any(table.texts([at]))]
        labels = [at for at in range(unnamed) if at not in blank]
        return replace(table.without([*labels, *blank]), index=table.texts(labels) if labels else table.index)
    picked = table.pick(columns)
    labels = [at for at in range(unnamed) or _label_columns(table) if at not in picked.origins]
    return replace(picked, index=table.texts(labels)) if labels else picked


def amplitudes(table: Table, dim: int | None, parts: Parts | None, picked: bool) -> Table:
    """A table's complex numbers, with real and imaginary parts joined, and the columns that label rows set aside."""
    if table.cells.ndim == 2 and not picked and (table.lines or table.names):
        labels = _other_columns(table, dim)
        if 0 < len(labels) < table.cells.shape[1]:
            leading = [column for at, column in enumerate(labels) if at == column] or labels[:1]
            own = [column for column in leading if _holds_basis_labels(table, column)]
            index = table.index if table.index and not own else table.texts(own or leading)
            table = replace(table.without(labels), index=index)
    real, imaginary = _marked(table.names, REAL), _marked(table.names, IMAGINARY)
    if real and real.keys() == imaginary.keys() and 2 * len(real) == len(table.names):
        joined = complex_of(table.take(list(real.values())), table.take([imaginary[stem] for stem in real]))
        return replace(joined, names=[stem for stem, _ in real])
    if parts in (None, "blocks") and table.blocks:
        return split_parts(table, "blocks", len(table.cells) // (2 * table.blocks))
    if parts is not None:
        return split_parts(table, parts)
    return table.parsed()


def in_counting_order(array: Array, axis: int, labels: Sequence[str], dims: Sequence[int], basis: Basis) -> Array:
    """`array` with one axis sorted by its labels. Basis states that the labels leave out get the amplitude zero."""
    indices = basis_indices(labels, dims, basis)
    if indices is None:
        return array
    shape = list(array.shape)
    shape[axis] = math.prod(dims)
    limits.require_array(shape)
    ordered = np.zeros(shape, array.dtype)
    np.moveaxis(ordered, axis, 0)[indices] = np.moveaxis(array, axis, 0)
    return ordered


def basis_indices(labels: Sequence[str], dims: Sequence[int], basis: Basis = None) -> list[int] | None:
    """The basis state that each label names, or None for labels that say nothing about order, such as a, b, c, d."""
    labels, dim = [label.strip().lower() for label in labels], math.prod(dims)
    if not labels or len(set(labels)) == 1 < len(labels):
        return None
    if basis is not None:
        known = {name.lower(): index for index, name in enumerate(basis)}
        if len(known) == dim and known.keys() >= set(labels) and len(set(labels)) == len(labels):
            return [known[label] for label in labels]
    numbers = _numbers(labels)
    if numbers and len(set(numbers)) == len(numbers):
        digits = [each if len(each) > 1 else tuple(each[0].zfill(len(dims))) for each in numbers]
        padded = all(len(each) > 1 or len(each[0]) == len(dims) for each in numbers)
        values = [tuple(map(int, each)) for each in digits]
        fit = all(len(each) == len(dims) and all(map(int.__lt__, each, dims)) for each in values)
        if fit and (len(labels) == dim or (padded and len(dims) > 1)):
            return [int(np.ravel_multi_index(each, dims)) for each in values] if dim <= limits.FILE_BYTES else None
        counts = [int("".join(each)) for each in numbers]
        if min(counts) <= 1 and max(counts) - min(counts) + 1 == len(set(counts)) == len(counts) == dim:
            return [count - min(counts) for count in counts]
        if counts == sorted(counts):
            return None
    if len(labels) == dim and (numbers or basis is not None or _is_other_basis(labels, dims)):
        raise QneuronError(
            f"its labels ({listed(labels, 8):.120}) do not say which basis state each one is. If they are those of the "
            'computational basis, list them in counting order, as in basis = ["g", "e"].'
        )
    return None


def is_sparse(labels: Sequence[str], dims: Sequence[int]) -> bool:
    """Whether labels such as 00 and |11> list only some of the basis states."""
    if not 0 < len(labels) < math.prod(dims) or not all(label.strip("|>⟩").isdigit() for label in labels):
        return False
    return basis_indices(labels, dims) is not None


def labelled_dims(labels: Sequence[str], dim: int) -> list[int]:
    """The dimensions of the wires whose basis states some labels name, where no network says."""
    digits = [each if len(each) > 1 else tuple(each[0]) for each in _numbers([label.lower() for label in labels])]
    wires = max(map(len, digits), default=0)
    padded = [("0",) * (wires - len(each)) + each for each in digits]  # Spreadsheets drop leading zeros.
    dims = [max(map(int, values)) + 1 for values in zip(*padded, strict=True)]
    return dims if math.prod(dims) == dim else [2] * (dim.bit_length() - 1) if dim & (dim - 1) == 0 else [dim]


def is_shuffled_count(names: Sequence[str]) -> bool:
    """Whether names such as q1, q0 are numbered, and out of order."""
    counts = [tuple(map(int, each)) for each in _numbers(names)]
    return counts != sorted(counts)


def _numbers(labels: Sequence[str]) -> list[tuple[str, ...]]:
    """The numbers in labels that differ in nothing else, such as c01 and c10, or |H,V> and |V,H>."""
    spelt = [_POLARISATIONS.sub(lambda run: run[0].replace("h", "0").replace("v", "1"), label) for label in labels]
    if len({_DIGITS.sub("0", label) for label in spelt}) > 1:
        return []
    found = [_DIGITS.findall(label) for label in spelt]
    return [tuple(each) for each in found] if found and found[0] else []


def _is_other_basis(labels: Sequence[str], dims: Sequence[int]) -> bool:
    letters = "".join(sorted(set("".join(labels))))
    spells = len(dims) > 1 and {len(label) for label in labels} == {len(dims)} and len(letters) <= max(dims)
    known = any(letters == "".join(sorted(alphabet)) for alphabet in _OTHER_LETTERS)
    return spells or known or all(map(_OTHER_BASIS.fullmatch, labels))


def _other_columns(table: Table, dim: int | None) -> list[int]:
    """The columns that certainly hold no amplitudes."""
    (height, width), names = table.cells.shape, table.names
    real, imaginary = _marked(names, REAL), _marked(names, IMAGINARY)
    if real and real.keys() == imaginary.keys():
        return sorted(set(range(width)) - {*real.values(), *imaginary.values()})
    labels = _label_columns(table)
    forms = [_DIGITS.sub("0", _POLARISATIONS.sub(lambda run: "0" + "h" * len(run[0]), name)) for name in names]
    if dim and height != dim and len(full := {form for form in set(forms) if forms.count(form) == dim}) == 1:
        beside = [column for column, form in enumerate(forms) if form not in full]
        if "0" in min(full) and len(beside) < dim:  # With as many again, they may be the imaginary parts.
            return beside
    if names and names[0] in _ROW_NAMES and 0 not in labels and all(map(str.isdigit, table.texts([0]))):
        values = set(",".join(table.texts(range(1, width))).split(","))
        may_be_bit = not _numbers(names[1:]) and width - 1 != dim and all(map(str.isdigit, values))
        if not may_be_bit:
            return [0, *labels]
    room = dim in (height, width - 1) if dim else width == height + 1
    if room and height > 2 and width - len(labels) > 1 and 0 not in labels and _counts_rows(table):
        return [0, *labels]
    return labels


def _counts_rows(table: Table) -> bool:
    """Whether the first column numbers the rows. With three rows or more it holds a 2, which is no amplitude."""
    first = table.cells[:, 0]
    return (table.is_text or bool(np.all(first == np.floor(first.real)))) and is_count(table.texts([0]))


def is_count(texts: Sequence[str]) -> bool:
    """Whether these are the numbers from 0, or from 1, in any order."""
    return any(set(texts) == set(map(str, range(start, start + len(texts)))) for start in (0, 1))


def _label_columns(table: Table) -> list[int]:
    """The columns of words, and those of basis states such as 00, 01."""
    if not table.is_text:
        return []
    return [
        column
        for column, cells in enumerate(table.cells.T)
        if isinstance(cells[0], str)
        and (not any(map(is_number, dict.fromkeys(map(str, cells)))) or _holds_basis_labels(table, column))
    ]


def _holds_basis_labels(table: Table, column: int) -> bool:
    if not (table.is_text and isinstance(first := table.cells[0, column], str) and len(first) > 1):
        return False
    cells = table.texts([column]) if first.isdigit() or first[0] == "|" else [""]
    return all(len(cell) == len(first) and (cell.isdigit() or cell[0] == "|") for cell in cells) and (
        first[0] == "|" or min(cells)[0] == "0" or set("".join(cells)) <= set("01")
    )


def _marked(names: Sequence[str], mark: re.Pattern[str]) -> dict[tuple[str, int], int]:
    """The columns whose names have a mark such as "re", by the rest of the name and how often that came before."""
    found: dict[tuple[str, int], int] = {}
    seen: dict[str, int] = {}
    for column, name in enumerate(names):
        if mark.search(name):
            stem = mark.sub("", name).strip("_.()[] ")
            seen[stem] = seen.get(stem, 0) + 1
            found[stem, seen[stem]] = column
    return found
