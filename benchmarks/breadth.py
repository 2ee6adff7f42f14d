"""Every verb, through the API and the command, on shapes of task that nothing was tuned to."""

import time
import warnings

import numpy as np

import qneuron as qn
from benchmarks.timing import header, python, row
from qneuron.viz.summary import duration

SETTINGS = {"seed": 0, "restarts": 1, "max_steps": 100}


def noisy(network, p):
    return network.replace(ops=[step for op in network.ops for step in (op, qn.Noise(op.wires, "depolarize", p))])


def mixed_states(count, side):
    roots = np.random.default_rng(0).normal(size=(count, side, side, 2)) @ [1, 1j]
    rho = roots @ roots.conj().swapaxes(1, 2)
    return rho / np.einsum("sii->s", rho)[:, None, None]


def task(network, inputs, targets=None, cost=None, **settings):
    return qn.Task(network, qn.Data(inputs, targets), cost or qn.FidelityCost(), qn.Settings(**SETTINGS | settings))


SHAPES = {
    "layers 2-3-2": lambda: task(qn.layers([2, 3, 2]), {"random": 12}, {"gate": "iswap"}),
    "layers 5-3-5": lambda: task(qn.layers([5, 3, 5]), {"random": 6}),
    "7 qubits, noise after every gate": lambda: task(noisy(qn.bricks(7, 5), 0.01), {"random": 4}),
    "5 qutrits": lambda: task(qn.bricks(5, 4, dims={f"q{n}": 3 for n in range(5)}), {"random": 4}),
    "200 mixed states, 3-2-3": lambda: task(qn.layers([3, 2, 3]), mixed_states(200, 8)),
    "100,000 samples, 3-1-3": lambda: task(qn.layers([3, 1, 3]), {"random": 100_000}),
    "500 starts, 2-1-2": lambda: task(
        qn.layers([2, 1, 2]), {"random": 9}, restarts=500, optimizer="adam", max_steps=20
    ),
    "200 qubits, local cost": lambda: task(qn.bricks(200, 2), "+" * 200, "0" * 200, qn.FidelityCost(local=True)),
    "15 qubits, 9 layers": lambda: task(qn.bricks(15, 9), {"random": 2}, {"random": 2}),
    "rus 6-5-2": lambda: task(qn.layers([6, 5, 2], {"op": "rus"}), "basis", [f"{n % 3:02b}" for n in range(64)]),
}

# Each verb's call, and its arguments on the command line.
VERBS = {
    "run": (lambda model: model.run().marginals, ["--marginals", "-o", "out.npz"]),
    "evaluate": (lambda model: model.evaluate(), []),
    "show": (lambda model: qn.describe(model), []),
    "bound": (lambda model: qn.bound(model.task), []),
    "explain": (lambda model: qn.explain(model), []),
    "simplify": (lambda model: qn.simplify(model, seed=0), ["--seed", 0, "-o", "simple.qnn"]),
    "export": (lambda model: qn.to_qasm(model), ["--to", "qasm3", "-o", "out.qasm"]),
    "report": (lambda model: qn.report(model), ["-o", "out.html"]),
}


def breadth(names, folder):
    """Print each verb's time as "API / command". Training is 100 steps from one start; * marks a refusal."""
    warnings.simplefilter("ignore")
    header("shape", "train", *VERBS)
    for name in names or SHAPES:
        qn.train(SHAPES[name](), max_steps=0, restarts=1, output=folder / "start.qnn")
        cells = [
            _both(qn.train, qn.load_model(folder / "start.qnn"), ["train", "start.qnn", "-o", "model.qnn"], folder)
        ]
        for verb, (call, arguments) in VERBS.items():
            cells.append(_both(call, qn.load_model(folder / "model.qnn"), [verb, "model.qnn", *arguments], folder))
        row(name, *cells)


def _both(call, model, arguments, folder):
    began, refused = time.perf_counter(), False
    try:
        call(model)
    except qn.QneuronError:
        refused = True
    middle = time.perf_counter()
    python("qneuron", *arguments, folder=folder, code=2 * refused)
    return f"{duration(middle - began)} / {duration(time.perf_counter() - middle)}{'*' * refused}"
