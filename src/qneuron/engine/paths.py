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
_PLANNING = 12_000  # Nanoseconds to sketch one move.

Finder = Callable[[CostModel, float], None]
"""Finishes a sketch, or gives up once its time passes a limit."""


class Stage(msgspec.Struct, frozen=True, eq=False):
    """How to contract one web.

    `fusions` act on its kets. If there is a `chain`, those terms then act in turn on the first, and the result is a
    ket. Otherwise `moves` act on the fused kets, their mirror images and the joints, numbered in that order.
    """

    web: TensorNetwork
    fusions: list[Contraction]
    moves: list[Contraction]
    chain: bool
    time: float
    work: int
    held: int
    """Entries kept for the reverse pass."""
    scratch: int
    """Entries needed only for a moment."""


def ket_sketch(web: TensorNetwork, sizes: list[int], gradient: bool) -> CostModel:
    """The ket's side alone, with everything that the rest needs left open."""
    needed = [*web.shared, *web.output, *(index for node in web.joints for index in node.indices)]
    return CostModel(((node.indices, node.varies, node.time) for node in web.kets), needed, sizes, gradient)


def best_stage(
    web: TensorNetwork, sizes: list[int], gradient: bool, rival: float = math.inf, average: bool = True
) -> Stage:
    """The quickest contraction found. `rival` is the time of another way to the same result."""
    tried: list[tuple[float, TensorNetwork, CostModel, CostModel]] = []
    best: Stage | None = None
    spent = 0

    def attempt(web: TensorNetwork, kets: CostModel, both: CostModel, finder: Finder) -> float:
        nonlocal best, spent
        sketch = both.fork()
        finder(sketch, 4 * best.time if best else math.inf)
        spent += _PLANNING * (len(sketch.moves) + 4)
        time = kets.time + sketch.time if len(sketch.terms) == 1 else math.inf
        if best is None or time < best.time:
            scratch = 4 * max(kets.largest, sketch.largest)
            best = Stage(
                web, kets.moves, sketch.moves, False, time, kets.work + sketch.work, kets.held + sketch.held, scratch
            )
        return time

    def worth_more() -> bool:
        assert best is not None
        spare = min(best.time, rival) - 3 * CALLS * (len(best.fusions) + len(best.moves)) / (1 if gradient else 3)
        return spent < (max(min(200 * spare, 5e8), 2 * spare) if gradient else spare)

    for variant, kets in _fusions([*_averaged(web, sizes), web] if average else [web], sizes, gradient):
        both = doubled(variant, kets)
        spent += _PLANNING * len(web.kets)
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
        if not worth_more() or best.time > 2 * rival:
            break
        if len(both.terms) > _EXACT_TERMS:
            attempt(variant, kets, both, _greedy(costmod=0.5 + seed % 4, temperature=0.03 * (seed % 7), seed=seed))
        elif not seed and len(both.terms) > 2:
            attempt(variant, kets, both, _exact)
    return best


def _fusions(webs: list[TensorNetwork], sizes: list[int], gradient: bool) -> Iterator[tuple[TensorNetwork, CostModel]]:
    """Different ways to fuse the ket's tensors, the likeliest first."""
    starts = [ket_sketch(variant, sizes, gradient) for variant in webs]
    for start in starts:
        start.fold_constants()
    seen: set[object] = set()
    for limit, apart, (variant, start) in itertools.product(_FUSED, (False, True), zip(webs, starts, strict=True)):
        sketch = start.fork()
        numbers = [n for n, t in sketch.terms.items() if t.size <= limit and not (apart and SAMPLE in t.indices)]
        if (key := (id(variant), tuple(numbers), min(limit, math.prod(sketch.terms[n].size for n in numbers)))) in seen:
            continue
        seen.add(key)
        follow(sketch, numbers, cotengrust.optimize_greedy, largest=limit)
        if (shape := (id(variant), tuple(sketch.moves))) not in seen:
            seen.add(shape)
            yield variant, sketch
    yield webs[-1], ket_sketch(webs[-1], sizes, gradient)  # No fusion, which suits a network of classical tables.


