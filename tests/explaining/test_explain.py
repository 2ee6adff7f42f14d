"""`explain`: its words for known protocols, and the truth of its figures on random networks."""

import math
import re
from functools import cache, reduce

import numpy as np
import oracle
import pytest
from random_tasks import ADAPTIVE_KINDS, KINDS, kets, mixed, random_task
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.explaining import words
from qneuron.explaining.channels import action
from qneuron.explaining.entanglement import between
from qneuron.explaining.logic import formula

TELEPORTATION = """\
What is shared
  alice holds a and bob holds b. Their state is Φ+.
  They are maximally entangled, with 1 ebit.

Measurement
  alice measures psi and a in the Bell basis, and sends the result to bob.
    state of psi, a  probability  then bob, on b  fidelity
    Φ+               0.25         applies I       1
    Φ−               0.25         applies Z       1
    Ψ+               0.25         applies X       1
    Ψ−               0.25         applies Y       1
"""


@cache
def trained(name, seed=1):
    return qn.train(qn.load_task(name), seed=seed).model


def told(model):
    """The text on one line, with single spaces."""
    return " ".join(str(qn.explain(model if isinstance(model, qn.Model) else qn.Model(model))).split())


def test_teleportation_reads_alike_from_any_seed_and_once_simplified():
    models = [trained("teleport", seed) for seed in range(5)]
    (text,) = {str(qn.explain(model)) for model in [*models, qn.simplify(models[0], seed=0, effort=0.05)]}
    assert text.startswith(TELEPORTATION)
    assert "passes on every state unchanged" in text and "sends 1 qubit and 2 bits" in text


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("superdense", ["00 Φ+ 01 Φ− 10 Ψ+ 11 Ψ−", "orthogonal", "bob measures a and b in the Bell basis", "a = m1."]),
        ("bell_autoencoder", ["passes through h.", "Φ+ |0⟩ Φ− |1⟩"]),
        ("bit_flip_code", ["|0⟩ |000⟩ |1⟩ |111⟩", "meets the Knill-Laflamme conditions, so", "1, 0.944 and 0.944"]),
        ("chsh", ["0 a along Z 1 a along X", "b along (0.707, 0, 0.707)", "90° apart", "00 (0.427), 11 (0.427)"]),
        ("clone", ["shrinks every Bloch vector to 0.667 of its length"]),
        # A Werner pair of fidelity f has concurrence 2f − 1.
        ("distill", ["0.7 of Φ+ and 0.3 of white noise", "concurrence 0.55", "Z(a1)·Z(a2)·Z(b1)·Z(b2)=+1", "0.745"]),
    ],
)
def test_a_known_protocol_is_named_alike_from_two_seeds(name, phrases):
    text = told(trained(name))
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert told(trained(name, 2)) == text


def test_a_model_that_is_stopped_early_is_only_nearly_the_protocol():
    text = told(qn.train(qn.load_task("teleport"), seed=1, stop_at=1e-7).model)
    assert "nearly Φ+" in text and "applies nearly X" in text


def test_an_untrained_model_is_given_no_names():
    text = told(qn.train(qn.load_task("teleport"), seed=1, max_steps=0).model)
    assert not re.search("Φ|Ψ|Bell|maximally|unchanged|applies [IXYZ] ", text)


def test_entanglement_swapping_in_random_bases_is_recognised():
    """A Bell measurement, with local unitaries that the given pairs let the last party undo."""
    u, v = unitary_group.rvs(2, 2, random_state=3)
    ops = [qn.Prepare(["a", "b"], "phi+"), qn.Prepare(["c", "d"], "phi+"), qn.Unitary(["b"], u)]
    ops += [
        qn.Unitary(["c"], v),
        qn.Gate(["b", "c"], "cx"),
        qn.Gate(["b"], "h"),
        qn.Send(["b", "c"], "D", "classical"),
    ]
    ops += [qn.Unitary(["d"], v.conj()), qn.Gate(["c", "d"], "cx"), qn.Gate(["b", "d"], "cz")]
    ops += [qn.Unitary(["d"], u.conj().T)]
    network = qn.Network([], ["a", "d"], ops, parties={"A": ["a"], "relay": ["b", "c"], "D": ["d"]})
    text = told(qn.Task(network, qn.Data(targets=["phi+"]), qn.FidelityCost()))
    assert "relay measures b and c in the Bell basis" in text and "It leaves a, d in Φ+" in text
    assert "Φ+ 0.25 applies I 1 Φ− 0.25 applies Z 1 Ψ+ 0.25 applies X 1 Ψ− 0.25 applies Y 1" in text


