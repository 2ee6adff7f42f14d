"""Unitaries as U = exp(i Σ α_P P), the form in which Wan et al. train them (their Eq. 4)."""

import math
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from msgspec import Meta

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.quantum import paulis
from qneuron.quantum.linalg import Array, dagger
from qneuron.spec import checked


def from_alphas(alphas: Mapping[str, float]) -> Array:
    """exp(i Σ α_P P), from the α of some Pauli strings; the rest are zero.

    >>> from_alphas({"X": np.pi / 2}).imag.round(12) + 0
    array([[0., 1.],
           [1., 0.]])
    """
    alphas = checked("alphas", alphas, dict[str, Annotated[float, Meta(gt=-1e100, lt=1e100)]])
    qubits = len(next(iter(alphas), ""))
    if not qubits:
        raise QneuronError("alphas names no Pauli string. Give at least one, as in { XI = 0.2 }.")
    limits.require_at_most(2**qubits, limits.MATRIX_DIM, "rows in one op's matrix", "Use fewer qubits.")
    coefficients = np.zeros((4,) * qubits)
    for string, alpha in alphas.items():
        coefficients[tuple(map(paulis.LETTERS.index, paulis.check_string(string, qubits)))] += alpha
    return Exponential(coefficients.ravel()).unitary


def to_alphas(unitary: Array) -> dict[str, float]:
    """The α of every Pauli string, for the generator whose eigenvalues lie in (−π, π].

    >>> {string: round(alpha / np.pi, 12) for string, alpha in to_alphas(np.diag([1, -1])).items() if alpha}
    {'I': 0.5, 'Z': -0.5}
    """
    dim = len(unitary)
    if np.shape(unitary) != (dim, dim) or dim & dim - 1:
        raise QneuronError(f"Pauli coefficients are for a unitary on qubits, and this has shape {np.shape(unitary)}.")
    return dict(zip(paulis.strings(dim.bit_length() - 1), logarithm(unitary).tolist(), strict=True))


def logarithm(unitary: Array) -> Array:
    """The d² coefficients of one unitary's generator."""
    from scipy.linalg import schur  # Its vectors stay orthogonal where eigenvalues coincide; those of `eig` do not.

    triangle, vectors = schur(unitary, output="complex")
    phases = np.angle(np.diag(triangle))
    phases[phases < -np.pi + 1e-12] += 2 * np.pi  # Rounding must not choose the sign of the phase of −1.
    return _components((vectors * phases) @ dagger(vectors)) / len(unitary)


class Exponential:
    """The unitaries of coefficients (..., d²), and the way back for a gradient."""

    def __init__(self, coefficients: Array) -> None:
        self._values, self._vectors = np.linalg.eigh(_hermitian(coefficients))
        self.unitary = (self._vectors * np.exp(1j * self._values)[..., None, :]) @ dagger(self._vectors)

    def pull(self, gradient: Array) -> Array:
        """The gradient in the coefficients, from G with dC = Re Tr(G† dU)."""
        a, b, vectors = self._values[..., :, None], self._values[..., None, :], self._vectors
        # The divided difference (e^ia − e^ib)/(a − b), in a form that is exact where a = b.
        divided = 1j * np.exp(0.5j * (a + b)) * np.sinc((a - b) / (2 * np.pi))
        back = vectors @ (dagger(vectors) @ gradient @ vectors * divided.conj()) @ dagger(vectors)
        return _components((back + dagger(back)) / 2)


def _hermitian(coefficients: Array) -> Array:
    """Σ α_k B_k. The B are Pauli strings for qubits, and otherwise Hermitian matrix units of the same norm."""
    dim = math.isqrt(coefficients.shape[-1])
    if not dim & dim - 1:
        return paulis.combination(coefficients)
    square = coefficients.reshape(*coefficients.shape[:-1], dim, dim) * (math.sqrt(dim) / 2 * (1 + 1j))
    return square + dagger(square)


def _components(hermitian: Array) -> Array:
    """Tr(B_k H) for each B of `_hermitian`."""
    dim = hermitian.shape[-1]
    if not dim & dim - 1:
        return paulis.expectations(hermitian).real
    return math.sqrt(dim) * (hermitian.real + hermitian.imag).reshape(*hermitian.shape[:-2], -1)
