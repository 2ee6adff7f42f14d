"""Short Clifford circuits, by a beam search that lowers the weights of Pauli strings one gate at a time.

Up to single-qubit Clifford gates, every entangling Clifford gate that costs one CNOT is C(P, Q), which applies the
Pauli Q to one qubit where the Pauli P of another is −1. So each pair of qubits has nine moves. A Pauli is held as an
integer, with X = 1, Z = 2 and Y = 3, so that a product is an XOR.
"""

import itertools
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Self

import numpy as np
import stim
from msgspec.structs import replace

from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array, dagger
from qneuron.simplifying.ansatz import Ansatz, GateList, pick
from qneuron.simplifying.blocks import TrainableBlock

_LETTERS = "IXZY"
_X, _Z = 1, 2
_BEAM, _WORK = 200, 1_500_000  # The most states in the beam, and the most weights that one step computes.
_ALIKE = 3  # States of one score are mostly the same but for the order of qubits, and only so many are followed.
_DECAYS = (1.2, 0.6, 2.2)
_DATA_WEIGHT = 1.7
_WRITINGS = 40
_REPEATS, _QUICK = 4, 4  # Up to so many qubits the search is repeated, for a choice of single-qubit gates.

_MOVES = np.array(list(itertools.product((1, 2, 3), repeat=2)), np.uint8)
_FIRST, _SECOND = np.divmod(np.arange(16, dtype=np.uint8), 4)
_NEW_FIRST = _FIRST ^ _MOVES[:, :1] * ((_SECOND != 0) & (_MOVES[:, 1:] != _SECOND))
_NEW_SECOND = _SECOND ^ _MOVES[:, 1:] * ((_FIRST != 0) & (_MOVES[:, :1] != _FIRST))
"""What each move (row) makes of the Paulis (a, b) on its two qubits (column 4a + b)."""

_I, _H, _S, _SX = map(gate_matrix, ("i", "h", "s", "sx"))
_FRAMES: dict[tuple[int, ...], Array] = {(0, 1, 2, 3): _I, (0, 2, 1, 3): _H, (0, 3, 2, 1): _S, (0, 1, 3, 2): _SX}
_FRAMES |= {(0, 3, 1, 2): _H @ _S, (0, 2, 3, 1): _S @ _H}
"""A single-qubit Clifford gate for each permutation of X, Z and Y."""


class PauliGate(NamedTuple):
    """The gate C(P, Q) on two qubits."""

    qubits: tuple[int, int]
    paulis: tuple[int, int]


class CliffordCircuit(NamedTuple):
    """Single-qubit gates and entangling gates, each of which is a CNOT on its entry of `targets`, or else a CZ."""

    gates: GateList
    targets: tuple[int | None, ...] = ()

    def price(self) -> tuple[int, int]:
        """Fewer gates are better, and among as many, CNOTs are more familiar than CZs."""
        return len(self.gates), self.targets.count(None)

    def then(self, other: Self) -> "CliffordCircuit":
        """This circuit, and then another."""
        return CliffordCircuit(self.gates + other.gates, self.targets + other.targets)

    def inverse(self) -> "CliffordCircuit":
        """The circuit that undoes it."""
        gates = [(qubits, None if matrix is None else dagger(matrix)) for qubits, matrix in reversed(self.gates)]
        return CliffordCircuit(gates, self.targets[::-1])

    def conjugate(self) -> "CliffordCircuit":
        """The circuit of the complex conjugate."""
        gates = [(qubits, None if matrix is None else matrix.conj()) for qubits, matrix in self.gates]
        return CliffordCircuit(gates, self.targets)

    def relabelled(self, labels: Sequence[int]) -> "CliffordCircuit":
        """The circuit with qubit i moved to `labels[i]`."""
        gates = [(tuple(sorted(labels[qubit] for qubit in qubits)), matrix) for qubits, matrix in self.gates]
        return CliffordCircuit(gates, tuple(None if target is None else labels[target] for target in self.targets))

    def ansatz(self, block: TrainableBlock) -> Ansatz:
        """The circuit as an ansatz whose angles are all fixed."""
        return replace(Ansatz.of(block, self.gates), targets=self.targets).with_free(False)

    def apply(self, states: Array) -> Array:
        """Its unitary times a matrix."""
        return self.ansatz(TrainableBlock("", len(states).bit_length() - 1)).apply(states)


