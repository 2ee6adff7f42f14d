"""A device: its qubits, their couplings, its native gates and the noise of each."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from qneuron.circuits.dilation import fewest_operators
from qneuron.errors import QneuronError, at, require, unknown
from qneuron.files import reading
from qneuron.hardware.native import ENTANGLERS, SingleQubitBasis, check_universal
from qneuron.io.toml import parse_toml
from qneuron.quantum import channels
from qneuron.quantum.linalg import Array
from qneuron.spec import Name, Probability, Spec

MOST_QUBITS = 2048
_Qubit = Annotated[int, msgspec.Meta(ge=0, lt=MOST_QUBITS)]
_BROKEN = 0.5  # Calibrations mark a gate that does not work by an error of 1.


class Calibration(NamedTuple):
    """One gate on given qubits: its average infidelity r = 1 − F, and its duration in seconds."""

    error: float = 0.0
    duration: float = 0.0


class Device:
    """What a circuit may use, and what each use costs.

    Args:
        name: What to call it.
        gates: For each native gate, the qubits that it may act on, in order, with its calibration there.
        readout: For each qubit, the probability that a measurement reports the other value.
        coherence: For each qubit, T₁ and T₂ in seconds, if they are known.
        feedforward: Whether a gate may depend on a measured bit.
        resets: Whether a qubit can be reset.
    """

    def __init__(
        self,
        name: str,
        gates: Mapping[str, Mapping[tuple[int, ...], Calibration]],
        readout: Sequence[float],
        coherence: Sequence[tuple[float, float]] = (),
        feedforward: bool = True,
        resets: bool = True,
    ) -> None:
        check_universal(gates)
        self.name, self.gates, self.readout, self.coherence = name, gates, readout, coherence
        self.feedforward, self.resets, self.qubits = feedforward, resets, len(readout)
        self.basis = SingleQubitBasis(gates)

    def __repr__(self) -> str:
        return f"<device {self.name!r} of {self.qubits} qubits>"

    def noise(self, gate: str, qubits: tuple[int, ...]) -> Array | None:
        """The Kraus operators of the noise that follows a gate, or None if there is none.

        As in Qiskit Aer, the qubits relax for the gate's duration, and depolarising noise before that makes up the
        rest of the error: p = d (r − r_relax)/(d F_relax − 1).
        """
        (error, duration), dim = self.gates[gate].get(qubits, Calibration()), 1 << len(qubits)
        kraus = np.eye(dim)[None]
        if duration and self.coherence:
            each = [channels.thermal_relaxation(*self.coherence[qubit], duration) for qubit in qubits]
            kraus = np.array([reduce(np.kron, operators) for operators in itertools.product(*each)])
        fidelity = ((np.abs(np.trace(kraus, axis1=1, axis2=2)) ** 2).sum() / dim + 1) / (dim + 1)
        if error > 1 - fidelity:
            p = dim * (min(error, dim / (dim + 1)) - 1 + fidelity) / (dim * fidelity - 1)
            kraus = composed(kraus, channels.depolarizing(min(p, 1), dim))
        return kraus if len(kraus) > 1 else None

    def error(self, gate: str, qubits: tuple[int, ...]) -> float:
        """A gate's calibrated error."""
        return self.gates[gate].get(qubits, Calibration()).error

    @cached_property
    def couplings(self) -> dict[frozenset[int], tuple[str, tuple[int, ...]]]:
        """For each coupled pair, its best entangling gate, and the order in which that takes the qubits."""
        options = [(name, pair) for name in ENTANGLERS if name in self.gates for pair in self.gates[name]]
        options.sort(key=lambda option: self.gates[option[0]][option[1]], reverse=True)
        return {frozenset(pair): (name, pair) for name, pair in options if self.error(name, pair) < _BROKEN}

    @cached_property
    def single_qubit_errors(self) -> Array:
        """For each qubit, about the error of one general single-qubit gate."""
        return np.array(
            [sum(self.error(name, (qubit,)) for name in self.basis.longest) for qubit in range(self.qubits)]
        )

    @cached_property
    def cz_errors(self) -> Array:
        """About the error of a CZ between any two qubits. At a distance it takes some four gates for each coupling."""
        errors = 4 * self._routes[0]
        for pair in self.couplings:
            first, second = pair
            errors[first, second] = errors[second, first] = self._coupling_error(pair)
        return errors

    @property
    def is_ideal(self) -> bool:
        """Whether it has no noise."""
        calibrations = (each for gate in self.gates.values() for each in gate.values())
        return not any(self.readout) and all(each == Calibration() for each in calibrations)

    def patch(self, qubits: int) -> frozenset[tuple[int, ...]] | None:
        """The coupled pairs among so many neighbouring qubits, counted from 0, or None if all of those are coupled."""
        chosen = [min(map(min, self.couplings), default=0)]
        while len(chosen) < qubits:
            outside = [pair.difference(chosen) for pair in self.couplings]
            neighbours = [qubit for ends in outside if len(ends) == 1 for qubit in ends]
            if not neighbours:
                return None
            chosen.append(max(sorted(neighbours), key=neighbours.count))
        every = list(itertools.combinations(range(qubits), 2))
        pairs = frozenset((i, j) for i, j in every if frozenset((chosen[i], chosen[j])) in self.couplings)
        return None if len(pairs) == len(every) else pairs

    def path(self, first: int, second: int) -> list[int]:
        """The qubits from one to another, along the couplings that have the least error."""
        if frozenset((first, second)) in self.couplings:
            return [first, second]
        path = [first]
        while path[-1] != second:
            path.append(int(self._routes[1][second, path[-1]]))
        return path

    @cached_property
    def _routes(self) -> tuple[Array, Array]:
        from scipy.sparse.csgraph import shortest_path

        errors = np.zeros((self.qubits, self.qubits))
        for pair in self.couplings:
            errors[tuple(pair)] = self._coupling_error(pair)
        return shortest_path(errors, directed=False, return_predecessors=True)

    def _coupling_error(self, pair: frozenset[int]) -> float:
        """Never zero, so that a device without noise still prefers short paths."""
        return self.error(*self.couplings[pair]) + self.single_qubit_errors[list(pair)].sum() + 1e-6


