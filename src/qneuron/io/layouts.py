"""Which way round an array holds its states or matrices.

Every reading that fits the shape is tried. One is taken only if no other valid one gives different states.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted, listed
from qneuron.io.headers import Basis, basis_indices, in_counting_order, is_sparse, labelled_dims
from qneuron.io.tables import Parts, Table, split_parts
from qneuron.quantum.checks import TYPED, check_densities, check_finite, check_kets, has_unit_norm
from qneuron.quantum.linalg import Array, dagger

ArrayLayout = Literal["rows", "columns", "density", "bits", "mps"]
SampleAxis = Literal["first", "last"]

_GLANCE = 256  # So many matrices show what an array holds. All are checked afterwards.
_HERMITIAN = 0.2  # A measured matrix differs from its adjoint by less than this fraction of its norm.


class NeedsKey(QneuronError):
    """An array does hold states of these wires, and a key must say how."""


class Arrangement(NamedTuple):
    """The keys with which a user settles how an array is read."""

    layout: ArrayLayout | None
    sample_axis: SampleAxis | None
    basis: Basis
    repair: bool
    in_file: bool


def checked_states(table: Table, dims: Sequence[int], keys: Arrangement) -> Array:
    """Kets (sample, d) or density matrices (sample, d, d), from a table of complex numbers."""
    dim = math.prod(dims)
    readings = _readings(table, dims, keys)
    scores = {name: _validity(states) for name, states in readings.items()}
    valid = [name for name, score in scores.items() if score == 1]
    if keys.in_file:
        _require_one({name: readings[name] for name in valid})
    far = max(scores.values(), default=0) < 0.5
    if far and not table.cells.imag.any() and (joined := _with_parts(table, dims, keys)) is not None:
        return joined
    if not readings or (not valid and keys.layout is None and _are_flat_densities(table.cells, dim)):
        raise _misfit(table, dims)
    name = valid[0] if valid else max(scores, key=scores.__getitem__)
    if far and keys.repair and len(readings) > 1:
        raise QneuronError(f"to be repaired, it must be read one way. Add {_either(readings)}.")
    states = np.array(readings[name], complex, order="C", copy=None if keys.in_file else True)
    if states.ndim == 3:
        return check_densities(states, keys.repair)
    item = "state" if table.cells.ndim > 2 else table.row_name if "rows" in name else "column"
    return check_kets(states, item, keys.repair)


def matrix_stack(table: Table, dims: Sequence[int] | None, keys: Arrangement) -> Array:
    """A matrix, or a stack (count, d, d) of unitaries or Kraus operators, from a table of complex numbers.

    Where both ends of a stack make sense the count is first, as in every array here, unless MATLAB wrote it.
    """
    array, axis = table.cells, keys.sample_axis
    if array.ndim == 2 and (table.lines or table.names) and len(array) % (dim := array.shape[1]) == 0 and dim > 1:
        dims = dims if dims and math.prod(dims) == dim else None
        stack = _labelled_matrices(table, dims or labelled_dims(table.names or table.index, dim), keys.basis, True)
        return stack if len(stack) > 1 else stack[0]
    if array.ndim != 3:
        return array
    first, last = array, np.moveaxis(array, -1, 0)
    if axis is None and first.shape == last.shape:
        valid = _are_operators(first), _are_operators(last)
        if all(valid) and table.writer == "matlab":
            _require_one({'sample_axis = "first"': first, 'sample_axis = "last"': last})
        axis = "last" if valid == (False, True) else "first"
    elif axis is None:
        axis = "last" if array.shape[0] == array.shape[1] and not _are_operators(first) else "first"
    return first if axis == "first" else last


def either_order(table: Table, read: Callable[[Table], Sequence[Array]], kets: bool) -> Sequence[Array]:
    """What `read` makes of an HDF5 dataset whose writer may have reversed its axes, if that makes no difference.

    `kets` says that a table in its result is one of kets.
    """
    found, errors = [], []
    for cells in (table.cells, table.cells.T):
        try:
            found.append(read(replace(table, cells=cells, writer=None)))
        except QneuronError as error:
            errors.append(error)
            continue
        if cells.ndim == 2 and cells.shape[0] != cells.shape[1] and kets and found[0][0].shape == cells.shape:
            break  # Kets in a table that is not square: its transpose holds the same ones.
    if not found:
        raise errors[0]
    if not all(map(_same, found[0], found[-1])):
        raise NeedsKey(
            'HDF5 does not say whether this array is transposed, and that changes its meaning. Add major = "row" if '
            'Python or C wrote it, or major = "column" if Julia, MATLAB, Fortran or R did.'
        )
    return found[0]


def _readings(table: Table, dims: Sequence[int], keys: Arrangement) -> dict[str, Array]:
    """The readings that fit the shape and the keys, each by the key that would pick it."""
    array, dim, layout = table.cells, math.prod(dims), keys.layout
    rows, columns, density = (f'layout = "{name}"' for name in ("rows", "columns", "density"))
    found: dict[str, Callable[[], Array]] = {}
    if array.ndim == 1:
        return {rows: array[None]} if len(array) == dim and layout != "density" else {}
    if array.ndim > 2:
        ends = {"first": array, "last": np.moveaxis(array, (0, 1), (-2, -1))}
        stacks: dict[str, Array] = {
            f'layout = "density", sample_axis = "{end}"': stack.reshape(-1, dim, dim)
            for end, stack in ends.items()
            if stack.shape[-2:] == (dim, dim) and keys.sample_axis in (None, end) and layout in (None, "density")
        }
        if len(stacks) == 2 and array.ndim == 3:  # A cube that is Hermitian both ways is the same both ways.
            stacks = dict([max(stacks.items(), key=lambda item: _validity(item[1]))])
        if array.shape[-2:] == (dim, 1) and layout != "density":  # Column vectors, as QuTiP and MATLAB hold kets.
            return {rows: array.reshape(-1, dim)} | stacks
        for name, axis in {rows: -1, columns: -2 if array.shape[-2] == dim != array.shape[0] else 0}.items():
            if array.shape[axis] == dim and (layout is None or layout in name):
                stacks[name] = np.moveaxis(array, axis, -1).reshape(-1, dim)
        return stacks
    height, width = array.shape
    if width == dim or (layout != "columns" and height != dim and is_sparse(table.names, dims)):
        found[rows] = lambda: in_counting_order(array, 1, table.names, dims, keys.basis)
    if height == dim or (width != dim and is_sparse(table.index, dims)):
        found[columns] = lambda: in_counting_order(array, 0, table.index, dims, keys.basis).T
    if width == dim and height % dim == 0 and (layout or not has_unit_norm(array[:dim], 1).all()):
        found[density] = lambda: _labelled_matrices(table, dims, keys.basis, False)
    elif width == dim**2 and layout == "density":
        found[density] = lambda: in_counting_order(array, 1, table.names, [*dims, *dims], None).reshape(-1, dim, dim)
    readings, refusal = {}, None
    for name in [name for name in found if layout is None or layout in name]:
        try:
            readings[name] = found[name]()
        except QneuronError as error:  # Its labels matter only if the numbers could be read this way.
            plain = {rows: array, columns: array.T}.get(name)
            if _validity(array.reshape(-1, dim, dim) if plain is None else plain) == 1:
                raise
            refusal = error
    if refusal and not any(_validity(states) == 1 for states in readings.values()):
        raise refusal
    return readings


def _labelled_matrices(table: Table, dims: Sequence[int], basis: Basis, both_sides: bool) -> Array:
    """Matrices that stand one below another, sorted by their labels.

    Unless `both_sides` must be labelled, one side's order serves for the other: no other order is Hermitian.
    """
    dim = math.prod(dims)
    stack, plain = table.cells.reshape(-1, dim, dim), list(range(dim))
    if not table.names and not table.index:
        return stack
    across = basis_indices(table.names, dims, basis) or plain
    ordered = np.empty_like(stack)
    for number, matrix in enumerate(stack):
        labels = table.index[number * dim : (number + 1) * dim]
        down = basis_indices(labels, dims, basis) or plain
        alike = {label.lower().strip("|<>⟨⟩") for label in labels} == {name.strip("|<>⟨⟩") for name in table.names}
        if down != across and plain in (down, across) and not alike:
            if both_sides:
                raise QneuronError("its rows and columns are labelled in different ways. Give both the same labels.")
            ordered[number][np.ix_(*[max(down, across)] * 2)] = matrix
            continue
        ordered[number][np.ix_(down, across)] = matrix
    return ordered


def _with_parts(table: Table, dims: Sequence[int], keys: Arrangement) -> Array | None:
    """The density matrices of a real table that holds their two parts. Only a Hermitian result shows which is which."""
    found: dict[str, Array] = {}
    options: list[tuple[Parts, int | None]] = [(parts, None) for parts in get_args(Parts)]
    for parts, height in [*options, ("blocks", math.prod(dims))]:
        with suppress(QneuronError):
            for states in _readings(split_parts(table, parts, height), dims, keys._replace(sample_axis=None)).values():
                if _validity(states) == 1 or (states.ndim == 3 and _validity(states) >= 0.5):
                    found.setdefault(f'parts = "{parts}"', states)
    densities = {name: states for name, states in found.items() if states.ndim == 3}
    if found and not densities:
        if table.cells.shape[-1] == 2:  # Two columns are both a pair and two halves.
            found.pop('parts = "halves"', None)
        raise NeedsKey(
            f"an array of shape {table.cells.shape} does not hold states of {counted(len(dims), 'wire')} as it stands. "
            f"If it holds real and imaginary parts, add {_either(found)}."
        )
    _require_one(densities)
    return next((check_densities(np.array(rho, order="C"), keys.repair) for rho in densities.values()), None)


def _validity(states: Array) -> float:
    """1 if all are normalised. Matrices that are only nearly Hermitian get a half, and kets under a half."""
    if states.ndim == 2:
        unit = has_unit_norm(states, 1)
        return 1 if unit.all() else unit.mean() / 2
    states = states[:_GLANCE]
    sizes, skews = (np.linalg.norm(each, axis=(1, 2)) for each in (states, states - dagger(states)))
    traces = np.einsum("sii->s", states)
    hermitian, unit = (skews <= _HERMITIAN * sizes) & (traces.real > 0.5 * sizes), np.abs(traces - 1) <= 10 * TYPED
    return 1 if (unit & (skews <= 10 * TYPED)).all() else 0.5 if hermitian.all() else (hermitian | unit).mean() / 8


def _are_flat_densities(array: Array, dim: int) -> bool:
    return array.ndim == 2 and array.shape[1] == dim**2 and _validity(array.reshape(-1, dim, dim)) == 1


def _are_operators(stack: Array) -> bool:
    squares, identity = dagger(stack) @ stack, np.eye(stack.shape[-1])
    return any(np.abs(total - identity).max() <= TYPED for total in (squares, squares.sum(0)))


def _same(a: Array, b: Array) -> bool:
    return a is b or (a.shape == b.shape and np.allclose(a, b, rtol=0, atol=1e-12))


def _require_one(readings: dict[str, Array]) -> None:
    first = next(iter(readings.values()), np.empty(0))
    if not all(_same(first, other) for other in readings.values()):
        raise NeedsKey(f"it can be read in more than one way. Say which with {_either(readings)}.")


def _either(settings: Iterable[str]) -> str:
    """Settings joined by "or", with a repeated key written once."""
    return re.sub(r" or \w+ = (?=\S+(?: or|$))", " or ", " or ".join(settings))


def _misfit(table: Table, dims: Sequence[int]) -> QneuronError:
    array, dim = table.cells, math.prod(dims)
    check_finite(np.atleast_2d(array), table.row_name)
    size = limits.figure(dim)
    advice = f"Give kets of {size} amplitudes, or density matrices of shape ({size}, {size})."
    if flat := _are_flat_densities(array, dim):
        advice = 'If each row is a density matrix, written out row by row, add layout = "density".'
    elif array.ndim == 2 and array.shape[1] > dim and table.lines:
        advice += (
            f" To leave columns out, add columns = [...]{': it has ' + listed(table.names) if table.names else ''}."
        )
    wires = counted(len(dims), "wire")
    error = NeedsKey if flat else QneuronError
    return error(f"an array of shape {array.shape} does not hold states of {wires}. {advice}")
