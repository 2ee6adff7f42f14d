"""Trainable channels, filters and measurements, conditions, messages and learned acceptance, against known optima."""

import numpy as np
import oracle
import pytest
from random_tasks import with_random_values

import qneuron as qn
from qneuron.engine.weights import WeightSpace
from qneuron.tasks.objective import Objective
from qneuron.training.acceptance import with_definite_rules


def shapes(task):
    return [weight.shape[1:] for weight in WeightSpace(task.graph).weights.values()]


def test_default_ranks_follow_the_cost():
    task = qn.load_task("distill_werner", {"n": 8})
    assert shapes(task) == [(512, 2)] * 2
    assert shapes(task.replace(cost=qn.FidelityCost(min_success=0.1))) == [(1024, 256)] * 2
    network = qn.Network(["q"], ["q"], [qn.Channel(["q"])])
    assert [shapes(qn.Task(network, qn.Data("axis"), cost)) for cost in (qn.FidelityCost(), qn.PauliCost())] == [
        [(4, 2)],
        [(8, 2)],
    ]


def test_a_channel_learns_a_map_of_full_rank():
    data = qn.Data("axis", {"channel": "depolarize", "p": 0.5})
    task = qn.Task(qn.Network(["q"], ["q"], [qn.Channel(["q"])]), data, qn.PauliCost())
    choi = qn.train(task, seed=0).model.choi("channel1")
    np.testing.assert_allclose(choi, oracle.density("phi+") + np.eye(4) / 4, atol=1e-5)


def test_a_filter_concentrates_entanglement_as_often_as_can_be():
    ops = [qn.Prepare(["a", "b"], [0.6, 0, 0, 0.8]), qn.Filter(["a"])]
    fit = qn.train(qn.Task(qn.Network([], ["a", "b"], ops), qn.Data(targets="phi+"), qn.FidelityCost()), seed=0)
    assert (fit.cost, fit.success) == pytest.approx((0, 2 * 0.6**2), abs=1e-5)


def test_a_measurement_tells_the_trine_apart():
    trine = [[np.cos(angle), np.sin(angle)] for angle in np.pi / 3 * np.arange(3)]
    network = qn.Network(["q"], ["m"], [qn.Measure(["q"], "m")], {"m": 3})
    task = qn.Task(network, qn.Data(trine, ["0", "1", "2"]), qn.FidelityCost())
    assert qn.train(task, seed=0, restarts=1).cost == pytest.approx(1 / 3)


def adaptive(first=0, second=(1, 2)):
    ops = [qn.Prepare(["a", "b"], "phi+"), qn.Measure(["a"], "m"), qn.Send(["m"], "bob", "classical", ["heard"])]
    ops += [qn.Measure(["b"], "r", when={"heard": first}), qn.Measure(["b"], "r", ["c"], when={"heard": second})]
    ops += [qn.Repeat("k", 0, 1, [qn.Gate(["c"], "h", when={"r": "k"})], when={"heard": 2})]
    ops += [qn.Send(["r"], "alice", "classical", ["back"], when={"heard": 1})]
    return qn.Network([], ["m", "back", "c"], ops, {"m": 3}, {"alice": ["a"], "bob": ["b"]})


def test_exclusive_branches_may_write_one_result():
    network = with_random_values(adaptive(), np.random.default_rng(0))
    np.testing.assert_allclose(qn.Model(network).run().rho[0], oracle.run(network, None)[0], atol=1e-12)
    assert [network.graph.holder(wire, len(network.ops)) for wire in ("m", "heard", "back")] == [
        "alice",
        "bob",
        "alice",
    ]
    with pytest.raises(qn.QneuronError, match="needs 'r' fresh"):
        adaptive(second=(0, 1))


def test_wide_classical_wires():
    ops = [qn.Gate(["y"], "x", when={"x": 11}), qn.Postselect(["x"], [[3], [11]])]
    outputs = qn.Model(qn.Network(["x"], ["y"], ops, {"x": 12})).run(np.full((1, 12), 12**-0.5))
    np.testing.assert_allclose([*outputs.success, *outputs.rho.ravel()], [1 / 6, 0.5, 0, 0, 0.5], atol=1e-14)


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([qn.Gate(["a"], "h"), qn.Gate(["c"], "x", when={"a": 1})], "not classical here"),
        ([qn.Dephase(["a"]), qn.Gate(["b"], "x", when={"a": 1})], "which alice holds"),
        ([qn.Dephase(["a"]), qn.Noise(["b"], "bit_flip", 1, when={"a": 1})], "which alice holds"),
        ([qn.Gate(["c"], "x", when={"a": 2})], "holds 0 to 1, and never 2"),
        ([qn.Gate(["c"], "x", when={"aa": 1})], "aa"),
        ([qn.Channel(["a", "c"], ["a"], rank=1)], "Give 2 or more"),
        ([qn.Channel(["a"], ["c"])], "needs 'c' fresh"),
        ([qn.Channel(["a"], kraus=[[1, 0], [0, 0.5]])], "do not keep the trace"),
        ([qn.Filter(["a"], kraus=[[1, 1], [0, 0]])], "raise the trace"),
    ],
)
def test_faults_are_named(ops, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.Network(["a", "b", "c"], ["b"], ops, parties={"alice": ["a", "c"], "bob": ["b"]})


@pytest.mark.parametrize(
    ("least", "rule", "fidelity"), [(0.001, {"00", "11"}, 0.813758389), (0.9, {"00", "01", "10", "11"}, 0.67)]
)
def test_a_fractional_rule_becomes_the_best_definite_one(least, rule, fidelity):
    ops = [qn.Prepare([f"a{n}", f"b{n}"], {"werner": 0.775}) for n in (1, 2)]
    ops += [qn.Gate([f"{side}1", f"{side}2"], "cx") for side in "ab"] + [
        qn.Postselect(["a2", "b2"], "learn", name="rule")
    ]
    task = qn.Task(qn.Network([], ["a1", "b1"], ops), qn.Data(targets="phi+"), qn.FidelityCost(min_success=least))
    space = Objective(task).space
    point, probabilities = np.zeros(space.size), np.array([0.9, 0.05, 0.05, 0.2])
    space.view(point, "rule")[:, :, 0] = np.sqrt(np.c_[probabilities, 1 - probabilities])
    model = qn.Model(
        task.with_network(task.network.with_values(space.unpack(with_definite_rules(Objective(task), point))))
    )
    assert set(model.network["rule"].accept) == rule
    assert model.evaluate().fidelity == pytest.approx(fidelity)
