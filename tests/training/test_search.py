"""Each strategy leaves the local minimum that it is for, and the search stops only for a reason."""

import numpy as np
import oracle
import pytest
from random_tasks import random_task

import qneuron as qn
from qneuron.engine.weights import WeightSpace
from qneuron.tasks.objective import Objective
from qneuron.training.recovery import Recovery
from qneuron.training.run import Run
from qneuron.training.setup import Setup
from qneuron.training.strategies import Start, Strategies
from qneuron.training.subnetworks import embedded, smaller_graphs


def code(qubits, channel, p, spare=()):
    wires = [f"q{number}" for number in range(qubits)]
    ops = [qn.Unitary(wires), qn.Noise(wires, channel, p), qn.Unitary([*wires, *spare])]
    return qn.Task(qn.Network(["q0"], ["q0"], ops), qn.Data("axis"), qn.FidelityCost())


def repeater(links, p):
    ops = []
    for link in range(links):
        ops += [qn.Prepare([f"r{link}", f"l{link + 1}"], "phi+"), qn.Noise([f"l{link + 1}"], "depolarize", p)]
    for node in range(1, links):
        held = [f"l{node}", f"r{node}"]
        ops += [qn.Unitary(held), qn.Dephase(held), qn.Switch(held, [f"l{links}"])]
    return qn.Task(qn.Network([], ["r0", f"l{links}"], ops), qn.Data(targets="phi+"), qn.FidelityCost())


def filters(pairs, outcome="0"):
    alice, bob = ([f"{party}{number}" for number in range(pairs)] for party in "ab")
    ops = [*(qn.Prepare(pair, "phi+") for pair in zip(alice, bob, strict=True)), qn.Noise(bob, "depolarize", 0.4)]
    ops += [qn.Unitary(alice), qn.Unitary(bob), qn.Postselect(alice[1:] + bob[1:], [outcome * 2 * (pairs - 1)])]
    return qn.Task(qn.Network([], ["a0", "b0"], ops), qn.Data(targets="phi+"), qn.FidelityCost())


def five_qubit_code(p):
    """It corrects the errors in the cosets of weight 0 and 1, whose weights are those of its enumerators."""
    error, none = p / 4, 1 - 3 * p / 4
    counts = {0: 1, 1: 15, 3: 60, 4: 135, 5: 45}
    return 2 / 3 * (1 - sum(count * error**weight * none ** (5 - weight) for weight, count in counts.items()))


def best_of(task, strategy, starts):
    setup = Setup(task, qn.Settings(seed=0))
    strategies, costs = Strategies(setup), []
    for attempt in range(starts):
        run = Run(setup, strategies, Start(1 + attempt, strategy, attempt))
        while run.advance():
            pass
        costs.append(run.outcome.cost)
    return min(costs)


def test_a_repeater_finds_bell_measurements():
    best = 0.75 * (1 - 0.95**8)
    fit = qn.train(repeater(8, 0.05), seed=0, stop_at=best + 1e-9)
    assert fit.cost == pytest.approx(best, abs=1e-8) and fit.strategies[0] in ("frozen", "tied")


@pytest.mark.parametrize(("strategy", "starts"), [("petz", 1), ("preconditioned", 3)])
def test_the_five_qubit_code_is_found_under_strong_noise(strategy, starts):
    assert best_of(code(5, "depolarize", 0.15), strategy, starts) == pytest.approx(five_qubit_code(0.15), rel=1e-6)


@pytest.mark.parametrize("p", [1e-3, 1e-6])
def test_a_code_for_weak_noise_is_found_and_nothing_worse_is_called_optimal(p):
    task, best = code(3, "bit_flip", p), 2 / 3 * (3 * p**2 - 2 * p**3)
    assert qn.train(task, seed=1, stop_at=1.01 * best).cost == pytest.approx(best, rel=0.01)
    rough = qn.train(task, seed=1, restarts=1, max_steps=40)
    assert rough.cost > 2 * best and not rough.optimal and rough.stop == "exhausted"


def test_a_walk_over_clifford_filters_finds_the_five_qubit_code_as_a_distillation_protocol():
    """It accepts the errors that commute with the stabilisers, and succeeds on the stabilisers themselves."""
    good, bad = 0.7**5 + 15 * 0.7 * 0.1**4, 30 * 0.7**2 * 0.1**3 + 18 * 0.1**5
    setup = Setup(filters(5), qn.Settings(seed=0))
    run = Run(setup, Strategies(setup), Start(1, "clifford"))
    while run.outcome.steps < 100:
        run.advance()
    assert run.outcome.cost == pytest.approx(bad / (good + bad), abs=1e-12)


