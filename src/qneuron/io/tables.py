"""An array with what its file says of it: the names of its columns, and the lines that its rows came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from qneuron.errors import QneuronError, counted, listed, unknown
from qneuron.io.numbers import parse_number
from qneuron.quantum.linalg import Array

Columns = int | str | Sequence[int | str]
"""Names, numbers from 1 (or from -1, at the end), and ranges such as "1:64" that include both ends."""
Parts = Literal["pairs", "halves"]
"""Columns that run re, im, re, im, ...; or all the real parts and then all the imaginary ones."""

_REAL, _IMAGINARY = (re.compile(rf"(?<![a-z])(?:{mark})(?![a-z])") for mark in ("re|real", "im|imag|imaginary"))


@dataclass(frozen=True, eq=False)
class Table:
    """`cells` are numbers or their text. `names` are in lower case, and `places` are the columns' own, from 0."""

    cells: Array
    names: Sequence[str] = ()
    lines: Sequence[int] = ()
    places: Sequence[int] = ()

    @property
    def is_text(self) -> bool:
        """Whether the cells are still to be parsed."""
        return self.cells.dtype.kind in "OU"

    def row_name(self, row: int) -> str:
        """A row's place, for messages."""
        return f"row {row + 1}" + (f" (line {self.lines[row]})" if self.lines and self.lines[row] != row + 1 else "")

    def cell_name(self, row: int, column: int) -> str:
        """A cell's place, for messages."""
        return f"{self.row_name(row)}, column {(self.places[column] if self.places else column) + 1}"

    def take(self, places: Sequence[int]) -> Self:
        """Some of the columns."""
        names = [self.names[place] for place in places] if self.names else ()
        own = [self.places[place] for place in places] if self.places else places
        return replace(self, cells=self.cells[:, list(places)], names=names, places=own)

    def pick(self, columns: Columns | None) -> Self:
        """The columns that a `columns` key names. By default that is all but the unnamed index that pandas writes."""
        if columns is None:
            indexed = len(self.names) > 1 and not self.names[0] and all(self.names[1:])
            return self.take(range(1, len(self.names))) if indexed else self
        if self.cells.ndim != 2:
            raise QneuronError(f"an array of shape {self.cells.shape} has no columns to pick. Remove columns.")
        places = [
            place for item in ([columns] if isinstance(columns, int | str) else columns) for place in self._span(item)
        ]
        if not places or len(set(places)) < len(places):
            raise QneuronError(f"columns = {columns!r:.60} names a column twice, or none. Name each once.")
        return self.take(places)

    def parsed(self) -> Self:
        """The table with numbers for cells."""
        if not self.is_text:
            return self
        numbers: list[complex] = []
        try:
            for cell in self.cells.ravel().tolist():
                numbers.append(_number(cell))
        except QneuronError as error:
            place = self.cell_name(*divmod(len(numbers), self.cells.shape[-1]))
            advice = " Or leave its column out, with columns = [...]." * bool(self.lines and not self.places)
            raise QneuronError(f"{place}: {error}{advice}") from None
        cells = np.array(numbers).reshape(self.cells.shape)
        return replace(self, cells=cells if cells.imag.any() else cells.real)

    def joined(self, parts: Parts | None) -> Self:
        """The table with its columns of real and imaginary parts joined, as `parts` or else its header pairs them."""
        if parts is None:
            real, imaginary = (_marked(self.names, mark) for mark in (_REAL, _IMAGINARY))
            if not real or sorted(real) != sorted(imaginary):
                return self
            return self._pairs(list(real.values()), [imaginary[stem] for stem in real], list(real))
        width = self.cells.shape[-1]
        if self.cells.ndim != 2 or width % 2:
            raise QneuronError(f"parts needs an even number of columns, and this has shape {self.cells.shape}.")
        if parts == "pairs":
            return self._pairs(range(0, width, 2), range(1, width, 2), ())
        return self._pairs(range(width // 2), range(width // 2, width), ())

    def _pairs(self, real: Sequence[int], imaginary: Sequence[int], names: Sequence[str]) -> Self:
        first, second = (self.take(places).parsed().cells for places in (real, imaginary))
        if first.imag.any() or second.imag.any():
            raise QneuronError("its real and imaginary parts are complex themselves. Give one column an amplitude.")
        cells = first.astype(complex)
        cells.imag = second.real
        return replace(self, cells=cells, names=names, places=())

    def _span(self, item: int | str) -> range:
        if isinstance(item, str) and ":" in item and item.strip().lower() not in self.names:
            first, _, last = item.partition(":")
            return range(self._place(first or 1), self._place(last or -1) + 1)
        return range(place := self._place(item), place + 1)

    def _place(self, column: int | str) -> int:
        width = self.cells.shape[1]
        if isinstance(column, str):
            if self.names.count(name := column.strip().lower()) > 1:
                raise QneuronError(f"several columns are named {column!r}. Pick them by number.")
            if name in self.names:
                return self.names.index(name)
            if not re.fullmatch(r"-?[0-9]{1,9}", name):
                if self.names:
                    raise unknown("column", column, self.names)
                raise QneuronError(f"it has no header, so no column {column!r:.60}. Pick columns by number.")
        if not 1 <= abs(number := int(column)) <= width:
            names = f" ({listed(self.names)})" * bool(self.names)
            raise QneuronError(f"it has {counted(width, 'column')}{names}, and no column {number}. Count from 1.")
        return number - 1 if number > 0 else width + number


def _number(cell: Any) -> complex:
    try:
        return parse_number(cell) if isinstance(cell, str) else complex(cell)
    except (TypeError, OverflowError):
        raise QneuronError(f"expected a number, got {cell!r:.60}.") from None


def _marked(names: Sequence[str], mark: re.Pattern[str]) -> dict[str, int]:
    """The columns whose names have a mark such as "re", by the rest of the name. Repeats are told apart in order."""
    found: dict[str, int] = {}
    for place, name in enumerate(names):
        if mark.search(name):
            stem = mark.sub("", name).strip("_.()[] ")
            found[f"{stem} {len(found)}" if stem in found else stem] = place
    return found
