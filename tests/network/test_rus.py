"""The repeat-until-success neuron against gate-level values and closed forms."""

import decimal
import json

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import qneuron as qn
from qneuron.tasks.objective import Objective

PI = np.pi


def lone(angle, depth=1, **keys):
    return qn.Network([], ["y"], [qn.RUS(["y"], depth, [], angle, **keys)])


def cost_and_slopes(task):
    """The cost at the network's own values, and its slope along each free coordinate."""
    objective = Objective(task)
    point = objective.space.given(np.zeros(objective.space.size))
    found = objective.evaluate(point)
    return found.cost, found.gradient, objective, point


def chance_and_slope(angle, depth):
    cost, (slope,), _, _ = cost_and_slopes(qn.Task(lone(angle, depth), qn.Data(None, "0"), qn.FidelityCost()))
    return cost, 2 * slope  # The coordinate is c, in φ = π/4 + c/2.


def sigmoid(angle, depth):
    return expit(2 ** (depth + 1) * np.log(np.abs(np.tan(angle))))


def test_it_matches_the_values_of_a_gate_level_simulation(shared):
    cases = json.loads((shared / "reference" / "rus_cases.json").read_text())["cases"]
    assert len(cases) == 12
    for case in cases:
        ket, expected = np.array(case["input_state"]["re"]) + 1j * np.array(case["input_state"]["im"]), case["expected"]
        cap = {"rus": None, "postselect": 1, "capped": case["max_attempts"]}[case["mode"]]
        ops = [
            qn.RUS([*map(str, n["inputs"]), str(n["target"])], n["k"], n["weights"], n["bias"], max_attempts=cap)
            for n in case["neurons"]
        ]
        inputs = list(map(str, range(len(ket).bit_length() - 1)))
        outputs = qn.Model(qn.Network(inputs, list(map(str, case["observed"])), ops)).run(ket)
        close = {"atol": 1e-10, "rtol": 0, "err_msg": case["name"]}
        assert_allclose(outputs.probabilities[0], expected["probabilities"], **close)
        assert_allclose(outputs.success[0], expected["keep_probability"], **close)
        if "rho" in expected:
            assert_allclose(
                outputs.rho[0], np.add(expected["rho"]["re"], np.multiply(1j, expected["rho"]["im"])), **close
            )


@pytest.mark.parametrize("depth", [0, 1, 2, 5, 20])
def test_the_activation_is_a_sigmoid_of_the_log_tangent(depth):
    angles = np.random.default_rng(depth).uniform(-7, 7, (5, 8))
    assert_allclose(qn.activation(angles, depth), sigmoid(angles, depth), atol=1e-12)
    assert_allclose(qn.activation([0, PI / 4, PI / 2], depth), [0, 0.5, 1], atol=1e-9)


def test_nested_loops_at_a_sixth_of_pi():
    assert chance_and_slope(PI / 6, 1) == pytest.approx((0.1, 0.83138439))
    assert chance_and_slope(PI / 6, 2)[0] == pytest.approx(1 / 82)


@pytest.mark.parametrize("depth", [0, 1, 3, 8, 20])
def test_slopes_are_exact_at_the_threshold_and_zero_at_the_poles(depth):
    for angle in (PI / 4, PI / 4 + 0.3 / 2**depth, -PI / 4 + 0.5 / 2**depth, 0.6):
        chance = sigmoid(angle, depth)
        slope = 2 ** (depth + 2) * chance * (1 - chance) / np.sin(2 * angle)
        assert chance_and_slope(angle, depth) == pytest.approx((chance, slope), rel=1e-8, abs=1e-12)
    for angle, chance in ((0, 0), (PI / 2, 1), (PI, 0), (-PI / 2, 1)):
        assert chance_and_slope(angle, depth) == pytest.approx((chance, 0), abs=1e-12)


@pytest.mark.parametrize("cap", [None, 1, 3])
@pytest.mark.parametrize(("depth", "bias", "weight"), [(1, 0, PI / 2), (2, 0, 0.9), (3, 0.7, PI / 2 - 0.7), (12, 0, 1)])
def test_slopes_of_coherences_match_differences_at_the_poles(depth, bias, weight, cap):
    neuron = qn.RUS(["x", "y"], depth, [weight], bias, max_attempts=cap)
    task = qn.Task(qn.Network(["x", "y"], ["x", "y"], [neuron]), qn.Data("+0", "phi+"), qn.FidelityCost())
    _, slopes, objective, point = cost_and_slopes(task)
    moves = 1e-6 * np.eye(2)
    differences = [(objective.costs(point + move)[0] - objective.costs(point - move)[0]) / 2e-6 for move in moves]
    assert_allclose(slopes, differences, atol=1e-7, equal_nan=False)


def test_a_cap_drops_the_runs_that_reach_it():
    outputs = qn.Model(lone(PI / 6, max_attempts=3)).run()
    assert (outputs.success[0], outputs.probabilities[0, 1]) == pytest.approx((0.947265625, 0.1))


