"""What ops do, as a few kinds of action. The engine and the circuit writer read these, and know nothing of ops.

An action with a `name` has trainable weights, shared by all actions of that name. Its values are None until it is
trained.
"""

from collections.abc import Mapping
from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace

from qneuron.quantum.gates import rotation_matrix
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.paulis import pauli
from qneuron.quantum.states import States, is_basis


class Condition(msgspec.Struct, frozen=True, eq=False):
    """A test of some classical wires. `mask` has one axis for each, and is true at the values that pass."""

    wires: tuple[str, ...]
    mask: Array

    @property
    def values(self) -> Array:
        """The values that pass, as rows of digits (value, wire)."""
        return np.argwhere(self.mask)


class Action(msgspec.Struct, frozen=True, eq=False):
    """Something done to `wires`, perhaps depending on the basis values of `controls`, which it leaves as they are.

    With `when`, it is done only where that condition holds, and is the identity elsewhere.
    """

    wires: tuple[str, ...]
    controls: tuple[str, ...] = ()
    name: str | None = None
    when: Condition | None = None

    def conditioned(self, when: Condition | None) -> Self:
        """The same action under another condition, or under none."""
        return self if when is self.when else replace(self, when=when)

    @property
    def all_controls(self) -> tuple[str, ...]:
        """The wires of its condition, and its controls."""
        return self.controls if self.when is None else self.when.wires + self.controls

    @property
    def touched(self) -> tuple[str, ...]:
        """The wires of its condition, its controls and its wires."""
        return self.all_controls + self.wires

    @property
    def reads(self) -> tuple[str, ...]:
        """The wires whose state before it matters."""
        return self.touched

    @property
    def clears(self) -> tuple[str, ...]:
        """The wires that it leaves in |0⟩."""
        return ()

    @property
    def postselects(self) -> bool:
        """Whether it may reject a run."""
        return False

    @property
    def is_classical(self) -> bool:
        """Whether it is fixed, and takes every basis state to a mixture of basis states."""
        return False

    @property
    def has_values(self) -> bool:
        """Whether its weights, if it has any, are given or trained."""
        return True

    @property
    def by_sample(self) -> bool:
        """Whether it differs from one sample to the next."""
        return self.samples > 1

    @property
    def samples(self) -> int:
        """How many samples it has a tensor for. One tensor serves all."""
        return 1

    def take(self, rows: Array) -> "Action":
        """The action in some of the samples. In a single one it is an ordinary action."""
        return self


class UnitaryAction(Action, frozen=True, eq=False, kw_only=True):
    """Apply one unitary for each value of the controls. `matrix` has shape (values, d, d)."""

    matrix: Array | None
    inverse: bool = False
    conjugate: bool = False
    """Whether `matrix` is the complex conjugate of the weights of its name."""

    @property
    def is_classical(self) -> bool:
        return self.name is None and self.matrix is not None and _keeps_basis_states(self.matrix)

    @property
    def has_values(self) -> bool:
        return self.matrix is not None

    def stack(self) -> Array:
        """The unitaries that are applied, of shape (values, d, d)."""
        assert self.matrix is not None
        return dagger(self.matrix) if self.inverse else self.matrix

    def with_controls(self, dims: Mapping[str, int]) -> "UnitaryAction":
        """The same action at its own values, with the leading wires whose values it never changes as controls."""
        assert self.matrix is not None
        stack, count = self.matrix, 0
        for wire in self.wires[:-1]:
            rest = stack.shape[-1] // dims[wire]
            blocks = np.einsum("ciaib->ciab", stack.reshape(-1, dims[wire], rest, dims[wire], rest))
            if np.count_nonzero(blocks) != np.count_nonzero(stack):
                break
            stack, count = blocks.reshape(-1, rest, rest), count + 1
        wires, controls = self.wires[count:], self.controls + self.wires[:count]
        return UnitaryAction(wires, controls, when=self.when, matrix=stack, inverse=self.inverse)


