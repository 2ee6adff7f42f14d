"""A Clifford circuit in Stim's format: Clifford gates, stabiliser states, Pauli noise and Pauli feedback."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Unpack

import numpy as np
import stim

from qneuron import limits
from qneuron.circuits.circuit import Circuit, OpInstructions
from qneuron.circuits.compile import CircuitOptions, to_circuit
from qneuron.circuits.gate import StandardGate
from qneuron.circuits.instructions import (
    Acceptance,
    Conditional,
    Instruction,
    KrausChannel,
    Measurement,
    OpaqueGate,
    QubitReset,
    UnitaryBlock,
)
from qneuron.circuits.synthesis import TOLERANCE
from qneuron.errors import QneuronError, at
from qneuron.export.listing import acceptance_rules, heading
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.paulis import pauli, strings
from qneuron.quantum.states import States
from qneuron.tasks.subjects import Subject

WIDEST = 10
"""The most qubits in one matrix or state that is tested for being Clifford."""
WIDEST_NOISE = 4
_OTHERS = "Export it to QASM or Qiskit."
_NOT_CLIFFORD = f"Stim runs only Clifford gates, and this is not one. Run simplify, which may find some. {_OTHERS}"


def to_stim(model: Subject, **options: Unpack[CircuitOptions]) -> stim.Circuit:
    """A model of Clifford gates as a `stim.Circuit`, with the options of `to_circuit`. Bit k is measurement k.

    >>> from qneuron import Dephase, Gate, Network
    >>> print(to_stim(Network([], ["b"], [Gate(["a"], "h"), Dephase(["a"]), Gate(["a", "b"], "cx")])))
    H 0
    M 0
    CX rec[-1] 1
    """
    return stim.Circuit(stim_text(to_circuit(model, **options)))


def stim_text(circuit: Circuit) -> str:
    """A circuit as the text of a .stim file."""
    records = [f"m{bit}" for bit in range(circuit.bits)]
    notes = heading(circuit, "qubit {}".format)
    notes += [f"Accept only runs in which {rule}." for rule in acceptance_rules(circuit, records)]
    if circuit.keep:
        notes.append("mK is the result of measurement K, counting from 0.")
    lines = _StimWriter().lines(circuit.parts)
    if detectors := _detectors(circuit, lines):
        lines += ["", "# A run is accepted if none of these fires.", *detectors]
    return "\n".join([*(f"# {note}" for note in notes), *lines, ""])


class _StimWriter:
    def __init__(self) -> None:
        self._measured = 0

    def lines(self, parts: Sequence[OpInstructions]) -> list[str]:
        lines: list[str] = []
        tables: dict[range, dict[int, Any]] = {}
        """The Pauli correction for each value of each register, of the conditionals that are not yet written."""
        for part in parts:
            with at(part.place):
                for step in part.steps:
                    if isinstance(step, Conditional):
                        table = tables.setdefault(step.bits, {})
                        table[step.value] = self._pauli(step.body) * table.get(step.value, stim.PauliString(0))
                    elif not part.states or not isinstance(step, StandardGate):
                        lines += [*self._feedback(tables), *self._instruction(step)]
                for state, qubits in part.states:
                    lines += [*self._feedback(tables), *_prepared(state, qubits)]
        return [*lines, *self._feedback(tables)]

    def _instruction(self, step: Instruction) -> Iterable[str]:
        match step:
            case StandardGate() | UnitaryBlock():
                return [line for tableau, qubits in _tableaus(step) for line in _gates(tableau, qubits)]
            case KrausChannel(kraus, qubits):
                return _pauli_noise(_pauli_probabilities(kraus), qubits)
            case Measurement(qubit):
                self._measured += 1
                return [f"M {qubit}"]
            case QubitReset(qubit):
                return [f"R {qubit}"]
            case Acceptance():
                return []
            case OpaqueGate():
                raise QneuronError("Stim has no unknown gates. Pick a case, with --case.")
        raise QneuronError(f"Stim has no loop on a measurement. {_OTHERS}")

    def _pauli(self, body: Sequence[Instruction]) -> Any:
        """The Pauli string that the gates of a conditional amount to."""
        refusal = QneuronError(f"Stim's measurements can control only Pauli gates, and this is not one. {_OTHERS}")
        gates = [step for step in body if isinstance(step, StandardGate | UnitaryBlock)]
        if len(gates) < len(body):
            raise refusal
        factors = [factor for gate in gates for factor in _tableaus(gate)]
        whole = stim.Tableau(1 + max(max(qubits) for _, qubits in factors))
        for tableau, qubits in factors:
            whole.append(tableau, qubits)
        try:
            return whole.to_pauli_string()
        except ValueError:
            raise refusal from None

    def _feedback(self, tables: dict[range, dict[int, Any]]) -> Iterator[str]:
        """Write and empty the tables. Each must be a product of one Pauli string for each bit that is 1."""
        identity = stim.PauliString(0)
        for bits, table in tables.items():
            always = table.get(0, identity)
            each = [table.get(1 << index, identity) * always for index in range(len(bits))]
            products = [always]
            for factor in each:
                products += [product * factor for product in products]
            if any((product * table.get(value, identity)).weight for value, product in enumerate(products)):
                raise QneuronError(
                    "Stim's corrections must be linear in the measured bits, and the table of corrections here is "
                    f"not. {_OTHERS}"
                )
            yield from (f"{'IXYZ'[always[qubit]]} {qubit}" for qubit in always.pauli_indices())
            for bit, factor in zip(bits, each, strict=True):
                record = f"rec[{bit - self._measured}]"
                yield from (f"C{'IXYZ'[factor[qubit]]} {record} {qubit}" for qubit in factor.pauli_indices())
        tables.clear()


def _tableaus(step: StandardGate | UnitaryBlock) -> list[tuple[Any, Sequence[int]]]:
    """The tableau of a gate or a block, with its qubits; or, for a block that has none, those of its gates."""
    if isinstance(step, StandardGate):
        qubits, matrix = step.qubits, np.eye(1 << len(step.qubits), dtype=complex)
        matrix[-len(step.matrix) :, -len(step.matrix) :] = step.matrix
        if (tableau := _tableau(matrix)) is None:
            raise QneuronError(_NOT_CLIFFORD)
        return [(tableau, qubits)]
    if len(step.unitary.qubits) <= WIDEST and (tableau := _tableau(step.matrix)) is not None:
        return [(tableau, step.unitary.qubits)]
    return [factor for gate in step.gates for factor in _tableaus(gate)]


def _tableau(matrix: Array) -> Any:
    """The tableau of a unitary, or None. Stim rounds what it is given, so its answer is checked."""
    try:
        tableau = stim.Tableau.from_unitary_matrix(matrix, endian="big")
    except ValueError:
        return None
    identity = stim.Tableau(len(tableau))
    for qubit in range(len(tableau)):
        for before in (identity.x_output(qubit), identity.z_output(qubit)):
            if np.abs(matrix @ _matrix(before) - _matrix(tableau(before)) @ matrix).max() > TOLERANCE:
                return None
    return tableau


def _matrix(string: Any) -> Array:
    return string.to_unitary_matrix(endian="big")


def _gates(tableau: Any, qubits: Sequence[int]) -> list[str]:
    if name := _names().get(str(tableau)):
        return [_line(name, qubits)]
    return [_line(gate.name, [qubits[target.value] for target in gate.targets_copy()]) for gate in tableau.to_circuit()]


@cache
def _names() -> dict[str, str]:
    gates = stim.gate_data().values()
    named = [gate for gate in gates if gate.is_unitary and (gate.is_single_qubit_gate or gate.is_two_qubit_gate)]
    return {str(gate.tableau): gate.name for gate in named if "_ERROR" not in gate.name}


def _line(name: str, targets: Iterable[object]) -> str:
    return " ".join(map(str, [name, *targets]))


def _prepared(state: States, qubits: Sequence[int]) -> list[str]:
    """A mixture of the joint eigenstates of some stabilisers: random bit flips, and then a Clifford gate."""
    limits.require_at_most(len(qubits), WIDEST, "qubits in a state for Stim", "Take it as an input: --protocol-only.")
    rho, bases = state.rho[0], [stim.Circuit(_line("I", range(len(qubits))))]
    with suppress(ValueError):
        likeliest = state.kets[0] if state.pure else np.linalg.eigh(rho)[1][:, -1]
        bases.insert(0, bases[0] + stim.Tableau.from_state_vector(likeliest, endian="big").to_circuit())
    for basis in bases:
        rough = basis.to_tableau().to_unitary_matrix(endian="big").astype(complex)
        exact = np.round(rough / np.abs(rough).max() * np.exp(-1j * np.angle(rough.flat[np.abs(rough).argmax()])))
        unitary = exact / np.linalg.norm(exact[:, 0])
        mixture = dagger(unitary) @ rho @ unitary
        if np.abs(mixture - np.diag(mixture.diagonal())).max() < TOLERANCE:
            flips = map("".join, itertools.product("IX", repeat=len(qubits)))
            noise = _pauli_noise(dict(zip(flips, mixture.diagonal().real.tolist(), strict=True)), qubits)
            gates = [gate for gate in basis if gate.name != "I"]
            return [*noise, *(_line(g.name, [qubits[target.value] for target in g.targets_copy()]) for g in gates)]
    raise QneuronError(
        "Stim prepares only stabiliser states, and mixtures of them that Pauli noise makes. Take this one as an "
        "input, with --protocol-only."
    )


def _pauli_probabilities(kraus: Array) -> dict[str, float]:
    """The probability of each Pauli string in a channel whose χ matrix is diagonal."""
    count, advice = len(kraus[0]).bit_length() - 1, "Leave the noise out, with --no-noise, or export it to Qiskit."
    limits.require_at_most(count, WIDEST_NOISE, "qubits in a channel for Stim", advice)
    every = strings(count)
    amplitudes = np.einsum("pij,kji->pk", [pauli(string) for string in every], kraus) / len(kraus[0])
    chi = amplitudes @ dagger(amplitudes)
    if np.abs(chi - np.diag(chi.diagonal())).max() > 1e-14:
        raise QneuronError(f"Stim has only Pauli noise, and this is not. {advice}")
    return dict(zip(every, chi.diagonal().real.tolist(), strict=True))


def _pauli_noise(probabilities: dict[str, float], qubits: Sequence[int]) -> list[str]:
    errors = {string: p for string, p in probabilities.items() if p > 1e-15 and string.strip("I")}
    if not errors:
        return []
    if len(qubits) <= 2:
        ordered = list(map("".join, itertools.product("IXYZ", repeat=len(qubits))))[1:]
        arguments = ", ".join(f"{errors.get(string, 0):.15g}" for string in ordered)
        return [_line(f"PAULI_CHANNEL_{len(qubits)}({arguments})", qubits)]
    lines, left = list[str](), 1.0
    for string, p in errors.items():
        targets = (f"{letter}{qubit}" for letter, qubit in zip(string, qubits, strict=True) if letter != "I")
        lines.append(_line(f"{'ELSE_CORRELATED_ERROR' if lines else 'E'}({p / max(left, p):.15g})", targets))
        left -= p
    return lines


def _detectors(circuit: Circuit, lines: Sequence[str]) -> list[str]:
    """The post-selection as detectors, if it is a set of parity checks that every run without noise passes."""
    if not circuit.keep:
        return []
    detectors = []
    ideal = stim.Circuit("\n".join(lines)).without_noise().compile_sampler(seed=0).sample(256)
    for rule in circuit.keep:
        bits = rule.bits
        rows = np.array([list(map(int, outcome)) for outcome in rule.outcomes])
        checks = _parity_checks(rows ^ rows[0])
        passed = not (checks @ (ideal[:, list(bits)] ^ rows[0]).T % 2).any()
        if not passed or len(rows) << len(checks) != 1 << len(bits):
            return []
        records = [f"rec[{bit - circuit.bits}]" for bit in bits]
        detectors += [_line("DETECTOR", itertools.compress(records, check)) for check in checks]
    return detectors


def _parity_checks(words: Array) -> Array:
    """A basis of the binary vectors that are orthogonal to all the rows of `words`."""
    checks = np.eye(words.shape[1], dtype=int)
    for word in words:
        if len(odd := np.flatnonzero(checks @ word % 2)):
            checks[odd[1:]] ^= checks[odd[0]]
            checks = np.delete(checks, odd[0], axis=0)
    return checks
