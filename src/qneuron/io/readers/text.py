"""Tables as text: CSV and TSV, and what NumPy, MATLAB, Octave, Julia, Mathematica and C++ print."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted
from qneuron.io.headers import is_count
from qneuron.io.numbers import is_number, may_be_label, respelt, without_pairs
from qneuron.io.tables import IMAGINARY, REAL, Table
from qneuron.quantum.labels import is_label
from qneuron.quantum.linalg import Array

_COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?]|##+[,;\t])|%|```)")  # A spreadsheet's errors are not comments.
_CALL = re.compile(r"\b(?:(?:np|numpy|torch)\.)?(?:array|tensor|matrix)\((?=\[)|(?<=\]),?\s*+(?:dtype=[\w.]+)?\)")
_OPENING = r"(?:[\w.]+ *= *)?(?:Complex\w*(?:\{\w+\})?|Float\d+)?"
_LIST_START = re.compile(rf'^[ \t"]*+{_OPENING}([\[{{])\s*(?:[\[{{(\d.+\-]|Sqrt|Exp|Cos|Sin|I\b|E\^)', re.MULTILINE)
_WRAPPING = re.compile(rf"^[ \t]*+{_OPENING}(?=[\[{{])", re.MULTILINE)
_PADDED_PART = re.compile(r"(?<=[\d.]) +(?=[+-][\d.]+(?:e[+-]\d+)?j)")  # NumPy prints 0.5 +0.j in a column of 0.25.
_SPACED_SIGN = re.compile(r" ([+-]) +(?=[\d.(I])| (?=I\b)")
_POLARISED = re.compile(r"[HVDARL01+\-]+")
_WORDS = re.compile(r"[#% ]*[A-Za-zρ][A-Za-zρ ()_:=]*")
_SLICE = re.compile(r"\w*[(\[]:, ?:[\d, ]*[)\]] =")
_CONTENT = re.compile(r'[^\s",;\[\]{}]')
_GLANCE = 1000  # The rows and columns that are enough to tell headings from data.


class _Rows(NamedTuple):
    """The rows of a text or a sheet."""

    lines: Sequence[int]
    split: Callable[[int], list[str]]
    """A row's cells, without empty ones at its end."""
    room: int
    """The cells of the last row, counting those empty ones."""
    at_once: Callable[[int], Array | None]
    """The numbers in all rows from some row on, if they can be parsed in one call."""


def read_text(text: str, header: bool | None) -> Table:
    """The table in a text, without its titles, comments and empty rows."""
    limits.require_at_most(max(map(text.count, "\n\r")), limits.SAMPLES, "lines", "Use fewer.")
    if text.startswith("# Created by Octave") and not _is_one_matrix(text):
        raise QneuronError("Octave's text is read only for one full matrix of two axes. Save it with save -v7.")
    text = _CALL.sub("", text) if "([" in text else text  # array([...]) is just its list.
    lines: list[int] = []
    texts: list[str] = []
    comment, last, blocks = "", "", 0
    for number, line in _lines(without_pairs(text)):
        whole, line = line, line.rstrip(" \t,;\xa0").lstrip(" ")
        if texts and _WORDS.fullmatch(line) and bool(REAL.search(line)) != bool(IMAGINARY.search(line)):
            blocks += bool(IMAGINARY.search(line))  # A title such as "Imaginary part:" opens a block of rows.
        elif _COMMENT.match(line):
            comment = comment if texts else line.lstrip("#% ")
        elif _CONTENT.search(line) and not (line[-1] in ":=" and (not texts or _SLICE.fullmatch(line))):
            last = whole  # Skipped are "rho =" above the data, and "rho(:,:,2) =" within it.
            lines.append(number)
            texts.append(line)
    if not texts:
        raise QneuronError("it holds no numbers. Save it again.")
    delimiter = _delimiter(next((text for text in reversed(texts) if re.search(r"\d", text)), texts[-1]))

    def split(row: int) -> list[str]:
        return _split(texts[row], delimiter)

    rows = _Rows(lines, split, len(_split(last, delimiter)), lambda row: _numbers(texts[row:], delimiter))
    table = _table(rows, header, _split(comment, delimiter))
    if len(shape := _nested_shape(text)) > 1 and math.prod(shape) == len(table.cells) and not blocks:
        return Table(table.parsed().cells.reshape(*shape, -1))
    return replace(table, blocks=blocks)


def table_of_rows(rows: dict[int, list[str]], header: bool | None) -> Table:
    """The table in the rows of a sheet, given by their numbers."""
    cells = [row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)] for row in rows.values()]
    kept = [at for at, row in enumerate(cells) if row and not _COMMENT.match(row[0] or "|")]
    if not kept:
        raise QneuronError("it holds no numbers. Save it again.")
    lines, room = list(rows), max(map(len, rows.values()))
    table = _table(_Rows([lines[at] for at in kept], lambda row: cells[kept[row]], room, lambda _: None), header, [])
    first = table.cells[0].tolist()  # A sheet keeps no style, so 0, 1 above other rows is always in doubt.
    doubtful = first == ["0", "1"] and header is None and not table.names and len(table.cells) > 1
    return replace(table, doubtful_header=first) if doubtful else table


