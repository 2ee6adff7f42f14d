"""Programs written for one problem each, with gradients derived by hand and SciPy's L-BFGS. It prints their seconds.

Each operator on n qubits is a matrix, and noise acts on it one qubit at a time.
"""

import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # BLAS threads only slow these small matrices.

import numpy as np
from scipy.optimize import minimize


class Reached(Exception):
    pass


def transfer_matrix(kraus):
    return sum(np.kron(k, np.conj(k)) for k in np.array(kraus))


def depolarizing(p):
    return (1 - p) * np.eye(4) + p / 2 * np.outer([1, 0, 0, 1], [1, 0, 0, 1])


def damping(p):
    return transfer_matrix([[[1, 0], [0, (1 - p) ** 0.5]], [[0, p**0.5], [0, 0]]])


class Noise:
    """The same channel on each of n qubits, beside a reference qubit that comes first."""

    def __init__(self, transfer, qubits):
        self.transfer, self.qubits, self.dim = transfer, qubits, 2**qubits
        entries = np.arange(4 * self.dim**2).reshape([2] * (2 * qubits + 2))
        self.paired = entries.transpose(np.arange(2 * qubits + 2).reshape(2, -1).T.ravel()).ravel()
        self.unpaired = np.argsort(self.paired)

    def __call__(self, operator, adjoint=False):
        transfer, entries = self.transfer.T if adjoint else self.transfer, operator.ravel()[self.paired]
        for _ in range(self.qubits):
            entries = transfer @ entries.reshape(4, -1, 4).swapaxes(1, 2)
        return entries.ravel()[self.unpaired].reshape(operator.shape)

    def of_ket(self, ket):
        """The noisy state of a ket, and its partial trace over the reference."""
        state = self(np.outer(ket, ket.conj()))
        return state, state[: self.dim, : self.dim] + state[self.dim :, self.dim :]


def inverse_root(matrix):
    values, basis = np.linalg.eigh(matrix)
    return basis / np.sqrt(values.clip(1e-18)) @ basis.conj().T


def distill(noise, goal, rng):
    """Two filters of 2 × 2ⁿ entries. For one of them fixed, the fidelity is a ratio of quadratic forms in the other."""

    def log_infidelity(x):
        filters, gradients = x.view(complex).reshape(2, -1), []
        for mine, yours in (filters, filters[::-1]):
            state, marginal = noise.of_ket(yours)
            top, bottom = state @ mine / 2, (marginal @ mine.reshape(2, -1).T).T.ravel()
            success = np.vdot(mine, bottom).real
            fidelity = np.vdot(mine, top).real / success
            gradients.append(2 * (fidelity * bottom - top) / (success * (1 - fidelity)))
        if 1 - fidelity <= goal:
            raise Reached
        return np.log(1 - fidelity), np.concatenate(gradients).view(float)

    start, options = np.tile(rng.normal(size=4 * noise.dim), 2), {"ftol": 1e-9, "gtol": 1e-9, "maxcor": 30}
    minimize(log_infidelity, start, jac=True, method="L-BFGS-B", options=options | {"maxiter": 1500})


def protect(noise, goal, rng):
    """Train a code under the Petz recovery, and then find its best recovery by Reimpell and Werner's iteration."""
    dim = noise.dim

    def orthonormal(x):
        rows = x.view(complex).reshape(2, dim)
        whitening = inverse_root(rows @ rows.conj().T)
        return whitening @ rows, whitening

    def log_infidelity(x):
        words, whitening = orthonormal(x)
        state, marginal = noise.of_ket(words.ravel())
        values, basis = np.linalg.eigh(marginal)
        roots = np.sqrt(values.clip(1e-18))
        rho = basis.conj().T @ state.reshape(2, dim, 2, dim).swapaxes(1, 2) @ basis
        by_rho = rho / (2 * np.outer(roots, roots))
        error = 1 - np.vdot(rho, by_rho).real / 2
        rows = (rho / np.sqrt(roots)).transpose(2, 0, 1, 3).reshape(dim, -1)
        by_marginal = rows @ rows.conj().T / (2 * np.outer(roots, roots) * np.add.outer(roots, roots))
        by_rho[0, 0] -= by_marginal
        by_rho[1, 1] -= by_marginal
        by_state = (basis @ by_rho @ basis.conj().T).swapaxes(1, 2).reshape(state.shape)
        gradient = 2 * (noise(by_state, adjoint=True) @ words.ravel()).reshape(2, dim)
        gradient = whitening @ (gradient - gradient @ words.conj().T @ words)
        return np.log(error), (-gradient / error).ravel().view(float)

    options = {"maxiter": 400, "ftol": 1e-8}
    found = minimize(log_infidelity, rng.normal(size=4 * dim), jac=True, method="L-BFGS-B", options=options)
    state = pushed = noise.of_ket(orthonormal(found.x)[0].ravel())[0]
    fidelities = [-1.0, 0.0]
    while fidelities[-1] - fidelities[-2] > 1e-9 and len(fidelities) < 300:
        halves = pushed.reshape(2, dim, -1)
        kraus = (inverse_root(sum(half @ half.conj().T for half in halves)) @ halves).reshape(state.shape)
        pushed = state @ kraus
        fidelities.append(np.vdot(kraus, pushed).real / 4)
        if 2 / 3 * (1 - fidelities[-1]) <= goal:
            raise Reached


PROBLEMS = {
    "R1": (distill, depolarizing(0.4), 6),
    "R2": (distill, depolarizing(0.4), 7),
    "R3": (protect, depolarizing(0.15), 5),
    "R4": (protect, damping(0.1), 7),
}

if __name__ == "__main__":
    (solve, transfer, qubits), goal, seed = PROBLEMS[sys.argv[1]], float(sys.argv[2]), int(sys.argv[3])
    rng, began = np.random.default_rng(seed), time.perf_counter()
    try:
        noise = Noise(transfer, qubits)
        while True:
            solve(noise, goal, rng)
    except Reached:
        print(time.perf_counter() - began)
