"""A network's trainable ops as plain unitaries, switches and rotations, and a network of other ops in its place."""

from collections.abc import Iterator, Sequence

import numpy as np

from qneuron.network.actions import Action, ChannelAction, DiscardAction, MeasureAction, RotationAction, UnitaryAction
from qneuron.network.channels import Prepare
from qneuron.network.network import Network
from qneuron.network.neuron import Neuron
from qneuron.network.op import Op
from qneuron.network.unitaries import Gate, Rotation, Switch, Unitary
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import block_diagonal
from qneuron.tasks.matrices import op_unitary
from qneuron.tasks.task import Task

_APART = "\0"  # No user's name has it, so the names of pieces clash with none.


def piece_name(name: str, number: int) -> str:
    """The name of a piece of an op."""
    return f"{name}{_APART}{number}"


def is_piece(op: Op) -> bool:
    """Whether an op comes from a trainable one, and so may be changed."""
    return _APART in (op.name or "")


def owner(name: str) -> str:
    """The name of the op that a piece comes from."""
    return name.partition(_APART)[0]


def opened(task: Task) -> Network:
    """The task's network with its trainable unitaries on qubits in pieces.

    Where an extra cost reads just after one of them, an identity gate takes its name.
    """
    network, read_after = task.network, {extra.after for extra in task.require_cost().extra}
    ops: list[Op] = []
    for number, op in enumerate(network.ops):
        if not isinstance(op, Unitary | Switch | Rotation) or op.fixed or set(network.dims_of(op.touched)) != {2}:
            ops.append(op)
            continue
        ops += _pieces(op, network)
        if op.name in read_after and network.position(str(op.name)) == number:
            ops.append(Gate(op.touched[-1:], "i", name=op.name))
    return rebuilt(task, ops)


def rebuilt(task: Task, ops: Sequence[Op]) -> Network:
    """The task's network with other ops. Wires that nothing touches are gone, and each party keeps the rest."""
    network = task.network
    read = [wire for extra in task.require_cost().extra for wire in extra.wires or ()]
    wires = dict.fromkeys([*network.inputs, *(wire for op in ops for wire in op.touched), *network.outputs, *read])
    actions = (action for op in ops for action in op.actions(network.wires))
    changed = {wire for action in actions if _sets(action) for wire in action.wires}.union(network.inputs)
    idle = [Prepare([wire], "0") for wire in wires if wire not in changed]
    parties = network.parties and {
        party: [wire for wire in network.graph.handovers if network.graph.holder(wire) == party and wire in wires]
        for party in network.parties
    }
    dims = network.dims and {wire: dim for wire, dim in network.dims.items() if wire in wires}
    return Network(network.inputs, network.outputs, [*idle, *ops], dims, parties)


def _sets(action: Action) -> bool:
    return not isinstance(action, MeasureAction | DiscardAction | ChannelAction)


def _pieces(op: Unitary | Switch | Rotation, network: Network) -> Iterator[Op]:
    """A circuit neuron keeps its layout. Any other neuron is one unitary."""
    name = piece_name(str(op.name), 0)
    if isinstance(op, Switch | Rotation):
        yield op.replace_unchecked(name=name)
    elif not isinstance(op, Neuron) or op.form != "circuit":
        yield Unitary(op.wires, op_unitary(op, network.wires), inverse=op.inverse).replace_unchecked(name=name)
    else:
        actions = list(enumerate(op.replace_unchecked(inverse=False).actions(network.wires)))
        for number, action in reversed(actions) if op.inverse else actions:
            yield _piece(action, op.inverse).replace_unchecked(name=piece_name(str(op.name), number))


def _piece(action: Action, inverse: bool) -> Op:
    if isinstance(action, RotationAction):
        return Rotation(action.wires, action.axis, action.angle, inverse=inverse)
    assert isinstance(action, UnitaryAction)
    wires, matrix = action.controls + action.wires, block_diagonal(action.stack())
    for gate in ("cx", "cy", "cz") if action.name is None else ():
        if np.array_equal(matrix, gate_matrix(gate)):
            return Gate(wires, gate)
    return Unitary(wires, matrix, inverse=inverse)
