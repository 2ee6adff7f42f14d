"""Laying parts one after another, so that they make given unitaries on paths and on polarisation."""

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
    """A growing row of parts. Light can enter by the paths in `lit`, and no part is laid where none can reach.

    A path's phase matters only where it meets another, so phases are carried along until then, and one shifter sets
    the difference. With `mach_zehnder`, each splitter is two fixed couplers round a phase shifter.
    """

    def __init__(self, lit: Iterable[int], mach_zehnder: bool) -> None:
        self.stage = ""
        """The name that new parts get."""
        self._parts: list[Part] = []
        self._phases = dict.fromkeys(lit, 0.0)
        self._mach_zehnder = mach_zehnder

    def mix(self, paths: Sequence[int], unitary: Array) -> None:
        """Apply a unitary to some paths, by a rectangular mesh (Clements et al., 2016)."""
        mesh = square_decomposition(unitary.view(_Rounded))
        for cell in mesh.BS_list:
            first, second = paths[cell.mode1 - 1], paths[cell.mode2 - 1]
            self._shift(first, cell.phi)
            self._split(first, second, 2 * cell.theta)
        for path, phase in zip(paths, mesh.output_phases, strict=True):
            self._shift(path, phase)

    def retard(self, path: int, unitary: Array) -> None:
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
            made = matrices(kind, self._lay(kind, (path,), angle).angle) @ made
        self._shift(path, cmath.phase(np.vdot(made, unitary)))

    def sort(self, first: int, second: int) -> None:
        """Send horizontal light to the other of two paths."""
        if self._meet(first, second):
            self._lay("polarising splitter", (first, second))

    def swap(self, first: int, second: int) -> None:
        """Swap polarisation with the qubit whose values 0 and 1 are these paths."""
        self._flip(first)
        self.sort(first, second)
        self._flip(first)

    def finish(self) -> tuple[Part, ...]:
        """All the parts, ending with the phases that are still owed."""
        self.stage = "output phases"
        for path, phase in sorted(self._phases.items()):
            self._lay("phase shifter", (path,), phase)
        return tuple(self._parts)

    def _flip(self, path: int) -> None:
        if path in self._phases:
            self._lay("half-wave plate", (path,))
            self._shift(path, -math.pi / 2)  # The plate is iX.

    def _split(self, first: int, second: int, angle: float) -> None:
        if self._mach_zehnder:
            self._shift(first, math.pi)
        if not self._meet(first, second):
            return
        if self._mach_zehnder:  # These three make exp(−i angle/2) · splitter · diag(−1, 1).
            self._lay("coupler", (first, second))
            self._lay("phase shifter", (first,), math.pi - angle)
            self._lay("coupler", (first, second))
            self._shift(first, angle / 2)
            self._shift(second, angle / 2)
        else:
            self._lay("splitter", (first, second), angle)

    def _meet(self, first: int, second: int) -> bool:
        """Bring two paths into phase. Says whether either has light."""
        phases = [self._phases[path] for path in (first, second) if path in self._phases]
        if len(phases) == 2:
            self._lay("phase shifter", (first,), phases[0] - phases[1])
        if phases:
            self._phases[first] = self._phases[second] = phases[-1]
        return bool(phases)

    def _shift(self, path: int, phase: float) -> None:
        if path in self._phases:
            self._phases[path] = (self._phases[path] + phase) % math.tau

    def _lay(self, kind: Kind, paths: tuple[int, ...], angle: float | None = None) -> Part:
        angle = FIXED[kind] if angle is None else float(angle) % math.tau
        if min(angle, math.tau - angle) < _ROUNDING:
            angle = 0.0
        limits.require_at_most(len(self._parts) + 1, MOST_PARTS, "parts", "Use a mesh, or fewer ops.")
        self._parts.append(Part(kind, paths, angle, self.stage))
        return self._parts[-1]
