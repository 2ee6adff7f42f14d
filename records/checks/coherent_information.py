"""The coherent information per use, in bits, of a model of qubit_capacity.toml or dephrasure.toml, in plain NumPy."""

import sys

import numpy as np
from model_file import isometry, read

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def damping_then_pauli(gamma, N, px, py, pz):
    kept, lost = np.sqrt(1 - gamma), np.sqrt(gamma)
    down, up = (
        np.array([[[1, 0], [0, kept]], [[0, lost], [0, 0]]]),
        np.array([[[kept, 0], [0, 1]], [[0, 0], [lost, 0]]]),
    )
    damping = [*(np.sqrt(1 - N) * down), *(np.sqrt(N) * up)]
    errors = zip((1 - px - py - pz, px, py, pz), PAULIS, strict=True)
    return np.array([np.sqrt(p) * pauli @ each for p, pauli in errors for each in damping])


def dephrasure(p, q):
    kept = [np.sqrt((1 - q) * weight) * np.eye(3, 2) @ PAULIS[index] for weight, index in ((1 - p, 0), (p, 3))]
    return np.array(kept + [np.sqrt(q) * np.outer([0, 0, 1], bra) for bra in np.eye(2)])


def entropy(rho):
    values = np.linalg.eigvalsh(rho)
    values = values[values > 0]
    return -values @ np.log2(values)


def score(path):
    params, ops = read(path)
    uses, reference = params.pop("n"), params.pop("R")
    kraus = dephrasure(**params) if "q" in params else damping_then_pauli(**params)
    isometry(kraus.reshape(-1, 2))
    ket, out = isometry(ops["code"]["matrix"])[:, 0], kraus.shape[1]
    rho = np.outer(ket, ket.conj())
    for done in range(uses):
        shape = reference * out**done, 2, 2 ** (uses - done - 1)
        rho = np.einsum("kai,xiyujv,kbj->xayubv", kraus, rho.reshape(shape * 2), kraus.conj(), optimize=True)
    rho = rho.reshape((reference, out**uses) * 2)
    return (entropy(np.einsum("rarb->ab", rho)) - entropy(rho.reshape(reference * out**uses, -1))) / uses


if __name__ == "__main__":
    print(score(sys.argv[1]))
