"""`simplify` on known protocols, on ops of every kind, and from the command."""

import math
import re
import signal
from functools import cache

import numpy as np
import oracle
import pytest
from qiskit import qasm3
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Operator
from random_tasks import random_task
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.limits import TooLarge
from qneuron.simplifying import single_qubit
from qneuron.simplifying.ansatz import Ansatz
from qneuron.simplifying.blocks import in_pieces
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.counts import count
from qneuron.simplifying.requirements import CostLimit
from qneuron.simplifying.trainer import CandidateProblem
from qneuron.simplifying.writing import written
from qneuron.tasks.objective import Objective


@pytest.fixture(autouse=True)
def more_gates(monkeypatch):
    """The oracle knows few gates by name, so Qiskit gives it the rest."""
    known = get_standard_gate_name_mapping()
    names = {name: name for name in ("sdg", "sx", "sxdg", "t", "tdg", "ccx", "ccz")} | {"i": "id"}
    more = {name: Operator(known[theirs]).reverse_qargs().data for name, theirs in names.items()}
    monkeypatch.setattr(oracle, "GATES", oracle.GATES | more)


@cache
def trained(name):
    return qn.train(qn.load_task(name), seed=1).model


def simplest(network, data, cost=None, **options):
    model = qn.train(qn.Task(network, data, cost or qn.FidelityCost()), seed=1, restarts=3).model
    return qn.simplify(model, **{"seed": 1, "effort": 0.03} | options)


def kinds(model):
    return {op.kind for op in model.network.ops}


def test_teleportation_becomes_the_textbook_circuit():
    circuit = qn.simplify(trained("teleport"), seed=1, effort=0.15)
    counts = circuit.report.counts
    assert counts.gates == {"h": 2, "cx": 2, "if x": 1, "if z": 1}
    assert (counts.cnots, counts.measurements, counts.conditionals, counts.clifford) == (2, 2, 2, True)
    assert kinds(circuit) == {"gate", "send"} and oracle.cost(circuit.task) < 1e-25
    loaded = qasm3.loads(qn.to_qasm(circuit))
    assert dict(loaded.count_ops()) == {"h": 2, "cx": 2, "measure": 2, "if_else": 2}
    # With no pair the best fidelity is 2/3, where the three Pauli expectations shrink to a third.
    assert [(row.cnots, round(row.cost, 4)) for row in circuit.report.trade_off[-2:]] == [(1, 0.4444), (2, 0)]


def test_gates_on_measured_bits_count_as_no_cnots():
    counts = qn.simplify(trained("teleport"), cnots=0, seed=1, effort=0.05).report.counts
    assert (counts.cnots, counts.conditionals) == (0, 1)
    network = qn.Network(["q"], ["q"], [qn.Dephase(["zero"]), qn.Gate(["zero", "q"], "cx")])
    assert count(network).cnots == qn.to_circuit(network).counts.cnots == 0


def test_superdense_coding_is_two_paulis_and_a_bell_measurement():
    circuit = qn.simplify(trained("superdense"), seed=1, effort=0.05)
    assert circuit.report.counts.gates == {"cx": 2, "cz": 1, "h": 1}
    assert np.allclose(circuit.run().probabilities, np.eye(4))


def test_the_bell_autoencoder_is_seven_cnots_and_clifford_gates():
    circuit = qn.simplify(trained("bell_autoencoder"), seed=1, effort=0.2)
    counts = circuit.report.counts
    assert counts.cnots == 7 and counts.clifford
    assert oracle.cost(circuit.task) < 1e-25


def test_distillation_is_bbpssw_with_one_cnot_a_side():
    circuit = qn.simplify(trained("distill"), seed=1, effort=0.1)
    gates = [(op.gate, *op.wires) for op in circuit.network.ops if op.kind == "gate"]
    assert gates == [("cx", "a1", "a2"), ("cx", "b1", "b2")]
    f, rest = 0.775, 0.225 / 3
    success = f**2 + 2 * f * rest + 5 * rest**2
    scores = circuit.evaluate()
    assert (scores.fidelity, scores.success) == pytest.approx(((f**2 + rest**2) / success, success), abs=1e-12)


def test_the_bit_flip_code_is_four_cnots_and_a_syndrome_measurement():
    circuit = qn.simplify(trained("bit_flip_code"), seed=1, effort=0.1)
    assert circuit.report.counts.gates == {"cx": 4, "if x": 1} and circuit.report.counts.measurements == 2
    assert oracle.cost(circuit.task) == pytest.approx(2 / 3 * (3 * 0.1**2 - 2 * 0.1**3), abs=1e-12)


