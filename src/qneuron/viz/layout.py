"""Where each op stands in a circuit diagram, and how that is folded to fit a page. Text and pictures draw from this.

Each party has a lane, with a row for every wire that it ever holds. A wire that is sent moves to its row in the other
lane, and a wire that is no output ends at its last op.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from qneuron.errors import counted, listed
from qneuron.network.channels import Send
from qneuron.network.instruments import Instrument
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.viz.symbols import Glyph, OpSymbol, conditioned, shortened, symbol

Line = Literal["quantum", "classical"] | None
Lines = dict[int, Line]
"""What each row carries, if anything."""

_FOLD_ROWS, _PAGE_ROWS = 28, 64
_MARGIN_ROWS = 2  # What the space between two folds counts for.
_GAP = -1


class WireRow(NamedTuple):
    """A wire while one party holds it. The party is "" in a network that has none."""

    party: str
    wire: str


class Mark(NamedTuple):
    """A symbol on some rows. A move's targets are the row that it leaves and the one that it reaches."""

    shape: Glyph
    label: str
    targets: tuple[int, ...]
    controls: tuple[int, ...]
    span: range
    """The rows over which a line joins its parts; empty if it acts on each row by itself."""
    doubled: bool
    """Whether that line is classical."""
    after: Lines
    op: int
    """The index of its op in the network."""
    starts: tuple[int, ...] = ()
    """The rows whose line may begin at it."""
    selects: bool = False

    @property
    def boxes(self) -> list[range]:
        """The runs of neighbouring targets, each of which is drawn as one box."""
        runs: list[range] = []
        for row in sorted(self.targets):
            start = runs.pop().start if self.span and runs and runs[-1].stop == row else row
            runs.append(range(start, row + 1))
        return runs


class DiagramLayout:
    """A view of the wire graph as rows, and marks column by column. Each mark is as far left as it can go."""

    def __init__(self, network: Network) -> None:
        self.network, self._graph, self.rows = network, network.graph, _rows(network)
        self._numbers = {row: number for number, row in enumerate(self.rows)}
        self.inputs = {self._row(wire, 0) for wire in network.inputs}
        self.outputs = {self._row(wire, len(network.ops)) for wire in network.outputs}
        self.fresh: dict[int, int] = {}
        """The column in which each row that starts in |0⟩ is first used."""
        self.columns: list[list[Mark]] = []
        self._free = np.zeros(len(self.rows), int)
        self._last: dict[int, Mark] = {}
        for number, op in enumerate(network.ops):
            for mark in self._messages(number, op) if isinstance(op, Send) else [self._op_mark(number, op)]:
                self._add(mark)
        for row in self._last.keys() - self.outputs:
            self._last[row].after[row] = None

    def name(self, wire: str) -> str:
        """What a wire is called in the margin, with its dimension unless it is a qubit."""
        dim = self.network.wires.get(wire, 2)
        return shortened(wire) if dim == 2 else f"{shortened(wire)} (d={dim})"

    def _row(self, wire: str, op: int) -> int:
        """A wire's row just before the op with this index."""
        return self._numbers[WireRow(self._graph.holder(wire, op) or "", wire)]

    def _line(self, wire: str, op: int) -> Line:
        """What a wire carries just before the op with this index."""
        return "classical" if self._graph.is_classical(wire, self._graph.time_of(op)) else "quantum"

    def _op_mark(self, number: int, op: Op) -> Mark:
        drawn = symbol(op, {wire for wire in op.touched if self._line(wire, number) == "classical"})
        # A state and the outputs of an instrument start at their box. Any other fresh wire comes to it as |0⟩.
        made: Sequence[str] = ()
        if drawn.shape == "state":
            made = op.touched
        elif isinstance(op, Instrument):
            made = op.needs_fresh
        return self._mark(number, conditioned(drawn, op, self.network.wires), made)

    def _messages(self, number: int, op: Send) -> Iterator[Mark]:
        unread = tuple(wire for wire in op.wires if self._line(wire, number) == "quantum")
        if op.channel == "classical" and unread:
            meter = OpSymbol("measure", "M", unread, joined=False)
            yield self._mark(number, conditioned(meter, op, self.network.wires))
        for wire, copy in zip(op.wires, op.copy or (), strict=False):
            drawn = conditioned(OpSymbol("gate", "copy", (copy,), (wire,)), op, self.network.wires)
            yield self._mark(number, drawn, made=[copy], sent=[copy])._replace(doubled=True)
        trips = [(self._row(wire, number), self._row(wire, number + 1), wire) for wire in op.wires]
        for start, end, wire in sorted(trips, key=lambda trip: -trip[0] if trip[0] < trip[1] else trip[0]):
            if start != end:  # The wire nearest the other lane goes first, so that none crosses another.
                line, span = self._line(wire, number + 1), range(min(start, end), max(start, end) + 1)
                after: Lines = {start: None, end: line}
                yield Mark("move", "", (start, end), (), span, line == "classical", after, number, starts=(end,))

    def _mark(self, number: int, drawn: OpSymbol, made: Sequence[str] = (), sent: Sequence[str] = ()) -> Mark:
        rows = {
            wire: self._row(wire, number + 1 if wire in sent else number) for wire in drawn.targets + drawn.controls
        }
        targets, controls = (tuple(rows[wire] for wire in wires) for wires in (drawn.targets, drawn.controls))
        label = drawn.label
        if drawn.ordered and list(targets) != sorted(targets):
            label += f" on {shortened(listed(drawn.targets))}"
        doubled = bool(controls) and all(self._line(wire, number) == "classical" for wire in drawn.controls)
        after = {row: self._line(wire, number + 1) for wire, row in rows.items()}
        span = range(min(after), max(after) + 1) if drawn.joined else range(0)
        starts = tuple(rows[wire] for wire in made)
        return Mark(drawn.shape, label, targets, controls, span, doubled, after, number, starts, drawn.selects)

    def _add(self, mark: Mark) -> None:
        crossed = slice(mark.span.start, mark.span.stop) if mark.span else list(mark.targets)
        column = int(self._free[crossed].max())
        self._free[crossed] = column + 1
        if column == len(self.columns):
            self.columns.append([])
        self.columns[column].append(mark)
        for row in mark.after.keys() - mark.starts:
            if row not in self._last and row not in self.inputs:
                self.fresh[row] = column
        self._last |= dict.fromkeys(mark.after, mark)


