"""The restricted forms of neuron (Wan et al., Eqs. 6, 7 and 12, and their polynomial circuits)."""

from functools import reduce

import numpy as np
import oracle
import pytest
from scipy.stats import unitary_group

import qneuron as qn

FORMS = [
    {"form": "general"},
    {"form": "controlled"},
    {"form": "projector"},
    {"form": "circuit", "depth": 1},
    {"form": "circuit", "depth": 3, "gates": ["ry", "rz", "cz"]},
]


def neuron(inputs, **keys):
    return qn.layers([inputs, 1], {"name": "n", **keys})


def eq_7(a0, *alphas):
    omega = np.linalg.norm(alphas)
    turn = sum(alpha * oracle.PAULI[letter] for alpha, letter in zip(alphas, "XYZ", strict=True))
    return np.exp(1j * a0) * (np.cos(omega) * np.eye(2) + 1j * np.sin(omega) / omega * turn)


def test_a_controlled_neuron_is_eq_6_with_eq_7():
    basis, alphas = unitary_group.rvs(4, random_state=0), np.random.default_rng(0).uniform(-1, 1, (4, 4))
    targets = [{"alphas": dict(zip("IXYZ", row, strict=True))} for row in alphas]
    model = qn.Model(neuron(2, form="controlled", parts={"basis": basis, "targets": targets}))
    wanted = sum(np.kron(oracle.density(tau), eq_7(*row)) for tau, row in zip(basis.T, alphas, strict=True))
    assert np.allclose(model.unitaries()["n"], wanted, atol=1e-13)


def test_a_projector_neuron_is_eq_12(theta=0.7, phi=2.1):
    cos, sin, phase = np.cos(theta / 2), np.sin(theta / 2), np.exp(1j * phi)
    wanted = np.kron(oracle.density([cos, phase * sin]), np.eye(2))
    wanted += np.kron(oracle.density([sin, -phase * cos]), oracle.PAULI["X"])
    model = qn.Model(neuron(1, form="projector", parts={"theta": theta, "phi": phi}))
    assert np.allclose(model.unitaries()["n"], wanted, atol=1e-14)


def test_a_circuit_neuron_is_its_gates_in_order_and_survives_its_file(tmp_path):
    own, angles = unitary_group.rvs(4, random_state=2), np.arange(1, 7) / 5
    parts = {str(number): angle for number, angle in enumerate(angles)}
    qn.Model(neuron(2, form="circuit", depth=2, gates=["RY", own, "ccx"], parts=parts)).save(tmp_path / "m.qnn")
    first, second = (reduce(np.kron, [oracle.rotation("y", angle) for angle in row]) for row in angles.reshape(2, 3))
    toffoli = np.eye(8)[[0, 1, 2, 3, 4, 5, 7, 6]]
    wanted = toffoli @ np.kron(np.eye(2), own) @ second @ toffoli @ np.kron(own, np.eye(2)) @ first
    assert np.allclose(qn.load_model(tmp_path / "m.qnn").unitaries()["n"], wanted, atol=1e-13)


@pytest.mark.parametrize("keys", FORMS, ids=lambda keys: keys["form"])
def test_every_form_tells_plus_from_minus_and_is_undone_by_its_inverse(keys):
    fit = qn.train(qn.Task(neuron(1, **keys), qn.Data(["+", "-"], ["0", "1"]), qn.FidelityCost()), seed=0)
    assert np.allclose(fit.model.run(["+", "-"]).probabilities, np.eye(2), atol=1e-10)
    ops = [fit.model.network["n"], qn.Neuron(["x1", "y1"], name="n", inverse=True, **keys)]
    assert np.allclose(qn.Model(qn.Network(["x1"], ["x1", "y1"], ops)).run("r").rho, oracle.density("r0"))


@pytest.mark.parametrize("gates", [None, ["ry", "cx"]], ids=["general", "own"])
def test_a_neuron_of_14_inputs_trains(gates):
    bits = np.random.default_rng(0).integers(0, 2, (12, 14))
    data = qn.Data({"array": bits, "layout": "bits"}, [str(bit) for bit in bits[:, -1] ^ bits[:, -2]])
    fit = qn.train(qn.Task(neuron(14, form="circuit", depth=3, gates=gates), data, qn.FidelityCost()), seed=0)
    assert fit.cost < 1e-8
    assert {matrix.shape for matrix in fit.model.unitaries().values()} == {(2, 2) if gates else (4, 4)}


@pytest.mark.parametrize(
    ("inputs", "keys", "message"),
    [
        (2, {"form": "projector"}, "one input and one output"),
        (1, {"form": "circuit"}, "needs depth"),
        (1, {"depth": 2}, "takes no depth"),
        (1, {"form": "controled"}, "will not do"),
        (14, {}, 'form = "circuit"'),
        (1, {"form": "circuit", "depth": 1, "gates": "ry"}, "must be a list"),
        (1, {"form": "circuit", "depth": 1, "gates": ["h", "cx"]}, "nothing to train"),
        (1, {"form": "circuit", "depth": 1, "gates": ["ry", "cnt"]}, "gate 2 of gates: unknown gate 'cnt'"),
        (1, {"form": "circuit", "depth": 1, "gates": ["ry", "ccx"]}, "takes 3 wires, and the neuron has 2"),
        (1, {"form": "circuit", "depth": 1, "gates": ["ry", np.eye(3)]}, "one unitary on qubits"),
        (1, {"form": "circuit", "depth": 10**9}, "past the limit"),
        (1, {"form": "projector", "parts": {"theta": 1}}, "'phi' is missing"),
        (1, {"form": "projector", "parts": {"theta": 1, "phi": None}}, "no value"),
        (1, {"form": "projector", "parts": {"theta": 1, "phi": 1}, "matrix": np.eye(4)}, "Keep one"),
        (2, {"form": "controlled", "parts": {"basis": np.eye(2), "targets": [np.eye(2)] * 4}}, "part 'basis'"),
    ],
)
def test_a_form_that_does_not_fit_is_refused(inputs, keys, message):
    with pytest.raises(qn.QneuronError, match=message):
        neuron(inputs, **keys)
