"""What the plots of states share: a model's first few samples, or matrices that are given as they are."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qneuron.errors import QneuronError, counted
from qneuron.io.sets import StateSet
from qneuron.network.graph import WireGraph
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.states import States
from qneuron.tasks.data import Data
from qneuron.tasks.model import Model
from qneuron.tasks.outputs import Outputs
from qneuron.tasks.subjects import model_of
from qneuron.tasks.task import Task
from qneuron.viz.summary import sample_names


class ShownSamples(NamedTuple):
    """The first few samples of a model, and what they should become if that is known."""

    graph: WireGraph
    inputs: States
    targets: States | None
    names: list[str]
    shown: int
    total: int

    def outputs(self, wires: Sequence[str]) -> Outputs:
        """What the model makes of them, on some of its output wires."""
        return Outputs(
            self.graph.stretch(self.graph.actions, self.graph.inputs, wires), self.inputs, samples=self.shown
        )


def first_samples(model: Model, inputs: StateSet, most: int) -> ShownSamples:
    """Up to `most` of some inputs to a model, by default its own."""
    task = model.task
    if inputs is not None:
        cases = task.samples.case_data.to_table() if task.data.cases and task.samples.case_data else None
        task = task.replace(data=Data(inputs, cases=cases), cost=None)
    rows = np.arange(min(most, len(task.samples)))
    targets = None if task.wanted is None else task.wanted.take(rows)
    first = task.samples.inputs.take(rows)
    return ShownSamples(task.graph.take(rows), first, targets, sample_names(task)[:most], len(rows), len(task.samples))


def model_or_none(subject: Any) -> Model | None:
    """The model of any subject, and None for what can only be meant as matrices."""
    is_subject = isinstance(subject, Model | Task | Network | str | os.PathLike) or hasattr(subject, "model")
    return model_of(subject) if is_subject else None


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
            f"expected a model, a fit, or density matrices of shape (d, d) or (sample, d, d), not {subject!r:.60}. "
            "Turn a ket into np.outer(ket, ket.conj())."
        )
    return rho.reshape(-1, *rho.shape[-2:])


def left_out(*parts: tuple[int, int, str]) -> str:
    """A note on what is cut short. Each part is how many are shown, how many there are, and of what."""
    counts = [f"{shown:,} of {counted(total, noun)}" for shown, total, noun in parts if shown < total]
    return f"shown: {' and '.join(counts)}" if counts else ""
