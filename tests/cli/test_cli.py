"""The core verbs, as a user runs them."""

import os
import subprocess
import sys

import numpy as np
import oracle
import pytest

import qneuron as qn


def test_train_run_evaluate_show_and_export(cli):
    trained = cli("train", "teleport", "-o", "m.qnn", "--seed", 7, "--json")
    assert {"cost", "success", "stop", "steps", "evaluations", "seconds", "seed"} <= set(trained)
    assert (trained["stop"], trained["seed"]) == ("reached", 7)

    ran = cli("run", "m.qnn", "--inputs=1,-", "-o", "out.npz", "--json")
    np.testing.assert_allclose(ran["probabilities"], [[0, 1], [0.5, 0.5]], atol=1e-8)
    np.testing.assert_allclose(np.load("out.npz")["rho"][1], oracle.density("-"), atol=1e-8)
    assert np.load("out.npz")["success"].tolist() == ran["success"] == [1, 1]

    assert cli("evaluate", "m.qnn", "--inputs", "{ random = 9 }", "--json")["fidelity"] == pytest.approx(1)
    assert cli("evaluate", "m.qnn", "--inputs=0,+", "--targets=1,0", "--json")["fidelities"] == pytest.approx(
        [0, 0.5], abs=1e-8
    )
    assert "2 bits sent, 1 qubit sent" in cli("show", "m.qnn")

    cli("export", "m.qnn", "--to", "npz", "-o", "u.npz")
    names = ["psi", "a", "b"]
    with np.load("u.npz") as unitaries:
        gates = {
            name: qn.Gate(wires, matrix=unitaries[name])
            for name, wires in (("pair", names[1:]), ("encode", names[:2]), ("decode", names))
        }
    replay = qn.Network(["psi"], ["b"], [gates["pair"], gates["encode"], qn.Dephase(names[:2]), gates["decode"]])
    np.testing.assert_allclose(oracle.run(replay, "r")[0], oracle.density("r"), atol=1e-8)


def test_the_summary_shows_success_only_where_runs_are_dropped(cli):
    assert "success" not in cli("train", "clone")
    assert "success 0.745" in " ".join(cli("train", "distill").split())


def test_train_never_overwrites_a_file_that_it_was_not_told_to(cli, tmp_path):
    cli("train", "teleport")
    cli("train", "teleport")
    (tmp_path / "mine.toml").write_text(cli("examples", "xnor"))
    assert "would destroy" in cli("train", "mine.toml", "-o", "mine.toml", code=2)
    assert "would destroy" in cli("train", "teleport", "-o", "mine.toml", code=2)
    assert "would destroy" in cli("train", "teleport.qnn", "-o", "mine.toml", code=2)
    cli("train", "teleport.qnn", "-o", "teleport.qnn")
    assert "would destroy" in cli("export", "teleport.qnn", "--to", "npz", "-o", "teleport.qnn", code=2)
    assert sorted(os.listdir()) == ["mine.toml", "teleport-2.qnn", "teleport.qnn"]


@pytest.mark.parametrize(
    "line",
    [
        "train mine.toml -o kets.npz",
        "run mine.qnn --inputs kets.npz -o ./kets.npz",
        "run mine.qnn --inputs kets.npz -o link.npz",
        "sweep mine.toml max_steps 1,2 -o kets.npz",
        "compress 0,1 --test kets.npz -o kets.npz",
    ],
)
def test_no_output_takes_the_place_of_the_data(cli, tmp_path, line):
    np.savez("kets.npz", np.eye(2)[[0, 1, 0]])
    os.symlink("kets.npz", "link.npz")
    text = '[network]\nlayers = [1, 1]\n[data]\ninputs = { file = "kets.npz" }\n[cost]\nkind = "fidelity"'
    (tmp_path / "mine.toml").write_text(text)
    cli("train", "mine.toml")
    assert "would destroy" in cli(*line.split(), code=2)
    assert list(np.load("kets.npz")) == ["arr_0"]


