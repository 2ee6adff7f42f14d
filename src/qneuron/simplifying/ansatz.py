"""The ansatz for one block, its matrix and gradient, and the random changes by which the search explores ansätze."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array, dagger
from qneuron.simplifying.blocks import Entangler, TrainableBlock
from qneuron.simplifying.single_qubit import COMPONENTS, FREQUENCIES, random_angles, to_angles, to_matrices

GateList = list[tuple[tuple[int, ...], Array | None]]
"""Gates in the order that they act: an entangling gate with None, or one wire with a single-qubit matrix."""

_Item = TypeVar("_Item")
_I = gate_matrix("i")
_BASES = np.array([_I, gate_matrix("h")])
_NUDGE = 0.1
_DOUBLY_CONDITIONAL = 0.25  # The fraction of new gates that are on three wires, where one is a classical bit.


class Site(NamedTuple):
    """Where a single-qubit gate is: on the block's wire `qubit`, between two entangling gates, or None at an end."""

    qubit: int
    after: int | None
    before: int | None


class Ansatz(msgspec.Struct, frozen=True, eq=False):
    """Entangling gates, with a general single-qubit gate on each of their qubits before them, and on all at the end.

    An entangling gate is a CZ or a CCZ, unless it has one of `targets`: that wire gets X in place of Z. `angles` has
    the Euler angles of each site, and `free` says which of them training may change.
    """

    block: TrainableBlock
    entanglers: tuple[Entangler, ...]
    targets: tuple[int | None, ...]
    sites: tuple[Site, ...]
    angles: Array
    free: Array

    @classmethod
    def of(cls, block: TrainableBlock, gates: GateList) -> Self:
        """The ansatz that applies these gates, with every angle free."""
        waiting = dict.fromkeys(block.targets, _I)
        last: dict[int, int | None] = dict.fromkeys(block.targets)
        entanglers: list[Entangler] = []
        sites, matrices = [], []
        for qubits, matrix in gates:
            if matrix is not None:
                waiting[qubits[0]] = matrix @ waiting[qubits[0]]
                continue
            for qubit in filter(waiting.__contains__, qubits):
                sites.append(Site(qubit, last[qubit], len(entanglers)))
                matrices.append(waiting[qubit])
                waiting[qubit], last[qubit] = _I, len(entanglers)
            entanglers.append(qubits)
        sites += [Site(qubit, number, None) for qubit, number in last.items()]
        angles = to_angles(np.array([*matrices, *waiting.values()]))
        free = np.ones(angles.shape, bool)
        return cls(block, tuple(entanglers), (None,) * len(entanglers), tuple(sites), angles, free)

    @classmethod
    def random(cls, block: TrainableBlock, entanglers: Iterable[Entangler], rng: np.random.Generator) -> Self:
        """These entangling gates, with random single-qubit gates."""
        ansatz = cls.of(block, [(entangler, None) for entangler in entanglers])
        return replace(ansatz, angles=random_angles(len(ansatz.angles), rng))

    @property
    def price(self) -> float:
        """What its entangling gates count for in the search."""
        return sum(map(self.block.price, self.entanglers))

    @property
    def cnots(self) -> int:
        """The CNOTs that it takes in an export."""
        return sum(map(self.block.cnots, self.entanglers))

    def with_free(self, free: bool) -> Self:
        """The ansatz with all its angles free, or all fixed."""
        return replace(self, free=np.full(self.free.shape, free))

    def order(self) -> Iterator[tuple[int, bool]]:
        """Its sites and entangling gates in the order that they act: the index of each, and whether it entangles."""
        done = 0
        for number, site in enumerate(self.sites):
            stop = len(self.entanglers) if site.before is None else site.before
            yield from ((entangler, True) for entangler in range(done, stop))
            done = stop
            yield number, False

    def gates(self) -> GateList:
        """What it applies, with every entangling gate a CZ or a CCZ."""
        later, earlier = self.bases()
        matrices = later @ to_matrices(self.angles) @ earlier
        return [
            (self.entanglers[number], None) if entangles else ((self.sites[number].qubit,), matrices[number])
            for number, entangles in self.order()
        ]

    def bases(self) -> tuple[Array, Array]:
        """What each site gains after and before it, H or the identity, when every target is written as H Z H."""
        is_target = [
            [number is not None and self.targets[number] == site.qubit for number in (site.before, site.after)]
            for site in self.sites
        ]
        later, earlier = _BASES[np.array(is_target, int).T]
        return later, earlier

    def with_target(self, entangler: int, target: int | None) -> Self:
        """The same circuit with another target for one entangling gate. The sites that change must be free."""
        changed = replace(self, targets=(*self.targets[:entangler], target, *self.targets[entangler + 1 :]))
        later, earlier = (new @ old for new, old in zip(changed.bases(), self.bases(), strict=True))
        angles = to_angles(later @ to_matrices(self.angles) @ earlier)
        return replace(changed, angles=np.where(self.free.all(1, keepdims=True), angles, self.angles))

    def apply(self, states: Array) -> Array:
        """Its unitary times a matrix whose rows are the basis states of the block's wires."""
        for qubits, matrix in self.gates():
            if matrix is None:
                states = states * cz_signs(self.block.width, qubits)
            else:
                states = (matrix @ states.reshape(1 << qubits[0], 2, -1)).reshape(states.shape)
        return states

    def without(self, number: int, rng: np.random.Generator) -> Self:
        """The ansatz with one entangling gate gone. A CZ is nearest to powers of S, which take its place."""
        gates = self.gates()
        index = [index for index, (_, matrix) in enumerate(gates) if matrix is None][number]
        qubits = [qubit for qubit in gates[index][0] if qubit in self.block.targets]
        gates[index : index + 1] = [((qubit,), np.diag([1, 1j ** rng.integers(4)])) for qubit in qubits]
        return self.of(self.block, gates)

    def with_entangler(self, entangler: Entangler, rng: np.random.Generator, twice: bool = False) -> Self:
        """The ansatz with one more entangling gate, at a random time and in a random basis.

        A gate that is put in `twice` nearly undoes itself, so training goes on from where it was.
        """
        gates = self.gates()
        qubits = [(qubit,) for qubit in entangler if qubit in self.block.targets]
        bases = to_matrices(random_angles(len(qubits), rng))
        added: GateList = [*zip(qubits, bases, strict=True), (entangler, None)]
        if twice:
            nudges = to_matrices(rng.normal(size=(len(qubits), 3)) * [0, _NUDGE, 0])
            added += [*zip(qubits, nudges, strict=True), (entangler, None)]
        added += zip(qubits, dagger(bases), strict=True)
        index = pick([0, *(index + 1 for index, (_, matrix) in enumerate(gates) if matrix is None)], rng)
        return self.of(self.block, gates[:index] + added + gates[index:])

    def lengthened(self, length: int, rng: np.random.Generator) -> Self:
        """The ansatz with that many entangling gates, the new ones put in two at a time."""
        ansatz = self
        while (missing := length - len(ansatz.entanglers)) > 0:
            ansatz = ansatz.with_entangler(random_entanglers(self.block, rng, count=1)[0], rng, twice=missing > 1)
        return ansatz

    def mutated(self, price: float, rng: np.random.Generator) -> Self:
        """The ansatz with an entangling gate or two taken out, and others put in up to `price`."""
        ansatz = self
        for _ in range(min(1 + (rng.random() < 0.3), len(self.entanglers))):
            ansatz = ansatz.without(int(rng.integers(len(ansatz.entanglers))), rng)
        while ansatz.price > price:
            ansatz = ansatz.without(int(rng.integers(len(ansatz.entanglers))), rng)
        for entangler in random_entanglers(self.block, rng, price - ansatz.price):
            ansatz = ansatz.with_entangler(entangler, rng)
        return ansatz