def _averaged(web: TensorNetwork, sizes: list[int]) -> Iterator[TensorNetwork]:
    """The web with all that depends on the sample summed into one constant, where that can be done."""
    kets, joints = ([node for node in side if SAMPLE in node.indices] for side in (web.kets, web.joints))
    if SAMPLE in web.output or not kets + joints or any(node.varies for node in kets + joints):
        return
    if any(not hasattr(node.source, "shape") for node in kets + joints):
        return
    others = [[node for node in side if SAMPLE not in node.indices] for side in (web.kets, web.joints)]
    rest = TensorNetwork(others[0], others[1], web.shared, web.output)
    outside = {*_indices(rest), *web.output}
    output = tuple(index for index in _indices(TensorNetwork(kets, joints, web.shared, ())) if index in outside)
    if math.prod(sizes[index] for index in output) <= _LARGEST_MEAN:
        rest.joints.append(Node(output, Mean(TensorNetwork(kets, joints, web.shared, output)), 0))
        yield rest


def _indices(web: TensorNetwork) -> dict[int, None]:
    sides = [node.indices for node in web.kets + web.joints] + [web.mirrored(node.indices) for node in web.kets]
    return dict.fromkeys(index for indices in sides for index in indices)


def doubled(web: TensorNetwork, kets: CostModel) -> CostModel:
    """The fused kets, their mirror images and the joints, numbered in that order."""
    fused = [(tuple(term.indices), term.varies, term.time) for term in kets.terms.values()]
    mirrors = [(web.mirrored(indices), varies, time) for indices, varies, time in fused]
    joints = [(node.indices, node.varies, node.time) for node in web.joints]
    sketch = CostModel(fused + mirrors + joints, web.output, kets.sizes, kets.gradient)
    for number, (indices, _, _) in enumerate(fused):
        if web.shared.issuperset(indices):  # It is classical, and with its mirror image makes a table of chances.
            sketch.merge(number, number + len(fused))
    sketch.fold_constants()
    return sketch


def _greedy(**options: Any) -> Finder:
    return lambda sketch, limit: follow(sketch, list(sketch.terms), cotengrust.optimize_greedy, limit, **options)


def _exact(sketch: CostModel, limit: float) -> None:
    follow(sketch, list(sketch.terms), cotengrust.optimize_optimal, limit, minimize="combo-8")


def _sweep(forward: bool) -> Finder:
    """Follow the state through the network in time, or the observable back: never wider than the network is."""

    def finish(sketch: CostModel, limit: float) -> None:
        total, *rest = sorted(sketch.terms, key=lambda number: sketch.terms[number].time, reverse=not forward)
        for number in rest:
            if sketch.time > limit or sketch.largest > 1 << 64:
                return
            total = sketch.merge(total, number)

    return finish


def follow(
    sketch: CostModel,
    numbers: Sequence[int],
    search: Callable[..., list[list[int]]],
    limit: float = math.inf,
    largest: float = math.inf,
    **options: Any,
) -> None:
    """Contract some terms as cotengrust suggests, leaving out the moves whose result would pass `largest`."""
    if len(numbers) < 2:
        return
    chosen = set(numbers)
    indices = sorted({index for number in numbers for index in sketch.terms[number].indices})
    letters = {index: chr(0x10000 + place) for place, index in enumerate(indices)}
    inputs = [[letters[index] for index in sorted(sketch.terms[number].indices)] for number in numbers]
    output = [letters[index] for index in indices if index in sketch.output or not sketch.holders[index] <= chosen]
    sizes = {letter: sketch.sizes[index] for index, letter in letters.items()}
    results: list[int | None] = list(numbers)
    for step in search(inputs, output, sizes, use_ssa=True, **options):
        a, b = results[step[0]], results[step[-1]]
        if sketch.time > limit:
            return
        if a is None or b is None or (a != b and largest < math.inf and sketch.size(sketch.result(a, b)) > largest):
            results.append(None)
        else:
            results.append(a if a == b else sketch.merge(a, b))
