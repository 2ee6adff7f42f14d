"""`qneuron sweep`."""

import math
import os
import re
import tomllib
import zlib
from contextlib import suppress
from decimal import Decimal, DecimalException
from pathlib import Path
from typing import Any

import click

from qneuron import limits
from qneuron.cli.common import cheap_option, emit, json_option, progress_bar, set_option, settings_options
from qneuron.errors import QneuronError, printable
from qneuron.files import claim, make_folder
from qneuron.sweeping.saving import model_file
from qneuron.sweeping.sweep import SweepProgress, sweep
from qneuron.sweeping.table import Sweep
from qneuron.sweeping.variants import MOST_POINTS
from qneuron.viz.summary import number

_SHOWN = ("cost", "fidelity", "success", "against", "against_success", "nothing", "constant", "bound")


@click.command("sweep")
@click.argument("task")
@click.argument("setting")
@click.argument("values")
@click.option("-o", "--output", metavar="CSV", help="A file for the table, written as the points end.")
@click.option("--plot", metavar="PICTURE", help="A PNG, SVG or PDF file for the plot.")
@click.option("--models", metavar="FOLDER", help="A folder for the models: 1.qnn, 2.qnn, ... in the values' order.")
@click.option("--against", metavar="MODEL", help="A model to score at each value by TASK's cost, with no training.")
@click.option("--resume", is_flag=True, help="Go on from the checkpoint of a sweep that was stopped.")
@set_option
@cheap_option
@settings_options
@json_option
def command(task: str, setting: str, values: str, plot: str | None, as_json: bool, **options: Any) -> None:
    """Train at each value of one setting, with baselines and bounds.

    SETTING is a parameter, or a key of the task file such as noise.p, min_success, dims.h or layers.2. VALUES is
    FIRST:LAST:COUNT, or a list such as 2,3,4. Put -- before the arguments if a value starts with a minus sign.
    """
    output, models, listed = options["output"], options["models"], _values(values)
    if models is not None:
        make_folder(models)
        claim(*(model_file(models, index) for index in range(len(listed))))
    claim(output, plot)
    if plot is not None:
        from qneuron.viz.figures import check_picture, save_figure
        from qneuron.viz.sweep import plot_sweep

        check_picture(plot)
    if output is None and models is None:
        options["checkpoint"] = plot or _default_checkpoint(task, setting, listed)
    with progress_bar(_progress_text) as progress:
        result = sweep(task, setting, listed, progress=progress, **options)
    if not result.points:
        raise KeyboardInterrupt
    failures = list(result.unsaved)
    if plot is not None:
        try:
            save_figure(plot_sweep(result), plot)
        except QneuronError as error:
            failures.append(str(error))
    head = {"setting": result.setting, "seed": result.seed, "interrupted": result.interrupted}
    emit(as_json, lambda: head | {"points": result.rows()}, lambda: _text(result))
    if failures:
        raise QneuronError(failures[0])
    if result.interrupted:
        raise SystemExit(130)


def _default_checkpoint(task: str, setting: str, values: list[Any]) -> str | None:
    """A name in the working folder, if that can be written. Two different sweeps get two names."""
    name = f"{Path(task).stem[:100]}-sweep-{zlib.crc32(repr((task, setting, values)).encode()):08x}"
    return name if os.access(".", os.W_OK) else None


def _values(text: str) -> list[Any]:
    """The values of a list or of FIRST:LAST:COUNT. A range uses decimal arithmetic, so 0:1:11 holds exactly 0.3."""
    if match := re.fullmatch(r"([^:,]+):([^:,]+):(\d{1,9})", text.replace(" ", "")):
        with suppress(DecimalException):
            first, last, count = Decimal(match[1]), Decimal(match[2]), min(int(match[3]), MOST_POINTS + 1)
            if count > 1 and first.is_finite() and last.is_finite() and max(abs(first), abs(last)) <= limits.MAGNITUDE:
                steps = [first + (last - first) * step / (count - 1) for step in range(count)]
                whole = all(abs(step) < 10**18 and step == int(step) for step in steps)
                return list(map(int if whole else float, steps))
    if ":" in text and not any(quote in text for quote in "\"'"):
        raise QneuronError(f"{text!r:.60} is not a range. Write FIRST:LAST:COUNT, as in 0:1:11.")
    with suppress(ValueError, RecursionError):
        listed = tomllib.loads(f"values = [{text}]")["values"]
        return listed[0] if len(listed) == 1 and isinstance(listed[0], list) else listed
    return [_bare_value(word.strip()) for word in text.split(",")]


def _bare_value(word: str) -> object:
    """Numbers that TOML refuses, such as .5, and bare names."""
    with suppress(ValueError):
        return float(word) if "." in word else word
    return word


def _progress_text(progress: SweepProgress) -> tuple[str, int, int]:
    stage = f"from neighbours, round {progress.round}" if progress.round else "fresh starts"
    return f"{stage}: {progress.done} of {progress.jobs}", progress.done, progress.jobs


def _is_informative(name: str, column: list[Any]) -> bool:
    """A column is left out if it is empty, or if it holds success probabilities that are all 1."""
    values = set(column) - {None}
    return bool(values - {1.0} if "success" in name else values)


def _text(result: Sweep) -> str:
    shown = [name for name in _SHOWN if _is_informative(name, result.column(name))]
    rows = [[result.setting, *shown, ""]]
    for point in result.points:
        cells = ["-" if (cell := getattr(point, name)) in (None, -math.inf) else number(cell) for name in shown]
        value = f"{point.value:.12g}" if isinstance(point.value, float) else printable(str(point.value))
        rows.append([value, *cells, "optimal" if point.optimal else ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    notes = [f"note: {note}" for note in dict.fromkeys(result.column("note")) if note is not None]
    if any(model is not None and model.task.cost.maximized for model in result.column("model")):
        notes.append("note: the formula is maximised, so its value is minus the cost")
    ending = f"seed {result.seed}"
    if result.interrupted:
        ending += ", interrupted; add --resume to go on"
    return "\n".join([*lines, "", *notes, ending])
