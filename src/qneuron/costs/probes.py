"""The readings that give Pauli expectations and overlaps."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from qneuron.engine.plan import Job, equal_weights
from qneuron.engine.readings import Probe, Reading
from qneuron.engine.simulator import read
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array, kron
from qneuron.quantum.paulis import PAULIS, check_string, pauli
from qneuron.quantum.states import States

DENSE_QUBITS = 3
"""Strings on up to this many wires are read together, as whole matrices."""
_JOINED = 1 << 16


def string_readings(
    strings: Sequence[str], wires: Sequence[str], stop: int | None
) -> Iterator[tuple[Reading, list[str]]]:
    """Readings that cover some Pauli strings, each with the strings of its values. Each keeps a small light cone."""
    supports: dict[tuple[int, ...], list[str]] = {}
    for string in strings:
        supports.setdefault(tuple(index for index, letter in enumerate(string) if letter != "I"), []).append(string)
    if len(union := {index for support in supports for index in support}) <= DENSE_QUBITS:
        supports = {tuple(sorted(union)): list(strings)}
    for support, members in supports.items():
        if len(support) <= DENSE_QUBITS:
            stack = np.array([pauli("".join(string[index] for index in support)) for string in members])
            yield Reading((Probe(tuple(wires[index] for index in support), stack),), stop=stop), members
            continue
        for string in members:
            probes = tuple(Probe((wires[index],), pauli(string[index])[None]) for index in support)
            yield Reading(probes, stop=stop), [string]


def every_string(wires: Sequence[str], stop: int | None) -> Reading:
    """The reading of all 4ⁿ Pauli strings, one wire at a time."""
    return Reading(tuple(Probe((wire,), PAULIS) for wire in wires), stop=stop)


def overlap_reading(targets: States, wires: Sequence[str], stop: int | None) -> Reading:
    """The reading of ⟨t|ρ|t⟩ for pure targets."""
    if len(targets.factors) > 1 and len(targets) * math.prod(targets.dims) <= _JOINED:
        return Reading((Probe(tuple(wires), targets.kets if targets.has_mps else kron(targets.factors)),), stop=stop)
    pairs = zip(targets.spans, targets.factors, strict=True)
    return Reading(tuple(Probe(tuple(wires[span.start : span.stop]), factor) for span, factor in pairs), stop=stop)


def read_from(states: States, wires: Sequence[str], readings: Sequence[Reading]) -> list[Array]:
    """The values that readings take on the states themselves."""
    bare = WireGraph(wires, wires, [], dict(zip(wires, states.dims, strict=True)))
    return read(Job(bare, states, [Reading(reading.probes) for reading in readings], equal_weights(len(states))))


def by_string(table: Mapping[str, float], qubits: int) -> dict[str, float]:
    """A table of Pauli strings and their coefficients, with each string checked and listed once."""
    numbers: dict[str, float] = {}
    for string, number in table.items():
        string = check_string(string, qubits)
        numbers[string] = numbers.get(string, 0.0) + number
    return numbers
