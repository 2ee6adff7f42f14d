"""A candidate as an ordinary task of named gates and rotations."""

import math
from collections.abc import Iterable
from typing import Any

from qneuron.network.actions import RotationAction
from qneuron.network.op import Op
from qneuron.network.rus import RUS
from qneuron.network.unitaries import Gate, Rotation, Switch, Unitary
from qneuron.quantum.linalg import Array, dagger
from qneuron.simplifying import single_qubit
from qneuron.simplifying.ansatz import Ansatz
from qneuron.simplifying.blocks import SEPARATOR, also_when, is_piece, with_ops
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.exact import ExactGate, exact_gates, is_decomposable
from qneuron.simplifying.single_qubit import GateSequence, decompose, rotation, to_angles, to_matrices
from qneuron.tasks.task import Task


def written(candidate: Candidate) -> Task:
    """The task with a candidate's gates. A block that has no ansatz is decomposed exactly, unless it is too large."""
    network, graph = candidate.network, candidate.task.network.graph
    exact = {block.name for block in candidate.matrix_blocks if is_decomposable(candidate, block)}
    writer = _Writer({extra.after for extra in candidate.task.require_cost().extra})
    for number, op in enumerate(network.ops):
        writer.under(op.when)
        if isinstance(op, Unitary | Switch) and op.name in candidate.ansatzes:
            writer.ansatz(candidate.ansatzes[str(op.name)], op)
        elif isinstance(op, Unitary | Switch) and op.name in exact:
            for gate in exact_gates(op, graph, number):
                writer.under(also_when(op.when, gate.when) if gate.when else op.when)
                writer.exact(gate)
        elif isinstance(op, Rotation) and is_piece(op):
            writer.rotation(op)
        else:
            writer.keep(_tidied(op))
    return with_ops(candidate.task, writer.finish())


def _tidied(op: Op) -> Op:
    """A piece with a plain name or none, and a neuron without the inputs that it ignores."""
    if is_piece(op):
        return op.replace_unchecked(name=None if isinstance(op, Gate) else str(op.name).replace(SEPARATOR, "."))
    if not isinstance(op, RUS) or op.fixed or op.weights is None or op.bias is None:
        return op
    *weights, bias = (
        round(angle / (math.pi / 8)) * math.pi / 8 if single_qubit.is_multiple(angle, math.pi / 8) else angle
        for angle in (*op.weights, op.bias)
    )
    wires = [wire for wire, weight in zip(op.wires, [*weights, 1], strict=True) if weight]
    return op.replace(wires=wires, weights=[weight for weight in weights if weight], bias=bias)


class _Writer:
    """Holds back each wire's single-qubit gates until something else touches it, so that those that meet are joined."""

    def __init__(self, marks: set[str | None]) -> None:
        self._ops: list[Op] = []
        self._waiting: dict[str, GateSequence] = {}
        self._marks = marks - {None}
        self._kept = 0
        self._when: Any = None

    def under(self, when: Any) -> None:
        """Give the gates that follow this condition."""
        when = when[0] if isinstance(when, list | tuple) and len(when) == 1 else when
        if when != self._when:
            self._flush(list(self._waiting))
            self._when = when

    def ansatz(self, ansatz: Ansatz, op: Unitary | Switch) -> None:
        matrices, order = to_matrices(ansatz.angles), list(ansatz.order())
        matrices = matrices.conj() if op.conjugate else matrices
        for number, entangles in reversed(order) if op.inverse else order:
            if not entangles:
                matrix = dagger(matrices[number]) if op.inverse else matrices[number]
                self._single(op.touched[ansatz.sites[number].qubit], decompose(matrix))
                continue
            target, bits = ansatz.targets[number], ansatz.block.conditions
            indices = sorted(ansatz.entanglers[number], key=lambda index: (index not in bits, index == target))
            self._entangler([op.touched[index] for index in indices], "z" if target is None else "x")

    def exact(self, gate: ExactGate) -> None:
        if len(gate.wires) == 1:
            self._single(gate.wires[0], decompose(gate.matrix))
        elif gate.name == "cx":
            self._entangler(gate.wires, "x")
        else:
            self._add(Gate(gate.wires, gate.name))

    def rotation(self, op: Rotation) -> None:
        (action,) = op.actions({})
        assert isinstance(action, RotationAction) and op.angle is not None
        angle = math.remainder(-op.angle if action.inverse else op.angle, 2 * math.pi)
        axes = {wire: axis for wire, axis in zip(op.wires, op.axis, strict=True) if axis != "i"}
        if len(axes) > 1 and not single_qubit.is_multiple(angle, math.pi):
            self._add(Rotation(list(axes), "".join(axes.values()), angle))
            return
        for wire, axis in axes.items():
            self._single(wire, decompose(single_qubit.product(rotation(axis, angle))))

    def keep(self, op: Op) -> None:
        """An identity gate that marks where an extra cost reads gives its name to a new gate just before it."""
        marked = op.name in self._marks
        self._flush(list(self._waiting) if marked else op.touched + op.condition_wires)
        if marked and isinstance(op, Gate) and op.gate == "i" and len(self._ops) > self._kept:
            op = self._ops.pop().replace(name=op.name)
        self._ops.append(op)
        self._kept = len(self._ops)

    def finish(self) -> list[Op]:
        self._flush(list(self._waiting))
        return self._ops

    def _single(self, wire: str, gates: GateSequence) -> None:
        if earlier := self._waiting.get(wire):
            both = earlier + gates
            gates = min(decompose(single_qubit.product(both)), both, key=single_qubit.price)
        self._waiting[wire] = gates

    def _entangler(self, wires: list[str], axis: str) -> None:
        """Where three rotations wait, the last is taken about the axis that commutes with the gate, and passes it."""
        passed = {}
        for wire in wires:
            if len(gates := self._waiting.get(wire, ())) == 3:
                matrix = single_qubit.product(gates)
                self._waiting[wire], passed[wire] = _split(matrix, axis if wire == wires[-1] else "z")
        self._add(Gate(wires, "c" * (len(wires) - 1) + axis))
        self._waiting |= passed

    def _add(self, op: Op) -> None:
        self._flush(op.touched)
        self._ops.append(op if self._when is None else op.replace(when=self._when))

    def _flush(self, wires: Iterable[str]) -> None:
        for wire in wires:
            for name, angle in self._waiting.pop(wire, ()):
                when = self._when
                self._ops.append(
                    Gate([wire], name, when=when) if angle is None else Rotation([wire], name[1], angle, when=when)
                )


def _split(matrix: Array, axis: str) -> tuple[GateSequence, GateSequence]:
    """A single-qubit unitary as two rotations, and a last one about X or Z."""
    basis = single_qubit.NamedGate("h" if axis == "x" else "i").matrix
    a, b, c = to_angles(basis @ matrix @ basis).tolist()
    return rotation(axis, a) + rotation("y", -b if axis == "x" else b), rotation(axis, c)
