"""Tables as text: CSV, TSV and what `numpy.savetxt`, MATLAB, Mathematica and spreadsheets write."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted
from qneuron.files import decoded
from qneuron.io.numbers import is_number, respelt
from qneuron.io.tables import Table
from qneuron.quantum.labels import is_label
from qneuron.quantum.linalg import Array

_COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?]|##+[,;\t])|%|```)")  # A spreadsheet's errors are not comments.
_ALIGNING_TAB = re.compile(r"^\t|[,\t]\t")
_BIT_STRING = re.compile(r"[01]{2,}")
_GLANCE = 1000  # The rows and columns that are enough to tell headings from data.
_BRACKETS = {"[": "[] ", "{": "{} "}


def read_text(file: IO[bytes]) -> Table:
    """The table in a file, without its titles, comments and empty rows."""
    rows, comment = _rows(file)
    lines, texts = list(rows), list(rows.values())
    sample = next((text for text in reversed(texts) if re.search(r"\d", text)), texts[-1])
    delimiter = _delimiter(sample)
    model = next(_split([sample], delimiter))
    headings = _headings(texts, delimiter, model)
    limits.require_array((len(texts), len(model)))
    names = _names(headings or list(_split([comment], delimiter)), len(model))
    texts, lines = texts[len(headings) :], lines[len(headings) :]
    cells = None if any(map(_BIT_STRING.fullmatch, model)) else _numbers(texts, delimiter)
    if cells is None:
        cells = _cells(texts, lines, delimiter, len(model))
    return Table(cells, names if len(names) == cells.shape[1] else (), lines)


def _rows(file: IO[bytes]) -> tuple[dict[int, str], str]:
    """The lines that hold something, by number, and the last comment above them: `savetxt` puts its header there."""
    if "\0" in decoded(file.read(1024)):
        raise QneuronError("this is not text. Save it as CSV, or give it the suffix of its kind.")
    limits.require_memory(6 * os.fstat(file.fileno()).st_size, "reading it", "Save it as .npy.")
    file.seek(0)
    whole = decoded(file.read())
    limits.require_at_most(max(map(whole.count, "\n\r")), limits.SAMPLES, "lines", "Use fewer.")
    rows: dict[int, str] = {}
    comment = ""
    for number, line in enumerate(whole.splitlines(), 1):
        text = line.rstrip(" \t,;\xa0").lstrip(" ")
        if _COMMENT.match(text):
            comment = comment if rows else text.lstrip("#% ")
        elif re.search(r'[^\s",;\[\]{}]', text):
            rows[number] = text.strip(_BRACKETS.get(text[0], ""))
    if not rows:
        raise QneuronError("it holds no numbers. Save it again.")
    return rows, comment


def _delimiter(row: str) -> str | None:
    """What parts the cells of a row, or None for spaces. Beside semicolons or tabs, commas are decimal ones."""
    sniffer = csv.Sniffer()
    sniffer.preferred = [";", ","] if _ALIGNING_TAB.search(row) else [";", "\t", ","]
    try:
        return sniffer.sniff(row[:_GLANCE], "".join(sniffer.preferred)).delimiter
    except csv.Error:
        return "," if '"' in row else None


def _split(texts: Sequence[str], delimiter: str | None) -> Iterator[list[str]]:
    if delimiter is None:
        yield from (re.sub(r" ([+-]) +(?=[\d.(I])| (?=I\b)", r"\1", text).split() for text in texts)
        return
    for text in texts:  # A line at a time, so that a stray quote cannot swallow the rows after it.
        try:
            yield [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])]
        except csv.Error as error:
            raise QneuronError(f"the row {text!r:.60} cannot be read: {error}. Mend it.") from None


def _headings(texts: Sequence[str], delimiter: str | None, model: list[str]) -> list[list[str]]:
    """The cells of the rows that come before the data. `model` is a row of data."""
    headings: list[list[str]] = []
    for row, cells in enumerate(_split(texts[:_GLANCE], delimiter)):
        later = _split(texts[row + 1 : row + _GLANCE], delimiter)
        if not (_is_words(cells, model) or _counts_columns(cells, later)):
            return headings
        headings.append(cells)
    raise QneuronError(f"it holds no numbers, only text such as {texts[0]!r:.60}. Save it again.")


def _is_words(cells: list[str], model: list[str]) -> bool:
    """Whether a row is a header, which has no numbers, or a title, which has another length and more words."""
    words = _words(cells)
    if not words or (all(map(is_label, cells)) and "|" not in "".join(cells[1:])):
        return False
    names = sum(cell.lower() in ("i", "j") for cell in cells[:_GLANCE])  # These are numbers, and names too.
    if words + names == len(cells[:_GLANCE]):
        return True
    return len(cells) != len(model) and words > _words(model) and not _is_spoilt(cells, model)


def _is_spoilt(cells: list[str], model: list[str]) -> bool:
    """Whether a row with words in it was meant as data: it starts with an amplitude, or has enough numbers."""
    enough = len(cells) - _words(cells) >= len(model) - _words(model)
    return is_number(cells[0]) and (enough or re.match(r"[(+-]*0[.,]", cells[0]) is not None)


def _words(cells: list[str]) -> int:
    return sum(not is_number(cell) for cell in cells[:_GLANCE])


def _counts_columns(cells: list[str], later: Iterator[list[str]]) -> bool:
    """Whether a row is a header of numbers: the basis states 00, 01, 10, 11, or the 0, 1, 2, 3 that pandas writes."""
    numbers = [cell for cell in cells if cell.isdigit()]
    count = len(numbers)
    if not count or len(set(numbers)) < count or count + _words(cells) < len(cells):
        return False
    if count >= 4 and sorted(numbers) == [f"{index:0{count.bit_length() - 1}b}" for index in range(count)]:
        return True
    if numbers != [str(index) for index in range(count)] or not (following := next(later, None)):
        return False
    if not cells[0]:  # The index of pandas, which has no name and starts at 0.
        return following[0] == "0"
    others = list(later)
    digits = {cell for row in (following, *others) for cell in row if cell.isdigit()}
    if cells == ["0", "1"] and not digits and others:
        raise QneuronError('its row "0,1" could be a header or a state. Remove it, or write it as "0.0,1.0".')
    return count >= 4 and digits <= {"0", "1"}  # Otherwise it could be a sample of wires with many levels.


def _names(headings: list[list[str]], width: int) -> list[str]:
    """The heading that best tells the columns apart, rather than a row of groups or units."""
    fitting = [[cell.lower() for cell in cells] for cells in reversed(headings) if len(cells) == width]
    return max(fitting, key=lambda names: len(set(names)), default=[])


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


def _cells(texts: Sequence[str], lines: Sequence[int], delimiter: str | None, width: int) -> Array:
    limits.require_memory(160 * len(texts) * width, "reading its cells one by one", "Save it as .npy.")
    table = np.empty((len(texts), width), object)
    for row, cells in enumerate(_split(texts, delimiter)):
        if len(cells) != width:
            raise QneuronError(
                f"line {lines[row]} has {counted(len(cells), 'value')}, where the last row has {width}. "
                "Give every row the same number."
            )
        table[row] = cells
    return table
