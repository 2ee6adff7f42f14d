"""Optimisers that follow noisy gradients in the α: the paper's momentum, Adam and SPSA."""

import numpy as np

from qneuron.states.linalg import Array
from qneuron.tasks.barrier import Barrier
from qneuron.tasks.settings import Settings
from qneuron.training.optimizer import Optimizer
from qneuron.training.slopes import Slopes

_MARGIN = 0.05  # Noisy steps aim this share above `min_success`, so that most of them stay on the right side.
_STIFFNESS = 10.0


class Momentum(Optimizer):
    """v ← momentum · v − rate · gradient, then α ← α + v (Wan et al., Eq. 5, with their momentum term).

    With shots or SPSA the rate falls over the steps to a tenth, so that the noise settles.
    """

    def __init__(self, slopes: Slopes, coordinates: Array, settings: Settings, rng: np.random.Generator) -> None:
        self._slopes, self._settings = slopes, settings
        objective = slopes.objective
        self.rng, self.coordinates, self.steps = rng, coordinates, 0
        self.velocity = np.zeros(len(coordinates))
        self.barrier = Barrier(objective.task.require_cost(), len(objective.shares), _MARGIN, _STIFFNESS)

    @property
    def point(self) -> Array:  # type: ignore[override]
        """The weights at the present coordinates."""
        return self._slopes.objective.device.xp.asarray(self._slopes.alphas.point(self.coordinates))

    def step(self) -> bool:
        settings, samples = self._settings, len(self._slopes.objective.shares)
        assert settings.rate is not None and settings.max_steps is not None
        rows = None if settings.batch is None else self.rng.choice(samples, settings.batch, replace=False)
        self.cost, gradient = self._slopes.estimate(self.coordinates, rows, self.barrier, self.rng)
        self.steps += 1
        self.evaluations += self._slopes.evaluations
        self.shots += self._slopes.shots(rows)
        fade = 0.55 + 0.45 * np.cos(np.pi * self.steps / settings.max_steps) if self._fades else 1
        self.coordinates = self.coordinates - fade * settings.rate * self._heading(gradient, settings.momentum or 0)
        return True

    @property
    def _fades(self) -> bool:
        return self._settings.shots is not None or self._settings.optimizer == "spsa"

    def _heading(self, gradient: Array, momentum: float) -> Array:
        self.velocity = momentum * self.velocity + gradient
        return self.velocity


class Adam(Momentum):
    """Momentum, with each coordinate's step divided by the recent size of its gradient (Kingma and Ba, 2015)."""

    def __init__(self, slopes: Slopes, coordinates: Array, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(slopes, coordinates, settings, rng)
        self.squares = np.zeros(len(coordinates))

    def _heading(self, gradient: Array, momentum: float) -> Array:
        mean = super()._heading(gradient, momentum) * (1 - momentum) / (1 - momentum**self.steps)
        self.squares = 0.999 * self.squares + 0.001 * gradient**2
        return mean / (np.sqrt(self.squares / (1 - 0.999**self.steps)) + 1e-12)
