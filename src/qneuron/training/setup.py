"""All that the starts of one training run share: the settings filled in, and the planned objectives."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from qneuron import limits
from qneuron.bounds.stakes import Stakes
from qneuron.engine.alphas import Alphas
from qneuron.engine.backend import Backend
from qneuron.errors import QneuronError, counted
from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Objective
from qneuron.tasks.settings import Settings
from qneuron.tasks.task import Task
from qneuron.training.formulation import Formulation
from qneuron.training.subnetworks import AcceptedRows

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
_SECONDS = 15.0
_STACKED_BYTES = 64 << 20


class Setup:
    """A task made ready to train. `settings` must have a seed, and `custom` is the user's own optimiser."""

    def __init__(self, task: Task, settings: Settings, custom: Optimizer | None = None) -> None:
        assert settings.seed is not None
        self.whole, self.given, self.custom, self.seed = task, settings, custom, settings.seed
        task.require_cost()
        self.task, self.held_out = _split(task, settings)
        if settings.superposed:
            from qneuron.tasks.superposed import superposed

            self.task = superposed(self.task)
        self.backend, self.stakes = Backend(settings.device, settings.precision), Stakes(self.task)
        self.squares = all(term.sum_of_squares for term in task.terms) and _is_plain(self.task)
        """Whether the cost is a plain sum of squares."""
        self._rows = _accepted_rows(self.task, settings)
        self.formulation = Formulation(
            self.task, self.task.graph if self._rows is None else self._rows.graph, self.backend
        )
        size = 8 * self.formulation.space.size * _COPIES
        limits.require_memory(size, "training these weights", "Use narrower neurons.", self.backend.memory())
        optimizer = self._optimizer(settings)
        self.exact = optimizer in ("lm", "lbfgs")
        """Whether each step knows the exact cost."""
        self.settings = self._filled(settings.replace_unchecked(optimizer=optimizer))
        self.effort = settings.effort or 1.0
        self.seconds = _SECONDS * self.effort
        """The planned time after which no further start is made, unless `restarts` asks for it."""
        self.warm = any(weight.action.has_values for weight in self.formulation.space.weights.values())
        """Whether the first start is the network's own values."""

    def reaches(self, cost: float) -> bool:
        """Whether a cost is low enough to stop at, without any bound but the cost's own range."""
        if self.settings.stop_at is not None:
            return cost <= max(self.settings.stop_at, self.task.lower_bound + self.stakes.rounding / 10)
        return (
            cost <= self.task.lower_bound + 1e-6 * self.task.scale
            if self.backend.single
            else self.stakes.is_least(cost)
        )

    def start_seconds(self, number: int) -> float:
        """The planned time after which a start is cut short, so that one cannot use up the effort of all."""
        given = self.given
        plain = self.held_out is None and given.folds is None and given.optimizer in ("auto", "lbfgs")
        if not (self.exact and plain) or self.custom or given.max_steps is not None or given.restarts is not None:
            return math.inf
        if number:
            return self.seconds / 5
        return 2 * self.seconds if self.task.samples.inputs.has_mps else math.inf  # A long chain needs few steps.

    def values(self, point: Array) -> dict[str, Any]:
        """What `Network.with_values` takes, for a point on the host."""
        values = self.formulation.space.unpack(point)
        return values if self._rows is None else self._rows.completed(values)

    @cached_property
    def objective(self) -> Objective:
        """The objective that the optimiser starts with."""
        settings, formulation = self.settings, self.formulation
        if self.exact:
            return formulation.objective(each_sample=True) if settings.optimizer == "lm" else formulation.objective()
        options: dict[str, Any] = {"batch": settings.batch}
        if settings.shots is not None:
            options |= {"each_sample": True, "compress": False}
        if settings.optimizer == "spsa":
            options["points"] = 2
        elif self.by_differences:
            each = formulation.objective(**options).plan.memory + 64 * formulation.space.size
            options["points"] = 2 * max(1, min(_STACKED_BYTES // (2 * each), Alphas(formulation.space).size, 256))
        return formulation.objective(**options)

    @property
    def by_differences(self) -> bool:
        """Whether gradients come from costs alone."""
        return self.settings.optimizer == "spsa" or self.given.shots is not None or self.given.gradient == "differences"

    @cached_property
    def validation(self) -> Objective | None:
        """The objective on the samples that are held out."""
        return None if self.held_out is None else Objective(self.held_out, self.formulation.space, self.backend)

    @cached_property
    def folds(self) -> list[tuple["Setup", Objective]]:
        """For each fold of a cross-validation, the setup without it and the objective on it."""
        task, count = self.whole, self.given.folds
        if count is None:
            return []
        order, settings = _shuffled(task, self.given, count), self.settings.replace_unchecked(folds=None)
        parts = [(task.subset(np.setdiff1d(order, fold)), task.subset(fold)) for fold in np.array_split(order, count)]
        space = self.formulation.space
        return [(Setup(rest, settings, self.custom), Objective(fold, space, self.backend)) for rest, fold in parts]

    def _optimizer(self, settings: Settings) -> str:
        if self.custom is not None:
            if keys := settings.first_order_keys:
                raise QneuronError(f"{keys[0]} is for adam, momentum and spsa. Remove it, or give one of those names.")
            return "lbfgs"
        if settings.optimizer not in _JACOBIAN_ENTRIES:
            return settings.optimizer
        if settings.first_order_keys:
            return "spsa" if settings.shots is not None and settings.gradient == "exact" else "adam"
        task, limit, size = self.task, _JACOBIAN_ENTRIES[settings.optimizer], self.formulation.space.size
        plain = self.backend.on_host and not self.backend.single
        if settings.optimizer == "auto" and not (
            self.squares and plain and self.held_out is None and not settings.folds
        ):
            return "lbfgs"
        if task.lower_bound == -math.inf or task.reduction.worst or task.constraints:
            raise QneuronError("lm needs a mean cost with a known least value, and no subject_to. Use lbfgs.")
        rows = sum(term.reading.count if term.sum_of_squares else 1 for term in task.terms)
        if plain and rows * size <= limit:
            objective = self.formulation.objective(each_sample=True)
            entries = max(len(objective.sample_weights) * size, objective.plan.memory // 64)
            if objective.plan.job.batch is None and rows * entries <= limit:
                return "lm"
        if settings.optimizer == "lm":
            raise QneuronError("lm needs a Jacobian that fits in memory, in double precision on the CPU. Use lbfgs.")
        return "lbfgs"

    def _filled(self, settings: Settings) -> Settings:
        defaults = _DEFAULTS[settings.optimizer] | {"patience": _PATIENCE[self.exact]}
        if settings.shots is not None:
            defaults |= _WITH_SHOTS[settings.optimizer]
        filled = {key: value for key, value in defaults.items() if getattr(settings, key) is None}
        if (settings.batch or filled.get("batch", 0)) >= len(self.task.samples):
            filled["batch"] = None
        return settings.replace_unchecked(**filled)


def _is_plain(task: Task) -> bool:
    """Whether the cost is a weighted mean over the samples, with nothing post-selected or constrained."""
    return task.reduction.additive and not task.constraints and not task.graph.postselections


def _accepted_rows(task: Task, settings: Settings) -> AcceptedRows | None:
    """The graph with post-selected rows left out, unless something else must share the network's own weights."""
    own = settings.optimizer != "auto" or settings.first_order_keys or settings.validation or settings.folds
    if not task.graph.postselections or own or task.validation is not None:
        return None
    terms = [*task.terms, *(term for constraint in task.constraints for term in constraint.terms)]
    readings = [reading for term in terms for reading in term.readings]
    if any(term.parameters for term in terms) or any(reading.stop is not None for reading in readings):
        return None
    return AcceptedRows(task.graph, {*task.graph.outputs, *(wire for reading in readings for wire in reading.wires)})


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
