"""A task's cost as a function of its weights: values, gradients and residuals."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qneuron.costs.readout import Readout
from qneuron.costs.terms import Rows, Term
from qneuron.engine.backend import HOST, Backend
from qneuron.engine.plan import Job, Plan, equal_weights
from qneuron.engine.planning import plan
from qneuron.engine.simulator import Simulator
from qneuron.engine.weights import WeightSpace
from qneuron.optimize.lagrangian import AugmentedLagrangian, least_success
from qneuron.quantum.linalg import Array
from qneuron.tasks.compression import compressed, compressible
from qneuron.tasks.task import Task

_ALL = slice(None)
_ZERO = np.zeros((1, 1))

Total = tuple[Any, Any]
"""A term's weighted sum over the samples, and the sum of those weights."""


class Evaluation(NamedTuple):
    """The cost at a point. `merit` adds the barrier's penalty, and is what `gradient` belongs to."""

    cost: float
    merit: float
    feasible: bool
    gradient: Array


class Objective:
    """The cost of a task, with its plan and buffers. One thread at a time may use it.

    Args:
        task: Its network's trainable weights are the variables.
        space: Their manifold, if it is at hand.
        device: Points and gradients are arrays there.
        batch: Take this many samples at a time, as the caller picks them.
        points: Take this many points at a time; only `costs` is then of use.
        each_sample: Keep every sample's own values, as shots and residuals need.
        compress: Replace many samples by a few that give the same cost, where that can be done.
    """

    def __init__(
        self,
        task: Task,
        space: WeightSpace | None = None,
        device: Backend = HOST,
        *,
        batch: int | None = None,
        points: int = 1,
        each_sample: bool = False,
        compress: bool = True,
    ) -> None:
        self.task, self.space, self.device = task, space or WeightSpace(task.network), device
        inputs, self.sample_weights, terms, self._offset = (
            task.samples.inputs,
            task.samples.sample_weights,
            task.terms,
            0.0,
        )
        if compress and batch is None and compressible(task):
            inputs, terms, self._offset = compressed(inputs, self.sample_weights, terms)
            self.sample_weights = equal_weights(len(inputs))
        self.readout = Readout(task.network, terms, means=not each_sample)
        self._pooled = task.require_cost().pooled and task.network.postselects
        self.plan: Plan = plan(
            Job(task.network, inputs, self.readout.readings, self.sample_weights, self.space, device, batch, points)
        )

    @cached_property
    def simulator(self) -> Simulator:
        """The plan's buffers, which are allocated on first use."""
        return Simulator(self.plan)

    @cached_property
    def seconds(self) -> float:
        """A rough time for one cost and gradient, for budgets that must not depend on the clock."""
        pairs = zip(self.readout.terms, self.readout.readings, strict=False)
        return self.plan.seconds + len(self.sample_weights) * sum(
            term.seconds for term, reading in pairs if not reading.mean
        )

    def evaluate(
        self, point: Array, barrier: AugmentedLagrangian | None = None, rows: Array | None = None
    ) -> Evaluation:
        """The cost and its gradient, not yet projected. `rows` picks a batch, which then stands for all samples."""
        simulator, success = self.simulator, self.readout.success
        pools = self._totals(point, rows)[0] if self._pooled else None
        cost, penalty, feasible, gradient = self._offset, 0.0, True, None
        for picked, sample_weights in self._batches(rows):
            values = simulator.forward(point)
            share, seeds = self._seeded(values, picked, sample_weights, pools)
            cost += share
            if barrier is not None and success is not None:
                added, push, kept_enough = barrier.penalty(values[success][:, 0], picked, sample_weights)
                if push is not None:
                    penalty, seeds[success] = penalty + float(added), seeds[success] + push[:, None]
                feasible &= kept_enough
            part = simulator.backward(seeds)
            gradient = part if gradient is None else gradient + part
        assert gradient is not None
        return Evaluation(float(cost), float(cost + penalty), feasible, gradient)

    def costs(
        self, points: Array, rows: Array | None = None, shots: int | None = None, rng: np.random.Generator | None = None
    ) -> tuple[Array, Array | None]:
        """The cost at a point or at each of a stack, and each sample's chance of success if runs are dropped.

        With `shots`, both are estimated from that many runs for each expectation.
        """
        totals, success = self._totals(points, rows, shots, rng)
        cost: Any = sum(total / (np.maximum(norm, 1e-100) if self._pooled else 1) for total, norm in totals)
        return cost + self._offset, success

    def judge(self, point: Array) -> tuple[float, bool]:
        """The cost at a point, and whether every sample keeps enough runs there."""
        cost, success = self.costs(point)
        return float(cost), success is None or bool(success.min() >= least_success(self.task.require_cost()))

    def expectations(self, rows: Array | None = None) -> int:
        """How many expectations one cost needs."""
        return len(self.sample_weights if rows is None else rows) * sum(
            term.reading.count for term in self.readout.terms
        )

    def linearize(self, point: Array) -> tuple[Array, Array]:
        """Residuals whose squares sum to the cost, up to a constant, and their Jacobian, not yet projected."""
        readout, simulator = self.readout, self.simulator
        values = simulator.values if simulator.point is point else simulator.forward(point)
        parts = []
        for term, normalised, kept in readout.normalised(values):
            residuals, slopes = term.residuals(normalised, _ALL)
            sample_weights = (
                self.sample_weights * kept[:, 0] / (self.sample_weights @ kept)
                if self._pooled and kept is not None
                else self.sample_weights
            )
            roots = np.sqrt(sample_weights)
            slopes = slopes * (roots[:, None] if kept is None else roots[:, None] / kept)
            parts.append((residuals * roots, slopes, normalised))
        if len(values) == 1:
            return parts[0][0].ravel(), simulator.jacobian([parts[0][1]])
        residuals = np.concatenate([part[0] for part in parts])
        seeds, start = [np.zeros((len(residuals), *raw.shape), complex) for raw in values], 0
        for seed, chance, (_, slopes, normalised) in zip(seeds, readout.chances, parts, strict=False):
            cut = slice(start, start := start + len(slopes))
            seed[cut] = slopes
            if chance is not None:
                seeds[chance][cut] = -(slopes * normalised).real.sum(-1, keepdims=True)
        return residuals.ravel(), simulator.jacobian(seeds)

    def _seeded(
        self, values: list[Array], picked: Rows, sample_weights: Array, pools: list[Total] | None
    ) -> tuple[float, list[Array]]:
        """One pass's part of the cost, and its slope in each reading."""
        readout, cost = self.readout, 0.0
        seeds: list[Array] = [_ZERO] * len(values)
        for number, (term, normalised, kept) in enumerate(readout.normalised(values)):
            if readout.readings[number].mean:
                costs, seeds[number] = term.score(normalised, _ALL)
                cost += float(self._mean(term, costs, sample_weights))
                continue
            costs, slope = term.score(normalised, picked)
            if kept is None or (chance := readout.chances[number]) is None:
                cost += sample_weights @ costs
                seeds[number] = slope * sample_weights[:, None]
                continue
            weights = sample_weights[:, None] if pools is None else sample_weights[:, None] * kept / pools[number][1]
            cost += costs @ weights[:, 0]
            seeds[number] = slope * (weights / kept)
            back = -(seeds[number] * normalised).real.sum(1, keepdims=True)  # The quotient rule's other half.
            if pools is not None:
                back += weights / kept * (costs[:, None] - pools[number][0] / pools[number][1])
            seeds[chance] = back if seeds[chance] is _ZERO else seeds[chance] + back
        return cost, seeds

    def _batches(self, rows: Array | None) -> Iterator[tuple[Rows, Array]]:
        """Set up each pass, and give its samples and their shares."""
        if self.plan.job.batch is None:
            yield _ALL, self.sample_weights
        elif rows is not None:
            factors = np.full(len(rows), len(self.sample_weights) / len(rows))
            self.simulator.pick(rows, factors)
            yield rows, self.sample_weights[rows] * factors
        else:
            for picked, filled in self.simulator.batches():
                yield picked, self.sample_weights[picked] * filled

    def _mean(self, term: Term, costs: Array, sample_weights: Array) -> Array:
        """A linear term's part of the cost, from its score on a mean over some of the samples."""
        if self.plan.job.batch is None:
            return costs[..., 0]
        return costs[..., 0] - (1 - sample_weights.sum()) * term.score(_ZERO, _ALL)[0][0]

    def _totals(
        self, points: Array, rows: Array | None, shots: int | None = None, rng: np.random.Generator | None = None
    ) -> tuple[list[Total], Array | None]:
        """Each term's total, and each sample's chance of success."""
        readout, successes = self.readout, []
        totals: list[Total] = [(0.0, 0.0)] * len(readout.terms)
        for picked, sample_weights in self._batches(rows):
            values = self.simulator.forward(points)
            success = None if readout.success is None else values[readout.success][..., 0].copy()
            for number, (term, normalised, kept) in enumerate(readout.normalised(values)):
                if shots and rng is not None:
                    runs = rng.binomial(shots, 1 if kept is None else kept.clip(max=1), normalised.shape)
                    costs = term.sampled(normalised, runs, picked, rng)
                    kept = None if kept is None else runs.mean(-1, keepdims=True) / shots
                    success = kept[..., 0] if kept is not None and term.reading.stop is None else success
                else:
                    costs = term.score(normalised, _ALL if readout.readings[number].mean else picked)[0]
                weights = sample_weights * kept[..., 0] if self._pooled and kept is not None else sample_weights
                total = (
                    self._mean(term, costs, sample_weights)
                    if readout.readings[number].mean
                    else (costs * weights).sum(-1)
                )
                totals[number] = totals[number][0] + total, totals[number][1] + weights.sum(-1) if self._pooled else 1.0
            if success is not None:
                successes.append(success)
        return totals, np.concatenate(successes, -1)[..., : len(self.sample_weights)] if successes else None
