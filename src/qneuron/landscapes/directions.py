"""A network's weights by name, and directions through them."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, unknown
from qneuron.network.actions import IsometryAction, RotationAction, RUSAction, UnitaryAction
from qneuron.network.channels import Postselect
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.rus import RUS
from qneuron.quantum import paulis
from qneuron.quantum.generators import logarithm
from qneuron.quantum.labels import basis_label
from qneuron.quantum.linalg import Array, complete
from qneuron.spec import checked

Direction = str | Mapping[str, float]
"""A weight's name, a table of how far each of several weights moves, or "random"."""

_MOST_ROWS = 256


class PlaneAxis(NamedTuple):
    """A direction. The network's own values are at `origin`, and one unit along it changes them by `vector`."""

    label: str
    origin: float
    half_range: float
    """Half the default range: half a period, for a single weight."""
    vector: Array


class WeightVector:
    """All the weights of a network as one vector: each α, angle, weight and bias as a user reads it."""

    def __init__(self, network: Network) -> None:
        graph = with_trainable(network).graph
        self._dims = graph.dims_of
        forwards_first = sorted(graph.actions, key=lambda action: getattr(action, "inverse", False))
        self._actions = {action.name: action for action in forwards_first if action.name is not None}
        if not self._actions:
            raise QneuronError(
                "the network has no weights that vary continuously, so its cost has no landscape. Add a trainable op."
            )
        parts = [self._values(name) for name in self._actions]
        self.values, stops = np.concatenate(parts), np.cumsum([0, *map(len, parts)]).tolist()
        self.spans = dict(zip(self._actions, map(slice, stops, stops[1:]), strict=True))
        """Where the weights of each action are."""
        unfixed = {action.name for action in network.graph.actions}
        self._free = np.repeat([name in unfixed for name in self._actions], np.diff(stops))

    def axes(self, x: Direction | None, y: Direction | None, rng: np.random.Generator) -> tuple[PlaneAxis, PlaneAxis]:
        """Two directions that span a plane. By default they are random, unless there are only two weights."""
        if x is None and y is None and self._free.sum() == 2:
            trainable = [name for name, span in self.spans.items() if self._free[span.start]]
            x, y = (weight for name in trainable for weight in self._names(name))
        with at("x"):
            first = self._named(x)
        with at("y"):
            second = self._named(y)
        first = first or self._random(rng, second)
        second = second or self._random(rng, first)
        if np.linalg.matrix_rank([first.vector, second.vector]) < 2:
            raise QneuronError("x and y do not span a plane. Name two different weights or directions.")
        for given, axis, other in ((x, first, second), (y, second, first)):
            if given == axis.label and axis.vector @ other.vector:
                raise QneuronError(f"one axis sets {axis.label}, and the other moves it too. Take it out of the other.")
        return first, second

    def _named(self, given: Direction | None) -> PlaneAxis | None:
        if given is None or (isinstance(given, str) and given == "random" and given not in self._actions):
            return None
        table = checked("direction", {given: 1} if isinstance(given, str) else given, dict[str, float])
        vector, half_range = np.zeros(len(self.values)), math.inf
        for weight, factor in table.items():
            name, index = self._find(weight)
            vector[index] += factor
            period = 2 * math.pi if isinstance(self._actions[name], RotationAction) else math.pi
            if factor:
                half_range = min(half_range, period / 2 / abs(factor))
        if isinstance(given, str):
            return PlaneAxis(given, float(self.values @ vector), half_range, vector)
        label = " ".join(f"{factor:+g} {weight}" for weight, factor in table.items())
        return PlaneAxis(f"along {label}", 0, half_range, vector)

    def _random(self, rng: np.random.Generator, other: PlaneAxis | None) -> PlaneAxis:
        """A unit step in the weights that are not fixed, at right angles to the other axis."""
        vector = rng.normal(size=len(self.values)) * self._free
        if other is not None and other.vector.any():
            vector -= other.vector * (vector @ other.vector / (other.vector @ other.vector))
        norm = np.linalg.norm(vector)
        return PlaneAxis("along a random direction", 0, math.pi, vector / norm if norm > 1e-12 else 0 * vector)

    def _find(self, weight: str) -> tuple[str, int]:
        """The action that a weight belongs to, and its index in the vector."""
        near = [name for name in self._actions if name.split("/")[0] == weight.split("/")[0]]
        known = {each: (name, n) for name in near for n, each in enumerate(self._names(name), self.spans[name].start)}
        if weight not in known:
            examples = [list(itertools.islice(self._names(name), 2))[-1] for name in self._actions]  # Not a mere phase.
            raise unknown("weight", weight, known or examples)
        return known[weight]

    def _values(self, name: str) -> Array:
        """An action's weights, which are zeros until it has some."""
        action, count = self._actions[name], sum(1 for _ in self._names(name))
        if isinstance(action, UnitaryAction | IsometryAction) and action.matrix is not None:
            stack = action.matrix.conj() if action.conjugate else action.matrix
            if isinstance(action, IsometryAction):
                stack = complete(stack, np.arange(stack.shape[-1]))
            return np.concatenate([logarithm(unitary) for unitary in stack])
        if isinstance(action, RUSAction) and action.weights is not None:
            return action.weights
        return np.array([action.angle or 0.0]) if isinstance(action, RotationAction) else np.zeros(count)

    def _names(self, name: str) -> Iterator[str]:
        action = self._actions[name]
        if isinstance(action, RotationAction):
            yield name
        elif isinstance(action, RUSAction):
            yield from (f"{name}/w{number}" for number in range(1, len(action.controls) + 1))
            yield f"{name}/bias"
        elif isinstance(action, IsometryAction):
            rows = math.prod(self._dims(action.takes if action.inverse else action.gives))
            advice = "Give the op a lower rank, or map a smaller task."
            limits.require_at_most(rows, _MOST_ROWS, f"rows in the dilation of {name!r} for a landscape", advice)
            yield from (f"{name}/{index}" for index in range(rows**2))
        else:
            dim, controls = math.prod(self._dims(action.wires)), self._dims(action.controls)
            alphas = paulis.strings(dim.bit_length() - 1) if dim.bit_count() == 1 else range(dim**2)
            for case in range(math.prod(controls)):
                stem = f"{name}/{basis_label(case, controls)}" if controls else name
                yield from (f"{stem}/{alpha}" for alpha in alphas)


def with_trainable(network: Network, names: set[str] | None = None) -> Network:
    """The network with only the named ops trainable, or all. Angles are unbounded, and acceptance rules are fixed."""

    def changed(op: Op) -> Op:
        if isinstance(op, Postselect) and op.learn:
            return op.replace_unchecked(learn=False, accept=op.accept if op.has_values else ["0" * len(op.wires)])
        if isinstance(op, RUS):
            op = op.replace_unchecked(angles="free")
        return op.replace_unchecked(fixed=names is not None and op.name not in names) if op.has_weights else op

    return network.replace_unchecked(ops=tuple(map(changed, network.ops)))
