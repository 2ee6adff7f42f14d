"""Ops that apply a unitary: trainable ones, rotations and fixed gates."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, counted
from qneuron.io.arrays import needs_dims, read_unitary
from qneuron.network.actions import Action, RotationAction, UnitaryAction
from qneuron.network.op import Dims, Reversible, Trainable, Values, Wires, check_qubits, check_shape, matrix_dim
from qneuron.quantum.gates import gate_matrix, gate_name
from qneuron.quantum.generators import from_alphas
from qneuron.quantum.linalg import Array, dagger, read_only
from qneuron.quantum.paulis import check_string


def given_unitary(matrix: object, dims: Sequence[int] | None = None) -> Array | None:
    """The unitary in a `matrix` key: numbers, a file, or Wan's coefficients as `{ alphas = { XI = 0.2 } }`."""
    if matrix is None:
        return None
    with at("matrix"):
        if isinstance(matrix, dict) and set(matrix) == {"alphas"}:
            return read_only(from_alphas(matrix["alphas"]))
        if isinstance(matrix, list | tuple) and any(isinstance(case, dict) and "alphas" in case for case in matrix):
            matrix = [given_unitary(case, dims) for case in matrix]
        return read_unitary(matrix, dims)


def _read_early(matrix: object) -> object:
    """A `matrix` key as an array, unless reading it must wait for the dimensions of the op's wires."""
    return matrix if matrix is None or needs_dims(matrix) else given_unitary(matrix)


class Unitary(Trainable, frozen=True, tag_field="op", tag="unitary"):
    """A trainable general unitary on `wires` (Wan et al., Eq. 4). A given `matrix` is the first start."""

    wires: Wires
    matrix: Any = None

    value_keys: ClassVar[tuple[str, ...]] = ("matrix",)

    def _check(self) -> None:
        super()._check()
        self._set("matrix", _read_early(self.matrix))

    def settled(self, dims: Dims) -> Self:
        if self.matrix is not None and needs_dims(self.matrix):
            matrix = given_unitary(self.matrix, [dims[wire] for wire in self.wires])
            return self.replace_unchecked(matrix=matrix).settled(dims)
        check_shape(self.matrix, (matrix_dim(self.wires, dims),) * 2, self.wires)
        return self

    def actions(self, dims: Dims) -> list[Action]:
        stack, name = self._applied(None if self.matrix is None else self.matrix[None]), self.weight_name
        return [UnitaryAction(self.touched, (), name, matrix=stack, inverse=self.inverse, conjugate=self.conjugate)]

    def with_values(self, values: Values, dims: Dims) -> Self:
        return self.replace_unchecked(matrix=read_only(values[str(self.name)][0]))


class Fanout(Unitary, frozen=True, tag="fanout"):
    """A trainable unitary that spreads the first wire over the others, which are fresh."""

    def _check(self) -> None:
        super()._check()
        if len(self.wires) < 2:
            raise QneuronError("a fanout spreads its first wire over others. List at least two wires.")

    @property
    def needs_fresh(self) -> Sequence[str]:
        return () if self.inverse else self.wires[1:]


class Switch(Trainable, frozen=True, tag_field="op", tag="switch"):
    """One trainable unitary on `wires` for each basis value of `controls`; `matrix` has shape (values, d, d).

    It is coherent, and is a classical `if` only where the controls were dephased.
    """

    controls: Wires
    wires: Wires
    matrix: Any = None

    value_keys: ClassVar[tuple[str, ...]] = ("matrix",)

    def _check(self) -> None:
        super()._check()
        self._set("matrix", _read_early(self.matrix))

    @property
    def touched(self) -> tuple[str, ...]:
        return (*self.controls, *self.wires)

    def settled(self, dims: Dims) -> Self:
        if needs_dims(self.matrix):
            matrix = given_unitary(self.matrix, [dims[wire] for wire in self.wires])
            return self.replace_unchecked(matrix=matrix).settled(dims)
        dim, cases = matrix_dim(self.wires, dims), math.prod(dims[wire] for wire in self.controls)
        limits.require_at_most(cases * dim**2, limits.MATRIX_DIM**2, "entries in a switch", "Use fewer wires.")
        check_shape(self.matrix, (cases, dim, dim), self.touched)
        return self

    def actions(self, dims: Dims) -> list[Action]:
        wires, controls, name, stack = (
            tuple(self.wires),
            tuple(self.controls),
            self.weight_name,
            self._applied(self.matrix),
        )
        return [UnitaryAction(wires, controls, name, matrix=stack, inverse=self.inverse, conjugate=self.conjugate)]

    def with_values(self, values: Values, dims: Dims) -> Self:
        return self.replace_unchecked(matrix=read_only(values[str(self.name)]))

    def shape(self, dims: Dims) -> object:
        return len(self.controls), super().shape(dims)


