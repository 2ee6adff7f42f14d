"""`to_optics`: from a model to a layout."""

from typing import Literal

from qneuron.engine import cores
from qneuron.errors import QneuronError, unknown
from qneuron.photonics.layout import Layout, Optics
from qneuron.photonics.mesh import mesh
from qneuron.photonics.module import module
from qneuron.tasks.model import Model

Splitters = Literal["variable", "mach-zehnder"]

OPTICS = {"mesh": mesh, "module": module}
SPLITTERS = ("variable", "mach-zehnder")


def to_optics(model: Model, optics: Optics = "mesh", *, splitters: Splitters = "variable") -> Layout:
    """Optics that run a model on one photon, exactly.

    Args:
        model: A trained model.
        optics: "mesh" is a Clements mesh, and takes any small network without loops. "module" is the design of Wan
            et al. on path and polarisation, for neurons of form "controlled" and "projector".
        splitters: With "mach-zehnder", each variable splitter is two fixed couplers round a phase shifter.

    >>> from qneuron import Gate, Network
    >>> layout = to_optics(Model(Network(["a", "b"], ["b"], [Gate(["a", "b"], "cx")])))
    >>> layout, layout.inputs, layout.outputs
    (<mesh of 16 parts on 4 paths>, (0, 1), (1,))
    >>> abs(layout.matrix).argmax(axis=0)
    array([0, 1, 3, 2])
    """
    if not isinstance(model, Model):
        raise QneuronError(f"optics are made from a Model, not {model!r:.60}. Give fit.model, or Model(network).")
    for kind, name, known in (("optics", optics, tuple(OPTICS)), ("splitters", splitters, SPLITTERS)):
        if name not in known:
            raise unknown(kind, name, known)
    with cores.one_blas_thread:
        return OPTICS[optics](model.network, splitters == "mach-zehnder")
