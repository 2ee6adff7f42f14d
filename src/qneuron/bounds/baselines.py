"""Scores that take no learning, to set beside a trained one."""

import math
from contextlib import suppress

import numpy as np

from qneuron.bounds.constant import constant_cost
from qneuron.bounds.trivial import trivial_bound
from qneuron.costs.terms import Infidelity
from qneuron.engine import cores
from qneuron.engine.weights import WeightSpace
from qneuron.errors import QneuronError
from qneuron.tasks.outputs import IMPOSSIBLE
from qneuron.tasks.scores import term_scores
from qneuron.tasks.subjects import Subject, stated_task
from qneuron.tasks.task import Task


def baselines(task: Subject) -> dict[str, float]:
    """The cost of doing "nothing", with every trainable op the identity, and that of the best "constant" output.

    A key is absent where its cost means nothing, or would take far longer than running the network.

    >>> from qneuron import load_task
    >>> {name: round(cost, 9) for name, cost in baselines(load_task("teleport")).items()}
    {'nothing': 2.0, 'constant': 1.0}
    """
    task = stated_task(task)
    task.require_cost()
    found = {}
    with cores.one_blas_thread:
        for name, cost in (("nothing", _idle_cost), ("constant", constant_cost)):
            with suppress(QneuronError):
                found[name] = cost(task)
    return {name: cost for name, cost in found.items() if cost is not None}


def _idle_cost(task: Task) -> float | None:
    """None if nothing is trainable, or if the cost is the logarithm of a fidelity of zero."""
    space = WeightSpace(task.network.graph)
    if not space.size:
        return None
    idle = task.network.with_values(space.unpack(space.identity()))
    means, costs, _ = term_scores(task, task.terms, network=idle)
    for term, each in zip(task.terms, costs, strict=True):
        logarithmic = isinstance(term, Infidelity) and term.logarithmic
        if logarithmic and np.any((each > -term.weight * math.log(IMPOSSIBLE)) & (task.samples.sample_weights > 0)):
            return None
    return max(sum(means), trivial_bound(task))