@pytest.mark.parametrize(
    ("depth", "kept"),
    [
        (1, [0.5, 0.75, 0.9375, 0.9961, 0.9998]),
        (2, [0.125, 0.360, 0.755, 0.9809, 0.9988]),
        (3, [0.0078, 0.069, 0.396, 0.9245, 0.9949]),
        (4, [3.1e-5, 0.0024, 0.085, 0.7454, 0.9797]),
    ],
)
def test_the_share_of_runs_kept_at_the_threshold(depth, kept):
    found = [qn.Model(lone(PI / 4, depth, max_attempts=cap)).run().success[0] for cap in (1, 2, 4, 8, 12)]
    assert_allclose(found, kept, atol=5e-4)
    assert found[0] == pytest.approx(2.0 ** (1 - 2**depth))


@pytest.mark.parametrize(
    ("angles", "depth", "factor"),
    [((0.35, 1), k, d) for k, d in enumerate([1, 0.964, 0.866, 0.733, 0.537])]
    + [((-PI / 4, PI / 4), 1, 1 / 3), ((0.3, PI / 2 - 0.3), 3, 1), ((0, PI / 2), 4, 1)],
)
def test_failures_dephase_superposed_inputs(angles, depth, factor):
    neuron = qn.RUS(["x", "y"], depth, [angles[1] - angles[0]], angles[0])
    rho = qn.Model(qn.Network(["x"], ["x", "y"], [neuron])).run("+").rho[0]
    assert 2 * np.linalg.norm(rho[:2, 2:]) == pytest.approx(factor, abs=5e-4)


def exact_coherence(tangents, depth, cap):
    """The factor between two angles, from their tangents, in sixty digits."""
    with decimal.localcontext(prec=60):
        t, u, factor = *map(decimal.Decimal, tangents), 1
        for _ in range(depth):
            scale = factor**2 / ((1 + t * t) * (1 + u * u))
            success, retry = scale * ((1 + t**4) * (1 + u**4)).sqrt(), scale * 2 * t * u
            factor, t, u = success * (1 - (retry**cap if cap else 0)) / (1 - retry), t * t, u * u
        return float(factor)


@pytest.mark.parametrize(("depth", "cap"), [(10, None), (20, None), (20, 60), (5, 1), (6, 2)])
@pytest.mark.parametrize("gap", [0, 0.5, 2])
def test_rounding_does_not_grow_with_depth(depth, cap, gap):
    tangents = 1.0, 1 + gap / 2**depth
    neuron = qn.RUS(["x", "y"], depth, [np.arctan(tangents[1]) - PI / 4], PI / 4, max_attempts=cap)
    outputs = qn.Model(qn.Network(["x"], ["x", "y"], [neuron])).run("+")
    blocks = 2 * outputs.success[0] * outputs.rho[0].reshape(2, 2, 2, 2)
    expected = [[exact_coherence((t, u), depth, cap) for u in tangents] for t in tangents]
    assert_allclose(np.linalg.norm(blocks, axis=(1, 3)), expected, rtol=1e-8)
    assert np.trace(outputs.rho[0]) == pytest.approx(1, abs=1e-13)


@pytest.mark.parametrize(("depth", "cap"), [(0, None), (1, 2), (2, None), (3, None), (3, 2)])
def test_it_mixes_with_unitaries_and_noise_on_entangled_inputs(depth, cap):
    ops = [
        qn.Gate(["a", "y"], "cz"),
        qn.RUS(["a", "b", "y"], depth, [0.9, -0.4], 0.3, max_attempts=cap, name="n"),
        qn.Noise(["a", "y"], "amplitude_damp", 0.2),
        qn.Gate(["b"], "h"),
        qn.RUS(["y", "b", "a"], depth, max_attempts=cap, name="n", inverse=True),
    ]
    network = qn.Network(["a", "b", "y"], ["y", "a", "b"], ops)
    ket = np.random.default_rng(depth).normal(size=16).view(complex)
    ket /= np.linalg.norm(ket)
    outputs, (rho, success) = qn.Model(network).run(ket), oracle.run(network, ket)
    assert_allclose(outputs.rho[0], rho, atol=1e-10)
    assert outputs.success[0] == pytest.approx(success)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"weights": [1.0]}, "2 inputs and 1 weight"),
        ({"bias": 1.0}, "2 inputs and 0 weights"),
        ({"weights": [1.0, float("nan")]}, "finite"),
        ({"depth": -1}, "depth = -1"),
        ({"depth": 1.5}, "depth = 1.5"),
        ({"depth": 21}, "limit of 20"),
        ({"max_attempts": 0}, "max_attempts = 0"),
        ({"angles": "wide"}, "angles = 'wide'"),
        ({"weights": [1.0, 1.0], "angles": "bounded"}, "from 0 to 2, outside"),
    ],
)
def test_bad_keys_are_named(keys, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.RUS(["a", "b", "y"], **keys)


@pytest.mark.parametrize("arguments", [("pi",), (1j,), ([[1], [1, 2]],), (np.nan,), (None,), (0.3, -1), (0.3, 99)])
def test_the_activation_refuses_what_is_no_angle_or_depth(arguments):
    with pytest.raises(qn.QneuronError, match=r"angle =|depth"):
        qn.activation(*arguments)
