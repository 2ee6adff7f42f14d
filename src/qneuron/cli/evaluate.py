"""`qneuron evaluate`."""

from typing import Literal

import click
import msgspec

from qneuron.bounds.baselines import baselines
from qneuron.cli.common import STATES_HELP, device_option, emit, json_option, set_option, states
from qneuron.tasks.model import Model
from qneuron.tasks.scores import Scores
from qneuron.tasks.subjects import model_of
from qneuron.tasks.task import Task
from qneuron.viz.summary import more_inputs, sample_rows, score_rows, table


@click.command("evaluate")
@click.argument("model")
@click.option("--inputs", metavar="STATES", help=f"{STATES_HELP} Default: the task's own.")
@click.option("--targets", metavar="STATES", help="Their targets, unless the task's are a map of its inputs.")
@set_option
@device_option
@json_option
def command(
    model: str,
    inputs: str | None,
    targets: str | None,
    params: dict[str, str],
    device: Literal["cpu", "gpu"],
    as_json: bool,
) -> None:
    """Score a model, in all and sample by sample."""
    trained, data = model_of(model, params), (states(inputs), states(targets))
    task = trained.task.on(*data)
    scores = Model(task).evaluate(device=device)
    baseline_costs = baselines(task if trained.origin is None else trained.origin.on(*data))
    emit(
        as_json,
        lambda: msgspec.structs.asdict(scores) | {"baselines": baseline_costs},
        lambda: table(score_rows(task, scores, baseline_costs)) + _by_sample(task, scores),
    )


def _by_sample(task: Task, scores: Scores) -> str:
    if len(scores.costs) == 1:
        return ""
    rows = [(name, "".join(f"{cell:14}" for cell in cells)) for name, *cells in sample_rows(task, scores)]
    return f"\n\n{table(rows)}{more_inputs(len(scores.costs))}"
