"""The ops `project` and `embed` against their formulas."""

import numpy as np
import pytest
from scipy.stats import unitary_group

import qneuron as qn

WIRES = ["a", "b", "c"]
ROWS = unitary_group.rvs(8, random_state=0)[:4]


def network(*ops, outputs=WIRES):
    return qn.Network(
        WIRES, outputs, [{"op": op, "wires": WIRES, "states": ROWS} if op in ("project", "embed") else op for op in ops]
    )


@pytest.mark.parametrize(
    "inputs", [{"random": 3}, ["0+1", "1-0"], [np.diag(np.arange(8) / 28)]], ids=["kets", "labels", "mixed"]
)
def test_projecting_sends_the_rest_to_the_first_state(inputs):
    rho = qn.Model(network()).run(inputs).rho
    code = ROWS.conj() @ rho @ ROWS.T
    code[:, 0, 0] += 1 - np.trace(code, axis1=1, axis2=2)
    assert np.allclose(qn.Model(network("project", outputs=["b", "c"])).run(inputs).rho, code)
    assert np.allclose(qn.Model(network("project", "embed")).run(inputs).rho, ROWS.T @ code @ ROWS.conj())


def test_the_choi_matrix_of_a_projection():
    choi = qn.Model(network("project", outputs=["b", "c"])).choi().reshape(8, 4, 8, 4)
    assert np.allclose(np.einsum("iaja->ij", choi), np.eye(8))
    assert np.allclose(choi[:, 1, :, 2], np.outer(ROWS[1].conj(), ROWS[2]))


def test_embedding_discards_the_other_wires():
    assert np.allclose(qn.Model(network("embed")).run("+10").rho, np.outer(ROWS[2], ROWS[2].conj()))


@pytest.mark.parametrize(("states", "message"), [(ROWS[:3], "2, 4, 8"), (["000", "00+"], "orthogonal")])
def test_the_states_must_be_a_basis(states, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.Network(WIRES, WIRES, [{"op": "project", "wires": WIRES, "states": states}])
