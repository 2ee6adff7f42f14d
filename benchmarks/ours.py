"""Measure qneuron on one task file, through its public API, and print JSON."""

import sys
import time

import numpy as np

import qneuron as qn
from benchmarks.timing import SEEDS, report, seconds
from benchmarks.workloads import WORKLOADS, start
from qneuron.quantum.paulis import strings


def step_seconds(task, steps=30, **settings):
    """The median time of a cost, its gradient and the update, in steps of L-BFGS."""
    marks = []
    settings |= {"optimizer": "lbfgs", "restarts": 1, "max_steps": steps, "seed": 0}
    qn.train(task, progress=lambda progress: marks.append((time.perf_counter(), progress.evaluations)), **settings)
    times, evaluations = np.diff(marks, axis=0).T  # A line search now and then takes a second cost.
    return float(np.median(times / evaluations))


def cost_at_the_peers_start(task, name):
    alphas, ops = iter(start(name, 0)), []
    for op in task.network.ops:
        if isinstance(op, qn.Unitary):
            op = op.replace(matrix={"alphas": dict(zip(strings(len(op.wires))[1:], alphas, strict=False))})
        ops.append(op)
    return qn.Model(task.replace(network=task.network.replace(ops=ops))).evaluate().cost


def main(name):
    workload = WORKLOADS[name]
    task = qn.load_task(workload.task)
    check = cost_at_the_peers_start(task, name)
    if workload.stop_at is None:
        return report(check, step_seconds(task))
    fresh = [qn.load_task(workload.task) for _ in SEEDS]  # So that every run has to plan.
    return report(check, seconds(lambda seed: qn.train(fresh[seed], seed=seed, stop_at=workload.stop_at), SEEDS))


if __name__ == "__main__":
    main(*sys.argv[1:])