def test_a_basis_that_the_task_fixes_is_kept():
    """Helstrom's axis for |0⟩ against |+⟩ is along the difference of their Bloch vectors."""
    task = qn.Task(qn.Network(["q"], ["q"], [qn.Unitary(["q"])]), qn.Data(["0", "+"], ["0", "1"]), qn.FidelityCost())
    text = told(qn.train(task, seed=1).model)
    assert "measures q along (−0.707, 0, 0.707)" in text and "Bases" not in text


def test_a_filter_is_given_with_the_entanglement_before_and_after():
    turn = oracle.rotation("y", 2 * math.acos(0.6 / 0.8))
    ops = [qn.Prepare(["a", "b"], np.array([[0.8, 0, 0, 0.6]])), qn.Switch(["a"], ["f"], [turn, np.eye(2)])]
    text = told(qn.Network([], ["a", "b"], [*ops, qn.Postselect(["f"], ["0"])], parties={"A": ["a"], "B": ["b"]}))
    assert "0.8|00⟩ + 0.6|11⟩" in text and "partly entangled, with 0.943 ebits" in text
    assert "probability of that is 0.72" in text and "accepts |1⟩ always and |0⟩ with probability 0.563" in text
    assert "It leaves a, b in Φ+" in text


def test_a_code_that_does_not_suit_its_noise_is_said_to_fail():
    ops = [qn.Gate(["q", "r"], "cx"), qn.Gate(["q", "s"], "cx"), qn.Noise(["q", "r", "s"], "phase_flip", 0.1)]
    text = told(qn.Network(["q"], ["q"], [*ops, qn.Gate(["q", "r"], "cx"), qn.Gate(["q", "s"], "cx")]))
    assert "|0⟩ |000⟩ |1⟩ |111⟩" in text and "does not meet the Knill-Laflamme conditions: they are off by 1" in text
    assert "entanglement fidelity 0." in text


def test_a_syndrome_is_given_as_parities_with_its_corrections():
    pairs = [qn.Gate(["q", "r"], "cx"), qn.Gate(["q", "s"], "cx")]
    ops = [*pairs, qn.Noise(["q", "r", "s"], "bit_flip", 0.1), *pairs, qn.Dephase(["r", "s"])]
    network = qn.Network(["q"], ["q"], [*ops, qn.Gate(["r", "s", "q"], "ccx")])
    explanation = qn.explain(qn.Model(qn.Task(network, qn.Data("axis"), qn.FidelityCost())))
    assert "measures Z(q)·Z(r) and Z(q)·Z(s)" in str(explanation)
    (facts,) = explanation.facts("measurement")
    assert facts["chances"] == pytest.approx([0.9**3 + 0.1**3, 0.09, 0.09, 0.09])
    assert facts["fidelities"][1:] == pytest.approx([1 - 2 / 3 * 0.1] * 3)


def test_a_classical_net_gets_its_truth_table_and_formulas():
    text = told(trained("xnor"))
    assert "y = x1 ⊕ x2 ⊕ 1." in text and "x1, x2 y 00 1 01 0 10 0 11 1" in text and "Hidden neurons" in text
    assert "1 when the number of ones is 2 or 3" in told(qn.classical([[[1, 1, 1]]], [[1.5]]))


def test_qutrits_are_described_by_what_no_basis_changes():
    ops = [qn.Unitary(["a", "b"]), qn.Send(["b"], "B", "quantum"), qn.Unitary(["s", "a"])]
    ops += [qn.Send(["s", "a"], "B", "classical"), qn.Switch(["s", "a"], ["b"])]
    network = qn.Network(["s"], ["b"], ops, dict.fromkeys("sab", 3), {"A": ["s", "a", "b"], "B": []})
    text = told(qn.train(qn.Task(network, qn.Data("haar"), qn.FidelityCost()), seed=1).model)
    assert "1.585 ebits" in text and text.count("a maximally entangled state 0.111 applies a unitary 1") == 9


def test_an_input_that_is_never_accepted_gives_nothing():
    assert "q q 0 0 1 nothing" in told(qn.Network(["q"], ["q"], [qn.Postselect(["q"], ["0"])]))


