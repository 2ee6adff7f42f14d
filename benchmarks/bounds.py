"""`bound` beside toqito, on programs that both have. The variable TOQITO_PYTHON names a Python that has toqito."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np
from scipy.stats import unitary_group

import qneuron as qn
from benchmarks.timing import header, row
from qneuron.viz.summary import duration


def game(questions, answers, rule):
    """Two players, whose answers a and b to the questions x and y win with the probability rule(a, b, x, y)."""
    wins = np.fromfunction(rule, (answers, answers, questions, questions), dtype=int).astype(float)
    losses = [np.diag(1 - each) for each in wins.reshape(answers**2, -1).T]
    ops = [qn.Unitary(["a", "b"]), qn.Switch(["x"], ["a"]), qn.Switch(["y"], ["b"])]
    network = qn.Network(["x", "y"], ["a", "b"], ops, {"x": questions, "y": questions, "a": answers, "b": answers})
    return qn.Task(network, qn.Data("basis"), qn.ObservableCost(losses)), {"program": "game", "wins": wins}


def i3322(a, b, x, y):
    """The success probability is 2/3 + I/27, for the value I of the inequality."""
    joint = np.array([[1, 1, 1], [1, 1, -1], [1, -1, 0]])[x, y] * (a + b == 0)
    return (2 + joint - (x == 0) * (a == 0) / 3 - (2 - y) * (b == 0) / 3) / 3


def random_states(count, dim):
    """Complex density matrices of rank two."""
    roots = unitary_group.rvs(2 * dim, count, random_state=0)[:, 0].reshape(count, dim, 2)
    return roots @ roots.conj().swapaxes(1, 2)


def guessing(network, rho, program):
    data = qn.Data({"array": rho}, [str(index) for index in range(len(rho))])
    return qn.Task(network, data, qn.FidelityCost()), {"program": program, "rho": rho}


def states(count, dim):
    return guessing(
        qn.Network(["a"], ["g"], [qn.Measure(["a"], "g")], {"a": dim, "g": count}), random_states(count, dim), "states"
    )


def local_states(count, dim):
    ops = [qn.Measure(["a"], "m"), qn.Measure(["m", "b"], "g")]
    network = qn.Network(["a", "b"], ["g"], ops, {"a": dim, "b": dim, "m": dim**2, "g": count})
    return guessing(network, random_states(count, dim**2), "local_states")


def channels(dim):
    kraus = unitary_group.rvs(2 * dim, 2, random_state=0)[:, :, :dim].reshape(2, 2, dim, dim)
    ops = [qn.Unitary(["a", "m"]), qn.Slot(["a"], name="E"), qn.Measure(["a", "m"], "g")]
    data = qn.Data(targets=["0", "1"], cases={"E": [{"op": "noise", "kraus": each} for each in kraus]})
    task = qn.Task(qn.Network([], ["g"], ops, {"a": dim, "m": dim}), data, qn.FidelityCost())
    return task, {"program": "channels", "kraus": kraus}


def cloning():
    kets = np.array([[1, 0], [0, 1], [0.5**0.5, 0.5**0.5], [0.5**0.5, -(0.5**0.5)]])
    data = qn.Data(["0", "1", "+", "-"], ["00", "11", "++", "--"])
    network = qn.Network(["a"], ["a", "b"], [qn.Channel(["a"], ["a", "b"])])
    return qn.Task(network, data, qn.FidelityCost()), {"program": "cloning", "kets": kets}


PROGRAMS = {
    "CHSH": lambda: game(2, 2, lambda a, b, x, y: a ^ b == x * y),
    "I3322": lambda: game(3, 2, i3322),
    "CGLMP, 3 outcomes": lambda: game(2, 3, lambda a, b, x, y: np.where(x == y, a + x <= b, b <= a)),
    "CHSH modulo 3": lambda: game(3, 3, lambda a, b, x, y: (a + b - x * y) % 3 == 0),
    "4 states, 8 levels": lambda: states(4, 8),
    "3 states of two qubits, PPT": lambda: local_states(3, 2),
    "3 states of two qutrits, PPT": lambda: local_states(3, 3),
    "2 qubit channels": lambda: channels(2),
    "2 qutrit channels": lambda: channels(3),
    "cloning BB84 states": cloning,
}


def bounds(names, folder):
    """Print each upper bound on the success probability, and the least processor time of up to three runs."""
    header("program", "method", "qneuron", "time", "toqito less qneuron", "time", "ratio")
    for name in names or PROGRAMS:
        task, arrays = PROGRAMS[name]()
        times = []
        while len(times) < 3 and sum(times) < 5:
            began = time.process_time()
            found = qn.bound(task)
            times.append(time.process_time() - began)
        if level := re.match(r"NPA level (\S+)", found.method):
            arrays["level"] = level[1]
        np.savez(folder / "program.npz", **arrays)
        row(name, found.method, f"{1 - found.bound:.9f}", duration(min(times)), *_toqito(folder, found, min(times)))


def _toqito(folder, found, ours):
    if "TOQITO_PYTHON" not in os.environ:
        return "not run", "", ""
    line = [os.environ["TOQITO_PYTHON"], "-m", "benchmarks.peers.toqito", folder / "program.npz"]
    printed = subprocess.run(line, cwd=Path(__file__).parent.parent, capture_output=True, text=True, check=True).stdout
    success, seconds = json.loads(printed).values()
    return f"{success - (1 - found.bound):.0e}", duration(seconds), f"{seconds / ours:.1f}x"
