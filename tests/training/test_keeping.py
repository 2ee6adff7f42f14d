"""Work is never lost: model files, interrupts, checkpoints and full disks."""

import json
import os
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import oracle
import pytest
from random_tasks import random_task

import qneuron as qn
from qneuron import keeping
from qneuron.cli.train import _default_output
from qneuron.io import archive
from qneuron.tasks.checkpoint import Checkpoint

LONG_RUN = ["train", "damping_code", "--seed=4", "--optimizer=adam", "--max-steps=10000000", "-o", "m.qnn", "--json"]


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def model():
    return qn.train(qn.load_task("teleport"), seed=0).model


def command(folder, *arguments, before=":"):
    line = ["sh", "-c", f'{before}; exec "$@"', "sh", sys.executable, "-m", "qneuron", *arguments]
    return subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def once_checkpointed(folder):
    process = command(folder, *LONG_RUN)
    while not (folder / "m.qnn.checkpoint").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    return process


@pytest.mark.parametrize("seed", range(40))
def test_any_model_comes_back_whole(tmp_path, seed):
    model = qn.Model(random_task(seed))
    model.save(tmp_path / "m.qnn")
    loaded = qn.load_model(tmp_path / "m.qnn")
    assert loaded == model
    assert loaded.evaluate().cost == pytest.approx(model.evaluate().cost, abs=1e-12)


def test_a_model_needs_none_of_its_files_and_no_pickle(tmp_path):
    np.save(tmp_path / "states.npy", [[0.6, 0.8], [0.8j, 0.6], [1, 0]])
    task = qn.Task(qn.layers([1, 1]), qn.Data({"file": tmp_path / "states.npy"}), qn.FidelityCost())
    fit = qn.train(task, output=tmp_path / "m.qnn", progress=lambda _: None)
    (tmp_path / "states.npy").unlink()
    printed = json.loads(command(tmp_path, "run", "m.qnn", "--json").communicate()[0])
    assert printed["probabilities"] == fit.model.run().probabilities.tolist()
    with zipfile.ZipFile(tmp_path / "m.qnn") as file:
        assert file.namelist() == ["document.json", "arrays.bin", "sha256.txt"]
        assert str(tmp_path) not in file.read("document.json").decode()


