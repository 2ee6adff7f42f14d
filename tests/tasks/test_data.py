"""State sets, costs and outputs against closed forms."""

import itertools
import math

import numpy as np
import oracle
import pytest
from random_tasks import kets, with_random_values
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.quantum import families, paulis
from qneuron.tasks import outputs
from qneuron.tasks.objective import Objective


def wires(count):
    return [f"q{number}" for number in range(count)]


@pytest.mark.parametrize(("side", "degree"), [(2, 2), (2, 3), (2, 5), (3, 2), (3, 3), (4, 2), (4, 3), (8, 2), (16, 2)])
def test_haar_states_have_the_haar_moments(side, degree):
    states, weights = families.design([side], degree)
    probe = kets(np.random.default_rng(0), 1, side)[0]
    moment = weights @ abs(states.kets @ probe.conj()) ** (2 * degree)
    assert moment == pytest.approx(1 / math.comb(side + degree - 1, degree), abs=1e-14)


@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_haar_fidelity_of_a_gate_is_the_closed_form(qubits):
    side = 2**qubits
    gate = unitary_group.rvs(side, random_state=qubits)
    network = qn.Network(wires(qubits), wires(qubits), [qn.Gate(wires(qubits), matrix=gate)])
    scores = qn.Model(qn.Task(network, qn.Data("haar"), qn.FidelityCost())).evaluate()
    assert scores.fidelity == pytest.approx((side + abs(np.trace(gate)) ** 2) / (side * (side + 1)), abs=1e-13)


def test_haar_copies_reach_the_cloning_optimum():
    network = qn.Network(["a"], ["a", "b", "c"], [qn.Unitary(["a", "b", "c", "w", "v"])])
    fit = qn.train(qn.Task(network, qn.Data("haar", {"copies": 3}), qn.FidelityCost()), seed=0, restarts=2)
    assert fit.fidelity == pytest.approx(1 / 2, abs=1e-7)


def test_haar_is_refused_where_it_would_not_be_exact():
    with pytest.raises(qn.QneuronError, match="exact only"):
        qn.Task(qn.layers([1, 1]), qn.Data("haar"), qn.LogLossCost())


def test_families_are_in_counting_order():
    np.testing.assert_array_equal(families.basis([2, 3]).kets, np.eye(6))
    expected = [np.kron(oracle.KETS[a], oracle.KETS[b]) for a, b in itertools.product("01+-rl", repeat=2)]
    np.testing.assert_allclose(families.axis([2, 2]).kets, expected)


def test_a_seed_names_the_same_random_states_for_good():
    first = np.random.RandomState(1).standard_normal(4)
    np.testing.assert_allclose(families.random([2], 3, 1).kets[0], first.view(complex) / np.linalg.norm(first))


def test_random_inputs_and_targets_differ_unless_seeded_alike():
    samples = qn.Task(qn.layers([1, 1]), qn.Data({"random": 2}, {"random": 2})).samples
    assert not np.allclose(samples.inputs.kets, samples.targets.kets)


def test_targets_can_map_the_inputs():
    network = qn.Network(wires(2), wires(2), [qn.Gate(wires(2), "cx")])
    model = qn.Model(qn.Task(network, qn.Data("axis", {"gate": "cx"}), qn.PauliCost()))
    assert model.evaluate().cost < 1e-28
    assert model.evaluate({"random": 5}).fidelity == pytest.approx(1)


def test_new_inputs_need_targets_when_the_task_lists_them():
    model = qn.Model(qn.Task(qn.Network(["a"], ["a"], []), qn.Data(["0", "1"], ["1", "0"]), qn.FidelityCost()))
    with pytest.raises(qn.QneuronError, match="need targets"):
        model.evaluate(["+", "-"])
    assert model.evaluate(["+", "-"], ["+", "0"]).fidelities == pytest.approx([1, 0.5])


@pytest.mark.parametrize("qubits", [1, 2, 4, 5])
def test_pauli_expectations_and_their_inverse(qubits):
    matrix = kets(np.random.default_rng(qubits), 2**qubits, 2**qubits)
    expected = [np.trace(oracle.pauli(string) @ matrix) for string in paulis.strings(qubits)]
    np.testing.assert_allclose(paulis.expectations(matrix), expected, atol=1e-13)
    np.testing.assert_allclose(paulis.combination(np.array(expected)), 2**qubits * matrix, atol=1e-12)


def test_many_samples_are_compressed_to_the_same_pauli_cost():
    network = with_random_values(qn.layers([2, 2]), np.random.default_rng(0))
    task = qn.Task(network, qn.Data({"random": 50}, {"random": 50}, np.arange(50)), qn.PauliCost())
    objective = Objective(task)
    assert len(objective.sample_weights) == 16
    point = objective.space.given(np.zeros(objective.space.size))
    assert objective.evaluate(point).cost == pytest.approx(oracle.cost(task), abs=1e-12)


@pytest.mark.parametrize(("pooled", "cost"), [(False, 0.5), (True, 0.2)])
def test_dropping_hard_inputs_earns_nothing_unless_pooled(pooled, cost):
    coin = qn.Switch(["a"], ["k"], [np.eye(2), oracle.rotation("y", 2 * np.pi / 3)])  # Keeps a quarter of the 1s.
    network = qn.Network(["a"], ["a"], [coin, qn.Postselect(["k"], ["0"])])
    scores = qn.Model(qn.Task(network, qn.Data("basis", "0"), qn.FidelityCost(pooled=pooled))).evaluate()
    assert (scores.cost, scores.success, scores.worst_success) == pytest.approx((cost, 0.625, 0.25))


def ghz(count):
    names = wires(count)
    return qn.Model(
        qn.Network([], names, [qn.Gate(names[:1], "h"), *(qn.Gate(pair, "cx") for pair in itertools.pairwise(names))])
    )


def test_wide_outputs_give_marginals_and_samples_but_refuse_rho():
    wide = ghz(60).run()
    with pytest.raises(qn.QneuronError, match="kets, marginals or samples"):
        _ = wide.rho
    np.testing.assert_allclose(wide.marginals["q59"][0], np.eye(2) / 2, atol=1e-14)
    assert set(wide.sample(50, seed=0).sum(-1).ravel()) == {0, 60}


@pytest.mark.parametrize("at_once", [1, 1 << 20])
def test_samples_follow_the_probabilities(monkeypatch, at_once):
    monkeypatch.setattr(outputs, "_AT_ONCE", at_once)
    monkeypatch.setattr(outputs, "_PER_DRAW", 2)
    result = qn.Model(with_random_values(qn.layers([1, 3]), np.random.default_rng(2))).run(["0", "+"])
    counts = [np.bincount(digits @ [4, 2, 1], minlength=8) for digits in result.sample(20_000, seed=1)]
    np.testing.assert_allclose(np.array(counts) / 20_000, result.probabilities, atol=0.015)


def test_kets_are_given_for_pure_outputs_only():
    np.testing.assert_allclose(ghz(3).run().kets, [[0.5**0.5, 0, 0, 0, 0, 0, 0, 0.5**0.5]], atol=1e-15)
    swapped = qn.Model(qn.Network(["a"], ["b"], [qn.Gate(["a", "b"], "swap")]))
    assert abs(np.vdot(swapped.run("r").kets, oracle.KETS["r"])) == pytest.approx(1)
    with pytest.raises(qn.QneuronError, match="mixed"):
        _ = qn.Model(ghz(3).network.replace(outputs=["q0"])).run().kets
