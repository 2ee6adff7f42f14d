"""Networks of repeat-until-success neurons: training on lists and on superpositions, and weights on wires."""

import itertools

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from random_tasks import with_random_values

import qneuron as qn

PI = np.pi


def parity_task(network, flip=0, **keys):
    labels = [str((number.bit_count() + flip) % 2) for number in range(2 ** len(network.inputs))]
    return qn.Task(network, qn.Data("basis", labels), qn.FidelityCost(**keys))


def two_two_one(rows, depth, **keys):
    wires = [["a", "b", "g"], ["a", "b", "h"], ["g", "h", "y"]]
    ops = [qn.RUS(names, depth, row[:2], row[2], **keys) for names, row in zip(wires, rows, strict=True)]
    return qn.Network(["a", "b"], ["y"], ops)


def accuracy(task):
    return 1 - qn.Model(task).evaluate().cost


def fires(network, bits):
    """The chance of each output string, summed over every hidden pattern as in a classical Bayesian network."""
    chances = np.zeros([2] * len(network.outputs))
    for pattern in itertools.product([0, 1], repeat=len(network.ops)):
        values = dict(zip([*network.inputs, *(op.wires[-1] for op in network.ops)], [*bits, *pattern], strict=True))
        chance = 1.0
        for op in network.ops:
            angle = op.bias + np.dot(op.weights, [values[wire] for wire in op.wires[:-1]])
            odds = np.array([np.cos(angle), np.sin(angle)]) ** 2 ** (op.depth + 1)
            chance *= odds[values[op.wires[-1]]] / odds.sum()
        chances[tuple(values[wire] for wire in network.outputs)] += chance
    return chances.ravel()


@pytest.mark.parametrize("superposed", [False, True])
@pytest.mark.parametrize(
    ("widths", "flip", "neuron"),
    [
        ([2, 2, 1], 0, {"depth": 1}),
        ([2, 2, 1], 1, {"depth": 2}),
        ([2, 2, 1], 0, {"depth": 3, "angles": "bounded"}),
        ([8, 8, 1], 0, {"depth": 2}),
    ],
)
def test_the_slides_networks_learn_their_tasks(widths, flip, neuron, superposed):
    task = parity_task(qn.layers(widths, {"op": "rus", **neuron}), flip)
    network = qn.train(task, seed=0, stop_at=1e-3, superposed=superposed).model.network
    for bits in np.random.default_rng(0).integers(0, 2, (4, widths[0])):
        assert fires(network, bits)[(bits.sum() + flip) % 2] > 0.99


@pytest.mark.parametrize(
    ("cap", "together", "apart"), [(None, 0.279938, 0.279938), (1, 0.237799, 0.264330), (2, 0.263086, 0.273231)]
)
def test_a_superposition_scores_the_classical_mean_unless_runs_are_dropped(cap, together, apart):
    network = two_two_one([[0.7, -1.1, 0.4], [1.9, 0.6, -0.3], [0.8, -0.5, 0.6]], 1, max_attempts=cap)
    assert accuracy(qn.superposed(parity_task(network, 1))) == pytest.approx(together, abs=1e-6)
    assert accuracy(parity_task(network, 1, pooled=True)) == pytest.approx(together, abs=1e-6)
    assert accuracy(parity_task(network, 1)) == pytest.approx(apart, abs=1e-6)


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_any_wiring_on_weighted_and_repeated_examples_is_a_bayesian_network(seed, local):
    rng, wires, ops = np.random.default_rng(seed), ["a", "b", "c"], []
    for output in "defgh":
        ops.append(qn.RUS([*rng.choice(wires, rng.integers(1, 4), replace=False), output], int(rng.integers(4))))
        wires.append(output)
    network = with_random_values(qn.Network(wires[:3], ["h", "f"], ops), rng)
    inputs, labels, weights = rng.integers(0, 2, (12, 3)), rng.integers(0, 2, (12, 2)), rng.random(12)
    data = qn.Data({"array": inputs, "layout": "bits"}, {"array": labels, "layout": "bits"}, weights)
    tables = [(fires(network, bits).reshape(2, 2), *label) for bits, label in zip(inputs, labels, strict=True)]
    right = [(table[h].sum() + table[:, f].sum()) / 2 if local else table[h, f] for table, h, f in tables]
    task = qn.Task(network, data, qn.FidelityCost(local))
    assert [accuracy(task), accuracy(qn.superposed(task))] == pytest.approx([np.average(right, weights=weights)] * 2)


