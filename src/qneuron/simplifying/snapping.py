"""Gauge fixing: each single-qubit gate becomes the identity, a named gate or a round angle if the rest can make up."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from qneuron.engine.weights import WeightSpace
from qneuron.errors import QneuronError
from qneuron.network.rus import RUS
from qneuron.quantum.linalg import Array
from qneuron.simplifying import single_qubit
from qneuron.simplifying.ansatz import Ansatz, pick
from qneuron.simplifying.blocks import TrainableBlock
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.single_qubit import random_angles, to_matrices
from qneuron.simplifying.structure import WIDEST
from qneuron.simplifying.trainer import Trainer

SiteIndex = tuple[str, int]
"""A block's name and the index of one of its ansatz's sites."""
Pattern = tuple[float | None, float | None, float | None]
"""Euler angles, with None for one that stays free."""

_PI = math.pi
_IDENTITY: list[Pattern] = [(0, 0, 0)]
_NAMED: list[Pattern] = [(_PI, _PI / 2, 0), (_PI, _PI, 0), (_PI, 0, 0)]  # H, X and Z.
_ROTATIONS: list[Pattern] = [(0, None, 0), (None, 0, 0), (_PI / 2, None, -_PI / 2)]  # About Y, Z and X.
_SMALL = 30  # Sites up to which a random start is likely to reach the cost again.
_NOT_CLIFFORD = 3  # A Clifford circuit is worth so many more gates.
_RESIDUE = 1e-6
_GAIN = 0.005  # Less than this only turns a CNOT round.
_PATIENCE = 18  # Passes in a row that gain nothing.
_PERSISTENCE, _LEAST_WORK = 3, 0.05  # They also end after so many times the work up to the last gain, or this of all.
_REWIRINGS = _REAL_STARTS = 8


def snapped(trainer: Trainer, candidate: Candidate, rng: np.random.Generator) -> Iterator[Candidate]:
    """Candidates with ever fewer single-qubit gates: on the same entangling gates, and then on others as cheap."""
    for best in _passes(trainer, candidate, _PATIENCE, rng):
        yield best
    wide = [each.block for each in candidate.ansatzes.values() if len(each.block.targets) > 2 and each.entanglers]
    failures = 0
    while wide and _is_small(candidate) and failures < _REWIRINGS and trainer.budget.left and _price(best) > 0.5:
        failures += 1
        other = trainer.first(_rewired(best.released(), pick(wide, rng), rng))
        for trial in _passes(trainer, other, _PATIENCE // 6, rng) if other else ():
            if _price(trial) < _price(best) - 0.5:
                best, failures = trial, 0
                yield best


def without_residues(candidate: Candidate) -> Candidate:
    """The candidate with every angle fixed, and those that training left just off a multiple of π/4 made exact."""
    for ansatz in candidate.ansatzes.values():
        nearest = np.round(ansatz.angles / (_PI / 4)) * (_PI / 4)
        angles = np.where(np.abs(ansatz.angles - nearest) < _RESIDUE, nearest, ansatz.angles)
        candidate = candidate.using(replace(ansatz, angles=angles).with_free(False))
    return candidate


def _rewired(candidate: Candidate, block: TrainableBlock, rng: np.random.Generator) -> Iterator[Candidate]:
    """The candidate with a block's entangling gates moved to other wires."""
    entanglers = candidate.ansatzes[block.name].entanglers
    for attempt in range(8 * len(entanglers)):
        kinds = entanglers if attempt % 2 else [entanglers[number] for number in rng.permutation(len(entanglers))]
        alike = ([new for new in block.entanglers(len(old)) if block.price(new) == block.price(old)] for old in kinds)
        ansatz = Ansatz.random(block, [pick(choices, rng) for choices in alike], rng)
        yield from (start.released() for start in _starts(candidate.using(ansatz).only(block.name), 1, rng))


