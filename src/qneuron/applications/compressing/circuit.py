"""An autoencoder that is a short circuit: staircases of two-qubit gates on a line, and their inverse.

The encoder U leaves the code on the last qubits, measures the others, and resets the code unless they are all 0. With
V = U†(|0…0⟩ ⊗ I) and X = V†ρV, a pure state then comes back with the fidelity (tr X)² + (1 − tr X) X₀₀.
"""

import itertools

import numpy as np

from qneuron.engine.plan import Job, equal_weights
from qneuron.engine.planning import plan
from qneuron.engine.readings import Probe, Reading
from qneuron.engine.simulator import Simulator
from qneuron.engine.weights import WeightSpace
from qneuron.network.channels import Dephase, Reset
from qneuron.network.network import Network
from qneuron.network.op import Op, Values
from qneuron.network.unitaries import Gate, Unitary
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum import families
from qneuron.quantum.linalg import Array, dagger
from qneuron.tasks.data import Samples

CNOTS_A_GATE = 3
"""What a general two-qubit gate takes."""

_DIRECT = 12  # Measured qubits up to which each one resets the code itself, and not by way of a flag.


def staircases(qubits: int, gates: int) -> list[Unitary]:
    """The encoder's gates: one on each qubit, and then that many on neighbouring pairs, from left to right in turn."""
    pairs = itertools.islice(itertools.cycle(itertools.pairwise(range(qubits))), gates)
    supports = [*zip(range(qubits), strict=True), *pairs]
    return [Unitary([f"q{qubit}" for qubit in each], name=f"encode{number}") for number, each in enumerate(supports, 1)]


def circuit_network(qubits: int, bottleneck: int, values: Values) -> Network:
    """The whole autoencoder, with these values for the encoder's gates."""
    wires = [f"q{index}" for index in range(qubits)]
    trash, code = wires[:-bottleneck], wires[-bottleneck:]
    encoder = [gate.with_values(values, {}) for gate in staircases(qubits, len(values) - qubits)]
    decoder = [
        Unitary(gate.wires, dagger(gate.matrix), name=f"decode{number}") for number, gate in enumerate(encoder, 1)
    ]
    middle: list[Op] = [Reset(code, when={wire: 1}) for wire in trash]
    if len(trash) > _DIRECT:
        flagged = (Reset(["clean"], when={wire: 1}) for wire in trash)
        middle = [Gate(["clean"], "x"), *flagged, Dephase(["clean"]), Reset(code, when={"clean": 0})]
    if trash:
        middle = [Dephase(trash), *middle, Reset(trash)]
    return Network(wires, wires, [*encoder, *middle, *reversed(decoder)])


class CircuitFidelity(Problem):
    """One minus the mean of that fidelity, as a function of the encoder's gates.

    For kets only the columns of V go through the circuit, however many states there are. Other states go through it
    themselves. For mixed ones the formula is only a guide.
    """

    def __init__(self, samples: Samples, bottleneck: int, gates: int, lower_bound: float) -> None:
        states, self._weights = samples.inputs, samples.sample_weights
        wires, ops = [f"q{index}" for index in range(len(states.dims))], staircases(len(states.dims), gates)
        self._kets = states.kets if states.pure and not states.has_mps else None
        if self._kets is None:
            network, weights = Network(wires, wires, ops), self._weights
            zeros = tuple(Probe((wire,), np.eye(1, 2)) for wire in wires[:-bottleneck])
            reading = Reading(zeros, tuple(wires[-bottleneck:]))
        else:
            network = Network(wires[-bottleneck:], wires, [op.replace(inverse=True) for op in reversed(ops)])
            states, weights = families.basis([2] * bottleneck), equal_weights(2**bottleneck)
            reading = Reading(open=tuple(wires), form="ket")
        self.space, self._codes = WeightSpace(network.graph), 2**bottleneck
        super().__init__(self.space, lower_bound=lower_bound)
        self._simulator = Simulator(
            plan(Job(network.graph, states, [reading], weights, self.space, batch=len(weights)))
        )
        next(self._simulator.batches())
        self.seconds = self._simulator.plan.seconds + 3e-4
        """A rough time for one step."""
        if self._kets is not None:
            self.seconds += 4e-10 * self._kets.size * (self._codes + 8)

    def start(self, values: Values) -> Array:
        """The point with these values for some gates, at which the others do nothing."""
        point = self.space.identity()
        for name, value in values.items():
            self.space.view(point, name)[...] = value
        return point

    def evaluate(self, point: Array) -> Evaluation:
        (values,) = self._simulator.forward(point)
        if self._kets is None:
            diagonal = values.reshape(-1, self._codes, self._codes).diagonal(0, 1, 2).real
        else:
            amplitudes = self._kets @ dagger(values)
            diagonal = np.abs(amplitudes) ** 2
        kept, first = diagonal.sum(1), diagonal[:, 0]
        cost = 1 - float(self._weights @ (kept**2 + (1 - kept) * first))
        by_diagonal = -self._weights[:, None] * (
            (2 * kept - first)[:, None] + np.outer(1 - kept, np.eye(1, self._codes))
        )
        if self._kets is None:
            seed = (by_diagonal[:, :, None] * np.eye(self._codes)).reshape(values.shape)
        else:
            seed = (dagger(by_diagonal * amplitudes) @ self._kets).conj()
        return Evaluation(cost, cost, True, self._simulator.backward([seed]))
