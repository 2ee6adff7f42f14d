"""Some terms of a task that are bounded together, and the states that reach their trainable ops."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qneuron.bounds.certificate import Certificate
from qneuron.bounds.dense import DenseCost, entries
from qneuron.bounds.kets import basis_labels
from qneuron.bounds.sizes import SizeLimits
from qneuron.bounds.terms import Lift, Terms, in_units, least_of, linearised, read_wires
from qneuron.bounds.wiring import Division, Sources, Wiring
from qneuron.costs.reductions import Reduction
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import is_basis
from qneuron.tasks.outputs import IMPOSSIBLE, possible

ROUNDING = 1e-13
"""What a bound is lowered by, relative to the numbers that went into it."""


class Proof(NamedTuple):
    """A lower bound on some terms, and the methods that prove it."""

    value: float
    methods: tuple[str, ...] = ()
    certificates: Callable[[], list[tuple[float, Certificate]]] | None = list
    """The certificates that it rests on, each with its factor. None if it is a sum of eigenvalues, which has none."""

    def scaled(self, unit: float) -> "Proof":
        """The proof for terms that are `unit` times as large."""
        parts = self.certificates
        return Proof(unit * self.value, self.methods, parts and (lambda: [(unit * a, each) for a, each in parts()]))

    @classmethod
    def lifted(
        cls, value: float, lift: Lift, methods: tuple[str, ...], certificate: Callable[[], Certificate] | None = None
    ) -> "Proof":
        """The proof that follows from a bound on linear terms. The tangent of the lift is the certificate's factor."""
        factor = round((lift(value + 1e-6) - lift(value - 1e-6)) / 2e-6, 8)
        return cls(lift(value), methods, None if certificate is None else lambda: [(factor, certificate())])


class Ensemble(NamedTuple):
    """States (sample, d, d), their weights, and the mean probability with which the ops to come must accept a run."""

    rho: Array
    weights: Array
    success: float


class Piece:
    """Terms that are read at one time. Their weights are divided by `unit`, so every method sees a cost of size 1."""

    def __init__(
        self,
        sources: Sources,
        terms: Terms,
        reduction: Reduction,
        limits: SizeLimits,
        suffices: Callable[[float], bool],
    ) -> None:
        self.task = task = sources.task
        self.sources, self.reduction, self.limits, self._suffices = sources, reduction, limits, suffices
        self.effort = limits.effort
        self.terms, self.unit = in_units(terms)
        self.wires = read_wires(terms)
        self.wiring = Wiring(sources, self.wires, terms[0].reading.stop)
        self.dim = task.graph.dim(self.wires)
        self.scores_each = reduction.additive and len(task.samples) > 1
        """Whether the cost is a mean of several samples' costs, each normalised over its own accepted runs."""
        self.linear = linearised(self.terms)
        self.skipped: dict[str, str] = {}
        """For each method that was refused, the first reason."""

    @contextmanager
    def skipping(self, method: str) -> Iterator[None]:
        """A block that is given up, with a note, if it is too large."""
        try:
            yield
        except QneuronError as reason:
            self.skipped.setdefault(method, str(reason))

    def is_enough(self, proofs: Sequence[Proof]) -> bool:
        """Whether any of some bounds meets a cost that is known to be reached."""
        return any(self._suffices(self.unit * proof.value) for proof in proofs)

    def certified(self, certificate: Certificate, estimate: float, lift: Lift, methods: tuple[str, ...]) -> Proof:
        """The proof that a solver gave, with a note if it falls well short of the solver's own estimate."""
        proof = Proof.lifted(certificate.value, lift, methods, lambda: certificate)
        if lift(estimate) > max(proof.value, self.least(self.terms)) + 1e-6:
            self.skipped[f"a tighter bound by {', '.join(methods)}"] = (
                "part of it is lost to rounding, to inexact symmetry or to the limit on the solver's steps."
            )
        return proof

    def least(self, terms: Terms) -> float:
        """The trivial bound on some terms."""
        return least_of(terms, self.reduction, self.task.samples.sample_weights)

    @cached_property
    def labels(self) -> Array | None:
        """If the inputs are several basis states, a number for each that only the same state shares."""
        inputs = self.wiring.states
        if len(inputs) == 1 or self.wiring.by_sample or not is_basis(inputs.factors[0][:1]):
            return None
        self.limits.require(1, 32 * sum(factor.size for factor in inputs.factors))
        return basis_labels(inputs.factors)

    @property
    def distinct_bits(self) -> bool:
        """Whether the inputs are basis states, of which none is listed twice."""
        return self.labels is not None and self.labels.max() + 1 == len(self.labels)

    @cached_property
    def operators(self) -> Array:
        """The matrices whose expectations are the linear terms, for each sample or one for all."""
        assert self.linear is not None
        rows = 1 if self.same_for_all else len(self.task.samples)
        self.limits.require(self.dim, rows * self.dim**3, rows * self.dim**2)
        return self.dense(self.linear.terms, self.wires).operators()

    @property
    def same_for_all(self) -> bool:
        """Whether every sample has the same linear terms."""
        assert self.linear is not None
        return all(term.reading.same_for_all and term.same_for_all for term in self.linear.terms)

    def is_bare(self, division: Division) -> bool:
        """Whether the middle is all that there is, from every input to the wires that are read."""
        fixed = division.before or division.after or division.passing
        return not fixed and len(division.entering) == len(self.wiring.graph.inputs)

    def is_free(self, division: Division) -> bool:
        """Whether a channel in place of the middle could give each input its best output."""
        if self.linear is None or self.limits.certify or division.after or division.passing:
            return False
        return self.same_for_all or (self.is_bare(division) and self.distinct_bits)

    def dense(self, terms: Terms, wires: Sequence[str]) -> DenseCost:
        """Terms as a function of the state of their wires, in some order."""
        self.limits.require(1, entries=entries(terms, self.task.graph.dims))
        return DenseCost(terms, wires, self.task.graph.dims, len(self.task.samples))

    def ensemble(self, division: Division) -> Ensemble:
        """The states of the wires that pass the middle and of those that enter it."""
        graph, states, wires = self.wiring.graph, self.wiring.states, division.passing + division.entering
        weights, dim, least = self.task.samples.sample_weights, graph.dim(wires), self.task.require_cost().least_success
        size = sum(factor.size for factor in states.factors)
        self.limits.require(dim, size * dim * (1 + len(division.before)), len(weights) * dim**2)
        if not division.before and set(wires) <= set(graph.inputs):
            rho = states.marginal([graph.inputs.index(wire) for wire in wires]).rho
        else:
            rho = self.wiring.run(graph.stretch(division.before, graph.inputs, wires), states)
        rho = np.broadcast_to(rho, (len(weights), dim, dim))
        if not any(action.postselects for action in division.before):
            return Ensemble(rho, weights, least)
        accepted = np.einsum("sii->s", rho).real.clip(0)
        mean = float(weights @ accepted)
        possible(np.array([mean]) if self.reduction.pooled else accepted)
        if self.reduction.pooled:
            weights = weights * accepted / mean
        return Ensemble(rho / accepted.clip(IMPOSSIBLE)[:, None, None], weights, min(least / mean, 1 - 1e-9))
