"""`draw`: a picture of a network."""

from typing import Literal

from matplotlib.figure import Figure

from qneuron.network.network import Network
from qneuron.spec import checked
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import task_of
from qneuron.tasks.task import Task
from qneuron.training.fit import Fit
from qneuron.viz.circuit import circuit_figure
from qneuron.viz.graph import graph_figure, is_layered

Kind = Literal["auto", "circuit", "graph"]


def draw(subject: Network | Task | Model | Fit, kind: Kind = "auto") -> Figure:
    """A network's circuit, or its graph of neurons. "auto" is the graph if the network is nothing but neurons.

    In a circuit each party has a lane, a measured wire is doubled, and trainable ops are blue. A large network is
    folded, and its middle is left out with a note of how much.

    >>> from qneuron import load_task
    >>> figure = draw(load_task("teleport"))  # Then figure.savefig("teleport.pdf").
    """
    network = task_of(subject.model if isinstance(subject, Fit) else subject).network
    kind = checked("kind", kind, Kind)
    as_graph = kind == "graph" or (kind == "auto" and is_layered(network))
    return graph_figure(network) if as_graph else circuit_figure(network)
