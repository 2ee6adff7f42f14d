"""The fewest CZ gates that give one matrix. With no cost in the way, thousands of ansätze can be tried each second.

A circuit is a layer of single-qubit gates, and then CZ gates, each followed by a single-qubit gate on both its qubits.
Many circuits of one length are fitted together, in single precision, by Gauss-Newton steps.
"""

import copy
import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from qneuron.optimize.batched import descend_together
from qneuron.quantum.linalg import Array, dagger, polar
from qneuron.quantum.paulis import PAULIS, pauli
from qneuron.simplifying.ansatz import Ansatz, GateList, pick
from qneuron.simplifying.blocks import TrainableBlock
from qneuron.simplifying.budget import Budget

WIDEST = 5
LONGEST = 96
_GOAL, _STEPS = 1e-8, 40
_MOST_STARTS, _ROUND_SECONDS = 24, 0.05  # A batch is smaller where it would take longer than this.
_KEPT, _RANDOM = 6, 0.25  # The circuits that are kept of each length, and the fraction of new ones with no parent.
_GROWTH = 0.55  # The fraction of the work after which the lengths rise in large steps.
_PATIENCE = 0.008  # Of the whole budget.
_QUATERNIONS = np.array([PAULIS[0], *(-1j * PAULIS[1:])], np.complex64).reshape(4, 4)
_PHASE_GATES = np.array([np.diag([1, 1j]), np.diag([1, -1j])], np.complex64)


class _Circuit(NamedTuple):
    """The index of each CZ's pair, the single-qubit gates in order, and the squared distance from the matrix."""

    layout: tuple[int, ...]
    gates: Array
    cost: float = math.inf


