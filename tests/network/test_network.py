"""Networks and task files: what is accepted, and the message for what is not."""

import numpy as np
import pytest

import qneuron as qn
from qneuron.tasks.resources import resources

TASK = """
[network]
inputs = ["a"]
outputs = ["b"]
ops = [{ op = "unitary", wires = ["a", "b"] }]
[data]
inputs = "axis"
[cost]
kind = "fidelity"
"""


def network(*ops, inputs=("a",), outputs=("a",), **keys):
    return qn.Network(inputs, outputs, list(ops), **keys)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("wires =", "wirez =", "op 1: unknown key 'wirez'. Did you mean 'wires'?"),
        ('"unitary"', '"unitry"', "unknown op 'unitry'. Did you mean 'unitary'?"),
        ("[cost]", "[costs]", "unknown key 'costs'. Did you mean 'cost'?"),
        ('"fidelity"', '"fidelty"', "Did you mean 'fidelity'?"),
        ('["a", "b"]', '["a", "a"]', "the wire 'a' is repeated"),
        ('["a", "b"]', '"ab"', "wires = 'ab' will not do"),
        ('outputs = ["b"]', 'outputs = ["c"]', "outputs: no input or op defines the wire 'c'"),
        ('"axis"', '["00"]', "a state of 2 wires, where one of 1 wire is needed"),
        ('"axis"', '"axes"', "'axes' is not a label"),
        ('"axis"', "{ randm = 3 }", "Did you mean 'random'?"),
        ('"axis"', '{ file = "none.npy" }', "none.npy: there is no such file"),
        ('"axis"', '"axis"\ntargets = ["0", "1"]', "2 targets for 6 inputs"),
        ('"axis"', '"axis"\nweights = [1, 2]', "2 weights for 6 inputs"),
        ('"axis"', '"axis"\ntargets = { gate = "cx" }', "the map has shape (4, 4)"),
        ('"fidelity"', '"fidelity"\nmin_success = 2', "min_success = 2 will not do"),
        ('"fidelity"', '"observable"\nobservable = { ZZ = 1 }', "'ZZ' is not a Pauli string here"),
        ('"fidelity"', '"fidelity"\n[train]\nseeds = 1', "Did you mean 'seed'?"),
        ('"fidelity"', '"fidelity"\n[[cost.extra]]\nkind = "pauli"\nafter = "x"', "unknown op 'x'"),
        ("[data]", "layers = [1, 1]\n[data]", "this has ops and layers"),
        ("[data]", "[data", "not valid TOML"),
    ],
)
def test_a_bad_task_file_exits_2_with_the_cause(cli, tmp_path, old, new, message):
    (tmp_path / "task.toml").write_text(TASK.replace(old, new))
    assert message in cli("train", "task.toml", code=2)
    assert [path.name for path in tmp_path.iterdir()] == ["task.toml"]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: network(qn.Neuron(["b", "a"])), "needs 'a' fresh"),
        (lambda: network(qn.Prepare(["a"], "+")), "needs 'a' fresh"),
        (lambda: network(qn.Dephase(["aa"])), "defines the wire 'aa'. Did you mean 'a'"),
        (lambda: network(qn.Switch(["c"], ["a"])), "defines the wire 'c'"),
        (lambda: network(qn.Noise(["c"], "bit_flip", 0.1)), "defines the wire 'c'"),
        (lambda: network(dims={"z": 3}), "dims: no input or op defines the wire 'z'"),
        (lambda: network(qn.Rotation(["a"], "y"), dims={"a": 3}), "qubits only"),
        (lambda: network(qn.Noise(["a"], "bit_flip", 0.1), dims={"a": 3}), "qubits only"),
        (lambda: network(qn.Gate(["a"], "cx")), "takes 2 wires, not 1"),
        (lambda: network(qn.Unitary(["a"], np.eye(4))), r"shape \(4, 4\)"),
        (lambda: network(qn.Unitary(["a"], [[1, 1], [0, 1]])), "not unitary"),
        (lambda: network(qn.Unitary(["a"], fixed=True)), "fixed, but has no values"),
        (lambda: network(qn.Unitary(["a"], name="u"), qn.Unitary(["a", "b"], name="u")), "another shape"),
        (lambda: network(*(qn.Rotation(["a"], "y", angle, name="t") for angle in (1, 2))), "other values"),
        (lambda: network(qn.Rotation(["a"], "y", float("nan"))), "finite"),
        (lambda: network(qn.Postselect(["a"], ["2"])), "not an outcome"),
        (lambda: network(qn.Noise(["a"], kraus=[np.eye(2)] * 2)), "do not keep the trace"),
        (lambda: network(qn.Send(["a"], "bob", "quantum")), "nobody to send to"),
        (lambda: network(qn.Send(["a"], "bobb", "quantum"), parties={"al": ["a"], "bob": []}), "Did you mean 'bob'"),
        (lambda: network(inputs=["a", "b"], parties={"al": ["a"]}), "nobody holds the input 'b'"),
        (lambda: network(qn.Unitary(list("abcdefghijklm"))), "past the limit of 4,096"),
        (lambda: qn.Model(network(qn.Unitary(["a"]))), "no values yet: unitary1"),
        (lambda: qn.Task(network(dims={"a": 3}), qn.Data("basis"), qn.PauliCost()), "qubits only"),
    ],
)
def test_a_bad_network_is_refused_with_the_cause(build, message):
    with pytest.raises(qn.QneuronError, match=message):
        build()


