"""What a channel does, in words, from its Choi matrix."""

import math
from collections.abc import Sequence

import numpy as np

from qneuron.explaining.words import (
    EXACT,
    NEARLY,
    distance,
    figure,
    hedged,
    is_pure,
    joined,
    mixture,
    unphased,
)
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array, projectors
from qneuron.quantum.measures import marginal
from qneuron.quantum.paulis import PAULIS, expectations, pauli, strings

_GATES = {"H": "h", "S": "s", "S†": "sdg", "T": "t", "T†": "tdg", "√X": "sx", "√X†": "sxdg", "CNOT": "cx", "CZ": "cz"}
_GATES |= {"SWAP": "swap", "iSWAP": "iswap", "the Toffoli gate": "ccx", "CCZ": "ccz", "the Fredkin gate": "cswap"}


def action(choi: Array, inputs: Sequence[int], outputs: Sequence[int], nearly: bool = True) -> str:
    """A phrase such as "applies X", for a channel between wires of those dimensions.

    Without `nearly`, a qubit's channel that only comes near a named gate is given by its figures.

    >>> action(projectors(np.array([0, 1, 1, 0])), [2], [2])
    'applies X'
    """
    sides = math.prod(inputs), math.prod(outputs)
    mean = marginal(choi[None], sides, [1])[0] / sides[0]
    if ignores := hedged("ignores", distance(choi, np.kron(np.eye(sides[0]), mean))):
        return f"{ignores} its input and " * (sides[0] > 1) + f"prepares {mixture(mean, outputs)}"
    if inputs == outputs and (name := _gate(choi, inputs, NEARLY if nearly or sides[0] > 2 else EXACT)):
        return f"applies {name}"
    if is_pure(choi):
        if sides == (2, 2):
            return f"applies {_rotation(isometry(choi, 2))}"
        return "applies a unitary" if sides[0] == sides[1] else "applies an isometry"
    if sides == (2, 2):
        return _bloch_map(choi)
    return f"applies a channel with {np.count_nonzero(np.linalg.eigvalsh(choi) > EXACT)} Kraus operators"


def isometry(choi: Array, side: int) -> Array:
    """The matrix V of a channel V ρ V† on inputs of that dimension."""
    return unphased(np.linalg.eigh(choi)[1][:, -1]).reshape(side, -1).T * math.sqrt(side)


def direction(vector: Array) -> str:
    """An axis of the Bloch sphere.

    >>> direction(np.array([0, 0, -2])), direction(np.array([1, 0, 1]))
    ('−Z', '(0.707, 0, 0.707)')
    """
    unit = vector / np.linalg.norm(vector)
    nearest = np.abs(unit).argmax()
    if np.sort(np.abs(unit))[1] < EXACT:
        return "−" * bool(unit[nearest] < 0) + "XYZ"[nearest]
    return f"({', '.join(map(figure, unit))})"


def _gate(choi: Array, dims: Sequence[int], within: float) -> str | None:
    side = math.prod(dims)
    named = {"I": np.eye(side)}
    if set(dims) == {2}:
        string = strings(len(dims))[np.abs(expectations(isometry(choi, side))).argmax()]
        named |= {string: pauli(string)} | {name: gate_matrix(gate) for name, gate in _GATES.items()}
    misses = {
        name: distance(choi, projectors(matrix.T.ravel())) for name, matrix in named.items() if len(matrix) == side
    }
    name = min(misses, key=misses.__getitem__)
    return hedged(name, misses[name]) if misses[name] < within else None


def _rotation(unitary: Array) -> str:
    parts = expectations(unitary / np.sqrt(np.linalg.det(unitary))) / 2
    cos, axis = parts[0].real, -parts[1:].imag
    if (cos if abs(cos) > EXACT else unphased(axis) @ axis) < 0:
        cos, axis = -cos, -axis
    return f"a turn of {figure(math.degrees(2 * math.atan2(np.linalg.norm(axis), cos)), 1)}° about {direction(axis)}"


def _bloch_map(choi: Array) -> str:
    """A qubit channel is r ↦ M r + shift. The factors are M's singular values, which no basis changes."""
    table = np.einsum("iajb,pij,qba->qp", choi.reshape(2, 2, 2, 2), PAULIS, PAULIS).real / 2
    matrix, shift = table[1:, 1:], float(np.linalg.norm(table[1:, 0]))
    mean = np.trace(matrix) / 3
    if distance(matrix, mean * np.eye(3)) < EXACT:
        text = f"{'reverses and ' * bool(mean < 0)}shrinks every Bloch vector to {figure(abs(mean))} of its length"
    else:
        factors = joined(map(figure, np.linalg.svd(matrix, compute_uv=False)))
        turned = distance(matrix, matrix.T) > EXACT or np.linalg.eigvalsh(matrix)[0] < -EXACT
        text = f"shrinks the Bloch sphere's axes to {factors}{', and turns it' * bool(turned)}"
    return text + f", and shifts it by {figure(shift)}" * bool(shift > EXACT)
