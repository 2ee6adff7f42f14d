"""`qneuron train`."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import click

from qneuron.cli.common import emit, json_option, progress_bar, set_option, settings_options
from qneuron.files import check_writable, claim
from qneuron.tasks.checkpoint import checkpoint_path, holds_work
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import resolved
from qneuron.training.fit import Fit
from qneuron.training.train import Progress, train
from qneuron.viz.summary import fit_rows, number, table

_COUNTS = (
    "stop",
    "starts",
    "best_starts",
    "next_best",
    "strategies",
    "steps",
    "evaluations",
    "shots",
    "seconds",
    "seed",
    "optimizer",
)


@click.command("train")
@click.argument("task")
@click.option("-o", "--output", metavar="MODEL", help="The model file. Default: a new file named after the task.")
@settings_options
@click.option("--resume", is_flag=True, help="Go on from the checkpoint of a run that was killed.")
@set_option
@json_option
def command(
    task: str, output: str | None, resume: bool, params: dict[str, str], as_json: bool, **settings: Any
) -> None:
    """Train a network and save it. Given a model, go on from it."""
    subject = resolved(task, params)
    with _default_output(Path(task).stem, resume) if output is None else nullcontext(output) as output:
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


@contextmanager
def _default_output(stem: str, resume: bool) -> Iterator[str]:
    """The first of NAME.qnn, NAME-2.qnn, ... that is free, or with `resume` that has a checkpoint.

    An empty checkpoint reserves the name while the block runs, so that runs side by side never share one.
    """
    for count in itertools.count(1):
        name = f"{stem}.qnn" if count == 1 else f"{stem}-{count}.qnn"
        checkpoint = checkpoint_path(name)
        if resume and (holds_work(checkpoint) or not (os.path.exists(name) or checkpoint.exists())):
            break
        if not resume and not os.path.exists(name):
            check_writable(name)
            with suppress(FileExistsError):
                checkpoint.touch(exist_ok=False)
                if not os.path.exists(name):  # Another run may have ended in between.
                    break
                checkpoint.unlink()
    try:
        yield name
    finally:
        if not holds_work(checkpoint):
            checkpoint.unlink(missing_ok=True)


def _result(fit: Fit) -> dict[str, Any]:
    result = {"cost": fit.cost, "fidelity": fit.fidelity, "success": fit.success}
    result |= {
        "worst_cost": fit.scores.worst_cost,
        "worst_success": fit.scores.worst_success,
        "validation_cost": fit.validation_cost,
    }
    proof = {"baselines": fit.baselines, "bound": fit.bound.bound, "method": fit.bound.method, "optimal": fit.optimal}
    return result | proof | {key: getattr(fit, key) for key in _COUNTS}
