"""Training with default settings finds the known optima, and each optimiser and stopping rule does its job."""

import numpy as np
import oracle
import pytest
from random_tasks import kets, random_task

import qneuron as qn
from qneuron.bounds import stakes
from qneuron.tasks.objective import Objective


@pytest.fixture(scope="module")
def teleport():
    return qn.load_task("teleport")


def s_states(min_success):
    pair = (oracle.density("phi+") + oracle.density("00")) / 2
    ops = [qn.Prepare([f"a{n}", f"b{n}"], pair[None]) for n in (1, 2)]
    ops += [qn.Unitary(["a1", "a2"]), qn.Unitary(["b1", "b2"]), qn.Postselect(["a2", "b2"], ["00"])]
    return qn.Task(qn.Network([], ["a1", "b1"], ops), qn.Data(targets="phi+"), qn.FidelityCost(min_success=min_success))


@pytest.mark.parametrize("name", ["teleport", "bell_autoencoder"])
def test_exact_tasks_are_solved_from_every_seed(name):
    task = qn.load_task(name)
    fits = [qn.train(task, seed=seed) for seed in range(50)]
    assert max(fit.cost for fit in fits) < 1e-10
    assert {fit.stop for fit in fits} == {"reached"}
    assert oracle.cost(fits[0].model.task) < 1e-10


def test_teleportation_carries_states_that_it_never_saw(teleport):
    scores = qn.train(teleport, seed=0).model.evaluate({"random": 1000, "seed": 5})
    assert scores.costs.max() < 1e-10
    assert scores.fidelities.min() > 1 - 1e-10


@pytest.mark.parametrize(
    ("name", "fidelity"),
    [("clone", 5 / 6), ("distill", 0.8137584), ("damped_teleport", 0.701112)],
)
def test_tasks_that_cannot_be_done_perfectly_reach_their_best_value(name, fidelity):
    fit = qn.train(qn.load_task(name), seed=1)
    assert 1 - fit.cost == pytest.approx(fidelity, abs=1e-6)
    assert fit.stop in ("reached", "agreed")


def test_h2_ground_states_pass_through_one_qubit(shared):
    states = np.load(shared / "data/h2/h2_ground_states_derived.npz")["states"]
    wires = ["a", "b", "c", "d"]
    ops = [qn.Unitary(wires), qn.Reset(wires[1:]), qn.Unitary(wires)]
    seen = np.arange(40) % 7 == 0
    for cost in (qn.FidelityCost(), qn.PauliCost()):
        model = qn.train(qn.Task(qn.Network(wires, wires, ops), qn.Data(states[seen]), cost), seed=0).model
        assert model.evaluate(states[~seen]).fidelities.min() > 1 - 1e-10


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs", "adam", "momentum", "spsa"])
@pytest.mark.parametrize("seed", range(6))
def test_any_optimizer_lowers_any_cost_and_reports_it_truly(optimizer, seed):
    task = random_task(seed)
    fit = qn.train(task, optimizer=optimizer, seed=seed, restarts=1, max_steps=20)
    assert fit.cost == pytest.approx(oracle.cost(fit.model.task), abs=1e-7)
    assert fit.cost <= oracle.cost(task) + 1e-9


def test_given_values_at_a_saddle_are_trained_onward():
    network = qn.Network([], ["a"], [qn.Unitary(["a"], np.eye(2))])
    assert qn.train(qn.Task(network, qn.Data(targets="1"), qn.FidelityCost()), restarts=1).cost < 1e-12


def test_further_starts_leave_a_local_minimum_that_the_given_values_are_in():
    trapped = (qn.train(qn.load_task("damped_teleport"), seed=seed, restarts=1) for seed in range(20))
    model = next(fit.model for fit in trapped if fit.cost > 0.2999)
    assert qn.train(model, seed=0).fidelity == pytest.approx(0.701112, abs=1e-6)


def test_starts_never_agree_at_a_baseline(monkeypatch):
    task = qn.load_task("distill")
    monkeypatch.setattr(stakes, "baselines", lambda _: {"nothing": 1 - 0.8137584})
    assert qn.train(task, seed=0, restarts=40).stop == "exhausted"


def test_fixed_ops_stay_as_they_are():
    ops = [qn.Rotation(["a"], "y", 0.3, fixed=True, name="still"), qn.Rotation(["a"], "y", 0.1, name="free")]
    network = qn.train(
        qn.Task(qn.Network([], ["a"], ops), qn.Data(targets="1"), qn.FidelityCost()), seed=0
    ).model.network
    assert network["still"].angle == 0.3
    assert network["free"].angle == pytest.approx(np.pi - 0.3, abs=1e-5)


def test_stop_at_max_steps_and_going_on_from_a_model(teleport):
    rough = qn.train(teleport, seed=0, stop_at=1e-3)
    assert rough.stop == "reached"
    assert 1e-6 < rough.cost <= 1e-3
    short = qn.train(teleport, seed=0, max_steps=3, restarts=2)
    assert (short.stop, short.starts, short.steps, len(short.history)) == ("exhausted", 2, 6, 4)
    onward = qn.train(rough.model, seed=1)
    assert onward.history[0] == pytest.approx(rough.cost)
    assert onward.cost < 1e-12


@pytest.mark.parametrize(("least", "fidelity"), [(0.1875, (1 + 0.75**0.5) / 2), (0.3125, 0.9)])
def test_min_success_is_kept_at_the_best_fidelity(least, fidelity):
    fit = qn.train(s_states(least), seed=0, restarts=8)
    assert fit.success >= least
    assert fit.fidelity >= fidelity - 1e-6


