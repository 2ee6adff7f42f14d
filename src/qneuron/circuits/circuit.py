"""A circuit: its instructions, where its wires are, and what it costs."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from qneuron.circuits.effort import RUSEffort, effort
from qneuron.circuits.encoding import encoded_states
from qneuron.circuits.gate import StandardGate, matrix_of
from qneuron.circuits.instructions import (
    Acceptance,
    Instruction,
    Instructions,
    KrausChannel,
    Measurement,
    OpaqueGate,
    QubitReset,
    RetryLoop,
    UnitaryBlock,
    walk,
)
from qneuron.circuits.multiplexor import Multiplexor
from qneuron.circuits.sampler import Sampler, Shots
from qneuron.engine.plan import equal_weights
from qneuron.errors import QneuronError, at, counted
from qneuron.io.sets import StateSet, settle
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States
from qneuron.tasks.data import settle_inputs
from qneuron.tasks.model import Model

_TEXTBOOK = {"cx": 1, "ecr": 1, "ccx": 6, "ccy": 6, "ccz": 6, "cswap": 8}


class OpInstructions(NamedTuple):
    """The instructions of one op, with its name if it has one, and its place for messages."""

    name: str | None
    place: str
    steps: Instructions
    states: tuple[tuple[States, tuple[int, ...]], ...]
    """If the op does nothing but prepare states, each of them with its qubits."""


class CircuitCounts(msgspec.Struct, frozen=True):
    """What a circuit holds as it is written: the body of a loop or a conditional counts once.

    `gates` counts a named gate as one. `cnots` is what all of them take as CNOTs and single-qubit gates.
    """

    qubits: int
    gates: int
    cnots: int
    measurements: int
    resets: int
    loops: int


class Circuit(msgspec.Struct, frozen=True, eq=False, dict=True):
    """What `to_circuit` gives. Every qubit that is not an input starts in |0⟩.

    Attributes:
        model: The model that it was written from.
        graph: The actions that it runs: the model's, less any that the options left out.
        qubits: How many qubits it has.
        registers: The numbers of the bits in each register. Any measured outputs are in "out".
        input_wires: The qubits of each input. A classical wire of more than two levels has several, in binary.
        output_wires: The same for each output.
        parts: The instructions of each op.
        given: With `protocol_only`, the states that the model prepares, which are now the last inputs.
        omitted: With `noise=False`, the noise ops that were left out.
    """

    model: Model
    graph: WireGraph
    qubits: int
    registers: dict[str, range]
    input_wires: dict[str, tuple[int, ...]]
    output_wires: dict[str, tuple[int, ...]]
    parts: tuple[OpInstructions, ...]
    given: tuple[States, ...] = ()
    omitted: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<circuit from qubits {list(self.inputs)} to {list(self.outputs)}, on {counted(self.qubits, 'qubit')}>"

    @property
    def inputs(self) -> tuple[int, ...]:
        """The qubits of the inputs, in order."""
        return tuple(itertools.chain(*self.input_wires.values()))

    @property
    def outputs(self) -> tuple[int, ...]:
        """The qubits of the outputs, in order."""
        return tuple(itertools.chain(*self.output_wires.values()))

    @property
    def bits(self) -> int:
        """How many bits it has."""
        return sum(map(len, self.registers.values()))

    @cached_property
    def steps(self) -> Instructions:
        """What it does, in order."""
        return tuple(step for part in self.parts for step in part.steps)

    @cached_property
    def keep(self) -> tuple[Acceptance, ...]:
        """The post-selection. A run is accepted only if it meets all of these."""
        return tuple(dict.fromkeys(step for step in walk(self.steps) if isinstance(step, Acceptance)))

    @cached_property
    def noise(self) -> tuple[str, ...]:
        """The ops that are noise."""
        return tuple(dict.fromkeys(step.place for step in walk(self.steps) if isinstance(step, KrausChannel)))

    @cached_property
    def slots(self) -> tuple[OpaqueGate, ...]:
        """Its unknown gates."""
        return tuple(step for step in walk(self.steps) if isinstance(step, OpaqueGate))

    @property
    def layout(self) -> dict[str, object]:
        """What a user of the circuit must know, as plain lists: its qubits and bits, and the outcomes to accept."""
        keep = [{"bits": list(keep.bits), "outcomes": list(keep.outcomes)} for keep in self.keep]
        readout = list(self.registers.get("out", ()))
        layout: dict[str, object] = {"inputs": list(self.inputs), "outputs": list(self.outputs)}
        for key, wires in (("input_wires", self.input_wires), ("output_wires", self.output_wires)):
            layout[key] = {wire: list(qubits) for wire, qubits in wires.items()}
        return layout | {"readout": readout, "keep": keep}

    @cached_property
    def counts(self) -> CircuitCounts:
        """Its qubits, gates, CNOTs, measurements, resets and loops."""
        steps = list(walk(self.steps))
        gates = list(standard_gates(steps))
        cnots = sum(_cnots(gate.name, gate.angles) for gate in gates if len(gate.qubits) > 1)
        others = (sum(isinstance(step, kind) for step in steps) for kind in (Measurement, QubitReset, RetryLoop))
        return CircuitCounts(self.qubits, len(gates), cnots, *others)

    def effort(self, inputs: StateSet = None) -> RUSEffort:
        """The attempts and gates that its rus neurons are expected to take on some inputs, by default the task's."""
        return effort(self.graph, *self._inputs(inputs))

    def sample(self, inputs: StateSet = None, *, shots: int = 1000, seed: int | None = None) -> Shots:
        """Run it shot by shot on each of some inputs, by default the task's, and measure the outputs in Z.

        >>> from qneuron import RUS, Network, to_circuit
        >>> circuit = to_circuit(Network(["x"], ["y"], [RUS(["x", "y"], weights=[np.pi / 2], bias=0)]))
        >>> circuit.sample("basis", shots=3, seed=1).outcomes[..., 0].tolist()
        [[0, 0, 0], [1, 1, 1]]
        """
        states, dims = encoded_states(self._inputs(inputs)[0]), self.graph.dims_of(self.graph.outputs)
        sampler = Sampler(self.steps, self.qubits, self.bits, self.inputs, self.outputs)
        return sampler.shots(states, dims, shots, seed)

    def _inputs(self, inputs: StateSet) -> tuple[States, Array]:
        """Some input states, and their sample weights."""
        if self.slots:
            raise QneuronError(f"the slot {self.slots[0].name!r} is an unknown gate. Pick a case, as in case=0.")
        dims = [self.graph.dims.get(wire, 2) for wire in self.input_wires]
        if inputs is None:
            samples = self.model.task.samples
            given = [np.repeat(factor, len(samples), 0) for state in self.given for factor in state.factors]
            return States(dims, [*samples.inputs.factors, *given]), samples.sample_weights
        with at("inputs"):
            if not self.given:
                return settle_inputs(inputs, self.model.network)[1:]
            states = settle(inputs, dims)[1]
            return states, equal_weights(len(states))


def standard_gates(steps: Iterable[Instruction]) -> Iterator[StandardGate]:
    """The gates among some instructions, with each unitary block decomposed."""
    for step in steps:
        yield from step.gates if isinstance(step, UnitaryBlock) else [step] if isinstance(step, StandardGate) else []


@cache
def _cnots(name: str, angles: tuple[float, ...]) -> int:
    if name in _TEXTBOOK:
        return _TEXTBOOK[name]
    matrix, controls = matrix_of(name.lstrip("c"), *angles), len(name) - len(name.lstrip("c"))
    stack = np.array([*[np.eye(len(matrix))] * (2**controls - 1), matrix])
    qubits = tuple(range(controls + len(matrix) // 2))
    block = UnitaryBlock(Multiplexor(stack, qubits[:controls], qubits[controls:]), frozenset(), name)
    return sum(gate.name == "cx" for gate in block.gates)
