"""Unitaries and states as gates, rebuilt here with dense matrices."""

import itertools

import numpy as np
import oracle
import pytest
from qiskit.quantum_info import Operator
from random_tasks import kets
from scipy.linalg import expm
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.circuits import synthesis
from qneuron.circuits.gate import StandardGate
from qneuron.circuits.multiplexor import Multiplexor
from qneuron.circuits.synthesis import prepare, synthesise


def rebuilt(gates, count):
    wires = list(map(str, range(count)))
    dense, product = oracle.Dense(qn.Network(wires, wires, []), np.eye(2**count)), np.eye(2**count)
    for gate in gates:
        if gate.name == "u3":
            theta, phi, lam = gate.angles
            matrix = oracle.rotation("z", phi) @ oracle.rotation("y", theta) @ oracle.rotation("z", lam)
        else:
            matrix = oracle.rotation(gate.name[1], *gate.angles) if gate.angles else qn.Gate(["q"], gate.name).unitary
        product = dense.embed(matrix, list(map(str, gate.qubits))) @ product
    return product


def distance(first, second):
    overlap = np.vdot(first, second)
    return np.abs(first * overlap / abs(overlap) - second).max()


def cnots_of(matrix, fresh=0):
    """The CNOTs for a unitary whose last qubits are fresh, once its gates have proved right."""
    count = len(matrix).bit_length() - 1
    gates = synthesise(Multiplexor(matrix[None], (), tuple(range(count))), range(count - fresh, count))
    assert distance(rebuilt(gates, count)[:, :: 2**fresh], matrix[:, :: 2**fresh]) < 1e-10
    return sum(gate.name == "cx" for gate in gates)


@pytest.mark.parametrize(
    ("qubits", "fresh", "cnots"),
    [(1, 0, 0), (2, 0, 3), (2, 1, 2), (2, 2, 1), (3, 0, 19), (3, 1, 14), (3, 3, 3), (4, 0, 95)],
)
def test_a_random_unitary_takes_the_known_count_of_cnots(qubits, fresh, cnots):
    assert cnots_of(unitary_group.rvs(2**qubits, random_state=qubits), fresh) == cnots


@pytest.mark.parametrize(("name", "cnots"), [("ci", 0), ("cx", 1), ("ch", 1), ("cs", 2), ("iswap", 2), ("swap", 3)])
def test_a_two_qubit_gate_takes_the_fewest_cnots_in_any_local_basis(name, cnots):
    before, after = (np.kron(*unitary_group.rvs(2, 2, random_state=seed)) for seed in (1, 2))
    assert cnots_of(after @ qn.Gate(["a", "b"], name).unitary @ before) == cnots


@pytest.mark.parametrize("nudge", [0, 1e-13, 1e-10, 1e-7])
def test_unitaries_at_and_near_permutations_are_rebuilt(nudge):
    rng = np.random.default_rng(3)
    orders = [*itertools.permutations(range(4)), range(8), *(rng.permutation(8) for _ in range(3))]
    for number, order in enumerate(orders):
        generator = kets(rng, len(order), len(order))
        matrix = np.eye(len(order))[list(order)] @ expm(1j * nudge * (generator + generator.conj().T))
        assert cnots_of(matrix, number % 3 == 1) <= (3 if len(order) == 4 else 22)


def test_idle_qubits_and_controls_cost_nothing_extra():
    gate = unitary_group.rvs(4, random_state=1)
    assert cnots_of(np.eye(16)) == 0
    assert cnots_of(np.kron(gate, np.eye(2))) == 3
    assert cnots_of(oracle.controlled([np.eye(4), gate])) == 9


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_states_are_prepared(count):
    ghz = (np.eye(2**count)[0] + np.eye(2**count)[-1]) / 2**0.5
    for ket in (ghz, kets(np.random.default_rng(count), 1, 2**count)[0], np.eye(2**count)[-1]):
        assert distance(rebuilt(prepare(ket, tuple(range(count))), count)[:, 0], ket) < 1e-12


@pytest.mark.parametrize("qubits", [2, 5])
def test_gates_that_miss_their_matrix_are_never_given(qubits, monkeypatch):
    right = synthesis._gates
    monkeypatch.setattr(synthesis, "_gates", lambda *given: [*right(*given), StandardGate("rz", (0,), (1e-7,))])
    wires = list("abcde")[:qubits]
    network = qn.Network(wires, wires, [qn.Unitary(wires, unitary_group.rvs(2**qubits, random_state=0), name="u")])
    with pytest.raises(qn.QneuronError, match=r"op 1 \(unitary 'u'\): its gates do not rebuild"):
        qn.to_qasm(network)


def test_a_unitary_too_wide_for_gates_is_refused_with_the_way_out():
    wires = list("abcdefghi")
    network = qn.Network(wires, wires, [qn.Gate(wires, matrix=np.roll(np.eye(512), 1, 0))])
    with pytest.raises(qn.QneuronError, match=r"op 1 \(gate\): 262,144 entries .* --matrices"):
        qn.to_qasm(network)
    assert dict(qn.to_qiskit(network, matrices=True).count_ops()) == {"unitary": 1}


def test_a_wide_filter_takes_the_cnots_of_its_adjoint():
    rows, wires = unitary_group.rvs(16, random_state=1)[:2], list("abcd")
    network = qn.Network(wires, ["a"], [qn.Filter(wires, ["a"], kraus=rows)])
    adjoint = qn.Network(["a"], wires, [qn.Channel(["a"], wires, kraus=rows.conj().T)])
    assert qn.to_circuit(network).counts.cnots <= qn.to_circuit(adjoint).counts.cnots + 2 < 50
    circuit = qn.to_qiskit(network).remove_final_measurements(inplace=False)
    assert abs(np.vdot(Operator(circuit.reverse_bits()).data[::8], rows)) == pytest.approx(2)
