"""Numbers, states and operators in words. A name is given only where it is right to the digits that are shown."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from qneuron.quantum.labels import AXIS_KETS, BELL_KETS, basis_label
from qneuron.quantum.linalg import Array, projectors
from qneuron.quantum.measures import marginal

EXACT = 1e-3
"""Entries this near are the same."""
NEARLY = 0.05
"""Entries this near are nearly the same."""
_TERMS, _PARTS, _SHORT = 8, 4, 32
_BELL_NAMES = dict(zip(("Φ+", "Φ−", "Ψ+", "Ψ−"), BELL_KETS.values(), strict=True))


def figure(value: float, digits: int = 3) -> str:
    """A number without trailing zeros.

    >>> figure(0.25), figure(-2 / 3), figure(-1e-9)
    ('0.25', '−0.667', '0')
    """
    return f"{round(float(value) + 1e-9, digits) + 0:.{digits}f}".rstrip("0").rstrip(".").replace("-", "−")


def joined(items: Iterable[str], last: str = "and") -> str:
    """Words in a list.

    >>> joined(["a", "b", "c"])
    'a, b and c'
    """
    *most, final = items
    return f"{', '.join(most)} {last} {final}" if most else final


def distance(first: Array, second: Array) -> float:
    """The largest difference of two entries."""
    return float(np.abs(first - second).max())


def hedged(name: str, miss: float) -> str | None:
    """A name for what misses it by that much, if that is near enough."""
    return name if miss < EXACT else f"nearly {name}" if miss < NEARLY else None


def ket(vector: Array, dims: Sequence[int], keep_phase: bool = False) -> str:
    """A unit vector by its name, or as a sum of basis states.

    >>> ket(np.array([0, 1j, -1j, 0]) / 2**0.5, (2, 2)), ket(np.array([0.6, 0.8j]), (2,))
    ('Ψ−', '0.6|0⟩ + 0.8i|1⟩')
    """
    vector = vector if keep_phase else unphased(vector)
    for name, named in _named(vector, tuple(dims)):
        if text := hedged(name, distance(named, vector)):
            return text
    places = np.flatnonzero(np.abs(vector) > EXACT / 2)
    even = len(places) > 1 and np.ptp(np.abs(vector[places])) < EXACT
    shown = sorted(places[np.argsort(-np.abs(vector[places]).round(3), kind="stable")[:_TERMS]])
    scale = math.sqrt(len(places)) if even else 1
    text = "".join(f"{_coefficient(vector[place] * scale)}|{basis_label(place, dims)}⟩" for place in shown)
    text = text.removeprefix(" + ").replace(" − ", "−", text.startswith(" − ")) + " + …" * (len(places) > _TERMS)
    root = math.isqrt(len(places))
    return f"({text})/{root if root * root == len(places) else f'√{len(places)}'}" if even else text


def unphased(vector: Array) -> Array:
    """A vector times the phase that makes its first sizeable entry positive."""
    first = vector.flat[np.flatnonzero(np.abs(vector) > 0.3 * np.abs(vector).max())[0]]
    return vector * (abs(first) / first)


def mixture(operator: Array, dims: Sequence[int]) -> str:
    """A density matrix as weighted kets, and white noise.

    >>> mixture(np.diag([0.9, 0.1]), (2,))
    '0.8 of |0⟩ and 0.2 of white noise'
    """
    lowest = np.linalg.eigvalsh(operator)[0]
    floor = lowest if lowest > EXACT / 2 else 0
    parts = [(value, ket(vector, dims)) for value, vector in spectrum(operator - floor * np.eye(len(operator)))]
    long = (place for place, (_, text) in enumerate(parts) if place and len(text) > _SHORT)
    shown = min(next(long, len(parts)), _PARTS - (len(parts) > _PARTS))
    if others := parts[shown:]:
        parts[shown:] = [(sum(value for value, _ in others), "other states")]  # Their count could hang on rounding.
    parts += [(floor * len(operator), "white noise")] * bool(floor)
    if len(parts) == 1 and abs(parts[0][0] - 1) < EXACT:
        return parts[0][1]
    bracketed = ((value, f"({text})" if text.count("⟩") > 1 and "/" not in text else text) for value, text in parts)
    return joined([f"{figure(value)} of {text}" for value, text in bracketed] or ["nothing"])


def spectrum(operator: Array) -> list[tuple[float, Array]]:
    """The eigenvalues that show, from the largest, with their vectors. Equal ones get the sparsest vectors."""
    values, vectors = np.linalg.eigh(operator)
    groups = np.split(np.arange(len(values)), np.flatnonzero(np.diff(values) > EXACT / 2) + 1)
    pairs = []
    for group in reversed(groups):
        span = projectors(vectors.T[group]).sum(0)
        for value in values[group][values[group] > EXACT / 2]:
            column = span[:, span.diagonal().real.round(3).argmax()]
            pairs.append((float(value), column / np.linalg.norm(column)))
            span = span - projectors(pairs[-1][1])
    return pairs


def is_pure(operator: Array) -> bool:
    """Whether a positive operator has rank one."""
    return bool(np.linalg.eigvalsh(operator)[:-1].sum() < EXACT * np.trace(operator).real)


def _named(vector: Array, dims: tuple[int, ...]) -> Iterator[tuple[str, Array]]:
    if dims == (2, 2):
        yield from _BELL_NAMES.items()
    if set(dims) == {2}:
        parts = [marginal(vector[None], dims, [wire])[0] for wire in range(len(dims))]
        nearest = [int(np.einsum("ka,ab,kb->k", AXIS_KETS.conj(), part, AXIS_KETS).real.argmax()) for part in parts]
        yield f"|{''.join('01+−rl'[label] for label in nearest)}⟩", reduce(np.kron, AXIS_KETS[nearest])


def _coefficient(value: complex) -> str:
    """With its sign in front, and without a bare 1."""
    real, imag = figure(abs(value.real)), figure(abs(value.imag))
    if "0" not in (real, imag):
        return f" + ({figure(value.real)}{'−' if value.imag < 0 else '+'}{imag}i)"
    part, size, unit = (value.real, real, "") if imag == "0" else (value.imag, imag, "i")
    return f" {'−' if part < 0 else '+'} {'' if abs(abs(part) - 1) < 2 * EXACT else size}{unit}"
