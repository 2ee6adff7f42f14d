"""Choosing, among the bases that a task cannot tell apart, those in which its operators look plainest.

The operators take turns. Each is made as plain as the freedom that is left allows, and only the changes of basis that
keep it so are left to the next. All goes by how the operators look, and nothing by where training left them.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from qneuron.explaining.section import Picture
from qneuron.explaining.symmetry import echelon
from qneuron.quantum import paulis
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.measures import marginal

_STEPS = 150
_STARTS = {32: 32, 64: 6}  # By the largest side of an operator.
_STILL = 3e-3  # A generator that moves an operator less than this leaves it as it is.


def plainest(pictures: Sequence[Picture], generators: Sequence[Array], roughness: float) -> list[Array]:
    """For each picture the unitary U, all from one change of basis, for which its operators U O U† are plainest.

    A symmetry still counts where entries that are off by about `roughness` break it.
    """
    turns = [np.eye(picture.stack.shape[-1], dtype=complex) for picture in pictures]
    moved = [number for number, stack in enumerate(generators) if stack.any()]
    if moved:
        candidates = _Candidates([generators[number] for number in moved], _STILL + 8 * roughness)
        for place, number in enumerate(moved):
            for operator in _in_turn(pictures[number]):
                candidates.settle(place, operator)
        for number, stack in zip(moved, candidates.turns, strict=True):
            turns[number] = stack[0]
    return turns


def reading_order(operators: Array, first: Array | None = None) -> list[int]:
    """Some operators' places, those with larger entries earlier first: after any `first` key, the diagonal leads."""
    keys = _entries(operators) if first is None else np.c_[first, _entries(operators)]
    left, order = list(range(len(keys))), []
    while left:
        order.append(left.pop(_earliest(keys[left])[0]))
    return order


