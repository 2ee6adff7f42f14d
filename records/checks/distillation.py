"""Rescore a protocol of one filter for each party on Werner pairs, by a sum over every Pauli error of every pair.

    python distillation.py MODEL [--translates]

The target is (|0...0⟩ + |1...1⟩)/√2. With --translates, two parties measure all Pauli translates of their filters.
"""

import functools
import itertools
import sys

import numpy as np
from model_file import read_task

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def protocol(path):
    """The pairs as (wires, fidelity), and the filters as (wires, matrix)."""
    ops = read_task(path)["network"]["ops"]
    pairs = [(op["wires"], op["state"]["werner"]) for op in ops if op["op"] == "prepare"]
    filters = [(op["wires"], *op["kraus"]) for op in ops if op["op"] == "filter"]
    if len(pairs) + len(filters) < len(ops) or max(np.linalg.norm(matrix, 2) for _, matrix in filters) > 1 + 1e-10:
        raise ValueError("this is not a protocol of filters")
    return pairs, filters


def score(pairs, filters):
    """The probability of success, and that times the fidelity."""
    labels, amplitudes = [], np.ones(())
    for party, (wires, matrix) in enumerate(filters):
        labels, amplitudes = (
            [*labels, party, *wires],
            np.multiply.outer(amplitudes, matrix.reshape(2, *[2] * len(wires))),
        )
    for wires, fidelity in pairs:  # Each pair is (σ ⊗ I)|Φ+⟩, with the probability F for σ = I and (1 − F)/3 otherwise.
        errors = np.sqrt([fidelity / 2, *[(1 - fidelity) / 6] * 3])[:, None, None] * PAULIS
        amplitudes = np.tensordot(amplitudes, errors, ([labels.index(wire) for wire in wires], [1, 2]))
        labels = [*(label for label in labels if label not in wires), "error"]
    outputs = amplitudes.reshape(2 ** len(filters), -1)
    return np.array([np.linalg.norm(outputs) ** 2, np.linalg.norm(outputs[0] + outputs[-1]) ** 2 / 2])


def score_of_translates(pairs, filters):
    """For each Pauli string P, Alice has the outcome K P/√c. She sends P, and Bob applies P* and then his filter."""
    (alice_wires, alice), (bob_wires, bob) = filters
    alice = alice / (np.linalg.norm(alice) * np.sqrt(alice.shape[1]))
    effects, total = 0, 0
    for factors in itertools.product(PAULIS, repeat=len(pairs)):
        string = functools.reduce(np.kron, factors)
        outcome = alice @ string
        effects += outcome.conj().T @ outcome
        total += score(pairs, [(alice_wires, outcome), (bob_wires, bob @ string.conj())])
    if not np.allclose(effects, np.eye(len(effects)), atol=1e-10):
        raise ValueError("the translates are not a measurement")
    return total


if __name__ == "__main__":
    success, overlap = (score_of_translates if "--translates" in sys.argv else score)(*protocol(sys.argv[1]))
    print(f"fidelity {overlap / success:.9f} success {success:.6g}")
