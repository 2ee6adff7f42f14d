"""The same plans on another array namespace: on a real card where there is one, and on a strict stand-in."""

import sys
from unittest.mock import Mock

import numpy as np
import oracle
import pytest
import strict_gpu
from random_tasks import random_task

import qneuron as qn
from qneuron.engine.backend import Backend
from qneuron.tasks.objective import Objective


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", strict_gpu)


@pytest.fixture(params=["stand-in", "card"])
def gpu(request):
    if request.param == "stand-in":
        return request.getfixturevalue("stand_in")
    try:
        return Backend("gpu")
    except qn.QneuronError:
        pytest.skip("this needs CuPy and a GPU")


def same_as_on_the_host(task, precision, tolerance, **options):
    host, device = Objective(task), Backend("gpu", precision)
    point = host.space.random(np.random.default_rng(0))
    expected = host.evaluate(point)
    found = Objective(task, backend=device, **options).evaluate(device.xp.asarray(point))
    assert found.cost == pytest.approx(expected.cost, abs=tolerance)
    np.testing.assert_allclose(
        host.space.project(point, device.get(found.gradient) - expected.gradient), 0, atol=tolerance
    )


def test_random_networks_give_the_hosts_outputs_costs_and_gradients(gpu):
    for seed in range(25):
        task = random_task(seed)
        same_as_on_the_host(task, "double", 1e-6, batch=1 if seed % 2 else None)
        np.testing.assert_allclose(qn.Model(task).run(device="gpu").rho, qn.Model(task).run().rho, atol=1e-12)


def test_fused_kets_in_both_precisions(gpu):
    task = qn.Task(qn.bricks(14, 14), qn.Data({"random": 2}, {"random": 2}), qn.FidelityCost())
    same_as_on_the_host(task, "double", 1e-13)
    same_as_on_the_host(task, "single", 1e-6)


def test_training_with_each_kind_of_optimizer(gpu):
    for settings in (
        {},
        {"precision": "single"},
        {"optimizer": "adam", "max_steps": 150},
        {"shots": 99, "max_steps": 3},
    ):
        fit = qn.train(qn.load_task("distill"), device="gpu", seed=0, restarts=1, **settings)
        assert fit.cost == pytest.approx(oracle.cost(fit.model.task), abs=1e-9)
        assert "shots" in settings or fit.cost < 0.19


def test_only_readings_and_their_seeds_leave_the_card_during_steps(stand_in):
    def progress(progress):
        if progress.step == 1:
            strict_gpu.transfers.clear()
        moved.append(max(strict_gpu.transfers, default=0))

    task, moved = qn.Task(qn.layers([3, 3, 3]), qn.Data({"random": 20}), qn.FidelityCost()), []
    qn.train(task, device="gpu", restarts=1, max_steps=5, progress=progress)
    assert 0 < moved[-1] <= 16


def test_a_missing_gpu_is_a_clear_error(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "the 'gpu' extra" in cli("train", "teleport", "--device", "gpu", code=2)
    monkeypatch.setitem(sys.modules, "cupy", strict_gpu)
    monkeypatch.setattr(strict_gpu.cuda, "is_available", lambda: False)
    assert "finds no GPU" in cli("train", "teleport", "--device", "gpu", code=2)
    monkeypatch.setattr(strict_gpu.cuda, "is_available", Mock(side_effect=strict_gpu.cuda.runtime.CUDARuntimeError))
    assert "finds no GPU" in cli("train", "teleport", "--device", "gpu", code=2)


def test_further_starts_hop_from_the_best_on_the_card(gpu):
    fit = qn.train("damped_teleport", device="gpu", seed=0, restarts=5, max_steps=15)
    assert "hop" in fit.strategies and fit.cost == pytest.approx(oracle.cost(fit.model.task), abs=1e-9)
