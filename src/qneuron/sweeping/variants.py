"""The task at each value of a sweep, the scores of the model to compare with, and warm starts."""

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

Sweepable = Subject | Callable[[Any], Subject]
"""A subject whose setting is to be changed, or a function from a value to a subject."""

MOST_POINTS = 1000


class Variant(NamedTuple):
    """The task at one value, and for a simplified model the task that it came from, at the same value.

    Neither holds its states or its cost terms, so that a long sweep takes little memory. Work is done on `copies`.
    """

    task: Task
    origin: Task | None

    def copies(self) -> tuple[Task, Task]:
        """Copies of the task to train, and of the task that the baselines and the bound are for."""
        task = _without_caches(self.task)
        return task, task if self.origin is None else _without_caches(self.origin)

    def model(self, network: Network, record: Record) -> Model:
        """The model of a network that was trained at this value."""
        return Model(self.task.replace_unchecked(network=network.replace_unchecked()), record, self.origin)


def checked_values(values: Iterable[Any]) -> list[Any]:
    """The values of a sweep, as a list."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise QneuronError(f"values = {values!r:.60} will not do. Give a list.")
    listed = list(itertools.islice(values, MOST_POINTS + 1))
    if not 0 < len(listed) <= MOST_POINTS:
        raise QneuronError(f"a sweep takes from 1 to {MOST_POINTS:,} values. Give {'fewer' if listed else 'some'}.")
    return list(map(without_numpy, listed))


def without_numpy(value: Any) -> Any:
    """A NumPy number or array as Python's number or list, and anything else as it is."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def variants_of(subject: Sweepable, setting: str, values: Iterable[Any], params: Changes) -> list[Variant]:
    """The task at each value. All are built here, so that a bad value is refused before any training."""
    build = subject if callable(subject) else _VariedSubject(subject, setting, params)
    variants: list[Variant] = []
    for value in values:
        with at(f"{setting} = {value!r:.60}"):
            built = build(value)
            task, origin = built if isinstance(built, Variant) else _variant_of(resolved(built, params))
            task.require_cost()
        last_task, last_origin = variants[-1] if variants else (None, None)
        variants.append(Variant(_without_caches(task, last_task), origin and _without_caches(origin, last_origin)))
    return variants


def reference_scores(
    reference: Sweepable, setting: str, values: Sequence[Any], variants: Sequence[Variant], params: Changes
) -> Iterator[Scores]:
    """The scores of another network at each value, on the swept task's data and by the swept task's cost."""

    def own(subject: Subject) -> Changes:
        """The changed parameters that this subject has too."""
        if not params:
            return None
        known = task_of(subject).params or ()
        return {name: value for name, value in params.items() if name in known}

    build = (
        reference if callable(reference) else _VariedSubject(reference, setting, own(reference)).as_reference(variants)
    )
    for value, variant in zip(values, variants, strict=True):
        built = build(value)
        network = Model(task_of(built, own(built) if callable(reference) else None)).network
        its, wanted = _outer_dims(network), _outer_dims(variant.task.network)
        if its != wanted:
            raise QneuronError(
                f"its inputs and outputs have the dimensions {its[0]} and {its[1]}, and the task's have {wanted[0]} "
                f"and {wanted[1]}. Compare with a model of the same task."
            )
        yield Model(variant.task.replace(network=network)).evaluate()


def _outer_dims(network: Network) -> tuple[Sequence[int], Sequence[int]]:
    return network.dims_of(network.inputs), network.dims_of(network.outputs)


def warm_started(task: Task, neighbour: Network) -> Task | None:
    """The task with the neighbour's weights in every op that they fit, or None if there is none."""
    network, given = task.network, {op.name: op for op in neighbour.ops if op.has_weights}

    def filled(op: Op) -> Op:
        twin = given.get(op.name)
        if twin is None or not op.trainable or type(twin) is not type(op):
            return op
        fits = twin.shape(neighbour.wires) == op.shape(network.wires)
        return op.replace_unchecked(**{key: getattr(twin, key) for key in op.value_keys}) if fits else op

    ops = tuple(map(filled, network.ops))
    changed = any(new is not old for new, old in zip(ops, network.ops, strict=True))
    return task.with_network(network.replace_unchecked(ops=ops)) if changed else None


