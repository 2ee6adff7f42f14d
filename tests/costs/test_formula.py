"""Formula costs: each name's value in closed form, what is read, and what is refused."""

import math

import numpy as np
import pytest

import qneuron as qn
from qneuron.tasks.objective import Objective


def h(*probabilities):
    return -sum(p * math.log2(p) for p in probabilities if p)


def pair(state, text, **keys):
    network = qn.Network([], ["a", "b"], [qn.Prepare(["a", "b"], state)])
    return qn.Task(network, qn.Data(targets=["phi+"]), qn.FormulaCost(minimize=text, **keys))


@pytest.mark.parametrize("f", [1, 0.85, 0.25])
def test_each_name_on_a_werner_state(f):
    q = (1 - f) / 3
    expected = {
        "fidelity": f,
        "trace_distance": 1 - f,
        "success": 1,
        "probability('01')": q,
        "probability(1, b)": 0.5,
        "purity": f**2 + 3 * q**2,
        "purity(b)": 0.5,
        "entropy()": h(f, q, q, q),
        "negativity(a)": max(f - 0.5, 0),
        "log_negativity(b)": math.log2(max(2 * f, 1)),
        "mutual_information(a)": 2 - h(f, q, q, q),
        "concurrence": max(2 * f - 1, 0),
        "coherent_information(b)": 1 - h(f, q, q, q),
        "1 - h(fidelity)": 1 - h(f, 1 - f),
        "expect(H)": 2 * (f - q) + 1,
        "expect(M)": 2 * (f - q),
    }
    observables = {"H": {"XX": 1, "ZZ": 1, "II": 1}, "M": np.diag([2, -2, -2, 2])}
    found = {text: qn.Model(pair({"werner": f}, text, observables=observables)).evaluate().cost for text in expected}
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("state", ["00", "phi+", {"werner": 0.25}, {"werner": 0.5}])
def test_gradients_are_finite_at_pure_and_degenerate_states(state):
    names = "entropy() entropy(a) trace_distance negativity log_negativity concurrence mutual_information(a) purity"
    ops = [qn.Prepare(["a", "b"], state), qn.Unitary(["a", "b", "c"], matrix=np.eye(8))]
    text = " + ".join(f"sqrt({name})" for name in names.split()) + " + h(fidelity)"
    objective = Objective(pair(state, text).replace(network=qn.Network([], ["a", "b"], ops)))
    evaluation = objective.evaluate(objective.space.given(np.zeros(objective.space.size)))
    assert np.isfinite([evaluation.cost, *evaluation.gradient]).all()


def test_fidelity_and_success_read_no_density_matrix():
    wires = [f"q{n}" for n in range(40)]
    ops = [*(qn.Rotation([wire], "y", angle=0.2) for wire in wires), qn.Postselect(wires[:1], ["0"])]
    cost = qn.FormulaCost(maximize="success * fidelity + purity(q7)")
    scores = qn.Model(qn.Task(qn.Network([], wires, ops), qn.Data(targets=["0" * 40]), cost)).evaluate()
    assert scores.cost == pytest.approx(-(math.cos(0.1) ** 80) - 1)


def test_a_multiple_of_the_fidelity_is_planned_and_bounded_as_the_plain_cost():
    plain = qn.load_task("teleport_one_bit")
    task = plain.replace(cost=qn.FormulaCost(maximize="3 * fidelity + 1"))
    assert Objective(task).plan.work == Objective(plain.replace(cost=qn.FidelityCost())).plan.work
    assert task.lower_bound == pytest.approx(-4)
    assert qn.bound(task).bound == pytest.approx(-3, abs=1e-6)


def test_training_finds_its_way_into_the_domain_of_a_formula():
    task = qn.Task(qn.Network([], ["a", "b"], [qn.Unitary(["a", "b"])]), qn.Data(targets=["phi+"]))
    fit = qn.train(task.replace(cost=qn.FormulaCost(maximize="sqrt(fidelity - 0.91)")), seed=0, restarts=1)
    assert fit.cost == pytest.approx(-0.3, abs=1e-7)
    assert qn.Model(pair("01", "sqrt(fidelity - 0.91)")).evaluate().cost == math.inf


def test_an_observable_from_a_file_is_kept_in_the_model(tmp_path):
    np.save(tmp_path / "h.npy", np.diag([0.0, 1, 2, 3]))
    qn.Model(pair("10", "expect(H)**2", observables={"H": {"file": str(tmp_path / "h.npy")}})).save(tmp_path / "m.qnn")
    (tmp_path / "h.npy").unlink()
    assert qn.load_model(tmp_path / "m.qnn").evaluate().cost == pytest.approx(4)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("2 * fidelty", {}, r"\[cost\]: minimize: .* at character 5: unknown name 'fidelty'. Did you mean 'fidelity'"),
        ("entropy(c)", {}, r"entropy\(c\): unknown output wire 'c'"),
        ("entropy(a, a)", {}, "is repeated"),
        ("negativity(a, b)", {}, "two sides"),
        ("coherent_information", {}, "two sides"),
        ("fidelity(a)", {}, "takes no arguments"),
        ("probability('012')", {}, "no outcome"),
        ("probability", {}, "no outcome"),
        ("expect(K)", {}, "unknown entry"),
        ("fisher(phi)", {}, "unknown parameter 'phi'"),
        ("1 + 1", {}, "does not depend on the output"),
        ("fidelity", {"maximize": "fidelity"}, "not both"),
        (None, {}, "needs maximize or minimize"),
        (None, {"subject_to": ["fidelity >= 0.5"]}, "nothing to train for"),
        ("fidelity", {"subject_to": ["fidelity"]}, "subject_to: .*expected a comparison"),
        ("fidelity", {"subject_to": ["sucess > 0.1"]}, "subject_to: .*Did you mean 'success'"),
        ("fidelity", {"over": "worst", "pooled": True}, "Remove one"),
        ("fidelity", {"observables": [1]}, "table of names"),
    ],
)
def test_refusals(text, keys, message):
    with pytest.raises(qn.QneuronError, match=message):
        pair("phi+", text, **keys)


def test_an_infinite_log_loss_is_reported_and_can_be_trained_from(cli):
    network = qn.Network([], ["a"], [qn.Unitary(["a"], matrix=np.eye(2))])
    task = qn.Task(network, qn.Data(targets=["1"]), qn.LogLossCost())
    assert qn.Model(task).evaluate().cost == math.inf
    assert qn.train(task, seed=0, restarts=1).cost == pytest.approx(0, abs=1e-8)
    qn.Model(task).save("m.qnn")
    assert cli("evaluate", "m.qnn", "--json")["cost"] is None
    assert "inf" in cli("evaluate", "m.qnn")


def test_a_log_loss_that_is_only_large_is_finite():
    wires = [f"q{n}" for n in range(400)]
    task = qn.Task(qn.Network([], wires, [qn.Gate([w], "h") for w in wires]), qn.Data(targets=["1" * 400]))
    assert qn.Model(task.replace(cost=qn.LogLossCost())).evaluate().cost == pytest.approx(400 * math.log(2))
