"""What is at stake in a task, which sets every tolerance. Multiplying a cost by any factor changes no verdict."""

import math
from functools import cached_property

from qneuron.bounds.baselines import baselines
from qneuron.network.actions import CaseAction, ChannelAction, PrepareAction
from qneuron.tasks.task import Task

_OPTIMAL = 1e-6  # The fraction of the stake that a cost may lie above a proven bound.
_SOLVED = 1e-8  # The relative accuracy of a bound that a solver found.
_EXACT = 1e-12  # The fraction of the stake that a cost may lie above its own least value.
_EXACT_WITHOUT_NOISE = 1e-9
_ROUNDING = 1e-14


class Stakes:
    """The scale of a task: the distance from the best baseline down to a lower bound."""

    def __init__(self, task: Task) -> None:
        self.task = task
        squares = all(term.sum_of_squares for term in task.terms)
        least = abs(task.lower_bound) if task.lower_bound > -math.inf else 0
        self.rounding = _ROUNDING ** (2 if squares else 1) * max(task.scale, least)
        """The rounding error of a cost that is near its least value."""

    @cached_property
    def baselines(self) -> dict[str, float]:
        """The costs that take no learning."""
        return baselines(self.task)

    def at_stake(self, lower_bound: float) -> float:
        """How much learning can gain at most: from the best baseline to a lower bound, and no more than the scale."""
        return min(max(min(self.baselines.values(), default=math.inf) - lower_bound, 0), self.task.scale)

    def tolerance(self, lower_bound: float) -> float:
        """How far above a proven lower bound a cost may lie and be called optimal.

        That is a millionth of the stake, and of the bound's height above the cost's own least value. So where the
        bound is zero, a code with an error of 1e-9 is not called optimal, since another might have 1e-12.
        """
        if lower_bound == -math.inf:
            return 0.0
        stake, height = self.at_stake(lower_bound), min(lower_bound - self.task.lower_bound, self.task.scale)
        return _OPTIMAL * min(stake, height) + _SOLVED * height + self._exact * stake + self.rounding

    def is_least(self, cost: float) -> bool:
        """Whether a cost is at the least value that its own range allows. The baselines are found only if it may be."""
        excess = cost - self.task.lower_bound
        if excess <= self.rounding or excess > _EXACT * self.task.scale + self.rounding:
            return excess <= self.rounding
        return excess <= _EXACT * self.at_stake(self.task.lower_bound) + self.rounding

    @cached_property
    def _exact(self) -> float:
        """Noise may be weak enough to set a far smaller scale than the baselines do."""
        actions, inputs = self.task.graph.actions, self.task.samples.inputs
        mixed = not inputs.pure or any(isinstance(each, PrepareAction) and not each.state.pure for each in actions)
        channels = (each.kraus for each in actions if isinstance(each, ChannelAction | CaseAction))
        noisy = mixed or any(kraus is not None and kraus.shape[-3] > 1 for kraus in channels)
        return _EXACT if noisy else _EXACT_WITHOUT_NOISE
