"""Users' arrays, given in Python, typed into a task file or named by path, as matrices or as states."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at
from qneuron.io import bits, foreign, headers
from qneuron.io.bits import Role
from qneuron.io.layouts import Layout, SampleAxis, checked_states, find_layout, matrix_stack, reverse_wires
from qneuron.io.numbers import as_array
from qneuron.io.tables import Columns, Parts, Table
from qneuron.quantum.checks import check_densities, check_kets
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States
from qneuron.spec import Name, Spec

Items = dict[str, Any]
"""Circuits, cells or other libraries' objects, each one state or matrix, by their place for messages."""


class Source(Spec, frozen=True, kw_only=True):
    """Where an array is (`file` and `key`, or `array` itself), and how to read it. See docs/state-files.md."""

    file: str | None = None
    key: Name | None = None
    array: Any = None
    layout: Layout | None = None
    columns: Columns | None = None
    parts: Parts | None = None
    sample_axis: SampleAxis | None = None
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

    @contextmanager
    def opened(self) -> Iterator[Table | Items]:
        """What the source holds, for a block whose errors name the file. NaNs in it are the block's to refuse."""
        content = self._content()
        with nullcontext() if self.file is None else at(self.file), np.errstate(all="ignore"):
            yield content.pick(self.columns) if isinstance(content, Table) else content

    def numbers(self) -> Array:
        """A copy of the array, as complex numbers."""
        with self.opened() as content:
            if not isinstance(content, Table):
                raise QneuronError("expected a plain array of numbers.")
            return _complex(content.joined(self.parts)).cells

    def is_little(self, item: object = None) -> bool:
        """Whether the first wire is the least significant, as it is in Qiskit's objects unless the user says not."""
        return self.qubit_order == "little" if self.qubit_order else foreign.library(type(item)) == "qiskit"

    def _content(self) -> Table | Items:
        given = self.array
        if self.file is not None:
            from qneuron.io.readers import read_file

            return read_file(self.file, self.key)
        if foreign.library(type(given)):
            return {"": given}
        if isinstance(given, list | tuple) and any(map(foreign.library, set(map(type, given)))):
            return {f"item {number}": item for number, item in enumerate(given, 1)}
        return Table(as_array(given))


def read_matrix(value: object) -> Array:
    """A matrix, or a stack of them, with the first wire most significant."""
    source = Source.of(value)
    with source.opened() as content:
        if not isinstance(content, Table):
            matrices = _each(content, lambda item: _ordered(foreign.matrix_array(item), source.is_little(item)))
            if len({matrix.shape for matrix in matrices}) > 1:
                raise QneuronError("the matrices differ in shape. Give them all on the same wires.")
            return np.array(matrices if len(matrices) > 1 else matrices[0], complex)
        matrix = _complex(content.joined(source.parts)).cells
        if matrix.ndim == 3:
            matrix = matrix_stack(matrix, source.sample_axis, (source.file or "").lower().endswith(".mat"))
        elif content.lines and len(matrix) > (side := matrix.shape[1]) > 1 and len(matrix) % side == 0:
            matrix = matrix.reshape(-1, side, side)  # Text has a stack's matrices one below another.
        return _ordered(matrix, source.is_little())


def read_states(value: object, dims: Sequence[int], role: Role | None = None) -> States:
    """The states of wires `dims` in an array of kets, density matrices or bits, or in circuits or other objects."""
    source = Source.of(value)
    with source.opened() as content:
        if isinstance(content, Table):
            return _table_states(content, source, dims, role or Role())
        stack = foreign.stacked(_each(content, lambda item: foreign.state_array(item, dims)))
        little = np.array([source.is_little(item) for item in content.values()])
        stack[little] = reverse_wires(stack[little], dims, stack.ndim - 1)
        return States(dims, [check_kets(stack, "state") if stack.ndim == 2 else check_densities(stack, source.repair)])


def _table_states(table: Table, source: Source, dims: Sequence[int], role: Role) -> States:
    layout, picked, in_file = source.layout, source.columns is not None, source.file is not None
    if not picked and table.names:
        table, layout = headers.by_header(table, layout, dims, role)
    if layout in (None, "bits") and bits.holds_labels(table, dims):
        return bits.labelled_states(table, dims, source.is_little())
    if layout != "bits":
        table = headers.amplitude_columns(table.joined(source.parts), dims)
    table = table.parsed()
    if layout == "bits" or (layout is None and bits.holds_bits(table, dims, role, picked, in_file)):
        return bits.basis_states(table, dims, role, source.is_little())
    amplitudes = _complex(table)
    layout = layout or find_layout(amplitudes.cells, math.prod(dims), in_file)
    try:
        states = checked_states(amplitudes, layout, dims, source.sample_axis, source.repair)
    except QneuronError as error:
        maybe_bits = source.layout is None and bits.is_whole(table.cells)
        raise type(error)(f"{error}" + ' If it is a table of bits, add layout = "bits".' * maybe_bits) from None
    return States(dims, [reverse_wires(states, dims, states.ndim - 1) if source.is_little() else states])


def _complex(table: Table) -> Table:
    return replace(table, cells=np.array(table.parsed().cells, complex, order="C"))


def _each(items: Items, function: Callable[[Any], Array]) -> list[Array]:
    arrays = []
    for place, item in items.items():
        with at(place) if place else nullcontext():
            arrays.append(function(item))
    return arrays


def _ordered(matrix: Array, little: bool) -> Array:
    limits.require_at_most(matrix.shape[-1], limits.MATRIX_DIM, "columns", "Split the op into narrower ones.")
    if not little:
        return matrix
    qubits = matrix.shape[-1].bit_length() - 1
    if matrix.shape[-2:] != (2**qubits,) * 2:
        raise QneuronError(
            f"only square matrices on qubits can have their order reversed, and this has shape {matrix.shape}. "
            'Add qubit_order = "big" to take it as it is.'
        )
    return reverse_wires(matrix, [2] * qubits, axes=2)
