"""A task's cost as a function of its weights: values, gradients and residuals."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qneuron import limits
from qneuron.costs.constraints import Constraint, Force, Minimax, MinSuccess, Multipliers, Penalty
from qneuron.costs.readout import Readout
from qneuron.costs.terms import Rows, Term
from qneuron.engine.backend import HOST, Backend
from qneuron.engine.plan import Job, Plan
from qneuron.engine.planning import plan
from qneuron.engine.simulator import Simulator
from qneuron.engine.weights import WeightSpace
from qneuron.errors import QneuronError
from qneuron.network.graph import WireGraph
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum.linalg import Array
from qneuron.tasks.compression import Posed, compressed
from qneuron.tasks.task import Task

_ALL = slice(None)
_ZERO = np.zeros((1, 1))
# The worst case starts near the mean, which has fewer local minima. Noisy steps, which ask for a wide margin, never
# move the multipliers, so they need it sharp from the start.
_SOFT, _SHARP = 3.0, 300.0


class _Scored(NamedTuple):
    """For each term that is not read as a mean, its costs and the success probabilities (..., sample) behind them."""

    costs: list[Array]
    norms: list[Array | None]
    success: Array | None
    """The success probability of the whole network."""
    sample_weights: Array
    rows: Rows = _ALL


class _Merit(NamedTuple):
    """The cost, the penalty, and the derivatives of their sum in each array of a `_Scored`."""

    cost: float
    penalty: float
    feasible: bool
    by_cost: Sequence[Array]
    by_norm: Sequence[Array | None]
    by_success: Array | None

    def of_pass(self, rows: Rows, present: Array, first: bool) -> "_Merit":
        """The derivatives for the samples of one pass. The first pass counts the whole cost."""
        by_cost = [each[rows] * present for each in self.by_cost]
        *by_norm, by_success = (None if d is None else d[rows] * present for d in (*self.by_norm, self.by_success))
        cost, penalty = (self.cost, self.penalty) if first else (0.0, 0.0)
        return _Merit(cost, penalty, self.feasible, by_cost, by_norm, by_success)


class Objective:
    """The cost of a task, with its plan and buffers. One thread at a time may use it.

    Args:
        task: Its network's trainable weights are the variables.
        space: Their manifold, if it is at hand.
        backend: Points and gradients are arrays there.
        graph: What to simulate in place of the task's own graph, such as the same with weaker noise.
        batch: Take this many samples at a time, as the caller picks them.
        points: Take this many points at a time; only `costs` and `merits` are then of use.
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
        posed = Posed(graph or task.graph, task.samples.inputs, task.samples.sample_weights, task.terms)
        self.task, self.space, self.backend = task, space or WeightSpace(posed.graph), backend
        self._reduction, self._least = task.reduction, task.require_cost().least_success
        self._coupled = self._reduction.worst or bool(task.constraints)
        """Whether the merit needs every sample at once, so that no batch can stand for all."""
        if compress and batch is None and not self._coupled:
            posed = compressed(task, posed)
        self.sample_weights, self._offset, self._terms = posed.sample_weights, posed.offset, posed.terms
        terms = [*posed.terms, *(term for constraint in task.constraints for term in constraint.terms)]
        means = len(posed.terms) if self._reduction.additive and not each_sample else 0
        self.readout = readout = Readout(posed.graph, terms, means, task.shifted_graph)
        self._own = stop = sum(not reading.mean for reading in readout.readings[: len(posed.terms)])
        """How many of the terms in a `_Scored` are the cost's. Those of the constraints follow."""
        self._spans = [slice(stop, stop := stop + len(constraint.terms)) for constraint in task.constraints]
        job = Job(
            readout.graph, posed.inputs, readout.readings, self.sample_weights, self.space, backend, batch, points
        )
        self.plan: Plan = plan(job)
        self._split = self.plan.passes > 1 and (self._coupled or not self._reduction.additive)
        """Whether the derivatives in one pass depend on the samples of the others."""
        exact = [term for constraint in task.constraints if constraint.equality for term in constraint.terms]
        self._guided = [term for term in terms if term.has_plateau and term not in exact and not self._split]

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

    def weights(self, point: Array) -> Array:
        """The engine's weights at a point, for a subclass whose points are in other coordinates."""
        return point

    def constraints(self, margin: float = 1e-8, stiffness: float = 1.0) -> Multipliers | None:
        """New multipliers for the task's constraints and its worst case, if it has any. Each descent needs its own."""
        task, domain, success = self.task, self._reduction.domain, None
        if self.readout.success is not None:
            success = MinSuccess(self._least, len(self.sample_weights), task.scale, margin, stiffness)
        elif not self._coupled and not self._guided:
            return None
        penalties = [Penalty(constraint, task.scale, margin, stiffness) for constraint in task.constraints]
        sharpness = _SHARP if margin > 1e-6 else _SOFT
        worst = None if domain is None else Minimax(domain, task.scale, task.lower_bound, sharpness)
        return Multipliers(success, penalties, worst, bool(self._guided))

    def evaluate(self, point: Array, constraints: Multipliers | None = None, rows: Array | None = None) -> Evaluation:
        """The cost and the merit's gradient, not yet projected. `rows` picks a batch, which stands for all samples."""
        simulator, rows = self.simulator, None if self._coupled else rows
        whole = self._merit(self._gathered(point)[1], constraints) if self._split and rows is None else None
        cost, penalty, feasible, gradient = self._offset, 0.0, True, None
        for picked, sample_weights in self._batches(rows):
            given = None if whole is None else whole.of_pass(picked, sample_weights > 0, gradient is None)
            means, merit, seeds = self._seeded(simulator.forward(point), picked, sample_weights, constraints, given)
            cost += means
            if merit is not None:
                cost, penalty, feasible = cost + merit.cost, penalty + merit.penalty, feasible and merit.feasible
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
        means, scored = self._gathered(points, rows, shots, rng)
        return means + self._reduced(scored), scored.success

    def exact_costs(self, points: Array) -> Array:
        """The costs as they are reported: infinite where training sees a finite stand-in."""
        means, scored = self._gathered(points, exact=True)
        own, counted = scored.costs[: self._own], scored.sample_weights > 0
        finite = scored._replace(costs=[each.clip(-limits.MAGNITUDE, limits.MAGNITUDE) for each in own])
        costs = means + self._reduced(finite)
        for each in own:
            costs = np.where((each[..., counted] == np.inf).any(-1), np.inf, costs)
        return costs

    def merits(
        self,
        points: Array,
        constraints: Multipliers | None,
        rows: Array | None = None,
        shots: int | None = None,
        rng: np.random.Generator | None = None,
    ) -> tuple[Array, Array]:
        """The costs at a stack of points, as `costs` gives them, and the same with the penalties."""
        means, scored = self._gathered(points, rows, shots, rng)
        costs = means + self._reduced(scored)
        if constraints is None or not (self._coupled or constraints.success):
            return costs, costs
        if shots and scored.success is not None:  # A count of zero does not mean a probability of zero.
            scored = scored._replace(success=np.maximum(scored.success, 0.5 / shots))
        if not self._coupled:
            assert constraints.success is not None and scored.success is not None
            return costs, costs + constraints.success.on(scored.success, scored.rows, self.sample_weights[scored.rows])[
                0
            ]
        each = (self._merit(_at_point(scored, index), constraints) for index in range(len(points)))
        return costs, costs + np.array([merit.penalty for merit in each])

    def judge(self, point: Array) -> tuple[float, bool]:
        """The cost at a point, and whether the constraints hold there."""
        means, scored = self._gathered(self.weights(point))
        feasible = scored.success is None or bool(scored.success[self.sample_weights > 0].min() >= self._least)
        feasible &= all(c.violation(values, scored.success) <= c.tolerance for c, values in self._sums(scored))
        return float(means + self._reduced(scored)), feasible

    def update_multipliers(self, point: Array, constraints: Multipliers) -> bool:
        """Move the multipliers at a minimum of the merit. Says whether any moved, so that the descent should go on."""
        scored = self._gathered(self.weights(point))[1]
        pairs = zip(constraints.penalties, self._sums(scored), strict=True)
        moved = [penalty.update(values, scored.success) for penalty, (_, values) in pairs]
        moved.append(constraints.guided)
        constraints.guided = False
        if constraints.success is not None and scored.success is not None:
            moved.append(constraints.success.update_at(scored.success, self.sample_weights))
        if constraints.worst is not None:
            total = np.sum(scored.costs[: self._own], 0)
            moved.append(constraints.worst.update(total, scored.success, float(self._reduced(scored))))
        return any(moved)

    def expectations(self, rows: Array | None = None) -> int:
        """How many expectations one cost needs."""
        samples = len(self.sample_weights if rows is None or self._coupled else rows)
        return samples * sum(reading.count for term in self.readout.terms for reading in term.readings)

    def linearize(self, point: Array) -> tuple[Array, Array]:
        """Residuals whose squares sum to the mean cost, up to a constant, and their Jacobian, not yet projected."""
        readout, simulator = self.readout, self.simulator
        values = simulator.values if simulator.point is point else simulator.forward(point)
        weights: Sequence[Array] = [self.sample_weights] * len(self._terms)
        if self._reduction.pooled:
            weights = self._merit(self._gathered(point)[1], None).by_cost[: self._own]
        parts = []
        for (term, normalised, success), roots in zip(readout.normalised(values), map(np.sqrt, weights), strict=False):
            if term.linear_in_success or not term.convex or not np.all(np.isfinite(term.lower_bound())):
                raise QneuronError("lm needs a convex cost of the output state that has a lower bound. Use lbfgs.")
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
        self,
        values: list[Array],
        picked: Rows,
        sample_weights: Array,
        constraints: Multipliers | None,
        merit: _Merit | None,
    ) -> tuple[float, _Merit | None, list[Array]]:
        """For one pass: the cost of the terms that are read as means, the rest, and the gradient in each reading."""
        readout, means, parts, costs, norms = self.readout, 0.0, [], [], []
        seeds: list[Array] = [_ZERO] * len(values)
        for index, (term, normalised, norm) in enumerate(readout.normalised(values)):
            if readout.readings[index].mean:
                cost, seeds[index], _ = term.score(normalised, _ALL)
                means += float(self._mean(term, cost, normalised, sample_weights))
            else:
                guided = constraints is not None and constraints.guided and term in self._guided
                score = term.guided(normalised, picked, norm) if guided else term.score(normalised, picked, norm)
                parts.append((index, score, normalised, norm))
                costs.append(score.cost)
                norms.append(norm)
        if not parts:
            return means, None, seeds
        if merit is None:
            success = None if readout.success is None else values[readout.success][:, 0]
            merit = self._merit(_Scored(costs, norms, success, sample_weights, picked), constraints)
        if merit.by_success is not None and readout.success is not None:
            seeds[readout.success] = merit.by_success[:, None]
        for (index, score, normalised, norm), weights, by_norm in zip(parts, merit.by_cost, merit.by_norm, strict=True):
            if norm is None or (divisor := readout.norms[index]) is None:
                seeds[index] = score.gradient * weights[:, None]
                continue
            seeds[index] = score.gradient * (weights / norm)[:, None]
            back = -(seeds[index] * normalised).real.sum(1)  # The quotient rule's other half.
            if by_norm is not None:
                back += by_norm
            if score.by_success is not None:
                back += weights * score.by_success
            seeds[divisor] = back[:, None] if seeds[divisor] is _ZERO else seeds[divisor] + back[:, None]
        if readout.several:
            readout.distribute(seeds, values)
        return means, merit, seeds

    def _merit(self, scored: _Scored, constraints: Multipliers | None) -> _Merit:
        """The merit at one point. Without multipliers it is the cost."""
        costs, norms, success, sample_weights, rows = scored
        cost, by_cost, by_norm = self._reduction.reduce(costs[: self._own], norms[: self._own], sample_weights)
        penalty: Any = 0.0
        by_success, feasible = None, True
        if constraints is not None and constraints.success is not None and success is not None:
            penalty, by_success, feasible = constraints.success.on(success, rows, sample_weights)
        if self._coupled:
            forces = [Force(0.0, 0 * sample_weights, None)] * len(self._spans)
            for number, (constraint, values) in enumerate(self._sums(scored) if constraints else ()):
                assert constraints is not None
                violation = constraint.violation(values, success)
                feasible &= violation <= constraint.tolerance
                if constraints.penalties[number].acts(violation):
                    forces[number] = constraints.penalties[number].force(values, success)
            limited = [force.by_value for force, c in zip(forces, self.task.constraints, strict=True) for _ in c.terms]
            if constraints is not None and constraints.worst is not None:
                forces.append(constraints.worst.force(np.sum(costs[: self._own], 0), success, float(cost)))
                by_cost, by_norm = [forces[-1].by_value] * self._own, [None] * self._own
            by_cost, by_norm = [*by_cost, *limited], [*by_norm, *[None] * len(limited)]
            for force in forces:
                penalty += force.merit
                if force.by_success is not None:
                    by_success = force.by_success if by_success is None else by_success + force.by_success
        return _Merit(float(cost), float(penalty), feasible, by_cost, by_norm, by_success)

    def _reduced(self, scored: _Scored) -> Array:
        return self._reduction.reduce(scored.costs[: self._own], scored.norms[: self._own], scored.sample_weights).cost

    def _sums(self, scored: _Scored) -> Iterator[tuple[Constraint, Array]]:
        """Each constraint, with the sum of its terms in each sample."""
        for constraint, span in zip(self.task.constraints, self._spans, strict=True):
            yield constraint, np.sum(scored.costs[span], 0)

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

    def _mean(self, term: Term, costs: Array, values: Array, sample_weights: Array) -> Array:
        """A linear term's part of the cost, from its score on a mean over some of the samples."""
        if self.plan.job.batch is None:
            return costs[..., 0]
        return costs[..., 0] - (1 - sample_weights.sum()) * term.score(0 * values, _ALL).cost[..., 0]

    def _gathered(
        self,
        points: Array,
        rows: Array | None = None,
        shots: int | None = None,
        rng: np.random.Generator | None = None,
        exact: bool = False,
    ) -> tuple[Any, _Scored]:
        """Over all passes: the cost of the terms that are read as means, and the scores of the others."""
        readout, rows, weights, finals = self.readout, None if self._coupled else rows, [], []
        means: Any = self._offset
        costs: dict[int, list[Array]] = {}
        norms: dict[int, list[Array]] = {}
        for picked, sample_weights in self._batches(rows):
            values = self.simulator.forward(points)
            final = None if readout.success is None else values[readout.success][..., 0].copy()
            for index, (term, normalised, success) in enumerate(readout.normalised(values)):
                if readout.readings[index].mean:
                    means = means + self._mean(term, term.score(normalised, _ALL).cost, normalised, sample_weights)
                    continue
                if shots and rng is not None:
                    accepted = 1 if success is None else success[..., None].clip(max=1)
                    runs = rng.binomial(shots, accepted, normalised.shape)
                    success = None if success is None else runs.mean(-1) / shots
                    final = success if success is not None and term.reading.stop is None else final
                    if term.linear_in_success:
                        cost = term.score(normalised, picked, success).cost
                    else:
                        cost = term.sampled(normalised, runs, picked, rng)
                elif exact:
                    cost = term.exact(normalised, picked, success)
                else:
                    cost = term.score(normalised, picked, success).cost
                costs.setdefault(index, []).append(cost)
                if success is not None:
                    norms.setdefault(index, []).append(success)
            weights.append(sample_weights)
            if final is not None:
                finals.append(final)
        return means, _Scored(
            [self._joined(passes) for passes in costs.values()],
            [self._joined(norms[index]) if index in norms else None for index in costs],
            self._joined(finals) if finals else None,
            self._joined(weights),
            _ALL if rows is None else rows,
        )

    def _joined(self, passes: list[Array]) -> Array:
        """Values (..., sample) of all passes, without the padding of the last."""
        return passes[0] if len(passes) == 1 else np.concatenate(passes, -1)[..., : len(self.sample_weights)]


