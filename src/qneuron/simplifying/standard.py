"""What "as good as the model" means: its cost, and all that the cost might fail to see."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from qneuron.costs.distances import FidelityCost
from qneuron.errors import QneuronError
from qneuron.tasks.data import is_map
from qneuron.tasks.scores import score
from qneuron.tasks.task import Task

LEAST_SLACK = 1e-4
"""What is not minimised settles only as the square root of the cost, so it may slip this far at any tolerance."""
_UNSEEN = 64


class Aim(NamedTuple):
    """A task, the model's cost on it, and the most that a circuit's may be."""

    task: Task
    value: float
    limit: float


class Standard(NamedTuple):
    """Training minimises `lead`. A guard joins in as a penalty once it has been seen to fail."""

    lead: Aim
    guards: tuple[Aim, ...]
    success: float
    """The least mean chance of success. That of the worst input is the `min_success` of the lead's task."""
    cost: Aim
    """The task's own cost, which is the lead or a guard."""

    @property
    def tolerance(self) -> float:
        """How far the lead may rise."""
        return self.lead.limit - self.lead.value

    def within(self, tolerance: float) -> "Standard":
        """The standard with another tolerance for its lead."""
        return self._replace(lead=self.lead._replace(limit=self.lead.value + tolerance))

    def unguarded(self) -> "Standard":
        """The standard of the cost and the chance of success alone."""
        return self._replace(lead=self.cost, guards=())


def standard(task: Task, tolerance: float) -> Standard:
    """The standard that a task's network sets at its own values."""
    scores, cost, slack = score(task), task.require_cost(), max(tolerance, LEAST_SLACK)
    least = max(scores.worst_success * (1 - slack), min(cost.min_success, scores.worst_success))
    plain = task.replace(data=task.data.replace(validation=None), cost=cost.replace(min_success=least))
    aims = [own := Aim(plain, scores.cost, scores.cost + tolerance)]
    if scores.fidelity is not None and cost != FidelityCost(pooled=cost.pooled, min_success=cost.min_success):
        joint, miss = plain.replace(cost=FidelityCost(pooled=cost.pooled, min_success=least)), 1 - scores.fidelity
        if miss < LEAST_SLACK and not cost.extra:  # Near 1, the fidelity is the stricter cost and the quicker to train.
            aims.insert(0, Aim(joint, miss, miss + tolerance))
        else:
            aims.append(Aim(joint, miss, miss + slack))
    for other in _other_data(task):
        value = score(other).cost
        aims.append(Aim(other, value, value + slack))
    return Standard(aims[0], tuple(aims[1:]), scores.success * (1 - slack), own)


def _other_data(task: Task) -> list[Task]:
    """The validation data, and fresh inputs where the task's own are a random sample of all states."""
    others = [] if task.validation is None else [task.validation]
    inputs, targets = task.data.inputs, task.data.targets
    if isinstance(inputs, Mapping) and "random" in inputs and (targets is None or is_map(targets)):
        with suppress(QneuronError):  # The cost may list a value for each of the task's own inputs.
            others.append(task.on({"random": _UNSEEN, "seed": inputs["seed"] ^ 1}))
    return others
