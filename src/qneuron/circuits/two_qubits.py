"""A two-qubit unitary as the fewest CNOTs, from Cartan's form (A ⊗ B) exp(i(a XX + b YY + c ZZ)) (C ⊗ D).

Nothing is snapped to a nearby special gate, so the result is exact at any distance from one.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qneuron.circuits.gate import TINY, matrix_of
from qneuron.circuits.multiplexor import Qubits, split_first
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.paulis import pauli

_MAGIC = np.array([[0, 1j, 1, 0], [1, 0, 0, 1j], [-1, 0, 0, 1j], [0, -1j, 1, 0]]) / math.sqrt(2)
"""The Bell states, with the phases that make every A ⊗ B real."""
_SIGNS = np.array([[-1, -1, 1, 1], [-1, 1, -1, 1], [-1, 1, 1, -1]])
"""The eigenvalues of XX, YY and ZZ on them."""
_YY, _ZZ = pauli("YY"), np.array([1, -1, -1, 1])
_PAIRS = np.triu_indices(4, 1)


class ElementaryGate(NamedTuple):
    """A unitary on one qubit or two, or with no matrix a CNOT."""

    qubits: Qubits
    matrix: Array | None = None


def two_qubits(matrix: Array, qubits: Qubits) -> list[ElementaryGate]:
    """At most three CNOTs, and single-qubit unitaries."""
    coordinates, basis = _cartan(matrix)
    before = _MAGIC @ basis.T @ dagger(_MAGIC)
    core = _core(*coordinates.tolist(), *qubits)
    after = matrix @ dagger(_product(core, qubits[0]) @ before)
    singles = qubits[:1], qubits[1:]
    return [
        *map(ElementaryGate, singles, split_first(before)),
        *core,
        *map(ElementaryGate, singles, split_first(after)),
    ]


def spare_phases(matrix: Array) -> Array:
    """The diagonal of the exp(iθ ZZ) that leaves two CNOTs' work in matrix · exp(iθ ZZ), or ones if no more is there.

    A unitary U of determinant 1 needs only two CNOTs when the trace of U YY Uᵀ YY is real.
    """
    diagonal = (_YY @ matrix.T @ _YY @ matrix).diagonal() / np.sqrt(np.linalg.det(matrix) + 0j)
    excess = diagonal.sum().imag
    return np.exp(0.5j * math.atan2(-excess, (_ZZ @ diagonal).real) * _ZZ * (abs(excess) > TINY))


def _cartan(matrix: Array) -> tuple[Array, Array]:
    """(a, b, c) with π/4 ≥ |a| ≥ |c| ≥ |b|, and the transpose of C ⊗ D in the magic basis."""
    magic = dagger(_MAGIC) @ matrix @ _MAGIC / (np.linalg.det(matrix) + 0j) ** 0.25
    square = magic.T @ magic
    basis = _real_eigenvectors(square)
    phases = np.angle((basis.T @ square @ basis).diagonal()) / 2
    phases[0] -= phases.sum()  # The square leaves each phase open by π, and their sum must be 0.
    coordinates = (_SIGNS @ phases / 4 + np.pi / 4) % (np.pi / 2) - np.pi / 4
    order = np.argsort(-np.abs(coordinates), kind="stable")[[0, 2, 1]]
    basis = basis[:, [0, *order + 1]]
    basis[:, 0] *= np.sign(np.linalg.det(basis))
    return coordinates[order], basis


def _real_eigenvectors(square: Array) -> Array:
    """Those of a symmetric unitary: of its real part, after a phase such that no two eigenvalues fall together."""
    angles = np.angle(np.linalg.eigvals(square))
    meetings = np.sort((angles[_PAIRS[0]] + angles[_PAIRS[1]]) / 2 % np.pi)
    gaps = np.append(meetings[1:], meetings[0] + np.pi) - meetings
    phase = meetings[gaps.argmax()] + gaps.max() / 2
    return np.linalg.eigh((square * np.exp(-1j * phase)).real)[1]


def _core(a: float, b: float, c: float, first: int, second: int) -> list[ElementaryGate]:
    """exp(i(a XX + b YY + c ZZ)), but for single-qubit gates at its end."""
    down, up = ElementaryGate((first, second)), ElementaryGate((second, first))

    def rotation(name: str, angle: float, qubit: int) -> ElementaryGate:
        return ElementaryGate((qubit,), matrix_of(name, angle))

    if abs(a) < TINY:
        return []
    if abs(c) < TINY and np.pi / 4 - abs(a) < TINY:
        return [ElementaryGate((first,), matrix_of("h")), down]
    if abs(b) < TINY:
        return [down, rotation("rx", -2 * a, first), rotation("rz", -2 * c, second), down]
    middle = [rotation("rz", np.pi / 2 - 2 * c, first), rotation("ry", np.pi / 2 - 2 * a, second), down]
    return [rotation("rz", np.pi / 2, second), up, *middle, rotation("ry", 2 * b - np.pi / 2, second), up]


def _product(factors: Sequence[ElementaryGate], first: int) -> Array:
    product = np.eye(4)
    for qubits, matrix in factors:
        if matrix is None:
            product = product[[0, 1, 3, 2] if qubits[0] == first else [0, 3, 2, 1]]
        else:
            product = (matrix @ product.reshape((2, 8) if qubits[0] == first else (2, 2, 4))).reshape(4, 4)
    return product
