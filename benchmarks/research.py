"""Tasks of research size: how often default training reaches the best cost known, and how soon beside a specialist."""

import os
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import qneuron as qn
from benchmarks.timing import header, python, row
from qneuron.viz.summary import duration


class Hard(NamedTuple):
    task: str
    params: dict[str, float]
    best: float
    effort: float = 1

    def load(self):
        path = Path(__file__).parent / "tasks" / f"{self.task}.toml"
        return qn.load_task(path if path.exists() else self.task).with_params(**self.params)


HARD = {
    "code4_weak_damping": Hard("damping_channels", {"n": 4, "gamma": 0.001}, 6.68e-7),
    "code5_depolarizing": Hard("depolarizing_code", {"n": 5, "p": 0.15}, 0.065123),
    "code5_syndrome": Hard("syndrome_code", {}, 0.008616953125),
    "code7_damping": Hard("damping_channels", {"n": 7, "gamma": 0.1}, 0.00187),
    "code7_depolarizing": Hard("depolarizing_code", {"n": 7, "p": 0.05}, 0.008616953125),
    "distill_coin": Hard("distill_coin", {}, 0.1966911765),
    "swap_chain7": Hard("repeater", {"links": 7}, 0.2636418044),
    "swap_chain12": Hard("repeater", {"links": 12, "p": 0.05}, 0.3447299343),
    "werner6": Hard("distill_werner", {"n": 6}, 0.071582),
    "werner7": Hard("distill_werner", {"n": 7}, 0.054713),
    "werner8": Hard("distill_werner", {"n": 8}, 0.043552),
    "i3322": Hard("i3322", {}, -0.2502236, effort=10),
}
RACES = {
    "R1": HARD["werner6"],
    "R2": HARD["werner7"],
    "R3": HARD["code5_depolarizing"],
    "R4": HARD["code7_damping"],
    "R5": Hard("invert_unitary", {"calls": 4, "ancillas": 3}, 1e-7),
}
SEEDS = 10


def hard(names, folder):
    """Print how many seeds reach each best cost to a part in 10,000, when training is not told that cost."""
    header("task", "best cost known", "seeds that reach it", "lowest cost", "median time", "longest")
    for name in names or HARD:
        case = HARD[name]
        fits = [qn.train(case.load(), seed=seed, effort=case.effort) for seed in range(SEEDS)]
        reached = sum(fit.cost <= case.best + 1e-4 * abs(case.best) for fit in fits)
        times, lowest = [fit.seconds for fit in fits], min(fit.cost for fit in fits)
        row(name, case.best, f"{reached} of {SEEDS}", f"{lowest:.6g}", duration(median(times)), duration(max(times)))


def specialist(names, folder):
    """Print the median time to each best cost, planning included, beside a program written for that one problem.

    That of R5 uses QuAIRKit, and the variable QUAIRKIT_PYTHON names a Python that has it.
    """
    header("workload", "qneuron", "peer", "ratio")
    for name in names or RACES:
        peer, options, seeds = "specialist", {}, SEEDS
        if name == "R5":
            peer, options, seeds = "quairkit", {"interpreter": os.environ["QUAIRKIT_PYTHON"]}, 3
        ours = median(float(python("benchmarks.research", name, seed, folder=folder)) for seed in range(SEEDS))
        line = f"benchmarks.peers.{peer}", name, RACES[name].best
        theirs = median(float(python(*line, seed, folder=folder, **options)) for seed in range(seeds))
        row(name, duration(ours), duration(theirs), f"**{theirs / ours:.1f}x**")


if __name__ == "__main__":
    race = RACES[sys.argv[1]]
    for name in "distill", "damping_code":  # These import all that training needs.
        qn.train(name, seed=0, restarts=6, max_steps=2)
    task, began = race.load(), time.perf_counter()
    if qn.train(task, seed=int(sys.argv[2]), stop_at=race.best, effort=10).cost > race.best:
        raise SystemExit("the goal was not reached")
    print(time.perf_counter() - began)