class MatrixSearch:
    """Circuits for one isometry, which is what a block makes of the basis states `columns`, up to a phase."""

    def __init__(
        self, block: TrainableBlock, isometry: Array, columns: Array, budget: Budget, rng: np.random.Generator
    ) -> None:
        self._block, self._budget, self._rng = block, budget, rng
        self._target, self._pairs = _Target(block, isometry, columns), block.entanglers(2)
        self._kept: dict[int, list[_Circuit]] = {}
        freedom = len(columns) * (2 * len(isometry) - len(columns)) - 1
        fresh = block.width + 1 - len(columns).bit_length()
        self.generic = max(math.ceil((freedom - 3 * block.width + fresh) / 4), 0)
        """The CZ gates that a general isometry of this shape needs, since each adds four parameters."""

    def shorter_and_shorter(self, most: float) -> Iterator[Ansatz]:
        """Ever shorter ansätze that give the matrix with at most `most` CZ gates.

        Circuits grow one gate at a time from the nearest misses, until one fits. Shorter ones are then bred from those
        of about their length, for about as long again.
        """
        budget, began, length = self._budget, self._budget.spent, 0
        longest = int(min(most, LONGEST))
        with budget.part(_GROWTH):
            while budget.left and length <= longest and not self._fits(length):
                self._breed(length, [length - 1])
                if length > 2 and not self._fits(length):
                    self._breed(length, [length - 1, length - 1, length])
                length += 0 if self._fits(length) else 1
        if not self._fits(length) and (length := self._general_length(longest)) > longest:
            return
        yield self._ansatz(self._kept[length][0])
        while length and budget.left:
            patience = 0 if length >= self.generic else (budget.spent - began) * (self._block.width - 1) / 2
            with budget.part(1, most=max(patience, _PATIENCE * budget.whole)):
                while budget.left and not self._fits(length - 1):
                    self._breed(length - 1, [length, length, length - 1, length - 2])
                    if self._rng.random() < 0.3 and not self._fits(length - 1):
                        self._breed(length, [length, length - 1])
            if not self._fits(length := length - 1):
                return
            yield self._ansatz(self._kept[length][0])

    def general(self, most: float) -> Ansatz | None:
        """An ansatz with about as many CZ gates as any matrix of this shape needs, if that is at most `most`."""
        length = self._general_length(int(min(most, LONGEST)))
        return self._ansatz(self._kept[length][0]) if self._fits(length) else None

    def nearest_misses(self) -> list[Ansatz]:
        """The best ansatz found of each length that did not fit."""
        return [self._ansatz(kept[0]) for length, kept in sorted(self._kept.items()) if not self._fits(length)]

    def _general_length(self, longest: int) -> int:
        length = self.generic
        while length <= longest and not self._budget.overdrawn:
            self._breed(length, [], most_starts=4 if length < 20 else 1)
            if self._fits(length):
                return length
            length += 1 + (length - self.generic) // 2
        return longest + 1

    def _fits(self, length: int) -> bool:
        return length in self._kept and self._kept[length][0].cost <= _GOAL

    def _breed(self, length: int, parents: list[int], most_starts: int = _MOST_STARTS) -> None:
        """Fit one batch of circuits, which are changes to those of the lengths `parents`, and keep the best."""
        rng, seconds = self._rng, self._target.seconds(length)
        count = int(np.clip(_ROUND_SECONDS / (12 * seconds), min(4, most_starts), most_starts))
        steps = rng.integers(1, max(len(self._pairs), 2), (count, length)) * (rng.random((count, length)) < 0.9)
        if not parents:  # Taking the pairs in turn wastes no parameters.
            steps[:, 1:] = 1
        layouts = (steps.cumsum(1) + rng.integers(len(self._pairs), size=(count, 1))) % len(self._pairs)
        gates = _unitaries(rng.normal(size=(count, self._block.width + 2 * length, 4)))
        families = [self._kept[each] for each in parents if each in self._kept]
        for start in range(count) if families else ():
            if rng.random() > _RANDOM:
                family = pick(families, rng)
                layouts[start], gates[start], _ = self._child(family[int(len(family) * rng.random() ** 2)], length)
        lowest, batch = np.full(count, np.inf), _CircuitBatch(self._target, layouts, gates.copy())
        for moved, starts in descend_together(batch, _GOAL, _STEPS):
            better = moved.costs < lowest[starts]
            lowest[starts[better]], gates[starts[better]] = moved.costs[better], moved.gates[better]
            self._budget.spend(len(starts) * seconds + 1.2e-4 + 8e-6 * length)
        found = map(_Circuit, map(tuple, layouts.tolist()), gates, lowest.tolist())
        kept: list[_Circuit] = []
        for circuit in sorted([*found, *self._kept.get(length, ())], key=lambda circuit: circuit.cost):
            if not kept or circuit.cost <= _GOAL or circuit.cost > 1.01 * kept[-1].cost:  # Ties are mostly copies.
                kept.append(circuit)
        self._kept[length] = kept[:_KEPT]

    def _child(self, circuit: _Circuit, length: int) -> _Circuit:
        """A circuit of that length. One that has it already loses a gate or two, and gains others."""
        shortest = max(length - int(self._rng.integers(1, 3)), 0) if len(circuit.layout) == length else length
        while len(circuit.layout) > shortest:
            circuit = self._without_a_gate(circuit)
        while len(circuit.layout) < length:
            circuit = self._with_a_gate(circuit)
        return circuit

    def _without_a_gate(self, circuit: _Circuit) -> _Circuit:
        """A CZ is nearest to S or S† on both its qubits, which take its place."""
        layout, gates, time = circuit.layout, circuit.gates.copy(), int(self._rng.integers(len(circuit.layout)))
        index, earlier = self._block.width + 2 * time, self._last_gates(layout[:time], layout[time])
        gates[earlier] = gates[index : index + 2] @ _PHASE_GATES[self._rng.integers(2)] @ gates[earlier]
        return _Circuit(layout[:time] + layout[time + 1 :], np.concatenate([gates[:index], gates[index + 2 :]]))

    def _with_a_gate(self, circuit: _Circuit) -> _Circuit:
        """The new CZ is on a random pair, at a random time and in a random basis."""
        layout, gates, rng = circuit.layout, circuit.gates.copy(), self._rng
        time, pair = int(rng.integers(len(layout) + 1)), int(rng.integers(len(self._pairs)))
        index, earlier = self._block.width + 2 * time, self._last_gates(layout[:time], pair)
        bases = _unitaries(rng.normal(size=(2, 4)))
        gates[earlier] = bases @ gates[earlier]
        gates = np.concatenate([gates[:index], dagger(bases) @ _PHASE_GATES[0], gates[index:]])
        return _Circuit((*layout[:time], pair, *layout[time:]), gates)

    def _last_gates(self, layout: tuple[int, ...], pair: int) -> list[int]:
        """The indices of the last single-qubit gates on the qubits of a pair."""
        qubits = [*range(self._block.width), *(qubit for each in layout for qubit in self._pairs[each])][::-1]
        return [len(qubits) - 1 - qubits.index(qubit) for qubit in self._pairs[pair]]

    def _ansatz(self, circuit: _Circuit) -> Ansatz:
        singles = iter(polar(circuit.gates.astype(complex)))
        gates: GateList = [((qubit,), next(singles)) for qubit in range(self._block.width)]
        for pair in map(self._pairs.__getitem__, circuit.layout):
            gates += [(pair, None), *(((qubit,), next(singles)) for qubit in pair)]
        return Ansatz.of(self._block, gates)


