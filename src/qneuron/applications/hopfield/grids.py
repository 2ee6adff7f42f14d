"""Grids of cells, from text, files and arrays. A grid holds each cell's probability of being 1: 0, 1, or ½ for |+⟩."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, counted
from qneuron.files import PathLike, decoded, reading
from qneuron.io.arrays import Source
from qneuron.io.headers import settle_header
from qneuron.io.tables import Table
from qneuron.quantum.linalg import Array, read_only

PLUS = 0.5
Named = tuple[str | None, Array]

_MARKS = dict.fromkeys("1#Xx*", 1.0) | dict.fromkeys("0._", 0.0) | dict.fromkeys("+?", PLUS)
_NUMBER = re.compile(r"[+-]?[01](\.\d+(e[+-]\d+)?|\.)?|nan", re.IGNORECASE)
_COMMENT = re.compile(rf"#+\s.*[^{re.escape(''.join(_MARKS))}/\s]")  # Any other line that starts with # is a row.
_FORMS = "Write rows of 0 and 1 with slashes between them, as in 111/100/111, and + for a cell in |+⟩."


def read_patterns(given: Any) -> dict[str, Array]:
    """Patterns by name, from a text, a path, or a list or a mapping of grids. Those without names are numbered."""
    if isinstance(given, Mapping) and "file" not in given:
        found: list[Named] = [(str(name), read_grid(grid, f"pattern {name}")) for name, grid in given.items()]
    elif isinstance(given, str | os.PathLike | Mapping):
        found = _named(given, "patterns")
    elif isinstance(given, list | tuple) or np.ndim(given):
        found = [pair for number, item in enumerate(given, 1) for pair in _named(item, f"pattern {number}")]
    else:
        raise QneuronError(f"patterns must be a list of grids, not {given!r:.60}.")
    if not found:
        raise QneuronError("there are no patterns. Give at least one, such as 111/100/111.")
    patterns: dict[str, Array] = {}
    for number, (name, grid) in enumerate(found, 1):
        with at(f"pattern {(name := name or str(number))}"):
            if name in patterns:
                raise QneuronError("another pattern has this name. Rename one.")
            if (grid == PLUS).any():
                raise QneuronError("only a cue can have cells in |+⟩. Make each cell 0 or 1.")
            if grid.shape != (first := found[0][1].shape):
                raise QneuronError(f"it is {size(grid.shape)}, and the first is {size(first)}. Give them one shape.")
        patterns[name] = grid
    return patterns


def read_grid(given: object, place: str) -> Array:
    """One grid, of shape (rows, columns). Errors name `place`."""
    found = _named(given, place)
    if len(found) != 1:
        raise QneuronError(f"{place}: this holds {counted(len(found), 'grid')}. Give one.")
    return found[0][1]


def fitted(grid: Array, shape: tuple[int, ...]) -> Array:
    """A grid that stands for cells of that shape. A single row stands for any shape of as many cells."""
    if grid.shape == shape or (grid.size == shape[0] * shape[1] and shape[0] == 1):
        return grid
    if grid.shape != (1, shape[0] * shape[1]):
        raise QneuronError(
            f"it is {size(grid.shape)}, and the memory is {size(shape)}. "
            "Match them; in a text, a blank line separates two patterns."
        )
    return grid.reshape(shape)


def written(grid: Array) -> str:
    """A grid as text.

    >>> written(np.array([[0.5, 1], [0, 1]]))
    '+1/01'
    """
    marks = np.frombuffer(b"0+1", np.uint8)[(2 * grid).astype(int)]
    return "/".join(row.tobytes().decode() for row in marks)


def size(shape: tuple[int, ...]) -> str:
    """A shape in words, such as "3 x 3"."""
    return " x ".join(map(str, shape))


def _named(given: object, place: str) -> list[Named]:
    """The grids of a text, a file or an array."""
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _is_path(given)):
        return _from_file(given)
    if isinstance(given, Mapping):
        return _from_source(Source.of(given))
    with at(place):
        return _from_text(given) if isinstance(given, str) else [(None, _from_numbers(given))]


def _is_path(text: str) -> bool:
    """Whether a string ends as a file's name does, or names a file. A plain grid is never taken for one."""
    has_suffix = re.fullmatch(r"[^\n=]*\.(?![Xx]+$)[A-Za-z][A-Za-z0-9]+(?<![01])", text) is not None
    return has_suffix or (not set(text) <= set("01+/") and os.path.exists(text) and not set(text) <= set("./"))


