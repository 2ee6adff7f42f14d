"""The costs that compare an output with its target: by Pauli expectations, and by fidelity."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from qneuron import limits
from qneuron.costs.cost import Cost, Scope
from qneuron.costs.probes import DENSE_QUBITS, by_string, every_string, overlap_reading, read_from, string_readings
from qneuron.costs.terms import Distance, Infidelity, Term
from qneuron.engine.readings import Reading
from qneuron.errors import QneuronError
from qneuron.network.op import check_qubits
from qneuron.quantum.measures import square_root
from qneuron.quantum.states import States
from qneuron.spec import Count, NonNegative

_MOST_STRINGS = 100_000


class PauliCost(Cost, frozen=True, tag_field="kind", tag="pauli"):
    """Σ (actual − desired expectation)² over all Pauli strings (Wan et al., Eqs. 10 and 11).

    `order` keeps the strings on at most that many qubits. `coefficients` names the strings to keep, each with its
    factor f (Eq. 8).
    """

    order: Count | None = None
    coefficients: Mapping[str, NonNegative] | None = None

    def haar_degree(self, copies: int, parameters: Mapping[str, Any]) -> int:
        # Over all strings the target enters squared only as its purity, which is constant.
        return 2 * copies if self.order or self.coefficients or self.wires else copies + 1

    def terms(self, scope: Scope) -> list[Term]:
        wires, qubits = scope.wires, len(scope.wires)
        check_qubits(wires, scope.dims, "the pauli cost")
        order = min(self.order or qubits, qubits)
        if self.coefficients is None and order == qubits > DENSE_QUBITS:
            limits.require_memory(64 * scope.samples * 4**qubits, "the pauli cost", "Add order = 1.")
            readings, scales = [every_string(wires, scope.stop)], [np.ones(4**qubits)]
        else:
            factors = by_string(self.coefficients or dict.fromkeys(_strings(qubits, order), 1.0), qubits)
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

    def is_infidelity(self, wires: int) -> bool:
        return not self.logarithmic and (not self.local or wires == 1)

    def terms(self, scope: Scope) -> list[Term]:
        targets = scope.targets
        parts: list[tuple[Sequence[str], States]] = [(scope.wires, targets)]
        if self.local:
            parts = [([wire], targets.marginal([index])) for index, wire in enumerate(scope.wires)]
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


def _strings(qubits: int, order: int) -> Iterator[str]:
    count = sum(math.comb(qubits, size) * 3**size for size in range(1, order + 1))
    limits.require_at_most(count, _MOST_STRINGS, "Pauli strings", "Lower the order.")
    for size in range(1, order + 1):
        for support in itertools.combinations(range(qubits), size):
            for letters in itertools.product("XYZ", repeat=size):
                chosen = dict(zip(support, letters, strict=True))
                yield "".join(chosen.get(index, "I") for index in range(qubits))
