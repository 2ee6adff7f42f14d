"""The order in which to contract a tensor network.

The ket's tensors are first fused among themselves, up to some size. The bra gets those products for free, and the
two sides are then contracted together. Several sizes and several orders are tried, for as long as that may pay.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cotengrust
import msgspec

from qneuron.engine.cost_model import CALLS, Contraction, CostModel
from qneuron.engine.indices import SAMPLE
from qneuron.engine.nodes import Mean, Node, TensorNetwork

_FUSED = (1 << 10, 1 << 6, 1 << 13, 1 << 18, math.inf)
_LARGEST_MEAN = 1 << 22
_EXACT_TERMS = 12
_EXACT_PLANNING = 300  # Nanoseconds for each of the 3ⁿ splits that the exact search of n tensors may try.
_PLANNING = 12_000  # Nanoseconds to plan one contraction.

Finder = Callable[[CostModel, float], None]
"""Finishes a contraction on paper, or gives up once its time passes a limit."""


class ContractionPath(msgspec.Struct, frozen=True, eq=False):
    """How to contract one tensor network, which is one stage of a plan.

    `fusions` act on its kets. If there is a `chain`, those terms then act in turn on the first, and the result is a
    ket. Otherwise `contractions` act on the fused kets, their mirror images and the joints, numbered in that order.
    """

    network: TensorNetwork
    fusions: list[Contraction]
    contractions: list[Contraction]
    chain: bool
    time: float
    work: int
    held: int
    """Entries kept for the reverse pass."""
    scratch: int
    """Entries needed only for a moment."""
    stored: bool = True
    """Whether the reverse pass finds its operands kept, and need not un-compute them."""


def path_of(network: TensorNetwork, kets: CostModel, both: CostModel) -> ContractionPath:
    """The path that fuses the ket's tensors as `kets` does, and then contracts both sides as `both` does."""
    time = kets.time + both.time if len(both.terms) == 1 else math.inf
    totals = time, kets.work + both.work, kets.held + both.held, 4 * max(kets.largest, both.largest)
    return ContractionPath(network, kets.contractions, both.contractions, False, *totals)


def ket_cost_model(network: TensorNetwork, sizes: list[int], gradient: bool) -> CostModel:
    """The ket's side alone, with everything that the rest needs left open."""
    needed = [*network.shared, *network.output, *(index for node in network.joints for index in node.indices)]
    return CostModel(((node.indices, node.varies, node.time) for node in network.kets), needed, sizes, gradient)


def best_path(
    network: TensorNetwork, sizes: list[int], gradient: bool, rival: float = math.inf, average: bool = True
) -> ContractionPath:
    """The quickest contraction found. `rival` is the time of another way to the same result."""
    tried: list[tuple[float, TensorNetwork, CostModel, CostModel]] = []
    best: ContractionPath | None = None
    spent = 0

    def attempt(network: TensorNetwork, kets: CostModel, both: CostModel, finder: Finder) -> float:
        nonlocal best, spent
        model = both.fork()
        finder(model, 4 * best.time if best else math.inf)
        spent += _PLANNING * (len(model.contractions) + 4)
        path = path_of(network, kets, model)
        if best is None or path.time < best.time:
            best = path
        return path.time

    def worth_more(steps: int = 200, more: float = 0) -> bool:
        """Whether planning, with that many `more` nanoseconds, takes less than what it might save in so many steps."""
        assert best is not None
        calls = (len(best.fusions) + len(best.contractions)) * (3 if gradient else 1)
        spare = min(best.time, rival) - CALLS * calls
        return spent + more < (max(min(steps * spare, 5e8), 2 * spare) if gradient else spare)

    for variant, kets in _fusions([*_averaged(network, sizes), network] if average else [network], sizes, gradient):
        both = doubled(variant, kets)
        spent += _PLANNING * len(network.kets)
        time = attempt(variant, kets, both, _greedy())
        for finder in (_sweep(forward=True), _sweep(forward=False)):
            if len(both.terms) > 3 and worth_more():
                time = min(time, attempt(variant, kets, both, finder))
        tried.append((time, variant, kets, both))
        assert best is not None
        if not worth_more() or (len(tried) > 1 and best.time > 2 * rival):
            break
    assert best is not None
    finalists = [entry[1:] for entry in sorted(tried, key=lambda entry: entry[0])[:3] if entry[0] < 4 * best.time]
    for seed, (variant, kets, both) in itertools.product(range(48), finalists):
        if not worth_more(40) or best.time > 2 * rival:  # These seldom save more than a fifth.
            break
        if len(both.terms) > _EXACT_TERMS:
            attempt(variant, kets, both, _greedy(costmod=0.5 + seed % 4, temperature=0.03 * (seed % 7), seed=seed))
        elif not seed and len(both.terms) > 2 and worth_more(40, exact := _EXACT_PLANNING * 3 ** len(both.terms)):
            spent += exact
            attempt(variant, kets, both, _exact)
    return best


