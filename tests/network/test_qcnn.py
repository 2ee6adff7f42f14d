"""The convolutional network, on exact ground states of a cluster-Ising chain."""

import numpy as np
import pytest

import qneuron as qn


def ground_states(sites, couplings):
    """Of Σ 2(g² − 1) ZZ − (1 + g)² X + (g − 1)² ZXZ. The cluster phase is g < 0, and the paramagnet g > 0."""
    bulk = np.array([[[[0, 0], [1, g]], [[1, 1], [0, 0]]] for g in couplings], float)
    return {"array": [bulk.sum(1, keepdims=True), *[bulk] * (sites - 2), bulk[..., :1]], "layout": "mps"}


@pytest.mark.parametrize("wires", [2, 3, 4, 5, 15, 16, 135])
def test_every_wire_reaches_the_one_output_through_few_weights(wires):
    network = qn.qcnn(wires)
    graph = network.graph
    read = {
        wire for index in graph.light_cone(dict.fromkeys(graph.outputs, True)) for wire in graph.actions[index].touched
    }
    assert len(network.outputs) == 1 and read >= set(network.inputs)
    assert len({op.name for op in network.ops if op.name}) <= 4 + 2 * np.log(wires) / np.log(3)


def test_it_recognises_the_phase_of_unseen_states():
    data = qn.Data(ground_states(45, [-0.9, -0.4, 0.4, 0.9]), list("1100"))
    task = qn.Task({"qcnn": {"wires": 45}}, data, qn.FidelityCost())
    model = qn.train(task, seed=0, restarts=1, max_steps=40).model
    cluster = model.run(ground_states(45, [-1, -0.7, -0.5, 0.5, 0.7, 1])).probabilities[:, 1]
    assert cluster[:3].min() > 0.9 and cluster[3:].max() < 0.1
