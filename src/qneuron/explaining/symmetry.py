"""The changes of basis that a task cannot tell: those that keep its data, its given states and its noise."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from qneuron.explaining.section import WIDEST, Leg, Picture
from qneuron.explaining.timeline import Timeline
from qneuron.network.actions import ChannelAction, PrepareAction
from qneuron.quantum.linalg import Array, projectors
from qneuron.quantum.paulis import pauli

Word = Mapping[Leg, str]
"""A Pauli string, by the letter on each leg."""

_GIVEN_SIDE = 64  # A given state that is larger is taken to have no symmetry.
_GIVEN_SAMPLES = 4096
_PIVOT = 0.05  # Of rows that start as unit vectors. A smaller entry may be noise.
_STILL = np.zeros((1, 0, 0))
"""The stack of a picture whose legs keep their bases, as those of any picture on qudits do."""


def generators(line: Timeline, pictures: Sequence[Picture]) -> list[Array]:
    """For each picture, Hermitian matrices (g, d, d) that generate the changes of basis, which act on all at once."""
    givens = [_data(line), *_states_and_noise(line)]
    still = {leg for each in [*pictures, *givens] if each.stack.shape[-1] != 2 ** len(each.legs) for leg in each.legs}
    legs = dict.fromkeys(leg for each in [*pictures, *givens] for leg in each.legs if leg not in still)
    words: list[Word] = [{leg: letter} for leg in legs for letter in "XYZ"]
    mixes, joint = _keeping(givens, words), list(_unseen_by_noise(line, pictures, set(legs)))
    stacks = [
        np.concatenate([np.tensordot(mixes, _matrices(words, picture), 1), _matrices(joint, picture)])
        for picture in pictures
    ]
    acts = sum(np.abs(stack).sum((1, 2)) for stack in stacks) > 1e-9
    return [stack[acts] for stack in stacks]


def _keeping(givens: Sequence[Picture], words: Sequence[Word]) -> Array:
    """A basis of the sums of words that commute with every given operator, as rows of coefficients."""
    gram = np.zeros((len(words), len(words)))
    for given in givens:
        if places := [place for place, word in enumerate(words) if not word.keys().isdisjoint(given.legs)]:
            matrices = _matrices([words[place] for place in places], given)
            moves = (matrices @ given.stack - given.stack @ matrices).reshape(len(places), -1)
            gram[np.ix_(places, places)] += (moves.conj() @ moves.T).real
    values, vectors = np.linalg.eigh(gram)
    return echelon(vectors[:, values < 1e-12].T)


def _data(line: Timeline) -> Picture:
    """The mean of input ⊗ target, which is all that a linear cost knows of the data."""
    samples, targets = line.task.samples, line.targets
    ends = [(wire, 0) for wire in line.network.inputs] + [(wire, line.end) for wire in line.network.outputs]
    legs, side = tuple(line.leg(*end) for end in ends), line.side(wire for wire, _ in ends)
    if targets is None or side > _GIVEN_SIDE or len(samples) > _GIVEN_SAMPLES:
        return Picture(legs, _STILL)
    each = np.broadcast_to(targets.rho, (len(samples), *targets.rho.shape[1:]))
    return Picture(
        legs, np.einsum("s,sab,scd->acbd", samples.sample_weights, samples.inputs.rho, each).reshape(1, side, side)
    )


def _states_and_noise(line: Timeline) -> Iterator[Picture]:
    """Each prepared state, and each channel's Choi matrix. Noise on a fresh wire makes a state, which is held still."""
    for time, step in enumerate(line.steps):
        for action in step.op.actions(line.network.wires) if step.kind in ("prepare", "noise") else ():
            legs, side = tuple(line.leg(wire, time + 1) for wire in action.wires), line.side(action.wires)
            fresh = any(line.is_fresh(wire, time) for wire in action.wires)
            if isinstance(action, PrepareAction) and side <= _GIVEN_SIDE:
                yield Picture(legs, action.state.rho)
            elif isinstance(action, ChannelAction) and side**2 <= _GIVEN_SIDE and not fresh:
                kets = action.kraus.swapaxes(1, 2).reshape(-1, side**2)
                yield Picture(legs * 2, projectors(kets).sum(0, keepdims=True), mirrored=len(legs))
            else:
                yield Picture(legs, _STILL)


def _unseen_by_noise(line: Timeline, pictures: Sequence[Picture], free: set[Leg]) -> Iterator[Word]:
    """Products of Paulis that commute with the noise on a code's wires, and so can pass from encoder to decoder."""
    unseen: dict[Leg, set[str]] = {}
    for time, step in enumerate(line.steps):
        for action in step.op.actions(line.network.wires) if step.kind == "noise" else ():
            assert isinstance(action, ChannelAction)
            for leg in (line.leg(wire, time) for wire in action.wires):
                unseen[leg] = unseen.get(leg, set("XYZ")) & _commuting(action.kraus)
    encoded = (leg for leg in unseen if leg.since >= 0 and line.steps[leg.since].kind == "gate")
    legs = [leg for leg in encoded if unseen[leg] and leg in free and leg != line.leg(leg.wire, line.end)]
    whole = all(set(legs) <= set(picture.legs) or set(legs).isdisjoint(picture.legs) for picture in pictures)
    for size in range(2, len(legs) + 1) if whole and 2 ** len(legs) <= WIDEST else ():
        for chosen in itertools.combinations(legs, size):
            yield {leg: min(unseen[leg]) for leg in chosen}


def _commuting(kraus: Array) -> set[str]:
    letters = "XYZ" if kraus.shape[-1] == 2 else ""
    return {letter for letter in letters if np.allclose(pauli(letter) @ kraus, kraus @ pauli(letter))}


def _matrices(words: Sequence[Word], picture: Picture) -> Array:
    """Each word on a picture. A leg may be there twice, and the inputs of a Choi matrix turn the mirrored way."""
    matrices = np.zeros((len(words), *picture.stack.shape[1:]), complex)
    for matrix, word in zip(matrices, words, strict=True):
        places = [[place for place, leg in enumerate(picture.legs) if leg == wanted] for wanted in word]
        for chosen in itertools.product(*places):
            term = pauli("".join(word[leg] if place in chosen else "I" for place, leg in enumerate(picture.legs)))
            matrix += -term.T if chosen[0] < picture.mirrored else term
    return matrices


def echelon(rows: Array) -> Array:
    """The same span with rows as sparse as elimination makes them, each scaled so that its first entry is 1."""
    rows = rows.copy()
    done = 0
    for column in range(rows.shape[1]):
        if done < len(rows) and np.abs(rows[done:, column]).max() > _PIVOT:
            pivot = done + int(np.abs(rows[done:, column]).argmax())
            rows[[done, pivot]] = rows[[pivot, done]]
            row = rows[done] / rows[done, column]
            rows -= np.outer(rows[:, column], row)
            rows[done], done = row, done + 1
    return rows
