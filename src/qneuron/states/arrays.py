"""Users' arrays, given in Python, typed into a task file or named by path, as matrices or as states."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, counted
from qneuron.spec import Name, Spec
from qneuron.states.checks import TYPED, check_densities, check_kets
from qneuron.states.linalg import Array
from qneuron.states.stack import States


class Source(Spec, frozen=True, kw_only=True):
    """Where an array is (`file` and `key`, or `array` itself), and how to read it."""

    file: str | None = None
    key: Name | None = None
    array: Any = None
    layout: Literal["rows", "columns", "density", "bits"] | None = None
    qubit_order: Literal["big", "little"] = "big"
    repair: bool = False

    def _check(self) -> None:
        if (self.file is None) == (self.array is None):
            raise QneuronError('give either file = "..." or array = [...].')

    @classmethod
    def of(cls, value: object) -> "Source":
        """The source that a table, a path or a bare array stands for."""
        if isinstance(value, os.PathLike):
            value = {"file": value}
        if isinstance(value, str):
            raise QneuronError(f'expected numbers, got {value!r:.60}. To name a file, write {{ file = "..." }}.')
        if not isinstance(value, Mapping):
            return cls(array=value)
        return cls.from_table({k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in value.items()})

    def place(self) -> AbstractContextManager[None]:
        """A block whose errors name the file."""
        return nullcontext() if self.file is None else at(self.file)

    def numbers(self) -> Array:
        """A copy of the array, as complex numbers."""
        array = self.array
        if self.file is not None:
            from qneuron.states.readers import read_array

            array = read_array(self.file, self.key)
        with self.place():
            try:
                numbers = np.array(array, dtype=complex, order="C")
            except (TypeError, ValueError, OverflowError):
                raise QneuronError("expected numbers, in rows of equal length.") from None
            if not numbers.size or not numbers.ndim:
                raise QneuronError("expected an array of numbers, and found none.")
            return numbers


def read_matrix(value: object) -> Array:
    """A matrix, or a stack of them, with the first wire most significant."""
    source = Source.of(value)
    matrix = source.numbers()
    limits.require_at_most(matrix.shape[-1], limits.MATRIX_SIDE, "columns", "Split the op into narrower ones.")
    if source.qubit_order == "little":
        qubits = matrix.shape[-1].bit_length() - 1
        if matrix.shape[-2:] != (2**qubits,) * 2:
            raise QneuronError(f"qubit_order is for square matrices on qubits, and this has shape {matrix.shape}.")
        matrix = _reverse_wires(matrix, [2] * qubits, axes=2)
    return matrix


def read_states(value: object, dims: Sequence[int]) -> States:
    """The states of wires `dims` in an array of kets, density matrices or bits."""
    source = Source.of(value)
    array = source.numbers()
    with source.place():
        layout = source.layout or _layout(array, math.prod(dims), in_file=source.file is not None)
        if layout == "bits":
            digits = _digits(array, dims)
            return States.from_digits(digits, dims)
        states = _checked(array, layout, dims, source.repair)
        if source.qubit_order == "little":
            states = _reverse_wires(states, dims, axes=states.ndim - 1)
        return States(dims, [states])


def _layout(array: Array, side: int, in_file: bool) -> str:
    """The one layout that makes states of `array`. In Python, kets that could be either are rows."""
    if array.ndim != 2:
        return "rows" if array.ndim == 1 else "density"
    if array.shape != (side, side):
        return "columns" if array.shape[0] == side else "rows"
    with np.errstate(all="ignore"):
        rows, columns = (np.abs(np.linalg.norm(array, axis=axis) - 1) <= TYPED for axis in (1, 0))
        if rows.all() and columns.all() and in_file and not np.array_equal(array, array.T):
            raise QneuronError('both its rows and its columns are states. Say which with layout = "rows" or "columns".')
        if not rows.all() and not columns.all() and np.abs(array - array.conj().T).max() <= TYPED:
            return "density"
    return "columns" if columns.sum() > rows.sum() else "rows"


def _checked(array: Array, layout: str, dims: Sequence[int], repair: bool) -> Array:
    side = math.prod(dims)
    if layout == "density":
        stack = array[None] if array.ndim == 2 else array
        if stack.ndim == 3 and stack.shape[1:] != (side, side):
            stack = np.ascontiguousarray(np.moveaxis(stack, -1, 0))
        if stack.shape[1:] == (side, side):
            return check_densities(stack, repair)
    else:
        kets = np.atleast_2d(array if layout == "rows" else np.ascontiguousarray(array.T))
        if kets.shape[1:] == (side,):
            return check_kets(kets, layout.removesuffix("s"))
    size = limits.figure(side)
    raise QneuronError(
        f"an array of shape {array.shape} does not hold states of {counted(len(dims), 'wire')}. "
        f"Give kets of {size} amplitudes, or density matrices of shape ({size}, {size})."
    )


def _digits(array: Array, dims: Sequence[int]) -> Array:
    table = array.reshape(-1, len(dims)) if array.ndim == 1 and len(dims) in (1, len(array)) else array
    if table.shape[1:] != (len(dims),):
        raise QneuronError(f"a table of shape {array.shape} does not fit. Give one column a wire: {len(dims)} in all.")
    bad = ~((table == table.real.round()) & (table.real >= 0) & (table.real < dims))
    if bad.any():
        row, wire = np.argwhere(bad)[0]
        raise QneuronError(
            f"row {row + 1}, column {wire + 1} holds {table[row, wire].real:g}. Use 0 to {dims[wire] - 1} there."
        )
    return table.real.astype(int)


def _reverse_wires(array: Array, dims: Sequence[int], axes: int) -> Array:
    """Turn the last `axes` axes from last-wire-first to first-wire-first."""
    order = np.arange(math.prod(dims)).reshape(dims[::-1]).T.ravel()
    return array[..., order] if axes == 1 else array[..., order[:, None], order]
