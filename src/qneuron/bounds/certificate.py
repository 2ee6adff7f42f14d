"""The data that prove a lower bound, in a form that a few lines of NumPy can check."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qneuron.files import PathLike, writing
from qneuron.quantum.linalg import Array


class Certificate(NamedTuple):
    """A dual vector z for the program: minimise c·x, with x₀ = 1, |x| ≤ R, and Ax in a cone.

    The last entries of Ax form flattened positive matrices of the given `sizes`, and those before them are zero.
    """

    cost: Array
    matrix: Any
    """A, as a sparse matrix."""
    dual: Array
    sizes: Array
    radius: float
    margin: float
    """What rounding, and any symmetry that holds only nearly, may have added to the bound."""

    @property
    def value(self) -> float:
        """The bound r₀ − R |r₁, r₂, ...| − margin, where r = c − Aᵀz."""
        residual = self.cost - self.matrix.T @ self.dual
        return float(residual[0] - self.radius * np.linalg.norm(residual[1:]) - self.margin)


def channel_certificate(matrix: Array, multiplier: Array, bound: float) -> Certificate:
    """The certificate of a bound on Tr(CJ) over all channels, which follows from a multiplier Y for Tr_out J = I.

    The variables are the entries of J = A + iB, written as the real matrix [[A, −B], [B, A]].
    """
    from scipy import sparse

    def real(hermitian: Array) -> Array:
        return np.block([[hermitian.real, -hermitian.imag], [hermitian.imag, hermitian.real]]) / 2

    inputs, rows = 2 * len(multiplier), 2 * len(matrix)
    multiplier = multiplier + (bound - multiplier.trace().real) / len(multiplier) * np.eye(len(multiplier))
    slack = matrix - np.kron(multiplier, np.eye(rows // inputs))
    summed = np.einsum("iaja->ija", np.arange(rows**2).reshape(inputs, rows // inputs, inputs, -1)).ravel()
    traces = sparse.csr_array((np.ones(len(summed)), summed, np.arange(0, len(summed) + 1, rows // inputs)))
    forms = sparse.block_array([[-np.eye(inputs).reshape(-1, 1), traces], [None, sparse.eye_array(rows**2)]])
    dual = np.concatenate([real(multiplier).ravel(), real(slack).ravel()])
    return Certificate(np.r_[0, real(matrix).ravel()], forms, dual, np.array([rows]), inputs, 0.0)


def save_certificates(path: PathLike, bound: float, parts: Sequence[tuple[float, Certificate]]) -> None:
    """Write an .npz file, in which a bound is an offset plus the values of some certificates, each times a factor."""
    offset = bound - sum(factor * certificate.value for factor, certificate in parts)
    arrays: dict[str, Any] = {"bound": bound, "offset": offset, "factors": [factor for factor, _ in parts]}
    for index, (_, certificate) in enumerate(parts):
        entries = certificate.matrix.tocoo()
        named = certificate._asdict() | {"matrix": entries.data, "rows": entries.row, "columns": entries.col}
        arrays |= {f"{name}{index}": value for name, value in named.items()}
    with writing(path) as file:
        np.savez_compressed(file, **arrays)
