"""qneuron beside TensorCircuit-NG and PennyLane, each in a process of its own."""

import json
import shutil
from pathlib import Path

import numpy as np
from scipy.stats import unitary_group

import qneuron as qn
from benchmarks.timing import header, python, row, seconds
from benchmarks.workloads import WORKLOADS
from qneuron.viz.summary import duration, facts

PEERS = {"tensorcircuit": "TensorCircuit-NG", "pennylane": "PennyLane"}
WAYS = ("tuned", "documented")


def compare(names, folder):
    """Print each workload's times, memory and ratios, after checking that all compute the same cost."""
    shutil.copytree(Path(__file__).parent / "tasks", folder, dirs_exist_ok=True)
    np.save(folder / "unitary.npy", unitary_group.rvs(16, random_state=0))
    header("workload", "measure", "qneuron", *(f"{peer} tuned (as documented)" for peer in PEERS.values()), "ratio")
    for name in names or WORKLOADS:
        workload = WORKLOADS[name]
        task = qn.load_task(folder / workload.task if workload.task.endswith(".toml") else workload.task)
        np.save(folder / f"{name}_inputs.npy", task.samples.inputs.kets)
        np.save(folder / f"{name}_targets.npy", task.samples.targets.kets)
        ours = json.loads(python("benchmarks.ours", name, folder=folder))
        peers = {
            (p, way): json.loads(python("benchmarks.peers", p, way, name, folder=folder)) for p in PEERS for way in WAYS
        }
        for peer, measured in peers.items():
            if abs(measured["cost"] - ours["cost"]) > 1e-10:
                raise SystemExit(f"{name}: {peer} has the cost {measured['cost']}, and qneuron {ours['cost']}")
        measure = "one step" if workload.stop_at is None else "to the goal, warm"
        _row(name, measure, ours["seconds"], {peer: found["seconds"] for peer, found in peers.items()}, duration)
        if name == "W1":
            _whole_processes(name, folder)
        if name == "W6":
            memory = {peer: found["megabytes"] for peer, found in peers.items()}
            _row(name, "peak memory", ours["megabytes"], memory, "{:,.0f} MB".format)
            peak = json.loads(python("benchmarks.peak", folder=folder))
            rate = facts(task)["work"] / ours["seconds"]
            row(
                name,
                "share of the matrix-product peak",
                f"{rate / peak:.0%} of {8 * peak / 1e9:.0f} GFLOPS",
                "",
                "",
                "",
            )


def _whole_processes(name, folder):
    workload = WORKLOADS[name]
    command = ["qneuron", "train", workload.task, "--stop-at", workload.stop_at, "-o", "model.qnn", "--seed"]
    ours = seconds(lambda seed: python(*command, seed, folder=folder), range(15))
    peers = {
        (peer, way): seconds(
            lambda seed, given=(peer, way): python("benchmarks.peers", *given, name, seed, folder=folder), range(5)
        )
        for peer in PEERS
        for way in WAYS
    }
    _row(name, "to the goal, whole process", ours, peers, duration)


def _row(name, measure, ours, peers, write):
    cells = (f"{write(peers[peer, 'tuned'])} ({write(peers[peer, 'documented'])})" for peer in PEERS)
    row(name, measure, write(ours), *cells, f"**{min(peers.values()) / ours:.1f}x**")
