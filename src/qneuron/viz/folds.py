"""A circuit diagram cut into folds that fit a page, with the middle of a large one left out."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from qneuron.errors import counted
from qneuron.viz.layout import Layout, Lines, Mark
from qneuron.viz.symbols import shortened

_FOLD_ROWS, _PAGE_ROWS = 28, 64
_MARGIN_ROWS = 2  # What the space between two folds counts for.
_GAP = -1


class Label(NamedTuple):
    """What is written beside a row. The row that stands for those left out has no wire."""

    party: str
    wire: str
    start: str
    """"in" or "|0⟩", if the wire starts at the left of this fold."""
    end: str
    """"out", or "»" if it goes on in the next fold."""


class Column(NamedTuple):
    """Marks that stand above one another, and the lines that come to them and leave them."""

    marks: list[Mark]
    width: float
    before: Lines
    after: Lines


class Fold(NamedTuple):
    """Some neighbouring columns, on the rows that they need. Rows count from its top."""

    labels: list[Label]
    columns: list[Column]
    hidden_wires: int
    hidden_ops: int
    """The ops on its hidden wires, and those between it and the next fold."""

    @property
    def note(self) -> str:
        """A word on what is left out, if anything is."""
        counts = [
            counted(count, noun) for count, noun in ((self.hidden_wires, "wire"), (self.hidden_ops, "op")) if count
        ]
        return f"not shown: {' and '.join(counts)}" * bool(counts)

    @property
    def lanes(self) -> list[tuple[str, range]]:
        """Each party with its rows; none in a network without parties."""
        groups = itertools.groupby(range(len(self.labels)), lambda row: self.labels[row].party)
        lanes = [(party, list(rows)) for party, rows in groups]
        return [(shortened(party), range(rows[0], rows[-1] + 1)) for party, rows in lanes if party]


def folds(layout: Layout, room: float, measure: Callable[[Mark], float]) -> list[Fold]:
    """As many of the first folds as fit a page, and then the last. `measure` gives a mark's width, like `room`."""
    columns = layout.columns or [[]]

    def widths(part: Iterable[list[Mark]]) -> list[float]:
        return list(_fitting((max(map(measure, marks), default=0) for marks in part), room))

    result: list[Fold] = []
    lines: Lines = dict.fromkeys(layout.inputs, "quantum")
    start = height = 0
    while start < len(columns):
        if result and height + 2 * len(result[-1].labels) > _PAGE_ROWS:
            last = len(columns) - len(widths(reversed(columns[start:])))
            skipped = [mark for marks in columns[start:last] for mark in marks]
            for mark in skipped:
                lines.update(mark.after)
            result[-1] = result[-1]._replace(hidden_ops=result[-1].hidden_ops + len({mark.op for mark in skipped}))
            start = last
        sizes = widths(itertools.islice(columns, start, None))
        result.append(_fold(layout, columns[start : start + len(sizes)], start, sizes, lines))
        start, height = start + len(sizes), height + len(result[-1].labels) + len(result[-1].lanes) + _MARGIN_ROWS
    return result


def _fitting(widths: Iterable[float], room: float) -> Iterator[float]:
    """The first widths that fit the room together, and always one."""
    for number, width in enumerate(widths):
        room -= width
        if number and room < 0:
            return
        yield width


def _fold(layout: Layout, columns: Sequence[list[Mark]], start: int, widths: list[float], lines: Lines) -> Fold:
    """The fold of some columns. Brings `lines` past them."""
    stop = start + len(columns)
    starts = {row: "|0⟩" for row, column in layout.fresh.items() if start <= column < stop}
    lines.update(dict.fromkeys(starts, "quantum"))
    starts |= dict.fromkeys(() if start else layout.inputs, "in")
    used = {row for marks in columns for mark in marks for row in mark.after}
    present = used | {row for row, line in lines.items() if line}
    rows = _shown(present, used)
    places = {row: place for place, row in enumerate(rows) if row != _GAP}
    result = []
    for marks, width in zip(columns, widths, strict=True):
        before = {place: lines.get(row) for row, place in places.items()}
        for mark in marks:
            lines.update(mark.after)
        visible = [_renumbered(mark, rows, places) for mark in marks if not places.keys().isdisjoint(mark.after)]
        result.append(Column(visible, width, before, {place: lines.get(row) for row, place in places.items()}))
    ends = (
        dict.fromkeys(layout.outputs, "out") if stop >= len(layout.columns) else {r: "»" for r in rows if lines.get(r)}
    )
    labels: list[Label] = []
    for row in rows:
        party, wire = (labels[-1].party, "") if row == _GAP else layout.rows[row]
        labels.append(Label(party, layout.name(wire), starts.get(row, ""), ends.get(row, "")))
    hidden = {mark.op for marks in columns for mark in marks} - {mark.op for column in result for mark in column.marks}
    return Fold(labels, result, len(present) - len(places), len(hidden))


def _shown(present: set[int], used: set[int]) -> list[int]:
    """Of too many rows the idle ones go first, and then those in the middle."""
    rows = sorted(used if len(present) > _FOLD_ROWS and used else present)
    half = _FOLD_ROWS // 2 - 2
    return rows if len(rows) <= _FOLD_ROWS else [*rows[:half], _GAP, *rows[-half:]]


def _renumbered(mark: Mark, rows: list[int], places: dict[int, int]) -> Mark:
    """A mark on a fold's rows. Its line reaches as far as the gap if a part of it is left out."""
    targets, controls = (tuple(places[row] for row in some if row in places) for some in (mark.targets, mark.controls))
    ends = [places[row] if row in places else rows.index(_GAP) for row in (*mark.span[:1], *mark.span[-1:])]
    return mark._replace(targets=targets, controls=controls, span=range(ends[0], ends[1] + 1) if ends else mark.span)
