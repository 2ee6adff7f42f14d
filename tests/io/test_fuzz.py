"""Whatever a parser is given, it gives a sound result or a QneuronError."""

import cmath
import copy
import hashlib
import json
import tomllib
import zipfile
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat

import qneuron as qn
from qneuron.io.archive import read_archive, write_archive
from qneuron.io.arrays import read_matrix, read_states
from qneuron.io.numbers import parse_number
from qneuron.quantum.labels import from_labels
from qneuron.tasks.model import FORMAT

pytestmark = pytest.mark.filterwarnings("ignore::qneuron.quantum.checks.RepairWarning")
quick = settings(
    max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
randoms = st.randoms(use_true_random=True)

RICH = """
[network]
inputs = ["a"]
outputs = ["c"]
dims = { t = 3 }
ops = [
  { op = "prepare", wires = ["t"], state = [0.6, 0, 0.8] },
  { op = "neuron", wires = ["a", "b"], form = "circuit", depth = 1, gates = ["ry", "cz"], name = "n" },
  { op = "switch", controls = ["t"], wires = ["b"] },
  { op = "noise", wires = ["b"], kraus = [[[1, 0], [0, 0.8]], [[0, 0.6], [0, 0]]] },
  { op = "rotation", wires = ["b"], axis = "y", angle = 0.3 },
  { op = "gate", wires = ["a"], matrix = { alphas = { X = 0.2 } } },
  { op = "rus", wires = ["a", "b", "c"], weights = [0.5, 0.2], bias = 0.1, max_attempts = 2 },
]
[data]
inputs = { array = [[0.6, 0.8], [1, 0]], layout = "rows" }
targets = ["+", "1"]
weights = [1, 2]
validation = { inputs = { random = 2, seed = 1 }, targets = { gate = "x" } }
[cost]
kind = "pauli"
coefficients = { X = 1, Z = 2 }
extra = [{ kind = "observable", observable = { Z = 0.5 }, wires = ["b"], after = "n", weight = 0.1 }]
[train]
optimizer = "adam"
rate = 0.1
batch = 1
"""
LAYERS = 'data = { inputs = "haar" }\ncost = { kind = "fidelity" }\nnetwork = { layers = [1, 2, 1], fanout = true }'
TASKS = [RICH, LAYERS, *(qn.examples()[name] for name in ("teleport", "distill", "xnor", "clone"))]
ODD = [0, 1, -1, 3, 10**9, 10**30, 0.5, 1e-300, 1e308, -1e50, float("nan"), float("inf"), True, "", "a", "0", "haar"]
ODD += ["\0", "é" * 300, [], {}, [[]], [0, 1], [[1, 0], [0]], ["a", "a"], [{}], {"file": "nowhere.npy"}, {"random": 2}]
PIECES = [
    *"0123456789.,;+-*/^()[]{}|eijI#\"' \t\n\r−\0é",
    "0.6",
    "0.8",
    "1",
    "nan",
    "inf",
    "Sqrt",
    "phi+",
    "label",
    "re",
]
texts = st.lists(st.sampled_from(PIECES), max_size=24).map("".join)


def places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from places(tree[key])


def mutated(tree, random):
    """A copy with a value or two removed, swapped for an odd one, or copied from elsewhere."""
    tree = copy.deepcopy(tree)
    for _ in range(random.randint(1, 2)):
        found = list(places(tree))
        (parent, key), (donor, other) = random.choice(found), random.choice(found)
        value = copy.deepcopy(random.choice([donor[other], random.choice(ODD)]))
        if (move := random.random()) < 0.15:
            del parent[key]
        elif isinstance(parent[key], np.ndarray) and move < 0.7:
            array = parent[key]
            parent[key] = random.choice([array * np.nan, array * 0, array + 1e200, array.T, array[:0], array[None]])
        else:
            parent[other if move < 0.3 and isinstance(parent, dict) and isinstance(other, str) else key] = value
    return tree


def corrupted(data, random):
    data = bytearray(data)
    for _ in range(random.randint(1, 3)):
        place = random.randrange(len(data))
        data[place : place + random.choice([1, 1, 1, 0, 4])] = [random.choice([0, 1, 127, 255, random.randrange(256)])]
    return bytes(data)


def use(subject):
    """Describe, train and run what was loaded."""
    qn.describe(subject)
    fit = qn.train(subject, seed=0, max_steps=1, restarts=1)
    assert np.isfinite(fit.cost)
    assert np.isfinite(fit.model.run().probabilities).all()


def read(source):
    with suppress(qn.QneuronError):
        assert np.allclose(np.einsum("sii->s", read_states(source, [2]).rho), 1)
    with suppress(qn.QneuronError):
        assert read_matrix(source).dtype == complex


@cache
def model_content(text, folder):
    task = qn.Task.from_table(tomllib.loads(text))
    qn.train(task, seed=0, max_steps=1, restarts=1).model.save(folder / "whole.qnn")
    with zipfile.ZipFile(folder / "whole.qnn") as archive:
        members = json.loads(archive.read("document.json")), archive.read("arrays.bin")
    return read_archive(folder / "whole.qnn", "model", FORMAT), *members


@cache
def state_files(folder):
    kets = np.array([[0.6, 0.8j], [1, 0], [0, 1]])
    cells = np.empty(2, object)
    cells[:] = [kets[0], kets[1]]
    np.save(folder / "a.npy", kets)
    np.savez_compressed(folder / "a.npz", psi=kets)
    np.savetxt(folder / "a.txt", kets, header="a b")
    savemat(folder / "a.mat", {"psi": kets})
    savemat(folder / "cells.mat", {"psi": {"cells": cells}})
    savemat(folder / "sparse.mat", {"psi": sparse.csc_array(kets)})
    (folder / "a.csv").write_text("Run 1\nx;label\n0;1\n1;0\n1;1\n")
    (folder / "a.qasm").write_text('OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; gate g(t) a { rx(t/2) a; } g(1) q;')
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir()) if path.stem in ("a", "cells", "sparse")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@quick
@given(texts | st.text())
def test_numbers_and_labels(text):
    with suppress(qn.QneuronError):
        assert isinstance(parse_number(text), complex)
    for dims in ([2], [2, 2], [3, 2, 2]):
        with suppress(qn.QneuronError):
            assert np.linalg.norm(from_labels([text], dims).kets) == pytest.approx(1)


