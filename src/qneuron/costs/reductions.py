"""How the costs of the samples become one number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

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

    def reduce(self, costs: Sequence[Array], success: Sequence[Array | None], sample_weights: Array) -> Reduced:
        """Reduce each term's costs (..., sample). A term's `success` is None if nothing before it post-selects."""
        return Reduced(
            np.sum([each @ sample_weights for each in costs], 0), [sample_weights] * len(costs), [None] * len(costs)
        )

    def lower_bound(self, bounds: Array, sample_weights: Array) -> float:
        """The lower bound on the cost that follows from one for each sample."""
        return float(sample_weights @ bounds) if bounds.min() > -np.inf else -np.inf


class Pooled(Reduction):
    """The mean over all accepted runs together, Σ w p c / Σ w p, for success probabilities p."""

    additive = False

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
