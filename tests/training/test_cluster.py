"""Starts on threads, processes and a real local Dask cluster give the model of a serial run."""

import os
import signal
from concurrent.futures import CancelledError, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest
from distributed import Client, LocalCluster

import qneuron as qn
from qneuron.io.archive import write_archive
from qneuron.training import executors

SETTINGS = {"seed": 5, "restarts": 30}


@pytest.fixture(scope="module")
def task():
    return qn.load_task("damped_teleport")


@pytest.fixture(scope="module")
def serial(task):
    return qn.train(task, **SETTINGS).model


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(host="127.0.0.1", scheduler_port=0, **options) as cluster:
        yield cluster


def killer(processes):
    """A progress callback that kills the first of some processes once a few starts are done."""

    def progress(progress):
        while progress.start > 3 and processes:
            os.kill(processes[0], signal.SIGKILL)
            processes.clear()

    return progress


def test_threads_in_short_slices(task, serial, monkeypatch):
    monkeypatch.setattr(executors, "_SLICE", 0)
    with ThreadPoolExecutor(3) as threads:
        assert qn.train(task, executor=threads, **SETTINGS).model == serial


def test_the_model_file_is_the_same_whatever_the_number_of_workers(cli, tmp_path):
    for workers in (1, 2):
        cli("train", "damped_teleport", "--seed=5", "--restarts=10", "--workers", workers, "-o", f"{workers}.qnn")
    assert (tmp_path / "1.qnn").read_bytes() == (tmp_path / "2.qnn").read_bytes()


def test_a_broken_pool_is_finished_here(task, serial):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        processes = [pool.submit(os.getpid).result()]
        assert qn.train(task, executor=pool, progress=killer(processes), **SETTINGS).model == serial
    assert not processes


def test_a_dask_cluster_also_when_a_worker_is_killed(task, serial, cluster):
    assert qn.train(task, scheduler=cluster.scheduler_address, **SETTINGS).model == serial
    with Client(cluster) as client:
        processes = list(client.run(os.getpid).values())
    assert qn.train(task, scheduler=cluster.scheduler_address, progress=killer(processes), **SETTINGS).model == serial
    assert not processes


def test_an_executor_that_cancels_its_jobs_as_a_lost_scheduler_does_costs_no_model(task, serial):
    class Lost(Executor):
        def submit(self, *_):
            future = Future()
            future.set_exception(CancelledError())
            return future

    assert qn.train(task, executor=Lost(), **SETTINGS).model == serial


def test_only_the_caller_names_a_scheduler_or_a_models_workers(cli, tmp_path, monkeypatch, serial):
    monkeypatch.setattr(executors, "executor_for", pytest.fail)
    table = serial.to_table()
    table["task"]["train"], table["record"]["settings"]["workers"] = {"scheduler": "tcp://127.0.0.1:9"}, 64
    write_archive(tmp_path / "m.qnn", "model", 1, table)
    assert qn.load_model(tmp_path / "m.qnn") == serial
    (tmp_path / "t.toml").write_text(qn.examples()["teleport"] + '\n[train]\nscheduler = "tcp://127.0.0.1:9"\n')
    assert "cannot name a scheduler" in cli("train", "t.toml")
    cli("train", "m.qnn", "--restarts", 2)
