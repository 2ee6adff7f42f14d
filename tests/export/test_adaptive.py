"""Channels, filters, measurements, conditions, messages and slots give the engine's numbers in every format."""

from functools import partial
from pathlib import Path

import numpy as np
import oracle
import pytest
from circuit_cases import assert_drawn_from, engine, given, random_case
from other_simulators import exactly, on_aer, on_pennylane
from qiskit import qasm3, qpy
from random_tasks import ADAPTIVE_KINDS, kets, with_random_values
from scipy.stats import unitary_group

import qneuron as qn

NOISELESS = [kind for kind in ADAPTIVE_KINDS if kind != "noise"]


def small_case(seed, kinds, qubits, **options):
    """A random model whose circuit another simulator can follow quickly."""
    for attempt in range(100 * seed, 100 * seed + 100):
        model, ket = random_case(attempt, kinds, depth=1)
        if (circuit := qn.to_circuit(model, **options)).qubits <= qubits and circuit.bits <= 6:
            return circuit.model, ket
    raise AssertionError("no small case was drawn")


def assert_exact(model, ket, circuit, layout):
    (rho, success), wanted = exactly(circuit, layout, ket), engine(model, ket)
    assert np.abs(rho - wanted.rho[0]).max() < 1e-8
    assert success == pytest.approx(wanted.success[0], abs=1e-8)


def valued(*arguments, **keys):
    return qn.Model(with_random_values(qn.Network(*arguments, **keys), np.random.default_rng(0)))


@pytest.mark.parametrize("seed", range(12))
def test_a_random_adaptive_network_is_exact_in_qiskit_and_right_in_the_sampler(seed):
    model, ket = small_case(seed, ADAPTIVE_KINDS, 5, reuse=seed % 2 == 1)
    circuit = qn.to_qiskit(model, reuse=seed % 2 == 1, matrices=True)
    assert_exact(model, ket, circuit, circuit.metadata)
    shots, wanted = qn.to_circuit(model).sample(given(model, ket), shots=2000, seed=seed), engine(model, ket)
    assert_drawn_from(shots.probabilities * shots.kept.sum(), wanted.probabilities * wanted.success, 2000)


@pytest.mark.parametrize("seed", range(12, 14))
def test_a_random_adaptive_network_as_text_runs_on_aer(seed):
    model, ket = small_case(seed, NOISELESS, 5)
    layout, wanted = qn.to_circuit(model, measure=True).layout, engine(model, ket)
    counts = on_aer(qasm3.loads(qn.to_qasm(model, measure=True)), layout, ket, 400)
    assert_drawn_from(counts, wanted.probabilities[0] * wanted.success[0], 400)


@pytest.mark.parametrize("seed", range(16, 22))
def test_a_random_adaptive_network_in_pennylane_is_exact(seed):
    model, ket = small_case(seed, NOISELESS, 5, flat=True)
    assert np.abs(on_pennylane(qn.to_pennylane(model), ket, "default.qubit") - engine(model, ket).rho[0]).max() < 1e-8


@pytest.mark.parametrize(
    ("op", "qubits"),
    [
        (qn.Channel(["a"], ["b"], kraus=[oracle.GATES["h"] * part for part in (0.6, 0.8j, 0)], fixed=True), 1),
        (qn.Channel(["a"], ["b"], rank=2), 2),
        (qn.Channel(["a"], ["b"], rank=3), 3),
        (qn.Channel(["a", "b", "c"], ["b"], rank=4), 3),
        (qn.Filter(["a", "b", "c"], ["b"], kraus=unitary_group.rvs(8, random_state=0)[:2], fixed=True), 3),
        (qn.Filter(["a", "b", "c"], ["b"], rank=1), 4),
        (qn.Filter(["a"], ["b"], rank=1), 2),
        (qn.Measure(["a"], "b", rank=1), 1),
    ],
)
def test_an_operation_takes_only_the_ancillas_that_its_rank_needs(op, qubits):
    model = valued(op.wires, ["b"], [op])
    circuit, ket = qn.to_qiskit(model), kets(np.random.default_rng(0), 1, 2 ** len(op.wires))[0]
    assert circuit.num_qubits == qubits
    assert_exact(model, ket, circuit, circuit.metadata)


