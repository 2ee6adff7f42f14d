"""Checks on users' numbers. What rounding explains is mended; anything worse is refused with its place."""

import math
import warnings
from collections.abc import Callable

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array, dagger, polar, read_only
from qneuron.quantum.states import as_kets_if_pure

TYPED = 1e-3
"""How far a norm or a trace may stray: amplitudes typed to four digits, or saved in single precision, pass."""
_EXACT = 1e-13  # Values this close are kept bit for bit, so that saving and loading changes nothing.
_LAST_DIGIT = 5e-5  # What rounding to four decimals may cost each entry, which adds up in a large state.

Item = str | Callable[[int], str]
"""What lies along an array's first axis, such as "row", or a function that names each by its index."""


class RepairWarning(UserWarning):
    """Says how far `repair = true` moved a measured matrix."""


def check_finite(array: Array, item: Item) -> None:
    """Refuse a NaN, an infinity or an absurdly large number, naming the `item` along the first axis that has it."""
    bad = np.asarray(~(np.abs(array) <= limits.MAGNITUDE).reshape(len(array), -1).all(1))
    if bad.any():
        raise QneuronError(f"{_named(item, bad)} holds a NaN or an infinity. Mend or remove it.")


def has_unit_norm(array: Array, axis: int) -> Array:
    """Which of the vectors along an axis `check_kets` would accept."""
    return np.abs(np.linalg.norm(array, axis=axis) - 1) <= _tolerance(math.sqrt(array.shape[axis]))


def check_kets(kets: Array, item: Item = "row") -> Array:
    """Kets (sample, d), normalised."""
    check_finite(kets, item)
    norms = np.linalg.norm(kets, axis=1)
    errors = np.abs(norms - 1)
    bad = errors > _tolerance(math.sqrt(kets.shape[1]))
    _refuse(bad, norms, "has norm {:.6g}, so it is not a state. Normalise it to 1.", item)
    return kets if errors.max() < _EXACT else kets / norms[:, None]


def check_densities(rho: Array, repair: bool = False) -> Array:
    """Density matrices (sample, d, d), or kets if all are pure. `repair` projects away negative eigenvalues."""
    check_finite(rho, "matrix")
    skew = np.abs(rho - dagger(rho)).max((1, 2))
    traces = np.einsum("sii->s", rho).real
    _refuse(skew > TYPED, skew, "differs from its adjoint by {:.3g}, so it is not a state. Make it Hermitian.")
    off = np.abs(traces - 1) > _tolerance(rho.shape[-1])
    _refuse(off, traces, "has trace {:.6g}, so it is not a state. Normalise it to 1.")
    lowest = np.linalg.eigvalsh(rho)[:, 0]
    negative = lowest < -1e-4 * math.sqrt(rho.shape[-1])  # More than four typed digits explain.
    if not repair:
        advice = "If it was measured, add repair = true to use the nearest state."
        _refuse(negative, lowest, "has the eigenvalue {:.3g}, so it is not a state. " + advice)
    if max(skew.max(), np.abs(traces - 1).max(), -lowest.min()) < _EXACT:
        return as_kets_if_pure(rho)
    mended = _nearest_states((rho + dagger(rho)) / (2 * traces[:, None, None]))
    if negative.any():
        moved = np.abs(np.linalg.eigvalsh(mended - rho)).sum(1).max() / 2
        report = f"repaired {negative.sum()} of {len(rho)} matrices: the lowest eigenvalue was {lowest.min():.3g}"
        warnings.warn(f"{report}, and the largest change is {moved:.3g} in trace distance.", RepairWarning, 2)
    return as_kets_if_pure(mended)


def check_unitary(matrix: Array) -> Array:
    """A unitary, or a stack of them."""
    if matrix.ndim not in (2, 3) or matrix.shape[-1] != matrix.shape[-2] or not matrix.size:
        raise QneuronError(f"a matrix of shape {matrix.shape} is not a unitary. Give a square one.")
    return read_only(_check_isometry(matrix, "the matrix is not unitary: U†U"))


def check_kraus(kraus: Array) -> Array:
    """Kraus operators (operator, d, d) that keep the trace."""
    if kraus.ndim not in (2, 3) or kraus.shape[-1] != kraus.shape[-2] or not kraus.size:
        raise QneuronError(f"Kraus operators of shape {kraus.shape} will not do. Give the shape (operators, d, d).")
    side = kraus.shape[-1]
    stacked = _check_isometry(kraus.reshape(-1, side), "the Kraus operators do not keep the trace: Σ K†K")
    return read_only(stacked.reshape(-1, side, side))


def _check_isometry(matrix: Array, complaint: str) -> Array:
    check_finite(matrix, "row" if matrix.ndim == 2 else "matrix")
    error = np.abs(dagger(matrix) @ matrix - np.eye(matrix.shape[-1])).max()
    if error > TYPED:
        raise QneuronError(f"{complaint} differs from the identity by {error:.3g}. Check its entries.")
    return matrix if error < _EXACT else polar(matrix)


def _tolerance(entries: float) -> float:
    return min(max(TYPED, _LAST_DIGIT * entries), 10 * TYPED)


def _refuse(bad: Array, values: Array, complaint: str, item: Item = "matrix") -> None:
    if bad.any():
        raise QneuronError(f"{_named(item, bad)} {complaint.format(values[bad.argmax()])}")


def _named(item: Item, bad: Array) -> str:
    first = int(bad.argmax())
    return item(first) if callable(item) else f"{item} {first + 1}"


def _nearest_states(rho: Array) -> Array:
    """The nearest states in the Frobenius norm: each spectrum is projected onto the simplex."""
    values, vectors = np.linalg.eigh(rho)
    shift = ((values[:, ::-1].cumsum(1) - 1) / np.arange(1, values.shape[1] + 1)).max(1, keepdims=True)
    return (vectors * np.maximum(values - shift, 0)[:, None, :]) @ dagger(vectors)
