"""How the costs of the samples become one number."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qneuron.costs.domains import Domain
from qneuron.quantum.linalg import Array


class Reduced(NamedTuple):
    """The cost of a task, and its derivatives in each term's costs and success probabilities, sample by sample."""

    cost: Array
    by_cost: Sequence[Array]
    by_success: Sequence[Array | None]


class Reduction:
    """The weighted mean Σ w c of the samples' costs c, and the base class of the other reductions."""

    additive = True
    """Whether each sample adds its own part, so that samples can be taken in batches or summed inside the engine."""
    pooled = False
    worst = False
    domain: Domain | None = None
    """The inputs over which a worst case is taken."""

    def reduce(self, costs: Sequence[Array], success: Sequence[Array | None], sample_weights: Array) -> Reduced:
        """Reduce each term's costs (..., sample). A term's `success` is None if nothing before it post-selects."""
        total: Any = sum([each @ sample_weights for each in costs])
        return Reduced(total, [sample_weights] * len(costs), [None] * len(costs))

    def lower_bound(self, bounds: Array, sample_weights: Array) -> float:
        """The lower bound on the cost that follows from one for each sample."""
        return float(sample_weights @ bounds) if bounds.min() > -np.inf else -np.inf

    def lower_bound_of_sum(self, bounds: Sequence[Array], sample_weights: Array) -> float:
        """The same from a bound for each of several terms."""
        return sum((self.lower_bound(each, sample_weights) for each in bounds), 0.0)


class Pooled(Reduction):
    """The mean over all accepted runs together, Σ w p c / Σ w p, for success probabilities p."""

    additive = False
    pooled = True

    def reduce(self, costs: Sequence[Array], success: Sequence[Array | None], sample_weights: Array) -> Reduced:
        means, by_cost, by_success = [], [], []
        for each, accepted in zip(costs, success, strict=True):
            weights = sample_weights if accepted is None else sample_weights * accepted
            total = np.maximum(weights.sum(-1, keepdims=True), 1e-100)
            mean = (each * weights).sum(-1, keepdims=True) / total
            means.append(mean[..., 0])
            by_cost.append(weights / total)
            by_success.append(None if accepted is None else sample_weights * (each - mean) / total)
        return Reduced(np.sum(means, 0), by_cost, by_success)

    def lower_bound(self, bounds: Array, sample_weights: Array) -> float:
        return float(bounds.min())  # A network may reject every sample but the cheapest.


class Worst(Reduction):
    """The highest cost of any input in a domain. It has kinks, so training descends a smooth merit in its place."""

    additive = False
    worst = True
    domain: Domain

    def __init__(self, domain: Domain) -> None:
        self.domain = domain

    def reduce(self, costs: Sequence[Array], success: Sequence[Array | None], sample_weights: Array) -> Reduced:
        total, accepted = np.sum(costs, 0), success[0]
        if total.ndim > 1:
            pairs = zip(total, [None] * len(total) if accepted is None else accepted, strict=True)
            return Reduced(np.array([self.domain.highest(*pair) for pair in pairs]), [], [])
        value, by_cost, by_success = self.domain.maximum(total, accepted)
        return Reduced(np.array(value), [by_cost] * len(costs), [by_success, *[None] * (len(costs) - 1)])

    def lower_bound(self, bounds: Array, sample_weights: Array) -> float:
        return float(bounds[sample_weights > 0].max())

    def lower_bound_of_sum(self, bounds: Sequence[Array], sample_weights: Array) -> float:
        return self.lower_bound(sum(bounds, 0 * sample_weights), sample_weights)
