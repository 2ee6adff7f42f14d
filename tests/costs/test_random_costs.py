"""Formula and custom costs, constraints and the worst case on random networks, against the dense oracle."""

import numpy as np
import oracle
import pytest
from random_tasks import random_formula_task

import qneuron as qn
from qneuron.tasks.objective import Objective


@pytest.mark.parametrize("seed", [*range(30), 88, 175, 178])
def test_costs_match_the_oracle_and_the_merits_gradient_matches_differences(seed):
    task, rng = random_formula_task(seed), np.random.default_rng(seed)
    scores, objective = qn.Model(task).evaluate(), Objective(task)
    space, multipliers = objective.space, objective.constraints()
    point = space.given(np.zeros(space.size))
    expected = pytest.approx(oracle.cost(task), abs=2e-7)
    assert scores.cost == expected
    assert objective.judge(point) == (expected, scores.feasible)
    assert scores.cost >= task.lower_bound

    for text, found in zip(task.cost.subject_to, scores.constraints, strict=True):
        left, sign, _ = text.rsplit(" ", 2)
        level = qn.FormulaCost(minimize=left, observables=task.cost.observables if "expect" in left else None)
        alone, count = task.replace(cost=level), len(task.samples)
        values = [oracle.cost(alone.subset(np.array([n])) if count > 1 else alone) - 0.4 for n in range(count)]
        slack = {">=": min(values), "<=": -max(values), "==": -max(np.abs(values))}[sign]
        assert (found.slack, found.holds) == (pytest.approx(slack, abs=2e-7), slack > 0)

    if multipliers is not None:
        objective.update_multipliers(space.retract(point, space.project(point, 0.1 * np.ones(space.size))), multipliers)
    direction = space.project(point, rng.normal(size=space.size))
    direction /= np.linalg.norm(direction)
    ahead, behind = (objective.evaluate(space.retract(point, h * direction), multipliers).merit for h in (1e-5, -1e-5))
    evaluation = objective.evaluate(point, multipliers)
    assert (evaluation.cost, evaluation.feasible) == (expected, scores.feasible)
    assert evaluation.gradient @ direction == pytest.approx((ahead - behind) / 2e-5, abs=1e-5, rel=1e-5)

    if seed % 2 and len(task.samples) > 1:
        batched = Objective(task, batch=2).evaluate(point, multipliers)
        assert batched.merit == pytest.approx(evaluation.merit, abs=1e-7)
        np.testing.assert_allclose(space.project(point, batched.gradient - evaluation.gradient), 0, atol=1e-5)
        merits = Objective(task, points=2).merits(np.array([point, point]), multipliers)[1]
        np.testing.assert_allclose(merits, evaluation.merit, atol=1e-7)
