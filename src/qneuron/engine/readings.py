"""What the engine can be asked about a network's state, and which answers can share their work."""

import math
from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from qneuron.network.op import Dims
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import is_basis


class Probe(msgspec.Struct, frozen=True, eq=False):
    """An observable on some wires.

    `array` holds kets (sample, d), each to be projected on in its own sample, or one for all; or it holds Hermitian
    operators (k, d, d), each to be read in every sample.
    """

    wires: tuple[str, ...]
    array: Array

    @property
    def diagonal(self) -> bool:
        """Whether it can be read from the outcomes of measuring Z."""
        if self.array.ndim == 2:
            return is_basis(self.array)
        return bool(np.count_nonzero(self.array) == np.count_nonzero(self.array.diagonal(0, 1, 2)))


class Reading(msgspec.Struct, frozen=True, eq=False):
    """The expectation of a product of probes in the accepted runs, not normalised; with no probes, their probability.

    Wires in `open` are not traced out: their density matrix, its diagonal or their ket is given. The result has the
    shape (sample, values), with the probes' operators as the most significant part of a value's position.
    """

    probes: tuple[Probe, ...] = ()
    open: tuple[str, ...] = ()
    form: Literal["rho", "diagonal", "ket"] = "rho"
    stop: int | None = None
    """How many of the network's actions come before it; all by default."""
    mean: bool = False
    """Whether only the weighted mean over the samples is wanted."""

    @property
    def wires(self) -> dict[str, bool]:
        """The wires that it reads, and for each whether the diagonal is enough."""
        wires = dict.fromkeys(self.open, self.form == "diagonal")
        for probe in self.probes:
            wires |= dict.fromkeys(probe.wires, probe.diagonal)
        return wires

    @property
    def count(self) -> int:
        """How many expectations its probes give in each sample."""
        return math.prod(len(probe.array) for probe in self.probes if probe.array.ndim == 3)

    @property
    def same_for_all(self) -> bool:
        """Whether every sample is probed alike."""
        return all(probe.array.ndim == 3 or len(probe.array) == 1 for probe in self.probes)


class Group(msgspec.Struct):
    """Readings that are all taken from one small density matrix."""

    members: list[int]
    wires: dict[str, bool]
    cone: frozenset[int]
    stop: int | None


_JOINT_SIDE = 16


def grouped(readings: Sequence[Reading], cones: Sequence[frozenset[int]], dims: Dims) -> list[Group]:
    """Join readings of a few wires whose light cones are nearly the same."""
    groups: list[Group] = []
    for number, (reading, cone) in enumerate(zip(readings, cones, strict=True)):
        wires = reading.wires
        for group in reversed(groups[-64:]):
            both, union = len(cone & group.cone), cone | group.cone
            near = both == min(len(cone), len(group.cone)) or 4 * both >= 3 * len(union)
            joint = {wire: wires.get(wire, True) and group.wires.get(wire, True) for wire in group.wires | wires}
            if near and group.stop == reading.stop and math.prod(map(dims.__getitem__, joint)) <= _JOINT_SIDE:
                group.members.append(number)
                group.wires, group.cone = joint, union
                break
        else:
            groups.append(Group([number], wires, cone, reading.stop))
    return groups
