"""The lowering for deep, pure, dense networks: push kets through gates that are fused into blocks of a few wires."""

import math
from collections.abc import Iterator, Sequence

from qneuron.engine.indices import SAMPLE
from qneuron.engine.nodes import Node, TensorNetwork
from qneuron.engine.paths import ContractionPath, ket_cost_model
from qneuron.network.op import Dims

_BLOCK_DIMS = (16, 32)
_KETS_ON_THE_WAY_BACK = 6


def best_chain(network: TensorNetwork, sizes: list[int], dims: Dims, gradient: bool, room: int) -> ContractionPath:
    """The quickest way found to the ket of a network whose nodes are isometries.

    The reverse pass needs the ket before each block. Those are stored if they fit in `room` entries, and otherwise
    un-computed, which takes a third more work and no memory.
    """
    paths = (_chain(network, sizes, dims, gradient, dim, room) for dim in _BLOCK_DIMS)
    return min(paths, key=lambda path: path.time)


def _chain(
    network: TensorNetwork, sizes: list[int], dims: Dims, gradient: bool, dim: int, room: int
) -> ContractionPath:
    model = ket_cost_model(network, sizes, gradient)
    states = [number for number, node in enumerate(network.kets) if SAMPLE in node.indices] or [0]
    gates = sorted(set(range(len(network.kets))) - set(states))
    order = [model.merge_all(states), *(model.merge_all(block) for block in _blocks(network.kets, gates, dims, dim))]
    fused, stored = len(model.contractions), len(order) * model.size(network.output) <= room
    model.merge_all(order, stored)
    totals = model.time, model.work, model.held, model.largest * (_KETS_ON_THE_WAY_BACK if gradient else 3)
    fusions, chain = model.contractions[:fused], model.contractions[fused:]
    return ContractionPath(network, fusions, chain, True, *totals, stored)


def _blocks(nodes: Sequence[Node], gates: Sequence[int], dims: Dims, dim: int) -> Iterator[list[int]]:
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
                if wider not in reached and math.prod(map(dims.__getitem__, wider)) <= dim:
                    reached[wider] = None
                    frontier.append(wider)
        block = max((found[wires][0] for wires in reached), key=lambda block: (len(block), -min(block, default=0)))
        yield block
        touched = [wire for gate in block for wire in nodes[gate].wires]
        for wire in touched:
            queues[wire].pop()
        found = {wires: result for wires, result in found.items() if wires.isdisjoint(touched)}
