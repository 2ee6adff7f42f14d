"""What a network's rus neurons are expected to cost in a run, in closed form."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import msgspec
import numpy as np

from qneuron import limits
from qneuron.engine.plan import Job
from qneuron.engine.readings import Reading
from qneuron.engine.simulator import read
from qneuron.errors import QneuronError
from qneuron.network.actions import MeasureAction, RUSAction
from qneuron.network.network import Network
from qneuron.network.rus import levels
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States, is_basis
from qneuron.tasks.task import Task

_QUICK = 200  # Neurons up to which a summary weighs the effort: each one reads all that comes before it.


class Effort(msgspec.Struct, frozen=True, eq=False):
    """Means for a run that is started, over all rus neurons together. A run that is dropped stops there.

    `attempts` counts those of the innermost loops. `gates` counts each weight's controlled rotation as one, the bias,
    the controlled Ry(π) and the two gates of a recovery. Each is also given for every sample.
    """

    attempts: float
    gates: float
    attempts_each: Array
    gates_each: Array

    def __repr__(self) -> str:
        return f"Effort(attempts={self.attempts:.6g}, gates={self.gates:.6g})"


class _Neuron(NamedTuple):
    fire: RUSAction
    offset: Array
    """Its bias and the weights of the inputs that are known to be 1, for each sample."""
    weights: dict[str, float]
    """The weights of the other inputs."""
    stop: int
    """How many actions fix the chances of those inputs."""


def effort(network: Network, inputs: States, sample_weights: Array) -> Effort:
    """Each neuron's cost at each pattern of its inputs, weighted by the chance that a run reaches it with that one."""
    readers: dict[tuple[tuple[str, ...], int], list[_Neuron]] = {}
    for neuron in _neurons(network, inputs):
        size, advice = 128 * len(inputs) << len(neuron.weights), "Give basis states, or count sampled shots' attempts."
        limits.require_memory(size, "weighing every pattern of a neuron's inputs", advice)
        readers.setdefault((tuple(neuron.weights), neuron.stop), []).append(neuron)
    readings = [Reading(open=wires, form="diagonal", stop=stop) for wires, stop in readers]
    patterns = read(Job(network.graph, inputs, readings, sample_weights)) if readings else []
    totals = np.zeros((2, len(inputs)))
    for chances, neurons in zip(patterns, readers.values(), strict=True):
        for fire, offset, weights, _ in neurons:
            angles = reduce(np.add.outer, ([0, weight] for weight in weights.values()), offset)
            totals += (_at_angles(fire, angles.reshape(len(offset), -1)) * chances).sum(-1)
    attempts, gates = (totals @ sample_weights).tolist()
    return Effort(attempts, gates, *totals)


def rus_facts(task: Task) -> dict[str, Any]:
    """The qubits and ancillas of a network's real circuit and its effort on the data, if it has rus neurons.

    The effort is None where the network has no values or no data yet, or is too large to weigh in a moment.
    """
    network = task.network
    neurons = [action for action in network.graph.actions if isinstance(action, RUSAction)]
    if not neurons:
        return {}
    depth = max(fire.depth for fire in neurons)
    facts: dict[str, Any] = {"qubits": len(network.wires) + depth, "ancillas": depth, "attempts": None, "gates": None}
    if len(neurons) <= _QUICK:
        with suppress(QneuronError):
            network.require_values()
            found = effort(network, task.samples.inputs, task.samples.sample_weights)
            facts |= {"attempts": found.attempts, "gates": found.gates}
    return facts


def _neurons(network: Network, inputs: States) -> Iterator[_Neuron]:
    """An input wire in a basis state is a bit that is known until something acts on it, and needs no reading."""
    known = {
        network.inputs[span.start]: factor[:, 1] != 0
        for factor, span in zip(inputs.factors, inputs.spans, strict=True)
        if len(span) == 1 and is_basis(factor)
    }
    written, dropped = dict.fromkeys(network.wires, 0), 0
    for stop, action in enumerate(network.graph.actions, 1):
        if isinstance(action, RUSAction):
            assert action.weights is not None
            given = {wire: weight for wire, weight in zip(action.controls, action.weights, strict=False) if weight}
            offset = sum((given.pop(wire) * known[wire] for wire in list(given) if wire in known), action.weights[-1:])
            yield _Neuron(action, offset, given, max([dropped, *map(written.__getitem__, given)]))
        dropped = stop if action.postselects else dropped
        for wire in () if isinstance(action, MeasureAction) else action.wires:
            known.pop(wire, None)
            written[wire] = stop


def _at_angles(fire: RUSAction, angles: Array) -> Array:
    """The expected attempts and gates, stacked. An attempt runs the level below twice, if the first run is kept."""
    assert fire.weights is not None
    attempts, gates, lost = np.zeros((3, *angles.shape))
    gates += np.count_nonzero(fire.weights)
    for level, (success, failure, _) in enumerate(levels((np.cos(angles), np.sin(angles)), fire.depth)):
        kept = 1 - lost  # Each level quadruples an error in this, so the small share that is lost is what is carried.
        retry = (kept * failure) ** 2
        exhausted = 0 if fire.max_attempts is None else retry ** float(fire.max_attempts)
        tries = (1 - exhausted) / (1 - retry)
        attempts = tries * (attempts * (1 + kept) if level else 1)
        gates = tries * (gates * (1 + kept) + kept) + 2 * (tries - 1)
        lost = (lost * (1 + kept) + exhausted * (kept * success) ** 2) / (1 - retry)
    return np.array([attempts, gates])
