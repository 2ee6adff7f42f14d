"""Rules that turn noisy gradients into steps. They know nothing of networks, so a laboratory's knobs suit them too."""

import math

import numpy as np

from qneuron.optimize.state import Stateful
from qneuron.quantum.linalg import Array


class Momentum(Stateful):
    """v ← momentum · v + gradient, and a step of −rate · v (Wan et al., Eq. 5, with their momentum term).

    Over `fade_over` steps the rate falls to a tenth, so that the noise settles.
    """

    def __init__(self, size: int, rate: float, momentum: float, fade_over: int | None = None) -> None:
        self._rate, self._momentum, self._fade_over = rate, momentum, fade_over
        self.velocity, self.steps = np.zeros(size), 0

    def __call__(self, gradient: Array) -> Array:
        """What to add to the coordinates."""
        fade = 0.55 + 0.45 * math.cos(math.pi * self.steps / self._fade_over) if self._fade_over else 1
        self.steps += 1
        return -fade * self._rate * self._heading(gradient)

    def _heading(self, gradient: Array) -> Array:
        self.velocity = self._momentum * self.velocity + gradient
        return self.velocity


class Adam(Momentum):
    """Momentum, with each coordinate's step divided by the recent size of its gradient (Kingma and Ba's rule)."""

    def __init__(self, size: int, rate: float, momentum: float, fade_over: int | None = None) -> None:
        super().__init__(size, rate, momentum, fade_over)
        self.squares = np.zeros(size)

    def _heading(self, gradient: Array) -> Array:
        mean = super()._heading(gradient) * ((1 - self._momentum) / (1 - self._momentum**self.steps))
        self.squares = 0.999 * self.squares + 0.001 * gradient**2
        return mean / (np.sqrt(self.squares / (1 - 0.999**self.steps)) + 1e-12)
