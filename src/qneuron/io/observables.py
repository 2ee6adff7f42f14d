"""Observables, as tables of Pauli strings or as Hermitian matrices."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted
from qneuron.io import foreign
from qneuron.io.arrays import Source, matrix_of
from qneuron.io.headers import amplitudes, pick_columns
from qneuron.io.pauli_sums import PauliSum, read_terms
from qneuron.io.tables import Table
from qneuron.quantum.checks import TYPED, check_finite
from qneuron.quantum.linalg import Array, dagger, read_only
from qneuron.quantum.paulis import check_string
from qneuron.spec import checked

Observable = dict[str, float] | Array
"""Pauli strings, a letter a wire, with their coefficients; or a Hermitian matrix."""

_STRING = re.compile(r"[IXYZixyz]+|(?:\s*[XYZixyz]\d{1,9})+")


def read_observable(value: object, dims: Sequence[int]) -> Observable:
    """The observable on wires `dims` in a table of Pauli strings, a matrix, a file or another library's operator."""
    found = read_observables(value, dims)
    if len(found) != 1:
        raise QneuronError(f"this holds {counted(len(found), 'observable')}. Give one.")
    return found[0]


def read_observables(value: object, dims: Sequence[int]) -> list[Observable]:
    """One observable, or each of a list, a stack or a folder of them."""
    if isinstance(value, str) and value == "number":
        limits.require_at_most(math.prod(dims), limits.MATRIX_DIM, "rows in an observable", "Name fewer wires.")
        return [read_only(np.diag(np.indices(dims).sum(0).ravel()).astype(complex))]
    if isinstance(value, Mapping) and not value.keys() & {"file", "array"}:
        table = checked("observable", value, Mapping[str, float])
        return [_pauli_table(PauliSum(list(table.items()), False), dims, None)]
    if isinstance(value, list | tuple) and any(isinstance(item, Mapping | os.PathLike) for item in value):
        return [read_observable(item, dims) for item in value]
    source = Source.of(value)
    return [each for found in source.each(lambda content: _observables(content, source, dims)) for each in found]


def _observables(content: Any, source: Source, dims: Sequence[int]) -> list[Observable]:
    if (terms := _pauli_sum(content, source)) is not None:
        return [_pauli_table(terms, dims, source.qubit_order)]
    stack, dim = np.array(matrix_of(content, source, dims), complex, ndmin=3, order="C"), math.prod(dims)
    if stack.shape[1:] != (dim, dim):
        raise QneuronError(f"the observable has shape {stack.shape[1:]}, and its wires need {(dim, dim)}.")
    check_finite(stack, "matrix")
    if (skew := np.abs(stack - dagger(stack)).max()) > TYPED * np.abs(stack).max():
        raise QneuronError(f"the observable differs from its adjoint by {skew:.3g}. Make it Hermitian.")
    return [read_only(matrix) for matrix in (stack + dagger(stack)) / 2]


def _pauli_sum(content: Any, source: Source) -> PauliSum | None:
    if isinstance(content, PauliSum):
        return content
    if foreign.library(type(content)) == "openfermion":
        return read_terms(
            "\n".join(f"{c} [{' '.join(f'{p}{q}' for q, p in term)}] +" for term, c in content.terms.items())
        )
    if type(content).__name__ in ("SparsePauliOp", "Pauli", "SparseObservable"):
        from qiskit.quantum_info import SparsePauliOp

        sparse = type(content).__name__ == "SparseObservable"
        return PauliSum((SparsePauliOp.from_sparse_observable if sparse else SparsePauliOp)(content).to_list(), True)
    if not isinstance(content, Table) or content.cells.ndim != 2:
        return None
    if len(content.cells) == 1 and content.names and all(map(_STRING.fullmatch, content.names)):
        return PauliSum(list(zip(content.names, content.parsed().cells[0].tolist(), strict=True)), None)
    if not content.is_text and not content.index:
        return None
    table = pick_columns(content, source.columns)
    columns = range(table.cells.shape[1] if table.is_text else 0)
    column = next((at for at in columns if all(map(_STRING.fullmatch, table.texts([at])))), None)
    strings = table.index if column is None else table.texts([column])
    if not strings or not all(map(_STRING.fullmatch, strings)):
        return None
    numbers = amplitudes(table if column is None else table.without([column]), None, source.parts, False).cells
    if numbers.shape[1] != 1:
        raise QneuronError("its Pauli strings need one column of coefficients. Pick the two with columns = [...].")
    return PauliSum(list(zip(strings, numbers[:, 0].tolist(), strict=True)), None)


def _pauli_table(given: PauliSum, dims: Sequence[int], order: str | None) -> dict[str, float]:
    if set(dims) - {2}:
        raise QneuronError("Pauli strings are defined for qubits only. Give the observable as a matrix.")
    little = given.little if order is None else order == "little"
    sums: dict[str, complex] = {}
    for term, coefficient in given.terms:
        string = _spelt_out(term, len(dims))
        string = string[::-1] if little and term.isalpha() else string
        sums[string] = sums.get(string, 0) + coefficient
    lettered = any(term.isalpha() for term, _ in given.terms)
    if little is None and lettered and any(sums.get(string[::-1], 0) != number for string, number in sums.items()):
        raise QneuronError(
            'it does not say which end of a Pauli string is the first wire. Add qubit_order = "little" if Qiskit wrote '
            'it, or qubit_order = "big" if the first letter is.'
        )
    numbers = np.array([*sums.values(), 0])
    check_finite(numbers, "term")
    if np.abs(numbers.imag).max() > 1e-6 * np.abs(numbers).max():
        raise QneuronError("a coefficient is complex, so the observable is not Hermitian. Make them all real.")
    return {string: float(number.real) for string, number in sums.items()}


def _spelt_out(term: str, qubits: int) -> str:
    """A term with a letter for every qubit."""
    if term.strip() and not (_STRING.fullmatch(term) and not term.isalpha()):
        return check_string(term, qubits)
    letters = ["I"] * qubits
    for letter, digits in re.findall(r"([A-Z])(\d+)", term.upper()):
        if int(digits) >= qubits or letters[int(digits)] != "I":
            raise QneuronError(f"the term [{term:.60}] does not fit qubits 0 to {qubits - 1}, each named once.")
        letters[int(digits)] = letter
    return "".join(letters)
