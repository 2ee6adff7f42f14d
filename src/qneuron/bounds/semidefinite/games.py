"""Reading a network as a game, in which players answer questions and a referee scores their answers."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from qneuron.bounds.cuts import components, reached
from qneuron.bounds.kets import distinct_labels
from qneuron.bounds.sizes import SizeLimits
from qneuron.bounds.wiring import Port, Wiring, movable_first, touched
from qneuron.network.actions import Action, MeasureAction
from qneuron.quantum.linalg import Array, dagger, kron
from qneuron.quantum.states import States

_MOST_INPUTS = 16

Questions = dict[tuple[str, ...], Array]
"""For each set of inputs that is independent of the others, a number for its state in each sample."""


class Player(NamedTuple):
    """The wires that hold a party's answer, and the number of its question in each sample."""

    wires: list[str]
    questions: Array


class Message(NamedTuple):
    """A state in `dim` dimensions that is sent to the one player, and the sender's question in each sample."""

    questions: Array
    dim: int


class Game(NamedTuple):
    """Players who cannot signal to each other, or one player who gets a message, and a referee."""

    wiring: Wiring
    players: list[Player]
    message: Message | None
    referee: list[Action]
    """The fixed classical actions at the end."""
    known: dict[str, Array]
    """The inputs that reach the referee unchanged, each with its value in every sample."""

    def payoffs(self, observables: Array, limits: SizeLimits) -> Array | None:
        """The least value (observable, sample, answers) of observables (observable, sample, d, d) on the outputs.

        It is None if the first is not decided by one measurement of each player's for each question.
        """
        operators = self._on_answers(observables, limits)
        if not _is_diagonal(operators[0]):
            rng = np.random.default_rng(0)
            dims = [self.wiring.dim(player.wires) for player in self.players]
            basis = kron([_eigenbases(operators[0], dims, n, each, rng) for n, each in enumerate(self.players)])
            operators = dagger(basis) @ operators @ basis
        if not _is_diagonal(operators[0]):
            return None
        # By Gershgorin's theorem, a matrix is above its diagonal less the sizes of the other entries in each row.
        diagonal = np.einsum("osii->osi", operators).real
        return diagonal - (np.abs(operators).sum(-1) - np.abs(diagonal))

    def _on_answers(self, observables: Array, limits: SizeLimits) -> Array:
        """The observables as they are before the referee acts."""
        graph, samples = self.wiring.graph, self.wiring.samples
        answers = [wire for player in self.players for wire in player.wires]
        dim, read = graph.dim(answers), observables.shape[-1]
        limits.require(dim, entries=samples * dim**2 * (read**2 if self.referee or self.known else 1))
        observables = np.broadcast_to(observables, (len(observables), samples, read, read))
        if not self.referee and not self.known:
            order = [graph.outputs.index(wire) for wire in answers]
            axes = [0, *(1 + index for index in order), *(1 + len(order) + index for index in order)]
            dims = graph.dims_of(graph.outputs)
            return observables.reshape(-1, *dims, *dims).transpose(axes).reshape(observables.shape)
        pair = np.broadcast_to(np.eye(dim).ravel(), (samples, dim**2))
        values = [np.eye(graph.dims[wire])[digits] for wire, digits in self.known.items()]
        stretch = graph.stretch(self.referee, ["twin", *answers, *self.known], ["twin", *graph.outputs], {"twin": dim})
        choi = self.wiring.run(stretch, States(stretch.dims_of(stretch.inputs), [pair, *values]))
        return np.einsum("siajb,osba->osji", choi.reshape(samples, dim, read, dim, read), observables)


def game_of(wiring: Wiring) -> Game | None:
    """Who plays, if the network is a game."""
    graph = wiring.graph
    if graph.postselections or wiring.by_sample or not 0 < len(graph.inputs) <= _MOST_INPUTS:
        return None
    referee, moves = movable_first(graph.actions[::-1], lambda each: each.is_classical or _only_measures(each))
    referee, moves = referee[::-1], moves[::-1]
    questions = _questions(wiring)
    changed = {wire for action in moves if not _only_measures(action) for wire in action.wires}
    live = {*graph.inputs, *touched(moves)}
    seen = [wire for wire in dict.fromkeys([*graph.outputs, *touched(referee)]) if wire in live or not referee]
    known = {wire: questions[wire,] for wire in seen if wire in graph.classical_inputs and wire not in changed}
    play = wiring.part(moves, [wire for wire in seen if wire not in known])
    if not play.graph.outputs:
        return None
    players = _players(play, questions)
    if sum(player.questions.any() for player in players) > 1:
        return Game(wiring, players, None, referee, known)
    found = _receiver(play, questions)
    return None if found is None else Game(wiring, [found[0]], found[1], referee, known)


