"""The full unitary of an op, whatever its form."""

import math

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.network.actions import RotationAction, UnitaryAction
from qneuron.network.graph import WireGraph
from qneuron.network.network import Network
from qneuron.network.op import Dims, Op, Trainable
from qneuron.network.unitaries import Switch
from qneuron.quantum.families import basis
from qneuron.quantum.linalg import Array
from qneuron.tasks.outputs import Outputs


def op_unitary(op: Op, dims: Dims) -> Array:
    """The unitary that an op's weights stand for, on all its wires, leaving `inverse` aside."""
    if isinstance(op, Trainable):
        op = op.replace_unchecked(inverse=False)
    actions = op.actions(dims)
    if not actions or not all(isinstance(action, UnitaryAction | RotationAction) for action in actions):
        raise QneuronError(f"a {op.kind} op is not a unitary.")
    if len(actions) == 1 and isinstance(actions[0], UnitaryAction | RotationAction) and not actions[0].controls:
        return actions[0].stack()[0]
    wires, advice = op.touched, "Model.unitaries gives its parts instead."
    limits.require_at_most(_dim(op, dims), limits.MATRIX_DIM, "rows in a whole unitary", advice)
    graph = WireGraph(wires, wires, [actions], {wire: dims[wire] for wire in wires})
    return np.ascontiguousarray(Outputs(graph, basis(graph.dims_of(wires))).kets.T)


def unitaries(network: Network) -> dict[str, Array]:
    """By name, the unitary of each op that is one, or a switch's stack of them.

    A neuron that is too wide for one matrix gives its trainable parts, as "name/0", "name/1", ...
    """
    found: dict[str, Array] = {}
    for op, actions in zip(network.ops, network.graph.op_actions, strict=True):
        if (
            op.name is None
            or op.name in found
            or not actions
            or not isinstance(actions[0], UnitaryAction | RotationAction)
        ):
            continue
        if isinstance(op, Switch):
            found[op.name] = op.matrix
        elif _dim(op, network.wires) <= limits.MATRIX_DIM:
            found[op.name] = op_unitary(op, network.wires)
        else:
            found |= _parts(op, network.wires)
    return found


def _parts(op: Op, dims: Dims) -> dict[str, Array]:
    parts = {}
    for action in op.replace_unchecked(inverse=False, fixed=False).actions(dims):
        if action.name is not None and isinstance(action, UnitaryAction | RotationAction) and not action.inverse:
            parts[action.name] = action.stack() if action.controls else action.stack()[0]
    return parts


def _dim(op: Op, dims: Dims) -> int:
    return math.prod(dims[wire] for wire in op.touched)
