"""Trainable channels, filters and measurements as unitaries with ancillas, by Stinespring's dilation.

Kraus operators K_e become the isometry Σ_e |e⟩ ⊗ K_e. A filter has the further rows √(1 − Σ K†K), on which a flag
qubit is 1 and the run is rejected. The qubits of the wires that an op consumes are used before any new ones.
"""

import itertools
import math
import operator
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from qneuron.circuits.dilation import NEGLIGIBLE, qubits_for, rejected_rows
from qneuron.network.channels import Dephase, Postselect, Prepare, Reset
from qneuron.network.instruments import Instrument
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.unitaries import Gate, Unitary
from qneuron.quantum.linalg import Array, complete, polar
from qneuron.simplifying.blocks import also_when, piece_name, with_ops
from qneuron.tasks.task import Task

_WIRE_KEYS = ("wires", "controls", "outputs", "result", "copy")


class Ancillas(NamedTuple):
    """How many qubits of a dilation are discarded as its environment, and how many flag a rejected run."""

    environment: int
    flags: int


def instruments(network: Network) -> dict[str, Instrument]:
    """By name, the trainable channels, filters and measurements whose wires, but for their results, are qubits."""
    return {
        str(op.name): op
        for op in network.ops
        if isinstance(op, Instrument)
        and op.trainable
        and set(network.dims_of(op.takes + op.gives[len(op.results) :])) <= {2}
    }


def trimmed(task: Task) -> Task:
    """The task in which an op that is used once takes no wire that is in |0⟩, and gives none that nothing reads."""
    network, graph = task.network, task.network.graph
    if any(extra.wires or extra.after for extra in task.require_cost().extra):
        return task
    ops, uses, names = list(network.ops), Counter(op.name for op in network.ops), instruments(network)
    for number, op in enumerate(ops):
        if isinstance(op, Instrument) and op.name in names and uses[op.name] == 1 and op.when is None:
            outputs = op.gives[len(op.results) :]
            used = [wire for wire in op.takes if not graph.is_fresh(wire, graph.time_of(number))]
            live = [wire for wire in outputs if graph.is_live(wire, graph.time_of(number + 1))]
            if used and (live or op.results) and len(used) + len(live) < len(op.takes) + len(outputs):
                ops[number] = _restricted(op, used, live)
    return task if all(map(operator.is_, ops, network.ops)) else with_ops(task, ops)


def _restricted(op: Instrument, used: list[str], live: list[str]) -> Instrument:
    """An op on qubits with its other inputs set to |0⟩, and its other outputs traced out."""
    outputs, lead = op.gives[len(op.results) :], op.kraus.shape[:-3]
    kraus = op.kraus.reshape(math.prod(lead), -1, *[2] * (len(outputs) + len(op.takes)))
    kraus = kraus[(..., *(slice(None) if wire in used else 0 for wire in op.takes))]
    dead = [2 + index for index, wire in enumerate(outputs) if wire not in live]
    kraus = np.moveaxis(kraus, dead, range(2, 2 + len(dead))).reshape(*lead, -1, 1 << len(live), 1 << len(used))
    return op.replace(wires=used, outputs=live, kraus=kraus, rank=kraus.shape[-3])


def ancilla_choices(op: Instrument, network: Network) -> list[Ancillas]:
    """The dilations of an op from the narrowest on. The last loses nothing, and the others drop the least."""
    operators, outputs = _operators(op, network), _output_qubits(op, network)
    rank = max(1, int((np.linalg.norm(operators, axis=(2, 3)) ** 2 > NEGLIGIBLE).sum(1).max()))
    rejected = len(rejected_rows(operators.reshape(1, -1, 1 << len(op.takes)))[0])
    choices = []
    for environment in range(qubits_for(rank) + 1):
        accepted = outputs + environment
        least = max(len(op.takes) - accepted, 0)
        if rejected:
            enough = qubits_for((1 << accepted) + rejected) - accepted
            choices += [Ancillas(environment, flags) for flags in range(least, max(least, enough) + 1)]
        elif not least:
            choices.append(Ancillas(environment, 0))
    return sorted(choices, key=sum)


def dilated(task: Task, choices: Mapping[str, Ancillas]) -> Task:
    """The task with the ops of those names as unitaries, measurements and resets."""
    if not choices:
        return task
    network, extras = task.network, task.require_cost().extra
    may_rename = not any(extra.wires or extra.after for extra in extras) and all(map(_is_renamable, network.ops))
    dilation = _Dilation(network, may_rename)
    for number, op in enumerate(network.ops):
        if isinstance(op, Instrument) and op.name is not None and op.name in choices:
            dilation.dilate(op, choices[op.name], network.graph.time_of(number + 1))
            if op.name in {extra.after for extra in extras} and network.position(op.name) == number:
                dilation.ops.append(Gate(op.takes[:1] or op.gives[-1:], "i", name=op.name))
        else:
            dilation.ops.append(_renamed(op, dilation.holds))
    names = {wire: wire for wire in network.wires}
    for output in network.outputs:  # The outputs get their own names back, since the cost may use them.
        qubit, usurper = dilation.holds[output], next(wire for wire in names if names[wire] == output)
        names[usurper], names[qubit] = names[qubit], output
    return with_ops(task, [_renamed(op, names) for op in dilation.ops], names)