def test_what_is_too_wide_is_said_to_be():
    wires = list("abcdef")
    text = told(qn.Network(wires, wires[:1], [qn.Gate(wires, "cccccx"), qn.Gate(["a"], "h"), qn.Dephase(wires[:1])]))
    assert "too wide to describe" in text


@pytest.mark.parametrize("seed", range(12))
def test_the_effects_and_corrections_give_what_the_oracle_does(seed):
    """Turned back by their `bases`, they are the whole protocol."""
    rng = np.random.default_rng(seed)
    pair, state = mixed(rng, 1, 4) if seed % 2 else kets(rng, 1, 4), mixed(rng, 1, 2)[0]
    u, v = unitary_group.rvs(8, 2, random_state=seed)
    ops = [qn.Prepare(["a", "b"], "phi+" if seed % 3 == 0 else pair), qn.Unitary(["s", "a", "w"], u)]
    ops += [qn.Send(["s", "w"], "B", "classical"), qn.Unitary(["w", "b", "s"], v)]
    network = qn.Network(["s"], ["b"], ops, parties={"A": ["s", "a"], "B": ["b"]})
    explanation = qn.explain(qn.Model(qn.Task(network, qn.Data("axis"), qn.FidelityCost())))
    (shared,), (measured,) = explanation.facts("shared"), explanation.facts("measurement")
    stacks = shared["states"][0]["state"], measured["effects"], measured["corrections"][0]["choi"]
    rho, effects, chois = (t.conj().T @ x @ t for t, x in zip(shared["bases"] + measured["bases"], stacks, strict=True))
    left = np.einsum("kji,iajb->kab", effects, np.kron(state, rho).reshape(4, 2, 4, 2))
    assert np.allclose(np.einsum("kij,kiajb->ab", left, chois.reshape(4, 2, 2, 2, 2)), oracle.run(network, state)[0])
    mean = np.kron(np.eye(2) / 2, np.einsum("abcb->ac", rho.reshape(2, 2, 2, 2)))
    assert np.allclose(measured["chances"], np.einsum("kij,ji->k", effects, mean))


