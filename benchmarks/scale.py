"""Large jobs: the scale goals on the CPU, and the GPU goals where there is a card."""

import json
import sys

import numpy as np

import qneuron as qn
from benchmarks.ours import step_seconds
from benchmarks.timing import header, python, report, row, seconds
from qneuron.viz.summary import duration

RUS = {"op": "rus", "depth": 2}


def bits(rows, wires):
    return {"array": np.random.default_rng(wires).integers(0, 2, (rows, wires)), "layout": "bits"}


def task(network, inputs, targets=None, cost=None):
    return qn.Task(network, qn.Data(inputs, targets), cost or qn.FidelityCost())


def dense(qubits, pairs):
    return task(qn.bricks(qubits, 12), {"random": pairs}, {"random": pairs})


STEPS = {
    "64-10-1 rus net, 1,800 rows": lambda: task(qn.layers([64, 10, 1], RUS), bits(1800, 64), bits(1800, 1)),
    "64-10-10 rus net, 1,800 rows": lambda: task(qn.layers([64, 10, 10], RUS), bits(1800, 64), bits(1800, 10)),
    **{f"width 4, {n} layers": lambda n=n: task(qn.layers([4] * (n + 1)), {"random": 16}) for n in (10, 100)},
    **{
        f"3-1-3, log loss, {n:,} samples": lambda n=n: task(qn.layers([3, 1, 3]), {"random": n}, cost=qn.LogLossCost())
        for n in (10**4, 10**5, 10**6)
    },
    **{f"6 qubits, {n:,} ops": lambda n=n: task(qn.bricks(6, 2 * n // 5), {"random": 4}) for n in (500, 5000)},
    "layers 7-7-7-7": lambda: task(qn.layers([7] * 4), {"random": 16}),
    "W6 at 22 qubits": lambda: dense(22, 4),
    "W6 at 26 qubits, one pair": lambda: dense(26, 1),
}
ON_THE_GPU = list(STEPS)[-3:]


def scale(names, folder):
    """Print the time of a step and the peak memory of each large job, and two whole jobs."""
    header("job", "time", "peak memory")
    for name in names or STEPS:
        found = json.loads(python("benchmarks.scale", name, "cpu", folder=folder))
        row(name, f"{duration(found['seconds'])} a step", f"{found['megabytes']:,.0f} MB")
    if not names:
        parity = seconds(lambda seed: python("qneuron", "train", "parity", "--seed", seed, folder=folder), range(9))
        row("8-8-1 parity, whole process", duration(parity), "")
        row("32 x 32 Hopfield memory, 3 sweeps, 1,000 runs", duration(seconds(_recall, range(3))), "")


def gpu(names, folder):
    """Print the time of a step on the card beside that on the CPU."""
    header("job", "GPU", "CPU", "ratio")
    for name in names or ON_THE_GPU:
        card, host = (
            json.loads(python("benchmarks.scale", name, on, folder=folder))["seconds"] for on in ("gpu", "cpu")
        )
        row(name, duration(card), duration(host), f"{host / card:.0f}x")


def _recall(seed):
    rng = np.random.default_rng(seed)
    patterns = rng.integers(0, 2, (10, 32, 32))
    cue = np.where(rng.random((32, 32)) < 0.3, "+", patterns[0].astype(str))
    return qn.Hopfield(list(patterns)).recall("/".join(map("".join, cue)), sweeps=3, runs=1000, seed=seed).recalled


if __name__ == "__main__":
    name, device = sys.argv[1:]
    report(None, step_seconds(STEPS[name](), 3 if name in ON_THE_GPU else 20, device=device))