def code_gates(
    generators: Sequence[str], ancillas: Collection[int] | None, rng: np.random.Generator
) -> list[list[PauliGate]]:
    """Equally short lists of gates that leave a code's stabilisers as single Paulis on `ancillas`, or on any qubits."""
    rows = _integers(generators)
    group = np.zeros((1, rows.shape[1]), np.uint8)
    for row in rows:
        group = np.concatenate([group, group ^ row])
    qubits = range(rows.shape[1])
    weights = np.array([1 if ancillas is None or qubit in ancillas else _DATA_WEIGHT for qubit in qubits], np.float32)
    shortest = [_eliminated(generators, list(ancillas or range(len(rows))))]
    for decay in map(np.float32, _DECAYS * (_REPEATS if len(qubits) <= _QUICK else 1)):
        found = _beam_search(
            group[1:],
            np.broadcast_to(weights, group[1:].shape),
            lambda weights, decay=decay: -np.exp(-decay * weights).sum(-1),  # type: ignore[misc]
            lambda weights: (weights < 1.5).sum(-1) == len(rows),
            len(shortest[0]),
            rng,
        )
        if found is not None:
            shortest = [found, *(gates for gates in shortest if len(gates) == len(found))]
    return shortest


def unitary_gates(tableau: Sequence[tuple[str, str]], rng: np.random.Generator) -> list[PauliGate]:
    """Gates that, applied after a Clifford unitary with this tableau, leave only single-qubit gates."""
    xs, zs = zip(*tableau, strict=True)
    images = np.stack([_integers(xs), _integers(zs), _integers(xs) ^ _integers(zs)], 1).reshape(-1, len(xs))
    away = np.repeat(1 - np.eye(len(xs), dtype=np.float32), 3, axis=0)
    whole = stim.Tableau.from_conjugated_generators(xs=[*map(stim.PauliString, xs)], zs=[*map(stim.PauliString, zs)])
    best = _pauli_gates(whole.inverse())
    for score in (lambda weights: np.log1p(weights).sum(-1), lambda weights: np.sqrt(weights).sum(-1)):
        found = _beam_search(images, away, score, lambda weights: weights.sum(-1) < 0.5, len(best) - 1, rng)
        best = best if found is None else found
    return best


def single_stabilizers(generators: Sequence[str], gates: Sequence[PauliGate]) -> dict[int, int]:
    """The qubits on which `code_gates` leave the stabilisers, and the Pauli on each."""
    rows = _integers(generators)
    for (first, second), (p, q) in gates:
        move, pairs = 3 * (p - 1) + q - 1, 4 * rows[:, first] + rows[:, second]
        rows[:, first], rows[:, second] = _NEW_FIRST[move, pairs], _NEW_SECOND[move, pairs]
    return {qubit: int(pauli) for qubit, pauli in enumerate(rows.max(0)) if pauli}


def standard_gates(
    gates: Sequence[PauliGate], qubits: int, to_z: dict[int, int], rng: np.random.Generator, any_basis: bool = False
) -> CliffordCircuit:
    """The gates as CNOTs, CZs and few single-qubit gates, up to Paulis and to a last Clifford gate on each qubit.

    That last gate takes the Pauli in `to_z` to Z. With `any_basis` each qubit may also start in any Clifford basis.
    """
    writings = (_written(gates, qubits, to_z, rng, any_basis) for _ in range(_WRITINGS))
    return min(writings, key=CliffordCircuit.price)


def _written(
    gates: Sequence[PauliGate], qubits: int, to_z: dict[int, int], rng: np.random.Generator, any_basis: bool
) -> CliffordCircuit:
    """Each qubit is held in a frame, which changes, at random, only where the next gate needs that."""
    frames: list[tuple[int, ...] | None] = [None if any_basis else (0, 1, 2, 3)] * qubits
    listed: GateList = []
    targets = []

    def fits(qubit: int, pauli: int, wanted: int) -> bool:
        return (frame := frames[qubit]) is None or frame[pauli] == wanted

    def align(qubit: int, pauli: int, wanted: int) -> None:
        if (old := frames[qubit]) is None or old[pauli] != wanted:
            frames[qubit] = new = pick([frame for frame in _FRAMES if frame[pauli] == wanted], rng)
            if old is not None:
                listed.append(((qubit,), _FRAMES[tuple(new[old.index(each)] for each in range(4))]))

    for pair, paulis in gates:
        forms = [((_Z, _X), (_X, _Z), (_Z, _Z))[index] for index in rng.permutation(3)]
        form = max(forms, key=lambda form: sum(map(fits, pair, paulis, form)))
        for qubit, pauli, wanted in zip(pair, paulis, form, strict=True):
            align(qubit, pauli, wanted)
        listed.append((tuple(sorted(pair)), None))
        targets.append(pair[form.index(_X)] if _X in form else None)
    for qubit, pauli in to_z.items():
        align(qubit, pauli, _Z)
    return CliffordCircuit(listed, tuple(targets))


