"""Model and task files that release 0.1.0 saved open whole, and score what they scored there."""

import json
from pathlib import Path

import oracle
import pytest

import qneuron as qn

FOLDER = Path(__file__).parent.parent / "fixtures/format1"
SCORES = json.loads((FOLDER / "scores.json").read_text())
OPS = {"unitary", "neuron", "fanout", "switch", "rotation", "rus", "gate", "prepare", "reset", "dephase", "send"}


def figures(model):
    scores = model.evaluate()
    return {"cost": scores.cost, "fidelity": scores.fidelity, "success": scores.success}


def test_the_files_cover_every_op_cost_and_builder():
    tasks = [qn.load_model(FOLDER / f"{name}.qnn").task for name in SCORES]
    assert {op.kind for task in tasks for op in task.network.ops} == OPS | {"noise", "postselect"}
    assert {task.cost.kind for task in tasks} == {"fidelity", "log_loss", "pauli", "observable"}
    assert {"layers", "bricks", "classical", "autoencoder"} <= {path.stem for path in FOLDER.glob("*.toml")}


@pytest.mark.parametrize("name", SCORES)
def test_a_model_scores_the_same_and_can_be_saved_again(name, tmp_path):
    model = qn.load_model(FOLDER / f"{name}.qnn")
    assert figures(model) == pytest.approx(SCORES[name], abs=1e-12)
    model.save(tmp_path / "again.qnn")
    assert qn.load_model(tmp_path / "again.qnn") == model


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.toml")))
def test_a_task_file_scores_the_same_at_its_models_values(name):
    task, trained = qn.load_task(FOLDER / f"{name}.toml"), qn.load_model(FOLDER / f"{name}.qnn").network
    ops = [
        op.replace(**{key: getattr(saved, key, None) for key in getattr(op, "value_keys", ())})
        for op, saved in zip(task.network.ops, trained.ops, strict=True)
    ]
    model = qn.Model(task.replace(network=task.network.replace(ops=ops)))
    assert figures(model) == pytest.approx(SCORES[name], abs=1e-12)


def test_a_model_keeps_its_record():
    model = qn.load_model(FOLDER / "every_op.qnn")
    assert model.record.settings.seed == 1
    assert oracle.cost(model.task) == pytest.approx(model.record.cost, abs=1e-9)
