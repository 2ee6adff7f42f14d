"""A one-qubit unitary as the fewest named gates and rotations."""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from qneuron.circuits.gate import matrix_of
from qneuron.quantum.linalg import Array
from qneuron.simplifying.euler import to_angles

EXACT = 1e-9
"""Angles this near are the same."""
# Fewer gates always win. Among as many, Clifford gates come first, and the familiar ones first among those.
_PRICES = {"h": 1.0, "x": 1.02, "z": 1.02, "y": 1.04, "s": 1.05, "sdg": 1.06, "sx": 1.1, "sxdg": 1.11}
_OTHER_PRICES = {"t": 1.3, "tdg": 1.3, "snapped": 1.4, "free": 1.6}
_H = matrix_of("h")


class Letter(NamedTuple):
    """A named gate, or "rx", "ry" or "rz" with its angle."""

    name: str
    angle: float | None = None

    @property
    def matrix(self) -> Array:
        """Its unitary."""
        return matrix_of(self.name) if self.angle is None else matrix_of(self.name, self.angle)


Word = tuple[Letter, ...]
"""Letters in the order that they act."""


def price(word: Iterable[Letter]) -> float:
    """What a word counts for: a little over its length."""
    return sum(
        (_PRICES | _OTHER_PRICES)[name if angle is None else "snapped" if is_multiple(angle, math.pi / 4) else "free"]
        for name, angle in word
    )


def product(word: Iterable[Letter]) -> Array:
    """The unitary of a word."""
    return reduce(lambda matrix, letter: letter.matrix @ matrix, word, matrix_of("i"))


def spell(matrix: Array) -> Word:
    """The cheapest word found for a unitary, up to a phase.

    >>> [letter.name for letter in spell(matrix_of("ry", math.pi / 2))]
    ['h', 'x']
    """
    word = _named(matrix)
    return word if word is not None else min(_euler_words(matrix), key=price)


def is_multiple(angle: float, unit: float) -> bool:
    """Whether an angle is a whole number of units."""
    return abs(math.remainder(angle, unit)) < EXACT


def rotation(axis: str, angle: float) -> Word:
    """A rotation, by its name if it has one."""
    letter = Letter(f"r{axis}", math.remainder(angle, 2 * math.pi))
    word = _named(letter.matrix) if is_multiple(angle, math.pi / 4) else None
    return (letter,) if word is None or len(word) > 1 else word


def _named(matrix: Array) -> Word | None:
    words, matrices = _table()
    overlaps = matrices.conj() @ matrix.ravel() / 2
    nearest = int(np.abs(overlaps).argmax())
    return words[nearest] if np.abs(matrices[nearest] * overlaps[nearest] - matrix.ravel()).max() < EXACT else None


def _euler_words(matrix: Array) -> Iterator[Word]:
    """Z, then Y or X, then Z, with the middle turned either way, and perhaps H before or after."""
    h = (Letter("h"),)
    for first, last, middle in ((), (), matrix), (h, (), matrix @ _H), ((), h, _H @ matrix):
        a, b, c = to_angles(middle).tolist()
        for quarters, (axis, sign) in enumerate((("y", 1), ("x", 1), ("y", -1), ("x", -1))):
            shift = quarters * math.pi / 2
            yield first + rotation("z", a - shift) + rotation(axis, sign * b) + rotation("z", c + shift) + last


@cache
def _table() -> tuple[list[Word], Array]:
    """T, its inverse, and each of the 24 Clifford gates, with their matrices."""
    words = [tuple(map(Letter, names)) for size in range(4) for names in itertools.product(_PRICES, repeat=size)]
    kept: list[Word] = []
    matrices = np.zeros((0, 4), complex)
    for word in [(Letter("t"),), (Letter("tdg"),), *sorted(words, key=price)]:
        matrix = product(word).ravel()
        if len(kept) < 26 and (np.abs(matrices.conj() @ matrix) < 1.99).all():
            kept, matrices = [*kept, word], np.vstack([matrices, matrix])
    return kept, matrices