class Rotation(Trainable, frozen=True, tag_field="op", tag="rotation"):
    """The trainable rotation exp(−i angle P/2), where `axis` is a Pauli string P such as "y" or "zz"."""

    wires: Wires
    axis: str
    angle: float | None = None

    value_keys: ClassVar[tuple[str, ...]] = ("angle",)

    def _check(self) -> None:
        super()._check()
        self._set("axis", check_string(self.axis, len(self.wires)).lower())

    def settled(self, dims: Dims) -> Self:
        check_qubits(self.wires, dims, "a rotation")
        matrix_dim(self.wires, dims)
        return self

    def actions(self, dims: Dims) -> list[Action]:
        # Conjugation reverses the rotation about a real Pauli string, and leaves that about an imaginary one.
        inverse = self.inverse != (self.conjugate and self.axis.count("y") % 2 == 0)
        return [RotationAction(self.touched, (), self.weight_name, axis=self.axis, angle=self.angle, inverse=inverse)]

    def with_values(self, values: Values, dims: Dims) -> Self:
        return self.replace_unchecked(angle=float(values[str(self.name)]))

    def shape(self, dims: Dims) -> object:
        return None  # Rotations about different axes may share an angle.


class Gate(Reversible, frozen=True, tag_field="op", tag="gate"):
    """A fixed gate: a usual name such as "h" or "cx" in `gate`, or any unitary in `matrix`."""

    wires: Wires
    gate: str | None = None
    matrix: Any = None

    def __post_init__(self) -> None:
        if self.matrix is None and not isinstance(self.gate, str):  # A matrix or a circuit, in the name's place.
            self._set("matrix", self.gate)
            self._set("gate", None)
        super().__post_init__()

    def _check(self) -> None:
        super()._check()
        if (self.gate is None) == (self.matrix is None):
            raise QneuronError('give either a name, as in gate = "h", or a matrix.')
        self._set("gate", None if self.gate is None else gate_name(self.gate))
        self._set("matrix", _read_early(self.matrix))

    @property
    def unitary(self) -> Array:
        """Its matrix, however it was given."""
        return self.matrix if self.gate is None else gate_matrix(self.gate)

    def settled(self, dims: Dims) -> Self:
        if needs_dims(self.matrix):
            matrix = given_unitary(self.matrix, [dims[wire] for wire in self.wires])
            return self.replace_unchecked(matrix=matrix).settled(dims)
        if self.gate == "swap" and len(self.wires) == 2 and (dim := dims[self.wires[0]]) == dims[self.wires[1]] > 2:
            rows = np.arange(matrix_dim(self.wires, dims)).reshape(dim, dim).T.ravel()
            return self.replace_unchecked(gate=None, matrix=read_only(np.eye(dim**2, dtype=complex)[rows]))
        if self.gate is not None:
            check_qubits(self.wires, dims, f"the gate {self.gate!r}")
            if (needed := len(self.unitary).bit_length() - 1) != len(self.wires):
                raise QneuronError(f"the gate {self.gate!r} takes {counted(needed, 'wire')}, not {len(self.wires)}.")
        check_shape(self.matrix, (matrix_dim(self.wires, dims),) * 2, self.wires)
        return self

    def actions(self, dims: Dims) -> list[Action]:
        matrix = self._applied(dagger(self.unitary) if self.inverse else self.unitary)
        assert matrix is not None
        action = UnitaryAction(self.touched, matrix=matrix[None])
        return [action if self.formulas else action.with_controls(dims)]  # Its form must not depend on a parameter.
