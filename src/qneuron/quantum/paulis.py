"""Pauli strings, and the change of basis between matrices and Pauli coefficients."""

import itertools
import math
from functools import lru_cache, reduce

import numpy as np

from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array, read_only

LETTERS = "IXYZ"
PAULIS = read_only(np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]))


def check_string(string: str, wires: int) -> str:
    """`string` in capitals, once it has proved to be a Pauli string on that many wires."""
    if len(string) != wires or set(string.upper()) - set(LETTERS):
        raise QneuronError(f"{string!r:.60} is not a Pauli string here. Give one of I, X, Y, Z a wire: {wires} in all.")
    return string.upper()


def strings(qubits: int) -> list[str]:
    """Every Pauli string, in the order of `expectations`.

    >>> strings(2)[:5]
    ['II', 'IX', 'IY', 'IZ', 'XI']
    """
    return ["".join(letters) for letters in itertools.product(LETTERS, repeat=qubits)]


def pauli(string: str) -> Array:
    """The matrix of a Pauli string such as "XZ"."""
    return reduce(np.kron, (PAULIS[LETTERS.index(letter)] for letter in string.upper()))


def expectations(matrices: Array) -> Array:
    """Tr(P M) for every Pauli string P: shape (..., 2ⁿ, 2ⁿ) to (..., 4ⁿ), a few qubits at a time."""
    lead, dim = matrices.shape[:-2], matrices.shape[-1]
    values = matrices.reshape(-1, dim, dim)
    while dim > 1:
        part = min(dim, 8)
        dim //= part
        blocks = values.reshape(-1, part, dim, part, dim).transpose(0, 2, 4, 3, 1).reshape(-1, part**2)
        values = (blocks @ _table(part).T).reshape(-1, dim**2, part**2).swapaxes(1, 2)
    return values.reshape(*lead, -1)


def combination(coefficients: Array) -> Array:
    """Σ c_P P over every Pauli string P: shape (..., 4ⁿ) to (..., 2ⁿ, 2ⁿ)."""
    lead, left = coefficients.shape[:-1], coefficients.shape[-1]
    values, dim = coefficients, 1
    while left > 1:
        part = min(math.isqrt(left), 8)
        blocks = values.reshape(-1, part**2, dim**2).swapaxes(1, 2).reshape(-1, part**2) @ _table(part)
        values = blocks.reshape(-1, dim, dim, part, part).transpose(0, 3, 1, 4, 2)
        dim, left = dim * part, left // part**2
    return values.reshape(*lead, dim, dim)


@lru_cache
def _table(dim: int) -> Array:
    """One row for each Pauli string on a matrix of this dimension, flattened."""
    return np.array([pauli(string).ravel() for string in strings(dim.bit_length() - 1)])
