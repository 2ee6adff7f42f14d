"""The repeat-until-success neuron of Cao, Guerreschi and Aspuru-Guzik, and its closed form.

`levels` and `coherence` are analytic in the angle, so the engine gets their exact derivatives from a complex step.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal, Self

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted
from qneuron.network.actions import Action, RUSAction
from qneuron.network.op import Dims, Trainable, Values, Wires, check_qubits
from qneuron.quantum.linalg import Array
from qneuron.spec import Count, Natural, checked

CosSin = tuple[Array, Array]
"""The cosine and sine of an angle."""


class RUS(Trainable, frozen=True, tag_field="op", tag="rus"):
    """A neuron that rotates its last wire by Ry(2 q(q(...φ))), with q(φ) = arctan(tan²φ) taken `depth` times.

    φ = bias + Σ weight · bit over the other wires, in radians. With `angles = "bounded"`, φ stays in [0, π/2] for
    every pattern of bits. Runs in which a loop uses up `max_attempts` are rejected; by default it loops until success.
    """

    wires: Wires
    depth: Natural = 1
    weights: Sequence[float] | None = None
    bias: float | None = None
    angles: Literal["free", "bounded"] = "free"
    max_attempts: Count | None = None

    value_keys: ClassVar[tuple[str, ...]] = ("weights", "bias")

    def _check(self) -> None:
        super()._check()
        check_depth(self.depth)
        inputs = len(self.wires) - 1
        if self.weights is None and self.bias is None:
            return
        self._set("weights", self.weights or ())
        self._set("bias", self.bias or 0.0)
        assert self.weights is not None and self.bias is not None
        if len(self.weights) != inputs:
            raise QneuronError(
                f"it has {counted(inputs, 'input')} and {counted(len(self.weights), 'weight')}. "
                "Give one weight for each wire but the last."
            )
        low = self.bias + sum(weight for weight in self.weights if weight < 0)
        high = self.bias + sum(weight for weight in self.weights if weight > 0)
        if self.angles == "bounded" and (low < -1e-9 or high > math.pi / 2 + 1e-9):
            raise QneuronError(
                f'its angle runs from {low:.6g} to {high:.6g}, outside [0, π/2]. Scale it down, or use angles = "free".'
            )

    def settled(self, dims: Dims) -> Self:
        check_qubits(self.wires, dims, "a rus neuron")
        return self

    def actions(self, dims: Dims) -> list[Action]:
        fire = RUSAction(
            self.touched[-1:],
            self.touched[:-1],
            self.weight_name,
            depth=self.depth,
            weights=None if self.weights is None else np.array([*self.weights, self.bias]),
            bounded=self.angles == "bounded",
            max_attempts=self.max_attempts,
            inverse=self.inverse,
        )
        return [fire]

    def with_values(self, values: Values, dims: Dims) -> Self:
        *weights, bias = values[str(self.name)].tolist()
        return self.replace_unchecked(weights=tuple(weights), bias=bias)

    def shape(self, dims: Dims) -> object:
        return "rus", self.angles, len(self.wires)


def check_depth(depth: object) -> int:
    """A neuron's depth, if it is a whole number within the limit."""
    count: int = checked("depth", depth, Natural)
    limits.require_at_most(count, limits.RUS_DEPTH, "levels of depth", "Lower the depth.")
    return count


def activation(angle: Array | Sequence[float] | float, depth: int = 1) -> Array:
    """The probability that a neuron takes |0⟩ to |1⟩, for each angle: sigmoid(2^(depth + 1) ln |tan φ|).

    It is even, has period π, and rises from 0 to 1 on [0, π/2] with slope 2^depth at π/4.

    >>> activation([0, np.pi / 6, np.pi / 4]).round(12)
    array([0. , 0.1, 0.5])
    """
    angles = _angles(angle)
    rotation = np.cos(angles), np.sin(angles)
    for level in levels(rotation, check_depth(depth)):
        rotation = level[2]
    return rotation[1] ** 2


def _angles(given: Any) -> Array:
    with suppress(ValueError):  # Ragged lists are no array.
        if (angles := np.asarray(given)).dtype.kind in "iuf" and np.isfinite(angles).all():
            return angles.astype(float, copy=False)
    raise QneuronError(f"angle = {given!r:.60} will not do. Give finite real numbers, in radians.")


def levels(rotation: CosSin, depth: int) -> Iterator[tuple[Array, Array, CosSin]]:
    """For each level from the innermost: an attempt's amplitudes of success and failure, and its angle."""
    cos, sin = rotation
    for _ in range(depth):
        cos2, sin2 = cos * cos, sin * sin
        success, failure = np.sqrt(cos2 * cos2 + sin2 * sin2), math.sqrt(2) * cos * sin
        cos, sin = cos2 / success, sin2 / success
        yield success, failure, (cos, sin)


def coherence(ket: CosSin, bra: CosSin, depth: int, max_attempts: int | None) -> Array:
    """The factor on the block ρ[x, x′] between inputs with two angles, summed over every history of failures.

    Each level would quadruple the rounding error of a factor near 1, so what it lacks of 1 is carried beside it.
    """
    factor: Any = 1.0
    lack: Any = 0.0
    for (a, beta, _), (a_bra, beta_bra, _) in zip(levels(ket, depth), levels(bra, depth), strict=True):
        inner = factor * factor  # An attempt runs the level below twice.
        success, retry = inner * a * a_bra, inner * beta * beta_bra
        exhausted = 0 if max_attempts is None else success * _power(retry, max_attempts)
        apart = (_power(a - a_bra, 2) + _power(beta - beta_bra, 2)) / 2  # 1 − a a′ − β β′, with no cancellation.
        kept, lost = success - exhausted, lack * (1 + factor) + inner * apart + exhausted
        scale = 1 / (kept + lost)  # 1 / (1 − retry), the sum over any number of retries.
        factor, lack = kept * scale, lost * scale
    return factor


def _power(base: Array, exponent: int) -> Array:
    """By squaring: a library's power goes through the logarithm, which loses a complex step at a negative base."""
    if exponent == 1:
        return base
    half = _power(base * base, exponent // 2)
    return half * base if exponent % 2 else half
