"""`draw`: a picture of a network. This file draws the circuit, and `graph.py` the graph of neurons."""

import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.figure import Figure

from qneuron.network.network import Network
from qneuron.spec import checked
from qneuron.tasks.subjects import Subject, task_of
from qneuron.viz.canvas import Canvas, Position, text_width, tint
from qneuron.viz.figures import COLOURS, GREY, INK, PALE
from qneuron.viz.graph import graph_figure, is_layered
from qneuron.viz.layout import Column, DiagramLayout, Fold, Mark, folds

DrawingKind = Literal["auto", "circuit", "graph"]

# Lengths are in inches.
_FOLD_WIDTH, _ROW_HEIGHT, _BOX_HEIGHT, _MARGIN, _COLUMN_GAP, _BEND = 9.5, 0.42, 0.29, 0.12, 0.16, 0.1
_LANE_NAME, _LANE_GAP = 0.2, 0.14
_BLUE, _ORANGE, _GREEN, _PURPLE, _RED, _GOLD = COLOURS
_EDGES = {"trainable": _BLUE, "noise": _RED, "state": _GREEN, "accept": _PURPLE, "slot": _GOLD}
_SMALL = {"not": 0.22, "dot": 0.14, "swap": 0.14, "move": 0.14, "measure": 0.34}
_LANES = (_GOLD, _BLUE, _GREEN, _PURPLE, _ORANGE)


def draw(subject: Subject, kind: DrawingKind = "auto") -> Figure:
    """A network's circuit, or its graph of neurons. "auto" is the graph if the network is nothing but neurons.

    In a circuit each party has a lane, a classical wire is doubled, and trainable ops are blue. A large network is
    folded, and its middle is left out with a note of how much.

    >>> figure = draw("teleport")  # Then figure.savefig("teleport.pdf").
    """
    network = task_of(subject).network
    kind = checked("kind", kind, DrawingKind)
    as_graph = kind == "graph" or (kind == "auto" and is_layered(network))
    return graph_figure(network) if as_graph else _circuit_figure(network)


def _circuit_figure(network: Network) -> Figure:
    """The circuit in folds, one below another."""
    canvas, parts = Canvas(), folds(DiagramLayout(network), _FOLD_WIDTH, _width)
    labels = [label for fold in parts for label in fold.labels]
    names = max(text_width(label.wire) for label in labels)
    left = 2 * _MARGIN + names + 0.42
    right = left + max(sum(column.width for column in fold.columns) for fold in parts) + 2 * _BEND
    notes = [text_width(fold.note) + 2 * _MARGIN for fold in parts if fold.note]
    width = max(right + 0.38 + _MARGIN, *notes, *(text_width(label.party[:20]) + 0.6 for label in labels))
    tints = dict(zip(dict.fromkeys(party for fold in parts for party, _ in fold.lanes), itertools.cycle(_LANES)))
    top = _MARGIN
    for fold in parts:
        drawing = _FoldDrawing(canvas, fold, top)
        drawing.lanes(width, tints)
        drawing.wires(left, right)
        top = drawing.bottom + 0.25
        if fold.note:
            canvas.text((width / 2, top), fold.note, colour=GREY, style="italic")
            top += 0.3
    return canvas.figure(width, top - 0.25 + _MARGIN + (0.1 if parts[-1].note else 0))


def _width(mark: Mark) -> float:
    return _SMALL.get(mark.shape, max(text_width(mark.label) + 0.16, _BOX_HEIGHT)) + _COLUMN_GAP


