"""A network lowered to a tensor network, with no tensor yet computed.

Each node of the ket has a mirror image in the bra. A wire that is dephased or discarded is one index that both
share, and a control keeps its index, so work follows the network's width and not its number of wires.
"""

import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from qneuron.engine.indices import SAMPLE, new_index
from qneuron.engine.program import Indices
from qneuron.engine.readings import Reading
from qneuron.engine.weights import Weight
from qneuron.network.actions import Action, Apply, Channel, Discard, Fire, Load, Measure, Rotate
from qneuron.network.gates import rotation_matrix
from qneuron.network.op import Dims
from qneuron.states.linalg import Array, dagger, kron
from qneuron.states.paulis import pauli
from qneuron.states.stack import States, is_basis

_JOINED = 1 << 20  # Entries up to which product states that enter together are multiplied out.


class Firing(msgspec.Struct, frozen=True, eq=False):
    """A rus neuron whose `known` inputs, by place, are bits of the samples; the others have the indices `controls`."""

    action: Fire
    known: dict[int, Array]
    controls: Indices


class Coherence(msgspec.Struct, frozen=True):
    """The factor by which a rus neuron fades the coherence between its inputs' values."""

    firing: Firing


class Earlier(msgspec.Struct, frozen=True):
    """The result of an earlier stage of the plan."""

    stage: int


class Incoming(msgspec.Struct, frozen=True):
    """Input states that are set anew for each pass, and have a gradient."""


class Mean(msgspec.Struct, frozen=True):
    """The sum over the samples of the product of some constant nodes."""

    kets: list["Node"]
    joints: list["Node"]
    shared: set[int]


class Node(msgspec.Struct, frozen=True, eq=False):
    """A tensor to be. An array with the index SAMPLE has it first, and holds every sample."""

    indices: Indices
    source: Array | Apply | Rotate | Firing | Coherence | Earlier | Incoming | Mean
    time: int
    varies: bool = False


class Diagram:
    """Takes actions one by one, and then a reading."""

    def __init__(self, sizes: list[int], dims: Dims, weights: Mapping[str, Weight]) -> None:
        self.sizes, self._dims, self._weights = sizes, dims, weights
        self.kets: list[Node] = []
        self.joints: list[Node] = []
        """Nodes that belong to the ket and the bra at once."""
        self.shared = {SAMPLE}
        self.now: dict[str, int] = {}
        """The index of each wire that is in use."""
        self.pure = True
        """Whether every node so far is an isometry of the ket, or a mask on measured wires."""
        self._waiting: dict[str, tuple[tuple[str, ...], Array]] = {}
        self._operators: list[tuple[Array | Incoming, Indices, Indices, int]] = []
        self._firings: list[tuple[Firing, int]] = []
        self._time = 0

    def bra(self, index: int) -> int:
        """The bra's index for one of the ket's."""
        return index if index in self.shared else index + 1

    def start(self, wires: Sequence[str], states: States, incoming: bool) -> None:
        """Give the input wires their states. Each factor enters only when it is first needed."""
        for factor, span in zip(states.factors, states.spans, strict=True):
            covered = tuple(wires[span.start : span.stop])
            if incoming or (factor.ndim == 3 and len(covered) == len(wires)):  # Its trace need not be one.
                self._state(covered, factor, incoming)
            else:
                self._waiting |= dict.fromkeys(covered, (covered, factor))

    def resume(self, node: Node, now: Mapping[str, int], shared: set[int], is_ket: bool) -> None:
        """Start from the result of an earlier stage."""
        (self.kets if is_ket else self.joints).append(node)
        self.now, self.shared, self.pure = dict(now), self.shared | shared, is_ket

    def act(self, action: Action) -> None:
        """Append an action."""
        self._time += 1
        if isinstance(action, Apply | Rotate):
            self._unitary(action)
        elif isinstance(action, Fire):
            self._fire(action)
        elif isinstance(action, Channel):
            which = self._shared_index(len(action.kraus))
            self._matrices(action.kraus, (which,), action.wires)
        elif isinstance(action, Load):
            self.shared.update(self.now[wire] for wire in action.wires if wire in self.now)
            self._state(action.wires, action.state.factors[0])
        elif isinstance(action, Measure) and action.accept is not None:
            indices = self.indices(action.wires)
            self.shared.update(indices)
            mask = np.zeros([self._dims[wire] for wire in action.wires])
            mask[tuple(action.accept.T)] = 1
            self.joints.append(Node(indices, mask, self._time))
        else:
            self.shared.update(self.indices([wire for wire in action.wires if self._in_use(wire)]))
            for wire in action.wires if isinstance(action, Discard) else ():
                self.now.pop(wire, None)

    def indices(self, wires: Sequence[str]) -> Indices:
        """The present index of each wire, bringing in the states of those that have none yet."""
        entering = list({w[0]: w for wire in wires if (w := self._waiting.get(wire))}.values())
        kets = [(covered, factor) for covered, factor in entering if factor.ndim == 2]
        if len(kets) > 1 and len(kets[0][1]) * math.prod(factor.shape[1] for _, factor in kets) <= _JOINED:
            joined = sum((covered for covered, _ in kets), ()), kron([factor for _, factor in kets])
            entering = [joined, *(pair for pair in entering if pair[1].ndim == 3)]
        for covered, factor in entering:
            self._state(covered, factor)
        for wire in wires:
            if wire not in self.now:
                self._state((wire,), np.eye(1, self._dims[wire]))
        return tuple(self.now[wire] for wire in wires)

    def read(self, reading: Reading, diagonal: Sequence[str], weights: Array | None) -> Indices:
        """End with a reading, and give the indices of its result. The wires `diagonal` are measured first."""
        wires = reading.wires
        self.indices(list(wires))
        self._time += 1
        self.shared.update(index for wire, index in self.now.items() if wire not in wires or wire in diagonal)
        result: list[int] = []
        for probe in reading.probes:
            indices = self.indices(probe.wires)
            if probe.diagonal and (probe.array.ndim == 3 or self._firings) and self._resumed_rho is None:
                self.shared.update(indices)
            if probe.array.ndim == 2:
                self.kets.append(Node(self._sample(probe.array) + indices, probe.array.conj(), self._time))
            else:
                result.append(self._shared_index(len(probe.array)))
                self._operators.append((probe.array.swapaxes(1, 2), (result[-1],), indices, self._time))
        result += self.indices(reading.open)
        result += [index + 1 for index in self.indices(reading.open) if index not in self.shared]
        self._close()
        if reading.mean and weights is not None and self.has_samples:
            self.joints.append(Node((SAMPLE,), weights, self._time))
        elif not reading.mean:
            if not self.has_samples and self.sizes[SAMPLE] > 1:
                self.joints.append(Node((SAMPLE,), np.ones(1), self._time))
            result.insert(0, SAMPLE)
        return tuple(result)
