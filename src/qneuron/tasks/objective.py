"""A task's cost as a function of its weights: values, gradients and residuals."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from qneuron.costs.constraints import MinSuccess
from qneuron.costs.readout import Readout
from qneuron.costs.reductions import Reduced
from qneuron.costs.terms import Rows, Term
from qneuron.engine.backend import HOST, Backend
from qneuron.engine.plan import Job, Plan, equal_weights
from qneuron.engine.planning import plan
from qneuron.engine.simulator import Simulator
from qneuron.engine.weights import WeightSpace
from qneuron.network.graph import WireGraph
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum.linalg import Array
from qneuron.tasks.compression import compressed, compressible
from qneuron.tasks.task import Task

_ALL = slice(None)
_ZERO = np.zeros((1, 1))


class Objective:
    """The cost of a task, with its plan and buffers. One thread at a time may use it.

    Args:
        task: Its network's trainable weights are the variables.
        space: Their manifold, if it is at hand.
        backend: Points and gradients are arrays there.
        graph: What to simulate in place of the task's own graph, such as the same with weaker noise.
        batch: Take this many samples at a time, as the caller picks them.
        points: Take this many points at a time; only `costs` is then of use.
        each_sample: Keep every sample's own values, as shots and residuals need.
        compress: Replace many samples by a few that give the same cost, where that can be done.
    """

    def __init__(
        self,
        task: Task,
        space: WeightSpace | None = None,
        backend: Backend = HOST,
        *,
        graph: WireGraph | None = None,
        batch: int | None = None,
        points: int = 1,
        each_sample: bool = False,
        compress: bool = True,
    ) -> None:
        graph, inputs, terms = graph or task.graph, task.samples.inputs, task.terms
        self.task, self.space, self.backend = task, space or WeightSpace(graph), backend
        self.sample_weights, self._offset, self._reduction = task.samples.sample_weights, 0.0, task.reduction
        if compress and batch is None and compressible(task):
            inputs, terms, self._offset = compressed(inputs, self.sample_weights, terms)
            self.sample_weights = equal_weights(len(inputs))
        self.readout = Readout(graph, terms, means=self._reduction.additive and not each_sample)
        job = Job(graph, inputs, self.readout.readings, self.sample_weights, self.space, backend, batch, points)
        self.plan: Plan = plan(job)

    @cached_property
    def simulator(self) -> Simulator:
        """The plan's buffers, which are allocated on first use."""
        return Simulator(self.plan)

    @cached_property
    def seconds(self) -> float:
        """A rough time for one cost and gradient, for budgets that must not depend on the clock."""
        pairs = zip(self.readout.terms, self.readout.readings, strict=False)
        scoring = sum(term.seconds for term, reading in pairs if not reading.mean)
        return self.plan.seconds + len(self.sample_weights) * scoring

    def constraints(self, margin: float = 1e-8, stiffness: float = 1.0) -> MinSuccess | None:
        """A new penalty for the task's constraints, if it has any. Each descent needs its own."""
        if self.readout.success is None:
            return None
        least = self.task.require_cost().least_success
        return MinSuccess(least, len(self.sample_weights), self.task.scale, margin, stiffness)

    def evaluate(self, point: Array, constraints: MinSuccess | None = None, rows: Array | None = None) -> Evaluation:
        """The cost and its gradient, not yet projected. `rows` picks a batch, which then stands for all samples."""
        simulator, success = self.simulator, self.readout.success
        # The derivatives of a reduction that is not a sum depend on the samples of every pass.
        split = self.plan.passes > 1 and rows is None and not self._reduction.additive
        whole = self._reduced(point)[0] if split else None
        cost, penalty, feasible, gradient = self._offset, 0.0, True, None
        for picked, sample_weights in self._batches(rows):
            values = simulator.forward(point)
            part, seeds = self._seeded(values, picked, sample_weights, whole)
            cost += part
            if constraints is not None and success is not None:
                added, push, holds = constraints.on(values[success][:, 0], picked, sample_weights)
                if push is not None:
                    penalty, seeds[success] = penalty + float(added), seeds[success] + push[:, None]
                feasible &= holds
            back = simulator.backward(seeds)
            gradient = back if gradient is None else gradient + back
        assert gradient is not None
        return Evaluation(float(cost), float(cost + penalty), feasible, gradient)

    def costs(
        self, points: Array, rows: Array | None = None, shots: int | None = None, rng: np.random.Generator | None = None
    ) -> tuple[Array, Array | None]:
        """The cost at a point or at each of a stack, and each sample's success probability under post-selection.

        With `shots`, both are estimated from that many runs for each expectation.
        """
        reduced, success = self._reduced(points, rows, shots, rng)
        return reduced.cost + self._offset, success

    def judge(self, point: Array) -> tuple[float, bool]:
        """The cost at a point, and whether the constraints hold there."""
        cost, success = self.costs(point)
        return float(cost), success is None or bool(success.min() >= self.task.require_cost().least_success)

    def expectations(self, rows: Array | None = None) -> int:
        """How many expectations one cost needs."""
        samples = len(self.sample_weights if rows is None else rows)
        return samples * sum(term.reading.count for term in self.readout.terms)

    def linearize(self, point: Array) -> tuple[Array, Array]:
        """Residuals whose squares sum to the cost, up to a constant, and their Jacobian, not yet projected."""
        readout, simulator = self.readout, self.simulator
        values = simulator.values if simulator.point is point else simulator.forward(point)
        weights: Sequence[Array] = [self.sample_weights] * len(readout.terms)
        if not self._reduction.additive:
            weights = self._reduced(point)[0].by_cost
        parts = []
        for (term, normalised, success), roots in zip(readout.normalised(values), map(np.sqrt, weights), strict=True):
            residuals, gradients = term.residuals(normalised, _ALL)
            factors = roots if success is None else roots / success
            parts.append((residuals * roots, gradients * factors[:, None], normalised))
        if len(values) == 1:
            return parts[0][0].ravel(), simulator.jacobian([parts[0][1]])
        residuals = np.concatenate([part[0] for part in parts])
        seeds, start = [np.zeros((len(residuals), *raw.shape), complex) for raw in values], 0
        for seed, norm, (_, gradients, normalised) in zip(seeds, readout.norms, parts, strict=False):
            cut = slice(start, start := start + len(gradients))
            seed[cut] = gradients
            if norm is not None:
                seeds[norm][cut] = -(gradients * normalised).real.sum(-1, keepdims=True)
        return residuals.ravel(), simulator.jacobian(seeds)

    def _seeded(
        self, values: list[Array], picked: Rows, sample_weights: Array, whole: Reduced | None
    ) -> tuple[float, list[Array]]:
        """One pass's part of the cost, and its gradient in each reading. `whole` is the reduction over all passes."""
        readout, cost, scored = self.readout, 0.0, []
        seeds: list[Array] = [_ZERO] * len(values)
        for index, (term, normalised, success) in enumerate(readout.normalised(values)):
            if readout.readings[index].mean:
                costs, seeds[index], _ = term.score(normalised, _ALL)
                cost += float(self._mean(term, costs, sample_weights))
            else:
                scored.append((index, term.score(normalised, picked, success), normalised, success))
        if not scored:
            return cost, seeds
        if whole is None:
            reduced = self._reduction.reduce(
                [each[1].cost for each in scored], [each[3] for each in scored], sample_weights
            )
        else:
            present = sample_weights > 0
            reduced = Reduced(
                whole.cost * sample_weights.sum(),
                [each[picked] * present for each in whole.by_cost],
                [None if each is None else each[picked] * present for each in whole.by_success],
            )
        for (index, score, normalised, success), weights, by_success in zip(scored, *reduced[1:], strict=True):
            if success is None or (norm := readout.norms[index]) is None:
                seeds[index] = score.gradient * weights[:, None]
                continue
            seeds[index] = score.gradient * (weights / success)[:, None]
            back = -(seeds[index] * normalised).real.sum(1)  # The quotient rule's other half.
            if by_success is not None:
                back += by_success
            if score.by_success is not None:
                back += weights * score.by_success
            seeds[norm] = back[:, None] if seeds[norm] is _ZERO else seeds[norm] + back[:, None]
        return cost + float(reduced.cost), seeds

    def _batches(self, rows: Array | None) -> Iterator[tuple[Rows, Array]]:
        """Set up each pass, and give its samples and their weights."""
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
        return costs[..., 0] - (1 - sample_weights.sum()) * term.score(_ZERO, _ALL).cost[0]

    def _reduced(
        self, points: Array, rows: Array | None = None, shots: int | None = None, rng: np.random.Generator | None = None
    ) -> tuple[Reduced, Array | None]:
        """The reduction over all passes, and each sample's success probability."""
        readout, means, weights, finals = self.readout, 0.0, [], []
        costs: dict[int, list[Array]] = {}
        norms: dict[int, list[Array]] = {}
        for picked, sample_weights in self._batches(rows):
            values = self.simulator.forward(points)
            final = None if readout.success is None else values[readout.success][..., 0].copy()
            for index, (term, normalised, success) in enumerate(readout.normalised(values)):
                if readout.readings[index].mean:
                    means = means + self._mean(term, term.score(normalised, _ALL).cost, sample_weights)  # type: ignore[assignment]
                    continue
                if shots and rng is not None:
                    accepted = 1 if success is None else success[..., None].clip(max=1)
                    runs = rng.binomial(shots, accepted, normalised.shape)
                    costs.setdefault(index, []).append(term.sampled(normalised, runs, picked, rng))
                    success = None if success is None else runs.mean(-1) / shots
                    final = success if success is not None and term.reading.stop is None else final
                else:
                    costs.setdefault(index, []).append(term.score(normalised, picked, success).cost)
                if success is not None:
                    norms.setdefault(index, []).append(success)
            weights.append(sample_weights)
            if final is not None:
                finals.append(final)
        successes = [self._joined(norms[index]) if index in norms else None for index in costs]
        reduced = self._reduction.reduce(list(map(self._joined, costs.values())), successes, self._joined(weights))
        return reduced._replace(cost=reduced.cost + means), self._joined(finals) if finals else None

    def _joined(self, passes: list[Array]) -> Array:
        """Values (..., sample) of all passes, without the padding of the last."""
        return passes[0] if len(passes) == 1 else np.concatenate(passes, -1)[..., : len(self.sample_weights)]


class TaskProblem(Problem):
    """An objective as one descent sees it, with Lagrange multipliers of its own."""

    def __init__(self, objective: Objective, lower_bound: float | None = None) -> None:
        task, backend = objective.task, objective.backend
        lower_bound = task.lower_bound if lower_bound is None else lower_bound
        super().__init__(objective.space, task.scale, lower_bound, 1e-7 if backend.single else 1e-16, backend.xp)
        self._objective, self.constraints = objective, objective.constraints()

    def evaluate(self, point: Array) -> Evaluation:
        return self._objective.evaluate(point, self.constraints)

    def judge(self, point: Array) -> tuple[float, bool]:
        return self._objective.judge(point)

    def linearize(self, point: Array) -> tuple[Array, Array]:
        return self._objective.linearize(point)

    def update_multipliers(self, point: Array) -> bool:
        if self.constraints is None:
            return False
        success = self._objective.costs(point)[1]
        return success is not None and self.constraints.update_at(success)
