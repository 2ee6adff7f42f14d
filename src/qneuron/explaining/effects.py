"""What kind of measurement some effects make. An outcome's effect E gives its probability as Tr(E ρ)."""

import math
from collections.abc import Sequence

import numpy as np

from qneuron.explaining.channels import direction
from qneuron.explaining.words import NEARLY, Precision, distance, figure, is_pure, joined, spectrum
from qneuron.quantum import paulis
from qneuron.quantum.linalg import Array
from qneuron.quantum.measures import marginal

_LONG = 80
_Z_FIRST = str.maketrans("ZXYI", "abcd")


def measurement(effects: Array, wires: Sequence[str], dims: Sequence[int], precision: Precision) -> tuple[str, bool]:
    """A phrase to follow "measures", and whether it says all that there is to say."""
    dim, named = math.prod(dims), joined(wires)
    effects = effects[np.einsum("kii->k", effects).real > precision.probability]
    signal = distance(effects, np.einsum("kii->k", effects)[:, None, None] * np.eye(dim) / dim)
    if signal <= precision.probability:
        return f"nothing about {named}: the result does not depend on {'them' if len(wires) > 1 else 'it'}", True
    if signal < NEARLY:
        return f"{named} weakly: its effects are within {signal:.2g} of multiples of the identity", False
    if (miss := unsharpness(effects)) > NEARLY:
        return f"{named} with a generalised measurement (POVM) of {len(effects)} outcomes", False
    is_sharp = miss <= precision.probability
    if dim == 2 and is_sharp:
        return f"{named} along {direction(axis(effects), precision)}", True
    if len(effects) == dim and distance(np.einsum("kii->k", effects), np.ones(1)) < 0.5:
        return f"{named} {_basis(effects, dims, is_sharp, precision)}", False
    if is_sharp and (products := parities(effects, wires, dims, precision)):
        return joined(products), True
    kind = "projective" if is_sharp else "nearly projective"
    return f"{named} with a {kind} measurement of {len(effects)} outcomes", False


def unsharpness(effects: Array) -> float:
    """How far an eigenvalue of some effects lies from both 0 and 1. It is zero for projectors."""
    values = np.linalg.eigvalsh(effects)
    return float(np.minimum(values, 1 - values).max())


def is_weak_filter(effect: Array, precision: Precision) -> bool:
    """Whether accepting an outcome changes the weights of some states, rather than projecting onto them."""
    values = np.linalg.eigvalsh(effect)
    values = values[values > precision.probability]
    return len(values) > 1 and bool(np.ptp(values) > precision.probability + precision.amplitude * values[0])


def axis(effects: Array) -> Array:
    """The Bloch vector of a qubit's first effect."""
    return paulis.expectations(effects[0]).real[1:]


def parities(
    effects: Array, wires: Sequence[str], dims: Sequence[int], precision: Precision, signed: bool = False
) -> list[str]:
    """Products of Paulis whose values are just what the effects tell, or none if there are no such."""
    if set(dims) != {2}:
        return []
    traces = np.einsum("kii->k", effects).real
    values, strings = paulis.expectations(effects).real / traces[:, None], paulis.strings(len(dims))
    is_sure = (1 - np.abs(values) <= 8 * precision.probability).all(0)
    sure = np.flatnonzero(is_sure)
    if np.abs(values[:, ~is_sure]).max() > 2 * precision.amplitude or len(effects) not in (1, len(sure)):
        return []
    chosen, spanned = [], {0}
    for index in sorted(sure.tolist(), key=lambda i: (-strings[i].count("I"), strings[i].translate(_Z_FIRST))):
        if index not in spanned:
            spanned |= {other ^ index for other in spanned}  # Indices multiply as their strings do.
            text = pauli_product(strings[index], wires)
            chosen.append(f"{text}={'+' if values[0, index] > 0 else '−'}1" if signed else text)
    return chosen


def pauli_product(string: str, wires: Sequence[str]) -> str:
    """A Pauli string with its wires, as in "Z(a)·X(c)"."""
    return "·".join(f"{letter}({wire})" for letter, wire in zip(string, wires, strict=True) if letter != "I")


def outcome(effect: Array, wires: Sequence[str], dims: Sequence[int], precision: Precision) -> str:
    """The states that give an outcome, each with the probability that it does. Those too long are summed up."""

    def how_often(probability: float) -> str:
        text = figure(probability, precision)
        return "always" if text == "1" else f"with probability {text}"

    states = spectrum(effect, precision)
    if not states:
        return "nothing"
    if is_weak_filter(effect, precision):
        texts = joined(f"{state.written(dims)} {how_often(state.value)}" for state in states)
        ends = (figure(state.value, precision) for state in (states[-1], states[0]))
        summary = "a subspace of dimension {}, with probabilities from {} to {}".format(len(states), *ends)
        if states[1].value < NEARLY * states[0].value:
            rest = f"others with probability at most {figure(states[1].value, precision)}"
            summary = f"{_within(states[0].written(dims), 'one state')} {how_often(states[0].value)}, {rest}"
        return texts if len(states) <= 4 and len(texts) <= 1.5 * _LONG else summary
    projector, often = effect / states[0].value, how_often(states[0].value)
    if len(states) == len(effect):
        text = "anything"
    elif len(states) == 1:
        text = _within(states[0].written(dims), _kind_of_state(projector, dims, precision))
    elif len(states) == len(effect) - 1 and often == "always":
        text = f"anything but {spectrum(np.eye(len(effect)) - effect, precision)[0].written(dims)}"
    elif products := parities(projector[None], wires, dims, precision, signed=True):
        text = f"the states with {joined(products)}"
    else:
        span = f"the span of {joined(state.written(dims) for state in states)}"
        text = _within(span, f"a subspace of dimension {len(states)}")
    return text if often == "always" else f"{text} {often}"


def _within(text: str, summary: str) -> str:
    return text if len(text) <= _LONG else summary


def _kind_of_state(rho: Array, dims: Sequence[int], precision: Precision) -> str:
    halves = [marginal(rho[None], dims, [wire])[0] for wire in range(len(dims))]
    if all(is_pure(half, precision) for half in halves):
        return "a product state" if len(dims) > 1 else "one state"
    most = len(dims) == 2 and distance(halves[0], np.eye(dims[0]) / dims[0]) <= precision.amplitude
    return "a maximally entangled state" if most else "an entangled state"


def _basis(effects: Array, dims: Sequence[int], is_sharp: bool, precision: Precision) -> str:
    halves = [marginal(effects, dims, [wire]) for wire in range(len(dims))]
    misses = {"a basis": 0.0}
    if len(dims) > 1:  # The marginals of product states are pure, to second order in the amplitudes.
        mixed = max(map(unsharpness, halves))
        misses = {"a basis of product states": 0.0 if mixed <= precision.probability else math.sqrt(mixed)}
        misses["a basis with entangled states"] = 0.0
    if len(dims) == 2 and dims[0] == dims[1]:
        uneven = distance(halves[0], np.eye(dims[0]) / dims[0])
        name = "a basis of four maximally entangled states" if dims[0] == 2 else "a maximally entangled basis"
        misses = {name: uneven} | misses
        if dims[0] == 2:  # The Bell states are those with sure values of XX, YY and ZZ, and of nothing else.
            misses = {"the Bell basis": distance(np.abs(paulis.expectations(effects)), np.eye(4).ravel()) / 4} | misses
    name, miss = next((name, miss) for name, miss in misses.items() if miss <= NEARLY)
    return f"in {name}" if is_sharp and miss <= precision.amplitude else f"nearly in {name}"
