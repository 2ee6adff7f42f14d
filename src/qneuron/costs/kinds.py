"""What training minimises: a weighted mean, over the samples, of one of four kinds of cost."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from qneuron import limits
from qneuron.costs.probes import DENSE_QUBITS, every_string, overlap_reading, read_from, string_readings
from qneuron.costs.terms import Distance, Expectation, Infidelity, Term
from qneuron.engine.readings import Reading
from qneuron.errors import QneuronError, at, counted
from qneuron.io.sets import StateSet
from qneuron.network.op import Dims, Wires, check_distinct, check_qubits
from qneuron.quantum.linalg import Array
from qneuron.quantum.measures import square_root
from qneuron.quantum.paulis import check_string
from qneuron.quantum.states import States
from qneuron.spec import Count, Name, NonNegative, Probability, Spec, member

_MOST_STRINGS = 100_000


class Scope(NamedTuple):
    """What a cost reads: some wires, after `stop` actions, in that many samples, against some targets."""

    wires: Sequence[str]
    dims: Dims
    stop: int | None
    samples: int
    given: States | None

    @property
    def targets(self) -> States:
        """The targets, for a cost that needs them."""
        if self.given is None:
            raise QneuronError("it needs targets, since the inputs do not fit the wires that it reads. Give some.")
        return self.given


class Cost(Spec, frozen=True, kw_only=True):
    """The keys that every kind of cost has.

    Where runs are dropped, each sample is scored on its own kept runs, unless they are `pooled`, and training keeps
    every sample's chance of success above `min_success`.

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

    needs_targets: ClassVar[bool] = True

    def _check(self) -> None:
        check_distinct(self.wires or ())
        if not isinstance(self.extra, list | tuple):
            raise QneuronError("extra must be a list of costs. In a task file, write [[cost.extra]].")
        extras = []
        for number, extra in enumerate(self.extra, 1):
            with at(f"extra {number}"):
                extras.append(member(Cost, "kind", extra))
                extras[-1].refuse_keys(("extra", "min_success", "pooled"), "belongs in [cost] itself")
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

    def terms(self, scope: Scope) -> list[Term]:
        """The terms that it adds up, leaving `extra` aside."""
        raise NotImplementedError


class PauliCost(Cost, frozen=True, tag_field="kind", tag="pauli"):
    """Σ (actual − desired expectation)² over all Pauli strings (Wan et al., Eqs. 10 and 11).

    `order` keeps the strings on at most that many qubits. `coefficients` names the strings to keep, each with its
    factor f (Eq. 8).
    """

    order: Count | None = None
    coefficients: Mapping[str, NonNegative] | None = None

    def terms(self, scope: Scope) -> list[Term]:
        wires, qubits = scope.wires, len(scope.wires)
        check_qubits(wires, scope.dims, "the pauli cost")
        order = min(self.order or qubits, qubits)
        if self.coefficients is None and order == qubits > DENSE_QUBITS:
            limits.require_memory(64 * scope.samples * 4**qubits, "the pauli cost", "Add order = 1.")
            readings, scales = [every_string(wires, scope.stop)], [np.ones(4**qubits)]
        else:
            factors = _by_string(self.coefficients or dict.fromkeys(_strings(qubits, order), 1.0), qubits)
            kept = [string for string, f in factors.items() if f and 0 < qubits - string.count("I") <= order]
            if not kept or self.coefficients == {}:
                raise QneuronError("coefficients leaves no Pauli string to compare. Give one a factor above zero.")
            pairs = list(string_readings(kept, wires, scope.stop))
            readings = [reading for reading, _ in pairs]
            scales = [np.array([factors[string] for string in members]) for _, members in pairs]
        desired = read_from(scope.targets, wires, readings)
        return [Distance(r, self.weight, f, d) for r, f, d in zip(readings, scales, desired, strict=True)]


class FidelityCost(Cost, frozen=True, tag_field="kind", tag="fidelity"):
    """1 − F. With `local`, F is the mean over the wires of the fidelity with the target's marginal."""

    local: bool = False

    logarithmic: ClassVar[bool] = False

    def terms(self, scope: Scope) -> list[Term]:
        targets = scope.targets
        parts: list[tuple[Sequence[str], States]] = [(scope.wires, targets)]
        if self.local:
            parts = [([wire], targets.marginal([place])) for place, wire in enumerate(scope.wires)]
        weight = self.weight / len(parts)
        return [
            Infidelity(overlap_reading(states, wires, scope.stop), weight, self.logarithmic)
            if states.pure
            else Infidelity(
                Reading(open=tuple(wires), stop=scope.stop), weight, self.logarithmic, square_root(states.rho)
            )
            for wires, states in parts
        ]


class LogLossCost(FidelityCost, frozen=True, tag="log_loss"):
    """−ln F, for classifiers. With `local`, the mean of that over the wires."""

    logarithmic: ClassVar[bool] = True


class ObservableCost(Cost, frozen=True, tag_field="kind", tag="observable"):
    """The expectation of `observable`: Pauli strings with their coefficients, or a list of those, one a sample."""

    observable: Mapping[str, float] | Sequence[Mapping[str, float]]

    needs_targets: ClassVar[bool] = False

    def for_rows(self, rows: Array) -> Self:
        if isinstance(self.observable, Mapping) or len(self.observable) == 1:
            return self
        return self.replace_unchecked(observable=tuple(self.observable[row] for row in rows))

    def tables(self, qubits: int) -> list[dict[str, float]]:
        """The observable of each sample, or the one for all."""
        given = [self.observable] if isinstance(self.observable, Mapping) else self.observable
        return [_by_string(table, qubits) for table in given]

    def terms(self, scope: Scope) -> list[Term]:
        check_qubits(scope.wires, scope.dims, "the observable cost")
        tables, identity = self.tables(len(scope.wires)), "I" * len(scope.wires)
        if len(tables) not in (1, scope.samples):
            raise QneuronError(
                f"{counted(len(tables), 'observable')} for {counted(scope.samples, 'input')}. "
                "Give one each, or one for all."
            )
        strings = list(dict.fromkeys(string for table in tables for string in table if string != identity))
        if not strings:
            raise QneuronError("the observable is a constant. Add a Pauli string, as in { ZZ = 1 }.")
        offset = np.array([table.get(identity, 0.0) for table in tables])
        terms: list[Term] = []
        for reading, members in string_readings(strings, scope.wires, scope.stop):
            coefficients = np.array([[table.get(string, 0.0) for string in members] for table in tables])
            terms.append(Expectation(reading, self.weight, 0 * offset if terms else offset, coefficients))
        return terms


def _by_string(table: Mapping[str, float], qubits: int) -> dict[str, float]:
    numbers: dict[str, float] = {}
    for string, number in table.items():
        string = check_string(string, qubits)
        numbers[string] = numbers.get(string, 0.0) + number
    return numbers


def _strings(qubits: int, order: int) -> Iterator[str]:
    count = sum(math.comb(qubits, size) * 3**size for size in range(1, order + 1))
    limits.require_at_most(count, _MOST_STRINGS, "Pauli strings", "Lower the order.")
    for size in range(1, order + 1):
        for support in itertools.combinations(range(qubits), size):
            for letters in itertools.product("XYZ", repeat=size):
                chosen = dict(zip(support, letters, strict=True))
                yield "".join(chosen.get(place, "I") for place in range(qubits))
