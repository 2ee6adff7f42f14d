"""The inputs over which a worst case is taken and a constraint must hold: a list of samples, or all pure states.

Over all pure states a function is known from its values on the states of a design, if it is a polynomial of low degree
in |ψ⟩⟨ψ|. It is then a quadratic form v†Vv, whose maximum is found exactly, and whose Lagrange multiplier is a matrix.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.paulis import PAULIS

_SPHERE = np.diag([-1.0, 1.0, 1.0, 1.0])  # The form J for which v = (1, r) has vᵀJv = 0 on the Bloch sphere.


class Maximum(NamedTuple):
    """The greatest value of a function, and its derivatives in each sample's value and success probability."""

    value: float
    by_value: Array
    by_success: Array | None = None


class Domain:
    """The samples whose weight is above zero, and the base class of the other domains.

    A *form* holds a function on the domain, and a *measure* on it is an array of the same shape, so that the integral
    is their inner product. Here both are vectors over the samples.
    """

    weighted = False
    """Whether a function has a form only once it is multiplied by the success probability."""

    def __init__(self, sample_weights: Array) -> None:
        self.sample_weights = sample_weights
        self._present = sample_weights > 0

    @property
    def uniform(self) -> Array:
        """The measure that takes the mean."""
        return self.sample_weights

    def maximum(self, values: Array, success: Array | None = None) -> Maximum:
        """The maximum of the function that has these values on the samples."""
        worst = int(np.where(self._present, values, -np.inf).argmax())
        return Maximum(float(values[worst]), np.eye(1, len(values), worst)[0])

    def highest(self, values: Array, success: Array | None = None) -> float:
        """The maximum alone."""
        return float(values[self._present].max())

    def form(self, values: Array) -> Array:
        """The form of the function that has these values on the samples."""
        return values

    def weights(self, measure: Array) -> Array:
        """The weights on the samples that give the same integrals as a measure. This is the adjoint of `form`."""
        return measure

    def project(self, point: Array, unit: Array | None = None) -> tuple[Array, float]:
        """The positive measure nearest to a point, or the nearest over which the form `unit` integrates to one.

        The latter is the positive part of point − t · unit, and t is given with it.
        """
        shift = 0.0
        if unit is not None:
            falling = np.sort(point[self._present])[::-1]
            shift = float(((falling.cumsum() - 1) / np.arange(1, len(falling) + 1)).max())
        return np.where(self._present, np.maximum(point - shift, 0), 0), shift


