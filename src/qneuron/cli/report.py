"""`qneuron report`."""

from pathlib import Path

import click
from msgspec.structs import asdict

from qneuron.cli.common import cheap_option, emit, json_option, set_option
from qneuron.errors import QneuronError, printable
from qneuron.files import claim
from qneuron.tasks.subjects import model_of
from qneuron.viz.summary import number, table


@click.command("report")
@click.argument("model")
@click.option("-o", "--output", metavar="FILE.html", required=True, help="The page to write.")
@click.option("--title", help="The page's heading. Default: the model's name.")
@set_option
@cheap_option
@json_option
def command(model: str, output: str, title: str | None, params: dict[str, str], cheap: bool, as_json: bool) -> None:
    """Write one self-contained HTML page about a model."""
    from qneuron.viz.report import report

    subject = model_of(model, params)
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise QneuronError(f"a report is a web page, and {output} is not the name of one. End it in .html.")
    claim(output)
    result = asdict(report(subject, output, title=title or Path(model).stem, cheap=cheap))
    del result["html"]
    rows = [(key, number(result[key])) for key in ("cost", "bound") if result[key] is not None]
    rows += [("left out", f"{name.lower()}: {printable(reason)}") for name, reason in result["left_out"].items()]
    emit(as_json, lambda: result | {"file": output}, lambda: table([*rows, ("saved", output)]))
