"""What "haar" inputs allow. They stand for all pure states, so every result is exact or the task is refused."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from qneuron.costs.cost import Cost
from qneuron.costs.domains import BlochSphere, Domain, PureStates
from qneuron.costs.terms import Degree, Term
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array

_INSTEAD = "Use { random = N }."


def design_degree(cost: Cost | None, copies: int, dim: int, parameters: Mapping[str, Any]) -> int:
    """The degree of the design that stands for all pure states of a dimension, if targets hold that many copies."""
    if cost is None:
        return copies + 1
    parts = [cost, *(extra.replace_unchecked(pooled=cost.pooled) for extra in cost.extra)]
    degree = max(part.haar_degree(copies, parameters) for part in parts) if cost.over == "mean" else 2
    everywhere = cost.over == "worst" or any(part.subject_to for part in parts)
    return max(degree, 4) if everywhere and dim == 2 else degree


def require_exact_mean(terms: Sequence[Term], copies: int, postselected: bool, pooled: bool) -> None:
    """Refuse a cost whose mean over a design is not its mean over all pure states."""
    degrees = (term.input_degree(copies, postselected) for term in terms)
    if any(degree.times_success(int(pooled and postselected)) == math.inf for degree in degrees):
        raise QneuronError(
            'the "haar" average is exact only for a cost that is a polynomial in the input: not log_loss, an entropy, '
            "mixed targets (which local makes of entangled ones) or post-selection (unless the cost is linear and "
            f"pooled). {_INSTEAD}"
        )


def all_states(terms: Sequence[Term], kets: Array, sample_weights: Array, copies: int, postselected: bool) -> Domain:
    """The domain on which the sum of some terms is known for every pure state, from its values on the design `kets`."""
    degree = Degree.of_sum(term.input_degree(copies, postselected and term.reading.stop is None) for term in terms)
    weighted = degree.power > 0
    order = degree.times_success(int(weighted))
    if order <= 1:
        return PureStates(kets, sample_weights, weighted)
    if order == 2 and kets.shape[1] == 2:
        return BlochSphere(kets, sample_weights, weighted)
    raise QneuronError(
        'with "haar" inputs this must hold for all pure states, which is exact only for a function that is linear in '
        "the input, such as the success or an expectation, or of degree two in one qubit, such as its fidelity. "
        f"{_INSTEAD}"
    )
