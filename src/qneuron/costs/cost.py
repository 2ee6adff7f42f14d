"""The base class of costs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from qneuron.costs.terms import Rows, Score, Term, of_rows
from qneuron.engine.readings import Reading
from qneuron.errors import QneuronError, at, listed, printable
from qneuron.formulas import Formula
from qneuron.io.sets import StateSet
from qneuron.network.op import Dims, Wires, check_distinct
from qneuron.network.parameters import Parametrized
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States
from qneuron.spec import Name, NonNegative, Probability, member


class Scope(NamedTuple):
    """What a cost reads: some wires, at the time `stop`, in that many samples, against some targets."""

    wires: Sequence[str]
    dims: Dims
    stop: int | None
    samples: int
    given: States | None
    parameters: Mapping[str, Any] = {}
    """The task's parameters: each a number, or an array with a value for each sample."""

    @property
    def targets(self) -> States:
        """The targets, for a cost that needs them."""
        if self.given is None:
            raise QneuronError("it needs targets, since the inputs do not fit the wires that it reads. Give some.")
        return self.given


class Cost(Parametrized, frozen=True, kw_only=True):
    """What every kind of cost has in common. A new kind gives `score`, and declares what is known of it.

    Under post-selection each sample is scored on its own accepted runs, unless they are `pooled`, and training keeps
    every sample's success probability above `min_success`. Every sample must also meet each condition in `subject_to`,
    such as "fidelity >= 0.9", in which `expect(H)` names an entry of `observables`. The cost is the mean `over` the
    samples, or that of the "worst" one.

    Each cost in `extra` is added `weight` times. It reads `wires`, just `after` the first op of that name, against
    its own `targets`; by default the outputs, at the end, against the data's targets.
    """

    extra: Sequence["Cost"] = ()
    min_success: Probability = 0.001
    pooled: bool = False
    weight: NonNegative = 1.0
    wires: Wires | None = None
    after: Name | None = None
    targets: StateSet = None
    over: Literal["mean", "worst"] = "mean"
    subject_to: Sequence[str] = ()
    observables: Any = None

    needs_targets: ClassVar[bool] = True
    linear: ClassVar[bool] = False
    """Whether `score` is linear in the state."""
    convex: ClassVar[bool] = False
    """Whether `score` is a convex function of the state. Only then can it be bounded."""
    lower_bound: ClassVar[float] = -math.inf
    """A value that `score` never goes below."""

    def _check(self) -> None:
        check_distinct(self.wires or ())
        if self.pooled and self.over == "worst":
            raise QneuronError('pooled is a mean over the samples, so it cannot go with over = "worst". Remove one.')
        if not isinstance(self.observables, Mapping | None):
            raise QneuronError("observables must be a table of names, such as { H = { ZZ = 1 } }.")
        if not isinstance(self.extra, list | tuple):
            raise QneuronError("extra must be a list of costs. In a task file, write [[cost.extra]].")
        extras = []
        for number, extra in enumerate(self.extra, 1):
            with at(f"extra {number}"):
                extras.append(member(Cost, "kind", extra).resolved())
                extras[-1].refuse_keys(("extra", "min_success", "pooled", "over"), "belongs in [cost] itself")
        self._set("extra", tuple(extras))

    @property
    def kind(self) -> str:
        """Its name in a task file, such as "pauli"."""
        return str(self.__struct_config__.tag)

    def refuse_keys(self, keys: Sequence[str], reason: str) -> None:
        """Refuse any of these keys that was given."""
        for key in self.to_table().keys() & keys:
            raise QneuronError(f"the key {key!r} {reason}. Move it.")

    def for_rows(self, rows: Array) -> Self:
        """The cost for some of the samples, if it has a value for each."""
        return self

    @property
    def least_success(self) -> float:
        """The success probability that every sample must have. With none set, the rarest runs are rounding error."""
        return min(max(self.min_success, 0 if self.pooled else 1e-12), 1 - 1e-9)

    def no_feasible_start(self) -> str:
        """What to say when no start of training has met the constraints."""
        conditions = [printable(text) for cost in (self, *self.extra) for text in cost.subject_to]
        if conditions:
            return (
                f"no start met {listed(conditions)} for every input, with a success probability of at least "
                f"min_success = {self.min_success:g}. Loosen them, or try more restarts: they may be impossible."
            )
        return (
            f"no start kept every input's success probability above min_success = {self.min_success:g}. "
            "Lower it in [cost], or accept other outcomes: this post-selection may be impossible."
        )

    def is_infidelity(self, wires: int) -> bool:
        """Whether, on that many wires, it is 1 − F for their joint fidelity F, leaving `extra` aside."""
        return False

    @property
    def maximized(self) -> str | None:
        """The formula that the whole cost is minus, if there is one."""
        return None

    @property
    def adds_terms(self) -> bool:
        """Whether it adds anything to the cost, and not constraints alone."""
        return self.weight > 0

    def formula(self, parameters: Mapping[str, Any]) -> Formula | None:
        """The cost of one sample as a formula, if it is written as one."""
        return None

    def settled(self, scope: Scope) -> Self:
        """The cost with any files that it names read, so that it needs them no more."""
        return self

    def haar_degree(self, copies: int, parameters: Mapping[str, Any]) -> int:
        """A bound on its degree in the input state, if it is a polynomial and the targets hold that many copies."""
        return copies + 1

    def score(self, rho: Array, targets: Array | None) -> tuple[Array, Array]:
        """The cost of each density matrix (sample, d, d), and the Hermitian matrices G with d cost = Tr(G dρ).

        `targets` are density matrices too, one for each sample or one for all, if the cost `needs_targets`.
        """
        raise NotImplementedError

    def terms(self, scope: Scope) -> list[Term]:
        """The terms that it adds up, leaving `extra` aside. By default, `score` of the whole density matrix."""
        targets = scope.targets.rho if self.needs_targets else None
        return [StateTerm(Reading(open=tuple(scope.wires), stop=scope.stop), self.weight, self, targets)]


class StateTerm(Term, frozen=True, eq=False):
    """A cost's own `score`, of the density matrix of the wires that it reads."""

    cost: Cost
    targets: Array | None

    @property
    def linear(self) -> bool:
        return self.cost.linear

    @property
    def convex(self) -> bool:
        return self.cost.convex or self.cost.linear

    def lower_bound(self, rows: Rows = slice(None)) -> float:
        return self.weight * self.cost.lower_bound if self.weight else 0.0

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        if values.ndim > 2:
            stacked, gradients, _ = zip(*(self.score(each, rows) for each in values), strict=True)
            return Score(np.array(stacked), np.array(gradients))
        rho = values.reshape(len(values), *[math.isqrt(values.shape[1])] * 2)
        costs, gradient = self.cost.score(rho, None if self.targets is None else of_rows(self.targets, rows))
        gradient = np.broadcast_to(np.conj(gradient), rho.shape).reshape(values.shape)
        return Score(self.weight * np.real(costs), self.weight * gradient)
