"""A cost that no network of a task's shape can beat."""

import math
from functools import cached_property

import msgspec

from qneuron.bounds.channel import channel
from qneuron.bounds.piece import ROUNDING, Piece, Proof
from qneuron.bounds.relaxation import relaxation
from qneuron.bounds.sizes import CHEAP, FULL, SHARED
from qneuron.bounds.spectra import best_output, bottleneck, spectrum
from qneuron.bounds.stakes import Stakes
from qneuron.bounds.terms import Terms, by_form, by_time, by_wires
from qneuron.bounds.wiring import Sources
from qneuron.engine import cores
from qneuron.tasks.subjects import Subject, stated_task

_METHODS = {"best output": best_output, "bottleneck": bottleneck, "input spectrum": spectrum, "best channel": channel}
_GAIN = 1e-8  # The fraction by which a method must raise a bound's height above the trivial one, to be named.
_FEW_GROUPS = 4  # More are left out of a cheap bound, and each get smaller limits in a full one.
_CHEAP_ACTIONS = 1000  # Counted once for each group.


class Bound(msgspec.Struct, frozen=True):
    """A lower bound on the cost, and how it was proved. `skipped` says which methods could not be tried, and why.

    The bound is −∞, by the method "none", for a cost that declares no least value and that no method applies to.
    """

    bound: float
    method: str
    skipped: tuple[str, ...] = ()
    tolerance: float = 0.0
    """How far above it a cost may lie and be called optimal. It follows the scale of the task."""

    def is_met_by(self, cost: float) -> bool:
        """Whether this proves that a network with that cost is optimal."""
        return abs(cost - self.bound) <= self.tolerance


def bound(task: Subject | Stakes, *, cheap: bool = False, reached: float = math.inf) -> Bound:
    """The highest lower bound that holds for every network of this shape that meets the cost's constraints.

    Args:
        task: Its wiring, fixed ops, data and cost count; the values of its trainable ops do not. A simplified model
            stands for the task that it came from.
        cheap: Use only what takes milliseconds.
        reached: A cost that some network has. Once a bound meets it, no other is tried.

    >>> found = bound("universal_not")
    >>> round(found.bound, 9), found.method
    (0.333333333, 'best channel')
    """
    stakes = task if isinstance(task, Stakes) else Stakes(stated_task(task))
    task = stakes.task
    search = _Search(stakes, cheap, reached)
    with cores.one_blas_thread:
        proof = search.prove(task.terms)
        if search.skipped and not cheap and not search.is_enough(proof):
            # Smaller limits can lead to another relaxation, which may be the better.
            proof = search.higher(task.terms, proof, _Search(stakes, True, reached).prove(task.terms))
    first_to_fail = {reason: method for method, reason in reversed(search.skipped.items())}
    skipped = tuple(f"{method}: {reason}" for reason, method in reversed(first_to_fail.items()))
    method = ", ".join(proof.methods) or ("trivial" if proof.value > -math.inf else "none")
    return Bound(float(proof.value), method, skipped, stakes.tolerance(proof.value))


class _Search:
    """Tries each method on all the terms together, and on groups of them, whose bounds add up."""

    def __init__(self, stakes: Stakes, cheap: bool, reached: float) -> None:
        self._stakes, self._task, self._cheap, self._reached = stakes, stakes.task, cheap, reached
        self.skipped: dict[str, str] = {}

    def prove(self, terms: Terms, peers: int = 1) -> Proof:
        """The best bound on some terms, which are one of `peers` groups."""
        task = self._task
        best = Proof(task.lower_bound if peers == 1 else task.lower_bound_of(terms))
        terms = [term for term in terms if term.weight]
        too_many = peers > _FEW_GROUPS or peers * len(task.graph.actions) > _CHEAP_ACTIONS
        if not terms or (self._cheap and too_many) or (peers == 1 and self.is_enough(best)):
            return best
        if not any(action.name for action in task.graph.actions):
            self.skipped["every method"] = "nothing is trainable. Bound the task that this network is meant to solve."
            return best
        if not (task.reduction.additive or task.require_cost().pooled):
            self.skipped["every method"] = "the cost is not a mean over the samples."
            return best
        if not all(term.convex for term in terms):
            self.skipped["every method"] = "the cost is not declared to be convex in the output state."
        elif len(by_time(terms)) == 1:
            best = self._together(terms, best, peers)
        groups = next((groups for sort in (by_time, by_form, by_wires) if len(groups := sort(terms)) > 1), [])
        if not groups or (peers == 1 and self.is_enough(best)):
            return best
        proofs = [self.prove(group, peers * len(groups)) for group in groups]
        methods = dict.fromkeys(name for proof in proofs for name in proof.methods)
        return self.higher(terms, best, Proof(sum(proof.value for proof in proofs), tuple(methods)))

    def is_enough(self, proof: Proof) -> bool:
        """Whether a bound on the whole cost meets the cost that was reached."""
        gap = self._reached - proof.value
        return gap < 1e-5 * self._task.scale and gap <= self._stakes.tolerance(proof.value)

    def higher(self, terms: Terms, best: Proof, other: Proof) -> Proof:
        """The better of two bounds on some terms. The first wins a tie."""
        scale = sum(term.scale for term in terms)
        height = min(other.value - self._task.lower_bound_of(terms), scale)
        return other if other.value > best.value + _GAIN * abs(height) + ROUNDING * scale else best

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self._task)

    def _together(self, terms: Terms, best: Proof, peers: int) -> Proof:
        limits = CHEAP if self._cheap else FULL if peers <= _FEW_GROUPS else SHARED
        piece = Piece(self._task, self._sources, terms, limits)
        for name, method in (_METHODS | {"PPT": relaxation} if limits is FULL else _METHODS).items():
            with piece.skipping(name):
                if (proof := method(piece)) is not None:
                    best = self.higher(terms, best, proof._replace(value=proof.value * piece.unit))
            if peers == 1 and self.is_enough(best):
                return best
        self.skipped = piece.skipped | self.skipped
        return best
