"""Exported circuits, run in Qiskit, Aer and PennyLane, give the engine's numbers."""

import math
import re
import runpy
import sys
from functools import cache
from pathlib import Path

import numpy as np
import oracle
import pytest
from circuit_cases import assert_drawn_from, engine, hopfield_letters, random_case
from other_simulators import exactly, on_aer, on_pennylane
from qiskit import qasm3, qpy, transpile
from qiskit.quantum_info import Operator
from random_tasks import KINDS, kets, mixed
from scipy.stats import unitary_group

import qneuron as qn

I, X, Y, Z = oracle.PAULI.values()  # noqa: E741
FEEDFORWARD = [*KINDS, "dephase", "dephase", "switch", "gate"]
NOISELESS = [kind for kind in FEEDFORWARD if kind != "noise"]


@cache
def trained(name):
    return qn.train(qn.load_task(name), seed=1).model


def statements(network, **options):
    """The lines of a network's text after its declarations, without comments."""
    lines = qn.to_qasm(network, **options).splitlines()[2:]
    return [line for line in lines if line and not line.startswith(("//", "qubit", "bit"))]


def assert_same_output(model, ket, circuit, layout):
    (rho, success), wanted = exactly(circuit, layout, ket), engine(model, ket)
    assert np.abs(rho - wanted.rho[0]).max() < 1e-9
    assert success == pytest.approx(wanted.success[0], abs=1e-9)


def assert_text_is_exact(network, **options):
    circuit, ket = qn.to_circuit(network, **options), kets(np.random.default_rng(0), 1, 2 ** len(network.inputs))[0]
    assert_same_output(circuit.model, ket, qasm3.loads(qn.to_qasm(network, **options)), circuit.layout)


def assert_pennylane_is_exact(model, ket, function):
    noisy = any(op.kind == "noise" for op in model.network.ops) and not model.network.postselects
    rho = on_pennylane(function, ket, "default.mixed" if noisy else "default.qubit")
    assert np.abs(rho - engine(model, ket).rho[0]).max() < 1e-9


@pytest.mark.parametrize("seed", range(8))
def test_a_random_network_as_text_is_exact(seed):
    model, ket = random_case(seed, NOISELESS, depth=1)
    options = {"reuse": seed % 2 == 1, "flat": seed % 3 == 2}
    circuit = qn.to_circuit(model, **options)
    assert_same_output(circuit.model, ket, qasm3.loads(qn.to_qasm(model, **options)), circuit.layout)


@pytest.mark.parametrize("seed", range(12, 24))
def test_a_random_noisy_network_in_qiskit_is_exact(seed):
    model, ket = random_case(seed, [*FEEDFORWARD, "noise"], depth=1)
    circuit = qn.to_qiskit(model, reuse=seed % 2 == 1, matrices=seed % 3 > 0)
    assert_same_output(model, ket, circuit, circuit.metadata)


@pytest.mark.parametrize("seed", range(24, 27))
def test_a_random_network_on_aer_gives_the_engines_outcomes(seed):
    model, ket = random_case(seed, NOISELESS)
    layout, wanted = qn.to_circuit(model, measure=True).layout, engine(model, ket)
    counts = on_aer(qasm3.loads(qn.to_qasm(model, measure=True)), layout, ket, 400)
    assert_drawn_from(counts, wanted.probabilities[0] * wanted.success[0], 400)


@pytest.mark.parametrize("seed", range(30, 46))
def test_a_random_network_in_pennylane_is_exact(seed):
    model, ket = random_case(seed, [kind for kind in KINDS if seed % 2 or kind != "noise"], depth=1)
    options = {"flat": True, "reuse": seed % 4 > 1}
    assert_pennylane_is_exact(qn.to_circuit(model, **options).model, ket, qn.to_pennylane(model, **options))


def test_teleportation_has_two_measurements_and_carries_every_axis_state():
    text, layout = qn.to_qasm(trained("teleport")), qn.to_circuit(trained("teleport")).layout
    assert text.count("measure") == 2
    circuit = qasm3.loads(text)
    for label in "01+-rl":
        assert np.abs(exactly(circuit, layout, np.array(oracle.KETS[label]))[0] - oracle.density(label)).max() < 1e-4


@pytest.mark.parametrize(("name", "label"), [("teleport", "1"), ("bell_autoencoder", "phi-"), ("xnor", "++")])
def test_a_trained_example_as_text_runs_on_aer(name, label, cli):
    trained(name).save("model.qnn")
    layout = cli("export", "model.qnn", "--to", "qasm3", "-o", "model.qasm", "--measure", "--json")
    ket = np.linalg.eigh(oracle.density(label))[1][:, -1]
    counts = on_aer(qasm3.load("model.qasm"), layout, ket, 200)
    assert_drawn_from(counts, trained(name).run(label).probabilities[0], 200)


