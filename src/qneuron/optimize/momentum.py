"""Optimisers for noisy gradients, and gradients from finite differences. They suit a laboratory's knobs too."""

import math

import numpy as np

from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array


class Momentum(Optimizer):
    """v ← momentum · v + gradient, and a step of −rate · v (Wan et al., Eq. 5, with their momentum term).

    Over `decay_steps` steps the rate falls to a tenth, so that the noise settles. Each step estimates the gradient
    and then moves, so `cost` is the estimate from just before the last move.
    """

    def __init__(self, rate: float, momentum: float = 0.9, decay_steps: int | None = None) -> None:
        self._rate, self._momentum, self._decay_steps = rate, momentum, decay_steps

    def restart(self, point: Array) -> None:
        self.point, self.cost, self.merit = point, math.inf, math.inf
        self.velocity, self.steps = np.zeros_like(point), 0

    def step(self) -> bool:
        self.accept(self.point, self.evaluate(self.point))
        decay = 0.55 + 0.45 * math.cos(math.pi * self.steps / self._decay_steps) if self._decay_steps else 1
        self.steps += 1
        direction = self.manifold.project(self.point, self._direction(self.gradient / self.problem.scale))
        self.point = self.manifold.retract(self.point, -decay * self._rate * direction)
        return True

    def _direction(self, gradient: Array) -> Array:
        self.velocity = self._momentum * self.velocity + gradient
        return self.velocity


class Adam(Momentum):
    """Momentum, with each coordinate's step divided by the recent size of its gradient (Kingma and Ba's rule)."""

    def restart(self, point: Array) -> None:
        super().restart(point)
        self.squares = np.zeros_like(point)

    def _direction(self, gradient: Array) -> Array:
        mean = super()._direction(gradient) * ((1 - self._momentum) / (1 - self._momentum**self.steps))
        self.squares = 0.999 * self.squares + 0.001 * gradient**2
        return mean / (np.sqrt(self.squares / (1 - 0.999**self.steps)) + 1e-12)


def probes(point: Array, directions: Array, width: float) -> Array:
    """The points `width` ahead along each direction, then those `width` behind."""
    return point + width * np.concatenate([directions, -directions])


def central_differences(costs: Array, directions: Array, width: float) -> Array:
    """The gradient along the directions, from the costs at their `probes`."""
    return (costs[: len(directions)] - costs[len(directions) :]) @ directions / (2 * width)
