"""The search for the cheapest links that let each block do its job, with all else retrained around it."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from qneuron.errors import counted
from qneuron.simplifying import moves
from qneuron.simplifying.ansatz import Ansatz
from qneuron.simplifying.blocks import Block, Link, blocks
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.opening import owner
from qneuron.simplifying.trainer import Trainer
from qneuron.simplifying.writing import exact

_LONGEST = 100
_FEW, _STARTS = 64, 3  # Up to so many lists of links are all tried, each from so many starts.
_TRIES = 12  # For each length, where there are more.
_PATIENCE = 250  # Failures in a row that end the shrinking.
_CHAIN = 25  # Failures after which the nearest miss is given up for a new one.
_LESS = 0.01  # Less than any difference of prices.
_RIVAL, _WIELDY = 20, 60  # CNOTs past which an exact decomposition may be the shorter, and is too long to train.


def templated(bench: Trainer, draft: Candidate, rng: np.random.Generator) -> Iterator[Candidate]:
    """Give each block a template in turn. Yields each new best draft, which holds, and each nearest miss on the way.

    A block may use up its share of the work and of the tolerance, which goes by its size.
    """
    todo, budget = blocks(draft.network), bench.budget
    sizes = np.array([2.0 ** (block.width + len(block.turning)) for block in todo])
    for number, block in enumerate(todo):
        if not budget.left:
            return
        strict = Trainer(
            bench.standard.within(sizes[: number + 1].sum() / sizes.sum() * bench.standard.tolerance), budget
        )
        with budget.part(max(sizes[number] / sizes[number:].sum(), 0.7 / (len(todo) - number))):
            for found in _template(strict, draft, block, rng):
                links = counted(len(found.templates[block.name].links), "link")
                budget.task = f"{owner(block.name)}: {links} {'will do' if found.holds else 'will not do'}"
                draft = found if found.holds else draft
                yield found


def _template(bench: Trainer, draft: Candidate, block: Block, rng: np.random.Generator) -> Iterator[Candidate]:
    for found in _grow(bench, draft, block, rng):
        yield found
    cnots = found.templates[block.name].cnots if found.holds else _WIELDY
    if not block.controls and cnots > _RIVAL and (sure := exact(draft, block)).cnots < cnots:
        yield (found := replace(draft.using(sure), holds=True))
    while found.holds and (cheaper := _cheaper(bench, found, block, rng)) is not None:
        yield (found := cheaper)


def _grow(bench: Trainer, draft: Candidate, block: Block, rng: np.random.Generator) -> Iterator[Candidate]:
    """The nearest miss at ever greater lengths, and last the first draft that holds, if any does.

    Earlier templates are held while a miss is lengthened. Left free, they would all fall back on doing nothing.
    """
    nearest = draft.using(Ansatz.random(block, [], rng)).only(block.name)
    for length in _lengths(block):
        with bench.budget.part(1 / 4 if _count(block, length) <= _FEW else 1 / 8):
            for attempt, (trial, held) in enumerate(_attempts(draft, nearest, block, length, rng)):
                if attempt and not bench.budget.left:
                    break
                trial = bench.train(trial.only(block.name) if held else trial)
                if trial.holds:
                    yield trial.released()
                    return
                nearest = trial if held and trial.gap < nearest.gap else nearest
        if draft.templates and bench.budget.left and (freed := bench.train(nearest.released())).holds:
            yield freed
            return
        yield nearest
        if not bench.budget.left:
            return


def _attempts(
    draft: Candidate, nearest: Candidate, block: Block, length: int, rng: np.random.Generator
) -> Iterator[tuple[Candidate, bool]]:
    """Drafts to train at one length, and for each whether earlier templates are to be held."""
    if _count(block, length) <= _FEW:
        words = [
            word for word in itertools.product(_letters(block), repeat=length) if sum(map(len, word)) <= 2 * length + 1
        ]
        starts = max(_STARTS, 4 // len(words))
        for number in sorted(rng.permutation(len(words)), key=lambda n: sum(map(block.price, words[n]))):
            for start in range(starts):
                yield draft.using(Ansatz.random(block, words[number], rng)), start % 2 == 0
        return
    for attempt in range(_TRIES):
        if attempt % 3 < (2 if length > 6 else 1):
            yield nearest.using(moves.lengthened(nearest.templates[block.name], length, rng)), True
        else:
            yield draft.using(Ansatz.random(block, moves.more_links(block, math.inf, rng, length), rng)), True


def _cheaper(bench: Trainer, draft: Candidate, block: Block, rng: np.random.Generator) -> Candidate | None:
    """Try without each link; then new links, and changes to the nearest miss."""
    template = draft.templates[block.name]
    if not template.links:
        return None
    price, order = template.price - _LESS, rng.permutation(len(template.links))
    nearest = None
    longest = int(price / min(map(block.price, block.links(2))))
    for attempt in range(min(_PATIENCE, 8 * _count(block, longest))):
        if not bench.budget.left:
            break
        if attempt < len(order) or nearest is None:
            trial = draft.using(moves.without(template, order[attempt], rng))
        elif rng.random() < min(0.5, 2 / len(order)):
            trial = draft.using(Ansatz.random(block, moves.more_links(block, price, rng), rng))
        else:
            trial = nearest.using(moves.changed(nearest.templates[block.name], price, rng)).released()
        trial = bench.train(trial.only(block.name) if len(order) > 8 and rng.random() < 0.8 else trial)
        if trial.holds:
            return trial.released()
        if nearest is None or trial.gap < nearest.gap + 1e-6 or attempt % _CHAIN == 0:
            nearest = trial
    return None


def _lengths(block: Block) -> Iterator[int]:
    length = 0
    while length <= (_LONGEST if block.links(2) else 0):
        yield length
        length += 1 if length < 4 else 2 * max(1, length // 8)


def _letters(block: Block) -> list[Link]:
    return block.links(2) + block.links(3)


def _count(block: Block, length: int) -> int:
    """How many lists of links have that length."""
    return len(_letters(block)) ** length
