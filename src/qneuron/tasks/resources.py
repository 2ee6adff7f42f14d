"""What a network uses: wires, weights, and what passes between its parties."""

import math
from collections.abc import Sequence

import msgspec

from qneuron.engine.weights import WeightSpace
from qneuron.network.actions import Action, MeasureAction, PrepareAction
from qneuron.network.channels import Postselect, Reset, Send
from qneuron.network.instruments import Filter, Instrument
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.tasks.task import Task


class Resources(msgspec.Struct, frozen=True):
    """Counts for a whole network. A wire of dimension d counts as log₂ d bits or qubits."""

    wires: int
    ops: int
    weights: int
    """The real numbers that training can change."""
    measurements: int
    bits_sent: float
    qubits_sent: float
    shared_states: int
    """Prepared states that span parties."""
    postselections: int
    joint_postselections: int
    """Those of them that span parties, and so need messages of their own."""


def resources(network: Network) -> Resources:
    """Count what a network uses."""
    sent = {"classical": 0.0, "quantum": 0.0}
    shared = joint = 0
    for number, (op, actions) in enumerate(zip(network.ops, network.graph.op_actions, strict=True)):
        held = {wire: network.graph.holder(wire, number) for wire in op.touched}
        if isinstance(op, Send):
            sent[op.channel] += sum(math.log2(network.wires[wire]) for wire in op.wires if held[wire] != op.to)
        shared += sum(
            isinstance(action, PrepareAction) and len(set(map(held.get, action.wires))) > 1 for action in actions
        )
        joint += isinstance(op, Postselect) and len(set(held.values())) > 1
    return Resources(
        wires=len(network.wires),
        ops=len(network.ops),
        weights=WeightSpace(network.graph).freedom,
        measurements=sum(map(_measurements, network.ops, network.graph.op_actions)),
        bits_sent=sent["classical"],
        qubits_sent=sent["quantum"],
        shared_states=shared,
        postselections=sum(isinstance(op, Postselect | Filter) for op in network.ops),
        joint_postselections=joint,
    )


def _measurements(op: Op, actions: Sequence[Action]) -> int:
    """How many of its own wires an op measures. A message's copy is classical already."""
    own = {*(op.wires if isinstance(op, Send) else op.touched), *op.condition_wires}
    return sum(len(own.intersection(action.wires)) for action in actions if isinstance(action, MeasureAction))


def used_up_wires(network: Network) -> dict[str, str]:
    """Each wire that is still read after a channel, filter or measurement has left it in |0⟩, with that op's name.

    Such a wire was usually meant to be among the op's `outputs`.
    """
    graph, found = network.graph, {}
    for number, op in enumerate(network.ops):
        if not isinstance(op, Instrument) or op.when is not None:
            continue
        for wire in (wire for wire in op.takes if wire not in op.gives):
            if (index := graph.following(wire, graph.time_of(number + 1))) is None:
                is_read = wire in network.outputs
            else:
                later = network.ops[graph.op_at(index)]
                is_read = wire not in later.needs_fresh and not isinstance(later, Reset)
            if is_read:
                found[wire] = str(op.name)
    return found


def idle_ops(task: Task) -> list[str]:
    """The trainable ops that cannot change the cost, as one with a misspelt wire may not."""
    ops = task.network.ops
    read: dict[int | None, dict[str, bool]] = {}
    terms = [*task.terms, *(term for constraint in task.constraints for term in constraint.terms)]
    for reading in (reading for term in terms for reading in term.readings):
        read.setdefault(reading.stop, {}).update(dict.fromkeys(reading.wires, False))
    cones = (task.graph.light_cone(wires, stop) for stop, wires in read.items())
    felt = {ops[task.graph.op_at(index)].name for cone in cones for index in cone}
    trainable = (str(op.name) for op in ops if op.trainable)
    return [name for name in dict.fromkeys(trainable) if name not in felt]
