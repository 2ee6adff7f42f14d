"""The instructions of a circuit besides its standard gates. Qubits and bits are numbers, and a bit starts as 0."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import msgspec

from qneuron import limits
from qneuron.circuits.gate import StandardGate
from qneuron.circuits.multiplexor import Multiplexor, Qubits
from qneuron.circuits.synthesis import synthesise, synthesise_rows
from qneuron.errors import at
from qneuron.quantum.linalg import Array


class UnitaryBlock(msgspec.Struct, frozen=True, eq=False, dict=True):
    """A unitary that has no usual name. `place` names its op.

    The `fresh` qubits start in |0⟩, and the `selected` ones are then post-selected on |0⟩. So only some columns, or
    only some rows, of its matrix matter.
    """

    unitary: Multiplexor
    fresh: frozenset[int]
    place: str
    selected: frozenset[int] = frozenset()

    @property
    def matrix(self) -> Array:
        """The whole unitary, with its controls first."""
        with at(self.place):
            limits.require_at_most(1 << len(self.unitary.qubits), limits.MATRIX_DIM, "rows", "Use fewer controls.")
        return self.unitary.matrix

    @cached_property
    def gates(self) -> list[StandardGate]:
        """The same as CNOTs and single-qubit gates."""
        with at(self.place):
            if len(self.selected) > len(self.fresh):
                return synthesise_rows(self.unitary, self.selected)
            return synthesise(self.unitary, self.fresh)


class KrausChannel(msgspec.Struct, frozen=True, eq=False):
    """Noise, as Kraus operators (operator, d, d). `place` names its op."""

    kraus: Array
    qubits: Qubits
    place: str


class OpaqueGate(msgspec.Struct, frozen=True):
    """The unknown operation of the slot `name`: U, or with `inverse` U†, with `conjugate` U*, and with both Uᵀ."""

    name: str
    qubits: Qubits
    inverse: bool
    conjugate: bool


class Measurement(msgspec.Struct, frozen=True):
    """Measure a qubit in Z. `ends_attempt` marks the end of an attempt of a rus neuron's innermost loop."""

    qubit: int
    bit: int
    ends_attempt: bool = False


class QubitReset(msgspec.Struct, frozen=True):
    """Put a qubit in |0⟩."""

    qubit: int


class Acceptance(msgspec.Struct, frozen=True):
    """A run counts only if `bits` read one of `outcomes`, which have a digit for each. It may be checked at the end."""

    bits: tuple[int, ...]
    outcomes: tuple[str, ...]


class Conditional(msgspec.Struct, frozen=True, eq=False):
    """Run `body` if `bits`, which are one bit or a whole register, hold `value`. The first bit is worth 1."""

    bits: range
    value: int
    body: "Instructions"


class RetryLoop(msgspec.Struct, frozen=True, eq=False):
    """Run `body` for as long as `bit` is 1, and at `most` that many times."""

    bit: int
    most: int | None
    body: "Instructions"


Instruction = (
    StandardGate
    | UnitaryBlock
    | OpaqueGate
    | KrausChannel
    | Measurement
    | QubitReset
    | Acceptance
    | Conditional
    | RetryLoop
)
Instructions = tuple[Instruction, ...]


def walk(steps: Iterable[Instruction]) -> Iterator[Instruction]:
    """Every instruction as it is written, those in conditionals and loops too."""
    for step in steps:
        yield step
        if isinstance(step, Conditional | RetryLoop):
            yield from walk(step.body)


def changed(step: Instruction) -> Qubits:
    """The qubits whose value in Z an instruction may change, leaving its body aside."""
    match step:
        case StandardGate(targets=qubits) | UnitaryBlock(Multiplexor(targets=qubits)) | KrausChannel(qubits=qubits):
            return qubits
        case OpaqueGate(qubits=qubits):
            return qubits
        case QubitReset(qubit):
            return (qubit,)
    return ()


def qubits_of(step: Instruction) -> Qubits:
    """The qubits that an instruction involves, leaving its body aside."""
    match step:
        case StandardGate(qubits=qubits) | UnitaryBlock(Multiplexor(qubits=qubits)):
            return qubits
        case Measurement(qubit):
            return (qubit,)
    return changed(step)
