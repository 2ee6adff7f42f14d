"""A circuit for one block: links between its wires, and a one-qubit turn before each link and at the end."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array
from qneuron.simplifying.blocks import CNOTS, Block, Link
from qneuron.simplifying.euler import to_angles, to_matrices

Step = tuple[Link, Array | None]
"""A link, or one wire with the matrix of a turn."""

_FRAMES = np.array([gate_matrix("i"), gate_matrix("h")])


class Slot(NamedTuple):
    """Where a turn is: on the block's wire `place`, between two links, or None at an end."""

    place: int
    after: int | None
    before: int | None


class Ansatz(msgspec.Struct, frozen=True, eq=False, dict=True):
    """Each link is a CZ, or a CCZ on three wires, unless it has a target: that wire gets X in place of Z.

    `angles` has the Euler angles of each slot, and `free` says which of them training may change.
    """

    block: Block
    links: tuple[Link, ...]
    targets: tuple[int | None, ...]
    angles: Array
    free: Array

    @classmethod
    def of(cls, block: Block, steps: Iterable[Step]) -> Self:
        """The template that does these steps, with every angle free."""
        waiting = dict.fromkeys(block.turning, _FRAMES[0])
        links, turns = [], []
        for places, matrix in steps:
            if matrix is not None:
                waiting[places[0]] = matrix @ waiting[places[0]]
                continue
            links.append(places)
            for place in filter(waiting.__contains__, places):
                turns.append(waiting[place])
                waiting[place] = _FRAMES[0]
        angles = to_angles(np.array([*turns, *waiting.values()]))
        return cls(block, tuple(links), (None,) * len(links), angles, np.ones(angles.shape, bool))

    @classmethod
    def random(cls, block: Block, links: Iterable[Link], rng: np.random.Generator) -> Self:
        """These links, with random turns."""
        template = cls.of(block, [(link, None) for link in links])
        return replace(template, angles=random_angles(len(template.angles), rng))

    @cached_property
    def slots(self) -> list[Slot]:
        """The slots, in the order of `angles`."""
        last: dict[int, int | None] = dict.fromkeys(self.block.turning)
        slots = []
        for number, link in enumerate(self.links):
            for place in filter(last.__contains__, link):
                slots.append(Slot(place, last[place], number))
                last[place] = number
        return slots + [Slot(place, number, None) for place, number in last.items()]

    @property
    def price(self) -> float:
        """What its links count for."""
        return sum(map(self.block.price, self.links))

    @property
    def cnots(self) -> int:
        """The CNOTs that its links take."""
        return sum(CNOTS[self.block.quantum(link)] for link in self.links)

    def order(self) -> Iterator[tuple[int, bool]]:
        """Its slots and links in the order that they act: the number of each, and whether it is a link."""
        done = 0
        for number, slot in enumerate(self.slots):
            stop = len(self.links) if slot.before is None else slot.before
            yield from ((link, True) for link in range(done, stop))
            done = stop
            yield number, False

    def steps(self) -> list[Step]:
        """What it does, with every link a CZ or a CCZ."""
        later, earlier = self.frames()
        turns = later @ to_matrices(self.angles) @ earlier
        return [(self.links[n], None) if link else ((self.slots[n].place,), turns[n]) for n, link in self.order()]

    def frames(self) -> tuple[Array, Array]:
        """What each turn gains at its later and its earlier side when every link is written with Z: H or nothing."""
        sides = [
            [link is not None and self.targets[link] == slot.place for link in (slot.before, slot.after)]
            for slot in self.slots
        ]
        later, earlier = _FRAMES[np.array(sides, int).T]
        return later, earlier

    def aimed(self, link: int, target: int | None) -> Self:
        """The same circuit with another target for a link. The slots that change must be free."""
        targets = (*self.targets[:link], target, *self.targets[link + 1 :])
        aimed = replace(self, targets=targets)
        later, earlier = (new @ old for new, old in zip(aimed.frames(), self.frames(), strict=True))
        turned = to_angles(later @ to_matrices(self.angles) @ earlier)
        return replace(aimed, angles=np.where(self.free.all(1, keepdims=True), turned, self.angles))


def random_angles(count: int, rng: np.random.Generator) -> Array:
    """The angles of that many Haar-random turns."""
    angles = rng.uniform(-1, 1, (count, 3))
    angles[:, 1] = np.arccos(angles[:, 1]) * rng.choice([-1, 1], count)
    angles[:, ::2] *= np.pi
    return angles
