"""What a channel does, in words, from its Choi matrix J = Σ |i⟩⟨j| ⊗ Λ(|i⟩⟨j|)."""

import math
from collections.abc import Sequence

import numpy as np

from qneuron.explaining.words import (
    EXACT,
    NEARLY,
    Precision,
    degrees,
    distance,
    figure,
    impurity,
    is_pure,
    joined,
    mixture,
    nearly,
    without_phase,
)
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array, projectors
from qneuron.quantum.measures import marginal
from qneuron.quantum.paulis import PAULIS, expectations, pauli, strings

_GATES = {"H": "h", "S": "s", "S†": "sdg", "T": "t", "T†": "tdg", "√X": "sx", "√X†": "sxdg", "CNOT": "cx", "CZ": "cz"}
_GATES |= {"SWAP": "swap", "iSWAP": "iswap", "the Toffoli gate": "ccx", "CCZ": "ccz", "the Fredkin gate": "cswap"}


def action(
    choi: Array, inputs: Sequence[int], outputs: Sequence[int], precision: Precision = EXACT, overall: bool = False
) -> str:
    """A phrase such as "applies X", for a channel between wires of those dimensions.

    For the `overall` map of a network the identity is put in words, and what only comes near a named gate is given by
    its figures.

    >>> action(projectors(np.array([0, 1, 1, 0])), [2], [2])
    'applies X'
    """
    dims = math.prod(inputs), math.prod(outputs)
    mean = marginal(choi[None], dims, [1])[0] / dims[0]
    if dims[0] == 1:
        return f"prepares {mixture(mean, outputs, precision)}"
    if (signal := distance(choi, np.kron(np.eye(dims[0]), mean))) <= precision.probability:
        return f"ignores its input and prepares {mixture(mean, outputs, precision)}"
    by_figures = dims == (2, 2) and (overall or precision == EXACT)
    if signal < NEARLY and not by_figures:
        return f"nearly ignores its input (off by {signal:.2g}) and prepares {mixture(mean, outputs, precision)}"
    if inputs == outputs:
        name, miss, infidelity = _nearest_gate(choi, inputs)
        if miss <= precision.amplitude and infidelity <= precision.probability:
            return "passes on every state unchanged" if overall and name == "I" else f"applies {name}"
        if not by_figures and (text := nearly(name, miss, EXACT if overall else precision)):
            return f"applies {text}"
    if is_pure(choi, precision):
        if dims != (2, 2):
            return "applies a unitary" if dims[0] == dims[1] else "applies an isometry"
        if rotation := _rotation(isometry(choi, 2), precision):
            return f"applies {rotation}"
    if dims == (2, 2):
        return _bloch_map(choi, precision)
    if inputs == outputs and (text := _depolarising(choi, dims[0], precision)):
        return text
    least = precision.beside(impurity(choi)).probability
    return f"applies a channel with {max(np.count_nonzero(np.linalg.eigvalsh(choi) > least), 2)} Kraus operators"


def isometry(choi: Array, dim: int) -> Array:
    """The matrix V of a channel V ρ V† on inputs of that dimension."""
    return without_phase(np.linalg.eigh(choi)[1][:, -1]).reshape(dim, -1).T * math.sqrt(dim)


def direction(vector: Array, precision: Precision = EXACT) -> str:
    """An axis of the Bloch sphere.

    >>> direction(np.array([0, 0, -2])), direction(np.array([1, 0, 1]))
    ('−Z', '(0.707, 0, 0.707)')
    """
    length = float(np.linalg.norm(vector))
    unit, precision = vector / length, precision.of_direction(length)
    nearest = np.abs(unit).argmax()
    if np.sort(np.abs(unit))[1] <= precision.amplitude:
        return f"−{'XYZ'[nearest]}" if unit[nearest] < 0 else "XYZ"[nearest]
    return f"({', '.join(figure(part, precision.of_amplitudes) for part in unit)})"


def _nearest_gate(choi: Array, dims: Sequence[int]) -> tuple[str, float, float]:
    """The name of a gate, the largest difference of the two Choi matrices' entries, and the process infidelity."""
    dim = math.prod(dims)
    named = {"I": np.eye(dim)}
    if set(dims) == {2}:
        if index := np.abs(expectations(isometry(choi, dim))).argmax():
            string = strings(len(dims))[index]
            named[string] = pauli(string)
        named |= {name: gate_matrix(gate) for name, gate in _GATES.items()}
    kets = {name: matrix.T.ravel() for name, matrix in named.items() if len(matrix) == dim}
    misses = {name: distance(choi, projectors(ket)) for name, ket in kets.items()}
    name = min(misses, key=misses.__getitem__)
    return name, misses[name], 1 - float(np.vdot(kets[name], choi @ kets[name]).real) / dim**2


def _rotation(unitary: Array, precision: Precision) -> str | None:
    parts = expectations(unitary / np.sqrt(np.linalg.det(unitary))) / 2
    cos, axis = parts[0].real, -parts[1:].imag
    if np.linalg.norm(axis) < EXACT.probability:
        return None
    if (cos if abs(cos) > precision.amplitude else without_phase(axis) @ axis) < 0:
        cos, axis = -cos, -axis
    angle = 2 * math.atan2(np.linalg.norm(axis), cos)
    return f"a rotation by {degrees(angle, precision)} about {direction(axis, precision)}"


def _depolarising(choi: Array, dim: int, precision: Precision) -> str | None:
    """The words for ρ ↦ (1 − p) ρ + p I/d, if the channel has that form."""
    identity = projectors(np.eye(dim).ravel())
    p = (dim**2 - float(np.vdot(identity, choi).real)) / (dim**2 - 1)
    precision = precision.beside(margin := min(p, 1 - p))
    miss = distance(choi, (1 - p) * identity + p * np.eye(dim**2) / dim)
    if margin <= 0 or miss > precision.probability + precision.amplitude * margin:
        return None
    return f"replaces every state by white noise with probability {figure(p, precision)}"


def _bloch_map(choi: Array, precision: Precision) -> str:
    """A qubit channel is r ↦ M r + shift. The factors are M's singular values, which no basis changes."""
    table = np.einsum("iajb,pij,qba->qp", choi.reshape(2, 2, 2, 2), PAULIS, PAULIS).real / 2
    matrix, shift = table[1:, 1:], float(np.linalg.norm(table[1:, 0]))
    factors = np.linalg.svd(matrix, compute_uv=False)
    loss, left = 1 - factors[-1], factors[0]
    precision = precision.beside(min(loss, left))
    same = precision.probability + precision.amplitude * min(loss, left)
    skew = precision.probability + precision.amplitude * left

    def shown(values: Array) -> str:
        return joined(figure(value, precision) for value in values)

    mean, diagonal = np.trace(matrix) / 3, matrix.diagonal()
    if np.ptp(factors) <= same and distance(matrix, mean * np.eye(3)) <= skew:
        text = f"shrinks every Bloch vector to {shown(factors[1:2])} of its length"
        text = f"reverses and {text}" if mean < 0 else text
    elif distance(matrix, np.diag(diagonal)) <= same and diagonal.min() >= -same:
        text = f"shrinks the Bloch sphere's X, Y and Z axes to {shown(diagonal)}"
    else:
        text = f"shrinks the Bloch sphere's axes to {shown(factors)}"
        if distance(matrix, matrix.T) > skew or np.linalg.eigvalsh(matrix)[0] < -skew:
            text += ", and rotates it"
    if shift > precision.probability + precision.amplitude * loss:
        text += f", and shifts it by {figure(shift, precision)}"
    return text
