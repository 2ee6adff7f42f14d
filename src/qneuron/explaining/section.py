"""One section of an explanation, before and after its gauge is fixed."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from qneuron.errors import printable
from qneuron.quantum.linalg import Array

WIDEST = 32
"""The largest dimension of the wires whose states, measurement or correction are written out."""
MOST_ROWS = 16
_COLUMNS = 100


class Leg(NamedTuple):
    """A wire from the step that last changed it, or from the start if that is -1. It has one basis throughout."""

    wire: str
    since: int


class LegOperators(NamedTuple):
    """Positive operators (k, d, d) on some legs. The first `mirrored` legs are the inputs of a Choi matrix."""

    legs: tuple[Leg, ...]
    stack: Array
    mirrored: int = 0
    ordered: bool = True
    """Whether the order of the stack means anything. That of outcomes which are only labels does not."""


class Section(msgspec.Struct, frozen=True):
    """Some sentences, perhaps a table whose first row is its head, and the figures behind them."""

    kind: str
    title: str
    sentences: Sequence[str]
    table: Sequence[Sequence[str]] = ()
    facts: Mapping[str, Any] = {}

    def __str__(self) -> str:
        wrapper = textwrap.TextWrapper(_COLUMNS - 2, break_on_hyphens=False)
        lines = [line for sentence in self.sentences for line in wrapper.wrap(printable(sentence))]
        rows = [list(map(printable, row)) for row in self.table]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n  ".join([printable(self.title), *lines])


class PendingSection(NamedTuple):
    """A section that waits for the gauge. `write` takes the stacks of its operators, once that is fixed.

    With `takes_gauge` it takes the unitary of each stack instead. It gives None if there is nothing to say.
    """

    time: int
    operators: list[LegOperators]
    write: Callable[[list[Array]], Section | None]
    takes_gauge: bool = False


def remark(time: int, kind: str, title: str, sentence: str) -> PendingSection:
    """A section of one sentence."""
    return PendingSection(time, [], lambda _: Section(kind, title, [sentence]))
