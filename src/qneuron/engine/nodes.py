"""Tensors that are described, but not yet computed."""

import msgspec

from qneuron.engine.program import Indices
from qneuron.network.actions import IsometryAction, MeasureAction, RotationAction, RUSAction, UnitaryAction
from qneuron.quantum.linalg import Array


class TrainedRotation(msgspec.Struct, frozen=True, eq=False):
    """A trainable rotation. `parts` holds the projectors that take the phases e^(iθ/2) and e^(−iθ/2)."""

    action: RotationAction
    parts: Array


class RUSRotation(msgspec.Struct, frozen=True, eq=False):
    """A rus neuron's rotation. The inputs in `known`, by position, are basis kets; `controls` are the rest."""

    action: RUSAction
    known: dict[int, Array]
    controls: Indices
    target: Indices
    """The target's new index, and its old one unless it was fresh."""


class Coherence(msgspec.Struct, frozen=True):
    """The factor by which a rus neuron fades the coherence between the values of the controls `coherent`."""

    neuron: RUSRotation
    coherent: Indices


class Conditioned(msgspec.Struct, frozen=True, eq=False):
    """The tensor `node` × `mask` + `otherwise`: an action where its condition holds, and the identity elsewhere."""

    node: "Node"
    mask: "Node"
    otherwise: "Node"


class Earlier(msgspec.Struct, frozen=True):
    """The result of an earlier stage of the plan."""

    stage: int


class Incoming(msgspec.Struct, frozen=True):
    """Input states that are set anew for each pass, and have a gradient."""


class Mean(msgspec.Struct, frozen=True):
    """The sum over the samples of a network of constants."""

    network: "TensorNetwork"


Weighted = UnitaryAction | IsometryAction | MeasureAction
NodeSource = Array | Weighted | TrainedRotation | RUSRotation | Coherence | Conditioned | Earlier | Incoming | Mean


class Node(msgspec.Struct, frozen=True, eq=False):
    """One tensor of a network. An array with the index SAMPLE has it first, and holds every sample."""

    indices: Indices
    source: NodeSource
    time: int
    varies: bool = False
    """Whether it changes from one pass to the next."""
    wires: tuple[str, ...] = ()


class TensorNetwork(msgspec.Struct, frozen=True, eq=False):
    """A tensor network. Each of `kets` has a mirror image in the bra; `joints` belong to both sides at once."""

    kets: list[Node]
    joints: list[Node]
    shared: set[int]
    """The indices that are the same in the ket and the bra."""
    output: Indices
    along_chain: bool = False
    """Whether it holds matrix product states, and the times of its nodes follow their sites."""

    def mirrored(self, indices: Indices) -> Indices:
        """The bra's indices for some of the ket's."""
        return tuple(index if index in self.shared else index + 1 for index in indices)
