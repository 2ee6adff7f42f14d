"""The gate-level form: its counts, its shot sampler, and the real circuit of the rus neuron."""

import json
import math

import numpy as np
import pytest
from circuit_cases import assert_drawn_from, engine, given, hopfield_letters, random_case

import qneuron as qn
from qneuron.circuits.effort import rus_facts


def neuron(angle, depth, **keys):
    return qn.Network([], ["y"], [qn.RUS(["y"], depth, weights=[], bias=angle, **keys)])


def assert_mean(values, expected):
    assert abs(values.mean() - expected) <= 4.5 * values.std() / values.size**0.5 + 1e-12


@pytest.mark.parametrize("seed", range(40))
def test_shots_of_a_random_network_agree_with_the_engine(seed):
    model, ket = random_case(seed)
    circuit, exact = qn.to_circuit(model, reuse=seed % 2), engine(model, ket)
    shots = circuit.sample(given(model, ket), shots=4000, seed=seed)
    assert_drawn_from(shots.probabilities * shots.kept.sum(), exact.probabilities * exact.success, 4000)
    assert_mean(shots.attempts, circuit.effort(given(model, ket)).attempts)


@pytest.mark.parametrize("most", [None, 1, 3])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_real_neuron_agrees_with_the_closed_form_coherences_included(depth, most):
    fire = qn.RUS(["a", "b", "y"], depth, weights=[0.9, -0.5], bias=0.35, max_attempts=most)
    # The inputs and the target are read in other bases, so that their coherences count.
    ops = [fire, qn.Gate(["a"], "h"), qn.Rotation(["b", "y"], "yx", 1.1)]
    model = qn.Model(qn.Network(["a", "b", "y"], ["a", "b", "y"], ops))
    circuit, exact = qn.to_circuit(model), model.run(["phi+r", "++0"])
    shots, effort = circuit.sample(["phi+r", "++0"], shots=3000, seed=depth), circuit.effort(["phi+r", "++0"])
    assert circuit.qubits == 3 + depth
    assert_drawn_from(
        shots.probabilities * shots.kept.sum(1)[:, None], exact.probabilities * exact.success[:, None], 3000
    )
    for row in range(2):
        assert_mean(shots.attempts[row], effort.attempts_each[row])
        assert_mean(shots.gates[row] - 8 * shots.kept[row], effort.gates_each[row])  # Eight gates follow the neuron.


def test_expected_attempts_match_the_gate_level_reference(shared):
    for case in json.loads((shared / "reference" / "rus_cases.json").read_text())["cases"]:
        ket = np.array(case["input_state"]["re"]) + 1j * np.array(case["input_state"]["im"])
        ops = [
            qn.RUS([str(wire) for wire in (*cell["inputs"], cell["target"])], cell["k"], cell["weights"], cell["bias"])
            for cell in case["neurons"]
        ]
        inputs = list(map(str, range(len(ket).bit_length() - 1)))
        circuit = qn.to_circuit(qn.Network(inputs, inputs, ops), flat=case["mode"] == "postselect")
        assert circuit.effort(ket[None]).attempts == pytest.approx(case["expected"]["innermost_attempts"], abs=1e-10)


@pytest.mark.parametrize(("angle", "depth", "attempts"), [(math.pi / 6, 1, 1.6), (math.pi / 4, 5, 512), (0, 5, 16)])
def test_expected_attempts_of_one_neuron(angle, depth, attempts):
    assert qn.to_circuit(neuron(angle, depth)).effort().attempts == pytest.approx(attempts)


def test_a_cap_drops_runs_and_bounds_the_attempts():
    shots = qn.to_circuit(neuron(math.pi / 6, 1, max_attempts=3)).sample(shots=20000, seed=0)
    assert_drawn_from(shots.kept.sum(), np.array(0.947265625), 20000)
    assert shots.attempts.max() == 3
    assert (shots.outcomes[~shots.kept] == -1).all()


def test_a_wide_net_is_sampled_and_weighed_without_a_state_vector():
    rng = np.random.default_rng(0)
    inputs = [f"x{number}" for number in range(64)]
    ops = [qn.RUS([*inputs, hidden], weights=rng.normal(size=64), bias=0.1) for hidden in "gh"]
    model = qn.Model(qn.Network(inputs, ["y"], [*ops, qn.RUS(["g", "h", "y"], weights=[0.7, 0.5], bias=0.2)]))
    circuit, rows = qn.to_circuit(model), ["01" * 32, "0011" * 16]
    shots = circuit.sample(rows, shots=2000, seed=0)
    assert_drawn_from(shots.probabilities * 2000, model.run(rows).probabilities, 2000)
    assert_mean(shots.attempts, circuit.effort(rows).attempts)
    with pytest.raises(qn.QneuronError, match="count sampled shots' attempts"):
        circuit.effort("+" * 64)


