"""Circuits and other libraries' objects come in with Qiskit's qubit 0, or QuTiP's first factor, as the first wire."""

from pathlib import Path

import numpy as np
import pytest
import qutip
from qiskit import QuantumCircuit, qasm2, qasm3, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import CXGate
from qiskit.quantum_info import DensityMatrix, Kraus, Operator, Pauli, StabilizerState, Statevector, SuperOp
from qiskit_aer.noise import amplitude_damping_error
from scipy import sparse

import qneuron as qn
from qneuron.io.arrays import read_matrix, read_states

HALF = 0.5**0.5
X, H = np.array([[0, 1], [1, 0]]), HALF * np.array([[1, 1], [1, -1]])
CX = np.eye(4)[[0, 1, 3, 2]]
UNITARY = CX @ np.kron(np.eye(2), np.diag([1, 1j]) @ H)
KET = HALF * np.array([1, 1j, 0, 0])
RHO = np.outer(KET, KET.conj())


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def circuit():
    circuit = QuantumCircuit(2)
    circuit.h(1)
    circuit.s(1)
    circuit.barrier()
    circuit.cx(0, 1)
    return circuit


def test_states_alone_and_in_lists(circuit):
    ket = qutip.tensor(qutip.basis(2, 0), qutip.Qobj([HALF, 1j * HALF]))
    kinds = [
        circuit,
        Statevector(circuit),
        DensityMatrix(circuit),
        StabilizerState(circuit),
        ket,
        ket.dag(),
        ket.proj(),
    ]
    for state in kinds:
        assert np.allclose(read_states(state, [2, 2]).rho, [RHO])
    assert np.allclose(read_states([*kinds, KET], [2, 2]).rho, [RHO] * 8)
    assert np.allclose(read_states([Statevector(circuit), ket], [2, 2]).kets, [KET, KET])


def test_a_given_order_is_not_applied_twice(circuit):
    state = Statevector(circuit)
    for value in (state, state.data):
        assert np.allclose(read_states({"array": value, "qubit_order": "little"}, [2, 2]).kets, [KET])
        assert np.allclose(read_states({"array": value, "qubit_order": "big"}, [2, 2]).kets, [state.data])


def test_wires_of_different_sizes():
    for state in (Statevector.from_int(1 + 2 * 1, (2, 3)), qutip.basis([2, 3], [1, 1])):
        assert np.array_equal(read_states(state, [2, 3]).kets, np.eye(6)[[4]])
        with pytest.raises(qn.QneuronError, match=r"dimensions \(2, 3\), and the wires have \(3, 2\)"):
            read_states(state, [3, 2])


def test_gates_and_operators(circuit):
    for gate in (circuit, Operator(circuit), qutip.Qobj(UNITARY, [[2, 2], [2, 2]]), sparse.csr_array(UNITARY)):
        assert np.allclose(qn.Gate(["a", "b"], matrix=gate).matrix, UNITARY)
    assert np.allclose(read_matrix(CXGate()), CX)
    assert np.allclose(read_matrix(Pauli("IX")), np.kron(X, np.eye(2)))
    assert np.allclose(qn.Switch(["c"], ["q"], [qutip.qeye(2), Pauli("X")]).matrix, [np.eye(2), X])


def test_channels():
    damping = [np.diag([1, 0.8]), np.diag([0.6], 1)]
    on_first = [np.kron(kraus, np.eye(2)) for kraus in damping]
    as_qutip = [qutip.Qobj(kraus, [[2, 2], [2, 2]]) for kraus in on_first]
    as_qiskit = Kraus(damping).expand(Kraus(np.eye(2)))
    as_aer = amplitude_damping_error(0.36).expand(amplitude_damping_error(0))
    for channel in (as_qiskit, SuperOp(as_qiskit), as_aer, as_qutip, qutip.kraus_to_super(as_qutip)):
        model = qn.Model(qn.Network(["a", "b"], ["a", "b"], [qn.Noise(["a", "b"], kraus=channel)]))
        assert model.run("11").probabilities[0] == pytest.approx([0, 0.36, 0, 0.64])


