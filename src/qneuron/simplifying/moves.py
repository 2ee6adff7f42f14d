"""Random templates, and random changes to one."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from qneuron.quantum.linalg import dagger
from qneuron.simplifying.ansatz import Ansatz, Step, random_angles
from qneuron.simplifying.blocks import Block, Link
from qneuron.simplifying.euler import to_matrices

_Item = TypeVar("_Item")
_TOFFOLI_BELOW = 9  # Toffoli gates pay only in short circuits, where they fit the task.
_NUDGE = 0.1
_TRIPLES = 0.25  # The share of new links that join three wires, where those are allowed.


def pick(items: Sequence[_Item], rng: np.random.Generator) -> _Item:
    """One of some items."""
    return items[int(rng.integers(len(items)))]


def more_links(block: Block, price: float, rng: np.random.Generator, count: float = math.inf) -> list[Link]:
    """Random links, until there are `count` or the next would pass `price` in all."""
    links: list[Link] = []
    widest = 3 if rng.random() < 0.5 and min(price, count) < _TOFFOLI_BELOW else 2
    pairs, triples = block.links(2), [link for link in block.links(3) if block.quantum(link) <= widest]
    while len(links) < count:
        pairs, triples = ([link for link in kind if block.price(link) <= price] for kind in (pairs, triples))
        choices = triples if triples and rng.random() < _TRIPLES else pairs
        if not choices:
            break
        links.append(pick(choices, rng))
        if len(links) > 1 and links[-1] == links[-2]:  # A repeat is seldom needed, so it must be drawn twice.
            links[-1] = pick(choices, rng)
        price -= block.price(links[-1])
    return links


def without(template: Ansatz, number: int, rng: np.random.Generator) -> Ansatz:
    """The template with one link gone. A CZ is nearest to quarter turns about Z, which take its place."""
    steps = template.steps()
    place = [place for place, (_, matrix) in enumerate(steps) if matrix is None][number]
    turning = [wire for wire in steps[place][0] if wire in template.block.turning]
    steps[place : place + 1] = [((wire,), np.diag([1, 1j ** rng.integers(4)])) for wire in turning]
    return Ansatz.of(template.block, steps)


def with_link(template: Ansatz, link: Link, rng: np.random.Generator, twice: bool = False) -> Ansatz:
    """The template with one more link, at a random time and about random axes.

    A link that is put in `twice` nearly undoes itself, so training goes on from where it was.
    """
    steps = template.steps()
    turning = [(wire,) for wire in link if wire in template.block.turning]
    turns = to_matrices(random_angles(len(turning), rng))
    nudges = to_matrices(rng.normal(size=(len(turning), 3)) * [0, _NUDGE, 0])
    added: list[Step] = [*zip(turning, turns, strict=True), (link, None)]
    added += [*zip(turning, nudges, strict=True), (link, None)] * twice
    added += zip(turning, dagger(turns), strict=True)
    place = pick([0, *(place + 1 for place, (_, matrix) in enumerate(steps) if matrix is None)], rng)
    return Ansatz.of(template.block, steps[:place] + added + steps[place:])


def lengthened(template: Ansatz, length: int, rng: np.random.Generator) -> Ansatz:
    """The template with that many links, the new ones put in two at a time."""
    while (missing := length - len(template.links)) > 0:
        triples = [link for link in template.block.links(3) if template.block.quantum(link) < 3]
        link = pick(triples if triples and rng.random() < _TRIPLES else template.block.links(2), rng)
        template = with_link(template, link, rng, twice=missing > 1)
    return template


def changed(template: Ansatz, price: float, rng: np.random.Generator) -> Ansatz:
    """The template with a link or two taken out, and others put in up to `price`."""
    for _ in range(min(1 + (rng.random() < 0.3), len(template.links))):
        template = without(template, int(rng.integers(len(template.links))), rng)
    while template.price > price:
        template = without(template, int(rng.integers(len(template.links))), rng)
    for link in more_links(template.block, price - template.price, rng):
        template = with_link(template, link, rng)
    return template
