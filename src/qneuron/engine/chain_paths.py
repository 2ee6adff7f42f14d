"""The order in which to contract a network of matrix product states: along the chain, in time linear in its length."""

import cotengrust

from qneuron.engine.cost_model import CostModel
from qneuron.engine.indices import POINT, SAMPLE
from qneuron.engine.nodes import TensorNetwork
from qneuron.engine.paths import Stage, best_stage, doubled, follow, ket_sketch

_FEWEST, _MOST = 4, 12  # Tensors that join the boundary at once, in the best order for them.
_EXACT_PAYS = 1 << 12  # Entries in a boundary from which that order is worth finding exactly.


def best_stage_along_chain(network: TensorNetwork, sizes: list[int], gradient: bool, rival: float) -> Stage:
    """The quicker of a sweep along the chain and the usual search. The nodes' times must follow their sites."""
    kets = ket_sketch(network, sizes, gradient)
    kets.fold_constants()
    for part in _amplitudes(kets, network):
        _sweep(kets, part)
    both, count = doubled(network, kets), len(kets.terms)
    for number in range(count):  # A small gate and its mirror image make one superoperator.
        pair = number, number + count
        is_gate = all(each in both.terms and SAMPLE not in both.terms[each].indices for each in pair)
        if is_gate and both.size(both.result(*pair)) <= 2 * both.terms[number].size:
            both.merge(*pair)
    _sweep(both, list(both.terms))
    time, scratch = kets.time + both.time, 4 * max(kets.largest, both.largest)
    swept = Stage(network, kets.moves, both.moves, False, time, kets.work + both.work, kets.held + both.held, scratch)
    return min(swept, best_stage(network, sizes, gradient, min(rival, time)), key=lambda stage: stage.time)


def _amplitudes(kets: CostModel, network: TensorNetwork) -> list[list[int]]:
    """The connected parts of the ket in which nothing is traced out, and that contract to something small."""
    traced = network.shared - {POINT, SAMPLE}
    free = {number for number, term in kets.terms.items() if traced.isdisjoint(term.indices)}
    parts = []
    while free:
        part = [free.pop()]
        for number in part:
            near = {other for index in kets.terms[number].indices - {POINT, SAMPLE} for other in kets.holders[index]}
            part += sorted(near & free)
            free -= near
        indices = {index for number in part for index in kets.terms[number].indices}
        if kets.size(_open(kets, indices, set(part))) <= max(kets.terms[number].size for number in part):
            parts.append(part)
    return parts


def _sweep(model: CostModel, numbers: list[int]) -> None:
    """Contract terms in order of time, a few at once, stopping each time where the boundary is smallest."""
    total, *rest = sorted(numbers, key=lambda number: model.terms[number].time)
    while rest:
        inside, indices, boundaries = {total}, set(model.terms[total].indices), []
        for number in rest[:_MOST]:
            inside.add(number)
            indices = _open(model, indices | model.terms[number].indices, inside)
            boundaries.append(model.size(indices))
        count = len(rest)
        if count > _MOST:
            count = min(range(_MOST, _FEWEST - 1, -1), key=lambda count: boundaries[count - 1])
        if boundaries[count - 1] + model.terms[total].size >= _EXACT_PAYS and max(boundaries) < 1 << 40:
            follow(model, [total, *rest[:count]], cotengrust.optimize_optimal, minimize="combo-8")
        else:
            follow(model, [total, *rest[:count]], cotengrust.optimize_greedy)
        total, rest = next(reversed(model.terms)), rest[count:]


def _open(model: CostModel, indices: set[int], inside: set[int]) -> set[int]:
    """Those of some indices that are left once the terms `inside` are contracted."""
    return {index for index in indices if index in model.output or not model.holders[index] <= inside}