class PureStates(Domain):
    """All pure states in each of some cases, for a function ⟨ψ|V|ψ⟩. Its maximum is the highest eigenvalue of V.

    `kets` are a 2-design, and the samples run through them in each case in turn. Forms have the shape (case, d, d).
    """

    _surface: Array | None = None
    """A form that is zero on all the vectors v, if there is one."""

    def __init__(self, kets: Array, sample_weights: Array, weighted: bool = False) -> None:
        super().__init__(sample_weights)
        self.weighted, self._vectors = weighted, kets
        self._by_case = sample_weights.reshape(-1, len(kets))
        self._design = self._by_case.sum(0)
        self._cases: Array = self._by_case.sum(1) > 0

    @cached_property
    def uniform(self) -> Array:
        return self._moments(self._by_case)

    def maximum(self, values: Array, success: Array | None = None) -> Maximum:
        ratio = self.weighted and success is not None
        accepted = success if ratio and success is not None else np.ones(len(values))
        numerator, denominator = self.form(values * accepted), self.form(accepted)
        best = self._vectors[values.reshape(self._by_case.shape).argmax(1)]
        peaks = values.reshape(self._by_case.shape).max(1)
        for _ in range(60 if ratio else 1):  # Dinkelbach's iteration, for the maximum of a ratio of two forms.
            vectors = self._peak(numerator - peaks[:, None, None] * denominator)[0]
            norms = _quadratic(denominator, vectors)
            found = np.where(norms > 1e-12, _quadratic(numerator, vectors) / np.maximum(norms, 1e-12), -np.inf)
            gain = found - peaks
            best, peaks = np.where(gain[:, None] > 0, vectors, best), np.maximum(found, peaks)
            if gain.max() <= 1e-15 * np.abs(values).max():
                break
        case = int(np.where(self._cases, peaks, -np.inf).argmax())
        measure = np.zeros_like(numerator)
        measure[case] = np.outer(best[case], best[case].conj())
        weights = self.weights(measure) / max(_quadratic(denominator, best)[case], 1e-100)
        return Maximum(float(peaks[case]), weights * accepted, weights * (values - peaks[case]) if ratio else None)

    def highest(self, values: Array, success: Array | None = None) -> float:
        if self.weighted and success is not None:
            return self.maximum(values, success).value
        forms = self.form(values)[self._cases]
        return float(_quadratic(forms, self._peak(forms)[0]).max())

    def form(self, values: Array) -> Array:
        # A 2-design has Σ w ⟨ψ|V|ψ⟩ |ψ⟩⟨ψ| = (V + Tr V) / d(d + 1).
        dim, weighed = self._vectors.shape[1], values.reshape(self._by_case.shape) * self._design
        return dim * ((dim + 1) * self._moments(weighed) - weighed.sum(1)[:, None, None] * np.eye(dim))

    def weights(self, measure: Array) -> Array:
        kets, dim = self._vectors, self._vectors.shape[1]
        overlaps = ((kets.conj() @ measure) * kets).real.sum(-1)
        return (dim * self._design * ((dim + 1) * overlaps - np.einsum("cii->c", measure).real[:, None])).ravel()

    def project(self, point: Array, unit: Array | None = None) -> tuple[Array, float]:
        if unit is None and self._surface is None:
            values, vectors = np.linalg.eigh(point)
            return (vectors * (values.clip(0) * self._cases[:, None])[:, None]) @ dagger(vectors), 0.0
        # The measure is the positive part M of point − t · unit − ν J, at the minimum of |M|²/2 + t over t and each
        # case's ν. That function is convex, and Newton's method finds its minimum in a few steps.
        mass, present = (0.0, 0 * point) if unit is None else (1.0, unit)
        surface = 0 * point if self._surface is None else np.broadcast_to(self._surface, point.shape)
        directions = np.stack([present, surface], 1)[self._cases]
        whole, point = np.zeros_like(point), point[self._cases]
        shifts = np.stack([np.zeros(len(point)), self._peak(point)[1]], 1)
        now = _PositivePart(point, directions, shifts, mass)
        for _ in range(100):
            if now.error <= 1e-14 * (np.abs(now.measure).max() + mass) + 1e-15 * np.abs(point).max():
                break
            step = now.newton_step()
            for _ in range(40):
                trial = _PositivePart(point, directions, shifts + step, mass)
                if trial.value < now.value or trial.error < now.error / 2:
                    break
                step /= 3
            else:
                break
            now, shifts = trial, shifts + step
        whole[self._cases] = now.measure
        return whole, float(shifts[0, 0])

    def _moments(self, weights: Array) -> Array:
        """Σ w vv† in each case."""
        return (self._vectors.T * weights[:, None, :]) @ self._vectors.conj()

    def _peak(self, forms: Array) -> tuple[Array, Array]:
        """For each form, the vector at which it is greatest, and the Lagrange multiplier ν of the surface there."""
        return np.linalg.eigh(forms)[1][..., -1], np.zeros(len(forms))


