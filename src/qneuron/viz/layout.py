"""Where each op stands in a circuit diagram. Text and pictures both draw from this.

Each party has a lane, with a row for every wire that it ever holds. A wire that is sent moves to its row in the other
lane, and a wire that is no output ends at its last op.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from qneuron.errors import listed
from qneuron.network.channels import Send
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.viz.symbols import Shape, Symbol, shortened, symbol

Line = Literal["quantum", "classical"] | None
Lines = dict[int, Line]
"""What each row carries, if anything."""


class Row(NamedTuple):
    """A wire while one party holds it. The party is "" in a network that has none."""

    party: str
    wire: str


class Mark(NamedTuple):
    """A symbol on some rows. A move's targets are the row that it leaves and the one that it reaches."""

    shape: Shape
    label: str
    targets: tuple[int, ...]
    controls: tuple[int, ...]
    span: range
    """The rows over which a line joins its parts; empty if it acts on each row by itself."""
    doubled: bool
    """Whether that line is classical."""
    after: Lines
    op: int
    """The place of its op in the network."""
    selects: bool = False

    @property
    def boxes(self) -> list[range]:
        """The runs of neighbouring targets, each of which is drawn as one box."""
        runs: list[range] = []
        for row in sorted(self.targets):
            start = runs.pop().start if self.span and runs and runs[-1].stop == row else row
            runs.append(range(start, row + 1))
        return runs


class Layout:
    """A network's rows, and its marks column by column. Each mark is as far left as it can go without crossing one."""

    def __init__(self, network: Network) -> None:
        self.network, self.rows = network, _rows(network)
        self._numbers = {row: number for number, row in enumerate(self.rows)}
        self._now = {wire: self._numbers[Row((network.graph.holder(wire) or ""), wire)] for wire in network.wires}
        self.inputs = {self._now[wire] for wire in network.inputs}
        self.fresh: dict[int, int] = {}
        """The column in which each row that starts in |0⟩ is first used."""
        self.columns: list[list[Mark]] = []
        self._lines: Lines = dict.fromkeys(self.inputs, "quantum")
        self._free = np.zeros(len(self.rows), int)
        self._last: dict[int, Mark] = {}
        for number, op in enumerate(network.ops):
            for mark in self._marks(number, op):
                self._place(mark)
        self.outputs = {self._now[wire] for wire in network.outputs}
        for row in self._last.keys() - self.outputs:
            self._last[row].after[row] = None

    def name(self, wire: str) -> str:
        """What a wire is called in the margin, with its dimension unless it is a qubit."""
        dim = self.network.wires.get(wire, 2)
        return shortened(wire) + f" (d={dim})" * (dim != 2)

    def _marks(self, number: int, op: Op) -> Iterator[Mark]:
        classical = {wire for wire in op.touched if self._lines.get(self._now[wire]) == "classical"}
        if not isinstance(op, Send):
            yield self._mark(number, symbol(op, classical), classical)
            return
        if op.channel == "classical" and (unread := tuple(wire for wire in op.wires if wire not in classical)):
            yield self._mark(number, Symbol("measure", "M", unread, joined=False), classical)
        trips = [(self._now[wire], self._numbers[Row(op.to, wire)]) for wire in op.wires]
        for start, end in sorted(trips, key=lambda trip: -trip[0] if trip[0] < trip[1] else trip[0]):
            if start != end:  # The wire nearest the other lane goes first, so that none crosses another.
                line, self._now[self.rows[end].wire] = self._lines.get(start, "quantum"), end
                span = range(min(start, end), max(start, end) + 1)
                yield Mark("move", "", (start, end), (), span, line == "classical", {start: None, end: line}, number)

    def _mark(self, number: int, sign: Symbol, classical: set[str]) -> Mark:
        targets, controls = (tuple(self._now[wire] for wire in wires) for wires in (sign.targets, sign.controls))
        rows, label = targets + controls, sign.label
        if sign.ordered and list(targets) != sorted(targets):
            label += f" on {shortened(listed(sign.targets))}"
        doubled = bool(controls) and classical.issuperset(sign.controls)
        flips = sign.label in ("X", "SWAP") and sign.shape != "trainable" and len(classical) == len(rows)
        keeps_bits = flips or (sign.shape == "noise" and not sign.joined)
        after: Lines = {row: self._lines.get(row) or "quantum" for row in rows}
        if not keeps_bits:
            after |= dict.fromkeys(targets, "classical" if sign.shape in ("measure", "keep") else "quantum")
        span = range(min(rows), max(rows) + 1) if sign.joined else range(0)
        return Mark(sign.shape, label, targets, controls, span, doubled, after, number, sign.selects)

    def _place(self, mark: Mark) -> None:
        crossed = slice(mark.span.start, mark.span.stop) if mark.span else list(mark.targets)
        column = int(self._free[crossed].max())
        self._free[crossed] = column + 1
        if column == len(self.columns):
            self.columns.append([])
        self.columns[column].append(mark)
        entering = () if mark.shape == "state" else mark.targets[:1] if mark.shape == "move" else mark.after
        self.fresh |= {row: column for row in entering if row not in self._lines}
        self._lines.update(mark.after)
        self._last |= dict.fromkeys(mark.after, mark)


def _rows(network: Network) -> list[Row]:
    """From top to bottom: party by party, and within a lane in order of appearance."""
    rows = {Row((network.graph.holder(wire) or ""), wire) for wire in network.wires}
    rows |= {Row(op.to, wire) for op in network.ops if isinstance(op, Send) for wire in op.wires}
    lanes, wires = (
        {name: place for place, name in enumerate(names)} for names in (network.parties or [""], network.wires)
    )
    return sorted(rows, key=lambda row: (lanes[row.party], wires[row.wire]))
