"""`qneuron show`."""

import shutil
from typing import Any

import click
from msgspec.structs import asdict

from qneuron.cli.common import emit, json_option, set_option
from qneuron.errors import QneuronError
from qneuron.files import claim
from qneuron.tasks.resources import resources
from qneuron.tasks.subjects import task_of
from qneuron.viz.summary import describe, fact_rows, facts, table


@click.command("show")
@click.argument("task")
@click.option("-o", "--output", metavar="PICTURE", help="Draw it as a .png, .svg or .pdf file, and plan no work.")
@click.option(
    "--kind",
    type=click.Choice(["auto", "circuit", "graph"]),
    default="auto",
    help="What the picture shows. Default: the graph of a network of nothing but neurons, and otherwise the circuit.",
)
@set_option
@json_option
def command(task: str, output: str | None, kind: Any, params: dict[str, str], as_json: bool) -> None:
    """Draw a task or a model, with its resources and its planned work and memory."""
    subject = task_of(task, params)
    if output is None:
        if kind == "graph":
            raise QneuronError("a graph is drawn only as a picture. Add -o, as in -o graph.png.")
        emit(as_json, lambda: facts(subject), lambda: describe(subject, shutil.get_terminal_size((110, 24)).columns))
        return
    from qneuron.viz.drawing import draw
    from qneuron.viz.figures import check_picture, save_figure

    check_picture(output)
    claim(output)
    save_figure(draw(subject, kind), output)
    found = asdict(resources(subject.network))
    emit(as_json, lambda: found | {"picture": output}, lambda: table([*fact_rows(found), ("saved", output)]))
