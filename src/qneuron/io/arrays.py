"""The pipeline from a user's array or file to states, gates and channels.

A reader (`readers/`) turns a file into a `Table`. `headers` settles what its labels mean, and `layouts` or `bits` which
way round it holds its samples. `quantum.checks` then proves that the numbers are what they should be.
"""

import math
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, TypeVar

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, listed
from qneuron.io import bits, foreign, headers
from qneuron.io.bits import Role
from qneuron.io.layouts import Arrangement, ArrayLayout, SampleAxis, checked_states, either_order, matrix_stack
from qneuron.io.tables import IMAGINARY, REAL, Columns, Parts, Table, complex_of, split_parts
from qneuron.quantum.checks import (
    TYPED,
    check_choi,
    check_densities,
    check_finite,
    check_kets,
    check_kraus,
    check_unitary,
)
from qneuron.quantum.labels import is_label
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.states import States, reverse_wires
from qneuron.spec import Name, Spec

_Result = TypeVar("_Result")


class Source(Spec, frozen=True, kw_only=True):
    """Where an array is (`file` and `key`, or `array` itself), and how to read it. See docs/state-files.md."""

    file: str | None = None
    key: Name | None = None
    array: Any = None
    imag: Any = None
    layout: ArrayLayout | None = None
    header: bool | None = None
    columns: Columns | None = None
    basis: Sequence[str] | None = None
    parts: Parts | None = None
    sample_axis: SampleAxis | None = None
    major: Literal["row", "column"] | None = None
    qubit_order: Literal["big", "little"] | None = None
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

    @property
    def arrangement(self) -> Arrangement:
        """The keys that say which way round the array is."""
        return Arrangement(self.layout, self.sample_axis, self.basis, self.repair, self.file is not None)

    def contents(self) -> Iterator[tuple[str, Any]]:
        """Each `Table`, circuit or other library's object that it holds, after its name for messages."""
        if self.file is not None:
            from qneuron.io.readers import read_files

            yield from read_files(self.file, self.key, self.header, self.imag)
        elif isinstance(self.array, list | tuple) and any(map(foreign.library, set(map(type, self.array)))):
            yield from ((f"item {number}", foreign.content(item)) for number, item in enumerate(self.array, 1))
        elif self.imag is not None:
            yield "", complex_of(foreign.table(self.array), foreign.table(self.imag))
        else:
            yield "", foreign.content(self.array)

    def each(self, read: Callable[[Any], _Result], first_only: bool = False) -> list[_Result]:
        """What `read` makes of each content. NaNs are its to refuse, and its errors name the file."""
        results = []
        for name, content in islice(self.contents(), 1 if first_only else None):
            with _named(name), np.errstate(all="ignore"):
                results.append(read(self._whole(content) if isinstance(content, Table) else content))
        return results

    def _whole(self, table: Table) -> Table:
        """A table with the imaginary part that was stored apart, and with its axes in the order that was saved."""
        if (other := table.imaginary) is not None:
            # Both parts of a state never start with 0, 1, so where both do, that row is a header.
            rows = [len(other.cells) - bool(table.doubtful_header and other.doubtful_header)]
            real, imaginary = (
                headers.amplitudes(headers.pick_columns(headers.settle_header(part, rows, 0), None), None, None, False)
                for part in (replace(table, imaginary=None), other)
            )
            bare = [[IMAGINARY.sub("", REAL.sub("", name)) for name in part.names] for part in (real, imaginary)]
            if bare[0] != bare[1] or real.index != imaginary.index:
                raise QneuronError("its real and imaginary parts have different labels. Give them the same.")
            table = replace(complex_of(real, imaginary), names=bare[0], doubtful_header=())
        if self.major is None:
            return table
        if table.writer != "unknown":
            raise QneuronError("the order of its axes is not in doubt. Remove major.")
        return replace(
            table,
            cells=table.cells.T if self.major == "column" else table.cells,
            writer="matlab" if self.major == "column" else None,
        )

    def complex_table(self, table: Table, count: int | None = None) -> Table:
        """A table's numbers with their labels, where it holds matrices, or a list of `count` numbers."""
        height, width = np.atleast_2d(table.cells).shape[:2]
        table = headers.settle_header(table, [count] if count else range(width, height + 1, width), math.inf)
        table = headers.pick_columns(table, self.columns)
        return headers.amplitudes(table, None, self.parts, self.columns is not None)

    def numbers(self, count: int | None = None) -> Array:
        """A copy of the array, as complex numbers. `count` is its length, where that is known."""

        def read(content: Any) -> Array:
            if not isinstance(content, Table):
                raise QneuronError("expected a plain array of numbers.")
            if content.cells.size == max(content.cells.shape):  # A list is the same in either order of its axes.
                return self.complex_table(content, count).cells
            return _one_way(content, lambda table: [self.complex_table(table, count).cells])[0]

        return np.array(np.concatenate(self.each(read)), complex, order="C")

    def is_little(self, item: object = None) -> bool:
        """Whether the first wire is the least significant, as it is in circuits and Qiskit's objects by default."""
        return self.qubit_order == "little" if self.qubit_order else foreign.library(type(item)) in ("qiskit", "stim")


