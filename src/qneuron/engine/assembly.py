"""Writing a plan's stages onto a tape."""

from collections.abc import Callable, Sequence

import numpy as np

from qneuron.engine.cost_model import Contraction
from qneuron.engine.indices import SAMPLE
from qneuron.engine.leaves import Leaves
from qneuron.engine.nodes import (
    Coherence,
    Conditioned,
    Earlier,
    Incoming,
    Mean,
    Node,
    RUSRotation,
    TensorNetwork,
    TrainedRotation,
)
from qneuron.engine.paths import ContractionPath, best_path
from qneuron.engine.plan import Plan
from qneuron.engine.products import Rank
from qneuron.engine.program import Program, Tensor
from qneuron.engine.tape import Tape
from qneuron.network.actions import IsometryAction, MeasureAction, UnitaryAction

_SLICE = 1 << 18  # Entries in the largest tensor of a slice of the samples, while a mean is taken.


def assemble(plan: Plan, tape: Tape, leaves: Leaves) -> list[Tensor]:
    """The result of each reading, with its indices in the order of its stage's output."""
    results: list[Tensor] = []

    def tensor(node: Node) -> Tensor:
        match node.source:
            case UnitaryAction() | IsometryAction() | MeasureAction() as action:
                return leaves.isometry(action, node.indices)
            case TrainedRotation() as rotation:
                return leaves.rotation(rotation, node.indices)
            case RUSRotation() as neuron:
                return leaves.neuron(neuron)
            case Coherence() as coherence:
                return leaves.coherence(coherence)
            case Conditioned(inner, mask, otherwise):
                return tape.offset(tape.contract(tensor(inner), tensor(mask), node.indices), tensor(otherwise))
            case Incoming():
                return leaves.states(node.indices)
            case Earlier(stage):
                return results[stage]
            case Mean(network):
                return _mean(network, tape.program)
            case array:
                return leaves.array(array, node.indices)

    positions = {wire: position for position, wire in enumerate(plan.job.graph.dims)}
    for stage in plan.stages:
        if stage.chain:
            results.append(_evolve(stage, tape, tensor, lambda index: positions.get(plan.wire_of.get(index, ""), -1)))
        else:
            results.append(_contract(stage, tape, tensor))
    return [_in_order(results[number], plan.stages[number].network, tape.program) for number in plan.results]


def _evolve(stage: ContractionPath, tape: Tape, tensor: Callable[[Node], Tensor], rank: Rank) -> Tensor:
    kets = _merged(tape, stage.fusions, dict(enumerate(map(tensor, stage.network.kets))))
    blocks = [(kets.pop(each.b), each.keep) for each in stage.contractions]
    return tape.evolve(kets.popitem()[1], blocks, rank, stage.stored)


def _contract(stage: ContractionPath, tape: Tape, tensor: Callable[[Node], Tensor]) -> Tensor:
    network = stage.network
    kets = _merged(tape, stage.fusions, dict(enumerate(map(tensor, network.kets))))
    terms = dict(enumerate(kets.values()))
    for ket in kets.values():
        bra = tape.program.conjugate(ket)
        terms[len(terms)] = Tensor(bra.array, network.mirrored(bra.indices), bra.constant, bra.lease)
    terms.update(enumerate(map(tensor, network.joints), len(terms)))
    kets.clear()
    (result,) = _merged(tape, stage.contractions, terms).values()
    return tape.total(result, network.output.__contains__)


def _merged(tape: Tape, contractions: Sequence[Contraction], terms: dict[int, Tensor]) -> dict[int, Tensor]:
    for number, (a, b, keep) in enumerate(contractions, len(terms)):
        terms[number] = tape.contract(terms.pop(a), terms.pop(b), keep)
    return terms


def _in_order(tensor: Tensor, network: TensorNetwork, program: Program) -> Tensor:
    return program.arrange(tensor, [index for index in network.output if index in tensor.indices])


def _mean(network: TensorNetwork, outer: Program) -> Tensor:
    """Sum a network of constants over the samples, a slice at a time so that memory stays bounded."""
    sizes, samples = list(outer.sizes), outer.sizes[SAMPLE]
    stage = best_path(network, sizes, gradient=False, average=False)
    tensors = [node.indices for node in network.kets + network.joints]
    tensors += [tuple(contraction.keep) for contraction in stage.fusions + stage.contractions]
    each = max(outer.size(indices) for indices in tensors if SAMPLE in indices) // samples
    length = max(1, max(_SLICE, 4 * outer.size(network.output)) // each)
    program = Program(sizes, outer.backend)
    total = None
    for start in range(0, samples, length):
        rows = slice(start, min(start + length, samples))
        sizes[SAMPLE] = rows.stop - start

        def tensor(node: Node, rows: slice = rows) -> Tensor:
            return program.constant(np.asarray(node.source)[rows], node.indices)

        part = _contract(stage, Tape(program), tensor)
        total = part if total is None else program.add(total, part)
    assert total is not None
    return total