def test_the_hopfield_letters_as_text_run_on_aer():
    network = hopfield_letters(depth=1)
    layout = qn.to_circuit(network, measure=True, reuse=True).layout
    cue = np.kron(np.full(8, 8**-0.5), np.eye(64)[0b100111])
    counts = on_aer(qasm3.loads(qn.to_qasm(network, measure=True, reuse=True)), layout, cue, 200)
    assert_drawn_from(counts, qn.Model(network).run("+++100111").probabilities[0], 200)
    assert_drawn_from(counts[0b111100111], np.array(19 / 20), 200)


def test_distillation_keeps_its_noise_or_says_that_it_does_not(cli):
    model = trained("distill")
    model.save("model.qnn")
    layout = cli("export", "model.qnn", "--to", "qiskit", "-o", "model.qpy", "--measure", "--json")
    assert (layout["keep"], layout["left_out"]) == ([{"bits": [0, 1], "outcomes": ["00", "11"]}], [])
    with open("model.qpy", "rb") as file:
        counts = on_aer(qpy.load(file)[0], layout, None, 1000)
    assert_drawn_from(counts, model.run().probabilities[0] * 0.745, 1000)

    cli("export", "model.qnn", "--to", "pennylane", "-o", "model.py")
    assert_pennylane_is_exact(model, None, runpy.run_path("model.py")["network"])

    printed = cli("export", "model.qnn", "--to", "qasm3", "-o", "model.qasm", "--measure")
    for said in (printed, Path("model.qasm").read_text()):
        assert "leaves out op 3 (noise)" in said
        assert "c[0] c[1] is 00 or 11" in said
    quiet = qn.Model(model.network.replace(ops=[op for op in model.network.ops if op.kind != "noise"])).run()
    assert_drawn_from(on_aer(qasm3.load("model.qasm"), layout, None, 400), quiet.probabilities[0] * quiet.success, 400)


def test_textbook_teleportation_is_written_gate_for_gate():
    start = [
        qn.Prepare(["a", "b"], "phi+"),
        qn.Gate(["psi", "a"], "cx"),
        qn.Gate(["psi"], "h"),
        qn.Dephase(["psi", "a"]),
    ]
    opening = ["h q[1];", "cx q[1], q[2];", "cx q[0], q[1];", "h q[0];", "c[0] = measure q[0];", "c[1] = measure q[1];"]
    corrections = ["if (c[0]) { z q[2]; }", "if (c[1]) { x q[2]; }"]
    for ending in (
        [qn.Gate(["psi", "b"], "cz"), qn.Gate(["a", "b"], "cx")],
        [qn.Gate(["b", "psi"], "cz"), qn.Dephase(["a"]), qn.Switch(["a"], ["b"], [1j * I, X])],
        [qn.Switch(["psi", "a"], ["b"], [I, X, Z, Y])],
        [qn.Unitary(["psi", "a", "b"], oracle.controlled([I, X, Z, Y]))],
    ):
        assert statements(qn.Network(["psi"], ["b"], start + ending)) == opening + corrections


def test_a_result_that_was_flipped_is_still_a_classical_control():
    ops = [qn.Dephase(["a"]), qn.Gate(["a"], "x"), qn.Gate(["a", "b"], "cx")]
    network = qn.Network(["a", "b"], ["a", "b"], ops)
    assert network.graph.is_classical("a", 2)
    assert statements(network)[-1] == "if (c[1]) { x q[1]; }"
    assert qn.to_circuit(network).counts.cnots == 0
    assert_text_is_exact(network)


def test_without_noise_the_file_can_be_transpiled_and_qiskit_2_1_reads_its_version(cli):
    trained("distill").save("model.qnn")
    layout = cli("export", "model.qnn", "--to", "qiskit", "-o", "model.qpy", "--no-noise", "--json")
    assert layout["left_out"] == ["op 3 (noise)"]
    with open("model.qpy", "rb") as file:
        assert qpy.get_qpy_version(file) <= 15
        circuit = transpile(qpy.load(file)[0], basis_gates=["cx", "u"], optimization_level=1)
    network = trained("distill").network
    assert_same_output(qn.Model(network.replace(ops=network.ops[:2] + network.ops[3:])), [1], circuit, layout)


