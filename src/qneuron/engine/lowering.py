"""From actions to a tensor network.

A wire that is dephased or discarded is one index that the ket and the bra share, and a control keeps its index, so
work follows the network's width and not its number of wires.
"""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from qneuron import limits
from qneuron.engine.chains import along_the_chain, site_tensors
from qneuron.engine.indices import POINT, SAMPLE, new_index
from qneuron.engine.nodes import (
    Coherence,
    Conditioned,
    Incoming,
    Node,
    NodeSource,
    RUSRotation,
    TensorNetwork,
    TrainedRotation,
)
from qneuron.engine.program import Indices
from qneuron.engine.readings import Reading
from qneuron.engine.weights import Weight
from qneuron.network.actions import (
    Action,
    CaseAction,
    ChannelAction,
    Condition,
    DiscardAction,
    IsometryAction,
    MeasureAction,
    PrepareAction,
    RotationAction,
    RUSAction,
    UnitaryAction,
)
from qneuron.network.op import Dims
from qneuron.network.subspace import SubspaceAction, projected
from qneuron.quantum.linalg import Array, kron
from qneuron.quantum.measures import square_root
from qneuron.quantum.mps import MPS
from qneuron.quantum.paulis import pauli
from qneuron.quantum.states import States, is_basis

_JOINED = 1 << 20  # Entries up to which product states that enter together are multiplied out.


class LoweringContext(msgspec.Struct, frozen=True):
    """The index sizes, wire dimensions, weights and input states that all stages of one plan have in common."""

    sizes: list[int]
    dims: Dims
    weights: Mapping[str, Weight]
    """The trainable weights. An action that is not named here is taken at its own values."""
    sample_weights: Array
    """The weight of each sample."""
    fed: bool
    """Whether the samples change from one pass to the next."""
    wire_of: dict[int, str]
    """The wire that each index belongs to."""
    inputs: Mapping[str, tuple[tuple[str, ...], Array]]
    """For each input wire, the wires and the states of the factor that it belongs to."""