def _beam_search(
    strings: Array,
    costs: Array,
    score: Callable[[Array], Array],
    is_done: Callable[[Array], Array],
    limit: int,
    rng: np.random.Generator,
) -> list[PauliGate] | None:
    """At most `limit` gates that bring some Pauli strings (string, qubit) to weights at which `is_done`.

    A string's weight is the sum of `costs` over the qubits on which it acts. The lowest `score` is followed first.
    """
    first, second = np.triu_indices(strings.shape[1], 1)
    width = int(np.clip(_WORK // max(9 * len(first) * len(strings), 1), 8, _BEAM))
    gains = [((new != 0) * np.float32(1) - (old != 0)) for new, old in ((_NEW_FIRST, _FIRST), (_NEW_SECOND, _SECOND))]
    states, paths, seen = strings.T[None], [list[PauliGate]()], set[bytes]()
    for _ in range(limit + 1):
        weights = ((states != 0) * costs.T).sum(1)
        if (done := is_done(weights)).any():
            return paths[int(done.argmax())]
        pairs = 4 * states[:, first] + states[:, second]
        moved = gains[0].take(pairs, 1) * costs.T[first] + gains[1].take(pairs, 1) * costs.T[second] + weights[:, None]
        scores = score(moved).ravel().round(4)
        order = rng.permutation(len(scores))
        order = order[np.argsort(scores[order], kind="stable")]
        order = order[np.arange(len(order)) - np.searchsorted(scores[order], scores[order]) < 8 * _ALIKE][: 16 * width]
        children, alike = [], dict[float, int]()
        for index, move, parent, pair in zip(order, *np.unravel_index(order, moved.shape[:3]), strict=True):
            if alike.get(scores[index], 0) == _ALIKE:
                continue
            child, i, j = states[parent].copy(), int(first[pair]), int(second[pair])
            child[i], child[j] = _NEW_FIRST[move].take(pairs[parent, pair]), _NEW_SECOND[move].take(pairs[parent, pair])
            if (support := (child != 0).tobytes()) not in seen:  # The supports fix it up to single-qubit gates.
                seen.add(support)
                alike[scores[index]] = alike.get(scores[index], 0) + 1
                children.append((child, [*paths[parent], PauliGate((i, j), tuple(_MOVES[move].tolist()))]))
                if len(children) == width:
                    break
        if not children:
            break
        states, paths = np.array([child for child, _ in children]), [path for _, path in children]
    return None


def _eliminated(generators: Sequence[str], ancillas: list[int]) -> list[PauliGate]:
    """Stim's Gaussian elimination, which always ends, and which the search must beat."""
    strings = [*map(stim.PauliString, generators)]
    encoder = stim.Tableau.from_stabilizers(strings, allow_underconstrained=True)
    order = np.argsort([*ancillas, *(qubit for qubit in range(len(encoder)) if qubit not in ancillas)]).tolist()
    xs, zs = ([image(index) for index in order] for image in (encoder.x_output, encoder.z_output))
    return _pauli_gates(stim.Tableau.from_conjugated_generators(xs=xs, zs=zs).inverse())


def _pauli_gates(tableau: stim.Tableau) -> list[PauliGate]:
    """The entangling gates of Stim's circuit of H, S and CNOT, with the single-qubit gates moved to its end."""
    sources = [[0, 1, 2, 3] for _ in range(len(tableau))]  # For each qubit, which Pauli has become X, Z and Y.
    gates = []
    for instruction in tableau.to_circuit("elimination"):
        qubits = [target.value for target in instruction.targets_copy()]
        if instruction.name == "CX":
            pairs = zip(qubits[::2], qubits[1::2], strict=True)
            gates += [PauliGate((a, b), (sources[a][_Z], sources[b][_X])) for a, b in pairs]
            continue
        swap = {"H": (0, 2, 1, 3), "S": (0, 3, 2, 1)}[instruction.name]
        for qubit in qubits:
            sources[qubit] = [sources[qubit][pauli] for pauli in swap]
    return gates


def _integers(strings: Sequence[str]) -> Array:
    return np.array([[_LETTERS.index(letter) for letter in string[1:]] for string in strings], np.uint8)
