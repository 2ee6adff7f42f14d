"""The Clifford circuit in a trained matrix: codes, distillation and whole Clifford gates."""

from functools import reduce

import numpy as np
import pytest
import stim
from qiskit.quantum_info import random_clifford
from qiskit.synthesis import synth_clifford_greedy
from scipy.linalg import block_diag
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.quantum.linalg import complete, polar
from qneuron.quantum.stabilizers import stabilizers
from qneuron.simplifying import clifford_synthesis

FIVE = ["XZZXI", "IXZZX", "XIXZZ", "ZXIXZ"]
QUICK = {"seed": 1, "effort": 0.02}


def encoder(generators):
    """Stim's, with the logical qubits first, and in double precision."""
    strings = [*map(stim.PauliString, generators)]
    matrix = stim.Tableau.from_stabilizers(strings, allow_underconstrained=True).to_unitary_matrix(endian="big")
    matrix = polar(np.round(matrix / np.abs(matrix).max() * 2**0.5).astype(complex))
    return matrix.reshape(len(matrix), 2 ** len(generators), -1).swapaxes(1, 2).reshape(matrix.shape)


def disguised(unitary, rng):
    """A one-qubit code's encoder as training leaves it: in random bases, and with its syndromes in any order."""
    qubits, syndromes = len(unitary).bit_length() - 1, len(unitary) // 2
    order = [0, *rng.permutation(range(1, syndromes))]
    columns = np.array([[syndrome, syndromes + syndrome] for syndrome in order]).ravel()
    mixed = unitary[:, columns] @ block_diag(*unitary_group.rvs(2, syndromes, random_state=rng))
    mixed = mixed.reshape(-1, syndromes, 2).swapaxes(1, 2).reshape(unitary.shape)
    return reduce(np.kron, unitary_group.rvs(2, qubits, random_state=rng)) @ mixed


def test_the_five_qubit_code_is_twelve_cnots_and_a_table_of_paulis():
    wires, p = list("qabcd"), 0.05
    encode = qn.Unitary(wires, disguised(encoder(FIVE), np.random.default_rng(1)), name="encode")
    ops = [encode, qn.Noise(wires, "depolarize", p), encode.replace(inverse=True), qn.Dephase(wires[1:])]
    network = qn.Network(["q"], ["q"], [*ops, qn.Switch(wires[1:], ["q"])])
    fit = qn.train(qn.Task(network, qn.Data("axis"), qn.FidelityCost()), seed=1, restarts=1)
    circuit = qn.simplify(fit, **QUICK)
    assert circuit.report.counts.clifford and qn.to_circuit(circuit).counts.cnots == 12
    # The errors that it corrects, by weight: 1, 15, 0, 60, 135 and 45 of them.
    corrected = np.array([1, 15, 0, 60, 135, 45]) @ [(p / 4) ** w * (1 - 3 * p / 4) ** (5 - w) for w in range(6)]
    assert circuit.evaluate().cost == pytest.approx(2 / 3 * (1 - corrected), abs=1e-12)


@pytest.mark.parametrize("both_accept", [False, True], ids=["one outcome", "equal outcomes"])
def test_five_pair_distillation_is_six_cnots_a_side(both_accept):
    alice, bob = ([f"{party}{number}" for number in range(5)] for party in "ab")
    matrix = disguised(encoder(FIVE), np.random.default_rng(2)).conj().T
    ops = [qn.Prepare(pair, {"werner": 0.7}) for pair in zip(alice, bob, strict=True)]
    ops += [qn.Unitary(alice, matrix), qn.Unitary(bob, matrix.conj())]
    ops += [qn.Postselect(pair, ["00", "11"][: 1 + both_accept]) for pair in zip(alice[1:], bob[1:], strict=True)]
    task = qn.Task(qn.Network([], ["a0", "b0"], ops), qn.Data(targets=["phi+"]), qn.FidelityCost())
    report = qn.simplify(task, **QUICK).report
    assert report.counts.clifford and report.counts.cnots == 12
    # Jansen et al.'s optimum among bilocal Clifford circuits.
    expected = 0.919130434782609, 0.184 if both_accept else 0.184 / 16
    assert (report.scores.fidelity, report.scores.success) == pytest.approx(expected, abs=1e-12)


