"""The steps of a circuit besides its standard gates. Qubits and bits are numbers, and a bit starts as 0."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import msgspec

from qneuron import limits
from qneuron.circuits.gate import Gate
from qneuron.circuits.multiplexor import Multiplexor, Qubits
from qneuron.circuits.synthesis import synthesise
from qneuron.errors import at
from qneuron.quantum.linalg import Array


class Block(msgspec.Struct, frozen=True, eq=False, dict=True):
    """A unitary that has no usual name. `fresh` qubits are known to be in |0⟩, and `place` names its op."""

    unitary: Multiplexor
    fresh: frozenset[int]
    place: str

    @property
    def matrix(self) -> Array:
        """The whole unitary, with its controls first."""
        with at(self.place):
            limits.require_at_most(1 << len(self.unitary.qubits), limits.MATRIX_DIM, "rows", "Use fewer controls.")
        return self.unitary.matrix

    @cached_property
    def gates(self) -> list[Gate]:
        """The same as CNOTs and one-qubit gates."""
        with at(self.place):
            return synthesise(self.unitary, self.fresh)


class Channel(msgspec.Struct, frozen=True, eq=False):
    """Noise, as Kraus operators (operator, d, d). `place` names its op."""

    kraus: Array
    qubits: Qubits
    place: str


class Measure(msgspec.Struct, frozen=True):
    """Measure a qubit in Z. `ends_attempt` marks the end of an attempt of a rus neuron's innermost loop."""

    qubit: int
    bit: int
    ends_attempt: bool = False


class Reset(msgspec.Struct, frozen=True):
    """Put a qubit in |0⟩."""

    qubit: int


class Keep(msgspec.Struct, frozen=True):
    """A run counts only if `bits` read one of `outcomes`, which have a digit for each. It may be checked at the end."""

    bits: tuple[int, ...]
    outcomes: tuple[str, ...]


class If(msgspec.Struct, frozen=True, eq=False):
    """Run `body` if `bits`, which are one bit or a whole register, hold `value`. The first bit is worth 1."""

    bits: range
    value: int
    body: "Steps"


class Loop(msgspec.Struct, frozen=True, eq=False):
    """Run `body` for as long as `bit` is 1, and at `most` that many times."""

    bit: int
    most: int | None
    body: "Steps"


Step = Gate | Block | Channel | Measure | Reset | Keep | If | Loop
Steps = tuple[Step, ...]


def walk(steps: Iterable[Step]) -> Iterator[Step]:
    """Every step as it is written, those in conditionals and loops too."""
    for step in steps:
        yield step
        if isinstance(step, If | Loop):
            yield from walk(step.body)


def changed(step: Step) -> Qubits:
    """The qubits whose value in Z a step may change, leaving its body aside."""
    match step:
        case Gate(targets=qubits) | Block(Multiplexor(targets=qubits)) | Channel(qubits=qubits):
            return qubits
        case Reset(qubit):
            return (qubit,)
    return ()
