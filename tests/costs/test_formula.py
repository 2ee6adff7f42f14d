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


def test_a_formula_of_the_fidelity_alone_is_planned_and_bounded_as_the_plain_cost():
    plain = qn.load_task("teleport_one_bit")
    task = plain.replace(cost=qn.FormulaCost(maximize="fidelity + 3"))
    assert Objective(task).plan.work == Objective(plain.replace(cost=qn.FidelityCost())).plan.work
    assert task.lower_bound == pytest.approx(-4)
    assert qn.bound(task).bound == pytest.approx(1 / 3 - 4, abs=1e-6)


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


def fisher_task(ops, outputs, value, text="fisher(t)", **tables):
    network = {"inputs": [], "outputs": outputs, "ops": ops}
    return qn.Task.from_table(
        {"params": {"t": value, "s": 0.3}, "network": network, "cost": {"kind": "formula", "minimize": text}} | tables
    )


def fixed(op, wires, **keys):
    return {"op": op, "wires": list(wires), **keys} | ({"fixed": True} if op == "rotation" else {})


PLUS, PHASE = fixed("gate", "a", gate="h"), fixed("rotation", "a", axis="z", angle="t")


@pytest.mark.parametrize(
    ("ops", "outputs", "value", "expected"),
    [
        ([PLUS, PHASE, PHASE, PHASE], "a", 0, 9),
        ([PLUS, PHASE | {"angle": "t * 1e9"}], "a", 3e-10, 1e18),
        ([PLUS, PHASE | {"angle": "t / 1e9"}], "a", 3e9, 1e-18),
        ([PLUS, PHASE, fixed("noise", "a", channel="phase_flip", p=0.1)], "a", 1, 0.8**2),
        ([fixed("noise", "a", channel="bit_flip", p="t")], "a", 1e-4, 1 / (1e-4 * (1 - 1e-4))),
        ([fixed("prepare", "ab", state={"werner": "t"})], "ab", 0.7, 1 / (0.7 * 0.3)),
        (
            [fixed("gate", "a", gate="x"), fixed("noise", "a", channel="thermal", T1="t", T2=1, time=1)],
            "a",
            2,
            1 / 16 / math.expm1(0.5),
        ),
        ([fixed("gate", "m", gate="h"), fixed("dephase", "m"), PLUS, PHASE | {"when": {"m": 1}}], "am", 1, 0.5),
        # Post-selection turns tan(θ/2) = tan(t/2) / 2, whose dθ/dt is 1/2 at t = 0.
        ([PHASE | {"axis": "y"}, fixed("filter", "a", kraus=[[[1, 0], [0, 0.5]]], fixed=True)], "a", 0, 0.25),
    ],
)
def test_fisher_information_in_closed_form(ops, outputs, value, expected):
    assert qn.Model(fisher_task(ops, list(outputs), value)).evaluate().cost == pytest.approx(expected, rel=1e-8, abs=0)


def test_fisher_information_in_each_case_and_for_two_parameters():
    noise = fixed("noise", "a", channel="bit_flip", p="t * s")
    task = fisher_task([noise], ["a"], 0.5, "t * fisher(t) + fisher(s)", data={"cases": {"t": [0.2, 0.9]}})
    t = np.array([0.2, 0.9])
    np.testing.assert_allclose(qn.Model(task).evaluate().costs, (t * 0.09 + t**2) / (0.3 * t * (1 - 0.3 * t)), 1e-9)


def test_the_gradient_of_the_fisher_information_under_post_selection():
    damping = fixed("noise", "a", channel="amplitude_damp", p="t / 4")
    ops = [fixed("unitary", "abc"), PHASE, damping, fixed("unitary", "abc"), fixed("postselect", "c", accept=["0"])]
    objective = Objective(fisher_task(ops, ["a", "b"], 1, "success * fisher(t) + entropy(a)"))
    space, rng = objective.space, np.random.default_rng(0)
    direction = space.project(point := space.random(rng, True), rng.normal(size=space.size))
    ahead, behind = (objective.judge(space.retract(point, h * direction))[0] for h in (1e-6, -1e-6))
    assert objective.evaluate(point).gradient @ direction == pytest.approx((ahead - behind) / 2e-6, rel=1e-6)


def test_a_parameter_at_the_end_of_its_range_has_no_fisher_information():
    with pytest.raises(qn.QneuronError, match="cannot vary both ways"):
        qn.Model(fisher_task([fixed("noise", "a", channel="bit_flip", p="t")], ["a"], 0)).evaluate()


@pytest.mark.parametrize("dim", [2, 3])
def test_an_entangled_reference_gives_the_haar_mean_from_one_sample_a_case(dim):
    network = qn.Network(
        ["q"], ["q"], [qn.Unitary(["q", "a"]), qn.Slot(["q"], name="U"), qn.Unitary(["q", "a"])], {"q": dim}
    )
    data = qn.Data("haar", {"slot": "U", "map": "inverse"}, cases={"U": {"random": 5, "seed": 0}})
    task = qn.Task(network, data, qn.FormulaCost(maximize="2 * fidelity"))
    few, plain = Objective(task), Objective(task, compress=False)
    point = few.space.random(np.random.default_rng(0), True)
    assert len(few.sample_weights) == 5
    assert few.evaluate(point).cost == pytest.approx(plain.evaluate(point).cost, abs=1e-13)
    difference = few.evaluate(point).gradient - plain.evaluate(point).gradient
    np.testing.assert_allclose(few.space.project(point, difference), 0, atol=1e-13)


@pytest.mark.parametrize(("name", "factor"), [("negativity", 1), ("concurrence", 2)])
def test_training_leaves_the_plateau_of_separable_states(name, factor):
    ops = [qn.Unitary(["a", "b"]), qn.Noise(["a", "b"], "depolarize", p=0.422)]
    fit = qn.train(qn.Task(qn.Network([], ["a", "b"], ops), cost=qn.FormulaCost(maximize=name)), seed=0, restarts=1)
    assert -fit.cost == pytest.approx(factor * (3 * 0.578**2 - 1) / 4, abs=1e-9)


def test_the_number_operator_counts_photons_on_the_wires_named():
    network = qn.Network(["a", "b"], ["a", "b"], [qn.Noise(["a"], "loss", 0.25)], {"a": 5, "b": 3})
    cost = qn.FormulaCost(minimize="10 * expect(N) + expect(M, b)", observables={"N": "number", "M": "number"})
    assert qn.Model(qn.Task(network, qn.Data(["42"]), cost)).evaluate().cost == pytest.approx(10 * (3 + 2) + 2)
