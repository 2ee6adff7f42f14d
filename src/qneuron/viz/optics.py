"""A drawing of optics: paths from left to right, with each part where light meets it."""

import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from qneuron.errors import counted, listed
from qneuron.photonics.compile import to_optics
from qneuron.photonics.layout import Layout
from qneuron.photonics.parts import Kind, Part
from qneuron.quantum.labels import basis_label
from qneuron.quantum.linalg import Array
from qneuron.tasks.subjects import Subject
from qneuron.viz.figures import COLOURS, GREY, INK, PALE, new_figure, plain
from qneuron.viz.symbols import shortened

_STYLES: dict[Kind, tuple[str, str]] = {
    "splitter": ("o", COLOURS[0]),
    "coupler": ("o", GREY),
    "polarising splitter": ("D", COLOURS[3]),
    "phase shifter": ("s", COLOURS[1]),
    "retarder": ("d", COLOURS[2]),
    "rotator": ("h", COLOURS[5]),
    "half-wave plate": ("X", COLOURS[4]),
}
_COLUMN, _ROW = 0.36, 0.5  # Inches, at full size.
_WIDEST, _TALLEST = 24.0, 16.0


def draw_optics(layout: Layout | Subject) -> Figure:
    """The parts on their paths, with the settings in radians if there is room, and the states that enter and leave.

    `layout` is what `to_optics` gives. A model, a fit or a file is drawn as its mesh.

    >>> import qneuron as qn
    >>> figure = draw_optics(qn.Network(["q"], ["q"], [qn.Gate(["q"], "h")]))
    """
    if not isinstance(layout, Layout):
        layout = to_optics(layout)
    columns = _columns(layout)
    length = int(columns.max()) + 1
    scale = min(1.0, _WIDEST / (_COLUMN * length))
    pitch = min(_ROW * max(scale, 0.3), _TALLEST / layout.paths)
    figure = new_figure(max(_COLUMN * scale * length + 2.4, 7.0), pitch * (layout.paths + 1) + 1.2)
    axes = figure.subplots()
    axes.set(xlim=(-1, length), ylim=(layout.paths - 0.4, -0.7), xticks=[])
    axes.spines[:].set_visible(False)
    size = min(scale, pitch / _ROW)
    _draw_paths(axes, layout, columns, length, size)
    _draw_parts(axes, layout.parts, columns, size)
    if layout.polarised and scale > 0.3:
        _draw_stages(axes, layout.parts, columns)
    _draw_ports(axes, layout, min(9.0, 55 * pitch))
    legend = figure.legend(loc="outside lower center", ncols=7, frameon=False, fontsize=9, handletextpad=0.1)
    for handle in legend.legend_handles:
        handle.set(sizes=[50])  # type: ignore[union-attr]
    figure.suptitle(
        f"{layout.optics.capitalize()}: {counted(len(layout.parts), 'part')} on {counted(layout.paths, 'path')}",
        color=INK,
    )
    return figure


def _columns(layout: Layout) -> Array:
    """Each part's column: the first that is free on every path that it spans, after all earlier stages."""
    free, columns = [0] * layout.paths, []
    for _, parts in itertools.groupby(layout.parts, lambda part: part.stage):
        free = [max(free)] * layout.paths
        for part in parts:
            span = range(min(part.paths), max(part.paths) + 1)
            column = max(free[path] for path in span)
            if not layout.polarised and len(span) > 1:
                column |= 1  # Splitters keep to odd columns, so that a mesh stays a rectangle.
            columns.append(column)
            free[span.start : span.stop] = [column + 1] * len(span)
    return np.array(columns)


def _draw_paths(axes: Axes, layout: Layout, columns: Array, length: int, size: float) -> None:
    """A path is dotted until light can reach it."""
    starts = dict.fromkeys(map(layout.path_of, layout.entries.tolist()), -1)
    for part, column in zip(layout.parts, columns, strict=True):
        if not starts.keys().isdisjoint(part.paths):
            starts = dict.fromkeys(part.paths, column) | starts
    width = max(size, 0.3)
    axes.hlines(range(layout.paths), -1, length, GREY, "dotted", linewidth=width, zorder=1)
    axes.hlines(list(starts), list(starts.values()), length, INK, linewidth=width, zorder=1)


def _draw_parts(axes: Axes, parts: Sequence[Part], columns: Array, size: float) -> None:
    for kind, (marker, colour) in _STYLES.items():
        placed = [(part, column) for part, column in zip(parts, columns, strict=True) if part.kind == kind]
        points = [[(column, path) for path in part.paths] for part, column in placed]
        if not points:
            continue
        x, y = np.concatenate(points).T
        axes.scatter(x, y, max(80 * size**2, 2), colour, marker=marker, lw=0, label=kind, zorder=3)
        if len(points[0]) == 2:
            axes.add_collection(LineCollection(points, colors=colour, linewidths=max(2.5 * size, 0.5), zorder=2))
    for part, column in zip(parts, columns, strict=True):
        if part.adjustable and size > 0.65:
            position = column, min(part.paths) - 0.2
            axes.text(*position, f"{part.angle:.2f}", ha="center", size=7.5 * size, color=INK, in_layout=False)


def _draw_stages(axes: Axes, parts: Sequence[Part], columns: Array) -> None:
    stages = itertools.groupby(zip(parts, columns, strict=True), lambda pair: pair[0].stage)
    for number, (stage, members) in enumerate(stages):
        span = [column for _, column in members]
        if number % 2 == 0:
            axes.axvspan(min(span) - 0.5, max(span) + 0.5, color=PALE, zorder=0)
        name = _short(stage).replace("output phases", "phases")
        axes.text((min(span) + max(span)) / 2, -0.75, name, ha="center", va="bottom", size=9, color=INK)


def _draw_ports(axes: Axes, layout: Layout, font: float) -> None:
    """Label each path with the basis states that enter by it, and those that its detectors read."""
    network = layout.network
    sides = [(axes, "in", network.inputs, layout.entries[:, None])]
    sides.append((axes.secondary_yaxis("right"), "out", network.outputs, layout.exits))  # type: ignore[arg-type]
    for side, way, wires, modes in sides:
        labels: list[list[str]] = [[] for _ in range(layout.paths)]
        for mode, state in sorted((mode, state) for state, row in enumerate(modes) for mode in row):
            ket = f"|{basis_label(state, network.dims_of(wires))}⟩" if wires else "photon"
            text = ket if way == "in" or layout.kept[mode] else "reject"
            labels[layout.path_of(mode)].append(f"{'HV'[mode % 2]} {text}" if layout.polarised else text)
        side.set_yticks(range(layout.paths), ["  ".join(label) for label in labels])
        side.set_ylabel(f"{way}: {listed(map(_short, wires))}" if wires else way, color=INK)
        side.tick_params(length=0, labelsize=font, colors=INK)
        side.spines[:].set_visible(False)


def _short(name: str) -> str:
    return plain(shortened(name, 16))
