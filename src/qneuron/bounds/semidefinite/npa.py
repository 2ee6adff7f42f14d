"""Lower bounds for games, in which parties answer questions, from the hierarchy of Navascués, Pironio and Acín (NPA).

Each answer to each question is a projector, and the expectations ⟨u†v⟩ of words in those form a positive matrix. That
holds in any dimension. If a party sends a state ρ_x within a subspace Π of dimension d, the states are letters too, and
⟨w⟩ stands for Tr(Πw) / d.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qneuron.bounds.piece import Piece, Proof
from qneuron.bounds.semidefinite.games import Game, game_of
from qneuron.bounds.semidefinite.goal import Goal
from qneuron.bounds.semidefinite.program import ADVICE, SemidefiniteProgram, repeated
from qneuron.limits import require_at_most
from qneuron.quantum.linalg import kron

_MOST_WORDS = 72  # For any level but the first, at an effort of 1.
_MOST_LETTERS = 150
_SENDER = -1


class Letter(NamedTuple):
    """A party's projector on one answer to one question, or the state that the sender prepares for a question."""

    party: int
    question: int
    answer: int = 0


Word = tuple[Letter, ...]


def npa(piece: Piece, goal: Goal) -> Proof | None:
    """The bound at the highest level that fits, if the network is a game."""
    game = game_of(goal.wiring) if goal.terms and goal.in_success is None else None
    if game is None or (payoffs := game.payoffs(goal.observables[1:], piece.limits)) is None:
        return None
    weights, moments = piece.task.samples.sample_weights, _Moments(game, piece.effort)
    spare = np.array([goal.is_worst]), np.abs(payoffs[0]).max()
    program = SemidefiniteProgram([(np.ones(moments.count, bool), math.sqrt(moments.count)), spare])
    program.require_positive({math.isqrt(moments.gram.shape[0]): moments.gram})
    program.require_nonnegative(moments.probabilities)
    program.require_nonnegative(moments.overlaps)
    program.require_zero(moments.traces - repeated(program.one, moments.traces.shape[0]))
    costs, *constraints = (sparse.block_diag(each[:, None], "csr") @ moments.probabilities for each in payoffs)
    counted = np.flatnonzero(weights)
    for values in constraints:
        program.require_nonnegative(-values[counted])
    cost = sparse.csr_array(weights[None]) @ costs
    if goal.is_worst:
        cost = program.variables[-1]
        program.require_nonnegative(repeated(cost, len(counted)) - costs[counted])
    name = f"NPA level {moments.level}"
    if game.message is not None:
        name += f" with a message of dimension {game.message.dim}"
    names = (name, "subject_to") if constraints else (name,)
    return piece.certified(*program.minimise(cost, piece.effort), goal.lift, names)


class _Moments:
    """The expectations of words as a program's variables, with a column to spare, and the rows that are made of them.

    Attributes:
        count: How many variables there are.
        gram: The matrix ⟨u†v⟩, flattened.
        probabilities: For each sample, the probability of each choice of all the answers.
        traces: The trace of each state that is sent.
        overlaps: ⟨ρ_x ρ_y⟩ for each pair of those states.
    """

    def __init__(self, game: Game, effort: float) -> None:
        players, samples = game.players, game.wiring.samples
        answers = [game.wiring.dim(player.wires) for player in players]
        counts = [(int(player.questions.max()) + 1, count - 1) for player, count in zip(players, answers, strict=True)]
        sent, dim = (0, 1) if game.message is None else (int(game.message.questions.max()) + 1, game.message.dim)
        most = int(_MOST_LETTERS * effort ** (1 / 3))
        require_at_most(sent + sum(map(math.prod, counts)), most, "questions and answers", ADVICE)
        states = [Letter(_SENDER, question) for question in range(sent)]
        letters = [Letter(party, *each) for party, shape in enumerate(counts) for each in np.ndindex(*shape)]
        self.level, words = _level([*states, *letters], effort)
        # A party's last answer is the identity less its others, so each probability is a sum of expectations.
        products: list[Word] = []
        for sample in range(samples):
            state = () if game.message is None else (states[game.message.questions[sample]],)
            options = [
                [(), *((Letter(party, int(player.questions[sample]), answer),) for answer in range(answers[party] - 1))]
                for party, player in enumerate(players)
            ]
            products += [sum(choice, ()) + state for choice in itertools.product(*options)]
        signs = kron([np.r_[np.eye(count)[1:], [[1] + [-1] * (count - 1)]][None] for count in answers])[0]
        pairs = [u[::-1] + v for u in words for v in words]
        self.gram, terms, traces, self.overlaps = _expectations(
            pairs, products, [(state,) for state in states], list(itertools.combinations(states, 2))
        )
        self.count, self.traces = terms.shape[1] - 2, dim * traces
        self.probabilities = dim * sparse.kron(sparse.eye_array(samples), signs, "csr") @ terms


def _expectations(*lists: Sequence[Word]) -> list[Any]:
    """For each list of words, the rows that pick their expectations from the variables. The last column is empty."""
    words = list(itertools.chain(*lists))
    columns: dict[Word, int] = {(): 0}
    moments = {row: moment for row, word in enumerate(words) if (moment := _moment(word)) is not None}
    picked = [columns.setdefault(moment, len(columns)) for moment in moments.values()]
    rows = sparse.csr_array((np.ones(len(picked)), (list(moments), picked)), (len(words), len(columns) + 1))
    return [rows[start:stop] for start, stop in itertools.pairwise(itertools.accumulate(map(len, lists), initial=0))]


def _level(letters: Sequence[Letter], effort: float) -> tuple[str, list[Word]]:
    """The highest level that an effort allows, or else the first, with its words."""
    level, words = "1", [(), *((letter,) for letter in letters)]
    mixed = [(a, b) for a, b in itertools.product(letters, repeat=2) if a.party > b.party]
    for name in ("1+AB", "2", "3")[: 3 if effort >= 2 else 2]:
        longer = mixed if name == "1+AB" else [(letter, *word) for letter in letters for word in words]
        if name == "2":
            longer = [word for word in longer if len(word) <= 2]
        found = list(dict.fromkeys(word for word in map(_reduced, [*words, *longer]) if word is not None))
        if len(found) > _MOST_WORDS * effort ** (1 / 3):
            break
        if len(found) > len(words):
            level, words = name, found
    return level, words


def _reduced(word: Word) -> Word | None:
    """A word in its shortest form, or None if it is zero. Parties commute with each other, but not with a message."""
    if all(letter.party != _SENDER for letter in word):
        word = tuple(sorted(word, key=lambda letter: letter.party))
    short = tuple(letter for letter, _ in itertools.groupby(word))
    return None if any(a[:2] == b[:2] for a, b in itertools.pairwise(short)) else short


def _moment(word: Word) -> Word | None:
    """The first of the words that have the same real expectation, or None if that is zero."""
    alike = [word]
    if word and _SENDER in (word[0].party, word[-1].party):  # That state absorbs Π, and the trace is then cyclic.
        start = 0 if word[0].party == _SENDER else -1
        if (closed := _reduced((*word[start:], *word[:start], word[start]))) is None:
            return None
        cycle = closed[:-1] or closed
        turns = [cycle[index:] + cycle[:index] for index, letter in enumerate(cycle) if letter.party == _SENDER]
        alike = [each for turn in turns for each in (turn, (turn[0], *turn[:0:-1]))]
    else:
        alike.append(word[::-1])
    forms = [_reduced(each) for each in alike]
    return None if None in forms else min(form for form in forms if form is not None)
