"""A network on its way to being a circuit."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace

from qneuron.engine.weights import WeightSpace
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.quantum.linalg import Array
from qneuron.simplifying.ansatz import Ansatz
from qneuron.simplifying.blocks import TrainableBlock, unitary_blocks, with_ops
from qneuron.tasks.task import Task


class Candidate(msgspec.Struct, frozen=True, eq=False):
    """A task in which ansätze stand for some blocks. The other weights are in `point`."""

    task: Task
    space: WeightSpace
    blocks: list[TrainableBlock]
    point: Array
    free: Array
    """Which entries of `point` training may change."""
    ansatzes: Mapping[str, Ansatz]
    gap: float = math.inf
    """How far its cost, with any penalty, is above the highest that is acceptable, in units of the cost's scale."""
    feasible: bool = False
    """Whether it meets the constraints, and succeeds as often as the model."""
    acceptable: bool = False
    """Whether it is as good as the model, within the tolerance."""

    @classmethod
    def of(cls, task: Task) -> Self:
        """A task at its network's own values, with no ansatz yet."""
        space, blocks = WeightSpace(task.graph), unitary_blocks(task.network)
        return cls(task, space, blocks, space.given(np.zeros(space.size)), np.ones(space.size, bool), {})

    def with_ops(self, ops: Sequence[Op]) -> "Candidate":
        """The candidate of other ops. A block that is still among them keeps its ansatz, or stays fixed."""
        other = self.of(with_ops(self.task, ops))
        for block in other.blocks:
            if block.name in self.ansatzes:
                other = other.using(replace(self.ansatzes[block.name], block=block))
            elif block.name in self.space.weights and self.is_fixed(block.name):
                other = other.with_matrix_fixed(block.name)
        return other

    def using(self, ansatz: Ansatz) -> Self:
        """The candidate with this ansatz for its block, not yet trained."""
        name = ansatz.block.name
        fixed = self if name in self.ansatzes else self.with_matrix_fixed(name)
        return replace(fixed, ansatzes={**self.ansatzes, name: ansatz}, gap=math.inf, acceptable=False)

    def with_matrix_fixed(self, name: str, fixed: bool = True) -> Self:
        """The candidate in which training leaves the weights of one name as they are, or else may change them."""
        free = self.free.copy()
        free[self.space.span(name)] = not fixed
        return replace(self, free=free, gap=math.inf, acceptable=False)

    def is_fixed(self, name: str) -> bool:
        """Whether training leaves the weights of one name in `point` as they are."""
        return not self.free[self.space.span(name).start]

    def only(self, name: str) -> Self:
        """The candidate with the ansätze of all other blocks fixed as they are."""
        return replace(self, ansatzes={n: a if n == name else a.with_free(False) for n, a in self.ansatzes.items()})

    def released(self) -> Self:
        """The candidate with every angle of its ansätze free."""
        return replace(self, ansatzes={name: ansatz.with_free(True) for name, ansatz in self.ansatzes.items()})

    @property
    def matrix_blocks(self) -> list[TrainableBlock]:
        """The blocks that have no ansatz."""
        return [block for block in self.blocks if block.name not in self.ansatzes]

    @property
    def price(self) -> float:
        """What the entangling gates of its ansätze count for in the search."""
        return sum(ansatz.price * ansatz.block.uses for ansatz in self.ansatzes.values())

    @property
    def cnots(self) -> int:
        """The CNOTs in its ansätze."""
        return sum(ansatz.cnots * ansatz.block.uses for ansatz in self.ansatzes.values())

    @property
    def parameters(self) -> Array:
        """`point`, and then the angles of each ansatz."""
        return np.concatenate([self.point, *(ansatz.angles.ravel() for ansatz in self.ansatzes.values())])

    @property
    def trainable(self) -> Array:
        """Which of `parameters` training may change."""
        return np.concatenate([self.free, *(ansatz.free.ravel() for ansatz in self.ansatzes.values())])

    def at(self, parameters: Array, trainable: Array) -> Self:
        """The candidate with other `parameters` and `trainable`."""
        ansatzes, size = {}, len(self.point)
        stop = size
        for name, ansatz in self.ansatzes.items():
            cut = slice(stop, stop := stop + ansatz.angles.size)
            ansatzes[name] = replace(ansatz, angles=parameters[cut].reshape(-1, 3), free=trainable[cut].reshape(-1, 3))
        return replace(self, point=parameters[:size], free=trainable[:size], ansatzes=ansatzes)

    def columns(self, block: TrainableBlock) -> Array:
        """The basis states that can enter a block, as columns, stacked for each value of its controls."""
        identity = np.eye(1 << len(block.targets), dtype=complex)
        return np.tile(identity[:, self.space.columns(block.name)], (1 << block.controls, 1))

    def matrix(self, block: TrainableBlock) -> Array:
        """What a block makes of its `columns`."""
        if block.name in self.ansatzes:
            return self.ansatzes[block.name].apply(self.columns(block))
        return self.space.view(self.point, block.name).reshape(1 << block.width, -1)

    def weights(self) -> Array:
        """`point`, with the matrix of each ansatz in its block's place."""
        weights = self.point.copy()
        for name, ansatz in self.ansatzes.items():
            weights[self.space.span(name)] = self.matrix(ansatz.block).ravel().view(float)
        return weights

    @property
    def network(self) -> Network:
        """The network with the values of `point`. For an ansatz, those are from when it was last trained."""
        return self.task.network.with_values(self.space.unpack(self.point))