def test_a_cut_off_or_flipped_file_is_refused_or_unchanged(model, tmp_path):
    model.save(path := tmp_path / "m.qnn")
    whole = path.read_bytes()
    for place in range(0, len(whole), 37):
        path.write_bytes(whole[:place])
        with pytest.raises(qn.QneuronError, match="cut off"):
            qn.load_model(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            assert qn.load_model(path) == model
        except qn.QneuronError as error:
            assert "m.qnn" in str(error)


def test_an_edited_or_newer_file_is_refused(model, tmp_path):
    model.save(tmp_path / "m.qnn")
    with zipfile.ZipFile(tmp_path / "m.qnn") as original, zipfile.ZipFile(tmp_path / "edited.qnn", "w") as edited:
        for name in original.namelist():
            edited.writestr(name, original.read(name).replace(b'"axis"', b'"haar"'))
    with pytest.raises(qn.QneuronError, match="altered"):
        qn.load_model(tmp_path / "edited.qnn")
    archive.write_archive(tmp_path / "newer.qnn", "model", 3, model.to_table())
    with pytest.raises(qn.QneuronError, match=r"format 3.*Upgrade"):
        qn.load_model(tmp_path / "newer.qnn")


def test_an_output_path_is_checked_before_training(tmp_path):
    with pytest.raises(qn.QneuronError, match="does not exist"):
        qn.train(qn.load_task("teleport"), output=tmp_path / "none/m.qnn", progress=pytest.fail)


def test_a_full_disk_leaves_the_earlier_file_whole(model, tmp_path):
    model.save(tmp_path / "m.qnn")
    process = command(
        tmp_path, "train", "teleport", "-o", "m.qnn", before="ulimit -f 1; export PYTHONDONTWRITEBYTECODE=1"
    )
    assert "earlier file is untouched" in process.communicate()[1]
    assert process.returncode == 2
    assert os.listdir(tmp_path) == ["m.qnn"]
    assert qn.load_model(tmp_path / "m.qnn") == model


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_the_best_model_so_far(tmp_path, number):
    process = once_checkpointed(tmp_path)
    process.send_signal(number)
    printed = json.loads(process.communicate()[0])
    assert (printed["stop"], process.returncode) == ("interrupted", 130)
    assert qn.load_model(tmp_path / "m.qnn").evaluate().cost == pytest.approx(printed["cost"])
    assert printed["cost"] < 0.1


def test_after_kill_9_the_command_resumes(tmp_path):
    process = once_checkpointed(tmp_path)
    process.kill()
    process.communicate()
    state = archive.read_archive(tmp_path / "m.qnn.checkpoint", "checkpoint", 2)["state"]
    steps = state["runs"][0][1]["run"]["outcome"][1]["steps"][1]

    def interrupt(progress):
        if progress.step == steps + 20:
            signal.raise_signal(signal.SIGINT)

    task = qn.load_task("damping_code")
    resumed = qn.train(task, output=tmp_path / "m.qnn", resume=True, progress=interrupt)
    assert resumed.model == qn.train(task, seed=4, optimizer="adam", max_steps=10**7, progress=interrupt).model


@pytest.mark.parametrize(
    ("name", "settings", "steps"),
    [
        ("teleport", {}, 10),
        ("damped_teleport", {"restarts": 4}, 70),
        ("damping_code", {"restarts": 1}, 40),
        ("bit_flip_code", {"restarts": 8}, 290),
        ("clone", {"optimizer": "lm", "restarts": 1}, 18),
        ("distill", {"shots": 50, "max_steps": 60}, 33),
        ("teleport", {"optimizer": "momentum", "max_steps": 100, "validation": 0.3}, 45),
        (qn.Task(qn.layers([3, 3]), qn.Data({"random": 12}, {"gate": "ccx"}), qn.PauliCost()), {}, 80),
    ],
)
def test_a_resumed_run_ends_where_the_unbroken_one_does(tmp_path, monkeypatch, name, settings, steps):
    def die(_):
        calls.append(monkeypatch.setattr(keeping.time, "monotonic", lambda: 1e9 * (len(calls) >= steps)))
        if len(calls) > steps:
            raise Killed

    task, calls = qn.load_task(name) if isinstance(name, str) else name, []
    with pytest.raises(Killed):
        qn.train(task, output=tmp_path / "m.qnn", progress=die, seed=2, **settings)
    monkeypatch.undo()
    assert os.listdir(tmp_path) == ["m.qnn.checkpoint"]
    with pytest.raises(qn.QneuronError, match="another task"):
        qn.train(qn.load_task("xnor"), output=tmp_path / "m.qnn", resume=True)
    with pytest.raises(qn.QneuronError, match="seed = 2"):
        qn.train(task, output=tmp_path / "m.qnn", resume=True, seed=3)
    qn.train(task, output=tmp_path / "m.qnn", resume=True)
    qn.train(task, output=tmp_path / "unbroken.qnn", seed=2, **settings)
    assert (tmp_path / "m.qnn").read_bytes() == (tmp_path / "unbroken.qnn").read_bytes()
    assert sorted(os.listdir(tmp_path)) == ["m.qnn", "unbroken.qnn"]


def test_another_runs_checkpoint_is_moved_aside(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "INTERVAL", 0)
    (tmp_path / "m.qnn.checkpoint").write_text("earlier work")
    qn.train(qn.load_task("teleport"), output=tmp_path / "m.qnn")
    assert (tmp_path / "m.qnn.checkpoint.1").read_text() == "earlier work"


def test_a_checkpoint_that_cannot_be_written_costs_no_model(tmp_path, monkeypatch):
    def fail(*_):
        raise qn.QneuronError("the disk is full")

    monkeypatch.setattr(keeping, "INTERVAL", 0)
    monkeypatch.setattr(Checkpoint, "write", fail)
    with pytest.warns(UserWarning, match="the disk is full") as notes:
        fit = qn.train("teleport", output=tmp_path / "m.qnn", seed=0)
    assert len(notes) == 1 and qn.load_model(tmp_path / "m.qnn") == fit.model and fit.stop == "reached"


def test_runs_side_by_side_save_to_different_files(cli, tmp_path):
    with _default_output("teleport", resume=False) as first:
        assert (first, cli("train", "teleport", "--json")["model"]) == ("teleport.qnn", "teleport-2.qnn")
    assert os.listdir(tmp_path) == ["teleport-2.qnn"]


def test_an_interrupt_while_the_last_op_is_solved_for_still_gives_a_true_model():
    fit = qn.train("damping_code", seed=0, progress=lambda at: at.step == 5 and signal.raise_signal(signal.SIGINT))
    assert (fit.stop, fit.strategies) == ("interrupted", ("petz",))
    assert fit.cost == pytest.approx(oracle.cost(fit.model.task), abs=1e-12)
