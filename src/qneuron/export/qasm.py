"""A circuit as OpenQASM 3."""

import textwrap
import warnings
from collections.abc import Iterable, Iterator
from typing import Unpack

from qneuron.circuits.circuit import Circuit
from qneuron.circuits.compile import CircuitOptions, to_circuit
from qneuron.circuits.gate import StandardGate
from qneuron.circuits.instructions import (
    Conditional,
    Instruction,
    KrausChannel,
    Measurement,
    OpaqueGate,
    QubitReset,
    RetryLoop,
    UnitaryBlock,
    walk,
)
from qneuron.errors import listed
from qneuron.export.listing import acceptance_rules, angles_text, bit_names, heading, paragraphs, slot_identifier
from qneuron.tasks.subjects import Subject

_CONTROLLED = ("cx", "cy", "cz", "ch", "cry", "ccx", "cswap")
"""The gates with controls that stdgates.inc has. Others take the `ctrl` modifier."""
_DEFINITIONS = {
    "iswap": "gate iswap a, b { s a; s b; cz a, b; swap a, b; }",
    "ecr": "gate ecr a, b { s a; sx b; cx a, b; x a; }",
    "rzz": "gate rzz(theta) a, b { cx a, b; rz(theta) b; cx a, b; }",
    "rxx": "gate rxx(theta) a, b { cx a, b; rx(theta) a; cx a, b; }",
}
"""The gates that it lacks."""


def to_qasm(model: Subject, **options: Unpack[CircuitOptions]) -> str:
    """A model as OpenQASM 3 text, with the options of `to_circuit`.

    Its opening comment gives the inputs, the outputs and any outcomes to accept. The language has no noise, so any is
    left out, and named there and in a warning.

    >>> from qneuron import Dephase, Gate, Network
    >>> text = to_qasm(Network(["a"], ["b"], [Dephase(["a"]), Gate(["a", "b"], "cx")]))
    >>> print(*text.splitlines()[-2:])
    c[0] = measure q[0]; if (c[0]) { x q[1]; }
    """
    return qasm_text(to_circuit(model, **options))


def qasm_text(circuit: Circuit) -> str:
    """A circuit as OpenQASM 3."""
    notes = heading(circuit, "q[{}]".format) + [
        f"Accept only runs in which {rule}." for rule in acceptance_rules(circuit, bit_names(circuit))
    ]
    declarations = [f"qubit[{circuit.qubits}] q;", *(f"bit[{len(bits)}] {n};" for n, bits in circuit.registers.items())]
    used = {step.plain for step in walk(circuit.steps) if isinstance(step, StandardGate)}
    declarations[:0] = [definition for name, definition in _DEFINITIONS.items() if name in used]
    opaque = {slot_identifier(gate, "slot_"): len(gate.qubits) for gate in circuit.slots}
    declarations[:0] = [f"gate {name} {', '.join(f'a{n}' for n in range(size))} {{ }}" for name, size in opaque.items()]
    if opaque:
        notes.append(f"The slots are unknown, so their gates are empty. Fill in {', '.join(opaque)}.")
    body = paragraphs(circuit, _Lines(circuit).of, "//")
    if circuit.noise:
        left_out = f"OpenQASM has no noise, so this leaves out {listed(circuit.noise)}."
        notes.append(left_out)
        warnings.warn(f"{left_out} An export to Qiskit or PennyLane keeps it.", stacklevel=3)
    comments = [f"// {line}" for note in notes for line in textwrap.wrap(note, 117, break_long_words=False)]
    return "\n".join(["OPENQASM 3.0;", 'include "stdgates.inc";', "", *comments, *declarations, *body, ""])


class _Lines:
    def __init__(self, circuit: Circuit) -> None:
        self._bits = bit_names(circuit)
        self._registers = {bits: name for name, bits in circuit.registers.items()}

    def of(self, steps: Iterable[Instruction]) -> Iterator[str]:
        for step in steps:
            match step:
                case StandardGate():
                    yield _gate(step)
                case UnitaryBlock():
                    yield from map(_gate, step.gates)
                case OpaqueGate(qubits=qubits):
                    yield f"{slot_identifier(step, 'slot_')} {_qubits(qubits)};"
                case KrausChannel(_, qubits, index):
                    yield f"// Left out: {index} on {_qubits(qubits)}"
                case Measurement(qubit, bit):
                    yield f"{self._bits[bit]} = measure q[{qubit}];"
                case QubitReset(qubit):
                    yield f"reset q[{qubit}];"
                case Conditional(bits, value, body) if len(bits) == 1:
                    yield from _braced(f"if ({'' if value else '!'}{self._bits[bits[0]]})", self.of(body))
                case Conditional(bits, value, body):
                    yield from _braced(f"if ({self._registers[bits]} == {value})", self.of(body))
                case RetryLoop(bit, None, body):
                    yield from _braced(f"while ({self._bits[bit]})", self.of(body))
                case RetryLoop(bit, most, body):
                    leave = _braced(f"if (!{self._bits[bit]})", ["break;"])
                    yield from _braced(f"for uint _ in [1:{most}]", [*leave, *self.of(body)])


def _gate(gate: StandardGate) -> str:
    name, controls = gate.name, len(gate.controls)
    if name not in _CONTROLLED:
        name = {"sxdg": "inv @ sx", "u": "U"}.get(gate.plain, gate.plain)
        if controls:
            name = f"ctrl({controls}) @ {name}"
    angles = f"({angles_text(gate.angles, 'pi')})" if gate.angles else ""
    return f"{name}{angles} {_qubits(gate.qubits)};"


def _qubits(qubits: Iterable[int]) -> str:
    return ", ".join(f"q[{qubit}]" for qubit in qubits)


def _braced(opening: str, body: Iterable[str]) -> list[str]:
    lines = list(body)
    if len(lines) == 1 and not lines[0].startswith("//"):
        return [f"{opening} {{ {lines[0]} }}"]
    return [f"{opening} {{", *(f"  {line}" for line in lines), "}"]