def test_objects_serve_wherever_states_are_taken_and_are_saved_as_numbers(circuit):
    network = qn.Network(["a", "b"], ["a", "b"], [qn.Gate(["a", "b"], matrix=circuit)])
    data = qn.Data([Statevector.from_label("00"), qutip.basis([2, 2], [1, 0])], {"matrix": Operator(circuit)})
    qn.Model(qn.Task(network, data, qn.FidelityCost())).save("m.qnn")
    model = qn.load_model("m.qnn")
    assert model.evaluate().fidelity == pytest.approx(1)
    assert model.evaluate(Statevector.from_label("00"), circuit).fidelity == pytest.approx(1)
    assert np.allclose(model.run(qutip.basis([2, 2], [0, 0])).rho, [RHO])
    assert np.allclose(qn.Model(qn.Network([], ["a", "b"], [qn.Prepare(["a", "b"], circuit)])).run().rho, [RHO])


def test_swaps_that_transpiling_leaves_out_are_kept():
    circuit = QuantumCircuit(3)
    circuit.x(0)
    circuit.h(1)
    circuit.swap(0, 1)
    circuit.swap(1, 2)
    transpiled = transpile(circuit, basis_gates=["u", "cx"], optimization_level=2)
    assert "cx" not in transpiled.count_ops()
    assert np.allclose(read_states(transpiled, [2] * 3).kets, [np.kron(H[0], [0, 1, 0, 0])])
    assert np.allclose(read_matrix(transpiled), read_matrix(circuit))


def test_a_reset_of_an_entangled_qubit_leaves_a_mixed_state():
    circuit = QuantumCircuit(2)
    circuit.initialize([HALF, 0, 0, HALF])
    assert read_states(circuit, [2, 2]).pure
    circuit.reset(1)
    for given in (circuit, circuit.to_instruction()):
        assert np.allclose(read_states(given, [2, 2]).rho, [np.diag([0.5, 0, 0.5, 0])])


def test_what_is_not_one_state_or_gate_is_refused(circuit):
    open_angle = QuantumCircuit(2)
    open_angle.rx(Parameter("t"), 0)
    cases = {
        "measures before its end": circuit.measure_all(inplace=False).compose(circuit),
        "parameter t": open_angle,
        "not a state": Operator(circuit),
    }
    for message, value in (cases | {"item 2: the circuit has 3 qubits": [circuit, QuantumCircuit(3)]}).items():
        with pytest.raises(qn.QneuronError, match=message):
            read_states(value, [2, 2])


@pytest.mark.parametrize("dumps", [qasm2.dumps, qasm3.dumps])
def test_a_qasm_file_is_a_gate_or_a_state(circuit, dumps):
    Path("C.QASM").write_text(dumps(circuit), "utf-8-sig", newline="\r\n")
    assert np.allclose(qn.Gate(["a", "b"], matrix={"file": "C.QASM"}).matrix, UNITARY)
    assert np.allclose(read_states({"file": "C.QASM"}, [2, 2]).kets, [KET])


def test_a_folder_of_circuits_is_read_in_natural_order():
    Path("states").mkdir()
    Path("states/notes.txt").write_text("not a circuit")
    for number in (10, 2, 1):
        head = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[1];' if number % 2 else 'include "stdgates.inc"; qubit[1] q;'
        Path(f"states/psi{number}.qasm").write_text(f"{head} ry({number}) q[0];")
    expected = [[np.cos(number / 2), np.sin(number / 2)] for number in (1, 2, 10)]
    assert np.allclose(read_states(Path("states"), [2]).kets, expected)
    with pytest.raises(qn.QneuronError, match=r"states/psi1\.qasm: the circuit has 1 qubit"):
        read_states(Path("states"), [2, 2])


@pytest.mark.parametrize("text", ["OPENQASM 2.0;\nqreg q[1];\nnope q[0];", "OPENQASM 3.0;\nqubit q;\nU(0, 0 q;"])
def test_bad_qasm_is_refused_with_its_line(text, capsys):
    Path("bad.qasm").write_text(text)
    with pytest.raises(qn.QneuronError, match=r"bad\.qasm: this is not OpenQASM.*line 3"):
        read_matrix({"file": "bad.qasm"})
    assert not capsys.readouterr().err
