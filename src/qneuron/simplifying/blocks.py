"""A network's trainable ops as plain unitaries, switches and rotations, which are what `simplify` turns into gates."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from qneuron.network.actions import Action, ChannelAction, DiscardAction, MeasureAction, RotationAction, UnitaryAction
from qneuron.network.channels import Prepare
from qneuron.network.instruments import Instrument
from qneuron.network.network import Network
from qneuron.network.neuron import Neuron
from qneuron.network.op import Op
from qneuron.network.unitaries import Gate, Rotation, Switch, Unitary
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import block_diagonal
from qneuron.tasks.matrices import op_unitary
from qneuron.tasks.task import Task

Entangler = tuple[int, ...]
"""An entangling gate, CZ or CCZ, as the indices of its qubits among a block's wires."""
Coupling = Callable[[int], frozenset[Entangler] | None]
"""For a number of qubits, the pairs of them that a device couples, or None if it couples all."""

_CNOTS = {1: 0, 2: 1, 3: 6}  # By the number of an entangling gate's wires that are not measured bits.
_CONDITION_PRICES = {0: 0.0, 1: 0.25, 2: 0.4}  # By the number that are.
_MOST_BRANCHES = 64
SEPARATOR = "\0"  # No user's name has it, so the names of pieces clash with none.


class TrainableBlock(NamedTuple):
    """The trainable unitaries or switches of one name. The first `controls` of their `width` qubits are only read."""

    name: str
    width: int
    controls: int = 0
    measured: frozenset[int] = frozenset()
    """The indices of the wires that hold a classical bit at every use."""
    uses: int = 1
    pairs: frozenset[Entangler] | None = None
    """The pairs of qubits that an entangling gate may join, or None for all."""

    @property
    def targets(self) -> range:
        """The indices of the wires that it may change."""
        return range(self.controls, self.width)

    @property
    def conditions(self) -> frozenset[int]:
        """The indices of the controls that are classical bits."""
        return self.measured.intersection(range(self.controls))

    def entanglers(self, size: int) -> list[Entangler]:
        """Every entangling gate on that many wires that it may use."""
        return _entanglers(self, size)

    def qubits_of(self, entangler: Entangler) -> Entangler:
        """The wires of an entangling gate that are not classical bits."""
        return tuple(index for index in entangler if index >= self.controls or index not in self.measured)

    def cnots(self, entangler: Entangler) -> int:
        """The CNOTs that an entangling gate takes in an export."""
        return _CNOTS[len(self.qubits_of(entangler))]

    def price(self, entangler: Entangler) -> float:
        """What the search minimises: the CNOTs, and a little more for each classical bit that the gate depends on."""
        return self.cnots(entangler) + _CONDITION_PRICES[len(entangler) - len(self.qubits_of(entangler))]


@lru_cache(256)
def _entanglers(block: TrainableBlock, size: int) -> list[Entangler]:
    every = (gate for gate in itertools.combinations(range(block.width), size) if gate[-1] >= block.controls)
    return [
        gate for gate in every if block.pairs is None or not block.cnots(gate) or block.qubits_of(gate) in block.pairs
    ]


def unitary_blocks(network: Network) -> list[TrainableBlock]:
    """The trainable unitaries and switches on qubits, in the order of their first use."""
    graph, uses = network.graph, dict[str, list[tuple[int, Unitary | Switch]]]()
    for number, op in enumerate(network.ops):
        if isinstance(op, Unitary | Switch) and is_open(op, network):
            uses.setdefault(str(op.name), []).append((graph.time_of(number), op))
    blocks = []
    for name, family in uses.items():
        first = family[0][1]
        indices = range(len(first.touched))
        measured = frozenset(i for i in indices if all(graph.is_classical(op.touched[i], time) for time, op in family))
        blocks.append(TrainableBlock(name, len(indices), len(indices) - len(first.wires), measured, len(family)))
    return blocks


def is_open(op: Op, network: Network) -> bool:
    """Whether an op is a unitary on qubits that `simplify` may replace."""
    return isinstance(op, Unitary | Switch | Rotation) and not op.fixed and set(network.dims_of(op.touched)) == {2}


def piece_name(name: str, number: int) -> str:
    """The name of a piece of an op."""
    return f"{name}{SEPARATOR}{number}"


def is_piece(op: Op) -> bool:
    """Whether an op comes from a trainable one, and so may be changed."""
    return SEPARATOR in (op.name or "")


def owner(name: str) -> str:
    """The name of the op that a piece comes from."""
    return name.partition(SEPARATOR)[0]


def also_when(when: Any, values: Mapping[str, int]) -> list[dict[str, Any]]:
    """The `when` of an op that acts where an earlier `when` holds and some further wires have these values."""
    return [{**test, **values} for test in ([when] if isinstance(when, Mapping) else when or [{}])]