def test_an_op_across_parties_names_both():
    parties = {"alice": ["a"], "bob": ["b"]}
    pair = qn.Prepare(["a", "b"], "phi+")
    with pytest.raises(qn.QneuronError, match=r"op 2 .* alice holds 'a' and bob holds 'b'"):
        network(pair, qn.Switch(["a"], ["b"]), inputs=[], parties=parties)
    sent = network(pair, qn.Send(["a"], "bob", "classical"), qn.Switch(["a"], ["b"]), inputs=[], parties=parties)
    holders = [[sent.graph.holder(wire, number) for wire in op.touched] for number, op in enumerate(sent.ops)]
    assert holders == [["alice", "bob"], ["alice"], ["bob", "bob"]]
    assert (resources(sent).bits_sent, resources(sent).qubits_sent, resources(sent).shared_states) == (1, 0, 1)


def test_an_unlisted_wire_belongs_to_the_party_of_its_first_op():
    parties = {"alice": ["a"], "bob": ["b"]}
    assert network(qn.Unitary(["b", "w"]), parties=parties).graph.holder("w") == "bob"
    with pytest.raises(qn.QneuronError, match="alice holds 'a' and bob holds 'w'"):
        network(qn.Unitary(["b", "w"]), qn.Unitary(["a", "w"]), parties=parties)


def test_ops_of_one_name_share_their_values():
    there, back = qn.Unitary(["a"], [[0, 1j], [1, 0]], name="u"), qn.Unitary(["a"], name="u", inverse=True)
    np.testing.assert_allclose(qn.Model(network(there, back)).run("+").rho[0], 0.5, atol=1e-15)


def test_a_wire_is_fresh_again_after_a_reset():
    model = qn.Model(network(qn.Reset(["a"]), qn.Prepare(["a"], "1")))
    np.testing.assert_allclose(model.run("+").probabilities, [[0, 1]])


def test_a_gate_defines_even_the_wires_that_it_leaves_alone():
    model = qn.Model(network(qn.Gate(["b", "a"], np.diag([1, 1, 1, -1])), outputs=["b"]))
    np.testing.assert_allclose(model.run("+").probabilities, [[1, 0]])


def test_values_are_immutable():
    matrix = np.eye(2)
    op = qn.Unitary(["a"], matrix)
    matrix[0, 0] = 5
    assert op.matrix[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        op.matrix[0, 0] = 2
    with pytest.raises(AttributeError):
        op.name = "other"


def test_the_file_and_python_give_equal_tasks(tmp_path):
    (tmp_path / "task.toml").write_text(TASK)
    built = qn.Task(network(qn.Unitary(["a", "b"]), outputs=["b"]), qn.Data("axis"), qn.FidelityCost())
    assert qn.load_task(tmp_path / "task.toml") == built != built.replace(cost=qn.PauliCost())


def test_builders_work_from_a_table():
    task = qn.Task({"bricks": {"wires": 4, "depth": 2}, "outputs": ["q2", "q3"]})
    assert task.network == qn.bricks(4, 2, outputs=["q2", "q3"])
    assert qn.Task({"layers": [2, 1], "neuron": {"op": "rus"}}).network.ops == (qn.RUS(["x1", "x2", "y1"], name="y1"),)


def test_swap_exchanges_two_qudits_of_one_dimension():
    swap = [qn.Gate(["a", "b"], "swap")]
    model = qn.Model(qn.Task(qn.Network(["a", "b"], ["a", "b"], swap, {"a": 3, "b": 3})))
    assert np.allclose(model.run(["12"]).probabilities, np.eye(9)[[2 * 3 + 1]])
    with pytest.raises(qn.QneuronError, match="qubits only"):
        qn.Network(["a", "b"], ["a", "b"], swap, {"a": 3})
