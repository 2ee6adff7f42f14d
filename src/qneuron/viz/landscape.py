"""A cost landscape as a surface and as a contour map, with its path of descent."""

import textwrap
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qneuron.errors import QneuronError
from qneuron.files import PathLike
from qneuron.landscapes.landscape import Landscape
from qneuron.quantum.linalg import Array
from qneuron.spec import checked
from qneuron.viz.figures import INK, new_figure, plain, save_figure

View = Literal["both", "surface", "contour"]

_SHADES, _PATH = "viridis", "#e5233d"
_FLAT = 1e-13  # Costs that differ by less than this fraction are drawn as level, since that is rounding.


def plot_landscape(landscape: Landscape, path: PathLike | None = None, *, view: View = "both") -> Figure:
    """Draw a landscape, with the path in red from a ring to a star. Given a `path`, save it as PNG, SVG or PDF.

    >>> from qneuron import landscape
    >>> len(plot_landscape(landscape("projector", points=9), view="surface").axes)
    1
    """
    if not isinstance(landscape, Landscape):
        raise QneuronError(f"plot_landscape takes what landscape gives, not {landscape!r:.60}.")
    views = ["surface", "contour"] if checked("view", view, View) == "both" else [view]
    figure = new_figure(5.6 * len(views), 4.6)
    finite = landscape.costs[np.isfinite(landscape.costs)]
    low, high = float(finite.min()), float(finite.max())
    size = max(abs(low), abs(high), landscape.scale)
    span = (low, high) if high - low > _FLAT * size else (low - size / 2, high + size / 2)
    grid = figure.add_gridspec(1, len(views), wspace=0.08)
    for index, kind in enumerate(views):
        if kind == "surface":
            axes: Any = figure.add_subplot(grid[index], projection="3d", computed_zorder=False)
            _surface(axes, landscape, span)
        else:
            axes = figure.add_subplot(grid[index])
            _contour(axes, landscape, span)
        x, y = (plain(textwrap.shorten(label, 48, placeholder=" ...")) for label in landscape.labels)
        axes.set(xlabel=x, ylabel=y, xlim=landscape.x[[0, -1]], ylim=landscape.y[[0, -1]])
    if path is not None:
        save_figure(figure, path)
    return figure


def _surface(axes: Any, found: Landscape, span: tuple[float, float]) -> None:
    x, y = np.meshgrid(found.x, found.y, indexing="ij")
    style = {"cmap": _SHADES, "vmin": span[0], "vmax": span[1], "alpha": 0.85, "linewidth": 0.1, "edgecolor": INK}
    axes.plot_surface(x, y, np.where(np.isfinite(found.costs), found.costs, np.nan), rcount=80, ccount=80, **style)
    _path(axes, np.c_[found.path, found.path_costs])
    axes.set(zlabel="cost", zlim=span)
    axes.locator_params(nbins=5)
    # Look from the corner that the path runs towards, so that the hillside that it takes faces the eye.
    across, along = np.where(found.path[-1] >= found.path[0], 1, -1)
    axes.view_init(elev=48, azim=np.degrees(np.arctan2(1.5 * along, across)))
    axes.set_box_aspect((4, 4, 2), zoom=0.84)


def _contour(axes: Any, found: Landscape, span: tuple[float, float]) -> None:
    filled = axes.contourf(found.x, found.y, found.costs.T, np.linspace(*span, 22), cmap=_SHADES)
    axes.figure.colorbar(filled, ax=axes, label="cost", ticks=MaxNLocator(6))
    _path(axes, found.path)


def _path(axes: Any, points: Array) -> None:
    axes.plot(*points.T, color=_PATH, linewidth=1.8, marker=".", markersize=4, zorder=5)
    for end, marker, size, face in ((points[:1], "o", 7, "white"), (points[-1:], "*", 13, _PATH)):
        axes.plot(*end.T, marker, ms=size, color=_PATH, mfc=face, clip_on=False, in_layout=False, zorder=6)
