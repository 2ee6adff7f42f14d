"""`qneuron explain`."""

import click

from qneuron.cli.common import emit, json_option, set_option
from qneuron.explaining.explain import explain
from qneuron.tasks.subjects import model_of


@click.command("explain")
@click.argument("model")
@set_option
@json_option
def command(model: str, params: dict[str, str], as_json: bool) -> None:
    """Say in plain text what a model's protocol is."""
    explanation = explain(model_of(model, params))
    emit(as_json, lambda: {"text": str(explanation), "sections": explanation.sections}, lambda: str(explanation))