def test_the_papers_training_beats_the_papers_figure(teleport):
    fit = qn.train(teleport, optimizer="momentum", seed=0, stop_at=1e-4)
    assert fit.stop == "reached"
    assert fit.model.evaluate({"random": 1000}).cost < 5.04e-4
    assert (np.diff(fit.history) > 0).any()  # One random sample a step, as in the paper's Fig. 6.


def test_finite_differences_follow_the_exact_gradient(teleport):
    exact, differences = (
        qn.train(teleport, optimizer="momentum", gradient=gradient, seed=0, max_steps=20)
        for gradient in ("exact", "differences")
    )
    assert differences.cost == pytest.approx(exact.cost, abs=1e-6)
    assert differences.evaluations == 20 * 2 * (16 + 16 + 64)


def test_teleportation_is_learned_from_shots(teleport):
    fit = qn.train(teleport.replace(cost=qn.FidelityCost()), shots=100, seed=0)
    assert fit.fidelity > 0.99
    assert fit.shots == fit.evaluations * 6 * 100 <= 2e7


@pytest.mark.parametrize("cost", [qn.PauliCost(), qn.FidelityCost(), qn.ObservableCost({"ZZ": 1, "XI": 0.5})])
def test_shots_give_an_unbiased_cost_under_post_selection(cost):
    objective = Objective(qn.load_task("distill").replace(cost=cost), points=2000, each_sample=True)
    points = np.tile(objective.space.random(np.random.default_rng(0)), (2000, 1))
    sampled = objective.costs(points, shots=40, rng=np.random.default_rng(1))[0]
    assert sampled.std() > 0.01
    assert sampled.mean() == pytest.approx(objective.costs(points)[0][0], abs=4 * sampled.std() / 2000**0.5)


def test_mini_batches_learn_a_gate():
    task = qn.Task(qn.bricks(2, 1), qn.Data({"random": 500}, {"gate": "cz"}), qn.FidelityCost())
    assert qn.train(task, batch=8, seed=0, max_steps=400).cost < 1e-4


@pytest.fixture(scope="module")
def noisy():
    """Few samples of the identity with noisy targets, which a large network overfits."""
    rng = np.random.default_rng(0)
    inputs = kets(rng, 12, 4)
    targets = inputs + 0.8 * kets(rng, 12, 4)
    data = qn.Data(inputs, targets / np.linalg.norm(targets, axis=1, keepdims=True))
    return qn.Task(qn.Network(["a", "b"], ["a", "b"], [qn.Unitary(["a", "b", "c", "d"])]), data, qn.FidelityCost())


def test_early_stopping_keeps_the_point_that_is_best_on_the_validation_data(noisy):
    held = qn.Data("axis", "axis")
    stopped = qn.train(noisy.replace(data=noisy.data.replace(validation=held)), seed=0, restarts=1, patience=5)
    full = qn.train(noisy, seed=0, restarts=1)
    assert stopped.steps < full.steps
    assert stopped.validation_cost == pytest.approx(stopped.model.evaluate("axis", "axis").cost)
    assert stopped.validation_cost < full.model.evaluate("axis", "axis").cost


@pytest.mark.parametrize("setting", [{"validation": 0.25}, {"folds": 3}])
def test_samples_can_be_held_out_by_a_setting(noisy, setting):
    fit = qn.train(noisy, seed=0, restarts=1, **setting)
    assert fit.validation_cost > fit.cost > qn.train(noisy, seed=0).cost - 0.1
    assert len(fit.model.task.samples) == 12


def test_single_precision_reports_the_double_precision_cost():
    fit = qn.train(qn.load_task("distill"), precision="single", seed=0, restarts=2)
    assert fit.cost == pytest.approx(oracle.cost(fit.model.task), abs=1e-12)
    assert 1 - fit.cost == pytest.approx(0.8137584, abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": "lbfgs", "rate": 0.1}, "rate is for adam"),
        ({"restarts": 0}, "restarts = 0 will not do"),
        ({"max_step": 5}, "Did you mean 'max_steps'"),
        ({"folds": 7}, "at least 7 samples"),
    ],
)
def test_bad_settings_are_refused(teleport, settings, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.train(teleport, **settings)


def test_a_singular_jacobian_is_damped_to_the_end():
    """Any two pure states fit in one qubit. Most of these residuals are redundant, which rounding can make exact."""
    task = qn.Task(qn.layers([2, 1, 2]), qn.Data(["00", "0+"]), qn.PauliCost())
    assert max(qn.train(task, seed=seed).cost for seed in range(12)) < 1e-12


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_log_loss_trains_from_a_fidelity_of_zero(precision):
    task = qn.Task(qn.Network(["q"], ["q"], [qn.Rotation(["q"], "y", 0)]), qn.Data(["0"], ["1"]), qn.LogLossCost())
    assert qn.train(task, seed=1, precision=precision).cost < 1e-5


def test_going_by_the_fidelity_still_ends_at_the_lowest_pauli_cost():
    """Noise keeps the cost just above zero, where the two costs have different optima."""
    layer = qn.layers([3, 3])
    network = layer.replace(ops=[*layer.ops, qn.Noise(layer.outputs, "amplitude_damp", 0.002)])
    task = qn.Task(network, qn.Data({"random": 12}), qn.PauliCost())
    auto, plain = (qn.train(task, seed=0, restarts=1, optimizer=optimizer) for optimizer in ("auto", "lbfgs"))
    assert auto.steps < plain.steps
    assert auto.cost == pytest.approx(plain.cost, rel=1e-4) == auto.model.evaluate().cost
