"""What a network gives for some inputs. Each view is computed when it is first asked for."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from qneuron import limits
from qneuron.engine.backend import HOST, Backend
from qneuron.engine.plan import Job, NoKets, equal_weights
from qneuron.engine.readings import Probe, Reading
from qneuron.engine.simulator import read
from qneuron.errors import QneuronError, counted, listed
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.states import States, as_kets_if_pure
from qneuron.spec import Count, Natural, checked

IMPOSSIBLE = 1e-15
"""A probability of success below this is rounding error."""
_AT_ONCE = 1 << 20  # Outcomes up to which samples are drawn from the whole distribution.
_PER_DRAW = 1 << 6


class Outputs:
    """The output states, one for each input, normalised over the accepted runs.

    An input that is never accepted is an error, or without `strict` has an output of zero.
    """

    def __init__(
        self, graph: WireGraph, inputs: States, backend: Backend = HOST, strict: bool = True, samples: int = 1
    ) -> None:
        graph.require_values()
        self._samples = max(samples, len(inputs), graph.samples)
        self._graph, self._inputs, self._backend = graph, inputs, backend
        self.wires = graph.outputs
        self.dims = graph.dims_of(self.wires)
        self.success: Array = np.ones(len(self))
        """Each input's probability that a run is accepted."""
        if graph.postselections:
            probabilities = self._read([Reading()])[0][:, 0]
            self.success = possible(probabilities) if strict else probabilities.clip(IMPOSSIBLE, 1)

    def __len__(self) -> int:
        return self._samples

    def __repr__(self) -> str:
        return f"<outputs on {listed(self.wires)} for {counted(len(self), 'input')}>"

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        """As an array it is `rho`, so one model's outputs can be another's inputs."""
        return np.array(self.rho, dtype)  # type: ignore[call-overload]

    @cached_property
    def rho(self) -> Array:
        """The density matrices, of shape (sample, d, d)."""
        return self._matrices([self.wires])[0]

    @cached_property
    def probabilities(self) -> Array:
        """The probability of each basis state in counting order, of shape (sample, d)."""
        self._require_room(1, "every probability")
        return (self._read([Reading(open=self.wires, form="diagonal")])[0] / self.success[:, None]).clip(0, 1)

    @cached_property
    def marginals(self) -> dict[str, Array]:
        """Each output wire's density matrices, by its name."""
        return dict(zip(self.wires, self._matrices([(wire,) for wire in self.wires]), strict=True))

    @cached_property
    def kets(self) -> Array:
        """The kets, of shape (sample, d), if every output is pure."""
        self._require_room(1, "the kets")
        try:
            (kets,) = self._read([Reading(open=self.wires, form="ket")])
        except NoKets:
            kets = as_kets_if_pure(self.rho, tolerance=1e-10)
        if kets.ndim == 3:
            raise QneuronError("the outputs are mixed, so they have no kets. Ask for rho, marginals or samples.")
        return np.broadcast_to(kets, (len(self), kets.shape[1])).astype(complex)

    def sample(self, shots: int, seed: int | None = None) -> Array:
        """Measure the outputs of `shots` accepted runs in Z. Gives each wire's value, of shape (sample, shot, wire)."""
        shots, rng = checked("shots", shots, Count), np.random.default_rng(checked("seed", seed, Natural | None))
        limits.require_memory(32 * shots * len(self) * len(self.wires), "drawing these shots", "Draw fewer.")
        if math.prod(self.dims) * len(self) <= _AT_ONCE * 16 and math.prod(self.dims) <= _AT_ONCE:
            drawn = [rng.choice(len(row), shots, p=row / row.sum()) for row in self.probabilities]
            return np.stack(np.unravel_index(drawn, self.dims), axis=-1)
        return self._wire_by_wire(np.repeat(np.arange(len(self)), shots), rng).reshape(len(self), shots, -1)

    def _wire_by_wire(self, rows: Array, rng: np.random.Generator) -> Array:
        """Draw a few wires at a time, each time given the values drawn so far."""
        digits = np.empty((len(rows), 0), int)
        while (done := digits.shape[1]) < len(self.wires):
            stop = done + 1
            while stop < len(self.wires) and math.prod(self.dims[done : stop + 1]) <= _PER_DRAW:
                stop += 1
            cases, which = np.unique(np.c_[rows, digits], axis=0, return_inverse=True)
            known = States.from_digits(cases[:, 1:], self.dims[:done])
            probes = tuple(Probe((wire,), factor) for wire, factor in zip(self.wires, known.factors, strict=False))
            reading = Reading(probes, self.wires[done:stop], "diagonal")
            graph, inputs = self._graph.take(cases[:, 0]), self._inputs.take(cases[:, 0])
            job = Job(graph, inputs, [reading], equal_weights(len(cases)), None, self._backend)
            totals = read(job)[0].clip(min=0).cumsum(1)[which]
            drawn = (totals < rng.random((len(rows), 1)) * totals[:, -1:]).sum(1)
            digits = np.c_[digits, np.stack(np.unravel_index(drawn, self.dims[done:stop]), axis=-1)]
        return digits

    def _matrices(self, parts: Sequence[tuple[str, ...]]) -> list[Array]:
        if self.wires in parts:
            self._require_room(2, "the density matrices")
        matrices = []
        for values in self._read([Reading(open=wires) for wires in parts]):
            dim = math.isqrt(values.shape[1])
            rho = values.reshape(-1, dim, dim) / (2 * self.success[:, None, None])
            matrices.append((rho + dagger(rho)).astype(complex, copy=False))
        return matrices

    def _require_room(self, axes: int, what: str) -> None:
        size = 64 * len(self) * math.prod(self.dims) ** axes
        limits.require_memory(size, f"giving {what}", "For wide outputs, ask for kets, marginals or samples.")

    def _read(self, readings: list[Reading]) -> list[Array]:
        return read(Job(self._graph, self._inputs, readings, equal_weights(len(self)), None, self._backend))


def possible(success: Array) -> Array:
    """Each sample's probability of success, if none is zero."""
    if success.min() < IMPOSSIBLE:
        raise QneuronError(
            f"no run of input {success.argmin() + 1} is ever accepted: its post-selection is impossible. "
            "Accept other outcomes, or leave that input out."
        )
    return success.clip(max=1)
