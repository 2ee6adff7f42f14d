"""Flat coordinates for the weights: Wan et al.'s α for each unitary, and angles as they are.

The paper's optimisers and other frameworks' training loops step in these, since they know nothing of manifolds.
"""

import math

import numpy as np

from qneuron.engine.weights import WeightSpace
from qneuron.quantum.generators import Exponential, logarithm
from qneuron.quantum.linalg import Array, complete


class Alphas:
    """The map from coordinates to points of a `WeightSpace`, and the way back for gradients."""

    def __init__(self, space: WeightSpace) -> None:
        self.space = space
        self.spans: dict[str, slice] = {}
        """Where the coordinates of each name are."""
        self._names_by_dim: dict[int, list[str]] = {}
        for name, weight in space.weights.items():
            if weight.is_isometry:
                self._names_by_dim.setdefault(weight.shape[1], []).append(name)
        self._columns = {name: space.columns(name) for names in self._names_by_dim.values() for name in names}
        self.size = 0
        for name in self._columns:
            cases, dim, _ = space.weights[name].shape
            self.spans[name] = slice(self.size, self.size + cases * dim**2)
            self.size = self.spans[name].stop
        self._angles = slice(self.size, self.size + space.angles)
        for name, weight in space.weights.items():
            if not weight.is_isometry:
                self.spans[name] = slice(self.size + weight.start, self.size + weight.start + math.prod(weight.shape))
        self.size += space.angles
        self._exponentials: dict[int, Exponential] = {}

    def random(self, rng: np.random.Generator, wide: bool = False) -> Array:
        """The paper's start: each α uniform in [−1, 1]. Angles start as `WeightSpace.random` has them."""
        coordinates = rng.uniform(-1, 1, self.size)
        coordinates[self._angles] = self.space.random(rng, wide)[2 * self.space.entries :]
        return coordinates

    def coordinates(self, point: Array) -> Array:
        """The coordinates of a point."""
        coordinates = np.empty(self.size)
        for name, columns in self._columns.items():
            unitaries = complete(self.space.view(point, name), columns)
            coordinates[self.spans[name]] = np.concatenate([logarithm(unitary) for unitary in unitaries])
        coordinates[self._angles] = point[2 * self.space.entries :]
        return coordinates

    def point(self, coordinates: Array) -> Array:
        """The point at some coordinates, or the points at each row of a stack of them."""
        lead = coordinates.shape[:-1]
        point = np.empty((*lead, self.space.size))
        for dim, names in self._names_by_dim.items():
            self._exponentials[dim] = Exponential(coordinates[..., self._block(names)].reshape(*lead, -1, dim**2))
            for name in names:
                unitaries = self._exponentials[dim].unitary[..., self._within(name, names), :, :]
                self.space.view(point, name)[...] = unitaries[..., self._columns[name]]
        point[..., 2 * self.space.entries :] = coordinates[..., self._angles]
        return point

    def pull(self, gradient: Array) -> Array:
        """The gradient in the coordinates last given to `point`, from the gradient at that point."""
        pulled = np.empty(self.size)
        for dim, names in self._names_by_dim.items():
            full = np.zeros_like(self._exponentials[dim].unitary)
            for name in names:
                full[self._within(name, names), :, self._columns[name]] = self.space.view(gradient, name)
            pulled[self._block(names)] = self._exponentials[dim].pull(full).ravel()
        pulled[self._angles] = gradient[2 * self.space.entries :]
        return pulled

    def _block(self, names: list[str]) -> slice:
        return slice(self.spans[names[0]].start, self.spans[names[-1]].stop)

    def _within(self, name: str, names: list[str]) -> slice:
        """The positions of a name's unitaries in the stack of all of that dim."""
        cases, dim, _ = self.space.weights[name].shape
        first = (self.spans[name].start - self.spans[names[0]].start) // dim**2
        return slice(first, first + cases)
