"""`qneuron recall`."""

from pathlib import Path
from typing import Any

import click

from qneuron.applications.hopfield import Hopfield, Recall
from qneuron.applications.hopfield.grids import read_grid, read_patterns, size
from qneuron.cli.common import emit, json_option
from qneuron.errors import QneuronError, counted
from qneuron.files import claim
from qneuron.viz.summary import SummaryRows, number, table

_LISTED_PATTERNS = 6
_LISTED_UPDATES = 20
_STOPS = {"done": "", "settled": ", settled", "unsettled": ", and it has not settled"}


@click.command("recall")
@click.argument("patterns", nargs=-1)
@click.option("--cue", required=True, metavar="GRID", help="Where to start. Write + for a cell in |+>.")
@click.option("--order", metavar="CELLS", help="Such as 0,1,2, or random. Default: the + cells, then the others.")
@click.option("--updates", type=int, help="Stop after this many updates.")
@click.option("--sweeps", type=int, help="Stop after this many passes through the order.")
@click.option("--settle", is_flag=True, help="Go on until the grid is stable. The default, unless cells are listed.")
@click.option("--depth", type=int, help="The neurons' depth. Default: the least that obeys a typical field.")
@click.option("--gamma", type=float, help="One scale from field to angle. Default: each cell's largest safe one.")
@click.option("--weights", type=Path, metavar="FILE", help="A matrix to use in place of Hebb's rule.")
@click.option("--biases", type=Path, metavar="FILE", help="One bias for each cell.")
@click.option("--runs", type=int, help="Sample this many runs. Default: exact up to 16 cells, and then 1,000.")
@click.option("--seed", type=int, help="The seed for runs and a random order. Default: drawn anew.")
@click.option("-o", "--output", metavar="PICTURE", help="Draw the grid after each update, as PNG, SVG or PDF.")
@click.option("--save", metavar="MODEL", help="Write the network of the updates, to run or export.")
@json_option
def command(
    patterns: tuple[str, ...],
    cue: str,
    order: str | None,
    output: str | None,
    save: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Store patterns in a Hopfield memory, and recall one from a cue.

    Each of PATTERNS is a grid such as 111/100/111 or C=111/100/111, or a file of grids, such as a text with blank
    lines between them. Cells count from 0, row by row.

    Try: qneuron recall C=111/100/111 Y=101/010/010 --cue +++/100/111
    """
    stored = {key: options.pop(key) for key in ("weights", "biases", "depth", "gamma")}
    claim(output, save)
    if output is not None:
        from qneuron.viz.figures import check_picture, save_figure

        check_picture(output)
    memory = Hopfield(_patterns(patterns, cue) if patterns else None, **stored)
    recall = memory.recall(cue, order=_order(order), **options)
    if save is not None:
        recall.model.save(save)
    if output is not None:
        save_figure(recall.figure(), output)
    files = {key: path for key, path in (("picture", output), ("model", save)) if path is not None}
    emit(as_json, lambda: _result(recall) | files, lambda: _text(recall, [("saved", path) for path in files.values()]))


def _patterns(given: tuple[str, ...], cue: str) -> Any:
    """The patterns to store. A single table whose rows each have the cue's size is read as one pattern a row."""
    patterns = read_patterns(given)
    first, *others = patterns.values()
    return first if not others and len(first) > 1 and first.shape[1] == read_grid(cue, "cue").size else patterns


def _order(text: str | None) -> Any:
    if text is None or text == "random":
        return text
    try:
        return [int(cell) for cell in text.replace(",", " ").split()]
    except ValueError:
        raise QneuronError(f"order: {text!r:.60} will not do. List cells, as in 0,1,2, or write random.") from None


def _result(recall: Recall) -> dict[str, Any]:
    last = {name: probabilities[-1] for name, probabilities in recall.recalled.items()}
    result = {"probabilities": last, "outcomes": recall.outcomes(), "grid": recall.grid(), "updates": len(recall.order)}
    keys = ("agreement", "recalled", "order", "stop", "stable", "depth", "qubits", "runs", "seed")
    return result | {key: getattr(recall, key) for key in keys}


def _text(recall: Recall, saved: SummaryRows) -> str:
    agreement, updates = recall.agreement, len(recall.order)
    names = sorted(agreement, key=lambda name: (-recall.recalled[name][-1], -agreement[name]))[:_LISTED_PATTERNS]
    ((grid, probability),) = recall.outcomes(1).items()
    rows = [("likeliest", f"with probability {number(probability)}"), *(("", line) for line in grid.split("/"))]
    for name in names:
        found = f"probability {number(round(recall.recalled[name][-1], 14))}, {agreement[name]:.1%} of cells agree"
        rows.append((f"pattern {name}", found))
    ending = f"{counted(updates, 'update')}{_STOPS[recall.stop]}"
    rows.append(("stop", f"{ending}; stable with probability {number(recall.stable)}"))
    rows.append(("qubits", f"{recall.qubits:,} = {size(recall.cue.shape)} cells + {updates:,} + depth {recall.depth}"))
    method = "exact" if recall.runs is None else counted(recall.runs, "sampled run")
    rows.append(("method", method if recall.seed is None else f"{method}, seed {recall.seed}"))
    return table(rows + saved) + (_by_update(recall, names) if names and 0 < updates <= _LISTED_UPDATES else "")


def _by_update(recall: Recall, names: list[str]) -> str:
    lines = [["cell", *(f"pattern {name}" for name in names)]]
    for after, cell in enumerate(["", *recall.order]):
        lines.append([str(cell), *(number(round(recall.recalled[name][after], 14)) for name in names)])
    labels = ["update", "cue", *map(str, range(1, len(lines) - 1))]
    return "\n\n" + table(zip(labels, ("".join(f"{word:13} " for word in line) for line in lines), strict=True))
