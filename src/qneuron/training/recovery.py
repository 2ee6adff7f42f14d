"""Solving for a network's last op, such as a code's decoder, in place of training it.

The fidelity is linear in that op's channel R: F = Tr[(1 ⊗ R)(ρ) Φ], where ρ is the state of a reference and of the op's
input, and Φ = Σ |ii⟩⟨jj|. The ops before it are trained for the fidelity under the Petz recovery map, which has a
closed form and at most twice the best error (Barnum and Knill). The best op then follows by Reimpell and Werner's
iteration.
"""

import math
from collections.abc import Generator
from functools import cached_property

import numpy as np

from qneuron.engine.channels import unused_name
from qneuron.engine.plan import Job, equal_weights
from qneuron.engine.planning import plan
from qneuron.engine.readings import Reading
from qneuron.engine.simulator import Simulator
from qneuron.engine.weights import WeightSpace
from qneuron.network.actions import IsometryAction, UnitaryAction
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.optimizer import Optimizer
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum.linalg import Array, dagger, polar
from qneuron.quantum.states import States, as_kets_if_pure
from qneuron.training.formulation import Ending, Formulation, Stage

_WIDEST_DATA = 256  # The dimension of an input and a target together.
_WIDEST_STATE = 4096


def is_solvable(formulation: Formulation) -> bool:
    """Whether the cost is a mean fidelity, and the last trainable op has weights of its own and gives every output."""
    task, graph = formulation.task, formulation.graph
    named = [action for action in graph.actions if action.name is not None]
    if len(named) < 2 or not graph.inputs or graph.by_sample or not formulation.may_precondition:
        return False
    last, cost = named[-1], task.require_cost()
    if not isinstance(last, UnitaryAction | IsometryAction) or last.all_controls or last.inverse or last.conjugate:
        return False
    rows, columns = formulation.space.wires_of(str(last.name))
    alone = [action.name for action in named].count(last.name) == 1 and set(graph.outputs) <= set(rows)
    small = graph.dim(graph.inputs + graph.outputs) <= _WIDEST_DATA
    small &= 1 < graph.dim(columns) <= _WIDEST_STATE // graph.dim(graph.outputs)
    return alone and small and cost.kind == "fidelity" and len(task.terms) == 1 and task.samples.targets is not None


