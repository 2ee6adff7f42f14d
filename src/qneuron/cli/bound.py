"""`qneuron bound`."""

import math
from typing import Any

import click

from qneuron.bounds.floors import bound
from qneuron.bounds.stakes import Stakes
from qneuron.cli.common import emit, json_option
from qneuron.errors import at
from qneuron.tasks.scores import keeps_enough, score
from qneuron.tasks.subjects import Subject, resolved, stated_task, task_of
from qneuron.viz.summary import number, table

cheap_option = click.option("--cheap", is_flag=True, help="Prove only the bounds that take milliseconds.")


@click.command("bound")
@click.argument("task")
@cheap_option
@json_option
def command(task: str, cheap: bool, as_json: bool) -> None:
    """Prove a cost that no network of this shape can beat. Given a model, say how near it is."""
    subject = resolved(task)
    with at(task):
        result = _result(subject, cheap)
    emit(as_json, lambda: result, lambda: _text(result))


def _result(subject: Subject, cheap: bool) -> dict[str, Any]:
    task, stakes = task_of(subject), Stakes(stated_task(subject))
    trained = all(action.has_values for action in task.graph.actions)
    scores = score(task) if trained else None
    allowed = scores is not None and keeps_enough(task, scores)
    found = bound(stakes, cheap=cheap, reached=scores.cost if scores is not None and allowed else math.inf)
    result = {"bound": found.bound, "method": found.method, "skipped": found.skipped, "baselines": stakes.baselines}
    if scores is not None:
        result |= {"cost": scores.cost, "gap": scores.cost - found.bound, "keeps_min_success": allowed}
        result["optimal"] = allowed and found.is_met_by(scores.cost)
    return result


def _text(result: dict[str, Any]) -> str:
    bounded = result["bound"] > -math.inf
    rows = [("bound", f"{number(result['bound'])} ({result['method']})" if bounded else "none")]
    if "cost" in result:
        verdict = "so this is optimal" if result["optimal"] else f"a gap of {number(result['gap'])}"
        if not bounded:
            verdict = "which may or may not be optimal"
        if not result["keeps_min_success"]:
            verdict = "but it accepts fewer runs than min_success, so the bound is not for it"
        rows.append(("cost", f"{number(result['cost'])}, {verdict}"))
    return table(rows + [("skipped", reason) for reason in result["skipped"]])
