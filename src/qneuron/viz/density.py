"""Density matrices, with each entry's size as an area and its phase as a colour."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from qneuron import limits
from qneuron.io.sets import StateSet
from qneuron.quantum.labels import basis_label
from qneuron.quantum.linalg import Array
from qneuron.viz.figures import COLOURS, GREY, INK, PALE, new_figure
from qneuron.viz.samples import first_samples, left_out, matrices, model_or_none
from qneuron.viz.symbols import shortened

_MOST_LEVELS, _WIDE_INPUT = 256, 32
_MOST_STATES, _SQUARES, _LABELLED = 6, 16, 8
_BLUE, _ORANGE, _GREEN, _PURPLE = COLOURS[:4]
_PHASES = LinearSegmentedColormap.from_list("phases", [_ORANGE, _PURPLE, _BLUE, _GREEN, _ORANGE])
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * 0.45


class _Row(NamedTuple):
    title: str
    rho: Array
    dims: Sequence[int]


def plot_density(subject: Any, inputs: StateSet = None) -> Figure:
    """The density matrices that go into a model or a fit, those that come out, and their targets.

    An entry's area is its size, on one scale for the whole figure, and its colour is its phase. `inputs` replace the
    task's own. In place of a model, give matrices of shape (d, d) or (sample, d, d). It shows six states at most, of up
    to 256 levels, and leaves out inputs of over 32 levels that are wider than the outputs.

    >>> import qneuron as qn
    >>> figure = plot_density(qn.train(qn.load_task("bell_autoencoder"), seed=0))
    """
    model, advice = model_or_none(subject), "Plot marginals, or use plot_bloch."
    if model is None:
        rho = matrices(subject, inputs)
        dim = rho.shape[-1]
        limits.require_at_most(dim, _MOST_LEVELS, "levels in a picture", advice)
        dims = [2] * (dim.bit_length() - 1) if dim.bit_count() == 1 else [dim]
        names = [f"#{row + 1}" for row in range(len(rho[:_MOST_STATES]))]
        return _figure([_Row("", rho[:_MOST_STATES], dims)], names, len(rho))
    dims = list(model.network.dims_of(model.network.outputs))
    limits.require_at_most(math.prod(dims), _MOST_LEVELS, "levels in a picture", advice)
    run = first_samples(model, inputs, _MOST_STATES)
    rho = run.outputs(model.network.outputs).rho
    narrow = 1 < math.prod(run.inputs.dims) <= max(math.prod(dims), _WIDE_INPUT)
    rows = [_Row("in", run.inputs.rho, run.inputs.dims)] if narrow else []
    rows.append(_Row("out", rho, dims))
    if run.targets is not None:
        rows.append(_Row("target", np.broadcast_to(run.targets.rho, rho.shape), dims))
    return _figure(rows, run.names, run.total)


def _figure(rows: list[_Row], names: list[str], total: int) -> Figure:
    """A row for each stage and a column for each sample; the stages of a single sample stand side by side."""
    note, largest = left_out((len(names), total, "state")), max(np.abs(row.rho).max() for row in rows) or 1
    inches = 1.15 if max(row.rho.shape[-1] for row in rows) <= 2 else 1.55
    down, across = (len(rows), len(names)) if len(names) > 1 else (1, len(rows))
    if down == 1 and across < 4:
        inches *= 1.4
    figure = new_figure(max(inches * across + 1.4, 4), inches * down + 0.75)
    grid = figure.subplots(down, across, squeeze=False).reshape(len(rows), len(names))
    for stage, row in enumerate(rows):
        for sample, name in enumerate(names):
            axes = grid[stage, sample]
            _draw(axes, row.rho[sample] / largest, row.dims, labelled=not sample)
            if len(names) == 1 or not stage:
                axes.set_title(row.title if len(names) == 1 else shortened(name, 14), size=10, color=INK)
        grid[stage, 0].set_ylabel(row.title if len(names) > 1 else "", color=INK)
    bar = figure.colorbar(ScalarMappable(Normalize(-1, 1), _PHASES), ax=grid, shrink=min(1, 1.5 / down), aspect=14)
    bar.set_ticks([-1, -0.5, 0, 0.5, 1], labels=["−1", "−i", "1", "i", "−1"], size=9)
    bar.set_label("phase", size=9, labelpad=0)
    bar.outline.set_visible(False)
    caption = f"largest entry: {largest:.3g}" + (f"; {note}" if note else "")
    figure.supxlabel(caption, size=8.5, color=GREY, style="italic")
    return figure


def _draw(axes: Axes, rho: Array, dims: Sequence[int], labelled: bool) -> None:
    """Draw a matrix as squares; or, past 16 rows, as pixels whose opacity shows each entry's size."""
    dim, colours = len(rho), _PHASES(np.angle(rho) / (2 * np.pi) + 0.5)
    if dim <= _SQUARES:
        rows, columns = np.nonzero(np.abs(rho) > 1e-4)
        squares = np.c_[columns, rows][:, None] + np.sqrt(np.abs(rho[rows, columns]))[:, None, None] * _CORNERS
        axes.add_collection(PolyCollection(list(squares), facecolors=colours[rows, columns], linewidths=0))
    else:
        colours[..., 3] = np.sqrt(np.abs(rho)).clip(max=1)
        axes.imshow(colours, interpolation="none")
    axes.set(xlim=(-0.5, dim - 0.5), ylim=(dim - 0.5, -0.5), aspect="equal", xticks=[], facecolor=PALE)
    ticks = [] if not labelled else range(dim) if dim <= _LABELLED else [0, dim // 2, dim - 1]
    axes.set_yticks(ticks, [basis_label(tick, dims) for tick in ticks], size=8, color=GREY)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
