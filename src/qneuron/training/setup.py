"""All that the starts of one training run share: the settings filled in, and the planned objectives."""

from functools import cached_property
from typing import Any

import numpy as np

from qneuron import limits
from qneuron.bounds.stakes import Stakes
from qneuron.costs.distances import FidelityCost
from qneuron.engine.alphas import Alphas
from qneuron.engine.backend import Backend
from qneuron.engine.weights import WeightSpace
from qneuron.errors import QneuronError, counted
from qneuron.network.op import Trainable
from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Objective
from qneuron.tasks.settings import Settings
from qneuron.tasks.task import Task
from qneuron.training.by_fidelity import shares_its_zeros

_DEFAULTS: dict[str, dict[str, Any]] = {
    "lm": {"max_steps": 3000},
    "lbfgs": {"max_steps": 3000},
    "momentum": {"max_steps": 10_000, "rate": 0.03, "momentum": 0.9, "batch": 1, "width": 1e-5},
    "adam": {"max_steps": 2000, "rate": 0.05, "momentum": 0.9, "width": 1e-5},
    "spsa": {"max_steps": 6000, "rate": 0.02, "momentum": 0.9, "width": 0.02},
}
_WITH_SHOTS: dict[str, dict[str, Any]] = {
    "momentum": {"max_steps": 1000, "rate": 0.02, "width": 0.3},
    "adam": {"max_steps": 1000, "rate": 0.03, "width": 0.3, "batch": 1},
    "spsa": {"max_steps": 12_000, "rate": 0.008, "width": 0.075},
}
_PATIENCE = {True: 30, False: 500}  # For exact steps, and for noisy ones.
_JACOBIAN_ENTRIES = {"auto": 1 << 17, "lm": 1 << 25}
_COPIES = 28  # Vectors of weights that training holds at once: mostly the steps that L-BFGS remembers.
_STACKED_BYTES = 64 << 20


