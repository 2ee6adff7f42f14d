"""Qiskit's and QuTiP's states, operators and circuits, as arrays in their library's own qubit order."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.io.numbers import as_array
from qneuron.io.tables import Table
from qneuron.quantum.linalg import Array, projectors

_IDLE = ("barrier", "delay")
_NARROWER = "Split it into narrower ops."


def library(kind: type) -> str | None:
    """The library of a class, if that is "qiskit" or "qutip". Neither is imported to find out."""
    packages = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    return next((name for name in ("qiskit", "qutip") if name in packages), None)


def state_array(item: Any, dims: Sequence[int]) -> Array:
    """A ket or a density matrix of wires `dims`. A circuit stands for the state that it prepares from |0...0⟩."""
    with _converting(item, "a state"):
        array = _STATES[library(type(item))](item, tuple(dims))
    side = math.prod(dims)
    if array.shape not in ((side,), (side, 1), (1, side), (side, side)):
        raise QneuronError(f"it has shape {array.shape}. Give a ket of {side:,} amplitudes, or its density matrix.")
    return array if array.shape == (side, side) else array.ravel()


def stacked(states: Sequence[Array]) -> Array:
    """Kets if all the states are, and otherwise density matrices."""
    axes = max(state.ndim for state in states)
    limits.require_array((len(states), len(states[0]) ** axes))
    return np.array([state if state.ndim == axes else projectors(state) for state in states], complex)


def matrix_array(item: Any) -> Array:
    """The matrix of a gate, circuit or operator, or the stack of a channel's Kraus operators."""
    with _converting(item, "a matrix"):
        return _MATRICES[library(type(item))](item)


@contextmanager
def _converting(item: object, what: str) -> Iterator[None]:
    try:
        yield
    except QneuronError:
        raise
    except Exception as error:  # Each library has errors of its own.
        cause = str(error).strip("'\".")
        raise QneuronError(f"this {type(item).__name__} cannot be made {what}: {cause:.200}.") from None


def _plain(item: Any, _dims: Sequence[int] = ()) -> Array:
    return Table(as_array(item)).parsed().cells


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


def _qutip_matrix(item: Any) -> Array:
    limits.require_array(item.shape)
    if item.issuper:
        from qutip import to_kraus  # type: ignore[import-untyped]

        return np.array([kraus.full() for kraus in to_kraus(item)])
    return item.full()


def _qiskit_state(item: Any, dims: tuple[int, ...]) -> Array:
    from qiskit.quantum_info import DensityMatrix, StabilizerState, Statevector

    if isinstance(item, Statevector | DensityMatrix):
        _check_dims(item.dims(), dims)
        return item.data
    circuit = _circuit(item.clifford.to_circuit() if isinstance(item, StabilizerState) else item)
    _check_dims([2] * circuit.num_qubits, dims)
    axes = 1 if _stays_pure(circuit, set(circuit.qubits)) else 2
    limits.require_array([2**circuit.num_qubits] * axes)
    state = (Statevector if axes == 1 else DensityMatrix)(circuit).data
    if circuit.layout is None:
        return state
    # Transpiling may move qubits and leave swaps out. A qubit's axis counts from the end.
    count, places = circuit.num_qubits, circuit.layout.final_index_layout(filter_ancillas=False)
    order = [count * side + count - 1 - place for side in range(axes) for place in reversed(places)]
    return state.reshape([2] * count * axes).transpose(order).reshape(state.shape)


def _qiskit_matrix(item: Any) -> Array:
    from qiskit.circuit import Instruction, QuantumCircuit
    from qiskit.quantum_info import Kraus, Operator
    from qiskit.quantum_info.operators.channel.quantum_channel import QuantumChannel

    limits.require_at_most(2 ** (item.num_qubits or 0), limits.MATRIX_DIM, "rows in one op's matrix", _NARROWER)
    if isinstance(item, QuantumCircuit | Instruction):
        return Operator.from_circuit(_circuit(item)).data
    if isinstance(item, QuantumChannel) or hasattr(item, "to_quantumchannel"):
        return np.array(Kraus(item).data)
    return Operator(item).data


def _circuit(item: Any) -> Any:
    """A circuit or an instruction as a circuit that has one outcome."""
    from qiskit.circuit import Instruction, QuantumCircuit

    if isinstance(item, Instruction):
        circuit = QuantumCircuit(item.num_qubits, item.num_clbits)
        circuit.append(item, circuit.qubits, circuit.clbits)
    elif not isinstance(circuit := item, QuantumCircuit):
        raise QneuronError(f"this {type(item).__name__} is not a state. Give a Statevector, DensityMatrix or circuit.")
    if circuit.parameters:
        raise QneuronError(f"the circuit's parameter {circuit.parameters[0]} has no value. Assign one.")
    if any(step.clbits or step.is_control_flow() for step in circuit.data):
        raise QneuronError(
            "the circuit measures, branches or loops, so it is not one gate or state. "
            "Remove that part; a dephase or postselect op measures."
        )
    return circuit


def _stays_pure(circuit: Any, fresh: set[Any]) -> bool:
    """Whether there is no noise, and no reset but of `fresh` qubits. A Statevector would draw its outcome at random."""
    from qiskit.circuit import Gate

    for step in circuit.data:
        if step.name in ("reset", "initialize"):
            if not fresh.issuperset(step.qubits):
                return False
        elif not (step.name in _IDLE or isinstance(step.operation, Gate)):
            inner = getattr(step.operation, "definition", None)
            if inner is None or not _stays_pure(
                inner, {own for own, outer in zip(inner.qubits, step.qubits, strict=True) if outer in fresh}
            ):
                return False
        if step.name not in (*_IDLE, "reset"):
            fresh.difference_update(step.qubits)
    return True


_STATES = {None: _plain, "qiskit": _qiskit_state, "qutip": _qutip_state}
_MATRICES = {None: _plain, "qiskit": _qiskit_matrix, "qutip": _qutip_matrix}
