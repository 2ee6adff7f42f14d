"""Constraints and the worst case, by the method of multipliers.

A descent lowers a smooth *merit*: the cost plus a penalty for each constraint. At each minimum of the merit the
Lagrange multipliers move, and the minima converge to one of the cost under its constraints (Bertsekas, 1982).
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qneuron.costs.domains import Domain
from qneuron.costs.terms import Rows, Term
from qneuron.optimize.lagrangian import AugmentedLagrangian
from qneuron.optimize.state import Arrays, Stateful
from qneuron.quantum.linalg import Array, above_zero

_TOLERANCE = 1e-11  # The fraction of its scale by which an inequality may be missed.
_EQUAL = 1e-9  # The same for an equality.
_ROUNDING = 1e-14
_STIFFNESS, _STIFFEST = 300.0, 1e16
_GROWTH = 30.0
_GAP = 1e-8  # The worst case has converged once its duality gap is this fraction of its height above the lower bound.


class Constraint:
    """The condition that the costs of `terms` add up to at most zero, or to zero, for every input in a domain.

    Attributes:
        text: The condition as the user wrote it.
        scale: The size of that sum's variation over all states.
        room: How far below zero the sum can be, as a fraction of the scale, up to one.
        tolerance: By how much the condition may be missed. It is in proportion to the scale, and to a small room.
    """

    def __init__(self, text: str, terms: Sequence[Term], equality: bool, domain: Domain) -> None:
        self.text, self.terms, self.equality, self.domain = text, terms, equality, domain
        self.scale = sum(term.scale for term in terms) or 1.0
        lowest = float(np.max(sum(term.lower_bound() for term in terms)))
        self.room = min(-lowest / self.scale, 1) if -lowest > _ROUNDING * self.scale else 0.0
        allowed = _EQUAL if equality and self.room else _TOLERANCE
        self.tolerance = self.scale * (min(allowed, 1e-6 * self.room + _ROUNDING) if self.room else allowed)

    @property
    def signs(self) -> tuple[int, ...]:
        """The factors with which the sum must be at most zero."""
        return (1, -1) if self.equality else (1,)

    def violation(self, values: Array, success: Array | None) -> float:
        """By how much the worst input misses it, given the sum in each sample. It is negative if there is slack."""
        return max(self.domain.highest(sign * values, success) for sign in self.signs)


class Force(NamedTuple):
    """A part of the merit, and its derivatives in each sample's value and success probability."""

    merit: float
    by_value: Array
    by_success: Array | None


class MinSuccess(AugmentedLagrangian):
    """The penalty for the constraints ln(success / least) ≥ 0 on a list of samples, in units of the cost's `scale`."""

    def __init__(self, least: float, samples: int, scale: float, margin: float = 1e-8, stiffness: float = 1.0) -> None:
        super().__init__(samples, min(margin, -math.log(least)) if least else margin, stiffness)
        self._least, self._aim, self._scale = least, least * math.exp(self.margin), scale

    def on(self, success: Array, rows: Rows, sample_weights: Array) -> tuple[Array | float, Array | None, bool]:
        """The penalty for probabilities (..., sample), its gradient if it has one, and whether all are high enough."""
        lowest = success.min()
        if (lowest >= self._aim or not self._least) and not self.active:
            return 0.0, None, True
        success = above_zero(success)
        logs = self._logs(success, sample_weights)
        penalty, gradient = self.penalty(logs, rows)
        return self._scale * penalty, self._scale * gradient / success, bool(logs.min() >= 0)

    def update_at(self, success: Array, sample_weights: Array) -> bool:
        """Move the multipliers at a minimum of the merit. Says whether the descent should go on."""
        return self._least > 0 and self.update(self._logs(above_zero(success), sample_weights))

    def _logs(self, success: Array, sample_weights: Array) -> Array:
        return np.where(sample_weights > 0, np.log(success / self._least), 1e30)


