"""Constraints and the worst case, on lists of samples and over all pure states, against closed forms."""

import itertools
import math

import numpy as np
import oracle
import pytest
from random_tasks import kets, with_random_values
from scipy.optimize import minimize as polish

import qneuron as qn
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.optimizer import minimize
from qneuron.tasks.objective import Objective, TaskProblem

FILTER = [qn.Unitary(["q", "f"]), qn.Postselect(["f"], ["0"])]


def descend(task, seed=0):
    """The model at the end of one descent by L-BFGS, with no search around it."""
    objective = Objective(task)
    point = minimize(TaskProblem(objective), objective.space.random(np.random.default_rng(seed)), LBFGS(), 2000).point
    return qn.Model(task.with_network(task.network.with_values(objective.space.unpack(point))))


def s_states(cost):
    state = (oracle.density("phi+") + oracle.density("00")) / 2
    ops = [qn.Prepare(["a1", "b1"], state), qn.Prepare(["a2", "b2"], state)]
    ops += [qn.Unitary(["a1", "a2"]), qn.Unitary(["b1", "b2"]), qn.Postselect(["a2", "b2"], ["00", "11"])]
    return qn.Task(qn.Network([], ["a1", "b1"], ops), qn.Data(targets=["phi+"]), cost)


@pytest.mark.parametrize("unit", [1, 2.0**-66, 2.0**66])
def test_the_highest_success_at_a_given_fidelity_in_any_unit(unit):
    cost = qn.FormulaCost(maximize=f"{unit} * success", subject_to=[f"fidelity / {unit} >= 0.9 / {unit}"])
    scores = descend(s_states(cost)).evaluate()
    assert (scores.success, scores.feasible) == (pytest.approx(0.625, abs=1e-7), True)
    assert scores.fidelity >= 0.9 - 1e-9


def test_an_equality_on_a_plain_cost():
    scores = descend(s_states(qn.FidelityCost(subject_to=["success == 0.625"]))).evaluate()
    assert (scores.success, scores.fidelity, scores.feasible) == pytest.approx((0.625, 0.9, True), abs=1e-8)


def test_a_constraint_at_the_end_of_its_range_gives_unambiguous_discrimination():
    cost = qn.FormulaCost(maximize="success", subject_to=["fidelity >= 1"])
    scores = descend(qn.Task(qn.Network(["q"], ["q"], FILTER), qn.Data(["0", "+"], ["0", "1"]), cost)).evaluate()
    assert (scores.success, scores.feasible) == (pytest.approx(1 - math.sqrt(0.5), abs=2e-6), True)


def test_a_descent_leaves_the_saddle_at_which_every_run_is_accepted():
    ops = [qn.Prepare(["a", "b"], [0.8, 0, 0, 0.6]), qn.Filter(["a"])]
    cost = qn.FormulaCost(maximize="success", subject_to=["fidelity >= 1"])
    scores = descend(qn.Task(qn.Network([], ["a", "b"], ops), qn.Data(targets=["phi+"]), cost)).evaluate()
    assert (scores.success, scores.feasible) == (pytest.approx(2 * 0.6**2, abs=1e-5), True)


def test_an_impossible_constraint_is_named():
    with pytest.raises(qn.QneuronError, match=r"no start met fidelity >= 0\.99"):
        qn.train(s_states(qn.FidelityCost(subject_to=["fidelity >= 0.99"])), seed=0, restarts=1, max_steps=60)


def test_an_extra_constrains_wires_in_the_middle():
    ops = [qn.Unitary(["a"], name="first"), qn.Gate(["a"], "x")]
    limit = qn.FormulaCost(wires=["a"], after="first", subject_to=["expect(N) <= 0.3"])
    cost = qn.FidelityCost(extra=[limit], observables={"N": np.diag([0, 1])})
    model = descend(qn.Task(qn.Network([], ["a"], ops), qn.Data(targets=["0"]), cost))
    assert model.evaluate().fidelity == pytest.approx(0.3, abs=1e-7)


def test_the_worst_case_of_three_bits_in_a_qubit_ignores_the_weights():
    rows = [(bits, index) for bits in itertools.product("01", repeat=3) for index in range(3)]
    network = qn.Network([*"abcy"], ["q"], [qn.Switch([*"abc"], ["q"]), qn.Switch(["y"], ["q"])], {"y": 3})
    inputs, targets = ["".join(bits) + str(y) for bits, y in rows], [bits[y] for bits, y in rows]
    data = qn.Data([*inputs, "0000"], [*targets, "1"], [*range(1, 25), 0])
    scores = descend(qn.Task(network, data, qn.FidelityCost(over="worst")), 1).evaluate()
    assert scores.cost == scores.worst_cost == pytest.approx(0.5 - 0.5 / math.sqrt(3), abs=1e-8)


def test_the_worst_case_over_all_states_of_a_cloner():
    network = qn.Network(["q"], ["q", "c"], [qn.Unitary(["q", "c", "a"])])
    task = qn.Task(network, qn.Data("haar", {"copies": 2}), qn.FidelityCost(True, over="worst"))
    assert descend(task).evaluate().cost == pytest.approx(1 / 6, abs=1e-8)


