"""The terms of a cost: each is one reading of the network, and a function of its values in one sample.

Values have the shape (..., sample, k) and are normalised over the accepted runs. A gradient has the same shape, with
d cost = Re Σ gradient · d value.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from qneuron.engine.readings import Reading
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array, above_zero
from qneuron.quantum.measures import fidelity_and_gradient

Rows = Array | slice
"""The samples that some values belong to."""


class Score(NamedTuple):
    """Each sample's cost, its gradient in the values, and its derivative in the success probability if it has one."""

    cost: Array
    gradient: Array
    by_success: Array | None = None


class Degree(NamedTuple):
    """Says that a function of the input |ψ⟩⟨ψ| is a polynomial of this degree, over a `power` of the success."""

    numerator: float
    power: float = 0

    @classmethod
    def of_sum(cls, degrees: Iterable["Degree"]) -> "Degree":
        """The degree of a sum, on its common denominator. The success probability is linear in the input."""
        parts = list(degrees)
        power = max(part.power for part in parts)
        return cls(max(part.numerator + power - part.power for part in parts), power)

    def times_success(self, power: int) -> float:
        """The degree of the function times that power of the success probability; infinite if that is no polynomial."""
        return self.numerator + power - self.power if power >= self.power else math.inf


class Term(msgspec.Struct, frozen=True, eq=False):
    """One term of a cost, counted `weight` times.

    A subclass declares what is known of it. By default nothing is, and whatever would need more is skipped.
    """

    reading: Reading
    weight: float

    @property
    def readings(self) -> tuple[Reading, ...]:
        """All its readings, whose values `score` gets one after another. A convex term has only `reading`."""
        return (self.reading,)

    @property
    def parameters(self) -> dict[int, str]:
        """The readings, by index, whose values are followed by their derivatives, each with the parameter's name."""
        return {}

    @property
    def linear_in_success(self) -> bool:
        """Whether it is a constant plus a multiple of the success probability."""
        return False

    @property
    def rejected_cost(self) -> float | None:
        """The constant c, if it is c + p g(ρ) for the success probability p and a convex function g of the output."""
        return None

    @property
    def is_infidelity(self) -> bool:
        """Whether it is weight · (1 − F) above its lower bound, for a fidelity F."""
        return False

    @property
    def finite(self) -> bool:
        """Whether its cost is finite at every state. If not, `score` has a finite stand-in and `exact` the cost."""
        return True

    @property
    def has_plateau(self) -> bool:
        """Whether it is flat on a whole region of states, which `guided` leads out of."""
        return False

    @property
    def linear(self) -> bool:
        """Whether it is linear in the output state."""
        return False

    @property
    def convex(self) -> bool:
        """Whether it is a convex function of the output state alone."""
        return self.linear

    @property
    def sum_of_squares(self) -> bool:
        """Whether it is a sum of squares of linear functions of the output state, one for each value."""
        return False

    @property
    def same_for_all(self) -> bool:
        """Whether it is the same function of the values in every sample."""
        return False

    @property
    def degree(self) -> float:
        """Its degree as a polynomial in the output state."""
        return 1 if self.linear else 2 if self.sum_of_squares else math.inf

    @property
    def scale(self) -> float:
        """The size of its variation over all states, roughly."""
        return self.weight

    @property
    def seconds(self) -> float:
        """A rough time to score one sample."""
        return 1e-8 * self.reading.count

    def lower_bound(self, rows: Rows = slice(None)) -> Array | float:
        """A cost that no sample goes below."""
        return -math.inf

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        """Each sample's cost, with its derivatives. `success` is (..., sample), or None where it is always 1."""
        raise NotImplementedError

    def exact(self, values: Array, rows: Rows, success: Array | None = None) -> Array:
        """Each sample's cost as it is reported, which may be infinite."""
        return self.score(values, rows, success).cost

    def guided(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        """`score`, but on a plateau it rises with the distance from the edge."""
        return self.score(values, rows, success)

    def rescaled(self, factor: float, shift: float) -> "Term | None":
        """The term of the same kind whose cost is factor · cost + shift, if there is one."""
        return None

    def input_degree(self, copies: int, postselected: bool) -> Degree:
        """Its degree in a pure input state, if the targets hold that many copies of the input."""
        if self.degree == math.inf:
            return Degree(math.inf)
        in_targets = 0 if self.same_for_all and self.reading.same_for_all else min(copies, len(self.reading.wires))
        if postselected:
            return Degree(self.degree * (1 + in_targets), self.degree)
        return Degree(2 * max(1, in_targets) if self.sum_of_squares else self.degree + in_targets)

    def residuals(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        """Residuals (row, sample) whose squares sum to the cost less its bound, and gradients (row, sample, k)."""
        cost, gradient, _ = self.score(values, rows)
        root = np.sqrt(np.maximum(cost - self.lower_bound(rows), 1e-30 * (self.scale or 1)))
        return root[None], (gradient / (2 * root[:, None]))[None]

    def sampled(self, values: Array, runs: Array, rows: Rows, rng: np.random.Generator) -> Array:
        """Each sample's cost as a laboratory would estimate it, from `runs` accepted runs for each value."""
        raise QneuronError("this cost cannot be estimated from shots. Remove shots.")


class Expectation(Term, frozen=True, eq=False):
    """offset + Σ coefficient · ⟨P⟩ over some Pauli strings. Both have one row for each sample, or one for all."""

    offset: Array
    coefficients: Array

    @property
    def linear(self) -> bool:
        return True

    @property
    def same_for_all(self) -> bool:
        return len(self.coefficients) == 1

    @property
    def scale(self) -> float:
        return self.weight * float(np.abs(self.coefficients).sum(-1).max())

    def lower_bound(self, rows: Rows = slice(None)) -> Array:
        return self.weight * (of_rows(self.offset, rows) - np.abs(of_rows(self.coefficients, rows)).sum(-1))

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        coefficients = of_rows(self.coefficients, rows)
        cost = self.weight * (of_rows(self.offset, rows) + (coefficients * values).sum(-1))
        return Score(cost, self.weight * coefficients)

    def rescaled(self, factor: float, shift: float) -> Term:
        factor *= self.weight
        return replace(self, weight=1.0, offset=factor * self.offset + shift, coefficients=factor * self.coefficients)

    def sampled(self, values: Array, runs: Array, rows: Rows, rng: np.random.Generator) -> Array:
        return self.score(_signs(values, runs, rng), rows).cost


class Distance(Term, frozen=True, eq=False):
    """Σ f · (⟨P⟩ − desired)² over some Pauli strings, with the factors f in `scales` (Wan et al., Eq. 8)."""

    scales: Array
    desired: Array

    @property
    def convex(self) -> bool:
        return True

    @property
    def sum_of_squares(self) -> bool:
        return True

    @property
    def scale(self) -> float:
        return self.weight * float(self.scales.max())

    def lower_bound(self, rows: Rows = slice(None)) -> float:
        return 0.0

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        errors, scales = values - of_rows(self.desired, rows), self.weight * self.scales
        return Score((errors * errors) @ scales, errors * (2 * scales))

    def residuals(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        roots = np.sqrt(self.weight * self.scales)
        return ((values - of_rows(self.desired, rows)) * roots).T, np.diag(roots)[:, None]

    def sampled(self, values: Array, runs: Array, rows: Rows, rng: np.random.Generator) -> Array:
        means = _signs(values, runs, rng)
        variances = np.where(runs > 1, (1 - means**2) / np.maximum(runs - 1, 1), 0)  # The bias of a squared mean.
        return self.score(means, rows).cost - self.weight * variances @ self.scales


class Infidelity(Term, frozen=True, eq=False):
    """weight · (1 − F) + offset, or the same with −ln F.

    Pure targets are probes of the reading; mixed ones are BB†, with B in `roots`.
    """

    logarithmic: bool = False
    roots: Array | None = None
    offset: float = 0.0

    @property
    def is_infidelity(self) -> bool:
        return not self.logarithmic

    @property
    def finite(self) -> bool:
        return not self.logarithmic

    @property
    def linear(self) -> bool:
        return not self.logarithmic and self.roots is None

    @property
    def convex(self) -> bool:
        return True

    @property
    def same_for_all(self) -> bool:
        return self.roots is None or len(self.roots) == 1

    @property
    def seconds(self) -> float:
        return super().seconds if self.roots is None else 1e-6 + 1e-7 * self.roots[0].size

    def lower_bound(self, rows: Rows = slice(None)) -> float:
        return self.offset

    def fidelity(self, values: Array, rows: Rows) -> tuple[Array, Array]:
        """Each sample's fidelity, and its gradient."""
        if self.roots is None:
            return values[..., 0], _ONE
        dim = self.roots.shape[1]
        rho = values.reshape(*values.shape[:-1], dim, dim)
        fidelity, gradient = fidelity_and_gradient(rho, of_rows(self.roots, rows))
        return fidelity, gradient.conj().reshape(values.shape)

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        fidelity, gradient = self.fidelity(values, rows)
        if not self.logarithmic:
            return Score(self.weight + self.offset - self.weight * fidelity, -self.weight * gradient)
        fidelity = above_zero(fidelity)
        return Score(self.offset - self.weight * np.log(fidelity), -self.weight * gradient / fidelity[..., None])

    def exact(self, values: Array, rows: Rows, success: Array | None = None) -> Array:
        if self.finite or not self.weight:
            return self.score(values, rows).cost
        fidelity = self.fidelity(values, rows)[0]
        # A random state has the fidelity 1/d, and an amplitude that is only rounding error gives 1e-30 of that.
        rounding = 1e-30 * math.prod(1 / probe.array.shape[-1] for probe in self.reading.probes)
        logarithm = np.log(fidelity, out=np.full(fidelity.shape, -np.inf), where=fidelity > rounding)
        return self.offset - self.weight * logarithm

    def rescaled(self, factor: float, shift: float) -> Term | None:
        weight = factor * self.weight
        return replace(self, weight=weight, offset=factor * self.offset + shift) if weight > 0 else None

    def sampled(self, values: Array, runs: Array, rows: Rows, rng: np.random.Generator) -> Array:
        if self.roots is not None:
            raise QneuronError('the fidelity with a mixed target cannot be measured by shots. Use kind = "pauli".')
        hits = rng.binomial(runs, values.clip(0, 1))
        return self.score((hits + 0.5) / (runs + 1) if self.logarithmic else hits / np.maximum(runs, 1), rows).cost


class Failure(Term, frozen=True, eq=False):
    """weight · (1 − p) + offset, for the success probability p. The weight may be negative."""

    offset: float = 0.0

    @property
    def linear_in_success(self) -> bool:
        return True

    @property
    def rejected_cost(self) -> float:
        return self.weight + self.offset

    @property
    def same_for_all(self) -> bool:
        return True

    @property
    def scale(self) -> float:
        return abs(self.weight)

    def lower_bound(self, rows: Rows = slice(None)) -> float:
        return self.offset + min(self.weight, 0)

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        success = np.ones(values.shape[:-1]) if success is None else success
        return Score(self.weight + self.offset - self.weight * success, 0 * _ONE, np.full(success.shape, -self.weight))

    def rescaled(self, factor: float, shift: float) -> Term:
        return replace(self, weight=factor * self.weight, offset=factor * self.offset + shift)

    def input_degree(self, copies: int, postselected: bool) -> Degree:
        if not postselected:
            return Degree(0)
        return Degree(1) if self.weight + self.offset else Degree(0, -1)


_ONE = np.ones((1, 1))


def of_rows(array: Array, rows: Rows) -> Array:
    """Some rows of an array that has one for each sample, or its one row that serves all."""
    return array if len(array) == 1 else array[rows]


def _signs(values: Array, runs: Array, rng: np.random.Generator) -> Array:
    """The mean of `runs` outcomes ±1 with these expectations; zero if no run was accepted."""
    return (2 * rng.binomial(runs, ((1 + values) / 2).clip(0, 1)) - runs) / np.maximum(runs, 1)
