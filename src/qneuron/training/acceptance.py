"""From learned acceptance probabilities to definite rules.

Training gives each outcome of `accept = "learn"` a probability. A probability of exactly 0 or 1 has no gradient, so a
descent from a definite rule keeps that rule and adapts the other weights to it.
"""

import numpy as np

from qneuron.engine.weights import WeightSpace
from qneuron.network.actions import MeasureAction
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.optimizer import minimize
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Objective, TaskProblem

_THRESHOLDS = (0.5, 0.999, 0.9, 0.1, 1e-3, 0.0)  # Relative to the highest probability. The last accepts every outcome.
_STEPS = 1000
_TIE = 1e-10


def learned_rules(space: WeightSpace) -> list[str]:
    """The names of the acceptance rules among some weights."""
    return [name for name, weight in space.weights.items() if isinstance(weight.action, MeasureAction)]


def with_definite_rules(objective: Objective, point: Array) -> Array | None:
    """The best point found near `point` whose rules are definite, or None if none meets the constraints.

    Each rounding is followed by a descent of a few steps. Outcomes that add success at no cost are then accepted.
    """
    space, names = objective.space, learned_rules(objective.space)
    probabilities = [np.abs(space.view(point, name)[:, 0, 0]) ** 2 for name in names]
    roundings: dict[bytes, Array] = {}
    for threshold in _THRESHOLDS:
        rounded = point.copy()
        for name, each in zip(names, probabilities, strict=True):
            accepted = each >= threshold * each.max()
            space.view(rounded, name)[:, :, 0] = np.c_[accepted, ~accepted]
        roundings.setdefault(rounded.tobytes(), rounded)
    tie, relaxed = _TIE * objective.task.scale, objective.judge(point)[0]
    best, least = None, np.inf
    for rounded in roundings.values():
        descended = minimize(TaskProblem(objective), rounded, LBFGS(), _STEPS).point
        for candidate in (rounded, descended):
            cost, feasible = objective.judge(candidate)
            if feasible and cost < least - tie:
                best, least = candidate, cost
        if least <= relaxed + tie:
            break
    return None if best is None else _widened(objective, best, names, least + tie)


def _widened(objective: Objective, point: Array, names: list[str], most: float) -> Array:
    """The point that also accepts each outcome which occurs, and which keeps the cost at or below `most`."""

    def success(point: Array) -> float:
        return float(np.mean(objective.costs(point)[1]))  # type: ignore[arg-type]

    reached = success(point)
    for name in names:
        for outcome in np.flatnonzero(np.abs(objective.space.view(point, name)[:, 0, 0]) < 0.5):
            wider = point.copy()
            objective.space.view(wider, name)[outcome] = [[1], [0]]
            cost, feasible = objective.judge(wider)
            if feasible and cost <= most and (gained := success(wider)) > reached * (1 + 1e-6):
                point, reached = wider, gained
    return point
