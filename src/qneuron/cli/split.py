"""`qneuron split`."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

from qneuron.cli.common import check_output, emit, json_option, open_model
from qneuron.display.summary import table
from qneuron.errors import QneuronError, listed
from qneuron.recipes.halves import split


def halves_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that save the two halves."""
    command = click.option("--decoder", metavar="MODEL", help="Save the half after the cut.")(command)
    return click.option("--encoder", metavar="MODEL", help="Save the half up to the cut.")(command)


def checked_outputs(paths: Mapping[str, str | None], sources: Iterable[str]) -> dict[str, str]:
    """The files that were asked for, once each has proved to be writable, and neither another of them nor a source."""
    given = {key: path for key, path in paths.items() if path is not None}
    if len(set(map(os.path.realpath, given.values()))) < len(given):
        raise QneuronError(f"two of {listed(given.values())} are one file. Give each its own name.")
    for source in [*sources] or [""]:
        for path in given.values():
            check_output(path, source)
    return given


@click.command("split")
@click.argument("model")
@click.option("--after", metavar="OP", help="The name of the op after which to cut. Default: the narrowest place.")
@halves_options
@json_option
def command(model: str, after: str | None, as_json: bool, **paths: Any) -> None:
    """Cut a model into an encoder and a decoder."""
    files = checked_outputs(paths, [model])
    halves = split(open_model(model), after)
    for half, path in files.items():
        getattr(halves, half).save(path)
    code = halves.encoder.network.outputs
    emit(as_json, lambda: {"code": code} | files, lambda: table([("code", listed(code)), *files.items()]))
