"""The ways to make a start. Each follows from the structure of a network, and none knows any particular task."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from qneuron.costs.distances import FidelityCost, PauliCost
from qneuron.engine.weights import WeightSpace
from qneuron.network.actions import ChannelAction, MeasureAction, RUSAction
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.levenberg import LevenbergMarquardt
from qneuron.optimize.momentum import Adam, Momentum
from qneuron.optimize.problem import Evaluation
from qneuron.quantum.linalg import Array, polar
from qneuron.tasks.objective import Objective, TaskProblem
from qneuron.training.clifford import CliffordWalk, random_clifford
from qneuron.training.estimators import GradientEstimator
from qneuron.training.formulation import STIFF, Formulation, Stage, Stages, Tie
from qneuron.training.recovery import Recovery, is_solvable
from qneuron.training.setup import Setup
from qneuron.training.subnetworks import embedded, environment_of, smaller_graphs

_NEAR_ZERO = 1e-3  # A Pauli cost below this is probably on its way to zero.
_NUDGE = 1e-3
_MANY_WEIGHTS = 500  # From here on, structure pays from the first start.
_BRIEF = 0.3  # Planned seconds for finishing a start that is probably near its end. The best one is later refined.


class Start(NamedTuple):
    """One start of a run. With the task and the settings, this is all that its result depends on."""

    number: int
    strategy: str
    attempt: int = 0
    """How many starts its strategy has had before."""
    best: Array | None = None
    """The weights that a strategy goes on from, if it does."""


class Strategies:
    """The strategies that suit one task. Each is a method that yields the stages of a start."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._main, self._space = setup, setup.formulation, setup.formulation.space
        self._recoveries: dict[Formulation, Recovery] = {}

    def stages(self, start: Start) -> Stages:
        """The stages of a start."""
        method: Callable[[Start, np.random.Generator], Stages] = getattr(self, f"_{start.strategy}")
        return method(start, np.random.default_rng([self._setup.seed, start.number]))

    @cached_property
    def first(self) -> str:
        """The strategy of the first start."""
        setup = self._setup
        plain = setup.warm or setup.given.optimizer != "auto" or setup.given.max_steps is not None
        return (
            "random" if plain or self._space.size < _MANY_WEIGHTS else max(self.promise, key=self.promise.__getitem__)
        )

    @property
    def is_free(self) -> bool:
        """Whether a start may have stages of its own choosing, which are L-BFGS on the host."""
        setup = self._setup
        return setup.custom is None and setup.given.optimizer != "lm" and setup.backend.on_host

    @cached_property
    def promise(self) -> dict[str, float]:
        """The strategies that apply, each with its share of the starts before any result is known."""
        setup, main, space = self._setup, self._main, self._space
        if not setup.exact or setup.held_out is not None or setup.given.folds is not None:
            return {"random": 1}
        promise = {"random": 1.0, "hop": 1.0}
        if not self.is_free:
            return promise
        large = space.size >= _MANY_WEIGHTS
        if any(len(names) > 1 for names in self._roles):
            mirrored = all(len(names) == 2 for names in self._roles) and bool(main.graph.postselections)
            promise["tied"] = 3 if large and mirrored else 1
        if len(self._roles) > 1:
            promise["frozen"] = 2 if any(self._is_measured(names[0]) for names in self._roles) else 0.7
        if len(self._roles) == 1 and self._is_on_qubits(self._roles[0][0]):
            promise["clifford"] = 2 if large and main.graph.postselections else 0.5
        if any(space.weights[names[0]].is_isometry for names in self._roles):
            promise["real"] = 0.7
        if main.may_precondition:
            promise["preconditioned"] = 4 if large and self._has_noise else 1
        if is_solvable(main):
            promise["petz"] = (16 if large else 2) if self._has_noise else 1
        if large and self._smaller:
            promise["subnetworks"] = 4 if "petz" in promise and self._has_noise else 1
        return promise

    def _random(self, start: Start, rng: np.random.Generator) -> Stages:
        """A descent from Haar-random weights. The first start is the network's own values, if it has any."""
        setup, given, wide = self._setup, self._setup.warm and start.number == 0, start.attempt % 4 == 3
        if setup.exact:
            point = self._space.random(rng, wide)
            yield from self._descent(self._space.given(point) if given else point, rng, given or start.attempt % 2 == 1)
            return
        settings = setup.settings
        problem = GradientEstimator(setup.objective, settings, settings.width if setup.by_differences else None, rng)
        assert settings.rate is not None and settings.momentum is not None
        decay_steps = settings.max_steps if settings.shots or settings.optimizer == "spsa" else None
        rule = (Momentum if settings.optimizer == "momentum" else Adam)(settings.rate, settings.momentum, decay_steps)
        seconds = self._main.seconds(setup.objective) * math.ceil(problem.passes / setup.objective.plan.job.points)
        yield Stage(rule, problem, problem.first_point(given, wide), seconds, problem.weights, exact=False)

    def _hop(self, start: Start, rng: np.random.Generator) -> Stages:
        """Basin hopping: from the best weights, with one op kicked, an op or a branch redrawn, or all shaken."""
        assert start.best is not None
        space, point = self._space, start.best.copy()
        if len(space.weights) > 1 and start.attempt % 2 and self.is_free:
            yield from self._kicked(point, rng)
            return
        if len(space.weights) > 1 and rng.random() < 0.5:
            name = list(space.weights)[rng.integers(len(space.weights))]
            view, drawn = space.view(point, name), space.view(space.random(rng, wide=True), name)
            branch = rng.integers(len(view)) if rng.random() < 0.5 else slice(None)
            view[branch] = drawn[branch]
        else:
            point = _shaken(space, point, rng.uniform(0.2, 1), rng)
        if self.promise.get("preconditioned", 0) > self.promise["random"]:
            yield self._main.stage(point, preconditioned=True)
        else:
            yield from self._descent(point, rng)

    def _detour(self, start: Start, rng: np.random.Generator) -> Stages:
        """Hop from the second-best minimum. A better one may lie beyond it, where a wide basin holds the best."""
        assert start.best is not None
        yield from self._kicked(start.best, rng)

    def _refine(self, start: Start, rng: np.random.Generator) -> Stages:
        """Go on from best weights whose own start was cut short."""
        assert start.best is not None
        yield self._main.stage(start.best, preconditioned=True)

    def _real(self, start: Start, rng: np.random.Generator) -> Stages:
        """Start from real matrices, and often from channels that are isometries. They stay so until nudged off."""
        point = _made_real(self._space, self._space.random(rng, wide=True))
        ending = yield self._main.stage(point if start.attempt % 2 else _made_pure(self._main, point))
        yield from self._descent(_shaken(self._space, ending.point, _NUDGE, rng), rng)

    def _preconditioned(self, start: Start, rng: np.random.Generator) -> Stages:
        """Descend with every input direction of each op given the same weight, however rare it is."""
        yield self._main.stage(self._space.random(rng), preconditioned=True)

    def _tied(self, start: Start, rng: np.random.Generator) -> Stages:
        """Give all ops of one role the same weights at first. Of two, the second is usually the first's conjugate."""
        ties = self._ties(conjugate=start.attempt % 3 < 2)
        ending = yield self._main.stage(_made_equal(self._space.random(rng), ties), ties)
        yield from self._descent(_shaken(self._space, ending.point, _NUDGE, rng), rng)

    def _frozen(self, start: Start, rng: np.random.Generator) -> Stages:
        """Hold one role still while the others adapt to it: a measurement, at a random Clifford basis, or else any.

        Trained from the outset, a measurement soon settles on one observable, and a coin on one side.
        """
        space, measured = self._space, [names for names in self._roles if self._is_measured(names[0])]
        choices = measured if measured and start.attempt % 4 < 3 else self._roles
        names, point = choices[rng.integers(len(choices))], _made_real(space, space.random(rng, wide=True))
        rows, ties = space.weights[names[0]].shape[-2:][0], self._ties(conjugate=False)
        if names in measured and rows.bit_count() == 1 and rows > 2:
            for view in space.view(point, names[0]):
                view[...] = random_clifford(np.eye(rows)[:, space.columns(names[0])], rng)
        ending = yield self._main.stage(_made_equal(point, ties), frozen=names)._replace(steps=300)
        yield from self._descent(_shaken(space, ending.point, _NUDGE, rng), rng)

    def _clifford(self, start: Start, rng: np.random.Generator) -> Stages:
        """Walk over tied Clifford matrices, whose basins are often too narrow for a random start, and then descend."""
        space, name, ties = self._space, self._roles[0][0], self._ties(conjugate=True)
        point, rows = space.random(rng), space.weights[name].shape[1]

        def placed(matrix: Array) -> Array:
            space.view(found := point.copy(), name)[...] = matrix
            return _made_equal(found, ties)

        matrix = random_clifford(np.eye(rows, dtype=complex)[:, space.columns(name)], rng)
        stage, steps = self._main.stage(placed(matrix)), 3 * rows.bit_length() ** 2
        walk = stage._replace(optimizer=CliffordWalk(matrix, placed, rng), seconds=stage.seconds / 2, steps=steps)
        yield from self._descent(_shaken(space, (yield walk).point, _NUDGE, rng), rng)

    def _petz(self, start: Start, rng: np.random.Generator) -> Stages:
        """Solve for the last op, and train the others under the Petz recovery."""
        yield from self._solved(self._main, rng, real=start.attempt % 4 < 3)

    def _subnetworks(self, start: Start, rng: np.random.Generator) -> Stages:
        """Train each smaller network inside this one, which then does the same while it leaves the other wires be."""
        for small in reversed(self._smaller):
            if is_solvable(small):
                stages = self._solved(small, rng, real=start.attempt % 3 == 2)
            else:
                stages = _only(small.stage(small.space.random(rng), preconditioned=True))
            yield from _mapped(stages, partial(embedded, small.space, whole=self._space))

    def _kicked(self, point: Array, rng: np.random.Generator) -> Stages:
        """Shake one op hard, and hold it while the others adapt. Left free, it would go straight back."""
        space, point = self._space, _shaken(self._space, point, 0.3, rng)
        name = list(space.weights)[rng.integers(len(space.weights))]
        point[space.span(name)] = _shaken(space, point, 0.7, rng)[space.span(name)]
        ending = yield self._main.stage(point, frozen=[name])._replace(steps=40)
        yield self._main.stage(ending.point, preconditioned=True)

    def _solved(self, formulation: Formulation, rng: np.random.Generator, real: bool) -> Stages:
        if formulation not in self._recoveries:
            self._recoveries[formulation] = Recovery(formulation)
        space = formulation.space
        point = _made_real(space, space.random(rng)) if real else space.random(rng)
        point = yield from self._recoveries[formulation].stages(_made_pure(formulation, point))
        stage = formulation.stage(point, preconditioned=True)
        if (steps := _BRIEF // stage.seconds) > 30:
            yield stage._replace(steps=steps)

    def _descent(self, point: Array, rng: np.random.Generator, stiff: bool = True) -> Stages:
        """The plain way down, by the optimiser that the settings name and then by L-BFGS if that stalls."""
        setup, main = self._setup, self._main
        optimizer = setup.custom or (LevenbergMarquardt() if setup.settings.optimizer == "lm" else LBFGS())
        problem = TaskProblem(setup.objective)
        if stiff:
            problem.constraints = setup.objective.constraints(stiffness=STIFF)
        stage = Stage(optimizer, problem, point, main.seconds(setup.objective))
        ending = yield stage._replace(until=_NEAR_ZERO) if self._fidelity_may_guide else stage
        if setup.custom is not None:
            return
        if self._fidelity_may_guide and ending.cost < _NEAR_ZERO:
            ending = yield Stage(
                LBFGS(), _GuidedByFidelity(self._fidelity, setup.objective), ending.point, 2 * stage.seconds
            )
            if not setup.reaches(ending.cost):
                yield main.stage(ending.point)
        elif optimizer.needs_residuals:
            ending = yield main.stage(ending.point)._replace(seconds=stage.seconds)
        if not ending.steps and not setup.reaches(ending.cost) and ending.point is point:
            # Given values such as permutations are often exact saddle points.
            ending = yield main.stage(_shaken(self._space, setup.backend.get(point), _NUDGE, rng))
            if not ending.steps and not setup.reaches(ending.cost):
                # A barren plateau, as for the fidelity of a long chain. Near the identity there may be a gradient.
                yield main.stage(_shaken(self._space, self._space.identity(), _NUDGE, rng))

    @cached_property
    def _fidelity_may_guide(self) -> bool:
        """Whether the cost is the whole Pauli cost against pure targets, and a start may change its objective."""
        setup, task = self._setup, self._setup.task
        free = setup.given.optimizer == "auto" and setup.settings.optimizer == "lbfgs" and setup.custom is None
        if not free or setup.held_out is not None or setup.given.folds or task.graph.postselections:
            return False
        return task.cost == PauliCost() and task.samples.targets is not None and task.samples.targets.pure

    @cached_property
    def _fidelity(self) -> Objective:
        return Objective(self._setup.task.replace(cost=FidelityCost()), self._space, self._setup.backend)

    @cached_property
    def _roles(self) -> list[list[str]]:
        """The names of the ops, grouped by the kind and shape of their weights and by whether they are measured."""
        roles: dict[object, list[str]] = {}
        for name, weight in self._space.weights.items():
            if not isinstance(weight.action, RUSAction):  # Equal neurons would all compute one function.
                role = type(weight.action), weight.shape, weight.fresh, self._is_measured(name)
                roles.setdefault(role, []).append(name)
        return list(roles.values())

    def _is_on_qubits(self, name: str) -> bool:
        """Whether an op is one isometry onto three qubits or more."""
        shape = self._space.weights[name].shape
        return len(shape) == 3 and shape[0] == 1 and shape[1] >= 8 and shape[1].bit_count() == 1

    def _is_measured(self, name: str) -> bool:
        """Whether an op's matrix sets the basis of a measurement whose result is used."""
        graph, weight = self._main.graph, self._space.weights[name]
        following = (graph.following(wire, weight.time + 1) for wire in weight.action.wires)
        actions = [graph.actions[index] for index in following if index is not None]
        return weight.is_isometry and any(isinstance(each, MeasureAction) and not each.postselects for each in actions)

    def _ties(self, conjugate: bool) -> list[Tie]:
        ties = []
        for names in self._roles:
            indices = np.array([np.arange(span.start, span.stop) for span in map(self._space.span, names)])
            signs = np.ones(indices.shape)
            if conjugate and len(names) == 2 and self._space.weights[names[0]].is_isometry:
                signs[1, 1::2] = -1
            ties.append(Tie(indices, signs))
        return ties

    @cached_property
    def _has_noise(self) -> bool:
        """Whether noise acts between the first trainable op and the last."""
        times = [weight.time for weight in self._space.weights.values()]
        return any(isinstance(action, ChannelAction) for action in self._main.graph.actions[min(times) : max(times)])

    @cached_property
    def _smaller(self) -> list[Formulation]:
        main = self._main
        if any(term.parameters or any(each.stop is not None for each in term.readings) for term in main.task.terms):
            return []
        return [Formulation(main.task, graph, main.backend) for graph in smaller_graphs(main.graph)]


class _GuidedByFidelity(TaskProblem):
    """Descends on 1 − F, and reports the Pauli cost.

    Against pure targets the two are zero at the same points. But there the Pauli cost is partly the square of 1 − F, so
    flat that L-BFGS crawls, while 1 − F is a plain bowl.
    """

    def __init__(self, fidelity: Objective, pauli: Objective) -> None:
        super().__init__(fidelity)
        self._pauli = pauli

    def evaluate(self, point: Array) -> Evaluation:
        return super().evaluate(point)._replace(cost=self._pauli.judge(point)[0])


def _only(stage: Stage) -> Stages:
    yield stage


def _mapped(stages: Stages, outer: Callable[[Array], Array]) -> Stages:
    """Stages on another network, whose weights `outer` takes to the task's."""

    def composed(inner: Callable[[Array], Array] | None) -> Callable[[Array], Array]:
        return outer if inner is None else lambda point: outer(inner(point))

    with suppress(StopIteration):
        stage = next(stages)
        while True:
            stage = stages.send((yield stage._replace(weights=composed(stage.weights), exact=False)))


def _shaken(space: WeightSpace, point: Array, distance: float, rng: np.random.Generator) -> Array:
    """A point whose every column and angle has moved about that far, in a random direction."""
    step = distance * rng.standard_normal(space.size)
    for cut, shape in space.blocks:
        step[cut] /= math.sqrt(2 * shape[1])
    return space.retract(point, space.project(point, step))


def _made_real(space: WeightSpace, point: Array) -> Array:
    for name, weight in space.weights.items():
        if weight.is_isometry and not isinstance(weight.action, RUSAction):
            space.view(point, name)[...] = polar(space.view(point, name).real)
    return point


def _made_pure(formulation: Formulation, point: Array) -> Array:
    """The point with only one Kraus operator in each channel that can be an isometry. A descent adds no others."""
    space = formulation.space
    for name, weight in space.weights.items():
        if (environment := environment_of(weight.action, formulation.graph)) is None:
            continue
        (stack, rows, columns), wires = weight.shape, space.wires_of(name)[0]
        if rows // space.dims[environment] >= columns:
            tensor = space.view(point, name).reshape(stack, *(space.dims[wire] for wire in wires), columns)
            np.moveaxis(tensor, 1 + wires.index(environment), 0)[1:] = 0
            space.view(point, name)[...] = polar(space.view(point, name))
    return point


def _made_equal(point: Array, ties: list[Tie]) -> Array:
    for indices, signs in ties:
        point[indices] = signs * point[indices[0]]
    return point