class _Target:
    """The isometry, and the tables that every batch for it shares.

    A Hermitian matrix A is held as the real vector Re A + Im A, which has the same inner products. Only the entries in
    a row or a column that is in use are held, with weights that make the norm that of A on those columns.
    """

    def __init__(self, block: TrainableBlock, isometry: Array, columns: Array) -> None:
        self.qubits, self.dim, self.columns = block.width, len(isometry), len(columns)
        self.matrix = np.zeros((self.dim, self.dim), np.complex64)
        self.matrix[:, columns] = isometry
        used = np.isin(range(self.dim), columns)
        self.identity = np.diag(used).astype(np.complex64)
        weights = np.add.outer(used * 0.5, used * 0.5).ravel()
        self.entries = slice(None) if used.all() else np.flatnonzero(weights)
        self.roots = np.sqrt(weights[self.entries], dtype=np.float32)
        strings = [
            "I" * qubit + axis + "I" * (self.qubits - 1 - qubit) for qubit in range(self.qubits) for axis in "XYZ"
        ]
        generators = np.array([pauli(string).ravel() for string in [*strings, "I" * self.qubits]])
        self.first_generators = (generators.real + generators.imag).astype(np.float32)
        """Those of the first layer, and of the global phase."""
        states = np.arange(self.dim).reshape([2] * self.qubits)
        orders = [*(np.moveaxis(states, pair, (0, 1)).ravel() for pair in block.entanglers(2)), states.ravel()]
        self.reorderings = np.array([[np.argsort(before)[after] for after in orders] for before in orders])
        """How to go from the order of rows in which one pair of qubits leads to that of another. The last is plain."""

    def seconds(self, length: int) -> float:
        """A rough time for one step of one circuit."""
        size = 4 * length + 3 * self.qubits
        return size * (4e-7 + self.dim**2 * (5e-9 + 4e-11 * self.dim) + size * (6e-9 + 1.5e-11 * len(self.roots)))


