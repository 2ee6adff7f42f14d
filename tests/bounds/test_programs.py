"""Semidefinite programs meet the published optima of combs, games, codes and distillation."""

import itertools
import sys
from math import comb, cos, pi, sqrt

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.bounds.semidefinite import program

FIDELITY = qn.FidelityCost()


def assert_proves(task, expected, method, within=1e-7, **keys):
    found = qn.bound(task, **keys)
    assert expected - within <= found.bound <= expected + 1e-10
    assert method in found.method


def transformation(calls, function, dim=2, parallel=False, cost=FIDELITY):
    wires = [f"q{number}" for number in range(calls if parallel else 1)]
    ops = [qn.Unitary([*wires, "memory"])]
    for _ in range(1 if parallel else calls):
        ops += [*(qn.Slot([wire], name="U") for wire in wires), qn.Unitary([*wires, "memory"])]
    ops += [qn.Postselect(["memory"], ["0"])] * bool(cost.subject_to)
    data = qn.Data("haar", {"slot": "U", "map": function}, cases={"U": "haar"})
    return qn.Task(qn.Network(["q0"], ["q0"], ops, dict.fromkeys(wires, dim)), data, cost)


@pytest.mark.parametrize(
    ("calls", "function", "parallel", "fidelity"),
    [
        (1, "inverse", False, 1 / 2),
        (2, "transpose", False, 3 / 4),
        (2, "inverse", True, cos(pi / 5) ** 2),
        (3, "inverse", False, cos(pi / 12) ** 2),
    ],
)
def test_combs_that_transform_a_unitary(calls, function, parallel, fidelity):
    """The entanglement fidelities are those of Quintino and Ebler."""
    assert_proves(transformation(calls, function, parallel=parallel), 2 * (1 - fidelity) / 3, "comb")


def test_channels_told_apart_in_sequence_and_in_parallel():
    """The success probabilities are those of Bavaresco, Murao and Quintino."""
    task = qn.load_task("discriminate_channels")
    assert qn.bound(task).bound == pytest.approx(1 - 0.8446977, abs=1e-6)
    slots = [qn.Slot([wire], name="E") for wire in "ab"]
    ops = [qn.Channel([], ["a", "b", "memory"]), *slots, qn.Measure(["a", "b", "memory"], "guess")]
    assert qn.bound(task.replace(network=qn.Network([], ["guess"], ops))).bound == pytest.approx(
        1 - 0.8346286, abs=1e-6
    )


def bell_task(payoffs, **keys):
    """Two qubit answers to two questions. `payoffs` has an observable for each pair of questions."""
    questions = round(sqrt(len(payoffs)))
    ops = [qn.Unitary(["a", "b"]), qn.Switch(["x"], ["a"]), qn.Switch(["y"], ["b"])]
    network = qn.Network(["x", "y"], ["a", "b"], ops, {"x": questions, "y": questions})
    return qn.Task(network, qn.Data("basis"), qn.ObservableCost(payoffs, **keys))


@pytest.mark.parametrize("tilt", [0, 0.5, 1.5])
def test_tilted_chsh(tilt):
    payoffs = [{"ZZ": -4, "ZI": -4 * tilt}, {"ZZ": -4}, {"ZZ": -4}, {"ZZ": 4}]
    assert_proves(bell_task(payoffs), -sqrt(8 + 2 * tilt**2), "NPA")


def test_chsh_with_answers_read_in_other_bases():
    assert_proves(bell_task([{"ZX": -4}, {"ZY": -4}, {"XX": -4}, {"XY": 4}]), -sqrt(8), "NPA")


def test_chsh_with_a_referee_who_has_a_noisy_memory():
    task = qn.load_task("chsh")
    referee = [qn.Gate(["a", "b"], "cx"), qn.Gate(["x", "y", "b"], "ccx"), qn.Noise(["b"], channel="bit_flip", p=0.1)]
    network = qn.Network(["x", "y"], ["b"], [*task.network.ops, *referee])
    assert_proves(qn.Task(network, qn.Data("basis", ["0"]), FIDELITY), 1 / 2 - 0.8 / sqrt(8), "NPA")


def test_chsh_as_a_formula_with_a_sign_for_each_case():
    cost = qn.FormulaCost(maximize="4 * sign * expect(C)", observables={"C": {"ZZ": 1}})
    data = qn.Data("basis", cases={"sign": [1, 1, 1, -1]}, paired=True)
    assert_proves(qn.Task(qn.load_task("chsh").network, data, cost, params={"sign": 1}), -sqrt(8), "NPA")


