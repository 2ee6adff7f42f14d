"""Checks that numbers are states, unitaries or channels.

An error that rounding explains is removed silently. A larger one is refused, or with `repair` removed and reported.
"""

import math
import warnings
from collections.abc import Callable

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.quantum.channels import kraus_from_choi
from qneuron.quantum.linalg import Array, dagger, polar, read_only
from qneuron.quantum.states import as_kets_if_pure

TYPED = 1e-3
"""How far a norm or a trace may stray: amplitudes typed to four digits, or saved in single precision, pass."""
_EXACT = 1e-13  # Values this close are kept bit for bit, so that saving and loading changes nothing.
_LAST_DIGIT = 5e-5  # What rounding to four decimals may cost each entry, which adds up in a large state.
_IF_MEASURED = "If it was measured, add repair = true"

ItemName = str | Callable[[int], str]
"""What lies along an array's first axis, such as "row", or a function that names each by its index."""


class RepairWarning(UserWarning):
    """Says how far `repair = true` moved measured data."""


def check_finite(array: Array, item: ItemName) -> None:
    """Refuse a NaN, an infinity or an absurdly large number, naming the `item` along the first axis that has it."""
    bad = np.asarray(~(np.abs(array) <= limits.MAGNITUDE).reshape(len(array), -1).all(1))
    _refuse(bad, bad, "holds a NaN or an infinity. Fix or remove it.", item)


def has_unit_norm(array: Array, axis: int) -> Array:
    """Which of the vectors along an axis `check_kets` would accept."""
    return np.abs(_norms(array, axis) - 1) <= _tolerance(math.sqrt(array.shape[axis]))


def check_kets(kets: Array, item: ItemName = "row", repair: bool = False) -> Array:
    """Kets (sample, d), normalised."""
    norms = _norms(kets, 1)
    check_finite(norms, item)
    errors = np.abs(norms - 1)
    bad = errors > _tolerance(math.sqrt(kets.shape[1]))
    _refuse(norms == 0 if repair else bad, norms, "has norm {:.6g}, so it is not a state. Normalise it to 1.", item)
    if bad.any():
        _report(f"{bad.sum()} of {len(kets)} kets: the norm furthest from 1 was {norms[errors.argmax()]:.6g}")
    return kets if errors.max() < _EXACT else kets / norms[:, None]


def check_densities(rho: Array, repair: bool = False) -> Array:
    """Density matrices (sample, d, d), or kets if all are pure.

    `repair` takes the Hermitian part, divides it by its trace, and projects that onto the states.
    """
    check_finite(rho, "matrix")
    skew = np.abs(rho - dagger(rho)).max((1, 2))
    traces = np.einsum("sii->s", rho).real
    hermitian = rho if skew.max() < _EXACT else (rho + dagger(rho)) / 2
    lowest = np.linalg.eigvalsh(hermitian)[:, 0]
    skewed, scaled = skew > TYPED, np.abs(traces - 1) > _tolerance(rho.shape[-1])
    negative = lowest < -_eigenvalue_tolerance(rho.shape[-1])
    _refuse(traces <= _EXACT, traces, "has trace {:.6g}, so it is not a state. Check its entries.")
    if not repair:
        advice = f"so it is not a state. {_IF_MEASURED} to use the nearest state."
        _refuse(skewed, skew, "differs from its adjoint by {:.3g}, " + advice)
        _refuse(scaled, traces, "has trace {:.6g}, " + advice)
        _refuse(negative, lowest, "has the eigenvalue {:.3g}, " + advice)
    if max(skew.max(), np.abs(traces - 1).max(), -lowest.min()) < _EXACT:
        return as_kets_if_pure(rho)
    states = _nearest_states(hermitian / traces[:, None, None])
    if count := (skewed | scaled | negative).sum():
        faults = {
            f"the largest difference from the adjoint was {skew.max():.3g}": skewed,
            f"the trace furthest from 1 was {traces[np.abs(traces - 1).argmax()]:.6g}": scaled,
            f"the lowest eigenvalue was {lowest.min():.3g}": negative,
        }
        found = ", ".join(fault for fault, which in faults.items() if which.any())
        change = np.linalg.svdvals(states - rho).sum(1).max() / 2
        _report(f"{count} of {len(rho)} matrices: {found}, and the largest change is {change:.3g} in trace distance")
    return as_kets_if_pure(states)


def check_unitary(matrix: Array, repair: bool = False) -> Array:
    """A unitary, or a stack of them. `repair` takes the nearest one."""
    if matrix.ndim not in (2, 3) or matrix.shape[-1] != matrix.shape[-2] or not matrix.size:
        raise QneuronError(f"a matrix of shape {matrix.shape} is not a unitary. Give a square one.")
    return read_only(_check_isometry(matrix, "the matrix is not unitary: U†U", repair))


