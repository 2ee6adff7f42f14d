"""The full unitary of an op, whatever its form."""

import numpy as np

from qneuron.errors import QneuronError
from qneuron.network.actions import Apply, Rotate
from qneuron.network.network import Network
from qneuron.network.op import Dims, Op, Trainable, matrix_side
from qneuron.network.unitary_ops import Switch
from qneuron.states.families import basis
from qneuron.states.linalg import Array
from qneuron.tasks.outputs import Outputs


def op_unitary(op: Op, dims: Dims) -> Array:
    """The unitary that an op's weights stand for, on all its wires, leaving `inverse` aside."""
    if isinstance(op, Trainable):
        op = op._trusting(inverse=False)
    actions = op.actions(dims)
    if not actions or not all(isinstance(action, Apply | Rotate) for action in actions):
        raise QneuronError(f"a {op.kind} op is not a unitary.")
    if len(actions) == 1 and isinstance(actions[0], Apply | Rotate) and not actions[0].controls:
        return actions[0].stack()[0]
    matrix_side(op.touched, dims)
    wires = op.touched
    plain = Network(wires, wires, [], {wire: dims[wire] for wire in wires})._trusting(ops=(op,))  # No wire is fresh.
    return np.ascontiguousarray(Outputs(plain, basis(plain.dims_of(wires))).kets.T)


def unitaries(network: Network) -> dict[str, Array]:
    """By name, the unitary of each op that is one, or a switch's stack of them."""
    found: dict[str, Array] = {}
    for op, actions in zip(network.ops, network.op_actions, strict=True):
        if op.name is not None and op.name not in found and actions and isinstance(actions[0], Apply | Rotate):
            found[op.name] = op.matrix if isinstance(op, Switch) else op_unitary(op, network.wires)
    return found
