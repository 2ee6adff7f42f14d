"""What every verb takes: a fit, a model, a task, a network, a path or the name of an example."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from qneuron.errors import QneuronError, at
from qneuron.files import PathLike, reading
from qneuron.network.network import Network
from qneuron.tasks.model import Model, load_model
from qneuron.tasks.task import Task
from qneuron.tasks.taskfile import load_task


class Trained(Protocol):
    """A result that holds a model, such as a fit."""

    @property
    def model(self) -> Model:
        """The trained model."""


Subject = Trained | Model | Task | Network | PathLike
Changes = Mapping[str, float | str] | None


def resolved(subject: Subject, params: Changes = None) -> Task | Model:
    """The task or the model that a subject stands for, with some of its parameters changed.

    A model whose trained values no longer cover all its ops becomes a task.
    """
    if isinstance(subject, str | os.PathLike) and not is_model_file(subject):
        return load_task(subject, params)
    if params:
        found = resolved(subject)
        task = (found.task if isinstance(found, Model) else found).with_params(**params)
        whole = all(op.has_values for op in task.network.ops)
        return found.with_params(**params) if isinstance(found, Model) and whole else task
    if isinstance(subject, str | os.PathLike):
        return load_model(subject)
    if isinstance(subject, Network):
        return Task(subject)
    held = subject if isinstance(subject, Task | Model) else getattr(subject, "model", None)
    if not isinstance(held, Task | Model):
        raise QneuronError(f"expected a fit, a model, a task, a network, a path or an example, not {subject!r:.60}.")
    return held


def task_of(subject: Subject, params: Changes = None) -> Task:
    """A subject's own task, with whatever values its ops have."""
    found = resolved(subject, params)
    return found.task if isinstance(found, Model) else found


def stated_task(subject: Subject) -> Task:
    """The task as the user stated it, which every claim is about. For a simplified model, the one that it came from."""
    found = resolved(subject)
    return found.origin or found.task if isinstance(found, Model) else found


def model_of(subject: Subject, params: Changes = None) -> Model:
    """A subject's model. A task or a network will do if all its ops have values."""
    found = resolved(subject, params)
    if isinstance(found, Model):
        return found
    if not isinstance(subject, str | os.PathLike):
        return Model(found)
    with at(subject):
        return Model(found)


def is_model_file(path: PathLike) -> bool:
    """Whether a path names a saved model, and not a task file or an example."""
    if not os.path.isfile(path):
        return False
    with reading(path) as file:
        return file.read(2) == b"PK" or Path(path).suffix.lower() == ".qnn"
