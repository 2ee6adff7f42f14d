"""Lower bounds meet the known optima, however a task is written, and give way when what they need does not hold."""

import subprocess
import sys
from functools import reduce
from math import log, sqrt

import numpy as np
import oracle
import pytest
from random_tasks import kets, mixed

import qneuron as qn
from qneuron.bounds import descent
from qneuron.bounds.semidefinite import solvers

AXIS, OPPOSITE = list("01+-rl"), list("10-+lr")
FIDELITY = qn.FidelityCost()


def one_channel(inputs, outputs, data, cost=FIDELITY, before=(), after=(), dims=None):
    wires = list(dict.fromkeys([*inputs, *outputs, "work"]))
    return qn.Task(qn.Network(inputs, outputs, [*before, qn.Unitary(wires), *after], dims), data, cost)


def changed(name, ops=None, **cost):
    """An example with other keys in its cost, and in some ops by their places."""
    table = qn.load_task(name).to_table()
    for place, keys in (ops or {}).items():
        table["network"]["ops"][place] |= keys
    return qn.Task.from_table(table | {"cost": table["cost"] | cost})


def assert_tight(task, expected, method="", *, cheap=True):
    found = qn.bound(task, cheap=cheap)
    assert expected - (1e-9 if cheap else 1e-6) <= found.bound <= expected + 1e-14
    assert method in found.method


@pytest.mark.parametrize(
    ("inputs", "copies", "local", "fidelity"),
    [
        ("axis", 2, True, 5 / 6),
        ("haar", 2, False, 2 / 3),
        ("haar", 3, True, 7 / 9),
        ("axis", 3, False, 1 / 2),
        (list("+-rl"), 2, True, 1 / 2 + 1 / sqrt(8)),
    ],
)
def test_cloning(inputs, copies, local, fidelity):
    data = qn.Data(inputs, {"copies": copies})
    assert_tight(one_channel(["a"], list("abc")[:copies], data, qn.FidelityCost(local)), 1 - fidelity)


@pytest.mark.parametrize(
    ("cost", "expected"), [(FIDELITY, 1 / 3), (qn.PauliCost(), (1 - 1 / 3) ** 2), (qn.LogLossCost(), -log(2 / 3))]
)
def test_universal_not_under_every_cost(cost, expected):
    assert_tight(one_channel(["a"], ["a"], qn.Data(AXIS, OPPOSITE), cost), expected, "best channel")


@pytest.mark.parametrize("seed", range(4))
def test_helstrom(seed):
    rng = np.random.default_rng(seed)
    states, prior = mixed(rng, 2, 4), rng.uniform(0.4, 0.6)
    success = (1 + np.linalg.norm(prior * states[0] - (1 - prior) * states[1], "nuc")) / 2
    assert_tight(one_channel(["a", "b"], ["y"], qn.Data(states, ["0", "1"], [prior, 1 - prior])), 1 - success)


def test_three_states_120_degrees_apart():
    states = [[np.cos(angle), np.sin(angle)] for angle in np.arange(3) * np.pi / 3]
    assert_tight(one_channel(["a"], ["y"], qn.Data(states, "basis"), dims={"y": 3}), 1 / 3)


def test_two_wide_states_are_told_apart_within_their_span():
    network = qn.bricks(14, 14, outputs=["q7"])
    task = qn.Task(network, qn.Data(["0" * 14, "0" * 7 + "+" + "0" * 6], ["0", "1"]), FIDELITY)
    assert_tight(task, 1 / 2 - 1 / sqrt(8))


@pytest.mark.parametrize("r", [0.5, 0.8])
@pytest.mark.parametrize("as_ops", [True, False])
@pytest.mark.parametrize(("copies", "selected"), [(2, False), (2, True), (3, True)])
def test_purification(r, as_ops, copies, selected):
    wires = list("abc")[:copies]
    noisy = [reduce(np.kron, [r * oracle.density(label) + (1 - r) * np.eye(2) / 2] * copies) for label in AXIS]
    data = qn.Data([label * copies for label in AXIS] if as_ops else np.array(noisy), AXIS)
    before, after = [qn.Noise(wires, "depolarize", 1 - r)] * as_ops, [qn.Postselect(["work"], ["0"])] * selected
    gain = r / 2 if not selected else 2 * r / (3 + r**2) if copies == 2 else r * (5 + r**2) / (6 + 6 * r**2)
    assert_tight(one_channel(wires, ["a"], data, qn.FidelityCost(pooled=True), before, after), 1 / 2 - gain)


def test_purification_that_must_keep_nearly_every_run_gains_nearly_nothing():
    """The symmetric runs come first, and each other run has a fidelity of a half."""
    symmetric = (3 + 0.8**2) / 4
    expected = (symmetric * (1 / 2 - 1.6 / (3 + 0.8**2)) + (0.95 - symmetric) / 2) / 0.95
    assert_tight(changed("purify", min_success=0.95), expected, "min_success", cheap=False)


