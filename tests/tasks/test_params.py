"""Parameters, formulas, braces and loops, in task files, in Python and in saved models."""

import pickle
import tomllib

import numpy as np
import oracle
import pytest
from random_tasks import with_random_values

import qneuron as qn

CHAIN = """
[params]
n = 3
g = 0.2
half = "g / 2"

[network]
inputs = ["q1"]
outputs = ["q{n}"]
ops = [
  { op = "repeat", index = "i", first = 1, last = "n - 1", ops = [
    { op = "unitary", wires = ["q{i}", "q{i + 1}"], name = "hop" },
    { op = "noise", wires = ["q{i + 1}"], channel = "phase_flip", p = "half / i" },
  ] },
]

[data]
inputs = { random = "2 * n" }

[cost]
kind = "fidelity"
"""


def task_of(text, **changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return qn.Task.from_table(tomllib.loads(text))


def trained(task):
    return qn.Model(task.with_network(with_random_values(task.network, np.random.default_rng(0))))


def test_a_file_expands_to_the_task_written_out():
    ops = [qn.Unitary(["q1", "q2"], name="hop"), qn.Noise(["q2"], "phase_flip", 0.1)]
    ops += [qn.Unitary(["q2", "q3"], name="hop"), qn.Noise(["q3"], "phase_flip", 0.05)]
    task = task_of(CHAIN)
    assert task.network == qn.Network(["q1"], ["q3"], ops)
    assert (task.params, len(task.samples)) == ({"n": 3, "g": 0.2, "half": 0.1}, 6)


def test_the_python_classes_take_formulas_too():
    body = [qn.Unitary(["q{i}", "q{i + 1}"], name="hop"), qn.Noise(["q{i + 1}"], "phase_flip", "half / i")]
    network = qn.Network(["q1"], ["q{n}"], [qn.Repeat("i", 1, "n - 1", body)])
    params = {"n": 3, "g": 0.2, "half": "g / 2"}
    task = qn.Task(network, qn.Data({"random": "2 * n"}), qn.FidelityCost(min_success="g"), params=params)
    assert (task.network, task.with_params(g=0.3).cost.min_success) == (task_of(CHAIN).network, 0.3)
    assert pickle.loads(pickle.dumps(task)).with_params(n=4).network == task_of(CHAIN).with_params(n=4).network
    with pytest.raises(qn.QneuronError, match="unknown name 'n'"):
        qn.Task(network)
    assert qn.Noise(["q"], "bit_flip", "1/4").p == 0.25


def test_a_saved_model_runs_at_other_lengths_and_noise(tmp_path):
    model = trained(task_of(CHAIN))
    model.save(tmp_path / "chain.qnn")
    longer = qn.load_model(tmp_path / "chain.qnn").with_params(n=4, g=0.6)
    assert [op.p for op in longer.network.ops if op.kind == "noise"] == pytest.approx([0.3, 0.15, 0.1])
    np.testing.assert_array_equal(longer.network.ops[-2].matrix, model.network["hop"].matrix)
    assert len(longer.task.samples) == 8
    assert longer.evaluate().cost == pytest.approx(oracle.cost(longer.task))


def test_values_that_no_longer_fit_are_not_used():
    model = trained(qn.load_task("distill_werner", {"n": 2}))
    assert model.with_params(F=1).network["alice"] == model.network["alice"]
    assert not model.task.with_params(n=3).network["alice"].has_values
    with pytest.raises(qn.QneuronError, match="no values yet: alice, bob"):
        model.with_params(n=3)


def test_a_rewritten_network_keeps_its_formulas_but_not_its_shape():
    task = task_of(CHAIN)
    rewritten = task.with_network(task.network.replace(ops=[qn.Gate(["q1"], "h"), *task.network.ops]))
    assert rewritten.with_params(g=0.4).network.ops[2].p == 0.2
    with pytest.raises(qn.QneuronError, match="n decides the shape"):
        rewritten.with_params(n=4)


def test_a_model_holds_the_files_of_its_loops(tmp_path):
    folder = tmp_path / "a{b}"
    folder.mkdir()
    np.save(folder / "h.npy", oracle.GATES["h"])
    gate = '{ op = "gate", wires = ["q{i}"], matrix = { file = "h.npy" } },\n{ op = "noise"'
    (folder / "task.toml").write_text(CHAIN.replace('{ op = "noise"', gate))
    trained(qn.load_task(folder / "task.toml")).save(tmp_path / "model.qnn")
    (folder / "h.npy").unlink()
    gates = [op for op in qn.load_model(tmp_path / "model.qnn").with_params(n=5).network.ops if op.kind == "gate"]
    np.testing.assert_allclose([gate.matrix for gate in gates], [oracle.GATES["h"]] * 4)


def test_formulas_in_matrices_states_and_tables():
    ops = [qn.Prepare(["q"], ["cos(r)", "sin(r)"]), qn.Gate(["q"], matrix=[[1, 0], [0, "exp(i * phi)"]])]
    task = qn.Task(qn.Network([], ["q"], ops), qn.Data(targets=["r"]), qn.FidelityCost(), params={"r": 0.3, "phi": -1})
    for r, phi in [(0.3, -1), (1.1, 0.4)]:
        fidelity = abs(np.cos(r) - 1j * np.sin(r) * np.exp(1j * phi)) ** 2 / 2
        assert qn.Model(task).with_params(r=r, phi=phi).evaluate().fidelity == pytest.approx(fidelity)


def test_builders_and_formula_costs_take_parameters():
    cost = {"kind": "formula", "maximize": "entropy(q{1..n - 2}) / n"}
    task = qn.Task({"bricks": {"wires": "n", "depth": "n // 2"}}, qn.Data("basis"), cost, params={"n": 3}).with_params(
        n=4
    )
    assert (task.network, task.cost.maximize) == (qn.bricks(4, 2), "entropy(q1, q2) / n")


def test_braces_are_plain_letters_without_params_or_loops():
    task = task_of(
        '[network]\ninputs = ["a{1..2}"]\noutputs = ["a{1..2}"]\nops = [{ op = "unitary", wires = ["a{1..2}"] }]'
    )
    assert list(task.network.wires) == ["a{1..2}"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("half / i", "halve / i", r"op 1 \(repeat\), i = 1: op 2: p: .*unknown name 'halve'. Did you mean 'half'"),
        ("half / i", "half * i * 7", r"i = 2: op 2: p = 1.4"),
        ("n - 1", "10**9", r"op 1 \(repeat\): .*past the limit of 100,000"),
        ("n - 1", "60000", r"op 1 \(repeat\): 120,000 ops is past the limit"),
        ("n - 1", "n / 2", "last: 'n / 2' must be a whole number"),
        ('"q{n}"', '"q{1..9999}{1..9999}"', "outputs: .*past the limit"),
        ('index = "i"', 'index = "n"', "the index 'n' must be"),
        ('"g / 2"', '"later / 2"', r"\[params\]: half: .*unknown name 'later'"),
        ("2 * n", "2 * m", r"\[data\]: inputs: .*unknown name 'm'"),
    ],
)
def test_a_fault_is_refused_with_its_place(old, new, message):
    with pytest.raises(qn.QneuronError, match=message):
        task_of(CHAIN, **{old: new})


