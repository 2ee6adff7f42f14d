"""Choosing the number of steps by cross-validation."""

import numpy as np

from qneuron.errors import QneuronError
from qneuron.tasks.objective import Objective
from qneuron.tasks.settings import Settings
from qneuron.tasks.task import Task
from qneuron.training.descent import LOOK_EVERY, Descent
from qneuron.training.setup import Setup, shuffled


def best_steps(task: Task, settings: Settings) -> tuple[int, float]:
    """The step count at which the mean cost on held-out folds is lowest, and that cost.

    Every fold begins at the run's own first start, so the count carries over to training on all the samples.
    """
    assert settings.folds is not None
    if task.validation is not None:
        raise QneuronError("the task has validation data already. Remove that, or the folds setting.")
    order, descents = shuffled(task, settings, settings.folds), []
    for fold in np.array_split(order, settings.folds):
        setup = Setup(task.subset(np.setdiff1d(order, fold)), settings)
        descents.append((Descent(setup, 0), Objective(task.subset(np.sort(fold)), setup.space, setup.device)))
    stride = 1 if setup.exact else LOOK_EVERY
    steps, best, going = 0, (np.inf, 0), True
    while going and steps - best[1] < max(setup.settings.patience or 0, best[1]):
        going = False
        for descent, _ in descents:
            while descent.outcome.steps < steps and descent.advance():
                pass
            going |= not descent.outcome.done
        best = min(
            best, (float(np.mean([held.judge(descent.optimizer.point)[0] for descent, held in descents])), steps)
        )
        steps += stride
    return best[1], best[0]