def test_hopfield_letters_take_n_plus_t_plus_k_qubits():
    network = hopfield_letters(depth=2)
    assert qn.to_circuit(network).qubits == rus_facts(qn.Task(network))["qubits"] == 9 + 3 + 2
    assert qn.to_circuit(network, reuse=True).qubits == 9 + 1 + 2
    shots = qn.to_circuit(network, reuse=True).sample("+++100111", shots=5000, seed=0)
    assert_drawn_from(shots.probabilities[0, 0b111100111] * 5000, np.array(163 / 164), 5000)


def test_mixed_inputs_are_drawn_and_a_seed_repeats_the_shots():
    circuit = qn.to_circuit(qn.Network(["q"], ["q"], [qn.Gate(["q"], "h")]))
    first = circuit.sample({"array": np.array([[[0.5, 0.3], [0.3, 0.5]]])}, shots=4000)
    again = circuit.sample({"array": np.array([[[0.5, 0.3], [0.3, 0.5]]])}, shots=4000, seed=first.seed)
    assert np.array_equal(first.outcomes, again.outcomes)
    seeded = circuit.sample({"array": np.array([[[0.5, 0.3], [0.3, 0.5]]])}, shots=4000, seed=0)
    assert_drawn_from(seeded.probabilities * 4000, np.array([0.8, 0.2]), 4000)


def test_the_facts_of_a_rus_network():
    assert rus_facts(qn.load_task("teleport")) == {}
    assert rus_facts(qn.load_task("xnor")) == {"qubits": 7, "ancillas": 2, "attempts": None, "gates": None}
    # Each of 2 attempts has two bias gates and a controlled Ry(π), and 1 recovery has two gates.
    assert rus_facts(qn.Task(neuron(math.pi / 4, 1)))["gates"] == pytest.approx(8)
    assert rus_facts(qn.Task(neuron(math.pi / 4, 20)))["attempts"] == pytest.approx(4**20 / 2)


def test_counts_are_of_the_circuit_as_written():
    ops = [qn.Gate(["a", "b"], "swap"), qn.Gate(["a", "b", "c"], "ccx"), qn.Rotation(["b", "c"], "zz", 0.3)]
    ops += [qn.Dephase(["a"]), qn.Gate(["a", "b"], "cx"), qn.Reset(["c"]), qn.RUS(["b", "c"], weights=[0.3], bias=0.1)]
    counts = qn.to_circuit(qn.Network(["a", "b"], ["c"], ops)).counts
    assert (counts.qubits, counts.measurements, counts.resets, counts.loops) == (4, 3, 1, 1)
    assert (counts.gates, counts.cnots) == (1 + 1 + 3 + 1 + 2 * 5 + 2, 3 + 6 + 2 + 2 * (2 + 1 + 2))


@pytest.mark.parametrize("margin", [0.003, 0.1, math.pi / 12, 0.7])
@pytest.mark.parametrize("error", [0.4, 0.1, 1 / 82, 1e-3, 1e-12])
def test_the_least_depth_is_the_first_that_is_good_enough(error, margin):
    good = [qn.activation(math.pi / 4 - margin, depth) <= error * (1 + 1e-9) for depth in range(16)]
    assert qn.least_depth(error, margin) == good.index(True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qn.least_depth(0, 0.1), "error = 0 will not do"),
        (lambda: qn.least_depth(2, 0.1), "not a probability"),
        (lambda: qn.least_depth(0.1, 30), "radians"),
        (lambda: qn.least_depth(0.1, math.nan), "margin = nan will not do"),
        (lambda: qn.to_circuit(3), "expected a fit"),
        (lambda: qn.to_circuit(qn.load_task("teleport")), "no values yet"),
        (lambda: qn.to_circuit(qn.Network(["t"], ["t"], [], {"t": 3})), "'t' has 3 levels"),
        (lambda: qn.to_circuit(neuron(0.3, 20)), "past the limit of 2,000,000"),
        (lambda: qn.to_circuit(neuron(0.3, 1)).sample(shots=0), "shots = 0 will not do"),
        (lambda: qn.to_circuit(neuron(0.3, 1)).sample(shots=10**13), "Take fewer"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(qn.QneuronError, match=message):
        call()
