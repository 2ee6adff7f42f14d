"""Reading task files, and the ones that come with qneuron."""

import os
import tomllib
from pathlib import Path
from typing import Any

from qneuron import limits
from qneuron.errors import QneuronError, at, unknown
from qneuron.files import PathLike, reading
from qneuron.tasks.task import Task

_EXAMPLES = Path(__file__).parent.parent / "examples"


def examples() -> dict[str, str]:
    """The text of each built-in task file, by name."""
    return {path.stem: path.read_text("utf-8") for path in sorted(_EXAMPLES.glob("*.toml"))}


def load_task(path: PathLike) -> Task:
    """The task in a TOML file, or the built-in example of that name.

    >>> load_task("teleport").network.outputs
    ('b',)
    """
    table = read_table(path)
    with at(path):
        return Task.from_table(table)


def read_table(path: PathLike) -> dict[str, Any]:
    """The tables of a task file, with the paths in it made relative to the working folder."""
    path = _found(path)
    with reading(path, limits.TASK_FILE_BYTES) as file:
        try:
            return _anchored(tomllib.loads(file.read().decode("utf-8-sig")), path.parent)
        except UnicodeDecodeError:
            raise QneuronError("this is not UTF-8 text. Save the task file as UTF-8.") from None
        except (ValueError, RecursionError) as error:
            raise QneuronError(f"this is not valid TOML: {error}.") from None


def _found(given: PathLike) -> Path:
    path = Path(given)
    if os.path.isfile(path) or path.suffix or len(path.parts) != 1:
        return path
    if path.name not in (names := [example.stem for example in _EXAMPLES.glob("*.toml")]):
        raise QneuronError(f"there is no such file, and it is an {unknown('example', path.name, sorted(names))}")
    return _EXAMPLES / f"{path.name}.toml"


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_anchored(item, folder) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: str(folder / item) if key == "file" and isinstance(item, str) else _anchored(item, folder)
        for key, item in value.items()
    }
