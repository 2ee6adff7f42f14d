"""Train a long qutrit comb on ever more random gates. With too few of them, a comb only memorises those.

python records/qutrit_combs.py inverse comb.qnn
"""

import sys
from pathlib import Path

import qneuron as qn

# The number of gates and of steps in each round.
ROUNDS = {
    "inverse": [(500, 500), (1200, 170), (2400, 110), (1200, 225), (1200, 250)],
    "transpose": [(200, 100), (400, 200), (400, 200), (600, 400), (1200, 200), (1200, 300), (1200, 300), (2400, 177)],
}

if __name__ == "__main__":
    target, output = sys.argv[1:]
    comb = qn.load_task(Path(__file__).parent / f"qutrit_{target}.toml")
    for draws, steps in ROUNDS[target]:
        task = comb.with_params(draws=draws)
        comb = qn.train(task, seed=0, restarts=1, max_steps=steps, precision="single", output=output).model
        print("on unseen gates:", comb.evaluate(cases={"U": {"random": 500, "seed": 7}}).fidelity, flush=True)
