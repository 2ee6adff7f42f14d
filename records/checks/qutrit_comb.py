"""The entanglement fidelity of a model of qutrit_transpose.toml or qutrit_inverse.toml on unseen gates, in plain NumPy.

Give the model, and then "transpose" or "inverse". It prints the mean over Haar-random gates, and its standard error.
"""

import sys

import numpy as np
from model_file import isometry, read


def haar_unitaries(count):
    rng = np.random.default_rng(2027)
    q, r = np.linalg.qr(rng.normal(size=(count, 3, 3)) + 1j * rng.normal(size=(count, 3, 3)))
    return q * np.sign(np.einsum("sii->si", r))[:, None]


def score(path, target, count=20_000):
    params, ops = read(path)
    first, *teeth = (isometry(ops[f"tooth{k}"]["matrix"]) for k in range(params["calls"] + 1))
    gates = haar_unitaries(count)
    # Row i is the image of |i⟩|0⟩, on the qutrit and then the memory.
    rows = first[:, :: params["memory"]].T.reshape(1, 3, 3, -1)
    for tooth in teeth:
        rows = ((gates[:, None] @ rows).reshape(3 * count, -1) @ tooth.T).reshape(count, 3, 3, -1)
    wanted = {"transpose": gates, "inverse": gates.conj()}[target].swapaxes(1, 2)
    fidelities = (np.abs(np.einsum("sai,siam->sm", wanted.conj(), rows)) ** 2).sum(1) / 9
    return fidelities.mean(), fidelities.std() / np.sqrt(count)


if __name__ == "__main__":
    print(*score(*sys.argv[1:3]))
