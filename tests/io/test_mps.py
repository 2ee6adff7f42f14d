"""Matrix product states as data, against the same states as vectors."""

from functools import reduce
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import qneuron as qn
from qneuron.bounds.baselines import baselines
from qneuron.io.mps import read_mps
from qneuron.tasks.objective import Objective


def tensors(sites, samples=3, bond=3, seed=0):
    rng, bonds = np.random.default_rng(seed), [1, *[bond] * (sites - 1), 1]
    return [rng.normal(size=(samples, bonds[site], 2, 2 * bonds[site + 1])).view(complex) for site in range(sites)]


def mps(arrays):
    return {"array": arrays, "layout": "mps"}


def vectors(arrays):
    kets = np.array(
        [reduce(lambda a, b: np.tensordot(a, b, 1), sample).ravel() for sample in zip(*arrays, strict=True)]
    )
    return kets / np.linalg.norm(kets, axis=1, keepdims=True)


def noisy_bricks(sites):
    network = qn.bricks(sites, 2)
    return network.replace(ops=[*network.ops, qn.Noise(network.inputs[1:2], "amplitude_damp", 0.2)])


@pytest.mark.parametrize("network", [qn.bricks(6, 2), noisy_bricks(6)], ids=["pure", "noisy"])
@pytest.mark.parametrize(
    "cost", [qn.FidelityCost(), qn.FidelityCost(local=True), qn.PauliCost(order=1), qn.LogLossCost()], ids=repr
)
def test_costs_and_gradients_are_those_of_the_vectors(network, cost):
    inputs, targets = tensors(6), tensors(6, bond=2, seed=1)
    ours, dense = (Objective(qn.Task(network, qn.Data(form(inputs), form(targets)), cost)) for form in (mps, vectors))
    point = ours.space.random(np.random.default_rng(0))
    assert ours.evaluate(point).cost == pytest.approx(dense.evaluate(point).cost)
    tangents = (ours.space.project(point, each.evaluate(point).gradient) for each in (ours, dense))
    np.testing.assert_allclose(*tangents, atol=1e-10)


@pytest.mark.parametrize("sites", [1, 4])
def test_bounds_and_baselines_are_those_of_the_vectors(sites):
    wires, inputs, targets = list("abcd"[:sites]), tensors(sites), tensors(sites, seed=1)
    network = qn.Network(wires, wires, [qn.Unitary(["a"])])
    ours, dense = (qn.Task(network, qn.Data(form(inputs), form(targets)), qn.FidelityCost()) for form in (mps, vectors))
    assert baselines(ours) == pytest.approx(baselines(dense))
    assert qn.bound(ours).bound == pytest.approx(qn.bound(dense).bound, abs=1e-5)


def test_training_leaves_the_barren_plateau_of_a_long_target():
    tilted = [np.array([0.96, 0.28j]).reshape(1, 2, 1)] * 60
    task = qn.Task(qn.bricks(60, 1), qn.Data(["0" * 60], mps(tilted)), qn.FidelityCost())
    assert qn.train(task, seed=0, restarts=1).fidelity > 0.999


def test_a_file_is_read_in_natural_order_and_the_model_needs_it_no_more(tmp_path):
    arrays = tensors(11)
    np.savez(tmp_path / "x.npz", **{f"A{site}": 1e40 * array for site, array in reversed(list(enumerate(arrays)))})
    task = qn.Task(
        qn.qcnn(11), qn.Data({"file": tmp_path / "x.npz", "layout": "mps"}, ["0", "1", "0"]), qn.FidelityCost()
    )
    model = qn.train(task, seed=0, max_steps=1, restarts=1, output=tmp_path / "m.qnn").model
    (tmp_path / "x.npz").unlink()
    assert qn.load_model(tmp_path / "m.qnn") == model
    np.testing.assert_allclose(model.run().rho, model.run(vectors(arrays)).rho, atol=1e-12)


def test_sets_of_any_bond_join_with_labels():
    first, second = tensors(4), tensors(4, 2, 2)
    wires = list("abcd")
    outputs = qn.Model(qn.Network(wires, wires, [])).run([mps(first), mps(second), ["0+1-"]])
    kets = np.r_[vectors(first), vectors(second), [np.kron([1, 1, 0, 0], [0, 0, 1, -1]) / 2]]
    np.testing.assert_allclose(outputs.rho, kets[:, :, None] * kets[:, None].conj(), atol=1e-12)