def _passes(trainer: Trainer, candidate: Candidate, patience: int, rng: np.random.Generator) -> Iterator[Candidate]:
    """Each pass frees some sites of the best candidate so far, and fixes them in a new order."""
    narrow = {name: ansatz for name, ansatz in candidate.ansatzes.items() if ansatz.block.width <= WIDEST}
    indices = [(name, site) for name, ansatz in narrow.items() for site in range(len(ansatz.sites))]
    budget, began = trainer.budget, trainer.budget.spent
    with budget.part(0.7):
        best = min(_one_pass(trainer, candidate, indices, math.inf, rng), candidate, key=_price)
    yield best
    failures, lowest, gained = 0, _price(best), budget.spent
    while failures < min(patience, 2 * len(indices)) and budget.left and lowest:
        if budget.spent - gained > max(_PERSISTENCE * (gained - began), _LEAST_WORK * budget.whole):
            break
        shuffled = [indices[number] for number in rng.permutation(len(indices))]
        order, whole = pick([indices, indices[::-1], shuffled, shuffled], rng), rng.random() < 0.5
        loose = [index for index in order if whole or rng.random() < 0.5 or _angles(best, index).any()]
        start = _freed(best, loose)
        if whole and _is_small(candidate) and rng.random() < 0.5:
            start = _real(trainer, start, rng)
        trial = _one_pass(trainer, start, loose, lowest, rng)
        price = _price(trial)
        failures, gained = (0, budget.spent) if price < lowest - _GAIN else (failures + 1, gained)
        if price < lowest + single_qubit.EXACT:
            best, lowest = trial, price
            yield best


def _price(candidate: Candidate) -> float:
    """What a candidate's single-qubit gates count for. Ties go to CNOTs, and to those whose last wire is the target."""
    total, clifford = 0.0, True
    for ansatz in candidate.ansatzes.values():
        gates = [gate for matrix in to_matrices(ansatz.angles) for gate in single_qubit.decompose(matrix)]
        upward = sum(target != qubits[-1] for qubits, target in zip(ansatz.entanglers, ansatz.targets, strict=True))
        total += ansatz.block.uses * single_qubit.price(gates) + 0.01 * ansatz.targets.count(None) + 0.001 * upward
        clifford &= all(gate.is_clifford for gate in gates)
    return total if clifford else total + _NOT_CLIFFORD