def test_a_table_gives_cost_against_cnots_and_a_row_can_be_taken():
    options = {"seed": 1, "effort": 0.08}
    rows = qn.simplify(trained("clone"), **options).report.trade_off
    assert (rows[0].cnots, rows[0].cost) == (0, pytest.approx(1 / 4))  # One perfect copy, and one guess.
    assert (rows[-1].cnots, rows[-1].cost) == (4, pytest.approx(1 / 6, abs=1e-6))
    taken = qn.simplify(trained("clone"), cnots=rows[-2].cnots, **options)
    assert taken.report.counts.cnots == rows[-2].cnots
    assert oracle.cost(taken.task) == pytest.approx(rows[-2].cost, abs=2e-6)


def test_an_op_with_no_short_circuit_is_decomposed_exactly():
    wires, matrix = list("abcde"), unitary_group.rvs(32, random_state=1)
    network = qn.Network(["a"], wires, [qn.Unitary(wires, matrix, name="encode")])
    task = qn.Task(network, qn.Data("axis", qn.Model(network).run("axis").kets), qn.FidelityCost())
    circuit = qn.simplify(task, seed=1, effort=0.002)
    report = circuit.report
    assert report.decomposed == ("encode",) and kinds(circuit) == {"gate", "rotation"} and report.scores.cost < 1e-9
    assert report.trade_off[-1].cnots == report.counts.cnots == qn.to_circuit(task).counts.cnots


def test_a_wider_tolerance_buys_a_shorter_circuit():
    network = qn.Network(["a", "b"], ["a", "b"], [qn.Unitary(["a", "b"])])
    data = qn.Data("haar", {"matrix": np.diag(np.exp(0.05j * np.array([1, -1, -1, 1])))})
    assert simplest(network, data, effort=0.02).report.counts.cnots == 2
    loose = simplest(network, data, tolerance=1.5)
    assert loose.network.ops == () and loose.evaluate().cost == pytest.approx(0.8 * math.sin(0.05) ** 2)


def test_a_code_is_kept_however_weak_the_noise():
    """The repetition code fails with probability 3p² − 2p³, and a bare qubit with p."""
    wires, p = ["q0", "q1", "q2"], 1e-6
    encode, recover = np.eye(8)[:, [0, 1, 2, 3, 7, 6, 5, 4]], np.eye(8)[:, [0, 1, 2, 7, 3, 6, 5, 4]]
    ops = [qn.Unitary(wires, encode), qn.Noise(wires, "bit_flip", p), qn.Unitary(wires, recover)]
    task = qn.Task(qn.Network(["q0"], ["q0"], ops), qn.Data("axis"), qn.FidelityCost())
    assert oracle.cost(qn.simplify(task, seed=1, effort=0.03).task) == pytest.approx(2 * p**2, abs=1e-12)


@pytest.mark.parametrize("seed", range(2))
def test_the_unit_of_a_cost_changes_no_gate(seed):
    rng, found = np.random.default_rng(seed), []
    terms = dict(zip(["ZZ", "XI", "IX", "YY"], rng.normal(size=4), strict=True))
    lowest, kets = np.linalg.eigh(sum(value * oracle.pauli(string) for string, value in terms.items()))
    for factor in 1, 2.0**-66, 2.0**66:
        cost = qn.ObservableCost({string: value * factor for string, value in terms.items()})
        circuit = qn.simplify(
            qn.Task(qn.Network([], ["a", "b"], [qn.Unitary(["a", "b"], kets)]), cost=cost), seed=1, effort=0.01
        )
        assert circuit.report.scores.cost / factor == pytest.approx(lowest[0], rel=1e-5)
        found.append((circuit.report.counts, [row.cnots for row in circuit.report.trade_off]))
    assert found[0] == found[1] == found[2] and found[0][1] == [0, 1]


def test_a_circuit_remembers_the_task_that_it_came_from(tmp_path):
    model, options = trained("distill"), {"seed": 1, "effort": 0.02}
    once = qn.simplify(model, output=tmp_path / "once.qnn", **options)
    twice = qn.simplify(tmp_path / "once.qnn", cnots=0, **options)
    assert once.origin == twice.origin == qn.load_model(tmp_path / "once.qnn").origin == model.task
    assert (once.report.counts.cnots, twice.report.counts.cnots) == (2, 0)


