"""Some terms of a task that are bounded together, and the states that reach their trainable ops."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qneuron.bounds.dense import DenseCost, entries
from qneuron.bounds.effort import Effort
from qneuron.bounds.kets import basis_labels
from qneuron.bounds.terms import Terms, linearised, read_wires
from qneuron.bounds.trivial import is_pooled
from qneuron.bounds.wiring import Split, Wiring, run
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import is_basis
from qneuron.tasks.outputs import IMPOSSIBLE, possible
from qneuron.tasks.task import Task

OPTIMAL = 1e-6
"""The gap between a cost and a proven floor below which the cost is called optimal."""
ROUNDING = 1e-13
"""What a floor is lowered by, for each unit of the sizes that went into it."""


class Floor(NamedTuple):
    """A cost that some terms do not go below, and the methods that prove it."""

    value: float
    methods: tuple[str, ...] = ()


class Ensemble(NamedTuple):
    """States (sample, d, d), their weights, and the mean chance with which the ops to come must keep a run."""

    rho: Array
    weights: Array
    success: float


class Piece:
    """Terms that are read at one time."""

    def __init__(self, task: Task, terms: Terms, effort: Effort) -> None:
        self.task, self.terms, self.effort = task, terms, effort
        self.wires = read_wires(terms)
        self.side = math.prod(task.network.dims_of(self.wires))
        self.linear = linearised(terms)
        self.skipped: dict[str, str] = {}
        """For each method that was refused, the first reason."""

    @contextmanager
    def skipping(self, method: str) -> Iterator[None]:
        """A block that is given up, with a note, if it is too large or lacks a library."""
        try:
            yield
        except QneuronError as reason:
            self.skipped.setdefault(method, str(reason))

    @cached_property
    def labels(self) -> Array | None:
        """If the inputs are several basis states, a number for each that only the same state shares."""
        inputs = self.task.samples.inputs
        if len(inputs) == 1 or not is_basis(inputs.factors[0][:1]):
            return None
        self.effort.require(1, 32 * sum(factor.size for factor in inputs.factors))
        return basis_labels(inputs.factors)

    @property
    def distinct_bits(self) -> bool:
        """Whether the inputs are basis states, of which none is listed twice."""
        return self.labels is not None and self.labels.max() + 1 == len(self.labels)

    @cached_property
    def wiring(self) -> Wiring:
        """The actions that the terms depend on."""
        return Wiring(self.task.network, self.task.samples.inputs, self.wires, self.terms[0].reading.stop)

    @cached_property
    def operators(self) -> Array:
        """The matrices whose expectations are the linear terms, for each sample or one for all."""
        assert self.linear is not None
        rows = 1 if self.same_for_all else len(self.task.samples)
        self.effort.require(self.side, rows * self.side**3, rows * self.side**2)
        return self.dense(self.linear.terms, self.wires).operators()

    @property
    def same_for_all(self) -> bool:
        """Whether every sample has the same linear terms."""
        assert self.linear is not None
        terms = self.linear.terms
        return all(term.reading.same_for_all and np.size(term.lower_bound()) == 1 for term in terms)

    def is_bare(self, split: Split) -> bool:
        """Whether the middle is all that there is, from every input to the wires that are read."""
        return not (split.before or split.after or split.passing) and len(split.entering) == len(self.wiring.inputs)

    def is_free(self, split: Split) -> bool:
        """Whether a channel in place of the middle could give each input its best output."""
        if self.linear is None or split.after or split.passing:
            return False
        return self.same_for_all or (self.is_bare(split) and self.distinct_bits)

    def dense(self, terms: Terms, wires: list[str]) -> DenseCost:
        """Terms as a function of the state of its wires, in some order."""
        self.effort.require(1, entries=entries(terms, self.task.network.wires))
        return DenseCost(terms, wires, self.task.network.wires)

    def ensemble(self, split: Split) -> Ensemble:
        """The states of the wires that pass the middle and of those that enter it."""
        task, wiring, wires = self.task, self.wiring, split.passing + split.entering
        sample_weights, side, least = (
            task.samples.sample_weights,
            wiring.side(wires),
            task.require_cost().least_success,
        )
        size = sum(factor.size for factor in wiring.states.factors)
        self.effort.require(side, size * side * (1 + len(split.before)), len(sample_weights) * side**2)
        if not split.before and set(wires) <= set(wiring.inputs):
            rho = wiring.states.marginal([wiring.inputs.index(wire) for wire in wires]).rho
        else:
            rho = run(split.before, wiring.dims, wiring.inputs, wiring.states, wires)
        rho = np.broadcast_to(rho, (len(sample_weights), side, side))
        if not any(action.postselects for action in split.before):
            return Ensemble(rho, sample_weights, least)
        kept = np.einsum("sii->s", rho).real.clip(0)
        mean = float(sample_weights @ kept)
        possible(np.array([mean]) if is_pooled(task) else kept)
        weights = sample_weights * kept / mean if is_pooled(task) else sample_weights
        return Ensemble(rho / kept.clip(IMPOSSIBLE)[:, None, None], weights, min(least / mean, 1 - 1e-9))
