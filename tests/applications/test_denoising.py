"""Denoising GHZ states, on the files of Bondarenko and Feldmann (PRL 124, 130502) and where the input matters."""

import numpy as np
import pytest
from scipy.io import loadmat

import qneuron as qn

SMALL = [3, 1, 3], "dsf_train_ex1_train1_p7.mat", "dsf_test_ex1_train1_test1_p7.mat"
LARGE = [4, 2, 1, 2, 4], "dsf_train_ex29_train1.mat", "dsf_test_ex29_train1_test1.mat"


def data(path, targets):
    return {"file": path, "key": "in"}, {"file": path, "key": targets}


def held_out_fidelity(folder, widths, train, test, **settings):
    task = qn.Task(qn.layers(widths), qn.Data(*data(folder / train, "train")), qn.FidelityCost())
    return qn.train(task, **settings).model.evaluate(*data(folder / test, "target")).fidelity


@pytest.mark.parametrize(("widths", "_", "test"), [SMALL, LARGE], ids=["3-1-3", "4-2-1-2-4"])
def test_the_stored_networks_give_the_stored_outputs(shared, widths, _, test):
    stored, blank = loadmat(shared / "data/dqnn" / test), qn.layers(widths)
    matrices = [matrix for layer in stored["U2"][0, 1:] for matrix in np.moveaxis(np.atleast_3d(layer), 2, 0)]
    network = blank.replace(ops=[op.replace(matrix=matrix) for op, matrix in zip(blank.ops, matrices, strict=True)])
    assert np.abs(qn.Model(network).run(stored["in"]).rho - np.moveaxis(stored["out"], 2, 0)).max() < 1e-12


def test_3_1_3_removes_all_the_noise(shared):
    assert held_out_fidelity(shared / "data/dqnn", *SMALL, seed=0) > 1 - 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_4_2_1_2_4_beats_the_stored_network_if_folds_stop_it(shared, seed):
    stored = loadmat(shared / "data/dqnn" / LARGE[2])["meanfid_out"].item()
    assert held_out_fidelity(shared / "data/dqnn", *LARGE, seed=seed, folds=5) > stored


def test_with_varying_phases_it_learns_majority_voting_from_noisy_pairs(p=0.1):
    rng = np.random.default_rng(0)

    def ghz(phases, flips):
        kets = np.zeros((len(phases), 8), complex)
        kets[np.arange(len(phases)), flips], kets[np.arange(len(phases)), flips ^ 7] = 1, np.exp(1j * phases)
        return kets / np.sqrt(2)

    phases = rng.uniform(0, 2 * np.pi, 400)
    noisy = [ghz(phases, (rng.random((400, 3)) < p) @ [4, 2, 1]) for _ in range(2)]
    model = qn.train(qn.Task(qn.layers([3, 1, 3]), qn.Data(*noisy), qn.FidelityCost()), seed=0, restarts=4).model
    unseen, flips = np.repeat(np.arange(8) * np.pi / 4, 4), np.tile([0, 1, 2, 4], 8)
    assert model.evaluate(ghz(unseen, flips), ghz(unseen, 0 * flips)).fidelity > 0.99  # A constant scores 1/2.
