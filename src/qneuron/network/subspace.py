"""Ops into and out of the span of a few states of many qubits. They hold those states, never a square matrix."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, counted
from qneuron.io.sets import StateSet, settle
from qneuron.network.actions import Action
from qneuron.network.op import Dims, Op, Wires, check_qubits
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.mps import MPS
from qneuron.quantum.states import States

_ORTHOGONAL = 1e-9


class SubspaceAction(Action, frozen=True, eq=False, kw_only=True):
    """The isometry V = Σ |v_c⟩⟨c| from the wires `code` to all of `wires`, where the v_c are the states `basis`.

    With `projects` it is the channel ρ ↦ V†ρV + tr[(I − VV†) ρ] |0⟩⟨0| the other way, which leaves the others fresh.
    """

    code: tuple[str, ...]
    basis: Array | MPS
    projects: bool

    @property
    def reads(self) -> tuple[str, ...]:
        return self.wires if self.projects else self.code

    @property
    def clears(self) -> tuple[str, ...]:
        return self.wires[: -len(self.code)] if self.projects else ()

    def kraus(self) -> Array:
        """The projection's Kraus operators on all of `wires`: V†, and |0⟩⟨i|(I − VV†) for each basis state i."""
        count, dim = self.basis.shape
        advice = "Make it the first op on its wires, and give it whole input states in their order."
        limits.require_memory(64 * dim**3, "a projection that comes after other ops", advice)
        bras, kraus = np.asarray(self.basis).conj(), np.zeros((dim + 1, dim, dim), complex)
        kraus[0, :count], kraus[1:, 0] = bras, np.eye(dim) - dagger(bras) @ bras
        return kraus


class Project(Op, frozen=True, tag_field="op", tag="project"):
    """Project the wires on the span of 2^k orthonormal `states`, and write the result on the last k of them.

    The state numbered c becomes |c⟩, whatever lies outside the span becomes |0⟩, and the other wires are left fresh.
    As the first op on input wires, it takes time and memory proportional to the states.
    """

    wires: Wires
    states: StateSet

    def settled(self, dims: Dims) -> Self:
        check_qubits(self.wires, dims, f"the op {self.kind!r}")
        if self.when is not None:
            raise QneuronError("this op cannot have a condition. Remove when.")
        with at("states"):
            written, states = settle(self.states, [2] * len(self.wires))
            if not states.pure or len(states) < 2 or len(states).bit_count() > 1:
                raise QneuronError(f"give 2, 4, 8, ... pure states, not {states!r}.")
            if np.abs(inside(_basis(states), states) - np.eye(len(states))).max() > _ORTHOGONAL:
                raise QneuronError(f"the {counted(len(states), 'state')} must be orthogonal to one another.")
        return self.replace_unchecked(states=written)

    def actions(self, dims: Dims) -> list[Action]:
        basis = _basis(settle(self.states, [2] * len(self.wires))[1])
        code = self.touched[1 - len(basis).bit_length() :]
        return [SubspaceAction(self.touched, code=code, basis=basis, projects=self.kind == "project")]


class Embed(Project, frozen=True, tag="embed"):
    """Take |c⟩ on the last k wires to the state numbered c among 2^k orthonormal `states` of all the wires.

    What the other wires held is discarded.
    """


def inside(basis: Array | MPS, states: States) -> Array:
    """V†ψ for each ket, or V†ρV for each density matrix: the part that lies in the span of `basis`, in that basis."""
    if isinstance(basis, MPS) and states.pure and not _is_one_vector(states.factors):
        return basis.overlaps(MPS.product(states.factors, states.dims))
    bras = np.asarray(basis).conj()
    return states.kets @ bras.T if states.pure else bras @ states.rho @ dagger(bras)


def projected(basis: Array | MPS, states: States) -> Array:
    """V†ρV + tr[(I − VV†) ρ] |0⟩⟨0| for each state. For pure ones it is two kets (sample, 2, code) that are mixed."""
    kept = inside(basis, states)
    if kept.ndim == 3:
        kept[:, 0, 0] += np.einsum("sii->s", states.rho) - np.einsum("sii->s", kept)
        return kept
    lost = np.sqrt((1 - np.linalg.norm(kept, axis=1) ** 2).clip(min=0))
    return np.stack([kept, np.outer(lost, np.eye(1, len(basis)))], axis=1)


def _basis(states: States) -> Array | MPS:
    return states.factors[0] if _is_one_vector(states.factors) else MPS.product(states.factors, states.dims)


def _is_one_vector(factors: Sequence[Array | MPS]) -> bool:
    return len(factors) == 1 and not isinstance(factors[0], MPS)
