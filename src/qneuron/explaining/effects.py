"""What kind of measurement some effects make. An effect is the operator whose expectation is an outcome's chance."""

import math
from collections.abc import Sequence

import numpy as np

from qneuron.explaining.channels import direction
from qneuron.explaining.words import EXACT, NEARLY, distance, figure, is_pure, joined, ket, spectrum
from qneuron.quantum import paulis
from qneuron.quantum.linalg import Array
from qneuron.quantum.measures import marginal

_LONG = 80
_Z_FIRST = str.maketrans("ZXYI", "abcd")


def measurement(effects: Array, wires: Sequence[str], dims: Sequence[int]) -> tuple[str, bool]:
    """A phrase to follow "measures", and whether it says all that there is to say."""
    side, named = math.prod(dims), joined(wires)
    effects = effects[np.einsum("kii->k", effects).real > EXACT]
    evenly = np.einsum("kii->k", effects)[:, None, None] * np.eye(side) / side
    if distance(effects, evenly) < EXACT:
        return f"nothing about {named}: the result does not depend on {'them' if len(wires) > 1 else 'it'}", True
    if (miss := distance(effects @ effects, effects)) > NEARLY:
        return f"{named} with a generalised measurement (POVM) of {len(effects)} outcomes", False
    if side == 2 and miss < EXACT:
        return f"{named} along {direction(axis(effects))}", True
    if len(effects) == side:
        return f"{named} {_basis(effects, dims, miss)}", False
    if products := parities(effects, wires, dims):
        return joined(products), True
    return f"{named} with a {'nearly ' * (miss > EXACT)}projective measurement of {len(effects)} outcomes", False


def axis(effects: Array) -> Array:
    """The Bloch vector of a qubit's first effect."""
    return paulis.expectations(effects[0]).real[1:]


def parities(effects: Array, wires: Sequence[str], dims: Sequence[int], signed: bool = False) -> list[str]:
    """Products of Paulis whose values are just what the effects tell, or none if there are no such."""
    if set(dims) != {2}:
        return []
    traces = np.einsum("kii->k", effects).real
    values, strings = paulis.expectations(effects).real / traces[:, None], paulis.strings(len(dims))
    sure = np.flatnonzero((np.abs(np.abs(values) - 1) < EXACT).all(0))
    if distance(traces, np.array(2 ** len(dims) / len(sure))) > EXACT * len(sure) or len(effects) not in (1, len(sure)):
        return []
    chosen, spanned = [], {0}
    for place in sorted(
        sure.tolist(), key=lambda place: (-strings[place].count("I"), strings[place].translate(_Z_FIRST))
    ):
        if place not in spanned:
            spanned |= {other ^ place for other in spanned}  # Places multiply as their strings do.
            text = "·".join(
                f"{letter}({wire})" for letter, wire in zip(strings[place], wires, strict=True) if letter != "I"
            )
            chosen.append(text + f"={'+' if values[0, place] > 0 else '−'}1" * signed)
    return chosen


def outcome(effect: Array, wires: Sequence[str], dims: Sequence[int]) -> str:
    """The states that give an outcome, each with the chance that it does. Those too long to write are summed up."""
    parts, others = spectrum(effect), spectrum(np.eye(len(effect)) - effect)
    chances = np.array([chance for chance, _ in parts] or [0])
    sometimes = f" with chance {figure(chances[0])}" * bool(chances[0] < 1 - EXACT)
    if np.ptp(chances) > EXACT:
        texts = [f"{ket(v, dims)} {f'with chance {figure(p)}' if p < 1 - EXACT else 'always'}" for p, v in parts]
        return _within(joined(texts), f"part of a subspace of dimension {len(parts)}")
    if len(parts) in (0, len(effect)):
        return f"anything{sometimes}" if parts else "nothing"
    if len(parts) == 1:
        return _within(ket(parts[0][1], dims), _kind_of_state(effect / chances[0], dims)) + sometimes
    if len(others) == 1:
        return f"anything but {ket(others[0][1], dims)}"
    if products := parities(effect[None] / chances[0], wires, dims, signed=True):
        return f"the states with {joined(products)}{sometimes}"
    span = f"the span of {joined(ket(vector, dims) for _, vector in parts)}"
    return _within(span, f"a subspace of dimension {len(parts)}") + sometimes


def _within(text: str, summary: str) -> str:
    return text if len(text) <= _LONG else summary


def _kind_of_state(rho: Array, dims: Sequence[int]) -> str:
    halves = [marginal(rho[None], dims, [wire])[0] for wire in range(len(dims))]
    if all(map(is_pure, halves)):
        return "a product state" if len(dims) > 1 else "one state"
    most = len(dims) == 2 and distance(halves[0], np.eye(dims[0]) / dims[0]) < EXACT
    return "a maximally entangled state" if most else "an entangled state"


def _basis(effects: Array, dims: Sequence[int], miss: float) -> str:
    halves = [marginal(effects, dims, [wire]) for wire in range(len(dims))]
    kinds = {"a basis": miss}
    if len(dims) > 1:
        kinds = {
            "a basis of product states": max(distance(half @ half, half) for half in halves),
            "a basis with entangled states": miss,
        }
    if len(dims) == 2 and dims[0] == dims[1]:
        name = "the Bell basis" if dims[0] == 2 else "a maximally entangled basis"
        kinds = {name: distance(halves[0], np.eye(dims[0]) / dims[0])} | kinds
    name, off = next((name, max(off, miss)) for name, off in kinds.items() if off <= NEARLY)
    if name == "the Bell basis" and max(off, _off_bell(effects)) > NEARLY:
        name = "a basis of four maximally entangled states"
    return f"{'nearly ' * (off > EXACT)}in {name}"


def _off_bell(effects: Array) -> float:
    """The Bell states are those with sure values of XX and ZZ."""
    return distance(np.abs(paulis.expectations(effects)[:, [5, 15]]), np.ones(1))
