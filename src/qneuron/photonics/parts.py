"""The optical parts, and what a row of them does to one photon."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from qneuron.quantum.linalg import Array, projectors
from qneuron.quantum.paulis import PAULIS

Kind = Literal["phase shifter", "splitter", "coupler", "retarder", "rotator", "half-wave plate", "polarising splitter"]

FIXED: dict[Kind, float] = {"coupler": math.pi / 2, "half-wave plate": math.pi, "polarising splitter": math.pi}
"""The angles of the parts that cannot be adjusted."""

_I, _X, _Y, _Z = PAULIS
_GENERATORS: dict[Kind, Array] = {  # On the part's paths, then polarisation.
    "phase shifter": _I,
    "splitter": np.kron(-_Y / 2, _I),
    "coupler": np.kron(_X / 2, _I),
    "retarder": _Z / 2,
    "rotator": -_Y,
    "half-wave plate": _X / 2,
    "polarising splitter": np.kron((_X - _I) / 2, np.diag([1, 0])),
}


class Part(NamedTuple):
    """One part on one or two paths. Its matrix is exp(i · angle · G), for a G that depends on its kind.

    `stage` names what it helps to make: an op, a swap, a mesh or the output phases.
    """

    kind: Kind
    paths: tuple[int, ...]
    angle: float
    stage: str

    @property
    def adjustable(self) -> bool:
        """Whether its angle is a setting."""
        return self.kind not in FIXED


def matrices(kind: Kind, angles: Array | float, polarised: bool = True) -> Array:
    """A part's matrix for each angle, indexed by 2 · path + polarisation, or by path alone.

    >>> matrices("splitter", np.pi / 2, polarised=False).real.round(3)
    array([[ 0.707, -0.707],
           [ 0.707,  0.707]])
    """
    values, spaces = _spectrum(kind, polarised)
    return np.tensordot(np.exp(1j * np.multiply.outer(angles, values)), spaces, 1)


def propagate(parts: Sequence[Part], angles: Array, light: Array, polarised: bool, survival: float = 1.0) -> Array:
    """The amplitudes (row, mode, beam) after the parts, for each row of `angles` (row, part).

    `light` holds the amplitudes (mode, beam) before them. A photon passes each part with probability `survival`.
    """
    blocks: dict[int, Array] = {}
    for kind in {part.kind for part in parts}:
        numbers = [number for number, part in enumerate(parts) if part.kind == kind]
        blocks.update(zip(numbers, math.sqrt(survival) * matrices(kind, angles.T[numbers], polarised), strict=True))
    light = np.repeat(light[None].astype(complex), len(angles), axis=0)
    for number, part in enumerate(parts):
        modes = _modes(part.paths, polarised)
        light[:, modes] = blocks[number] @ light[:, modes]
    return light


@cache
def _spectrum(kind: Kind, polarised: bool) -> tuple[Array, Array]:
    generator = _GENERATORS[kind] if polarised else _GENERATORS[kind][::2, ::2]
    values, vectors = np.linalg.eigh(generator)
    return values, projectors(vectors.T)


@cache
def _modes(paths: tuple[int, ...], polarised: bool) -> Array:
    return np.array([2 * path + way for path in paths for way in (0, 1)] if polarised else paths)