def test_a_given_code_gets_a_syndrome_measurement_for_its_trained_decoder():
    wires = list("qab")
    ops = [qn.Gate(["q", "a"], "cx"), qn.Gate(["q", "b"], "cx"), qn.Noise(wires, "bit_flip", 0.1), qn.Unitary(wires)]
    fit = qn.train(qn.Task(qn.Network(["q"], ["q"], ops), qn.Data("axis"), qn.FidelityCost()), seed=1, restarts=2)
    counts = qn.simplify(fit, **QUICK).report.counts
    assert (counts.cnots, counts.measurements, counts.clifford) == (4, 2, True)


def test_a_logical_gate_that_is_not_clifford_follows_the_table():
    wires, gate = list("qab"), unitary_group.rvs(2, random_state=1)
    ops = [qn.Gate(["q", "a"], "cx"), qn.Gate(["q", "b"], "cx"), qn.Noise(wires, "bit_flip", 0.1)]
    recover = np.kron(gate, np.eye(4)) @ np.eye(8)[:, [0, 1, 2, 7, 3, 6, 5, 4]]
    network = qn.Network(["q"], ["q"], [*ops, qn.Unitary(wires, recover)])
    report = qn.simplify(qn.Task(network, qn.Data("axis", {"matrix": gate}), qn.FidelityCost()), **QUICK).report
    assert report.counts.cnots == 4 and not any(name.startswith("if r") for name in report.counts.gates)


def test_a_wide_clifford_gate_takes_no_more_cnots_than_in_qiskit():
    clifford, wires = random_clifford(5, seed=1), list("abcde")
    matrix = clifford.to_matrix()
    network = qn.Network(wires, wires, [qn.Unitary(wires, matrix)])
    task = qn.Task(network, qn.Data({"random": 2, "seed": 1}, {"matrix": matrix}), qn.FidelityCost())
    circuit, theirs = qn.simplify(task, **QUICK), synth_clifford_greedy(clifford).count_ops()
    assert circuit.report.counts.cnots <= theirs["cx"] + 3 * theirs.get("swap", 0)
    assert abs(np.vdot(circuit.run("basis").kets.T, matrix)) == pytest.approx(32)


def test_the_clifford_part_of_a_state_is_found():
    """Three random qubits take 3 CNOTs, and copying two of them takes 2 more. A general state takes over 20."""
    small, wires = unitary_group.rvs(8, random_state=1)[0], list("abcde")
    ket = np.zeros((8, 4), complex)
    ket[range(8), np.arange(8) % 4] = small
    network = qn.Network([], wires, [qn.Unitary(wires, complete(ket.reshape(-1, 1), np.array([0])))])
    report = qn.simplify(
        qn.Task(network, qn.Data(targets=[ket.ravel()]), qn.FidelityCost()), seed=1, effort=0.05
    ).report
    assert report.counts.cnots <= 7 and report.scores.cost < 1e-6


@pytest.mark.parametrize("searched", [False, True])
def test_a_decoder_leaves_the_stabilisers_on_its_ancillas(searched, monkeypatch):
    if not searched:
        monkeypatch.setattr(clifford_synthesis, "_DECAYS", ())
    rng, words = np.random.default_rng(0), random_clifford(5, seed=3).to_matrix()[:, :4]
    generators = stabilizers(words)
    gates = clifford_synthesis.code_gates(generators, [0, 2, 3], rng)[0]
    circuit = clifford_synthesis.standard_gates(gates, 5, clifford_synthesis.single_stabilizers(generators, gates), rng)
    assert sorted(string[1:] for string in stabilizers(circuit.apply(words))) == ["IIIZI", "IIZII", "ZIIII"]
