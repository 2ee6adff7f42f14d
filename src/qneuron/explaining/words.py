"""Numbers, states and operators in words, to a stated precision. Whatever exceeds that precision is shown."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from qneuron.quantum.labels import AXIS_KETS, BELL_KETS, basis_label
from qneuron.quantum.linalg import Array, projectors
from qneuron.quantum.measures import marginal

NEARLY = 0.05
"""Matrix entries this near are nearly the same."""
_TERMS, _PARTS, _SHORT = 8, 4, 32
_BELL_NAMES = dict(zip(("Φ+", "Φ−", "Ψ+", "Ψ−"), BELL_KETS.values(), strict=True))


class Precision(NamedTuple):
    """The largest deviations that are put down to rounding or to unfinished training, and so are not shown.

    An error ε in a gate moves amplitudes by ε, but a probability or an eigenvalue that is 0 or 1 only by ε².
    """

    amplitude: float
    probability: float

    @property
    def of_amplitudes(self) -> "Precision":
        """The precision with which to write an amplitude as a figure."""
        return Precision(self.amplitude, self.amplitude)

    def beside(self, size: float) -> "Precision":
        """The precision of what stands beside an imperfection of this size, which the errors of gates spread."""
        return Precision(self.amplitude, max(self.probability, self.amplitude**2 * size))

    def of_direction(self, length: float) -> "Precision":
        """The precision of a unit vector that comes from dividing by a length, or by a gap between eigenvalues."""
        return Precision(min(max(self.amplitude, 1e-14 / length), NEARLY), self.probability)


EXACT = Precision(1e-11, 1e-13)
"""That of floating-point arithmetic, for whatever involves no trained gate."""
TRAINED = Precision(1e-3, 1e-6)


class Eigenstate(NamedTuple):
    """An eigenvalue with its vector, and how precisely that is known."""

    value: float
    vector: Array
    precision: Precision

    def written(self, dims: Sequence[int]) -> str:
        """The vector as a ket."""
        return ket(self.vector, dims, self.precision)


def figure(value: float, precision: Precision = EXACT, decimals: int = 3) -> str:
    """A number to a few decimals, or to as many as show a small distance from a round number.

    >>> figure(0.25), figure(-2 / 3), figure(0.9985), figure(1e-9), figure(0.5 + 2e-9), figure(1e-9, TRAINED)
    ('0.25', '−0.667', '0.9985', '1e-09', '0.500000002', '0')
    """
    whole = round(value := float(value))
    if (gap := abs(value - whole)) <= precision.probability:
        text = str(whole)
    elif gap < 0.01 and not whole:
        text = f"{value:.3g}"
    else:
        if gap < 0.01 or precision.amplitude < (gap := abs(value - round(value, decimals))) < 0.01 * 0.1**decimals:
            decimals = max(decimals, 1 - math.floor(math.log10(gap)))
        text = f"{value + 1e-6 * 0.1**decimals:.{decimals}f}".rstrip("0").rstrip(".")
    return f"−{text[1:]}" if text.startswith("-") else text


def degrees(angle: float, precision: Precision) -> str:
    """An angle, given in radians."""
    value, error = math.degrees(angle), math.degrees(precision.amplitude)
    return f"{value:.3g}°" if value < 1 else f"{figure(value, Precision(error, error), 1)}°"


def plural(text: str, noun: str) -> str:
    """A figure with its unit."""
    return f"{text} {noun}" if text == "1" else f"{text} {noun}s"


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


def nearly(name: str, miss: float, precision: Precision) -> str | None:
    """A name for what is that far from it, if that is near. A distance that is not due to training is given."""
    if miss >= NEARLY:
        return None
    return f"nearly {name} (off by {miss:.2g})" if precision.amplitude < TRAINED.amplitude else f"nearly {name}"


def hedged(name: str, miss: float, precision: Precision) -> str | None:
    """A name itself if it is right to the precision, and otherwise as `nearly` gives it."""
    return name if miss <= precision.amplitude else nearly(name, miss, precision)


def ket(vector: Array, dims: Sequence[int], precision: Precision = EXACT, keep_phase: bool = False) -> str:
    """A unit vector by its name, or as a sum of basis states.

    >>> ket(np.array([0, 1j, -1j, 0]) / 2**0.5, (2, 2)), ket(np.array([0.6, 0.8j]), (2,))
    ('Ψ−', '0.6|0⟩ + 0.8i|1⟩')
    """
    vector = vector if keep_phase else without_phase(vector)
    for name, named in _named(vector, tuple(dims)):
        if text := hedged(name, distance(named, vector), precision):
            return text
    sizes = np.abs(vector)
    present = np.flatnonzero(sizes > min(precision.amplitude, sizes.max() / 2))
    is_even = len(present) > 1 and np.ptp(sizes[present]) <= precision.amplitude
    shown = sorted(present[np.argsort(-sizes[present].round(3), kind="stable")[:_TERMS]])
    scale = math.sqrt(len(present)) if is_even else 1
    written = Precision(precision.amplitude * scale, precision.amplitude * scale / 2)
    text = "".join(f"{_coefficient(vector[index] * scale, written)}|{basis_label(index, dims)}⟩" for index in shown)
    text = f"−{text[3:]}" if text.startswith(" − ") else text[3:]
    if len(present) > _TERMS:
        text += " + …"
    root = math.isqrt(len(present))
    return f"({text})/{root if root * root == len(present) else f'√{len(present)}'}" if is_even else text


def without_phase(vector: Array) -> Array:
    """A vector times the phase that makes its first sizeable entry positive."""
    first = vector.flat[np.flatnonzero(np.abs(vector) > 0.3 * np.abs(vector).max())[0]]
    return vector * (abs(first) / first)


def mixture(operator: Array, dims: Sequence[int], precision: Precision = EXACT) -> str:
    """A density matrix as weighted kets, and white noise.

    >>> mixture(np.diag([0.9, 0.1]), (2,))
    '0.8 of |0⟩ and 0.2 of white noise'
    """
    values = np.linalg.eigvalsh(operator)
    precision = precision.beside(values[:-1].sum())
    white = values[0] if values[0] > precision.probability else 0
    states = spectrum(operator - white * np.eye(len(operator)), precision)
    states = [state for state in states if state.value > precision.amplitude * white]
    parts = [(state.value, state.written(dims)) for state in states[:_PARTS]]
    long = (index for index, (_, text) in enumerate(parts) if index and len(text) > _SHORT)
    shown = min(next(long, len(parts)), _PARTS if len(states) <= _PARTS else _PARTS - 1)
    if others := states[shown:]:  # Their count could hang on rounding.
        parts[shown:] = [(sum(state.value for state in others), "other states")]
    if white:
        parts.append((white * len(operator), "white noise"))
    if len(parts) == 1:
        return parts[0][1]
    bracketed = ((value, f"({text})" if text.count("⟩") > 1 and "/" not in text else text) for value, text in parts)
    return joined([f"{figure(value, precision)} of {text}" for value, text in bracketed] or ["nothing"])


def spectrum(operator: Array, precision: Precision) -> list[Eigenstate]:
    """The eigenvalues that are not zero, from the largest, with their vectors. Equal ones get the sparsest vectors."""
    values, vectors = np.linalg.eigh(operator)
    same = precision.probability + precision.amplitude * np.minimum(values, np.abs(1 - values))[1:]
    starts = np.flatnonzero(np.diff(values) > same) + 1
    gaps = np.r_[1, values[starts] - values[starts - 1], 1]
    found = []
    for number, group in reversed(list(enumerate(np.split(np.arange(len(values)), starts)))):
        span, known = vectors[:, group] @ vectors[:, group].conj().T, precision.of_direction(gaps[number:][:2].min())
        for value in values[group][values[group] > precision.probability]:
            column = span[:, span.diagonal().real.round(3).argmax()]
            found.append(Eigenstate(float(value), column / np.linalg.norm(column), known))
            span = span - projectors(found[-1].vector)
    return found


def impurity(operator: Array) -> float:
    """The fraction of a positive operator's trace that lies outside its largest eigenvalue."""
    values = np.linalg.eigvalsh(operator)
    return float(values[:-1].sum() / values.sum()) if values[-1] > 0 else 1.0


