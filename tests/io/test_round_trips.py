"""Random states and gates, written in every form with shuffled labels, come back the same or are refused."""

import json
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
from scipy.io import savemat
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.io.arrays import read_states, read_unitary
from qneuron.io.sizes import count_qubits
from qneuron.quantum.labels import basis_label

DIMS = [(2,), (2, 2), (2, 2), (2, 2, 2), (3,), (3, 2)]
NUMBERS = [
    lambda z: repr(complex(z)),
    lambda z: f"{z.real:.15g}{z.imag:+.15g}i",
    lambda z: f"{z.real:.15f} {'-+'[bool(z.imag >= 0)]} {abs(z.imag):.15f}*I",
    lambda z: f"({z.real:.15e},{z.imag:.15e})",
]
LABELS = [
    lambda n, dims: basis_label(n, dims),
    lambda n, dims: f"|{basis_label(n, dims)}>",
    lambda n, dims: f"c{basis_label(n, dims)}",
    lambda n, dims: f"amp{n}",
    lambda n, dims: f"V{n + 1}",
    lambda n, dims: str(n),
    lambda n, dims: basis_label(n, dims).translate(str.maketrans("012", "HV2")),
    lambda n, dims: basis_label(n, dims).translate(str.maketrans("012", "gef")),
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pick(rng, options):
    return options[rng.integers(len(options))]


def draw(rng, kind, dim):
    """Kets (n, d), density matrices (n, d, d) or one unitary: complex, real, or made of basis states."""
    count, style = pick(rng, [1, 2, 3, dim, 2 * dim]), pick(rng, ["complex", "complex", "real", "basis"])
    if kind == "gate":
        return np.eye(dim)[rng.permutation(dim)] if style == "basis" else unitary_group.rvs(dim, random_state=rng)
    kets = rng.normal(size=(count, 2, dim)) + (1j * rng.normal(size=(count, 2, dim)) if style == "complex" else 0)
    if style == "basis":
        kets = np.eye(dim)[rng.integers(dim, size=(count, 2))]
    kets = kets / np.linalg.norm(kets, axis=2, keepdims=True)
    return kets[:, 0] if kind == "kets" else np.einsum("k,ski,skj->sij", [0.7, 0.3], kets, kets.conj())


def as_table(rng, data, kind, dims):
    """Rows of cells, with the amplitudes' labels in a random order, or with none."""
    dim, label, number = data.shape[-1], pick(rng, LABELS), pick(rng, NUMBERS)
    labelled = rng.random() < 0.8
    across = rng.permutation(dim) if labelled else np.arange(dim)
    down = pick(rng, [across, rng.permutation(dim)]) if labelled else across
    names, index = [label(n, dims) for n in across], [label(n, dims) for n in down]
    if kind != "kets":
        data = data.reshape(-1, dim, dim)[:, down][:, :, across].reshape(-1, dim)
        index *= len(data) // dim
    elif rng.random() < 0.3:
        data, names = data.T[down], [f"psi{n}" for n in range(len(data))]
    else:
        data = data[:, across]
        index = pick(rng, [None, [str(n) for n in rng.permutation(3 * len(data))[: len(data)]], ["run"] * len(data)])
    rows = [[number(z) if np.iscomplexobj(data) else repr(float(z)) for z in row] for row in data]
    if np.iscomplexobj(data) and rng.random() < 0.3:
        order = pick(rng, [np.arange(2 * len(names)), np.arange(2 * len(names)).reshape(-1, 2).T.ravel()])
        names = np.array([f"{part}_{name}" for name in names for part in ("re", "im")])[order].tolist()
        rows = [[repr(float(x)) for x in row[order]] for row in np.ascontiguousarray(data).view(float)]
    if not labelled:
        return rows
    if index is None:
        return [names, *rows]
    return [[pick(rng, ["", "", "basis"]), *names], *([name, *row] for name, row in zip(index, rows, strict=True))]


def write_table(rng, data, kind, dims):
    rows, delimiter = as_table(rng, data, kind, dims), pick(rng, ",;\t")
    if rng.random() < 0.05:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([cell or None for cell in row])
        book.save("a.xlsx")
        return "a.xlsx"
    title = pick(rng, ["", "", "Results of run 7\n\n", "# a comment\n"])
    Path("a.csv").write_text(title + "\n".join(map(delimiter.join, rows)))
    return "a.csv"


def write_printed(rng, data, kind, dims):
    flat = data.reshape(-1, data.shape[-1])
    with np.printoptions(precision=14, threshold=10**6):
        texts = [pick(rng, [str, repr])(data), str(data.tolist())]
    texts.append(str(data.tolist()).translate(str.maketrans({"[": "{", "]": "}", "j": "*I", "e": "*^"})))
    texts.append("rho = [" + pick(rng, ["; ", ";\n"]).join(" ".join(map(NUMBERS[1], row)) for row in flat) + "];")
    real, imaginary = ("\n".join(" ".join(map(str, row)) for row in part) for part in (flat.real, flat.imag))
    texts += [f"{real}\n\n{imaginary}", f"Real part:\n{real}\nImaginary part:\n{imaginary}"]
    if rng.random() < 0.15:
        Path("b_re.dat").write_text(real), Path("b_im.dat").write_text(imaginary)
        return "b_re.dat"
    Path("a.out").write_text(pick(rng, texts))
    return "a.out"


def write_arrays(rng, data, kind, dims):
    as_matlab = data if kind == "gate" else np.moveaxis(data, 0, -1)
    match rng.integers(6):
        case 0:
            np.savez("a.npz", psi_real=data.real, psi_imag=data.imag)
            return "a.npz"
        case 1:
            savemat("a.mat", {"psi": as_matlab})
            return "a.mat"
        case 2:
            parts = {"re": data.real.tolist(), "im": data.imag.tolist()}
            Path("a.json").write_text(json.dumps(pick(rng, [parts, {"run": parts}])))
            return "a.json"
        case 3:
            np.save("a.npy", data.reshape(2, -1, *data.shape[1:]) if kind != "gate" and len(data) % 2 == 0 else data)
            return "a.npy"
    with h5py.File("a.h5", "w") as file:
        file["psi"] = pick(rng, [data, as_matlab.T])  # As h5py writes it, and as Julia does.
    return "a.h5"


@pytest.mark.parametrize("write", [write_table, write_printed, write_arrays])
@pytest.mark.parametrize("kind", ["kets", "density", "gate"])
def test_what_is_written_is_read_back_or_refused(write, kind, rounds=40):
    read = 0
    for seed in range(rounds):
        rng = np.random.default_rng(seed)
        dims = pick(rng, DIMS)
        data = draw(rng, kind, int(np.prod(dims)))
        source = Path(write(rng, data, kind, dims))
        try:
            found = read_unitary(source) if kind == "gate" else read_states(source, dims).rho
        except qn.QneuronError:
            continue
        expected = np.einsum("si,sj->sij", data, data.conj()) if kind == "kets" else data
        assert found.shape == expected.shape and np.allclose(found, expected, atol=1e-7), seed
        if kind != "gate" and set(dims) == {2}:
            assert count_qubits(source) == len(dims), seed
        read += 1
    assert read > 0.5 * rounds
