"""The gauge group: changes of basis that trained gates can absorb, and that keep the data, the states and the noise."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from qneuron.explaining.section import WIDEST, Leg, LegOperators
from qneuron.explaining.timeline import CHANGES_BASIS, Timeline
from qneuron.explaining.words import EXACT
from qneuron.network.actions import ChannelAction, PrepareAction
from qneuron.quantum.linalg import Array, projectors
from qneuron.quantum.paulis import pauli

PauliOnLegs = Mapping[Leg, str]
"""A Pauli string, by the letter on each leg."""

_WIDEST_GIVEN = 64  # A given state that is larger is taken to have no symmetry.
_GIVEN_SAMPLES = 4096
_MOST_LEGS = 128
_PIVOT = 0.05  # Of rows that start as unit vectors. A smaller entry may be noise.
_NO_SYMMETRY = np.zeros((1, 0, 0))
"""The stack of operators whose legs keep their bases, as those of any operators on qudits do."""


def generators(line: Timeline, shown: Sequence[LegOperators]) -> list[Array]:
    """For each stack, Hermitian matrices (g, d, d) that generate the changes of basis, which act on all at once."""
    givens = [_data(line), *_states_and_noise(line)]
    held = {leg for each in [*shown, *givens] if each.stack.shape[-1] != 2 ** len(each.legs) for leg in each.legs}
    legs = [leg for leg in _linked(shown, givens, held) if not is_fixed(line, leg)][:_MOST_LEGS]
    strings: list[PauliOnLegs] = [{leg: letter} for leg in legs for letter in "XYZ"]
    mixes, joint = _commutant(givens, strings), list(_unseen_by_noise(line, shown, set(legs)))
    stacks = [
        np.concatenate([np.tensordot(mixes, _matrices(strings, each), 1), _matrices(joint, each)]) for each in shown
    ]
    acts = sum(np.abs(stack).sum((1, 2)) for stack in stacks) > 1e-9
    return [stack[acts] for stack in stacks]


def _linked(shown: Sequence[LegOperators], givens: Sequence[LegOperators], held: Collection[Leg]) -> list[Leg]:
    """The legs that are shown, and then those that a chain of given operators ties to them."""
    ties: dict[Leg, list[LegOperators]] = {}
    for given in givens:
        for leg in given.legs:
            ties.setdefault(leg, []).append(given)
    legs = list(dict.fromkeys(leg for each in shown for leg in each.legs if leg not in held))
    for leg in legs:
        for given in ties.pop(leg, ()) if len(legs) < _MOST_LEGS else ():
            legs += [other for other in dict.fromkeys(given.legs) if other not in held and other not in legs]
    return legs


def is_fixed(line: Timeline, leg: Leg) -> bool:
    """Whether the user has fixed a leg's basis: by a gate of their own at either end, or by measuring it as it is."""
    if leg.since >= 0 and (first := line.steps[leg.since]).kind in ("gate", "filter") and not first.trained:
        return True
    meets_trained = False
    for step in (line.steps[time] for time in line.later(leg.wire, leg.since + 1)):
        if step.kind in ("gate", "filter") and not step.trained:
            return True
        if step.kind in CHANGES_BASIS and leg.wire in step.changes:
            return step.kind in ("measure", "postselect") and not meets_trained
        meets_trained |= step.trained
    return False


def _commutant(givens: Sequence[LegOperators], strings: Sequence[PauliOnLegs]) -> Array:
    """A basis of the sums of strings that commute with every given operator, as rows of coefficients."""
    gram, indices_of = np.zeros((len(strings), len(strings))), dict[Leg, list[int]]()
    for index, (leg,) in enumerate(strings):
        indices_of.setdefault(leg, []).append(index)
    for given in givens:
        if indices := [index for leg in dict.fromkeys(given.legs) for index in indices_of.get(leg, ())]:
            matrices = _matrices([strings[index] for index in indices], given)
            for space in _eigenspaces(given.stack[0]):
                moves = (matrices @ space - space @ matrices).reshape(len(indices), -1)
                gram[np.ix_(indices, indices)] += (moves.conj() @ moves.T).real
    values, vectors = np.linalg.eigh(gram)
    return echelon(vectors[:, values < 1e-11].T)