def test_a_wire_that_is_only_measured_may_stay_idle():
    ops = [qn.Dephase(["spare"]), qn.Unitary(["q", "spare"])]
    assert simplest(qn.Network(["q"], ["q"], ops), qn.Data("axis")).report.counts.gates == {}


def test_the_output_holds_the_best_so_far_while_the_search_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("qneuron.keeping.INTERVAL", 0)
    path, found = tmp_path / "best.qnn", []

    def progress(_):
        if path.exists() and not found:
            found.append(qn.load_model(path))

    qn.simplify(trained("distill"), seed=1, effort=0.01, output=path, progress=progress)
    assert oracle.cost(found[0].task) == pytest.approx(trained("distill").record.cost, abs=1e-6)


def test_a_cost_that_is_blind_to_entanglement_does_not_lose_it():
    """Every state with mixed marginals has cost 0 here, and the empty circuit on a fresh pair is one."""
    ops = [qn.Prepare(["a", "b"], "psi-"), qn.Unitary(["a"], [[0, 1], [-1, 0]])]
    task = qn.Task(qn.Network([], ["a", "b"], ops), qn.Data(targets=["phi+"]), qn.PauliCost(order=1))
    circuit = qn.simplify(qn.Model(task), seed=1)
    assert circuit.report.counts.gates == {"y": 1} and circuit.evaluate().fidelity == pytest.approx(1)


def test_a_fidelity_that_is_far_from_one_is_kept_too():
    ops = [qn.Prepare(["a", "b"], "psi-"), qn.Unitary(["a"], oracle.rotation("y", 2.0))]
    task = qn.Task(qn.Network([], ["a", "b"], ops), qn.Data(targets=["phi+"]), qn.PauliCost(order=1))
    assert qn.simplify(qn.Model(task), seed=1).evaluate().fidelity >= math.sin(1) ** 2 - 1e-4


def test_the_success_probability_is_kept():
    """With no gate at all the kept runs are just as good, and half as many."""
    ops = [qn.Prepare(["flag"], "+"), qn.Unitary(["flag"], oracle.GATES["h"]), qn.Postselect(["flag"], ["0"])]
    circuit = qn.simplify(qn.Model(qn.Task(qn.Network(["q"], ["q"], ops), qn.Data("axis"), qn.FidelityCost())), seed=1)
    assert circuit.evaluate().success == pytest.approx(1)


@pytest.mark.parametrize(
    "data",
    [qn.Data({"random": 1}, {"gate": "cx"}), qn.Data(["00"], {"gate": "cx"}, validation=qn.Data("axis"))],
    ids=["random inputs", "validation"],
)
def test_a_model_that_generalises_is_not_refitted_to_its_few_samples(data):
    network = qn.Network(["a", "b"], ["a", "b"], [qn.Unitary(["a", "b"], oracle.GATES["cx"])])
    circuit = qn.simplify(qn.Model(qn.Task(network, data, qn.FidelityCost())), seed=1, effort=0.05)
    assert circuit.evaluate("haar").fidelity > 1 - 1e-3


def test_an_inverse_stays_the_mirror_of_its_op():
    ops = [qn.Unitary(["a", "b"], name="code"), qn.Reset(["b"]), qn.Unitary(["a", "b"], name="code", inverse=True)]
    circuit = simplest(qn.Network(["a", "b"], ["a", "b"], ops), qn.Data(["psi+", "psi-"]))
    middle = [op.kind for op in circuit.network.ops].index("reset")
    there, back = (
        qn.Model(qn.Network(["a", "b"], ["a", "b"], part)).run("basis").kets
        for part in (circuit.network.ops[:middle], circuit.network.ops[middle + 1 :])
    )
    assert abs(np.trace(there @ back)) == pytest.approx(4)
    assert circuit.report.counts.cnots == 2 and circuit.evaluate().fidelity == pytest.approx(1)


def test_a_switch_on_two_measured_bits_becomes_conditional_gates():
    ops = [qn.Dephase(["x", "y"]), qn.Switch(["x", "y"], ["q"])]
    circuit = simplest(qn.Network(["x", "y"], ["q"], ops), qn.Data("basis", ["0", "0", "0", "1"]))
    assert [(op.gate, *op.wires) for op in circuit.network.ops[1:]] == [("ccx", "x", "y", "q")]
    assert circuit.report.counts.gates == {"if x": 1} and circuit.report.counts.cnots == 0