def test_a_player_who_must_always_give_one_answer_plays_classically():
    task = bell_task([{"ZZ": -4}, {"ZZ": -4}, {"ZZ": -4}, {"ZZ": 4}], subject_to=['probability("0", a) >= 1'])
    assert_proves(task, -2, "subject_to", within=1e-4)


def test_the_magic_square_is_won_always():
    """A row has even parity and a column odd, and the players lose where the two differ."""
    rows, columns = ([(a, b, a ^ b ^ parity) for a in range(2) for b in range(2)] for parity in range(2))
    losses = [np.diag([1.0 * (r[y] != c[x]) for r in rows for c in columns]) for x in range(3) for y in range(3)]
    ops = [qn.Unitary(["a", "b"]), qn.Switch(["x"], ["a"]), qn.Switch(["y"], ["b"])]
    network = qn.Network(["x", "y"], ["a", "b"], ops, {"x": 3, "y": 3, "a": 4, "b": 4})
    assert qn.bound(qn.Task(network, qn.Data("basis"), qn.ObservableCost(losses))).bound == pytest.approx(0, abs=1e-12)


def test_i3322():
    """Level 2 has the value 0.2509397, and a quantum strategy reaches 0.2508753."""
    joint, alice, bob = np.array([[1, 1, 1], [1, 1, -1], [1, -1, 0]]), [-1, 0, 0], [-2, -1, 0]
    payoffs = [
        {"II": c / 4 + a / 6 + b / 6, "ZI": c / 4 + a / 6, "IZ": c / 4 + b / 6, "ZZ": c / 4}
        for (a, b), c in zip(itertools.product(alice, bob), joint.ravel(), strict=True)
    ]
    found = qn.bound(bell_task([{key: -9 * value for key, value in each.items()} for each in payoffs]))
    assert -0.2510 < found.bound < -0.2508753


def test_cglmp_with_three_outcomes():
    """As a game: a − b is 0 or ±1 modulo 3, by the questions, with each winning pair of answers a sample."""
    rules = {"00": (0, 2), "01": (0, 1), "10": (2, 0), "11": (0, 2)}  # The differences that win, and that lose.
    inputs, targets, weights = [], [], []
    for (questions, (wins, loses)), a, b in itertools.product(rules.items(), range(3), range(3)):
        inputs.append(questions)
        targets.append(f"{a}{b}")
        weights.append({wins: 2, loses: 0}.get((a - b) % 3, 1))
    ops = [qn.Unitary(["a", "b"]), qn.Switch(["x"], ["a"]), qn.Switch(["y"], ["b"])]
    task = qn.Task(
        qn.Network(["x", "y"], ["a", "b"], ops, {"a": 3, "b": 3}), qn.Data(inputs, targets, weights), FIDELITY
    )
    assert_proves(task, 1 - (4 + 1 + sqrt(11 / 3)) / sum(weights), "NPA")


@pytest.mark.parametrize(("bits", "over"), [(2, "worst"), (3, "mean")])
def test_random_access_codes(bits, over):
    rows = list(itertools.product(*["01"] * bits, range(bits)))
    data = qn.Data(["".join(map(str, row)) for row in rows], [row[row[-1]] for row in rows])
    wires = [f"x{number}" for number in range(bits)]
    network = qn.Network([*wires, "y"], ["q"], [qn.Switch(wires, ["q"]), qn.Switch(["y"], ["q"])], {"y": bits})
    assert_proves(qn.Task(network, data, qn.FidelityCost(over=over)), 1 / 2 - 1 / sqrt(4 * bits), "dimension 2")


def test_four_bits_in_two_qubits_with_a_referee():
    assert_proves(qn.load_task("access_code_worst", params={"n": 4}), 1 / 2 - 1 / sqrt(8), "dimension 4")


def test_a_shared_pair_counts_towards_the_dimension_of_a_message():
    ops = [qn.Prepare(["q", "b"], "phi+"), qn.Switch(["x0", "x1"], ["q"]), qn.Switch(["y"], ["q", "b"])]
    task = qn.load_task("access_code")
    assert qn.bound(task.replace(network=qn.Network(["x0", "x1", "y"], ["q"], ops))).bound == 0