class IsometryAction(Action, frozen=True, eq=False, kw_only=True):
    """Take the state of the wires `takes` to the wires `gives`, by one matrix for each value of the controls.

    `matrix` is a stack (values, rows, columns) of isometries V. The action applies V, or with `inverse` V†, which
    rejects whatever lies outside the range of V. `wires` lists both sets. A wire that it only gives must be fresh, and
    one that it only takes is left fresh.
    """

    takes: tuple[str, ...]
    gives: tuple[str, ...]
    matrix: Array | None
    inverse: bool = False
    conjugate: bool = False
    """Whether `matrix` is the complex conjugate of the weights of its name."""

    @property
    def reads(self) -> tuple[str, ...]:
        return self.touched if self.when else self.controls + self.takes

    @property
    def clears(self) -> tuple[str, ...]:
        return () if self.when else tuple(wire for wire in self.takes if wire not in self.gives)

    @property
    def postselects(self) -> bool:
        return self.inverse

    @property
    def has_values(self) -> bool:
        return self.matrix is not None

    def stack(self) -> Array:
        """The matrices that are applied, of shape (values, dimension of `gives`, dimension of `takes`)."""
        assert self.matrix is not None
        return dagger(self.matrix) if self.inverse else self.matrix


class RotationAction(Action, frozen=True, eq=False, kw_only=True):
    """Apply exp(−i angle P/2) for the Pauli string `axis`."""

    axis: str
    angle: float | None
    inverse: bool = False

    @property
    def has_values(self) -> bool:
        return self.angle is not None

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

    @property
    def has_values(self) -> bool:
        return self.weights is not None


class ChannelAction(Action, frozen=True, eq=False, kw_only=True):
    """Apply the channel whose Kraus operators are `kraus`, of shape (operator, d, d)."""

    kraus: Array

    @property
    def is_classical(self) -> bool:
        return _keeps_basis_states(self.kraus)


class CaseAction(Action, frozen=True, eq=False, kw_only=True):
    """Apply another fixed channel in each sample. `kraus` holds what is applied, as (sample, operator, d, d).

    A slot has its name in `slot`, and no operators until the data gives them. `inverse` and `conjugate` say what was
    done to the slot's own operators to make `kraus`.
    """

    kraus: Array | None
    slot: str | None = None
    inverse: bool = False
    conjugate: bool = False

    @property
    def has_values(self) -> bool:
        return self.kraus is not None

    @property
    def by_sample(self) -> bool:
        return True

    @property
    def samples(self) -> int:
        return 1 if self.kraus is None else len(self.kraus)

    def take(self, rows: Array) -> Action:
        assert self.kraus is not None
        kraus = self.kraus[rows]
        if len(kraus) > 1:
            return replace(self, kraus=kraus)
        operators = kraus[0][kraus[0].any((1, 2))]
        if len(operators) == 1:
            return UnitaryAction(self.wires, when=self.when, matrix=operators)
        return ChannelAction(self.wires, when=self.when, kraus=operators)


class PrepareAction(Action, frozen=True, eq=False, kw_only=True):
    """Put fresh wires in a state: one for all samples, or one for each."""

    state: States

    @property
    def is_classical(self) -> bool:
        return all(map(is_basis, self.state.factors))

    @property
    def samples(self) -> int:
        return len(self.state)

    def take(self, rows: Array) -> Action:
        return replace(self, state=self.state.take(rows))


class MeasureAction(Action, frozen=True, eq=False, kw_only=True):
    """Measure in Z. `accept`, if given, lists the outcomes to post-select on as rows of digits (outcome, wire).

    With a `name` that list is learned. While it is trained, each outcome is accepted with a probability |v₀|², for a
    unit vector v of two entries.
    """

    accept: Array | None = None
    untrained: bool = False

    @property
    def has_values(self) -> bool:
        return not self.untrained

    @property
    def postselects(self) -> bool:
        return self.accept is not None


class DiscardAction(Action, frozen=True, eq=False):
    """Trace the wires out. Their names then stand for fresh wires."""

    @property
    def reads(self) -> tuple[str, ...]:
        return self.touched if self.when else ()

    @property
    def clears(self) -> tuple[str, ...]:
        return () if self.when else self.wires

    @property
    def is_classical(self) -> bool:
        return True


def _keeps_basis_states(matrices: Array) -> bool:
    """Whether no column of any matrix has more than one entry."""
    return bool(np.count_nonzero(matrices, axis=-2).max() <= 1)
