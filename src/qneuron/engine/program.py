"""A program: a flat list of array calls on buffers that are allocated once.

Every reshape is a view made while the program is written, so running it is nothing but the calls. Steps on constants
run at once, and never enter the list.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from qneuron.engine import cores
from qneuron.engine.backend import Backend
from qneuron.quantum.linalg import Array

Indices = tuple[int, ...]

_REUSED = 1 << 10  # Entries in the smallest buffer that is worth using twice.
_GATHERED = 1 << 16  # Entries in the largest table of positions: gathering by one beats transposing many short axes.
_SHARED = 1 << 21  # Multiply-adds in the smallest piece of a step that is worth a thread.
MOVE = 8
"""Multiply-adds in the time that it takes to move one entry."""


class Tensor(msgspec.Struct, frozen=True, eq=False):
    """A contiguous array whose axes have labels. Indices of size one are left out."""

    array: Array
    indices: Indices
    constant: bool = False
    lease: object = None
    """Keeps the buffer from other steps while any tensor refers to it."""
    mark: int | None = None
    """Its position on the tape, if it has a gradient."""


class _Lease:
    """Steps are written in the order in which they run, so a buffer is free as soon as its last tensor is gone."""

    def __init__(self, buffer: Array, shelf: list[Array]) -> None:
        self._buffer, self._shelf = buffer, shelf

    def __del__(self) -> None:
        self._shelf.append(self._buffer)


class Program:
    """Writes steps. `sizes` holds the size of every index."""

    def __init__(self, sizes: list[int], backend: Backend) -> None:
        self.sizes, self.backend, self.xp = sizes, backend, backend.xp
        self._steps: list[cores.Step] = []
        self._shelves: dict[tuple[int, Any], list[Array]] = {}

    def finish(self) -> list[cores.Step]:
        """The steps written since the last call."""
        steps, self._steps = self._steps, []
        return steps

    def size(self, indices: Sequence[int]) -> int:
        """The entries in a tensor with these indices."""
        return math.prod(map(self.sizes.__getitem__, indices))

    def present(self, indices: Sequence[int]) -> Indices:
        """The indices that are longer than one."""
        return tuple(index for index in indices if self.sizes[index] > 1)

    def constant(self, array: Array, indices: Sequence[int]) -> Tensor:
        """A host array as a constant."""
        return Tensor(self.backend.put(array), self.present(indices), True)

    def zeros(self, indices: Sequence[int], dtype: Any) -> Tensor:
        """A buffer of its own, which no other step will reuse."""
        return Tensor(self.xp.zeros(self.size(indices), dtype), self.present(indices))

    def empty(self, indices: Sequence[int], dtype: Any, constant: bool) -> Tensor:
        """A buffer for the result of a step."""
        size = self.size(indices)
        if constant or size < _REUSED:
            return Tensor(self.xp.empty(size, dtype), tuple(indices), constant)
        shelf = self._shelves.setdefault((size, np.dtype(dtype)), [])
        buffer = shelf.pop() if shelf else self.xp.empty(size, dtype)
        return Tensor(buffer, tuple(indices), False, _Lease(buffer, shelf))

    def step(self, function: Callable[..., Any], *arguments: Any, now: bool = False) -> None:
        """Append a call, or make it now."""
        if now:
            function(*arguments)
        else:
            self._steps.append((function, arguments))

    def spread(self, work: int, length: int, piece: Callable[[slice], cores.Step], now: bool) -> None:
        """Append a step of `work` multiply-adds, split over the cores along an axis of `length` if that pays."""
        pieces = min(cores.COUNT, work // _SHARED, length) if self.backend.on_host else 1
        if pieces < 2:
            function, arguments = piece(slice(None))
            self.step(function, *arguments, now=now)
        else:
            parts = [slice(length * number // pieces, length * (number + 1) // pieces) for number in range(pieces)]
            self.step(cores.run_together, [piece(part) for part in parts], now=now)

    def each(self, function: Callable[..., Any], operands: Sequence[Array], out: Array, now: bool) -> None:
        """Append `function(*operands, out)` for a function that acts entry by entry."""
        axis = next((axis for axis, length in enumerate(out.shape) if length >= cores.COUNT), 0)

        def piece(part: slice) -> cores.Step:
            cut = (slice(None),) * axis + (part,)
            return function, tuple(array[cut] if array.shape[axis] > 1 else array for array in (*operands, out))

        self.spread(MOVE * out.size, out.shape[axis], piece, now)

    def conjugate(self, tensor: Tensor) -> Tensor:
        """The complex conjugate, with no gradient."""
        if tensor.array.dtype.kind != "c":
            return Tensor(tensor.array, tensor.indices, tensor.constant, tensor.lease)
        out = self.empty(tensor.indices, tensor.array.dtype, tensor.constant)
        self.each(self.xp.conjugate, [tensor.array.reshape(-1)], out.array, out.constant)
        return out

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        """The sum of two tensors with the same indices in any order."""
        b = self.arrange(b, a.indices)
        out = self.empty(a.indices, np.promote_types(a.array.dtype, b.array.dtype), a.constant and b.constant)
        self.each(self.xp.add, [a.array.reshape(-1), b.array.reshape(-1)], out.array, out.constant)
        return out

    def arrange(self, tensor: Tensor, order: Sequence[int]) -> Tensor:
        """The tensor with its indices in `order`."""
        order = self.present(order)
        if order == tensor.indices:
            return tensor
        out = self.empty(order, tensor.array.dtype, tensor.constant)
        self.copy(tensor, order, out.array, out.constant)
        return Tensor(out.array, order, out.constant, out.lease, tensor.mark)

    def copy(self, tensor: Tensor, order: Indices, out: Array, now: bool = False) -> None:
        """Write the tensor, with its indices in `order`, into the contiguous array `out`."""
        shape = tuple(map(self.sizes.__getitem__, tensor.indices))
        shape, axes, table = _transposition(shape, tuple(map(tensor.indices.index, order)))
        if table is not None and self.backend.on_host:
            lead = shape[0] if axes[0] == 0 else 1
            source, target = tensor.array.reshape(lead, len(table), -1), out.reshape(lead, len(table), -1)

            def piece(part: slice) -> cores.Step:
                if lead > 1:
                    return source[part].take, (table, 1, target[part], "wrap")
                return source.take, (table[part], 1, target[:, part], "wrap")

            self.spread(MOVE * out.size, lead if lead > 1 else len(table), piece, now)
        else:
            view = tensor.array.reshape(shape).transpose(axes)
            self.each(self.xp.positive, [view], out.reshape(view.shape), now)


@lru_cache(maxsize=1024)
def _transposition(shape: Indices, axes: Indices) -> tuple[Indices, Indices, Array | None]:
    """The same transposition with neighbouring axes joined, and a table of positions for the part that contractions."""
    runs: list[list[int]] = []
    for axis in axes:
        if runs and runs[-1][-1] == axis - 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    ordered = sorted(runs)
    shape = tuple(math.prod(shape[axis] for axis in run) for run in ordered) or (1,)
    axes = tuple(map(ordered.index, runs)) or (0,)
    first, last = int(axes[0] == 0), len(axes) - (axes[-1] == len(axes) - 1)
    moved = shape[first:last]
    if not moved or math.prod(moved) > _GATHERED:
        return shape, axes, None
    positions = np.arange(math.prod(moved)).reshape(moved)
    return shape, axes, positions.transpose([axis - first for axis in axes[first:last]]).ravel()
