"""The lowering for deep, pure, dense networks: push kets through gates that are fused into blocks of a few wires."""

import math
from collections.abc import Iterator, Sequence

from qneuron.engine.indices import SAMPLE
from qneuron.engine.nodes import Node, TensorNetwork
from qneuron.engine.paths import Stage, ket_sketch
from qneuron.network.op import Dims

_BLOCK_SIDES = (16, 32)
_KETS_ON_THE_WAY_BACK = 6


def best_chain(web: TensorNetwork, sizes: list[int], dims: Dims, gradient: bool) -> Stage:
    """The quickest way found to the ket of a web whose nodes are isometries."""
    return min((_chain(web, sizes, dims, gradient, side) for side in _BLOCK_SIDES), key=lambda stage: stage.time)


def _chain(web: TensorNetwork, sizes: list[int], dims: Dims, gradient: bool, side: int) -> Stage:
    sketch = ket_sketch(web, sizes, gradient)
    states = [number for number, node in enumerate(web.kets) if SAMPLE in node.indices] or [0]
    gates = sorted(set(range(len(web.kets))) - set(states))
    order = [sketch.merge_all(states), *(sketch.merge_all(block) for block in _blocks(web.kets, gates, dims, side))]
    fused = len(sketch.moves)
    sketch.merge_all(order, stored=False)
    scratch = sketch.largest * (_KETS_ON_THE_WAY_BACK if gradient else 3)
    return Stage(web, sketch.moves[:fused], sketch.moves[fused:], True, sketch.time, sketch.work, sketch.held, scratch)


def _blocks(nodes: Sequence[Node], gates: Sequence[int], dims: Dims, side: int) -> Iterator[list[int]]:
    """Split gates into blocks in an order that respects each wire's, always taking the fullest block in reach."""
    queues: dict[str, list[int]] = {}
    for gate in reversed(gates):
        for wire in nodes[gate].wires:
            queues.setdefault(wire, []).append(gate)

    def absorbed(wires: frozenset[str]) -> tuple[list[int], list[int]]:
        """The gates that can be applied next on `wires` alone, and the gates at which that stops."""
        left = {wire: len(queues[wire]) for wire in wires}
        block, waiting = [], sorted(wires)
        while waiting:
            if not left[wire := waiting.pop()]:
                continue
            gate = queues[wire][left[wire] - 1]
            if all(left.get(other) and queues[other][left[other] - 1] == gate for other in nodes[gate].wires):
                block.append(gate)
                for other in nodes[gate].wires:
                    left[other] -= 1
                    waiting.append(other)
        return sorted(block), sorted({queues[wire][count - 1] for wire, count in left.items() if count})

    found: dict[frozenset[str], tuple[list[int], list[int]]] = {}
    while heads := sorted({queue[-1] for queue in queues.values() if queue}):
        reached = dict.fromkeys(frozenset(nodes[gate].wires) for gate in heads)
        frontier = list(reached)
        for wires in frontier:
            if wires not in found:
                found[wires] = absorbed(wires)
            for gate in found[wires][1]:
                wider = wires.union(nodes[gate].wires)
                if wider not in reached and math.prod(map(dims.__getitem__, wider)) <= side:
                    reached[wider] = None
                    frontier.append(wider)
        block = max((found[wires][0] for wires in reached), key=lambda block: (len(block), -min(block, default=0)))
        yield block
        touched = [wire for gate in block for wire in nodes[gate].wires]
        for wire in touched:
            queues[wire].pop()
        found = {wires: result for wires, result in found.items() if wires.isdisjoint(touched)}