def _only_measures(action: Action) -> bool:
    return isinstance(action, MeasureAction) and not action.postselects


def _questions(wiring: Wiring) -> Questions:
    """A wire in basis states is numbered by its value."""
    graph, questions = wiring.graph, Questions()
    for span, factor in zip(wiring.states.spans, wiring.states.factors, strict=True):
        wires = tuple(graph.inputs[index] for index in span)
        if wires[0] in graph.classical_inputs:
            digits = np.unravel_index(np.abs(factor).argmax(1), graph.dims_of(wires))
            questions |= {(wire,): values for wire, values in zip(wires, digits, strict=True)}
        else:
            questions[wires] = distinct_labels([factor], wiring.samples)
    return questions


def _players(wiring: Wiring, questions: Questions) -> list[Player]:
    """The smallest groups of outputs of which no two can learn the same question. Any may share a fixed state."""
    outputs, arcs = wiring.graph.outputs, [segment[:2] for segment in wiring.segments()]
    pairs: list[tuple[Hashable, Hashable]] = [(wire, wire) for wire in outputs]
    for wires, labels in questions.items():
        if (labels != labels[0]).any():
            entries = [start for start, _ in arcs if isinstance(start, Port) and start.wire in wires]
            effects = {node.wire for node in reached(arcs, entries) if isinstance(node, Port)}.union(wires)
            pairs += [(wires, wire) for wire in outputs if wire in effects]
    roots = components(pairs)
    return [
        Player(
            [wire for wire in outputs if roots[wire] == root],
            distinct_labels(
                [labels for wires, labels in questions.items() if roots.get(wires) == root], wiring.samples
            ),
        )
        for root in dict.fromkeys(roots.values())
    ]


def _receiver(wiring: Wiring, questions: Questions) -> tuple[Player, Message] | None:
    """A player who learns the earliest inputs only from a message, with the most states for its dimension."""

    def first_use(wires: Sequence[str]) -> float:
        actions = enumerate(wiring.graph.actions)
        return next(
            (time for time, each in actions if {*wires} & {*each.touched} and not _only_measures(each)), math.inf
        )

    order, found = sorted(questions, key=first_use), []
    for count in range(1, len(order)):
        parts = order[:count], order[count:]
        sent, asked = (distinct_labels([questions[wires] for wires in part], wiring.samples) for part in parts)
        dim = wiring.bottleneck([wire for wires in parts[0] for wire in wires], below=int(sent.max()) + 1)
        if dim is not None and asked.any():
            found.append((Player(list(wiring.graph.outputs), asked), Message(sent, dim)))
    return max(found, key=lambda pair: pair[1].questions.max() / pair[1].dim, default=None)


def _is_diagonal(matrices: Array) -> bool:
    return bool(np.abs(matrices * (1 - np.eye(matrices.shape[-1]))).max() < 1e-9)


def _eigenbases(operators: Array, dims: Sequence[int], index: int, player: Player, rng: np.random.Generator) -> Array:
    """For each sample, the basis in which a player's answer to that question is read, if there is one.

    It is the eigenbasis of a random combination of the blocks that act on that player's wires.
    """
    before, dim = math.prod(dims[:index]), dims[index]
    blocks = operators.reshape(len(operators), before, dim, -1, before, dim, operators.shape[-1] // before // dim)
    shape = blocks.shape[:2] + blocks.shape[3:5] + blocks.shape[6:]
    mixed = np.einsum("saibcjd,sabcd->sij", blocks, rng.standard_normal(shape) + 1j * rng.standard_normal(shape))
    sums = np.zeros((player.questions.max() + 1, dim, dim), complex)
    np.add.at(sums, player.questions, mixed + dagger(mixed))
    return np.linalg.eigh(sums)[1][player.questions]
