"""Replacing many samples by a few that give the same cost."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from qneuron.costs.terms import Distance, Term
from qneuron.engine.channels import unused_name
from qneuron.engine.plan import equal_weights
from qneuron.engine.readings import Probe, Reading
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States
from qneuron.spec import same
from qneuron.tasks.task import Task

_WIDEST = 16
_WIDEST_REFERENCE = 64


class Posed(NamedTuple):
    """A cost as the engine takes it: the weighted mean of the terms over the inputs, plus `offset`."""

    graph: WireGraph
    inputs: States
    sample_weights: Array
    terms: Sequence[Term]
    offset: float = 0.0


def compressed(task: Task, posed: Posed) -> Posed:
    """The same mean cost from fewer samples, where there is a way."""
    dim = math.prod(posed.inputs.dims)
    if posed.graph.postselections:
        return posed
    if (posed.graph.by_sample or dim > 2) and (entangled := _with_reference(task, posed, dim)) is not None:
        return entangled
    if posed.graph.by_sample:
        return posed
    if all(term.sum_of_squares for term in posed.terms) and dim <= _WIDEST and len(posed.sample_weights) > dim**2:
        return _least_squares(posed, dim)
    return posed


def _with_reference(task: Task, posed: Posed, dim: int) -> Posed | None:
    """The mean fidelity over all pure inputs with their image under a unitary T, from one sample in each case.

    It is (d Fₑ + 1)/(d + 1), where Fₑ is the fidelity with (I ⊗ T)|Φ⟩ when the input is half of the pair |Φ⟩.
    """
    graph, targets, cases = posed.graph, task.samples.targets, task.samples.cases
    design = task.data.is_haar or (dim == 2 and same(task.data.inputs, "axis") and task.data.weights is None)
    if not design or task.data.paired or targets is None or dim > _WIDEST_REFERENCE:
        return None
    if len(posed.terms) != 1 or not _is_overlap(posed.terms[0], graph.outputs, targets):
        return None
    if len(targets) != len(posed.inputs) or math.prod(targets.dims) != dim:
        return None
    kets, images = (states.kets.reshape(cases, -1, dim) for states in (posed.inputs, targets))
    maps = np.linalg.pinv(kets[0]) @ images
    if not np.allclose(kets @ maps, images, 0, 1e-12):
        return None
    reference, term = unused_name("reference", graph), posed.terms[0]
    graph = graph.take(np.arange(cases) * kets.shape[1])
    inputs, outputs = (reference, *graph.inputs), (reference, *graph.outputs)
    pair = States((dim, *posed.inputs.dims), [np.eye(dim, dtype=complex).reshape(1, -1) / math.sqrt(dim)])
    reading = Reading((Probe(outputs, maps.reshape(cases, -1) / math.sqrt(dim)),))
    return Posed(
        graph.stretch(graph.actions, inputs, outputs, {reference: dim}),
        pair,
        posed.sample_weights.reshape(cases, -1).sum(1),
        [replace(term, reading=reading, weight=term.weight * dim / (dim + 1))],
    )


def _is_overlap(term: Term, wires: Sequence[str], targets: States | None) -> bool:
    """Whether a term is a constant less a multiple of the fidelity of all these wires with pure targets."""
    probes = term.reading.probes
    if not term.linear or term.reading.stop is not None or len(probes) != 1 or probes[0].wires != tuple(wires):
        return False
    return term.is_infidelity and targets is not None and targets.pure and np.array_equal(probes[0].array, targets.kets)


def _least_squares(posed: Posed, dim: int) -> Posed:
    """Least squares in the input's d² real entries needs only d² samples: the rows of R, where those entries are QR.

    The new inputs are Hermitian matrices, not states. The offset is the part of the cost that no network can remove.
    """
    rho, roots = posed.inputs.rho, np.sqrt(posed.sample_weights)[:, None]
    basis, triangle = np.linalg.qr((rho.real + rho.imag).reshape(len(rho), -1) * roots)
    squares = triangle.reshape(-1, dim, dim) * dim
    matrices = (squares + squares.swapaxes(1, 2) + 1j * (squares - squares.swapaxes(1, 2))) / 2
    terms, offset = [], 0.0
    for term in cast(Sequence[Distance], posed.terms):
        desired = term.desired * roots
        reachable = basis.T @ desired
        offset += term.weight * float(((desired - basis @ reachable) ** 2).sum(0) @ term.scales)
        terms.append(replace(term, desired=reachable * dim))
    return Posed(posed.graph, States(posed.inputs.dims, [matrices]), equal_weights(dim**2), terms, offset)