def test_inputs_that_are_scored_one_by_one_get_a_looser_bound_and_a_note():
    found = qn.bound(changed("purify", pooled=False))
    assert 0.02 < found.bound < 1 / 2 - 1.6 / (3 + 0.8**2)
    assert "pooled = true" in found.skipped[0]


def test_unambiguous_discrimination_beats_helstrom():
    task = one_channel(["a"], ["a"], qn.Data(["0", "+"], ["0", "1"]), after=[qn.Postselect(["work"], ["0"])])
    assert qn.bound(task).bound == 0
    assert qn.train(task, seed=0).cost < 1e-9


def test_the_best_recovery_of_leungs_code_leaves_the_reference_alone():
    wires, code = list("abcd"), np.zeros(32)
    code[[0b00000, 0b01111, 0b10011, 0b11100]] = 1 / 2
    ops = [qn.Prepare(["ref", *wires], code), qn.Noise(wires, "amplitude_damp", 0.1), qn.Unitary([*wires, "work"])]
    task = qn.Task(qn.Network([], ["ref", "a"], ops), qn.Data(targets=["phi+"]), FIDELITY)
    assert qn.bound(task, cheap=True).bound == pytest.approx(1 - 0.987517, abs=1e-6)


def test_fixed_ops_at_the_end_count():
    task = one_channel(["a"], ["a"], qn.Data("axis"), after=[qn.Noise(["a"], "depolarize", 0.3)])
    assert_tight(task, 0.15)


@pytest.mark.parametrize("seed", range(6))
def test_a_mixed_target_that_the_output_cannot_cover(seed):
    """The fidelity's slope is infinite here. The best is the chance that the target has the second wire in |+⟩."""
    target, plus = mixed(np.random.default_rng(seed), 1, 4), np.kron(np.eye(2), oracle.density("+"))
    network = qn.Network([], ["a", "b"], [qn.Unitary(["a", "work"]), qn.Gate(["b"], "h")])
    expected = 1 - np.trace(target[0] @ plus).real
    assert expected - 1e-3 < qn.bound(qn.Task(network, qn.Data(targets=target), FIDELITY)).bound <= expected


def autoencoder(states, cost=FIDELITY, middle=(), **keys):
    ops = [qn.Unitary(["a", "b"], name="encode"), qn.Reset(["b"]), *middle, qn.Unitary(["a", "b", "work"])]
    return qn.Task(qn.Network(["a", "b"], ["a", "b"], ops), qn.Data(states, **keys), cost)


def test_compression():
    assert_tight(autoencoder("basis"), 1 / 2, "bottleneck of dimension 2")
    assert_tight(autoencoder("basis", weights=[4, 3, 2, 1]), 0.3)
    assert_tight(autoencoder("basis", qn.LogLossCost()), log(2))
    assert_tight(autoencoder(np.c_[np.linalg.cholesky((np.eye(3) + 1) / 2), np.zeros(3)]), 1 / 6)
    assert_tight(autoencoder(["00", "+0"]), 0)


def test_a_bottleneck_is_found_in_wide_layers():
    states = kets(np.random.default_rng(0), 12, 64)
    task = qn.Task(qn.layers([6, 4, 2, 4, 6], dims={"h2_1": 3}), qn.Data(states), FIDELITY)
    assert_tight(task, np.linalg.eigvalsh(states.T @ states.conj() / 12)[:-6].sum(), "bottleneck of dimension 6")


def test_mixed_targets_pass_a_bottleneck():
    task = autoencoder(np.array([np.kron(oracle.density(label), np.eye(2) / 2) for label in "01"]))
    assert qn.bound(task).bound == 0


def test_post_selection_after_a_bottleneck_voids_it():
    pooled = qn.FidelityCost(pooled=True)
    assert qn.bound(autoencoder("basis", pooled, [qn.Postselect(["a"], ["0"])]), cheap=True).bound == 0
    late = autoencoder("basis")
    late = late.replace(network=late.network.replace(ops=[*late.network.ops, qn.Postselect(["work"], ["0"])]))
    assert "bottleneck" not in qn.bound(late, cheap=True).method


def test_discarded_weight():
    spectrum = np.diag([0.4, 0.2, 0.2, 0.1, 0.1, 0, 0, 0])
    network = qn.Network(["a", "b", "c"], ["c"], [qn.Unitary(["a", "b", "c"])])
    assert_tight(qn.Task(network, qn.Data(spectrum[None], ["0"]), FIDELITY), 0.1, "input spectrum")
    for cooling in (qn.Unitary(["c", "fresh"]), qn.Noise(["c"], "amplitude_damp", 1), qn.Reset(["c"])):
        cooled = network.replace(ops=[*network.ops, cooling])
        assert qn.bound(qn.Task(cooled, qn.Data(spectrum[None], ["0"]), FIDELITY)).bound == 0


