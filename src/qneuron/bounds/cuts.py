"""The narrowest place in a graph, and the parts that it falls into."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

Link = tuple[Hashable, Hashable, float]
"""From one node to another, with a size. The size of a cut is the product over the links that cross it forwards."""

_Room = dict[Hashable, dict[Hashable, float]]


def narrowest(
    links: Sequence[Link], sources: Collection[Hashable], sinks: Collection[Hashable], below: int
) -> int | None:
    """The size of the smallest cut between two sets of nodes, if it is less than `below` (Edmonds and Karp).

    >>> narrowest([("a", "h", 4), ("h", "b", 3), ("a", "b", 2)], ["a"], ["b"], below=8)
    6
    """
    room: _Room = defaultdict(lambda: defaultdict(float))
    for start, end, size in links:
        room[start][end] += math.log(size)
    flow = 0.0
    while flow < math.log(below) - 1e-9:
        parents = _reached(room, sources)
        node = next((sink for sink in sinks if sink in parents), None)
        if node is None:
            return int(math.prod(size for start, end, size in links if start in parents and end not in parents))
        path = []
        while parents[node] is not None:
            path.append((parents[node], node))
            node = parents[node]
        flow += (step := min(room[start][end] for start, end in path))
        for start, end in path:
            room[start][end] -= step
            room[end][start] += step
    return None


def components(pairs: Iterable[tuple[Hashable, Hashable]]) -> list[set[Hashable]]:
    """The sets of nodes that some pairs join."""
    room: _Room = defaultdict(dict)
    for first, second in pairs:
        room[first][second] = room[second][first] = 1
    found, seen = [], set[Hashable]()
    for node in room:
        if node not in seen:
            found.append(set(_reached(room, [node])))
            seen |= found[-1]
    return found


def _reached(room: _Room, sources: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """Every node that can be reached, with the one before it on a shortest path."""
    parents: dict[Hashable, Hashable] = dict.fromkeys(sources)
    queue = list(parents)
    for node in queue:
        for other, left in room[node].items():
            if left > 1e-12 and other not in parents:
                parents[other] = node
                queue.append(other)
    return parents
