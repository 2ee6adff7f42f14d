"""`simplify` on channels, measurements, conditions, slots, cases and every kind of objective."""

import numpy as np
import oracle
import pytest
from scipy.stats import unitary_group

import qneuron as qn

QUICK = {"seed": 1, "effort": 0.03}
GATES = {"gate", "rotation", "dephase", "reset", "postselect", "prepare", "send", "noise"}


def simplified(network, data, cost=None, **options):
    fit = qn.train(qn.Task(network, data, cost or qn.FidelityCost()), seed=1, restarts=3)
    circuit = qn.simplify(fit, **QUICK | options)
    assert circuit.evaluate().cost <= fit.cost + 2e-6 and circuit.evaluate().feasible
    return circuit


def pairs(state, *ops, **keys):
    prepared = [qn.Prepare([f"a{number}", f"b{number}"], state) for number in (1, 2)]
    return qn.Network([], ["a1", "b1"], [*prepared, *ops], parties={"alice": ["a1", "a2"], "bob": ["b1", "b2"]}, **keys)


def random_kraus(count, rows, columns, rng):
    return unitary_group.rvs(count * rows, random_state=rng)[:, :columns].reshape(count, rows, columns)


@pytest.mark.parametrize("seed", range(6))
def test_a_dilation_is_the_same_map_in_no_more_cnots_than_the_export(seed):
    rng = np.random.default_rng(seed)
    op = [
        qn.Channel(["a", "b"], ["c"], kraus=random_kraus(3, 2, 4, rng)),
        qn.Channel(["b"], ["c", "b"], kraus=random_kraus(1, 4, 2, rng), conjugate=True),
        qn.Filter(["a", "b"], ["c"], kraus=random_kraus(2, 2, 4, rng)[:1]),
        qn.Filter(["b"], ["c"], kraus=random_kraus(3, 2, 2, rng)[:2]),
        qn.Measure(["a"], "m", ["c"], kraus=random_kraus(3, 2, 2, rng)),
        qn.Channel(["b"], ["c"], kraus=random_kraus(2, 2, 2, rng), when={"a": 1}),
    ][seed]
    ops = [*([qn.Dephase(["a"])] if op.when else []), op, qn.Gate(["c", "b"], "cx")]
    network = qn.Network(["a", "b"], ["c", "b"], ops, {"m": 3} if "m" in op.touched else None)
    task = qn.Task(network, qn.Data({"random": 3, "seed": 1}, {"random": 3, "seed": 2}), qn.FidelityCost())

    def stop(_):
        raise KeyboardInterrupt

    circuit = qn.simplify(task, seed=1, progress=stop)
    assert {op.kind for op in circuit.network.ops} <= GATES
    assert np.allclose(circuit.choi(), qn.Model(task).choi(), atol=1e-8)
    assert qn.to_circuit(circuit).counts.cnots <= qn.to_circuit(task).counts.cnots


def test_filters_become_bbpssw_with_no_ancilla():
    filters = [qn.Filter([f"{party}1", f"{party}2"], [f"{party}1"]) for party in "ab"]
    circuit = simplified(pairs({"werner": 0.775}, *filters), qn.Data(targets=["phi+"]))
    assert circuit.report.counts.cnots == 2 and len(circuit.network.wires) == 4


def test_a_channel_gets_only_the_ancillas_that_its_trained_rank_needs():
    circuit = simplified(qn.Network(["a"], ["b"], [qn.Channel(["a"], ["b"], rank=4)]), qn.Data("axis", {"gate": "h"}))
    assert [(op.gate, *op.wires) for op in circuit.network.ops] == [("h", "b")]
    assert qn.to_circuit(circuit).input_wires == {"a": (0,)}


def test_a_recurrent_cell_takes_no_more_cnots_than_its_export():
    """The cell is a swap. In the first and the last round, one of its two wires is not needed."""
    swap = np.eye(4)[None, [0, 2, 1, 3]]
    cells = [qn.Channel([f"x{t}", "memory"], [f"y{t}", "memory"], kraus=swap, name="cell") for t in range(3)]
    task = qn.Task(qn.Network(["x0", "x1"], ["y1", "y2"], cells), qn.Data("axis"), qn.FidelityCost())
    circuit = qn.simplify(task, seed=1, effort=0.005)
    assert circuit.report.counts.cnots <= qn.to_circuit(task).counts.cnots == 3 and oracle.cost(circuit.task) < 1e-6


def test_a_measurement_with_four_outcomes_teleports():
    ops = [qn.Prepare(["a", "b"], "phi+"), qn.Measure(["psi", "a"], "m"), qn.Send(["m"], "bob", "classical", ["n"])]
    parties = {"alice": ["psi", "a", "m"], "bob": ["b"]}
    network = qn.Network(["psi"], ["b"], [*ops, qn.Switch(["n"], ["b"])], {"m": 4, "n": 4}, parties)
    circuit = simplified(network, qn.Data("axis"), effort=0.05)
    assert {op.kind for op in circuit.network.ops} <= GATES and circuit.report.counts.cnots == 1
    assert oracle.cost(circuit.task) < 1e-6


