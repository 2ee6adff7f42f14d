"""The summary shows the worst input, the constraints and the maximised value, at any scale."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import qneuron as qn


def summary(task):
    return " ".join(qn.describe(qn.train(task, seed=0, restarts=1)).split())


def damped(inputs, cost):
    network = qn.Network(["q"], ["q"], [qn.Rotation(["q"], "z"), qn.Noise(["q"], "amplitude_damp", 0.2)])
    return qn.Task(network, qn.Data(inputs), cost)


@pytest.mark.parametrize("inputs", ["axis", "haar"])
def test_the_worst_input_is_shown_where_it_differs_from_the_mean(inputs):
    """Damping is worst for |1⟩, which it keeps with probability 0.8."""
    text = summary(damped(inputs, qn.FidelityCost()))
    assert "(fidelity; worst input 0.2)" in text and "(worst input 0.8)" in text
    assert "worst" not in summary(damped(["+", "-"], qn.FidelityCost()))
    assert "cost 0.2 (fidelity, worst input)" in summary(damped(inputs, qn.FidelityCost(over="worst")))


@pytest.mark.parametrize(("unit", "text"), [(1e-24, "e-24"), (1e20, "e+20")])
def test_nothing_is_rounded_away_at_any_scale(unit, text):
    network = qn.Network([], ["a", "b"], [qn.Unitary(["a", "b"])])
    fit = qn.train(qn.Task(network, cost=qn.ObservableCost(dict.fromkeys(["ZZ", "XI", "IX"], unit))), seed=1)
    for shown in (qn.describe(fit), qn.report(fit, cheap=True).html):
        assert f"-{np.sqrt(5):.5f}{text} (observable)" in shown and f"1{text} for doing nothing" in shown


def test_a_formula_is_given_as_what_is_maximised_with_its_constraints():
    text = summary(damped(["1"], qn.FormulaCost(maximize="2 * fidelity", subject_to=["purity >= 0.5"])))
    assert "maximised 1.6 (2 * fidelity)" in text and "constraint purity >= 0.5 holds, by 0.18" in text


def test_json_is_right_in_any_encoding(tmp_path):
    qn.Model(qn.Network([], ["Φ😀"], [qn.Gate(["Φ😀"], "h")])).save(tmp_path / "m.qnn")
    command = [sys.executable, "-m", "qneuron", "explain", tmp_path / "m.qnn", "--json"]
    printed = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True).stdout
    assert "It leaves Φ😀 in |+⟩." in json.loads(printed.decode("cp1252"))["text"]


def test_the_stop_line_says_how_far_the_starts_bear_the_result_out():
    model = qn.train("projector", seed=0).model
    record = model.record.replace(stop="agreed", starts=40, best_starts=9, next_best=0.225, strategies=["a", "b", "c"])
    text = "9 of 40 starts reached this cost (next best 0.225), and 2 other strategies did no better"
    model = model.replace(record=record)
    assert text in qn.describe(qn.Fit(model, 1.0)) and text in qn.report(model, cheap=True).html


def test_a_local_cost_is_told_from_the_joint_fidelity():
    network = qn.Network(["a"], ["a", "b"], [qn.Channel(["a"], ["a", "b"])])
    text = summary(qn.Task(network, qn.Data("axis", {"copies": 2}), qn.FidelityCost(local=True)))
    assert "cost 0.166667 (local fidelity" in text and "of all outputs together" in text


def test_an_extra_constraint_names_the_state_that_it_reads():
    extra = qn.FormulaCost(wires=["q"], after="rotation1", subject_to=["purity >= 0.5"])
    text = summary(damped(["1"], qn.FidelityCost(extra=[extra])))
    assert "purity >= 0.5 on q after rotation1 holds, by 0.5" in text


@pytest.mark.parametrize(
    ("later", "is_named"),
    [([], True), ([qn.Gate(["q"], "x")], True), ([qn.Prepare(["q"], "+")], False), ([qn.Channel(["m"], ["q"])], False)],
)
def test_a_wire_that_is_read_after_it_was_used_up_is_named(later, is_named):
    network = qn.Network(["q"], ["q"], [qn.Measure(["q"], "m", name="look"), *later])
    assert ("'look' leaves 'q' in |0⟩" in qn.describe(network)) == is_named
