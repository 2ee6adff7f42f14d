"""Circuits in PennyLane, on its JAX interface."""

import jax
import pennylane as qml

# PennyLane 0.45 asks for this, which the JAX that TensorCircuit-NG is measured on no longer has.
jax.core.is_concrete = lambda array: not isinstance(array, jax.core.Tracer)


def tune(workload):
    """There is nothing to set."""


def unitary(alphas, qubits):
    return qml.SpecialUnitary.compute_matrix(alphas, qubits)


def ket(state, gates):
    return _run("default.qubit", qml.StatePrep, state, gates, qml.state)


def rho(state, gates):
    return _run("default.mixed", qml.QubitDensityMatrix, state, gates, qml.state)


def expectation(state, gates, operator, wires):
    reduced = _run("default.mixed", qml.QubitDensityMatrix, state, gates, lambda: qml.density_matrix(wires))
    return (reduced * operator.T).sum().real


def _run(device, prepare, state, gates, measure):
    every = range(len(state).bit_length() - 1)

    @qml.qnode(qml.device(device, wires=every), interface="jax", diff_method="backprop")
    def circuit():
        prepare(state, wires=every)
        for matrix, wires in gates:
            if matrix is None:
                qml.PhaseFlip(0.5, wires=wires)
            else:
                qml.QubitUnitary(matrix, wires=wires)
        return measure()

    return circuit()