def composed(later: Array, earlier: Array) -> Array:
    """The fewest Kraus operators of one channel after another."""
    return fewest_operators((later[:, None] @ earlier).reshape(-1, *later.shape[1:]), 1e-24)


class DeviceErrors(Spec, frozen=True):
    """The p of ρ ↦ (1 − p) ρ + p I/d after each gate but `rz`, and the probability that a readout is flipped."""

    one_qubit: Probability = 0.0
    two_qubit: Probability = 0.0
    readout: Probability = 0.0


class DeviceFile(Spec, frozen=True):
    """The keys of a device's TOML file. With a named `coupling` and no `qubits`, it is as large as the model needs."""

    coupling: Literal["line", "grid", "all"] | Sequence[tuple[_Qubit, _Qubit]] = "all"
    gates: Sequence[Name] = ("cz", "rz", "sx", "x")
    errors: Any = DeviceErrors()
    qubits: Annotated[int, msgspec.Meta(ge=1, le=MOST_QUBITS)] | None = None

    def _check(self) -> None:
        if not isinstance(self.errors, DeviceErrors):
            with at("errors"):
                self._set("errors", DeviceErrors.from_table(self.errors))
        for pair in () if isinstance(self.coupling, str) else self.coupling:
            if pair[0] == pair[1] or max(pair) >= (self.qubits or MOST_QUBITS):
                raise QneuronError(f"coupling: {list(pair)} is not a pair of two of the device's qubits. Correct it.")

    def device(self, name: str, needed: int) -> Device:
        """The device, with `needed` qubits if the file leaves that open."""
        count, errors = self.qubits or needed, self.errors
        if not isinstance(self.coupling, str):
            pairs = list(map(tuple, self.coupling))
            count = self.qubits or 1 + max(map(max, pairs), default=0)
        elif self.coupling == "all":
            pairs = list(itertools.combinations(range(count), 2))
        else:
            width = count if self.coupling == "line" else math.ceil(math.sqrt(count))
            count = self.qubits or width * math.ceil(count / width)
            pairs = [(qubit, qubit + 1) for qubit in range(count - 1) if (qubit + 1) % width]
            pairs += [(qubit, qubit + width) for qubit in range(count - width)]
        gates: dict[str, dict[tuple[int, ...], Calibration]] = {}
        for gate in ("cx" if gate.lower() == "cnot" else gate.lower() for gate in self.gates):
            if gate in ENTANGLERS:
                gates[gate] = dict.fromkeys(pairs, Calibration(errors.two_qubit * 3 / 4))
            else:
                error = 0 if gate == "rz" else errors.one_qubit / 2
                gates[gate] = {(qubit,): Calibration(error) for qubit in range(count)}
        return Device(name, gates, [errors.readout] * count)


