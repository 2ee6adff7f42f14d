"""Unitaries and states as CNOTs and single-qubit gates. Every result is rebuilt and compared before it is given."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from qneuron.circuits.dilation import qubits_for
from qneuron.circuits.gate import TINY, StandardGate, apply, from_zero, one_qubit, same_but_for_phase
from qneuron.circuits.multiplexor import Multiplexor, Qubits
from qneuron.circuits.shannon import state_factors, unitary_factors
from qneuron.circuits.two_qubits import ElementaryGate, spare_phases, two_qubits
from qneuron.engine.cores import one_blas_thread
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.states import States

TOLERANCE = 1e-9
"""How far any rebuilt entry may be from the given one, after a global phase."""
_COLUMNS = 16  # A unitary with more columns is compared on this many random mixtures of them all.


def synthesise(unitary: Multiplexor, fresh: Collection[int] = ()) -> list[StandardGate]:
    """Gates that do what a multiplexor does, given that the `fresh` qubits start in |0⟩."""
    with one_blas_thread:
        gates = _gates(unitary_factors(unitary, fresh), fresh)
        inputs = _probes(unitary.qubits, fresh)
        _compare(gates, unitary.qubits, inputs, unitary.stack @ inputs.reshape(*unitary.stack.shape[:2], -1))
    return gates


def synthesise_rows(unitary: Multiplexor, selected: Collection[int]) -> list[StandardGate]:
    """Gates for the rows in which the `selected` qubits end in |0⟩. Those are the adjoint of an isometry."""
    gates = []
    for gate in reversed(synthesise(unitary._replace(stack=dagger(unitary.stack)), selected)):
        gates += [gate] if gate.name == "cx" else one_qubit(dagger(gate.matrix), gate.qubits[0])
    return gates


def prepare(ket: Array, qubits: Qubits) -> list[StandardGate]:
    """Gates that take fresh qubits to a ket.

    >>> [gate.name for gate in prepare(np.array([1, 0, 0, 1]) / 2**0.5, (0, 1))]
    ['h', 'cx']
    """
    with one_blas_thread:
        gates = _gates(state_factors(ket, qubits), qubits)
        _compare(gates, qubits, _probes(qubits, qubits), ket)
    return gates


def purification(state: States) -> Array:
    """A ket of a state's qubits and the fewest others after them, whose marginal is that state."""
    if state.pure:
        return state.kets[0]
    probabilities, kets = np.linalg.eigh(state.rho[0])
    probabilities = np.where(probabilities > TINY, probabilities, 0)
    columns = 1 << qubits_for(int(np.count_nonzero(probabilities)))
    return (kets * np.sqrt(probabilities / probabilities.sum()))[:, ::-1][:, :columns].ravel()


def _gates(factors: list[ElementaryGate], fresh: Collection[int]) -> list[StandardGate]:
    """Split the two-qubit factors, and join the single-qubit factors that meet."""
    gates: list[StandardGate] = []
    waiting: dict[int, Array] = {}
    untouched = set(fresh)

    def flush(qubits: Iterable[int]) -> None:
        for qubit in qubits:
            if (matrix := waiting.pop(qubit, None)) is not None:
                gates.extend(from_zero(matrix[:, 0], qubit) if qubit in untouched else one_qubit(matrix, qubit))
            untouched.discard(qubit)

    for qubits, matrix in _split(_lightened(factors, fresh)):
        if matrix is None:
            flush(qubits)
            gates.append(StandardGate("cx", qubits))
        else:
            waiting[qubits[0]] = matrix @ waiting[qubits[0]] if qubits[0] in waiting else matrix
    flush(sorted(waiting))
    return gates


def _split(factors: list[ElementaryGate]) -> Iterator[ElementaryGate]:
    for factor in factors:
        qubits, matrix = factor
        yield from [factor] if matrix is None or len(qubits) == 1 else two_qubits(matrix, qubits)


def _lightened(factors: list[ElementaryGate], fresh: Collection[int]) -> list[ElementaryGate]:
    """Save a CNOT in each two-qubit factor that can pass a diagonal gate back to an earlier one or to a fresh qubit."""
    writer: dict[int, int] = {}
    pairs = {}
    for index, (qubits, matrix) in enumerate(factors):
        if matrix is not None and len(qubits) == 2:
            pairs[index] = matrix, [writer.get(qubit) for qubit in qubits]
        writer |= dict.fromkeys(qubits[1:] if matrix is None else qubits, index)
    factors, owed = list(factors), dict[int | None, Array]()
    for index, (matrix, writers) in reversed(pairs.items()):
        qubits = factors[index].qubits
        matrix = owed.get(index, np.ones(4))[:, None] * matrix
        blank = [qubit in fresh and earlier is None for qubit, earlier in zip(qubits, writers, strict=True)]
        if any(blank):
            phases = spare_phases(matrix)
            matrix = matrix * phases / phases[[0, 1, 0, 1] if blank[0] else [0, 0, 2, 2]]
        elif writers[0] == writers[1] is not None:
            phases = spare_phases(matrix)
            matrix, owed[writers[0]] = matrix * phases, phases.conj()
        factors[index] = ElementaryGate(qubits, matrix)
    return factors


def _probes(qubits: Qubits, fresh: Collection[int]) -> Array:
    """The states to compare on, with one axis a qubit and a last one that runs over them."""
    free = [1 if qubit in fresh else 2 for qubit in qubits]
    count = 1 << free.count(2)
    mixtures = np.eye(count) if count <= _COLUMNS else np.random.default_rng(0).standard_normal((count, _COLUMNS))
    probes = np.zeros((*[2] * len(qubits), mixtures.shape[1]), complex)
    probes[tuple(map(slice, free))] = mixtures.reshape(*free, -1)
    return probes


def _compare(gates: Sequence[StandardGate], qubits: Qubits, inputs: Array, wanted: Array) -> None:
    rebuilt, axis = inputs.copy(), {qubit: index for index, qubit in enumerate(qubits)}
    for gate in gates:
        apply(rebuilt, gate.matrix, [axis[gate.qubits[-1]]], {axis[qubit]: 1 for qubit in gate.qubits[:-1]})
    if not same_but_for_phase(rebuilt.ravel(), wanted.ravel(), TOLERANCE):
        raise QneuronError(
            f"its gates do not rebuild its matrix to {TOLERANCE:g}, so none are given. Export it as a matrix."
        )
