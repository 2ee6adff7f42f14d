"""Changes to the network itself, which are tried before any block becomes gates."""

from collections.abc import Iterator

import numpy as np

from qneuron.network.op import Op
from qneuron.network.unitaries import Gate, Switch, Unitary
from qneuron.quantum.linalg import Array, polar
from qneuron.simplifying.blocks import Block, blocks
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.opening import is_piece, rebuilt
from qneuron.simplifying.trainer import Trainer


def edited(bench: Trainer, draft: Candidate) -> Iterator[Candidate]:
    """Drafts in which measured bits only steer a unitary, and circuit neurons lose the gates that they can spare."""
    for block in blocks(draft.network):
        if found := bench.first(Candidate.of(draft.valued.replace(ops=ops)) for ops in _steered(draft, block)):
            yield (draft := found)
    for name in dict.fromkeys(op.name for op in draft.network.ops if isinstance(op, Gate) and is_piece(op)):
        fewer = [op for op in draft.valued.ops if op.name != name]
        if bench.budget.left and (found := bench.first([Candidate.of(rebuilt(bench.standard.lead.task, fewer))])):
            yield (draft := found)


def _steered(draft: Candidate, block: Block) -> Iterator[list[Op]]:
    """The ops with a switch in a block's place: on all its measured wires, or failing that on all but one."""
    bits = sorted(block.measured - set(range(block.controls)))
    for chosen in [bits, *(sorted(set(bits) - {spared}) for spared in bits)]:
        if 0 < len(chosen) < len(block.turning):
            yield [_switch(op, block, chosen) if op.name == block.name else op for op in draft.valued.ops]


def _switch(op: Op, block: Block, bits: list[int]) -> Op:
    assert isinstance(op, Unitary | Switch)
    others = [place for place in block.turning if place not in bits]
    controls, wires = ([op.touched[place] for place in places] for places in ([*range(block.controls), *bits], others))
    stack = _branches(op.matrix, [place - block.controls for place in bits + others], len(bits))
    return Switch(controls, wires, stack, inverse=op.inverse).replace_unchecked(name=op.name)


def _branches(matrix: Array, order: list[int], bits: int) -> Array:
    """For each value of the first `bits` wires in `order`, the unitary nearest to what most often befalls the rest."""
    width, values = len(order), 2**bits
    axes = [0, *(1 + place for place in order), *(1 + width + place for place in order)]
    side = 2**width // values
    parts = matrix.reshape(-1, *[2] * 2 * width).transpose(axes).reshape(-1, values, side, values, side)
    parts = parts.transpose(0, 3, 1, 2, 4).reshape(-1, values, side, side)
    return polar(parts[np.arange(len(parts)), np.linalg.norm(parts, axis=(2, 3)).argmax(1)])