@pytest.mark.parametrize(("depth", "expected"), [(1, 0.7835), (2, 0.9700), (3, 0.99962), (4, 0.99999994)])
def test_depth_sharpens_a_bounded_xnor(depth, expected):
    network = two_two_one(np.array([[1, 1, 0], [-1, -1, 2], [1, 1, 1]]) * PI / 6, depth, angles="bounded")
    assert 1 - accuracy(parity_task(network, 1)) == pytest.approx(1 - expected, rel=0.05)


@pytest.mark.parametrize(("depth", "expected"), [(1, 0.503), (2, 0.568), (3, 0.805), (4, 0.978), (5, 0.9997)])
def test_depth_sharpens_a_classical_parity_network(depth, expected):
    weights, thresholds = [np.ones((8, 8)), [[1, -1] * 4]], [np.arange(8) + 0.5, [0.5]]
    network = qn.classical(weights, thresholds, neurons="rus", depth=depth)
    assert accuracy(parity_task(network)) == pytest.approx(expected, abs=5e-4)


def test_one_free_neuron_is_parity_and_one_bounded_neuron_is_not():
    wires = list("abcdefgh")
    exact = qn.Network(wires, ["y"], [qn.RUS([*wires, "y"], 3, [PI / 2] * 8, 0)])
    assert accuracy(parity_task(exact)) == pytest.approx(1)
    bounded = parity_task(qn.layers([2, 1], {"op": "rus", "depth": 3, "angles": "bounded"}))
    assert qn.train(bounded, seed=0, restarts=4).fidelity == pytest.approx(0.75, abs=1e-3)


@pytest.mark.parametrize(
    ("data", "cost", "message"),
    [
        (qn.Data(["0+"], ["1"]), qn.FidelityCost(), "every input must be a string of bits"),
        (qn.Data(["00"], ["+"]), qn.FidelityCost(), "every target must be a string of bits"),
        (qn.Data(["00"], ["1"]), qn.LogLossCost(), 'kind = "fidelity"'),
    ],
)
def test_only_accuracy_on_bits_can_be_superposed(data, cost, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.superposed(qn.Task(qn.layers([2, 1], {"op": "rus"}), data, cost))


def test_wide_inputs_are_never_written_out_as_a_superposition():
    task = qn.Task(qn.layers([64, 1], {"op": "rus"}), qn.Data(["0" * 64, "1" * 64], ["0", "1"]), qn.FidelityCost())
    with pytest.raises(qn.QneuronError, match="65 wires of inputs and labels is past the limit"):
        qn.superposed(task)


def test_registers_in_superposition_run_every_network_at_once():
    base = qn.RUS(["x", "y"], 2, [-0.5], 0.2, name="n")
    network = qn.weight_registers(qn.Network(["x"], ["y"], [base]), 0.3, bits=2)
    assert network.outputs == ("y", "n.w1.1", "n.w1.2", "n.b.1", "n.b.2")
    joint = qn.Model(network).run(["0++++", "1++++"]).probabilities.reshape(2, 2, 4, 4)
    for x, w, b in np.ndindex(2, 4, 4):
        plain = qn.Network(["x"], ["y"], [base.replace(weights=[-0.5 + 0.3 * w], bias=0.2 + 0.3 * b)])
        assert_allclose(16 * joint[x, :, w, b], fires(plain, [x]), atol=1e-12)


def test_registers_stay_coherent_because_the_products_are_uncomputed():
    network = qn.weight_registers(qn.Network(["x"], ["x", "y"], [qn.RUS(["x", "y"])]), PI / 2)
    (rho,) = qn.Model(network).run("+++").rho
    ket = np.zeros((2, 2, 2, 2))
    for x, w, b in np.ndindex(2, 2, 2):  # At φ = π the neuron does nothing, as at 0.
        ket[x, (x * w + b) % 2, w, b] = 8**-0.5
    assert_allclose(rho, oracle.density(ket.ravel()), atol=1e-12)


def test_only_the_chosen_neurons_get_registers_and_the_others_train():
    network = qn.weight_registers(qn.layers([1, 1, 1], {"op": "rus"}), PI / 2, neurons=["h1_1"])
    task = qn.Task(network, qn.Data(["010", "110"], ["110", "010"]), qn.FidelityCost())
    fit = qn.train(task, seed=0)
    assert fit.cost < 1e-9
    assert fit.model.network["h1_1"] == network["h1_1"]


@pytest.mark.parametrize(
    ("neuron", "keys", "message"),
    [
        (None, {}, "no rus op"),
        ({"op": "rus"}, {"neurons": ["y"]}, "Did you mean 'y1'"),
        ({"op": "rus"}, {"bits": 0}, "bits"),
    ],
)
def test_bad_registers_are_named(neuron, keys, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.weight_registers(qn.layers([2, 1], neuron), 0.1, **keys)