class Recovery:
    """The network up to its last op, with a reference that is correlated with the input as the targets are."""

    def __init__(self, formulation: Formulation) -> None:
        graph, self._formulation = formulation.graph, formulation
        index = max(index for index, action in enumerate(graph.actions) if action.name is not None)
        self._name = str(graph.actions[index].name)
        self._rows, columns = formulation.space.wires_of(self._name)
        self._out, self._in = graph.dim(graph.outputs), graph.dim(columns)
        reference = unused_name("reference", graph)
        self._front = graph.stretch(
            graph.actions[:index], (reference, *graph.inputs), (reference, *columns), {reference: self._out}
        )
        self._space = WeightSpace(self._front)

    def stages(self, point: Array) -> Generator[Stage, Ending, Array]:
        """Train the earlier ops from a point, then solve for the last. Returns the weights of all."""
        whole, space = self._formulation.space, self._space
        first = space.taken(whole, point)
        problem, dim = _Petz(self._simulator, space, self._out, first), self._in
        seconds = (
            1.4 * self._simulator.plan.seconds + 3e-4 + (5e-10 if problem.real else 1.5e-9) * self._out**2 * dim**3
        )
        ending = yield Stage(
            LBFGS(tolerance=1e-4),
            problem,
            first,
            seconds,
            lambda x: whole.taken(space, x, point),
            False,
        )
        point = whole.taken(space, ending.point, point)
        best = _BestRecovery(problem.state(ending.point), self._out, whole.weights[self._name].shape[1] // self._out)

        def weights(isometry: Array) -> Array:
            graph, found = self._formulation.graph, point.copy()
            order = [*graph.outputs, *(wire for wire in self._rows if wire not in graph.outputs)]
            tensor = isometry.view(complex).reshape(*graph.dims_of(order), dim)
            whole.view(found, self._name)[0] = tensor.transpose(*map(order.index, self._rows), -1).reshape(-1, dim)
            return found

        first = polar(whole.view(point, self._name)[0]).ravel().view(float)
        return weights((yield Stage(_PolarIteration(), best, first, seconds, weights, False, 300)).point)

    @cached_property
    def _simulator(self) -> Simulator:
        """The data as one state Σ w target* ⊗ input, less the multiple of the identity that every channel scores."""
        samples, front = self._formulation.task.samples, self._front
        assert samples.targets is not None
        targets = np.broadcast_to(samples.targets.rho, (len(samples), self._out, self._out))
        state = np.einsum("s,sab,scd->acbd", samples.sample_weights, targets.conj(), samples.inputs.rho, optimize=True)
        state = state.reshape((front.dim(front.inputs),) * 2)
        informative = state - np.linalg.eigvalsh(state)[0] * np.eye(len(state))
        state = informative / trace if (trace := informative.trace().real) > 1e-9 else state
        inputs = States(front.dims_of(front.inputs), [as_kets_if_pure(state[None], 1e-12)])
        return Simulator(plan(Job(front, inputs, [Reading(open=front.outputs)], equal_weights(1), self._space)))


class _Petz(Problem):
    """1 − Tr[(S ρ)²] for S = 1 ⊗ σ^(−1/2), where σ is ρ without the reference: the infidelity under the Petz map."""

    def __init__(self, simulator: Simulator, space: WeightSpace, reference: int, first: Array) -> None:
        super().__init__(space, lower_bound=0.0)
        self._simulator, self._reference, self.real = simulator, reference, False
        # With real weights and a real state the descent stays real, and its algebra is three times quicker.
        self.real = not space.angles and not first[1::2].any() and np.abs(self.state(first).imag).max() < 1e-14

    def state(self, point: Array) -> Array:
        """ρ at a point."""
        (values,) = self._simulator.forward(point)
        return np.array(values.real if self.real else values).reshape((math.isqrt(values.size),) * 2)

    def evaluate(self, point: Array) -> Evaluation:
        rho, count = self.state(point), self._reference
        dim = len(rho) // count
        values, basis = np.linalg.eigh(np.einsum("aiaj->ij", rho.reshape(count, dim, count, dim)))
        roots = np.sqrt(values.clip(0) + 1e-15)

        def rotated(matrix: Array, basis: Array) -> Array:
            rows = (dagger(basis) @ matrix.reshape(count, dim, -1)).reshape(-1, dim)
            return (rows @ basis).reshape(count, dim, count, dim)

        rho = rotated(rho, basis)
        gradient = rho / (np.outer(roots, roots)[:, None] * count)
        cost = 1 - np.vdot(rho, gradient).real
        # The part that comes through S, by the divided differences of the inverse square root.
        rows = (rho / np.sqrt(roots)).swapaxes(0, 1).reshape(dim, -1)
        through = rows @ dagger(rows) / (count * np.outer(roots, roots) * (roots[:, None] + roots))
        np.einsum("aiaj->aij", gradient)[...] -= through
        seed = -2 * rotated(gradient, dagger(basis)).conj()
        back = self._simulator.backward([seed.reshape(1, -1)])
        if self.real:
            back[1::2] = 0
        return Evaluation(cost, cost, True, back)


class _BestRecovery(Problem):
    """1 − F as a function of the last op's isometry V, whose rows are (output, environment)."""

    def __init__(self, rho: Array, outputs: int, environment: int) -> None:
        self._shape = outputs, environment, len(rho) // outputs
        size = 2 * math.prod(self._shape)
        super().__init__(StiefelProduct(size, [(slice(0, size), (1, outputs * environment, self._shape[2]))]), 1, 0)
        self._rho = rho / outputs

    def evaluate(self, point: Array) -> Evaluation:
        kraus = point.view(complex).reshape(self._shape).swapaxes(0, 1).reshape(self._shape[1], -1)
        kraus = kraus if kraus.imag.any() else np.ascontiguousarray(kraus.real)
        pushed = kraus @ self._rho
        cost = 1 - np.vdot(kraus, pushed).real
        gradient = -2 * pushed.reshape(-1, self._shape[0], self._shape[2]).swapaxes(0, 1)
        return Evaluation(cost, cost, True, np.ascontiguousarray(gradient, complex).ravel().view(float))


class _PolarIteration(Optimizer):
    """V ← the isometry nearest to −gradient, which never lowers a positive quadratic form in V."""

    def accept(self, point: Array, evaluation: Evaluation) -> None:
        self.point, self.cost, self.merit, self.gradient = point, evaluation.cost, evaluation.merit, evaluation.gradient

    def step(self) -> bool:
        before, ((_, shape),) = self.cost, self.manifold.blocks
        matrix = (1e-13 * self.point - self.gradient).view(complex).reshape(shape[1:])
        point = polar(matrix if matrix.imag.any() else matrix.real).astype(complex).ravel().view(float)
        self.accept(point, self.evaluate(point))
        return before - self.cost > 1e-5 * abs(self.cost)
