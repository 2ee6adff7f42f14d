"""`qneuron examples`."""

import click

from qneuron.cli.common import emit, json_option
from qneuron.errors import unknown
from qneuron.tasks.taskfile import examples
from qneuron.viz.summary import table


@click.command("examples")
@click.argument("name", required=False)
@json_option
def command(name: str | None, as_json: bool) -> None:
    """List the built-in task files, or print one to start your own from."""
    texts = examples()
    if name is None:
        titles = {key: text.partition("\n")[0].removeprefix("# ") for key, text in texts.items()}
        emit(as_json, lambda: titles, lambda: table(titles.items()))
    elif name in texts:
        emit(as_json, lambda: {"name": name, "text": texts[name]}, texts[name].rstrip)
    else:
        raise unknown("example", name, texts)
