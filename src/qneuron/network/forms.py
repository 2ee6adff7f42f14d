"""The plainer ops that each restricted form of neuron is made of. Trainable ones are named by their keys in `parts`."""

import itertools
from collections.abc import Iterator, Sequence

from qneuron.errors import QneuronError, at, counted
from qneuron.network.op import Op, Trainable
from qneuron.network.unitaries import Gate, Rotation, Switch, Unitary, given_unitary
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array

GateSet = Sequence[str | Array]
"""The gates of one layer of a circuit neuron: names, and the matrices of fixed gates."""


def controlled_pieces(wires: Sequence[str]) -> list[Op]:
    """Σ V|j⟩⟨j|V† ⊗ T_j (Wan et al., Eq. 6)."""
    return _in_basis([Unitary(wires[:-1], name="basis")], Switch(wires[:-1], wires[-1:], name="targets"))


def projector_pieces(wires: Sequence[str]) -> list[Op]:
    """|τ⟩⟨τ| ⊗ I + |τ⊥⟩⟨τ⊥| ⊗ X (Wan et al., Eq. 12): a CNOT whose control is rotated from |0⟩ to |τ⟩."""
    return _in_basis([Rotation(wires[:1], "y", name="theta"), Rotation(wires[:1], "z", name="phi")], Gate(wires, "cx"))


def circuit_pieces(wires: Sequence[str], depth: int, gates: GateSet | None) -> Iterator[Op]:
    """`depth` layers, each of which lays every gate over the wires. The last layer always reaches the output."""
    names = map(str, itertools.count())
    for layers_after, gate in itertools.product(reversed(range(depth)), gates or ["unitary"]):
        width = _width(gate)
        for group in brick_layer(wires, len(wires) - width - layers_after, width):
            if not isinstance(gate, str):
                yield Gate(group, matrix=gate)
            elif gate == "unitary":
                yield Unitary(group, name=next(names))
            else:
                yield Rotation(group, gate[1:], name=next(names)) if _rotates(gate) else Gate(group, gate)


def brick_layer(wires: Sequence[str], shift: int, width: int = 2) -> list[Sequence[str]]:
    """Groups of neighbouring wires, side by side. They move along with `shift`, as far as there is room."""
    last = len(wires) - width
    return [wires[first : first + width] for first in range(shift % min(width, last + 1), last + 1, width)]


def checked_gates(gates: object, wires: int) -> GateSet:
    """A user's gate set, once each gate has proved to fit a neuron on that many wires."""
    if not isinstance(gates, list | tuple):
        raise QneuronError(f'gates must be a list, such as ["ry", "rz", "cz"], not {gates!r:.60}.')
    kept: list[str | Array] = []
    for number, given in enumerate(gates, 1):
        with at(f"gate {number} of gates"):
            gate = given.lower() if isinstance(given, str) else given_unitary(given)
            if gate is None or (not isinstance(gate, str) and gate.shape != (2 ** max(_width(gate), 1),) * 2):
                raise QneuronError("give a gate's name, or one unitary on qubits.")
            if _width(gate) > wires:
                raise QneuronError(f"it takes {counted(_width(gate), 'wire')}, and the neuron has {wires}. Remove it.")
            kept.append(gate)
    if not any(isinstance(gate, str) and (gate == "unitary" or _rotates(gate)) for gate in kept):
        raise QneuronError('gates has nothing to train. Add a rotation such as "ry" or "rzz", or "unitary".')
    return tuple(kept)


def _in_basis(change: list[Trainable], middle: Op) -> list[Op]:
    return [*(piece.replace_unchecked(inverse=True) for piece in reversed(change)), middle, *change]


def _rotates(gate: str) -> bool:
    return len(gate) > 1 and gate[0] == "r" and set(gate[1:]) <= set("ixyz")


def _width(gate: str | Array) -> int:
    if not isinstance(gate, str):
        return len(gate).bit_length() - 1
    return 2 if gate == "unitary" else len(gate) - 1 if _rotates(gate) else _width(gate_matrix(gate))