def test_nested_loops_are_counted_before_any_op_is_built():
    body = [qn.Repeat("j", 1, 1000, [{"op": "no such op"}])]
    with pytest.raises(qn.QneuronError, match="past the limit"):
        qn.Network(["q"], ["q"], [qn.Repeat("i", 1, 1000, body)])


def test_damaged_files_give_a_task_or_one_error():
    rng, table = np.random.default_rng(0), tomllib.loads(CHAIN)
    texts = ["{", "}", "{}", "{..}", "{1..}", "{n..1..0}", "q{n}{", "{{n}}", "n**n**n**n", "1/0", "-n", "i", "", "n n"]
    junk = [*texts, "q{1..n}", "{1..2}", "__import__('os')", True, -1, 0.5, 1e300, [], {}, ["n"], {"n": "n"}, [[]]]

    def damaged(value):
        if isinstance(value, dict | list) and value and rng.random() < 0.9:
            key = list(value)[rng.integers(len(value))] if isinstance(value, dict) else rng.integers(len(value))
            value = value.copy()
            value[key] = damaged(value[key])
            return value
        return junk[rng.integers(len(junk))]

    refused = 0
    for _ in range(400):
        try:
            qn.Task.from_table(damaged(table)).with_params(n=2)
        except qn.QneuronError:
            refused += 1
    assert 200 < refused < 400