class Penalty(Stateful):
    """(|M|² − |Λ|²) / 2ρ for one constraint g ≤ 0, where M is the positive measure nearest to Λ + ρ (g + margin).

    g is in units of the constraint's scale, and the penalty in units of the cost's `scale`. The margin makes a descent
    end on the right side. An equality has a multiplier Λ for each sign, and no margin.
    """

    def __init__(self, constraint: Constraint, scale: float, margin: float, stiffness: float) -> None:
        self._constraint, self._scale = constraint, scale
        self._margin = 0.0 if constraint.equality else margin * constraint.room
        self.multipliers = np.stack([0 * constraint.domain.uniform] * len(constraint.signs))
        self.stiffness, self.residual = (
            max(_STIFFNESS, stiffness) * float(constraint.domain.sample_weights.max()),
            math.inf,
        )
        self.stuck = False
        """Whether the last move of the multipliers brought the constraint no nearer to holding."""

    def acts(self, violation: float) -> bool:
        """Whether the penalty is other than zero where the worst input misses the constraint by this much."""
        return violation > -self._margin * self._constraint.scale or bool(self.multipliers.any())

    def force(self, values: Array, success: Array | None) -> Force:
        """The penalty, given the constraint's sum in each sample."""
        constraint, domain = self._constraint, self._constraint.domain
        accepted = success if domain.weighted and success is not None else 1.0
        moved, excess = self._moved(values, accepted)
        weights = self._scale * np.array([domain.weights(each) for each in moved])
        merit = self._scale * np.vdot(moved - self.multipliers, moved + self.multipliers).real / (2 * self.stiffness)
        by_value = np.array(constraint.signs) @ weights * accepted / constraint.scale
        return Force(float(merit), by_value, (weights * excess).sum(0) if domain.weighted else None)

    def update(self, values: Array, success: Array | None) -> bool:
        """Move the multipliers at a minimum of the merit. Says whether the descent should go on."""
        constraint = self._constraint
        moved = self._moved(values, success if constraint.domain.weighted and success is not None else 1.0)[0]
        residual = float(np.abs(moved - self.multipliers).max()) / self.stiffness
        settled = residual <= self._margin + constraint.tolerance / constraint.scale
        holds = constraint.violation(values, success) <= constraint.tolerance
        self.stuck = not holds and residual > max(0.99 * self.residual, 1e-7) and self.stiffness <= _STIFFEST
        if (settled and holds) or self.stiffness > _STIFFEST:
            return False
        if not constraint.room and not self.stuck:
            # Here g ≥ 0 everywhere, so no finite multiplier exists. A growing, even one makes the plain penalty Λg.
            masses = [constraint.domain.weights(each).sum() for each in moved]
            moved = np.multiply.outer(_GROWTH * np.array(masses), constraint.domain.uniform)
            self.stiffness *= _GROWTH
        elif residual > 0.1 * self.residual:
            self.stiffness *= 10
        self.multipliers, self.residual = moved, residual
        return True

    def _moved(self, values: Array, accepted: Array | float) -> tuple[Array, Array]:
        """The measures M, and g + margin in each sample, for each sign."""
        constraint, domain = self._constraint, self._constraint.domain
        excess = np.outer(constraint.signs, values / constraint.scale) + self._margin
        pairs = zip(self.multipliers, excess, strict=True)
        moved = [domain.project(old + self.stiffness * domain.form(each * accepted))[0] for old, each in pairs]
        return np.array(moved), excess


class Minimax(Stateful):
    """The smooth merit for the worst case of a cost c: the maximum over probability measures M of ⟨M, c⟩ − |M − Λ|²/2ρ.

    The multiplier Λ is the mean over the inputs at first, and ends on the worst inputs, where the merit is max c.
    """

    def __init__(self, domain: Domain, scale: float, lower_bound: float, stiffness: float) -> None:
        self._domain, self._scale, self._lower_bound = domain, scale, lower_bound
        self._mass = float(np.vdot(domain.uniform, domain.uniform).real)
        self.multipliers, self.stiffness, self.gap = domain.uniform, stiffness * self._mass / scale, math.inf

    def force(self, costs: Array, success: Array | None, worst: float) -> Force:
        """The merit less the highest cost `worst`, given each sample's cost."""
        accepted = success if self._domain.weighted and success is not None else np.ones(len(costs))
        moved, shift = self._moved(costs - worst, accepted)
        change = np.vdot(moved - self.multipliers, moved + self.multipliers).real / 2
        weights, level = self._domain.weights(moved), worst + shift / self.stiffness
        by_success = weights * (costs - level) if self._domain.weighted else None
        return Force(float(shift + change) / self.stiffness, weights * accepted, by_success)

    def update(self, costs: Array, success: Array | None, worst: float) -> bool:
        """Move the multipliers at a minimum of the merit. Says whether the descent should go on."""
        accepted = success if self._domain.weighted and success is not None else np.ones(len(costs))
        moved = self._moved(costs - worst, accepted)[0]
        # The point is stationary for the mean under M, so no point nearby has a worst case below that mean.
        gap = float(self._domain.weights(moved) @ ((worst - costs) * accepted))
        enough = _GAP * min(worst - self._lower_bound, self._scale) + _ROUNDING * max(abs(worst), 0.1 * self._scale)
        if gap <= enough or self.stiffness * enough > 1e3:
            return False
        if self.gap == math.inf:
            self.stiffness = max(self.stiffness, 0.1 * self._mass / gap)
        elif gap > 0.1 * self.gap:
            self.stiffness *= 10
        self.multipliers, self.gap = moved, gap
        return True

    def _moved(self, below: Array, accepted: Array) -> tuple[Array, float]:
        domain = self._domain
        return domain.project(self.multipliers + self.stiffness * domain.form(below * accepted), domain.form(accepted))


class Multipliers(Stateful):
    """All the Lagrange multipliers of one descent: for `min_success`, for each constraint, and for the worst case.

    While it is `guided`, which is until the first minimum of the merit, terms with a plateau slope towards its edge.
    """

    def __init__(
        self, success: MinSuccess | None, penalties: Sequence[Penalty], worst: Minimax | None, guided: bool
    ) -> None:
        self.success, self.penalties, self.worst, self.guided = success, penalties, worst, guided

    def snapshot(self, backend: Arrays) -> dict[str, Any]:
        return {str(index): part.snapshot(backend) for index, part in enumerate(self._parts)} | {"guided": self.guided}

    def restore(self, state: dict[str, Any], backend: Arrays) -> None:
        self.guided = state["guided"]
        for index, part in enumerate(self._parts):
            part.restore(state[str(index)], backend)

    @property
    def _parts(self) -> list[Stateful]:
        return [part for part in (self.success, *self.penalties, self.worst) if part is not None]