class _Dilation:
    """The ops so far, and the qubit that `holds` each wire. Each qubit is named after the wire that it holds first."""

    def __init__(self, network: Network, may_rename: bool) -> None:
        self._network, self._may_rename = network, may_rename
        self.ops: list[Op] = []
        self.holds = {wire: wire for wire in network.wires}
        names = (f"anc{number}" for number in itertools.count(1))
        self._new = (name for name in names if name not in network.wires)
        self._layouts: dict[tuple[object, ...], int] = {}

    def dilate(self, op: Instrument, ancillas: Ancillas, stop: int) -> None:
        """Add one op's unitary and what follows it. The op ends at the time `stop`."""
        dims, holds, when = self._network.wires, self.holds, _renamed(op, self.holds).when
        takes, consumed = [holds[wire] for wire in op.takes], [wire for wire in op.takes if wire not in op.gives]
        spare = list(consumed)
        for wire in op.needs_fresh:
            if spare and dims[wire] == 2 and self._may_rename and when is None:
                other = spare.pop(0)
                holds[wire], holds[other] = holds[other], holds[wire]
        free = [holds[wire] for wire in spare]

        def take(count: int) -> list[str]:
            return [free.pop(0) if free else next(self._new) for _ in range(count)]

        bits = {wire: [holds[wire]] if dims[wire] == 2 else take(qubits_for(dims[wire])) for wire in op.gives}
        flags, environment = take(ancillas.flags), take(ancillas.environment)
        given, measured = [qubit for wire in op.gives for qubit in bits[wire]], sum(len(bits[w]) for w in op.results)
        ends = [*free, *flags, *given[:measured], *environment, *given[measured:]]
        wires = [*takes, *(qubit for qubit in ends if qubit not in takes)]
        order = tuple(map(ends.index, wires))
        name = piece_name(str(op.name), self._layouts.setdefault((op.name, order), len(self._layouts)))
        matrix = _unitary(op, self._network, ancillas, order)
        self.ops.append(Unitary(wires, matrix, conjugate=op.conjugate, when=when).replace_unchecked(name=name))
        if flags:
            self.ops.append(Postselect(flags, ["0" * len(flags)], when=when))
        for wire in op.results:
            self.ops += _recorded(holds[wire], bits[wire], dims[wire], when)
        reused = [wire for wire in consumed if self._network.graph.following(wire, stop) is not None]
        reused += [wire for wire in consumed if wire in self._network.outputs and wire not in reused]
        if dirty := [holds[wire] for wire in reused if holds[wire] in ends]:
            self.ops.append(Reset(dirty, when=when))


def _recorded(result: str, bits: list[str], dim: int, when: object) -> Iterator[Op]:
    """Measure some qubits. A result of more than two values is then written to its own wire, which needs no CNOT."""
    yield Dephase(bits, when=None if dim == 2 else when)  # type: ignore[arg-type]
    if dim > 2:
        for value, digits in zip(range(dim), np.ndindex(*[2] * len(bits)), strict=False):
            if value:
                yield Prepare([result], np.eye(dim)[value], when=also_when(when, dict(zip(bits, digits, strict=True))))
        yield Dephase([result])


def _unitary(op: Instrument, network: Network, ancillas: Ancillas, order: tuple[int, ...]) -> Array:
    """The dilation, on qubits whose indices among (flags, results, environment, outputs) are `order`."""
    operators = _operators(op, network)[:, : 1 << ancillas.environment]
    results, columns = network.dims_of(op.results), operators.shape[-1]
    padded = np.zeros(
        (*(1 << qubits_for(dim) for dim in results), 1 << ancillas.environment, *operators.shape[2:]), complex
    )
    padded[(*map(slice, results), slice(operators.shape[1]))] = operators.reshape(*results, *operators.shape[1:])
    accepted = padded.reshape(-1, columns)
    rows = np.concatenate([accepted, rejected_rows(accepted[None])[0]])[: len(accepted) << ancillas.flags]
    isometry = polar(np.pad(rows, ((0, (len(accepted) << ancillas.flags) - len(rows)), (0, 0))))
    isometry = np.pad(isometry, ((0, (1 << len(order)) - len(isometry)), (0, 0)))
    isometry = isometry.reshape(*[2] * len(order), columns).transpose(*order, -1).reshape(-1, columns)
    return complete(isometry, np.arange(columns) << len(order) - len(op.takes))


def _operators(op: Instrument, network: Network) -> Array:
    """Orthogonal Kraus operators (outcome, operator, output, input) for the same map, from the largest down."""
    kraus = op.kraus.reshape(network.graph.dim(op.results), *op.kraus.shape[-3:])
    _, norms, operators = np.linalg.svd(kraus.reshape(*kraus.shape[:2], -1), full_matrices=False)
    return (norms[..., None] * operators).reshape(len(kraus), -1, *kraus.shape[2:])


def _output_qubits(op: Instrument, network: Network) -> int:
    return sum(map(qubits_for, network.dims_of(op.gives)))


def _renamed(op: Op, names: Mapping[str, str]) -> Op:
    if all(names.get(wire, wire) == wire for wire in op.touched + op.condition_wires):
        return op
    changes: dict[str, object] = {}
    for key in _WIRE_KEYS:
        if wires := getattr(op, key, None):
            changes[key] = names.get(wires, wires) if isinstance(wires, str) else tuple(names.get(w, w) for w in wires)
    if op.when is not None:
        changes["when"] = [{names.get(w, w): value for w, value in test.items()} for test in also_when(op.when, {})]
    return op.replace_unchecked(**changes)


def _is_renamable(op: Op) -> bool:
    """A user's own op may hold its wires under other keys."""
    names = {wire: f"{wire}'" for wire in op.touched}
    return _renamed(op, names).touched == tuple(names.values())
