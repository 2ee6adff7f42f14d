"""`qneuron train`."""

import itertools
import os
from pathlib import Path
from typing import Any

import click

from qneuron.cli.common import emit, json_option
from qneuron.cli.progress import progress_bar
from qneuron.cli.settings import settings_options
from qneuron.files import claim
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import resolved
from qneuron.training.fit import Fit
from qneuron.training.train import Progress, train
from qneuron.viz.summary import fit_rows, number, table

_COUNTS = ("stop", "starts", "steps", "evaluations", "shots", "seconds", "seed", "optimizer")


@click.command("train")
@click.argument("task")
@click.option("-o", "--output", metavar="MODEL", help="The model file. Default: a new file named after the task.")
@settings_options
@click.option("--resume", is_flag=True, help="Go on from the checkpoint of a run that was killed.")
@json_option
def command(task: str, output: str | None, resume: bool, as_json: bool, **settings: Any) -> None:
    """Train a network and save it. Given a model, go on from it."""
    subject = resolved(task)
    output = output or _default_output(Path(task).stem, resume)
    if not (isinstance(subject, Model) and os.path.exists(output) and os.path.samefile(output, task)):
        claim(output)
    with progress_bar(training_words) as progress:
        fit = train(subject, output=output, resume=resume, progress=progress, **settings)
    emit(as_json, lambda: _result(fit) | {"model": output}, lambda: table([*fit_rows(fit), ("saved", output)]))
    if fit.stop == "interrupted":
        raise SystemExit(130)


def training_words(progress: Progress) -> tuple[str, int, int]:
    """What the progress bar says of a run."""
    costs = f"cost {number(progress.cost)}  best {number(progress.best)}"
    return f"start {progress.start}, step {progress.step:,}  {costs}", progress.step, progress.most_steps


def _default_output(stem: str, resume: bool) -> str:
    """The first of NAME.qnn, NAME-2.qnn, ... that is free, or that has the checkpoint to resume from."""
    names = (f"{stem}{f'-{number}' * (number > 1)}.qnn" for number in itertools.count(1))
    return next(name for name in names if not os.path.exists(name) or (resume and os.path.exists(f"{name}.checkpoint")))


def _result(fit: Fit) -> dict[str, Any]:
    result = {"cost": fit.cost, "fidelity": fit.fidelity, "success": fit.success}
    result |= {"worst_success": fit.scores.worst_success, "validation_cost": fit.validation_cost}
    proof = {"baselines": fit.baselines, "bound": fit.bound.bound, "method": fit.bound.method, "optimal": fit.optimal}
    return result | proof | {key: getattr(fit, key) for key in _COUNTS}
