"""The matrices C for which each expectation is Tr(CJ), where J is the Choi matrix of a process.

C is the transposed Choi matrix of the held actions and the data. It is kept as a tensor product over their connected
parts, so that many copies of a state or of a noise channel are never written out.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from qneuron.bounds.cuts import components
from qneuron.bounds.semidefinite.algebras import Factor
from qneuron.bounds.semidefinite.process import Process
from qneuron.bounds.semidefinite.program import ADVICE
from qneuron.bounds.wiring import Port, renamed
from qneuron.limits import require_at_most
from qneuron.quantum.linalg import Array, kron
from qneuron.quantum.mps import MPS
from qneuron.quantum.states import States

_MOST_ROWS = 1024  # Of one factor, at an effort of 1.
_MOST_SAMPLES = 256  # That are kept apart.


class Environment:
    """The matrices of some observables (observable, sample, d, d) on the wires that are read."""

    def __init__(self, process: Process, observables: Array, weights: Array, effort: float) -> None:
        self._process, self._weights, self._most = process, weights, int(_MOST_ROWS * math.sqrt(effort))
        self._alone: list[Factor] = []
        """The parts that are the same for every observable and sample."""
        self._ports: list[Port] = []
        self._joint = [np.ones((len(observables), 1, 1, 1))]
        """The other parts, each of shape (observable, sample, d, d) with 1 where it does not vary."""
        for ports, is_read, states in _parts(process, self._most):
            matrices = states.conj()[None]
            if is_read:
                dim = observables.shape[-1]
                blocks = states.reshape(len(states), len(states[0]) // dim, dim, -1, dim)
                matrices = np.einsum("...iajb,...ba->...ji", blocks, observables, optimize=True)
            if ports and matrices.shape[:2] == (1, 1):
                self._alone.append(self._factor(ports, matrices[0]))
            else:
                self._ports += ports
                self._joint.append(matrices)
        self._dim = math.prod(part.shape[-1] for part in self._joint)
        self.varies = any(part.shape[1] > 1 for part in self._joint)
        """Whether the samples differ."""
        require_at_most(self._dim, self._most, "rows in the Choi matrix", ADVICE)

    def factors(self, each_sample: bool = False) -> list[Factor]:
        """The tensor factors of each observable's matrix, as a mean over the samples, and then perhaps for each."""
        weights = self._weights if self.varies else np.ones(1)
        require_at_most(len(weights) * self._dim**2, 8000 * self._most**2, "multiply-adds for a mean", ADVICE)
        means = [_mean_product(self._joint, weights)]
        if each_sample:
            require_at_most(len(weights), _MOST_SAMPLES, "samples", "Use fewer.")
            self._require_each_sample()
            for row in np.flatnonzero(weights):
                means.append(_mean_product([part[:, [row % part.shape[1]]] for part in self._joint], np.ones(1)))
        operators = np.concatenate(means)
        alone = [Factor(systems, np.repeat(matrices, len(operators), 0)) for systems, matrices in self._alone]
        return [*alone, self._factor(self._ports, operators)]

    def acceptances(self) -> Array:
        """For each sample, the part of the first observable's matrix in which the samples differ."""
        self._require_each_sample()
        count = len(self._weights)
        return kron([np.broadcast_to(part[0], (count, *part.shape[2:])) for part in self._joint])

    def _require_each_sample(self) -> None:
        require_at_most(len(self._weights) * self._dim**2, 4 * self._most**2, "entries for all the samples", ADVICE)

    def _factor(self, ports: Sequence[Port], operators: Array) -> Factor:
        """Operators on some ports, with the ports of each system joined."""
        system, dims = self._process.system, self._process.wiring.graph.dims_of(port.wire for port in ports)
        order = sorted(range(len(ports)), key=lambda index: system[ports[index]])
        axes = [0, *(1 + index for index in order), *(1 + len(ports) + index for index in order)]
        systems: dict[int, int] = {}
        for index in order:
            systems[system[ports[index]]] = systems.get(system[ports[index]], 1) * dims[index]
        return Factor(systems, operators.reshape(-1, *dims, *dims).transpose(axes).reshape(operators.shape))


def _varies(factor: Array | MPS) -> bool:
    return len(factor) > 1 if isinstance(factor, MPS) else bool((factor != factor[:1]).any())


def _parts(process: Process, most_rows: int) -> Iterator[tuple[list[Port], bool, Array]]:
    """For each connected part of the environment: its ports, whether it is read, and its states (sample, d, d).

    Each wire that leaves the channel starts maximally entangled with a reference, so the states are Choi matrices.
    """
    wiring, graph, states = process.wiring, process.wiring.graph, process.wiring.states
    names, dims, ends = {wire: wire for wire in graph.dims}, dict(graph.dims), {}
    sources = [
        ([graph.inputs[index] for index in span], each) for span, each in zip(states.spans, states.factors, strict=True)
    ]
    actions = []
    for time, action in enumerate([*graph.actions, None]):
        for port in (port for port in process.system if port.time == time):
            ends[port] = names[port.wire]
            if not port.enters:
                ends[port], names[port.wire] = pair = f"{port.wire} before {time}", f"{port.wire} from {time}"
                dims |= dict.fromkeys(pair, dims[port.wire])
                sources.append((list(pair), np.eye(dims[port.wire]).reshape(1, -1)))
        if action is not None and action in process.held:
            actions.append(renamed(action, names))
    read = [names[wire] for wire in graph.outputs]
    joined = [read, *([wire] for wire in ends.values()), *(wires for wires, _ in sources)]
    roots = components((wires[0], wire) for wires in (*joined, *(each.touched for each in actions)) for wire in wires)
    for root in dict.fromkeys(roots.values()):
        ports = [port for port, wire in ends.items() if roots[wire] == root]
        is_read = bool(read) and roots[read[0]] == root
        own = [(wires, factor) for wires, factor in sources if roots[wires[0]] == root]
        inputs, outputs = [wire for wires, _ in own for wire in wires], [ends[port] for port in ports]
        steps = [action for action in actions if roots[action.touched[0]] == root]
        stretch = graph.stretch(steps, inputs, outputs + read if is_read else outputs, dims)
        rows = stretch.dim(stretch.outputs)
        varies = any(action.by_sample for action in steps) or any(_varies(each) for _, each in own)
        samples = wiring.samples if varies else 1
        require_at_most(rows, most_rows, "rows in the Choi matrix of some fixed ops", ADVICE)
        require_at_most(samples * rows**2, 16 * most_rows**2, "entries in the Choi matrices of fixed ops", ADVICE)
        given = [np.broadcast_to(factor[:samples], (samples, *factor.shape[1:])) for _, factor in own]
        yield ports, is_read, wiring.run(stretch, States(stretch.dims_of(inputs), given))


def _mean_product(factors: Sequence[Array], weights: Array) -> Array:
    """Σ_s w_s ⊗ M_s for factors of shape (observable, sample, d, d), without writing out any sample's product."""
    count = max(map(len, factors))
    stacks = [np.broadcast_to(factor, (count, len(weights), *factor.shape[2:])) for factor in factors]
    dims = np.cumprod([1, *(factor.shape[-1] for factor in factors)])
    half = int(np.abs(np.log(dims**2 / dims[-1])).argmin())
    means = []
    for index in range(count):
        start = np.ones((len(weights), 1, 1))
        left, right = (kron([start, *(each[index] for each in part)]) for part in (stacks[:half], stacks[half:]))
        mean = np.tensordot(left * weights[:, None, None], right, (0, 0))
        means.append(mean.swapaxes(1, 2).reshape(dims[-1], -1))
    return np.array(means)
