"""`qneuron show`."""

import shutil

import click

from qneuron.cli.common import emit, json_option, open_task
from qneuron.display.summary import describe, facts


@click.command("show")
@click.argument("task")
@json_option
def command(task: str, as_json: bool) -> None:
    """Draw a task or a model, with its resources and its planned work and memory."""
    subject = open_task(task)
    emit(as_json, lambda: facts(subject), lambda: describe(subject, shutil.get_terminal_size((110, 24)).columns))
