"""The quantum Shannon decomposition: any unitary or state as CNOTs and unitaries on one qubit or two.

Qubits that are `fresh` start in |0⟩, so only the columns that they leave have to come out right.
"""

from collections.abc import Collection

import numpy as np
import scipy  # It loads its linear algebra on first use, which ops on two qubits never make.

from qneuron import limits
from qneuron.circuits.gate import TINY, matrix_of
from qneuron.circuits.multiplexor import Multiplexor, Qubits
from qneuron.circuits.two_qubits import Piece
from qneuron.quantum.linalg import Array, complete, dagger

ENTRIES = 1 << 16
"""The most entries of one matrix that are turned into gates: a general unitary on eight qubits."""


def unitary_pieces(given: Multiplexor, fresh: Collection[int] = ()) -> list[Piece]:
    """The pieces of a multiplexor."""
    unitary = given.peeled(given.targets).pruned(fresh)
    starting = tuple(qubit for qubit in unitary.targets if qubit in fresh)
    if len(starting) == len(unitary.qubits):
        return state_pieces(unitary.stack[0, :, 0], starting)
    if len(unitary.qubits) <= 2:
        return [Piece(unitary.qubits, unitary.matrix)]
    advice = "Split the op, or export it as a matrix: to Qiskit with --matrices, to PennyLane or to npz."
    limits.require_at_most(unitary.stack.size >> len(starting), ENTRIES, "entries to turn into gates", advice)
    if starting:
        return _isometry(unitary.led_by(starting), len(starting))
    if unitary.controls:
        before, turns, after = _demultiplexed(unitary)
        return [*unitary_pieces(before), *turns, *unitary_pieces(after)]
    return _general(unitary.stack[0], unitary.targets)


def state_pieces(ket: Array, qubits: Qubits) -> list[Piece]:
    """Prepare the Schmidt coefficients on one half of the qubits, copy them to the other, and turn each half."""
    if len(qubits) < 2:
        return [Piece(qubits, complete(ket[:, None], np.arange(1)))] if qubits else []
    halves = qubits[: len(qubits) // 2], qubits[len(qubits) // 2 :]
    left, values, right = np.linalg.svd(ket.reshape(1 << len(halves[0]), -1))
    shared = (int(np.count_nonzero(values > TINY)) - 1).bit_length()
    carriers = [half[len(half) - shared :] for half in halves]
    pieces = [*state_pieces(values[: 1 << shared], carriers[0]), *map(Piece, zip(*carriers, strict=True))]
    for half, basis in zip(halves, (left, right.T), strict=True):
        pieces += unitary_pieces(Multiplexor(basis[None], (), half), half[: len(half) - shared])
    return pieces


def _general(matrix: Array, qubits: Qubits) -> list[Piece]:
    """Three multiplexors of the top qubit with Hadamards between. The middle one takes a CNOT from each neighbour."""
    top, rest, half = qubits[:1], qubits[1:], len(matrix) // 2
    (left, other_left), angles, (right, other_right) = scipy.linalg.cossin(matrix, half, half, separate=True)
    first, early, inner = _demultiplexed(Multiplexor(np.array([right, -1j * other_right]), top, rest))
    outer, late, last = _demultiplexed(Multiplexor(np.array([left, 1j * other_left]), top, rest))
    middle = outer.matrix * np.exp(np.multiply.outer([-1j, 1j], angles))[:, None] @ inner.matrix
    middle[1] *= np.outer(_take_cnot(late, rest), _take_cnot(early, rest))
    hadamard = Piece(top, matrix_of("h"))
    centre = [hadamard, *unitary_pieces(Multiplexor(middle, top, rest)), hadamard]
    return [*unitary_pieces(first), *early, *centre, *late[::-1], *unitary_pieces(last)]


def _isometry(unitary: Multiplexor, fresh: int) -> list[Piece]:
    """A unitary on the inputs, a rotation of the first fresh qubit by them, and the rest controlled by that qubit."""
    stack, controls, targets = unitary
    top, inputs, width = targets[0], targets[fresh:], stack.shape[-1] >> fresh
    halves = stack[..., :width].astype(complex).reshape(len(stack), 2, -1, width)
    lefts, triangles = np.linalg.qr(halves, mode="complete")
    squares = complete(triangles[:, :, :width].reshape(len(stack), 2 * width, width), np.arange(width))
    parts = [scipy.linalg.cossin(square, width, width, separate=True) for square in squares]
    inner, angles, rights = (np.array(part) for part in zip(*parts, strict=True))
    lefts[..., :width] = lefts[..., :width] @ inner
    turns = _turns("ry", -2 * angles.ravel(), controls + inputs, top)
    lefts[:, 1, :, :width] *= _take_cnot(turns, controls + inputs).reshape(len(stack), 1, width)
    before, hadamard = Multiplexor(rights[:, 0], controls, inputs), Piece((top,), matrix_of("h"))
    after = Multiplexor(lefts.reshape(-1, *lefts.shape[2:]), (*controls, top), targets[1:])
    return [*unitary_pieces(before), hadamard, *turns, hadamard, *unitary_pieces(after, targets[1:fresh])]


def _demultiplexed(unitary: Multiplexor) -> tuple[Multiplexor, list[Piece], Multiplexor]:
    """Take the first control off: U₀ = V D W and U₁ = V D† W, where the diagonal D is a rotation of that control."""
    zero, one = (unitary.branch(unitary.controls[0], value) for value in (0, 1))
    parts = [scipy.linalg.schur(ratio, "complex", check_finite=False) for ratio in zero.stack @ dagger(one.stack)]
    diagonals, after = (np.array(part) for part in zip(*parts, strict=True))
    angles = np.angle(diagonals.diagonal(0, 1, 2))
    before = np.exp(0.5j * angles)[..., None] * dagger(after) @ one.stack
    turns = _turns("rz", -angles.ravel(), zero.qubits, unitary.controls[0])
    return zero._replace(stack=before), turns, zero._replace(stack=after)


def _turns(axis: str, angles: Array, controls: Qubits, target: int) -> list[Piece]:
    """One rotation angle for each value of the controls. CNOTs lead the target through their parities in Gray order."""
    table, controls, _ = Multiplexor(angles[:, None, None], controls, ()).pruned()
    for place in range(len(controls)):
        table = np.array([[0.5, 0.5], [0.5, -0.5]]) @ table.reshape(1 << place, 2, -1)
    amounts, pieces = table.ravel().tolist(), []
    for step in range(len(amounts)):
        pieces.append(Piece((target,), matrix_of(axis, amounts[step ^ step >> 1])))
        if controls:
            changed = min((step ^ step + 1).bit_length(), len(controls))
            pieces.append(Piece((controls[-changed], target)))
    return pieces


def _take_cnot(turns: list[Piece], qubits: Qubits) -> Array:
    """Remove the last CNOT. Past a Hadamard it is a CZ: where the target is 1, these signs on `qubits`."""
    values = np.arange(1 << len(qubits))
    if turns[-1].matrix is not None:
        return np.ones(len(values))
    return 1 - 2 * (values >> qubits[::-1].index(turns.pop().qubits[0]) & 1)