def test_the_work_of_a_step_is_linear_in_the_sites():
    def work(sites):
        return Objective(qn.Task(qn.bricks(sites, 2), qn.Data(mps(tensors(sites, 2, 4))), qn.FidelityCost())).plan.work

    assert work(120) < 5 * work(30)


def changed(site, array):
    arrays = tensors(4)
    arrays[site] = array
    return mps(arrays)


@pytest.mark.parametrize(
    ("states", "message"),
    [
        (changed(2, np.ones((3, 2, 2, 3))), "site 3: its left bond is 2, but site 2 has a right bond of 3"),
        (changed(0, np.ones((3, 2, 2, 3))), "site 1: its left bond is 2, but an open chain starts with 1"),
        (changed(3, np.ones((3, 3, 2, 2))), "site 4: its right bond is 2"),
        (changed(1, np.ones((2, 3, 2, 3))), "site 2: it has 2 samples"),
        (changed(1, np.ones((3, 3, 3, 3))), "site 2 has dimension 3"),
        (changed(1, np.full((3, 3, 2, 3), np.nan)), "site 2: it holds a NaN"),
        (changed(1, np.zeros((3, 3, 2, 3))), "state 1 is zero from site 2 on"),
        (changed(1, np.ones(4)), "site 2: it has shape"),
        (mps(tensors(5)), "5 sites does not fit 4 wires"),
    ],
)
def test_a_bad_chain_is_refused_with_its_site(states, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.Task(qn.bricks(4, 1), qn.Data(states), qn.FidelityCost())


def test_what_would_not_fit_is_refused_with_the_figure():
    task = qn.Task(noisy_bricks(60), qn.Data(mps(tensors(60))), qn.FidelityCost())
    with pytest.raises(qn.QneuronError, match=r"needs .* of memory"):
        _ = qn.train(task, seed=0, max_steps=0, restarts=1).model.run().kets


def test_objects_shaped_as_the_libraries_are_read_without_them():
    class Tensor(NamedTuple):
        data: np.ndarray
        inds: tuple

        def transpose(self, *order):
            order = order[0] if isinstance(order[0], list) else order
            return Tensor(self.data.transpose([self.inds.index(name) for name in order]), order)

        def to_ndarray(self):
            return self.data

        rank = 3

    class Quimb(dict):
        __module__, L, num_tensors, site_ind = "quimb.tensor", 3, 3, "k{}".format

    class Tenpy:
        __module__, L, bc, form, sites = "tenpy.networks", 3, "finite", [None], [SimpleNamespace(perm=[1, 0])] * 3

        def get_B(self, site, form):
            return Tensor(arrays[site][0, :, ::-1].T, ("vR", "p", "vL"))

    arrays = tensors(3, 1)
    names = [("a", "k0"), ("b", "k1", "a"), ("k2", "b")]
    quimb = Quimb({site: Tensor(arrays[site].squeeze().T, names[site]) for site in range(3)})
    np.testing.assert_allclose(read_mps([quimb, Tenpy()]).kets, vectors(arrays)[[0, 0]], atol=1e-12)


def test_quimb_states_are_read_by_the_names_of_their_axes():
    tn = pytest.importorskip("quimb.tensor")
    states = [tn.MPS_rand_state(5, bond, dtype=complex, seed=bond) for bond in (1, 3)]
    states[1][2].transpose_(*reversed(states[1][2].inds))
    np.testing.assert_allclose(read_mps(states).kets, [state.to_dense().ravel() for state in states], atol=1e-12)


@pytest.mark.parametrize("conserve", [None, "Sz", "parity"])
def test_tenpy_states_have_spin_up_as_zero_whatever_is_conserved(conserve):
    networks = pytest.importorskip("tenpy.networks")
    site = networks.site.SpinHalfSite(conserve)
    state = networks.mps.MPS.from_singlets(site, 4, [(0, 2)], lonely=[1, 3], lonely_state="up", unit_cell_width=4)
    assert abs(read_mps(state).kets[0] @ (np.eye(16)[2] - np.eye(16)[8])) ** 2 == pytest.approx(2)
