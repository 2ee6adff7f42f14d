"""Running exported circuits in other libraries: exactly, by summing Qiskit's branches, and by shots on Aer."""

import numpy as np
import oracle
import pennylane as qml
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus, Operator, partial_trace
from qiskit_aer import AerSimulator

RESET = Kraus([oracle.unit(2, 0, 0), oracle.unit(2, 0, 1)])


def is_kept(bits, layout):
    return all("".join(str(bits[bit]) for bit in rule["bits"]) in rule["outcomes"] for rule in layout["keep"])


def exactly(circuit, layout, ket):
    """The output state and the success of a Qiskit circuit, from one density matrix for each value of its bits."""
    count = circuit.num_qubits
    start = DensityMatrix(np.kron(ket, np.eye(2**count // len(ket))[0])).reverse_qargs()
    ends, _ = _through(circuit, {(0,) * circuit.num_clbits: start}, range(count), range(circuit.num_clbits))
    rho = DensityMatrix(sum(rho.data for bits, rho in ends if is_kept(bits, layout)))
    outputs = layout["outputs"]
    rho = partial_trace(rho, sorted(set(range(count)) - set(outputs))).reverse_qargs().data
    axes = np.argsort(np.argsort(outputs))
    rho = rho.reshape([2] * 2 * len(axes)).transpose(*axes, *axes + len(axes)).reshape(rho.shape)
    return rho / np.trace(rho), np.trace(rho).real


def _through(circuit, branches, qubits, bits):
    """The branches that reach the end of a circuit, and those that break out of it."""
    places = dict(zip(circuit.qubits + circuit.clbits, [*qubits, *bits], strict=True))
    branches, broken = _merged(dict(branches).items()), []
    for item in circuit.data:
        op, on, to = item.operation, [places[qubit] for qubit in item.qubits], [places[bit] for bit in item.clbits]
        if op.name == "break_loop":
            return [], broken + branches
        if op.name == "measure":
            branches = _merged(
                ((*old[: to[0]], value, *old[to[0] + 1 :]), rho.evolve(oracle.unit(2, value, value), on))
                for old, rho in branches
                for value in (0, 1)
            )
        elif op.name == "if_else":
            chosen, others = _split(branches, op.condition, places)
            chosen, left = _through(op.blocks[0], chosen, on, to)
            branches, broken = _merged(chosen + others), broken + left
        elif op.name == "while_loop":
            branches, done = _split(branches, op.condition, places)
            while branches:
                branches, left = _split(_through(op.blocks[0], branches, on, to)[0], op.condition, places)
                done += left
            branches = _merged(done)
        elif op.name == "for_loop":
            done = []
            for _ in op.params[0]:
                branches, left = _through(op.blocks[0], branches, on, to)
                done += left
            branches = _merged(branches + done)
        else:
            action = RESET if op.name == "reset" else Kraus(op.params) if op.name == "kraus" else Operator(op)
            branches = [(old, rho.evolve(action, on)) for old, rho in branches]
    return branches, broken


def _split(branches, condition, places):
    target, value = condition
    bits = [places[target]] if target in places else [places[bit] for bit in target]
    holds = [sum(old[bit] << place for place, bit in enumerate(bits)) == value for old, _ in branches]
    return ([branch for branch, held in zip(branches, holds, strict=True) if held == want] for want in (True, False))


def _merged(branches):
    sums = {}
    for bits, rho in branches:
        sums[bits] = sums.get(bits, 0) + rho.data
    return [(bits, DensityMatrix(rho)) for bits, rho in sums.items() if np.trace(rho).real > 1e-13]


def on_aer(circuit, layout, ket, shots):
    """How often each outcome came out in the kept runs, for a Qiskit circuit that measures its outputs."""
    whole = QuantumCircuit(*circuit.qregs, *circuit.cregs)
    if layout["inputs"]:
        whole.initialize(ket, layout["inputs"][::-1])
    whole.compose(circuit, inplace=True)
    simulator = AerSimulator(method="statevector", seed_simulator=1, max_parallel_threads=1)
    counts = np.zeros(2 ** len(layout["outputs"]))
    for key, count in simulator.run(whole, shots=shots).result().get_counts().items():
        bits = key.replace(" ", "")[::-1]
        counts[int("".join(bits[bit] for bit in layout["readout"]), 2)] += count * is_kept(bits, layout)
    return counts


def on_pennylane(function, ket, device):
    """The density matrix that a PennyLane device gives for a function's outputs."""

    @qml.qnode(qml.device(device))
    def circuit():
        if function.inputs:
            qml.StatePrep(ket, function.inputs)
        function()
        return qml.density_matrix(function.outputs)

    return circuit()
