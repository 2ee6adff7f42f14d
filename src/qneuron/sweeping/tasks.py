"""The task at each value of a sweep, and one that starts from another's weights."""

import itertools
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from qneuron.errors import QneuronError, at
from qneuron.files import PathLike
from qneuron.network.network import Network
from qneuron.network.op import Op, Trainable
from qneuron.spec import Name, checked
from qneuron.sweeping.setting import with_setting
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import resolved, task_of
from qneuron.tasks.task import Task
from qneuron.tasks.taskfile import read_table

Subject = Task | Model | PathLike | Callable[[Any], Task | Model]

MOST_POINTS = 1000


def plain_values(values: Iterable[Any]) -> list[Any]:
    """The values as a list, with NumPy's numbers as Python's."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise QneuronError(f"values = {values!r:.60} will not do. Give a list.")
    listed = list(itertools.islice(values, MOST_POINTS + 1))
    if not 0 < len(listed) <= MOST_POINTS:
        raise QneuronError(f"a sweep takes from 1 to {MOST_POINTS:,} values. Give {'fewer' if listed else 'some'}.")
    return [value.tolist() if isinstance(value, np.ndarray | np.generic) else value for value in listed]


def tasks_for(subject: Subject, setting: str, values: Iterable[Any]) -> list[Task]:
    """The task at each value. All are built, and so checked, before any is trained."""
    build = subject if callable(subject) else _builder(subject, checked("setting", setting, Name))
    tasks = []
    for value in values:
        with at(f"{setting} = {value!r:.60}"):
            tasks.append(task_of(build(value)))
            tasks[-1].require_cost()
    return tasks


def warmed(task: Task, donor: Network) -> Task | None:
    """The task with the donor's weights in every op that they fit, or None if there is none."""
    network, given = task.network, {op.name: op for op in donor.ops if isinstance(op, Trainable)}

    def filled(op: Op) -> Op:
        twin = given.get(op.name)
        if twin is None or not _is_free(op) or type(twin) is not type(op):
            return op
        assert isinstance(op, Trainable)
        fits = twin.shape(donor.wires) == op.shape(network.wires)
        return op.replace_unchecked(**{key: getattr(twin, key) for key in op.value_keys}) if fits else op

    ops = tuple(map(filled, network.ops))
    changed = any(new is not old for new, old in zip(ops, network.ops, strict=True))
    return task.with_network(network.replace_unchecked(ops=ops)) if changed else None


def _builder(subject: Task | Model | PathLike, setting: str) -> Callable[[Any], Task]:
    """A file's own tables are used, since a task no longer has the keys of `layers` or `bricks`."""
    loaded = resolved(subject) if isinstance(subject, str | os.PathLike) else subject
    if not isinstance(loaded, Model):
        table = read_table(subject) if isinstance(subject, str | os.PathLike) else task_of(loaded).to_table()
        return lambda value: Task.from_table(with_setting(table, setting, value))
    network = loaded.network
    blanks = [
        op.replace_unchecked(**dict.fromkeys(getattr(op, "value_keys", ()))) if _is_free(op) else op
        for op in network.ops
    ]
    table = loaded.task.replace_unchecked(network=network.replace_unchecked(ops=tuple(blanks))).to_table()

    def build(value: Any) -> Task:
        task = Task.from_table(with_setting(table, setting, value))
        return warmed(task, network) or task

    return build


def _is_free(op: Op) -> bool:
    return isinstance(op, Trainable) and not op.fixed
