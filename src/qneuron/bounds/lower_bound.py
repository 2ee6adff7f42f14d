"""A cost that no network of a task's shape can beat."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import msgspec

from qneuron.bounds.certificate import save_certificates
from qneuron.bounds.channel import channel
from qneuron.bounds.piece import ROUNDING, Piece, Proof
from qneuron.bounds.sizes import CHEAP, FULL, SHARED, SizeLimits
from qneuron.bounds.spectra import best_output, bottleneck, spectrum
from qneuron.bounds.stakes import Stakes
from qneuron.bounds.terms import Terms, by_form, by_time, by_wires, least_of
from qneuron.bounds.wiring import Sources
from qneuron.costs.reductions import Reduction
from qneuron.engine import cores
from qneuron.errors import QneuronError
from qneuron.files import PathLike, check_writable
from qneuron.spec import checked
from qneuron.tasks.subjects import Subject, stated_task

_METHODS = {"best output": best_output, "bottleneck": bottleneck, "input spectrum": spectrum, "best channel": channel}
_GAIN = 1e-8  # The fraction by which a method must raise a bound's height above the trivial one, to be named.
_MOST_EFFORT = 1000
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


def bound(
    task: Subject | Stakes,
    *,
    cheap: bool = False,
    reached: float = math.inf,
    effort: float = 1.0,
    certificate: PathLike | None = None,
) -> Bound:
    """The highest lower bound that holds for every network of this shape that meets the cost's constraints.

    Args:
        task: Its wiring, fixed ops, data and cost count; the values of its trainable ops do not. A simplified model
            stands for the task that it came from.
        cheap: Use only what takes milliseconds, and no semidefinite program.
        reached: A cost that some network has. Once a bound meets it, no other is tried.
        effort: Scales the work of semidefinite programs. From 2 on, symmetric extensions are tried too.
        certificate: An .npz file in which to save the proof.

    >>> found = bound("universal_not")
    >>> round(found.bound, 9), found.method
    (0.333333333, 'best channel')
    """
    if not 0 < checked("effort", effort, float) <= _MOST_EFFORT:
        raise QneuronError(f"effort must be above 0 and at most {_MOST_EFFORT:,}, not {effort:g}.")
    if certificate is not None:
        check_writable(certificate)
    stakes = task if isinstance(task, Stakes) else Stakes(stated_task(task))
    task = stakes.task
    limits = (CHEAP if cheap else FULL._replace(effort=effort))._replace(certify=certificate is not None)
    search = _Search(stakes, limits, reached)
    with cores.one_blas_thread:
        proof = search.prove(task.terms)
        # Smaller limits can lead to another relaxation, or to one that is solved more precisely.
        for smaller in (FULL, CHEAP):
            if smaller.effort < limits.effort and search.skipped and not search.suffices(proof.value):
                again = _Search(stakes, smaller._replace(certify=limits.certify), reached)
                proof = search.higher(task.terms, proof, again.prove(task.terms))
    first_to_fail = {reason: method for method, reason in reversed(search.skipped.items())}
    skipped = tuple(f"{method}: {reason}" for reason, method in reversed(first_to_fail.items()))
    method = ", ".join(proof.methods) or ("trivial" if proof.value > -math.inf else "none")
    if certificate is not None:
        if proof.certificates is None or proof.value == -math.inf:
            raise QneuronError(f"the bound {proof.value:.6g} ({method}) rests on no program, so it has no certificate.")
        save_certificates(certificate, proof.value, proof.certificates())
    return Bound(float(proof.value), method, skipped, stakes.tolerance(proof.value))


class _Search:
    """Tries each method on all the terms together, and on groups of them, whose bounds add up."""

    def __init__(self, stakes: Stakes, limits: SizeLimits, reached: float) -> None:
        self._stakes, self._task, self._limits, self._reached = stakes, stakes.task, limits, reached
        self.skipped: dict[str, str] = {}

    def prove(self, terms: Terms, peers: int = 1) -> Proof:
        """The best bound on some terms, which are one of `peers` groups."""
        task = self._task
        # The worst cases of several groups do not add up, but their means do, and the sum is below the worst case.
        reduction = Reduction() if task.reduction.worst and peers > 1 else task.reduction
        best = Proof(least_of(terms, reduction, task.samples.sample_weights) if peers > 1 else task.lower_bound)
        terms = [term for term in terms if term.weight]
        too_many = peers > _FEW_GROUPS or peers * len(task.graph.actions) > _CHEAP_ACTIONS
        if not terms or (not self._limits.effort and too_many) or (peers == 1 and self.suffices(best.value)):
            return best
        if not any(action.name for action in task.graph.actions):
            self.skipped["every method"] = "nothing is trainable. Bound the task that this network is meant to solve."
            return best
        groups = next((groups for sort in (by_time, by_form, by_wires) if len(groups := sort(terms)) > 1), [])
        if all(term.convex for term in terms) or all(term.rejected_cost is not None for term in terms):
            if len(by_time(terms)) == 1:
                best = self._together(terms, reduction, best, peers)
        elif not groups:
            self.skipped["every method"] = "the cost is not known to be convex in the output state."
        if not groups or (peers == 1 and self.suffices(best.value)):
            return best
        proofs = [self.prove(group, peers * len(groups)) for group in groups]
        methods = tuple(dict.fromkeys(name for proof in proofs for name in proof.methods))
        parts = [proof.certificates for proof in proofs if proof.certificates is not None]
        joined = (lambda: [each for part in parts for each in part()]) if len(parts) == len(proofs) else None
        return self.higher(terms, best, Proof(sum(proof.value for proof in proofs), methods, joined))

    def suffices(self, value: float) -> bool:
        """Whether a bound on the whole cost meets the cost that was reached."""
        gap = self._reached - value
        return gap < 1e-5 * self._task.scale and gap <= self._stakes.tolerance(value)

    def higher(self, terms: Terms, best: Proof, other: Proof) -> Proof:
        """The better of two bounds on some terms. The first wins a tie, unless it lacks a wanted certificate."""
        if other.value == -math.inf:
            return best
        scale = sum(term.scale for term in terms)
        height = min(abs(other.value - self._task.lower_bound_of(terms)), scale)
        gain = _GAIN * height + ROUNDING * scale
        if self._limits.certify and best.certificates is None and other.certificates is not None:
            gain *= -100
        return other if other.value > best.value + gain else best

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self._task)

    def _together(self, terms: Terms, reduction: Reduction, best: Proof, peers: int) -> Proof:
        def suffices(value: float) -> bool:
            return peers == 1 and self.suffices(value)

        piece = Piece(self._sources, terms, reduction, self._limits if peers <= _FEW_GROUPS else SHARED, suffices)
        methods: dict[str, Callable[[Piece], Proof | None]] = (
            dict(_METHODS) if all(term.convex for term in terms) else {}
        )
        if piece.limits.effort:
            methods |= _programs()
        for name, method in methods.items():
            with piece.skipping(name):
                if (proof := method(piece)) is not None:
                    best = self.higher(terms, best, proof.scaled(piece.unit))
            if suffices(best.value) and (best.certificates is not None or not self._limits.certify):
                return best
        self.skipped = piece.skipped | self.skipped
        return best


def _programs() -> dict[str, Callable[[Piece], Proof | None]]:
    """The methods that are semidefinite programs. They import SciPy, which a cheap bound does without."""
    from qneuron.bounds.semidefinite.goal import best_proof
    from qneuron.bounds.semidefinite.npa import npa
    from qneuron.bounds.semidefinite.relaxation import relaxation

    return {"NPA": partial(best_proof, method=npa), "semidefinite program": partial(best_proof, method=relaxation)}
