"""Stabiliser codes and Clifford gates, read off a matrix.

A subspace with the projector Π has the Pauli coefficients c_P = Tr(P Π) / Tr Π, and ±P stabilises it where c_P = ±1.
"""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from qneuron.quantum.linalg import Array, dagger, polar
from qneuron.quantum.paulis import LETTERS, PAULIS, expectations

MOST_QUBITS = 9
"""The work grows as 4ⁿ, and takes seconds here."""
_STARTS, _FEW_STARTS, _SWEEPS = 40, 3, 40


class StabilizerCode(NamedTuple):
    """A subspace that lies in the code of some `generators`, once each qubit is read in its own basis.

    `bases` holds a unitary B for each qubit, and B₁ ⊗ B₂ ⊗ … takes the code to the subspace. `complete` says whether
    the generators single out the subspace, or only a larger one that contains it.
    """

    generators: list[str]
    bases: Array
    complete: bool


def stabilizers(isometry: Array, tolerance: float = 1e-6) -> list[str]:
    """Independent signed Pauli strings of the lowest weight that have c_P > 1 − tolerance on an isometry's columns.

    >>> stabilizers(np.eye(8)[:, [1, 6]])
    ['-IZZ', '-ZIZ']
    """
    return _generators(_coefficients(isometry), tolerance)


