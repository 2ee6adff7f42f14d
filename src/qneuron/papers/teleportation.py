"""A network discovers teleportation (Wan et al., Figs. 5 and 6)."""

import numpy as np
from matplotlib.figure import Figure

from qneuron.network.network import Network
from qneuron.papers.findings import ZERO, Experiment, Finding, compared, measured, seeds
from qneuron.quantum.linalg import Array
from qneuron.quantum.measures import entropy
from qneuron.tasks.model import Model
from qneuron.tasks.task import Task
from qneuron.tasks.taskfile import load_task
from qneuron.training.fit import Fit
from qneuron.training.train import fit
from qneuron.viz.bloch import plot_bloch
from qneuron.viz.drawing import draw
from qneuron.viz.figures import COLOURS, new_figure, tidy
from qneuron.viz.history import plot_history

MEAN, DEVIATION = 5.0371e-4, 1.7802e-4
"""The cost on 1,000 random states, from the caption of Fig. 6."""

_RUNS, _STEPS, _STATES = 8, 2000, 1000


def experiment(rng: np.random.Generator) -> Experiment:
    """Several runs of the paper's training, each tested on random states."""
    task, (seed, *others) = load_task("teleport"), seeds(rng, 1 + _RUNS)
    runs = [fit(task, optimizer="momentum", max_steps=_STEPS, seed=each) for each in others]
    early, default = fit(task, optimizer="momentum", stop_at=MEAN, seed=others[0]), fit(task, seed=seed)
    early_test, *tests = (run.model.evaluate({"random": _STATES, "seed": seed}).costs for run in (early, *runs))
    findings = [
        *_training(runs),
        _testing(np.array(tests)),
        measured(
            "teleportation_steps",
            "Steps to the published mean",
            "The first run passes it after {steps:,} steps, with mean {mean:.2e} and s.d. {deviation:.2e}.",
            steps=early.steps,
            mean=early_test.mean(),
            deviation=early_test.std(ddof=1),
        ),
        _protocol(runs[0].model),
        measured(
            "default_training",
            "The default optimiser",
            "Cost {cost:.1e} after {steps} steps.",
            cost=default.cost,
            steps=default.steps,
        ),
    ]
    return Experiment(
        "Teleportation",
        f"Wan et al., Figs. 5 and 6 and Eq. 11. Each of {_RUNS} runs takes {_STEPS:,} steps of the paper's training: α "
        "drawn from [−1, 1], one random axis state a step, and momentum. The paper's text gives no rate, momentum or "
        "number of steps, and it takes by differences the gradient that is exact here.",
        findings,
        {
            "The network of Fig. 5.": draw(task),
            "The curve of Fig. 6, for the first run. The band is the range of single steps.": plot_history(runs[0]),
            "The first run's test, when stopped at the published mean and at its end.": _histogram(
                {early.steps: early_test, _STEPS: tests[0]}
            ),
            "The six axis states, as Alice has them and as Bob gets them.": plot_bloch(runs[0]),
        },
    )


def _training(runs: list[Fit]) -> list[Finding]:
    costs, rising = np.array([run.cost for run in runs]), (np.diff(runs[0].history) > 0).mean()
    return [
        compared(
            "teleportation_converges",
            "Convergence",
            "The cost converged towards zero in all tests.",
            "{converged} of {runs} runs converge. The highest cost is {worst:.1e}.",
            (costs < ZERO).all(),
            converged=(costs < ZERO).sum(),
            runs=len(runs),
            worst=costs.max(),
        ),
        compared(
            "teleportation_curve",
            "The curve",
            "It is not monotonic, since the input varies.",
            "{rising:.0%} of the steps go up.",
            rising > 0,
            rising=rising,
        ),
    ]


def _testing(tests: Array) -> Finding:
    means = tests.mean(1)
    return compared(
        "teleportation_test",
        f"Cost on {_STATES:,} random states",
        f"Mean {MEAN:.4e} and s.d. {DEVIATION:.4e}, which is effectively zero.",
        "Mean {mean:.4e} and s.d. {deviation:.4e} in the first run: {ratio:.2g} times the published mean. The runs' "
        "means lie from {least:.1e} to {most:.1e}.",
        means.max() < ZERO,
        "The digits depend on the start and on when training stops, so the verdict is only on “effectively zero”.",
        mean=means[0],
        deviation=tests[0].std(ddof=1),
        least=means.min(),
        most=means.max(),
        ratio=means[0] / MEAN,
    )


def _protocol(model: Model) -> Finding:
    """What marks the standard protocol: a whole ebit is shared, and the two bits say nothing of the state."""
    network = model.network
    pair = entropy(Model(Task(Network([], ["a"], [network["pair"]]))).run().rho[0])
    bits = Model(Task(network.replace(outputs=["psi", "a"]))).run("axis").probabilities
    return compared(
        "teleportation_protocol",
        "What it found",
        "The standard protocol, which leaves Alice without the state.",
        "It shares {ebits:.3f} ebits. On every axis state, each of Alice's four messages has a probability from "
        "{least:.3f} to {most:.3f}.",
        pair > 0.98 and np.abs(bits - 0.25).max() < 0.05,
        "The standard protocol has 1 and 1/4.",
        ebits=float(pair),
        least=bits.min(),
        most=bits.max(),
    )


def _histogram(costs: dict[int, Array]) -> Figure:
    figure = new_figure(7.2, 2.6)
    axes = tidy(figure.subplots(), xlabel="pauli cost", ylabel="states")
    for (steps, each), colour in zip(costs.items(), (COLOURS[2], COLOURS[0]), strict=False):
        axes.hist(each, 20, histtype="stepfilled", color=colour, alpha=0.8, label=f"after {steps:,} steps")
    axes.axvline(MEAN, color=COLOURS[1], label="published mean")
    axes.axvspan(MEAN - DEVIATION, MEAN + DEVIATION, color=COLOURS[1], alpha=0.15, lw=0, label="± its s.d.")
    axes.ticklabel_format(axis="x", scilimits=(0, 0))
    axes.set_xlim(0)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return figure
