"""`qneuron split`."""

from collections.abc import Callable
from typing import Any

import click

from qneuron.applications.split import split
from qneuron.circuits.compile import in_case
from qneuron.cli.common import emit, json_option, set_option
from qneuron.errors import listed
from qneuron.files import claim
from qneuron.tasks.subjects import model_of
from qneuron.viz.summary import table


def halves_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that save the two halves."""
    command = click.option("--decoder", metavar="MODEL", help="Save the half after the cut.")(command)
    return click.option("--encoder", metavar="MODEL", help="Save the half up to the cut.")(command)


@click.command("split")
@click.argument("model")
@click.option("--after", metavar="OP", help="The name of the op after which to cut. Default: the narrowest cut.")
@click.option("--case", type=int, help="Fill slots and parameters from this case, counted from 0.")
@halves_options
@set_option
@json_option
def command(
    model: str, after: str | None, case: int | None, params: dict[str, str], as_json: bool, **paths: Any
) -> None:
    """Cut a model into an encoder and a decoder."""
    files = {half: path for half, path in paths.items() if path is not None}
    claim(*files.values())
    whole = model_of(model, params)
    halves = split(whole if case is None else in_case(whole, case), after)
    for half, path in files.items():
        getattr(halves, half).save(path)
    code = halves.encoder.network.outputs
    emit(as_json, lambda: {"code": code} | files, lambda: table([("code", listed(code)), *files.items()]))