@pytest.mark.parametrize(
    "form",
    [
        {"form": "controlled"},
        {"form": "projector"},
        {"form": "circuit", "depth": 2},
        {"form": "circuit", "depth": 3, "gates": ["ry", "cx"]},
    ],
    ids=str,
)
def test_a_neuron_of_any_form_becomes_gates(form):
    circuit = simplest(qn.Network(["x"], ["y"], [qn.Neuron(["x", "y"], **form)]), qn.Data("basis"))
    assert circuit.report.counts.gates == {"cx": 1}


def test_rus_neurons_stay_with_round_angles():
    circuit = qn.simplify(trained("xnor"), seed=1)
    assert [op.kind for op in circuit.network.ops] == ["rus"] * 3 and oracle.cost(circuit.task) < 1e-6
    eighths = np.concatenate([[*op.weights, op.bias] for op in circuit.network.ops]) / (math.pi / 8)
    assert np.allclose(eighths, eighths.round(), atol=1e-12)


def test_a_bounded_neuron_is_rounded_within_its_bounds():
    network = qn.Network(["x"], ["y"], [qn.RUS(["x", "y"], depth=2, weights=[1.5], bias=0.03, angles="bounded")])
    (neuron,) = qn.simplify(qn.Model(qn.Task(network, qn.Data("basis"), qn.FidelityCost())), seed=1).network.ops
    assert (neuron.weights, neuron.bias, neuron.angles) == ((math.pi / 2,), 0, "bounded")


def test_fixed_ops_and_qudits_are_left_as_they_are():
    ops = [qn.Gate(["q"], "h"), qn.Gate(["q"], "h"), qn.Unitary(["t"], np.eye(3)[[1, 2, 0]], name="shift")]
    task = qn.Task(qn.Network(["q", "t"], ["q", "t"], ops, {"t": 3}), qn.Data(["01"], ["00"]), qn.FidelityCost())
    circuit = qn.simplify(qn.Model(task), seed=1)
    assert circuit.task == task and circuit.report.counts.others == 1


def test_an_extra_cost_still_reads_just_after_its_op():
    ops = [qn.Unitary(["q"], name="first"), qn.Unitary(["q"], name="second")]
    cost = qn.FidelityCost(extra=[qn.FidelityCost(after="first", targets=["1"])])
    circuit = simplest(qn.Network(["q"], ["q"], ops), qn.Data(["0"]), cost)
    assert [op.name for op in circuit.network.ops] == ["first", None] and circuit.evaluate().cost < 1e-12


@pytest.mark.parametrize("seed", range(12))
def test_a_random_network_keeps_its_scores_and_its_fixed_ops(seed):
    task = random_task(seed)
    before, circuit = qn.Model(task).evaluate(), qn.simplify(qn.Model(task), seed=seed, effort=0.005)
    after = circuit.evaluate()
    assert oracle.cost(circuit.task) <= oracle.cost(task) + 1.01e-6
    assert after.fidelity >= before.fidelity - 1.01e-4
    assert after.success >= before.success * (1 - 1.01e-4) and after.worst_success >= before.worst_success * 0.9998
    fixed = ("noise", "reset", "dephase", "postselect")
    assert [op for op in circuit.network.ops if op.kind in fixed] == [op for op in task.network.ops if op.kind in fixed]
    left = [op for op in circuit.network.ops if op.kind in ("unitary", "neuron", "fanout", "switch")]
    assert all(3 in circuit.network.dims_of(op.touched) for op in left)
    if set(task.network.wires.values()) == {2}:
        assert qn.to_circuit(circuit).counts.cnots <= qn.to_circuit(task).counts.cnots


@pytest.mark.parametrize("seed", range(8))
def test_a_candidate_has_the_cost_of_its_gates_and_the_gradient_of_its_cost(seed):
    task, rng = in_pieces(random_task(seed)), np.random.default_rng(seed)
    candidate = Candidate.of(task)
    for block in candidate.blocks:
        ansatz = Ansatz.random(block, block.entanglers(2) + block.entanglers(3), rng)
        candidate = candidate.using(ansatz.with_target(0, ansatz.entanglers[0][-1]) if ansatz.entanglers else ansatz)
    problem = CandidateProblem(candidate, CostLimit(task, 0, 1, 0), Objective(task, candidate.space), [])
    point, manifold = problem.start, problem.manifold
    evaluation = problem.evaluate(point)
    assert evaluation.cost == pytest.approx(oracle.cost(written(candidate)), abs=1e-7)
    step = manifold.project(point, 1e-6 * rng.normal(size=len(point)))
    up, down = (problem.evaluate(manifold.retract(point, way * step)).merit for way in (1, -1))
    assert evaluation.gradient @ step == pytest.approx((up - down) / 2, rel=1e-4, abs=1e-13)


