"""Unitary designs: finite sets whose weighted mean of U^⊗t ⊗ U*^⊗t equals the average over the Haar measure."""

import math
from functools import cache

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array, read_only

_ADVICE = "Draw some with { random = N }."
_GOLDEN = (1 + math.sqrt(5)) / 2
_MOST_ENTRIES = 1 << 24


@cache
def unitary_design(dim: int, degree: int) -> tuple[Array, Array]:
    """Unitaries (count, dim, dim) and weights that form a t-design, for t = `degree`.

    >>> [len(unitary_design(2, degree)[0]) for degree in range(1, 7)]
    [4, 12, 24, 60, 60, 196]
    """
    if dim == 2 and degree > 5:
        return _euler_quadrature(degree)
    unitaries = _weyl_group(dim) if degree <= 1 else _group(_generators(dim, degree))
    return read_only(unitaries), read_only(np.full(len(unitaries), 1 / len(unitaries)))


def random_unitaries(dim: int, count: int, seed: int) -> Array:
    """Haar-random unitaries. NumPy never changes RandomState's stream, so a seed names the same ones for good."""
    limits.require_array([count, dim, dim])
    q, r = np.linalg.qr(np.random.RandomState(seed).standard_normal((count, dim, 2 * dim)).view(complex))
    diagonal = r.diagonal(0, 1, 2)
    return q * (diagonal / np.abs(diagonal))[:, None]


def _weyl_group(dim: int) -> Array:
    limits.require_at_most(dim**4, _MOST_ENTRIES, 'entries for the exact "haar" average', _ADVICE)
    phases = np.exp(2j * np.pi / dim * np.outer(range(dim), range(dim)))
    return np.array([np.roll(np.diag(row), shift, 0) for shift in range(dim) for row in phases])


def _generators(dim: int, degree: int) -> list[Array]:
    if dim == 2:  # The tetrahedral, octahedral and icosahedral groups.
        last = {2: (0, 1, 0, 0), 3: (1, 1, 0, 0)}.get(degree, (_GOLDEN, 1 / _GOLDEN, 1, 0))
        return [_quaternion(1, 1, 1, 1), _quaternion(*last)]
    if dim == 3 and degree == 3:  # The Valentiner group, of 360 elements.
        a, b, omega = 1 / _GOLDEN, -_GOLDEN, np.exp(2j * np.pi / 3)
        rotation = np.array([[-1, b, a], [b, a, -1], [a, -1, b]]) / 2
        swap = -np.array([[1, 0, 0], [0, 0, omega], [0, omega**2, 0]])
        return [np.roll(np.eye(3), 1, 0), np.diag([1, -1, -1]), rotation, swap]
    if dim == 4 and degree <= 3:  # The Clifford group of two qubits.
        one = [gate_matrix("h"), gate_matrix("s")]
        return [gate_matrix("cz"), *(np.kron(*pair) for gate in one for pair in [(gate, np.eye(2)), (np.eye(2), gate)])]
    if dim in (3, 5, 7) and degree == 2:  # The Clifford group of a prime dimension.
        levels, omega = np.arange(dim), np.exp(2j * np.pi / dim)
        fourier = omega ** np.outer(levels, levels) / math.sqrt(dim)
        return [fourier, np.diag(omega ** (levels * (levels - 1) // 2)), np.diag(omega**levels)]
    raise QneuronError(
        f'the exact "haar" average needs a unitary {degree}-design in dimension {dim}, and qneuron has none. {_ADVICE}'
    )


def _quaternion(w: float, x: float, y: float, z: float) -> Array:
    return np.array([[w - 1j * z, -y - 1j * x], [y - 1j * x, w + 1j * z]]) / math.hypot(w, x, y, z)


def _group(generators: list[Array]) -> Array:
    """All products of some unitaries, up to a phase."""
    dim = len(generators[0])
    probes = np.random.RandomState(0).standard_normal((2, dim * dim, 2)).view(complex)[..., 0]
    found: dict[tuple[float, ...], Array] = {}
    candidates = np.eye(dim, dtype=complex)[None]
    while len(candidates):
        count, keys = len(found), np.abs(candidates.reshape(-1, dim * dim) @ probes.T).round(6).tolist()
        for key, element in zip(keys, candidates, strict=True):
            found.setdefault(tuple(key), element)
        new = np.array(list(found.values())[count:]).reshape(-1, 1, dim, dim)
        candidates = (new @ np.array(generators)).reshape(-1, dim, dim)
    return np.array(list(found.values()))


def _euler_quadrature(degree: int) -> tuple[Array, Array]:
    """Rz(α) Ry(β) Rz(γ), with α and γ evenly spaced and cos β at the Gauss-Legendre nodes."""
    limits.require_at_most(2 * (degree + 1) ** 3, _MOST_ENTRIES, 'entries for the exact "haar" average', _ADVICE)
    cosines, masses = np.polynomial.legendre.leggauss(degree // 2 + 1)
    cos, sin = np.sqrt((1 + cosines) / 2), np.sqrt((1 - cosines) / 2)
    tilts = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    phases = np.exp(2j * np.pi / (degree + 1) * np.outer(range(degree + 1), [0, 1]))
    unitaries = np.einsum("ai,bij,cj->bacij", phases, tilts, phases).reshape(-1, 2, 2)
    weights = np.repeat(masses, (degree + 1) ** 2)
    return read_only(unitaries), read_only(weights / weights.sum())
