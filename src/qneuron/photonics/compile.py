"""From a model to optics: any small network as one rectangular mesh, or neurons as the module of Wan et al."""

import math
from typing import Literal, get_args

from qneuron.circuits.compile import in_case
from qneuron.engine import cores
from qneuron.errors import unknown
from qneuron.network.actions import UnitaryAction
from qneuron.network.graph import WireGraph
from qneuron.network.network import Network
from qneuron.photonics.assembly import Assembly
from qneuron.photonics.dilation import Dilation
from qneuron.photonics.layout import Layout, Optics
from qneuron.photonics.module import module
from qneuron.quantum.families import basis
from qneuron.tasks.outputs import Outputs
from qneuron.tasks.subjects import Subject, model_of

Splitters = Literal["variable", "mach-zehnder"]


def to_optics(
    model: Subject, optics: Optics = "mesh", *, splitters: Splitters = "variable", case: int | None = None
) -> Layout:
    """Optics that run a model on one photon, exactly.

    Args:
        model: A fit, a model or its file; or a task or a network whose ops all have values.
        optics: "mesh" is a Clements mesh, and takes any small network without loops. "module" is the design of Wan
            et al. on path and polarisation, for neurons of form "controlled" and "projector".
        splitters: With "mach-zehnder", each variable splitter is two fixed couplers round a phase shifter.
        case: Fill the slots and set the parameters as in this case of the data, counted from 0.

    >>> from qneuron import Gate
    >>> layout = to_optics(Network(["a", "b"], ["b"], [Gate(["a", "b"], "cx")]))
    >>> layout, layout.inputs, layout.outputs
    (<mesh of 16 parts on 4 paths>, (0, 1), (1,))
    >>> abs(layout.matrix).argmax(axis=0)
    array([0, 1, 3, 2])
    """
    for kind, name, known in (("optics", optics, get_args(Optics)), ("splitters", splitters, get_args(Splitters))):
        if name not in known:
            raise unknown(kind, name, known)
    model = model_of(model) if case is None else in_case(model_of(model), case)
    design = _mesh if optics == "mesh" else module
    with cores.one_blas_thread:
        return design(model.network, splitters == "mach-zehnder")


def _mesh(network: Network, mach_zehnder: bool) -> Layout:
    """The mesh whose matrix is the unitary of the network and its records, with a path for each basis state."""
    dilation = Dilation(network)
    dims = {str(register): dim for register, dim in enumerate(dilation.dims)}
    actions = [
        UnitaryAction(tuple(map(str, step.targets)), tuple(map(str, step.controls)), matrix=step.stack)
        for steps in dilation.steps
        for step in steps
    ]
    unitary = Outputs(WireGraph(list(dims), list(dims), [actions], dims), basis(dilation.dims)).kets.T
    paths = range(math.prod(dilation.dims))
    assembly = Assembly(paths, mach_zehnder)
    assembly.stage = "mesh"
    assembly.add_mesh(paths, unitary)
    inputs, outputs = (tuple(dilation.numbers[wire] for wire in wires) for wires in (network.inputs, network.outputs))
    return Layout(network, "mesh", assembly.finish(), tuple(dilation.dims), inputs, outputs, tuple(dilation.accept))