class AnsatzMatrix:
    """V = U S for an ansatz's unitary U and fixed columns S, as a function of the Euler angles, with its gradient."""

    def __init__(self, ansatz: Ansatz, columns: Array) -> None:
        later, earlier = ansatz.bases()
        self._components = (later[:, None] @ COMPONENTS @ earlier[:, None]).reshape(-1, 8, 4)
        count, width = len(ansatz.sites), ansatz.block.width
        self._states, self._adjoints = np.empty((2, count + 1, *columns.shape), complex)
        self._states[0] = columns
        self._gates = np.empty((count, 2, 2), complex)
        signs: list[Array | None] = [None] * count  # Of the entangling gate that follows each site.
        last = 0
        for number, entangles in ansatz.order():
            if entangles:
                signs[last] = cz_signs(width, ansatz.entanglers[number])
            else:
                last = number
        self._forward: list[tuple[Any, ...]] = []
        self._backward: list[tuple[Any, ...]] = []
        for number, (site, sign) in enumerate(zip(ansatz.sites, signs, strict=True)):
            states, adjoints = (each[number : number + 2] for each in (self._states, self._adjoints))
            shape = (2, 1 << site.qubit, 2, -1)
            self._forward.append((self._gates[number], *states.reshape(shape), states[1], sign))
            self._backward.append((self._gates[number].T, *adjoints.reshape(shape), adjoints[1], sign))
        self._backward.reverse()
        halves = np.array([_halves(width, site.qubit) for site in ansatz.sites])
        self._rows = halves + len(columns) * np.arange(count)[:, None, None]
        self.seconds = 2.5e-5 + count * (5e-6 + 1.2e-8 * columns.size)
        """A rough time for the matrix and the gradient."""

    def at(self, angles: Array) -> Array:
        """V for some angles (site, 3). The next call overwrites it."""
        self._phases = np.exp(angles.dot(FREQUENCIES))
        np.matmul(self._phases[:, None], self._components, out=self._gates.reshape(-1, 1, 4))
        for gate, before, after, whole, sign in self._forward:
            np.matmul(gate, before, out=after)
            if sign is not None:
                whole *= sign
        return self._states[-1]

    def gradient(self, by_matrix: Array) -> Array:
        """The gradient in the last angles of a cost with d cost = Re Tr(G† dV), given G."""
        np.conjugate(by_matrix, out=self._adjoints[-1].reshape(by_matrix.shape))
        for transposed, before, after, whole, sign in self._backward:
            if sign is not None:
                whole *= sign
            np.matmul(transposed, after, out=before)
        count, columns = len(self._gates), self._states.shape[-1]
        states = self._states.reshape(-1, columns).take(self._rows, 0).reshape(count, 2, -1)
        adjoints = self._adjoints[1:].reshape(-1, columns).take(self._rows, 0).reshape(count, 2, -1)
        by_gate = (adjoints @ states.swapaxes(1, 2)).reshape(count, 4, 1)
        return ((self._components @ by_gate)[..., 0] * self._phases).dot(FREQUENCIES.T).real


