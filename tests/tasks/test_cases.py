"""Slots, cases, their targets, and the designs that stand for a Haar-random unitary."""

import math

import numpy as np
import oracle
import pytest
from random_tasks import kets, with_random_values
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.quantum.designs import unitary_design
from qneuron.tasks.objective import Objective

UNITARIES = unitary_group.rvs(2, 3, random_state=0)
CHANNELS = unitary_group.rvs(4, 3, random_state=1)[:, :, :2].reshape(3, 2, 2, 2)
STRENGTHS = [0.0, 0.3, 0.6]


def comb(p="p", state=None):
    ops = [
        qn.Prepare(["a", "m"], {"werner": "1 - p"} if state is None else state),
        qn.Unitary(["q", "a"]),
        qn.Slot(["q"], name="U"),
    ]
    ops += [qn.Dephase(["m"]), qn.Slot(["a"], name="U", transpose=True, when={"m": 1}), qn.Slot(["a"], name="E")]
    ops += [qn.Noise(["q"], "amplitude_damp", p), qn.Channel(["q", "a"], ["q"], rank=2)]
    return qn.Network(["q"], ["q"], ops)


@pytest.fixture(scope="module")
def task():
    cases = {"U": UNITARIES, "E": CHANNELS, "p": STRENGTHS}
    data = qn.Data(["0", "r"], {"slot": "U", "map": "inverse"}, [1, 3], cases=cases)
    task = qn.Task(comb(), data, qn.FidelityCost())
    return task.with_network(with_random_values(task.network, np.random.default_rng(0)))


def expected(task, states):
    """Each sample's output and target, by the dense simulator."""
    for unitary, channel, p in zip(UNITARIES, CHANNELS, STRENGTHS, strict=True):
        bell = oracle.density("phi+")
        plain = comb(p, (1 - p) * bell + p * (np.eye(4) - bell) / 3)
        ops = [trained if op.trainable else op for op, trained in zip(plain.ops, task.network.ops, strict=True)]
        for state in states:
            rho = oracle.run(plain.replace(ops=ops), state, slots={"U": [unitary], "E": channel})[0]
            yield rho, unitary.conj().T @ oracle.density(state) @ unitary


def test_every_case_is_run_with_every_input(task, tmp_path):
    qn.Model(task).save(tmp_path / "comb.qnn")
    model = qn.load_model(tmp_path / "comb.qnn")
    costs = np.array([1 - oracle.fidelity(*pair) for pair in expected(task, "0r")])
    np.testing.assert_allclose(model.evaluate().costs, costs, atol=1e-12)
    assert model.evaluate().cost == pytest.approx(np.average(costs, weights=[1, 3] * 3))
    np.testing.assert_allclose(model.run(["+", "1"]).rho, [rho for rho, _ in expected(task, "+1")], atol=1e-12)
    np.testing.assert_allclose(
        model.evaluate(["-"]).costs, [1 - oracle.fidelity(*each) for each in expected(task, "-")]
    )
    np.testing.assert_allclose(qn.Model(task.subset(np.array([5, 0, 3]))).evaluate().costs, costs[[5, 0, 3]])
    for case in range(3):
        assert not model.case(case).task.graph.by_sample
        np.testing.assert_allclose(model.case(case).evaluate().costs, costs[2 * case : 2 * case + 2])


def test_gradients_hold_in_batches(task):
    objective = Objective(task)
    space, rng = objective.space, np.random.default_rng(1)
    point = space.random(rng)
    direction = space.project(point, rng.normal(size=space.size))
    ahead, behind = (objective.costs(space.retract(point, step * direction))[0] for step in (1e-6, -1e-6))
    for each in (objective, Objective(task, batch=4)):
        assert each.evaluate(point).gradient @ direction == pytest.approx((ahead - behind) / 2e-6, rel=1e-6)


def test_inputs_and_targets_follow_a_parameter_from_case_to_case():
    data = qn.Data({"werner": "F"}, [["cos(F)", 0, 0, "sin(F)"]], cases={"F": [0.4, 0.9]})
    model = qn.Model(qn.Task(qn.Network(["a", "b"], ["a", "b"], []), data, qn.FidelityCost()))
    overlap = (1 + np.sin([0.8, 1.8])) / 2
    fidelities = overlap * [0.4, 0.9] + (1 - overlap) * [0.2, 0.1 / 3]
    np.testing.assert_allclose(model.evaluate().fidelities, fidelities)
    assert model.case(1).evaluate().fidelity == model.with_params(F=0.9).evaluate().fidelity
    assert model.case(1).evaluate().fidelity == pytest.approx(fidelities[1])


