"""The classical autoencoder, and its reversible form (Wan et al., Figs. 1 to 3)."""

import numpy as np

from qneuron.costs.distances import FidelityCost
from qneuron.network.channels import Dephase
from qneuron.network.classical import classical
from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.momentum import Momentum, central_differences, probes
from qneuron.optimize.optimizer import minimize
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.papers.findings import Experiment, Finding, compared, seeds
from qneuron.quantum.linalg import Array
from qneuron.tasks.data import Data
from qneuron.tasks.model import Model
from qneuron.tasks.task import Task
from qneuron.tasks.taskfile import load_task
from qneuron.training.train import fit
from qneuron.viz.drawing import draw
from qneuron.viz.figures import COLOURS, new_figure, tidy
from qneuron.viz.history import curve

_STRINGS = ["00", "11"]
_BITS = np.array([list(map(int, string)) for string in _STRINGS])
_WEIGHTS, _STEPS, _RATE, _WIDTH = 7, 3000, 4.0, 1e-6


def experiment(rng: np.random.Generator) -> Experiment:
    """Train sigmoid neurons, and then run their step-function limit as permutations."""
    problem = _SquaredError()
    weights = minimize(problem, rng.uniform(-1, 1, _WEIGHTS), Momentum(_RATE, momentum=0), _STEPS).point
    history = np.array(problem.history)
    encoder, threshold, decoder, thresholds = np.split(weights, [2, 3, 5])
    network = classical([[encoder.tolist()], decoder[:, None].tolist()], [threshold.tolist(), thresholds.tolist()])
    fidelity = 1 - Model(Task(network, Data(_STRINGS), FidelityCost())).evaluate().cost
    findings = [
        compared(
            "classical_autoencoder",
            "Two bits through one",
            "Gradient descent makes the outputs equal the inputs. No cost is given.",
            "Cost {cost:.1e} after {steps:,} steps.",
            history[-1] < 0.01,
            "A sigmoid never quite reaches 0 or 1, so a cost below 0.01 counts.",
            cost=history[-1],
            steps=_STEPS,
        ),
        compared(
            "classical_special_case",
            "The same net as unitaries",
            "Permutation neurons simulate any classical one.",
            "With step activations, both strings come back with fidelity {fidelity:.6g}.",
            fidelity > 1 - 1e-9,
            fidelity=fidelity,
        ),
        _on_bell_states(*seeds(rng, 1)),
    ]
    figure = new_figure(5.6, 2.6)
    curve(tidy(figure.subplots(), xlabel="step", ylabel="cost (Eq. 9)", yscale="log"), "", history, COLOURS[0])
    return Experiment(
        "Classical autoencoder",
        "Wan et al., Figs. 1 to 3. Sigmoid neurons, 2-1-2, learn the strings 00 and 11 by Eqs. 3 and 9, with numerical "
        "derivatives. The paper names no data for it.",
        findings,
        {"The network of Fig. 3.": draw(network), "Its training.": figure},
    )


def _costs(points: Array) -> Array:
    """Eq. 9, averaged over the strings, for each row of weights and thresholds."""
    encoder, threshold, decoder, thresholds = np.split(points[:, None], [2, 3, 5], axis=-1)
    code = _sigmoid((encoder * _BITS).sum(-1, keepdims=True) - threshold)
    return ((_sigmoid(decoder * code - thresholds) - _BITS) ** 2).sum(-1).mean(-1)


def _sigmoid(sums: Array) -> Array:
    return 1 / (1 + np.exp(-sums))


class _SquaredError(Problem):
    """Eq. 9 with its gradient by central differences, as in the paper. `history` holds each cost that was computed."""

    def __init__(self) -> None:
        super().__init__(StiefelProduct(_WEIGHTS))
        self.history: list[float] = []

    def evaluate(self, point: Array) -> Evaluation:
        directions = np.eye(_WEIGHTS)
        costs = _costs(probes(point, directions, _WIDTH))
        self.history.append(cost := float(costs.mean()))
        return Evaluation(cost, cost, True, central_differences(costs, directions, _WIDTH))


def _on_bell_states(seed: int) -> Finding:
    task = load_task("bell_autoencoder").replace(cost=FidelityCost())
    network = task.network
    blind = task.with_network(network.replace(ops=[Dephase(network.inputs), *network.ops]))
    quantum, classical = (1 - fit(each, seed=seed, restarts=4).cost for each in (task, blind))
    return compared(
        "quantum_inputs",
        "Quantum inputs",
        "A quantum network does tasks that a classical one cannot, such as this one on two Bell states.",
        "Fidelity {quantum:.6g}, against {classical:.6g} if it sees only measured bits.",
        quantum > classical + 0.1,
        quantum=quantum,
        classical=classical,
    )
