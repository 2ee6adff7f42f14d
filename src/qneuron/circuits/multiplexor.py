"""One unitary for each value of some control qubits, and the rewritings that show its structure."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from qneuron.circuits.gate import TINY
from qneuron.quantum.linalg import Array, block_diagonal

Qubits = tuple[int, ...]


class Multiplexor(NamedTuple):
    """`stack`, of shape (values, d, d), holds the unitary on `targets` for each value of `controls`."""

    stack: Array
    controls: Qubits
    targets: Qubits

    @property
    def qubits(self) -> Qubits:
        """The controls, then the targets."""
        return self.controls + self.targets

    @property
    def matrix(self) -> Array:
        """The whole unitary on `qubits`."""
        return block_diagonal(self.stack)

    def branch(self, control: int, value: int) -> "Multiplexor":
        """What it does where one control has this value."""
        index, dim = self.controls.index(control), self.stack.shape[-1]
        stack = self.stack.reshape(1 << index, 2, -1)[:, value].reshape(-1, dim, dim)
        return Multiplexor(stack, self.controls[:index] + self.controls[index + 1 :], self.targets)

    def led_by(self, first: Collection[int]) -> "Multiplexor":
        """The same, with these qubits first among the controls and among the targets."""
        controls, targets = (tuple(sorted(part, key=lambda qubit: qubit not in first)) for part in self[1:])
        rows = [self.qubits.index(qubit) for qubit in controls + targets]
        axes = rows + [row + len(targets) for row in rows[len(controls) :]]
        return Multiplexor(
            self.stack.reshape([2] * len(axes)).transpose(axes).reshape(self.stack.shape), controls, targets
        )

    def peeled(self, candidates: Collection[int]) -> "Multiplexor":
        """The same, with each candidate target whose value it never changes as a control."""
        for index, qubit in enumerate(self.targets):
            before, half = 1 << index, self.stack.shape[-1] // 2
            blocks = self.stack.reshape(-1, before, 2, half // before, before, 2, half // before)
            if qubit in candidates and np.abs(blocks[:, :, 0, :, :, 1]).max() < TINY:
                stack = np.einsum("uaibcid->uiabcd", blocks).reshape(-1, half, half)
                targets = self.targets[:index] + self.targets[index + 1 :]
                return Multiplexor(stack, (*self.controls, qubit), targets).peeled(candidates)
        return self

    def factored(self) -> list["Multiplexor"]:
        """The same as a product, in which each target that does not interact with the others has its own factor."""
        for qubit in self.targets if len(self.targets) > 1 and not self.controls else ():
            (matrix,), _, targets = self.led_by([qubit])
            one, rest = split_first(matrix)
            if np.abs(np.kron(one, rest) - matrix).max() < TINY:
                return [Multiplexor(one[None], (), targets[:1]), *Multiplexor(rest[None], (), targets[1:]).factored()]
        return [self]

    def pruned(self, fresh: Collection[int] = ()) -> "Multiplexor":
        """The same, without the controls that make no difference and those that are `fresh`, and so 0."""
        for control in self.controls:
            zero = self.branch(control, 0)
            if control in fresh or np.abs(zero.stack - self.branch(control, 1).stack).max() < TINY:
                return zero.pruned(fresh)
        return self


def split_first(matrix: Array) -> tuple[Array, Array]:
    """A and B, if a unitary is A ⊗ B with A on one qubit. Its largest entry lies on a multiple of each."""
    half = len(matrix) // 2
    outer = matrix.reshape(2, half, 2, half).swapaxes(1, 2).reshape(4, -1)
    row, column = divmod(int(np.abs(outer).argmax()), half * half)
    first = outer[:, column] * (2 / np.vdot(outer[:, column], outer[:, column]).real) ** 0.5
    return first.reshape(2, 2), (outer[row] / first[row]).reshape(half, half)
