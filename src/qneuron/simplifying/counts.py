"""The gates of a circuit, counted as a reader would count them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from qneuron.circuits.compile import to_circuit
from qneuron.circuits.gate import StandardGate
from qneuron.circuits.instructions import Conditional, walk
from qneuron.network.actions import MeasureAction
from qneuron.network.network import Network
from qneuron.network.op import Trainable
from qneuron.network.unitaries import Gate, Rotation
from qneuron.simplifying.single_qubit import is_multiple
from qneuron.tasks.model import Model
from qneuron.tasks.resources import resources

_CLIFFORD = {"i", "x", "y", "z", "h", "s", "sdg", "sx", "sxdg", "cx", "cy", "cz", "swap", "iswap", "ecr"}


class GateCounts(msgspec.Struct, frozen=True):
    """What a network's gate and rotation ops amount to. Preparing a given state is not counted."""

    gates: Mapping[str, int]
    """By name. A gate that measured bits turn on has "if " before its name, as in "if x"."""
    cnots: int
    """What they take as CNOTs: 1 for a CZ, 6 for a Toffoli gate and none for "if x"."""
    conditionals: int
    one_qubit: int
    """The gates and rotations on one qubit that are in every run."""
    measurements: int
    others: int
    """Ops that are not standard gates: rus neurons, given matrices and ops on qudits."""
    clifford: bool
    """Whether there are no others, and every gate is a Clifford gate."""


def count(network: Network) -> GateCounts:
    """Count a network's gates."""
    gates = list(_quantum_gates(network))
    wide = [op.replace_unchecked(name=None, when=None) for op, _ in gates if len(op.touched) > 1]
    composite = [op for op in wide if _name(op) not in ("cx", "cz")]
    cnots = len(wide) - len(composite)
    if wires := list({wire: None for op in composite for wire in op.touched}):
        cnots += to_circuit(Network(wires, wires, composite)).counts.cnots
    others = sum(isinstance(op, Trainable | Gate) for op in network.ops) - len(gates)
    listed = [_Counted(_name(op), len(op.touched), conditional, _is_clifford(op)) for op, conditional in gates]
    return _totals(listed, cnots, resources(network).measurements, others)


def count_native(model: Model) -> GateCounts:
    """Count the native gates of a model that is placed on a device. A state that arrives from outside takes none."""
    assert model.placement is not None
    circuit, listed = to_circuit(model, protocol_only=True), []
    for step in circuit.steps:
        for gate in walk([step]):
            if isinstance(gate, StandardGate) and gate.name in model.placement.gates:
                rounded = all(is_multiple(angle, math.pi / 2) for angle in gate.angles)
                clifford = rounded if gate.angles else gate.name in _CLIFFORD
                listed.append(_Counted(gate.name, len(gate.qubits), isinstance(step, Conditional), clifford))
    return _totals(listed, sum(gate.qubits == 2 for gate in listed), circuit.counts.measurements, 0)


class _Counted(NamedTuple):
    name: str
    qubits: int
    conditional: bool
    clifford: bool


def _totals(gates: Sequence[_Counted], cnots: int, measurements: int, others: int) -> GateCounts:
    names = Counter(f"if {gate.name}" if gate.conditional else gate.name for gate in gates)
    return GateCounts(
        gates=dict(names.most_common()),
        cnots=cnots,
        conditionals=sum(gate.conditional for gate in gates),
        one_qubit=sum(gate.qubits == 1 and not gate.conditional for gate in gates),
        measurements=measurements,
        others=others,
        clifford=not others and all(gate.clifford for gate in gates),
    )


def _quantum_gates(network: Network) -> Iterator[tuple[Gate | Rotation, bool]]:
    """Each named gate and rotation, less its controls that are measured bits, and whether any bit turns it on."""
    graph, measured = network.graph, set[str]()
    for number, op in enumerate(network.ops):
        time = graph.time_of(number)
        if isinstance(op, Rotation):
            yield op, op.when is not None
        elif isinstance(op, Gate) and op.gate is not None:
            controls = op.wires[: len(op.gate) - len(op.gate.lstrip("c"))]
            zeros = {wire for wire in measured.intersection(controls) if graph.is_fresh(wire, time)}
            bits = [wire for wire in controls if wire in zeros or graph.is_classical(wire, time)]
            wires = [wire for wire in op.wires if wire not in bits]
            yield Gate(wires, op.gate[len(bits) :]), bool(bits) or op.when is not None
        measured.update(*(each.wires for each in graph.op_actions[number] if isinstance(each, MeasureAction)))


def _name(op: Gate | Rotation) -> str:
    return f"r{op.axis}" if isinstance(op, Rotation) else str(op.gate)


def _is_clifford(op: Gate | Rotation) -> bool:
    return is_multiple(op.angle or 0, math.pi / 2) if isinstance(op, Rotation) else _name(op) in _CLIFFORD
