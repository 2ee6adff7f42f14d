"""Minimum cuts and connected components. They run in every training, so they do without SciPy's long import."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

Arc = tuple[Hashable, Hashable, float]
"""From one node to another, with a size. The size of a cut is the product over the arcs that cross it forwards."""

_Capacities = dict[Hashable, dict[Hashable, float]]


def minimum_cut(
    arcs: Sequence[Arc], sources: Collection[Hashable], sinks: Collection[Hashable], below: int
) -> int | None:
    """The size of the smallest cut between two sets of nodes, if it is less than `below` (Edmonds and Karp).

    >>> minimum_cut([("a", "h", 4), ("h", "b", 3), ("a", "b", 2)], ["a"], ["b"], below=8)
    6
    """
    residual: _Capacities = defaultdict(lambda: defaultdict(float))
    for start, end, size in arcs:
        residual[start][end] += math.log(size)
    flow = 0.0
    while flow < math.log(below) - 1e-9:
        parents = _reached(residual, sources)
        node = next((sink for sink in sinks if sink in parents), None)
        if node is None:
            return int(math.prod(size for start, end, size in arcs if start in parents and end not in parents))
        path = []
        while parents[node] is not None:
            path.append((parents[node], node))
            node = parents[node]
        flow += (step := min(residual[start][end] for start, end in path))
        for start, end in path:
            residual[start][end] -= step
            residual[end][start] += step
    return None


def components(pairs: Iterable[tuple[Hashable, Hashable]]) -> dict[Hashable, Hashable]:
    """For each node of some pairs, the first node of the set that the pairs connect it to.

    >>> components([("a", "b"), ("c", "c"), ("d", "b")])
    {'a': 'a', 'b': 'a', 'd': 'a', 'c': 'c'}
    """
    neighbours: _Capacities = defaultdict(dict)
    for first, second in pairs:
        neighbours[first][second] = neighbours[second][first] = 1
    roots: dict[Hashable, Hashable] = {}
    for node in neighbours:
        if node not in roots:
            roots |= dict.fromkeys(_reached(neighbours, [node]), node)
    return roots


def reached(pairs: Iterable[tuple[Hashable, Hashable]], sources: Iterable[Hashable]) -> Collection[Hashable]:
    """The nodes to which some path leads from the sources, going from the first of a pair to the second."""
    successors: _Capacities = defaultdict(dict)
    for first, second in pairs:
        successors[first][second] = 1
    return _reached(successors, sources)


def _reached(capacities: _Capacities, sources: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """Every node that can be reached, with the one before it on a shortest path."""
    parents: dict[Hashable, Hashable] = dict.fromkeys(sources)
    queue = list(parents)
    for node in queue:
        for other, left in capacities[node].items():
            if left > 1e-12 and other not in parents:
                parents[other] = node
                queue.append(other)
    return parents
