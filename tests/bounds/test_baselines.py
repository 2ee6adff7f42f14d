"""Doing nothing, and the best output that ignores the input."""

from math import log, sqrt

import numpy as np
import oracle
import pytest
from random_tasks import kets, pick, random_cost, random_states

import qneuron as qn


def constant(dims, data, cost):
    wires = [f"q{number}" for number in range(len(dims))]
    network = qn.Network(wires, wires, [qn.Unitary(wires[:1])], dict(zip(wires, dims, strict=True)))
    return qn.baselines(qn.Task(network, data, cost)).get("constant")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("teleport", {"nothing": 2, "constant": 1}),
        ("clone", {"nothing": 1 / 4, "constant": 1 / 2}),
        ("bit_flip_code", {"nothing": 0.2 / 3, "constant": 1 / 2}),
        ("chsh", {"nothing": 1 / 4, "constant": 1 / 4}),
        ("purify", {"nothing": 0.1, "constant": 1 / 2}),
        ("distill", {"nothing": 0.225}),
    ],
)
def test_examples(name, expected):
    assert qn.baselines(qn.load_task(name)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(30))
def test_the_constant_is_the_cost_of_a_trained_network_that_throws_its_input_away(seed):
    rng = np.random.default_rng(seed)
    dims = pick(rng, [(2,), (2, 2), (2, 2), (3, 2)])
    wires, samples = ["a", "b"][: len(dims)], int(pick(rng, [2, 5]))
    extra = random_cost(rng, dims[:1], samples, wires=["a"], targets=random_states(rng, samples, dims[:1]), weight=0.5)
    cost = random_cost(rng, dims, samples, extra=[extra] * (seed % 3 == 0))
    data = qn.Data(random_states(rng, samples, [2]), random_states(rng, samples, dims), rng.random(samples))
    network = qn.Network(["x"], wires, [qn.Unitary([*wires, "work"])], {"a": dims[0], "work": 6})
    task = qn.Task(network, data, cost)
    assert qn.baselines(task)["constant"] == pytest.approx(qn.train(task, seed=0, restarts=1).cost, abs=1e-7)


def test_wide_outputs():
    bits = qn.Data(["0" * 70] * 3 + ["0" * 69 + "1"])
    assert constant([2] * 70, bits, qn.FidelityCost()) == pytest.approx(1 / 4)
    assert constant([2] * 70, bits, qn.FidelityCost(local=True)) == pytest.approx(1 / 4 / 70)
    assert constant([2] * 70, bits, qn.LogLossCost()) == pytest.approx(-0.75 * log(0.75) - 0.25 * log(0.25))
    assert constant([2] * 70, bits, qn.PauliCost(order=1)) == pytest.approx(3 / 4)
    assert constant([2] * 70, bits, qn.ObservableCost([{"Z" * 70: 1}] * 3 + [{"Z" * 70: -1}])) == pytest.approx(-1 / 2)
    near = qn.Data(["0" * 70, "0" * 69 + "+"])
    assert constant([2] * 70, near, qn.FidelityCost()) == pytest.approx(1 / 2 - 1 / sqrt(8))
    assert constant([2] * 70, near, qn.LogLossCost()) == pytest.approx(-log(1 / 2 + 1 / sqrt(8)))


@pytest.mark.parametrize("rank", [3, 512])
def test_many_wide_targets(rank):
    rng = np.random.default_rng(0)
    states = kets(rng, 300, rank) @ kets(rng, rank, 512)
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    expected = 1 - np.linalg.norm(states, 2) ** 2 / 300
    assert constant([2] * 9, qn.Data(states), qn.FidelityCost()) == pytest.approx(expected, abs=1e-6)


def test_what_is_too_large_is_left_out():
    chain = {"I" * place + "ZZ" + "I" * (28 - place): 1 for place in range(29)}
    assert constant([2] * 30, qn.Data(["0" * 30, "1" * 30]), qn.ObservableCost(chain)) is None


def test_doing_nothing_is_left_out_where_it_has_no_cost():
    network = qn.Network(["x"], ["y"], [qn.Unitary(["x", "y", "flag"])])
    assert qn.baselines(qn.Task(network, qn.Data("basis"), qn.LogLossCost())) == pytest.approx({"constant": log(2)})
    network = network.replace(ops=[*network.ops, qn.Postselect(["flag"], ["1"])])
    assert qn.baselines(qn.Task(network, qn.Data("basis"), qn.FidelityCost())) == pytest.approx({"constant": 1 / 2})


def test_a_score_that_ignoring_the_input_earns_stands_beside_the_trained_one():
    angles = np.linspace(0, 0.2, 9)
    targets = np.c_[np.cos(angles), np.sin(angles)]
    task = qn.Task(qn.layers([1, 1]), qn.Data({"random": 9}, targets), qn.FidelityCost())
    expected = 1 - np.mean([oracle.fidelity(*map(oracle.density, (targets[4], ket))) for ket in targets])
    assert f"{expected:.6g} for ignoring the input" in qn.describe(qn.train(task, seed=0))
