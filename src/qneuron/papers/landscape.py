"""The cost landscape of a neuron with two weights (Wan et al., Fig. 7)."""

import numpy as np

from qneuron.landscapes.landscape import landscape
from qneuron.papers.findings import Experiment, measured, seeds
from qneuron.tasks.taskfile import load_task
from qneuron.viz.landscape import plot_landscape

_START = 2.7, 1.4


def experiment(rng: np.random.Generator) -> Experiment:
    """Map the cost over the Bloch angles of τ, and descend it."""
    task, (seed,) = load_task("projector"), seeds(rng, 1)
    across, along = (0, np.pi), (-np.pi, np.pi)
    found = landscape(
        task, "neuron/theta", "neuron/phi", x_range=across, y_range=along, points=31, start=_START, seed=seed
    )
    theta, phi = found.path[-1]
    finding = measured(
        "landscape",
        "The path of descent",
        "From a cost of {first:.3g} to {last:.1e} in {steps} steps, ending at θ = {theta:.4f} and φ = {phi:z.4f}. The "
        "highest cost is {highest:.3g}.",
        "τ = |+⟩ solves the task, and has θ = π/2 and φ = 0.",
        first=found.path_costs[0],
        last=found.path_costs[-1],
        steps=len(found.path) - 1,
        theta=theta,
        phi=phi,
        highest=found.costs.max(),
    )
    return Experiment(
        "Landscape",
        "Wan et al., Fig. 7 and Eq. 12. A neuron learns |+⟩|0⟩ → |+⟩|0⟩ and |−⟩|0⟩ → |−⟩|1⟩ under the Pauli cost. The "
        "paper shows a surface and a path, and states neither its start nor any value.",
        [finding],
        {"The surface of Fig. 7. The path runs from the ring to the star.": plot_landscape(found)},
    )