class Setup:
    """A task made ready to train. `settings` must have a seed."""

    def __init__(self, task: Task, settings: Settings, custom: Optimizer | None = None) -> None:
        assert settings.seed is not None
        self.seed, self.given, self._whole = settings.seed, settings, task
        task.require_cost()
        self.task, self.held_out = _split(task, settings)
        if settings.superposed:
            from qneuron.tasks.superposed import superposed

            self.task = superposed(self.task)
        self.device = Backend(settings.device, settings.precision)
        self.space, self.stakes, self.custom = WeightSpace(self.task.graph), Stakes(self.task), custom
        size = 8 * self.space.size * _COPIES
        limits.require_memory(size, "training these weights", "Use narrower neurons.", self.device.memory())
        self.floor: float = self.task.lower_bound
        self._objectives: dict[Any, Objective] = {}
        self.squares = all(term.sum_of_squares for term in task.terms) and not task.network.postselects
        """Whether the cost is a plain sum of squares."""
        self.optimizer = self._optimizer(settings) if custom is None else "lbfgs"
        self.exact = self.optimizer in ("lm", "lbfgs")
        self.settings = self._filled(settings)
        ops = [op for op in task.network.ops if isinstance(op, Trainable) and not op.fixed]
        self.warm = any(op.has_values for op in ops)
        """Whether the first start is the network's own values."""

    def reaches(self, cost: float) -> bool:
        """Whether a cost is low enough to stop at, without any bound but the cost's own range."""
        if self.settings.stop_at is not None:
            return cost <= max(self.settings.stop_at, self.floor + self.stakes.rounding / 10)
        return cost <= self.floor + 1e-6 * self.task.scale if self.device.single else self.stakes.is_least(cost)

    def objective(self, **options: Any) -> Objective:
        """The task's objective with these options, planned once."""
        if (key := tuple(options.items())) not in self._objectives:
            self._objectives[key] = Objective(self.task, self.space, self.device, **options)
        return self._objectives[key]

    @cached_property
    def main(self) -> Objective:
        """The objective that the optimiser starts with."""
        settings = self.settings
        if self.exact:
            return self.objective(each_sample=True) if self.optimizer == "lm" else self.objective()
        options: dict[str, Any] = {"batch": settings.batch}
        if settings.shots is not None:
            options |= {"each_sample": True, "compress": False}
        if self.optimizer == "spsa":
            options["points"] = 2
        elif self.by_differences:
            each = self.objective(**options).plan.memory + 64 * self.space.size
            options["points"] = 2 * max(1, min(_STACKED_BYTES // (2 * each), Alphas(self.space).size, 256))
        return self.objective(**options)

    @cached_property
    def may_use_fidelity(self) -> bool:
        """Whether a start is free to finish by way of the fidelity, and would gain by it."""
        free = (
            self.given.optimizer == "auto"
            and self.held_out is None
            and self.given.folds is None
            and self.custom is None
        )
        return free and self.squares and self.optimizer == "lbfgs" and shares_its_zeros(self.task)

    @cached_property
    def fidelity(self) -> Objective:
        """The objective of 1 − F on the same samples."""
        return Objective(self.task.replace(cost=FidelityCost()), self.space, self.device)

    @property
    def by_differences(self) -> bool:
        """Whether gradients come from costs alone."""
        return self.optimizer == "spsa" or self.given.shots is not None or self.given.gradient == "differences"

    @cached_property
    def validation(self) -> Objective | None:
        """The objective on the samples that are held out."""
        return None if self.held_out is None else Objective(self.held_out, self.space, self.device)

    @cached_property
    def folds(self) -> list[tuple["Setup", Objective]]:
        """For each fold of a cross-validation, the setup without it and the objective on it."""
        task, count = self._whole, self.given.folds
        if count is None:
            return []
        order, settings = (
            _shuffled(task, self.given, count),
            self.given.replace_unchecked(folds=None, optimizer=self.optimizer),
        )
        return [
            (
                Setup(task.subset(np.setdiff1d(order, fold)), settings),
                Objective(task.subset(fold), self.space, self.device),
            )
            for fold in np.array_split(order, count)
        ]

    def _optimizer(self, settings: Settings) -> str:
        if settings.optimizer not in _JACOBIAN_ENTRIES:
            return settings.optimizer
        if settings.first_order_keys:
            return "spsa" if settings.shots is not None and settings.gradient == "exact" else "adam"
        task, limit = self.task, _JACOBIAN_ENTRIES[settings.optimizer]
        plain = self.device.on_host and not self.device.single
        if settings.optimizer == "auto" and not (
            self.squares and plain and self.held_out is None and not settings.folds
        ):
            return "lbfgs"
        rows = sum(term.reading.count if term.sum_of_squares else 1 for term in task.terms)
        if plain and rows * self.space.size <= limit:
            objective = self.objective(each_sample=True)
            entries = max(len(objective.sample_weights) * self.space.size, objective.plan.memory // 64)
            if objective.plan.job.batch is None and rows * entries <= limit:
                return "lm"
        if settings.optimizer == "lm":
            raise QneuronError("lm needs a Jacobian that fits in memory, in double precision on the CPU. Use lbfgs.")
        return "lbfgs"

    def _filled(self, settings: Settings) -> Settings:
        defaults = _DEFAULTS[self.optimizer] | {"patience": _PATIENCE[self.exact]}
        if settings.shots is not None:
            defaults |= _WITH_SHOTS[self.optimizer]
        filled = {key: value for key, value in defaults.items() if getattr(settings, key) is None}
        if (settings.batch or filled.get("batch", 0)) >= len(self.task.samples):
            filled["batch"] = None
        return settings.replace_unchecked(**filled)


def _split(task: Task, settings: Settings) -> tuple[Task, Task | None]:
    """The task to train on, and the one to validate on."""
    if task.validation is not None and (settings.validation or settings.folds):
        raise QneuronError("the task has validation data already. Remove that, or the validation or folds setting.")
    if settings.validation is None:
        return task, task.validation
    order = _shuffled(task, settings, 2)
    held = min(max(round(settings.validation * len(order)), 1), len(order) - 1)
    return task.subset(np.sort(order[held:])), task.subset(np.sort(order[:held]))


def _shuffled(task: Task, settings: Settings, parts: int) -> Array:
    """The numbers of the samples in a random order, if there are enough to split into that many parts."""
    if task.data.is_haar or len(task.samples) < parts:
        raise QneuronError(f"holding samples out needs a list of at least {counted(parts, 'sample')}. Give more.")
    return np.random.default_rng(settings.seed).permutation(len(task.samples))
