"""A network laid out as optical parts, with where to send the photon and how to read the detectors."""

import csv
import io
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import msgspec
import numpy as np

from qneuron.errors import QneuronError, counted
from qneuron.files import as_text
from qneuron.network.network import Network
from qneuron.photonics.dilation import DetectorRule, outcome_text
from qneuron.photonics.parts import Part, propagate
from qneuron.photonics.perceval import perceval_circuit
from qneuron.quantum.linalg import Array, read_only
from qneuron.spec import checked

Optics = Literal["mesh", "module"]

_COLUMNS = ("part", "path", "second path", "polarisation", "angle", "adjustable", "for")


class Layout(msgspec.Struct, frozen=True, dict=True):
    """Optics that run a network on one photon.

    A mode's number is the basis index of some qubits, qubit 0 the most significant. In a mesh every mode is a path.
    In a module the last qubit is polarisation (H is 0), so a mode's number is 2 · path + polarisation.

    Attributes:
        network: The network that it was made from.
        optics: "mesh" or "module".
        parts: The parts, in the order that light meets them.
        dims: The dimension of each qubit: 2, unless the network has other wires.
        inputs: The qubits that carry the network's inputs at the start. All others start at 0.
        outputs: The qubits that carry its outputs at the end. Add up the counts over all others.
        accept: The conditions that a run must meet to be accepted.
    """

    network: Network
    optics: Optics
    parts: tuple[Part, ...]
    dims: tuple[int, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    accept: tuple[DetectorRule, ...] = ()

    def __repr__(self) -> str:
        return f"<{self.optics} of {counted(len(self.parts), 'part')} on {counted(self.paths, 'path')}>"

    @property
    def polarised(self) -> bool:
        """Whether the last qubit is polarisation."""
        return self.optics == "module"

    @property
    def modes(self) -> int:
        """The number of modes, counting both polarisations where they are used."""
        return math.prod(self.dims)

    @property
    def paths(self) -> int:
        """The number of paths."""
        return self.modes // 2 if self.polarised else self.modes

    def path_of(self, mode: int) -> int:
        """The path that a mode lies on."""
        return mode // 2 if self.polarised else mode

    @cached_property
    def entries(self) -> Array:
        """The mode in which each basis state of the inputs enters, in counting order."""
        return self._modes_of(self.inputs)[:, 0]

    @cached_property
    def exits(self) -> Array:
        """For each basis state of the outputs, the modes whose counts add up to it, of shape (d, modes / d)."""
        return self._modes_of(self.outputs)

    @cached_property
    def kept(self) -> Array:
        """For each mode, whether a run that ends there is accepted."""
        digits = np.array(np.unravel_index(np.arange(self.modes), self.dims))
        accepted = np.ones(self.modes, bool)
        for qubits, outcomes in self.accept:
            dims = [self.dims[qubit] for qubit in qubits]
            accepted &= np.isin([outcome_text(row, dims) for row in digits[list(qubits)].T], outcomes)
        return read_only(accepted)

    @cached_property
    def matrix(self) -> Array:
        """The unitary of the parts, of shape (mode out, mode in)."""
        return read_only(propagate(self.parts, self.angles[None], np.eye(self.modes), self.polarised)[0])

    @cached_property
    def angles(self) -> Array:
        """The angle of every part, in radians."""
        return read_only(np.array([part.angle for part in self.parts]))

    @cached_property
    def adjustable(self) -> Array:
        """The numbers of the parts whose angles are settings."""
        return read_only(np.flatnonzero([part.adjustable for part in self.parts]))

    @property
    def settings(self) -> Array:
        """The angles of the adjustable parts."""
        return self.angles[self.adjustable]

    def with_settings(self, settings: Array | Sequence[float]) -> Self:
        """The same parts, with other angles for the adjustable ones."""
        given = checked("settings", settings, list[float])
        if len(given) != len(self.adjustable):
            raise QneuronError(
                f"{counted(len(given), 'setting')} for {counted(len(self.adjustable), 'adjustable part')}. "
                "Give one each."
            )
        parts = list(self.parts)
        for number, angle in zip(self.adjustable, given, strict=True):
            parts[number] = parts[number]._replace(angle=angle)
        return msgspec.structs.replace(self, parts=tuple(parts))

    def to_perceval(self) -> Any:
        """A Perceval `Circuit`; or, if some runs are rejected, an `Experiment` that post-selects."""
        name = f"{self.optics}: input qubits {list(self.inputs)}, output qubits {list(self.outputs)}"
        return perceval_circuit(self.parts, self.paths, name, np.flatnonzero(~self.kept).tolist())

    def to_csv(self) -> str:
        """The parts list: where each input enters, each part with its angle, and what each detector reads."""
        text = io.StringIO()
        table = csv.DictWriter(text, _COLUMNS, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        table.writeheader()
        for state, mode in enumerate(self.entries):
            table.writerow(self._port("input", mode, self._basis_state(self.network.inputs, state)))
        for part in self.parts:
            paths = dict(zip(("path", "second path"), part.paths, strict=False))
            setting = {"angle": part.angle, "adjustable": "yes" if part.adjustable else "no"}
            table.writerow({"part": part.kind, **paths, **setting, "for": as_text(part.stage)})
        for mode, state in enumerate(self.exits.argsort(axis=None) // self.exits.shape[1]):
            reading = self._basis_state(self.network.outputs, state) if self.kept[mode] else "dropped"
            table.writerow(self._port("detector", mode, reading))
        return text.getvalue()

    def _port(self, kind: str, mode: int, meaning: str) -> dict[str, object]:
        polarisation = "HV"[mode % 2] if self.polarised else ""
        return {"part": kind, "path": self.path_of(int(mode)), "polarisation": polarisation, "for": as_text(meaning)}

    def _basis_state(self, wires: Sequence[str], state: int) -> str:
        digits = np.unravel_index(state, self.network.dims_of(wires))
        return " ".join(f"{wire}={digit}" for wire, digit in zip(wires, digits, strict=True))

    def _modes_of(self, qubits: Sequence[int]) -> Array:
        """The modes' numbers, with a row for each basis state of some qubits."""
        numbers = np.moveaxis(np.arange(self.modes).reshape(self.dims), qubits, range(len(qubits)))
        return read_only(numbers.reshape(math.prod(self.dims[qubit] for qubit in qubits), -1))