class Lowering:
    """Takes a start, then actions one by one, then a reading."""

    def __init__(self, context: LoweringContext) -> None:
        self._context, self._dims = context, context.dims
        self.kets: list[Node] = []
        self.joints: list[Node] = []
        self.shared = {SAMPLE, POINT}
        self.now: dict[str, int] = {}
        """The index of each wire that is in use."""
        self.pure = True
        """Whether every node so far is an isometry of the ket, or a mask on measured wires."""
        self._inputs: Mapping[str, tuple[tuple[str, ...], Array]] = {}
        self._entered: set[str] = set()
        self._neurons: list[Node] = []
        self._chains: dict[str, tuple[MPS, dict[int, int]]] = {}
        """For each input that is a matrix product state, by its first wire, the index of each site that has entered."""
        self._sites: dict[int, int] = {}
        """The site of each index of a matrix product state."""
        self._conditions: dict[Node, Node] = {}
        """The mask of each of `_neurons` that has a condition."""
        self._time = 0

    def start(self, incoming: bool) -> None:
        """Give the input wires their states. Each factor enters only when it is first needed."""
        self._inputs = self._context.inputs
        for covered, factor in self._inputs.values():
            # The trace of a single density matrix need not be one.
            if not incoming and (factor.ndim == 2 or len(covered) < len(self._inputs)):
                break
            if self._waits(covered[0]):
                self._state(covered, factor, incoming)

    def resumed(self, node: Node, is_ket: bool) -> "Lowering":
        """A lowering that goes on from `node`, the contraction of this one's ket or of all of it."""
        after = Lowering(self._context)
        after.kets, after.joints = ([node], list(self.joints)) if is_ket else ([], [node])
        after.now = {wire: index for wire, index in self.now.items() if index in node.indices}
        after.shared, after._time = set(self.shared), self._time
        return after

    def act(self, action: Action) -> None:
        """Append an action."""
        self._time += 1
        if action.when is not None:
            self._conditional(action, action.when)
        elif isinstance(action, UnitaryAction | RotationAction):
            self._unitary(action)
        elif isinstance(action, IsometryAction):
            self._isometry(action)
        elif isinstance(action, SubspaceAction):
            (self._project if action.projects else self._embed)(action)
        elif isinstance(action, RUSAction):
            self._rus(action)
        elif isinstance(action, ChannelAction):
            indices, columns = self._through(action.wires, action.kraus)
            self._add(self.kets, (self._shared_index(len(columns)), *indices), columns, wires=action.wires)
        elif isinstance(action, CaseAction):
            self._by_sample(action)
        elif isinstance(action, PrepareAction):
            self.shared.update(self.now[wire] for wire in action.wires if wire in self.now)
            self._state(action.wires, action.state.factors[0])
        elif isinstance(action, MeasureAction) and action.accept is not None:
            self.shared.update(self.indices(action.wires))
            self._accept(action)
        else:
            self.shared.update(self.indices([wire for wire in action.wires if self._in_use(wire)]))
            for wire in action.wires if isinstance(action, DiscardAction) else ():
                self.now.pop(wire, None)

    def indices(self, wires: Sequence[str]) -> Indices:
        """The present index of each wire, bringing in the states of those that have none yet."""
        for wire in wires:
            if self._waits(wire) and isinstance(self._inputs[wire][1], MPS):
                self._enter_site(wire)
        entering = list(dict(self._inputs[wire] for wire in wires if self._waits(wire)).items())
        kets = [(covered, factor) for covered, factor in entering if factor.ndim == 2]
        if len(kets) > 1 and len(kets[0][1]) * math.prod(factor.shape[1] for _, factor in kets) <= _JOINED:
            joined = sum((covered for covered, _ in kets), ()), kron([factor for _, factor in kets])
            entering = [joined, *((covered, factor) for covered, factor in entering if factor.ndim == 3)]
        for covered, factor in entering:
            self._state(covered, factor)
        for wire in wires:
            if wire not in self.now:
                self._state((wire,), np.eye(1, self._dims[wire]))
        return tuple(self.now[wire] for wire in wires)

    def read(self, reading: Reading, averaged: bool = False, measured: Sequence[str] = ()) -> TensorNetwork:
        """End with a reading. `averaged` says that the samples are summed already; `measured` wires are dephased."""
        wires = reading.wires
        self.indices(list(wires))
        self._time += 1
        self.shared.update(index for wire, index in self.now.items() if wire not in wires or wire in measured)
        output: list[int] = []
        for probe in reading.probes:
            indices = self.indices(probe.wires)
            # A basis ket is best taken on the ket's side alone, unless that would keep a rus neuron coherent.
            if (probe.array.ndim == 3 or self._neurons) and probe.diagonal:
                self.shared.update(indices)
            if isinstance(probe.array, MPS):
                self._chain(MPS(site.conj() for site in probe.array.sites), dict(enumerate(indices)))
            elif probe.array.ndim == 2:
                self._add(self.kets, _sample(probe.array) + indices, probe.array.conj())
            else:
                output.append(self._shared_index(len(probe.array)))
                self._add(self.joints, (output[-1], *_bras(indices), *indices), probe.array)
        opened = self.indices(reading.open)
        if reading.form == "diagonal":
            self.shared.update(opened)
        bras = () if reading.form == "diagonal" else _bras(self.indices([w for w in reading.open if w not in measured]))
        lead = (POINT,) if reading.mean else (POINT, SAMPLE)
        return self._closed((*lead, *output, *opened, *bras), reading.mean and not averaged)

    def _closed(self, output: Indices, weigh: bool) -> TensorNetwork:
        """Add the nodes that depend on which indices have ended up shared."""
        for states, physical in self._chains.values():
            self._chain(states, physical)
        for node in self._neurons:
            neuron = node.source
            assert isinstance(neuron, RUSRotation)
            coherent = tuple(index for index in neuron.controls if index not in self.shared)
            if neuron.action.depth and (coherent or neuron.action.postselects):
                alike = tuple(index for index in node.indices if index not in coherent + neuron.target)
                indices = alike + coherent + _bras(coherent)
                factor = Node(indices, Coherence(neuron, coherent), node.time, node.varies)
                if (mask := self._conditions.get(node)) is not None:
                    factor = _conditioned(factor, mask, Node(mask.indices, 1 - np.asarray(mask.source), node.time))
                self.joints.append(factor)
        for index in sorted({*output, *(index for node in self.joints for index in node.indices)}):
            if index % 2 and index - 1 in self.shared:  # Only the diagonal of a measured wire counts.
                self._add(self.joints, (index - 1, index), np.eye(self._context.sizes[index]))
        sample_weights, present = (
            self._context.sample_weights,
            {index for node in self.kets + self.joints for index in node.indices},
        )
        if len(sample_weights) > 1 and (weigh or (SAMPLE in output and SAMPLE not in present)):
            self._add(self.joints, (SAMPLE,), sample_weights if weigh else np.ones(len(sample_weights)))
        if POINT not in present and (self._context.sizes[POINT] > 1 or not present):
            self._add(self.joints, (POINT,), np.ones(self._context.sizes[POINT]))
        network = TensorNetwork(self.kets, self.joints, self.shared, output)
        return along_the_chain(network, self._sites, self._context.wire_of) if self._sites else network

    def _state(self, wires: tuple[str, ...], factor: Array, incoming: bool = False) -> None:
        self._entered.update(wires)
        indices = self._renew(wires)
        source = Incoming() if incoming else factor
        if isinstance(factor, MPS):
            self._chain(factor, dict(enumerate(indices)))
        elif factor.ndim == 2:
            self._add(self.kets, _sample(factor) + indices, source, incoming, wires)
        else:
            self.pure = False
            self._add(self.joints, _sample(factor) + indices + _bras(indices), source, incoming)

    def _unitary(self, action: UnitaryAction | RotationAction) -> None:
        weight = self._context.weights.get(action.name or "")
        if weight is None and isinstance(action, UnitaryAction):
            action = action.with_controls(self._dims)
        controls = self.indices(action.controls)
        source: NodeSource
        if weight is None:
            indices, source = self._through(action.wires, action.stack())
        elif isinstance(action, RotationAction):
            generator = pauli(action.axis) * (-1 if action.inverse else 1)
            identity = np.eye(len(generator))
            indices, parts = self._through(action.wires, np.array([identity - generator, identity + generator]) / 2)
            source = TrainedRotation(action, parts)
        else:
            before = self.indices([wire for number, wire in enumerate(action.wires) if number not in weight.fresh])
            self.shared.update(self.now[action.wires[p]] for p in weight.fresh if action.wires[p] in self.now)
            after = self._renew(action.wires)
            indices, source = before + after if action.inverse else after + before, action
        trained = weight is not None
        self._add(self.kets, _point(trained) + controls + indices, source, trained, action.controls + action.wires)

    def _isometry(self, action: IsometryAction) -> None:
        trained = action.name in self._context.weights
        controls, before = self.indices(action.controls), self.indices(action.takes)
        self.indices([wire for wire in action.gives if self._waits(wire)])  # An input that was discarded unread.
        for wire in action.wires:
            if (index := self.now.pop(wire, None)) is not None and wire not in action.takes:
                self.shared.add(index)
        after = self._renew(action.gives)
        indices = controls + (before + after if trained and action.inverse else after + before)
        self._add(self.kets, _point(trained) + indices, action if trained else action.stack(), trained, action.touched)
        self.pure &= not action.inverse

    def _by_sample(self, action: CaseAction) -> None:
        assert action.kraus is not None
        samples, operators, *shape = action.kraus.shape
        indices, columns = self._through(action.wires, action.kraus.reshape(-1, *shape))
        lead = (*_sample(action.kraus), self._shared_index(operators))
        self._add(self.kets, lead + indices, columns.reshape(samples, -1), wires=action.wires)
        self.pure = False

    def _accept(self, action: MeasureAction) -> None:
        """Post-select on measured wires. A rule that is being learned sets a flag, which is then post-selected."""
        assert action.accept is not None
        indices = self.indices(action.wires)
        if action.name in self._context.weights:
            flag = self._shared_index(2)
            self._add(self.kets, (POINT, *indices, flag), action, True, action.wires)
            self._add(self.joints, (flag,), np.eye(1, 2)[0])
            self.pure = False
        else:
            mask = np.zeros([self._dims[wire] for wire in action.wires])
            mask[tuple(action.accept.T)] = 1
            self._add(self.joints, indices, mask)

    def _conditional(self, action: Action, when: Condition) -> None:
        """Apply an action where a condition holds: its tensor times a mask, plus the identity times the opposite."""
        tested = self.indices(when.wires)
        self.shared.update(tested)
        self.pure = False
        mask, action = Node(tested, when.mask.astype(float), self._time), action.conditioned(None)
        if isinstance(action, MeasureAction | DiscardAction):
            self._conditional_reading(action, mask)
        else:
            self._masked(self._as_channel(action) if isinstance(action, PrepareAction) else action, mask)

    def _conditional_reading(self, action: MeasureAction | DiscardAction, mask: Node) -> None:
        for wire in action.wires:
            levels = np.eye(self._dims[wire])
            if self._in_use(wire) and (action.clears or self.indices([wire])[0] not in self.shared):
                kraus = (levels[:1] if action.clears else levels)[:, :, None] * levels[:, None, :]
                self._masked(ChannelAction((wire,), kraus=kraus), mask)
        if isinstance(action, MeasureAction) and action.accept is not None:
            indices = self.indices(action.wires)
            self._accept(action)
            if action.name in self._context.weights:
                flag, failed = self.kets[-1].indices[-1], 1 - np.asarray(mask.source)
                otherwise = Node((*mask.indices, flag), np.multiply.outer(failed, [1.0, 0.0]), self._time)
                self.kets[-1] = _conditioned(self.kets[-1], mask, otherwise)
            else:
                rejected = np.multiply.outer(np.asarray(mask.source), 1 - np.asarray(self.joints[-1].source))
                self.joints[-1] = Node(mask.indices + indices, 1 - rejected, self._time)

    def _masked(self, action: Action, mask: Node) -> None:
        """Append an action that is one tensor of the ket, where `mask` is 1. Elsewhere its wires pass unchanged."""
        self.indices([wire for wire in action.touched if wire in action.reads or self._in_use(wire)])
        before = {wire: self.now.get(wire) for wire in action.wires}
        controls, shared = set(self.indices(action.controls)), self.shared & set(before.values())
        self.act(action)
        self.shared -= set(before.values()) - shared
        node, passed = self.kets[-1], []
        zeros: list[int] = []
        for wire, old in before.items():
            if wire not in self.now:  # It is left in |0⟩.
                zeros += self._renew([wire])
            if old is not None and old not in node.indices:  # It is fresh where the condition holds.
                zeros.append(old)
            if old is not None and old != self.now[wire]:
                passed.append((old, self.now[wire]))
        free = {POINT, SAMPLE, *controls, *before.values(), *(new for _, new in passed)}
        unused = [index for index in dict.fromkeys(node.indices + tuple(zeros)) if index not in free]
        sizes, holds = self._context.sizes, np.asarray(mask.source)
        size = holds.size * math.prod(sizes[index] for index in (*unused, *itertools.chain(*passed)))
        limits.require_memory(64 * size, "this op with when", "Use fewer wires in it.")
        acting = _outer([holds, *(np.eye(1, sizes[index]) for index in zeros)])
        idle = _outer(
            [1 - holds, *(np.eye(1, sizes[index]) for index in unused), *(np.eye(sizes[i]) for i, _ in passed)]
        )
        self.kets[-1] = _conditioned(
            node,
            Node((*mask.indices, *zeros), acting, node.time),
            Node((*mask.indices, *unused, *itertools.chain(*passed)), idle, node.time),
        )
        if isinstance(action, RUSAction):
            self._conditions[node] = mask

    def _as_channel(self, action: PrepareAction) -> CaseAction:
        """A preparation as the Kraus operators √p |v⟩⟨0| on its fresh wires."""
        state = action.state
        kets = state.kets[:, None] if state.pure else square_root(state.rho).swapaxes(1, 2)
        return CaseAction(action.wires, kraus=kets[..., None] * np.eye(1, kets.shape[-1]))

    def _enter_site(self, wire: str) -> None:
        """Give one wire of a matrix product state its index. The tensors follow once all such wires are known."""
        covered, states = self._inputs[wire]
        assert isinstance(states, MPS)
        self._entered.add(wire)
        self._chains.setdefault(covered[0], (states, {}))[1][covered.index(wire)] = self._renew([wire])[0]
        self.pure = False

    def _chain(self, states: MPS, physical: Mapping[int, int], which: Indices = (SAMPLE,)) -> None:
        """Add matrix product states, among which the indices `which` choose."""
        self.pure, bond = False, functools.partial(new_index, self._context.sizes)
        for site, (indices, array) in enumerate(
            site_tensors(states, physical, bond, self._shared_index), min(physical)
        ):
            self._sites |= dict.fromkeys(indices[1:], site)
            self._add(self.kets, which + indices if len(array) > 1 else indices, array)

    def _project(self, action: SubspaceAction) -> None:
        """The result is a sum of two networks. Where it can be, it is computed from the inputs, and replaces them."""
        factors = dict(self._inputs[wire] for wire in action.wires if self._waits(wire))
        if (
            self._time == 1
            and self.joints
            and tuple(self._inputs) == action.wires
            and self.joints[0].source is self._inputs[action.wires[0]][1]
        ):
            factors, self.joints, self.now = dict(self._inputs.values()), [], {}  # One density matrix enters at once.
        if tuple(wire for covered in factors for wire in covered) != action.wires:
            self.act(ChannelAction(action.wires, kraus=action.kraus()))
            self.act(DiscardAction(action.clears))
            return
        self._entered.update(action.wires)
        code = projected(action.basis, States([2] * len(action.wires), list(factors.values())))
        if all(factor.ndim == 2 for factor in factors.values()):
            self._add(self.kets, (*_sample(code), self._shared_index(2), *self._renew(action.code)), code)
            self.pure = False
        else:
            self._state(action.code, code)

    def _embed(self, action: SubspaceAction) -> None:
        self.act(DiscardAction(action.wires[: -len(action.code)]))
        code, after = self.indices(action.code), self._renew(action.wires)
        if isinstance(action.basis, MPS):
            self._chain(action.basis, dict(enumerate(after)), code)
        else:
            self._add(self.kets, code + after, action.basis, wires=action.wires)

    def _rus(self, action: RUSAction) -> None:
        known = {}
        for number, wire in enumerate(action.controls):
            covered, factor = self._inputs[wire] if self._waits(wire) else ((), None)
            if factor is not None and len(covered) == 1 and is_basis(factor):
                known[number] = factor
        controls = tuple(self.indices([wire])[0] for number, wire in enumerate(action.controls) if number not in known)
        before = self.indices([wire for wire in action.wires if self._in_use(wire)])
        neuron = RUSRotation(action, known, controls, self._renew(action.wires) + before)
        trained = action.name in self._context.weights
        lead = _point(trained) + _sample(next(iter(known.values()), np.ones(1)))
        self._add(self.kets, neuron.target + lead + controls, neuron, trained, action.controls + action.wires)
        self._neurons.append(self.kets[-1])
        self.pure &= not action.depth and not known

    def _through(self, wires: tuple[str, ...], stack: Array) -> tuple[Indices, Array]:
        """Pass wires through a stack of matrices. Gives the indices, and the columns that fresh wires leave."""
        used = [wire for wire in wires if self._in_use(wire)]
        before = self.indices(used)
        if len(used) < len(wires):
            cut = tuple(slice(None) if wire in used else 0 for wire in wires)
            stack = stack.reshape(*stack.shape[:2], *(self._dims[wire] for wire in wires))[(..., *cut)]
        return self._renew(wires) + before, stack

    def _in_use(self, wire: str) -> bool:
        return wire in self.now or self._waits(wire)

    def _waits(self, wire: str) -> bool:
        """Whether a wire is an input whose state has not entered yet."""
        return wire in self._inputs and wire not in self._entered

    def _renew(self, wires: Sequence[str]) -> Indices:
        for wire in wires:
            self.now[wire] = new_index(self._context.sizes, self._dims[wire])
            self._context.wire_of[self.now[wire]] = wire
        return tuple(self.now[wire] for wire in wires)

    def _shared_index(self, size: int) -> int:
        self.shared.add(index := new_index(self._context.sizes, size))
        return index

    def _add(
        self, nodes: list[Node], indices: Indices, source: NodeSource, varies: bool = False, wires: tuple[str, ...] = ()
    ) -> None:
        nodes.append(Node(indices, source, self._time, varies or (self._context.fed and SAMPLE in indices), wires))


def _conditioned(node: Node, mask: Node, otherwise: Node) -> Node:
    indices = tuple(dict.fromkeys(node.indices + mask.indices))
    return Node(indices, Conditioned(node, mask, otherwise), node.time, node.varies, node.wires)


def _outer(arrays: Sequence[Array]) -> Array:
    return functools.reduce(np.multiply.outer, [array.ravel() for array in arrays])


def _point(trained: bool) -> Indices:
    """The index over settings of the weights, for a tensor that is trained."""
    return (POINT,) if trained else ()


def _sample(array: Array) -> Indices:
    """The sample index, unless one entry serves every sample."""
    return (SAMPLE,) if len(array) > 1 else ()


def _bras(indices: Indices) -> Indices:
    return tuple(index + 1 for index in indices)
