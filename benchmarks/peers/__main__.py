"""Measure one peer on one workload, in a folder that holds the workload's states, and print JSON."""

import importlib
import os
import sys

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # BLAS threads only slow these small matrices.

import jax
import numpy as np
from scipy.optimize import minimize

from benchmarks.peers.costs import cost_function
from benchmarks.timing import SEEDS, report, seconds
from benchmarks.workloads import WORKLOADS, start


class Solved(Exception):
    pass


def solve(step, name, seed):
    """Train to the workload's goal with the quickest of SciPy's optimisers for it, from as many starts as it takes."""

    def watched(alphas):
        cost, gradient = step(alphas)
        if cost < WORKLOADS[name].stop_at:
            raise Solved
        return cost, gradient

    method, options = ("L-BFGS-B", {"ftol": 1e-15, "maxcor": 30}) if name == "W5" else ("BFGS", {})
    try:
        for attempt in range(100):
            minimize(watched, start(name, [seed, attempt]), jac=True, method=method, options={"gtol": 1e-10} | options)
    except Solved:
        return
    raise SystemExit(f"{name} was not solved")


def main(peer, way, name, once=None):
    jax.config.update("jax_enable_x64", True)
    library = importlib.import_module(f"benchmarks.peers.{peer}")
    if way == "tuned":
        library.tune(name)
    cost = cost_function(library, way == "tuned", name, np.load(f"{name}_inputs.npy"), np.load(f"{name}_targets.npy"))
    both = jax.jit(jax.value_and_grad(cost))

    def step(alphas):
        value, gradient = both(alphas)
        return float(value), np.array(gradient)

    if once is not None:
        return solve(step, name, int(once))
    first = start(name, 0)
    check = step(first)[0]
    if WORKLOADS[name].stop_at is None:
        return report(check, seconds(lambda _: step(first), range(30)))
    return report(check, seconds(lambda seed: solve(step, name, seed), SEEDS))


main(*sys.argv[1:])
