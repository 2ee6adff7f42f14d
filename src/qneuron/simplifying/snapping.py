"""Pinning a draft's turns, one by one, to nothing, to named gates and to round angles, retraining the rest."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from qneuron.quantum.linalg import Array
from qneuron.simplifying import single_qubit
from qneuron.simplifying.ansatz import Ansatz, random_angles
from qneuron.simplifying.blocks import Block
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.euler import to_matrices
from qneuron.simplifying.moves import pick
from qneuron.simplifying.rounding import rounded
from qneuron.simplifying.trainer import Trainer

Place = tuple[str, int]
"""A block's name and one of its slots."""
Pins = tuple[float | None, float | None, float | None]
"""Euler angles, with None for one that stays free."""

_PI = math.pi
_NOTHING: list[Pins] = [(0, 0, 0)]
_NAMED: list[Pins] = [(_PI, _PI / 2, 0), (_PI, _PI, 0), (_PI, 0, 0)]  # H, X and Z.
_ROTATIONS: list[Pins] = [(0, None, 0), (None, 0, 0), (_PI / 2, None, -_PI / 2)]  # About Y, Z and X.
_SMALL = 30  # Slots up to which a random start is likely to reach the cost again.
_PATIENCE = 18  # Passes in a row that gain nothing.
_REWIRINGS = _REAL_STARTS = 8


