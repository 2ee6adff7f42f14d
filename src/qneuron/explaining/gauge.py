"""Gauge fixing: among the bases that a task cannot tell apart, choosing those in which its operators look simplest.

The operators are taken in order. Each is made as simple as the freedom that is left allows, and only the changes of
basis that keep it so are left to the next. All goes by how the operators look, and nothing by where training left them.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from qneuron.explaining.section import LegOperators
from qneuron.explaining.symmetry import echelon
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.optimizer import minimize
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum import paulis
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.measures import marginal

_STEPS = 40
_STARTS = {32: 32, 64: 6}  # By the largest dimension of an operator.
_STILL = 3e-3  # A generator that moves an operator less than this leaves it as it is.


def fix_gauge(shown: Sequence[LegOperators], generators: Sequence[Array], roughness: float) -> list[Array]:
    """For each stack the unitary U, all from one change of basis, for which its operators U O U† are simplest.

    A symmetry still counts where entries that are off by about `roughness` break it.
    """
    unitaries = [np.eye(each.stack.shape[-1], dtype=complex) for each in shown]
    moved = [number for number, stack in enumerate(generators) if stack.any()]
    if moved:
        gauges = _Gauges([generators[number] for number in moved], _STILL + 8 * roughness)
        for index, number in enumerate(moved):
            for operator in _in_order(shown[number]):
                gauges.settle(index, operator)
        for number, stack in zip(moved, gauges.unitaries, strict=True):
            unitaries[number] = stack[0]
    return unitaries


def reading_order(operators: Array, first: Array | None = None) -> list[int]:
    """Some operators' indices, those with larger entries earlier first: after any `first` key, the diagonal leads."""
    keys = _entries(operators) if first is None else np.c_[first, _entries(operators)]
    left, order = list(range(len(keys))), []
    while left:
        order.append(left.pop(_earliest(keys[left])[0]))
    return order


class _Gauges:
    """Changes of basis that are equally good so far. `unitaries` has each one's matrix on each stack's legs."""

    def __init__(self, generators: list[Array], still: float) -> None:
        self._generators, self._still = generators, still
        self._rng = np.random.default_rng(0)
        widest = max(stack.shape[-1] for stack in generators)
        self._count = next((count for dim, count in _STARTS.items() if widest <= dim), 2)
        self.unitaries = [np.eye(stack.shape[-1], dtype=complex)[None] for stack in generators]

    def settle(self, stack: int, operator: Array) -> None:
        """Keep the gauges in which an operator of some stack is simplest, and the generators that leave it so."""
        if not self._moves(stack, operator).any():
            self._keep_best(stack, operator)
            return
        self._take(np.arange(self._count) % len(self.unitaries[0]))
        self._rotate(self._rng.uniform(-np.pi, np.pi, (self._count, len(self._generators[0]))))
        for lean in (np.arange(self._count) % 2, 0, 0, 0):
            self._simplify(stack, operator, lean)
        self._keep_best(stack, operator)
        self._hop(stack, operator)
        moves = self._moves(stack, operator)
        values, vectors = np.linalg.eigh((moves.conj() @ moves.T).real)
        mixes = echelon(vectors[:, values < self._still**2].T)
        self._generators = [np.tensordot(mixes, each, 1) for each in self._generators]

    def _simplify(self, stack: int, operator: Array, lean: Array | int) -> None:
        problem = _Simplicity(self._seen(stack, operator), self._generators[stack], lean)
        angles = minimize(problem, np.zeros(problem.manifold.size), LBFGS(10), _STEPS).point
        self._rotate(angles.reshape(self._count, -1))

    def _hop(self, stack: int, operator: Array) -> None:
        """Rotations by 90° and 180° lead from one maximum to others that are as high, and may read earlier."""
        generators = self._generators[stack]
        hops = np.concatenate([np.eye(len(generators)) * angle for angle in (np.pi / 4, np.pi / 2, -np.pi / 4)])
        hops = np.vstack([np.zeros(len(generators)), hops])
        unitaries = _exponential(hops, generators)
        for _ in range(len(generators)):
            best = _best(unitaries @ self._seen(stack, operator)[0] @ dagger(unitaries))[0]
            if not best:
                return
            self._rotate(hops[[best]])

    def _keep_best(self, stack: int, operator: Array) -> None:
        self._take(_best(self._seen(stack, operator)))

    def _moves(self, stack: int, operator: Array) -> Array:
        """How each generator moves an operator, without what is too small to count."""
        seen, generators = self._seen(stack, operator)[0], self._generators[stack]
        moves = (generators @ seen - seen @ generators).reshape(len(generators), seen.size)
        return moves if np.linalg.norm(moves) > self._still else 0 * moves

    def _seen(self, stack: int, operator: Array) -> Array:
        return self.unitaries[stack] @ operator @ dagger(self.unitaries[stack])

    def _take(self, rows: Array) -> None:
        self.unitaries = [stack[rows] for stack in self.unitaries]

    def _rotate(self, angles: Array) -> None:
        pairs = zip(self._generators, self.unitaries, strict=True)
        self.unitaries = [_exponential(angles, each) @ stack if each.any() else stack for each, stack in pairs]


