"""How to make a model again: its task as the text of a task file, and the command that trained it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from qneuron.network.op import Trainable
from qneuron.tasks.model import Model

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
    record, table = model.record, model.task.to_table()
    settings = {} if record is None else record.settings.to_table()
    table["train"] = {key: value for key, value in table.get("train", {}).items() if key in settings}
    flags = [f"--{key.replace('_', '-')}" + f" {value}" * (value is not True) for key, value in settings.items()]
    if record is not None and not record.warm and record.stop != "interrupted":
        for op, keys in zip(model.network.ops, table["network"]["ops"], strict=True):
            for key in op.value_keys if isinstance(op, Trainable) and not op.fixed else ():
                keys.pop(key, None)
        command = " ".join(["qneuron train", TASK_FILE, *flags, "-o", MODEL_FILE])
        return Recipe(command, _toml(table), True, "On the same machine and release, this gives the same weights.")
    if record is None:
        remark = "This model has no record of training: its values were given, or it was made from another."
    else:
        cause = "began from given values, which the model does not keep" if record.warm else "was interrupted"
        remark = f"The run ({' '.join(flags)}) cannot be repeated from this page, since it {cause}."
    verb = "evaluate" if model.task.cost is not None else "show" if "data" not in table else "run"
    return Recipe(f"qneuron {verb} {TASK_FILE}", _toml(table), False, remark)


def _toml(tables: Mapping[str, Any]) -> str | None:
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
    return re.sub("[\x7f-\x9f]", lambda odd: f"\\u{ord(odd[0]):04x}", msgspec.json.encode(value).decode())
