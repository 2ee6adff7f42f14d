"""Each sentence of `explain` is a result: weak effects, fixed bases, filters and stabilisers, against the oracle."""

import re

import numpy as np
import oracle
import pytest
from scipy.linalg import expm

import qneuron as qn

NUMBER = r"−?\d[\d.]*(?:e-\d+)?"
AXES = [oracle.density(label) for label in "+r0"]


def told(subject):
    return " ".join(str(qn.explain(subject)).split())


def numbers(text):
    return [float(each.replace("−", "-").rstrip(".")) for each in re.findall(NUMBER, text)]


def gates(text):
    return [qn.Gate(list(wires), gate) for gate, wires in (each.split(":") for each in text.split())]


def teleportation():
    ops = [qn.Prepare(["a", "b"], "phi+"), *gates("cx:sa h:s"), qn.Dephase(["s", "a"]), *gates("cx:ab cz:sb")]
    return qn.Network(["s"], ["b"], ops)


def weak_op(rng, wire, size):
    channel = rng.choice(["depolarize", "bit_flip", "phase_flip", "amplitude_damp", "phase_damp", "rotation"])
    if channel == "rotation":
        return qn.Rotation([wire], rng.choice(list("xyz")), size, fixed=True)
    return qn.Noise([wire], channel, size)


@pytest.mark.parametrize("seed", range(24))
def test_a_weak_op_anywhere_shows_with_the_size_that_the_oracle_gives(seed):
    rng, size = np.random.default_rng(seed), [7.5e-4, 1e-6, 1e-9][seed % 3]
    ops = list(teleportation().ops)
    ops.insert(rng.integers(1, 4), weak_op(rng, rng.choice(list("sab")), size))
    network = teleportation().replace(ops=ops)

    def bloch(rho):
        return np.array([np.trace(oracle.pauli(letter) @ oracle.run(network, rho)[0]).real for letter in "XYZ"])

    shift = bloch(np.eye(2) / 2)
    matrix = np.array([bloch(rho) - shift for rho in AXES]).T
    text = qn.explain(network).sections[-2].sentences[0].partition("the network")[2]
    losses, deviation = 1 - np.linalg.svd(matrix, compute_uv=False), np.abs(matrix - np.eye(3)).max()
    assert "nan" not in told(network) and ("unchanged" in text) == (max(deviation, *abs(shift)) < 1e-13)
    if "rotation" in text:
        angle = np.linalg.norm(matrix - matrix.T) / 8**0.5
        assert np.radians(numbers(text)[0]) == pytest.approx(angle, rel=0.01, abs=0) and losses.max() < 1e-12
    elif "shrinks" in text:
        factors = numbers(text.partition(", and ")[0])
        assert sorted(1 - np.resize(factors, 3)) == pytest.approx(sorted(losses), rel=0.05, abs=2e-13)
        assert ("shifts" in text) == (np.linalg.norm(shift) > 1e-13)
    else:
        assert "unchanged" in text


@pytest.mark.parametrize("size", [1e-4, 1e-9])
@pytest.mark.parametrize("cost", [qn.FidelityCost(), qn.PauliCost()])
def test_weak_noise_is_not_taken_for_the_residue_of_training(size, cost):
    ops = [qn.Unitary(["q"], name="u"), qn.Noise(["q"], "depolarize", size), qn.Unitary(["q"], name="u", inverse=True)]
    text = told(
        qn.train(qn.Task(qn.Network(["q"], ["q"], ops), qn.Data("axis"), cost), seed=0, max_steps=0, restarts=1)
    )
    assert f"shrinks every Bloch vector to {1 - size} of its length" in text and "fidelity 1." not in text


@pytest.mark.parametrize("size", [1e-4, 1e-9])
def test_weak_entanglement_mixing_and_measuring_all_show(size):
    def shared(state):
        return told(qn.Network([], ["a", "b"], [qn.Prepare(["a", "b"], state)], parties={"A": ["a"], "B": ["b"]}))

    ebits = size**2 * (1 - 2 * np.log(size)) / np.log(2)
    assert f"partly entangled, with {ebits:.3g} ebits" in shared(np.array([[np.sqrt(1 - size**2), 0, 0, size]]))
    assert f"{4 * size / 3:.3g} of white noise" in shared({"werner": 1 - size})
    assert f"concurrence {2 * size:.3g}" in shared({"werner": 0.5 + size})
    probe = qn.Gate(["q", "m"], matrix=expm(1j * size * oracle.pauli("ZY")))
    text = told(qn.Network(["q"], ["q"], [*gates("h:m"), probe, qn.Dephase(["m"])]))
    assert f"measures q weakly: its effects are within {size:.2g} of" in text


