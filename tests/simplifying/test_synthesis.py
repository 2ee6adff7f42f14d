"""`simplify` where the task is one given matrix. The least counts are from the literature on each gate."""

import numpy as np
import pytest
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.simplifying.blocks import TrainableBlock
from qneuron.simplifying.budget import Budget
from qneuron.simplifying.matrix_search import MatrixSearch

TOFFOLI, FREDKIN = np.eye(8)[[0, 1, 2, 3, 4, 5, 7, 6]], np.eye(8)[[0, 1, 2, 3, 4, 6, 5, 7]]


def task_for(matrix):
    network = qn.Network(list("abc"), list("abc"), [qn.Unitary(list("abc"), matrix)])
    return qn.Task(network, qn.Data("haar", {"matrix": matrix}), qn.FidelityCost())


def test_a_fredkin_gate_takes_seven_cnots():
    circuit = qn.simplify(task_for(FREDKIN), seed=1)
    assert circuit.report.counts.cnots == qn.to_circuit(circuit).counts.cnots == 7
    assert abs(np.vdot(circuit.run("basis").kets.T, FREDKIN)) == pytest.approx(8)
    # With no CNOT, the identity has the mean fidelity (|Tr U|² + d)/(d² + d).
    assert circuit.report.trade_off[0].fidelity == pytest.approx((6**2 + 8) / 72, abs=1e-3)


def test_a_toffoli_gate_keeps_its_name():
    assert qn.simplify(task_for(TOFFOLI), seed=1).report.counts.gates == {"ccx": 1}


def test_a_toffoli_gate_takes_eight_on_a_chain_and_is_saved_with_its_placement(cli, tmp_path):
    (tmp_path / "line.toml").write_text('coupling = "line"')
    qn.Model(task_for(TOFFOLI)).save("toffoli.qnn")
    result = cli("simplify", "toffoli.qnn", "--hardware", "line.toml", "-o", "placed.qnn", "--seed", 1, "--json")
    assert (result["gates"]["cz"], result["cnots"], sorted(result["outputs"])) == (8, 8, [0, 1, 2])
    assert result["cost"] < 1e-6 and qn.load_model("placed.qnn").placement.device == "line.toml"


@pytest.mark.parametrize(("columns", "cnots"), [([0], 3), ([0, 4], 5), (range(8), 14)], ids=str)
def test_a_general_isometry_takes_what_its_parameters_need(columns, cnots):
    columns, rng = np.array(columns), np.random.default_rng(1)
    isometry = unitary_group.rvs(8, random_state=rng)[:, : len(columns)]
    ansatz = MatrixSearch(TrainableBlock("", 3), isometry, columns, Budget(1, lambda *_: None), rng).general(20)
    assert ansatz.cnots == cnots
    assert abs(np.vdot(ansatz.apply(np.eye(8)[:, columns]), isometry)) == pytest.approx(len(columns), abs=1e-6)