def snapped(bench: Trainer, draft: Candidate, rng: np.random.Generator) -> Iterator[Candidate]:
    """Drafts with ever fewer one-qubit gates: on the draft's own links, and then on others that cost the same."""
    for best in _passes(bench, draft, _PATIENCE, rng):
        yield best
    wide = [each.block for each in draft.templates.values() if len(each.block.turning) > 2 and each.links]
    failures = 0
    while wide and _is_small(draft) and failures < _REWIRINGS and bench.budget.left and _price(best) > 0.5:
        failures += 1
        other = bench.first(_rewired(best.released(), pick(wide, rng), rng))
        for trial in _passes(bench, other, _PATIENCE // 6, rng) if other else ():
            if _price(trial) < _price(best) - 0.5:
                best, failures = trial, 0
                yield best


def _rewired(draft: Candidate, block: Block, rng: np.random.Generator) -> Iterator[Candidate]:
    """The draft with a block's links moved to other wires."""
    links = draft.templates[block.name].links
    for attempt in range(8 * len(links)):
        kinds = links if attempt % 2 else [links[number] for number in rng.permutation(len(links))]
        alike = ([new for new in block.links(len(old)) if block.price(new) == block.price(old)] for old in kinds)
        template = Ansatz.random(block, [pick(choices, rng) for choices in alike], rng)
        yield from (start.released() for start in _starts(draft.using(template).only(block.name), 1, rng))


def _passes(bench: Trainer, draft: Candidate, patience: int, rng: np.random.Generator) -> Iterator[Candidate]:
    """Each pass frees some slots of the best draft so far, and pins them in a new order."""
    places = [(name, slot) for name, template in draft.templates.items() for slot in range(len(template.slots))]
    with bench.budget.part(0.7):
        best = _pinned(bench, draft, places, math.inf, rng)
    yield best
    failures, lowest = 0, _price(best)
    while failures < min(patience, 2 * len(places)) and bench.budget.left and lowest:
        shuffled = [places[number] for number in rng.permutation(len(places))]
        order, whole = pick([places, places[::-1], shuffled, shuffled], rng), rng.random() < 0.5
        loose = [place for place in order if whole or rng.random() < 0.5 or _turn(best, place).any()]
        start = _freed(best, loose)
        if whole and _is_small(draft) and rng.random() < 0.5:
            start = _real(bench, start, rng)
        trial = _pinned(bench, start, loose, lowest, rng)
        price = _price(trial)
        failures = 0 if price < lowest - single_qubit.EXACT else failures + 1
        if price < lowest + single_qubit.EXACT:
            best, lowest = trial, price
            yield best


def _price(draft: Candidate) -> float:
    """What a draft's one-qubit gates count for. Ties go to CNOTs, and to those that aim at their last wire."""
    total = 0.0
    for template in draft.templates.values():
        turns = sum(single_qubit.price(single_qubit.spell(turn)) for turn in to_matrices(template.angles))
        odd = sum(target != link[-1] for link, target in zip(template.links, template.targets, strict=True))
        total += template.block.uses * turns + 0.01 * template.targets.count(None) + 0.001 * odd
    return total


def _pinned(bench: Trainer, draft: Candidate, places: list[Place], rival: float, rng: np.random.Generator) -> Candidate:
    """One pass. It is given up once more slots are left than `rival` would pay for."""
    restarts = 2 * _is_small(draft)
    for choices, share, again in (_NOTHING, 0.4, restarts), (_NAMED, 0.25, restarts // 2), (_ROTATIONS, 0.3, 0):
        left: list[Place] = []
        with bench.budget.part(share):
            for place in places:
                trials = (trial for pins in choices for trial in _pinnings(draft, place, pins, rng))
                found = bench.first(itertools.chain.from_iterable(_starts(trial, again, rng) for trial in trials))
                draft, left = found or draft, left + [place] * (found is None)
                if len(left) > rival:
                    return draft
        places = left
    return rounded(bench, draft)


def _pinnings(draft: Candidate, place: Place, pins: Pins, rng: np.random.Generator) -> Iterator[Candidate]:
    """The draft with a slot pinned, for each way that the links beside it can still be aimed."""
    name, number = place
    templates = [draft.templates[name]]
    slot = templates[0].slots[number]
    for link in (slot.after, slot.before):
        templates = [aimed for template in templates for aimed in _aims(template, link, slot.place)]
    for which in rng.permutation(len(templates)):
        template = templates[which]
        angles, free = template.angles.copy(), template.free.copy()
        free[number] = [pin is None for pin in pins]
        angles[number] = _nearest(pins, to_matrices(angles[number]))
        yield draft.using(replace(template, angles=angles, free=free))


def _aims(template: Ansatz, link: int | None, place: int) -> list[Ansatz]:
    """The template, and the one in which this wire swaps its part in a link, if no pinned slot would change."""
    if link is None:
        return [template]
    target = template.targets[link]
    beside = [
        number
        for number, slot in enumerate(template.slots)
        if link in (slot.after, slot.before) and slot.place in (place, target)
    ]
    if not template.free[beside].all():
        return [template]
    return [template, template.aimed(link, None if target == place else place)]


def _nearest(pins: Pins, turn: Array) -> Array:
    """The angles that fit the pins and are nearest to a turn."""
    grid = np.linspace(-_PI, _PI, 64 if None in pins else 1)
    options = np.stack([grid if pin is None else np.full(len(grid), pin) for pin in pins], axis=1)
    return options[np.abs(to_matrices(options).reshape(-1, 4) @ turn.conj().ravel()).argmax()]


def _starts(draft: Candidate, restarts: int, rng: np.random.Generator) -> Iterator[Candidate]:
    """The draft, and then the same pins with all else at random."""
    yield draft
    for _ in range(restarts):
        for template in draft.templates.values():
            angles = np.where(template.free, random_angles(len(template.angles), rng), template.angles)
            draft = draft.using(replace(template, angles=angles))
        yield draft


def _real(bench: Trainer, draft: Candidate, rng: np.random.Generator) -> Candidate:
    """The draft with real turns, if it can hold so. Training tends to keep them real, and each is one rotation."""
    real = draft
    for template in draft.templates.values():
        free = np.broadcast_to([False, True, False], template.free.shape)
        real = real.using(replace(template, angles=template.angles * free, free=free))
    return (bench.first(_starts(real, _REAL_STARTS, rng)) or draft).released()


def _is_small(draft: Candidate) -> bool:
    return sum(len(template.slots) for template in draft.templates.values()) <= _SMALL


def _freed(draft: Candidate, places: Iterable[Place]) -> Candidate:
    frees = {name: template.free.copy() for name, template in draft.templates.items()}
    for name, number in places:
        frees[name][number] = True
    return replace(draft, templates={name: replace(part, free=frees[name]) for name, part in draft.templates.items()})


def _turn(draft: Candidate, place: Place) -> Array:
    return draft.templates[place[0]].angles[place[1]]