def test_a_rare_outcome_keeps_its_row():
    pairs = gates("cx:qr cx:qs")
    ops = [*pairs, qn.Noise(list("qrs"), "bit_flip", 1e-9), *pairs, qn.Dephase(["r", "s"]), *gates("ccx:rsq")]
    text = told(qn.Task(qn.Network(["q"], ["q"], ops), qn.Data("axis"), qn.FidelityCost()))
    assert text.count(" 1e-09 ") == 3 and "0.999999997" in text


def test_the_users_own_gates_fix_the_basis():
    pairs = gates("cx:qa cx:qb")
    noise = [qn.Noise(["q"], "bit_flip", 0.05), qn.Noise(["a"], "bit_flip", 0.02), qn.Noise(["b"], "phase_flip", 0.05)]
    for decoder in ([*pairs, *gates("ccx:abq")], [qn.Unitary(list("qab"))]):
        task = qn.Task(qn.Network(["q"], ["q"], [*pairs, *noise, *decoder]), qn.Data("axis"), qn.FidelityCost())
        text = told(qn.train(task, seed=0, restarts=1) if len(decoder) == 1 else task)
        assert "|0⟩ |000⟩ |1⟩ |111⟩" in text and "Bases" not in text
    ops = [qn.Prepare(["a", "b"], "psi-"), *gates("h:a"), qn.Dephase(["a"]), qn.Unitary(["b"], np.eye(2))]
    text = told(qn.Network([], ["a", "b"], ops, parties={"A": ["a"], "B": ["b"]}))
    assert "Their state is Ψ−" in text and "measures a along X" in text


def test_weak_noise_fixes_the_basis_as_strong_noise_does():
    encoder = np.kron(np.kron(*[oracle.GATES["h"]] * 2), oracle.GATES["h"]) @ np.eye(8)[[0, 1, 2, 3, 7, 6, 5, 4]]
    ops = [
        qn.Unitary(list("qrs"), encoder),
        qn.Noise(list("qrs"), "phase_flip", 1e-9),
        qn.Unitary(list("qrs"), encoder.T),
    ]
    explanation = qn.explain(qn.Task(qn.Network(["q"], ["q"], ops), qn.Data("axis"), qn.FidelityCost()))
    words = explanation.facts("encoding")[0]["code_words"]
    assert np.abs(words.conj() @ oracle.pauli("ZII") @ words.T).max() < 1e-6


@pytest.mark.parametrize("size", [1e-3, 1e-9])
def test_a_weak_filter_is_called_one(size):
    turn = oracle.rotation("y", 2 * np.arccos(size**0.5))
    ops = [qn.Prepare(["a", "b"], "phi+"), qn.Switch(["a"], ["f"], [np.eye(2), turn], fixed=True)]
    ops += [qn.Filter(["b"], kraus=np.diag([size**0.5, 1]), fixed=True), qn.Dephase(["f"]), qn.Postselect(["f"], ["0"])]
    text = told(qn.Network([], ["a", "b"], ops, parties={"A": ["a", "f"], "B": ["b"]}))
    assert "A applies a weak filter to a." in text and "B applies a weak filter to b." in text
    assert f"|1⟩ always and |0⟩ with probability {size:g}" in text and "It leaves a, b in Φ+" in text


def test_a_wide_filter_is_told_by_its_spectrum():
    wires = list("abcdef")
    text = told(qn.Network(wires, ["a"], [qn.Filter(wires, ["a"], kraus=np.diag([1, 0.5]) @ np.ones((2, 64)) / 9)]))
    assert "a subspace of dimension 1, with probability 0.988." in text


def test_shors_code_has_its_stabilisers_and_a_correction_for_each_syndrome():
    encoder = gates("cx:ad cx:ag h:a h:d h:g cx:ab cx:ac cx:de cx:df cx:gh cx:gi")
    decoder = gates("cx:ab cx:ac ccx:bca cx:de cx:df ccx:efd cx:gh cx:gi ccx:hig h:a h:d h:g cx:ad cx:ag ccx:dga")
    explanation = qn.explain(
        qn.Network(["a"], ["a"], [*encoder, qn.Noise(list("abcdefghi"), "bit_flip", 0.1), *decoder])
    )
    words, found = explanation.facts("encoding")[0]["code_words"], explanation.facts("stabilizers")[0]["codes"]
    (section,) = (section for section in explanation.sections if section.kind == "stabilizers")
    assert len(found[0]["generators"]) == 8 and len(section.table) == 11
    for generator in found[0]["generators"]:
        assert np.allclose(oracle.pauli(generator[1:]) @ words.T, int(f"{generator[0]}1") * words.T)
    for syndrome, correction, fidelity in section.table[2:]:
        letters = [generator[1 + "abcdefghi".index(correction[2])] for generator in found[0]["generators"]]
        assert (syndrome, correction[0], fidelity) == ("".join(str(int(each == "Z")) for each in letters), "X", "1")


