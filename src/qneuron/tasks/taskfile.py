"""Reading task files, and the ones that come with qneuron."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qneuron import limits
from qneuron.errors import QneuronError, at, unknown
from qneuron.files import PathLike, reading
from qneuron.io.toml import BACKSLASH_ADVICE, parse_toml
from qneuron.tasks.cases import varied_parameters
from qneuron.tasks.task import Task
from qneuron.tasks.template import changed_params

_EXAMPLES = Path(__file__).parent.parent / "examples"
_INTEGER_BITS = 128


def examples() -> dict[str, str]:
    """The text of each built-in task file, by name."""
    return {path.stem: path.read_text("utf-8") for path in sorted(_EXAMPLES.glob("*.toml"))}


def load_task(path: PathLike, params: Mapping[str, float | str] | None = None) -> Task:
    """The task in a TOML file, or the built-in example of that name. `params` changes some of its parameters.

    >>> load_task("teleport").network.outputs
    ('b',)
    """
    table = read_table(path)
    with at(path):
        return Task.from_table(table | changed_params(table.get("params"), table.get("data"), params or {}))


def read_table(path: PathLike) -> dict[str, Any]:
    """The tables of a task file, with the paths in it made relative to the working folder."""
    path = _found(path)
    with reading(path, limits.TASK_FILE_BYTES) as file:
        table = parse_toml(file.read())
        if "template" in table:
            raise QneuronError("the key 'template' belongs to model files. Remove it.")
        # Braces in the folder's own name are no formulas.
        escapes = {ord("{"): "{{", ord("}"): "}}"} if _expands_braces(table) else {}
        table = _anchored(table, Path(str(path.parent).translate(escapes)))
        _refuse_bare_labels(table.get("data"))
        if isinstance(settings := table.get("train"), dict) and settings.pop("scheduler", None) is not None:
            warnings.warn(f"{path}: a file cannot name a scheduler, so it is left out. Give --scheduler.", stacklevel=2)
        return table


def _expands_braces(table: Mapping[str, Any]) -> bool:
    return "params" in table or bool(varied_parameters(table.get("data")))


def _found(given: PathLike) -> Path:
    path = Path(given)
    if os.path.isfile(path) or path.suffix or len(path.parts) != 1:
        return path
    if f"{path.name}.toml" not in os.listdir(_EXAMPLES):
        raise QneuronError(f"there is no such file, and it is an {unknown('example', path.name, examples())}")
    return _EXAMPLES / f"{path.name}.toml"


def _anchored(value: Any, folder: Path, depth: int = 0) -> Any:
    if isinstance(value, int) and value.bit_length() > _INTEGER_BITS:
        raise QneuronError(f"a whole number in it has over {_INTEGER_BITS} bits. Use a smaller one.")
    if not isinstance(value, list | dict):
        return value
    limits.require_nesting(depth)
    if isinstance(value, list):
        return [_anchored(item, folder, depth + 1) for item in value]
    return {
        key: _located(item, folder) if key == "file" and isinstance(item, str) else _anchored(item, folder, depth + 1)
        for key, item in value.items()
    }


def _located(name: str, folder: Path) -> str:
    """A path in a task file, which may have been written on Windows."""
    if any(character < " " for character in name):
        raise QneuronError(f"the path {name!r:.80} holds a control character. {BACKSLASH_ADVICE}")
    return str(folder / os.path.expanduser(name if os.path.exists(folder / name) else name.replace("\\", "/")))


def _refuse_bare_labels(data: object) -> None:
    """[0, 1] is the ket |1⟩, and also two labels that someone typed without their quotes."""
    states = data.get("inputs") if isinstance(data, dict) else None
    if states in ([0, 1], [1, 0]) and all(type(value) is int for value in states):
        labels = '["{}", "{}"]'.format(*states)
        raise QneuronError(f"[data]: inputs = {states} could be two labels or one ket. Write {labels} or [{states}].")
