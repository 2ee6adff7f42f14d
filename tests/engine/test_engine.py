"""The engine against the dense oracle and finite differences, on random networks of every op."""

import numpy as np
import oracle
import pytest
from random_tasks import KINDS, kets, random_task, with_random_values

import qneuron as qn
from qneuron.engine import planning, products, program, stages
from qneuron.engine.plan import Job, equal_weights
from qneuron.engine.readings import Reading
from qneuron.engine.simulator import Simulator
from qneuron.engine.weights import WeightSpace
from qneuron.network.op import Op
from qneuron.spec import members
from qneuron.tasks.objective import Objective

SEEDS = range(120)


def start(objective):
    return objective.space.given(np.zeros(objective.space.size))


def check_gradient(objective, seed=0):
    space, point = objective.space, start(objective)
    direction = space.project(point, np.random.default_rng([1, seed]).normal(size=space.size))
    direction /= np.linalg.norm(direction)
    ahead, behind = (objective.costs(space.retract(point, step * direction))[0] for step in (1e-5, -1e-5))
    evaluation = objective.evaluate(point)
    assert evaluation.gradient @ direction == pytest.approx((ahead - behind) / 2e-5, abs=2e-7, rel=1e-6)
    return evaluation


def test_random_networks_use_every_kind_of_op():
    assert {*KINDS, "send", "channel", "filter", "measure", "slot", "repeat", "project", "embed"} == {
        name for name, kind in members(Op).items() if kind.__module__.startswith("qneuron")
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_outputs_match_the_oracle(seed):
    task = random_task(seed)
    outputs = qn.Model(task).run()
    rho, success = map(
        np.array, zip(*(oracle.run(task.network, state) for state in task.samples.inputs.rho), strict=True)
    )
    np.testing.assert_allclose(outputs.rho, rho, atol=1e-11)
    np.testing.assert_allclose(outputs.success, success, atol=1e-12)
    np.testing.assert_allclose(outputs.probabilities, rho.diagonal(0, 1, 2).real, atol=1e-11)
    for place, marginals in enumerate(outputs.marginals.values()):
        np.testing.assert_allclose(marginals[0], oracle.one_wire(rho[0], outputs.dims, place), atol=1e-11)


@pytest.mark.parametrize("seed", SEEDS)
def test_costs_match_the_oracle_and_gradients_match_differences(seed):
    task = random_task(seed)
    expected = pytest.approx(oracle.cost(task), abs=1e-7 if not task.samples.targets.pure else 1e-9)
    assert qn.Model(task).evaluate().cost == expected
    assert check_gradient(Objective(task), seed).cost == expected


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_batches_stacks_and_jacobians_agree_with_one_pass(seed):
    task = random_task(seed)
    whole = Objective(task)
    point, space = start(whole), whole.space
    expected = whole.evaluate(point)
    batched = Objective(task, batch=min(2, len(task.samples))).evaluate(point)
    assert batched.cost == pytest.approx(expected.cost, abs=1e-9)
    np.testing.assert_allclose(space.project(point, batched.gradient - expected.gradient), 0, atol=1e-6)

    points = np.array([point, space.retract(point, space.project(point, np.full(space.size, 0.01))), point])
    np.testing.assert_allclose(
        Objective(task, points=3).costs(points)[0], [whole.costs(p)[0] for p in points], atol=1e-9
    )

    if not task.cost.pooled:
        residuals, jacobian = Objective(task, each_sample=True).linearize(point)
        np.testing.assert_allclose(space.project(point, 2 * residuals @ jacobian - expected.gradient), 0, atol=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_fused_kets_give_the_same_cost_and_gradient(seed, monkeypatch):
    task = random_task(seed, kinds=[kind for kind in KINDS if kind != "rus"], length=10)
    expected = Objective(task).evaluate(point := start(Objective(task)))
    monkeypatch.setattr(stages, "_DENSE_KETS", range(1 << 20))
    monkeypatch.setattr(stages, "_STORED_KETS", 0 if seed % 2 else 1 << 20)
    monkeypatch.setattr(stages.Planner, "_price", lambda self, option: -sum(stage.chain for stage in option))
    objective = Objective(task)
    evaluation = objective.evaluate(point)
    assert evaluation.cost == pytest.approx(expected.cost, abs=1e-9)
    np.testing.assert_allclose(objective.space.project(point, evaluation.gradient - expected.gradient), 0, atol=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_the_paths_for_large_tensors_are_right_on_small_ones(seed, monkeypatch):
    for module, name in ((program, "_SHARED"), (program, "_REUSED"), (products, "_LARGE"), (products, "_WORTH_A_CALL")):
        monkeypatch.setattr(module, name, 4)
    monkeypatch.setattr(planning, "_ROOMY", 1)
    task = random_task(seed)
    assert check_gradient(Objective(task), seed).cost == pytest.approx(oracle.cost(task), abs=1e-7)


@pytest.mark.parametrize("local", [False, True])
def test_a_deep_dense_network_is_lowered_to_kets(local):
    rng = np.random.default_rng(0)
    network = with_random_values(qn.bricks(13, 16), rng)
    inputs, targets = kets(rng, 4, 2**13).reshape(2, 2, -1)
    task = qn.Task(network, qn.Data(inputs, "0" * 13 if local else targets), qn.FidelityCost(local))
    state = inputs
    for op in network.ops:
        state = op.matrix @ state.reshape(2 << int(op.wires[0][1:]), 4, -1)
    state = state.reshape(2, -1)
    zeros = 1 - np.bitwise_count(np.arange(2**13)) / 13
    fidelities = abs(state) ** 2 @ zeros if local else abs(np.vecdot(targets, state)) ** 2
    objective = Objective(task)
    assert objective.plan.lowering == "fused kets"
    assert check_gradient(objective).cost == pytest.approx(1 - fidelities.mean(), abs=1e-12)
    np.testing.assert_allclose(qn.Model(task).run().kets, state, atol=1e-12)


@pytest.mark.parametrize("pure", [True, False])
def test_gradient_in_the_input_states(pure):
    rng = np.random.default_rng(1)
    network = with_random_values(qn.layers([2, 2, 1]), rng)
    states, change = (kets(rng, 3, 4) for _ in range(2))
    if not pure:
        states, change = (np.array([oracle.density(ket) for ket in stack]) for stack in (states, change))
    job = Job(network.graph, qn.States((2, 2), [states]), [Reading(open=("y1",))], equal_weights(3), incoming=True)
    simulator, seed = Simulator(planning.plan(job)), np.tile(oracle.pauli("Y").ravel(), (3, 1))
    ahead, behind, _ = (
        (simulator.forward(states=states + step * change)[0] * seed).sum().real for step in (1e-6, -1e-6, 0)
    )
    simulator.backward([seed])
    assert np.vdot(simulator.states_gradient(), change).real == pytest.approx((ahead - behind) / 2e-6, abs=1e-8)


def test_work_follows_width_and_not_the_number_of_wires():
    def work(depth):
        task = qn.Task(qn.layers([3] * depth), qn.Data({"random": 4}), qn.FidelityCost())
        return Objective(task).plan.work

    assert work(80) < 2.3 * work(40)


@pytest.mark.parametrize("depth", [1, 2, 3, 6])
def test_noise_that_would_widen_a_ket_past_memory_is_lowered_to_a_tensor_network(depth):
    network = qn.bricks(10, depth)
    noisy = network.replace(ops=[step for op in network.ops for step in (op, qn.Noise(op.wires, "depolarize", 0.1))])
    assert Objective(qn.Task(noisy, qn.Data({"random": 4}), qn.FidelityCost())).plan.lowering == "tensor network"


def test_only_the_used_columns_of_a_neuron_are_weights():
    assert WeightSpace(qn.layers([2, 1]).graph).size == 2 * 8 * 4


def test_weights_too_many_for_memory_are_refused_before_they_are_drawn():
    with pytest.raises(qn.QneuronError, match=r"these weights needs .* of memory"):
        qn.train(qn.Task(qn.layers([11] * 400), qn.Data({"random": 2}), qn.FidelityCost()))


@pytest.mark.parametrize("local", [False, True])
def test_a_job_too_big_for_memory_is_refused_with_the_figure(local):
    task = qn.Task(qn.bricks(60, 60), qn.Data("0" * 60), qn.FidelityCost(local))
    with pytest.raises(qn.QneuronError, match=r"needs .* of memory"):
        Objective(task)
