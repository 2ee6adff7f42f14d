"""A quantum convolutional neural network: gates with shared weights along a chain, and pooling by threes."""

from collections.abc import Sequence
from itertools import pairwise

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.network.channels import Dephase
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.unitaries import Switch, Unitary
from qneuron.spec import Count, Natural, checked


def qcnn(wires: int, convolutions: int = 1) -> Network:
    """A convolutional network on the qubits q0, q1, ..., pooled to one output wire.

    Each level cuts its wires into blocks of three, and keeps the middle one of each. All the blocks of a level share
    their weights. The first `convolutions` levels start with a convolution: a two-qubit unitary across each boundary
    between blocks, and then a unitary on each block. Pooling measures a block's outer wires, and applies to the middle
    one and an ancilla a unitary that depends on the outcomes.

    >>> network = qcnn(9)
    >>> network.outputs, list(dict.fromkeys(op.name for op in network.ops if op.name))
    (('q4',), ['boundary1', 'block1', 'pool1', 'pool2'])
    """
    wires, convolutions = checked("wires", wires, Count), checked("convolutions", convolutions, Natural)
    if wires < 2:
        raise QneuronError("there is nothing to pool in one wire. Give at least two.")
    limits.require_at_most(2 * wires, limits.OPS, "ops", "Use fewer wires.")
    inputs = [f"q{index}" for index in range(wires)]
    live, level, ops = inputs, 0, list[Op]()
    while len(live) > 1:
        level += 1
        blocks = [live[start : start + 3] for start in range(0, len(live), 3)]
        if level <= convolutions:
            ops += [Unitary([left[-1], right[0]], name=f"boundary{level}") for left, right in pairwise(blocks)]
            ops += [Unitary(block, name=_name("block", level, block)) for block in blocks if len(block) > 1]
        live = [block[len(block) // 3] for block in blocks]
        for block, kept in zip(blocks, live, strict=True):
            if measured := [wire for wire in block if wire != kept]:
                ops += [
                    Dephase(measured),
                    Switch(measured, [kept, f"{kept}_a{level}"], name=_name("pool", level, block)),
                ]
    return Network(inputs, live, ops)


def _name(stem: str, level: int, block: Sequence[str]) -> str:
    """A short block at the end of the chain has weights of its own."""
    return f"{stem}{level}" if len(block) == 3 else f"{stem}{level}_end"