def test_targets_may_be_a_channel():
    network = qn.Network(["q"], ["q"], [qn.Noise(["q"], "depolarize", 0.3)])
    kraus = [np.sqrt(p) * oracle.PAULI[name] for name, p in zip("IXYZ", [0.775, 0.075, 0.075, 0.075], strict=True)]
    for channel in (kraus, {"op": "noise", "channel": "depolarize", "p": 0.3}):
        task = qn.Task(network, qn.Data("haar", {"channel": channel}), qn.PauliCost())
        assert qn.Model(task).evaluate().cost == pytest.approx(0, abs=1e-14)


@pytest.mark.parametrize(("dim", "degree"), [*((2, t) for t in range(1, 9)), (3, 1), (3, 2), (3, 3), (4, 3), (5, 2)])
def test_a_design_has_the_frame_potential_of_the_haar_measure(dim, degree):
    unitaries, weights = unitary_design(dim, degree)
    rows = slice(None) if degree > 5 else slice(1)  # In a group, every element sees the same overlaps.
    overlaps = np.abs(np.einsum("aij,bij->ab", unitaries[rows].conj(), unitaries)) ** (2 * degree) @ weights
    haar = math.comb(2 * degree, degree) // (degree + 1) if dim == 2 else math.factorial(degree)
    assert np.average(overlaps, weights=weights[rows]) == pytest.approx(haar)


@pytest.mark.parametrize(("cost", "degree"), [(qn.FidelityCost(), 3), (qn.PauliCost(), 4)])
def test_a_haar_slot_gets_the_degree_that_the_cost_needs(cost, degree):
    ops = [qn.Unitary(["q", "a"]), qn.Slot(["q"], name="U"), qn.Unitary(["q", "a"]), qn.Slot(["q"], name="U")]
    network = with_random_values(qn.Network(["q"], ["q"], ops), np.random.default_rng(2))
    inputs, targets = kets(np.random.default_rng(3), 1, 2), {"slot": "U", "map": "transpose"}
    task = qn.Task(network, qn.Data(inputs, targets, cases={"U": "haar"}), cost)
    unitaries, weights = unitary_design(2, 7)
    finer = qn.Task(network, qn.Data(inputs, targets, weights, cases={"U": unitaries}), cost)
    assert task.samples.cases == len(unitary_design(2, degree)[0])
    assert qn.Model(task).evaluate().cost == pytest.approx(qn.Model(finer).evaluate().cost, abs=1e-13)


@pytest.mark.parametrize(
    ("cases", "cost", "message"),
    [
        (None, {}, "nothing fills the slot 'U'"),
        ({"V": "haar"}, {}, "unknown slot or parameter 'V'"),
        ({"U": {"random": 3}, "p": [0.1, 0.2]}, {}, "one length"),
        ({"U": CHANNELS}, {}, "no inverse"),
        ({"U": [{"op": "unitary"}]}, {}, "case 1: it must be a fixed op"),
        ({"U": "haar", "p": [0.1, 1.5]}, {}, "p = 1.5"),
        ({"U": "haar"}, {"kind": "log_loss"}, "random"),
        ({"U": "haar"}, {"over": "worst"}, "random"),
    ],
)
def test_bad_cases_are_refused(cases, cost, message):
    network = qn.Network(["q"], ["q"], [qn.Slot(["q"], name="U", inverse=True), qn.Noise(["q"], "bit_flip", "p")])
    with pytest.raises(qn.QneuronError, match=message):
        qn.Task(network, qn.Data(["0"], cases=cases), {"kind": "fidelity", **cost}, params={"p": 0.1})


def test_fisher_information_of_a_phase_in_each_case():
    ops = [qn.Prepare(["q"], "+"), qn.Rotation(["q"], "z", "2 * phi", fixed=True), qn.Noise(["q"], "phase_flip", "p")]
    cost = {"kind": "formula", "maximize": "fisher(phi)"}
    task = qn.Task(qn.Network([], ["q"], ops), qn.Data(cases={"p": [0.1, 0.3]}), cost, params={"phi": 0.0})
    np.testing.assert_allclose(qn.Model(task).evaluate().costs, [-4 * 0.8**2, -4 * 0.4**2], rtol=1e-9)
