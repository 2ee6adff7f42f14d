"""`qneuron schema`."""

import json

import click

from qneuron.tasks.schema import schema


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of the task file, for editors."""
    click.echo(json.dumps(schema(), indent=1))