def highest(function, dim):
    """The maximum of a function of a ket, by a search that knows nothing of its form."""

    def negated(parts):
        return -function(parts.view(complex) / np.linalg.norm(parts))

    start = min(kets(np.random.default_rng(0), 30, dim).view(float), key=negated)
    return -polish(negated, start, method="BFGS", options={"gtol": 1e-6}).fun


@pytest.mark.parametrize(
    ("dim", "cost", "selects"),
    [
        (2, qn.FidelityCost(), True),
        (2, qn.PauliCost(), False),
        (2, qn.FormulaCost(maximize="success * fidelity"), True),
        (3, qn.FormulaCost(minimize="probability('1')"), True),
    ],
)
def test_haar_means_all_pure_states(dim, cost, selects):
    network = qn.Network(["q"], ["q"], [qn.Unitary(["q", "f", "e"]), *FILTER[1:] * selects], {"q": dim})
    network = with_random_values(network, np.random.default_rng(dim))
    scores = qn.Model(qn.Task(network, qn.Data("haar"), cost.replace(over="worst"))).evaluate()

    def cost_of(ket):
        rho, success = oracle.run(network, ket)
        return oracle.sample_cost(cost, rho, oracle.density(ket), [dim], 0, success, ["q"])

    assert scores.cost == pytest.approx(highest(cost_of, dim), abs=1e-8)
    effect = sum(kraus.conj().T @ kraus for kraus in qn.Model(network).kraus())
    assert scores.worst_success == pytest.approx(np.linalg.eigvalsh(effect)[0], abs=1e-12)


def test_a_mean_over_all_states_reports_the_worst_one_too():
    network = qn.Network(["q"], ["q"], [qn.Rotation(["q"], "y", angle=0.4), qn.Rotation(["q"], "z", angle=0.7)])
    scores = qn.Model(qn.Task(network, qn.Data("haar"), qn.FidelityCost())).evaluate()
    assert scores.worst_cost == pytest.approx(1 - (math.cos(0.2) * math.cos(0.35)) ** 2)
    assert scores.cost == pytest.approx(2 / 3 * scores.worst_cost)


def test_min_success_holds_for_every_pure_state():
    ops = [qn.Gate(["q", "f"], "swap"), qn.Unitary(["f", "a"]), qn.Postselect(["a"], ["0"]), qn.Unitary(["q"])]
    task = qn.Task(qn.Network(["q"], ["q"], ops), qn.Data("haar"), qn.FidelityCost(pooled=True, min_success=0.2))
    model = descend(task)
    assert model.run({"random": 5000}).success.min() >= 0.2 - 1e-9
    # The effect has the eigenvalues 1 and 0.2, and the guess is its first eigenvector: (2 · 1 + 0.2) / (3 · 1.2).
    assert model.evaluate().fidelity == pytest.approx(2.2 / 3.6, abs=1e-7)


@pytest.mark.parametrize(
    ("dim", "cost"),
    [
        (3, qn.FidelityCost(over="worst")),
        (3, qn.FidelityCost(subject_to=["fidelity >= 0.5"])),
        (2, qn.FormulaCost(minimize="entropy()", over="worst")),
        (2, qn.FormulaCost(minimize="entropy()")),
    ],
)
def test_what_is_not_exact_over_all_states_is_refused(dim, cost):
    with pytest.raises(qn.QneuronError, match=r"exact only .* Use \{ random = N \}"):
        qn.Task(qn.Network(["q"], ["q"], FILTER[:1], {"q": dim}), qn.Data("haar"), cost)


def test_the_haar_mean_of_a_formula_uses_a_design_of_its_degree():
    network = qn.Network(["q"], ["q"], [qn.Unitary(["q"], matrix=np.eye(2))])
    task = qn.Task(network, qn.Data("haar"), qn.FormulaCost(minimize="probability('0')**5"))
    assert qn.Model(task).evaluate().cost == pytest.approx(1 / 6)


def test_the_haar_mean_of_a_pauli_extra_across_copies():
    # The outputs a and c stay in |0⟩, and the targets there are two copies of the first qubit's state (1 + r·σ)/2.
    # The cost is 4 Tr (|00⟩⟨00| − ρ⊗ρ)² = 4 − 2(1 + z)² + (1 + r²)², with ⟨r²⟩ = 3/5, ⟨z²⟩ = 1/5 and ⟨r⁴⟩ = 3/7.
    network = qn.Network(["p", "q"], [*"abcd"], [qn.Gate(["a", "c"], "swap"), qn.Gate(["b", "d"], "swap")])
    cost = qn.FidelityCost(extra=[qn.PauliCost(wires=["a", "c"])])
    scores = qn.Model(qn.Task(network, qn.Data("haar", {"copies": 2}), cost)).evaluate()
    assert scores.cost == pytest.approx(1 - 1 / 10 + 4 - 2 * (1 + 1 / 5) + 1 + 2 * 3 / 5 + 3 / 7, abs=1e-12)
