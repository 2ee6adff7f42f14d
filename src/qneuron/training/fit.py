"""The result of training."""

from functools import cached_property

import numpy as np

from qneuron import notebook
from qneuron.bounds.baselines import baselines
from qneuron.bounds.floors import Bound, bound
from qneuron.quantum.linalg import Array
from qneuron.tasks.model import Model, Record, Stop
from qneuron.tasks.scores import Scores
from qneuron.tasks.task import Task


class Fit:
    """A trained model, and how its training ended.

    Attributes:
        model: The best network found, with its task.
        cost: Its cost.
        stop: "reached" (`stop_at`, or a proven floor), "agreed" (enough starts found the same best cost),
            "exhausted" (no starts or steps were left) or "interrupted".
        history: The winning start's cost at each step.
        starts: How many starts were made.
        steps: Steps over all starts.
        evaluations: Passes through the network over all starts, each giving a cost and perhaps its gradient.
        shots: The runs that a laboratory would have made, if it trained with `shots`.
        validation_cost: The cost on the samples that were held out, if any were.
        seed: The seed that repeats the run.
        seconds: The time that it took.
    """

    def __init__(self, task: Task, model: Model, record: Record, seconds: float) -> None:
        self._task = task  # Its baselines and bound are the model's, and training may have found them already.
        self.model, self.seconds = model, seconds
        self.cost, self.validation_cost = record.cost, record.validation_cost
        self.stop: Stop = record.stop
        self.history: Array = np.array(record.history)
        self.starts, self.steps, self.evaluations = record.starts, record.steps, record.evaluations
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
        """The mean chance that a run is kept."""
        return self.scores.success

    @cached_property
    def baselines(self) -> dict[str, float]:
        """The costs that take no learning."""
        return baselines(self._task)

    @cached_property
    def bound(self) -> Bound:
        """The tightest of the floors that take only milliseconds to prove."""
        return bound(self._task, cheap=True, reached=self.cost)

    @property
    def optimal(self) -> bool:
        """Whether `bound` proves that no network of this shape does better."""
        return self.bound.is_met_by(self.cost)