def test_the_protocol_alone_takes_the_given_states_as_inputs():
    rng = np.random.default_rng(0)
    first, second, psi = kets(rng, 1, 4), kets(rng, 1, 2), kets(rng, 1, 2)
    ops = [qn.Prepare(["a", "b"], first), qn.Gate(["q", "a"], "cx"), qn.Reset(["a"]), qn.Prepare(["a"], second)]
    model = qn.Model(qn.Network(["q"], ["a", "b"], [*ops, qn.Gate(["a", "b"], "cz")]))
    circuit = qn.to_qiskit(model, protocol_only=True)
    assert (circuit.num_qubits, circuit.metadata["inputs"]) == (4, [0, 1, 2, 3])
    assert qn.to_circuit(model, protocol_only=True).counts.cnots == 2
    rho, _ = exactly(circuit, circuit.metadata, np.kron(psi[0], np.kron(first[0], second[0])))
    assert np.abs(rho - engine(model, psi[0]).rho[0]).max() < 1e-9
    shots = qn.to_circuit(trained("distill"), protocol_only=True).sample(shots=2000, seed=0)
    assert_drawn_from(shots.kept.sum(), np.array(0.745), 2000)


def test_a_switch_of_pauli_strings_becomes_named_gates():
    switch = qn.Switch(["m"], ["a", "b", "c"], [oracle.pauli("IIX"), -oracle.pauli("XYX")])
    lines = statements(qn.Network(["m", "a", "b", "c"], ["a"], [qn.Dephase(["m"]), switch]))
    assert lines[1:] == ["if (!c[0]) { x q[3]; }", "if (c[0]) {", "  x q[1];", "  y q[2];", "  x q[3];", "}"]


def test_named_gates_and_rotations_keep_their_names_and_all_their_digits():
    ops = [qn.Gate(["a", "b"], "swap"), qn.Gate(["b"], "sdg"), qn.Gate(["c", "a", "b"], "toffoli"), qn.Gate(["a"], "i")]
    ops += [qn.Rotation(["a"], "z", math.pi / 2 + 5e-10), qn.Rotation(["c"], "x", 1e-10, inverse=True)]
    assert statements(qn.Network(["a", "b", "c"], ["a"], ops)) == [
        "swap q[0], q[1];",
        "sdg q[1];",
        "ccx q[2], q[0], q[1];",
        f"rz({math.pi / 2 + 5e-10!r}) q[0];",
        "rx(-1e-10) q[2];",
    ]


