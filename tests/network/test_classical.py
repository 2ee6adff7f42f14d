"""Classical step-function networks as quantum ones (Wan et al., Figs. 1 and 2)."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import qneuron as qn

XOR = [[[1, -1], [-1, 1]], [[1, 1]]]


def fired(weights, thresholds, bits):
    """The classical net, in exact arithmetic."""
    for matrix, levels in zip(weights, thresholds, strict=True):
        bits = [int(np.dot(row, bits) > level) for row, level in zip(matrix, levels, strict=True)]
    return int("".join(map(str, bits)), 2)


@pytest.mark.parametrize("fanout", [True, False])
@pytest.mark.parametrize("widths", [(1, 1), (3, 2), (2, 3, 2), (3, 3, 1), (1, 13), (6, 6, 2), (2, 2, 2, 2)], ids=str)
def test_it_equals_the_classical_net_on_every_bit_string_ties_included(widths, fanout):
    rng = np.random.default_rng(sum(widths))
    tenths = [rng.integers(-3, 4, (after, before)) for before, after in itertools.pairwise(widths)]
    levels = [rng.integers(-2, 4, width) for width in widths[1:]]
    network = qn.classical([w / 10 for w in tenths], [t / 10 for t in levels], fanout=fanout)
    wanted = [fired(tenths, levels, bits) for bits in itertools.product([0, 1], repeat=widths[0])]
    assert np.allclose(qn.Model(network).run("basis").probabilities[np.arange(len(wanted)), wanted], 1, atol=1e-14)


@pytest.mark.parametrize(
    ("weights", "threshold"),
    [
        (["0.1", "0.2"], "0.3"),
        (["0.1", "0.2", "-0.3"], "0"),
        (["5/6", "1/6"], "1"),
        (["0.25", "0.25"], "0.5"),
        (["0.500000000000001"], "0.5"),
        (["1e-30", "1e30"], "0"),
        (["0", "0"], "-1e-300"),
    ],
)
def test_rounding_neither_breaks_a_tie_nor_makes_one(weights, threshold):
    exact, level = list(map(Fraction, weights)), Fraction(threshold)
    model = qn.Model(qn.classical([[list(map(float, exact))]], [[float(level)]]))
    wanted = [fired([[exact]], [[level]], bits) for bits in itertools.product([0, 1], repeat=len(exact))]
    assert model.run("basis").probabilities[:, 1].tolist() == wanted


def test_its_ops_are_permutation_neurons_and_cnots():
    network = qn.classical(XOR)
    assert [op.kind for op in network.ops] == ["fanout"] * 2 + ["neuron"] * 3
    for op in network.ops:
        order = [0, 1, 3, 2] if op.kind == "fanout" else op.matrix.real.argmax(1)
        assert np.array_equal(op.matrix, np.eye(len(order))[order])


def test_a_mixture_gives_the_mixture_of_the_answers():
    assert np.allclose(qn.Model(qn.classical(XOR)).run(np.diag([0.1, 0.2, 0.3, 0.4])).rho, np.diag([0.5, 0.5]))
    assert np.allclose(qn.Model(qn.classical([[[1, 1]]])).run(np.diag([0.1, 0.2, 0.3, 0.4])).rho, np.diag([0.1, 0.9]))


def test_a_superposition_stays_coherent():
    network = qn.classical([[[1, 1]]], [[1.5]]).replace(outputs=["x1", "x2", "y1"])
    assert np.allclose(qn.Model(network).run("+-").kets, np.array([1, 0, -1, 0, 1, 0, 0, -1]) / 2)


@pytest.mark.parametrize("fanout", [True, False])
def test_it_trains_onward_to_what_no_classical_net_does(fanout):
    task = qn.Task(qn.classical(XOR, fanout=fanout), qn.Data(["0+", "0-"], ["0", "1"]), qn.FidelityCost())
    assert qn.train(task, max_steps=0).cost == pytest.approx(0.5)
    assert qn.train(task, seed=0).cost < 1e-10


def test_eq_8_is_eight_times_eq_2_on_classical_data():
    chances, wanted = np.array([0.1, 0.2, 0.3, 0.4]), np.array([1, 0])
    actual = np.array([chances[1:].sum(), chances[3]])  # OR and AND
    task = qn.Task(qn.classical([[[1, 1], [0.4, 0.4]]]), qn.Data(np.diag(chances), "10"), qn.PauliCost(order=1))
    assert qn.Model(task).evaluate().cost == pytest.approx(8 * ((wanted - actual) ** 2).sum() / 2)


def test_eq_8_weights_each_pauli_on_each_wire():
    cost = qn.PauliCost(coefficients={"XI": 2, "ZI": 0.5, "IY": 3, "IZ": 0})
    task = qn.Task(qn.Network(["a", "b"], ["a", "b"], []), qn.Data("+r", "0l"), cost)
    assert qn.Model(task).evaluate().cost == pytest.approx(2 * 1 + 0.5 * 1 + 3 * 4)


def test_a_task_file_builds_it(cli, tmp_path):
    text = f'[network]\nclassical = {{ weights = {XOR}, fanout = false }}\ninputs = ["a", "b"]\noutputs = ["xor"]\n'
    (tmp_path / "xor.toml").write_text(text)
    found = cli("run", "xor.toml", "--inputs", "basis", "--json")
    assert (found["outputs"], np.array(found["probabilities"])[:, 1].tolist()) == (["xor"], [0, 1, 1, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [[1, 1]]}, "for each layer"),
        ({"weights": [[[1, 1], [1]]]}, "neuron 2 of layer 1 has 1 weight for 2 inputs"),
        ({"weights": [[[1, 1]], [[1, 1]]]}, "neuron 1 of layer 2 has 2 weights for 1 input"),
        ({"weights": [[[1, 1]]], "thresholds": [[1, 1]]}, "one threshold a neuron"),
        ({"weights": [[[1, np.nan]]]}, "will not do"),
        ({"weights": [[[1e308, 1e308]]]}, "will not do"),
        ({"weights": [[[1] * 12]]}, "12 inputs to a permutation neuron is past the limit of 11"),
        ({"weights": [[[1]]], "depth": 2}, 'are for neurons = "rus"'),
        ({"weights": [[[1]]], "outputs": ["x1"]}, "'x1' is repeated"),
    ],
)
def test_bad_nets_are_refused(arguments, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.classical(**arguments)
