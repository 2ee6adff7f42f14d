"""The quantum Shannon decomposition: any unitary or state as CNOTs and unitaries on one qubit or two.

Qubits that are `fresh` start in |0⟩, so only the columns that they leave have to come out right.
"""

from collections.abc import Collection

import numpy as np
import scipy  # It loads its linear algebra on first use, which ops on two qubits never make.

from qneuron import limits
from qneuron.circuits.gate import TINY, matrix_of
from qneuron.circuits.multiplexor import Multiplexor, Qubits
from qneuron.circuits.two_qubits import ElementaryGate
from qneuron.quantum.linalg import Array, complete, dagger

ENTRIES = 1 << 16
"""The most entries of one matrix that are turned into gates: a general unitary on eight qubits."""


def unitary_factors(given: Multiplexor, fresh: Collection[int] = ()) -> list[ElementaryGate]:
    """The factors of a multiplexor."""
    unitary = given.peeled(given.targets).pruned(fresh)
    starting = tuple(qubit for qubit in unitary.targets if qubit in fresh)
    if len(starting) == len(unitary.qubits):
        return state_factors(unitary.stack[0, :, 0], starting)
    if len(unitary.qubits) <= 2:
        return [ElementaryGate(unitary.qubits, unitary.matrix)]
    advice = "Split the op, or export it as a matrix: to Qiskit with --matrices, to PennyLane or to npz."
    limits.require_at_most(unitary.stack.size >> len(starting), ENTRIES, "entries to turn into gates", advice)
    if starting:
        return _isometry(unitary.led_by(starting), len(starting))
    if unitary.controls:
        before, rotations, after = _demultiplexed(unitary)
        return [*unitary_factors(before), *rotations, *unitary_factors(after)]
    return _general(unitary.stack[0], unitary.targets)


def state_factors(ket: Array, qubits: Qubits) -> list[ElementaryGate]:
    """Prepare the Schmidt coefficients on half the qubits, copy them to the rest, and apply a unitary to each half."""
    if len(qubits) < 2:
        return [ElementaryGate(qubits, complete(ket[:, None], np.arange(1)))] if qubits else []
    halves = qubits[: len(qubits) // 2], qubits[len(qubits) // 2 :]
    left, values, right = np.linalg.svd(ket.reshape(1 << len(halves[0]), -1))
    shared = (int(np.count_nonzero(values > TINY)) - 1).bit_length()
    carriers = [half[len(half) - shared :] for half in halves]
    factors = [*state_factors(values[: 1 << shared], carriers[0]), *map(ElementaryGate, zip(*carriers, strict=True))]
    for half, basis in zip(halves, (left, right.T), strict=True):
        factors += unitary_factors(Multiplexor(basis[None], (), half), half[: len(half) - shared])
    return factors


def _general(matrix: Array, qubits: Qubits) -> list[ElementaryGate]:
    """Three multiplexors of the top qubit with Hadamards between. The middle one takes a CNOT from each neighbour."""
    top, rest, half = qubits[:1], qubits[1:], len(matrix) // 2
    (left, other_left), angles, (right, other_right) = scipy.linalg.cossin(matrix, half, half, separate=True)
    first, early, inner = _demultiplexed(Multiplexor(np.array([right, -1j * other_right]), top, rest))
    outer, late, last = _demultiplexed(Multiplexor(np.array([left, 1j * other_left]), top, rest))
    middle = outer.matrix * np.exp(np.multiply.outer([-1j, 1j], angles))[:, None] @ inner.matrix
    middle[1] *= np.outer(_take_cnot(late, rest), _take_cnot(early, rest))
    hadamard = ElementaryGate(top, matrix_of("h"))
    centre = [hadamard, *unitary_factors(Multiplexor(middle, top, rest)), hadamard]
    return [*unitary_factors(first), *early, *centre, *late[::-1], *unitary_factors(last)]


def _isometry(unitary: Multiplexor, fresh: int) -> list[ElementaryGate]:
    """A unitary on the inputs, a rotation of the first fresh qubit by them, and the rest controlled by that qubit."""
    stack, controls, targets = unitary
    top, inputs, width = targets[0], targets[fresh:], stack.shape[-1] >> fresh
    halves = stack[..., :width].astype(complex).reshape(len(stack), 2, -1, width)
    lefts, triangles = np.linalg.qr(halves, mode="complete")
    squares = complete(triangles[:, :, :width].reshape(len(stack), 2 * width, width), np.arange(width))
    parts = [scipy.linalg.cossin(square, width, width, separate=True) for square in squares]
    inner, angles, rights = (np.array(part) for part in zip(*parts, strict=True))
    lefts[..., :width] = lefts[..., :width] @ inner
    rotations = _multiplexed_rotation("ry", -2 * angles.ravel(), controls + inputs, top)
    lefts[:, 1, :, :width] *= _take_cnot(rotations, controls + inputs).reshape(len(stack), 1, width)
    before, hadamard = Multiplexor(rights[:, 0], controls, inputs), ElementaryGate((top,), matrix_of("h"))
    after = Multiplexor(lefts.reshape(-1, *lefts.shape[2:]), (*controls, top), targets[1:])
    return [*unitary_factors(before), hadamard, *rotations, hadamard, *unitary_factors(after, targets[1:fresh])]


def _demultiplexed(unitary: Multiplexor) -> tuple[Multiplexor, list[ElementaryGate], Multiplexor]:
    """Take the first control off: U₀ = V D W and U₁ = V D† W, where the diagonal D is a rotation of that control."""
    zero, one = (unitary.branch(unitary.controls[0], value) for value in (0, 1))
    parts = [scipy.linalg.schur(ratio, "complex", check_finite=False) for ratio in zero.stack @ dagger(one.stack)]
    diagonals, after = (np.array(part) for part in zip(*parts, strict=True))
    angles = np.angle(diagonals.diagonal(0, 1, 2))
    before = np.exp(0.5j * angles)[..., None] * dagger(after) @ one.stack
    rotations = _multiplexed_rotation("rz", -angles.ravel(), zero.qubits, unitary.controls[0])
    return zero._replace(stack=before), rotations, zero._replace(stack=after)


def _multiplexed_rotation(axis: str, angles: Array, controls: Qubits, target: int) -> list[ElementaryGate]:
    """One rotation angle for each value of the controls. CNOTs lead the target through their parities in Gray order."""
    table, controls, _ = Multiplexor(angles[:, None, None], controls, ()).pruned()
    for index in range(len(controls)):
        table = np.array([[0.5, 0.5], [0.5, -0.5]]) @ table.reshape(1 << index, 2, -1)
    amounts, factors = table.ravel().tolist(), []
    for step in range(len(amounts)):
        factors.append(ElementaryGate((target,), matrix_of(axis, amounts[step ^ step >> 1])))
        if controls:
            changed = min((step ^ step + 1).bit_length(), len(controls))
            factors.append(ElementaryGate((controls[-changed], target)))
    return factors


def _take_cnot(rotations: list[ElementaryGate], qubits: Qubits) -> Array:
    """Remove the last CNOT. Past a Hadamard it is a CZ: where the target is 1, these signs on `qubits`."""
    values = np.arange(1 << len(qubits))
    if rotations[-1].matrix is not None:
        return np.ones(len(values))
    return 1 - 2 * (values >> qubits[::-1].index(rotations.pop().qubits[0]) & 1)
