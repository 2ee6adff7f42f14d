"""The contraction of two tensors as one matrix product, moving as few entries as it can."""

import itertools
import math
from collections.abc import Callable, Container

import numpy as np

from qneuron.engine import cores
from qneuron.engine.program import MOVE, Indices, Program, Tensor
from qneuron.quantum.linalg import Array

_LARGE = 1 << 13  # Entries from which a stack of products beats a copy and one product.
_WORTH_A_CALL = 1 << 10  # Multiply-adds that each product of such a stack needs.
_SHORT_ROW = 16  # Products with shorter rows than this are slow.

Rank = Callable[[int], int]
"""Where an index belongs in a ket, when nothing else decides."""


def multiply(program: Program, a: Tensor, b: Tensor, keep: Container[int]) -> Tensor:
    """Contract two tensors, summing every index that is not in `keep`."""
    return product(program, a, b, keep)[2]


def product(program: Program, a: Tensor, b: Tensor, keep: Container[int]) -> tuple[Tensor, Tensor, Tensor]:
    """As `multiply`, but first gives both operands as they were laid out, which is how a reverse pass wants them."""
    if _weight(b) > _weight(a):
        b, a, out = product(program, b, a, keep)
        return a, b, out
    common = set(a.indices).intersection(b.indices)
    summed = {index for index in common if index not in keep}
    dtype = np.promote_types(a.array.dtype, b.array.dtype)
    if common and not summed:
        return _entry_by_entry(program, a, b, common, dtype)
    if b.array.size >= _LARGE and (outer := _outer_sum(program, a, b, common, summed)):
        a, b, stack = product(program, a, b, {*a.indices, *b.indices} - summed | set(outer))
        return a, b, multiply(program, stack, program.constant(np.ones(program.size(outer)), outer), keep)

    free = tuple(index for index in b.indices if index not in common)
    batch, before, inner, after = _groups(program, a.indices, common, summed, program.size(free))
    a = program.arrange(a, batch + before + inner + after)
    if b.indices != batch + inner + free:
        b = program.arrange(b, batch + free + inner)
    stacks, lead, depth, tail, width = map(program.size, (batch, before, inner, after, free))
    if b.indices == batch + inner + free:
        small = _as(b, dtype).reshape(stacks, depth, width).swapaxes(1, 2)
    else:
        small = _as(b, dtype).reshape(stacks, width, depth)
    out = program.empty(batch + before + free + after, dtype, a.constant and b.constant)
    big = _as(a, dtype)
    operands: tuple[Array, ...]
    if not after:
        operands = big.reshape(stacks, lead, depth), small.swapaxes(1, 2), out.array.reshape(stacks, lead, width)
    elif stacks == 1 or lead == 1:
        operands = small, big.reshape(-1, depth, tail), out.array.reshape(-1, width, tail)
    else:
        operands = small[:, None], big.reshape(stacks, lead, depth, tail), out.array.reshape(stacks, lead, width, tail)
    left, right, result = operands
    _matmul(program, left, right, result, out.constant)
    return a, b, out


def laid_out(program: Program, state: Tensor, block: Tensor, keep: Container[int], rank: Rank) -> Tensor:
    """`state` in a layout in which its product with the smaller `block` needs no further copy.

    If it has to be copied, it also goes back towards the order of `rank`, in which later blocks are neighbours.
    """
    common = set(state.indices).intersection(block.indices)
    summed = {index for index in common if index not in keep}
    width = block.array.size // program.size(tuple(common))
    if sum(_groups(program, state.indices, common, summed, width), ()) == state.indices:
        return state
    ranked = tuple(sorted(state.indices, key=rank))
    return program.arrange(state, sum(_groups(program, ranked, common, summed, width), ()))


def _weight(tensor: Tensor) -> int:
    """What it costs to lay a tensor out anew. The heavier operand keeps its layout."""
    return 0 if tensor.constant and tensor.array.size <= 1 << 16 else tensor.array.size


def _as(tensor: Tensor, dtype: np.dtype) -> Array:
    return tensor.array.astype(dtype, copy=False) if tensor.constant else tensor.array


