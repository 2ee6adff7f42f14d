"""The channel of a wire graph, or of any stretch of one, as a Choi matrix or as Kraus operators."""

import math
from collections.abc import Sequence

import numpy as np

from qneuron import limits
from qneuron.engine.plan import Job, equal_weights
from qneuron.engine.readings import Reading
from qneuron.engine.simulator import read
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.measures import square_root
from qneuron.quantum.states import States


def output_states(graph: WireGraph, inputs: States) -> Array:
    """The density matrices (sample, d, d) of the outputs. Their traces are the probabilities of acceptance."""
    dim = graph.dim(graph.outputs)
    (values,) = read(Job(graph, inputs, [Reading(open=graph.outputs)], equal_weights(max(len(inputs), graph.samples))))
    return values.reshape(-1, dim, dim).astype(complex, copy=False)


def choi(graph: WireGraph, controls: Sequence[str] = ()) -> Array:
    """The Choi matrices J = Σ |i⟩⟨j| ⊗ Λ(|i⟩⟨j|) of the map Λ from the graph's inputs to its outputs.

    There is one for each basis state, in counting order, in which the further wires `controls` may start.
    """
    dim, values = graph.dim(graph.inputs), graph.dims_of(controls)
    count = math.prod(values)
    limits.require_memory(64 * count * (dim * graph.dim(graph.outputs)) ** 2, "this Choi matrix", "Ask for one op's.")
    states = States.from_digits(np.array(list(np.ndindex(*values)), int).reshape(count, len(values)), values)
    reference = {}
    if graph.inputs:
        reference = {unused_name("reference", graph): dim}
        pair = np.tile(np.eye(dim).ravel(), (count, 1))
        states = States((dim, *graph.dims_of(graph.inputs), *values), [pair, *states.factors])
    inputs, outputs = (*reference, *graph.inputs, *controls), (*reference, *graph.outputs)
    matrices = output_states(graph.stretch(graph.actions, inputs, outputs, reference), states)
    return (matrices + dagger(matrices)) / 2


def kraus(graph: WireGraph) -> Array:
    """The fewest Kraus operators (operator, output, input) of the graph's map, from the largest down."""
    dim = graph.dim(graph.inputs)
    roots = square_root(choi(graph)[0] / dim)[:, ::-1] * math.sqrt(dim)
    return np.ascontiguousarray(roots.reshape(dim, -1, roots.shape[1]).transpose(2, 1, 0))


def unused_name(name: str, graph: WireGraph) -> str:
    """`name`, with as many primes as make it differ from every wire of a graph."""
    while name in graph.dims:
        name += "'"
    return name
