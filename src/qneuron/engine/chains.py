"""Matrix product states as tensors of a network: one for each site, and only the sites that a reading can feel."""

from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from qneuron.engine.nodes import Node, TensorNetwork
from qneuron.engine.program import Indices
from qneuron.quantum.linalg import Array
from qneuron.quantum.mps import MPS


def site_tensors(
    states: MPS, physical: Mapping[int, int], bond: Callable[[int], int], traced: Callable[[int], int]
) -> Iterator[tuple[Indices, Array]]:
    """The tensors of some states, of which the sites in `physical` have those indices and the others are traced out.

    In canonical form all the sites to the left of them contract to the identity, and those to the right to one matrix.
    `bond` makes a new index of the ket, and `traced` one that the ket and the bra share. Each array also has the
    samples as its first axis.
    """
    first, last = min(physical), max(physical)
    left = traced(states.sites[first].shape[1])
    for site in range(first, last + 1):
        array = states.sites[site]
        if site == last and last < len(states.sites) - 1:
            array = array @ states.centres[site][:, None]
        right = (traced if site == last else bond)(array.shape[3])
        index = physical[site] if site in physical else traced(array.shape[2])
        yield (left, index, right), array
        left = right


def along_the_chain(network: TensorNetwork, sites: Mapping[int, int], wire_of: Mapping[int, str]) -> TensorNetwork:
    """The network with its tensors timed by their site, so that a sweep goes along the chain and stays narrow.

    `sites` gives the site of each index of the matrix product states. A gate belongs to its last quantum wire's.
    """
    of_wire = {wire_of[index]: site for index, site in sites.items() if index in wire_of}
    span = 1 + max(node.time for node in network.kets + network.joints)

    def timed(node: Node) -> Node:
        found = {index: sites.get(index, of_wire.get(wire_of.get(index, ""))) for index in node.indices}
        placed = [(index not in network.shared, site) for index, site in found.items() if site is not None]
        is_state = not node.wires and not node.varies
        return replace(node, time=span * max(placed, default=(False, 0))[1] + (0 if is_state else node.time))

    return replace(
        network, kets=list(map(timed, network.kets)), joints=list(map(timed, network.joints)), along_chain=True
    )
