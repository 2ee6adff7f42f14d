"""`qneuron bound`."""

import math
from typing import Any

import click

from qneuron.bounds.lower_bound import bound
from qneuron.bounds.stakes import Stakes
from qneuron.cli.common import cheap_option, emit, json_option, set_option
from qneuron.errors import at
from qneuron.files import claim
from qneuron.tasks.scores import score
from qneuron.tasks.subjects import Subject, resolved, stated_task, task_of
from qneuron.viz.summary import number, table


@click.command("bound")
@click.argument("task")
@click.option("-o", "--output", metavar="FILE", help="Save the certificate, as an .npz file.")
@click.option("--effort", type=float, default=1.0, help="Scale the work. From 2 on, try symmetric extensions.")
@cheap_option
@set_option
@json_option
def command(task: str, params: dict[str, str], output: str | None, as_json: bool, **options: Any) -> None:
    """Prove a cost that no network of this shape can beat. Given a model, say how near it is."""
    subject = resolved(task, params)
    claim(output)
    with at(task):
        result = _result(subject, certificate=output, **options)
    emit(as_json, lambda: result, lambda: _text(result, output))


def _result(subject: Subject, **options: Any) -> dict[str, Any]:
    task, stakes = task_of(subject), Stakes(stated_task(subject))
    scores = score(task) if all(action.has_values for action in task.graph.actions) else None
    found = bound(stakes, reached=scores.cost if scores is not None and scores.feasible else math.inf, **options)
    result = {"bound": found.bound, "method": found.method, "skipped": found.skipped, "baselines": stakes.baselines}
    if scores is not None:
        result |= {
            "cost": scores.cost,
            "gap": scores.cost - found.bound,
            "keeps_min_success": scores.worst_success >= task.require_cost().min_success - 1e-9,
            "feasible": scores.feasible,
            "optimal": scores.feasible and found.is_met_by(scores.cost),
        }
    return result


def _text(result: dict[str, Any], output: str | None) -> str:
    bounded = result["bound"] > -math.inf
    rows = [("bound", f"{number(result['bound'])} ({result['method']})" if bounded else "none")]
    if "cost" in result:
        if not result["keeps_min_success"]:
            verdict = "but it accepts fewer runs than min_success, so the bound is not for it"
        elif not result["feasible"]:
            verdict = "but it breaks a constraint, so the bound is not for it"
        elif result["optimal"]:
            verdict = "so this is optimal"
        else:
            verdict = f"a gap of {number(result['gap'])}" if bounded else "which may or may not be optimal"
        rows.append(("cost", f"{number(result['cost'])}, {verdict}"))
    rows += [("skipped", reason) for reason in result["skipped"]]
    return table(rows if output is None else [*rows, ("saved", output)])