def test_a_ground_energy():
    terms = {"ZZII": -1, "IZZI": -1, "IIZZ": -1, "XIII": 0.7, "IXII": 0.7, "IIXI": 0.7, "IIIX": 0.7}
    energy = np.linalg.eigvalsh(sum(value * oracle.pauli(string) for string, value in terms.items()))[0]
    assert_tight(qn.Task(qn.bricks(4, 3), qn.Data(["0000"]), qn.ObservableCost(terms)), energy, "best output")


def test_bits_with_two_labels():
    rows = ["0" * 20] * 3 + ["1" * 20]
    network = qn.layers([20, 1], {"op": "rus"})
    assert_tight(qn.Task(network, qn.Data(rows, ["0", "0", "1", "1"]), FIDELITY), 1 / 4)


def test_the_bounds_of_extras_add():
    extra = qn.ObservableCost({"X": 1, "Z": -1}, wires=["a"], after="encode", weight=0.5)
    task = autoencoder("basis", qn.FidelityCost(extra=[extra]), weights=[4, 3, 2, 1])
    assert_tight(task, 0.3 - 0.5 * sqrt(2) * (0.7 - 0.3), "bottleneck of dimension 2, input spectrum")


def teleportation(bits, pair=True, cost=FIDELITY):
    """The pair is trained and sent, and no parties are named."""
    ops = [qn.Unitary(["a", "b"])] * pair + [qn.Unitary(["psi", "a"])] + [qn.Dephase([bit]) for bit in bits]
    return qn.Task(qn.Network(["psi"], ["b"], [*ops, qn.Unitary([*bits, "b"])]), qn.Data("axis"), cost)


@pytest.mark.parametrize(
    ("task", "expected", "method"),
    [
        (teleportation(["psi", "a"]), 0, "trivial"),
        (teleportation(["psi"]), 1 / 3, "message size"),
        (teleportation(["psi"], cost=qn.PauliCost()), 4 / 9, "message size"),
        (teleportation([]), 1 / 2, ""),
        (teleportation(["psi", "a"], pair=False), 1 / 3, "PPT"),
        (qn.load_task("teleport_one_bit"), 1 / 3, "message size"),
        (qn.load_task("teleport_no_pair"), 1 / 3, "PPT"),
        (changed("teleport_no_pair", {1: {"channel": "quantum"}}), 0, "trivial"),
        (changed("damped_teleport", {1: {"p": 0.5}}), 1 - ((1 + sqrt(0.5)) ** 2 / 2 + 1) / 3, "PPT"),
        (qn.load_task("damped_teleport"), 1 - (1.8 / 1.6 + 1) / 3, "PPT"),
        (changed("superdense", {0: {"state": "00"}}), 1 / 2, ""),
        (qn.load_task("distill_s_state"), (1 - sqrt(0.75)) / 2, "PPT"),
        (changed("distill_s_state", min_success=0.625), 0.1, "PPT"),
    ],
)
def test_parties(task, expected, method):
    assert_tight(task, expected, method, cheap=False)


def test_the_ppt_bound_for_werner_pairs():
    task = changed("distill", {2: {"p": 0.4}}, min_success=0.68)
    assert qn.bound(task).bound == pytest.approx(1 - 0.749412, abs=2e-6)


def test_a_solver_that_stops_early_loosens_a_bound_and_never_breaks_it(monkeypatch):
    monkeypatch.setattr(solvers, "_STEPS", 4)
    assert qn.bound(qn.load_task("teleport_one_bit")).bound < 1 / 3
    assert qn.bound(changed("distill_s_state", min_success=0.625)).bound < 0.1
    rng = np.random.default_rng(0)
    swap = oracle.GATES["swap"]  # Its least expectation in a Choi matrix is -2.
    assert all(descent.certified(swap, 4 * guess - 2 * np.eye(2)) <= -2 for guess in mixed(rng, 20, 2))


def test_a_summary_imports_neither_scipy_nor_scs():
    script = (
        "import sys, qneuron as qn\n"
        "for name in ('clone', 'purify', 'teleport_no_pair'): qn.describe(qn.train(qn.load_task(name), restarts=1))\n"
        "assert not {'scipy', 'scs'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_training_stops_at_a_bound():
    fit = qn.train(qn.load_task("clone"), seed=0)
    assert (fit.stop, fit.starts, fit.optimal) == ("reached", 1, True)


def test_a_model_is_called_optimal_only_when_the_gap_closes(cli):
    for name, optimal in (("teleport_one_bit", True), ("damped_teleport", False)):
        cost = cli("train", name, "-o", "model.qnn", "--seed", 0, "--json")["cost"]
        result = cli("bound", "model.qnn", "--json")
        assert (result["cost"], result["optimal"]) == (pytest.approx(cost), optimal)
        assert ("optimal" in cli("bound", "model.qnn")) == optimal


def test_a_model_that_keeps_too_few_runs_is_not_called_optimal(cli):
    model = qn.train(qn.load_task("purify"), seed=0).model
    qn.Model(model.task.replace(cost=model.task.cost.replace(min_success=0.99))).save("greedy.qnn")
    assert "fewer runs than min_success" in cli("bound", "greedy.qnn")