def is_pure(operator: Array, precision: Precision) -> bool:
    """Whether a positive operator has rank one."""
    return impurity(operator) <= precision.probability


def _named(vector: Array, dims: tuple[int, ...]) -> Iterator[tuple[str, Array]]:
    if dims == (2, 2):
        yield from _BELL_NAMES.items()
    if set(dims) == {2}:
        parts = [marginal(vector[None], dims, [wire])[0] for wire in range(len(dims))]
        nearest = [int(np.einsum("ka,ab,kb->k", AXIS_KETS.conj(), part, AXIS_KETS).real.argmax()) for part in parts]
        yield f"|{''.join('01+−rl'[label] for label in nearest)}⟩", reduce(np.kron, AXIS_KETS[nearest])


def _coefficient(value: complex, precision: Precision) -> str:
    """With its sign in front, and without a bare 1."""
    real, imag = figure(abs(value.real), precision), figure(abs(value.imag), precision)
    if "0" not in (real, imag):
        return f" + ({figure(value.real, precision)}{'−' if value.imag < 0 else '+'}{imag}i)"
    part, size, unit = (value.real, real, "") if imag == "0" else (value.imag, imag, "i")
    return f" {'−' if part < 0 else '+'} {'' if abs(abs(part) - 1) <= 2 * precision.amplitude else size}{unit}"
