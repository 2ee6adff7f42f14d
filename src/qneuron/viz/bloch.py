"""Bloch spheres, before and after a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from qneuron.errors import QneuronError
from qneuron.io.sets import StateSet
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array
from qneuron.quantum.paulis import expectations
from qneuron.viz.canvas import tint
from qneuron.viz.figures import COLOURS, GREY, INK, new_figure, plain
from qneuron.viz.samples import ShownSamples, first_samples, left_out, matrices, model_or_none
from qneuron.viz.symbols import shortened

_MOST_STATES, _MOST_WIRES, _NAMED = 1000, 4, 8
_DRAWN = 100  # More points than this are pixels, even in an SVG or a PDF.
_AZIMUTH, _ELEVATION = np.radians(25), np.radians(18)
_RIGHT = np.array([-np.sin(_AZIMUTH), np.cos(_AZIMUTH), 0])
_NEAR = np.array([np.cos(_AZIMUTH), np.sin(_AZIMUTH), np.tan(_ELEVATION)]) * np.cos(_ELEVATION)
_VIEW = np.stack([_RIGHT, np.cross(_NEAR, _RIGHT), _NEAR], axis=1)  # To the right, up and towards the eye.
_POLES = {"|+⟩": (1, 0, 0), "|r⟩": (0, 1, 0), "|0⟩": (0, 0, 1), "|1⟩": (0, 0, -1)}


class _Sphere(NamedTuple):
    title: str
    rho: Array
    wanted: Array | None = None


def plot_bloch(subject: Any, inputs: StateSet = None) -> Figure:
    """A sphere for each input qubit of a model or a fit, and one for each output qubit.

    A sample has one colour throughout, and a ring marks its target. `inputs` replace the task's own. In place of a
    model, give density matrices of shape (2, 2) or (sample, 2, 2). It shows 1,000 states and 4 qubits of each at most.

    >>> import qneuron as qn
    >>> figure = plot_bloch(qn.train(qn.load_task("clone"), seed=0), {"random": 200})
    """
    model = model_or_none(subject)
    if model is None:
        rho = matrices(subject, inputs)
        if rho.shape[-1] != 2:
            raise QneuronError(
                f"a Bloch sphere shows a qubit, not {rho.shape[-1]} levels. Give marginals, or the model."
            )
        return _figure([[_Sphere("", rho[:_MOST_STATES])]], [], left_out((_MOST_STATES, len(rho), "state")))
    network, run = model.network, first_samples(model, inputs, _MOST_STATES)
    groups = _spheres(network, run)
    wires = sum(map(len, groups)), len(network.inputs) + len(network.outputs), "wire"
    names = run.names if 1 < run.total <= _NAMED else []
    return _figure(groups, names, left_out((run.shown, run.total, "input"), wires))


def _spheres(network: Network, run: ShownSamples) -> list[list[_Sphere]]:
    def qubits(wires: Sequence[str]) -> list[tuple[int, str]]:
        return [(index, wire) for index, wire in enumerate(wires) if network.wires[wire] == 2][:_MOST_WIRES]

    before, after = qubits(network.inputs), qubits(network.outputs)
    if not before and not after:
        raise QneuronError("a Bloch sphere shows a qubit, and no input or output is one. Use plot_density.")
    inputs = [_Sphere(f"in: {shortened(wire)}", run.inputs.marginal([index]).rho) for index, wire in before]
    outputs = []
    results = run.outputs([wire for _, wire in after])  # The others need no work.
    for index, wire in after:
        wanted = None if run.targets is None else run.targets.marginal([index]).rho
        outputs.append(_Sphere(f"out: {shortened(wire)}", results.marginals[wire], wanted))
    return [group for group in (inputs, outputs) if group]


def _figure(groups: list[list[_Sphere]], names: list[str], note: str) -> Figure:
    rows = [[sphere for group in groups for sphere in group]] if sum(map(len, groups)) <= _MOST_WIRES else groups
    across, first = max(map(len, rows)), rows[0][0].rho
    ringed = any(sphere.wanted is not None for sphere in groups[-1])
    figure = new_figure(2.5 * across + (1.2 if ringed or names else 0), 2.7 * len(rows) + (0.25 if note else 0))
    grid = figure.add_gridspec(len(rows), across)
    colours = _colours(first)
    for row, spheres in enumerate(rows):
        for column, sphere in enumerate(spheres):
            _draw(figure.add_subplot(grid[row, column]), sphere, colours)
    keys = [
        Line2D([], [], ls="", marker="o", color=colour, label=plain(shortened(name, 9)))
        for name, colour in zip(names, colours, strict=False)
    ]
    if ringed:
        keys.append(Line2D([], [], ls="", marker="o", ms=10, mfc="none", color=GREY, label="target"))
    if keys:
        figure.legend(handles=keys, loc="outside right center", frameon=False, fontsize=9, handletextpad=0.2)
    if note:
        figure.supxlabel(note, size=8.5, color=GREY, style="italic")
    return figure


def _colours(rho: Array) -> Array:
    """A few states get a colour each. Many are coloured by where they lie on the first sphere."""
    if len(rho) <= _NAMED:
        return to_rgba_array([*COLOURS, "#2a9db0", INK])[: len(rho)]
    return colormaps["viridis"](0.45 + 0.45 * _vectors(rho)[:, 2])


def _vectors(rho: Array) -> Array:
    return expectations(rho).real[:, 1:]


def _draw(axes: Axes, sphere: _Sphere, colours: Array) -> None:
    _frame(axes, sphere.title)
    points, few = _vectors(sphere.rho) @ _VIEW, len(sphere.rho) <= _NAMED
    if few:
        stems = np.stack([0 * points, points], axis=1)[..., :2]
        axes.add_collection(LineCollection(list(stems), colors=colours, linewidths=1.5))
    if sphere.wanted is not None:
        x, y, _ = (_vectors(sphere.wanted) @ _VIEW).T
        edges = list(colours) if few and len(x) > 1 else [GREY]
        size, width = (130, 1.2) if few or len(x) == 1 else (16, 0.4)
        axes.scatter(x, y, size, "none", edgecolors=edges, lw=width, rasterized=len(x) > _DRAWN)
    order = np.argsort(points[:, 2])
    x, y, depth = points[order].T
    nearness = (depth.clip(-1, 1) + 1) / 2
    sizes, alpha = (36, 1.0) if few else (5 + 9 * nearness, 0.3 + 0.7 * nearness)
    axes.scatter(x, y, sizes, colours[order], alpha=alpha, lw=0, zorder=3, rasterized=len(x) > _DRAWN)


def _frame(axes: Axes, title: str) -> None:
    """An empty sphere, with its equator and its axes."""
    axes.set(xlim=(-1.3, 1.35), ylim=(-1.3, 1.3), aspect="equal")
    axes.set_axis_off()
    axes.set_title(plain(title), size=10, color=INK)
    axes.add_patch(Circle((0, 0), 1, fc=tint(COLOURS[0], 0.05), ec=GREY, lw=0.9, zorder=0))
    for start, dashes in ((-np.pi / 2, "-"), (np.pi / 2, ":")):
        arc = _AZIMUTH + start + np.linspace(0, np.pi, 40)
        axes.plot(*(np.c_[np.cos(arc), np.sin(arc), 0 * arc] @ _VIEW).T[:2], dashes, color=GREY, lw=0.7, zorder=1)
    axes.add_collection(LineCollection([[-end[:2], end[:2]] for end in _VIEW], colors=tint(GREY, 0.5), linewidths=0.7))
    for name, pole in _POLES.items():
        tip = (np.array(pole) @ _VIEW)[:2]
        x, y = tip * (1 + 0.25 / np.linalg.norm(tip))
        axes.text(x, y, name, ha="center", va="center", size=8.5, color=GREY)
