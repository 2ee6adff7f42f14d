"""Other libraries' states, operators and circuits, as arrays in their library's own qubit order."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted
from qneuron.io import circuits
from qneuron.io.numbers import as_array
from qneuron.io.tables import Table
from qneuron.quantum.checks import check_choi
from qneuron.quantum.linalg import Array

_LIBRARIES = ("qiskit", "qutip", "stim", "openfermion")


def library(kind: type) -> str | None:
    """The library of a class, if it is one of those known here. None of them is imported to find out."""
    packages = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    return next((name for name in _LIBRARIES if name in packages), None)


def content(value: Any) -> Any:
    """A known library's object as it is, and anything else as a `Table`."""
    return value if library(type(value)) else table(value)


def table(value: Any) -> Table:
    """Nested lists or an array as a `Table`. A pandas DataFrame or Series keeps its labels."""
    cells = as_array(value)
    if not hasattr(value, "iloc"):
        return Table(cells)
    names = [str(name).lower() for name in getattr(value, "columns", ())]
    return Table(cells.reshape(len(cells), -1), names, list(map(str, value.index)))


def is_channel(item: Any) -> bool:
    """Whether this is a channel of Qiskit's, of Aer's or of QuTiP's."""
    kinds = {base.__name__ for base in type(item).__mro__}
    return "QuantumChannel" in kinds or hasattr(item, "to_quantumchannel") or getattr(item, "issuper", None) is True


def state_array(item: Any, dims: Sequence[int]) -> Array:
    """A ket or a density matrix of wires `dims`. A circuit stands for the state that it prepares from |0...0⟩."""
    _require_known(item)
    with _converting(item, "a state"):
        array = (_qutip_state if library(type(item)) == "qutip" else _qiskit_state)(item, tuple(dims))
    dim = math.prod(dims)
    if array.shape not in ((dim,), (dim, 1), (dim, dim)):
        raise QneuronError(f"it has shape {array.shape}. Give a ket of {dim:,} amplitudes, or its density matrix.")
    return array if array.shape == (dim, dim) else array.ravel()


def matrix_array(item: Any, repair: bool) -> tuple[Array, Sequence[int]]:
    """The matrix of a gate, circuit or operator, or a channel's Kraus operators, and its systems' dimensions."""
    _require_known(item)
    with _converting(item, "a matrix"):
        return (_qutip_matrix if library(type(item)) == "qutip" else _qiskit_matrix)(item, repair)


def _require_known(item: object) -> None:
    if library(type(item)) in (None, "openfermion"):
        raise QneuronError("this is a sum of Pauli strings, which serves only as an observable.")


@contextmanager
def _converting(item: object, what: str) -> Iterator[None]:
    try:
        yield
    except QneuronError:
        raise
    except Exception as error:  # Each library has errors of its own.
        cause = str(error).strip("'\".")
        raise QneuronError(f"this {type(item).__name__} cannot be made {what}: {cause:.200}.") from None


def _check_dims(found: Sequence[int], dims: tuple[int, ...]) -> None:
    """One undivided system may stand for several wires."""
    if tuple(found) != dims and list(found) != [math.prod(dims)]:
        raise QneuronError(f"it has dimensions {tuple(found)!r:.80}, and the wires have {dims!r:.80}. Match them.")


def _qutip_state(item: Any, dims: tuple[int, ...]) -> Array:
    if not (item.isket or item.isbra or item.isoper):
        raise QneuronError(f"a Qobj of type {item.type!r} is not a state. Give a ket or a density matrix.")
    item = item.dag() if item.isbra else item
    _check_dims(item.dims[0], dims)
    limits.require_array(item.shape)
    return item.full()


def _qutip_matrix(item: Any, repair: bool) -> tuple[Array, Sequence[int]]:
    limits.require_array(item.shape)
    if not item.issuper:
        return item.full(), item.dims[0]
    from qutip import to_choi  # type: ignore[import-untyped]

    return check_choi(to_choi(item).full(), repair), item.dims[0][0]


def _qiskit_state(item: Any, dims: tuple[int, ...]) -> Array:
    if library(type(item)) == "stim":
        item = circuits.from_stim(item)
    from qiskit.quantum_info import DensityMatrix, StabilizerState, Statevector

    if isinstance(item, Statevector | DensityMatrix):
        _check_dims(item.dims(), dims)
        return item.data
    circuit = circuits.as_circuit(item.clifford.to_circuit() if isinstance(item, StabilizerState) else item)
    if circuit.metadata.get(circuits.OPEN_ENDED) and set(dims) == {2}:
        circuit = circuits.widened(circuit, len(dims))
    if circuit.num_qubits != len(dims) and 2**circuit.num_qubits != math.prod(dims):
        raise QneuronError(f"the circuit has {counted(circuit.num_qubits, 'qubit')}, for {counted(len(dims), 'wire')}.")
    _check_dims([2] * circuit.num_qubits, dims)
    return circuits.prepared_state(circuit)


def _qiskit_matrix(item: Any, repair: bool) -> tuple[Array, Sequence[int]]:
    if library(type(item)) == "stim":
        item = circuits.from_stim(item)
    from qiskit.circuit import Instruction, QuantumCircuit
    from qiskit.quantum_info import Choi, Kraus, Operator

    advice = "Split it into narrower ops."
    limits.require_at_most(2 ** (item.num_qubits or 0), limits.MATRIX_DIM, "rows in one op's matrix", advice)
    if isinstance(item, QuantumCircuit | Instruction):
        return circuits.unitary(circuits.as_circuit(item)), [2] * item.num_qubits
    if not is_channel(item):
        return Operator(item).data, Operator(item).input_dims()
    if (isinstance(item, Kraus) and isinstance(item.data, list)) or item.dim[0] != item.dim[1]:
        return np.array(Kraus(item).data), item.input_dims()
    limits.require_array([item.dim[0]] * 4)
    return check_choi(Choi(item).data, repair), item.input_dims()
