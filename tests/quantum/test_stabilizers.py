"""Stabilisers and tableaux, against codes and Clifford gates that Stim builds."""

from functools import reduce

import numpy as np
import oracle
import pytest
import stim
from qiskit.quantum_info import random_clifford
from scipy.stats import unitary_group

from qneuron.quantum.stabilizers import find_code, stabilizers, syndrome_table, tableau

FIVE = ["XZZXI", "IXZZX", "XIXZZ", "ZXIXZ"]
STEANE = [row.replace("1", letter).replace("0", "I") for letter in "XZ" for row in ("0001111", "0110011", "1010101")]


def code_words(generators):
    projector = reduce(np.matmul, [(oracle.pauli("I" * len(each)) + oracle.pauli(each)) / 2 for each in generators])
    values, vectors = np.linalg.eigh(projector)
    return vectors[:, values > 0.5]


@pytest.mark.parametrize("generators", [["ZZI", "IZZ"], ["XXXX", "ZZZZ"], ["XXX", "ZZI", "IZZ"], FIVE, STEANE], ids=str)
def test_a_code_is_found_in_random_local_bases(generators):
    words = reduce(np.kron, unitary_group.rvs(2, len(generators[0]), random_state=1)) @ code_words(generators)
    code = find_code(words)
    assert code.complete and len(code.generators) == len(generators)
    plain = reduce(np.kron, code.bases).conj().T @ words
    for string in code.generators:
        assert np.allclose(int(string[0] + "1") * oracle.pauli(string[1:]) @ plain, plain, atol=1e-7)


def test_the_given_bases_stay_where_they_show_the_code():
    code = find_code(code_words(FIVE))
    assert np.allclose(code.bases, np.eye(2)) and code.generators == stabilizers(code_words(FIVE))


def test_a_subspace_may_have_some_stabilisers_or_none():
    random = unitary_group.rvs(16, random_state=0)[:, :2]
    assert find_code(random).generators == []
    code = find_code(code_words(["ZZZZ"]) @ unitary_group.rvs(8, random_state=0)[:, :2])
    assert (code.generators, code.complete) == (["+ZZZZ"], False)


def test_the_five_qubit_code_is_perfect():
    table = syndrome_table(FIVE)
    assert len(table) == 16 and all(len(errors) == 1 for errors in table.values())
    for digits, (error,) in table.items():
        assert digits == "".join("10"[stim.PauliString(error).commutes(stim.PauliString(each))] for each in FIVE)


def test_a_tableau_gives_the_clifford_gate_back():
    unitary = random_clifford(3, seed=1).to_matrix()
    xs, zs = ([stim.PauliString(string) for string in part] for part in zip(*tableau(unitary), strict=True))
    rebuilt = stim.Tableau.from_conjugated_generators(xs=xs, zs=zs).to_unitary_matrix(endian="big")
    assert abs(np.vdot(rebuilt, unitary)) == pytest.approx(8, abs=1e-5)
    assert tableau(np.diag([1, 1, 1, 1j])) is None