def _rows(network: Network) -> list[WireRow]:
    """From top to bottom: party by party, and within a lane in order of appearance."""
    handovers = network.graph.handovers
    rows = {WireRow(party, wire) for wire in network.wires for _, party in handovers.get(wire, [(0, "")])}
    lanes = {party: index for index, party in enumerate(network.parties or [""])}
    wires = {wire: index for index, wire in enumerate(network.wires)}
    return sorted(rows, key=lambda row: (lanes[row.party], wires[row.wire]))


class RowLabel(NamedTuple):
    """What is written beside a row. The row that stands for those left out has no wire."""

    party: str
    wire: str
    start: str
    """Either "in" or "|0⟩", if the wire starts at the left of this fold."""
    end: str
    """Either "out", or "»" if it goes on in the next fold."""


class Column(NamedTuple):
    """Marks that stand above one another, and the lines that come to them and leave them."""

    marks: list[Mark]
    width: float
    before: Lines
    after: Lines


class Fold(NamedTuple):
    """One page-wide strip of a long diagram: some columns, on the rows that they need, counted from its top."""

    labels: list[RowLabel]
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
        return f"not shown: {' and '.join(counts)}" if counts else ""

    def start_of(self, row: int) -> str:
        """What stands at the left end of a row."""
        return self.labels[row].start or ("»" if self.columns[0].before.get(row) else "")

    @property
    def lanes(self) -> list[tuple[str, range]]:
        """Each party with its rows; none in a network without parties."""
        groups = itertools.groupby(range(len(self.labels)), lambda row: self.labels[row].party)
        lanes = [(party, list(rows)) for party, rows in groups]
        return [(shortened(party), range(rows[0], rows[-1] + 1)) for party, rows in lanes if party]


def folds(layout: DiagramLayout, room: float, measure: Callable[[Mark], float]) -> list[Fold]:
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


def _fold(layout: DiagramLayout, columns: Sequence[list[Mark]], start: int, widths: list[float], lines: Lines) -> Fold:
    """The fold of some columns. `lines` is updated to what each row carries after them."""
    stop = start + len(columns)
    starts = {row: "|0⟩" for row, column in layout.fresh.items() if start <= column < stop}
    lines.update(dict.fromkeys(starts, "quantum"))
    if start == 0:
        starts |= dict.fromkeys(layout.inputs, "in")
    used = {row for marks in columns for mark in marks for row in mark.after}
    present = used | {row for row, line in lines.items() if line}
    rows = _shown(present, used)
    indices = {row: index for index, row in enumerate(rows) if row != _GAP}
    result = []
    for marks, width in zip(columns, widths, strict=True):
        before = {index: lines.get(row) for row, index in indices.items()}
        for mark in marks:
            lines.update(mark.after)
        visible = [_renumbered(mark, rows, indices) for mark in marks if not indices.keys().isdisjoint(mark.after)]
        result.append(Column(visible, width, before, {index: lines.get(row) for row, index in indices.items()}))
    if stop >= len(layout.columns):
        ends = dict.fromkeys(layout.outputs, "out")
    else:
        ends = {row: "»" for row in rows if lines.get(row)}
    labels: list[RowLabel] = []
    for row in rows:
        party, wire = (labels[-1].party, "") if row == _GAP else layout.rows[row]
        labels.append(RowLabel(party, layout.name(wire), starts.get(row, ""), ends.get(row, "")))
    hidden = {mark.op for marks in columns for mark in marks} - {mark.op for column in result for mark in column.marks}
    return Fold(labels, result, len(present) - len(indices), len(hidden))


def _shown(present: set[int], used: set[int]) -> list[int]:
    """The rows to draw. If there are too many, the idle ones are left out, and then those in the middle."""
    rows = sorted(used if len(present) > _FOLD_ROWS and used else present)
    half = _FOLD_ROWS // 2 - 2
    return rows if len(rows) <= _FOLD_ROWS else [*rows[:half], _GAP, *rows[-half:]]


def _renumbered(mark: Mark, rows: list[int], indices: dict[int, int]) -> Mark:
    """A mark on a fold's rows. Its line reaches as far as the gap if a part of it is left out."""
    targets = tuple(indices[row] for row in mark.targets if row in indices)
    controls = tuple(indices[row] for row in mark.controls if row in indices)
    ends = [indices[row] if row in indices else rows.index(_GAP) for row in (*mark.span[:1], *mark.span[-1:])]
    return mark._replace(targets=targets, controls=controls, span=range(ends[0], ends[1] + 1) if ends else mark.span)
