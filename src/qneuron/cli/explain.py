"""`qneuron explain`."""

import click

from qneuron.cli.common import emit, json_option, open_model, set_option
from qneuron.explaining.explain import explain


@click.command("explain")
@click.argument("model")
@set_option
@json_option
def command(model: str, params: dict[str, str], as_json: bool) -> None:
    """Say in plain text what a model's protocol is."""
    explanation = explain(open_model(model, params))
    emit(as_json, lambda: {"text": str(explanation), "sections": explanation.sections}, lambda: str(explanation))
