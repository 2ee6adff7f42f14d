"""Scores that take no learning, to set beside a trained one."""

from qneuron.engine.weights import Space
from qneuron.errors import QneuronError
from qneuron.tasks.scores import score
from qneuron.tasks.task import Task


def baselines(task: Task) -> dict[str, float]:
    """The cost of doing nothing, with every trainable op the identity."""
    space = Space(task.network)
    try:
        return {"nothing": score(task.with_network(task.network.with_values(space.unpack(space.identity())))).cost}
    except QneuronError:
        return {}
