"""Random Clifford gates, applied to the columns of a matrix on qubits."""

import math

import numpy as np

from qneuron.quantum.linalg import Array

_HADAMARD = np.array([[1, 1], [1, -1]]) / math.sqrt(2)
_ONE_QUBIT = [
    np.linalg.matrix_power(np.diag([1, 1j]) @ _HADAMARD, turns) @ flip
    for turns in range(3)
    for flip in (np.eye(2), _HADAMARD)
]
"""One gate for each permutation of the axes X, Y and Z."""


def random_clifford(matrix: Array, rng: np.random.Generator) -> Array:
    """C · matrix, for a Clifford circuit C that is deep enough to be near uniform up to Paulis."""
    qubits = len(matrix).bit_length() - 1
    for _ in range(2 * qubits**2 + rng.integers(2)):
        matrix = random_gate(matrix, rng)
    return matrix


def random_gate(matrix: Array, rng: np.random.Generator) -> Array:
    """G · matrix, where G is a CNOT on two random qubits between random single-qubit Clifford gates."""
    qubits, rows = len(matrix).bit_length() - 1, np.arange(len(matrix))
    pair = rng.permutation(qubits)[:2]

    def local(matrix: Array) -> Array:
        for qubit in pair:
            matrix = (_ONE_QUBIT[rng.integers(6)] @ matrix.reshape(len(rows) >> qubit + 1, 2, -1)).reshape(matrix.shape)
        return matrix

    return local(local(matrix)[rows ^ (rows >> pair[0] & 1) << pair[1]] if qubits > 1 else matrix)