def read_states(value: object, dims: Sequence[int], role: Role | None = None) -> States:
    """The states of wires `dims` in arrays of kets, density matrices or bits, or in circuits or other objects."""
    source = Source.of(value)
    return States.concatenate(source.each(lambda content: states_of(content, source, dims, role or Role())))


def states_of(content: Any, source: Source, dims: Sequence[int], role: Role) -> States:
    """The states in one of a source's contents."""
    if isinstance(content, Table):
        return States(dims, _one_way(content, lambda table: _table_states(table, source, dims, role).factors, True))
    state = np.array(foreign.state_array(content, dims), complex)[None]
    state = reverse_wires(state, dims, state.ndim - 1) if source.is_little(content) else state
    checked = check_kets(state, "state", source.repair) if state.ndim == 2 else check_densities(state, source.repair)
    return States(dims, [checked])


def needs_dims(value: object) -> bool:
    """Whether a matrix can be read only once the dimensions of its wires are known."""
    if isinstance(value, list | tuple):
        return any(isinstance(item, Mapping) and needs_dims(item) for item in value)
    return isinstance(value, Mapping) and value.get("qubit_order") == "little"


def read_matrix(value: object, dims: Sequence[int] | None = None, copies: int = 1) -> Array:
    """A matrix, or a stack of them, with the first wire most significant. A Choi matrix has two `copies` of `dims`."""
    if isinstance(value, list | tuple) and any(isinstance(item, Mapping | os.PathLike) for item in value):
        matrices = [read_matrix(item, dims) for item in value]
    else:
        source = Source.of(value)
        matrices = source.each(lambda content: matrix_of(content, source, dims, copies))
    if len({matrix.shape for matrix in matrices}) > 1:
        raise QneuronError("the matrices differ in shape. Give them all on the same wires.")
    return np.array(matrices if len(matrices) > 1 else matrices[0], complex, order="C")