def _table(rows: _Rows, header: bool | None, comment: list[str]) -> Table:
    lines, split, room, at_once = rows
    model = split(len(lines) - 1)  # The last row is taken to show what data looks like.
    width, headings = len(model), list[list[str]]()
    for cells in map(split, range(min(len(lines) - 1, _GLANCE))):
        named = bool(_names(headings, width))
        wanted = header and len(cells) == width and not named
        if not (wanted or _is_heading(cells[:_GLANCE], model[:_GLANCE], header is not False and not named)):
            break
        headings.append(cells)
    if not any(is_number(cell) or is_label(cell) for cell in model) and len(headings) in (len(lines) - 1, _GLANCE):
        raise QneuronError(f"it holds no numbers, only text such as {' '.join(split(0))!r:.60}. Save it again.")
    start = len(headings)
    if headings and width < len(headings[-1]) <= room:  # The last columns have names, but not always values.
        width = len(headings[-1])
    limits.require_array((len(lines), width))
    names = _names(headings, width)
    if not names and len(comment) == width and (_is_count_or_basis(comment) or not any(map(str.isdigit, comment))):
        names = _names([comment], width)  # `savetxt` writes its header as a comment.
    first = split(start)
    array = None if any(map(may_be_label, (*first, *model))) else at_once(start)
    if array is None or array.shape[1] != width:
        limits.require_memory(160 * len(lines) * width, "reading its cells one by one", "Save it as .npy.")
        array = np.empty((len(lines) - start, width), object)
        for row in range(start, len(lines)):
            if len(cells := split(row)) < width and names:
                cells = [*cells, *[""] * (width - len(cells))]
            if len(cells) != width:
                raise QneuronError(
                    f"line {lines[row]} has {counted(len(cells), 'value')}, where the last row has {width}. "
                    "Fill every cell, or put # before a line that is not data."
                )
            array[row - start] = cells
    later = map(split, range(start + 1, min(len(lines), _GLANCE)))
    doubtful = header is None and not _names(headings, width) and len(array) > 1 and _may_be_header(first, later)
    return Table(array, names, lines=lines[start:], doubtful_header=list(map(str.lower, first)) if doubtful else ())


def _is_heading(cells: list[str], model: list[str], may_be_numbered: bool) -> bool:
    """Whether a row above the last is certainly not data: a header, or a title."""
    numbers, room = [cell for cell in cells if is_number(cell)], sum(map(is_number, model))
    words, fits = len(cells) - len(numbers), len(cells) == len(model)
    if may_be_numbered and len(model) - len(cells) in (0, 1) and _is_numbered_header(cells, model):
        return True
    values = [cell for cell, below in zip(cells, model, strict=False) if is_number(below) or is_label(below)]
    if fits and values and all(map(is_label, values)) and "|" not in "".join(values[1:]):
        return False
    if fits and len(cells) == 1 and _POLARISED.fullmatch(cells[0]):
        return False
    if room and any(_is_named_alike(cell, below) for cell, below in zip(cells, model, strict=False)):
        return False
    if words and all(cell.lower() in ("i", "j", "im") for cell in numbers):  # These are numbers, and names too.
        return True
    spoilt = is_number(cells[0]) and (len(numbers) >= room or cells[0] == "0" or not cells[0].isdigit())
    return not fits and words > len(model) - room and not spoilt


def _is_named_alike(cell: str, below: str) -> bool:
    """Whether two cells are names of one series, such as s0 and s7, or the Pauli strings ZZ and XI."""
    forms = {re.sub(r"[IXYZ]", "X", re.sub(r"\d+", "0", each)) for each in (cell, below)}
    return len(forms) == 1 and cell != below and not is_number(below)


def _is_numbered_header(cells: list[str], model: list[str]) -> bool:
    """Whether a row is the basis states 00, 01, 10, 11, or is 0, 1, 2, ... beside a cell that no sample could have."""
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers or not all(map(str.isdigit, numbers)) or len(set(numbers)) < len(numbers):
        return False
    if _is_whole_basis(numbers):
        return not all(cell.isdigit() and len(cell) > 1 for cell in model)
    if len(cells) < len(model):  # R and printed DataFrames leave out the name of the index.
        return len(cells) > 1 and cells == list(map(str, range(len(cells)))) and not all(map(str.isdigit, model))
    pairs = zip(cells, model, strict=True)
    misplaced = any(is_number(below) and not (is_number(cell) or is_label(cell)) for cell, below in pairs)
    return not cells[0] or (misplaced and len(numbers) > 1 and is_count(numbers))


