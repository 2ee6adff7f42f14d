"""A cost that no network of a task's shape can beat."""

import msgspec

from qneuron.bounds.trivial import trivial_floor
from qneuron.tasks.task import Task


class Bound(msgspec.Struct, frozen=True):
    """A floor on the cost, and how it was proved."""

    bound: float
    method: str


def bound(task: Task, *, cheap: bool = False) -> Bound:
    """The tightest floor that applies. With `cheap`, only those that take milliseconds."""
    return Bound(trivial_floor(task), "trivial")
