"""How to make a model again: its task as the text of a task file, and the command that trained it."""

import re
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

import msgspec
import numpy as np

from qneuron.network.parameters import UNSAVED_FILE
from qneuron.sweeping.variants import untrained
from qneuron.tasks.model import Model, Record
from qneuron.tasks.settings import OptimizerName
from qneuron.tasks.task import Task

TASK_FILE, MODEL_FILE = "task.toml", "model.qnn"

_MOST_NUMBERS = 20_000


class Recipe(NamedTuple):
    """A command, and the task file that it reads, which is None if it is too large to print."""

    command: str
    toml: str | None
    retrains: bool
    """Whether the command makes the model from nothing. Otherwise the file holds the model's values."""
    remark: str


def recipe(model: Model) -> Recipe:
    """The way to repeat a model's training, or else to write the model down as a task with values."""
    record, table = model.record, _as_written(model.task, with_values=True)
    settings = {} if record is None else record.settings.portable().to_table()
    table["train"] = {key: value for key, value in table.get("train", {}).items() if key in settings}
    flags = []
    for key, value in settings.items():
        flags.append(f"--{key.replace('_', '-')}")
        if value is not True:
            flags.append(str(value))
    costs = () if model.task.cost is None else (model.task.cost, *model.task.cost.extra)
    in_python = any(cost.kind == "custom" for cost in costs)
    if record is not None and not (cause := _why_not_repeatable(record, in_python)):
        blank = _as_written(model.task, with_values=False)
        command = shlex.join(["qneuron", "train", TASK_FILE, *flags, "-o", MODEL_FILE])
        remark = "On the same machine and release, this gives the same weights."
        return Recipe(command, _toml(blank | {"train": table["train"]}), True, remark)
    if record is None:
        remark = "This model has no record of training: its values were given, or it was made from another."
    else:
        remark = f"The run ({shlex.join(flags)}) cannot be repeated from this page, since it {cause}."
    verb = "run" if "data" in table else "show"
    if costs and not in_python:
        verb = "evaluate"
    return Recipe(shlex.join(["qneuron", verb, TASK_FILE]), _toml(table), False, remark)


def _why_not_repeatable(record: Record, in_python: bool) -> str | None:
    if in_python or record.optimizer not in get_args(OptimizerName):
        return f"used {'a cost' if in_python else 'an optimiser'} written in Python, which no file stores"
    if record.warm:
        return "began from given values, which the model does not keep"
    return "was interrupted" if record.stop == "interrupted" else None


def _as_written(task: Task, with_values: bool) -> dict[str, Any]:
    """The tables of a task file, with the formulas and loops that the task was expanded from where they still serve."""
    table = (task if with_values else untrained(task)).to_table()
    if (template := table.pop("template", None)) is None:
        return table
    table["params"] = template["params"]
    for name, keys in template.get("tables", {}).items():
        table[name] = table.get(name, {}) | {key: value for key, value in keys.items() if not _needs_file(value)}
    if not with_values and "network" in template and not _needs_file(template["network"]):
        table["network"] = template["network"]
    return {"params": table["params"]} | table


def _needs_file(value: Any) -> bool:
    if isinstance(value, Mapping):
        return UNSAVED_FILE in value or any(map(_needs_file, value.values()))
    return isinstance(value, list) and any(map(_needs_file, value))


def _toml(tables: Mapping[str, Any]) -> str | None:
    """Tables as TOML with one op a line, or None if too large. tomli-w would give each wire and entry a line."""
    if _size(tables) > _MOST_NUMBERS:
        return None
    blocks = [
        f"[{name}]\n" + "".join(f"{_key(key)} = {_value(value)}\n" for key, value in table.items())
        for name, table in tables.items()
        if table
    ]
    return "\n".join(blocks)


def _size(value: Any) -> int:
    if isinstance(value, Mapping):
        value = list(value.values())
    return sum(map(_size, value)) if isinstance(value, list) else getattr(value, "size", 1)


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: Any, indent: str = "") -> str:
    """Numbers keep every digit, and a complex one is text. Tables, rows and matrices in a list get a line each."""
    if isinstance(value, np.ndarray):
        value = (value if value.imag.any() else value.real).tolist()
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item, indent)}" for key, item in value.items()) + " }"
    if isinstance(value, list) and any(isinstance(item, Mapping | list | np.ndarray) for item in value):
        return "[\n" + "".join(f"{indent}  {_value(item, indent + '  ')},\n" for item in value) + f"{indent}]"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, complex):
        value = repr(value).strip("()")
    text = msgspec.json.encode(value).decode()
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in text)