@pytest.mark.filterwarnings("ignore:.*annotated:DeprecationWarning")  # Qiskit's importer warns of its own call.
@pytest.mark.parametrize("controls", ["", "c", "cc"])
def test_every_named_gate_means_the_same_in_every_format(controls):
    wires, rng, ops = list("abcd"), np.random.default_rng(0), []
    for name in ("x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "sxdg", "swap", "iswap"):
        ops.append(qn.Gate(rng.permutation(wires)[: len(controls) + 1 + ("swap" in name)], controls + name))
    model, ket = qn.Model(qn.Network(wires, wires, ops)), kets(rng, 1, 16)[0]
    assert [step.name for step in qn.to_circuit(model).steps] == [op.gate for op in ops]
    for circuit in (qasm3.loads(qn.to_qasm(model)), qn.to_qiskit(model)):
        assert Operator(circuit.reverse_bits()).equiv(model.run("basis").kets.T, atol=1e-10)
    assert_pennylane_is_exact(model, ket, qn.to_pennylane(model))


def test_switches_on_overlapping_measured_wires_stay_flat_and_exact():
    stacks = [unitary_group.rvs(2, 4, random_state=seed) for seed in range(3)]
    switches = [qn.Switch(list(pair), ["t"], stack) for pair, stack in zip(["ba", "bc", "ca"], stacks, strict=True)]
    ops = [qn.Dephase(["a", "b", "c"]), *switches, qn.Switch(["t"], ["a"], [X, I]), qn.Gate(["a", "b", "t"], "ccx")]
    network = qn.Network(["a", "b", "c", "t"], ["t", "a"], ops)
    assert_text_is_exact(network)
    assert not any(line.startswith(" ") and re.search("if|measure", line) for line in statements(network))
    ket = kets(np.random.default_rng(0), 1, 16)[0]
    assert_pennylane_is_exact(qn.Model(network), ket, qn.to_pennylane(network))


def test_a_mixed_state_is_purified_and_its_extra_qubits_can_be_reused():
    rng = np.random.default_rng(0)
    ops = [qn.Prepare(["a", "b"], mixed(rng, 1, 4)), qn.Prepare(["c"], mixed(rng, 1, 2)), qn.Gate(["b", "c"], "cx")]
    network = qn.Network([], ["c", "a", "b"], ops)
    assert [qn.to_circuit(network, reuse=reuse).qubits for reuse in (False, True)] == [6, 4]
    assert_text_is_exact(network, reuse=True)


def test_every_form_of_neuron_and_its_inverse_is_exact():
    forms = [
        {"form": "controlled"},
        {"form": "projector"},
        {"form": "circuit", "depth": 2, "gates": ["ry", "rzx", "cz"]},
    ]
    for keys in forms:
        neuron = qn.Neuron(["a", "b"], name="n", **keys)
        network = qn.Network(["a"], ["b", "a"], [neuron, qn.Gate(["a"], "t"), neuron.replace(inverse=True)])
        task = qn.Task(network, qn.Data("axis", "phi+"), qn.FidelityCost())
        assert_text_is_exact(qn.train(task, seed=0, max_steps=1, restarts=1).model.network)


def test_a_cap_on_nested_loops_drops_the_same_runs():
    network = qn.Network(["x"], ["x", "y"], [qn.RUS(["x", "y"], 2, [0.5], 0.4, max_attempts=2, inverse=True)])
    assert_text_is_exact(network)
    circuit, ket = qn.to_qiskit(network, measure=True), np.array([0.6, 0.8])
    wanted = engine(qn.Model(network), ket)
    assert_drawn_from(on_aer(circuit, circuit.metadata, ket, 1000), wanted.probabilities[0] * wanted.success[0], 1000)


def test_the_flat_profile_has_no_loops_and_reports_its_own_scores(cli):
    network = qn.Network([], ["y"], [qn.RUS(["y"], 2, weights=[], bias=math.pi / 6)])
    qn.Model(qn.Task(network, qn.Data(None, "0"), qn.FidelityCost())).save("model.qnn")
    result = cli("export", "model.qnn", "--to", "qasm3", "-o", "flat.qasm", "--flat", "--json")
    assert (result["cost"], result["success"]) == pytest.approx((1 / 82, (3**4 + 1) / 4**4))
    assert result["keep"] == [{"bits": [bit], "outcomes": ["0"]} for bit in range(3)]
    assert not {"while_loop", "for_loop", "if_else"} & set(qasm3.load("flat.qasm").count_ops())
    assert "flat profile" in cli("export", "model.qnn", "--to", "pennylane", "-o", "loops.py", code=2)
    assert not Path("loops.py").exists()


def test_names_stay_comments(cli):
    name = 'coding: utf-7 """ \n x q[0]; \u2028\r raise SystemExit \\'
    network = qn.Network([name], [name], [qn.Gate([name], "h", name=name), qn.Noise([name], "bit_flip", 0, name=name)])
    qn.Model(network).save("model.qnn")
    with pytest.warns(UserWarning, match="OpenQASM has no noise"):
        assert dict(qasm3.loads(qn.to_qasm(network)).count_ops()) == {"h": 1}
    cli("export", "model.qnn", "--to", "pennylane", "-o", "model.py")
    assert_pennylane_is_exact(qn.Model(network), np.array([1, 0]), runpy.run_path("model.py")["network"])


def test_the_photonic_formats_get_their_options(cli):
    neuron = qn.Neuron(["a", "b"], form="projector", parts={"theta": 0.3, "phi": 0.1})
    qn.Model(qn.Network(["a"], ["b"], [neuron])).save("model.qnn")
    for flags, optics in (([], "mesh"), (["--optics", "module"], "module")):
        assert cli("export", "model.qnn", "--to", "parts", "-o", "parts.csv", *flags, "--json")["optics"] == optics


def test_npz_holds_each_ops_matrix(cli):
    trained("teleport").save("model.qnn")
    result = cli("export", "model.qnn", "--to", "npz", "-o", "model.npz", "--json")
    assert (result["inputs"], result["outputs"]) == ([0], [2])
    assert np.array_equal(np.load("model.npz")["decode"], trained("teleport").network["decode"].matrix)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.qnn --to npz -o out --flat", "--flat does not apply to npz, only to qasm3, qiskit, pennylane"),
        ("model.qnn --to qasm3 -o out --matrices", "--matrices does not apply to qasm3, only to qiskit"),
        ("model.qnn --to qasm3 -o out --optics mesh", "--optics does not apply to qasm3, only to perceval"),
        ("model.qnn --to parts -o out --measure", "--measure does not apply to parts"),
        ("model.qnn --to qasm3 -o model.qnn", "would destroy"),
        ("model.qnn --to qasm3 -o nowhere/out", "does not exist"),
        ("teleport --to qasm3 -o out", "no values yet"),
        ("model.qnn --to qiskit -o out", "needs the 'qiskit' extra"),
    ],
)
def test_the_command_refuses_what_it_cannot_do(arguments, message, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "qiskit", None)
    trained("teleport").save("model.qnn")
    assert message in cli("export", *arguments.split(), code=2)
    assert not Path("out").exists()
