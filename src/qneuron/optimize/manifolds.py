"""The manifolds on which optimisers move. A point is one vector of real numbers."""

import math
from collections.abc import Sequence

import numpy as np

from qneuron.quantum.linalg import Array, dagger

Block = tuple[slice, tuple[int, int, int]]
"""Where a stack of complex isometries lies in the vector, and its shape (isometry, rows, columns)."""


class StiefelProduct:
    """A product of complex Stiefel manifolds {V : V†V = I} and of real lines.

    Each of `blocks` holds isometries, and every other entry of the vector is free. Without blocks it is flat space.
    """

    def __init__(self, size: int, blocks: Sequence[Block] = ()) -> None:
        self.size, self.blocks = size, list(blocks)

    @property
    def factors(self) -> int:
        """How many isometries and free numbers a point has."""
        entries = [(cut.stop - cut.start, 2 * math.prod(shape[1:])) for cut, shape in self.blocks]
        return self.size - sum(total - total // each for total, each in entries)

    def project(self, point: Array, vectors: Array) -> Array:
        """Make a vector, or each row of a stack, tangent at `point`, in place: G ↦ G − V (V†G + G†V)/2."""
        for cut, shape in self.blocks:
            isometries = point[cut].view(complex).reshape(shape)
            stack = vectors[..., cut].view(complex).reshape(vectors.shape[:-1] + shape)
            overlap = isometries.conj().swapaxes(1, 2) @ stack
            overlap += overlap.conj().swapaxes(-1, -2)
            overlap *= 0.5
            stack -= isometries @ overlap
        return vectors

    def retract(self, point: Array, step: Array) -> Array:
        """The point of the manifold that a tangent step X leads to: V + X, made an isometry by Cholesky's QR."""
        moved = point + step
        for cut, shape in self.blocks:
            stack = moved[cut].view(complex).reshape(shape)
            if shape[2] == 1:
                stack /= np.sqrt(dagger(stack) @ stack)
            else:
                stack[...] = stack @ np.linalg.inv(dagger(np.linalg.cholesky(dagger(stack) @ stack)))
        return moved
