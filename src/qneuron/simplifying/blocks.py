"""The trainable unitaries of a network, which are what `simplify` turns into gates."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from qneuron.network.actions import MeasureAction
from qneuron.network.network import Network
from qneuron.network.unitaries import Switch, Unitary

Link = tuple[int, ...]
"""The places, among a block's wires, of those that a CZ or a CCZ joins."""

CNOTS = {1: 0, 2: 1, 3: 6}
"""The CNOTs that a link on so many quantum wires takes."""
_PRICES = {1: 0.0, 2: 1.0, 3: 2.5}  # By quantum wires. So a Toffoli gate is used where it saves three CNOTs.
_CONDITIONS = {0: 0.0, 1: 0.25, 2: 0.4}  # By measured wires.


class Block(NamedTuple):
    """The unitaries or switches of one name. Their first `controls` wires are only read."""

    name: str
    width: int
    controls: int
    measured: frozenset[int]
    """The places of the wires that hold a measured bit at every use."""
    uses: int

    @property
    def turning(self) -> range:
        """The places of the wires that it may change."""
        return range(self.controls, self.width)

    def links(self, size: int) -> list[Link]:
        """Every link on that many wires."""
        return [link for link in itertools.combinations(range(self.width), size) if link[-1] >= self.controls]

    def quantum(self, link: Link) -> int:
        """How many of a link's wires are not measured bits."""
        return sum(place >= self.controls or place not in self.measured for place in link)

    def price(self, link: Link) -> float:
        """What a link counts for in the search: 1 for a CNOT, and less for a gate that a measured bit turns on."""
        return _PRICES[self.quantum(link)] + _CONDITIONS[len(link) - self.quantum(link)]


def blocks(network: Network) -> list[Block]:
    """The trainable unitaries and switches on qubits, in the order of their first use."""
    found: dict[str, Block] = {}
    for op, measured in zip(network.ops, measured_before(network), strict=True):
        if isinstance(op, Unitary | Switch) and not op.fixed and set(network.dims_of(op.touched)) == {2}:
            bits = frozenset(place for place, wire in enumerate(op.touched) if wire in measured)
            name, width = str(op.name), len(op.touched)
            known = found.get(name, Block(name, width, width - len(op.wires), bits, 0))
            found[name] = known._replace(measured=known.measured & bits, uses=known.uses + 1)
    return list(found.values())


def measured_before(network: Network) -> Iterator[frozenset[str]]:
    """For each op, the wires that hold a measured bit just before it."""
    measured: frozenset[str] = frozenset()
    for actions in network.graph.op_actions:
        yield measured
        for action in actions:
            measured = (
                measured.union(action.wires) if isinstance(action, MeasureAction) else measured.difference(action.wires)
            )
