"""The state or the unitary of a Qiskit or Stim circuit, with qubit 0 least significant."""

from typing import Any

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, require
from qneuron.quantum.linalg import Array

OPEN_ENDED = "qneuron_open_ended"
"""In a circuit's metadata: its file declares no register, so it may have idle qubits after the last that it names."""
MOST_BITS = 4096

_IDLE = ("barrier", "delay")
_FUSED_GATES = 100  # From this many gates on, fusing them into two-qubit blocks saves time.
_NOT_ONE = "so it is not one gate or state. Remove that part; a dephase or postselect op measures."


def as_circuit(item: Any) -> Any:
    """A circuit or an instruction as a circuit whose parameters all have values."""
    from qiskit.circuit import Instruction, QuantumCircuit

    if isinstance(item, Instruction):
        circuit = QuantumCircuit(item.num_qubits, item.num_clbits)
        circuit.append(item, circuit.qubits, circuit.clbits)
    elif not isinstance(circuit := item, QuantumCircuit):
        raise QneuronError(f"this {type(item).__name__} is not a state. Give a Statevector, DensityMatrix or circuit.")
    if circuit.parameters:
        raise QneuronError(f"the circuit's parameter {circuit.parameters[0]} has no value. Assign one.")
    return circuit


def from_stim(circuit: Any) -> Any:
    """A noiseless Stim circuit as Qiskit's, without its final measurements."""
    import stim

    qasm2 = require("qiskit.qasm2", "qiskit")
    circuit = circuit if isinstance(circuit, stim.Circuit) else circuit.to_circuit()
    limits.require_at_most(circuit.num_qubits, MOST_BITS, "qubits", "Use fewer.")
    limits.require_at_most(_stim_gates(circuit, 0), limits.OPS, "gates", "Split the circuit.")
    steps = list(circuit.flattened())
    remarks = ("TICK", "DETECTOR", "OBSERVABLE_INCLUDE", "QUBIT_COORDS", "SHIFT_COORDS")
    while steps and (steps[-1].name in remarks or stim.gate_data(steps[-1].name).produces_measurements):
        steps.pop()
    gates = stim.Circuit(f"I {circuit.num_qubits - 1}" if circuit.num_qubits else "")
    for step in steps:
        kind = stim.gate_data(step.name)
        if kind.is_noisy_gate and not kind.produces_measurements:
            raise QneuronError(f"the circuit has the noise {step.name}. Remove it, and use a noise op.")
        gates.append(step)
    text = gates.to_qasm(open_qasm_version=2, skip_dets_and_obs=True)
    converted = qasm2.loads(text, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
    converted.metadata[OPEN_ENDED] = True
    return converted


def widened(circuit: Any, qubits: int) -> Any:
    """A circuit with idle qubits added, up to this many."""
    from qiskit.circuit import Qubit

    circuit.add_bits([Qubit() for _ in range(qubits - circuit.num_qubits)])
    return circuit


def unitary(circuit: Any) -> Array:
    """The matrix of a circuit of gates."""
    from qiskit.quantum_info import Operator

    if any(step.clbits or step.is_control_flow() for step in circuit.data):
        raise QneuronError(f"the circuit measures, branches or loops, {_NOT_ONE}")
    return Operator.from_circuit(circuit).data


def prepared_state(circuit: Any) -> Array:
    """The ket or density matrix that a circuit makes from |0...0⟩, just before its final measurements."""
    from qiskit.quantum_info import DensityMatrix, Statevector

    count, layout = circuit.num_qubits, circuit.layout
    standard = all(step.is_standard_gate() for step in circuit.data)
    gates = circuit if standard else _before_measurements(circuit)
    standard = standard or all(step.is_standard_gate() for step in gates.data)
    axes = 1 if standard or _stays_pure(gates, set(gates.qubits)) else 2
    needed = 64 * 2 ** (axes * count)
    limits.require_memory(needed, f"the state of this circuit of {count} qubits", "Use fewer qubits.")
    if standard and len(gates) >= _FUSED_GATES:
        state = _fused_ket(gates)
    else:
        state = (Statevector if axes == 1 else DensityMatrix)(gates).data
    if layout is None:
        return state
    # Transpiling may move qubits and leave swaps out. A qubit's axis counts from the end.
    positions = layout.final_index_layout(filter_ancillas=False)
    order = [count * axis + count - 1 - position for axis in range(axes) for position in reversed(positions)]
    return state.reshape([2] * count * axes).transpose(order).reshape(state.shape)


def _before_measurements(circuit: Any) -> Any:
    """A circuit's gates and resets. No measured qubit may be used again, and no result may be read."""
    gates, measured = circuit.copy_empty_like(), set[Any]()
    for step in circuit.data:
        if step.name == "measure":
            measured.update(step.qubits)
        elif step.name not in _IDLE:
            if step.clbits or step.is_control_flow() or measured.intersection(step.qubits):
                raise QneuronError(f"the circuit measures before its end, branches or loops, {_NOT_ONE}")
            gates.append(step, copy=False)
    return gates


def _fused_ket(circuit: Any) -> Array:
    from qiskit.transpiler.passes import ConsolidateBlocks

    fused = ConsolidateBlocks(force_consolidate=True)(circuit)
    count = fused.num_qubits
    axis_of = {qubit: count - 1 - index for index, qubit in enumerate(fused.qubits)}
    ket, order = np.zeros([2] * count, complex), list(range(count))
    ket.flat[0] = np.exp(1j * float(fused.global_phase))
    for step in fused.data:  # `order` says which qubit each axis is now, so that a gate needs only one copy of the ket.
        own = [axis_of[qubit] for qubit in reversed(step.qubits)]
        moved = own + [axis for axis in order if axis not in own]
        block = ket.transpose([order.index(axis) for axis in moved]).reshape(1 << len(own), -1)
        ket, order = (step.matrix @ block).reshape(ket.shape), moved
    return ket.transpose(np.argsort(order)).ravel()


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


def _stim_gates(circuit: Any, depth: int) -> int:
    limits.require_nesting(depth)
    return sum(
        step.repeat_count * max(_stim_gates(step.body_copy(), depth + 1), 1)
        if step.name == "REPEAT"
        else max(len(step.targets_copy()), 1)
        for step in circuit
    )
