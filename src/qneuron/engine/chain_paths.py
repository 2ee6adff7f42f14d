"""The order in which to contract a network of matrix product states: along the chain, in time linear in its length."""

from typing import NamedTuple

import cotengrust

from qneuron.engine.cost_model import CostModel
from qneuron.engine.indices import POINT, SAMPLE
from qneuron.engine.nodes import TensorNetwork
from qneuron.engine.paths import ContractionPath, best_path, doubled, follow, ket_cost_model, path_of

_EXACT_PAYS = 1 << 9  # Entries in a boundary from which the best order is worth finding exactly.
_FUSED_GATE = 128  # Entries up to which neighbouring gates may be multiplied first.
_WORTH_MORE = 1e6  # Nanoseconds in a step of training from which further sweeps are tried.


class _Sweep(NamedTuple):
    """A way to go along the chain. From `fewest` to `most` tensors join the boundary at once."""

    fewest: int
    most: int
    backward: bool = False
    fuses_gates: bool = False


_SWEEPS = [_Sweep(4, 12), _Sweep(9, 13, True, True), _Sweep(3, 14, True, True)]


def best_path_along_chain(network: TensorNetwork, sizes: list[int], gradient: bool, rival: float) -> ContractionPath:
    """The quickest of some sweeps along the chain and the usual search. The nodes' times must follow their sites."""
    stages = [_stage(network, sizes, gradient, _SWEEPS[0])]
    if gradient and stages[0].time > _WORTH_MORE:
        stages += [_stage(network, sizes, gradient, sweep) for sweep in _SWEEPS[1:]]
    stages.append(best_path(network, sizes, gradient, min(rival, *(stage.time for stage in stages))))
    return min(stages, key=lambda stage: stage.time)


def _stage(network: TensorNetwork, sizes: list[int], gradient: bool, sweep: _Sweep) -> ContractionPath:
    kets = ket_cost_model(network, sizes, gradient)
    kets.fold_constants()
    if sweep.fuses_gates:
        gates = [number for number, term in kets.terms.items() if SAMPLE not in term.indices]
        follow(kets, gates, cotengrust.optimize_greedy, largest=_FUSED_GATE)
    for part in _amplitudes(kets, network):
        _contract(kets, part, sweep)
    both, count = doubled(network, kets), len(kets.terms)
    for number in range(count):  # A small gate and its mirror image make one superoperator.
        pair = number, number + count
        is_gate = all(each in both.terms and SAMPLE not in both.terms[each].indices for each in pair)
        if is_gate and both.size(both.result(*pair)) <= 2 * both.terms[number].size:
            both.merge(*pair)
    _contract(both, list(both.terms), sweep)
    return path_of(network, kets, both)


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


def _contract(model: CostModel, numbers: list[int], sweep: _Sweep) -> None:
    """Contract terms in order of time, a few at once, stopping each time where the boundary is smallest."""
    total, *rest = sorted(numbers, key=lambda number: model.terms[number].time, reverse=sweep.backward)
    while rest:
        inside, indices, boundaries = {total}, set(model.terms[total].indices), []
        for number in rest[: sweep.most]:
            inside.add(number)
            indices = _open(model, indices | model.terms[number].indices, inside)
            boundaries.append(model.size(indices))
        count = len(rest)
        if count > sweep.most:
            count = min(range(sweep.most, sweep.fewest - 1, -1), key=lambda count: boundaries[count - 1])
        if boundaries[count - 1] + model.terms[total].size >= _EXACT_PAYS and max(boundaries) < 1 << 40:
            follow(model, [total, *rest[:count]], cotengrust.optimize_optimal, minimize="combo-8")
        else:
            follow(model, [total, *rest[:count]], cotengrust.optimize_greedy)
        total, rest = next(reversed(model.terms)), rest[count:]


def _open(model: CostModel, indices: set[int], inside: set[int]) -> set[int]:
    """Those of some indices that are left once the terms `inside` are contracted."""
    return {index for index in indices if index in model.output or not model.holders[index] <= inside}
