"""The Pareto front of cost against CNOTs, found by breeding circuits from those with a few more or fewer."""

import math
from collections.abc import Iterable

import numpy as np

from qneuron.simplifying.ansatz import Ansatz, pick, random_entanglers
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.trainer import Trainer

RESOLUTION = 1e-6
"""Costs that differ by less than this fraction of what is at stake are the same."""
_PATIENCE = 10  # Failures in a row, for each number of CNOTs, that end the search.
_SHORT = 12  # CNOTs up to which a circuit is cut down gate by gate. A block with half as many may be drawn anew.


class ParetoSearch:
    """The best candidate for each number of CNOTs, from none up to those of `top`, whose blocks all have ansätze.

    One that only ties with a shorter candidate is dropped: it is mostly that one in disguise, and breeds nothing new.
    """

    def __init__(self, trainer: Trainer, top: Candidate, rng: np.random.Generator) -> None:
        self._trainer, self._top, self._rng = trainer, top, rng
        lead = trainer.requirements.lead
        self._resolution = RESOLUTION * lead.stake / lead.task.scale
        self._best: dict[int, Candidate] = {}

    @property
    def front(self) -> list[Candidate]:
        """The candidates that beat all shorter ones."""
        front: list[Candidate] = []
        for _, candidate in sorted(self._best.items()):
            if not front or candidate.gap < front[-1].gap - self._resolution:
                front.append(candidate)
        return front

    def search(self, seeds: Iterable[Candidate]) -> None:
        """Start from some candidates, breed them, and then train the winners to the end."""
        trainer, rng, candidate = self._trainer, self._rng, self._top
        with trainer.budget.part(0.3):
            for seed in [candidate, *(_bare(candidate, rng) for _ in range(4)), *seeds]:
                if trainer.budget.left or not self._best:
                    self._offer(seed)
            while 0 < candidate.cnots <= _SHORT and trainer.budget.left:
                self._keep(candidate := trainer.train(_fewer(candidate, rng)))
        with trainer.budget.part(0.9):
            failures = 0
            while self._best and failures < _PATIENCE * (self._top.cnots + 3) and trainer.budget.left:
                failures = 0 if self._offer(_child(self._parent(), rng)) else failures + 1
        for candidate in self.front:
            if trainer.budget.left:
                self._offer(candidate.released(), pace=1e-3)

    def _parent(self) -> Candidate:
        """A winner, by how much it gains and how quickly it trains; or a candidate that is a little shorter."""
        front, rng = self.front, self._rng
        gaps = np.array([candidate.gap for candidate in front])
        gains = -np.diff(gaps, prepend=gaps[0]) + (gaps[0] - gaps[-1] + self._resolution) / 10
        weights = gains / np.array([candidate.cnots + 5 for candidate in front])
        winner = front[rng.choice(len(front), p=weights / weights.sum())]
        return self._best.get(winner.cnots - rng.choice([0, 0, 0, 1, 1, 2]), winner).released()

    def _offer(self, candidate: Candidate, pace: float = 0.05) -> bool:
        return candidate.cnots <= self._top.cnots and self._keep(self._trainer.train(candidate, pace=pace))

    def _keep(self, candidate: Candidate) -> bool:
        """Keep a candidate if it is the best of its length. Says whether that was progress."""
        rival = self._best[candidate.cnots].gap if candidate.cnots in self._best else math.inf
        behind = (candidate.gap - other.gap for cnots, other in self._best.items() if cnots < candidate.cnots)
        ties = any(-self._resolution <= margin <= 0.01 * abs(candidate.gap) for margin in behind)
        if ties or not candidate.feasible or candidate.gap > rival + self._resolution:
            return False
        self._best[candidate.cnots] = candidate
        return candidate.gap < rival - self._resolution


def _bare(candidate: Candidate, rng: np.random.Generator) -> Candidate:
    """The candidate with no CNOTs, and random single-qubit gates."""
    for ansatz in candidate.ansatzes.values():
        block = ansatz.block
        candidate = candidate.using(
            Ansatz.random(block, [entangler for entangler in ansatz.entanglers if not block.cnots(entangler)], rng)
        )
    return candidate


def _fewer(candidate: Candidate, rng: np.random.Generator) -> Candidate:
    entanglers = [
        (t, n)
        for t in candidate.ansatzes.values()
        for n, entangler in enumerate(t.entanglers)
        if t.block.cnots(entangler)
    ]
    ansatz, number = pick(entanglers, rng)
    return candidate.using(ansatz.without(number, rng))


def _child(candidate: Candidate, rng: np.random.Generator) -> Candidate:
    """A change to one block. Often the others stay fixed, so that they cannot all fall back on doing nothing."""
    ansatz = pick([each for each in candidate.ansatzes.values() for _ in range(len(each.entanglers) + 1)], rng)
    block, way, length = ansatz.block, rng.random(), len(ansatz.entanglers)
    if way < 0.4 and length:
        ansatz = ansatz.without(int(rng.integers(length)), rng)
    elif way < 0.65 and block.entanglers(2):
        ansatz = ansatz.lengthened(length + int(rng.integers(1, 3)), rng)
    elif way < 0.85 or length > _SHORT // 2:
        ansatz = ansatz.mutated(ansatz.price, rng)
    else:
        ansatz = Ansatz.random(block, random_entanglers(block, rng, ansatz.price + rng.integers(2)), rng)
    candidate = candidate.using(ansatz)
    return candidate.only(block.name) if rng.random() < (0.8 if length > _SHORT // 2 else 0.3) else candidate
