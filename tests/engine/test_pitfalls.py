"""Faults that users of other quantum tools have met. Learned protocols end at special points, so these test there."""

import numpy as np
import oracle
import pytest
from scipy.linalg import expm
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.engine import stages
from qneuron.engine.alphas import Alphas
from qneuron.quantum.generators import Exponential
from qneuron.quantum.paulis import strings
from qneuron.tasks.objective import Objective

SPECIAL = {"i": np.eye(4), "cx": oracle.GATES["cx"], "swap": oracle.GATES["swap"]}
SPECIAL["iswap"] = SPECIAL["swap"] * [1, 1j, 1j, 1]


@pytest.fixture(params=["tensor network", "fused kets"])
def lowering(request, monkeypatch):
    monkeypatch.setattr(stages, "_DENSE_KETS", range(1 << 20 if request.param == "fused kets" else 0))
    monkeypatch.setattr(stages.Planner, "_price", lambda self, option: -sum(stage.chain for stage in option))
    return request.param


def slope(task, coordinates):
    objective = Objective(task)
    alphas = Alphas(objective.space)
    return alphas.pull(objective.evaluate(alphas.point(np.array(coordinates, float))).gradient)


def expectation(ops, observable, outputs=("a",)):
    return qn.Task(qn.Network([], outputs, ops), cost=qn.ObservableCost({observable: 1}))


@pytest.mark.parametrize(
    ("alphas", "observable", "expected"),
    [((0, 0.2, 0.1, 0.6), "Z", (0, -0.68453361, -0.34226680, 0.03581419)), ((0, 0, 0, 0), "X", (0, 0, -2, 0))],
)
def test_the_gradient_in_the_alphas_on_every_lowering(lowering, alphas, observable, expected):
    task = expectation([qn.Unitary(["a"])], observable)
    assert Objective(task).plan.lowering == lowering
    assert slope(task, alphas) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("distance", [0, 1e-9])
@pytest.mark.parametrize("name", SPECIAL)
def test_values_and_gradients_at_special_points(lowering, name, distance):
    generator = unitary_group.rvs(4, random_state=0)
    matrix = SPECIAL[name] @ expm(1j * distance * (generator + generator.conj().T))
    network = qn.Network(["a", "b"], ["b"], [qn.Unitary(["a", "b"], matrix)])
    task = qn.Task(network, qn.Data({"random": 3}, {"random": 3}), qn.FidelityCost())
    objective = Objective(task)
    alphas = Alphas(objective.space)
    here = alphas.coordinates(objective.space.given(np.zeros(32)))
    assert objective.costs(alphas.point(here))[0] == pytest.approx(oracle.cost(task), abs=1e-12)
    ahead, behind = (Objective(task, points=16).costs(alphas.point(here + h * np.eye(16)))[0] for h in (1e-5, -1e-5))
    assert slope(task, here) == pytest.approx((ahead - behind) / 2e-5, abs=1e-8)


@pytest.mark.parametrize("qubits", range(1, 7))
def test_at_zero_a_neuron_is_the_identity_and_its_derivative_along_p_is_ip(qubits):
    exponential = Exponential(np.zeros(4**qubits))
    np.testing.assert_allclose(exponential.unitary, np.eye(2**qubits), atol=1e-15)
    for place in np.random.default_rng(qubits).integers(4**qubits, size=3):
        pulled = exponential.pull(1j * oracle.pauli(strings(qubits)[place]))
        np.testing.assert_allclose(pulled, 2**qubits * np.eye(1, 4**qubits, place)[0], atol=1e-12)


def test_the_root_of_a_singular_state():
    zero, mixed = oracle.density("00"), np.eye(4) / 4
    network = qn.Network(["a", "b"], ["a", "b"], [qn.Rotation(["a"], "x")])
    for states, weights in (([zero], [1]), ([zero, mixed], [1, 0])):  # The mixed one forces Uhlmann's formula.
        task = qn.Task(network, qn.Data(np.array(states), weights=weights), qn.FidelityCost())
        assert -slope(task, [0.5]) == pytest.approx([-0.23971277], abs=1e-8)


