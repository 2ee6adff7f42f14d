"""Unitaries and states as CNOTs and one-qubit gates. Every result is rebuilt and compared before it is given."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from qneuron.circuits.gate import Gate, apply, from_zero, one_qubit, same_but_for_phase
from qneuron.circuits.multiplexor import Multiplexor, Qubits
from qneuron.circuits.shannon import state_pieces, unitary_pieces
from qneuron.circuits.two_qubits import Piece, spare_phases, two_qubits
from qneuron.engine.cores import one_blas_thread
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array

TOLERANCE = 1e-9
"""How far any rebuilt entry may be from the given one, after a global phase."""
_COLUMNS = 16  # A unitary with more columns is compared on this many random mixtures of them all.


def synthesise(unitary: Multiplexor, fresh: Collection[int] = ()) -> list[Gate]:
    """Gates that do what a multiplexor does, given that the `fresh` qubits start in |0⟩."""
    with one_blas_thread:
        gates = _gates(unitary_pieces(unitary, fresh), fresh)
        inputs = _probes(unitary.qubits, fresh)
        _compare(gates, unitary.qubits, inputs, unitary.stack @ inputs.reshape(*unitary.stack.shape[:2], -1))
    return gates


def prepare(ket: Array, qubits: Qubits) -> list[Gate]:
    """Gates that turn fresh qubits into a ket.

    >>> [gate.name for gate in prepare(np.array([1, 0, 0, 1]) / 2**0.5, (0, 1))]
    ['h', 'cx']
    """
    with one_blas_thread:
        gates = _gates(state_pieces(ket, qubits), qubits)
        _compare(gates, qubits, _probes(qubits, qubits), ket)
    return gates


def _gates(pieces: list[Piece], fresh: Collection[int]) -> list[Gate]:
    """Split the two-qubit pieces, and join the one-qubit pieces that meet."""
    gates: list[Gate] = []
    waiting: dict[int, Array] = {}
    untouched = set(fresh)

    def flush(qubits: Iterable[int]) -> None:
        for qubit in qubits:
            if (matrix := waiting.pop(qubit, None)) is not None:
                gates.extend(from_zero(matrix[:, 0], qubit) if qubit in untouched else one_qubit(matrix, qubit))
            untouched.discard(qubit)

    for qubits, matrix in _split(_lightened(pieces, fresh)):
        if matrix is None:
            flush(qubits)
            gates.append(Gate("cx", qubits))
        else:
            waiting[qubits[0]] = matrix @ waiting[qubits[0]] if qubits[0] in waiting else matrix
    flush(sorted(waiting))
    return gates


def _split(pieces: list[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        qubits, matrix = piece
        yield from [piece] if matrix is None or len(qubits) == 1 else two_qubits(matrix, qubits)


def _lightened(pieces: list[Piece], fresh: Collection[int]) -> list[Piece]:
    """Save a CNOT in each two-qubit piece that can hand a diagonal gate back, to an earlier one or to a fresh qubit."""
    writer: dict[int, int] = {}
    pairs = {}
    for place, (qubits, matrix) in enumerate(pieces):
        if matrix is not None and len(qubits) == 2:
            pairs[place] = matrix, [writer.get(qubit) for qubit in qubits]
        writer |= dict.fromkeys(qubits[1:] if matrix is None else qubits, place)
    pieces, owed = list(pieces), dict[int | None, Array]()
    for place, (matrix, writers) in reversed(pairs.items()):
        qubits = pieces[place].qubits
        matrix = owed.get(place, np.ones(4))[:, None] * matrix
        blank = [qubit in fresh and earlier is None for qubit, earlier in zip(qubits, writers, strict=True)]
        if any(blank):
            phases = spare_phases(matrix)
            matrix = matrix * phases / phases[[0, 1, 0, 1] if blank[0] else [0, 0, 2, 2]]
        elif writers[0] == writers[1] is not None:
            phases = spare_phases(matrix)
            matrix, owed[writers[0]] = matrix * phases, phases.conj()
        pieces[place] = Piece(qubits, matrix)
    return pieces


def _probes(qubits: Qubits, fresh: Collection[int]) -> Array:
    """The states to compare on, with one axis a qubit and a last one that runs over them."""
    free = [1 if qubit in fresh else 2 for qubit in qubits]
    count = 1 << free.count(2)
    mixtures = np.eye(count) if count <= _COLUMNS else np.random.default_rng(0).standard_normal((count, _COLUMNS))
    probes = np.zeros((*[2] * len(qubits), mixtures.shape[1]), complex)
    probes[tuple(map(slice, free))] = mixtures.reshape(*free, -1)
    return probes


def _compare(gates: Sequence[Gate], qubits: Qubits, inputs: Array, wanted: Array) -> None:
    rebuilt, axis = inputs.copy(), {qubit: place for place, qubit in enumerate(qubits)}
    for gate in gates:
        apply(rebuilt, gate.matrix, [axis[gate.qubits[-1]]], {axis[qubit]: 1 for qubit in gate.qubits[:-1]})
    if not same_but_for_phase(rebuilt.ravel(), wanted.ravel(), TOLERANCE):
        raise QneuronError(
            f"its gates do not rebuild its matrix to {TOLERANCE:g}, so none are given. Export it as a matrix."
        )
