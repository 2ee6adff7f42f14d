"""Random trial circuits, and random changes to one."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qneuron.circuits.gate import matrix_of
from qneuron.hardware.routing import CZCircuit, Pair, Router, TrialCircuit
from qneuron.quantum.linalg import Array, polar

_DRAWS = 40
_CLIFFORDS = np.array(
    [
        matrix_of(pauli) @ matrix_of(swap) @ np.linalg.matrix_power(matrix_of("h") @ matrix_of("s"), power)
        for pauli, swap, power in itertools.product("ixyz", "ih", range(3))
    ]
)


class MoveStyle(NamedTuple):
    """How a descent draws its single-qubit gates."""

    mirrored: bool = False
    """Whether every party does the complex conjugate of the same. U ⊗ U* leaves a Bell pair as it is, so most protocols
    on shared pairs have this form."""
    clifford: bool = False
    """Whether they are Clifford gates, many of which can be scored in the time that one training takes."""


class Moves:
    """Draws the trials of one outline. Each draw is a list of starts that differ only in their single-qubit gates."""

    def __init__(self, router: Router, rng: np.random.Generator) -> None:
        self.router, self._segments, self._rng = router, router.segments, rng
        self.open = [index for index, each in enumerate(self._segments) if each.trainable and len(each.wires) > 1]
        """The segments whose entangling gates may change."""
        rows: dict[int, list[int]] = {}
        for index in self.open:
            rows.setdefault(router.outline.parties[self._segments[index].wires[0]], []).append(index)
        self._twins = {
            index: [twin for twin in group if twin != index and self._width(twin) == self._width(index)]
            for group in zip(*rows.values(), strict=False)
            for index in group
        }
        self._exact = tuple(map(CZCircuit.exact, self._segments))

    def exact(self) -> TrialCircuit:
        """Each segment's own synthesis, on the layout that suits them."""
        return TrialCircuit(self.router.qubits_for([circuit.pairs for circuit in self._exact]), self._exact)

    def empty(self) -> TrialCircuit:
        """No gates in any open segment."""
        circuits = list(self._exact)
        for index in self.open:
            circuits[index] = CZCircuit((), np.array([np.eye(2, dtype=complex)] * self._width(index)))
        return TrialCircuit(self.router.qubits_for([circuit.pairs for circuit in circuits]), tuple(circuits))

    def random_qubits(self, style: MoveStyle) -> dict[str, int]:
        """The layout that suits a random tree, mostly a path, on the wires of each open segment."""
        pairs: list[Sequence[Pair]] = [circuit.pairs for circuit in self._exact]
        for index in self.open:
            order = self._rng.permutation(self._width(index)).tolist()
            parents = [n if self._rng.random() < 0.8 else self._rng.integers(n + 1) for n in range(len(order) - 1)]
            tree = [(order[parent], wire) for parent, wire in zip(parents, order[1:], strict=True)]
            for each in (index, *self._twins.get(index, ())) if style.mirrored else (index,):
                pairs[each] = tree
        return self.router.qubits_for(pairs)

    def random(self, qubits: Mapping[str, int], style: MoveStyle) -> list[TrialCircuit]:
        """Random gates in every open segment, in layers over the pairs that a layout couples."""
        trials = [TrialCircuit(qubits, self._exact)] * (_DRAWS if style.clifford else 4)
        for index in self.open:
            width, pairs = self._width(index), self.router.direct_pairs(self._segments[index], qubits)
            layers = np.concatenate([self._rng.permutation(len(pairs)) for _ in range(4)])
            count = width - 1 + self._rng.poisson(2.0 ** (width - 3) / (4 if style.clifford else 1))
            chosen = tuple(pairs[number] for number in layers[:count])
            circuits = (CZCircuit(chosen, self._singles(2 * len(chosen) + width, style)) for _ in trials)
            trials = [self._with(*both, index, style) for both in zip(trials, circuits, strict=True)]
        return trials

    def shortened(self, trial: TrialCircuit) -> TrialCircuit | None:
        """The trial less a random CZ, if it has one that may go."""
        if not (longer := [index for index in self.open if trial.circuits[index].pairs]):
            return None
        circuit = trial.circuits[index := self._rng.choice(longer)]
        return self._with(trial, circuit.without(self._rng.integers(len(circuit.pairs))), index, MoveStyle())

    def moved(self, trial: TrialCircuit, style: MoveStyle) -> list[TrialCircuit]:
        """A change to one segment: a CZ less, one more, one moved, two wires swapped, or new single-qubit gates."""
        rng = self._rng
        segment, circuit = self._segments[index := rng.choice(self.open)], trial.circuits[index]
        remove, insert, swap = [(1, 0, 0), (0, 1, 0), (1, 1, 0), (0, 0, 1), (0, 0, 0)][
            rng.choice(5, p=[0.2, 0.2, 0.35, 0.1, 0.15])
        ]
        if remove and circuit.pairs:
            circuit = circuit.without(rng.integers(len(circuit.pairs)))
        if swap:
            trial = self._swapped(trial, *rng.choice(segment.wires, 2, replace=False).tolist())
            circuit, style = trial.circuits[index], style._replace(mirrored=False)
        pairs = self.router.direct_pairs(segment, trial.qubits)
        position, pair = rng.integers(len(circuit.pairs) + 1), pairs[rng.integers(len(pairs))]
        # Starts near the present gates come first. A short circuit gains more from random ones than a long one does.
        if style.clifford:
            spreads = [0.0] * (_DRAWS // 4 if insert else 1) + [np.inf] * _DRAWS
        else:
            spreads = [0.0, 0.2, 0.4] + [np.inf] * max(1, 5 - len(circuit.pairs))
        trials = []
        for spread in spreads if remove or insert or swap else spreads[2:]:
            changed, singles = circuit.inserted(position, pair, self._singles(2, style)) if insert else circuit
            if spread:
                drawn = self._singles(len(singles), style)
                singles = drawn if spread == np.inf else polar(singles + spread * drawn)
            trials.append(self._with(trial, CZCircuit(changed, singles), index, style))
        return trials

    def _with(self, trial: TrialCircuit, circuit: CZCircuit, index: int, style: MoveStyle) -> TrialCircuit:
        circuits = list(trial.circuits)
        circuits[index] = circuit
        for twin in self._twins.get(index, ()) if style.mirrored else ():
            circuits[twin] = CZCircuit(circuit.pairs, circuit.singles.conj())
        return TrialCircuit(trial.qubits, tuple(circuits))

    def _swapped(self, trial: TrialCircuit, first: str, second: str) -> TrialCircuit:
        """The trial with two wires on each other's qubits. An open segment on both leaves its gates in place."""
        circuits, other = list(trial.circuits), {first: second, second: first}
        for index in self.open:
            if first in (wires := self._segments[index].wires) and second in wires:
                order = [wires.index(other.get(wire, wire)) for wire in wires]
                pairs, singles = circuits[index]
                singles = np.concatenate([singles[: -len(wires)], singles[-len(wires) :][order]])
                circuits[index] = CZCircuit(tuple((order[a], order[b]) for a, b in pairs), singles)
        return TrialCircuit({wire: trial.qubits[other.get(wire, wire)] for wire in trial.qubits}, tuple(circuits))

    def _singles(self, count: int, style: MoveStyle) -> Array:
        if style.clifford:
            return _CLIFFORDS[self._rng.integers(len(_CLIFFORDS), size=count)]
        return polar(self._rng.standard_normal((count, 2, 4)).view(complex))

    def _width(self, index: int) -> int:
        return len(self._segments[index].wires)
