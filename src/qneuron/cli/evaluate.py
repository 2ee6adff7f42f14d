"""`qneuron evaluate`."""

from typing import Literal

import click
import msgspec

from qneuron.bounds.baselines import baselines
from qneuron.cli.common import STATES_HELP, device_option, emit, json_option, open_model, states
from qneuron.display.summary import input_names, more_inputs, number, score_rows, table
from qneuron.tasks.model import Model
from qneuron.tasks.scores import Scores
from qneuron.tasks.task import Task


@click.command("evaluate")
@click.argument("model")
@click.option("--inputs", metavar="STATES", help=f"{STATES_HELP} Default: the task's own.")
@click.option("--targets", metavar="STATES", help="Their targets, unless the task's are a map of its inputs.")
@device_option
@json_option
def command(model: str, inputs: str | None, targets: str | None, device: Literal["cpu", "gpu"], as_json: bool) -> None:
    """Score a model, in all and sample by sample."""
    task = open_model(model).task.on(states(inputs), states(targets))
    scores, beside = Model(task).evaluate(device=device), baselines(task)
    emit(
        as_json,
        lambda: msgspec.structs.asdict(scores) | {"baselines": beside},
        lambda: table(score_rows(task, scores, beside)) + _by_sample(task, scores),
    )


def _by_sample(task: Task, scores: Scores) -> str:
    if len(scores.costs) == 1:
        return ""
    successes = scores.successes if task.network.drops_runs else None
    given = {"cost": scores.costs, "fidelity": scores.fidelities, "success": successes}
    columns = {name: values for name, values in given.items() if values is not None}
    rows = [("input", "".join(f"{name:14}" for name in columns))]
    for row, name in enumerate(input_names(task.data.inputs, len(scores.costs), task.network)):
        rows.append((name, "".join(f"{number(values[row]):14}" for values in columns.values())))
    return f"\n\n{table(rows)}{more_inputs(len(scores.costs))}"
