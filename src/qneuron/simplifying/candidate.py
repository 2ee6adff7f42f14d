"""A network on its way to being a circuit."""

import math
from collections.abc import Mapping
from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace

from qneuron.engine.weights import WeightSpace
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array
from qneuron.simplifying.ansatz import Ansatz


class Candidate(msgspec.Struct, frozen=True, eq=False):
    """A network in which templates stand for some blocks. Its other weights are in `point`."""

    network: Network
    space: WeightSpace
    point: Array
    free: Array
    """Which numbers of `point` training may change."""
    templates: Mapping[str, Ansatz]
    gap: float = math.inf
    """How far its cost, with any penalty, is above the limit."""
    feasible: bool = False
    """Whether it keeps as many runs as the model."""
    holds: bool = False
    """Whether it is as good as the model, within the tolerance."""

    @classmethod
    def of(cls, network: Network) -> Self:
        """A network at its own values, with no templates yet."""
        space = WeightSpace(network.graph)
        return cls(network, space, space.given(np.zeros(space.size)), np.ones(space.size, bool), {})

    def using(self, template: Ansatz) -> Self:
        """The draft with this template for its block, not yet trained."""
        name, free = template.block.name, self.free.copy()
        free[self.space.span(name)] = False
        return replace(self, free=free, templates={**self.templates, name: template}, gap=math.inf, holds=False)

    def only(self, name: str) -> Self:
        """The draft with the templates of all other blocks held as they are."""
        held = {n: t if n == name else replace(t, free=np.zeros_like(t.free)) for n, t in self.templates.items()}
        return replace(self, templates=held)

    def released(self) -> Self:
        """The draft with every angle of its templates free."""
        return replace(self, templates={n: replace(t, free=np.ones_like(t.free)) for n, t in self.templates.items()})

    @property
    def price(self) -> float:
        """What the links of its templates count for."""
        return sum(template.price * template.block.uses for template in self.templates.values())

    @property
    def numbers(self) -> Array:
        """`point`, and then the angles of each template."""
        return np.concatenate([self.point, *(template.angles.ravel() for template in self.templates.values())])

    @property
    def freedom(self) -> Array:
        """Which of `numbers` training may change."""
        return np.concatenate([self.free, *(template.free.ravel() for template in self.templates.values())])

    def at(self, numbers: Array, freedom: Array) -> Self:
        """The draft with other `numbers` and `freedom`."""
        templates, size = {}, len(self.point)
        stop = size
        for name, template in self.templates.items():
            cut = slice(stop, stop := stop + template.angles.size)
            templates[name] = replace(template, angles=numbers[cut].reshape(-1, 3), free=freedom[cut].reshape(-1, 3))
        return replace(self, point=numbers[:size], free=freedom[:size], templates=templates)

    @property
    def valued(self) -> Network:
        """The network with the values of `point`."""
        return self.network.with_values(self.space.unpack(self.point))

    @property
    def cnots(self) -> int:
        """The CNOTs in its templates."""
        return sum(template.cnots * template.block.uses for template in self.templates.values())