def test_a_message_of_three_values_is_held_in_binary():
    ops = [qn.Measure(["q"], "m", rank=1), qn.Send(["m"], "bob", "classical", copy=["n"])]
    ops += [
        qn.Switch(["n"], ["b"]),
        qn.Gate(["b"], "h", when={"n": [0, 2]}),
        qn.Postselect(["m", "b"], ["00", "11", "21"]),
    ]
    model = valued(["q"], ["n", "b"], ops, {"m": 3}, {"alice": ["q"], "bob": ["b"]})
    circuit, wanted = qn.to_circuit(model, measure=True), model.run("r")
    assert [len(qubits) for qubits in circuit.output_wires.values()] == [2, 1]
    expected = wanted.probabilities[0] * wanted.success[0]
    counts = on_aer(qasm3.loads(qn.to_qasm(model, measure=True)), circuit.layout, np.array(oracle.KETS["r"]), 1000)
    assert_drawn_from(counts, np.append(expected, [0, 0]), 1000)
    shots = circuit.sample("r", shots=2000, seed=0)
    assert_drawn_from(shots.probabilities[0] * shots.kept.sum(), expected, 2000)


def test_a_memory_of_four_levels_is_two_qubits():
    ops = [qn.Channel(["q"], ["memory"], rank=1), qn.Channel(["memory"], ["q"], rank=2)]
    model = valued(["q"], ["q"], ops, {"memory": 4})
    circuit = qn.to_qiskit(model)
    assert circuit.num_qubits == 2
    assert_exact(model, np.array([0.6, 0.8j]), circuit, circuit.metadata)


def test_an_oscillator_has_no_qubit_circuit():
    ops = [qn.Channel(["q"], ["mode"], rank=1), qn.Noise(["mode"], "loss", 0.1), qn.Channel(["mode"], ["q"])]
    with pytest.raises(qn.QneuronError, match="'mode' has 4 levels and holds a quantum state"):
        qn.to_qasm(valued(["q"], ["q"], ops, {"mode": 4}))


COMB = """
[params]
p = 0.0

[network]
inputs = ["a", "b"]
outputs = ["a", "b"]
ops = [
  { op = "slot", wires = ["b", "a"], name = "U" },
  { op = "noise", wires = ["a"], channel = "bit_flip", p = "p" },
  { op = "slot", wires = ["a", "b"], name = "U", transpose = true },
]

[data]
inputs = ["0r"]
targets = ["00"]
cases = { U = { file = "gates.npy" } }
"""


def test_a_slot_is_a_named_opaque_gate_or_the_case_that_is_picked(cli):
    gates, ket = unitary_group.rvs(4, 2, random_state=0), np.kron([1, 0], oracle.KETS["r"])
    np.save("gates.npy", gates)
    Path("comb.toml").write_text(COMB)
    swap = oracle.GATES["swap"]
    wanted = oracle.density(gates[1].T @ swap @ gates[1] @ swap @ ket)
    assert dict(qn.to_qiskit("comb.toml", noise=False).count_ops()) == {"U": 1, "U_transpose": 1}
    assert dict(qasm3.loads(qn.to_qasm("comb.toml", noise=False)).count_ops()) == {"slot_U": 1, "slot_U_transpose": 1}
    assert r"\textrm{U}^T" in qn.to_quantikz("comb.toml")
    function = qn.to_pennylane("comb.toml", noise=False)
    filled = partial(function, {"U": gates[1]})
    filled.inputs, filled.outputs = function.inputs, function.outputs
    assert np.allclose(on_pennylane(filled, ket, "default.qubit"), wanted)

    layout = cli("export", "comb.toml", "--to", "qiskit", "-o", "comb.qpy", "--case", 1, "--set", "p=1", "--json")
    flipped = oracle.density(gates[1].T @ oracle.pauli("XI") @ swap @ gates[1] @ swap @ ket)
    with open("comb.qpy", "rb") as file:
        assert np.allclose(exactly(qpy.load(file)[0], layout, ket)[0], flipped)
    shots = qn.to_circuit("comb.toml", case=1).sample(shots=2000, seed=0)
    assert_drawn_from(shots.probabilities[0] * 2000, wanted.diagonal().real, 2000)
    optics = qn.to_optics("comb.toml", case=1)
    assert np.allclose(oracle.density(optics.matrix[:, optics.entries] @ ket), wanted)
    for target in ("stim", "parts"):
        assert "--case" in cli("export", "comb.toml", "--to", target, "-o", "out", code=2)
    assert "no case 2" in cli("export", "comb.toml", "--to", "qasm3", "-o", "out", "--case", 2, code=2)
