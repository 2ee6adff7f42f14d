"""What the plots of states share: a model's inputs and targets, or matrices that are given as they are."""

from typing import NamedTuple

import numpy as np

from qneuron.errors import QneuronError, counted
from qneuron.io.sets import StateSet
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.states import States
from qneuron.tasks.data import settle_inputs
from qneuron.tasks.model import Model
from qneuron.training.fit import Fit
from qneuron.viz.summary import input_names


class Stages(NamedTuple):
    """The first few samples of a model, and what they should become if that is known."""

    inputs: States
    targets: States | None
    names: list[str]
    total: int


def stages(model: Model, inputs: StateSet, most: int) -> Stages:
    """Up to `most` of some inputs to a model, by default its own."""
    task, targets = model.task, None
    if inputs is None:
        written, states = task.data.inputs, task.samples.inputs
        if task.wanted is not None:
            targets = task.wanted.take(slice(most))
    else:
        written, states, _ = settle_inputs(inputs, model.network)
    first = states.take(slice(most))
    names = input_names(written, len(first), model.network)
    return Stages(first, targets, names, len(states))


def model_of(subject: object) -> Model | None:
    """A model itself or a fit's, and None for anything else."""
    return subject.model if isinstance(subject, Fit) else subject if isinstance(subject, Model) else None


def matrices(subject: object, inputs: StateSet) -> Array:
    """Given density matrices, as a stack."""
    if inputs is not None:
        raise QneuronError("inputs are for running a model. Remove them, or give a model.")
    try:
        rho = np.asarray(subject.rho if isinstance(subject, States) else subject, complex)
    except QneuronError:
        raise
    except (TypeError, ValueError):
        rho = np.empty(0)
    square = rho.ndim in (2, 3) and rho.size and rho.shape[-1] == rho.shape[-2] > 1
    if not square or not np.isfinite(rho).all() or not np.allclose(rho, dagger(rho), atol=1e-6):
        raise QneuronError(
            f"expected a Model, a Fit, or density matrices of shape (d, d) or (sample, d, d), not {subject!r:.60}. "
            "Train a task first, and turn a ket into np.outer(ket, ket.conj())."
        )
    return rho.reshape(-1, *rho.shape[-2:])


def left_out(*parts: tuple[int, int, str]) -> str:
    """A note on what is cut short. Each part is how many are shown, how many there are, and of what."""
    counts = [f"{shown:,} of {counted(total, noun)}" for shown, total, noun in parts if shown < total]
    return f"shown: {' and '.join(counts)}" * bool(counts)