class _CircuitBatch:
    """Circuits U of one length. The residual U†T − 1 and the generator of each parameter are seen from the input."""

    def __init__(self, target: _Target, layouts: Array, gates: Array) -> None:
        self._target, self._layouts, self.gates = target, layouts, gates
        (count, length), dim, qubits = layouts.shape, target.dim, target.qubits
        unitaries = reduce(_kron, gates[:, :qubits].swapaxes(0, 1))
        after = _kron(gates[:, qubits::2], gates[:, qubits + 1 :: 2])
        orders = np.full((count, length + 2), -1)
        orders[:, 1:-1] = layouts
        rows = target.reorderings[orders[:, :-1], orders[:, 1:]] + dim * np.arange(count)[:, None, None]
        self._prefixes = np.empty((length, count, dim, dim), np.complex64)
        for time, prefix in enumerate(self._prefixes):
            np.take(unitaries.reshape(-1, dim), rows[:, time], 0, prefix, "clip")
            prefix[:, 3 * dim // 4 :] *= -1
            unitaries = after[:, time] @ prefix.reshape(count, 4, -1)
        overlaps = dagger(unitaries.reshape(-1, dim).take(rows[:, length], 0)) @ target.matrix
        overlaps *= np.exp(-1j * np.angle(np.einsum("bii->b", overlaps)))[:, None, None]
        self._residuals = overlaps - target.identity
        flat = self._residuals.reshape(count, -1).view(np.float32)
        distances = np.einsum("bi,bi->b", flat, flat) / target.columns
        self.costs = distances * (1 - distances / 4)  # This is 1 − |Tr U†T|² / columns², without its cancellation.

    def normal_equations(self) -> tuple[Array, Array]:
        """A gate after a CZ moves about X and Y only, since a rotation about Z passes back through the CZ."""
        target, (length, count, dim, _) = self._target, self._prefixes.shape
        rows = self._prefixes.swapaxes(0, 1).reshape(count, length, 2, 2, dim // 4, dim)
        zero, one = (
            np.stack([rows[:, :, bit], rows[:, :, :, bit]], 2).reshape(count, -1, dim // 2, dim) for bit in (0, 1)
        )
        raising = dagger(zero) @ one  # W† |0⟩⟨1| W, for each gate's qubit and the circuit W before it.
        plus, minus = raising.real + raising.imag, raising.real - raising.imag
        jacobian = np.empty((count, 4 * length + len(target.first_generators), dim * dim), np.float32)
        jacobian[:, 4 * length :] = target.first_generators
        generators = jacobian[:, : 4 * length].reshape(count, 2 * length, 2, dim, dim)
        np.add(plus, minus.swapaxes(2, 3), out=generators[:, :, 0])
        np.subtract(plus.swapaxes(2, 3), minus, out=generators[:, :, 1])
        real, imaginary = self._residuals.real, self._residuals.imag
        wanted = jacobian @ (real - imaginary - (real + imaginary).swapaxes(1, 2)).reshape(count, -1, 1)
        if target.columns < dim:
            jacobian = jacobian[..., target.entries] * target.roots
        return jacobian @ jacobian.swapaxes(1, 2) / target.columns, wanted / (2 * target.columns)

    def moved(self, steps: Array) -> "_CircuitBatch":
        (count, length), qubits = self._layouts.shape, self._target.qubits
        quaternions = np.zeros((*self.gates.shape[:2], 4), np.float32)
        quaternions[..., 0] = 1
        quaternions[:, qubits:, 1:3] = steps[:, : 4 * length].reshape(count, -1, 2)
        quaternions[:, :qubits, 1:] = steps[:, 4 * length : -1].reshape(count, -1, 3)
        rotations = _unitaries(quaternions)
        gates = self.gates[..., :1] * rotations[..., :1, :] + self.gates[..., 1:] * rotations[..., 1:, :]
        return _CircuitBatch(self._target, self._layouts, gates)

    def take(self, kept: Array) -> Self:
        batch = copy.copy(self)
        batch._layouts, batch.gates, batch.costs = self._layouts[kept], self.gates[kept], self.costs[kept]
        batch._prefixes, batch._residuals = self._prefixes[:, kept], self._residuals[kept]
        return batch


def _unitaries(quaternions: Array) -> Array:
    """w − i(xX + yY + zZ) for vectors (..., 4), once they are normalised."""
    unit = quaternions / np.sqrt((quaternions * quaternions).sum(-1, keepdims=True))
    return (unit.astype(np.complex64).reshape(-1, 4) @ _QUATERNIONS).reshape(*unit.shape[:-1], 2, 2)


def _kron(first: Array, second: Array) -> Array:
    dim = first.shape[-1] * second.shape[-1]
    return (first[..., :, None, :, None] * second[..., None, :, None, :]).reshape(*first.shape[:-2], dim, dim)