def _from_file(path: PathLike) -> list[Named]:
    """The grids that a text file draws, or else those in the array that any file holds."""
    try:
        with reading(path, limits.TASK_FILE_BYTES) as file:
            return _from_text(decoded(file.read()))
    except QneuronError as not_drawn:
        try:
            return _from_source(Source.of(Path(path)))
        except QneuronError:
            if Path(path).suffix.lower() in (".txt", ""):
                raise not_drawn from None
            raise


def _from_source(source: Source) -> list[Named]:
    """A stack (pattern, row, column), or a table in which blank lines part the grids."""

    def grids(table: object) -> list[Array]:
        if not isinstance(table, Table):
            raise QneuronError("expected an array of cells.")
        table = source.complex_table(settle_header(table, [], levels=2))
        cells = source.numbers() if table.writer == "unknown" else table.cells
        if cells.imag.any():
            raise QneuronError("it holds complex numbers. Make each cell 0 or 1.")
        if cells.ndim == 3:
            last = source.sample_axis == "last" or (source.sample_axis is None and table.writer == "matlab")
            stack = list(np.moveaxis(cells.real, -1, 0) if last else cells.real)
        else:
            stack = np.split(cells.real, np.flatnonzero(np.diff(table.lines) > 1) + 1)
        return [_from_numbers(grid) for grid in stack]

    return [(None, grid) for found in source.each(grids) for grid in found]


def _from_text(text: str) -> list[Named]:
    if not (found := list(_grids(text))):
        raise QneuronError(f"there is no grid here. {_FORMS}")
    return found


def _grids(text: str) -> Iterator[Named]:
    """A grid ends at a blank line or at the next name, and a line with slashes is a whole grid."""
    name: str | None = None
    rows: list[list[float]] = []
    lines = [*map(str.strip, text.splitlines()), ""]
    for number, line in enumerate(lines, 1):
        if _COMMENT.match(line):
            continue
        label, _, cells = map(str.strip, line.replace("=", ":").rpartition(":"))
        if rows and (label or not cells or "/" in cells):
            yield name, _from_numbers(rows)
            name, rows = None, []
        name = label or name
        with at(f"line {number}" if len(lines) > 2 else f"{line!r:.60}"):
            for row in filter(None, map(_row, cells.split("/"))):
                rows.append(row)
                if len(row) != len(rows[0]):
                    raise QneuronError(
                        f"row {len(rows)} has {counted(len(row), 'cell')}, and the first has {len(rows[0])}. "
                        "Give every row the same length."
                    )
        if rows and "/" in cells:
            yield name, _from_numbers(rows)
            name, rows = None, []


def _row(text: str) -> list[float]:
    """Cells as numbers with separators between them, or as one mark each."""
    words = re.findall(r"[^\s,;\[\]]+", text)
    if len(words) > 1 and all(word in _MARKS or _NUMBER.fullmatch(word) for word in words):
        return [_MARKS[word] if word in _MARKS else float(word) for word in words]
    try:
        return [_MARKS[mark] for mark in "".join(words)]
    except KeyError as error:
        raise QneuronError(f"{error} is not a cell. {_FORMS}") from None


def _from_numbers(given: object) -> Array:
    try:
        grid = np.array(given, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise QneuronError("expected numbers, in rows of equal length.") from None
    if grid.ndim not in (1, 2) or not grid.size:
        raise QneuronError(f"expected a row or a table of cells, got {given!r:.60}. Put several patterns in a list.")
    grid[np.isnan(grid)] = PLUS
    if not np.isin(grid, (-1 if -1 in grid else 0, PLUS, 1)).all():
        raise QneuronError("cells must be 0 and 1, or -1 and 1. In a cue, 0.5 or nan stands for |+⟩.")
    return read_only(np.atleast_2d(grid.clip(min=0)))
