"""The task at each value of a sweep, the model to compare it with, and a task that starts from another's weights."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict

from qneuron.errors import QneuronError, at
from qneuron.network.channels import Postselect
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.spec import Name, checked
from qneuron.sweeping.setting import TaskTables, changes_network, is_positional, with_setting
from qneuron.tasks.model import Model, Record
from qneuron.tasks.scores import Scores
from qneuron.tasks.subjects import Changes, Subject, is_model_file, resolved, task_of
from qneuron.tasks.task import Task
from qneuron.tasks.taskfile import load_task, read_table
from qneuron.tasks.template import changed_params

Family = Subject | Callable[[Any], Subject]
"""A subject whose setting is to be changed, or a function from a value to a subject."""

MOST_POINTS = 1000


class Member(NamedTuple):
    """The task at one value, and for a simplified model the task that it came from, at the same value.

    Both are kept without their states and cost terms, which only the copies that `opened` gives work out.
    """

    task: Task
    origin: Task | None

    def opened(self) -> tuple[Task, Task]:
        """Copies of the task to train and of the task that every claim is about."""
        task = _bare(self.task)
        return task, task if self.origin is None else _bare(self.origin)

    def model(self, network: Network, record: Record) -> Model:
        """The model of a network that was trained at this value."""
        return Model(self.task.replace_unchecked(network=network.replace_unchecked()), record, self.origin)


def plain_values(values: Iterable[Any]) -> list[Any]:
    """The values as a list, with NumPy's numbers as Python's."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise QneuronError(f"values = {values!r:.60} will not do. Give a list.")
    listed = list(itertools.islice(values, MOST_POINTS + 1))
    if not 0 < len(listed) <= MOST_POINTS:
        raise QneuronError(f"a sweep takes from 1 to {MOST_POINTS:,} values. Give {'fewer' if listed else 'some'}.")
    return [value.tolist() if isinstance(value, np.ndarray | np.generic) else value for value in listed]


def members_of(family: Family, setting: str, values: Iterable[Any], params: Changes) -> list[Member]:
    """The task at each value. Each is built, and so checked, and then lets go of its states."""
    build = family if callable(family) else _Varied(family, setting, params)
    members: list[Member] = []
    for value in values:
        with at(f"{setting} = {value!r:.60}"):
            built = build(value)
            task, origin = built if isinstance(built, Member) else _member(resolved(built, params))
            task.require_cost()
        last_task, last_origin = members[-1] if members else (None, None)
        members.append(Member(_bare(task, last_task), origin and _bare(origin, last_origin)))
    return members


def rival_scores(
    rival: Family, setting: str, values: Sequence[Any], members: Sequence[Member], params: Changes
) -> Iterator[Scores]:
    """The scores of another network at each value, on the swept task's data and by the swept task's cost."""

    def own(subject: Subject) -> Changes:
        return params and {name: value for name, value in params.items() if name in (task_of(subject).params or ())}

    build = rival if callable(rival) else _Varied(rival, setting, own(rival)).as_rival(members)
    for value, member in zip(values, members, strict=True):
        built = build(value)
        network = Model(task_of(built, own(built) if callable(rival) else None)).network
        ends = [(each.dims_of(each.inputs), each.dims_of(each.outputs)) for each in (network, member.task.network)]
        if ends[0] != ends[1]:
            raise QneuronError(
                "its inputs and outputs have the dimensions {} and {}, and the task's have {} and {}. "
                "Compare with a model of the same task.".format(*ends[0], *ends[1])
            )
        yield Model(member.task.replace(network=network)).evaluate()


def warmed(task: Task, donor: Network) -> Task | None:
    """The task with the donor's weights in every op that they fit, or None if there is none."""
    network, given = task.network, {op.name: op for op in donor.ops if op.has_weights}

    def filled(op: Op) -> Op:
        twin = given.get(op.name)
        if twin is None or not op.trainable or type(twin) is not type(op):
            return op
        fits = twin.shape(donor.wires) == op.shape(network.wires)
        return op.replace_unchecked(**{key: getattr(twin, key) for key in op.value_keys}) if fits else op

    ops = tuple(map(filled, network.ops))
    changed = any(new is not old for new, old in zip(ops, network.ops, strict=True))
    return task.with_network(network.replace_unchecked(ops=ops)) if changed else None


