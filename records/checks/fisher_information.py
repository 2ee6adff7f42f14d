"""The quantum Fisher information of a model of small_memory_metrology.toml at φ = 0, in plain NumPy."""

import sys

import numpy as np
from model_file import isometry, read


def through(kraus, pair):
    """A channel applied to a state and to its derivative."""
    isometry(kraus.reshape(-1, 4))
    return np.einsum("kai,sij,kbj->sab", kraus, pair, kraus.conj())


def score(path):
    params, ops = read(path)
    p, generator = params["p"], np.diag([0.5, 0.5, -0.5, -0.5])
    damping = np.kron([[[1, 0], [0, np.sqrt(1 - p)]], [[0, np.sqrt(p)], [0, 0]]], np.eye(2))
    ket = isometry(ops["probe"]["matrix"])[:, 0]
    rho, change = np.outer(ket, ket.conj()), np.zeros((4, 4))
    for use in range(1, params["uses"] + 1):
        if use > 1:
            rho, change = through(ops[f"control{use}"]["kraus"], [rho, change])
        rho, change = through(damping, [rho, change - 1j * (generator @ rho - rho @ generator)])
    values, vectors = np.linalg.eigh(rho)
    sums, rotated = values[:, None] + values, vectors.conj().T @ change @ vectors
    return (2 * np.abs(rotated[sums > 1e-10]) ** 2 / sums[sums > 1e-10]).sum()


if __name__ == "__main__":
    print(score(sys.argv[1]))