def check_kraus(kraus: Array, repair: bool = False) -> Array:
    """Kraus operators (operator, d, d) that keep the trace. `repair` replaces each K with K (Σ K†K)^(−1/2)."""
    if kraus.ndim not in (2, 3) or not kraus.size:
        raise QneuronError(f"Kraus operators of shape {kraus.shape} will not do. Give the shape (operators, d, d).")
    rows, dim = kraus.shape[-2:]
    if rows != dim:
        raise QneuronError(
            f"Kraus operators must be square, and these are {rows} by {dim}: noise leaves a wire's dimension as it is. "
            f'Give the wires {max(rows, dim)} levels and extend the operators to them, or use channel = "erasure".'
        )
    stacked = _check_isometry(kraus.reshape(-1, dim), "the Kraus operators do not keep the trace: Σ K†K", repair)
    return read_only(stacked.reshape(-1, dim, dim))


def check_choi(choi: Array, repair: bool = False) -> Array:
    """The Kraus operators of a channel's Choi matrix Σ |i⟩⟨j| ⊗ Λ(|i⟩⟨j|).

    `repair` takes the positive part of the Hermitian part, and then makes that keep the trace.
    """
    dim = math.isqrt(choi.shape[-1])
    if choi.shape != (dim**2, dim**2):
        raise QneuronError(f"an array of shape {choi.shape} is not a Choi matrix. Give one of shape (d², d²).")
    check_finite(choi, "row")
    hermitian, blocks = (choi + dagger(choi)) / 2, choi.reshape([dim] * 4)
    skew, lowest, trace = np.abs(choi - dagger(choi)).max(), np.linalg.eigvalsh(hermitian)[0], np.trace(choi).real
    leak, swapped = (np.abs(np.einsum(axes, blocks) - np.eye(dim)).max() for axes in ("iaja", "aiaj"))
    if trace <= _EXACT or (leak > TYPED and swapped <= TYPED):
        raise QneuronError("its trace over the output is not the identity. A Choi matrix has the input first.")
    fault = None
    if skew > TYPED:
        fault = f"the Choi matrix differs from its adjoint by {skew:.3g}"
    elif lowest < -_eigenvalue_tolerance(dim**2):
        fault = f"the map is not completely positive: its Choi matrix has the eigenvalue {lowest:.3g}"
    elif abs(trace - dim) > dim * TYPED:
        fault = f"the Choi matrix has trace {trace:.6g}, and that of a channel on these wires is {dim}"
    elif leak > TYPED:
        fault = f"the map does not keep the trace: Σ K†K differs from the identity by {leak:.3g}"
    if fault and not repair:
        raise QneuronError(f"{fault}. {_IF_MEASURED} to make it a channel.")
    kraus = _nearest_isometry(kraus_from_choi(hermitian, dim).reshape(-1, dim)).reshape(-1, dim, dim)
    if fault:
        vectors = kraus.swapaxes(1, 2).reshape(len(kraus), -1)
        change = np.linalg.svdvals(vectors.T @ vectors.conj() / dim - choi / trace).sum() / 2
        _report(f"a channel: {fault}, and its Choi state changed by {change:.3g} in trace distance")
    return read_only(kraus)


def _check_isometry(matrix: Array, complaint: str, repair: bool) -> Array:
    check_finite(matrix, "row" if matrix.ndim == 2 else "matrix")
    error = np.abs(dagger(matrix) @ matrix - np.eye(matrix.shape[-1])).max()
    if error <= TYPED:
        return matrix if error < _EXACT else polar(matrix)
    fault = f"{complaint} differs from the identity by {error:.3g}"
    if not repair:
        raise QneuronError(f"{fault}. Check its entries. {_IF_MEASURED}.")
    nearest = _nearest_isometry(matrix)
    _report(f"a matrix: {fault}, and the largest change of an entry is {np.abs(nearest - matrix).max():.3g}")
    return nearest


def _nearest_isometry(matrix: Array) -> Array:
    if np.any(np.linalg.matrix_rank(matrix, rtol=1e-8) < matrix.shape[-1]):
        raise QneuronError("it sends some input to zero, so nothing says how to repair it. Check its entries.")
    return polar(matrix)


def _nearest_states(rho: Array) -> Array:
    """The nearest states in the Frobenius norm: each spectrum is projected onto the simplex."""
    values, vectors = np.linalg.eigh(rho)
    shift = ((values[:, ::-1].cumsum(1) - 1) / np.arange(1, values.shape[1] + 1)).max(1, keepdims=True)
    return (vectors * np.maximum(values - shift, 0)[:, None, :]) @ dagger(vectors)


def _norms(array: Array, axis: int) -> Array:
    """The norms along an axis, with no copy of the array: wide kets may fill much of the memory."""
    vectors = np.moveaxis(array.astype(np.result_type(array, float), copy=False), axis, -1)
    with np.errstate(all="ignore"):
        return np.sqrt(np.vecdot(vectors, vectors).real)


def _tolerance(entries: float) -> float:
    return min(max(TYPED, _LAST_DIGIT * entries), 10 * TYPED)


def _eigenvalue_tolerance(dim: int) -> float:
    return 2 * _LAST_DIGIT * math.sqrt(dim)


def _refuse(bad: Array, values: Array, complaint: str, item: ItemName = "matrix") -> None:
    if bad.any():
        first = int(bad.argmax())
        name = item(first) if callable(item) else f"{item} {first + 1}"
        raise QneuronError(f"{name} {complaint.format(values[first])}")


def _report(change: str) -> None:
    warnings.warn(f"repaired {change}.", RepairWarning, 3)
