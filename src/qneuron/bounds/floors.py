"""A cost that no network of a task's shape can beat."""

import math

import msgspec

from qneuron.bounds.channel import channel
from qneuron.bounds.effort import CHEAP, FULL, SHARED
from qneuron.bounds.piece import Floor, Piece
from qneuron.bounds.relaxation import relaxation
from qneuron.bounds.spectra import best_output, bottleneck, spectrum
from qneuron.bounds.stakes import Stakes
from qneuron.bounds.terms import Terms, by_form, by_time, by_wires
from qneuron.bounds.trivial import trivial_bound
from qneuron.costs.terms import Distance, Expectation, Infidelity
from qneuron.engine import cores
from qneuron.tasks.subjects import Subject, stated_task
from qneuron.tasks.task import Task

_METHODS = {"best output": best_output, "bottleneck": bottleneck, "input spectrum": spectrum, "best channel": channel}
_GAIN = 1e-9  # What a method must add to be named.
_FEW_GROUPS = 4  # More are left out of a cheap bound, and each get less effort in a full one.
_CHEAP_ACTIONS = 1000  # Counted once for each group.


class Bound(msgspec.Struct, frozen=True):
    """A floor on the cost, and how it was proved. `skipped` says which methods could not be tried, and why."""

    bound: float
    method: str
    skipped: tuple[str, ...] = ()
    tolerance: float = 0.0
    """How far above it a cost may lie and be called optimal. It follows the scale of the task."""

    def is_met_by(self, cost: float) -> bool:
        """Whether this proves that a network with that cost is optimal."""
        return abs(cost - self.bound) <= self.tolerance


def bound(task: Subject, *, cheap: bool = False, reached: float = math.inf) -> Bound:
    """The tightest floor that applies to every network of this shape that keeps the cost's `min_success`.

    Args:
        task: Its wiring, fixed ops, data and cost count; the values of its trainable ops do not.
        cheap: Use only what takes milliseconds, and never CVXPY.
        reached: A cost that some network has. Once a floor meets it, no other is tried.

    >>> from qneuron import load_task
    >>> found = bound(load_task("universal_not"))
    >>> round(found.bound, 9), found.method
    (0.333333333, 'best channel')
    """
    task = stated_task(task)
    stakes = Stakes(task)
    if not all(isinstance(term, Distance | Expectation | Infidelity) for term in task.terms):
        return Bound(task.lower_bound, "trivial", (), stakes.tolerance(task.lower_bound))
    search = _Search(task, cheap)
    with cores.one_blas_thread:
        floor = search.floor(task.terms, reached - _GAIN)
        if search.skipped and not cheap:  # Tighter limits can lead to another relaxation, which may be the better.
            floor = _higher(floor, _Search(task, cheap=True).floor(task.terms))
    first_to_fail = {reason: method for method, reason in reversed(search.skipped.items())}
    skipped = tuple(f"{method}: {reason}" for reason, method in reversed(first_to_fail.items()))
    return Bound(float(floor.value), ", ".join(floor.methods) or "trivial", skipped, stakes.tolerance(floor.value))


class _Search:
    """Tries each method on all the terms together, and on groups of them, whose floors add up."""

    def __init__(self, task: Task, cheap: bool) -> None:
        self._task, self._cheap = task, cheap
        self.skipped: dict[str, str] = {}

    def floor(self, terms: Terms, enough: float = math.inf, peers: int = 1) -> Floor:
        """The best floor on some terms, which are one of `peers` groups. It stops at one that is `enough`."""
        best = Floor(trivial_bound(self._task, terms))
        terms = [term for term in terms if term.weight]
        too_many = peers > _FEW_GROUPS or peers * len(self._task.network.graph.actions) > _CHEAP_ACTIONS
        if not terms or best.value >= enough or (self._cheap and too_many):
            return best
        if len(by_time(terms)) == 1:
            effort = CHEAP if self._cheap else FULL if peers <= _FEW_GROUPS else SHARED
            best = self._together(Piece(self._task, terms, effort), best, enough)
        groups = next((groups for sort in (by_time, by_form, by_wires) if len(groups := sort(terms)) > 1), [])
        if best.value >= enough or not groups:
            return best
        values, methods = zip(*(self.floor(group, peers=peers * len(groups)) for group in groups), strict=True)
        return _higher(best, Floor(sum(values), tuple(dict.fromkeys(name for names in methods for name in names))))

    def _together(self, piece: Piece, best: Floor, enough: float) -> Floor:
        methods = _METHODS | {"PPT": relaxation} if piece.effort is FULL else _METHODS
        for name, method in methods.items():
            with piece.skipping(name):
                best = _higher(best, method(piece))
            if best.value >= enough:
                return best
        self.skipped = piece.skipped | self.skipped
        return best


def _higher(best: Floor, other: Floor | None) -> Floor:
    return other if other is not None and other.value > best.value + _GAIN else best
