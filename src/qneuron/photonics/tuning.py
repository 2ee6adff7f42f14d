"""Training a chip's settings in place. Nothing here knows the chip's faults: it sees only counts."""

from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
import numpy as np

from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.momentum import Adam, central_differences, probes
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.photonics.layout import Layout
from qneuron.photonics.tomography import Tomography
from qneuron.quantum.linalg import Array
from qneuron.spec import Natural, Positive, Spec, checked, seed_or_new
from qneuron.tasks.scores import Scores

Photons = Annotated[int, msgspec.Meta(ge=1, le=10**15)]
Angle = Annotated[float, msgspec.Meta(ge=1e-9, le=10)]
PhotonCounter = Callable[[Array], Array]
"""From settings (row, setting) to the counts (row, sample, basis, outcome) that they give."""

_RATES = {"ideal": 0.01, "random": 0.06}
_MOMENTUM = 0.9


class TuningSchedule(Spec, frozen=True, kw_only=True):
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
    schedule: TuningSchedule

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


class _MeasuredCost(Problem):
    """The cost that the counts give. A gradient probes all settings at once along a random direction (SPSA)."""

    def __init__(self, cost: Callable[[Array], Array], size: int, width: float, rng: np.random.Generator) -> None:
        super().__init__(StiefelProduct(size))
        self._cost, self._width, self._rng = cost, width, rng

    def evaluate(self, point: Array) -> Evaluation:
        direction = self._rng.choice([-1.0, 1.0], (1, len(point)))
        costs = self._cost(probes(point, direction, self._width))
        return Evaluation(costs.mean(), costs.mean(), True, central_differences(costs, direction, self._width))


def tune(
    count: PhotonCounter, tomography: Tomography, settings: Array, schedule: TuningSchedule, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Run Adam on SPSA gradients. Gives the last settings, and the measured cost at each step."""
    assert schedule.rate is not None
    if schedule.start == "random":
        settings = rng.uniform(0, 2 * np.pi, len(settings))
    problem = _MeasuredCost(lambda points: tomography.cost(count(points)), len(settings), schedule.width, rng)
    adam, history = Adam(schedule.rate, _MOMENTUM, schedule.steps).started(problem, settings), np.empty(schedule.steps)
    for step in range(schedule.steps):
        adam.step()
        history[step] = adam.cost
    return adam.point, history