def test_a_larger_code_does_as_well_as_the_one_inside_it():
    assert best_of(code(6, "depolarize", 0.05), "subnetworks", 1) <= five_qubit_code(0.05) * (1 + 1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_a_smaller_network_costs_the_same_inside_the_larger(seed):
    task = random_task(seed, kinds=["unitary", "switch", "noise", "dephase"])
    task, whole = task.replace(cost=qn.FidelityCost()), WeightSpace(task.graph)
    for graph in smaller_graphs(task.graph):
        small = Objective(task, graph=graph)
        point = small.space.random(np.random.default_rng(seed))
        network = task.network.with_values(whole.unpack(embedded(small.space, point, whole)))
        assert oracle.cost(task.with_network(network)) == pytest.approx(small.judge(point)[0], abs=1e-7)


def test_a_smaller_code_of_channels_costs_the_same_inside_the_larger():
    task = qn.load_task("damping_channels").with_params(n=3)
    whole, graphs = WeightSpace(task.graph), smaller_graphs(task.graph)
    assert [graph.dims["recover.environment"] for graph in graphs] == [4, 2, 1]
    for graph in graphs:
        small = Objective(task, graph=graph)
        point = small.space.random(np.random.default_rng(0))
        network = task.network.with_values(whole.unpack(embedded(small.space, point, whole)))
        assert oracle.cost(task.with_network(network)) == pytest.approx(small.judge(point)[0], abs=1e-12)


@pytest.mark.parametrize("outcome", "01")
def test_leaving_out_rejected_rows_changes_no_cost(outcome):
    task = filters(3, outcome)
    assert Setup(task, qn.Settings(seed=0)).formulation.space.size == 2 * 2 * 2 * 8
    fit = qn.train(task, seed=0, restarts=2)
    assert fit.cost == pytest.approx(oracle.cost(fit.model.task), abs=1e-12) == 1 - 11 / 14
    assert qn.train(fit.model, max_steps=0).cost == pytest.approx(fit.cost, abs=1e-12)


def test_the_petz_cost_is_that_of_the_petz_map_and_has_its_gradient():
    setup, rng = Setup(code(2, "amplitude_damp", 0.2), qn.Settings(seed=0)), np.random.default_rng(0)
    stage = next(Recovery(setup.formulation).stages(setup.formulation.space.random(rng)))
    problem, point, damping = stage.problem, stage.point, [np.diag([1, 0.8**0.5]), np.diag([0.2**0.5], 1)]
    kraus = [np.kron(a, b) @ point.view(complex).reshape(4, 2) for a in damping for b in damping]
    values, vectors = np.linalg.eigh(sum(k @ k.conj().T for k in kraus))
    inverse_root = vectors / np.sqrt(values) @ vectors.conj().T
    fidelity = sum(abs(np.trace(a.conj().T @ inverse_root @ b)) ** 2 for a in kraus for b in kraus) / 4
    assert problem.evaluate(point).cost == pytest.approx(1 - fidelity, abs=1e-10)
    direction = problem.manifold.project(point, rng.normal(size=len(point)))
    ahead, behind = (problem.evaluate(problem.manifold.retract(point, h * direction)).cost for h in (1e-6, -1e-6))
    assert problem.evaluate(point).gradient @ direction == pytest.approx((ahead - behind) / 2e-6, abs=1e-7)


def test_agreement_takes_several_strategies_and_names_the_next_best():
    fit = qn.train("damped_teleport", seed=0)
    assert fit.stop == "agreed" and len(fit.strategies) >= 4 and 3 <= fit.best_starts < fit.starts
    assert fit.next_best > fit.cost + 1e-6


def test_restarts_effort_and_an_unmet_stop_at_are_honoured():
    task = qn.load_task("distill")
    usual = qn.train(task, seed=0)
    assert qn.train(task, seed=0, effort=4).starts > 1.5 * usual.starts
    unmet = qn.train(task, seed=0, max_steps=3, stop_at=0.1, restarts=90)
    assert (unmet.stop, unmet.starts) == ("exhausted", 90)


@pytest.mark.parametrize("factor", [2.0**-66, 2.0**66])
@pytest.mark.parametrize(
    "cost",
    [
        lambda factor: qn.ObservableCost({"ZZ": factor, "XI": factor, "IX": factor}),
        lambda factor: qn.ObservableCost({"ZZ": factor, "XX": 0.5 * factor}),
        lambda factor: qn.PauliCost(coefficients={"ZZ": factor, "XX": factor, "YY": factor}),
    ],
)
@pytest.mark.parametrize("ops", [[qn.Unitary(["a", "b"])], [qn.Unitary(["a"]), qn.Unitary(["b"])]])
def test_the_unit_of_a_cost_changes_no_verdict(cost, ops, factor):
    network, data = qn.Network([], ["a", "b"], ops), qn.Data(targets="phi+")
    plain, scaled = (qn.train(qn.Task(network, data, cost(each)), seed=0) for each in (1.0, factor))
    assert (scaled.stop, scaled.optimal, scaled.starts) == (plain.stop, plain.optimal, plain.starts)
    assert scaled.cost / factor == pytest.approx(plain.cost, abs=1e-9)
