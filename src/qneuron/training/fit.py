"""The result of training."""

from functools import cached_property

import numpy as np

from qneuron import notebook
from qneuron.bounds.lower_bound import Bound, bound
from qneuron.bounds.stakes import Stakes
from qneuron.quantum.linalg import Array
from qneuron.tasks.model import Model, Stop
from qneuron.tasks.scores import Scores
from qneuron.tasks.subjects import stated_task


class Fit:
    """A trained model, and how its training ended.

    Attributes:
        model: The best network found, with its task.
        cost: Its cost.
        stop: "reached" (`stop_at`, or a proven lower bound), "agreed" (several starts found the best cost, and every
            strategy then failed to improve on it), "exhausted" (no starts or effort were left) or "interrupted".
        history: The winning start's cost at each step.
        starts: How many starts were made.
        best_starts: How many of them reached the best cost independently.
        next_best: The lowest other cost that a start ended at, or None if all ended at the best.
        strategies: The strategies that were tried, the winning one first.
        steps: Steps over all starts.
        evaluations: Passes through the network over all starts, each giving a cost and perhaps its gradient.
        shots: The runs that a laboratory would have made, if it trained with `shots`.
        validation_cost: The cost on the samples that were held out, if any were.
        seed: The seed that repeats the run.
        seconds: The time that it took.
    """

    def __init__(self, model: Model, seconds: float, stakes: Stakes | None = None) -> None:
        record = model.record
        assert record is not None
        self._stakes = stakes  # Training may have found the baselines already.
        self.model, self.seconds = model, seconds
        self.cost, self.validation_cost = record.cost, record.validation_cost
        self.stop: Stop = record.stop
        self.history: Array = np.array(record.history)
        self.starts, self.steps, self.evaluations = record.starts, record.steps, record.evaluations
        self.best_starts, self.next_best, self.strategies = record.best_starts, record.next_best, record.strategies
        self.shots, self.seed, self.optimizer = record.shots, record.settings.seed, record.optimizer

    def __repr__(self) -> str:
        return f"Fit({self.stop}, cost={self.cost:.6g}, starts={self.starts}, steps={self.steps}, seed={self.seed})"

    def _repr_html_(self) -> str | None:
        return notebook.html(self)

    @cached_property
    def scores(self) -> Scores:
        """The model's scores on the task's data."""
        return self.model.evaluate()

    @property
    def fidelity(self) -> float | None:
        """The mean joint fidelity with the targets, whatever the cost was."""
        return self.scores.fidelity

    @property
    def success(self) -> float:
        """The mean probability that a run is accepted."""
        return self.scores.success

    @property
    def baselines(self) -> dict[str, float]:
        """The costs that take no learning."""
        return dict(self._stated.baselines)

    @cached_property
    def bound(self) -> Bound:
        """The tightest of the lower bounds that take only milliseconds to prove."""
        return bound(self._stated, cheap=True, reached=self.cost)

    @property
    def optimal(self) -> bool:
        """Whether `bound` proves that no network of this shape does better."""
        return self.bound.is_met_by(self.cost)

    @cached_property
    def _stated(self) -> Stakes:
        return self._stakes or Stakes(stated_task(self.model))