@lru_cache(1024)
def cz_signs(width: int, qubits: Entangler) -> Array:
    """The diagonal of a CZ or a CCZ on some of `width` qubits, as a column."""
    mask = sum(1 << width - 1 - qubit for qubit in qubits)
    return np.where(np.arange(1 << width) & mask == mask, -1, 1 + 0j)[:, None]


@lru_cache(256)
def _halves(width: int, qubit: int) -> Array:
    """The basis states in which a qubit is 0, and those in which it is 1."""
    return np.arange(1 << width).reshape(1 << qubit, 2, -1).swapaxes(0, 1).reshape(2, -1)


def pick(items: Sequence[_Item], rng: np.random.Generator) -> _Item:
    """One of some items, at random."""
    return items[int(rng.integers(len(items)))]


def random_entanglers(
    block: TrainableBlock, rng: np.random.Generator, price: float = math.inf, count: float = math.inf
) -> list[Entangler]:
    """Random entangling gates, until there are `count` or the next would pass `price` in all."""
    chosen: list[Entangler] = []
    pairs, triples = block.entanglers(2), [gate for gate in block.entanglers(3) if block.cnots(gate) <= 1]
    while len(chosen) < count:
        if price < 2:
            pairs, triples = ([gate for gate in kind if block.price(gate) <= price] for kind in (pairs, triples))
        choices = triples if triples and rng.random() < _DOUBLY_CONDITIONAL else pairs
        if not choices:
            break
        chosen.append(pick(choices, rng))
        if len(chosen) > 1 and chosen[-1] == chosen[-2]:  # A repeat is seldom needed, so it must be drawn twice.
            chosen[-1] = pick(choices, rng)
        price -= block.price(chosen[-1])
    return chosen
