"""Circuits in TensorCircuit-NG, on JAX."""

import jax.numpy as jnp
import tensorcircuit as tc

from benchmarks.peers.costs import generator

backend = tc.set_backend("jax")
tc.set_dtype("complex128")


def tune(workload):
    if workload == "W6":  # The path search that its manual recommends. It does not pay on the others.
        tc.set_contractor("omeco")


def unitary(alphas, qubits):
    return backend.expm(1j * generator(alphas, qubits))


def ket(state, gates):
    return _apply(tc.Circuit(len(state).bit_length() - 1, inputs=state), gates).state()


def rho(state, gates):
    return _mixed(state, gates).state()


def expectation(state, gates, operator, wires):
    return _read(_mixed(state, gates), operator, wires)


def lazy_expectation(state, ancillas, gates, operator, wires):
    """The same for a ket and some fresh qubits, kept as a tensor network so that no whole state is formed."""
    qubits = len(state).bit_length() - 1
    start = tc.quantum.QuVector.from_tensor(state.reshape([2] * qubits)).tensor_product(tc.Circuit(ancillas).quvector())
    return _read(_apply(tc.DMCircuit(qubits + ancillas, mps_inputs=start), gates), operator, wires)


def _mixed(state, gates):
    return _apply(tc.DMCircuit(len(state).bit_length() - 1, dminputs=state), gates)


def _read(circuit, operator, wires):
    gate = tc.gates.Gate(jnp.reshape(operator, [2] * 2 * len(wires)))
    return circuit.expectation([gate, list(wires)], reuse=False).real


def _apply(circuit, gates):
    for matrix, wires in gates:
        if matrix is None:
            circuit.phasedamping(*wires, gamma=1.0)
        else:
            circuit.any(*wires, unitary=matrix)
    return circuit