def test_a_conditional_op_and_a_conjugate_keep_their_meaning():
    matrix = unitary_group.rvs(4, random_state=1)
    ops = [qn.Dephase(["m"]), qn.Unitary(["a", "b"], matrix, name="u", when={"m": 1})]
    ops += [qn.Unitary(["b", "a"], name="u", transpose=True), qn.Rotation(["a"], "x", 0.3, conjugate=True)]
    network = qn.Network(["m", "a", "b"], ["a", "b"], ops)
    inputs = np.kron(np.eye(2), unitary_group.rvs(4, random_state=2))
    task = qn.Task(network, qn.Data(inputs, qn.Model(network).run(inputs).rho), qn.FidelityCost())
    circuit = qn.simplify(task, **QUICK)
    assert {op.kind for op in circuit.network.ops} <= GATES and oracle.cost(circuit.task) < 2e-6


def test_an_acceptance_rule_is_learned_again():
    ops = [qn.Unitary(["a1", "a2"]), qn.Unitary(["b1", "b2"]), qn.Postselect(["a2", "b2"], "learn")]
    circuit = simplified(pairs({"werner": 0.775}, *ops), qn.Data(targets=["phi+"]), qn.FidelityCost(min_success=0.7))
    assert circuit.report.counts.cnots == 2 and circuit.evaluate().success == pytest.approx(0.745)


def test_a_slot_stays_and_the_gates_serve_every_case():
    """Y U Y is the conjugate of any qubit unitary."""
    network = qn.Network(["q"], ["q"], [qn.Unitary(["q"]), qn.Slot(["q"], name="U"), qn.Unitary(["q"])])
    circuit = simplified(network, qn.Data("axis", {"slot": "U", "map": "conjugate"}, cases={"U": "haar"}))
    assert [getattr(op, "gate", op.kind) for op in circuit.network.ops] == ["y", "slot", "y"]


def test_a_protocol_for_hashing_yield_still_beats_the_one_for_fidelity():
    network = pairs({"werner": 0.95}, *(qn.Filter([f"{party}1", f"{party}2"], [f"{party}1"], rank=2) for party in "ab"))
    rate, data = qn.FormulaCost(maximize="success * coherent_information(b1) / 2"), qn.Data(targets=["phi+"])
    circuits = [simplified(network, data, cost, effort=0.01) for cost in (rate, qn.FidelityCost())]
    for_yield, for_fidelity = (-qn.Model(each.task.replace(cost=rate)).evaluate().cost for each in circuits)
    assert for_yield > for_fidelity > 0


def test_a_constraint_and_the_worst_case_hold():
    network = qn.Network(["x"], ["x"], [qn.Unitary(["x"])])
    worst = simplified(network, qn.Data(["0", "0", "0"], ["0", "0", "+"]), qn.FidelityCost(over="worst"))
    assert worst.evaluate().cost == pytest.approx(np.sin(np.pi / 8) ** 2, abs=1e-6)
    cost = qn.FormulaCost(maximize='probability("1")', subject_to=["fidelity >= 0.9"])
    assert simplified(network, qn.Data(["0"]), cost).evaluate().cost == pytest.approx(-0.1, abs=2e-6)


def test_a_custom_cost_is_honoured():
    pytest.importorskip("torch")
    cost = qn.CustomCost(lambda rho, success: -rho[..., 0, 3].real)
    circuit = simplified(qn.Network([], ["a", "b"], [qn.Unitary(["a", "b"])]), qn.Data(), cost, effort=0.02)
    assert circuit.report.counts.cnots == 1 and circuit.evaluate().cost == pytest.approx(-0.5)


def test_an_oscillator_is_refused_with_the_reason():
    network = qn.Network(["q"], ["mode"], [qn.Channel(["q"], ["mode"], kraus=np.eye(5)[None, :, :2])], {"mode": 5})
    with pytest.raises(qn.QneuronError, match=r"only qubits.*'mode' has 5 levels"):
        qn.simplify(qn.Task(network, qn.Data("basis", ["0", "1"]), qn.FidelityCost()))


def test_the_command_takes_a_parameter(cli, tmp_path):
    (tmp_path / "task.toml").write_text("""
        params = { p = 0.1 }
        data = { inputs = "axis" }
        cost = { kind = "fidelity" }
        [network]
        inputs = ["q"]
        outputs = ["q"]
        ops = [{ op = "noise", wires = ["q"], channel = "depolarize", p = "p" }, { op = "unitary", wires = ["q"] }]
    """)
    cli("train", "task.toml", "-o", "model.qnn", "--seed", 1)
    assert cli("simplify", "model.qnn", "--set", "p=0.3", "-o", "gates.qnn", "--json")["cost"] == pytest.approx(0.15)
    assert qn.load_model("gates.qnn").with_params(p=0.5).evaluate().cost == pytest.approx(0.25)