@pytest.mark.parametrize("rho", [np.eye(2) / 2, oracle.density("++")])
def test_the_fidelity_of_a_state_with_itself_is_one_and_never_more(rho):
    names = ["a", "b"][: len(rho) // 2]
    scores = qn.Model(qn.Task(qn.Network(names, names, []), qn.Data(rho[None]), qn.FidelityCost())).evaluate()
    assert 1 - 1e-14 < scores.fidelity <= 1


def test_the_gradient_of_a_ratio_exactly_and_from_shots():
    task = expectation([qn.Prepare(["a", "b"], "phi+"), qn.Rotation(["b"], "x"), qn.Postselect(["b"], ["1"])], "Z")
    assert slope(task, [0.512]) == pytest.approx([0.48992176], abs=1e-8)
    start = task.with_network(task.network.with_values({"rotation1": 0.512}))
    step = {"optimizer": "momentum", "rate": 1, "momentum": 0, "max_steps": 1, "width": 0.01, "seed": 0}
    fit = qn.train(start, shots=10**11, **step)
    assert 0.512 - fit.model.network["rotation1"].angle == pytest.approx(0.48992176, abs=1e-3)


@pytest.mark.parametrize(("observable", "expected"), [("Z", -0.09983342), ("X", 0), ("Y", 0)])
def test_the_gradient_through_a_measurement(observable, expected):
    task = expectation([qn.Rotation(["a"], "x"), qn.Dephase(["a"])], observable)
    assert slope(task, [0.1]) == pytest.approx([expected], abs=1e-8)


def test_impossible_post_selection_is_one_clear_error():
    ops = [qn.Gate(["a"], "x"), qn.Postselect(["a"], ["0"])]
    with pytest.raises(qn.QneuronError, match="post-selection is impossible"):
        qn.Model(qn.Network([], ["a"], ops)).run()
    with pytest.raises(qn.QneuronError, match="may be impossible"):
        qn.train(expectation([qn.Unitary(["b"]), *ops], "Z", ["b"]))


def test_an_impossible_first_start_leaves_the_others_unharmed():
    ops = [qn.Unitary(["b", "a"], np.kron(np.eye(2), oracle.PAULI["X"])), qn.Postselect(["a"], ["0"])]
    fit = qn.train(expectation(ops, "Z", ["b"]), seed=0)
    assert fit.cost == pytest.approx(-1)
    assert fit.success >= 0.001


def test_depolarizing_noise_shrinks_the_bloch_vector_by_one_minus_p():
    task = expectation([qn.Noise(["a"], "depolarize", 0.3)], "Z")
    assert qn.Model(task).evaluate().cost == pytest.approx(0.7)


def test_the_first_wire_is_the_most_significant():
    model = qn.Model(qn.Network(["a", "b"], ["a", "b"], [qn.Gate(["b"], "h")]))
    np.testing.assert_allclose(model.run("00").kets, [[0.5**0.5, 0.5**0.5, 0, 0]])


def test_the_summary_shows_the_fidelity_that_a_local_cost_is_blind_to():
    network = qn.Network(["a", "b"], ["a", "b"], [qn.Dephase(["a", "b"]), qn.Rotation(["a"], "z")])
    fit = qn.train(qn.Task(network, qn.Data(["phi+", "phi-"]), qn.PauliCost(order=1)))
    assert fit.cost < 1e-20
    assert "fidelity 0.5" in " ".join(qn.describe(fit).split())


def test_there_is_no_hidden_random_state():
    task = qn.load_task("teleport")
    assert qn.train(task, seed=3).model == qn.train(task, seed=3).model
    first, second = qn.train(task), qn.train(task)
    assert first.model.network != second.model.network
    assert qn.train(task, seed=second.seed).model == second.model
