"""Cost landscapes (Wan et al., Fig. 7) against closed forms and the dense oracle."""

import csv

import numpy as np
import oracle
import pytest
from scipy.linalg import expm

import qneuron as qn

FIG_7 = {"x_range": (0, np.pi), "y_range": (-np.pi, np.pi), "points": 21, "seed": 0}


def fig_7(theta, phi):
    """For pure states of two qubits, the Pauli cost is 8 (1 − F); here F = (1 + n_x)²/4."""
    return 8 - 2 * (1 + np.sin(theta) * np.cos(phi)) ** 2


def test_the_surface_of_fig_7_and_its_path():
    found = qn.landscape(qn.load_task("projector"), start=(2.6, 1.2), **FIG_7)
    assert found.labels == ("neuron/theta", "neuron/phi")
    assert np.allclose(found.costs, fig_7(found.x[:, None], found.y), atol=1e-12)
    assert np.allclose(found.path_costs, fig_7(*found.path.T), atol=1e-12)
    assert np.allclose(found.path[[0, -1]], [(2.6, 1.2), (np.pi / 2, 0)], atol=1e-4)
    assert (np.diff(found.path_costs) < 0).all()


def test_a_step_is_eq_3(theta=2.6, phi=1.2, rate=0.01):
    found = qn.landscape(qn.load_task("projector"), start=(theta, phi), rate=rate, steps=1, **FIG_7)
    slope = np.imag([fig_7(theta + 1e-20j, phi), fig_7(theta, phi + 1e-20j)]) * 1e20
    assert np.allclose(found.path, [(theta, phi), (theta, phi) - rate * slope], atol=1e-9)


def test_a_rate_that_is_too_high_still_descends_and_stays_in_the_picture():
    found = qn.landscape(qn.load_task("projector"), start=(2.6, 1.2), rate=1e3, **FIG_7)
    assert (np.diff(found.path_costs) < 0).all()
    assert (np.abs(found.path - (np.pi / 2, 0)) <= (np.pi / 2, np.pi)).all()


def mixed(alpha=0.3, turn=0.2, case=0.4, w2=0.5, bias=0.3, part=-0.2):
    """A network with every kind of weight."""
    alphas = {"basis": {"alphas": {"Y": 0.6}}, "targets": [{"alphas": {"X": 0.1}}, {"alphas": {"Y": part}}]}
    ops = [
        qn.Neuron(["a", "b"], expm(1j * (alpha * oracle.pauli("XY") + 0.5 * oracle.pauli("ZX"))), name="u"),
        qn.Rotation(["a"], "y", turn, name="r", fixed=True),
        qn.Switch(["a"], ["b"], [{"alphas": {"Z": 0.1}}, {"alphas": {"X": case, "Z": 0.2}}], name="s"),
        qn.Neuron(["b", "c"], form="controlled", parts=alphas, name="n"),
        qn.RUS(["a", "c", "d"], 1, [0.1, w2], bias, max_attempts=1, name="y"),
    ]
    return qn.Task(qn.Network(["a"], ["d"], ops), qn.Data(["0", "+"], ["0", "1"]), qn.FidelityCost())


@pytest.mark.parametrize(
    "weights",
    [{"u/XY": "alpha", "r": "turn"}, {"s/1/X": "case", "y/w2": "w2"}, {"y/bias": "bias", "n/targets/1/Y": "part"}],
    ids=lambda weights: " ".join(weights),
)
def test_every_kind_of_weight_has_the_value_that_its_op_shows(weights):
    found = qn.landscape(mixed(), *weights, points=3, y_range=(0.1, 0.9), steps=2)
    for place, cost in [((found.x[0], found.y[2]), found.costs[0, 2]), (found.path[-1], found.path_costs[-1])]:
        assert cost == pytest.approx(oracle.cost(mixed(**dict(zip(weights.values(), place, strict=True)))), abs=1e-11)


def test_a_direction_moves_several_weights_from_the_model():
    found = qn.landscape(mixed(), {"u/XY": 2, "y/bias": -1}, "r", x_range=(0, 0.1), points=2, steps=0)
    assert found.costs[1, 0] == pytest.approx(oracle.cost(mixed(alpha=0.5, bias=0.2, turn=0.2 - np.pi)), abs=1e-11)


def test_a_bounded_neuron_is_followed_past_its_bounds():
    network = qn.Network(["a"], ["y"], [qn.RUS(["a", "y"], 1, [0.2], 0.3, "bounded", name="y")])
    found = qn.landscape(qn.Task(network, qn.Data("1", "0"), qn.FidelityCost()), points=7, steps=0)
    assert np.allclose(found.costs, qn.activation(found.x[:, None] + found.y))


@pytest.mark.parametrize("name", ["teleport", "distill", "chsh"])
def test_random_directions_pass_through_the_trained_model_and_follow_the_seed(name):
    fit = qn.train(qn.load_task(name), seed=1, restarts=1)
    first = qn.landscape(fit.model, points=3, steps=0)
    assert first.costs[1, 1] == pytest.approx(fit.cost, abs=1e-10)
    assert np.array_equal(first.costs, qn.landscape(fit.model, points=3, steps=0, seed=first.seed).costs)
    assert not np.allclose(first.costs, qn.landscape(fit.model, points=3, steps=0, seed=first.seed + 1).costs)