def _may_be_header(first: list[str], later: Iterator[list[str]]) -> bool:
    """Whether a first row counts the columns. 0,1 and 1,0 are also states, so there the later rows' style matters."""
    numbers = [cell for cell in first if is_number(cell)]
    if numbers in ([], ["1"]) or not is_count(numbers):
        return False
    if len(numbers) < len(first):  # Its words are names of samples if they are like those below: s0, s1.
        words = [[re.sub(r"\d+", "", cell) for cell in row if not is_number(cell)] for row in (first, next(later))]
        return words[0] != words[1]
    if first == ["1", "0"]:  # Only above numbers that a program wrote out in full.
        cells = [cell for row in later for cell in row]
        return not any(map(str.isdigit, cells)) and any(len(cell) > 12 or cell.endswith(".0") for cell in cells)
    # pandas writes a column in one style, so one that has both 0.6 and 1 was typed by hand.
    return first != ["0", "1"] or all(len(set(map(str.isdigit, each))) == 1 for each in zip(*later, strict=True))


def _is_whole_basis(cells: Sequence[str]) -> bool:
    """Whether these are all the labels of two or more wires."""
    wires = max(map(len, cells), default=0)
    if wires < 2 or not all(map(str.isdigit, cells)):
        return False
    cells = [cell.zfill(wires) for cell in cells]  # Spreadsheets drop leading zeros.
    levels = [set(digits) for digits in zip(*cells, strict=True)]
    return all({"0", "1"} <= each for each in levels) and len(set(cells)) == len(cells) == math.prod(map(len, levels))


def _is_count_or_basis(cells: Sequence[str]) -> bool:
    return is_count(cells) or _is_whole_basis(cells)


def _names(headings: list[list[str]], width: int) -> list[str]:
    """The heading that best tells the columns apart, rather than a row of groups or units."""
    fitting = [cells for cells in reversed(headings) if len(cells) == width]
    if not fitting and headings and len(last := headings[-1]) == width - 1 > 1:
        fitting = [["", *last]] if all(re.search(r"\d|^[HV]+$", cell) for cell in last) else []
    best = max(fitting, key=lambda cells: (len(set(cells)), bool(re.search(r"\d", cells[-1]))), default=[])
    return [cell.lower() for cell in best]


def _is_one_matrix(octave: str) -> bool:
    kinds = re.findall(r"^# (?:type|ndims): (.*?)\s*$", octave, re.MULTILINE)
    return len(kinds) == 1 and not re.search("sparse|diagonal|permutation|range|string", kinds[0])


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines by number. In printed or nested lists, each innermost list is a line."""
    text = "\n".join(re.sub(r"Quantum object:.*", "", text).splitlines())
    if start := ("[" in text or "{" in text) and _LIST_START.search(text):
        left, right = map(re.escape, "[]" if start[1] == "[" else "{}")
        nested = bool(re.search(rf"{left}\s*{left}", text))

        def as_rows(found: re.Match[str]) -> str:
            rows = found[1].strip().split("\n")
            ragged = len({len(row.split()) for row in rows}) > 1
            if nested or (";" not in found[1] and ("," in found[1] or ragged)):
                rows = [" ".join(rows)]  # One list, wrapped over several lines.
            return "\v" + _PADDED_PART.sub("", "\v".join(rows).replace(";", "\v")) + "\v" + "\n" * found[1].count("\n")

        text = re.sub(rf"{left}([^{left}{right}]*){right}", as_rows, _WRAPPING.sub("", text))
        text = re.sub(rf"[{left}{right}]", " ", text)
    for number, line in enumerate(text.split("\n"), 1):
        for row in line.split("\v") if start else (line,):
            yield number, row


def _nested_shape(text: str) -> list[int]:
    """The lengths of all axes but the last, where a text is lists nested three or more deep."""
    if not (opening := re.search(r"(?:[\[{]\s*){3,8}", text[:_GLANCE])):
        return []
    depth = len("".join(opening[0].split()))
    counts = [len(re.findall(rf"(?:[\[{{]\s*){{{level},}}", text)) for level in range(depth, 0, -1)]
    return [inner // outer for outer, inner in pairwise(counts)]


def _delimiter(row: str) -> str | None:
    """What parts the cells of a row, or None for spaces. Beside semicolons or tabs, commas are decimal ones."""
    bare = re.sub(r'"[^"]*"', "0", row)
    marks = ";," if re.search(r"^\t|[,\t]\t", bare) else ";\t,"  # Tabs may only align the columns.
    return next((mark for mark in marks if mark in bare), None)


def _split(text: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        text = _SPACED_SIGN.sub(r"\1", text)
        if '"' not in text:
            return text.split()
    elif '"' not in text:
        return [cell.strip() for cell in text.split(delimiter)]
    try:  # A line at a time, so that a stray quote cannot swallow the rows after it.
        return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter or " ", skipinitialspace=True))]
    except csv.Error as error:
        raise QneuronError(f"the row {text!r:.60} cannot be read: {error}. Fix it.") from None


def _numbers(texts: Sequence[str], delimiter: str | None) -> Array | None:
    """All the cells in one call, if they are plain numbers."""
    body = respelt("\n".join(texts))
    if delimiter != ",":
        body = body.replace(",", ".")
    if body.count("(") != body.count("j)") and "(" in body:
        return None
    with suppress(ValueError):
        rows = body.split("\n")
        cells = np.loadtxt(rows, complex if "j" in body else float, None, delimiter, ndmin=2, quotechar='"')
        return cells if len(cells) == len(rows) else None
    return None
