"""Contraction on paper: merging sets of indices, and adding up the time and memory that doing it would take."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from qneuron.engine.program import MOVE

# Nanoseconds on one ordinary core. Only their ratios steer the choice of a plan.
CALLS = 900
MULTIPLY_ADD = 0.15
_SMALL_PRODUCT = 50
_HUGE = 10**60
_FOLDED = 256  # Entries up to which constants are merged even though the result is larger.


class Contraction(NamedTuple):
    """Contract two tensors into a new one, which is numbered next and has the indices `keep`."""

    a: int
    b: int
    keep: frozenset[int]


class Operand(NamedTuple):
    """A tensor as the planner sees it."""

    indices: frozenset[int]
    size: int
    varies: bool
    time: int


class CostModel:
    """A tensor network part of the way through its contraction."""

    def __init__(
        self, nodes: Iterable[tuple[Iterable[int], bool, int]], output: Iterable[int], sizes: list[int], gradient: bool
    ) -> None:
        self.sizes, self.gradient = sizes, gradient
        self.output = frozenset(output)
        self.terms: dict[int, Operand] = {}
        self.holders: dict[int, set[int]] = {}
        self.contractions: list[Contraction] = []
        self.time = 0.0
        """Nanoseconds for one pass, with a small share of the work that is done only once."""
        self.work = self.held = self.largest = self._count = 0
        for indices, varies, time in nodes:
            self._insert(frozenset(index for index in indices if sizes[index] > 1), varies, time)

    def fork(self) -> "CostModel":
        """A copy that can go its own way."""
        twin = copy.copy(self)
        twin.terms, twin.contractions = dict(self.terms), list(self.contractions)
        twin.holders = {index: set(holders) for index, holders in self.holders.items()}
        return twin

    def size(self, indices: Iterable[int]) -> int:
        """The entries in a tensor with these indices."""
        return min(math.prod(map(self.sizes.__getitem__, indices)), _HUGE)

    def result(self, a: int, b: int) -> frozenset[int]:
        """The indices that are left after contracting two terms."""
        first, second, holders = self.terms[a].indices, self.terms[b].indices, self.holders
        return frozenset(
            [i for i in first | second if i in self.output or len(holders[i]) > 1 + (i in first and i in second)]
        )

    def merge(self, a: int, b: int, stored: bool = True) -> int:
        """Contract two terms. Unless the operands are `stored` for the reverse pass, it un-computes them."""
        keep = self.result(a, b)
        first, second = self.terms.pop(a), self.terms.pop(b)
        for number, term in ((a, first), (b, second)):
            for index in term.indices:
                self.holders[index].discard(number)
        varies = first.varies or second.varies
        number = self._insert(keep, varies, max(first.time, second.time))
        self.contractions.append(Contraction(a, b, keep))

        common, size = first.indices & second.indices, self.terms[number].size
        work = first.size * second.size // self.size(common)
        time = CALLS + MULTIPLY_ADD * (work + MOVE * (first.size + second.size + size) // 2)
        if (batch := common & keep) and batch != common:
            time += _SMALL_PRODUCT * self.size(batch)
        passes = 1 + self.gradient * (first.varies + second.varies + (not stored))
        self.time += time * passes if varies else time / (64 if self.gradient else 1)
        self.work += work * passes if varies or not self.gradient else 0
        if varies and stored and self.gradient:
            self.held += first.size * second.varies + second.size * first.varies
        self.largest = max(self.largest, size, first.size * first.varies, second.size * second.varies)
        return number

    def merge_all(self, numbers: Sequence[int], stored: bool = True) -> int:
        """Contract terms one after another."""
        total, *rest = numbers
        for number in rest:
            total = self.merge(total, number, stored)
        return total

    def fold_constants(self) -> None:
        """Merge neighbouring constants wherever that makes nothing larger, and then wherever the result is small."""
        self._fold(0)
        self._fold(_FOLDED)

    def _fold(self, small: int) -> None:
        waiting = [number for number, term in reversed(self.terms.items()) if not term.varies]
        while waiting:
            if (a := waiting.pop()) not in self.terms:
                continue
            term = self.terms[a]
            near = {b for index in term.indices if len(self.holders[index]) <= 8 for b in self.holders[index]}
            for b in sorted(near - {a}):
                other = self.terms[b]
                if not other.varies and self.size(self.result(a, b)) <= max(term.size, other.size, small):
                    waiting.append(self.merge(a, b))
                    break

    def _insert(self, indices: frozenset[int], varies: bool, time: int) -> int:
        number, self._count = self._count, self._count + 1
        self.terms[number] = Operand(indices, self.size(indices), varies, time)
        for index in indices:
            self.holders.setdefault(index, set()).add(number)
        return number
