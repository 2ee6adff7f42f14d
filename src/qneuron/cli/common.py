"""What the verbs share: reading their arguments, and printing their results."""

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import click
import msgspec

from qneuron.errors import QneuronError, at
from qneuron.io.toml import parse_toml
from qneuron.quantum.labels import is_label
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import model_of, task_of
from qneuron.tasks.task import Task

STATES_HELP = "Labels with commas between them, basis, axis, haar, a file, or a table such as '{ random = 16 }'."

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
device_option = click.option("--device", type=click.Choice(["cpu", "gpu"]), default="cpu", help="Where to compute.")


def _assignments(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.partition("=") for text in given]
    for name, _, value in pairs:
        if not name.strip() or not value.strip():
            raise click.BadParameter(f"{name!r:.60} gives no value. Write NAME=VALUE, as in n=4.")
    return {name.strip(): value for name, _, value in pairs}


set_option = click.option(
    "--set", "params", multiple=True, metavar="NAME=VALUE", callback=_assignments, help="Change a parameter."
)


def open_task(path: str, params: Mapping[str, str] | None = None) -> Task:
    """The task of a task file, a model file or a built-in example, with the parameters of `--set`."""
    return task_of(path, params)


def open_model(path: str, params: Mapping[str, str] | None = None) -> Model:
    """A model, or a task whose ops all have values, with the parameters of `--set`."""
    return model_of(path, params)


def states(text: str | None) -> Any:
    """A set of states from the command line, in the form that a task file would give it."""
    if text is None or text in ("basis", "axis", "haar"):
        return text
    if text.lstrip().startswith(("{", "[")):
        with at(repr(text[:60])):
            return parse_toml(f"states = {text}".encode(errors="replace"))["states"]
    labels = [label.strip() for label in text.split(",")]
    if len(labels) > 1 and not os.path.exists(text) and all(os.path.exists(n) and not is_label(n) for n in labels):
        return [{"file": name} for name in labels]
    is_path = os.path.exists(text) or "/" in text or os.path.splitext(text)[1][1:2].isalpha()
    return {"file": text} if is_path and not all(map(is_label, labels)) else labels


def emit(as_json: bool, result: Callable[[], Mapping[str, Any]], text: Callable[[], str]) -> None:
    """Print a result as JSON or as text. Only the one that is printed is computed."""
    printed = _json(result()) if as_json else text()
    try:
        click.echo(printed)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise QneuronError(f"cannot print the result: {error.strerror}.") from None


def _json(result: Mapping[str, Any]) -> str:
    """JSON in ASCII, which reads the same in the encoding of any pipe."""
    text = msgspec.json.encode(result, enc_hook=_listed).decode()
    return text if text.isascii() else re.sub(r"[^\x00-\x7f]+", lambda run: json.dumps(run[0])[1:-1], text)


def _listed(value: Any) -> Any:
    return {"re": value.real.tolist(), "im": value.imag.tolist()} if value.dtype.kind == "c" else value.tolist()
