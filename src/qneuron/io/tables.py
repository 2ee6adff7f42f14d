"""An array with what its file says about it: labels on its rows and columns, and where its cells came from."""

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
Parts = Literal["pairs", "halves", "blocks"]
"""Columns that run re, im, re, im; or re, re, im, im; or the rows of real parts above those of imaginary parts."""

REAL, IMAGINARY = (
    re.compile(rf"(?<![a-zA-Z])(?i:{mark})(?![a-z])|(?<=[a-z])(?:{mark.title()})(?![a-z])")
    for mark in ("real|re", "imaginary|imag|im")
)
"""The marks of a real and an imaginary part in a name, as in "re0", "rho_imag" and "rhoRe"."""


@dataclass(frozen=True, eq=False)
class Table:
    """An array of numbers, or of their text."""

    cells: Array
    names: Sequence[str] = ()
    """The labels of the columns, in lower case."""
    index: Sequence[str] = ()
    """The labels of the rows."""
    lines: Sequence[int] = ()
    """The line of the file that each row came from."""
    origins: Sequence[int] = ()
    """The column of the file, from 0, that each column came from."""
    doubtful_header: Sequence[str] = ()
    """The text of the first row, if that is 0, 1, 2, ... and so may be a header."""
    blocks: int = 0
    """How many blocks of rows have a title that calls them imaginary parts."""
    imaginary: "Table | None" = None
    """The imaginary parts, where they come from another array or file. It has its own labels."""
    writer: Literal["matlab", "unknown"] | None = None
    """MATLAB counts matrices along the last axis. An unknown writer of HDF5 may have reversed all the axes."""

    @property
    def is_text(self) -> bool:
        """Whether the cells are still to be parsed."""
        return self.cells.dtype.kind in "OU"

    def row_name(self, row: int) -> str:
        """Where a row is, for messages."""
        moved = row < len(self.lines) and self.lines[row] != row + 1
        return f"row {row + 1} (line {self.lines[row]})" if moved else f"row {row + 1}"

    def cell_name(self, row: int, column: int) -> str:
        """Where a cell is, for messages."""
        return f"{self.row_name(row)}, column {(self.origins[column] if self.origins else column) + 1}"

    def take(self, columns: Sequence[int]) -> Self:
        """Some of the columns."""
        names = [self.names[column] for column in columns] if self.names else ()
        origins = [self.origins[column] for column in columns] if self.origins else columns
        return replace(self, cells=self.cells[:, list(columns)], names=names, origins=origins)

    def without(self, columns: Sequence[int]) -> Self:
        """The other columns."""
        return self.take(sorted(set(range(self.cells.shape[1])) - set(columns))) if columns else self

    def texts(self, columns: Sequence[int]) -> list[str]:
        """Some columns as one label for each row."""
        rows = self.cells[:, list(columns)].tolist()
        return [",".join(cell if isinstance(cell, str) else f"{cell.real:.15g}" for cell in row) for row in rows]

    def pick(self, columns: Columns) -> Self:
        """The columns that a `columns` key names."""
        if self.cells.ndim != 2:
            raise QneuronError(f"an array of shape {self.cells.shape} has no columns to pick. Remove columns.")
        items = [columns] if isinstance(columns, int | str) else columns
        picked = [column for item in items for column in self._span(item)]
        if not picked or len(set(picked)) < len(picked):
            raise QneuronError(f"columns = {columns!r:.60} names a column twice, or none. Name each once.")
        return self.take(picked)

    def parsed(self) -> Self:
        """The table with numbers for cells."""
        if not self.is_text:
            return self
        cells, numbers = self.cells.ravel().tolist(), []
        try:
            for cell in cells:
                numbers.append(_number(cell))
        except QneuronError as error:
            where = self.cell_name(*divmod(len(numbers), self.cells.shape[-1]))
            advice = ""
            if self.lines and not self.origins:
                advice = " Or leave its column out, with columns = [...]."
            if self.lines and not self.names and len(numbers) < self.cells.shape[-1]:
                advice = " If this row is a header, add header = true."
            raise QneuronError(f"{where}: {error}{advice}") from None
        array = np.array(numbers).reshape(self.cells.shape)
        return replace(self, cells=array if array.imag.any() else array.real)

    def _span(self, item: int | str) -> range:
        if isinstance(item, str) and ":" in item and item.strip().lower() not in self.names:
            first, _, last = item.partition(":")
            return range(self._column(first or 1), self._column(last or -1) + 1)
        return range(column := self._column(item), column + 1)

    def _column(self, column: int | str) -> int:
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
            names = f" ({listed(self.names)})" if self.names else ""
            raise QneuronError(f"it has {counted(width, 'column')}{names}, and no column {number}. Count from 1.")
        return number - 1 if number > 0 else width + number


