"""Decomposing unitaries on paths and on polarisation into a sequence of optical parts."""

import cmath
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from interferometer import square_decomposition

from qneuron import limits
from qneuron.photonics.parts import FIXED, Kind, Part, matrices
from qneuron.quantum.linalg import Array

MOST_PARTS = 100_000

_ROUNDING = 1e-14  # Smaller amplitudes and angles are zeros, so that a part that does nothing is set to 0.


class _Rounded(np.ndarray):
    """A matrix whose entries read as zero when they are tiny.

    `interferometer` takes each angle from a ratio of two entries of its working copy. With rounding errors there, the
    angle would be arbitrary, and with numbers near underflow it would be NaN.
    """

    def __getitem__(self, index: Any) -> Any:
        entries = np.asarray(self)[index]
        return entries * (abs(entries) > _ROUNDING) + 0  # A negative zero would have the phase π.


class Assembly:
    """A sequence of parts being built. Light enters by `lit_paths`, and no part is added where none can reach.

    A path's phase matters only where it meets another, so phases are carried along until then, and one shifter sets
    the difference. With `mach_zehnder`, each splitter is two fixed couplers round a phase shifter.
    """

    def __init__(self, lit_paths: Iterable[int], mach_zehnder: bool) -> None:
        self.stage = ""
        """The name that new parts get."""
        self._parts: list[Part] = []
        self._phases = dict.fromkeys(lit_paths, 0.0)
        self._mach_zehnder = mach_zehnder

    def add_mesh(self, paths: Sequence[int], unitary: Array) -> None:
        """Apply a unitary to some paths, by a rectangular mesh (Clements et al., 2016)."""
        mesh = square_decomposition(unitary.view(_Rounded))
        for cell in mesh.BS_list:
            first, second = paths[cell.mode1 - 1], paths[cell.mode2 - 1]
            self._add_phase(first, cell.phi)
            self._add_splitter(first, second, 2 * cell.theta)
        for path, phase in zip(paths, mesh.output_phases, strict=True):
            self._add_phase(path, phase)

    def add_retarder(self, path: int, unitary: Array) -> None:
        """Apply a unitary to the polarisation on one path, by a rotator between two retarders."""
        if path not in self._phases:
            return
        stay, cross = (unitary / cmath.sqrt(np.linalg.det(unitary))).view(_Rounded)[:, 0]
        angles: list[tuple[Kind, float]] = [
            ("retarder", cmath.phase(stay) + cmath.phase(cross)),
            ("rotator", math.atan2(abs(cross), abs(stay))),
            ("retarder", cmath.phase(stay) - cmath.phase(cross)),
        ]
        made = np.eye(2)
        for kind, angle in angles:
            made = matrices(kind, self._add(kind, (path,), angle).angle) @ made
        self._add_phase(path, cmath.phase(np.vdot(made, unitary)))

    def add_polarising_splitter(self, first: int, second: int) -> None:
        """Send horizontal light to the other of two paths."""
        if self._align_phases(first, second):
            self._add("polarising splitter", (first, second))

    def add_swap(self, first: int, second: int) -> None:
        """Swap polarisation with the qubit whose values 0 and 1 are these paths."""
        self._add_half_wave_plate(first)
        self.add_polarising_splitter(first, second)
        self._add_half_wave_plate(first)

    def finish(self) -> tuple[Part, ...]:
        """All the parts, ending with a phase shifter for the phase that each path still carries."""
        self.stage = "output phases"
        for path, phase in sorted(self._phases.items()):
            self._add("phase shifter", (path,), phase)
        return tuple(self._parts)

    def _add_half_wave_plate(self, path: int) -> None:
        if path in self._phases:
            self._add("half-wave plate", (path,))
            self._add_phase(path, -math.pi / 2)  # The plate is iX.

    def _add_splitter(self, first: int, second: int, angle: float) -> None:
        if self._mach_zehnder:
            self._add_phase(first, math.pi)
        if not self._align_phases(first, second):
            return
        if self._mach_zehnder:  # These three make exp(−i angle/2) · splitter · diag(−1, 1).
            self._add("coupler", (first, second))
            self._add("phase shifter", (first,), math.pi - angle)
            self._add("coupler", (first, second))
            self._add_phase(first, angle / 2)
            self._add_phase(second, angle / 2)
        else:
            self._add("splitter", (first, second), angle)

    def _align_phases(self, first: int, second: int) -> bool:
        """Bring two paths into phase. Says whether either has light."""
        phases = [self._phases[path] for path in (first, second) if path in self._phases]
        if len(phases) == 2:
            self._add("phase shifter", (first,), phases[0] - phases[1])
        if phases:
            self._phases[first] = self._phases[second] = phases[-1]
        return bool(phases)

    def _add_phase(self, path: int, phase: float) -> None:
        if path in self._phases:
            self._phases[path] = (self._phases[path] + phase) % math.tau

    def _add(self, kind: Kind, paths: tuple[int, ...], angle: float | None = None) -> Part:
        angle = FIXED[kind] if angle is None else float(angle) % math.tau
        if min(angle, math.tau - angle) < _ROUNDING:
            angle = 0.0
        limits.require_at_most(len(self._parts) + 1, MOST_PARTS, "parts", "Use a mesh, or fewer ops.")
        self._parts.append(Part(kind, paths, angle, self.stage))
        return self._parts[-1]
