"""The neuron that updates each cell, and the network of a run of updates."""

import math
from collections.abc import Sequence

import numpy as np

from qneuron import limits
from qneuron.circuits.rus import least_depth
from qneuron.network.network import Network
from qneuron.network.rus import RUS
from qneuron.quantum.linalg import Array

ROUNDING = 1e-12
"""Angles this close are equal."""

_TYPICAL_ERROR = 1e-4
_MOST_COUPLINGS = 10_000_000


class Cells:
    """Neurons of angle φ = π/4 + γθ, for the field θ = Σ weight · spin + bias, rewritten on bits.

    By default each has the largest γ that keeps φ in [0, π/2], and all have the least depth that obeys a typical field.
    """

    def __init__(self, weights: Array, biases: Array, depth: int | None, gamma: float | None) -> None:
        reach = np.abs(weights).sum(1) + np.abs(biases)
        gammas = math.pi / 4 / np.where(reach > 0, reach, 1) if gamma is None else np.full(len(reach), gamma)
        self.weights = 2 * gammas[:, None] * weights
        self.biases = math.pi / 4 + gammas * (biases - weights.sum(1))
        self.bounded = gammas * reach <= math.pi / 4 + ROUNDING
        self.depth = self._least_depth(gammas * biases) if depth is None else depth

    def __len__(self) -> int:
        return len(self.biases)

    def angles(self, cells: Sequence[int], bits: Array) -> Array:
        """Some neurons' angles (neuron, grid), for grids of shape (cell, grid)."""
        return self.weights[cells] @ bits + self.biases[cells, None]

    def network(self, order: Sequence[int]) -> Network:
        """The cells are s0, s1, ... Update u of cell 3 writes the fresh wire s3_u, which then stands for the cell."""
        couplings = int(np.count_nonzero(self.weights, axis=1)[order].sum())
        limits.require_at_most(couplings, _MOST_COUPLINGS, "weights in one network", "Make fewer updates.")
        inputs = [f"s{cell}" for cell in range(len(self))]
        wires, ops = np.array(inputs, object), []
        for update, cell in enumerate(order, 1):
            read, wires[cell] = np.flatnonzero(self.weights[cell]), f"s{cell}_{update}"
            values = self.weights[cell, read], self.biases[cell]
            keys = {"angles": "bounded" if self.bounded[cell] else "free", "name": wires[cell]}
            ops.append(RUS([*wires[read], wires[cell]], self.depth, *values, **keys))
        return Network(inputs, list(wires), ops)

    def _least_depth(self, offsets: Array) -> int:
        """A typical field is the root mean square over all grids. A cell with no field at all has no say."""
        typical = np.hypot(np.linalg.norm(self.weights, axis=1) / 2, offsets)
        margin = typical[typical > 0].min(initial=math.pi / 4)
        return min(max(least_depth(_TYPICAL_ERROR, margin), 1), limits.RUS_DEPTH)
