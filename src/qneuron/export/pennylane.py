"""A circuit as a PennyLane quantum function, and as a Python file that defines the same function."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Unpack

import numpy as np

from qneuron import limits
from qneuron.circuits.circuit import Circuit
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
    RetryLoop,
    UnitaryBlock,
)
from qneuron.errors import QneuronError, require
from qneuron.export.listing import angles_text, heading, paragraphs
from qneuron.quantum.linalg import Array, complete
from qneuron.tasks.subjects import Subject

_CAPITALISED = "x y z s t sx swap iswap rx ry rz u3 cy cz ch cry ccz cswap ecr"
_GATES = {name: name.upper() for name in _CAPITALISED.split()} | {"h": "Hadamard", "cx": "CNOT", "ccx": "Toffoli"}
_GATES |= {"u": "U3", "rxx": "IsingXX", "rzz": "IsingZZ"}
_WRITTEN = 1 << 20


def to_pennylane(model: Subject, **options: Unpack[CircuitOptions]) -> Callable[..., list[Any]]:
    """A model as a function to call inside a QNode, with the options of `to_circuit`.

    Its attributes `wires`, `inputs` and `outputs` say where it acts. It post-selects by itself, and returns the value
    of each bit. Noise needs the device "default.mixed"; that cannot post-select, so in a network that does, noise
    becomes unitaries on spare wires. PennyLane cannot loop on a measurement, so a rus neuron needs `flat`.
    If there are slots, the function takes a dictionary of their unitaries by name.

    >>> import pennylane as qml
    >>> from qneuron import Gate, Network
    >>> network = to_pennylane(Network([], ["a"], [Gate(["a"], "x")]))
    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit():
    ...     network()
    ...     return qml.probs(network.outputs)
    >>> circuit().tolist()
    [0.0, 1.0]
    """
    require("pennylane", "pennylane")
    program = _Program(to_circuit(model, **options))
    # The function is made from the text of the file, so the two cannot differ. Users' names are only quoted comments.
    namespace: dict[str, Any] = dict(program.arrays)
    exec(compile("\n".join(program.lines), "<network>", "exec"), namespace)
    return namespace["network"]


def pennylane_text(circuit: Circuit) -> str:
    """A Python file that defines the function `network`, and needs only NumPy and PennyLane."""
    program = _Program(circuit)
    entries = sum(array.size for array in program.arrays.values())
    limits.require_at_most(entries, _WRITTEN, "matrix entries in a Python file", "Use qneuron.to_pennylane, or npz.")
    arrays = [
        line
        for name, array in program.arrays.items()
        for line in ("", f"{name} = np.array([", *(f"    {row}," for row in array.tolist()), "])")
    ]
    return "\n".join([*program.lines, *arrays, ""])


class _Program:
    def __init__(self, circuit: Circuit) -> None:
        self.arrays: dict[str, Array] = {}
        self._mixed = not circuit.keep  # The device for channels cannot post-select.
        self._spares = itertools.count(circuit.qubits)
        self._wanted = {keep.bits[0]: int(keep.outcomes[0]) for keep in circuit.keep if len(keep.bits) == 1}
        self._copies: dict[int, int] = {}
        """For each bit that is measured under a condition, the spare wire that is measured in its stead."""
        body = paragraphs(circuit, self._lines, "#")
        notes = heading(circuit, "wire {}".format)
        if self._mixed and circuit.noise:
            notes.append('It has noise, so it needs the device "default.mixed".')
        arguments = "slots" if circuit.slots else ""
        opening = ["import numpy as np", "import pennylane as qml", "", "", f"def network({arguments}):"]
        body[:0] = ['"""Call this inside a QNode. It returns the value of each bit."""', *(f"# {n}" for n in notes)]
        body.append(f"return [{', '.join(f'c{bit}' for bit in range(circuit.bits))}]")
        self.lines = [*opening, *(f"    {line}".rstrip() for line in body), "", ""]
        self.lines += [f"network.{key} = {circuit.layout[key]}" for key in ("inputs", "outputs", "readout")]
        self.lines.append(f"network.wires = range({next(self._spares)})")

    def _lines(self, steps: Iterable[Instruction], condition: str = "") -> Iterator[str]:
        for step in steps:
            match step:
                case StandardGate():
                    angles = angles_text(step.angles, "np.pi")
                    yield _call(*_operator(step), angles, condition)
                case UnitaryBlock(unitary):
                    yield _call("qml.QubitUnitary", unitary.qubits, self._named("UNITARY", step.matrix), condition)
                case OpaqueGate(name, qubits, inverse, conjugate):
                    matrix = f"np.conj(slots[{name!a}])" if inverse != conjugate else f"slots[{name!a}]"
                    yield _call("qml.QubitUnitary", qubits, f"np.transpose({matrix})" if inverse else matrix, condition)
                case KrausChannel(kraus, qubits) if condition or not self._mixed:
                    yield self._dilated(kraus, qubits, condition)
                case KrausChannel(kraus, qubits):
                    yield _call("qml.QubitChannel", qubits, f"list({self._named('KRAUS', kraus)})")
                case Measurement(qubit, bit):
                    if condition:  # PennyLane has no conditional measurement.
                        if bit not in self._copies:
                            self._copies[bit] = next(self._spares)
                        yield _call("qml.CNOT", [qubit, qubit := self._copies[bit]], "", condition)
                    option = f", postselect={self._wanted[bit]}" if bit in self._wanted else ""
                    yield f"c{bit} = qml.measure({qubit}{option})"
                case QubitReset(qubit) if condition:
                    yield _call("qml.SWAP", [qubit, next(self._spares)], "", condition)
                case QubitReset(qubit):
                    yield f"qml.measure({qubit}, reset=True)"
                case Acceptance(bits, outcomes) if outcomes != (str(self._wanted.get(bits[0])),):
                    # PennyLane post-selects one value of one wire, so a spare wire is told whether to accept it.
                    cases = (f"({_holds(bits, map(int, outcome))})" for outcome in outcomes)
                    yield _call("qml.X", [spare := next(self._spares)], "", " | ".join(cases))
                    yield f"qml.measure({spare}, postselect=1)"
                case Conditional(bits, value, body):
                    test = _holds(bits, (value >> index & 1 for index in range(len(bits))))
                    yield from self._lines(body, f"{condition} & {test}" if condition else test)
                case RetryLoop():
                    raise QneuronError(
                        "PennyLane cannot loop on a measurement, as a rus neuron does. Export it to Qiskit or QASM, or "
                        "ask for the flat profile (--flat, or flat=True), which post-selects one attempt."
                    )

    def _dilated(self, kraus: Array, qubits: tuple[int, ...], condition: str) -> str:
        """Noise as a unitary that writes which Kraus operator acted on spare wires."""
        spares, dim = [next(self._spares) for _ in range((len(kraus) - 1).bit_length())], kraus.shape[-1]
        limits.require_at_most(dim << len(spares), limits.MATRIX_DIM, "rows of noise as a unitary", "Use Qiskit.")
        isometry = np.pad(kraus.reshape(-1, dim), [(0, (dim << len(spares)) - len(kraus) * dim), (0, 0)])
        name = self._named("NOISE", complete(isometry, np.arange(dim)))
        return _call("qml.QubitUnitary", [*spares, *qubits], name, condition)

    def _named(self, kind: str, array: Array) -> str:
        name = f"{kind}_{len(self.arrays) + 1}"
        self.arrays[name] = array
        return name


def _operator(gate: StandardGate) -> tuple[str, Iterable[int]]:
    """What to call for a gate, and on which wires."""
    if gate.name in _GATES:
        return f"qml.{_GATES[gate.name]}", gate.qubits
    plain = f"qml.{_GATES[gate.plain.removesuffix('dg')]}"
    plain = f"qml.adjoint({plain})" if gate.plain.endswith("dg") else plain
    return f"qml.ctrl({plain}, {list(gate.controls)})" if gate.controls else plain, gate.targets


def _call(operator: str, wires: Iterable[int], arguments: str, condition: str = "") -> str:
    operator = f"qml.cond({condition}, {operator})" if condition else operator
    return f"{operator}({arguments}, wires={list(wires)})" if arguments else f"{operator}(wires={list(wires)})"


def _holds(bits: Iterable[int], values: Iterable[int]) -> str:
    return " & ".join(f"c{bit}" if value else f"~c{bit}" for bit, value in zip(bits, values, strict=True))
