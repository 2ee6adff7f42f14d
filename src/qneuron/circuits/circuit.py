"""A circuit: its steps, where its wires are, and what it costs."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from qneuron.circuits.effort import Effort, effort
from qneuron.circuits.gate import Gate, matrix_of
from qneuron.circuits.multiplexor import Multiplexor
from qneuron.circuits.sampler import Shots, sample
from qneuron.circuits.steps import Block, Channel, Keep, Loop, Measure, Reset, Step, Steps, walk
from qneuron.errors import at, counted
from qneuron.io.sets import StateSet
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States
from qneuron.tasks.data import settle_inputs
from qneuron.tasks.model import Model

_TEXTBOOK = {"cx": 1, "ccx": 6, "ccy": 6, "ccz": 6, "cswap": 8}


class Part(NamedTuple):
    """The steps of one op, and its name if it has one."""

    name: str | None
    steps: Steps


class Counts(msgspec.Struct, frozen=True):
    """What a circuit holds as it is written: the body of a loop or a conditional counts once.

    `gates` counts a named gate as one. `cnots` is what all of them take as CNOTs and one-qubit gates.
    """

    qubits: int
    gates: int
    cnots: int
    measurements: int
    resets: int
    loops: int


class Circuit(msgspec.Struct, frozen=True, eq=False, dict=True):
    """What `to_circuit` gives. The inputs are on the first qubits, and every other qubit starts in |0⟩.

    `model` is the model that it runs. `registers` holds the bits' numbers by name, with any measured outputs in "out".
    """

    model: Model
    qubits: int
    registers: dict[str, range]
    outputs: tuple[int, ...]
    parts: tuple[Part, ...]

    def __repr__(self) -> str:
        return f"<circuit from qubits {list(self.inputs)} to {list(self.outputs)}, on {counted(self.qubits, 'qubit')}>"

    @property
    def inputs(self) -> tuple[int, ...]:
        """The qubit of each input wire."""
        return tuple(range(len(self.model.network.inputs)))

    @property
    def bits(self) -> int:
        """How many bits it has."""
        return sum(map(len, self.registers.values()))

    @cached_property
    def steps(self) -> Steps:
        """What it does, in order."""
        return tuple(step for part in self.parts for step in part.steps)

    @cached_property
    def keep(self) -> tuple[Keep, ...]:
        """The outcomes to keep. A run counts only if it meets all of these."""
        return tuple(dict.fromkeys(step for step in walk(self.steps) if isinstance(step, Keep)))

    @cached_property
    def noise(self) -> tuple[str, ...]:
        """The ops that are noise."""
        return tuple(dict.fromkeys(step.place for step in self.steps if isinstance(step, Channel)))

    @property
    def layout(self) -> dict[str, object]:
        """What a user of the circuit must know, as plain lists: its qubits and bits, and the outcomes to keep."""
        keep = [{"bits": list(keep.bits), "outcomes": list(keep.outcomes)} for keep in self.keep]
        readout = list(self.registers.get("out", ()))
        return {"inputs": list(self.inputs), "outputs": list(self.outputs), "readout": readout, "keep": keep}

    @cached_property
    def counts(self) -> Counts:
        """Its qubits, gates, CNOTs, measurements, resets and loops."""
        steps = list(walk(self.steps))
        gates = list(_gates(steps))
        cnots = sum(_cnots(gate.name, gate.angles) for gate in gates if len(gate.qubits) > 1)
        others = (sum(isinstance(step, kind) for step in steps) for kind in (Measure, Reset, Loop))
        return Counts(self.qubits, len(gates), cnots, *others)

    def effort(self, inputs: StateSet = None) -> Effort:
        """The attempts and gates that its rus neurons are expected to take on some inputs, by default the task's."""
        return effort(self.model.network, *self._inputs(inputs))

    def sample(self, inputs: StateSet = None, *, shots: int = 1000, seed: int | None = None) -> Shots:
        """Run it shot by shot on each of some inputs, by default the task's, and measure the outputs in Z.

        >>> from qneuron import RUS, Network, to_circuit
        >>> circuit = to_circuit(Network(["x"], ["y"], [RUS(["x", "y"], weights=[np.pi / 2], bias=0)]))
        >>> circuit.sample("basis", shots=3, seed=1).outcomes[..., 0].tolist()
        [[0, 0, 0], [1, 1, 1]]
        """
        return sample(self.steps, self.qubits, self.bits, self.outputs, self._inputs(inputs)[0], shots, seed)

    def _inputs(self, inputs: StateSet) -> tuple[States, Array]:
        if inputs is None:
            return self.model.task.samples.inputs, self.model.task.samples.sample_weights
        with at("inputs"):
            return settle_inputs(inputs, self.model.network)[1:]


def _gates(steps: Iterable[Step]) -> Iterator[Gate]:
    for step in steps:
        yield from step.gates if isinstance(step, Block) else [step] if isinstance(step, Gate) else []


@cache
def _cnots(name: str, angles: tuple[float, ...]) -> int:
    if name in _TEXTBOOK:
        return _TEXTBOOK[name]
    matrix, controls = matrix_of(name.lstrip("c"), *angles), len(name) - len(name.lstrip("c"))
    stack = np.array([*[np.eye(len(matrix))] * (2**controls - 1), matrix])
    qubits = tuple(range(controls + len(matrix) // 2))
    block = Block(Multiplexor(stack, qubits[:controls], qubits[controls:]), frozenset(), name)
    return sum(gate.name == "cx" for gate in block.gates)
