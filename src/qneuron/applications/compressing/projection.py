"""An autoencoder for wide states: project on the leading principal components, and train a small one inside their span.

With V the isometry whose columns are those components, the model is V ∘ core ∘ project. Its fidelity with a state ψ
is |V†ψ|² times the core's fidelity with V†ψ/|V†ψ|, so training never touches the wide states.
"""

import numpy as np

from qneuron.applications.compressing.principal import PrincipalComponents
from qneuron.applications.compressing.sweep import SweepStart, network_of
from qneuron.network.autoencoder import Window
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.subspace import Embed, Project, inside
from qneuron.quantum.linalg import Array
from qneuron.quantum.mps import MPS
from qneuron.quantum.states import States
from qneuron.tasks.data import Data, Samples
from qneuron.tasks.task import Task

_SPARE = 2  # Qubits by which the core is wider than the bottleneck.
_WIDEST_CORE = 9  # With its ancillas.
_SPARE_ENTRIES = 1 << 22  # Amplitudes up to which spare components are kept even if the states themselves are fewer.
_NEGLIGIBLE = 1e-12


class Projection:
    """The two wide ops of such an autoencoder, and the task of its core.

    Attributes:
        core: The task, with a network that sends all but the leading 2^bottleneck components to the first. It is None
            if the projection goes straight to the bottleneck.
        weight: The weight of the states in the span, which is the whole's fidelity over the core's.
    """

    def __init__(self, bare: Task, principal: PrincipalComponents, bottleneck: int, diagonal: bool) -> None:
        self._bare, self._width = bare, _width(principal, bottleneck)
        self._states, self.core = principal.states(2**self._width), None
        self.weight = float(principal.eigenvalues[: 2**self._width].sum())
        if self._width > bottleneck or diagonal:
            targets, self.weight = within(self._states.factors[0], bare.samples)
            rho = targets.inputs.rho * (self.weight * targets.sample_weights / _nonzero(bare.samples))[:, None, None]
            rho[:, 0, 0] += 1 - np.einsum("sii->s", rho)
            inputs = States(targets.inputs.dims, [rho])
            start = SweepStart([Window(range(self._width), bottleneck)], [np.eye(2**self._width)], self.weight)
            ancillas = bottleneck if self._width > bottleneck else 0
            network = network_of(start, Samples(inputs, None, targets.sample_weights), diagonal, ancillas)
            self.core = Task(network, Data(inputs, targets.inputs, targets.sample_weights), bare.cost, bare.train)

    def around(self, core: Network | None) -> Task:
        """The whole autoencoder's task, with this network as its core."""
        wires, outputs, ops = self._bare.network.inputs, list(self._bare.network.inputs), []
        if core is not None:
            shift = len(wires) - self._width
            names = {wire: _shifted(wire, shift) for wire in core.wires}
            outputs[shift:], ops = map(names.__getitem__, core.outputs), [_renamed(op, names) for op in core.ops]
        first, last = Project(wires, self._states, name="project"), Embed(outputs, self._states, name="embed")
        return self._bare.with_network(Network(wires, outputs, [first, *ops, last]))


def within(basis: Array | MPS, samples: Samples) -> tuple[Samples, float]:
    """The samples' parts in the span of a basis, normalised and weighted by their size; and their total weight."""
    parts = inside(basis, samples.inputs)
    sizes = np.linalg.norm(parts, axis=1) ** 2 if parts.ndim == 2 else np.einsum("sii->s", parts).real
    parts.reshape(len(parts), -1)[sizes < _NEGLIGIBLE**2, 0] = 1
    norms = np.linalg.norm(parts, axis=1)[:, None] if parts.ndim == 2 else np.einsum("sii->s", parts)[:, None, None]
    weights = samples.sample_weights * sizes.clip(min=_NEGLIGIBLE**2)
    states = States([2] * (len(basis).bit_length() - 1), [parts / norms])
    return Samples(states, states, weights / weights.sum()), float(weights.sum())


def _nonzero(samples: Samples) -> Array:
    return np.where(samples.sample_weights > 0, samples.sample_weights, 1)


def _width(principal: PrincipalComponents, bottleneck: int) -> int:
    """The qubits of the core: more than the bottleneck, where further components hold weight and cost little."""
    width = bottleneck
    while width < min(bottleneck + _SPARE, _WIDEST_CORE - bottleneck, principal.qubits):
        lean = 4 * 2 ** (width + 1) <= len(principal.samples) or 2 ** (width + 1 + principal.qubits) <= _SPARE_ENTRIES
        if principal.eigenvalues[2**width :].sum() < _NEGLIGIBLE or not lean:
            break
        width += 1
    return width


def _shifted(wire: str, shift: int) -> str:
    """The core's qubits q0, q1, ... are the last of the wide ones."""
    number, *suffix = wire[1:].partition("_")
    return f"q{int(number) + shift}{''.join(suffix)}" if wire.startswith("q") else wire


def _renamed(op: Op, names: dict[str, str]) -> Op:
    keys = (key for key in ("wires", "controls") if hasattr(op, key))
    return op.replace_unchecked(**{key: tuple(names[wire] for wire in getattr(op, key)) for key in keys})
