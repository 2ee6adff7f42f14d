"""What a network's rus neurons are expected to cost in a run, in closed form."""

from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from qneuron import limits
from qneuron.engine.plan import Job
from qneuron.engine.readings import Reading
from qneuron.engine.simulator import read
from qneuron.errors import QneuronError
from qneuron.network.actions import Fire, Measure
from qneuron.network.network import Network
from qneuron.network.rus import levels
from qneuron.states.linalg import Array
from qneuron.states.stack import States, is_basis
from qneuron.tasks.task import Task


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


def effort(network: Network, inputs: States, shares: Array) -> Effort:
    """Each neuron's cost at each pattern of its inputs, weighted by the chance that a run reaches it with that one."""
    known = {
        network.inputs[span.start]: factor[:, 1] != 0
        for factor, span in zip(inputs.factors, inputs.spans, strict=True)
        if len(span) == 1 and is_basis(factor)
    }
    neurons, readings = [], []
    for place, action in enumerate(network.actions):
        if isinstance(action, Fire):
            neurons.append((action, [known.get(wire) for wire in action.controls]))
            unknown = tuple(wire for wire in action.controls if wire not in known)
            advice = "Give basis states as inputs, or count the attempts of sampled shots."
            limits.require_memory(
                128 * len(inputs) << len(unknown), "weighing every pattern of a neuron's inputs", advice
            )
            readings.append(Reading(open=unknown, form="diagonal", stop=place))
        for wire in () if isinstance(action, Measure) else action.wires:
            known.pop(wire, None)
    totals = np.zeros((2, len(inputs)))
    for (fire, bits), chances in zip(
        neurons, read(Job(network, inputs, readings, shares)) if neurons else (), strict=True
    ):
        totals += (_at_angles(fire, _angles(fire, bits)) * chances).sum(-1)
    return Effort(*(totals @ shares).tolist(), *totals)


def rus_facts(task: Task) -> dict[str, Any]:
    """The qubits and ancillas of a network's real circuit and its effort on the data, if it has rus neurons.

    The effort is None where the network has no values or no data yet, or is too wide to weigh exactly.
    """
    network = task.network
    neurons = [action for action in network.actions if isinstance(action, Fire)]
    if not neurons:
        return {}
    depth = max(fire.depth for fire in neurons)
    facts = {"qubits": len(network.wires) + depth, "ancillas": depth, "attempts": None, "gates": None}
    with suppress(QneuronError):
        network.require_values()
        found = effort(network, task.samples.inputs, task.samples.shares)
        return facts | {"attempts": found.attempts, "gates": found.gates}
    return facts


def _angles(fire: Fire, bits: list[Array | None]) -> Array:
    """φ for each sample and each pattern of the inputs whose bits are not known."""
    assert fire.weights is not None
    angles = fire.weights[None, -1:]
    for weight, bit in zip(fire.weights, bits, strict=False):
        if bit is None:
            angles = (angles[..., None] + [0, weight]).reshape(len(angles), -1)
        else:
            angles = angles + weight * bit[:, None]
    return angles


def _at_angles(fire: Fire, angles: Array) -> Array:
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
