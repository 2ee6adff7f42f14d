"""The wire graph's answers, and the channels of its stretches, against the dense oracle on random networks."""

import numpy as np
import oracle
import pytest
from random_tasks import mixed, random_task

import qneuron as qn


@pytest.mark.parametrize("seed", range(25))
def test_fresh_and_classical_wires_are_so_in_the_dense_state(seed):
    network = random_task(seed).network
    graph = network.graph
    dense = oracle.Dense(network, mixed(np.random.default_rng(seed), 1, graph.dim(network.inputs))[0])
    for number, op in enumerate(network.ops, 1):
        dense.act(op)
        for wire, dim in network.wires.items():
            content, levels = graph.content(wire, graph.time_of(number)), range(dim)
            projectors = [dense.embed(oracle.unit(dim, level, level), [wire]) for level in levels]
            left = sum(each @ dense.rho @ each for each in projectors[: 1 if content == "fresh" else None])
            assert content == "quantum" or np.allclose(left, dense.rho, atol=1e-12)


def test_a_result_stays_classical_through_classical_gates_only():
    ops = [qn.Dephase(["m"]), qn.Gate(["m"], "x"), qn.Gate(["m", "q"], "cx"), qn.Gate(["q", "m"], "cx")]
    graph = qn.Network(["m", "q"], ["q"], ops).graph
    assert [graph.is_classical("m", time) for time in range(5)] == [False, True, True, True, False]
    assert not graph.is_classical("q", 3) and graph.is_live("m", 3) and not graph.is_live("m", 4)


def test_the_cut_is_narrowest_at_a_bottleneck():
    graph = qn.Network(["a", "b"], ["a", "b"], [qn.Unitary(["a", "b"]), qn.Reset(["b"]), qn.Unitary(["a", "b"])]).graph
    assert graph.widths == [4, 2, 2, 4] and graph.crossing(1) == ["a"]


@pytest.mark.parametrize("seed", range(25))
def test_the_choi_matrix_and_the_kraus_operators_give_the_oracles_output(seed):
    model = qn.Model(random_task(seed))
    dim = model.network.graph.dim(model.network.inputs)
    state = mixed(np.random.default_rng(seed), 1, dim)[0]
    rho, success = oracle.run(model.network, state)
    choi = model.choi().reshape(dim, len(rho), dim, len(rho))
    np.testing.assert_allclose(np.einsum("iajb,ij->ab", choi, state), rho * success, atol=1e-11)
    np.testing.assert_allclose(sum(k @ state @ k.conj().T for k in model.kraus()), rho * success, atol=1e-11)


def test_one_ops_channel():
    model = qn.Model(qn.Network(["q"], ["q"], [qn.Gate(["q"], "h"), qn.Noise(["q"], "amplitude_damp", 0.36, name="n")]))
    expected = [[1, 0, 0, 0.8], [0, 0, 0, 0], [0, 0, 0.36, 0], [0.8, 0, 0, 0.64]]
    np.testing.assert_allclose(model.choi("n"), expected, atol=1e-14)
    np.testing.assert_allclose(abs(model.kraus("n")), [np.diag([1, 0.8]), np.diag([0.6], 1)], atol=1e-14)
