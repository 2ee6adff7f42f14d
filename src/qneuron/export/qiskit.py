"""A circuit as a Qiskit circuit, and as a QPY file."""

from collections.abc import Iterable
from typing import Any, Unpack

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
)
from qneuron.errors import require
from qneuron.export.listing import slot_identifier
from qneuron.files import PathLike, writing
from qneuron.tasks.subjects import Subject

_QPY_VERSION = 15
"""The newest that Qiskit 2.1 reads."""


def to_qiskit(model: Subject, *, matrices: bool = False, **options: Unpack[CircuitOptions]) -> Any:
    """A model as a `qiskit.QuantumCircuit`, with the options of `to_circuit`. Noise becomes Kraus channels.

    Its `metadata` holds the qubits of the `inputs` and `outputs`, the `readout` bits and the outcomes to `keep`. With
    `matrices`, a unitary stays one `UnitaryGate` in place of its CNOTs and single-qubit gates.

    >>> from qneuron import Gate, Network
    >>> circuit = to_qiskit(Network(["a"], ["b"], [Gate(["a", "b"], "cx")]))
    >>> dict(circuit.count_ops()), circuit.metadata["outputs"]
    ({'cx': 1}, [1])
    """
    return qiskit_circuit(to_circuit(model, **options), matrices)


def qiskit_circuit(circuit: Circuit, matrices: bool = False) -> Any:
    """A circuit as a `qiskit.QuantumCircuit`."""
    builder = _Builder(circuit, matrices)
    builder.add(circuit.steps)
    return builder.built


def write_qpy(path: PathLike, circuit: Circuit, matrices: bool = False) -> None:
    """Write a circuit in Qiskit's own file format, which `qiskit.qpy.load` reads."""
    built = qiskit_circuit(circuit, matrices)
    with writing(path) as file:
        require("qiskit.qpy", "qiskit").dump(built, file, version=_QPY_VERSION)


class _Builder:
    """Qiskit's first qubit is a matrix's least significant factor, so a matrix gets its qubits in reverse."""

    def __init__(self, circuit: Circuit, matrices: bool) -> None:
        qiskit = require("qiskit", "qiskit")
        self._standard = require("qiskit.circuit.library", "qiskit").get_standard_gate_name_mapping()
        self._registers = {bits: qiskit.ClassicalRegister(len(bits), name) for name, bits in circuit.registers.items()}
        self._matrices, self._placed = matrices, circuit.model.placement is not None
        qubits = qiskit.QuantumRegister(circuit.qubits, "q")
        self.built = qiskit.QuantumCircuit(qubits, *self._registers.values(), name="network", metadata=circuit.layout)

    def add(self, steps: Iterable[Instruction]) -> None:
        built = self.built
        for step in steps:
            match step:
                case StandardGate():
                    self._gate(step)
                case UnitaryBlock(unitary) if self._matrices:
                    built.unitary(step.matrix, unitary.qubits[::-1])
                case UnitaryBlock():
                    self.add(step.gates)
                case OpaqueGate(name, qubits):  # Qiskit's own gates have names in lower case.
                    name = slot_identifier(step, "" if "A" <= name[0] <= "Z" else "slot_")
                    built.append(require("qiskit.circuit", "qiskit").Gate(name, len(qubits), []), qubits)
                case KrausChannel(kraus, qubits):
                    channel = require("qiskit.quantum_info", "qiskit").Kraus(list(kraus))
                    built.append(channel.to_instruction(), qubits[::-1])
                case Measurement(qubit, bit):
                    built.measure(qubit, bit)
                case QubitReset(qubit):
                    built.reset(qubit)
                case Conditional(bits, value, body):
                    with built.if_test((bits[0] if len(bits) == 1 else self._registers[bits], value)):
                        self.add(body)
                case RetryLoop(bit, None, body):
                    with built.while_loop((bit, 1)):
                        self.add(body)
                case RetryLoop(bit, int(most), body):
                    with built.for_loop(range(most)):
                        with built.if_test((bit, 0)):
                            built.break_loop()
                        self.add(body)

    def _gate(self, gate: StandardGate) -> None:
        if gate.name in self._standard:
            name = "u" if gate.name == "u3" and not self._placed else gate.name
            self.built.append(self._standard[name].base_class(*gate.angles), gate.qubits, copy=False)
        else:
            self.built.append(self._standard[gate.plain].control(len(gate.controls), annotated=False), gate.qubits)
