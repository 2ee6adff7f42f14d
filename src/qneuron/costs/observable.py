"""The cost that is the expectation of an observable."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from qneuron.costs.cost import Cost, Scope
from qneuron.costs.probes import string_readings
from qneuron.costs.terms import Expectation, Term
from qneuron.engine.readings import Probe, Reading
from qneuron.errors import QneuronError, at, counted
from qneuron.io.observables import Observable, read_observables
from qneuron.quantum.linalg import Array


class ObservableCost(Cost, frozen=True, tag_field="kind", tag="observable"):
    """The expectation Tr(Hρ) of `observable`, or of a list of them, one a sample.

    H is a table of Pauli strings such as `{"ZZ": 1.0}`, a Hermitian matrix, Qiskit's `SparsePauliOp`, OpenFermion's
    `QubitOperator`, or `{"file": path}` for a file of any of these.
    """

    observable: Any

    needs_targets: ClassVar[bool] = False

    def settled(self, scope: Scope) -> Self:
        found = self._observables(scope)
        stored = found[0] if len(found) == 1 else found if isinstance(found[0], dict) else np.array(found)
        return super().settled(scope).replace_unchecked(observable=stored)

    def for_rows(self, rows: Array) -> Self:
        if isinstance(self.observable, np.ndarray):
            return self.replace_unchecked(observable=self.observable[rows]) if self.observable.ndim == 3 else self
        if isinstance(self.observable, Sequence) and len(self.observable) > 1:
            return self.replace_unchecked(observable=[self.observable[row] for row in rows])
        return self

    def terms(self, scope: Scope) -> list[Term]:
        found = self._observables(scope)
        tables = [each for each in found if isinstance(each, Mapping)]
        terms = self._pauli_terms(tables, scope) if tables else self._matrix_terms(np.array(found), scope)
        if not terms:
            raise QneuronError("the observable is a constant. Add a Pauli string, as in { ZZ = 1 }.")
        return terms

    def _observables(self, scope: Scope) -> list[Observable]:
        with at("observable"):
            found = read_observables(self.observable, [scope.dims[wire] for wire in scope.wires])
        if len(found) not in (1, scope.samples):
            raise QneuronError(
                f"{counted(len(found), 'observable')} for {counted(scope.samples, 'input')}. "
                "Give one each, or one for all."
            )
        if len(set(map(type, found))) > 1:
            raise QneuronError("some observables are Pauli strings, and others matrices. Give them all in one way.")
        return found

    def _pauli_terms(self, tables: Sequence[Mapping[str, float]], scope: Scope) -> list[Term]:
        identity = "I" * len(scope.wires)
        strings = list(dict.fromkeys(string for table in tables for string in table if string != identity))
        offset = np.array([table.get(identity, 0.0) for table in tables])
        terms: list[Term] = []
        for reading, members in string_readings(strings, scope.wires, scope.stop) if strings else ():
            coefficients = np.array([[table.get(string, 0.0) for string in members] for table in tables])
            terms.append(Expectation(reading, self.weight, 0 * offset if terms else offset, coefficients))
        return terms

    def _matrix_terms(self, matrices: Array, scope: Scope) -> list[Term]:
        """Each H is read as offset + c · P, where the eigenvalues of P span [−1, 1] as a Pauli string's do."""
        distinct, which = np.unique(matrices, axis=0, return_inverse=True)
        lowest, highest = np.linalg.eigvalsh(distinct)[:, [0, -1]].T
        centres, radii = (highest + lowest) / 2, (highest - lowest) / 2
        if not radii.any():
            return []
        centred = distinct - centres[:, None, None] * np.eye(distinct.shape[1])
        probe = Probe(tuple(scope.wires), centred / np.where(radii > 0, radii, 1)[:, None, None])
        return [Expectation(Reading((probe,), stop=scope.stop), self.weight, centres[which], np.diag(radii)[which])]
