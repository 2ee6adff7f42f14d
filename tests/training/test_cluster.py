"""Starts on threads, processes and a real local Dask cluster give the model of a serial run."""

import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest
from distributed import Client, LocalCluster

import qneuron as qn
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
    for workers in (1, 3):
        cli("train", "damped_teleport", "--seed=5", "--workers", workers, "-o", f"{workers}.qnn")
    assert (tmp_path / "1.qnn").read_bytes() == (tmp_path / "3.qnn").read_bytes()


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