def _groups(
    program: Program, indices: Indices, common: set[int], summed: set[int], width: int
) -> tuple[Indices, Indices, Indices, Indices]:
    """The layout nearest to a tensor's own: shared and kept indices, free ones, summed ones, more free ones."""
    batch = tuple(index for index in indices if index in common and index not in summed)
    inner = tuple(index for index in indices if index in summed)
    free = tuple(index for index in indices if index not in common)
    end = indices.index(inner[-1]) if inner else 0
    after = tuple(index for index in indices[end:] if index not in common)
    before = free[: len(free) - len(after)]
    if before and after:
        tail = program.size(after)
        if tail < _SHORT_ROW:
            return batch, free, inner, ()
        if program.size(indices) < _LARGE or tail * width * program.size(inner) < _WORTH_A_CALL:
            return batch, (), inner, free
    return batch, before, inner, after


def _outer_sum(program: Program, a: Tensor, b: Tensor, common: set[int], summed: set[int]) -> Indices:
    """For two large tensors laid out as (L, M, R) and (L, N, R), the indices L, which are best summed last."""
    lead, tail = (
        tuple(i for i, _ in itertools.takewhile(lambda pair: pair[0] == pair[1] and pair[0] in summed, pairs))
        for pairs in (zip(a.indices, b.indices, strict=False), zip(a.indices[::-1], b.indices[::-1], strict=False))
    )
    if common != summed or len(lead) + len(tail) != len(summed) or not tail:
        return ()
    result = a.array.size * b.array.size // program.size(tuple(summed)) ** 2
    length = program.size(tail)
    return lead if result * length >= _WORTH_A_CALL and result * program.size(lead) <= 4 * a.array.size else ()


def _entry_by_entry(
    program: Program, a: Tensor, b: Tensor, common: set[int], dtype: np.dtype
) -> tuple[Tensor, Tensor, Tensor]:
    """A product that sums nothing. New indices go first, so that the innermost loop stays long."""
    free = tuple(index for index in b.indices if index not in common)
    b = program.arrange(b, free + tuple(index for index in a.indices if index in common))
    runs = [(both, program.size(tuple(run))) for both, run in itertools.groupby(a.indices, common.__contains__)]
    shape = [length for _, length in runs]
    out = program.empty(free + a.indices, dtype, a.constant and b.constant)
    operands = [a.array.reshape(1, *shape), b.array.reshape(-1, *(length if both else 1 for both, length in runs))]
    program.each(program.xp.multiply, operands, out.array.reshape(-1, *shape), out.constant)
    return a, b, out


def _matmul(program: Program, left: Array, right: Array, out: Array, now: bool) -> None:
    """Append `out = left @ right` for stacks of matrices."""
    if out.ndim == 3 and len(out) == 1 and out.size < _LARGE and left.size + right.size < _LARGE:
        program.step(left[0].dot, right[0], out[0], now=now)  # Half the overhead of matmul.
        return
    depth = left.shape[-1]
    if out.ndim == 3 and len(out) == 1 and depth >= max(_LARGE, 16 * out.size) and (parts := math.gcd(depth, 16)) > 1:
        # A long sum into a small result is split along the sum, since halving the result would save no reading.
        partial = program.xp.empty((parts, *out.shape[1:]), out.dtype)
        lefts = left.reshape(-1, parts, depth // parts).swapaxes(0, 1)
        _matmul(program, lefts, right.reshape(parts, depth // parts, -1), partial, now)
        program.step(partial.sum, 0, None, out[0], now=now)
        return
    stacked = [axis for axis in range(out.ndim - 2) if out.shape[axis] >= cores.COUNT]
    axis = stacked[0] if stacked else out.ndim - 2 + (out.shape[-1] > out.shape[-2])
    function = program.backend.matmul if depth > 1 else program.xp.multiply

    def piece(part: slice) -> cores.Step:
        cut = (slice(None),) * axis + (part,)
        return function, (_cut(left, cut, out.ndim - 1), _cut(right, cut, out.ndim - 2), out[cut])

    work = out.size * depth + MOVE * (left.size + right.size + out.size) // 2
    if depth > 1 and depth * out.shape[-2] * out.shape[-1] < _WORTH_A_CALL:
        work = 0  # Threads that make many tiny products only queue for a lock inside BLAS.
    program.spread(work, out.shape[axis], piece, now)


def _cut(operand: Array, cut: tuple[slice, ...], summed: int) -> Array:
    axis = len(cut) - 1
    return operand if axis == summed or operand.shape[axis] == 1 else operand[cut]
