"""What is past a limit is refused from the size that it claims, before any data is read."""

import hashlib
import io
import json
import struct
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.lib import format as npy
from scipy import sparse
from scipy.io import savemat

import qneuron as qn
from qneuron import limits
from qneuron.io.archive import read_archive
from qneuron.io.arrays import read_matrix, read_states

HUGE = (10**6, 10**6)
QASM = 'OPENQASM 2.0; include "qelib1.inc";'


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def claims():
    """The names of small files that claim to hold huge arrays."""
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": "<c16", "fortran_order": False, "shape": HUGE})
    Path("a.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("a.npy", header.getvalue())
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", HUGE, complex, chunks=(1, 1))
    savemat("sparse.mat", {"a": sparse.csc_array((2 * 10**9, 100))})
    savemat("shape.mat", {"a": np.ones((3, 5))})
    whole = Path("shape.mat").read_bytes()
    Path("shape.mat").write_bytes(whole.replace(struct.pack("<ii", 3, 5), struct.pack("<ii", *HUGE)))
    packed = zlib.compress(struct.pack("<II", 14, 2**32 - 8) + whole[136:])
    Path("packed.mat").write_bytes(whole[:128] + struct.pack("<II", 15, len(packed)) + packed)
    return ["a.npy", "a.npz", "a.h5", "sparse.mat", "shape.mat", "packed.mat"]


def test_a_header_that_claims_too_much(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 3 * 10**9)
    for name in claims():
        with pytest.raises(limits.TooLarge, match=rf"{name}: .*(past the limit of 8,000,000,000|there is 3 GB)"):
            read_states(Path(name), [2])


@pytest.mark.parametrize(("name", "limit"), [("a.csv", "TEXT_FILE_BYTES"), ("a.qasm", "TASK_FILE_BYTES")])
def test_a_file_that_is_too_large(name, limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 10)
    Path(name).write_text("0.6, 0.8000")
    with pytest.raises(limits.TooLarge, match="11 bytes is past the limit of 10"):
        read_states(Path(name), [2])


def test_a_group_that_holds_itself():
    with h5py.File("a.h5", "w") as file:
        file["loop"] = file["/"]
    with pytest.raises(limits.TooLarge, match="nesting"):
        read_states(Path("a.h5"), [2])


DOUBLING = "gate g0 a { x a; }" + "".join(f"gate g{n + 1} a {{ g{n} a; g{n} a; }}" for n in range(25))


@pytest.mark.parametrize(
    "text",
    [
        f"{QASM} qreg q[1000000000];",
        "OPENQASM 3; qubit[1000000000] q;",
        "OPENQASM 3; U(0, 0, 0) $1000000000;",
        f"{QASM} qreg q[13]; h q;",
        f"{QASM} qreg q[1]; {DOUBLING} g25 q[0];",
        f'OPENQASM 3; include "stdgates.inc"; qubit[1] q; {DOUBLING} g25 q[0];',
    ],
    ids=range(6),
)
def test_a_circuit_that_is_too_large(text):
    Path("a.qasm").write_text(text)
    with pytest.raises(limits.TooLarge):
        read_matrix(Path("a.qasm"))


def network(ops):
    return f'[network]\ninputs = []\noutputs = ["q0"]\nops = [{ops}]\n'


TASKS = {
    "ops": network('{ op = "unitary", wires = ["q0"] },\n' * (limits.OPS + 1)),
    "ops and gates": network('{ op = "neuron", wires = ["a", "q0"], form = "circuit", depth = 1000000000 }'),
    "rows in one op's matrix": network(f'{{ op = "neuron", wires = {[f"q{n}" for n in range(13)]} }}'),
    "levels of depth": network('{ op = "rus", wires = ["q0"], depth = 21 }'),
    "neurons": "network = { layers = [1000000000, 1] }",
    "states": "network = { layers = [1, 1] }\ndata = { inputs = { random = 1000000000 } }",
    "levels of nesting": "a = " + "[" * 40 + "]" * 40,
    "33 levels": "a" + ".a" * 100_000 + " = 1",
    "nested": "a = " + "[" * 5000 + "]" * 5000,
}


@pytest.mark.parametrize("what", TASKS)
def test_a_task_that_is_too_large(what):
    Path("task.toml").write_text(TASKS[what])
    with pytest.raises(qn.QneuronError, match=f"{what}.* past the limit of"):
        qn.load_task("task.toml")


def save_archive(content, arrays=b"", claim=None):
    document = json.dumps({"kind": "model", "format": 1, **content}).encode()
    with zipfile.ZipFile("m.qnn", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("document.json", document)
        archive.writestr("arrays.bin", arrays)
        archive.writestr("sha256.txt", hashlib.sha256(document + arrays).hexdigest())
        if claim:
            archive.getinfo(claim[0]).file_size = claim[1]


@pytest.mark.parametrize("claim", [("arrays.bin", 10**10), ("document.json", 10**9)])
def test_a_model_that_unpacks_to_too_much(claim):
    save_archive({}, claim=claim)
    with pytest.raises(limits.TooLarge, match="past the limit"):
        qn.load_model("m.qnn")


def test_a_model_cannot_use_its_bytes_twice():
    array = {"$array": {"dtype": "<f8", "shape": [2], "offset": 0}}
    save_archive({"a": array}, struct.pack("<2d", 1, 2))
    assert read_archive("m.qnn", "model", 1)["a"].tolist() == [1, 2]
    save_archive({"a": array, "b": array}, bytes(16))
    with pytest.raises(qn.QneuronError, match="damaged"):
        read_archive("m.qnn", "model", 1)


def test_the_manual_states_each_limit():
    page = (Path(__file__).parent.parent / "docs/limits.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper() and not name.startswith("_"):
            spellings = f"{value:,}", f"{value:g}".replace("+", ""), limits.in_bytes(value)
            assert any(f"| {spelling} " in page for spelling in spellings), name
