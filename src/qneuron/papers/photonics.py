"""The photonic neuron module (Wan et al., Figs. 9 to 11)."""

import numpy as np

from qneuron.costs.distances import PauliCost
from qneuron.network.builders import layers
from qneuron.papers.findings import ZERO, Experiment, Finding, compared, seeds
from qneuron.photonics.chip import Chip
from qneuron.tasks.data import Data
from qneuron.tasks.model import Model
from qneuron.tasks.task import Task
from qneuron.training.train import fit
from qneuron.viz.drawing import draw
from qneuron.viz.optics import draw_optics

_MEGAHERTZ = 1e6


def experiment(rng: np.random.Generator) -> Experiment:
    """Lay two neurons out as optics, and tune a faulty copy from photon counts."""
    task = Task(layers([1, 1, 1], {"form": "controlled"}), Data(["+", "-"], ["0", "1"]), PauliCost())
    model = fit(task, seed=seeds(rng, 1)[0]).model
    ideal = Chip(model, seed=0)
    layout, cost = ideal.layout, ideal.evaluate().cost
    module = compared(
        "photonic_module",
        "The module",
        "One photon with polarisation, on four paths, carries three qubits from one neuron to the next.",
        "{parts} parts on {paths} paths carry {qubits} qubits, and do the task at a cost of {cost:.1e}.",
        (layout.paths, len(layout.dims)) == (4, 3) and cost < ZERO,
        "The parts follow the paper's text and captions. They have not been compared with the drawing in Fig. 11.",
        parts=len(layout.parts),
        paths=layout.paths,
        qubits=len(layout.dims),
        cost=cost,
    )
    return Experiment(
        "Photonic module",
        "Wan et al., Figs. 9 to 11, which are a design with no experiment. Here two neurons of the form of Eq. 6 turn "
        "|+⟩ and |−⟩ into |0⟩ and |1⟩. A simulated chip then starts from random settings and is tuned from counts "
        "alone. Each of its parts is off by about 0.1 radians and loses 2% of the light.",
        [module, *_tuning(model, *seeds(rng, 2))],
        {"The chain of Fig. 9.": draw(model, "circuit"), "Its optics, with their settings.": draw_optics(layout)},
    )


def _tuning(model: Model, faults: int, seed: int) -> list[Finding]:
    chip = Chip(model, loss=0.02, phase_error=0.1, splitter_error=0.1, seed=faults)
    tuning = chip.train(start="random", steps=3000, seed=seed)
    fidelity, seconds = tuning.scores.fidelity or 0.0, tuning.lab_seconds(_MEGAHERTZ, _MEGAHERTZ)
    return [
        compared(
            "photonic_steps",
            "Steps of tuning",
            "A few thousand.",
            "{steps:,} steps reach fidelity {fidelity:.4f}.",
            fidelity > 0.98,
            "Counting noise leaves a cost of its own, so a fidelity above 0.98 counts.",
            steps=tuning.schedule.steps,
            fidelity=fidelity,
        ),
        compared(
            "photonic_time",
            "Time in a laboratory",
            "Milliseconds, with modulators and a source at a megahertz.",
            "{seconds:.3g} s at those rates, for {photons:,} photons. The modulators take {modulators:.3g} s of that.",
            seconds < 1,
            "The paper counts the modulators' steps, and not the photons that each expectation takes. This is one "
            "schedule's time, and no lower limit.",
            seconds=seconds,
            photons=tuning.photons,
            modulators=tuning.measurements / _MEGAHERTZ,
        ),
    ]