def device_of(hardware: Any, needed: int = 2) -> Device:
    """The device that `hardware` stands for. Only stored data is read, and no service is contacted.

    Args:
        hardware: The name of one of qiskit-ibm-runtime's fake backends, a Qiskit backend or target, the path of a TOML
            file, or the table of such a file.
        needed: How many qubits it has, if a file leaves that open.

    >>> device_of({"coupling": "line", "errors": {"two_qubit": 0.01}}, 3).path(0, 2)
    [0, 1, 2]
    """
    if isinstance(hardware, Device):
        return hardware
    if isinstance(hardware, dict):
        with at("hardware"):
            return DeviceFile.from_table(hardware).device("custom", needed)
    if isinstance(hardware, str) and hardware.startswith("fake_") and not os.path.isfile(hardware):
        hardware = _fake_backend(hardware)
    if isinstance(hardware, str | os.PathLike):
        if not os.path.exists(hardware):
            raise QneuronError(
                f"there is no device file {os.fspath(hardware)!r:.80}. Give a TOML file, or a fake backend's name, "
                "such as fake_manila. qneuron contacts no cloud service."
            )
        with reading(hardware) as file:
            return DeviceFile.from_table(parse_toml(file.read())).device(os.path.basename(hardware), needed)
    target = getattr(hardware, "target", hardware)
    if not hasattr(target, "operation_names"):
        raise QneuronError(f"hardware must be a name, a file, or a Qiskit backend or target, not {hardware!r:.60}.")
    name = getattr(hardware, "name", "target")
    with at(name):
        return _from_target(name, target, needed)


def _fake_backend(name: str) -> Any:
    provider = require("qiskit_ibm_runtime.fake_provider", "hardware")
    kinds = {kind.backend_name: kind for kind in vars(provider).values() if getattr(kind, "backend_name", None)}
    if name not in kinds:
        raise unknown("fake backend", name, sorted(kinds))
    return kinds[name]()


def _from_target(name: str, target: Any, needed: int) -> Device:
    count, names = target.num_qubits or needed, target.operation_names
    gates: dict[str, dict[tuple[int, ...], Calibration]] = {}
    for gate in names:
        size = getattr(target.operation_from_name(gate), "num_qubits", None)
        if size in (1, 2) and gate not in ("measure", "reset", "delay", "id"):
            listed = target[gate]
            if None in listed:  # It acts on any qubits, without noise.
                listed = dict.fromkeys(itertools.combinations(range(count), size))
            gates[gate] = {qubits: _calibration(properties) for qubits, properties in listed.items()}
    measure = target["measure"] if "measure" in names else {}
    readout = [_calibration(measure.get((qubit,))).error for qubit in range(count)]
    coherence = []
    for qubit in target.qubit_properties or ():
        t1 = getattr(qubit, "t1", None) or math.inf
        coherence.append((t1, min(getattr(qubit, "t2", None) or math.inf, 2 * t1)))
    return Device(name, gates, readout, coherence, "if_else" in names, "reset" in names)


def _calibration(properties: Any) -> Calibration:
    return Calibration() if properties is None else Calibration(properties.error or 0, properties.duration or 0)
