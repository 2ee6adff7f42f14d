"""A bound or a baseline is about the user's task, at that task's own scale, and needs only what the cost declares."""

import json
import math
from typing import ClassVar

import numpy as np
import oracle
import pytest
from random_tasks import mixed, random_task

import qneuron as qn
from qneuron.costs.cost import Cost


def scaled(task, factor):
    """The task with an observable cost, multiplied by a factor."""
    rng, qubits = np.random.default_rng(0), len(task.network.outputs)
    strings = ["".join(rng.choice(list("XYZ"), qubits)) for _ in range(3)]
    tables = [dict(zip(strings, factor * rng.normal(size=3), strict=True)) for _ in range(len(task.samples))]
    return task.replace(cost=qn.ObservableCost(tables, pooled=task.cost.pooled))


@pytest.mark.parametrize(
    "task",
    [*(random_task(seed, qutrits=False) for seed in range(8)), *map(qn.load_task, ["teleport_one_bit", "purify"])],
)
def test_multiplying_a_cost_multiplies_bounds_and_baselines(task):
    cheap = len(task.network.wires) > 3
    plain, beside = qn.bound(scaled(task, 1), cheap=cheap), qn.baselines(scaled(task, 1))
    for factor in (2.0**-66, 2.0**66):
        found = qn.bound(scaled(task, factor), cheap=cheap)
        assert (found.method, found.skipped) == (plain.method, plain.skipped)
        assert found.bound / factor == pytest.approx(plain.bound, rel=1e-12)
        assert found.tolerance / factor == pytest.approx(plain.tolerance, rel=1e-6)
        assert {key: cost / factor for key, cost in qn.baselines(scaled(task, factor)).items()} == pytest.approx(beside)


def test_a_ground_energy_in_joules():
    network = qn.Network([], ["a", "b"], [qn.Unitary(["a", "b"])])
    found = qn.bound(qn.Task(network, cost=qn.ObservableCost({"ZZ": 1e-24, "XI": 1e-24, "IX": 1e-24})))
    assert found.is_met_by(-math.sqrt(5) * 1e-24) and not found.is_met_by(-2.236e-24)


def test_a_weak_effect_is_not_rounded_away():
    network = qn.Network(["a"], ["a"], [qn.Noise(["a"], "depolarize", 2e-10), qn.Unitary(["a"])])
    assert qn.bound(qn.Task(network, qn.Data("axis"), qn.FidelityCost())).bound == pytest.approx(1e-10, rel=1e-2, abs=0)


def test_a_circuit_is_bounded_as_the_task_that_it_came_from(cli):
    stated = qn.load_task("teleport")
    idle = stated.replace(network=qn.Network(["psi"], ["b"], [qn.Gate(["b"], "h")]))
    qn.Model(idle, origin=stated).save("simplified.qnn")
    qn.Model(idle).save("orphan.qnn")
    for name in ("simplified.qnn", "orphan.qnn"):
        result = cli("bound", name, "--json")
        assert (result["bound"], result["optimal"]) == (0, False)
    assert "nothing is trainable" in result["skipped"][0]
    assert qn.baselines("simplified.qnn") == qn.baselines("teleport")


def test_two_parties_cannot_make_an_entangled_constant():
    ops = [qn.Unitary(["a"]), qn.Unitary(["b"])]
    data = qn.Data(mixed(np.random.default_rng(0), 3, 4), ["phi+"])
    network = qn.Network(["a", "b"], ["a", "b"], ops)
    assert qn.baselines(qn.Task(network, data, qn.FidelityCost()))["constant"] == pytest.approx(0)
    apart = network.replace(parties={"alice": ["a"], "bob": ["b"]})
    assert set(qn.baselines(qn.Task(apart, data, qn.FidelityCost()))) == {"nothing"}


def test_doing_nothing_is_no_baseline_if_too_few_runs_succeed():
    assert "nothing" not in qn.baselines(qn.load_task("distill").replace(cost=qn.FidelityCost(min_success=0.9)))


class Concave(Cost, frozen=True, tag_field="kind", tag="bounds_concave"):
    needs_targets: ClassVar[bool] = False

    def score(self, rho, targets):
        return -np.einsum("sij,sji->s", rho, rho).real, -2 * rho


class HilbertSchmidt(Cost, frozen=True, tag_field="kind", tag="bounds_hilbert_schmidt"):
    convex: ClassVar[bool] = True

    def score(self, rho, targets):
        return np.linalg.norm(rho - targets, axis=(1, 2)) ** 2, 2 * (rho - targets)


def test_a_cost_that_declares_nothing_has_no_bound(cli):
    task = qn.load_task("universal_not").replace(cost=Concave())
    found = qn.bound(task)
    assert (found.bound, found.method) == (-math.inf, "none") and "convex" in found.skipped[0]
    assert not found.is_met_by(-1) and "constant" not in qn.baselines(task)
    qn.train(task, seed=0, restarts=1, max_steps=2).model.save("concave.qnn")
    assert "inf" not in cli("bound", "concave.qnn")
    assert json.loads(json.dumps(cli("bound", "concave.qnn", "--json"), allow_nan=False))["bound"] is None


def test_a_cost_that_is_declared_convex_gets_its_best_channel():
    task = qn.load_task("universal_not").replace(cost=HilbertSchmidt())
    assert qn.bound(task).bound == pytest.approx((1 - 1 / 3) ** 2 / 2, abs=1e-7)
    assert qn.baselines(task)["constant"] == pytest.approx(np.linalg.norm(oracle.density("0") - np.eye(2) / 2) ** 2)
