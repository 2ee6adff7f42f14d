"""`qneuron split`."""

from collections.abc import Callable
from typing import Any

import click

from qneuron.applications.split import split
from qneuron.cli.common import emit, json_option, open_model
from qneuron.errors import listed
from qneuron.files import claim
from qneuron.viz.summary import table


def halves_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that save the two halves."""
    command = click.option("--decoder", metavar="MODEL", help="Save the half after the cut.")(command)
    return click.option("--encoder", metavar="MODEL", help="Save the half up to the cut.")(command)


@click.command("split")
@click.argument("model")
@click.option("--after", metavar="OP", help="The name of the op after which to cut. Default: the narrowest cut.")
@halves_options
@json_option
def command(model: str, after: str | None, as_json: bool, **paths: Any) -> None:
    """Cut a model into an encoder and a decoder."""
    files = {half: path for half, path in paths.items() if path is not None}
    claim(*files.values())
    halves = split(open_model(model), after)
    for half, path in files.items():
        getattr(halves, half).save(path)
    code = halves.encoder.network.outputs
    emit(as_json, lambda: {"code": code} | files, lambda: table([("code", listed(code)), *files.items()]))
