"""How often "agreed" is false: generated tasks, each trained by default and then with many times the starts."""

import itertools
import os

import numpy as np

import qneuron as qn
from benchmarks.timing import header, row

TASKS, LONGER = 40, int(os.environ.get("LONGER", 20))
"""How many tasks of each family are to end in agreement, and the factor on the starts of the longer search."""


def _gaussian(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def _noise(rng, wires):
    """A random channel of Kraus rank two or three, near the identity."""
    dim = 2 ** len(wires)
    stacked = rng.uniform(0.1, 0.3) * _gaussian(rng, rng.integers(2, 4) * dim, dim) / len(wires)
    stacked[:dim] += np.eye(dim)
    return qn.Noise(wires, kraus=np.linalg.qr(stacked)[0].reshape(-1, dim, dim))


def code(rng):
    wires = ["a", "b"]
    ops = [qn.Channel(["q"], wires), *(_noise(rng, [wire]) for wire in wires), qn.Channel(wires, ["q"])]
    return qn.Task(qn.Network(["q"], ["q"], ops), qn.Data("axis"), qn.FidelityCost())


def teleportation(rng):
    ops = [qn.Prepare(["a", "b"], "phi+"), _noise(rng, ["a", "b"]), qn.Unitary(["q", "a"]), qn.Dephase(["q", "a"])]
    network = qn.Network(["q"], ["b"], [*ops, qn.Switch(["q", "a"], ["b"])])
    return qn.Task(network, qn.Data("axis"), qn.FidelityCost())


def distillation(rng):
    ops = [op for pair in (["a", "b"], ["c", "d"]) for op in (qn.Prepare(pair, "phi+"), _noise(rng, pair))]
    ops += [qn.Unitary(["a", "c"]), qn.Unitary(["b", "d"]), qn.Postselect(["c", "d"], ["00", "11"])]
    return qn.Task(qn.Network([], ["a", "b"], ops), qn.Data(targets="phi+"), qn.FidelityCost())


def bell_inequality(rng):
    ops = [qn.Unitary(["a", "b"]), qn.Switch(["x"], ["a"]), qn.Switch(["y"], ["b"])]
    payoffs = [{string: float(rng.integers(-2, 3)) for string in ("ZI", "IZ")} | {"ZZ": rng.normal()} for _ in range(9)]
    network = qn.Network(["x", "y"], ["a", "b"], ops, dims={"x": 3, "y": 3})
    return qn.Task(network, qn.Data("basis"), qn.ObservableCost(payoffs))


def spin_glass(rng):
    """The best state of two entangled pairs and a free spin, for random couplings between all five."""
    wires, table = list("abcde"), {}
    for (first, second), axis in itertools.product(itertools.combinations(range(5), 2), "XYZ"):
        table["".join(axis if site in (first, second) else "I" for site in range(5))] = rng.normal()
    ops = [qn.Unitary(wires[:2]), qn.Unitary(wires[2:4]), qn.Unitary(wires[4:])]
    return qn.Task(qn.Network([], wires, ops), cost=qn.ObservableCost(table))


def access_code(rng):
    """Four bits in one qubit, with unequal weights on the strings and on the questions."""
    ops = [qn.Switch(["x"], ["q"]), qn.Switch(["y"], ["q"])]
    payoffs = [{"Z": rng.exponential() * (2 * (x >> y & 1) - 1)} for x in range(16) for y in range(4)]
    network = qn.Network(["x", "y"], ["q"], ops, dims={"x": 16, "y": 4})
    return qn.Task(network, qn.Data("basis"), qn.ObservableCost(payoffs))


FAMILIES = {
    each.__name__: each for each in (code, teleportation, distillation, bell_inequality, spin_glass, access_code)
}


def agreement(names, folder):
    """Print, for each family, how many agreed results a longer search beats by a part in 10,000."""
    header("family", "tasks", "agreed", "of those, with several minima", "beaten")
    for name in names or FAMILIES:
        tasks = agreed = several = beaten = 0
        while agreed < TASKS and tasks < 3 * TASKS:
            task, tasks = FAMILIES[name](np.random.default_rng(tasks)), tasks + 1
            if (fit := qn.train(task, seed=0)).stop == "agreed":
                goal = fit.cost - 1e-4 * abs(fit.cost)
                longer = qn.train(task, seed=1, restarts=LONGER * fit.starts, stop_at=goal)
                agreed, several = agreed + 1, several + (longer.next_best is not None)
                beaten += longer.cost <= goal
        row(name, tasks, agreed, several, beaten)