def in_pieces(task: Task) -> Task:
    """The task with each trainable unitary on qubits as plain unitaries, switches, rotations and gates.

    Where an extra cost reads just after one of them, an identity gate takes its name. A channel keeps its present rank,
    whose default would depend on the cost.
    """
    network, read_after = task.network, {extra.after for extra in task.require_cost().extra}
    by_value = _switches_on_qudits(network)
    ops: list[Op] = []
    for number, op in enumerate(network.ops):
        if isinstance(op, Switch) and op.name in by_value:
            ops += _branches(op, network)
        elif isinstance(op, Unitary | Switch | Rotation) and is_open(op, network) and not is_piece(op):
            ops += _pieces(op, network)
        else:
            ops.append(op.replace(rank=op.kraus_rank(network.wires)) if isinstance(op, Instrument) else op)
            continue
        if op.name in read_after and network.position(str(op.name)) == number:
            ops.append(Gate(op.touched[-1:], "i", name=op.name))
    return with_ops(task, ops)


def untied(task: Task) -> Task | None:
    """The task in which each use of a trainable op has weights of its own, or None if that is so already."""
    uses, ops = Counter[str | None](), []
    names = {op.name for op in task.network.ops}
    for op in task.network.ops:
        uses[op.name] += 1
        if op.trainable and uses[op.name] > 1:
            name = f"{op.name} {uses[op.name]}"
            while name in names:
                name += "'"
            op = op.replace(name=name)
        ops.append(op)
    return None if {op.name for op in ops} == names else task.with_network(task.network.replace(ops=ops))


def with_ops(task: Task, ops: Sequence[Op], names: Mapping[str, str] | None = None) -> Task:
    """The task with other ops. Wires that nothing touches are gone, and each party keeps the rest.

    `names` gives the new names of the wires, if they have been permuted. A wire that is now named only once, and never
    set, is prepared in |0⟩, so that it does not look misspelt.
    """
    network, graph = task.network, task.network.graph
    names = names or {wire: wire for wire in network.wires}
    inputs = [names[wire] for wire in network.inputs]
    mentions = Counter([*inputs, *(wire for op in ops for wire in op.touched), *network.outputs])
    read = [wire for extra in task.require_cost().extra for wire in extra.wires or ()]
    wires = dict.fromkeys([*mentions, *read, *(wire for op in ops for wire in op.condition_wires)])
    dims = dict.fromkeys(wires, 2) | network.wires
    lonely = {wire for wire in wires if mentions[wire] < 2 and wire not in inputs}
    for action in (action for op in ops if not lonely.isdisjoint(op.touched) for action in op.actions(dims)):
        if not isinstance(action, MeasureAction | DiscardAction | ChannelAction):
            lonely -= set(action.wires)
    idle = [Prepare([wire], "0") for wire in wires if wire in lonely]
    parties = network.parties and {
        party: [new for old, new in names.items() if graph.holder(old) == party and new in wires]
        for party in network.parties
    }
    qudits = network.dims and {wire: dim for wire, dim in network.dims.items() if wire in wires}
    return task.with_network(Network(inputs, network.outputs, [*idle, *ops], qudits, parties))


def _switches_on_qudits(network: Network) -> set[str | None]:
    """The trainable switches on qubits whose controls are always classical, and include a wire of more levels."""
    graph, found, others = network.graph, set[str | None](), set[str | None]()
    for number, op in enumerate(network.ops):
        if isinstance(op, Switch) and op.trainable and not is_open(op, network):
            classical = all(graph.content(wire, graph.time_of(number)) != "quantum" for wire in op.controls)
            apart = set(op.controls).isdisjoint(op.condition_wires) and graph.dim(op.controls) <= _MOST_BRANCHES
            (found if classical and apart and set(network.dims_of(op.wires)) == {2} else others).add(op.name)
    return found - others


def _branches(op: Switch, network: Network) -> Iterator[Op]:
    """A switch as one conditional unitary for each value of its controls."""
    for number, values in enumerate(np.ndindex(*network.dims_of(op.controls))):
        when = also_when(op.when, dict(zip(op.controls, values, strict=True)))
        branch = Unitary(op.wires, op.matrix[number], inverse=op.inverse, conjugate=op.conjugate, when=when)
        yield branch.replace_unchecked(name=piece_name(str(op.name), number))


def _pieces(op: Unitary | Switch | Rotation, network: Network) -> Iterator[Op]:
    """A circuit neuron keeps its layout. Any other neuron is one unitary."""
    if isinstance(op, Switch | Rotation):
        yield op.replace_unchecked(name=piece_name(str(op.name), 0))
        return
    plain = op.replace_unchecked(inverse=False, conjugate=False, when=None)
    if isinstance(op, Neuron) and op.form == "circuit":
        pieces = list(enumerate(map(_piece, plain.actions(network.wires))))
    else:
        pieces = [(0, Unitary(op.wires, op_unitary(plain, network.wires)))]
    shared = {"inverse": op.inverse, "conjugate": op.conjugate, "when": op.when}
    for number, piece in reversed(pieces) if op.inverse else pieces:
        yield piece.replace_unchecked(name=piece_name(str(op.name), number), **shared)


def _piece(action: Action) -> Op:
    if isinstance(action, RotationAction):
        return Rotation(action.wires, action.axis, action.angle)
    assert isinstance(action, UnitaryAction)
    wires, matrix = action.controls + action.wires, block_diagonal(action.stack())
    for gate in ("cx", "cy", "cz") if action.name is None else ():
        if np.array_equal(matrix, gate_matrix(gate)):
            return Gate(wires, gate)
    return Unitary(wires, matrix)