class _Candidates:
    """Changes of basis that are equally good so far. `turns` has a stack of unitaries for each picture."""

    def __init__(self, generators: list[Array], still: float) -> None:
        self._generators, self._still = generators, still
        self._rng = np.random.default_rng(0)
        widest = max(stack.shape[-1] for stack in generators)
        self._count = next((count for side, count in _STARTS.items() if widest <= side), 2)
        self.turns = [np.eye(stack.shape[-1], dtype=complex)[None] for stack in generators]

    def settle(self, picture: int, operator: Array) -> None:
        """Keep the candidates in which an operator is plainest, and the generators that leave it so."""
        if not self._moves(picture, operator).any():
            return self._keep_best(picture, operator)
        self._take(np.arange(self._count) % len(self.turns[0]))
        self._turn(self._rng.uniform(-np.pi, np.pi, (self._count, len(self._generators[0]))))
        self._climb(picture, operator, _STEPS // 5, lean=np.arange(self._count) % 2)
        self._climb(picture, operator, _STEPS)
        self._keep_best(picture, operator)
        self._hop(picture, operator)
        moves = self._moves(picture, operator)
        values, vectors = np.linalg.eigh((moves.conj() @ moves.T).real)
        mixes = echelon(vectors[:, values < self._still**2].T)
        self._generators = [np.tensordot(mixes, stack, 1) for stack in self._generators]
        return None

    def _climb(self, picture: int, operator: Array, steps: int, lean: Array | int = 0) -> None:
        """Gradient ascent, with Barzilai and Borwein's step lengths."""
        generators = self._generators[picture]
        seen = self._seen(picture, operator)
        (height, slope), length = _plainness(seen, generators, lean), np.full(len(seen), 0.1)
        for _ in range(steps):
            if np.abs(slope).max() < 1e-6:
                break
            step = slope * length[:, None]
            turn = _exponential(step, generators)
            trial = turn @ seen @ dagger(turn)
            new_height, new_slope = _plainness(trial, generators, lean)
            up, bend = new_height >= height - 1e-14, (step * (slope - new_slope)).sum(1)
            longer = np.where(bend > 1e-30, (step * step).sum(1) / np.maximum(bend, 1e-30), 2 * length)
            length = np.where(up, longer.clip(max=1e3), length / 4)
            seen[up], height[up], slope[up] = trial[up], new_height[up], new_slope[up]
            self._turn(step * up[:, None])

    def _hop(self, picture: int, operator: Array) -> None:
        """Quarter and half turns lead from one summit to others that are as high, and may read earlier."""
        generators = self._generators[picture]
        hops = np.concatenate([np.eye(len(generators)) * angle for angle in (np.pi / 4, np.pi / 2, -np.pi / 4)])
        hops = np.vstack([np.zeros(len(generators)), hops])
        turns = _exponential(hops, generators)
        for _ in range(len(generators)):
            best = _best(turns @ self._seen(picture, operator)[0] @ dagger(turns), generators)[0]
            if not best:
                return
            self._turn(hops[[best]])

    def _keep_best(self, picture: int, operator: Array) -> None:
        self._take(_best(self._seen(picture, operator), self._generators[picture]))

    def _moves(self, picture: int, operator: Array) -> Array:
        """How each generator moves an operator, without what is too small to count."""
        seen, generators = self._seen(picture, operator)[0], self._generators[picture]
        moves = (generators @ seen - seen @ generators).reshape(len(generators), seen.size)
        return moves * (np.linalg.norm(moves) > self._still)

    def _seen(self, picture: int, operator: Array) -> Array:
        return self.turns[picture] @ operator @ dagger(self.turns[picture])

    def _take(self, rows: Array) -> None:
        self.turns = [stack[rows] for stack in self.turns]

    def _turn(self, angles: Array) -> None:
        pairs = zip(self._generators, self.turns, strict=True)
        self.turns = [
            _exponential(angles, generators) @ stack if generators.any() else stack for generators, stack in pairs
        ]


def _in_turn(picture: Picture) -> Iterator[Array]:
    """A picture's operators with trace 1. If their order means nothing, it goes by what no change of basis alters."""
    traces = np.einsum("kii->k", picture.stack).real
    stack = picture.stack[traces > 1e-3] / traces[traces > 1e-3, None, None]
    if picture.ordered or not len(stack):
        return iter(stack)
    first = marginal(stack, [2] * len(picture.legs), [0])
    keys = [np.einsum("kab,kba->k", each, each).real for each in (first, stack)] + [traces[traces > 1e-3]]
    return iter(stack[np.lexsort(-np.round(keys, 2))])


def _best(operators: Array, generators: Array) -> Array:
    """Which are the plainest, and of those have the largest entries earliest."""
    height = _plainness(operators, generators)[0]
    rows = np.flatnonzero(height > height.max() - 1e-4)
    return rows[_earliest(_entries(operators[rows]))]


def _entries(operators: Array) -> Array:
    flat = operators.swapaxes(1, 2).reshape(len(operators), -1)
    return np.c_[operators.diagonal(0, 1, 2).real, flat.real, flat.imag]


def _earliest(keys: Array) -> Array:
    """The rows that come first when compared key by key. Rounding the keys would make that jump with their noise."""
    rows = np.arange(len(keys))
    while (deciding := np.flatnonzero(np.ptp(keys[rows], axis=0) > _STILL)).size:
        column = keys[rows, deciding[0]]
        rows = rows[column >= column.max() - _STILL / 2]
    return rows


def _plainness(operators: Array, generators: Array, lean: Array | int = 0) -> tuple[Array, Array]:
    """Σ (liking · c² + c⁴/10) over each operator's Pauli coefficients c, and its slope along each generator.

    Every pattern of signs is a summit of that. `lean` adds the sum of the entries, which leads to one with few minuses.
    """
    values = paulis.expectations(operators).real
    (liking, flips), squares = _likings(operators.shape[-1].bit_length() - 1), values * values
    norm, linear = squares[0].sum(), np.multiply.outer(lean, flips) * 4 * len(operators[0]) ** 0.5
    pull = paulis.combination((values * (2 * liking + 0.4 * squares) + linear) / norm)
    slope = -2 * np.tensordot(operators @ pull, generators, ((1, 2), (2, 1))).imag
    return (squares * (liking + 0.1 * squares) + linear * values).sum(1) / norm, slope


def _exponential(angles: Array, generators: Array) -> Array:
    values, vectors = np.linalg.eigh(np.tensordot(angles, generators, 1))
    return vectors * np.exp(1j * values)[:, None] @ dagger(vectors)


@cache
def _likings(qubits: int) -> tuple[Array, Array]:
    """How much each Pauli string is liked: diagonal ones most, and then real ones. And whether it only flips bits."""
    strings = paulis.strings(qubits)
    liking = [(set(text) <= set("IZ")) + (text.count("Y") % 2 == 0) / 2 for text in strings]
    return np.array(liking), np.array([set(text) <= set("IX") for text in strings])
