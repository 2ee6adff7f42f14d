"""A plot of the cost over training."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qneuron.bounds.lower_bound import bound
from qneuron.bounds.stakes import Stakes
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array
from qneuron.tasks.model import Model, Record
from qneuron.tasks.subjects import Subject, model_of, stated_task
from qneuron.viz.figures import COLOURS, GREY, new_figure, plain, tidy
from qneuron.viz.summary import BASELINES, cost_text, number
from qneuron.viz.symbols import shortened

_POINTS = 400
_DOTTED = 60  # Steps up to which each gets a dot.
_ZERO = 1e-9  # Of the cost's scale.


def plot_history(subject: Subject | Mapping[str, Subject]) -> Figure:
    """The winning start's cost at each step, between the baselines and the lower bound.

    Several runs of one task may be given by name. Past 400 steps the line is the mean over short stretches, and the
    band around it their range.

    >>> import qneuron as qn
    >>> figure = plot_history({name: qn.train("teleport", optimizer=name, seed=0) for name in ("lm", "lbfgs")})
    """
    runs = subject if isinstance(subject, Mapping) and subject else {"cost": subject}
    models, records = zip(*map(_trained, runs.values()), strict=True)
    stakes = Stakes(stated_task(models[0]))
    lower = bound(stakes, cheap=True, reached=records[0].cost).bound
    return history_figure(dict(zip(runs, records, strict=True)), stakes, lower)


def history_figure(records: Mapping[str, Record], stakes: Stakes, lower_bound: float) -> Figure:
    """Named runs with their task's baselines. The scale is logarithmic where they fall far towards a bound of zero."""
    figure, task = new_figure(7.2, 3.6), stakes.task
    axes = tidy(figure.subplots(), xlabel="step", ylabel=f"{task.require_cost().kind} cost")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    colours = itertools.cycle([*COLOURS[:2], *COLOURS[3:]])  # Green is the bound's.
    means = np.concatenate(
        [curve(axes, str(name), record.history or [record.cost], next(colours)) for name, record in records.items()]
    )
    beside = {name: cost for name, cost in stakes.baselines.items() if math.isfinite(cost)}
    for (name, cost), dashes in zip(beside.items(), ("--", ":", "-."), strict=False):
        axes.axhline(cost, color=GREY, ls=dashes, lw=1.2, label=f"{BASELINES[name]}: {cost_text(cost, task)}")
    zero, label = _ZERO * task.scale, f"lower bound: {number(lower_bound)}"
    if abs(lower_bound) < zero and means.min() > -zero and max(means.min(), 0) < means.max() / 300:
        axes.set_yscale("log")
        axes.set_ylim(means[means > 0].min() / 10, 3 * max(means.max(), *beside.values(), 0))
        axes.plot([], [], " ", label=label)
    elif math.isfinite(lower_bound):
        axes.axhline(lower_bound, color=COLOURS[2], lw=1.2, label=label, zorder=1.5)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return figure


def _trained(run: Any) -> tuple[Model, Record]:
    model = model_of(run)
    if model.record is None:
        raise QneuronError("the model has no record of any training, so there is no curve. Train it first.")
    return model, model.record


def curve(axes: Axes, name: str, history: Sequence[float] | Array, colour: str) -> Array:
    """Draw one run, and give the costs that its line passes through."""
    costs, name = np.asarray(history), plain(shortened(name, 30))
    if name.startswith("_"):  # Legends pass over such names.
        name = f" {name}"
    starts = np.unique(np.linspace(0, len(costs), _POINTS, endpoint=False).astype(int))
    sizes = np.diff(starts, append=len(costs))
    steps, means = starts + (sizes - 1) / 2, np.add.reduceat(costs, starts) / sizes
    axes.plot(steps, means, color=colour, lw=1.5, marker="o" if len(costs) <= _DOTTED else "", ms=3, label=name)
    if len(costs) > _POINTS:
        low, high = np.minimum.reduceat(costs, starts), np.maximum.reduceat(costs, starts)
        axes.fill_between(steps, low, high, color=colour, alpha=0.2, lw=0)
    return means
