"""XOR and parity, trained on one superposition and tested on each example (Cao et al.)."""

from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from qneuron.network.builders import layers
from qneuron.papers.findings import Experiment, Finding, compared, measured, seeds
from qneuron.quantum.linalg import Array
from qneuron.tasks.model import Model
from qneuron.tasks.task import Task
from qneuron.tasks.taskfile import load_task
from qneuron.training.fit import Fit
from qneuron.training.train import fit
from qneuron.viz.drawing import draw
from qneuron.viz.figures import COLOURS, new_figure, tidy

SLIDE_TABLE = {"00": 1, "01": 0, "10": 0, "11": 1}
"""The table on the slide headed "XOR network"."""

_GOOD, _STARTS, _STEPS = 0.99, 20, 60
_STOP_AT = 1e-4
_NAMES = {"xnor": "XNOR", "xor": "XOR", "parity": "8-bit parity"}


class _Curves(NamedTuple):
    """A run on the superposition, and its mean accuracy on the single examples after each step."""

    run: Fit
    tested: Array
    starts: int


def experiment(rng: np.random.Generator) -> Experiment:
    """Each network both ways, and one neuron by itself."""
    tasks = {name: load_task(name) for name in _NAMES}
    curves = {name: _curves(task, seeds(rng, _STARTS)) for name, task in tasks.items()}
    matches = sum(bit == bits.count("1") % 2 for bits, bit in SLIDE_TABLE.items())
    gap = max(np.abs(1 - each.run.history - each.tested).max() for each in curves.values())
    findings = [
        compared(
            "xor_table",
            "The “XOR” table",
            "The target is x₁ ⊕ x₂, and its table takes 00, 01, 10, 11 to 1, 0, 0, 1.",
            "{matches} of its 4 rows are x₁ ⊕ x₂.",
            matches == len(SLIDE_TABLE),
            "The table is XNOR. Both are trained below.",
            matches=matches,
        ),
        *(_accuracy(name, task, curves[name], *seeds(rng, 1)) for name, task in tasks.items()),
        measured(
            "solid_and_dashed",
            "Solid against dashed",
            "The two curves are never more than {gap:.1e} apart.",
            "In such a network, accuracy on the superposition is exactly the mean over the examples. Only shots would "
            "set the curves apart.",
            gap=gap,
        ),
        _one_neuron(tasks["parity"]),
    ]
    return Experiment(
        "XOR and parity",
        "Cao et al. Networks of 2-2-1 and 8-8-1 neurons of depth 2 are trained by L-BFGS on one superposition of all "
        "examples and labels, with accuracy (1 + ⟨ZZ⟩)/2, and tested on each example. The slides' text gives no depth, "
        f"optimiser or accuracy, so {_GOOD} counts as trained.",
        findings,
        {
            "Solid: training on the superposition. Dashed: the mean over single examples.": _figure(curves),
            "The trained parity network.": draw(curves["parity"].run),
        },
    )


def _curves(task: Task, starts: list[int]) -> _Curves:
    """The first start that succeeds. Its seed repeats it, so shorter runs give its model after each step."""
    train = partial(fit, task, superposed=True, restarts=1, stop_at=_STOP_AT)
    for seed in starts:
        if 1 - (run := train(seed=seed, max_steps=_STEPS)).cost >= _GOOD:
            break
    tested = [1 - train(seed=seed, max_steps=steps).scores.cost for steps in range(run.steps + 1)]
    return _Curves(run, np.array(tested), starts.index(seed) + 1)


def _accuracy(name: str, task: Task, curves: _Curves, seed: int) -> Finding:
    scores = curves.run.scores
    return compared(
        name,
        _NAMES[name],
        "Trained on the superposition, it is tested on every example. The accuracy is only plotted.",
        "Accuracy {accuracy:.5f}, and {worst:.5f} on the worst example, at start {starts}. Trained on single examples, "
        "{singly:.5f}.",
        1 - scores.cost >= _GOOD,
        accuracy=1 - scores.cost,
        worst=1 - scores.costs.max(),
        starts=curves.starts,
        singly=1 - fit(task, seed=seed, stop_at=_STOP_AT).cost,
    )


def _one_neuron(task: Task) -> Finding:
    bits = len(task.network.inputs)
    neuron = layers([bits, 1], {"op": "rus", "weights": [np.pi / 2] * bits})
    return measured(
        "one_neuron_parity",
        "Without a hidden layer",
        "One neuron with every weight π/2 has accuracy {accuracy:.6g} on 8-bit parity.",
        "The activation is periodic, so these tasks do not show that a hidden layer helps.",
        accuracy=1 - Model(task.with_network(neuron)).evaluate().cost,
    )


def _figure(curves: dict[str, _Curves]) -> Figure:
    figure = new_figure(8.4, 2.7)
    for axes, (name, each) in zip(figure.subplots(1, len(curves), sharey=True), curves.items(), strict=True):
        axes.plot(1 - each.run.history, color=COLOURS[0], lw=3)
        axes.plot(each.tested, "--", color="#f6b26b", lw=1.5)
        tidy(axes, xlabel="step").set_title(_NAMES[name], size=10)
        axes.locator_params("x", integer=True, nbins=6)
    figure.axes[0].set_ylabel("accuracy")
    return figure