class _Simplicity(Problem):
    """Minus the total simplicity of some operators U O U†, each with its own U = exp(i Σ θ G), as a function of θ."""

    def __init__(self, operators: Array, generators: Array, lean: Array | int) -> None:
        super().__init__(StiefelProduct(len(operators) * len(generators)), scale=1e-2, rounding=1e-15)
        self._operators, self._generators, self._lean = operators, generators, lean

    def evaluate(self, point: Array) -> Evaluation:
        angles = point.reshape(len(self._operators), -1)
        phases, vectors = np.linalg.eigh(np.tensordot(angles, self._generators, 1))
        unitaries = vectors * np.exp(1j * phases)[:, None] @ dagger(vectors)
        seen = unitaries @ self._operators @ dagger(unitaries)
        simplicity, derivatives = _simplicity(seen, self._lean)
        # In the eigenbasis of H, exp(iH) changes by i (φ ∘ dH) exp(iH), with φ the mean of exp(is (λ − λ')) over s.
        gaps = phases[:, None, :] - phases[:, :, None]
        pull = dagger(vectors) @ seen @ paulis.combination(derivatives) @ vectors
        pull = vectors @ (pull * np.exp(0.5j * gaps) * np.sinc(gaps / (2 * np.pi))) @ dagger(vectors)
        gradient = 2 * np.tensordot(pull, self._generators, ((1, 2), (2, 1))).imag
        cost = -float(simplicity.sum())
        return Evaluation(cost, cost, True, gradient.ravel())


def _in_order(shown: LegOperators) -> Iterator[Array]:
    """A stack's operators with trace 1. If their order means nothing, it goes by what no change of basis alters."""
    traces = np.einsum("kii->k", shown.stack).real
    sizeable = traces > 1e-3 * traces.max()
    stack = shown.stack[sizeable] / traces[sizeable, None, None]
    if shown.ordered or not len(stack):
        return iter(stack)
    first = marginal(stack, [2] * len(shown.legs), [0])
    keys = [np.einsum("kab,kba->k", each, each).real for each in (first, stack)] + [traces[sizeable]]
    return iter(stack[np.lexsort(-np.round(keys, 2))])


def _best(operators: Array) -> Array:
    """Which are the simplest, and of those have the largest entries earliest."""
    height = _simplicity(operators)[0]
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


def _simplicity(operators: Array, lean: Array | int = 0) -> tuple[Array, Array]:
    """Σ (preference · c² + c⁴/10) over each operator's Pauli coefficients c, and its derivative in each c.

    Every pattern of signs is a maximum of that. `lean` adds the sum of the entries, which favours few minus signs.
    """
    values = paulis.expectations(operators).real
    (preference, flips), squares = _preferences(operators.shape[-1].bit_length() - 1), values * values
    norm, linear = squares[0].sum(), np.multiply.outer(lean, flips) * 4 * len(operators[0]) ** 0.5
    simplicity = (squares * (preference + 0.1 * squares) + linear * values).sum(1)
    return simplicity / norm, (values * (2 * preference + 0.4 * squares) + linear) / norm


def _exponential(angles: Array, generators: Array) -> Array:
    values, vectors = np.linalg.eigh(np.tensordot(angles, generators, 1))
    return vectors * np.exp(1j * values)[:, None] @ dagger(vectors)


@cache
def _preferences(qubits: int) -> tuple[Array, Array]:
    """The preference for each Pauli string, most if diagonal and then if real, and whether it only flips bits."""
    strings = paulis.strings(qubits)
    preference = [(set(text) <= set("IZ")) + (text.count("Y") % 2 == 0) / 2 for text in strings]
    return np.array(preference), np.array([set(text) <= set("IX") for text in strings])
