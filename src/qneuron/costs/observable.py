"""The cost that is the expectation of an observable."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import numpy as np

from qneuron.costs.cost import Cost, Scope
from qneuron.costs.probes import by_string, string_readings
from qneuron.costs.terms import Expectation, Term
from qneuron.errors import QneuronError, counted
from qneuron.network.op import check_qubits
from qneuron.quantum.linalg import Array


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
        return [by_string(table, qubits) for table in given]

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