def _one_pass(
    trainer: Trainer, candidate: Candidate, indices: list[SiteIndex], rival: float, rng: np.random.Generator
) -> Candidate:
    """One pass. It is given up once more sites are left than `rival` would pay for."""
    restarts = 2 if _is_small(candidate) else 0
    for choices, fraction, again in (_IDENTITY, 0.4, restarts), (_NAMED, 0.25, restarts // 2), (_ROTATIONS, 0.3, 0):
        left: list[SiteIndex] = []
        with trainer.budget.part(fraction):
            for index in indices:
                trials = (trial for pattern in choices for trial in _fixings(candidate, index, pattern, rng))
                found = trainer.first(itertools.chain.from_iterable(_starts(trial, again, rng) for trial in trials))
                candidate, left = found or candidate, left if found else [*left, index]
                if len(left) > rival:
                    return candidate
        indices = left
    return _rounded(trainer, candidate)


def _fixings(candidate: Candidate, index: SiteIndex, pattern: Pattern, rng: np.random.Generator) -> Iterator[Candidate]:
    """The candidate with a site fixed, for each choice of targets that the entangling gates beside it allow."""
    name, number = index
    ansatzes = [candidate.ansatzes[name]]
    site = ansatzes[0].sites[number]
    for entangler in (site.after, site.before):
        ansatzes = [each for ansatz in ansatzes for each in _retargeted(ansatz, entangler, site.qubit)]
    for which in rng.permutation(len(ansatzes)):
        ansatz = ansatzes[which]
        angles, free = ansatz.angles.copy(), ansatz.free.copy()
        free[number] = [angle is None for angle in pattern]
        angles[number] = _nearest(pattern, to_matrices(angles[number]))
        yield candidate.using(replace(ansatz, angles=angles, free=free))


def _retargeted(ansatz: Ansatz, entangler: int | None, qubit: int) -> list[Ansatz]:
    """The ansatz, and the one in which this wire swaps control and target, if no fixed site would change."""
    if entangler is None:
        return [ansatz]
    target = ansatz.targets[entangler]
    beside = [
        number
        for number, site in enumerate(ansatz.sites)
        if entangler in (site.after, site.before) and site.qubit in (qubit, target)
    ]
    if not ansatz.free[beside].all():
        return [ansatz]
    return [ansatz, ansatz.with_target(entangler, None if target == qubit else qubit)]


def _nearest(pattern: Pattern, matrix: Array) -> Array:
    """The angles that fit the pattern and are nearest to a matrix."""
    grid = np.linspace(-_PI, _PI, 64 if None in pattern else 1)
    options = np.stack([grid if angle is None else np.full(len(grid), angle) for angle in pattern], axis=1)
    return options[np.abs(to_matrices(options).reshape(-1, 4) @ matrix.conj().ravel()).argmax()]


def _starts(candidate: Candidate, restarts: int, rng: np.random.Generator) -> Iterator[Candidate]:
    """The candidate, and then the same pattern with all else at random."""
    yield candidate
    for _ in range(restarts):
        for ansatz in candidate.ansatzes.values():
            angles = np.where(ansatz.free, random_angles(len(ansatz.angles), rng), ansatz.angles)
            candidate = candidate.using(replace(ansatz, angles=angles))
        yield candidate


def _real(trainer: Trainer, candidate: Candidate, rng: np.random.Generator) -> Candidate:
    """The candidate with real single-qubit gates, which are one rotation each, if those will do."""
    real = candidate
    for ansatz in candidate.ansatzes.values():
        free = np.broadcast_to([False, True, False], ansatz.free.shape)
        real = real.using(replace(ansatz, angles=ansatz.angles * free, free=free))
    return (trainer.first(_starts(real, _REAL_STARTS, rng)) or candidate).released()


def _is_small(candidate: Candidate) -> bool:
    return sum(len(ansatz.sites) for ansatz in candidate.ansatzes.values()) <= _SMALL


def _freed(candidate: Candidate, indices: Iterable[SiteIndex]) -> Candidate:
    frees = {name: ansatz.free.copy() for name, ansatz in candidate.ansatzes.items()}
    for name, number in indices:
        frees[name][number] = True
    return replace(
        candidate, ansatzes={name: replace(part, free=frees[name]) for name, part in candidate.ansatzes.items()}
    )


def _angles(candidate: Candidate, index: SiteIndex) -> Array:
    return candidate.ansatzes[index[0]].angles[index[1]]


def _rounded(trainer: Trainer, candidate: Candidate) -> Candidate:
    """Each angle in turn goes to zero if the cost allows; then to a multiple of π/2; then of π/4."""
    for unit, fraction in (2 * math.pi, 0.5), (math.pi / 2, 0.6), (math.pi / 4, 0.8):
        with trainer.budget.part(fraction):
            for name in _bounded(candidate):
                candidate = trainer.first(_whole_neuron(candidate, name, min(unit, math.pi) / 2)) or candidate
            for index in _free_angles(candidate) if trainer.budget.left else ():
                candidate = trainer.first(_roundings(candidate, index, unit)) or candidate
    return candidate


def _free_angles(candidate: Candidate) -> list[int]:
    """Their indices among the parameters. Of three Euler angles the middle one is first, as it decides the others."""
    indices, size = np.flatnonzero(candidate.trainable), len(candidate.point)
    euler = sorted(indices[indices >= size] - size, key=lambda index: (index // 3, index % 3 != 1))
    return [*indices[(indices >= 2 * candidate.space.entries) & (indices < size)], *(size + index for index in euler)]


def _roundings(candidate: Candidate, index: int, unit: float) -> Iterator[Candidate]:
    """An angle at the nearest multiple of a unit, and at the one on its other side if that is another gate."""
    units = candidate.parameters[index] / unit
    multiples = sorted((math.floor(units), math.floor(units) + 1), key=lambda multiple: abs(multiple - units))
    for multiple in multiples[: 1 + (unit == math.pi / 2)]:
        parameters, trainable = candidate.parameters, candidate.trainable
        parameters[index], trainable[index] = multiple * unit if unit < math.pi else 0, False
        yield candidate.at(parameters, trainable)


def _bounded(candidate: Candidate) -> list[str]:
    """The bounded neurons that are still free. Their weights lie on a sphere, so are fixed all at once."""
    names = (
        str(op.name)
        for op in candidate.task.network.ops
        if isinstance(op, RUS) and op.angles == "bounded" and not op.fixed
    )
    return [name for name in dict.fromkeys(names) if candidate.free[candidate.space.span(name)].any()]


def _whole_neuron(candidate: Candidate, name: str, unit: float) -> Iterator[Candidate]:
    values = candidate.space.unpack(candidate.point)
    values[name] = np.round(values[name] / unit) * unit
    network = candidate.task.network.with_values(values)
    try:
        network[name].replace()
    except QneuronError:  # Its angle would leave [0, π/2].
        return
    free = candidate.free.copy()
    free[candidate.space.span(name)] = False
    yield replace(candidate, point=WeightSpace(network.graph).given(candidate.point), free=free)