def _fusions(
    networks: list[TensorNetwork], sizes: list[int], gradient: bool
) -> Iterator[tuple[TensorNetwork, CostModel]]:
    """Different ways to fuse the ket's tensors, the likeliest first."""
    starts = [ket_cost_model(variant, sizes, gradient) for variant in networks]
    for start in starts:
        start.fold_constants()
    seen: set[object] = set()
    for limit, apart, (variant, start) in itertools.product(_FUSED, (False, True), zip(networks, starts, strict=True)):
        model = start.fork()
        numbers = [n for n, t in model.terms.items() if t.size <= limit and not (apart and SAMPLE in t.indices)]
        if (key := (id(variant), tuple(numbers), min(limit, math.prod(model.terms[n].size for n in numbers)))) in seen:
            continue
        seen.add(key)
        follow(model, numbers, cotengrust.optimize_greedy, largest=limit)
        if (shape := (id(variant), tuple(model.contractions))) not in seen:
            seen.add(shape)
            yield variant, model
    yield networks[-1], ket_cost_model(networks[-1], sizes, gradient)  # No fusion, which suits classical tables.


def _averaged(network: TensorNetwork, sizes: list[int]) -> Iterator[TensorNetwork]:
    """The network with all that depends on the sample summed into one constant, where that can be done."""
    kets, joints = ([node for node in side if SAMPLE in node.indices] for side in (network.kets, network.joints))
    if SAMPLE in network.output or not kets + joints or any(node.varies for node in kets + joints):
        return
    if any(not hasattr(node.source, "shape") for node in kets + joints):
        return
    others = [[node for node in side if SAMPLE not in node.indices] for side in (network.kets, network.joints)]
    rest = TensorNetwork(others[0], others[1], network.shared, network.output)
    outside = {*_indices(rest), *network.output}
    output = tuple(index for index in _indices(TensorNetwork(kets, joints, network.shared, ())) if index in outside)
    if math.prod(sizes[index] for index in output) <= _LARGEST_MEAN:
        rest.joints.append(Node(output, Mean(TensorNetwork(kets, joints, network.shared, output)), 0))
        yield rest


def _indices(network: TensorNetwork) -> dict[int, None]:
    sides = [node.indices for node in network.kets + network.joints]
    sides += [network.mirrored(node.indices) for node in network.kets]
    return dict.fromkeys(index for indices in sides for index in indices)


def doubled(network: TensorNetwork, kets: CostModel) -> CostModel:
    """The fused kets, their mirror images and the joints, numbered in that order."""
    fused = [(tuple(term.indices), term.varies, term.time) for term in kets.terms.values()]
    mirrors = [(network.mirrored(indices), varies, time) for indices, varies, time in fused]
    joints = [(node.indices, node.varies, node.time) for node in network.joints]
    model = CostModel(fused + mirrors + joints, network.output, kets.sizes, kets.gradient)
    for number, (indices, _, _) in enumerate(fused):
        if network.shared.issuperset(indices):  # It is classical, so with its bra it makes a table of probabilities.
            model.merge(number, number + len(fused))
    model.fold_constants()
    return model


def _greedy(**options: Any) -> Finder:
    return lambda model, limit: follow(model, list(model.terms), cotengrust.optimize_greedy, limit, **options)


def _exact(model: CostModel, limit: float) -> None:
    follow(model, list(model.terms), cotengrust.optimize_optimal, limit, minimize="combo-8")


def _sweep(forward: bool) -> Finder:
    """Follow the state through the network in time, or the observable back: never wider than the network is."""

    def finish(model: CostModel, limit: float) -> None:
        total, *rest = sorted(model.terms, key=lambda number: model.terms[number].time, reverse=not forward)
        for number in rest:
            if model.time > limit or model.largest > 1 << 64:
                return
            total = model.merge(total, number)

    return finish


def follow(
    model: CostModel,
    numbers: Sequence[int],
    search: Callable[..., list[list[int]]],
    limit: float = math.inf,
    largest: float = math.inf,
    **options: Any,
) -> None:
    """Contract some terms as cotengrust suggests, leaving out the contractions whose result would pass `largest`."""
    if len(numbers) < 2:
        return
    chosen = set(numbers)
    indices = sorted({index for number in numbers for index in model.terms[number].indices})
    letters = {index: chr(0x10000 + position) for position, index in enumerate(indices)}
    inputs = [[letters[index] for index in sorted(model.terms[number].indices)] for number in numbers]
    output = [letters[index] for index in indices if index in model.output or not model.holders[index] <= chosen]
    sizes = {letter: model.sizes[index] for index, letter in letters.items()}
    results: list[int | None] = list(numbers)
    for step in search(inputs, output, sizes, use_ssa=True, **options):
        a, b = results[step[0]], results[step[-1]]
        if model.time > limit:
            return
        if a is None or b is None or (a != b and largest < math.inf and model.size(model.result(a, b)) > largest):
            results.append(None)
        else:
            results.append(a if a == b else model.merge(a, b))
