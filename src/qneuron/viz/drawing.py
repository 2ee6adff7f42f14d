"""`draw`: a picture of a network."""

from typing import Literal

from matplotlib.figure import Figure

from qneuron.spec import checked
from qneuron.tasks.subjects import Subject, task_of
from qneuron.viz.circuit import circuit_figure
from qneuron.viz.graph import graph_figure, is_layered

DrawingKind = Literal["auto", "circuit", "graph"]


def draw(subject: Subject, kind: DrawingKind = "auto") -> Figure:
    """A network's circuit, or its graph of neurons. "auto" is the graph if the network is nothing but neurons.

    In a circuit each party has a lane, a classical wire is doubled, and trainable ops are blue. A large network is
    folded, and its middle is left out with a note of how much.

    >>> figure = draw("teleport")  # Then figure.savefig("teleport.pdf").
    """
    network = task_of(subject).network
    kind = checked("kind", kind, DrawingKind)
    as_graph = kind == "graph" or (kind == "auto" and is_layered(network))
    return graph_figure(network) if as_graph else circuit_figure(network)
