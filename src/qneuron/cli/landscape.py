"""`qneuron landscape`."""

from pathlib import Path
from typing import Any, Literal

import click
import msgspec
import numpy as np

from qneuron.cli.common import emit, json_option, set_option
from qneuron.errors import QneuronError, counted, unknown
from qneuron.files import claim
from qneuron.io.toml import parse_toml
from qneuron.landscapes.directions import Direction
from qneuron.landscapes.landscape import Landscape, landscape
from qneuron.tasks.subjects import task_of
from qneuron.viz.summary import SummaryRows, number, table

_KINDS = (".csv", ".png", ".svg", ".pdf")
_AXIS_HELP = 'A weight such as neuron/theta or u/XZ, random, or a table such as \'{ "u/XI" = 1, "u/IX" = -1 }\'.'


@click.command("landscape")
@click.argument("task")
@click.option("-x", "--x", metavar="WEIGHT", help=_AXIS_HELP)
@click.option("-y", "--y", metavar="WEIGHT", help="Another. Default: random, unless there are only two weights.")
@click.option("--x-range", type=(float, float), metavar="LOW HIGH", help="Default: a period, centred on the model.")
@click.option("--y-range", type=(float, float), metavar="LOW HIGH", help="The same for y.")
@click.option("--points", type=int, help="The grid's points along each axis. Default: 61.")
@click.option(
    "--start", type=(float, float), metavar="X Y", help="Where the path begins. Default: a high, steep point."
)
@click.option("--steps", type=int, help="The most steps of the path. Default: 500.")
@click.option("--rate", type=float, help="The learning rate of the path. Default: from the gradients.")
@click.option("--seed", type=int, help="For training and random directions. Default: drawn anew.")
@click.option(
    "-o", "--output", "outputs", metavar="FILE", multiple=True, help="A .csv, .png, .svg or .pdf; may repeat."
)
@click.option("--view", type=click.Choice(["both", "surface", "contour"]), default="both", help="What a picture shows.")
@set_option
@json_option
def command(
    task: str,
    x: str | None,
    y: str | None,
    outputs: tuple[str, ...],
    view: Literal["both", "surface", "contour"],
    params: dict[str, str],
    as_json: bool,
    **options: Any,
) -> None:
    """Map the cost over two weights, with a path of descent. A task that lacks values is trained first."""
    for output in outputs:
        if (kind := Path(output).suffix.lower()) not in _KINDS:
            raise unknown("kind of output", kind, _KINDS)
        claim(output)
    given = {key: value for key, value in options.items() if value is not None}
    found = landscape(task_of(task, params), _direction(x), _direction(y), **given)
    for output in outputs:
        if output.lower().endswith(".csv"):
            found.save_csv(output)
        else:
            from qneuron.viz.landscape import plot_landscape

            plot_landscape(found, output, view=view)
    saved = [("saved", output) for output in outputs]
    emit(as_json, lambda: msgspec.structs.asdict(found) | {"files": outputs}, lambda: table(_rows(found) + saved))


def _direction(text: str | None) -> Direction | None:
    if text is None or not text.lstrip().startswith("{"):
        return text
    try:
        return parse_toml(f"direction = {text}".encode(errors="replace"))["direction"]
    except QneuronError:
        raise QneuronError(f'{text!r:.60} is not a TOML table, such as {{ "u/XI" = 1, "u/IX" = -1 }}.') from None


def _rows(found: Landscape) -> SummaryRows:
    def at(step: int) -> str:
        x, y = found.path[step].round(4) + 0
        return f"cost {number(found.path_costs[step])} at ({x:g}, {y:g})"

    axes = zip("xy", found.labels, (found.x, found.y), strict=True)
    return [
        *(
            (name, f"{label}, {len(ticks)} points from {ticks[0]:.4g} to {ticks[-1]:.4g}")
            for name, label, ticks in axes
        ),
        ("costs", f"{number(np.nanmin(found.costs))} to {number(np.nanmax(found.costs))}"),
        ("path", f"{counted(len(found.path) - 1, 'step')} from {at(0)} to {at(-1)}"),
        ("seed", str(found.seed)),
    ]