def find_code(isometry: Array, tolerance: float = 1e-6) -> StabilizerCode:
    """The stabilisers of an isometry's columns, in the single-qubit bases that show the most of them.

    Training leaves those bases to chance wherever the cost does not see them. They are fixed by maximising Σ c_P⁴,
    which is greatest for a stabiliser code, one qubit at a time. Of equally good bases, the nearest to the given ones
    are taken.
    """
    given = _coefficients(isometry)
    qubits, most = given.ndim, (len(isometry) // isometry.shape[1]).bit_length() - 1
    best = _generators(given, tolerance), np.tile(np.eye(3), (qubits, 1, 1))
    rng = np.random.default_rng(0)
    for start in range(_STARTS if _may_be_complete(given, tolerance) else _FEW_STARTS):
        if len(best[0]) == most:
            break
        rotations = polar(rng.normal(size=(qubits, 3, 3))) if start else best[1]
        rotations = _sharpened(given, rotations)
        if len(generators := _generators(_rotated(given, rotations), tolerance)) > len(best[0]):
            axes = [{LETTERS.index(string[1 + qubit]) - 1 for string in generators} - {-1} for qubit in range(qubits)]
            rotations = np.array(list(map(_nearest_to_identity, rotations, axes)))
            best = _generators(_rotated(given, rotations), tolerance), rotations
    complete = isometry.shape[1] << len(best[0]) == len(isometry)
    return StabilizerCode(best[0], np.array([_unitary(rotation.T) for rotation in best[1]]), complete)


def tableau(unitary: Array, tolerance: float = 1e-6) -> list[tuple[str, str]] | None:
    """For each qubit, the signed Pauli strings U X U† and U Z U†. It is None unless U is a Clifford gate.

    >>> tableau(np.eye(4)[[0, 1, 3, 2]])
    [('+XX', '+ZI'), ('+IX', '+ZZ')]
    """
    qubits, images = len(unitary).bit_length() - 1, []
    for qubit, pauli in itertools.product(range(qubits), PAULIS[1::2]):
        image = unitary @ (pauli @ dagger(unitary).reshape(1 << qubit, 2, -1)).reshape(unitary.shape)
        coefficients = expectations(image).real / len(unitary)
        if abs(coefficients[index := int(np.abs(coefficients).argmax())]) < 1 - tolerance:
            return None
        images.append(_signed_string(index, coefficients[index], qubits))
    return list(zip(images[::2], images[1::2], strict=True))


def syndrome(generators: Sequence[str], error: str) -> str:
    """A digit for each generator, which is 1 where it anticommutes with a Pauli error."""
    pairs = (zip(generator.lstrip("+-"), error, strict=True) for generator in generators)
    return "".join(str(sum("I" != a != b != "I" for a, b in letters) % 2) for letters in pairs)


def syndrome_table(generators: Sequence[str], weight: int = 1, letters: str = "XYZ") -> dict[str, list[str]]:
    """For each syndrome that some Pauli error on at most `weight` qubits has, all those errors, the lightest first.

    >>> syndrome_table(["+ZZI", "+IZZ"], letters="X")
    {'00': ['III'], '01': ['IIX'], '10': ['XII'], '11': ['IXI']}
    """
    qubits, table = len(generators[0].lstrip("+-")), dict[str, list[str]]()
    for support in (each for size in range(weight + 1) for each in itertools.combinations(range(qubits), size)):
        for chosen in itertools.product(letters, repeat=len(support)):
            error = "".join(chosen[support.index(qubit)] if qubit in support else "I" for qubit in range(qubits))
            table.setdefault(syndrome(generators, error), []).append(error)
    return dict(sorted(table.items()))


def _coefficients(isometry: Array) -> Array:
    """c_P, with one axis for each qubit."""
    qubits = len(isometry).bit_length() - 1
    return expectations(isometry @ dagger(isometry)).real.reshape([4] * qubits) / isometry.shape[1]


def _generators(coefficients: Array, tolerance: float) -> list[str]:
    """In the order I, X, Y, Z, the index of a product of Pauli strings is the XOR of their indices."""
    values, qubits = coefficients.ravel(), coefficients.ndim
    strings = {
        index: _signed_string(index, values[index], qubits)
        for index in np.flatnonzero(np.abs(values) > 1 - tolerance).tolist()
    }
    group, generators = {0}, []
    for index, string in sorted(strings.items(), key=lambda item: (-item[1].count("I"), item[1].count("Y"))):
        if index not in group:
            group |= {index ^ element for element in group}
            generators.append(string)
    return generators


def _signed_string(index: int, sign: float, qubits: int) -> str:
    return ("+" if sign > 0 else "-") + "".join(LETTERS[index >> 2 * shift & 3] for shift in reversed(range(qubits)))


def _may_be_complete(coefficients: Array, tolerance: float) -> bool:
    """Σ c_P² over the strings of one support is the same in all bases, and counts a stabiliser code's elements."""
    sums = coefficients**2
    for _ in range(sums.ndim):
        sums = sums.reshape(4, -1).T @ [[1, 0], [0, 1], [0, 1], [0, 1]]
    return bool(np.abs(sums - sums.round()).max() < min(4 * tolerance**0.5, 0.25))


def _rotated(coefficients: Array, rotations: Array) -> Array:
    """The coefficients after a rotation of each qubit's Bloch sphere."""
    rotated = coefficients
    for rotation in rotations:
        rows = rotated.reshape(4, -1)
        rotated = np.concatenate([rows[:1], rotation @ rows[1:]]).T
    return rotated.reshape(coefficients.shape)


def _sharpened(coefficients: Array, rotations: Array) -> Array:
    """Σ c⁴ is convex in one qubit's rotation, so the orthogonal matrix nearest to its gradient never lowers it."""
    rotations, rotated = rotations.copy(), _rotated(coefficients, rotations)
    for _ in range(_SWEEPS):
        moved = 0.0
        for rotation in rotations:
            rows = rotated.reshape(4, -1)
            gradient = (rows[1:] * rows[1:] * rows[1:]) @ rows[1:].T
            step = polar(gradient + (1e-3 * np.trace(gradient) + 1e-30) * np.eye(3))
            rotation[...], moved = step @ rotation, max(moved, np.abs(step - np.eye(3)).max())
            rotated = np.concatenate([rows[:1], step @ rows[1:]]).T
        if moved < 1e-10:
            break
    return rotations


def _nearest_to_identity(rotation: Array, axes: set[int]) -> Array:
    """The proper rotation nearest to the identity that takes the same directions to some axes as a given one."""
    kept = rotation * np.isin(range(3), list(axes))[:, None]
    options = polar(_signed_permutations() @ kept + 1e-12 * np.eye(3))
    return options[np.where(np.linalg.det(options) > 0, np.einsum("kii->k", options), -np.inf).argmax()]


@cache
def _signed_permutations() -> Array:
    orders, signs = itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    return np.array([np.diag(sign)[list(order)] for order, sign in itertools.product(orders, signs)], float)


def _unitary(rotation: Array) -> Array:
    """The U with U σ_j U† = Σ R_ij σ_i. For any matrix A, A + Σ (U σ_j U†) A σ_j is a multiple of it."""
    images = np.tensordot(rotation.T, PAULIS[1:], 1)
    multiples = PAULIS + np.einsum("jab,kbc,jcd->kad", images, PAULIS, PAULIS[1:])
    return polar(multiples[np.linalg.norm(multiples, axis=(1, 2)).argmax()])