@pytest.mark.parametrize("seed", range(20, 40))
def test_any_network_is_explained_and_its_measurements_are_complete(seed):
    task = random_task(seed, kinds=ADAPTIVE_KINDS if seed % 2 else KINDS)
    explanation = qn.explain(qn.Model(task if seed % 3 else task.network))
    assert [section.kind for section in explanation.sections[-2:]] == ["overall", "resources"]
    assert "nan" not in str(explanation) and "\0" not in str(explanation)
    for facts in explanation.facts("measurement") if not any(op.kind == "rus" for op in task.network.ops) else ():
        if "effects" in facts:
            assert np.allclose(facts["effects"].sum(-3), np.eye(facts["effects"].shape[-1]))
    if seed % 3:
        assert explanation.facts("overall")[0]["cost"] == pytest.approx(oracle.cost(task), abs=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_a_ket_in_words_is_that_ket(seed):
    rng = np.random.default_rng(seed)
    vector = [kets(rng, 1, 8)[0], rng.choice([1, -1, 1j, -1j], 8), rng.normal(size=8)][seed % 3] * (rng.random(8) < 0.7)
    vector = vector / np.linalg.norm(vector)
    text = words.ket(vector, (2, 2, 2)).replace("−", "-")
    text = re.sub(r"([\d)i]?)\|(\d+)⟩", lambda m: f"{m[1]}{'*' * bool(m[1])}basis[0b{m[2]}]", text)
    text = re.sub(r"√(\d+)", r"\1**0.5", re.sub(r"(\d?)i(?!s)", lambda m: f"{m[1] or 1}j", text))
    assert abs(np.vdot(eval(text, {"basis": np.eye(8)}), vector)) == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("seed", range(10))
def test_a_formula_is_its_function(seed):
    values = np.random.default_rng(seed).integers(2, size=8)
    text = formula(values, ["a", "b", "c"])
    for bits, value in zip(np.ndindex(2, 2, 2), values, strict=True):
        if "when" in text:
            assert value == (str(sum(bits)) in text.partition(" is ")[2])
        else:
            assert value == eval(text.replace("⊕", "^").replace("·", "&"), dict(zip("abc", bits, strict=True)))


def test_entanglement_has_its_known_values():
    from qiskit.quantum_info import DensityMatrix, concurrence

    rng = np.random.default_rng(0)
    for rho in 0.8 * np.array([oracle.density(ket) for ket in kets(rng, 5, 4)]) + 0.2 * mixed(rng, 5, 4):
        assert between(rho, (2, 2), [0])[1]["concurrence"] == pytest.approx(concurrence(DensityMatrix(rho)), abs=1e-7)
    noisy = np.kron(oracle.density("phi+"), np.eye(2) / 2)
    assert between(noisy, (2, 2, 2), [0])[1] == {"log_negativity": pytest.approx(1)}
    assert between(noisy, (2, 2, 2), [2])[0] == "without distillable entanglement"


@pytest.mark.parametrize(
    ("kraus", "phrase"),
    [
        ([oracle.rotation("y", -1.0)], "applies a rotation by 57.3° about −Y"),
        ([oracle.GATES["h"]], "applies H"),
        ([reduce(np.kron, [oracle.GATES["x"], oracle.GATES["z"]])], "applies XZ"),
        ([np.diag([1, 0]), np.diag([1], 1)], "ignores its input and prepares |0⟩"),
        (
            [np.diag([1, 0.8]), np.diag([0.6], 1)],
            "shrinks the Bloch sphere's X, Y and Z axes to 0.8, 0.8 and 0.64, and shifts it by 0.36",
        ),
        ([oracle.GATES[p] / 3**0.5 for p in "xyz"], "reverses and shrinks every Bloch vector to 0.333 of its length"),
    ],
)
def test_a_channel_is_put_in_words(kraus, phrase):
    dims = [2] * (len(kraus[0]) // 2)
    assert action(sum(np.outer(k.T.ravel(), k.T.ravel().conj()) for k in kraus), dims, dims) == phrase


def test_the_command_gives_text_or_json_and_names_stay_text(cli):
    trained("teleport").save("teleport.qnn")
    result = cli("explain", "teleport.qnn", "--json")
    assert result["text"] + "\n" == cli("explain", "teleport.qnn")
    kinds = [section["kind"] for section in result["sections"]]
    assert kinds == ["shared", "measurement", "bases", "overall", "resources"]
    assert result["sections"][0]["facts"]["states"][0]["entanglement"]["alice"]["ebits"] == pytest.approx(1)
    assert "no values yet" in cli("explain", "teleport", code=2)
    qn.Model(qn.Network(["\x1b[2J"], ["\x1b[2J"], [])).save("odd.qnn")
    assert "On ?[2J," in cli("explain", "odd.qnn")


def test_a_correction_leaves_out_the_gates_of_an_earlier_measurement():
    """A CNOT between two parties ends with Z on the control, or nothing."""
    ops = [
        qn.Prepare(["a", "b"], "phi+"),
        qn.Unitary(["c", "a"]),
        qn.Send(["a"], "bob", "classical"),
        qn.Switch(["a"], ["b", "t"]),
        qn.Send(["b"], "alice", "classical"),
        qn.Switch(["b"], ["c"]),
    ]
    network = qn.Network(["c", "t"], ["c", "t"], ops, parties={"alice": ["c", "a"], "bob": ["t", "b"]})
    model = qn.train(qn.Task(network, qn.Data("haar", {"gate": "cx"}), qn.FidelityCost()), seed=1).model
    assert "b alice, on c 0 applies I 1 applies Z" in told(model)


def test_teleportation_reads_the_same_with_no_parties():
    ops = [qn.Unitary(["a", "b"]), qn.Unitary(["psi", "a"]), qn.Dephase(["psi", "a"]), qn.Unitary(["psi", "a", "b"])]
    text = told(qn.train(qn.Task(qn.Network(["psi"], ["b"], ops), qn.Data("axis"), qn.PauliCost()), seed=7).model)
    assert "a and b are prepared together. Their state is Φ+." in text
    assert "measures psi and a in the Bell basis" in text


def test_a_code_that_only_detects_errors_is_given_by_its_parities():
    """The [[4, 2, 2]] code: XXXX and ZZZZ, in some basis of each wire."""
    gates = [("h", "d"), ("cx", "ac"), ("cx", "bc"), ("cx", "da"), ("cx", "db"), ("cx", "dc")]
    ops = [*(qn.Gate(list(wires), gate) for gate, wires in gates), qn.Noise(list("abcd"), "depolarize", 0.1)]
    text = told(qn.Model(qn.Network(["a", "b"], list("abcd"), ops)))
    assert re.search(r"The code is the states with (\w\(\w\)·?){4}=.1 and (\w\(\w\)·?){4}=.1\.", text)
    assert "does not meet the Knill-Laflamme" in text and "It does detect any one of them." in text
