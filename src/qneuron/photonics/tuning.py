"""Training a chip's settings in place. Nothing here knows the chip's faults: it sees only counts."""

from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
import numpy as np

from qneuron.optimize.update_rules import Adam
from qneuron.photonics.layout import Layout
from qneuron.photonics.tomography import Tomography
from qneuron.quantum.linalg import Array
from qneuron.seeds import seed_or_new
from qneuron.spec import Natural, Positive, Spec, checked
from qneuron.tasks.scores import Scores
from qneuron.training.estimators import differences, probes

Photons = Annotated[int, msgspec.Meta(ge=1, le=10**15)]
Angle = Annotated[float, msgspec.Meta(ge=1e-9, le=10)]
Counter = Callable[[Array], Array]
"""From settings (row, setting) to the counts (row, sample, basis, outcome) that they give."""

_RATES = {"ideal": 0.01, "random": 0.06}
_MOMENTUM = 0.9


class Schedule(Spec, frozen=True, kw_only=True):
    """How to train in place.

    Attributes:
        steps: How many steps to take.
        photons: The photons sent for each measurement: one input, in one basis, at one set of settings.
        start: "ideal" starts from the settings that suit a perfect chip, and "random" from none.
        rate: Adam's learning rate, in radians. Default: 0.01, or 0.06 from a random start.
        width: How far each step probes to each side, in radians.
        seed: Where the counts' noise and the directions come from. Default: drawn anew.
    """

    steps: Annotated[int, msgspec.Meta(ge=0, le=10**7)] = 1000
    photons: Photons = 300
    start: Literal["ideal", "random"] = "ideal"
    rate: Angle | None = None
    width: Angle = 0.1
    seed: Natural | None = None

    def _check(self) -> None:
        self._set("rate", self.rate or _RATES[self.start])
        self._set("seed", seed_or_new(self.seed))


class Tuning(msgspec.Struct, frozen=True, eq=False):
    """A chip's trained settings, and what they took.

    Attributes:
        layout: The parts with their trained settings.
        scores: The chip's exact scores at those settings, which the trainer never saw.
        loaded: Its exact scores at the settings that suit a perfect chip.
        history: The cost that the counts gave at each step's probes. It includes their width and their noise.
        measurements: How many measurements were made. Each needs the modulators set once.
        schedule: How it was trained, with the seed that repeats it.
    """

    layout: Layout
    scores: Scores
    loaded: Scores
    history: Array
    measurements: int
    schedule: Schedule

    def __repr__(self) -> str:
        costs = f"cost={self.scores.cost:.3g}, loaded={self.loaded.cost:.3g}"
        return f"Tuning({costs}, photons={self.photons:,}, seed={self.schedule.seed})"

    @property
    def photons(self) -> int:
        """How many photons were sent, lost ones included."""
        return self.measurements * self.schedule.photons

    def lab_seconds(self, source_rate: float = 1e6, modulator_rate: float = 1e6) -> float:
        """The time that a laboratory would take, at these photons and settings a second (by default Wan et al.'s)."""
        counting = self.photons / checked("source_rate", source_rate, Positive)
        return counting + self.measurements / checked("modulator_rate", modulator_rate, Positive)


def tune(
    count: Counter, tomography: Tomography, settings: Array, schedule: Schedule, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The last settings, and the history. Each step probes all settings at once along a random direction (SPSA)."""
    assert schedule.rate is not None
    if schedule.start == "random":
        settings = rng.uniform(0, 2 * np.pi, len(settings))
    stride, history = Adam(len(settings), schedule.rate, _MOMENTUM, schedule.steps), np.empty(schedule.steps)
    for step in range(schedule.steps):
        direction = rng.choice([-1.0, 1.0], (1, len(settings)))
        costs = tomography.cost(count(probes(settings, direction, schedule.width)))
        settings = settings + stride(differences(costs, direction, schedule.width))
        history[step] = costs.mean()
    return settings, history