def test_impossible_post_selection_leaves_a_hole(tmp_path):
    ops = [qn.Rotation(["a"], "y", 1, name="$a$"), qn.Rotation(["b"], "y", 1, name="b"), qn.Postselect(["a"], ["1"])]
    found = qn.landscape(qn.Task(qn.Network([], ["b"], ops), qn.Data(None, "0"), qn.FidelityCost()), x_range=(0, 2))
    assert np.isnan(found.costs[0]).all()
    assert np.allclose(found.costs[1:], np.sin(found.y / 2) ** 2)
    assert qn.plot_landscape(found, view="contour").axes[0].get_xlabel() == r"\$a\$"


@pytest.mark.filterwarnings("error")
def test_the_command_writes_data_and_pictures(cli, tmp_path):
    flags = ["-x", "neuron/theta", "-y", "neuron/phi", "--y-range", -1, 1, "--points", 5]
    found = cli("landscape", "projector", *flags, "-o", "l.csv", "-o", "l.png", "--json")
    rows = list(csv.DictReader((tmp_path / "l.csv").read_text().splitlines()))
    x, y, costs = (np.array([float(row[key]) for row in rows]) for key in ("x", "y", "cost"))
    assert [row["part"] for row in rows] == ["grid"] * 25 + ["path"] * len(found["path"])
    assert np.allclose(costs, fig_7(x, y))
    assert costs[:25].tolist() == np.ravel(found["costs"]).tolist()
    assert (tmp_path / "l.png").read_bytes().startswith(b"\x89PNG")
    assert "along +1 neuron/phi" in cli("landscape", "projector", "-x", '{ "neuron/phi" = 1 }', "--points", 3)
    assert "kind of output" in cli("landscape", "projector", "-o", "l.txt", code=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": "y/bais"}, "x: unknown weight 'y/bais'. Did you mean 'y/bias'"),
        ({"y": "nothing"}, "y: unknown weight 'nothing'. Use one of: u/IX, r, s/0/X"),
        ({"x": "r", "y": "r"}, "do not span a plane"),
        ({"x": {}}, "do not span a plane"),
        ({"x": "r", "y": {"r": 1, "y/w1": 1}}, "the other moves it too"),
        ({"x": 3}, "will not do"),
        ({"x_range": (1, 1)}, "is empty"),
        ({"y_range": (0, np.inf)}, "will not do"),
        ({"start": (9, 0)}, "outside the ranges"),
        ({"points": 1}, "will not do"),
        ({"points": 10**6}, "past the limit"),
        ({"subject": qn.layers([1, 1])}, "no cost"),
        ({"subject": qn.Task(qn.Network(["a"], ["a"], []), qn.Data("0"), qn.PauliCost())}, "no weights"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.landscape(**{"subject": mixed()} | arguments)


@pytest.mark.parametrize("unit", [2.0**-66, 2.0**66])
def test_the_scale_of_the_cost_changes_neither_the_path_nor_the_picture(unit):
    def found(unit):
        ops = [qn.Rotation(["q"], "y", 1, name="a"), qn.Rotation(["q"], "x", 1, name="b")]
        return qn.landscape(qn.Task(qn.Network([], ["q"], ops), cost=qn.ObservableCost({"Z": unit})), points=9)

    scaled = found(unit)
    assert np.allclose(scaled.path, found(1).path) and scaled.path_costs[-1] / unit == pytest.approx(-1)
    assert qn.plot_landscape(scaled, view="surface").axes[0].get_zlim()[1] < 2 * unit


def test_instruments_learned_rules_and_conjugates_pass_through_the_model():
    ops = [
        qn.Unitary(["a"], name="u"),
        qn.Unitary(["b"], name="u", conjugate=True),
        qn.Channel(["a"], rank=2, name="c"),
    ]
    ops += [qn.Measure(["b"], "m", rank=1), qn.Filter(["a"], when={"m": 1}), qn.Postselect(["m"], "learn")]
    task = qn.Task(qn.Network(["a"], ["a"], ops), qn.Data(["0", "+"]), qn.FormulaCost(maximize="fidelity * success"))
    fit = qn.train(task, seed=0, restarts=1, max_steps=2)
    for axes in [(), ("c/3", "u/X")]:
        found = qn.landscape(fit, *axes, points=3, steps=0)
        assert found.costs[1, 1] == pytest.approx(fit.model.evaluate().cost) and np.ptp(found.costs) > 0.01


def test_an_infinite_cost_is_no_hill():
    ops = [qn.Rotation(["a"], "y", 1, name="a"), qn.Rotation(["a"], "z", 1, name="b")]
    found = qn.landscape(
        qn.Task(qn.Network([], ["a"], ops), qn.Data(None, "1"), qn.LogLossCost()), x_range=(0, 2), points=5
    )
    assert np.isposinf(found.costs[0]).all() and np.allclose(found.costs[1:, 0], -2 * np.log(np.sin(found.x[1:] / 2)))
    assert qn.plot_landscape(found).axes[0].get_zlim()[1] < 3
