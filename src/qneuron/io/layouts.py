"""Which way round an array holds its states or matrices. A layout is found only where just one makes sense."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted
from qneuron.io.tables import Table
from qneuron.quantum.checks import TYPED, check_densities, check_kets, has_unit_norm
from qneuron.quantum.linalg import Array, dagger

Layout = Literal["rows", "columns", "density", "bits"]
SampleAxis = Literal["first", "last"]


def find_layout(array: Array, side: int, in_file: bool) -> Layout:
    """The one layout that makes states of `array`. In Python, kets that could be either are rows."""
    if array.ndim != 2:
        return "rows" if array.ndim == 1 or array.shape[1:] == (side, 1) or array.shape[1] == 1 else "density"
    if array.shape[1] != side:
        return "columns" if len(array) == side else "rows"
    if len(array) != side:
        blocks = len(array) % side == 0 and not has_unit_norm(array[:side], 1).all()
        return "density" if blocks and _could_be_densities(array[None, :side]).all() else "rows"
    rows, columns = has_unit_norm(array, 1), has_unit_norm(array, 0)
    if rows.all() and columns.all() and in_file and not np.allclose(array, array.T, rtol=0, atol=1e-12):
        raise QneuronError('both its rows and its columns are states. Say which with layout = "rows" or "columns".')
    signs = _could_be_densities(array[None])
    if signs.all() or (signs.any() and not rows.any() and not columns.any()):
        return "density"
    return "columns" if columns.sum() > rows.sum() else "rows"


def checked_states(table: Table, layout: Layout, dims: Sequence[int], axis: SampleAxis | None, repair: bool) -> Array:
    """Kets (sample, d) or density matrices (sample, d, d), from an array in the given layout."""
    array, side = table.cells, math.prod(dims)
    if layout == "density" and (stack := _densities(array, side, axis)) is not None:
        return check_densities(np.ascontiguousarray(stack), repair)
    if layout != "density":
        kets = _kets(array, layout, side)
        if kets.shape[1:] == (side,):
            return check_kets(np.ascontiguousarray(kets), table.row_name if layout == "rows" else "column")
    size, wide = limits.figure(side), array.ndim == 2 and array.shape[1] > side
    advice = f"Give kets of {size} amplitudes, or density matrices of shape ({size}, {size})."
    if wide and array.shape[1] == 2 * side and not array.imag.any():
        advice += ' If its columns are real and imaginary parts, add parts = "pairs" or "halves".'
    elif wide and table.lines:
        advice += " To leave columns out, add columns = [...]."
    raise QneuronError(
        f"an array of shape {array.shape} does not hold states of {counted(len(dims), 'wire')}. {advice}"
    )


def matrix_stack(array: Array, axis: SampleAxis | None, from_matlab: bool) -> Array:
    """A switch's unitaries or Kraus operators as (count, d, d), from a stack whose count is its first or last axis.

    Where both make sense the count is first, as it is in every array here, unless MATLAB wrote the stack.
    """
    first, last = array, np.moveaxis(array, -1, 0)
    if axis is None and first.shape == last.shape:
        valid = _could_be_operators(first), _could_be_operators(last)
        if all(valid) and from_matlab and not np.array_equal(first, last):
            raise QneuronError(
                'its matrices could be counted along either end. Say which with sample_axis = "first" or "last".'
            )
        axis = "last" if valid == (False, True) else "first"
    elif axis is None:
        axis = "last" if array.shape[0] == array.shape[1] else "first"
    return np.ascontiguousarray(first if axis == "first" else last)


def reverse_wires(array: Array, dims: Sequence[int], axes: int) -> Array:
    """Turn the last `axes` axes from last-wire-first to first-wire-first."""
    order = np.arange(math.prod(dims)).reshape(dims[::-1]).T.ravel()
    return np.ascontiguousarray(array[..., order] if axes == 1 else array[..., order[:, None], order])


def _kets(array: Array, layout: Layout, side: int) -> Array:
    if array.ndim == 3 and 1 in array.shape[1:]:  # A stack of column vectors, as QuTiP and MATLAB hold them.
        return array[:, 0].T if array.shape[:2] == (side, 1) else array.reshape(len(array), -1)
    return np.atleast_2d(array if layout == "rows" else array.T)


def _densities(array: Array, side: int, axis: SampleAxis | None) -> Array | None:
    """A stack (sample, d, d), if the array holds one. A table may have them one below another, or one a row."""
    if array.ndim == 2:
        fits = array.shape[1] in (side, side * side) and array.size % (side * side) == 0
        return array.reshape(-1, side, side) if fits else None
    stacks = {"first": array, "last": np.moveaxis(array, -1, 0)}
    fitting = [stack for end, stack in stacks.items() if axis in (None, end) and stack.shape[1:] == (side, side)]
    # A cube whose slices are Hermitian both ways is the same stack both ways, so this never has to guess.
    return max(fitting, key=lambda stack: len(fitting) == 1 or _could_be_densities(stack).sum(), default=None)


def _could_be_densities(stack: Array) -> Array:
    """For each matrix, whether it is Hermitian and whether its trace is 1."""
    errors = np.abs(stack - dagger(stack)).max((1, 2)), np.abs(np.einsum("sii->s", stack) - 1)
    return np.array(errors) <= 10 * TYPED


def _could_be_operators(stack: Array) -> bool:
    squares, identity = dagger(stack) @ stack, np.eye(stack.shape[-1])
    return any(np.abs(total - identity).max() <= TYPED for total in (squares, squares.sum(0)))