class _FoldDrawing:
    """One fold, from the height `top` down."""

    def __init__(self, canvas: Canvas, fold: Fold, top: float) -> None:
        self._canvas, self._fold = canvas, fold
        heads = {rows.start for _, rows in fold.lanes}
        steps = [_ROW_HEIGHT] * len(fold.labels)
        for row in heads:
            steps[row] += _LANE_NAME + _LANE_GAP if row else _LANE_NAME
        self._y: list[float] = (top - _ROW_HEIGHT / 2 + np.cumsum(steps)).tolist()
        self.bottom = self._y[-1] + _ROW_HEIGHT / 2

    def lanes(self, width: float, tints: dict[str, str]) -> None:
        """A band for each party."""
        for party, rows in self._fold.lanes:
            top, bottom = self._y[rows[0]] - _ROW_HEIGHT / 2 - _LANE_NAME, self._y[rows[-1]] + _ROW_HEIGHT / 2 + 0.04
            size = width - 2 * _MARGIN, bottom - top
            self._canvas.box((width / 2, (top + bottom) / 2), size, tint(tints[party], 0.08), "none", 0.08, level=0)
            self._canvas.text((2 * _MARGIN, top + 0.14), party, "left", tints[party], weight="bold")

    def wires(self, left: float, right: float) -> None:
        """Every row with its names, and the marks on them."""
        columns, canvas = self._fold.columns, self._canvas
        edges = left + _BEND + np.cumsum([0, *(column.width for column in columns)])
        middles: list[float] = ((edges[1:] + edges[:-1]) / 2).tolist()
        for row, (label, y) in enumerate(zip(self._fold.labels, self._y, strict=True)):
            canvas.text((2 * _MARGIN, y), label.wire or "⋮", "left")
            canvas.text((left - 0.07, y), self._fold.start_of(row), "right", GREY)
            canvas.text((right + 0.07, y), label.end, "left", GREY)
            self._row(row, [left, *middles, right])
            if not label.wire:  # A band cuts the lines that run into the rows left out.
                canvas.box(((left + right) / 2, y), (right - left, 0.22), PALE, "none")
        for column, x in zip(columns, middles, strict=True):
            for mark in column.marks:
                self._mark(mark, column, x)

    def _row(self, row: int, stops: list[float]) -> None:
        """A row's line, which changes at the middles of columns. It leaves room for the bends of a move."""
        columns, y = self._fold.columns, self._y[row]
        lines = [columns[0].before.get(row), *(column.after.get(row) for column in columns)]
        moves = [any(mark.shape == "move" and row in mark.targets for mark in column.marks) for column in columns]
        bends = [0, *(_BEND if move else 0 for move in moves), 0]
        for line, group in itertools.groupby(range(len(lines)), lines.__getitem__):
            numbers = list(group)
            first, last = numbers[0], numbers[-1] + 1
            if line:
                self._wire([(stops[first] + bends[first], y), (stops[last] - bends[last], y)], line == "classical")
            elif not first and last < len(lines):  # A faint line leads from its name to where it starts.
                self._canvas.line([(stops[0], y), (stops[last], y)], tint(GREY, 0.3), 0.5)

    def _wire(self, points: Sequence[Position], doubled: bool, level: int = 1) -> None:
        self._canvas.line(points, width=3.4 if doubled else 1.1, level=level)
        if doubled:
            self._canvas.line(points, "white", 1.6, level + 1)

    def _mark(self, mark: Mark, column: Column, x: float) -> None:
        canvas, y = self._canvas, self._y
        if mark.shape == "move":
            self._move(mark, column, x)
            return
        if len(mark.span) > 1:
            self._wire([(x, y[mark.span[0]]), (x, y[mark.span[-1]])], mark.doubled, level=3)
        for row in mark.controls + mark.targets if mark.shape == "dot" else mark.controls:
            canvas.box((x, y[row]), (0.096, 0.096), INK, INK, radius=0.005 if mark.selects else 0.048)
        if mark.shape in ("not", "swap", "measure"):
            for row in mark.targets:
                _GLYPHS[mark.shape](canvas, x, y[row])
        elif mark.shape != "dot":
            edge = _EDGES.get(mark.shape, INK)
            fill = "white" if edge == INK else tint(edge, 0.16)
            for box in mark.boxes:
                centre = x, (y[box[0]] + y[box[-1]]) / 2
                canvas.box(centre, (_width(mark) - _COLUMN_GAP, y[box[-1]] - y[box[0]] + _BOX_HEIGHT), fill, edge)
                canvas.text(centre, mark.label)

    def _move(self, mark: Mark, column: Column, x: float) -> None:
        """A wire bends out of its lane and into another, with an arrow just before it arrives."""
        start, end = mark.span[0], mark.span[-1]
        if not column.before.get(start) and (start in mark.targets or column.before.get(end)):
            start, end = end, start
        y0, y1 = self._y[start], self._y[end]
        way, arc = np.sign(y1 - y0), np.linspace(0, np.pi / 2, 7)
        out = np.c_[x - _BEND + _BEND * np.sin(arc), y0 + way * _BEND * (1 - np.cos(arc))]
        into = np.c_[x + _BEND - _BEND * np.cos(arc), y1 - way * _BEND * (1 - np.sin(arc))]
        self._wire([(x - _BEND - 0.01, y0), *out, *into, (x + _BEND + 0.01, y1)], mark.doubled, level=3)
        tip = y1 - way * 0.15
        self._canvas.line([(x - 0.06, tip - way * 0.09), (x, tip), (x + 0.06, tip - way * 0.09)], width=1.4, level=6)


def _not(canvas: Canvas, x: float, y: float) -> None:
    canvas.disc((x, y), 0.105, "white")
    canvas.line([(x - 0.105, y), (x + 0.105, y)], level=6)
    canvas.line([(x, y - 0.105), (x, y + 0.105)], level=6)


def _swap(canvas: Canvas, x: float, y: float) -> None:
    for slant in (-0.06, 0.06):
        canvas.line([(x - 0.06, y - slant), (x + 0.06, y + slant)], width=1.5, level=6)


def _meter(canvas: Canvas, x: float, y: float) -> None:
    canvas.box((x, y), (_SMALL["measure"], _BOX_HEIGHT), "white", INK)
    arc = np.linspace(0.15, np.pi - 0.15, 12)
    canvas.line([*np.c_[x + 0.115 * np.cos(arc), y + 0.08 - 0.115 * np.sin(arc)]], level=6)
    canvas.line([(x, y + 0.08), (x + 0.085, y - 0.09)], level=6)


_GLYPHS = {"not": _not, "swap": _swap, "measure": _meter}
