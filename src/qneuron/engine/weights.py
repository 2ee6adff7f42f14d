"""A network's trainable weights as one real vector, on the manifold where they live.

A unitary on fresh wires is an isometry, and only those columns are held. The vector has the isometries first, with
those of one shape together, and then the angles.
"""

import math
from typing import Any

import msgspec
import numpy as np

from qneuron.network.actions import Action, IsometryAction, MeasureAction, RotationAction, RUSAction, UnitaryAction
from qneuron.network.graph import WireGraph
from qneuron.network.op import Dims
from qneuron.optimize.manifolds import Block, StiefelProduct
from qneuron.quantum.linalg import Array, complete, polar

_PERIODIC_INPUTS = 12  # Up to here a rus neuron starts anywhere in its period; a wider one starts near its threshold.


class Weight(msgspec.Struct):
    """The weights of one name. `shape` is (values, rows, columns) for isometries and (count,) for angles."""

    action: Action
    time: int
    """The index of its first action."""
    fresh: frozenset[int]
    """The indices, among the action's wires, of those that are fresh at every use."""
    shape: tuple[int, ...] = ()
    start: int = 0
    """Where it begins among the complex entries, or among the angles."""
    feeds_on: bool = False
    """For a rus neuron, whether another one reads it."""

    @property
    def is_isometry(self) -> bool:
        """Whether it is a stack of isometries."""
        return len(self.shape) == 3


