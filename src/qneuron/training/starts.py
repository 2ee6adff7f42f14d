"""Beginning a start: afresh, from a saved state, or with its number of steps chosen by cross-validation."""

import math
from typing import Any

import numpy as np

from qneuron.training.descent import LOOK_EVERY, Run
from qneuron.training.setup import Setup


def begin(setup: Setup, number: int, state: dict[str, Any] | None = None) -> Run:
    """Start number `number` of a run, at its first step or where `state` left it."""
    if state is not None:
        descent = Run(setup, number)
        descent.restore(state, setup.device)
        return descent
    return Run(setup, number, *_cross_validated(setup, number)) if setup.folds else Run(setup, number)


def _cross_validated(setup: Setup, number: int) -> tuple[int, float]:
    """The step count at which the mean cost on held-out folds is lowest, and that cost.

    Every fold begins where the start itself does, so the count carries over to training on all the samples.
    """
    descents = [(Run(fold, number), held) for fold, held in setup.folds]
    steps, best, going = 0, (math.inf, 0), True
    while going and steps - best[1] < max(setup.settings.patience or 0, best[1]):
        for descent, _ in descents:
            while descent.outcome.steps < steps and descent.advance():
                pass
        cost = float(np.mean([held.judge(descent.point)[0] for descent, held in descents]))
        best, going = min(best, (cost, steps)), not all(descent.outcome.done for descent, _ in descents)
        steps += 1 if setup.exact else LOOK_EVERY
    return best[1], best[0]
