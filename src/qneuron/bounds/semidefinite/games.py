"""Lower bounds for games, in which parties answer questions, from the hierarchy of Navascués, Pironio and Acín (NPA).

Each answer to each question is a projector, and the expectations ⟨u†v⟩ of words in those form a positive matrix. That
holds in any dimension. If a party sends a state ρ_x within a subspace Π of dimension d, the states are letters too, and
⟨w⟩ stands for Tr(Πw) / d.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from qneuron.bounds.cuts import components, reached
from qneuron.bounds.kets import distinct_labels
from qneuron.bounds.piece import Piece, Proof
from qneuron.bounds.semidefinite.program import ADVICE, SemidefiniteProgram, repeated
from qneuron.bounds.wiring import Port
from qneuron.limits import require_at_most
from qneuron.quantum.linalg import Array

_MOST_WORDS = 45  # For any level but the first, at an effort of 1.
_MOST_LETTERS = 150
_MOST_INPUTS = 16
_SENDER = -1


class Letter(NamedTuple):
    """A party's projector on one answer to one question, or the state that the sender prepares for a question."""

    party: int
    question: int
    answer: int = 0


class Player(NamedTuple):
    """The outputs that a party gives, and the number of its question in each sample."""

    outputs: list[str]
    questions: Array


Word = tuple[Letter, ...]


def game(piece: Piece) -> Proof | None:
    """The best bound for parties that cannot signal, or for one that sends a message to the other."""
    wiring, graph = piece.wiring, piece.wiring.graph
    if piece.linear is None or graph.postselections or wiring.by_sample or not 0 < len(graph.inputs) <= _MOST_INPUTS:
        return None
    if not all(diagonal for term in piece.linear.terms for diagonal in term.reading.wires.values()):
        return None
    factors = [[graph.inputs[index] for index in span] for span in wiring.states.spans]

    def questions(chosen: Sequence[list[str]]) -> Array:
        return distinct_labels([wiring.states.factors[factors.index(each)] for each in chosen], wiring.samples)

    segments = wiring.segments()
    entries = {segment.start.wire: segment.start for segment in segments if isinstance(segment.start, Port)}
    pairs: list[tuple[object, object]] = [(wire, wire) for wire in graph.outputs]
    for index, wires in enumerate(factors):
        nodes = reached([segment[:2] for segment in segments], [entries[wire] for wire in wires if wire in entries])
        effects = {node.wire for node in nodes if isinstance(node, Port)}.union(wires)
        pairs += [(index, wire) for wire in graph.outputs if wire in effects]
    roots = components(pairs)
    players = [
        Player(
            [wire for wire in graph.outputs if roots[wire] == root],
            questions([wires for index, wires in enumerate(factors) if roots.get(index) == root]),
        )
        for root in dict.fromkeys(roots.values())
    ]
    if sum(player.questions.any() for player in players) > 1:
        return _prove(piece, players)
    factors_in_time = sorted(
        factors, key=lambda wires: min(entries[w].time if w in entries else math.inf for w in wires)
    )
    best = None
    for count in range(1, len(factors)):
        first, rest = factors_in_time[:count], factors_in_time[count:]
        states, asked = questions(first), questions(rest)
        dim = wiring.bottleneck([wire for wires in first for wire in wires], below=int(states.max()) + 1)
        if dim is not None and asked.any() and (best is None or states.max() / dim > best[1].max() / best[2]):
            best = [Player(list(graph.outputs), asked)], states, dim
    return None if best is None else _prove(piece, *best)


def _prove(piece: Piece, players: Sequence[Player], states: Array | None = None, dim: int = 1) -> Proof:
    """The bound at the highest level that fits. `states` numbers what is sent in each sample, in `dim` dimensions."""
    assert piece.linear is not None
    graph, weights = piece.wiring.graph, piece.task.samples.sample_weights
    answers = [graph.dim(player.outputs) for player in players]
    counts = [(int(player.questions.max()) + 1, count - 1) for player, count in zip(players, answers, strict=True)]
    sent = 0 if states is None else int(states.max()) + 1
    most = int(_MOST_LETTERS * piece.effort ** (1 / 3))
    require_at_most(sent + sum(map(math.prod, counts)), most, "questions and answers", ADVICE)
    piece.limits.require(piece.dim, entries=len(weights) * piece.dim**2)
    letters = [Letter(_SENDER, question) for question in range(sent)]
    letters += [Letter(party, *each) for party, shape in enumerate(counts) for each in np.ndindex(*shape)]
    level, words = _level(letters, piece.effort)
    moments: dict[Word, int] = {(): 0}

    def forms(rows: Sequence[Word]) -> list[tuple[int, int]]:
        """The row and the variable of each word whose expectation is not zero."""
        named = ((row, _moment(word)) for row, word in enumerate(rows))
        return [(row, moments.setdefault(word, len(moments))) for row, word in named if word is not None]

    # A party's last answer is the identity less its others, so each probability is a sum of expectations.
    products: list[Word] = []
    for sample in range(len(weights)):
        first = () if states is None else (Letter(_SENDER, int(states[sample])),)
        options = [
            [(), *((Letter(party, int(player.questions[sample]), answer),) for answer in range(answers[party] - 1))]
            for party, player in enumerate(players)
        ]
        products += [sum(choice, first) for choice in itertools.product(*options)]
    singles: list[Word] = [(letter,) for letter in letters[:sent]]
    lists = [[u[::-1] + v for u in words for v in words], products, singles]
    entries = [np.array(forms(each), int).reshape(-1, 2).T for each in lists]
    gram, expectations, traces = (
        sparse.csr_array((np.ones(each.shape[1]), tuple(each)), (len(rows), len(moments) + 1))
        for each, rows in zip(entries, lists, strict=True)
    )
    signs: Array = np.ones((1, 1))
    for count in answers:
        signs = np.kron(signs, np.r_[np.eye(count)[1:], [[1] + [-1] * (count - 1)]])
    probabilities = dim * sparse.kron(sparse.eye_array(len(weights)), signs, "csr") @ expectations
    wires = [piece.wires[graph.outputs.index(wire)] for player in players for wire in player.outputs]
    payoffs = np.einsum("sii->si", piece.dense(piece.linear.terms, wires).operators()).real
    payoffs = np.broadcast_to(payoffs, (len(weights), piece.dim))
    costs = sparse.block_diag(payoffs[:, None], "csr") @ probabilities

    families = [(np.ones(len(moments) - 1, bool), math.sqrt(len(moments)))]
    program = SemidefiniteProgram([*families, (np.array([piece.reduction.worst]), np.abs(payoffs).max())])
    program.require_positive({len(words): gram})
    program.require_nonnegative(probabilities)
    program.require_zero(dim * traces - repeated(program.one, sent))
    cost = sparse.csr_array(weights[None]) @ costs
    if piece.reduction.worst:
        cost = program.variables[-1]
        program.require_nonnegative((repeated(cost, len(weights)) - costs)[np.flatnonzero(weights)])
    name = f"NPA level {level}" if states is None else f"NPA level {level} with a message of dimension {dim}"
    return piece.certified(*program.minimise(cost, piece.effort), piece.linear.lift, (name,))


def _level(letters: Sequence[Letter], effort: float) -> tuple[str, list[Word]]:
    """The highest level that an effort allows, or else the first, with its words."""
    level, words = "1", [(), *((letter,) for letter in letters)]
    mixed = [(a, b) for a, b in itertools.product(letters, repeat=2) if a.party != b.party]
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
