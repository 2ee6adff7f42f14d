"""The convolutional network in quimb: its cost and gradient, by JAX (compiled) or by PyTorch.

It is tuned as an expert would: a measured wire is one hyperindex, an ancilla is sliced away, the samples are one batch,
and cotengra searches for the contraction order beforehand. Neither that search nor the compilation is timed.
"""

import itertools
import json
import sys
from pathlib import Path

import autoray
import cotengra
import numpy as np
import quimb.tensor as qtn

from benchmarks.timing import report, seconds

NETWORK = json.loads(Path("network.json").read_text())
STATES = [array.astype(complex) for array in np.load("states.npz").values()]
WEIGHTS = dict(np.load("weights.npz"))
LABELS = np.eye(2, dtype=complex)[np.arange(len(STATES[0])) % 2]


def network(weights, states, labels):
    """The probability of each sample's label, summed over the samples."""
    fresh = (f"i{number}" for number in itertools.count())
    now = {f"q{site}": next(fresh) for site in range(len(states))}
    kets = [
        qtn.Tensor(array, ("sample", f"b{site}", now[f"q{site}"], f"b{site + 1}")) for site, array in enumerate(states)
    ]
    for name, controls, wires in NETWORK["gates"]:
        array = weights[name].reshape([2] * (len(controls) + 2 * len(wires)))
        before = [now[wire] for wire in wires if wire in now]
        now |= {wire: next(fresh) for wire in wires}
        indices = [now[wire] for wire in (*controls, *wires)] + before
        kets.append(qtn.Tensor(array if len(before) == len(wires) else array[..., 0], indices))
    shared = {"sample", *now.values()}
    bras = [ket.H.reindex({index: f"{index}*" for index in ket.inds if index not in shared}) for ket in kets]
    return qtn.TensorNetwork([*kets, *bras, qtn.Tensor(labels, ("sample", now[NETWORK["output"]]))]).squeeze()


def main(backend):
    search = cotengra.HyperOptimizer(minimize="combo", max_time=20, reconf_opts={}, parallel=False)
    tree = network(WEIGHTS, STATES, LABELS).contraction_tree(search, output_inds=())
    if backend == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
    states, labels = (
        [autoray.do("asarray", array, like=backend) for array in STATES],
        autoray.do("asarray", LABELS, like=backend),
    )
    weights = {name: autoray.do("asarray", array, like=backend) for name, array in WEIGHTS.items()}

    def cost(weights, states):
        return 1 - network(weights, states, labels).contract(all, optimize=tree, output_inds=()).real / len(labels)

    if backend == "jax":
        compiled = jax.jit(jax.value_and_grad(cost))

        def step(_):
            return float(jax.block_until_ready(compiled(weights, states))[0])
    else:

        def step(_):
            value = cost({name: array.detach().requires_grad_() for name, array in weights.items()}, states)
            value.backward()
            return value.item()

    report(step(None), seconds(step, range(15)))


main(sys.argv[1])
