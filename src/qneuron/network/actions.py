"""What ops do, in seven actions. The engine and the circuit writer read these, and know nothing of ops.

An action with a `name` has trainable weights, shared by all actions of that name. Its values are None until it is
trained.
"""

from collections.abc import Mapping
from typing import ClassVar

import msgspec
import numpy as np

from qneuron.quantum.gates import rotation_matrix
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.paulis import pauli
from qneuron.quantum.states import States


class Action(msgspec.Struct, frozen=True, eq=False):
    """Something done to `wires`, perhaps depending on the basis values of `controls`, which it leaves as they are."""

    wires: tuple[str, ...]
    controls: tuple[str, ...] = ()
    name: str | None = None

    passive: ClassVar[bool] = False
    """Whether it leaves a fresh wire in |0⟩."""

    @property
    def postselects(self) -> bool:
        """Whether some runs may be thrown away here."""
        return False


class UnitaryAction(Action, frozen=True, eq=False, kw_only=True):
    """Apply one unitary for each value of the controls. `matrix` has shape (values, d, d)."""

    matrix: Array | None
    inverse: bool = False

    def stack(self) -> Array:
        """The unitaries that are applied, of shape (values, d, d)."""
        assert self.matrix is not None
        return dagger(self.matrix) if self.inverse else self.matrix

    def with_controls(self, dims: Mapping[str, int]) -> "UnitaryAction":
        """The same action at its own values, with the leading wires whose values it never changes as controls."""
        assert self.matrix is not None
        stack, count = self.matrix, 0
        for wire in self.wires[:-1]:
            side = stack.shape[-1] // dims[wire]
            blocks = np.einsum("ciaib->ciab", stack.reshape(-1, dims[wire], side, dims[wire], side))
            if np.count_nonzero(blocks) != np.count_nonzero(stack):
                break
            stack, count = blocks.reshape(-1, side, side), count + 1
        return UnitaryAction(self.wires[count:], self.controls + self.wires[:count], matrix=stack, inverse=self.inverse)


class RotationAction(Action, frozen=True, eq=False, kw_only=True):
    """Apply exp(−i angle P/2) for the Pauli string `axis`."""

    axis: str
    angle: float | None
    inverse: bool = False

    def stack(self) -> Array:
        """The unitary that is applied, of shape (1, d, d)."""
        assert self.angle is not None
        return rotation_matrix(pauli(self.axis), -self.angle if self.inverse else self.angle)[None]


class RUSAction(Action, frozen=True, eq=False, kw_only=True):
    """Run a repeat-until-success neuron. `weights` holds one weight for each control, then the bias."""

    depth: int
    weights: Array | None
    bounded: bool
    max_attempts: int | None
    inverse: bool = False

    @property
    def postselects(self) -> bool:
        return self.max_attempts is not None and self.depth > 0


class ChannelAction(Action, frozen=True, eq=False, kw_only=True):
    """Apply the channel whose Kraus operators are `kraus`, of shape (operator, d, d)."""

    kraus: Array


class PrepareAction(Action, frozen=True, eq=False, kw_only=True):
    """Put fresh wires in a state."""

    state: States


class MeasureAction(Action, frozen=True, eq=False, kw_only=True):
    """Measure in Z. `accept`, if given, lists the outcomes to keep as rows of digits (outcome, wire)."""

    accept: Array | None = None

    passive: ClassVar[bool] = True

    @property
    def postselects(self) -> bool:
        return self.accept is not None


class DiscardAction(Action, frozen=True, eq=False):
    """Throw the wires away. Their names then stand for fresh wires."""

    passive: ClassVar[bool] = True