@quick
@given(st.complex_numbers(allow_nan=False, allow_infinity=False))
def test_a_number_survives_each_spelling(number):
    real, imag, sign = repr(number.real), repr(abs(number.imag)), "-+"[number.imag >= 0]
    for text in (f"{number:.17g}", f"{real}{sign}{imag}i", f"{real} {sign} {imag}*I".replace("e", "*^")):
        assert cmath.isclose(parse_number(text), number, rel_tol=1e-15)


@quick
@given(texts, st.sampled_from([{}, {"layout": "bits"}, {"layout": "density"}, {"columns": -1}, {"parts": "pairs"}]))
def test_tables(folder, text, keys):
    (folder / "table.csv").write_text(text, "utf-8")
    read({"file": folder / "table.csv", **keys})


@quick
@given(randoms)
def test_corrupted_state_files(folder, random):
    for name, data in state_files(folder).items():
        (folder / f"bad-{name}").write_bytes(corrupted(data, random))
        read(folder / f"bad-{name}")


@quick
@given(st.sampled_from(TASKS), randoms)
def test_task_files(folder, text, random):
    (folder / "task.toml").write_bytes(corrupted(text.encode(), random))
    with suppress(qn.QneuronError):
        use(qn.load_task(folder / "task.toml"))
    with suppress(qn.QneuronError):
        use(qn.Task.from_table(mutated(tomllib.loads(text), random)))


@quick
@given(st.sampled_from(TASKS), randoms)
def test_models_with_a_valid_digest(folder, text, random):
    content, document, arrays = model_content(text, folder)
    write_archive(folder / "model.qnn", "model", FORMAT, mutated(content, random) if random.random() < 0.9 else content)
    with suppress(qn.QneuronError):
        use(qn.load_model(folder / "model.qnn"))
    document = json.dumps(mutated(document, random)).encode()
    with zipfile.ZipFile(folder / "model.qnn", "w") as archive:
        archive.writestr("document.json", document)
        archive.writestr("arrays.bin", arrays)
        archive.writestr("sha256.txt", hashlib.sha256(document + arrays).hexdigest())
    with suppress(qn.QneuronError):
        use(qn.load_model(folder / "model.qnn"))


@quick
@given(randoms)
def test_corrupted_models(folder, random):
    model_content(RICH, folder)
    (folder / "model.qnn").write_bytes(corrupted((folder / "whole.qnn").read_bytes(), random))
    with suppress(qn.QneuronError):
        assert isinstance(qn.load_model(folder / "model.qnn"), qn.Model)
