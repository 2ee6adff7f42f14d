"""Networks to turn into circuits, and a check on counts."""

import numpy as np
import oracle
from random_tasks import KINDS, kets, random_network, with_random_values

import qneuron as qn


def random_case(seed, kinds=KINDS, depth=2):
    """A random model on qubits, and an entangled input of which it keeps some runs."""
    rng = np.random.default_rng(seed)
    while True:
        try:
            network = random_network(rng, kinds, qutrits=False)
        except qn.QneuronError:  # It drew a wire that is only ever a control.
            continue
        ops = [op.replace(depth=min(op.depth, depth)) if op.kind == "rus" else op for op in network.ops]
        network = with_random_values(network.replace(ops=ops), rng)
        ket = kets(rng, 1, 2 ** len(network.inputs))[0]
        if oracle.run(network, ket)[1] > 0.05:
            return qn.Model(network), ket


def engine(model, ket):
    """The engine's output for one input."""
    return model.run(given(model, ket))


def given(model, ket):
    return {"array": ket[None]} if model.network.inputs else None


def hopfield_letters(depth):
    """A memory of the letters C and Y on a 3 x 3 grid, in which the cells of the top row are updated in turn."""
    spins = 2 * np.array([list(map(int, letter)) for letter in ("111100111", "101010010")]) - 1
    couplings = spins.T @ spins - 2 * np.eye(9)
    inputs = [f"cell{number}" for number in range(9)]
    cells, ops = list(inputs), []
    for cell, row in enumerate(couplings[:3]):
        gamma = np.pi / (4 * np.abs(row).sum())
        ops.append(qn.RUS([*cells, f"new{cell}"], depth, 2 * gamma * row, np.pi / 4 - gamma * row.sum()))
        cells[cell] = f"new{cell}"
    return qn.Network(inputs, cells, ops)


def assert_drawn_from(counts, chances, shots):
    """Each count is within four and a half standard deviations, and one shot, of its chance."""
    assert np.all(np.abs(counts - shots * chances) <= 4.5 * np.sqrt(shots * np.abs(chances * (1 - chances))) + 1)
