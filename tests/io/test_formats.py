"""Every kind of file gives the states that were saved in it."""

import h5py
import numpy as np
import pytest
from scipy import sparse
from scipy.io import loadmat, savemat
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.io.arrays import read_matrix, read_states
from qneuron.io.readers import read_file
from qneuron.quantum.checks import RepairWarning

KETS = unitary_group.rvs(4, random_state=1)[:3]
RHO = 0.75 * np.einsum("si,sj->sij", KETS, KETS.conj()) + np.eye(4) / 16
DAMPING = np.array([[[1, 0], [0, 0.8]], [[0, 0.6], [0, 0]]])
FLIPPING = np.array([[[0.8, 0], [0, 0.8]], [[0, 0.6], [0.6, 0]]])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def states(file, wires=2, **keys):
    return read_states({"file": file, **keys}, [2] * wires)


def save_v73(path, variables):
    """As MATLAB writes version 7.3: transposed, with complex numbers as compounds and cells as references."""

    def store(group, name, value):
        if isinstance(value, dict):
            item = group.create_group(name)
            for field, inner in value.items():
                store(item, field, inner)
        elif isinstance(value, list):
            cells = [store(group.file.require_group("#refs#"), f"{name}{n}", cell).ref for n, cell in enumerate(value)]
            item = group.create_dataset(name, data=np.array(cells, h5py.ref_dtype)[:, None])
        elif sparse.issparse(value):
            item = group.create_group(name)
            item.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            item.update(data=compound(value.data), ir=value.indices.astype("u8"), jc=value.indptr.astype("u8"))
        else:
            item = group.create_dataset(name, data=compound(value.T))
        item.attrs["MATLAB_class"] = np.bytes_({dict: "struct", list: "cell"}.get(type(value), "double"))
        return item

    def compound(array):
        return np.rec.fromarrays([array.real, array.imag], names="real,imag")

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            store(file, name, value)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_v5(path, variables, **options):
    def cells(value):
        if not isinstance(value, list):
            return value
        array = np.empty(len(value), object)
        array[:] = value
        return array

    savemat(path, {name: cells(value) for name, value in variables.items()}, appendmat=False, **options)


def save_hdf5(path, variables):
    with h5py.File(path, "w") as file:
        file.update(variables)


SAVERS = {
    "a.npz": lambda path, variables: np.savez(path, **variables),
    "packed.npz": lambda path, variables: np.savez_compressed(path, **variables),
    "A.MAT": save_v5,
    "packed.mat": lambda path, variables: save_v5(path, variables, do_compression=True),
    "v73.mat": save_v73,
    "a.h5": save_hdf5,
}
MATLAB = [name for name in SAVERS if name.lower().endswith(".mat")]


@pytest.mark.parametrize("name", SAVERS)
def test_kets_and_density_matrices_are_read_either_way_round(name):
    cube = np.concatenate([RHO, np.eye(4)[None] / 4])
    stacks = {"first": RHO, "last": RHO.transpose(1, 2, 0), "cube": cube, "turned": cube.transpose(1, 2, 0)}
    SAVERS[name](name, {"rows": KETS, "columns": KETS.T, "vectors": KETS[:, :, None], "one": RHO[0], **stacks})
    order = {"major": "row"} if name == "a.h5" else {}
    for key in ("rows", "columns", "vectors"):
        assert np.array_equal(states(name, key=key).kets, KETS)
    for key, expected in {"one": RHO[:1], "first": RHO, "last": RHO, "cube": cube, "turned": cube}.items():
        assert np.array_equal(states(name, key=key, **order).rho, expected)


@pytest.mark.parametrize("name", SAVERS)
def test_several_variables_need_a_key(name):
    SAVERS[name](name, {"psi": KETS})
    assert np.array_equal(states(name).kets, KETS)
    SAVERS[name](name, {"phi": KETS, "psi": KETS})
    with pytest.raises(qn.QneuronError, match=r"several arrays \(phi, psi\). Pick one with key"):
        states(name)
    with pytest.raises(qn.QneuronError, match="Did you mean 'psi'"):
        states(name, key="psii")