def test_a_task_whose_ops_have_values_runs_without_a_cost(cli, tmp_path):
    ops = '[{ op = "gate", wires = ["a"], gate = "h" }, { op = "gate", wires = ["a", "b"], gate = "cx" }]'
    (tmp_path / "bell.toml").write_text(f'[network]\ninputs = []\noutputs = ["a", "b"]\nops = {ops}')
    assert "00: 0.5  11: 0.5" in cli("run", "bell.toml")
    cli("run", "bell.toml", "--kets", "--marginals", "--samples", 5, "-o", "out.npz")
    assert set(np.load("out.npz")) == {"kets", "marginal_a", "marginal_b", "samples", "seed", "success"}
    assert "no cost" in cli("train", "bell.toml", code=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "teleprot"], "Did you mean 'teleport'?"),
        (["train", "none.toml"], "no such file"),
        (["run", "teleport"], "Train the task first"),
        (["examples", "clon"], "Did you mean 'clone'?"),
        (["train", "teleport", "--resume"], "no checkpoint"),
        (["train", "teleport", "--max-steps=-1"], "max_steps = -1 will not do"),
    ],
)
def test_bad_arguments_exit_2(cli, arguments, message):
    assert message in cli(*arguments, code=2)


def test_a_job_too_big_for_memory_exits_2_with_the_figure(cli, tmp_path):
    task = '[network]\nbricks = { wires = 40, depth = 40 }\n[data]\ninputs = { random = 4 }\n[cost]\nkind = "fidelity"'
    (tmp_path / "big.toml").write_text(task)
    assert "TB of memory" in cli("train", "big.toml", code=2)


def test_training_imports_no_heavy_library(tmp_path):
    line = [sys.executable, "-X", "importtime", "-m", "qneuron", "train", "teleport"]
    imports = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"scipy", "matplotlib", "rich", "scs", "qiskit"}


def test_an_op_that_cannot_change_the_cost_is_named(cli, tmp_path):
    ops = '[{ op = "unitary", wires = ["a"], name = "used" }, { op = "unitary", wires = ["A"], name = "slip" }]'
    rest = '[data]\ninputs = "axis"\n[cost]\nkind = "fidelity"'
    (tmp_path / "slip.toml").write_text(f'[network]\ninputs = ["a"]\noutputs = ["a"]\nops = {ops}\n{rest}')
    assert cli("show", "slip.toml", "--json")["idle"] == ["slip"]
    assert "'slip' cannot change the cost" in cli("train", "slip.toml")
    assert "cannot change" not in cli("train", "teleport")


FLIP = """
[params]
p = 0.1
[network]
inputs = ["a"]
outputs = ["a"]
ops = [
  { op = "rotation", wires = ["a"], axis = "y", angle = 0, name = "u" },
  { op = "noise", wires = ["a"], channel = "bit_flip", p = "p" },
  { op = "rotation", wires = ["a"], axis = "z", angle = 0, name = "v" },
]
[data]
inputs = ["0", "1"]
[cost]
kind = "fidelity"
"""


@pytest.mark.parametrize("subject", ["flip.toml", "flip.qnn"])
def test_every_verb_takes_a_task_or_a_model_and_sets_its_parameters(cli, tmp_path, subject):
    """A bit flip of probability p costs p, and no rotation helps."""

    def result(verb, flags=""):
        return cli(verb, subject, *flags.split(), "--set", "p=0.25", "--json")

    (tmp_path / "flip.toml").write_text(FLIP)
    qn.Model(qn.load_task("flip.toml")).save("flip.qnn")
    assert result("show")["params"] == {"p": 0.25}
    assert result("run")["probabilities"][0] == pytest.approx([0.75, 0.25])
    assert result("landscape", "--points 3 --steps 0")["costs"][1][1] == pytest.approx(0.25)
    assert result("sweep", "restarts 1 --cheap")["points"][0]["cost"] == pytest.approx(0.25)
    assert "0.75" in result("explain")["text"]
    costs = [result("evaluate"), result("bound", "--cheap"), result("report", "-o page.html --cheap")]
    costs += [result("train", "--restarts 1 -o new.qnn"), result("simplify", "-o short.qnn")]
    assert [each["cost"] for each in costs] == pytest.approx([0.25] * 5)
    result("split", "--after u --decoder decoder.qnn")
    assert qn.load_model("decoder.qnn").run("0").probabilities[0] == pytest.approx([0.75, 0.25])


def test_a_simplified_model_is_evaluated_beside_the_baselines_of_its_origin(cli):
    origin = qn.load_task("teleport").replace(cost=qn.FidelityCost())
    wire = qn.Task(qn.Network(["psi"], ["psi"], [qn.Gate(["psi"], "x")]), origin.data, origin.cost)
    qn.Model(wire, origin=origin).save("m.qnn")
    assert cli("evaluate", "m.qnn", "--json")["baselines"]["nothing"] == pytest.approx(1 / 2)
