"""The gates of a circuit, counted as a reader would count them."""

import math
from collections import Counter
from collections.abc import Mapping

import msgspec

from qneuron.circuits.compile import to_circuit
from qneuron.circuits.gate import StandardGate
from qneuron.circuits.instructions import Conditional, walk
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
    plain: list[tuple[Gate | Rotation, bool]] = []
    graph, others = network.graph, 0
    for number, op in enumerate(network.ops):
        if isinstance(op, Gate) and op.gate is not None:
            controls = len(op.gate) - len(op.gate.lstrip("c"))
            time = graph.time_of(number)
            wires = [wire for wire in op.wires[:controls] if not graph.is_classical(wire, time)] + list(
                op.wires[controls:]
            )
            plain.append(
                (Gate(wires, op.gate[len(op.wires) - len(wires) :]), len(wires) < len(op.wires) or op.when is not None)
            )
        elif isinstance(op, Rotation):
            plain.append((op, op.when is not None))
        elif isinstance(op, Trainable | Gate):
            others += 1
    wide = [op.replace_unchecked(name=None, when=None) for op, _ in plain if len(op.touched) > 1]
    single, wide = (
        [op for op in wide if _name(op) in ("cx", "cz")],
        [op for op in wide if _name(op) not in ("cx", "cz")],
    )
    wires = list({wire: None for op in wide for wire in op.touched})
    return GateCounts(
        gates=dict(Counter(f"if {_name(op)}" if conditional else _name(op) for op, conditional in plain).most_common()),
        cnots=len(single) + (to_circuit(Network(wires, wires, wide)).counts.cnots if wide else 0),
        conditionals=sum(conditional for _, conditional in plain),
        one_qubit=sum(len(op.touched) == 1 and not conditional for op, conditional in plain),
        measurements=resources(network).measurements,
        others=others,
        clifford=not others and all(_is_clifford(op) for op, _ in plain),
    )


def count_native(model: Model) -> GateCounts:
    """Count the gates of a model that is placed on a device, as its export has them."""
    circuit = to_circuit(model, protocol_only=True)
    gates = [(step, False) for step in circuit.steps if isinstance(step, StandardGate)]
    bodies = (walk(step.body) for step in circuit.steps if isinstance(step, Conditional))
    gates += [(step, True) for body in bodies for step in body if isinstance(step, StandardGate)]
    names = Counter(f"if {gate.name}" if conditional else gate.name for gate, conditional in gates)
    return GateCounts(
        gates=dict(names.most_common()),
        cnots=circuit.counts.cnots,
        conditionals=sum(conditional for _, conditional in gates),
        one_qubit=sum(len(gate.qubits) == 1 and not conditional for gate, conditional in gates),
        measurements=circuit.counts.measurements,
        others=0,
        clifford=all(
            all(is_multiple(angle, math.pi / 2) for angle in gate.angles) if gate.angles else gate.name in _CLIFFORD
            for gate, _ in gates
        ),
    )


def _name(op: Gate | Rotation) -> str:
    return f"r{op.axis}" if isinstance(op, Rotation) else str(op.gate)


def _is_clifford(op: Gate | Rotation) -> bool:
    return is_multiple(op.angle or 0, math.pi / 2) if isinstance(op, Rotation) else _name(op) in _CLIFFORD
