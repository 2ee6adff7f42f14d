"""The six workloads: each one's task file, and the cost at which training stops, if it is timed to an answer."""

from typing import NamedTuple

BBPSSW = (0.775**2 + 0.075**2) / 0.745


class Workload(NamedTuple):
    task: str
    neurons: dict[int, int]
    """How many neurons there are on each number of qubits."""
    stop_at: float | None = None


WORKLOADS = {
    "W1": Workload("teleport", {2: 2, 3: 1}, 1e-10),
    "W2": Workload("bell_autoencoder", {3: 1, 2: 3}, 1e-10),
    "W5": Workload("distill", {2: 2}, 1 - BBPSSW + 1e-8),
    "W3": Workload("W3.toml", {5: 12}),
    "W4": Workload("W4.toml", {2: 30}),
    "W6": Workload("W6.toml", {2: 102}),
}


def start(name, seed):
    """Pauli coefficients, uniform in [-1, 1] and without the identity's, for each neuron in turn."""
    import numpy as np

    count = sum(neurons * (4**qubits - 1) for qubits, neurons in WORKLOADS[name].neurons.items())
    return np.random.default_rng(seed).uniform(-1, 1, count)
