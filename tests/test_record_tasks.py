"""The task files in records/ reach published values, and scripts that share no code with qneuron rescore the models."""

import importlib
from math import cos, pi, sqrt
from pathlib import Path

import pytest

import qneuron as qn

RECORDS = Path(__file__).parent.parent / "records"


@pytest.fixture
def check(monkeypatch):
    monkeypatch.syspath_prepend(RECORDS / "checks")
    return importlib.import_module


@pytest.mark.parametrize(
    ("name", "params", "cost"),
    [
        ("access_code_mean", {"n": 3}, (1 - 1 / sqrt(3)) / 2),
        ("cglmp", {}, -1 - sqrt(11 / 3)),
        ("conjugate", {"calls": 2}, 0),
        ("dissipative", {}, 0),
        ("distance", {}, 0),
        ("distance_layers", {"n": 4, "k": 2, "layers": 2}, 0),
        ("exact_inverse", {"calls": 1, "ancillas": 2, "draws": 12}, -1 / 4),
        ("leung", {}, 1 - 0.9875167),
        ("magic_square", {}, 0),
        ("parallel_comb", {}, 1 - cos(pi / 5) ** 2),
        ("parallel_discrimination", {}, 1 - 0.8346286),
        ("parallel_metrology", {"uses": 2}, -3.1604938),
        ("ports", {"d": 3, "N": 2}, 7 / 9),
        ("ports_exact", {}, -13 / 32),
        ("sliwa18", {}, -2 * (7 - sqrt(17))),
    ],
)
def test_a_task_trains_to_the_published_value(name, params, cost):
    fit = qn.train(qn.load_task(RECORDS / f"{name}.toml", params), seed=0, stop_at=cost + 1e-5)
    assert fit.cost == pytest.approx(cost, abs=2e-5)


@pytest.mark.parametrize(
    ("name", "script", "published"),
    [
        ("gadc_0.2", "coherent_information", 2.5366374e-3),
        ("gadc_0.3", "coherent_information", 2.8212551e-3),
        ("dephrasure_0.1", "coherent_information", 1.1178287e-4),
        ("dephrasure_0.2", "coherent_information", 1.2143659e-5),
        ("dephrasure_0.3", "coherent_information", 3.9674273e-5),
        ("dephrasure_0.4", "coherent_information", 7.5609485e-5),
        ("two_pauli", "coherent_information", 1.2475222e-4),
        ("bb84", "coherent_information", 4.9724453e-4),
        ("small_memory_metrology", "fisher_information", 47.8998),
    ],
)
def test_a_saved_model_is_above_the_published_value(name, script, published, check):
    path = RECORDS / "models" / f"{name}.qnn"
    value = check(script).score(path)
    assert value == pytest.approx(-qn.load_model(path).evaluate().cost, rel=1e-6)
    assert value > published * 1.001


def test_the_saved_access_codes_are_above_the_published_values(check):
    score = check("access_code").score
    assert score(RECORDS / "models/access_code_worst_5.qnn")[0] > 0.8112
    assert score(RECORDS / "models/access_code_worst_7.qnn")[0] > 0.703
    assert score(RECORDS / "models/access_code_worst_8.qnn")[0] > 0.691
    assert score(RECORDS / "models/access_code_mean_10.qnn")[1] > 0.648201


@pytest.mark.parametrize(
    ("name", "published"),
    [("werner6", 0.926327), ("ghz3_6", 0.969690), ("ghz3_8", 0.978156), ("ghz4_6", 0.859567), ("ghz4_8", 0.941149)],
)
def test_a_saved_distillation_protocol_is_above_the_published_fidelity(name, published, check):
    path, script = RECORDS / "models" / f"{name}.qnn", check("distillation")
    (success, overlap), scores = script.score(*script.protocol(path)), qn.load_model(path).evaluate()
    assert (overlap / success, success) == pytest.approx((scores.fidelity, scores.success), rel=1e-9)
    assert overlap / success > published + 0.002


def test_all_translates_of_filters_on_three_pairs_succeed_as_often_as_the_clifford_protocol(check, tmp_path):
    qn.train(qn.load_task("distill_werner", {"n": 3}), seed=0, restarts=2, output=tmp_path / "m.qnn")
    success, overlap = check("distillation").score_of_translates(*check("distillation").protocol(tmp_path / "m.qnn"))
    assert (overlap / success, success) == pytest.approx((11 / 14, 0.448), abs=1e-3)


@pytest.mark.parametrize(("target", "published"), [("transpose", 0.99356), ("inverse", 0.995248)])
def test_a_saved_qutrit_comb_is_above_the_published_one(target, published, check):
    mean, error = check("qutrit_comb").score(RECORDS / f"models/qutrit_{target}.qnn", target, 1500)
    assert mean - 3 * error > published


@pytest.mark.parametrize("target", ["transpose", "inverse"])
def test_the_check_of_a_comb_agrees_with_the_exact_average(target, check, tmp_path):
    task = qn.load_task(RECORDS / f"qutrit_{target}.toml", {"calls": 1, "memory": 3, "draws": 50})
    model = qn.train(task, seed=0, restarts=1, max_steps=30, output=tmp_path / "comb.qnn").model
    mean, error = check("qutrit_comb").score(tmp_path / "comb.qnn", target, 2000)
    assert mean > 0.15
    assert mean == pytest.approx(model.evaluate(cases={"U": "haar"}).fidelity, abs=4 * error)
