"""Pauli coefficients (Wan et al., Eq. 4): read from any neuron, and set on any neuron."""

import numpy as np
import oracle
import pytest
from scipy.linalg import expm

import qneuron as qn
from qneuron.engine.weights import WeightSpace

SWAP = oracle.GATES["swap"]
SPECIAL = {"identity": np.eye(4), "cnot": oracle.GATES["cx"], "swap": SWAP, "iswap": SWAP * [1, 1j, 1j, 1]}
OWN = {"form": "circuit", "depth": 5, "gates": ["ry", "rz", "cz"]}


def neuron(inputs=1, **keys):
    return qn.layers([inputs, 1], {"name": "n", **keys})


def eq_4(alphas):
    return expm(1j * sum(alpha * oracle.pauli(string) for string, alpha in alphas.items()))


def test_small_alphas_come_back_as_they_were_given():
    alphas = {"XYZ": 0.3, "IIZ": -0.2, "III": 0.1, "YIY": 0.5}
    model = qn.Model(neuron(2, matrix={"alphas": alphas}))
    assert np.allclose(model.unitaries()["n"], eq_4(alphas), atol=1e-14)
    assert model.alphas("n") == pytest.approx(dict.fromkeys(model.alphas("n"), 0) | alphas, abs=1e-14)


@pytest.mark.parametrize("rounding", [0, 1e-16, -1e-16])
def test_the_alphas_of_cnot_do_not_depend_on_rounding(rounding):
    found = qn.Model(neuron(matrix=SPECIAL["cnot"] * (1 + 4j * rounding))).alphas("n")
    wanted = {"II": np.pi / 4, "IX": -np.pi / 4, "ZI": -np.pi / 4, "ZX": np.pi / 4}
    assert found == pytest.approx(dict.fromkeys(found, 0) | wanted, abs=1e-14)


@pytest.mark.parametrize("away", [0, 1e-9])
@pytest.mark.parametrize(
    ("keys", "nudge", "points"),
    [
        ({}, "XY", SPECIAL),
        ({"form": "circuit", "depth": 2}, "XY", SPECIAL),
        ({"form": "controlled"}, "ZY", ["identity", "cnot"]),
        ({"form": "controlled"}, "XI", ["identity", "cnot"]),
        ({"form": "projector"}, "XI", ["cnot"]),
    ],
)
def test_alphas_round_trip_at_and_near_special_points(keys, nudge, points, away):
    turn = eq_4({nudge: away})
    for point in points:
        unitary = turn @ SPECIAL[point] @ (turn.conj().T if nudge == "XI" else turn)
        alphas = qn.Model(neuron(matrix=unitary, **keys)).alphas("n")
        assert np.abs(eq_4(alphas) - unitary).max() < 1e-12
        assert np.abs(qn.Model(neuron(matrix={"alphas": alphas}, **keys)).unitaries()["n"] - unitary).max() < 1e-12


def test_a_gate_set_without_phases_is_matched_up_to_a_global_phase():
    found = qn.Model(neuron(matrix=SPECIAL["cnot"], **OWN)).unitaries()["n"]
    assert np.abs(found / found[0, 0] - SPECIAL["cnot"]).max() < 1e-12


@pytest.mark.parametrize(
    ("inputs", "keys"),
    [(1, {"form": "projector"}), (3, {"form": "controlled"}), (3, {"form": "circuit", "depth": 3}), (1, OWN)],
)
def test_any_neuron_is_set_from_its_own_alphas(inputs, keys):
    space = WeightSpace((network := neuron(inputs, **keys)).graph)
    model = qn.Model(network.with_values(space.unpack(space.random(np.random.default_rng(3)))))
    again = qn.Model(neuron(inputs, matrix={"alphas": model.alphas("n")}, **keys))
    assert again.network["n"].form == keys["form"]
    assert again.alphas("n") == pytest.approx(model.alphas("n"), abs=1e-11)


def test_a_task_file_sets_them(tmp_path):
    text = '[network]\nlayers = [1, 1]\nneuron = { form = "controlled", matrix = { alphas = { ZY = 0.3 } } }\n'
    (tmp_path / "t.toml").write_text(text)
    assert qn.Model(qn.load_task(tmp_path / "t.toml")).run("0").probabilities[0, 1] == pytest.approx(np.sin(0.3) ** 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"matrix": {"alphas": {}}}, "names no Pauli string"),
        ({"matrix": {"alphas": {"XI": 1, "X": 1}}}, "'X' is not a Pauli string here"),
        ({"matrix": {"alphas": {"X": 1}}}, r"shape \(2, 2\)"),
        ({"matrix": {"alphas": {"XI": 1e308, "ZI": 1e308}}}, "will not do"),
        ({"matrix": {"alphas": {"X": 1}}, "form": "projector"}, r"shape \(2, 2\)"),
        ({"matrix": SWAP, "form": "controlled"}, "no neuron of form 'controlled' has this unitary"),
        ({"matrix": np.eye(4), "form": "projector"}, "no neuron of form 'projector' has this unitary"),
        ({"matrix": SWAP, **OWN, "depth": 1}, "Raise the depth"),
        ({"inputs": 7, "matrix": np.eye(256), "form": "circuit", "depth": 4}, "past the limit"),
    ],
)
def test_alphas_that_do_not_fit_are_refused(keys, message):
    with pytest.raises(qn.QneuronError, match=message):
        neuron(**keys)
