"""The Stinespring dilation of a network, since lossless optics can apply only unitaries to one photon.

The environment of a measurement, a reset or noise is a *record*: a fresh register that nothing touches again.
Registers are numbered with the network's wires first, so each wire keeps its number.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from qneuron import limits
from qneuron.circuits.dilation import (
    accepted_outcomes,
    conditioned_stack,
    fewest_operators,
    is_hidden,
    operation,
    qubits_for,
)
from qneuron.errors import QneuronError, at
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
from qneuron.network.checks import place
from qneuron.network.network import Network
from qneuron.network.rus import coherence, levels
from qneuron.quantum.linalg import Array, complete
from qneuron.quantum.measures import square_root

MOST_MODES = 128
"""Seven qubits. The time to find a mesh grows as the fifth power of its modes."""


class RegisterUnitary(NamedTuple):
    """One unitary on `targets` for each basis value of `controls`.

    A "copy" writes its control's value on a record, and a "move" trades a wire's state for a record's |0⟩.
    """

    stack: Array
    targets: tuple[int, ...]
    controls: tuple[int, ...] = ()
    role: Literal["gate", "copy", "move"] = "gate"


class DetectorRule(NamedTuple):
    """A run is accepted if these registers end with one of these outcomes, as `outcome_text` writes them."""

    qubits: tuple[int, ...]
    outcomes: tuple[str, ...]


def outcome_text(digits: Iterable[int], dims: Sequence[int]) -> str:
    """The values of some registers: a digit for each, or numbers with commas if any has more than ten levels."""
    return ("," if max(dims) > 10 else "").join(map(str, digits))


class Dilation:
    """A network as unitaries on registers. `steps` has a list for each op, and a last one for the outputs' records.

    A record is made only when a measured wire is about to change or is an output, or a reset wire is used again.
    Until then, adding up the detectors of that wire's values does the same.
    """

    def __init__(self, network: Network) -> None:
        _refuse_loops(network)
        self.dims = list(network.wires.values())
        self._check_modes()
        self.steps: list[list[RegisterUnitary]] = []
        self.accept: list[DetectorRule] = []
        self.numbers = {wire: number for number, wire in enumerate(network.wires)}
        self._graph, self._time = network.graph, 0
        self._deferred: dict[int, Literal["copy", "move"]] = {}
        for number, (op, actions) in enumerate(zip(network.ops, network.graph.op_actions, strict=True)):
            with at(place(number, op)):
                self.steps.append(self._op(actions))
        with at("outputs"):
            self.steps.append(self._make_records(network.outputs))

    def _op(self, actions: Sequence[Action]) -> list[RegisterUnitary]:
        steps = self._make_records(wire for action in actions for wire in self._disturbed(action))
        for action in actions:
            if not is_hidden(self._graph, action):
                steps += self._make_records(self._disturbed(action))
                own = self._action(action)
                steps += [self._conditioned(step, action.when) for step in own] if action.when else own
            self._time += 1
        return steps

    def _disturbed(self, action: Action) -> list[str]:
        """The wires whose records must be made before an action."""
        passive = isinstance(action, MeasureAction | DiscardAction) and action.when is None
        read = action.touched if action.postselects else action.all_controls
        reset = [wire for wire in read if wire in self.numbers and self._deferred.get(self.numbers[wire]) == "move"]
        return reset if passive else [*(wire for wire in action.wires if wire in self.numbers), *reset]

    def _conditioned(self, step: RegisterUnitary, when: Condition) -> RegisterUnitary:
        controls = self._numbered(when.wires) + step.controls
        return RegisterUnitary(conditioned_stack(step.stack, when), step.targets, controls)

    def _action(self, action: Action) -> list[RegisterUnitary]:
        if isinstance(action, IsometryAction):
            return [step] if (step := self._operation(action)).targets else []
        targets, controls = self._numbered(action.wires), self._numbered(action.controls)
        match action:
            case UnitaryAction() | RotationAction():
                return [RegisterUnitary(action.stack(), targets, controls)]
            case RUSAction():
                return self._neuron(action, targets, controls)
            case PrepareAction():
                return [self._isometry(square_root(action.state.rho[0]).T[:, :, None], targets)]
            case ChannelAction():
                return [self._isometry(fewest_operators(action.kraus, 1e-24), targets)]
            case MeasureAction():
                return self._measurement(action)
            case DiscardAction():
                used = self._numbered(wire for wire in action.wires if not self._graph.is_fresh(wire, self._time))
                if action.when:
                    return [self._record(register, "move") for register in used]
                self._deferred |= dict.fromkeys(used, "move")
                return []
            case CaseAction():
                raise QneuronError("optics have no unknown parts. Pick a case for the slot, with --case.")
        raise QneuronError("it stands for a map on too many wires for one photon.")

    def _measurement(self, action: MeasureAction) -> list[RegisterUnitary]:
        graph, steps = self._graph, []
        quantum = self._numbered(wire for wire in action.wires if graph.content(wire, self._time) == "quantum")
        read = list(self._numbered(action.touched))
        for register in quantum:
            if action.when:
                steps.append(self._record(register, "copy"))
                read[read.index(register)] = steps[-1].targets[0]
            else:
                self._deferred[register] = "copy"
        if action.postselects:
            dims, outcomes = graph.dims_of(action.touched), accepted_outcomes(action, graph.dims_of(action.wires))
            self.accept.append(DetectorRule(tuple(read), tuple(outcome_text(row, dims) for row in outcomes)))
            self._deferred |= dict.fromkeys(read, "copy")
        return steps

    def _operation(self, action: IsometryAction) -> RegisterUnitary:
        """The environment is any wires that it consumes for good, and then records. One more record flags rejection."""
        graph, after = self._graph, self._time + 1
        takes, gives, accepted, rejected = operation(graph, self._time)
        consumed = [wire for wire in takes if wire not in gives]
        spare = [wire for wire in consumed if graph.following(wire, after) is None and not graph.is_live(wire, after)]
        records = self._records([2] * qubits_for(math.ceil(accepted.shape[1] / graph.dim(spare))))
        flag = self._records([2]) if rejected.size else ()
        if flag:
            self.accept.append(DetectorRule(flag, ("0",)))
        cleared = [wire for wire in consumed if wire not in spare]
        ends = (*flag, *self._numbered(cleared), *records, *self._numbered([*spare, *gives]))
        starts = (*(register for register in ends if register not in self._numbered(takes)), *self._numbered(takes))
        shape, (values, _, _, columns) = [self.dims[register] for register in ends], accepted.shape
        isometry = np.zeros((values, math.prod(shape), columns), complex)
        isometry[:, : accepted[0].size // columns] = accepted.reshape(values, -1, columns)
        isometry[:, math.prod(shape[1:]) :][:, : rejected.shape[1]] = rejected
        axes = [1 + ends.index(register) for register in starts]
        isometry = isometry.reshape(values, *shape, columns).transpose(0, *axes, -1).reshape(isometry.shape)
        return RegisterUnitary(complete(isometry, np.arange(columns)), starts, self._numbered(action.controls))

    def _make_records(self, wires: Iterable[str]) -> list[RegisterUnitary]:
        """Make the records of these wires that have been deferred."""
        steps = []
        for register in self._numbered(wires):
            if (role := self._deferred.pop(register, None)) is None:
                continue
            steps.append(self._record(register, role))
            record = steps[-1].targets[-1]
            self.accept = [
                DetectorRule(tuple(record if qubit == register else qubit for qubit in qubits), outcomes)
                for qubits, outcomes in self.accept
            ]
        return steps

    def _record(self, register: int, role: Literal["copy", "move"]) -> RegisterUnitary:
        dim = self.dims[register]
        (record,) = self._records([dim])
        if role == "copy":
            shifts = np.array([np.roll(np.eye(dim), value, axis=0) for value in range(dim)])
            return RegisterUnitary(shifts, (record,), (register,), role)
        swap = np.eye(dim**2)[np.arange(dim**2).reshape(dim, dim).T.ravel()]
        return RegisterUnitary(swap[None], (register, record), (), role)

    def _isometry(self, kraus: Array, targets: tuple[int, ...]) -> RegisterUnitary:
        """The step that applies operators (k, d, columns), and writes on records which one it was."""
        count, dim, columns = kraus.shape
        records = self._records([2] * qubits_for(count))
        isometry = np.zeros((dim, 1 << len(records), columns), complex)
        isometry[:, :count] = kraus.swapaxes(0, 1)
        unitary = complete(isometry.reshape(-1, columns), np.arange(columns) << len(records))
        return RegisterUnitary(unitary[None], (*targets, *records))

    def _neuron(self, action: RUSAction, targets: tuple[int, ...], controls: tuple[int, ...]) -> list[RegisterUnitary]:
        """A neuron with one attempt: its rotation, and a record that reads 0 if the attempt succeeds."""
        assert action.weights is not None
        angles = np.array([(*bits, 1) for bits in np.ndindex(*[2] * len(controls))]) @ action.weights
        first = np.cos(angles), np.sin(angles)
        cos, sin = [first, *(angle for _, _, angle in levels(first, action.depth))][-1]
        steps = [RegisterUnitary(_rotations(cos, -sin if action.inverse else sin), targets, controls)]
        if action.postselects:
            flag, success = self._records([2]), coherence(first, first, action.depth, 1).clip(0, 1)
            steps.append(RegisterUnitary(_rotations(np.sqrt(success), np.sqrt(1 - success)), flag, controls))
            self.accept.append(DetectorRule(flag, ("0",)))
        return steps

    def _records(self, dims: Sequence[int]) -> tuple[int, ...]:
        self.dims += dims
        self._check_modes()
        return tuple(range(len(self.dims) - len(dims), len(self.dims)))

    def _numbered(self, wires: Iterable[str]) -> tuple[int, ...]:
        return tuple(self.numbers[wire] for wire in wires)

    def _check_modes(self) -> None:
        advice = (
            "One photon needs twice the modes for every qubit, and measurements, resets and noise add qubits. "
            "Use a smaller network, or export a circuit."
        )
        limits.require_at_most(math.prod(self.dims), MOST_MODES, "modes", advice)


def _refuse_loops(network: Network) -> None:
    for number, (op, actions) in enumerate(zip(network.ops, network.graph.op_actions, strict=True)):
        if any(isinstance(action, RUSAction) and action.depth and action.max_attempts != 1 for action in actions):
            raise QneuronError(
                f"{place(number, op)}: one photon cannot run a repeat-until-success loop, since detecting a failure "
                "destroys the photon. Train with max_attempts = 1, or export a circuit."
            )


def _rotations(cos: Array, sin: Array) -> Array:
    return np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