def test_any_single_qubit_gate_is_decomposed_exactly_and_a_clifford_gate_by_names():
    cliffords = [np.eye(2)]
    for matrix in cliffords:
        made = (oracle.GATES[name] @ matrix for name in "hs")
        cliffords += [new for new in made if all(abs(np.vdot(new, old)) < 1.99 for old in cliffords)]
    assert len(cliffords) == 24
    for number, matrix in enumerate([*cliffords, *unitary_group.rvs(2, 10, random_state=0)]):
        word = single_qubit.decompose(matrix)
        assert abs(np.vdot(single_qubit.product(word), matrix)) == pytest.approx(2, abs=1e-12)
        assert len(word) <= 3 and all((letter.angle is None) == (number < 24) for letter in word)


def test_a_seed_repeats_the_circuit_and_one_is_recorded():
    first = qn.simplify(trained("chsh"), effort=0.01)
    assert qn.simplify(trained("chsh"), effort=0.01, seed=first.report.seed).task == first.task


@pytest.mark.parametrize(("steps", "name"), [(1, "SIGINT"), (300, "SIGTERM"), (600, "SIGHUP")])
def test_a_signal_keeps_the_best_so_far(steps, name):
    seen = []

    def progress(event):
        seen.append(event.done)
        if len(seen) == steps:
            signal.raise_signal(getattr(signal, name))

    circuit = qn.simplify(trained("teleport"), seed=1, progress=progress)
    assert circuit.report.stop == "interrupted" and len(seen) == steps and seen == sorted(seen)
    assert kinds(circuit) <= {"gate", "rotation", "send"} and oracle.cost(circuit.task) < 1e-6


def test_the_work_stays_within_the_effort_however_many_ops_there_are():
    task = qn.Task(qn.bricks(4, 12), qn.Data({"random": 4}, {"random": 4}), qn.FidelityCost())
    model, seen = qn.train(task, seed=1, restarts=1, max_steps=30).model, []
    circuit = qn.simplify(model, seed=1, effort=0.002, progress=seen.append)
    assert sum(event.done == 1 for event in seen) < 50 and circuit.report.decomposed
    assert circuit.evaluate().cost <= model.evaluate().cost + 1e-6


def test_what_is_too_large_is_refused_with_the_limit():
    wires = list("abcdefghij")
    task = qn.Task(
        qn.Network([], wires, [qn.Unitary(wires, np.eye(1024))]), qn.Data(targets=["0" * 10]), qn.FidelityCost()
    )
    with pytest.raises(TooLarge, match=r"op 1 .* 10 qubits .* limit of 9"):
        qn.simplify(qn.Model(task))
    task = qn.Task(qn.Network(["q"], ["q"], [qn.Rotation(["q"], "x", 0.1)] * 501), qn.Data("axis"), qn.FidelityCost())
    with pytest.raises(TooLarge, match="limit of 500"):
        qn.simplify(qn.Model(task))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"tolerance": -1}, "tolerance"), ({"effort": 0}, "effort"), ({"cnots": 1.5}, "cnots"), ({"seed": "a"}, "seed")],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.simplify(trained("distill"), **options)


def test_it_needs_values_and_a_cost():
    with pytest.raises(qn.QneuronError, match="no values yet"):
        qn.simplify(qn.load_task("teleport"))
    with pytest.raises(qn.QneuronError, match="no cost"):
        qn.simplify(qn.Model(qn.Network(["q"], ["q"], [])))


def test_the_command_draws_counts_and_saves_a_plain_model(cli):
    trained("distill").save("distill.qnn")
    result = cli("simplify", "distill.qnn", "-o", "gates.qnn", "--seed", 1, "--effort", 0.1, "--json")
    assert (result["gates"], result["cnots"], result["clifford"]) == ({"cx": 2}, 2, True)
    assert [row["cnots"] for row in result["trade_off"]] == [0, 2]
    assert type(qn.load_model("gates.qnn")) is qn.Model
    assert cli("evaluate", "gates.qnn", "--json")["cost"] == pytest.approx(result["cost"])
    text = cli("simplify", "distill.qnn", "--seed", 1, "--effort", 0.03)
    assert text.startswith("alice") and re.search(r"circuit +2 CNOTs, .*2 measurements", text)
    assert "destroy" in cli("simplify", "distill.qnn", "-o", "distill.qnn", code=2)
