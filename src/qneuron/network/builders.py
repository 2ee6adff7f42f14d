"""Builders of plain networks: layers of neurons, and brick walls of two-qubit unitaries."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec

from qneuron import limits
from qneuron.errors import QneuronError, at, counted
from qneuron.network.forms import brick_layer
from qneuron.network.network import Network
from qneuron.network.op import Op, Trainable, check_distinct
from qneuron.network.unitaries import Fanout, Unitary
from qneuron.spec import Count, Name, checked, member


def layers(
    layers: Sequence[int],
    neuron: Mapping[str, Any] | None = None,
    *,
    fanout: bool = False,
    ancillas: bool = True,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    dims: Mapping[str, int] | None = None,
) -> Network:
    """A feedforward network in which each neuron reads the whole layer before it.

    Args:
        layers: The width of each layer, from the inputs to the outputs.
        neuron: The keys of every neuron but `wires`, such as `{"op": "rus", "depth": 2}`. By default they are general.
        fanout: Spread each output over one wire for each neuron that reads it (Wan et al., Fig. 8). Without it, the
            neurons of a layer act on the same wires in turn.
        ancillas: Give each neuron a fresh output wire. Without them it is a unitary that outputs one of its inputs.
        inputs: Names for the first layer, in place of x1, x2, ...
        outputs: Names for the last layer, in place of y1, y2, ...
        dims: The dimensions of wires that are not qubits. Hidden wires are h1_1, h1_2, ..., h2_1, ...

    >>> [op.wires for op in layers([2, 2, 1]).ops]
    [('x1', 'x2', 'h1_1'), ('x1', 'x2', 'h1_2'), ('h1_1', 'h1_2', 'y1')]
    """
    widths = checked("layers", layers, Annotated[list[Count], msgspec.Meta(min_length=2)])
    fanout, ancillas = checked("fanout", fanout, bool), checked("ancillas", ancillas, bool)
    connections = sum(before * after for before, after in itertools.pairwise(widths))
    limits.require_at_most(
        max(sum(widths), connections // 10), limits.OPS, "neurons and tens of connections", "Use fewer."
    )
    if not ancillas and (neuron is not None or outputs is not None):
        raise QneuronError(
            "without ancillas, neurons are plain unitaries that pass wires on. Remove neuron and outputs."
        )
    names = layer_names(widths, inputs, outputs)
    ops: list[Op] = []
    before, keys = names[0], {} if neuron is None else neuron
    for sources, layer in itertools.pairwise(names):
        reads = [list(before) for _ in layer]
        if fanout and len(layer) > 1:
            reads[1:] = [[copy_name(source, reader) for source in sources] for reader in layer[1:]]
            ops += [Fanout(copies, name=f"fanout_{source}") for source, *copies in zip(sources, *reads, strict=True)]
        if ancillas:
            ops += [_neuron(keys, [*wires, output]) for wires, output in zip(reads, layer, strict=True)]
            before = layer
        elif fanout:
            ops += [Unitary(wires, name=name) for wires, name in zip(reads, layer, strict=True)]
            before = [wires[-1] for wires in reads]
        else:  # Each neuron keeps one wire as its output, and the next acts on the rest.
            wires = [*before, *layer[len(before) :]]
            ops += [Unitary(wires[number:], name=name) for number, name in enumerate(layer)]
            before = wires[: len(layer)]
    return Network(names[0], before, ops, dims)


def bricks(
    wires: int,
    depth: int,
    *,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    dims: Mapping[str, int] | None = None,
) -> Network:
    """`depth` layers of two-qubit unitaries on alternate pairs of the wires q0, q1, ...

    Every wire is an input and an output, unless `inputs` or `outputs` lists some. `inputs` may also rename them all.

    >>> [op.wires for op in bricks(4, 2).ops]
    [('q0', 'q1'), ('q2', 'q3'), ('q1', 'q2')]
    """
    count, depth = checked("wires", wires, Annotated[int, msgspec.Meta(ge=2)]), checked("depth", depth, Count)
    limits.require_at_most(count // 2 * depth, limits.OPS, "ops", "Use fewer wires or layers.")
    names: Sequence[str] = [f"q{number}" for number in range(count)]
    inputs = names if inputs is None else checked("inputs", inputs, list[Name])
    if not set(inputs) <= set(names):
        names = _renamed(names, inputs, "inputs")
    ops = [
        Unitary(pair, name=f"brick{layer + 1}_{number + 1}")
        for layer in range(depth)
        for number, pair in enumerate(brick_layer(names, layer))
    ]
    return Network(inputs, names if outputs is None else outputs, ops, dims)


def layer_names(
    widths: Sequence[int], inputs: Sequence[str] | None, outputs: Sequence[str] | None
) -> list[Sequence[str]]:
    """The output wire of every neuron, layer by layer, starting with the inputs."""
    stems = ["x", *(f"h{layer}_" for layer in range(1, len(widths) - 1)), "y"]
    first, *hidden, last = ([f"{stem}{n + 1}" for n in range(width)] for stem, width in zip(stems, widths, strict=True))
    names = [_renamed(first, inputs, "inputs"), *hidden, _renamed(last, outputs, "outputs")]
    with at("the layers' wires"):
        check_distinct([name for layer in names for name in layer])
    return names


def copy_name(source: str, reader: str) -> str:
    """The wire on which a fan-out takes one neuron's output to another. The first reader needs none."""
    return f"{source}.{reader}"


def _renamed(names: Sequence[str], given: Sequence[str] | None, key: str) -> Sequence[str]:
    if given is None:
        return names
    if len(checked(key, given, list[Name])) != len(names):
        raise QneuronError(
            f"{key} names {counted(len(given), 'wire')}, and the builder makes {len(names)}. Match them."
        )
    return given


def _neuron(keys: object, wires: list[str]) -> Op:
    with at("neuron"):
        if isinstance(keys, Mapping) and "wires" not in keys:
            op = member(Op, "op", {"op": "neuron", "name": wires[-1], **keys, "wires": wires})
            if isinstance(op, Trainable):
                return op
        raise QneuronError('give the keys of a trainable op without its wires, as in { op = "rus", depth = 2 }.')
