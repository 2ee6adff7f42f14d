"""What "as good as the model" means: its cost, and all that the cost might fail to see."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Self

from qneuron.bounds.stakes import Stakes
from qneuron.costs.distances import FidelityCost
from qneuron.errors import QneuronError
from qneuron.network.network import Network
from qneuron.tasks.data import is_map
from qneuron.tasks.scores import score
from qneuron.tasks.task import Task

_LEAST_SLACK = 1e-4  # What is not minimised settles only as the square root of the cost.
_ROUNDING = 3e-14  # Of a cost after some hundred gates, as a fraction of its scale.
_UNSEEN = 64


class CostLimit(NamedTuple):
    """A task, the model's cost on it, what is at stake in it, and the highest cost that a circuit may have."""

    task: Task
    value: float
    stake: float
    limit: float

    @classmethod
    def of(cls, task: Task, value: float, tolerance: float, stated: Network) -> Self:
        """The limit for a model whose cost is `value`. The baselines are those of the network that the user stated.

        The stake runs from the best baseline, or from the model's cost if that is higher, down to the least value that
        the cost can have.
        """
        above = min(value - task.lower_bound, task.scale)
        stake = max(Stakes(task.with_network(stated)).at_stake(task.lower_bound), above)
        rounding = _ROUNDING * max(task.scale, abs(value))
        return cls(task, value, max(stake, rounding), value + max(tolerance * stake, rounding))


class Requirements(NamedTuple):
    """Training minimises the cost of `lead`. A guard joins in as a penalty once it has been seen to fail."""

    lead: CostLimit
    guards: tuple[CostLimit, ...]
    success: float
    """The least mean success probability. That of the worst input is the `min_success` of the lead's task."""
    cost: CostLimit
    """The task's own cost, which is the lead or a guard."""

    def stricter(self, fraction: float) -> "Requirements":
        """The requirements with only a fraction of the lead's tolerance."""
        lead = self.lead
        return self._replace(lead=lead._replace(limit=lead.value + fraction * (lead.limit - lead.value)))

    def unguarded(self) -> "Requirements":
        """The requirements on the cost and the success probability alone."""
        return self._replace(lead=self.cost, guards=())


def requirements(task: Task, tolerance: float, stated: Network) -> Requirements:
    """The requirements that a task's network sets at its own values."""
    scores, cost, slack = score(task), task.require_cost(), max(tolerance, _LEAST_SLACK)
    if not math.isfinite(scores.cost):
        raise QneuronError("the model's cost is infinite, so any circuit would do as well. Train it first.")
    fraction = 1 - min(slack, 0.5)
    least = max(scores.worst_success * fraction, min(cost.min_success, scores.worst_success))
    plain = task.replace(data=task.data.replace(validation=None), cost=cost.replace(min_success=least))
    limits = [own := CostLimit.of(plain, scores.cost, tolerance, stated)]
    if scores.fidelity is not None and (cost.extra or not cost.is_infidelity(len(task.network.outputs))):
        with suppress(QneuronError):  # Its mean over all states may have no exact form.
            joint, miss = plain.replace(cost=FidelityCost(pooled=cost.pooled, min_success=least)), 1 - scores.fidelity
            # Near 1, the fidelity is the stricter cost and the quicker to train.
            if miss < _LEAST_SLACK and not cost.extra and not cost.subject_to and cost.over == "mean":
                limits.insert(0, CostLimit.of(joint, miss, tolerance, stated))
            else:
                limits.append(CostLimit.of(joint, miss, slack, stated))
    others = ((other, score(other).cost) for other in _other_data(task))
    limits += [CostLimit.of(other, value, slack, stated) for other, value in others if math.isfinite(value)]
    return Requirements(limits[0], tuple(limits[1:]), scores.success * fraction, own)


def _other_data(task: Task) -> list[Task]:
    """The validation data, and fresh inputs where the task's own are a random sample of all states."""
    others = [] if task.validation is None else [task.validation]
    inputs, targets = task.data.inputs, task.data.targets
    if isinstance(inputs, Mapping) and "random" in inputs and (targets is None or is_map(targets)):
        with suppress(QneuronError):  # The cost may list a value for each of the task's own inputs.
            others.append(task.on({"random": _UNSEEN, "seed": inputs["seed"] ^ 1}))
    return others
