"""All of a task's examples and labels as one superposition, on which Cao et al. train."""

import itertools

import numpy as np

from qneuron import limits
from qneuron.costs.observable import ObservableCost
from qneuron.errors import QneuronError, at
from qneuron.network.op import check_qubits
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States, is_basis
from qneuron.tasks.data import Data
from qneuron.tasks.subjects import Subject, task_of
from qneuron.tasks.task import Task

_MOST_WIRES = 24
_MOST_JOINT_LABELS = 10


def superposed(task: Subject) -> Task:
    """A task on bit strings, posed on the one state Σ √weight |input⟩|label⟩.

    Each output `y` gets a wire `y.label`, which no op touches. The cost is 1 − accuracy, and the accuracy is
    (1 + ⟨ZZ⟩)/2 between the two. Several outputs must all match their labels, unless the task's cost is `local`.

    >>> posed = superposed("xnor")
    >>> posed.network.outputs, posed.samples.inputs.kets.real
    (('y', 'y.label'), array([[0. , 0.5, 0.5, 0. , 0.5, 0. , 0. , 0.5]]))
    """
    task = task_of(task)
    network, cost = task.network, task.require_cost()
    with at("superposed"):
        if not cost.is_infidelity(1) or cost.extra or cost.subject_to or cost.over == "worst":
            raise QneuronError(
                'one superposition measures the mean accuracy alone. Use kind = "fidelity", with no extra costs or '
                "constraints."
            )
        check_qubits([*network.inputs, *network.outputs], network.wires, "accuracy from ⟨ZZ⟩")
        labels = [f"{wire}.label" for wire in network.outputs]
        for label in network.wires.keys() & labels:
            raise QneuronError(f"the wire {label!r} is needed for a label. Rename yours.")
        labelled = network.replace(inputs=[*network.inputs, *labels], outputs=[*network.outputs, *labels])
        validation = None if task.validation is None else Data(_state(task.validation))
        errors = ObservableCost(_errors(len(labels), not cost.is_infidelity(len(labels))), min_success=cost.min_success)
        return Task(labelled, Data(_state(task), validation=validation), errors, task.train)


def _state(task: Task) -> States:
    samples, targets = task.samples, task.scope.targets
    wires = len(samples.inputs.dims) + len(targets.dims)
    limits.require_at_most(wires, _MOST_WIRES, "wires of inputs and labels", "Train on the list of examples.")
    indices = (_indices(samples.inputs, "input") << len(targets.dims)) + _indices(targets, "target")
    return States([2] * wires, [np.sqrt(np.bincount(indices, samples.sample_weights, 2**wires))[None]])


def _indices(states: States, what: str) -> Array:
    """Each basis state's index in counting order."""
    indices = np.zeros(len(states), int)
    for factor in states.factors:
        if not is_basis(factor):
            raise QneuronError(f"every {what} must be a string of bits. Train on the list of examples.")
        indices = indices * factor.shape[1] + np.abs(factor).argmax(1)
    return indices


def _errors(count: int, local: bool) -> dict[str, float]:
    """1 − the product of (1 + ZZ)/2 over the outputs, or with `local` 1 − their mean, as Pauli strings."""
    if local:
        halves = ["I" * index + "Z" + "I" * (count - index - 1) for index in range(count)]
        return {"II" * count: 0.5} | {half * 2: -0.5 / count for half in halves}
    limits.require_at_most(count, _MOST_JOINT_LABELS, "outputs", "Score each by itself, with local = true.")
    strings = {"".join(half) * 2: -(0.5**count) for half in itertools.product("IZ", repeat=count)}
    return strings | {"II" * count: 1 - 0.5**count}
