"""One step of the convolutional network on matrix product states, beside the same network in quimb."""

import json

import numpy as np

import qneuron as qn
from benchmarks.ours import step_seconds
from benchmarks.timing import header, python, row
from qneuron.viz.summary import duration

SITES, SAMPLES, BOND = ("15", "45", "135"), 8, 8
BACKENDS = {"jax": "quimb with JAX", "torch": "quimb with PyTorch"}


def many_body(names, folder):
    """Print the times for each number of sites, after checking that all compute the same cost."""
    header("sites", "qneuron", *BACKENDS.values(), "ratio")
    for sites in map(int, names or SITES):
        task = _task(sites, folder)
        model = qn.train(task, seed=0, restarts=1, max_steps=2).model
        ops = [op for op in model.network.ops if op.name]
        np.savez(folder / "weights.npz", **{op.name: op.matrix for op in ops})
        gates = [[op.name, getattr(op, "controls", []), op.wires] for op in ops]
        (folder / "network.json").write_text(json.dumps({"gates": gates, "output": model.network.outputs[0]}))
        ours, cost = step_seconds(task, steps=10), model.evaluate().cost
        peers = [json.loads(python("benchmarks.peers.quimb", backend, folder=folder)) for backend in BACKENDS]
        if any(abs(peer["cost"] - cost) > 1e-10 for peer in peers):
            raise SystemExit(
                f"{sites} sites: quimb has the costs {[peer['cost'] for peer in peers]}, and qneuron {cost}"
            )
        times = [peer["seconds"] for peer in peers]
        row(sites, *map(duration, [ours, *times]), f"**{min(times) / ours:.1f}x**")


def _task(sites, folder):
    """Random real states in canonical form, labelled 0, 1, 0, 1, ... A step's time depends only on their shapes."""
    rng, arrays = np.random.default_rng(0), {}
    bonds = [min(BOND, 2 ** min(cut, sites - cut)) for cut in range(sites + 1)]
    for site in range(sites):
        columns = np.linalg.qr(rng.normal(size=(SAMPLES, 2 * bonds[site], bonds[site + 1])))[0]
        arrays[f"A{site}"] = columns.reshape(SAMPLES, bonds[site], 2, -1)
    np.savez(folder / "states.npz", **arrays)
    data = qn.Data({"file": folder / "states.npz", "layout": "mps"}, [str(sample % 2) for sample in range(SAMPLES)])
    return qn.Task(qn.qcnn(sites), data, qn.FidelityCost())
