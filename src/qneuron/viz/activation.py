"""A plot of the repeat-until-success neuron's activation."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from qneuron.network.rus import activation
from qneuron.spec import Natural, checked
from qneuron.viz.figures import new_figure, tidy
from qneuron.viz.symbols import angle_text

_Depths = Annotated[list[Natural], msgspec.Meta(min_length=1, max_length=21)]


def plot_activation(depths: Sequence[int] | int = (0, 1, 2, 3, 4)) -> Figure:
    """For each depth, the angle q(q(...φ)) that a `rus` neuron makes of φ, and its probability of firing over a period.

    >>> figure = plot_activation([1, 2, 4])
    """
    depths = checked("depths", [depths] if isinstance(depths, int | np.integer) else depths, _Depths)
    figure, angles = new_figure(8.4, 3.2), np.linspace(0, np.pi, 721)
    angle, probability = figure.subplots(1, 2, width_ratios=[2, 3])
    for depth, colour in zip(depths, colormaps["viridis"](np.linspace(0.85, 0.05, len(depths))), strict=True):
        fired = activation(angles, depth)
        angle.plot(angles, np.arcsin(np.sqrt(fired.clip(max=1))), color=colour, lw=1.6)
        probability.plot(angles, fired, color=colour, lw=1.6, label=f"depth {depth}")
    quarters = np.arange(5) * np.pi / 4
    for axis in (angle.xaxis, angle.yaxis, probability.xaxis):
        axis.set_ticks(quarters, list(map(angle_text, quarters)))
    tidy(angle, xlabel="angle φ", ylabel="q(q(…φ))", xlim=(0, np.pi / 2), ylim=(-0.05, np.pi / 2 + 0.05))
    tidy(probability, xlabel="angle φ", ylabel="probability of 1", xlim=(0, np.pi), yticks=[0, 0.5, 1])
    probability.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9, ncols=1 + len(depths) // 13)
    return figure