class _VariedSubject:
    """A subject as a function of one setting. A model's weights are kept in every op that they still fit."""

    def __init__(self, subject: Subject, setting: str, params: Changes) -> None:
        self._setting, loaded = checked("setting", setting, Name), resolved(subject, params)
        task, origin = _variant_of(loaded)
        self._loaded, self._params = Variant(_without_caches(task), origin and _without_caches(origin)), params or {}
        self._trained = isinstance(loaded, Model)
        self._file = None
        if isinstance(subject, str | os.PathLike) and not is_model_file(subject):
            self._file = subject
        name = self._setting.removeprefix("params.")
        self._parameter = name if name in (task.params or ()) or name != self._setting else None
        if self._parameter in self._params:
            raise QneuronError(f"{self._parameter} is being swept. Do not set it as well.")

    def __call__(self, value: Any) -> Variant:
        task, origin = self._task(value), self._loaded.origin
        if origin is None:
            return Variant(task, None)
        with at("in the task that this model was simplified from"):
            if self._parameter is not None:
                return Variant(task, _without_caches(origin).with_params(**{self._parameter: value}))
            if is_positional(self._setting):
                raise QneuronError("the ops have other numbers. Name the op or its kind, as in noise.p.")
            return Variant(task, Task.from_table(with_setting(_table(origin), self._setting, value)))

    def as_reference(self, variants: Sequence[Variant]) -> Callable[[Any], Subject]:
        """The model to compare with, at each value. It needs the setting only if that changes the swept network."""
        needed = any(variant.task.network != variants[0].task.network for variant in variants[1:])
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
        return _table(untrained(task) if self._trained else task)

    def _task(self, value: Any) -> Task:
        if self._parameter is not None and self._file is not None:
            return load_task(self._file, {**self._params, self._parameter: value})
        if self._parameter is not None:
            return _without_caches(self._loaded.task).with_params(**{self._parameter: value})
        task = Task.from_table(with_setting(self._tables, self._setting, value))
        if self._trained:
            return warm_started(task, self._loaded.task.network) or task
        return task


def _variant_of(subject: Subject) -> Variant:
    """A subject's task and origin. A model's `workers` and `scheduler` are ignored."""
    found = resolved(subject)
    if isinstance(found, Task):
        return Variant(found, None)
    return Variant(found.task.replace_unchecked(train=found.task.train.portable()), found.origin)


def _table(task: Task) -> TaskTables:
    """A task's tables, with any Python function of its cost, which a file would leave out."""
    table = task.to_table()
    if task.cost is not None:
        costs, tables = (task.cost, *task.cost.extra), (table["cost"], *table["cost"].get("extra", ()))
        for cost, keys in zip(costs, tables, strict=True):
            keys |= {key: value for key, value in asdict(cost).items() if callable(value)}
    return table


def _without_caches(task: Task, other: Task | None = None) -> Task:
    """A copy without cached states, terms or graph. Data or a cost equal to `other`'s is shared with it."""
    same = [key for key in ("data", "cost") if other is not None and getattr(other, key) == getattr(task, key)]
    shared = {key: getattr(other, key) for key in same}
    return task.replace_unchecked(network=task.network.replace_unchecked(), **shared)


def untrained(task: Task) -> Task:
    """The task without the values of its trainable ops."""

    def blank(op: Op) -> Op:
        if isinstance(op, Postselect):
            return op.replace_unchecked(accept="learn")
        return op.replace_unchecked(**dict.fromkeys(op.value_keys))

    ops = tuple(blank(op) if op.trainable else op for op in task.network.ops)
    return task.replace_unchecked(network=task.network.replace_unchecked(ops=ops))
