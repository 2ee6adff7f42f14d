"""A picture of a Hopfield memory's grid as it is updated."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from qneuron.quantum.linalg import Array
from qneuron.viz.figures import COLOURS, GREY, INK, new_figure, plain

_SHADES = LinearSegmentedColormap.from_list("cells", ["white", INK])
_ACROSS = 8
_INCHES = 1.5
_NUMBERED = 5  # The width up to which a grid's cells have room for their probabilities.


class Panel(NamedTuple):
    """Each cell's probability of being 1 after some updates, and the cell to mark as just updated."""

    after: int
    grid: Array
    cell: int | None


def recall_figure(panels: Sequence[Panel], recalled: Mapping[str, Array]) -> Figure:
    """The panels in rows. Under each is the probability of the pattern that the recall comes nearest to."""
    rows = math.ceil(len(panels) / _ACROSS)
    columns, (height, width) = math.ceil(len(panels) / rows), panels[0].grid.shape
    tall = _INCHES * min(max(height / width, 0.3), 2)
    figure = new_figure(_INCHES * columns + 1, (tall + 0.55) * rows + 0.1)
    name = max(recalled, key=lambda name: recalled[name][-1], default=None)
    for index, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, index)
        image = _draw(axes, panel)
        if name is not None and recalled[name].any():
            axes.set_xlabel(f"pattern {plain(name[:8])}: {recalled[name][panel.after]:.4g}", fontsize=9, color=INK)
    bar = figure.colorbar(image, ax=figure.axes, ticks=[0, 0.5, 1], shrink=0.7, aspect=12 * rows, pad=0.02)
    bar.set_label("probability of 1", fontsize=9)
    return figure


def _draw(axes: Axes, panel: Panel) -> AxesImage:
    grid = panel.grid
    image = axes.imshow(grid, _SHADES, vmin=0, vmax=1, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_color(GREY)
    axes.set_title(f"update {panel.after:,}" if panel.after else "cue", fontsize=10, color=INK)
    for cell, probability in enumerate(grid.flat if max(grid.shape) <= _NUMBERED else ()):
        if 0.005 < probability < 0.995:
            text = f"{probability:.2f}".removeprefix("0") if panel.after else "+"
            row, column = divmod(cell, grid.shape[1])
            colour = "white" if probability > 0.45 else INK
            axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
    if panel.cell is not None:
        row, column = divmod(panel.cell, grid.shape[1])
        corner = column - 0.5, row - 0.5
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, color=COLOURS[1], linewidth=2, clip_on=False, zorder=3))
    return image
