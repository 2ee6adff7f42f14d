"""Operations that remember how to pull a gradient back, so that the reverse pass is the plan read backwards.

The cotangent of a complex tensor z is ∂C/∂z, with z̄ held still. The bra copy of the network has none: its part of
the gradient is the conjugate of the ket's.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence

import numpy as np

from qneuron.engine.indices import POINT
from qneuron.engine.products import Rank, laid_out, multiply, product
from qneuron.engine.program import Indices, Program, Tensor

Pull = Callable[[Tensor], Iterable[tuple[int, Tensor]]]
"""From a result's cotangent to the mark and the cotangent of each operand."""


class Tape:
    """Writes the forward steps into a program, and on request the reverse ones."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._pulls: list[Pull | None] = []
        self._extra: Indices = ()
        self._wholes: dict[int, Tensor] = {}

    def variable(self, tensor: Tensor) -> Tensor:
        """The tensor as one whose gradient is wanted."""
        return self._marked(tensor, None)

    def contract(self, a: Tensor, b: Tensor, keep: Container[int]) -> Tensor:
        """Contract two tensors, summing every index that is not in `keep`."""
        a = self.total(a, lambda index: index in keep or index in b.indices)
        b = self.total(b, lambda index: index in keep or index in a.indices)
        a, b, out = product(self.program, a, b, keep)
        operands = [(x.mark, x.indices, other) for x, other in ((a, b), (b, a)) if x.mark is not None]
        order = out.indices

        def pull(back: Tensor) -> Iterator[tuple[int, Tensor]]:
            if len(operands) == 2:  # One copy serves both products.
                back = self.program.arrange(back, self._with_extra(order))
            for mark, indices, other in operands:
                yield mark, multiply(self.program, back, other, {*indices, *self._extra})

        return self._marked(out, pull) if operands else out

    def total(self, tensor: Tensor, kept: Callable[[int], bool]) -> Tensor:
        """The sum of a tensor over the indices that are not `kept`."""
        gone = [index for index in tensor.indices if not kept(index)]
        if not gone:
            return tensor
        ones = self.program.constant(np.ones(self.program.size(gone)), gone)
        return self.contract(tensor, ones, set(filter(kept, tensor.indices)))

    def offset(self, tensor: Tensor, constant: Tensor) -> Tensor:
        """The sum of a tensor and a constant that has some of its indices."""
        program, mark = self.program, tensor.mark
        order = tuple(index for index in tensor.indices if index not in constant.indices) + constant.indices
        tensor, shape = program.arrange(tensor, order), (-1, constant.array.size)
        out = program.empty(order, tensor.array.dtype, tensor.constant)
        arrays = (each.array.reshape(shape) for each in (tensor, constant, out))
        program.step(program.xp.add, *arrays, now=out.constant)
        return out if mark is None else self._marked(out, lambda back: [(mark, back)])

    def evolve(
        self, state: Tensor, blocks: Sequence[tuple[Tensor, Container[int]]], rank: Rank, stored: bool
    ) -> Tensor:
        """Apply isometries to a ket in turn, each with the indices to keep. Kets not `stored` are un-computed."""
        program, first, history = self.program, state.mark, []
        for block, keep in blocks:
            block = program.arrange(block, sorted(block.indices, key=rank))
            history.append((block, frozenset(state.indices)))
            state = laid_out(program, state, block, keep, rank)
            state = self.contract(state, block, keep) if stored else multiply(program, state, block, keep)
        marked = [number for number, (block, _) in enumerate(history) if block.mark is not None]
        if stored or (first is None and not marked):
            return state

        def pull(back: Tensor, ket: Tensor = state) -> Iterator[tuple[int, Tensor]]:
            needed = history[0 if first is not None else marked[0] :]
            for left, (block, before) in reversed(list(enumerate(needed))):
                ket = laid_out(program, ket, block, before, rank)
                back = program.arrange(back, self._with_extra(ket.indices))
                ket = multiply(program, ket, program.conjugate(block), before)
                if block.mark is not None:
                    yield block.mark, multiply(program, back, ket, {*block.indices, *self._extra})
                if left or first is not None:
                    back = multiply(program, back, block, {*before, *self._extra})
            if first is not None:
                yield first, back

        return self._marked(state, pull)

    def relabel(self, tensor: Tensor, indices: Sequence[int]) -> Tensor:
        """The same entries under other labels, one for each of its own."""
        out = Tensor(tensor.array, self.program.present(indices), tensor.constant, tensor.lease)
        if (mark := tensor.mark) is None:
            return out
        old = dict(zip(out.indices, tensor.indices, strict=True))

        def pull(back: Tensor) -> Iterator[tuple[int, Tensor]]:
            yield mark, Tensor(back.array, tuple(old.get(index, index) for index in back.indices), False, back.lease)

        return self._marked(out, pull)

    def conjugate(self, tensor: Tensor) -> Tensor:
        """The complex conjugate, as a factor of the ket."""
        out, mark = self.program.conjugate(tensor), tensor.mark
        return out if mark is None else self._marked(out, lambda back: [(mark, self.program.conjugate(back))])

    def curve(self, value: Tensor, derivative: Tensor, argument: Tensor) -> Tensor:
        """`value` as a function, entry by entry, of `argument`, whose derivative is given."""
        program, mark, indices, dtype = self.program, argument.mark, argument.indices, value.array.dtype
        if mark is None:
            return value

        def pull(back: Tensor) -> Iterator[tuple[int, Tensor]]:
            if dtype.kind != "c" and back.array.dtype.kind == "c":
                real = program.empty(back.indices, dtype, False)
                program.step(program.xp.copyto, real.array, back.array.reshape(-1).real)
                back = real
            yield mark, multiply(program, back, derivative, {*indices, *self._extra})

        return self._marked(value, pull)

    def part(self, whole: Tensor, start: int, indices: Sequence[int]) -> Tensor:
        """The entries of `whole` from `start` on, as a tensor. Parts of one whole must not overlap."""
        program, mark = self.program, whole.mark
        indices, cut = program.present(indices), slice(start, start + program.size(indices))
        if POINT in whole.indices:
            out, points = program.empty((POINT, *indices), whole.array.dtype, False), program.sizes[POINT]
            program.step(program.xp.copyto, out.array.reshape(points, -1), whole.array.reshape(points, -1)[:, cut])
            return out
        out = Tensor(whole.array.reshape(-1)[cut], indices, whole.constant, whole.lease)
        if mark is None:
            return out
        layout, dtype = whole.indices, whole.array.dtype

        def pull(back: Tensor) -> Iterator[tuple[int, Tensor]]:
            if mark not in self._wholes:
                self._wholes[mark] = program.zeros(self._extra + layout, dtype)
                yield mark, self._wholes[mark]
            rows = program.size(self._extra)
            target = self._wholes[mark].array.reshape(rows, -1)[:, cut]
            if rows == 1 and back.array.dtype == dtype:
                program.copy(back, indices, target)
            else:
                source = program.arrange(back, self._extra + indices)
                entries = source.array.reshape(rows, -1)
                program.step(program.xp.copyto, target, entries if dtype.kind == "c" else entries.real)

        return self._marked(out, pull)

    def reverse(self, seeds: Iterable[tuple[Tensor, Tensor]], extra: Indices = ()) -> dict[int, Tensor]:
        """Write the reverse pass from (result, cotangent) pairs, and give each variable's cotangent by its mark.

        Every cotangent carries the indices `extra`, which are never summed.
        """
        self._extra, self._wholes = self.program.present(extra), {}
        backs: dict[int, Tensor] = {}

        def gather(pairs: Iterable[tuple[int, Tensor]]) -> None:
            for mark, back in pairs:
                backs[mark] = self.program.add(backs[mark], back) if mark in backs else back

        gather((result.mark, seed) for result, seed in seeds if result.mark is not None)
        for mark, pull in reversed(list(enumerate(self._pulls))):
            if pull is not None and mark in backs:
                gather(pull(backs.pop(mark)))
        return backs

    def _with_extra(self, order: Indices) -> Indices:
        return self._extra + tuple(index for index in order if index not in self._extra)

    def _marked(self, tensor: Tensor, pull: Pull | None) -> Tensor:
        self._pulls.append(pull)
        return Tensor(tensor.array, tensor.indices, tensor.constant, tensor.lease, len(self._pulls) - 1)
