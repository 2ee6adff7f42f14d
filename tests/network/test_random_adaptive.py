"""Channels, filters, measurements, conditions and learned rules against the dense oracle, on random networks."""

import numpy as np
import oracle
import pytest
from random_tasks import ADAPTIVE_KINDS, random_task

import qneuron as qn
from qneuron.tasks.objective import Objective


@pytest.mark.parametrize("seed", [*range(28), 76, 110])
def test_outputs_costs_gradients_and_files(seed):
    task = random_task(seed, kinds=ADAPTIVE_KINDS)
    expected = [oracle.run(task.network, state) for state in task.samples.inputs.rho]
    outputs = qn.Model(qn.Task.from_table(task.to_table())).run()
    np.testing.assert_allclose(outputs.rho, [rho for rho, _ in expected], atol=1e-10)
    np.testing.assert_allclose(outputs.success, [success for _, success in expected], atol=1e-11)

    objective = Objective(task)
    space, rng = objective.space, np.random.default_rng(seed)
    given = space.given(np.zeros(space.size))
    assert objective.evaluate(given).cost == pytest.approx(oracle.cost(task), abs=1e-7)

    point = space.retract(given, space.project(given, 0.02 * rng.normal(size=space.size)))
    direction = space.project(point, rng.normal(size=space.size))
    direction /= np.linalg.norm(direction)
    points = np.array([space.retract(point, step * direction) for step in (1e-5, -1e-5)])
    ahead, behind = Objective(task, points=2).costs(points)[0]
    assert objective.evaluate(point).gradient @ direction == pytest.approx((ahead - behind) / 2e-5, abs=1e-6, rel=1e-5)
