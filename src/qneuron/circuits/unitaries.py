"""Unitaries as steps: named gates where they have names, and conditionals where their controls were measured."""

import itertools
import math
from collections.abc import Collection

import numpy as np

from qneuron.circuits.allocation import BitAllocator
from qneuron.circuits.gate import NAMED, StandardGate, same_but_for_phase
from qneuron.circuits.instructions import Conditional, Instruction, UnitaryBlock
from qneuron.circuits.multiplexor import Multiplexor, Qubits
from qneuron.circuits.synthesis import synthesise
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array, dagger


def unitary_steps(
    given: Multiplexor, fresh: Collection[int], classical: Collection[int], bits: BitAllocator, place: str
) -> list[Instruction]:
    """The instructions of a multiplexor. A `classical` qubit whose value it never changes is read from its bit."""
    unitary = given.peeled(classical).pruned()
    bits.measure_once(qubit for qubit in unitary.controls if qubit in classical)
    measured = sorted((qubit for qubit in unitary.controls if qubit in classical), key=bits.of.__getitem__)
    if not measured:
        return _plain(unitary, fresh, place)
    if len(measured) > 1 and (factors := _factors(unitary, measured)):
        always, *each = (_plain(factor, (), place) for factor in factors)
        ifs = (
            Conditional(bits.register([qubit]), 1, tuple(body))
            for qubit, body in zip(measured, each, strict=True)
            if body
        )
        return [*always, *ifs]
    bodies = [tuple(_plain(branch, fresh, place)) for branch in _branches(unitary, measured)]
    return [Conditional(bits.register(measured), value, body) for value, body in enumerate(bodies) if body]


def rotation_gates(axis: str, angle: float, qubits: Qubits) -> list[StandardGate]:
    """exp(−i angle P/2). For a longer Pauli string, the parity in its basis is gathered on one qubit and rotated."""
    letters = {qubit: letter for qubit, letter in zip(qubits, axis, strict=True) if letter != "i"}
    if len(letters) < 2:
        return [StandardGate(f"r{letter}", (qubit,), (angle,)) for qubit, letter in letters.items()]
    there, back = (
        [
            StandardGate("h", (qubit,)) if letter == "x" else StandardGate("rx", (qubit,), (way * math.pi / 2,))
            for qubit, letter in letters.items()
            if letter != "z"
        ]
        for way in (1, -1)
    )
    ladder = [StandardGate("cx", pair) for pair in itertools.pairwise(letters)]
    return [*there, *ladder, StandardGate("rz", ladder[-1].targets, (angle,)), *reversed(ladder), *back]


def _plain(given: Multiplexor, fresh: Collection[int], place: str) -> list[Instruction]:
    """The steps of a unitary that reads no bit."""
    return [step for factor in given.pruned().factored() for step in _single(factor, fresh, place)]


def _single(unitary: Multiplexor, fresh: Collection[int], place: str) -> list[Instruction]:
    """Nothing, one gate, or a block."""
    stack, controls, targets = unitary
    if controls and not targets:  # Only phases are left, and the last control takes them.
        return _single(Multiplexor(stack.reshape(-1, 2, 1) * np.eye(2), controls[:-1], controls[-1:]), fresh, place)
    if _is_controlled(stack, np.eye(stack.shape[-1])):
        return []
    if len(unitary.qubits) == 1:
        return [*synthesise(unitary)]
    for name in NAMED:
        if _is_controlled(stack, gate_matrix(name)):
            return [StandardGate("c" * len(controls) + name, unitary.qubits)]
    return [UnitaryBlock(unitary, frozenset(fresh).intersection(unitary.qubits), place)]


def _is_controlled(stack: Array, gate: Array) -> bool:
    """Whether a stack applies this gate where all its controls are 1, and does nothing elsewhere."""
    if gate.shape != stack.shape[1:]:
        return False
    return same_but_for_phase(stack, np.array([*[np.eye(len(gate))] * (len(stack) - 1), gate]))


def _branches(unitary: Multiplexor, controls: list[int]) -> list[Multiplexor]:
    """What it does for each value of some controls, where the first of them is worth 1."""
    branches = [unitary]
    for control in controls:
        branches = [each.branch(control, value) for value in (0, 1) for each in branches]
    return branches


def _factors(unitary: Multiplexor, controls: list[int]) -> list[Multiplexor]:
    """One unitary for every run and one for each control that is 1, as in teleportation, if that is all it does."""
    branches = _branches(unitary, controls)
    first = branches[0]
    factors = [branches[1 << place].stack @ dagger(first.stack) for place in range(len(controls))]
    products = [first.stack]
    for factor in factors:
        products += [factor @ product for product in products]
    if all(same_but_for_phase(product, branch.stack) for product, branch in zip(products, branches, strict=True)):
        return [first, *(first._replace(stack=factor) for factor in factors)]
    return []