def test_a_distillation_protocol_has_its_stabilisers_and_the_fate_of_each_error():
    """BBPSSW rejects a bit flip on either pair, and lets a phase flip through."""
    text = told(qn.train("distill", seed=1))
    assert "alice projects a1, a2 onto a joint eigenspace of ZZ" in text
    assert "0 none 1 1 0 Z(a1) or Z(a2) 1 0 1 X(a1), Y(a1), X(a2) or Y(a2) 0" in text


def test_an_adaptive_protocol_reads_as_its_plain_circuit_does():
    bell = np.array([oracle.KETS[name] for name in ("phi+", "phi-", "psi+", "psi-")])
    ops = [qn.Prepare(["a", "b"], "phi+"), qn.Measure(["s", "a"], "m", kraus=bell[:, None, :], fixed=True)]
    ops += [qn.Send(["m"], "B", "classical", copy=["n"]), qn.Gate(["b"], "x", when={"n": [2, 3]})]
    ops += [qn.Gate(["b"], "z", when={"n": [1, 3]})]
    network = qn.Network(["s"], ["b"], ops, {"m": 4, "n": 4}, {"A": ["s", "a"], "B": ["b"]})
    text = told(qn.Task(network, qn.Data("axis"), qn.FidelityCost()))
    assert "A measures s and a in the Bell basis, and sends the result to B." in text
    assert "Φ+ 0.25 applies I 1 Φ− 0.25 applies Z 1 Ψ+ 0.25 applies X 1 Ψ− 0.25 applies Y 1" in text


def test_a_result_that_is_copied_to_a_wider_wire_is_one_measurement():
    ops = [qn.Gate(["q"], "h"), qn.Dephase(["q"]), qn.Prepare(["m"], "2", when={"q": 1}), qn.Dephase(["m"])]
    (measured,) = qn.explain(qn.Network(["q"], ["m"], ops, {"m": 3})).facts("measurement")
    assert measured["wires"] == ["q"] and len(measured["outcomes"]) == 2


def test_cases_and_formulas_are_told_with_their_values():
    network = qn.Network([], ["q"], [qn.Slot(["q"], name="E")])
    flips = [{"op": "noise", "channel": "bit_flip", "p": p} for p in (0.1, 0.3)]
    cost = qn.FormulaCost(maximize="2 * fidelity", subject_to=["fidelity >= 0.8"])
    text = told(qn.Task(network, qn.Data(targets=["0"], cases={"E": flips}), cost))
    assert "case mean cost 0 −1.8 1 −1.4" in text and "The maximised value, 2 * fidelity, is 1.6." in text
    assert "It does not meet fidelity >= 0.8." in text and "0.8 of |0⟩ and 0.2 of white noise" in text
    with pytest.raises(qn.QneuronError, match="nothing fills the slot 'E'"):
        qn.explain(network)


def test_a_wire_that_the_input_never_reaches_is_part_of_the_code():
    ops = [*gates("h:a cx:ab cx:qb"), qn.Noise(list("qab"), "bit_flip", 0.1), qn.Dephase(["a"])]
    text = told(qn.Network(["q"], ["q", "b"], ops))
    assert "spread over q, a, b" in text and "(|000⟩ + |011⟩)/√2" in text and "prepared together" not in text


def test_post_selection_on_all_states_is_a_channel_only_if_it_favours_none():
    def text(*filters):
        ops = [qn.Filter(["q"], kraus=[np.diag(each)], fixed=True) for each in filters]
        return told(qn.Task(qn.Network(["q"], ["q"], ops), qn.Data("haar"), qn.FidelityCost(pooled=True)))

    assert "varies with the input state, from 0.25 to 1." in text([1, 0.5])
    assert "In the accepted runs, the network passes on every state unchanged." in text([1, 0.5], [0.5, 1])


def test_swapping_entanglement_is_no_code():
    ops = [qn.Prepare(list(pair), "phi+") for pair in ("ar", "sb")] + gates("cx:rs h:r") + [qn.Dephase(["r", "s"])]
    network = qn.Network([], ["a", "b"], ops, parties={"alice": ["a"], "relay": ["r", "s"], "bob": ["b"]})
    assert "Bell basis" in (text := told(network)) and "Stabilisers" not in text


def test_an_effect_near_one_state_is_named_by_that_state():
    kraus = [np.diag(np.sqrt([1, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01]))]
    network = qn.Network(list("abc"), list("abc"), [qn.Filter(list("abc"), kraus=kraus, fixed=True)])
    assert "|000⟩ always, others with probability at most 0.01" in told(network)


@pytest.mark.parametrize("p", [0.2, 0.375])
def test_a_qudit_channel_is_called_white_noise_only_if_it_is(p):
    def text(channel):
        return told(qn.Network(["q"], ["q"], [qn.Noise(["q"], channel, p)], dims={"q": 3}))

    (figure,) = re.findall(f"white noise with probability ({NUMBER})", text("depolarize"))
    assert numbers(figure) == pytest.approx([p], rel=1e-2)
    assert "white noise" not in text("loss") + text("erasure")
