"""The search for the cheapest entangling gates that let each block do its job, with all else retrained around it."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from qneuron.errors import counted
from qneuron.network.op import Op
from qneuron.network.unitaries import Gate, Switch, Unitary
from qneuron.quantum.linalg import Array, polar
from qneuron.simplifying import matrix_search
from qneuron.simplifying.ansatz import Ansatz, random_entanglers
from qneuron.simplifying.blocks import Coupling, Entangler, TrainableBlock, is_piece, owner
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.exact import exact_ansatz, exact_cnots
from qneuron.simplifying.matrix_search import MatrixSearch
from qneuron.simplifying.trainer import Trainer

WIDEST = 6
"""The most qubits in a block whose ansatz is trained."""
_WIDEST_CLIFFORD = 4
_FITTED_FROM = 3  # The width from which a rigid block is worth a search of its own.
_TOFFOLI_STARTS = 6
_LONGEST = 100
_FEW, _STARTS = 64, 3  # Up to so many lists of entangling gates are all tried, each from so many starts.
_TRIES = 12  # For each length, where there are more.
_PATIENCE = 250  # Failures in a row that end the shrinking.
_CHAIN = 25  # Failures after which the nearest miss is given up for a new one.
_LESS = 0.01  # Less than any difference of prices.
_WIELDY = 60  # CNOTs past which an exact decomposition is too long to train.


def with_simpler_ops(trainer: Trainer, candidate: Candidate) -> Iterator[Candidate]:
    """Candidates in which measured bits only control a unitary, and circuit neurons lose the gates they can spare."""
    for block in candidate.blocks:
        if found := trainer.first(map(candidate.with_ops, _classically_controlled(candidate, block))):
            yield (candidate := found)
    for name in dict.fromkeys(op.name for op in candidate.task.network.ops if isinstance(op, Gate) and is_piece(op)):
        if trainer.budget.left and (
            found := trainer.first([candidate.with_ops([o for o in candidate.network.ops if o.name != name])])
        ):
            yield (candidate := found)


def with_ansatzes(
    trainer: Trainer, candidate: Candidate, coupling: Coupling, rng: np.random.Generator
) -> Iterator[Candidate]:
    """Give each block an ansatz in turn. Yields each new best candidate, and each nearest miss on the way.

    A block may use up its part of the work and of the tolerance, which goes by its size. One that has to be a
    given matrix keeps to the coupling.
    """
    todo, budget = [block for block in candidate.blocks if _is_searched(trainer, candidate, block)], trainer.budget
    sizes = np.array([2.0 ** (block.width + len(block.targets)) for block in todo])
    for number, block in enumerate(todo):
        if not budget.left:
            return
        strict = trainer.stricter(sizes[: number + 1].sum() / sizes.sum())
        with budget.part(max(sizes[number] / sizes[number:].sum(), 0.7 / (len(todo) - number))):
            for found in _shortest(strict, candidate, block, coupling, rng):
                gates = counted(len(found.ansatzes[block.name].entanglers), "entangling gate")
                budget.stage = f"{owner(block.name)}: {gates} {'will do' if found.acceptable else 'will not do'}"
                candidate = found if found.acceptable else candidate
                yield found


def _is_searched(trainer: Trainer, candidate: Candidate, block: TrainableBlock) -> bool:
    """A table of corrections has no CNOTs to save, and the discrete search does better on a wide Clifford circuit."""
    if block.name in candidate.ansatzes:
        return block.width <= _WIDEST_CLIFFORD and not trainer.rigid.get(block.name)
    is_table = len(block.conditions) == block.controls > 2 and len(block.targets) == 1
    return block.width <= WIDEST and not is_table and not candidate.is_fixed(block.name)


def _shortest(
    trainer: Trainer, candidate: Candidate, block: TrainableBlock, coupling: Coupling, rng: np.random.Generator
) -> Iterator[Candidate]:
    """Grow an ansatz until it will do, or failing that take one that gives the trained matrix, and then shrink it."""
    found = candidate
    if block.name not in candidate.ansatzes:
        most = exact_cnots(candidate, block)
        if _FITTED_FROM <= block.width <= matrix_search.WIDEST and trainer.is_rigid(candidate, block, rng):
            if (pairs := coupling(block.width)) is not None:
                block, most = block._replace(pairs=pairs), math.inf
            yield from _fitted(trainer, candidate, block, most, rng)
            return
        with trainer.budget.part(0.8):
            for found in _grown(trainer, candidate, block, most, rng):
                yield found
        if not found.acceptable:
            if block.controls or (general := _general(trainer, candidate, block, most, rng)) is None:
                return
            yield (found := general)
    while found.acceptable and (cheaper := _cheaper(trainer, found, block, rng)) is not None:
        yield (found := cheaper)


def _matrix_search(
    trainer: Trainer, candidate: Candidate, block: TrainableBlock, rng: np.random.Generator
) -> MatrixSearch:
    return MatrixSearch(block, candidate.matrix(block), candidate.space.columns(block.name), trainer.budget, rng)


def _fitted(
    trainer: Trainer, candidate: Candidate, block: TrainableBlock, most: float, rng: np.random.Generator
) -> Iterator[Candidate]:
    """Ever shorter ansätze for the trained matrix itself, then the nearest misses, and a Toffoli gate if as short."""
    search, shortest = _matrix_search(trainer, candidate, block, rng), math.inf
    for ansatz in search.shorter_and_shorter(most):
        yield (found := trainer.train(candidate.using(ansatz)))
        shortest = ansatz.cnots if found.acceptable else shortest
    for ansatz in search.nearest_misses():
        if ansatz.cnots < shortest:
            yield (found := trainer.train(candidate.using(ansatz.with_free(False))).released())
            shortest = ansatz.cnots if found.acceptable else shortest
    toffolis = [gate for gate in block.entanglers(3) if block.cnots(gate) == shortest]
    if named := trainer.first(
        candidate.using(Ansatz.random(block, [gate], rng)) for gate in toffolis * _TOFFOLI_STARTS
    ):
        yield named


def _general(
    trainer: Trainer, candidate: Candidate, block: TrainableBlock, most: float, rng: np.random.Generator
) -> Candidate | None:
    """The trained matrix in as many CZ gates as any matrix needs, or else as its exact decomposition."""
    if block.width <= matrix_search.WIDEST and block.entanglers(2):
        ansatz = _matrix_search(trainer, candidate, block, rng).general(most - 1)
        if ansatz is not None and (found := trainer.train(candidate.using(ansatz))).acceptable:
            return found
    if most <= _WIELDY and (exact := exact_ansatz(candidate, block)).cnots <= most:
        return replace(candidate.using(exact), acceptable=True)
    return None


def _grown(
    trainer: Trainer, candidate: Candidate, block: TrainableBlock, most: float, rng: np.random.Generator
) -> Iterator[Candidate]:
    """The nearest miss at ever greater lengths, and last the first acceptable candidate within `most` CNOTs, if any.

    Earlier ansätze are fixed while a miss is lengthened. Left free, they would all fall back on doing nothing.
    """
    nearest, budget = candidate.using(Ansatz.random(block, [], rng)).only(block.name), trainer.budget
    for length in _lengths(block, most):
        with budget.part(1 / 4 if _count(block, length) <= _FEW else 1 / 8):
            attempts = _attempts(candidate, nearest, block, length, rng)
            short = ((trial, alone) for trial, alone in attempts if trial.ansatzes[block.name].cnots <= most)
            for attempt, (trial, alone) in enumerate(short):
                if attempt and not budget.left:
                    break
                trial = trainer.train(trial.only(block.name) if alone else trial)
                if trial.acceptable:
                    yield trial.released()
                    return
                nearest = trial if alone and trial.gap < nearest.gap else nearest
        if candidate.ansatzes and budget.left and (freed := trainer.train(nearest.released())).acceptable:
            yield freed
            return
        yield nearest
        if not budget.left:
            return


def _attempts(
    candidate: Candidate, nearest: Candidate, block: TrainableBlock, length: int, rng: np.random.Generator
) -> Iterator[tuple[Candidate, bool]]:
    """Candidates to train at one length, and for each whether the other ansätze are to stay fixed."""
    if _count(block, length) <= _FEW:
        every = itertools.product(_alphabet(block), repeat=length)
        lists = [gates for gates in every if sum(map(len, gates)) <= 2 * length + 1]
        starts = max(_STARTS, 4 // len(lists))
        for number in sorted(rng.permutation(len(lists)), key=lambda n: sum(map(block.price, lists[n]))):
            for start in range(starts):
                yield candidate.using(Ansatz.random(block, lists[number], rng)), start % 2 == 0
        return
    for attempt in range(_TRIES):
        if attempt % 3 < (2 if length > 6 else 1):
            yield nearest.using(nearest.ansatzes[block.name].lengthened(length, rng)), True
        else:
            yield candidate.using(Ansatz.random(block, random_entanglers(block, rng, count=length), rng)), True


def _cheaper(
    trainer: Trainer, candidate: Candidate, block: TrainableBlock, rng: np.random.Generator
) -> Candidate | None:
    """Try without each entangling gate; then new ansätze, and mutations of the nearest miss."""
    ansatz = candidate.ansatzes[block.name]
    if not ansatz.entanglers:
        return None
    price, order = ansatz.price - _LESS, rng.permutation(len(ansatz.entanglers))
    nearest = None
    longest = int(price / min(map(block.price, block.entanglers(2))))
    for attempt in range(min(_PATIENCE, 8 * _count(block, longest))):
        if not trainer.budget.left:
            break
        if attempt < len(order) or nearest is None:
            trial = candidate.using(ansatz.without(order[attempt], rng))
        elif rng.random() < min(0.5, 2 / len(order)):
            trial = candidate.using(Ansatz.random(block, random_entanglers(block, rng, price), rng))
        else:
            trial = nearest.using(nearest.ansatzes[block.name].mutated(price, rng)).released()
        if trial.ansatzes[block.name].cnots > ansatz.cnots:
            continue
        trial = trainer.train(trial.only(block.name) if len(order) > 8 and rng.random() < 0.8 else trial)
        if trial.acceptable:
            return trial.released()
        if nearest is None or trial.gap < nearest.gap * (1 + 1e-4) or attempt % _CHAIN == 0:
            nearest = trial
    return None


def _lengths(block: TrainableBlock, most: float) -> Iterator[int]:
    conditional = 2 * len(block.targets) * (2 ** len(block.conditions) - 1)
    longest = min(most + conditional, _LONGEST)
    length = 0
    while length <= (longest if block.entanglers(2) else 0):
        yield length
        length += 1 if length < 4 else 2 * max(1, length // 8)


def _alphabet(block: TrainableBlock) -> list[Entangler]:
    return block.entanglers(2) + [gate for gate in block.entanglers(3) if block.cnots(gate) <= 1]


def _count(block: TrainableBlock, length: int) -> int:
    """How many lists of entangling gates have that length."""
    return len(_alphabet(block)) ** length


def _classically_controlled(candidate: Candidate, block: TrainableBlock) -> Iterator[list[Op]]:
    """The ops with a switch in a block's place: on all its measured wires, or failing that on all but one."""
    bits = sorted(block.measured - block.conditions)
    for chosen in [bits, *(sorted(set(bits) - {spared}) for spared in bits)]:
        if 0 < len(chosen) < len(block.targets):
            yield [_switch(op, block, chosen) if op.name == block.name else op for op in candidate.network.ops]


def _switch(op: Op, block: TrainableBlock, bits: list[int]) -> Op:
    assert isinstance(op, Unitary | Switch)
    others = [index for index in block.targets if index not in bits]
    controls, wires = (
        [op.touched[index] for index in indices] for indices in ([*range(block.controls), *bits], others)
    )
    stack = _branches(op.matrix, [index - block.controls for index in bits + others], len(bits))
    return Switch(controls, wires, stack, inverse=op.inverse, conjugate=op.conjugate, when=op.when).replace_unchecked(
        name=op.name
    )


def _branches(matrix: Array, order: list[int], bits: int) -> Array:
    """For each value of the first `bits` wires in `order`, the unitary nearest to the likeliest map of the rest."""
    width, values = len(order), 2**bits
    axes = [0, *(1 + index for index in order), *(1 + width + index for index in order)]
    dim = 2**width // values
    parts = matrix.reshape(-1, *[2] * 2 * width).transpose(axes).reshape(-1, values, dim, values, dim)
    parts = parts.transpose(0, 3, 1, 2, 4).reshape(-1, values, dim, dim)
    return polar(parts[np.arange(len(parts)), np.linalg.norm(parts, axis=(2, 3)).argmax(1)])