def complex_of(real: Table, imaginary: Table) -> Table:
    """The table that has these real and imaginary parts."""
    real, imaginary = real.parsed(), imaginary.parsed()
    if real.cells.shape != imaginary.cells.shape:
        raise QneuronError(f"its real part has shape {real.cells.shape}, and its imaginary {imaginary.cells.shape}.")
    if real.cells.imag.any() or imaginary.cells.imag.any():
        raise QneuronError("its real and imaginary parts are complex themselves. Give each as real numbers.")
    cells = real.cells.astype(complex)
    cells.imag = imaginary.cells.real
    return replace(real, cells=cells, origins=())


def split_parts(table: Table, parts: Parts, height: int | None = None) -> Table:
    """The complex table whose parts lie side by side or in blocks. A block is `height` rows, by default half of all."""
    cells = table.cells
    if parts == "blocks":
        if cells.ndim > 3 and cells.shape[1] == 2 != len(cells):  # Each sample has its own two blocks.
            return complex_of(*(replace(table, cells=cells[:, part]) for part in (0, 1)))
        height = height or len(cells) // 2
        if not height or len(cells) % (2 * height):
            raise QneuronError(f'parts = "blocks" needs as many imaginary rows as real ones, and it has {len(cells)}.')
        rows = np.arange(len(cells)).reshape(-1, 2, height).swapaxes(0, 1).reshape(2, -1)
        labels = [[table.index[row] for row in half] if table.index else () for half in rows]
        if labels[0] != labels[1]:
            raise QneuronError("its real and imaginary rows have different labels. Put them in one order.")
        return complex_of(
            *(replace(table, cells=table.parsed().cells[half], index=labels[0], lines=()) for half in rows)
        )
    if cells.shape[-1] % 2:
        raise QneuronError(f"parts needs an even number of columns, and this has shape {cells.shape}.")
    half = cells.shape[-1] // 2
    first, second = (np.s_[::2], np.s_[1::2]) if parts == "pairs" else (np.s_[:half], np.s_[half:])
    cells = table.parsed().cells
    joined = complex_of(replace(table, cells=cells[..., first], names=table.names[first]), Table(cells[..., second]))
    return replace(joined, cells=joined.cells[..., 0]) if cells.ndim > 2 and half == 1 else joined


def twin_of(name: str, others: Sequence[str]) -> str | None:
    """The one of `others` that names the imaginary part, if `name` is marked as a real part."""
    stems = _stems(name, REAL)
    return next((other for other in others if stems & _stems(other, IMAGINARY)), None) if stems else None


def _stems(name: str, mark: re.Pattern[str]) -> set[tuple[str, str]]:
    return {(name[: found.start()], name[found.end() :]) for found in mark.finditer(name)}


def _number(cell: Any) -> complex:
    try:
        if "(" not in cell or "j" in cell:  # Python would take the spreadsheets' (0.5) for a positive number.
            return complex(cell)
    except (TypeError, ValueError):
        pass
    try:
        return parse_number(cell) if isinstance(cell, str) else complex(cell)
    except (TypeError, OverflowError):
        raise QneuronError(f"expected a number, got {cell!r:.60}.") from None