def code(qubits, **noise):
    wires = [f"q{number}" for number in range(qubits)]
    ops = [qn.Channel(["psi"], wires), *(qn.Noise([wire], **noise) for wire in wires), qn.Channel(wires, ["psi"])]
    return qn.Task(qn.Network(["psi"], ["psi"], ops), qn.Data("axis"), FIDELITY)


@pytest.mark.parametrize(("qubits", "p"), [(3, 0.1), (3, 1e-3), (5, 0.1), (9, 0.2)])
def test_the_repetition_code_is_optimal(qubits, p):
    failure = sum(comb(qubits, k) * p**k * (1 - p) ** (qubits - k) for k in range(qubits // 2 + 1, qubits + 1))
    assert_proves(code(qubits, channel="bit_flip", p=p), 2 * failure / 3, "PPT, no signalling", within=1e-7)


def test_a_code_is_bounded_alike_in_any_basis():
    turn = unitary_group.rvs(2, random_state=0)
    kraus = np.array([np.diag([1, sqrt(0.7)]), [[0, sqrt(0.3)], [0, 0]]])
    plain = qn.bound(code(3, channel="amplitude_damp", p=0.3)).bound
    assert 0.01 < plain == pytest.approx(qn.bound(code(3, kraus=turn @ kraus @ turn.conj().T)).bound, abs=1e-8)


def isotropic_ppt(pairs, fidelity, success):
    """Rains's linear program, in the weights of Φ and 1 − Φ on each pair, by the number of the latter."""
    flips = np.array([[1 / 2, 1 / 2], [-1 / 2, 3 / 2]])  # The eigenvalues of the partial transposes of Φ and 1 − Φ.
    polynomials = [np.polynomial.Polynomial(row) for row in flips]
    transposed = np.array([(polynomials[0] ** (pairs - k) * polynomials[1] ** k).coef for k in range(pairs + 1)])
    weights = np.array([comb(pairs, k) * fidelity ** (pairs - k) * (1 - fidelity) ** k for k in range(pairs + 1)])
    both = np.hstack([np.eye(pairs + 1)] * 2)
    rows = [np.hstack([-transposed, -transposed / 3]), np.hstack([transposed, -transposed]), both, transposed @ both]
    limits = np.repeat([0, 0, 1, 1], pairs + 1)
    best = linprog(np.r_[0 * weights, weights], np.vstack(rows), limits, [weights @ both], [success])
    return best.fun / success


@pytest.mark.parametrize(("pairs", "success"), [(2, 0.68), (4, 0.28), (8, 0.06)])
def test_werner_pairs(pairs, success):
    task = qn.load_task("distill_werner", params={"n": pairs})
    assert_proves(task.replace(cost=qn.FidelityCost(min_success=success)), isotropic_ppt(pairs, 0.7, success), "PPT")


def test_a_faint_imaginary_part_is_paid_for():
    """It splits the two lowest levels. The constraint always holds, but leaves the program no other symmetry."""
    energy = np.array([[0, 5e-9j, 0], [-5e-9j, 0, 0], [0, 0, 1]])
    observables = {"R": np.array([[1, 2, 3], [2, -1, 1], [3, 1, 0]])}
    cost = qn.ObservableCost(energy, observables=observables, subject_to=["expect(R) <= 4"])
    assert_proves(qn.Task(qn.Network([], ["a"], [qn.Unitary(["a"])], {"a": 3}), qn.Data(), cost), -5e-9, "")


def test_a_symmetric_extension_proves_bbpssw_optimal():
    f = 0.775
    bbpssw = (f**2 + (1 - f) ** 2 / 9) / (f**2 + 2 * f * (1 - f) / 3 + 5 * (1 - f) ** 2 / 9)
    assert qn.bound("distill").bound == pytest.approx(1 - 0.92225, abs=1e-4)
    assert_proves("distill", 1 - bbpssw, "symmetric extension", effort=2)


def unambiguous(cost):
    ops = [qn.Unitary(["a", "flag"]), qn.Postselect(["flag"], ["0"])]
    return qn.Task(qn.Network(["a"], ["a"], ops), qn.Data(["0", "+"], ["0", "1"]), cost)


def test_the_best_success_under_a_constraint():
    """With an error of ε among the conclusive runs, they are (1 − overlap) / (1 − 2 √(ε (1 − ε))) of all."""
    task = unambiguous(qn.FormulaCost(maximize="success", subject_to=["fidelity >= 0.95"]))
    assert_proves(task, -(1 - sqrt(1 / 2)) / (1 - 2 * sqrt(0.05 * 0.95)), "subject_to")


def test_a_constraint_without_room_is_granted_its_tolerance():
    """A fidelity that may miss 1 by 1e-11 gains about the root of that."""
    found = qn.bound(unambiguous(qn.FormulaCost(maximize="success", subject_to=["fidelity >= 1"])))
    assert 1e-6 < -(1 - sqrt(1 / 2)) - found.bound < 1e-5


def test_a_formula_times_the_success():
    errors = np.linspace(0, 1 / 2 - 1 / sqrt(8), 100_000)
    best = ((1 - 10 * errors) * (1 - sqrt(1 / 2)) / (1 - 2 * np.sqrt(errors * (1 - errors)))).max()
    task = unambiguous(qn.FormulaCost(maximize="success * (10 * fidelity - 9) + 2"))
    assert_proves(task, -best - 2, "success probability")


@pytest.mark.parametrize(("formula", "function"), [("trace_distance", float), ("(1 - fidelity)**2", np.square)])
def test_a_convex_formula_of_a_code(formula, function):
    task = code(3, channel="bit_flip", p=0.1).replace(cost=qn.FormulaCost(minimize=formula))
    assert_proves(task, function(2 / 3 * 0.028), "PPT")


def test_constraints_that_nothing_meets():
    task = qn.load_task("universal_not").replace(cost=qn.FidelityCost(subject_to=["fidelity >= 0.7"]))
    assert "no network of this shape can meet the constraints" in qn.bound(task).skipped[0]


def test_the_worst_case_ignores_the_weights():
    data = qn.Data(["0", "+"], ["0", "1"], [0.9, 0.1])
    task = qn.Task(qn.Network(["a"], ["a"], [qn.Unitary(["a"])]), data, qn.FidelityCost(over="worst"))
    assert_proves(task, 1 / 2 - 1 / sqrt(8), "worst case")


def test_a_convex_formula():
    task = qn.load_task("universal_not")
    assert_proves(task.replace(cost=qn.FormulaCost(minimize="trace_distance")), 1 / 3, "best channel", within=1e-6)
    assert_proves(task.replace(cost=qn.FormulaCost(maximize="3 * fidelity - 1")), -1, "best channel")
    assert qn.bound(task.replace(cost=qn.FormulaCost(maximize="purity()"))).method == "trivial"


def test_the_first_order_solver_agrees_and_is_named_if_missing(monkeypatch):
    monkeypatch.setattr(program, "_INTERIOR_WORK", 0)
    assert_proves("local_discrimination", 0.10092719955, "PPT", within=1e-6)
    monkeypatch.setitem(sys.modules, "scs", None)
    assert_proves("local_discrimination", 0.10092719955, "PPT")
    monkeypatch.setattr(program, "_MOST_INTERIOR_WORK", 0)
    assert "'bounds' extra" in qn.bound("local_discrimination").skipped[0]


def test_too_large_is_said_with_the_limit(cli):
    assert "is past the limit of 3,000,000" in cli("bound", "damping_channels", "--set", "n=9")


@pytest.mark.parametrize("name", ["chsh", "distill", "universal_not", "purify", "clone", "teleport"])
def test_a_certificate_is_checked_by_the_script_in_the_manual(name, cli, request, capsys):
    claimed = cli("bound", name, "-o", "proof.npz", "--json")["bound"]
    page = (request.config.rootpath / "docs/bounds.md").read_text(encoding="utf-8")
    script = next(block for block in page.split("```python")[1:] if "np.load" in block).split("```")[0]
    assert "qneuron" not in script
    exec(script, found := {})
    assert found["bound"] == pytest.approx(claimed, abs=1e-12)
    arrays = dict(np.load("proof.npz"))
    if "dual0" in arrays:
        np.savez("proof.npz", **arrays | {"dual0": arrays["dual0"] * 1.01})
        exec(script, found := {})
        assert found["bound"] < claimed


def test_a_wrong_effort_is_refused():
    for effort in (0, -1, float("nan"), 1e9, "high"):
        with pytest.raises(qn.QneuronError, match="effort"):
            qn.bound("chsh", effort=effort)
