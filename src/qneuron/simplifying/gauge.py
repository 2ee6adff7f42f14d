"""Gauge fixing: among equally good encoders or decoders, move to one whose code is a stabiliser code.

A cost leaves free whatever commutes with the noise, which may be far more than each qubit's basis. So the network is
trained with a penalty on the code's stabiliser Rényi entropy −ln Σ c_P⁴, which is least for a stabiliser code. In
the penalty, light Pauli strings count for more, since they make for short circuits.
"""

import math
from functools import reduce

import numpy as np
from msgspec.structs import replace

from qneuron.network.actions import Action, ChannelAction
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.problem import Evaluation
from qneuron.quantum.linalg import Array, dagger, polar
from qneuron.quantum.paulis import combination, expectations
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.trainer import CandidateProblem, Trainer
from qneuron.tasks.objective import Objective

_AUDIBLE = 0.05  # Noise that is rarer than this is raised to it, since the cost would be too flat to steer by.
_LIGHTER = 0.4
_PENALTY, _STEPS, _STARTS, _KICK = 0.2, 150, 4, 0.5
_MOST_STARTS, _LEAP, _CHEAP = 24, 5.0, 0.3  # Within so many planned seconds, distant starts look for a lighter code.


def gauge_fixed(
    trainer: Trainer, candidate: Candidate, name: str, states: Array, by_rows: bool, rng: np.random.Generator
) -> Candidate | None:
    """The candidate with some columns, or rows, of one block's matrix moved to a stabiliser code, if that is found."""
    lead = trainer.requirements.lead
    task = lead.task.with_network(candidate.task.network)
    graph = task.graph.with_actions([list(map(_amplified, actions)) for actions in task.graph.op_actions])
    problem = _GaugeProblem(candidate, lead, Objective(task, candidate.space, graph=graph), [])
    excess = min(problem.evaluate(problem.start).cost - task.lower_bound, task.scale)
    problem.penalize(name, states, by_rows, _PENALTY * (excess if excess > 1e-4 * task.scale else 0.05 * task.scale))
    point, manifold, budget, began = problem.start, problem.manifold, trainer.budget, trainer.budget.spent
    lowest, found = math.inf, None
    for start in range(1, _MOST_STARTS + 1):
        optimizer = LBFGS().started(problem, point)
        budget.spend(problem.seconds)
        for _ in range(_STEPS):
            counted = optimizer.evaluations
            if not budget.left or not optimizer.advance() or problem.entropy < 1e-9:
                break
            budget.spend(problem.seconds * (optimizer.evaluations - counted))
        if problem.entropy < 1e-3 and optimizer.merit < lowest:
            lowest, found = optimizer.merit, problem.candidate(optimizer.point)
        if not budget.left or ((found or start >= _STARTS) and budget.spent - began > _CHEAP):
            break
        kick = manifold.project(problem.start, rng.normal(size=manifold.size))
        size = (_KICK if start < _STARTS else _LEAP) * math.sqrt(manifold.factors)
        point = manifold.retract(problem.start, size * kick / np.linalg.norm(kick))
    return found


class _GaugeProblem(CandidateProblem):
    """The cost, and once it is set, the penalty. `entropy` is that of the last point, above a stabiliser code's."""

    _weight, entropy = 0.0, math.inf

    def penalize(self, name: str, states: Array, by_rows: bool, weight: float) -> None:
        self._name, self._states, self._by_rows, self._weight = name, states, by_rows, weight
        rows = self._candidate.space.weights[name].shape[1]
        self._preferences = reduce(np.kron, [np.array([1, *[_LIGHTER] * 3])] * (rows.bit_length() - 1))
        self._preferences[0] = 0
        self.seconds += 1e-4 + 1e-7 * rows**2

    def at_weights(self, weights: Array) -> Evaluation:
        cost, merit, feasible, gradient = super().at_weights(weights)
        if not self._weight:
            return Evaluation(cost, merit, feasible, gradient)
        gradient, view = gradient.copy(), self._candidate.space.view
        matrix, by_matrix = (view(each, self._name)[0] for each in (weights, gradient))
        if self._by_rows:  # The transposed rows span the conjugate code, whose entropy is the same.
            matrix, by_matrix = matrix.T, by_matrix.T
        code = matrix[:, self._states]
        rows, columns = code.shape
        coefficients = expectations(code @ dagger(code)).real / columns
        cubes = coefficients**2 * coefficients
        self.entropy = -math.log(cubes @ coefficients * columns / rows)
        cubes *= self._preferences
        total = float(cubes @ coefficients)
        by_matrix[:, self._states] -= 8 * self._weight / (total * columns) * combination(cubes) @ code
        return Evaluation(cost, merit - self._weight * math.log(total), feasible, gradient)


def _amplified(action: Action) -> Action:
    """Noise with the same errors, but with a probability of `_AUDIBLE` if it had less."""
    if not isinstance(action, ChannelAction):
        return action
    probabilities = (np.abs(action.kraus) ** 2).sum((1, 2)) / action.kraus.shape[-1]
    errors = np.delete(action.kraus, probabilities.argmax(), 0)
    if not 0 < (probability := np.sort(probabilities)[:-1].sum()) < _AUDIBLE:
        return action
    stacked = np.concatenate([action.kraus[[probabilities.argmax()]], errors * math.sqrt(_AUDIBLE / probability)])
    return replace(action, kraus=polar(stacked.reshape(-1, stacked.shape[-1])).reshape(stacked.shape))
