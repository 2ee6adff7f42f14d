"""The Hopfield memory: the letters C and Y, agreement with the engine, the ways to write grids, and the command."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qneuron as qn

C, Y = "111/100/111", "101/010/010"
LETTERS = {"C": C, "Y": Y}
GRIDS = np.array([[[1, 1, 1], [1, 0, 0], [1, 1, 1]], [[1, 0, 1], [0, 1, 0], [0, 1, 0]]])


def recalled(cue, order, name="C", **keys):
    return qn.Hopfield(LETTERS, **keys).recall(cue, order=order).recalled[name]


@pytest.mark.parametrize(
    ("depth", "one_gamma", "wrong_cell", "tie"),
    [
        (1, 0.914686368, 0.922834295, 0.714664502),
        (2, 0.980889513, 0.993041917, 0.748918123),
        (3, 0.999211927, 0.999923053, 0.749999061),
        (4, 0.999998754, 0.999999988, 0.750000000),
    ],
)
def test_the_letters_are_recalled_with_their_known_chances(depth, one_gamma, wrong_cell, tie):
    expected = [1 / 8, 1 / 4, 1 / 2, 1 - 1 / (2 * (1 + 3 ** (2**depth)))]
    assert_allclose(recalled("+++/100/111", [0, 1, 2], depth=depth), expected, rtol=1e-12)
    assert_allclose(recalled("+++/010/010", [0, 1, 2], "Y", depth=depth), expected, rtol=1e-12)
    assert_allclose(recalled("+++/100/111", [0, 1, 2], depth=depth, gamma=np.pi / 32)[-1], one_gamma, atol=1e-9)
    assert_allclose(recalled("+++/100/011", [0, 1, 2, 6], depth=depth), [0, 0, 0, 0, wrong_cell], atol=1e-9)
    assert_allclose(recalled("1+1/+10/111", [1, 3, 4], depth=depth)[-1], tie, atol=1e-9)


def test_what_two_patterns_cannot_do():
    blank = qn.Hopfield(LETTERS).recall("+++/+++/+++")
    assert blank.stop == "settled"
    assert blank.outcomes(4) == pytest.approx(dict.fromkeys([C, Y, "000/011/000", "010/101/101"], 0.25), abs=1e-3)
    assert recalled("+1+/100/1+1", [0, 2, 7], depth=6)[-1] == pytest.approx(0.75)
    assert recalled("+++/100/111", [0, 1, 2], depth=1, gamma=1)[-1] == pytest.approx(0.001, abs=5e-4)


@pytest.mark.parametrize("seed", range(6))
def test_exact_and_sampled_recall_agree_with_the_engine(seed):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(6, 6)) * (1 - np.eye(6)) * (rng.random((6, 6)) < 0.7)
    keys = {"biases": rng.normal(size=6), "depth": seed % 3, "gamma": [None, 0.4][seed % 2]}
    memory, cue = qn.Hopfield(["110/010"], weights=weights, **keys), rng.choice([0, 0.5, 0.5, 1], (2, 3))
    plan = {"order": "random" if seed < 3 else rng.integers(0, 6, 4), "updates": 8, "seed": seed}
    exact, sampled = memory.recall(cue, **plan), memory.recall(cue, runs=20_000, **plan)
    assert sampled.model == exact.model
    assert exact.qubits == len(exact.model.network.wires) + memory.depth == 6 + 8 + seed % 3
    outputs = exact.model.run()
    for recall, error in ((exact, 1e-12), (sampled, 0.015)):
        found = [recall.probability(f"{grid:06b}") for grid in range(64)]
        assert_allclose(found, outputs.probabilities[0], atol=error)
        assert_allclose(recall.grid().ravel(), [rho[0, 1, 1] for rho in outputs.marginals.values()], atol=error)
        assert recall.recalled["1"][-1] == pytest.approx(found[0b110010]) == recall.probability("1")
        assert recall.outcomes(1).popitem()[1] == pytest.approx(max(found))
        assert recall.probability("1++/+++") == pytest.approx(recall.grid()[0, 0], abs=error)
    assert_allclose(sampled.recalled["1"], exact.recalled["1"], atol=0.015)
    assert sampled.stable == pytest.approx(exact.stable, abs=0.015)


def test_the_real_circuit_has_n_plus_t_plus_k_qubits_and_recalls_as_often():
    recall = qn.Hopfield(LETTERS, depth=1).recall("+++/100/111", order=[0, 1, 2])
    circuit = qn.to_circuit(recall.model)
    assert circuit.qubits == recall.qubits == 9 + 3 + 1
    grids = circuit.sample(shots=2000, seed=0).outcomes[0]
    assert (grids == GRIDS[0].ravel()).all(1).mean() == pytest.approx(0.95, abs=0.02)


def test_a_deep_memory_is_the_classical_one():
    rng = np.random.default_rng(0)
    weights, biases = rng.normal(size=(90, 90)) * (1 - np.eye(90)), rng.normal(size=90)
    spins = rng.choice([-1, 1], 90)
    recall = qn.Hopfield(weights=weights, biases=biases, depth=20).recall(spins, order="random", sweeps=3, seed=1)
    for cell in recall.order:
        spins[cell] = np.sign(weights[cell] @ spins + biases[cell])
    assert recall.probability(spins) == pytest.approx(1)
    assert sorted(recall.order[90:180]) == list(range(90)) != list(recall.order[90:180])


def test_a_large_memory_settles_by_default_and_its_seed_repeats_it():
    patterns = np.random.default_rng(0).integers(0, 2, (5, 12, 12))
    cue = np.where(np.arange(12) < 5, np.nan, patterns[3])
    memory = qn.Hopfield(patterns)
    recall = memory.recall(cue, seed=0)
    assert (recall.stop, recall.runs) == ("settled", 1000)
    assert recall.recalled["4"][-1] > 0.99 < recall.agreement["4"]
    first, second = (memory.recall(cue, updates=9) for _ in range(2))
    assert first.seed != second.seed
    assert memory.recall(cue, updates=9, seed=first.seed).outcomes() == first.outcomes() != second.outcomes()


def test_a_memory_that_never_settles_says_so():
    recall = qn.Hopfield(weights=[[0, 1], [-1, 0]]).recall("00")
    assert (recall.stop, len(recall.order), recall.stable) == ("unsettled", 40, pytest.approx(0))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f"{C}\n{Y}", "utf-8"),
        ("111\r\n100\r\n111\r\n\r\n\r\n101\r\n010\r\n010\r\n", "utf-8-sig"),
        ("1\t1\t1\n1\t0\t0\n1\t1\t1\n \n1,0,1\n0,1,0\n0,1,0", "utf-16"),
        ("# Two letters: C and Y\n###\n#..\n###\n\n# . #\n. # .\n. # .\n", "utf-8"),
        ("1:\nXXX\nX..\nXXX\n2 = 101/010/010", "utf-8"),
        (
            "\n\n".join("\n".join(" ".join(f"{2 * bit - 1:.18e}" for bit in row) for row in grid) for grid in GRIDS),
            "ascii",
        ),
        ("\n\n".join(map(str, GRIDS)), "ascii"),
    ],
)
def test_patterns_are_read_as_people_save_them(text, encoding, tmp_path):
    (path := tmp_path / "letters.txt").write_bytes(text.encode(encoding))
    for given in (path, str(path), [str(path)], text):
        assert_allclose(list(qn.Hopfield(given).patterns.values()), GRIDS)


@pytest.mark.parametrize("patterns", [GRIDS, 2 * GRIDS - 1, GRIDS.astype(bool).tolist(), GRIDS.reshape(2, 9), [C, Y]])
@pytest.mark.parametrize("cue", ["+++100111", "???/#../###", [[0.5] * 3, [1, -1, -1], [1, 1, 1]]])
def test_every_form_of_pattern_and_cue_gives_one_answer(patterns, cue):
    assert qn.Hopfield(patterns, depth=1).recall(cue, updates=3).probability(C.replace("/", "")) == pytest.approx(0.95)


@pytest.mark.parametrize(
    ("stored", "asked", "message"),
    [
        ({"patterns": [C, "111/10/111"]}, {}, "pattern 2: .*row 2 has 2 cells, and the first has 3"),
        ({"patterns": [[[1, 0], [1]]]}, {}, "pattern 1: .*rows of equal length"),
        ({"patterns": {"C": C, "I": "1/1/1"}}, {}, "pattern I: it is 3 x 1, and the first is 3 x 3"),
        ({"patterns": "C = 1/1\nC = 1/0"}, {}, "another pattern has this name"),
        ({"patterns": "11\n12"}, {}, "line 2: '2' is not a cell"),
        ({"patterns": "##\n#o\n##"}, {}, "line 2: 'o' is not a cell"),
        ({"patterns": ["1+"]}, {}, "only a cue"),
        ({"patterns": [[1, 0, -1]]}, {}, "0 and 1, or -1 and 1"),
        ({"patterns": [1, 0, 1]}, {}, "Put several patterns in a list"),
        ({"patterns": [C, ""]}, {}, "pattern 2: there is no grid"),
        ({"patterns": []}, {}, "no patterns"),
        ({"patterns": 3}, {}, "list of grids"),
        ({"patterns": "missing.txt"}, {}, "missing.txt: there is no such file"),
        ({"patterns": None}, {}, "nothing to store"),
        ({"depth": -1}, {}, "depth = -1"),
        ({"gamma": 0}, {}, "gamma = 0"),
        ({"gamma": 1e308}, {}, "gamma = 1e"),
        ({"weights": np.ones((9, 9))}, {}, "diagonal zero"),
        ({"weights": np.zeros((9, 8))}, {}, "square matrix"),
        ({"weights": np.zeros((4, 4))}, {}, "4 cells, and the patterns have 9"),
        ({"biases": [1, 2]}, {}, "biases: there are 2 for 9 cells"),
        ({"biases": [np.inf] * 9}, {}, "finite"),
        ({}, {"cue": "++/10"}, "cue: it is 2 x 2, and the memory is 3 x 3"),
        ({}, {"cue": f"{C}\n{Y}"}, "cue: this holds 2 grids"),
        ({}, {"order": [9]}, "no cell 9"),
        ({}, {"order": [-1]}, "order = "),
        ({}, {"order": []}, "order = "),
        ({}, {"order": "rows"}, "order = "),
        ({}, {"updates": 1, "settle": True}, "Keep one"),
        ({}, {"sweeps": 10**9}, "past the limit"),
        ({}, {"runs": 10**12}, "of memory"),
        ({}, {"runs": 0}, "runs = 0"),
    ],
)
def test_bad_input_is_named(stored, asked, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.Hopfield(**{"patterns": LETTERS} | stored).recall(**{"cue": C} | asked)


def test_the_picture_shows_the_grid_after_each_update():
    recall = qn.Hopfield(LETTERS, depth=1).recall("+++/100/111", order=[0, 1, 2])
    tops = [axes.images[0].get_array()[0] for axes in recall.figure().axes if axes.images]
    assert_allclose(tops, [[0.5, 0.5, 0.5], [0.95, 0.5, 0.5], [0.95, 1, 0.5], [0.95, 1, 0.995]])


def test_the_command_recalls_draws_and_saves(cli):
    flags = "--cue", "+++/100/111", "--order", "0,1,2", "--depth", 2
    result = cli("recall", f"$C$={C}", Y, *flags, "-o", "c.svg", "--save", "c.qnn", "--json")
    assert result["probabilities"] == pytest.approx({"$C$": 163 / 164, "2": 0})
    assert (result["qubits"], result["runs"], result["order"]) == (14, None, [0, 1, 2])
    assert cli("run", "c.qnn", "--json")["probabilities"][0][0b111100111] == pytest.approx(163 / 164)
    assert "<svg" in Path("c.svg").read_text()
    assert "pattern 1  probability 0.993902" in cli("recall", C, Y, *flags)


def test_the_command_reads_one_pattern_a_line(cli):
    np.savetxt("letters.txt", GRIDS.reshape(2, 9))
    result = cli("recall", "letters.txt", "--cue", "+++/010/010", "--updates", 3, "--depth", 1, "--json")
    assert result["outcomes"][Y] == result["probabilities"]["2"] == pytest.approx(0.95)


def test_the_command_takes_weights_and_biases_from_files(cli):
    np.save("w.npy", [[0, -1], [-1, 0]])
    np.save("b.npy", [2, 0])
    text = cli("recall", "--weights", "w.npy", "--biases", "b.npy", "--cue", "+/+", "--runs", 50, "--seed", 3)
    assert text.split()[:6] == ["likeliest", "with", "probability", "1", "1", "0"]
    assert "50 sampled runs, seed 3" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--order", "first"], "order: 'first'"),
        (["-o", "c.gif"], "kind of picture"),
        (["-o", "nowhere/c.png"], "does not exist"),
        (["--save", "letters.txt"], "would destroy"),
        (["--save", "c.png", "-o", "c.png"], "one name"),
    ],
)
def test_the_command_refuses_bad_flags_and_keeps_its_inputs(cli, flags, message):
    Path("letters.txt").write_text(C)
    assert message in cli("recall", "letters.txt", "--cue", C, *flags, code=2)
    assert [path.read_text() for path in Path().iterdir()] == [C]


def test_a_recall_settles_once_sweeps_no_longer_help():
    memory, cue = qn.Hopfield({"T": "111/010/010", "L": "100/100/111", "X": "101/010/101"}), "1+1/010/0+0"
    recall = memory.recall(cue)
    assert recall.stop == "settled" and len(recall.order) <= 27
    assert memory.recall(cue, sweeps=20).stable < recall.stable + 1e-3 < 1
