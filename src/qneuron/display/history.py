"""A plot of the cost over training."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qneuron.bounds.baselines import baselines
from qneuron.bounds.floors import bound
from qneuron.display.figures import COLOURS, GREY, new_figure, plain, tidy
from qneuron.display.summary import BASELINES, number
from qneuron.display.symbols import shortened
from qneuron.errors import QneuronError
from qneuron.states.linalg import Array
from qneuron.tasks.model import Model
from qneuron.training.fit import Fit

_POINTS = 400
_DOTTED = 60  # Steps up to which each gets a dot.
_ZERO = 1e-9


def plot_history(subject: Fit | Model | Mapping[str, Fit | Model]) -> Figure:
    """The winning start's cost at each step, between the baselines and the bound.

    Several runs of one task may be given by name. Past 400 steps the line is the mean over short stretches, and the
    band around it their range.

    >>> import qneuron as qn
    >>> task = qn.load_task("teleport")
    >>> figure = plot_history({name: qn.train(task, optimizer=name, seed=0) for name in ("lm", "lbfgs")})
    """
    runs = dict(subject) if isinstance(subject, Mapping) and subject else {"cost": subject}
    histories = {name: _history(run) for name, run in runs.items()}
    first = next(iter(runs.values()))
    assert isinstance(first, Fit | Model)
    task = (first.model if isinstance(first, Fit) else first).task
    beside = first.baselines if isinstance(first, Fit) else baselines(task)
    floor = first.bound if isinstance(first, Fit) else bound(task, cheap=True)
    figure = history_figure(histories, beside, floor.bound)
    figure.axes[0].set_ylabel(f"{task.require_cost().kind} cost")
    return figure


def history_figure(histories: Mapping[str, Array], beside: Mapping[str, float], floor: float) -> Figure:
    """Named curves with their task's baselines and bound. The scale is logarithmic where they fall far towards zero."""
    figure = new_figure(7.2, 3.6)
    axes = tidy(figure.subplots(), xlabel="step", ylabel="cost")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    lows = [
        _curve(axes, plain(shortened(str(name))), costs, place) for place, (name, costs) in enumerate(histories.items())
    ]
    for (name, cost), dashes in zip(beside.items(), ("--", ":", "-."), strict=False):
        axes.axhline(cost, color=GREY, ls=dashes, lw=1.2, label=f"{BASELINES[name]}: {number(round(cost, 14))}")
    means = np.concatenate(lows)
    logarithmic = abs(floor) < _ZERO and means.min() > -_ZERO and 0 <= max(means.min(), 0) < means.max() / 300
    if logarithmic:
        axes.set_yscale("log")
        axes.set_ylim(means[means > 0].min() / 10, 3 * max(means.max(), *beside.values(), 0))
        axes.plot([], [], " ", label="bound: 0")
    else:
        axes.axhline(floor, color=COLOURS[2], lw=1.2, label=f"bound: {number(floor)}", zorder=1.5)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return figure


def _history(run: object) -> Array:
    model = run.model if isinstance(run, Fit) else run
    if not isinstance(model, Model):
        raise QneuronError(f"expected a Fit, a Model or some of those by name, not {run!r:.60}. Train the task first.")
    if model.record is None:
        raise QneuronError("the model has no record of any training, so there is no curve. Train it first.")
    return np.array(model.record.history or [model.record.cost])


def _curve(axes: Axes, name: str, costs: Array, place: int) -> Array:
    """Draw one run, and give the costs that its line passes through."""
    colour = [*COLOURS[:2], *COLOURS[3:]][place % (len(COLOURS) - 1)]  # Green is the bound's.
    name = " " * name.startswith("_") + name  # Legends pass over names that start with an underscore.
    starts = np.unique(np.linspace(0, len(costs), _POINTS, endpoint=False).astype(int))
    sizes = np.diff(starts, append=len(costs))
    steps, means = starts + (sizes - 1) / 2, np.add.reduceat(costs, starts) / sizes
    axes.plot(steps, means, color=colour, lw=1.5, marker="o" * (len(costs) <= _DOTTED), ms=3, label=name)
    if len(costs) > _POINTS:
        low, high = np.minimum.reduceat(costs, starts), np.maximum.reduceat(costs, starts)
        axes.fill_between(steps, low, high, color=colour, alpha=0.2, lw=0)
    return means
