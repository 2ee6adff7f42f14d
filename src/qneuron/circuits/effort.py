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
from qneuron.network.graph import WireGraph
from qneuron.network.rus import levels
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States, is_basis
from qneuron.tasks.task import Task

_QUICK = 200  # Neurons up to which a summary weighs the effort: each one reads all that comes before it.


class RUSEffort(msgspec.Struct, frozen=True, eq=False):
    """Means for a run that is started, over all rus neurons together. A run that is rejected stops there.

    `attempts` counts those of the innermost loops. `gates` counts each weight's controlled rotation as one, the bias,
    the controlled Ry(π) and the two gates of a recovery. Each is also given for every sample.
    """

    attempts: float
    gates: float
    attempts_each: Array
    gates_each: Array

    def __repr__(self) -> str:
        return f"RUSEffort(attempts={self.attempts:.6g}, gates={self.gates:.6g})"


class _NeuronInputs(NamedTuple):
    action: RUSAction
    offset: Array
    """Its bias and the weights of the inputs that are known to be 1, for each sample."""
    weights: dict[str, float]
    """The weights of the other inputs."""
    stop: int
    """How many actions fix the probabilities of those inputs."""


def effort(graph: WireGraph, inputs: States, sample_weights: Array) -> RUSEffort:
    """Each neuron's effort at each basis state of its inputs, weighted by the probability of meeting that state."""
    readers: dict[tuple[tuple[str, ...], int], list[_NeuronInputs]] = {}
    for neuron in _neurons(graph, inputs):
        size, advice = 128 * len(inputs) << len(neuron.weights), "Give basis states, or count sampled shots' attempts."
        limits.require_memory(size, "weighing every pattern of a neuron's inputs", advice)
        readers.setdefault((tuple(neuron.weights), neuron.stop), []).append(neuron)
    readings = [Reading(open=wires, form="diagonal", stop=stop) for wires, stop in readers]
    patterns = read(Job(graph, inputs, readings, sample_weights)) if readings else []
    totals = np.zeros((2, len(inputs)))
    for probabilities, neurons in zip(patterns, readers.values(), strict=True):
        for action, offset, weights, _ in neurons:
            angles = reduce(np.add.outer, ([0, weight] for weight in weights.values()), offset)
            totals += (_at_angles(action, angles.reshape(len(offset), -1)) * probabilities).sum(-1)
    attempts, gates = (totals @ sample_weights).tolist()
    return RUSEffort(attempts, gates, *totals)


def rus_facts(task: Task) -> dict[str, Any]:
    """The qubits and ancillas of a network's real circuit and its effort on the data, if it has rus neurons.

    The effort is None where the network has no values or no data yet, or is too large to weigh in a moment.
    """
    network = task.network
    neurons = [action for action in network.graph.actions if isinstance(action, RUSAction)]
    if not neurons:
        return {}
    depth = max(action.depth for action in neurons)
    facts: dict[str, Any] = {"qubits": len(network.wires) + depth, "ancillas": depth, "attempts": None, "gates": None}
    if len(neurons) <= _QUICK:
        with suppress(QneuronError):
            network.require_values()
            found = effort(network.graph, task.samples.inputs, task.samples.sample_weights)
            facts |= {"attempts": found.attempts, "gates": found.gates}
    return facts


def _neurons(graph: WireGraph, inputs: States) -> Iterator[_NeuronInputs]:
    """An input wire in a basis state is a bit that is known until something acts on it, and needs no reading."""
    known = {
        graph.inputs[span.start]: factor[:, 1] != 0
        for factor, span in zip(inputs.factors, inputs.spans, strict=True)
        if len(span) == 1 and is_basis(factor)
    }
    written, postselected = dict.fromkeys(graph.dims, 0), 0
    for stop, action in enumerate(graph.actions, 1):
        if isinstance(action, RUSAction):
            assert action.weights is not None
            given = {wire: weight for wire, weight in zip(action.controls, action.weights, strict=False) if weight}
            offset = sum((given.pop(wire) * known[wire] for wire in list(given) if wire in known), action.weights[-1:])
            yield _NeuronInputs(action, offset, given, max([postselected, *map(written.__getitem__, given)]))
        postselected = stop if action.postselects else postselected
        for wire in () if isinstance(action, MeasureAction) else action.wires:
            known.pop(wire, None)
            written[wire] = stop


def _at_angles(action: RUSAction, angles: Array) -> Array:
    """The expected attempts and gates, stacked. An attempt runs the level below twice, if the first run is accepted."""
    assert action.weights is not None
    attempts, gates, lost = np.zeros((3, *angles.shape))
    gates += np.count_nonzero(action.weights)
    for level, (success, failure, _) in enumerate(levels((np.cos(angles), np.sin(angles)), action.depth)):
        accepted = 1 - lost  # Each level quadruples an error in this, so the small loss is what is carried.
        retry = (accepted * failure) ** 2
        exhausted = 0 if action.max_attempts is None else retry ** float(action.max_attempts)
        tries = (1 - exhausted) / (1 - retry)
        attempts = tries * (attempts * (1 + accepted) if level else 1)
        gates = tries * (gates * (1 + accepted) + accepted) + 2 * (tries - 1)
        lost = (lost * (1 + accepted) + exhausted * (accepted * success) ** 2) / (1 - retry)
    return np.array([attempts, gates])
