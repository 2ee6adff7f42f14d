"""The terms of a cost: each is one reading of the network, and a function of its values in one sample.

Values have the shape (..., sample, k) and are normalised over the kept runs. A slope has the same shape, with
d cost = Re Σ slope · d value.
"""

import math

import msgspec
import numpy as np

from qneuron.engine.readings import Reading
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array, above_zero
from qneuron.quantum.measures import fidelity_and_gradient

Rows = Array | slice
"""The samples that some values belong to."""


class Term(msgspec.Struct, frozen=True, eq=False):
    """One term of a cost, counted `weight` times."""

    reading: Reading
    weight: float

    @property
    def linear(self) -> bool:
        """Whether the cost is linear in the output state."""
        return False

    @property
    def degree(self) -> float:
        """The cost's degree as a polynomial in the output state."""
        return 1 if self.linear else math.inf

    @property
    def seconds(self) -> float:
        """A rough time to score one sample."""
        return 1e-8 * self.reading.count

    def score(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        """Each sample's cost, and its slope."""
        raise NotImplementedError

    def floor(self, rows: Rows) -> Array | float:
        """A cost that no sample goes below."""
        return 0.0

    def residuals(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        """Residuals (row, sample) whose squares sum to the cost above its floor, and slopes (row, sample, k)."""
        cost, slope = self.score(values, rows)
        root = np.sqrt(np.maximum(cost - self.floor(rows), 1e-30))
        return root[None], (slope / (2 * root[:, None]))[None]

    def sampled(self, values: Array, runs: Array, rows: Rows, rng: np.random.Generator) -> Array:
        """Each sample's cost as a laboratory would estimate it, from `runs` kept runs for each value."""
        raise NotImplementedError


class Expectation(Term, frozen=True, eq=False):
    """offset + Σ coefficient · ⟨P⟩ over some Pauli strings. Both have one row for each sample, or one for all."""

    offset: Array
    coefficients: Array

    @property
    def linear(self) -> bool:
        return True

    def score(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        coefficients = _at(self.coefficients, rows)
        return self.weight * (_at(self.offset, rows) + (coefficients * values).sum(-1)), self.weight * coefficients

    def floor(self, rows: Rows) -> Array:
        return self.weight * (_at(self.offset, rows) - np.abs(_at(self.coefficients, rows)).sum(-1))

    def sampled(self, values: Array, runs: Array, rows: Rows, rng: np.random.Generator) -> Array:
        return self.score(_signs(values, runs, rng), rows)[0]


class Distance(Term, frozen=True, eq=False):
    """Σ f · (⟨P⟩ − desired)² over some Pauli strings, with the factors f in `scales` (Wan et al., Eq. 8)."""

    scales: Array
    desired: Array

    @property
    def degree(self) -> float:
        return 2

    def score(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        misses, scales = values - _at(self.desired, rows), self.weight * self.scales
        return (misses * misses) @ scales, misses * (2 * scales)

    def residuals(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        roots = np.sqrt(self.weight * self.scales)
        return ((values - _at(self.desired, rows)) * roots).T, np.diag(roots)[:, None]

    def sampled(self, values: Array, runs: Array, rows: Rows, rng: np.random.Generator) -> Array:
        means = _signs(values, runs, rng)
        variances = np.where(runs > 1, (1 - means**2) / np.maximum(runs - 1, 1), 0)  # The bias of a squared mean.
        return self.score(means, rows)[0] - self.weight * variances @ self.scales


class Infidelity(Term, frozen=True, eq=False):
    """1 − F, or −ln F. Pure targets are probes of the reading; mixed ones are BB†, with B in `roots`."""

    logarithmic: bool = False
    roots: Array | None = None

    @property
    def linear(self) -> bool:
        return not self.logarithmic and self.roots is None

    @property
    def seconds(self) -> float:
        return super().seconds if self.roots is None else 1e-6 + 1e-7 * self.roots[0].size

    def fidelity(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        """Each sample's fidelity, and its slope."""
        if self.roots is None:
            return values[..., 0], _ONE
        side = self.roots.shape[1]
        fidelity, slope = fidelity_and_gradient(values.reshape(*values.shape[:-1], side, side), _at(self.roots, rows))
        return fidelity, slope.conj().reshape(values.shape)

    def score(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        fidelity, slope = self.fidelity(values, rows)
        if not self.logarithmic:
            return self.weight - self.weight * fidelity, -self.weight * slope
        fidelity = above_zero(fidelity)
        return -self.weight * np.log(fidelity), -self.weight * slope / fidelity[..., None]

    def sampled(self, values: Array, runs: Array, rows: Rows, rng: np.random.Generator) -> Array:
        if self.roots is not None:
            raise QneuronError('the fidelity with a mixed target cannot be measured by shots. Use kind = "pauli".')
        hits = rng.binomial(runs, values.clip(0, 1))
        return self.score((hits + 0.5) / (runs + 1) if self.logarithmic else hits / np.maximum(runs, 1), rows)[0]


_ONE = np.ones((1, 1))


def _at(array: Array, rows: Rows) -> Array:
    return array if len(array) == 1 else array[rows]


def _signs(values: Array, runs: Array, rng: np.random.Generator) -> Array:
    """The mean of `runs` outcomes ±1 with these expectations; zero if no run was kept."""
    return (2 * rng.binomial(runs, ((1 + values) / 2).clip(0, 1)) - runs) / np.maximum(runs, 1)