class WeightSpace(StiefelProduct):
    """The manifold of a network's weights."""

    def __init__(self, graph: WireGraph) -> None:
        self.dims = graph.dims
        self.weights = _weights(graph)
        blocks: list[Block] = []
        shapes: dict[tuple[int, ...], list[Weight]] = {}
        for weight in self.weights.values():
            shapes.setdefault(weight.shape[1:], []).append(weight)
        angles = sorted(shapes.pop((), []), key=lambda weight: isinstance(weight.action, RUSAction))
        self.entries = 0
        for (rows, columns), alike in shapes.items():
            start, self.entries = self.entries, _place(alike, self.entries)
            blocks.append((slice(2 * start, 2 * self.entries), (-1, rows, columns)))
        self.angles = _place(angles, 0)
        super().__init__(2 * self.entries + self.angles, blocks)

    @property
    def freedom(self) -> int:
        """How many real numbers the weights stand for."""
        isometries = [weight for weight in self.weights.values() if weight.is_isometry]
        return self.size - sum(
            weight.shape[1] if isinstance(weight.action, RUSAction) else weight.shape[0] * weight.shape[2] ** 2
            for weight in isometries
        )

    def span(self, name: str) -> slice:
        """Where the weights of a name are in the vector."""
        weight = self.weights[name]
        start = 2 * weight.start if weight.is_isometry else 2 * self.entries + weight.start
        return slice(start, start + math.prod(weight.shape) * (1 + weight.is_isometry))

    def view(self, point: Array, name: str) -> Array:
        """The weights of a name within a vector, or within each row of a stack of them."""
        weight, part = self.weights[name], point[..., self.span(name)]
        return (part.view(complex) if weight.is_isometry else part).reshape(*point.shape[:-1], *weight.shape)

    def columns(self, name: str) -> Array:
        """Which columns of the full unitary an isometry holds."""
        weight = self.weights[name]
        if not isinstance(weight.action, UnitaryAction):
            return np.arange(weight.shape[2])
        dims = [self.dims[wire] for wire in weight.action.wires]
        cut = tuple(0 if position in weight.fresh else slice(None) for position in range(len(dims)))
        return np.arange(weight.shape[1]).reshape(dims)[cut].ravel()

    def wires_of(self, name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The wires that the rows of a name's isometries run over, and those that the columns do."""
        weight = self.weights[name]
        if isinstance(action := weight.action, IsometryAction):
            return (action.takes, action.gives) if action.inverse else (action.gives, action.takes)
        return action.wires, tuple(wire for index, wire in enumerate(action.wires) if index not in weight.fresh)

    def taken(self, other: "WeightSpace", point: Array, rest: Array | None = None) -> Array:
        """The point here with the weights of a point of another space, and those of `rest` for names that it lacks."""
        found = np.zeros(self.size) if rest is None else rest.copy()
        for name in self.weights.keys() & other.weights.keys():
            found[self.span(name)] = point[other.span(name)]
        return found

    def random(self, rng: np.random.Generator, wide: bool = False) -> Array:
        """A random start. Unless it is `wide`, bounded and output rus neurons start near their threshold."""
        point = rng.standard_normal(self.size)
        for cut, shape in self.blocks:
            stack = point[cut].view(complex).reshape(shape)
            stack[...] = polar(stack)
        for name, weight in self.weights.items():
            if isinstance(weight.action, RotationAction):
                self.view(point, name)[...] = rng.uniform(-np.pi, np.pi)
            elif isinstance(weight.action, RUSAction):
                count = len(weight.action.controls) + 1
                angles = rng.standard_normal(count)
                if weight.action.bounded:
                    angles *= (1.5 if wide else 0.5) / np.abs(angles).sum()
                elif count > _PERIODIC_INPUTS + 1:
                    angles /= 2 * math.sqrt(count)
                else:
                    angles = rng.uniform(-np.pi / 2, np.pi / 2, count) if weight.feeds_on or wide else 0.1 * angles
                self._set_centred(point, name, angles)
        return point

    def given(self, others: Array) -> Array:
        """The network's own values, with those of `others` where it has none."""
        point = others.copy()
        for name, weight in self.weights.items():
            action, view = weight.action, self.view(point, name)
            if isinstance(action, UnitaryAction | IsometryAction) and action.matrix is not None:
                view[...] = (action.matrix.conj() if action.conjugate else action.matrix)[..., self.columns(name)]
            elif isinstance(action, MeasureAction) and action.accept is not None and action.has_values:
                view[...] = [[0], [1]]
                view[np.ravel_multi_index(action.accept.T, [self.dims[wire] for wire in action.wires])] = [[1], [0]]
            elif isinstance(action, RotationAction) and action.angle is not None:
                view[...] = action.angle
            elif isinstance(action, RUSAction) and action.weights is not None:
                self._set_centred(point, name, centred(action.weights))
        return point

    def identity(self) -> Array:
        """The weights at which no op does anything."""
        point = np.zeros(self.size)
        for name, weight in self.weights.items():
            view = self.view(point, name)
            if isinstance(weight.action, RUSAction):
                self._set_centred(point, name, centred(np.zeros(len(weight.action.controls) + 1)))
            elif weight.is_isometry:
                view[:, self.columns(name), np.arange(weight.shape[2])] = 1
        return point

    def unpack(self, point: Array) -> dict[str, Any]:
        """The values that `Network.with_values` takes."""
        values: dict[str, Any] = {}
        for name, weight in self.weights.items():
            view = self.view(point, name)
            if isinstance(weight.action, RUSAction):
                angles = (view**2).real.ravel() * (np.pi / 2) if weight.is_isometry else view
                values[name] = np.append(angles[:-1], np.pi / 4 + (angles[-1] - angles[:-1].sum()) / 2)
            elif isinstance(weight.action, IsometryAction | MeasureAction):
                values[name] = view.copy()
            else:
                values[name] = complete(view, self.columns(name)) if weight.is_isometry else view[0]
        return values

    def _set_centred(self, point: Array, name: str, angles: Array) -> None:
        """Bounded angles have Σ|w| + |c| ≤ π/2, and that ball is the image of unit vectors z under (π/2) Re z²."""
        if self.weights[name].is_isometry:
            fractions = angles / (np.pi / 2)
            slack = max(0, 1 - np.abs(fractions).sum()) / (2 * len(fractions))
            vector = np.sqrt(fractions.clip(min=0) + slack) + 1j * np.sqrt((-fractions).clip(min=0) + slack)
            angles = vector[:, None] / np.linalg.norm(vector)
        self.view(point, name)[...] = angles


def _weights(graph: WireGraph) -> dict[str, Weight]:
    weights: dict[str, Weight] = {}
    writers: dict[str, str | None] = {}
    for time, action in enumerate(graph.actions):
        if isinstance(action, RUSAction):
            for wire in action.controls:
                if (writer := writers.get(wire)) is not None:
                    weights[writer].feeds_on = True
            writers[action.wires[0]] = action.name
        if action.name is not None:
            forward = isinstance(action, UnitaryAction) and not action.inverse
            fresh = frozenset(
                index for index, wire in enumerate(action.wires) if forward and graph.is_fresh(wire, time)
            )
            weights.setdefault(action.name, Weight(action, time, fresh)).fresh &= fresh
    for weight in weights.values():
        weight.shape = _shape(weight, graph.dims)
    return weights


def _shape(weight: Weight, dims: Dims) -> tuple[int, ...]:
    action = weight.action
    if isinstance(action, RUSAction):
        return (1, len(action.controls) + 1, 1) if action.bounded else (len(action.controls) + 1,)
    if isinstance(action, RotationAction):
        return (1,)
    if isinstance(action, MeasureAction):
        return (math.prod(dims[wire] for wire in action.wires), 2, 1)
    if isinstance(action, IsometryAction):
        rows, columns = (action.takes, action.gives) if action.inverse else (action.gives, action.takes)
        return tuple(math.prod(dims[wire] for wire in wires) for wires in (action.controls, rows, columns))
    inputs = [wire for position, wire in enumerate(action.wires) if position not in weight.fresh]
    return tuple(math.prod(dims[wire] for wire in wires) for wires in (action.controls, action.wires, inputs))


def _place(weights: list[Weight], start: int) -> int:
    """Lay weights end to end, and say where they stop."""
    for weight in weights:
        weight.start, start = start, start + math.prod(weight.shape)
    return start


def centred(weights: Array) -> Array:
    """A rus neuron's weights and bias as (w, c), with φ = π/4 + (w·s + c)/2 for spins s = ±1."""
    return np.append(weights[:-1], 2 * weights[-1] - np.pi / 2 + weights[:-1].sum())
