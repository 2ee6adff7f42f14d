"""The picture of a sweep."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qneuron.errors import QneuronError
from qneuron.sweeping.table import Sweep
from qneuron.viz.figures import COLOURS, GREY, INK, PALE, new_figure, plain, tidy
from qneuron.viz.summary import BASELINES

_LINES: dict[str, dict[str, Any]] = {
    "cost": {"label": "trained", "color": COLOURS[0], "marker": "o", "markersize": 4, "zorder": 4},
    "against": {"label": "model to compare", "color": COLOURS[1], "zorder": 3},
    "bound": {"label": "lower bound", "color": INK, "linewidth": 1},
    "nothing": {"label": BASELINES["nothing"], "color": GREY, "linestyle": "--"},
    "constant": {"label": BASELINES["constant"], "color": GREY, "linestyle": ":"},
}
_MOST_MARKERS = 60


def plot_sweep(sweep: Sweep) -> Figure:
    """The cost against the setting, with the baselines and the bound. Under post-selection, the success too."""
    if not isinstance(sweep, Sweep):
        raise QneuronError(f"plot_sweep takes what sweep gives, not {sweep!r:.60}.")
    values = sweep.column("value")
    numeric = all(type(value) in (int, float) for value in values)
    positions = np.array(values, float) if numeric else np.arange(len(values))
    order = np.argsort(positions)

    def column(name: str) -> Any:
        return np.nan_to_num(np.array(sweep.column(name), float)[order], nan=np.nan, posinf=np.nan, neginf=np.nan)

    rejects = bool(np.any(column("success") < 1))
    figure, heights = new_figure(height=5.2 if rejects else 4.2), [3, 1] if rejects else [1]
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    top, bottom, positions = panels[0], panels[-1], positions[order]
    for name, style in _LINES.items():
        if not np.isnan(column(name)).all():
            (line,) = top.plot(positions, column(name), **style)
            if len(values) == 1 and name != "cost":
                line.set_marker("_")
            line.set_markevery(1 + len(values) // _MOST_MARKERS)
    low, high = top.get_ylim()
    top.fill_between(positions, low, column("bound"), color=PALE)
    top.set(ylim=(low, high), ylabel="cost")
    if rejects:
        bottom.plot(positions, column("success"), ".-", color=COLOURS[2], markevery=1 + len(values) // _MOST_MARKERS)
        bottom.set(ylabel="success", ylim=(0, 1.05))
    bottom.set_xlabel(plain(sweep.setting))
    if not numeric:
        bottom.set_xticks(positions, [plain(str(value)[:24]) for value in values], rotation=30, ha="right")
    elif values and positions.min() > 0 and positions.max() > 20 * np.median(positions):
        bottom.set_xscale("log")
    elif all(type(value) is int for value in values):
        bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
    for panel in panels:
        tidy(panel)
    if values:
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure
