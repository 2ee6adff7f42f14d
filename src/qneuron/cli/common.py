"""What the verbs share: their common flags, reading sets of states, the progress bar, and printing results."""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, TypeVar, get_args, get_origin

import click
import msgspec

from qneuron.errors import QneuronError, at
from qneuron.io.toml import parse_toml
from qneuron.quantum.labels import is_label
from qneuron.tasks.settings import Settings

STATES_HELP = "Labels with commas between them, basis, axis, haar, a file, or a table such as '{ random = 16 }'."

_BAR_DELAY, _BAR_INTERVAL = 0.3, 0.1  # Seconds before the progress bar appears, and between its updates.
_Event = TypeVar("_Event")

cheap_option = click.option("--cheap", is_flag=True, help="Prove only the lower bounds that take milliseconds.")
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


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one flag for each field of `Settings`. Those that are not given are None."""
    for name, hint in reversed(Settings.__annotations__.items()):
        annotated = hint if hasattr(hint, "__metadata__") else get_args(hint)[0]  # The X of `X | None`.
        kind, meta = get_args(annotated)
        form: dict[str, Any] = {"type": kind}
        if kind is bool:
            form = {"is_flag": True, "default": None}
        elif get_origin(kind) is Literal:
            form = {"type": click.Choice(get_args(kind))}
        command = click.option(f"--{name.replace('_', '-')}", help=meta.description, **form)(command)
    return command


def states(text: str | None) -> Any:
    """A set of states from the command line, in the form that a task file would give it."""
    if text is None or text in ("basis", "axis", "haar"):
        return text
    if text.lstrip().startswith(("{", "[")):
        with at(repr(text[:60])):
            return parse_toml(f"states = {text}".encode(errors="replace"))["states"]
    words = [word.strip() for word in text.split(",")]
    if all(map(is_label, words)):
        return words
    if not os.path.exists(text) and all(os.path.exists(word) and not is_label(word) for word in words):
        return [{"file": word} for word in words]
    has_suffix = os.path.splitext(text)[1][1:2].isalpha()
    return {"file": text} if os.path.exists(text) or "/" in text or has_suffix else words


@contextmanager
def progress_bar(words: Callable[[_Event], tuple[str, float, float]]) -> Iterator[Callable[[_Event], None] | None]:
    """A job's progress callback, or None where stderr is not a terminal. `words` gives text, done and total."""
    due = time.monotonic() + _BAR_DELAY
    bar: Any = None

    def update(event: _Event) -> None:
        nonlocal due, bar
        if time.monotonic() < due:
            return
        due = time.monotonic() + _BAR_INTERVAL
        if bar is None:
            bar = stack.enter_context(_bar())
        text, done, total = words(event)
        bar.update(bar.task_ids[0], description=text, completed=done, total=total, refresh=True)

    with ExitStack() as stack:
        yield update if sys.stderr.isatty() else None


def _bar() -> Any:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(24),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    bar.add_task("")
    return bar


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
    text = msgspec.json.encode(result, enc_hook=_array_as_lists).decode()
    return text if text.isascii() else re.sub(r"[^\x00-\x7f]+", lambda run: json.dumps(run[0])[1:-1], text)


def _array_as_lists(value: Any) -> Any:
    return {"re": value.real.tolist(), "im": value.imag.tolist()} if value.dtype.kind == "c" else value.tolist()