def _eigenspaces(operator: Array) -> Iterator[Array]:
    """The projectors onto an operator's eigenspaces, in which weak noise breaks a symmetry as clearly as strong."""
    values, vectors = np.linalg.eigh(operator)
    for group in np.split(vectors, np.flatnonzero(np.diff(values) > EXACT.probability) + 1, axis=1)[1:]:
        yield group @ group.conj().T


def _data(line: Timeline) -> LegOperators:
    """The mean of input ⊗ target, which is all that a linear cost knows of the data."""
    samples, targets = line.task.samples, line.targets
    ends = [(wire, 0) for wire in line.network.inputs] + [(wire, line.end) for wire in line.network.outputs]
    legs, dim = tuple(line.leg(*end) for end in ends), line.dim(wire for wire, _ in ends)
    if targets is None or dim > _WIDEST_GIVEN or len(samples) > _GIVEN_SAMPLES:
        return LegOperators(legs, _NO_SYMMETRY)
    each = np.broadcast_to(targets.rho, (len(samples), *targets.rho.shape[1:]))
    mean = np.einsum("s,sab,scd->acbd", samples.sample_weights, samples.inputs.rho, each)
    return LegOperators(legs, mean.reshape(1, dim, dim))


def _states_and_noise(line: Timeline) -> Iterator[LegOperators]:
    """Each prepared state, and each channel's Choi matrix. Noise on a fresh wire makes a state, whose basis is kept."""
    for time, step in enumerate(line.steps):
        if step.kind not in ("prepare", "noise"):
            continue
        action, dim = step.action, line.dim(step.changes)
        legs = tuple(line.leg(wire, time + 1) for wire in step.changes)
        fresh = any(line.is_fresh(wire, time) for wire in step.changes)
        if isinstance(action, PrepareAction) and dim <= _WIDEST_GIVEN:
            yield LegOperators(legs, action.state.rho)
        elif isinstance(action, ChannelAction) and dim**2 <= _WIDEST_GIVEN and not fresh:
            kets = action.kraus.swapaxes(1, 2).reshape(-1, dim**2)
            yield LegOperators(legs * 2, projectors(kets).sum(0, keepdims=True), mirrored=len(legs))
        else:
            yield LegOperators(legs, _NO_SYMMETRY)


def _unseen_by_noise(line: Timeline, shown: Sequence[LegOperators], free: set[Leg]) -> Iterator[PauliOnLegs]:
    """Products of Paulis that commute with the noise on a code's wires, and so can pass from encoder to decoder."""
    unseen: dict[Leg, set[str]] = {}
    for time, step in enumerate(line.steps):
        if isinstance(step.action, ChannelAction):
            for leg in free.intersection(line.leg(wire, time) for wire in step.changes):
                unseen[leg] = unseen.get(leg, set("XYZ")) & _commuting(step.action.kraus)
    encoded = (leg for leg in unseen if leg.since >= 0 and line.steps[leg.since].kind == "gate")
    legs = [leg for leg in encoded if unseen[leg] and leg != line.leg(leg.wire, line.end)]
    whole = all(set(legs) <= set(each.legs) or set(legs).isdisjoint(each.legs) for each in shown)
    for size in range(2, len(legs) + 1) if whole and 2 ** len(legs) <= WIDEST else ():
        for chosen in itertools.combinations(legs, size):
            yield {leg: min(unseen[leg]) for leg in chosen}


def _commuting(kraus: Array) -> set[str]:
    letters = "XYZ" if kraus.shape[-1] == 2 else ""
    return {each for each in letters if np.abs(pauli(each) @ kraus - kraus @ pauli(each)).max() < EXACT.amplitude}


def _matrices(strings: Sequence[PauliOnLegs], on: LegOperators) -> Array:
    """Each string on some legs. A leg may be there twice, and the inputs of a Choi matrix transform as −Gᵀ."""
    matrices = np.zeros((len(strings), *on.stack.shape[1:]), complex)
    for matrix, string in zip(matrices, strings, strict=True):
        indices = [[index for index, leg in enumerate(on.legs) if leg == wanted] for wanted in string]
        for chosen in itertools.product(*indices):
            term = pauli("".join(string[leg] if index in chosen else "I" for index, leg in enumerate(on.legs)))
            matrix += -term.T if chosen[0] < on.mirrored else term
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
