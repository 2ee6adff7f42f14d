"""Layered networks, with and without fan-outs and ancillas, and brick walls."""

import itertools

import numpy as np
import pytest
from scipy.stats import unitary_group

import qneuron as qn


def test_fig_8_is_a_neuron_of_m_inputs_and_a_fanout_to_n_readers():
    neuron, fanout, *readers = qn.layers([4, 1, 3], fanout=True).ops
    assert (neuron.wires, fanout.kind) == (("x1", "x2", "x3", "x4", "h1_1"), "fanout")
    assert fanout.wires[0] == "h1_1"
    assert [reader.wires[:-1] for reader in readers] == [(wire,) for wire in fanout.wires]


@pytest.mark.parametrize("ancillas", [True, False])
@pytest.mark.parametrize("widths", [(2, 2, 2, 2), (1, 3, 2), (3, 1, 3), (2,) * 60], ids=len)
def test_with_fanouts_no_two_neurons_of_a_layer_share_a_wire(widths, ancillas):
    neurons = iter(op for op in qn.layers(widths, fanout=True, ancillas=ancillas).ops if op.kind != "fanout")
    for before, width in itertools.pairwise(widths):
        wires = [wire for _ in range(width) for wire in next(neurons).wires]
        assert len(set(wires)) == len(wires) == width * (before + ancillas)


@pytest.mark.parametrize("options", [{}, {"fanout": True}, {"ancillas": False}, {"fanout": True, "ancillas": False}])
def test_every_variant_learns_the_bell_autoencoder(options):
    task = qn.Task(qn.layers([2, 1, 2], **options), qn.Data(["phi+", "phi-"]), qn.PauliCost())
    assert qn.train(task, seed=0).fidelity > 1 - 1e-9


def test_without_ancillas_a_narrowing_net_has_only_its_inputs_and_keeps_them_pure():
    assert list(qn.layers([4, 3, 3, 1], ancillas=False).wires) == ["x1", "x2", "x3", "x4"]
    data = qn.Data("haar", {"matrix": unitary_group.rvs(4, random_state=1)})
    assert qn.train(qn.Task(qn.layers([2, 2], ancillas=False), data, qn.FidelityCost()), seed=0).cost < 1e-10


def test_a_task_file_gives_the_same_network(tmp_path):
    (tmp_path / "t.toml").write_text('[network]\nlayers = [2, 1, 2]\nfanout = true\nneuron = { form = "controlled" }\n')
    assert qn.load_task(tmp_path / "t.toml").network == qn.layers([2, 1, 2], {"form": "controlled"}, fanout=True)


def test_neurons_may_be_given_their_values():
    network = qn.layers([1, 1, 1], {"matrix": np.eye(4)[[0, 2, 1, 3]] * 1j})
    assert np.allclose(qn.Model(network).run("+").rho, 0.5)


@pytest.mark.parametrize(("wires", "depth", "count"), [(2, 3, 3), (3, 2, 2), (5, 3, 6), (16, 4, 30)])
def test_bricks_alternate(wires, depth, count):
    assert len(qn.bricks(wires, depth).ops) == count


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layers": [2]}, "length >= 2"),
        ({"layers": [2, 0]}, ">= 1"),
        ({"layers": [2, 1], "neuron": {"form": "projector"}}, "one input and one output"),
        ({"layers": [2, 1], "neuron": "rus"}, "keys of a trainable op"),
        ({"layers": [2, 1], "neuron": {"op": "dephase"}}, "keys of a trainable op"),
        ({"layers": [2, 1], "neuron": {"wires": ["a"]}}, "without its wires"),
        ({"layers": [2, 1], "neuron": {"op": "rus"}, "ancillas": False}, "without ancillas"),
        ({"layers": [2, 1], "inputs": ["a"]}, "inputs names 1 wire"),
        ({"layers": [2, 1], "inputs": ["a", "y1"]}, "'y1' is repeated"),
        ({"layers": [10**9, 1]}, "past the limit"),
    ],
)
def test_bad_layers_are_refused(arguments, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.layers(**arguments)
