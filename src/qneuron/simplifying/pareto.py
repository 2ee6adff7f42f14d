"""The lowest cost found for each number of CNOTs, by breeding circuits from those with a few more or fewer."""

import math
from collections.abc import Iterable

import numpy as np

from qneuron.simplifying import moves
from qneuron.simplifying.ansatz import Ansatz
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.trainer import Trainer

BETTER = 1e-6
"""Costs that are nearer than this are the same."""
_PATIENCE = 15  # Failures in a row, for each number of CNOTs, that end the search.
_SHORT = 12  # CNOTs up to which a circuit is cut down link by link. A block with half as many may be drawn anew.


class TradeOff:
    """The best draft for each number of CNOTs, from none up to those of `top`, whose blocks all have templates.

    A draft that only ties with a shorter one is not kept: it is mostly that one in disguise, and breeds nothing new.
    """

    def __init__(self, bench: Trainer, top: Candidate, rng: np.random.Generator) -> None:
        self._bench, self._top, self._rng = bench, top, rng
        self._best: dict[int, Candidate] = {}

    @property
    def front(self) -> list[Candidate]:
        """The drafts that beat all shorter ones."""
        front: list[Candidate] = []
        for _, draft in sorted(self._best.items()):
            if not front or draft.gap < front[-1].gap - BETTER:
                front.append(draft)
        return front

    def search(self, seeds: Iterable[Candidate]) -> None:
        """Start from some drafts, breed them, and then train the winners to the end."""
        bench, rng, draft = self._bench, self._rng, self._top
        with bench.budget.part(0.3):
            for seed in [draft, *(_bare(draft, rng) for _ in range(4)), *seeds]:
                if bench.budget.left or not self._best:
                    self._offer(seed)
            while 0 < draft.cnots <= _SHORT and bench.budget.left:
                self._keep(draft := bench.train(_fewer(draft, rng)))
        with bench.budget.part(0.9):
            failures = 0
            while self._best and failures < _PATIENCE * self._top.cnots and bench.budget.left:
                failures = 0 if self._offer(_child(self._parent(), rng)) else failures + 1
        for draft in self.front:
            if bench.budget.left:
                self._offer(draft.released(), pace=1e-3)

    def _parent(self) -> Candidate:
        """A winner, by how much it gains and how quickly it trains; or a draft that is a little shorter."""
        front, rng = self.front, self._rng
        gaps = np.array([draft.gap for draft in front])
        gains = -np.diff(gaps, prepend=gaps[0]) + (gaps[0] - gaps[-1] + BETTER) / 10
        weights = gains / np.array([draft.cnots + 5 for draft in front])
        winner = front[rng.choice(len(front), p=weights / weights.sum())]
        return self._best.get(winner.cnots - rng.choice([0, 0, 0, 1, 1, 2]), winner).released()

    def _offer(self, draft: Candidate, pace: float = 0.05) -> bool:
        return draft.cnots <= self._top.cnots and self._keep(self._bench.train(draft, pace=pace))

    def _keep(self, draft: Candidate) -> bool:
        """Keep a draft if it is the best of its length. Says whether that was progress."""
        rival = self._best[draft.cnots].gap if draft.cnots in self._best else math.inf
        behind = (draft.gap - other.gap for cnots, other in self._best.items() if cnots < draft.cnots)
        ties = any(-BETTER <= margin <= 0.01 * abs(draft.gap) for margin in behind)
        if ties or not draft.feasible or draft.gap > rival + BETTER:
            return False
        self._best[draft.cnots] = draft
        return draft.gap < rival - BETTER


def _bare(draft: Candidate, rng: np.random.Generator) -> Candidate:
    """The draft with no CNOTs, and random turns."""
    for template in draft.templates.values():
        block = template.block
        draft = draft.using(Ansatz.random(block, [link for link in template.links if block.quantum(link) == 1], rng))
    return draft


def _fewer(draft: Candidate, rng: np.random.Generator) -> Candidate:
    links = [(t, n) for t in draft.templates.values() for n, link in enumerate(t.links) if t.block.quantum(link) > 1]
    return draft.using(moves.without(*moves.pick(links, rng), rng)) if links else draft


def _child(draft: Candidate, rng: np.random.Generator) -> Candidate:
    """A change to one block. Often the others are held, so that they cannot all fall back on doing nothing."""
    template = moves.pick([each for each in draft.templates.values() for _ in range(len(each.links) + 1)], rng)
    block, way, length = template.block, rng.random(), len(template.links)
    if way < 0.4 and length:
        template = moves.without(template, int(rng.integers(length)), rng)
    elif way < 0.65 and block.links(2):
        template = moves.lengthened(template, length + int(rng.integers(1, 3)), rng)
    elif way < 0.85 or length > _SHORT // 2:
        template = moves.changed(template, template.price, rng)
    else:
        template = Ansatz.random(block, moves.more_links(block, template.price + rng.integers(2), rng), rng)
    draft = draft.using(template)
    return draft.only(block.name) if rng.random() < (0.8 if length > _SHORT // 2 else 0.3) else draft