class _Varied:
    """A subject as a function of one setting. A model's weights are kept in every op that they still fit."""

    def __init__(self, subject: Subject, setting: str, params: Changes) -> None:
        self._setting, loaded = checked("setting", setting, Name), resolved(subject, params)
        task, origin = _member(loaded)
        self._loaded, self._params = Member(_bare(task), origin and _bare(origin)), params or {}
        self._trained = isinstance(loaded, Model)
        self._file = None
        if isinstance(subject, str | os.PathLike) and not is_model_file(subject):
            self._file = subject
        name = self._setting.removeprefix("params.")
        self._parameter = name if name in (task.params or ()) or name != self._setting else None
        if self._parameter in self._params:
            raise QneuronError(f"{self._parameter} is being swept. Do not set it as well.")

    def __call__(self, value: Any) -> Member:
        task, origin = self._task(value), self._loaded.origin
        if origin is None:
            return Member(task, None)
        with at("in the task that this model was simplified from"):
            if self._parameter is not None:
                return Member(task, _bare(origin).with_params(**{self._parameter: value}))
            if is_positional(self._setting):
                raise QneuronError("the ops have other numbers. Name the op or its kind, as in noise.p.")
            return Member(task, Task.from_table(with_setting(_table(origin), self._setting, value)))

    def as_rival(self, members: Sequence[Member]) -> Callable[[Any], Subject]:
        """Its network at each value. It need not have a setting that leaves the swept network as it is."""
        needed = any(member.task.network != members[0].task.network for member in members[1:])
        if self._parameter is not None or changes_network(self._tables, self._setting, needed):
            return self._task
        return lambda _: self._loaded.task.network

    @cached_property
    def _tables(self) -> TaskTables:
        """A file's own tables are used, since a task no longer has the keys of `layers` or `bricks`."""
        if self._file is not None:
            table = read_table(self._file)
            return table | changed_params(table.get("params"), table.get("data"), self._params)
        task = self._loaded.task
        return _table(task.replace_unchecked(network=without_values(task.network)) if self._trained else task)

    def _task(self, value: Any) -> Task:
        if self._parameter is not None and self._file is not None:
            return load_task(self._file, {**self._params, self._parameter: value})
        if self._parameter is not None:
            return _bare(self._loaded.task).with_params(**{self._parameter: value})
        task = Task.from_table(with_setting(self._tables, self._setting, value))
        return (warmed(task, self._loaded.task.network) or task) if self._trained else task


def _member(subject: Subject) -> Member:
    """Only the caller or a task says which processes do the work, and never a model."""
    found = resolved(subject)
    if isinstance(found, Task):
        return Member(found, None)
    return Member(found.task.replace_unchecked(train=found.task.train.portable()), found.origin)


def _table(task: Task) -> TaskTables:
    """A task's tables, with any Python function of its cost, which a file would leave out."""
    table = task.to_table()
    if task.cost is not None:
        for cost, keys in zip(
            (task.cost, *task.cost.extra), (table["cost"], *table["cost"].get("extra", ())), strict=True
        ):
            keys |= {key: value for key, value in asdict(cost).items() if callable(value)}
    return table


def _bare(task: Task, other: Task | None = None) -> Task:
    """A copy without anything that was worked out from it. It shares any data or cost that equals the other's."""
    same = [key for key in ("data", "cost") if other is not None and getattr(other, key) == getattr(task, key)]
    shared = {key: getattr(other, key) for key in same}
    return task.replace_unchecked(network=task.network.replace_unchecked(), **shared)


def without_values(network: Network) -> Network:
    """The network as it was before training."""

    def blank(op: Op) -> Op:
        if isinstance(op, Postselect):
            return op.replace_unchecked(accept="learn")
        return op.replace_unchecked(**dict.fromkeys(op.value_keys))

    return network.replace_unchecked(ops=tuple(blank(op) if op.trainable else op for op in network.ops))
