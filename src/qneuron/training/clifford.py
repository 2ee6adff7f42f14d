"""Random Clifford gates, applied to the columns of a matrix on qubits, and a search that steps by them."""

import math
from collections.abc import Callable

import numpy as np

from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array

_HADAMARD = np.array([[1, 1], [1, -1]]) / math.sqrt(2)
_ONE_QUBIT = [
    np.linalg.matrix_power(np.diag([1, 1j]) @ _HADAMARD, power) @ flip
    for power in range(3)
    for flip in (np.eye(2), _HADAMARD)
]
"""One gate for each permutation of the axes X, Y and Z."""


_TEMPERATURE = 0.03  # The relative rise in the cost that is typically accepted.


class CliffordWalk(Optimizer):
    """A Metropolis walk over Clifford matrices. `point` is the best that it has met, and it takes no gradient.

    `placed` gives the point for a matrix.
    """

    def __init__(self, matrix: Array, placed: Callable[[Array], Array], rng: np.random.Generator) -> None:
        self.matrix, self._placed, self.rng = matrix, placed, rng

    def restart(self, point: Array) -> None:
        self.point, (self.cost, self.feasible) = point, self.problem.judge(point)
        self.height = self.cost if self.feasible else math.inf
        """The cost of `matrix`, where the walk is."""

    def step(self) -> bool:
        matrix, self.evaluations = random_gate(self.matrix, self.rng), self.evaluations + 1
        cost, feasible = self.problem.judge(point := self._placed(matrix))
        allowed = _TEMPERATURE * self.rng.exponential() * self.problem.excess(self.height)
        if self.height == math.inf or (feasible and cost <= self.height + allowed):
            self.matrix, self.height = matrix, cost if feasible else math.inf
        if feasible and (cost < self.cost or not self.feasible):
            self.point, self.cost, self.feasible = point, cost, True
        return True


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
