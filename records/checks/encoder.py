"""Count a saved encoder's two-qubit gates, and check in plain NumPy that its code has distance 3."""

import itertools
import json
import sys
import zipfile

import numpy as np

X, Y, Z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
H, S = (X + Z) / np.sqrt(2), np.diag([1, 1j])
GATES = {"x": X, "y": Y, "z": Z, "h": H, "s": S, "sdg": S.conj(), "sx": H @ S @ H, "sxdg": H @ S.conj() @ H}
GATES |= {"cx": np.eye(4)[[0, 1, 3, 2]], "cz": np.diag([1, 1, 1, -1])}


def apply(matrix, axes, states):
    moved = np.moveaxis(states, axes, range(len(axes)))
    return np.moveaxis((matrix @ moved.reshape(len(matrix), -1)).reshape(moved.shape), range(len(axes)), axes)


def check(path):
    """The qubits n and k, the two-qubit gates, and how far single errors are from the Knill-Laflamme conditions."""
    network = json.loads(zipfile.ZipFile(path).read("document.json"))["task"]["network"]
    wires = [*network["inputs"], *(wire for wire in network["outputs"] if wire not in network["inputs"])]
    n, k = len(wires), len(network["inputs"])
    words = np.eye(2**n)[:, :: 2 ** (n - k)].reshape(*[2] * n, -1)
    for op in network["ops"]:
        words = apply(GATES[op["gate"]], [wires.index(wire) for wire in op["wires"]], words)
    hit = [words, *(apply(pauli, [qubit], words) for pauli, qubit in itertools.product((X, Y, Z), range(n)))]
    hit = np.reshape(hit, (len(hit), 2**n, 2**k))
    overlaps = np.einsum("axi,bxj->abij", hit.conj(), hit)
    violation = np.abs(overlaps - overlaps[..., :1, :1] * np.eye(2**k)).max()
    return n, k, sum(len(op["wires"]) == 2 for op in network["ops"]), violation


if __name__ == "__main__":
    print("[[{}, {}, 3]] in {} two-qubit gates; Knill-Laflamme conditions met to {:.0e}".format(*check(sys.argv[1])))