class BlochSphere(PureStates):
    """All pure states of a qubit, for a function of degree two in the Bloch vector r: a form in v = (1, r).

    The measures on the sphere are exactly the matrices M ⪰ 0 with Tr MJ = 0 (the S-lemma). `kets` are a 4-design.
    """

    _surface = _SPHERE

    def __init__(self, kets: Array, sample_weights: Array, weighted: bool = False) -> None:
        vectors = np.einsum("si,pij,sj->sp", kets.conj(), PAULIS, kets).real
        super().__init__(vectors, sample_weights, weighted)
        self._fit = np.linalg.pinv((vectors[:, :, None] * vectors[:, None, :]).reshape(-1, 16), 1e-10)

    def form(self, values: Array) -> Array:
        return (values.reshape(self._by_case.shape) @ self._fit.T).reshape(-1, 4, 4)

    def weights(self, measure: Array) -> Array:
        return (measure.reshape(-1, 16) @ self._fit).ravel()

    def _peak(self, forms: Array) -> tuple[Array, Array]:
        # The maximum of rᵀAr + 2bᵀr has r = (ν − A)⁻¹b, for the ν above A's eigenvalues at which |r| = 1. Newton's
        # method on 1/|r| rises to it from below (Moré and Sorensen). Any length that is left lies on the top axis.
        size = np.abs(forms).max((1, 2)) + 1e-300
        values, axes = np.linalg.eigh(forms[:, 1:, 1:] / size[:, None, None])
        pull, gaps = np.einsum("cij,ci->cj", axes, forms[:, 1:, 0]) / size[:, None], values[:, -1:] - values
        above = np.maximum((np.abs(pull) - gaps).max(1, keepdims=True), 1e-30)
        for _ in range(60):
            bloch = pull / (gaps + above)
            length = np.maximum(np.sqrt((bloch**2).sum(1, keepdims=True)), 1)
            if length.max() <= 1 + 1e-15:
                break
            above += (length - 1) * length**2 / np.maximum((bloch**2 / (gaps + above)).sum(1, keepdims=True), 1e-30)
        bloch /= length
        bloch[:, -1] = np.copysign(np.sqrt(np.maximum(1 - (bloch[:, :-1] ** 2).sum(1), 0)), pull[:, -1])
        vectors = np.concatenate([np.ones((len(forms), 1)), np.einsum("cij,cj->ci", axes, bloch)], 1)
        return vectors, (values[:, -1] + above[:, 0]) * size


class _PositivePart:
    """M = (Z − tP − νJ)₊ in each case, for `directions` (P, J) and `shifts` (t, ν), and the function |M|²/2 + mt."""

    def __init__(self, point: Array, directions: Array, shifts: Array, mass: float) -> None:
        self._values, vectors = np.linalg.eigh(point - np.einsum("ck,ckij->cij", shifts, directions))
        self._positive = np.maximum(self._values, 0)
        self._directions = dagger(vectors)[:, None] @ directions @ vectors[:, None]
        self.measure = (vectors * self._positive[:, None]) @ dagger(vectors)
        self.value = (self._positive**2).sum() / 2 + mass * shifts[0, 0]
        integrals = np.einsum("ckii,ci->ck", self._directions, self._positive).real
        self._by_t, self._by_nu = mass - integrals[:, 0].sum(), -integrals[:, 1]
        self.error = max(abs(self._by_t), np.abs(self._by_nu).max())

    def newton_step(self) -> Array:
        """The step in the shifts. All cases share t, so each ν is eliminated first."""
        positive, sizes = self._positive, np.abs(self._values) + 1e-300
        differences = (positive[:, :, None] + positive[:, None]) / (sizes[:, :, None] + sizes[:, None])
        hessian = np.einsum("ckij,cij,clij->klc", self._directions, differences, self._directions.conj()).real
        damping = 1e-3 * min(self.error, 1)
        mixed, own = hessian[0, 1], hessian[1, 1] + damping
        shared = (hessian[0, 0] - mixed**2 / own).sum() + damping * hessian[0, 0].max(initial=1e-6)
        t = ((mixed * self._by_nu / own).sum() - self._by_t) / shared
        return np.stack([np.full(len(own), t), -(self._by_nu + mixed * t) / own], 1)


def _quadratic(forms: Array, vectors: Array) -> Array:
    return np.einsum("ci,cij,cj->c", vectors.conj(), forms, vectors).real
