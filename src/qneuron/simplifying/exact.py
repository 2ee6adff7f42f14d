"""A block's matrix as the gates that the plain export gives it, with no search and no use of the cost."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from qneuron.circuits.circuit import Circuit, standard_gates
from qneuron.circuits.compile import to_circuit
from qneuron.circuits.dilation import selected_on_zero
from qneuron.circuits.instructions import Conditional, Measurement, walk
from qneuron.circuits.multiplexor import Multiplexor
from qneuron.circuits.synthesis import synthesise
from qneuron.network.channels import Dephase, Postselect
from qneuron.network.graph import WireGraph
from qneuron.network.network import Network
from qneuron.network.unitaries import Switch, Unitary
from qneuron.quantum.linalg import Array
from qneuron.simplifying.ansatz import Ansatz, GateList
from qneuron.simplifying.blocks import TrainableBlock
from qneuron.simplifying.candidate import Candidate

MOST_ENTRIES = 4096
"""A matrix with more entries in use takes thousands of gates, and is not decomposed."""


class ExactGate(NamedTuple):
    """A standard gate of a decomposition. It acts where the measured wires in `when` have those values."""

    name: str
    wires: list[str]
    matrix: Array
    when: dict[str, int]


def exact_gates(op: Unitary | Switch, graph: WireGraph, number: int) -> Iterator[ExactGate]:
    """The gates of one op, which has that number in a graph."""
    time = graph.time_of(number)
    fresh = [wire for wire in op.wires if graph.is_fresh(wire, time)]
    measured = [wire for wire in op.touched if graph.is_classical(wire, time)]
    circuit = _exported(op, fresh, measured, selected_on_zero(graph, op.wires, graph.time_of(number + 1)))
    wires, bits = list(circuit.model.network.wires), {}
    for step in circuit.steps:
        if isinstance(step, Measurement):
            bits[step.bit] = wires[step.qubit]
            continue
        when = {}
        if isinstance(step, Conditional):
            when = {bits[bit]: step.value >> index & 1 for index, bit in enumerate(step.bits)}
        for gate in standard_gates(walk([step])):
            yield ExactGate(gate.name, [wires[qubit] for qubit in gate.qubits], gate.matrix, when)


def exact_cnots(candidate: Candidate, block: TrainableBlock) -> float:
    """The CNOTs that one use of a block takes in the plain export, or infinity if it is too large for that."""
    if not is_decomposable(candidate, block):
        return math.inf
    op = candidate.task.network[block.name]
    assert isinstance(op, Unitary | Switch)
    fresh = [op.wires[index] for index in candidate.space.weights[block.name].fresh]
    op = op.with_values(candidate.space.unpack(candidate.point), candidate.task.network.wires)
    measured, selected = [op.touched[index] for index in block.measured], []
    if block.uses == 1 and not op.inverse:
        network = candidate.task.network
        selected = selected_on_zero(network.graph, op.wires, network.graph.time_of(network.position(block.name) + 1))
    return _exported(op.replace_unchecked(inverse=False), fresh, measured, selected).counts.cnots


def is_decomposable(candidate: Candidate, block: TrainableBlock) -> bool:
    """Whether a block is small enough to decompose."""
    return math.prod(candidate.space.weights[block.name].shape) <= MOST_ENTRIES


def exact_ansatz(candidate: Candidate, block: TrainableBlock) -> Ansatz:
    """The decomposition of a block that has no controls, as an ansatz."""
    whole = Multiplexor(candidate.space.unpack(candidate.point)[block.name], (), tuple(range(block.width)))
    gates = synthesise(whole, candidate.space.weights[block.name].fresh)
    listed: GateList = [(tuple(sorted(g.qubits)), None) if g.controls else (g.qubits, g.matrix) for g in gates]
    return replace(Ansatz.of(block, listed), targets=tuple(gate.targets[0] for gate in gates if gate.controls))


def _exported(op: Unitary | Switch, fresh: Collection[str], measured: Collection[str], selected: list[str]) -> Circuit:
    """The export of one op, some of whose wires start in |0⟩, hold a bit, or are then post-selected on 0."""
    inputs = [wire for wire in op.touched if wire not in fresh]
    measurements = [Dephase([wire]) for wire in op.touched if wire in measured]
    selections = [Postselect([wire], ["0"]) for wire in selected]
    ops = [*measurements, op.replace_unchecked(name="op", when=None), *selections]
    return to_circuit(Network(inputs, op.touched, ops))
