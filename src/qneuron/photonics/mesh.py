"""Any small network as one rectangular mesh, with a path for each basis state."""

import math

from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.unitaries import Gate, Switch
from qneuron.photonics.bench import Bench
from qneuron.photonics.dilation import Dilation, Step
from qneuron.photonics.layout import Layout
from qneuron.quantum.families import basis
from qneuron.tasks.outputs import Outputs


def mesh(network: Network, mach_zehnder: bool) -> Layout:
    """The mesh whose matrix is the unitary of the network and its records."""
    dilation = Dilation(network)
    dims = {str(register): dim for register, dim in enumerate(dilation.dims)}
    closed = Network(list(dims), list(dims), [_op(step) for steps in dilation.steps for step in steps], dims)
    paths = range(math.prod(dilation.dims))
    bench = Bench(paths, mach_zehnder)
    bench.stage = "mesh"
    bench.mix(paths, Outputs(closed.graph, basis(dilation.dims)).kets.T)
    inputs, outputs = (tuple(dilation.numbers[wire] for wire in wires) for wires in (network.inputs, network.outputs))
    return Layout(network, "mesh", bench.finish(), tuple(dilation.dims), inputs, outputs, tuple(dilation.accept))


def _op(step: Step) -> Op:
    targets, controls = (list(map(str, registers)) for registers in (step.targets, step.controls))
    return Switch(controls, targets, step.stack) if controls else Gate(targets, matrix=step.stack[0])
