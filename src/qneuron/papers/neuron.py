"""The repeat-until-success neuron and its activation (Cao et al.)."""

import numpy as np

from qneuron.circuits.compile import to_circuit
from qneuron.network.channels import Postselect
from qneuron.network.network import Network
from qneuron.network.rus import RUS, activation
from qneuron.network.unitaries import Gate, Rotation
from qneuron.papers.findings import Experiment, Finding, compared, seeds
from qneuron.tasks.model import Model
from qneuron.tasks.task import Task
from qneuron.viz.activation import plot_activation
from qneuron.viz.drawing import draw

_ANGLES = np.linspace(0.1, np.pi / 2 - 0.1, 9)
_DEPTHS, _SHOTS, _SIGMAS = (1, 2, 3), 1000, 5
_MARGIN = np.pi / 12


def experiment(rng: np.random.Generator) -> Experiment:
    """One attempt from plain gates, the nested loops shot by shot, and the closed form."""
    errors = {f"depth_{depth}": float(activation(np.pi / 4 - _MARGIN, depth)) for depth in _DEPTHS}
    step = compared(
        "activation_step",
        "Towards a step",
        "Nesting k times leaves the output close to either 0 or 1. No values are given.",
        "At π/12 from the threshold, k = 1, 2, 3 err with probability {depth_1:.2g}, {depth_2:.2g} and {depth_3:.2g}.",
        (np.diff(list(errors.values())) < 0).all() and min(errors.values()) < 0.01,
        "",
        **errors,
    )
    return Experiment(
        "Activation",
        "Cao et al. One attempt is built from plain gates, and the nested loops are run as a circuit, shot by shot.",
        [*_one_attempt(), _nested(*seeds(rng, 1)), step],
        {
            "One attempt that succeeds, at x = π/6. The controlled Y and the S† make a controlled Ry(π).": draw(
                _attempt(np.pi / 6, "0")
            ),
            "The activation curves. Depth 0 is a plain rotation.": plot_activation(),
        },
    )


def _attempt(angle: float, outcome: str) -> Model:
    rotation = Rotation(["ancilla"], "y", 2 * angle, fixed=True)
    ops = [rotation, Gate(["ancilla", "out"], "cy"), Gate(["ancilla"], "sdg"), rotation.replace(inverse=True)]
    return Model(Task(Network([], ["out"], [*ops, Postselect(["ancilla"], [outcome])])))


def _rotation_angle(angle: float, outcome: str) -> float:
    """The t of the Ry(t) that an attempt with this outcome makes."""
    (rho,) = _attempt(angle, outcome).run().rho.real
    return np.arctan2(2 * rho[0, 1], rho[0, 0] - rho[1, 1])


def _one_attempt() -> list[Finding]:
    success, failure = (np.array([_rotation_angle(angle, outcome) for angle in _ANGLES]) for outcome in "01")
    error = np.abs(success - 2 * np.arctan(np.tan(_ANGLES) ** 2)).max()
    return [
        compared(
            "rus_success",
            "An attempt that succeeds",
            "From Ry(2x) it makes Ry(2 f(x)), with f(x) = arctan(tan²x).",
            "The angle is within {error:.1e} of 2 f(x), at {angles} angles.",
            error < 1e-9,
            error=error,
            angles=len(_ANGLES),
        ),
        compared(
            "rus_failure",
            "An attempt that fails",
            "It makes Ry(π/4), which is easily corrected.",
            "It makes Ry({turn:.4g} π), with a spread of {spread:.1g} over x.",
            np.allclose(np.abs(failure), np.pi / 4),
            "That caption gives half of each angle: it also writes success as Ry(f(x)).",
            turn=failure.mean() / np.pi,
            spread=np.ptp(failure),
        ),
    ]


def _nested(seed: int) -> Finding:
    """Sample the nested loops as a circuit, at the eight angles that the patterns of three input bits give."""
    weights, bias, worst = np.array([4, 2, 1]) * 0.08, 0.5, 0.0
    angles = bias + np.arange(8) * weights[-1]
    for depth in _DEPTHS:
        network = Network(["a", "b", "c"], ["y"], [RUS(["a", "b", "c", "y"], depth, weights.tolist(), bias)])
        fired = to_circuit(network).sample("basis", shots=_SHOTS, seed=seed + depth).probabilities[:, 1]
        angles = np.arctan(np.tan(angles) ** 2)
        probabilities = np.sin(angles) ** 2
        standard_errors = np.sqrt((probabilities * (1 - probabilities) + 1 / _SHOTS) / _SHOTS)
        worst = max(worst, (np.abs(fired - probabilities) / standard_errors).max())
    return compared(
        "rus_nested",
        "Nested loops",
        "k levels apply f k times.",
        "At k = 1, 2, 3 and eight angles, {shots:,} shots each lie within {sigmas:.1f} standard errors of that.",
        worst < _SIGMAS,
        shots=_SHOTS,
        sigmas=worst,
    )