@pytest.mark.parametrize("name", SAVERS)
def test_a_cut_off_file_is_refused(name, tmp_path):
    SAVERS[name](name, {"psi": RHO})
    whole = (tmp_path / name).read_bytes()
    for size in (0, 7, len(whole) // 2, len(whole) - 9):
        (tmp_path / name).write_bytes(whole[:size])
        with pytest.raises(qn.QneuronError, match=f"{name}: it is cut off"):
            states(name)


@pytest.mark.parametrize("name", MATLAB)
def test_cells_structs_and_sparse_matrices(name):
    thin = np.array([[0.6, 0, 0], [0, 0, 1], [0, 0, 0], [0.8j, 0, 0]])[:, [0, 2]]
    variables = {"kets": list(KETS[:, :, None]), "rho": list(RHO), "odd": [KETS, RHO], "thin": sparse.csc_array(thin)}
    SAVERS[name](name, variables | {"run": {"psi": KETS.T, "rho": RHO}})
    assert np.array_equal(states(name, key="kets").kets, KETS)
    assert np.array_equal(states(name, key="rho").rho, RHO)
    assert np.array_equal(states(name, key="rho{2}").rho, RHO[1:2])
    assert np.array_equal(states(name, key="run.psi").kets, KETS)
    assert np.array_equal(states(name, key="thin").kets, thin.T)
    assert np.array_equal(read_file(name, "odd{2}").cells, RHO)
    for key, message in {
        "odd": r"odd\{1\}",
        "rho{4}": "3 cells",
        "run": "run/psi, run/rho",
        "thin.x": "one array",
    }.items():
        with pytest.raises(qn.QneuronError, match=message):
            states(name, key=key)


def test_hdf5_groups_and_compounds():
    save_hdf5("a.hdf5", {"run 1.5/psi": np.rec.fromarrays([KETS.real, KETS.imag], names="Re,Im"), "other": RHO})
    for key in ("run 1.5/psi", "/run 1.5/psi", "run 1.5"):
        assert np.array_equal(states("a.hdf5", key=key).kets, KETS)


def test_a_square_array_that_reads_two_ways_needs_its_layout():
    square = unitary_group.rvs(4, random_state=2)
    np.save("u.npy", square)
    with pytest.raises(qn.QneuronError, match='layout = "rows" or "columns"'):
        states("u.npy")
    assert np.array_equal(states("u.npy", layout="rows").kets, square)
    assert np.array_equal(states("u.npy", layout="columns").kets, square.T)
    four = np.concatenate([KETS, np.full((1, 4), 0.5)])
    for array in (four, four.T):
        np.save("four.npy", array)
        assert np.array_equal(states("four.npy").kets, four)


def test_stacks_of_operators_are_read_either_way_round():
    switch = unitary_group.rvs(2, size=4, random_state=3)
    for stack in (switch, switch[:2], DAMPING):
        save_v5("k.mat", {"last": stack.transpose(1, 2, 0), "first": stack, "cells": list(stack)})
        np.savetxt("k.txt", np.concatenate(stack))
        for source in (*({"file": "k.mat", "key": key} for key in ("last", "first", "cells")), {"file": "k.txt"}):
            assert np.array_equal(read_matrix(source), stack)


def test_a_matlab_stack_that_reads_two_ways_needs_its_axis():
    save_v5("k.mat", {"K": FLIPPING})
    with pytest.raises(qn.QneuronError, match='sample_axis = "first" or "last"'):
        qn.Noise(["q"], kraus={"file": "k.mat"})
    for axis, expected in {"first": FLIPPING, "last": FLIPPING.transpose(2, 0, 1)}.items():
        assert np.array_equal(qn.Noise(["q"], kraus={"file": "k.mat", "sample_axis": axis}).kraus, expected)
    np.save("k.npy", FLIPPING)
    assert np.array_equal(qn.Noise(["q"], kraus={"file": "k.npy"}).kraus, FLIPPING)


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def test_a_pickle_is_never_read(tmp_path):
    np.save("a.npy", np.array([Trap()]))
    np.savez("a.npz", a=np.array([Trap()]))
    for name in ("b.npy", "b.pkl"):
        np.array([Trap()]).dump(name)
    for name in ("a.npy", "a.npz", "b.npy", "b.pkl"):
        with pytest.raises(qn.QneuronError, match="pickle"):
            states(name)
    assert not (tmp_path / "sprung").exists()


def test_the_dqnn_files_load(shared):
    folder = shared / "data/dqnn"
    for path in folder.glob("*.mat"):
        saved = loadmat(path)
        wires = len(saved["in"]).bit_length() - 1
        for key in saved.keys() & {"in", "train", "target", "ideal"}:
            assert np.allclose(states(path, wires, key=key).kets, saved[key].T, rtol=0, atol=1e-12)
        if "out" in saved:
            assert np.allclose(states(path, wires, key="out").rho, saved["out"].transpose(2, 0, 1), rtol=0, atol=1e-12)
        assert np.array_equal(read_file(path, "U2{3}").cells, saved["U2"][0, 2])
    for path in folder.glob("input_*.txt"):
        assert np.allclose(states(path).kets, np.loadtxt(path, complex), rtol=0, atol=1e-12)
    gate = qn.Gate(["a", "b"], matrix=folder / "unitary.txt")
    assert np.allclose(gate.matrix, np.loadtxt(folder / "unitary.txt", complex), rtol=0, atol=1e-12)


def test_the_hydrogen_states_span_two_dimensions(shared):
    kets = states(shared / "data/h2/h2_ground_states_derived.npz", 4, key="states").kets
    assert (len(kets), np.linalg.matrix_rank(kets, 1e-8)) == (40, 2)


def test_the_measured_photon_pair_needs_repair(shared):
    path = shared / "data/twin_photons/rho_linear_inversion_derived.npy"
    with pytest.raises(qn.QneuronError, match=r"eigenvalue -0\.027.*repair = true"):
        states(path)
    with pytest.warns(RepairWarning, match=r"-0\.027.*trace distance"):
        (rho,) = states(path, repair=True).rho
    assert np.linalg.eigvalsh(rho).min() > -1e-14
    assert np.trace(rho) == pytest.approx(1)
    assert np.abs(rho - np.load(path)).max() < 0.03