def matrix_of(content: Any, source: Source, dims: Sequence[int] | None, copies: int = 1) -> Array:
    """The matrix, or the stack, in one of a source's contents."""
    little, keys = source.is_little(content), source.arrangement
    if isinstance(content, Table):
        wires = dims and [*(dims[::-1] if little else dims)] * copies
        (matrix,) = _one_way(content, lambda table: [matrix_stack(source.complex_table(table), wires, keys)])
    else:
        matrix, own = foreign.matrix_array(content, source.repair)
        dims = own if dims is None or math.prod(dims) != matrix.shape[-1] else dims
        if copies > 1 and matrix.ndim == 3:
            raise QneuronError("this is a whole channel, and not its Choi matrix. Give it as kraus.")
    limits.require_at_most(matrix.shape[-1], limits.MATRIX_DIM, "columns", "Split the op into narrower ones.")
    if not little:
        return matrix
    dims = dims or [2] * ((matrix.shape[-1].bit_length() - 1) // copies)
    dim = math.prod(dims)
    if matrix.shape[-2:] != (dim**copies,) * 2:
        raise QneuronError(f"a matrix of shape {matrix.shape} does not fit wires of dimensions {tuple(dims)!r:.60}.")
    order = reverse_wires(np.arange(dim), dims, 1)
    order = order if copies == 1 else (dim * order[:, None] + order).ravel()
    return matrix[..., order[:, None], order]


def read_unitary(value: object, dims: Sequence[int] | None = None) -> Array:
    """A unitary, or a stack of them. Real and imaginary parts are found where only one arrangement is unitary."""
    matrix = read_matrix(value, dims)
    flat = np.concatenate(matrix) if matrix.ndim == 3 and len(matrix) == 2 else matrix
    if not matrix.imag.any() and not _is_unitary(matrix):
        joins = [split_parts(Table(flat), parts).cells for parts in _fitting_parts(flat)]
        found = [join for join in joins if _is_unitary(join)]
        if found and (needs_dims(value) or not np.array_equal(found[0], found[-1])):
            raise QneuronError('it holds real and imaginary parts. Say how with parts = "pairs", "halves" or "blocks".')
        matrix = found[0] if found else matrix
    return check_unitary(matrix, asks_repair(value))


def read_kraus(value: object, dims: Sequence[int] | None = None) -> Array:
    """The Kraus operators (operator, d, d) of a channel."""
    kraus = read_matrix(value, dims)
    check_finite(kraus, "matrix" if kraus.ndim == 3 else "row")
    dim = math.isqrt(len(kraus))
    hermitian = kraus.shape == (dim**2, dim**2) and np.allclose(kraus, dagger(kraus), atol=0.1)
    if hermitian and not _is_unitary(kraus) and min(abs(np.trace(kraus) / trace - 1) for trace in (1, dim)) < 0.1:
        raise QneuronError("this looks like a Choi matrix, and not like Kraus operators. Give it as choi = ...")
    return check_kraus(kraus, asks_repair(value))


def read_choi(value: object, dims: Sequence[int] | None = None) -> Array:
    """The Kraus operators (operator, d, d) of a channel that is given as its Choi matrix."""
    if foreign.is_channel(value.get("array") if isinstance(value, Mapping) else value):
        return read_kraus(value, dims)
    return check_choi(read_matrix(value, dims, copies=2), asks_repair(value))


def _table_states(table: Table, source: Source, dims: Sequence[int], role: Role) -> States:
    layout, picked, little, dim = source.layout, source.columns is not None, source.is_little(), math.prod(dims)
    if table.doubtful_header:
        rows = [role.samples] if role.samples else []
        fractions = not (table.is_text or bits.is_whole(table.cells))
        one_ket = table.cells.shape[1] == 1 and (len(table.cells) == dim or fractions)
        levels = max(dims) if layout in (None, "bits") else 2
        table = headers.settle_header(table, [*rows, dim] if one_ket and layout != "bits" else rows, levels)
    table = headers.pick_columns(table, source.columns)
    if not picked and table.names:
        table, layout = bits.by_names(table, layout, dims, role)
    if layout in (None, "bits") and bits.holds_labels(table, dims):
        return bits.labelled_states(table, dims, little)
    index = table.index
    table = headers.amplitudes(table, None if layout == "bits" else dim, source.parts, picked or layout == "bits")
    labelled = table.index != index and all(map(is_label, table.index))
    if layout is None and labelled and table.cells.shape[1] < dim and bits.is_whole(table.cells):
        raise QneuronError(
            'its labels could be the states, or could name its rows. Pick with columns = 1, or add layout = "columns".'
        )
    if layout == "bits" or (layout is None and bits.holds_bits(table, dims, role, picked, source.file is not None)):
        if not picked:
            bits.check_column_order(table, role)
        return bits.basis_states(table, dims, role, little)
    ordered = dims[::-1] if little else dims
    try:
        states = States(ordered, [checked_states(table, ordered, source.arrangement._replace(layout=layout))])
    except QneuronError as error:
        if source.layout is None and bits.is_whole(table.cells) and role.samples and table.names and not picked:
            wanted = f"named label, or after the wires ({listed(role.wires)})"
            raise QneuronError(
                f"none of its columns ({listed(table.names)}) is {wanted}. Add columns = [...]."
            ) from None
        if source.layout is None and bits.is_whole(table.cells):
            raise type(error)(f'{error} If it is a table of bits, add layout = "bits".') from None
        raise
    return states.reversed() if little else states


def _one_way(table: Table, read: Callable[[Table], Sequence[Array]], kets: bool = False) -> Sequence[Array]:
    """What `read` makes of a table. One whose axes may be reversed is read twice, and a repair is reported once."""
    if table.writer != "unknown" or table.cells.ndim < 2:
        return read(table)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = either_order(table, read, kets)
    for warning in caught[:1]:
        warnings.warn(warning.message, stacklevel=2)
    return result


def _fitting_parts(matrix: Array) -> list[Parts]:
    if matrix.ndim == 2 and len(matrix) == 2 * matrix.shape[1]:
        return ["blocks"]
    if matrix.ndim == 2 and 2 * len(matrix) == matrix.shape[1]:
        return ["pairs", "halves"]
    return ["pairs"] if matrix.ndim == 3 and matrix.shape[1:] == (len(matrix), 2) else []


def _is_unitary(matrix: Array) -> bool:
    if matrix.ndim not in (2, 3) or matrix.shape[-1] != matrix.shape[-2]:
        return False
    with np.errstate(all="ignore"):
        return bool(np.abs(dagger(matrix) @ matrix - np.eye(matrix.shape[-1])).max() <= TYPED)


def asks_repair(value: object) -> bool:
    """Whether a source, or one of a list of them, has `repair = true`."""
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, Mapping) and item.get("repair") is True for item in items)


def _named(name: str) -> AbstractContextManager[None]:
    return at(name) if name else nullcontext()