def _at_point(scored: _Scored, index: int) -> _Scored:
    """The scores at one point of a stack."""
    *norms, success = (None if each is None else each[index] for each in (*scored.norms, scored.success))
    return scored._replace(costs=[each[index] for each in scored.costs], norms=norms, success=success)


class TaskProblem(Problem):
    """An objective as one descent sees it, with Lagrange multipliers of its own."""

    def __init__(self, objective: Objective, lower_bound: float | None = None) -> None:
        task, backend = objective.task, objective.backend
        lower_bound = task.lower_bound if lower_bound is None else lower_bound
        super().__init__(objective.space, task.scale, lower_bound, 1e-7 if backend.single else 1e-16, backend.xp)
        self._objective, self.constraints = objective, objective.constraints()
        self.tilt: Array | None = None
        """The gradient of a small linear term in the merit, which leads a descent off a saddle."""
        self.tilts = 0

    def evaluate(self, point: Array) -> Evaluation:
        evaluation = self._objective.evaluate(point, self.constraints)
        if self.tilt is None:
            return evaluation
        merit = evaluation.merit + float(self.tilt.dot(point))
        return evaluation._replace(merit=merit, gradient=evaluation.gradient + self.tilt)

    def judge(self, point: Array) -> tuple[float, bool]:
        return self._objective.judge(point)

    def linearize(self, point: Array) -> tuple[Array, Array]:
        return self._objective.linearize(point)

    def update_multipliers(self, point: Array) -> bool:
        if self.constraints is None:
            return False
        moved, tilted, self.tilt = self._objective.update_multipliers(point, self.constraints), self.tilt, None
        if any(penalty.stuck for penalty in self.constraints.penalties):
            # Where a filter accepts every run, say, no constraint has a gradient, and no stiffness moves the point.
            evaluation, self.tilts = self.evaluate(point), self.tilts + 1
            direction = np.random.default_rng(self.tilts).standard_normal(len(point)) / np.sqrt(len(point))
            self.tilt = self.xp.asarray(0.1 * (evaluation.merit - evaluation.cost) * direction)
        return moved or tilted is not None
