"""The forms in which researchers' files come give their right values, or a message that names the key to add."""

import json
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import PTM, SparsePauliOp, Statevector
from scipy.io import savemat
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.io.arrays import read_states
from qneuron.io.observables import read_observable
from qneuron.io.sizes import count_qubits
from qneuron.quantum.checks import RepairWarning

RHO = np.array([[0.7, 0.1 - 0.3j], [0.1 + 0.3j, 0.3]])
QASM = 'OPENQASM 2.0; include "qelib1.inc";'


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="s.csv", **keys):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return {"file": name, **keys}


def rho(source, wires=1):
    return read_states(source, [2] * wires).rho


def probabilities(source, wires=2):
    return np.einsum("sii->si", rho(source, wires)).real


@pytest.mark.parametrize(
    "text",
    [
        "(0.7,0) (0.1,-0.3)\n(0.1,0.3) (0.3,0)",
        "{{0.7, 0.1 - 0.3*I}, {Complex[0.1, 0.3], 3/10}}",
        "[[[0.7, 0], [0.1, -0.3]], [[0.1, 0.3], [0.3, 0]]]",
        "2×2 Matrix{ComplexF64}:\n 0.7+0.0im  0.1-0.3im\n 0.1+0.3im  0.3+0.0im",
        "rho =\n\n   0.7000 +      0i   0.1000 - 0.3000i\n   0.1000 + 0.3000i   0.3000 +      0i\n",
        "0.7 0.1\n0.1 0.3\n0 -0.3\n0.3 0",
        "[array([[0.7+0.j , 0.1-0.3j],\n       [0.1+0.3j, 0.3+0.j ]], dtype=complex64)]",
        "[[[[0.7, 0.1], [0.1, 0.3]], [[0, -0.3], [0.3, 0]]]]",
        "0.7 0 0.1 -0.3\n0.1 0.3 0.3 0",
        ",V,H\nH,0.1-0.3i,0.7\nV,0.3,0.1+0.3i",
    ],
)
def test_a_density_matrix_as_programs_print_it(text):
    assert np.allclose(rho(saved(text, "s.anything")), [RHO])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("basis,re,im\n11,0,0.8\n00,0.6,0", [[0.36, 0, 0, 0.64]]),
        ("0,1,10,11\n0.6,0,0.8,0", [[0.36, 0, 0.64, 0]]),
        ("h,VV,VH,HV,HH\n0.5,0.6,0.8,0,0\n0.7,0,0,0,1", [[0, 0, 0.64, 0.36], [1, 0, 0, 0]]),
        ("=1/SQRT(2),1/sqrt2,0,0\n0,0,0,E^(I*Pi/3)", [[0.5, 0.5, 0, 0], [0, 0, 0, 1]]),
        (",state,class\n0,+1,1\n1,0-,0", [[0, 0.5, 0, 0.5], [0.5, 0.5, 0, 0]]),
    ],
)
def test_labels_and_formulas(text, expected):
    assert np.allclose(probabilities(saved(text)), expected)
    assert count_qubits(saved(text)) == 2


@pytest.mark.parametrize(
    ("text", "message", "keys", "expected"),
    [
        ("ee,eg,ge,gg\n1.0,0,0,0", "basis =", {"basis": ["gg", "ge", "eg", "ee"]}, [3]),
        ("0,1\n0,0\n1,1", "header = true or header = false", {"header": True}, [0, 3]),
        ("0,1\n0,0\n1,1", "header = true or header = false", {"header": False}, [1, 0, 3]),
        ("q1,q0\n0,1\n1,1\n0,1", "columns =", {"columns": ["q0", "q1"]}, [2, 3, 2]),
        ("00,0\n01,0\n10,0\n11,1", "columns = 1", {"columns": 1}, [0, 1, 2, 3]),
        ("0 0\n0.6 0.8\n0 0\n0 0", 'parts = "pairs"[.]', {"parts": "pairs"}, [1]),
        (",".join("0" * 10 + "1" + "0" * 5), 'layout = "density"', {"layout": "density"}, [2]),
    ],
)
def test_the_message_names_the_key_that_settles_it(text, message, keys, expected):
    def inputs(**keys):
        return qn.Task(qn.layers([2, 2]), qn.Data(saved(text, **keys))).samples.inputs.kets

    with pytest.raises(qn.QneuronError, match=message):
        inputs()
    assert np.abs(inputs(**keys)).argmax(1).tolist() == expected


@pytest.mark.parametrize("text", ["H\n0\n1\n+", "s0 +\ns1 -\ns2 0", "sqrt(x),sqrt(y)\n1,0\n0,1\n1,0", "+,-\n0.6,0.8"])
def test_a_doubtful_first_row_is_never_dropped(text):
    with pytest.raises(qn.QneuronError):
        rho(saved(text))


def test_a_wires_name_beats_a_usual_one():
    def targets(text, inputs, outputs):
        network = qn.Network(inputs, outputs, [qn.Unitary(list(dict.fromkeys(inputs + outputs)))])
        return qn.Task(network, qn.Data(saved(text), saved(text))).samples.targets.kets.real.argmax(1).tolist()

    adder = "a,b,out,carry\n0,0,0,0\n0,1,1,0\n1,1,0,1"
    assert targets(adder, ["a", "b"], ["out", "carry"]) == [0, 2, 1]
    assert targets("control,target,o\n0,1,1\n1,0,1\n1,1,0", ["control", "target"], ["o"]) == [1, 1, 0]
    assert targets("a,b,label\n0,1,0\n1,0,0\n1,1,1", ["a", "b"], ["b"]) == [0, 0, 1]
    with pytest.raises(qn.QneuronError, match="which are the targets"):
        targets(adder, ["a", "b"], ["y1", "y2"])
    for text, message in {
        "a,b\n0,0\n1,1\n1,0": "none of its columns",
        "a,b,label\n0,0,\n1,1,": "3: it is empty",
    }.items():
        with pytest.raises(qn.QneuronError, match=message):
            targets(text, ["a", "b"], ["o"])


def test_parts_that_are_stored_apart():
    for name, part in {"rho_real.txt": RHO.real, "rho_imag.txt": RHO.imag, "a.txt": RHO.real}.items():
        np.savetxt(name, part)
    np.savez("a.npz", rhoRe=RHO.real, rhoIm=RHO.imag, x=RHO.real, y=RHO.imag)
    sources = [{"file": "rho_real.txt"}, {"file": "rho_*.txt"}, {"file": "a.txt", "imag": "rho_imag.txt"}]
    sources += [{"file": "a.npz", "key": "rhoRe"}, {"file": "a.npz", "key": "x", "imag": "y"}]
    for source in [*sources, {"array": RHO.real, "imag": RHO.imag}]:
        assert np.allclose(rho(source), [RHO])
    assert np.allclose(rho({"file": "rho_real.txt", "imag": False}), [RHO.real])


def test_hdf5_is_read_as_its_writer_saved_it():
    with h5py.File("a.h5", "w") as file:
        file.update({"julia": RHO.T[None], "octave/type": np.bytes_("complex matrix"), "octave/value": RHO.T})
        file["octave"].attrs["OCTAVE_NEW_FORMAT"] = 1
        file["structs/rho"] = np.array([[file["octave"].ref]] * 2, h5py.ref_dtype)
        file.update({"zero/jc": np.zeros(3, "u8"), "table": np.ones((1, 6), "u4")})
        file["zero"].attrs.update(MATLAB_sparse=np.uint64(2), MATLAB_class=np.bytes_("double"))
        file["table"].attrs["MATLAB_class"] = np.bytes_("table")
    assert np.allclose(rho({"file": "a.h5", "key": "octave"}), [RHO])
    assert np.allclose(rho({"file": "a.h5", "key": "structs.rho"}), [RHO, RHO])
    assert np.allclose(rho({"file": "a.h5", "key": "julia", "major": "column"}), [RHO])
    for key, message in {"julia": 'major = "row"', "zero": "norm 0", "table": "another object"}.items():
        with pytest.raises(qn.QneuronError, match=message):
            rho({"file": "a.h5", "key": key})


def test_workbooks_json_and_folders():
    book = openpyxl.Workbook()
    for row in ([None, "Run 3"], [], [None, "|1>", "|0>"], [None, "=3/5", 0.8]):
        book.active.append(row)
    book.create_sheet("empty")
    book.save("a.xlsx")
    assert np.allclose(probabilities(Path("a.xlsx"), 1), [[0.64, 0.36]])
    assert np.allclose(probabilities(saved(json.dumps([{"11": 0.8, "00": 0.6}]), "a.json")), [[0.36, 0, 0, 0.64]])
    for name, text in {"all/10/s.txt": "1 0", "all/9/s.txt": "0 1", "all/README.md": "About"}.items():
        saved(text, name)
    assert np.allclose(probabilities(Path("all"), 1), [[0, 1], [1, 0]])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (f"{QASM} gate rzz(t) a,b {{ ry(2*t) a; cx a,b; }} qreg q[2]; rzz(0.5) q[0],q[1];", "a.qasm"),
        (f"{QASM} /* https://example.org */ qreg p[2]; creg c[2]; ry(1) p[0]; cx p[0],p[1]; measure p -> c;", "a.txt"),
        ('OPENQASM 3.0; include "stdgates.inc"; bit[1] c; ry(1) $0; cx $0, $1; c[0] = measure $1;', "a.qasm"),
    ],
)
def test_qasm(text, name):
    assert np.allclose(probabilities(saved(text, name)), [[np.cos(0.5) ** 2, 0, 0, np.sin(0.5) ** 2]])


def test_stim():
    assert np.allclose(probabilities(saved("R 0 1\nREPEAT 3 {\nH 0\n}\nMX 0", "a.stim")), [[0.5, 0, 0.5, 0]])
    for text, message in {
        "X_ERROR(0.1) 0": "noise",
        "M 0\nH 0": "measures",
        "REPEAT 9999999 {\nH 0\n}": "limit",
    }.items():
        with pytest.raises(qn.QneuronError, match=message):
            rho(saved(text, "a.stim"))


def test_long_circuits_match_qiskit_with_their_phase():
    circuit = random_circuit(5, 90, max_operands=3, seed=1)
    circuit.global_phase = 0.3
    assert len(circuit) > 100 and all(step.is_standard_gate() for step in circuit.data)  # So its gates are fused.
    assert np.allclose(read_states(circuit, [2] * 5).kets, [Statevector(circuit).reverse_qargs().data])
    from_file = read_states(saved(qasm2.dumps(circuit), "a.qasm"), [2] * 5).kets[0]
    assert abs(np.vdot(from_file, Statevector(circuit).reverse_qargs().data)) == pytest.approx(1)
    with pytest.raises(qn.QneuronError, match="circuit of 54 qubits"):
        rho(QuantumCircuit(54), 54)


def test_a_little_endian_matrix_is_reversed_by_wire():
    first, second = (unitary_group.rvs(dim, random_state=dim) for dim in (4, 2))
    given = {"array": np.kron(second, first), "qubit_order": "little"}
    ops = [qn.Gate(["a", "b"], matrix=given), qn.Noise(["a", "b"], kraus=given)]
    gate, noise = qn.Network(["a", "b"], ["a", "b"], ops, dims={"a": 4}).ops
    assert np.allclose([gate.matrix, noise.kraus[0]], np.kron(first, second))


def test_repair_gives_a_state_or_a_channel_and_says_so():
    with pytest.warns(RepairWarning, match="adjoint was 0.04, the trace furthest from 1 was 0.9,"):
        found = rho({"array": [[0.6, 0.32], [0.28, 0.3]], "repair": True})
    assert np.allclose(found, np.array([[0.6, 0.3], [0.3, 0.3]]) / 0.9)
    measured = PTM(np.diag([1, 0.98, 0.98, 0.95]))
    with pytest.raises(qn.QneuronError, match=r"not completely positive.* -0.005"):
        qn.Noise(["a"], kraus=measured)
    with pytest.warns(RepairWarning, match="completely positive"):
        kraus = qn.Noise(["a"], kraus={"array": measured, "repair": True}).kraus
    assert np.allclose(np.einsum("kji,kjl->il", kraus.conj(), kraus), np.eye(2))
    assert (np.abs(kraus[:, 0, 0]) ** 2).sum() == pytest.approx(0.975, abs=1e-3)


@pytest.mark.parametrize(
    ("kraus", "message"),
    [
        ([[1, 0, 0, 0.8], [0, 0, 0, 0], [0, 0, 0.36, 0], [0.8, 0, 0, 0.64]], "looks like a Choi matrix"),
        ([[[0.8, 0], [0, 0.8], [0, 0]], [[0, 0], [0, 0], [0.6, 0]], [[0, 0], [0, 0], [0, 0.6]]], "must be square"),
    ],
)
def test_a_refused_channel_names_the_true_cause(kraus, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.Noise(["a"], kraus=kraus)


def test_hamiltonians():
    operator = SparsePauliOp(["II", "IZ", "XY"], [2, 0.5, -1.25])
    texts = ["QubitOperator:\n(2+0j) [] +\n0.5 [Z0] +\n-1.25 [Y0 X1]", "2 I\n0.5 Z0\n-1.25 Y0 X1", str(operator)]
    unmarked = [str(operator.to_list()), "2 * II + 0.5 * IZ\n- 1.25 * XY", "pauli,c\nII,2\nIZ,0.5\nXY,-1.25"]
    unmarked += [",p,re,im\n0,II,2,0\n1,IZ,0.5,0\n2,XY,-1.25,0", ",c\nII,2\nIZ,0.5\nXY,-1.25"]
    sources = [saved(text, f"{n}.txt") for n, text in enumerate(texts + unmarked)]
    for source in sources[3:]:
        with pytest.raises(qn.QneuronError, match="qubit_order"):
            read_observable(source, [2, 2])
        source["qubit_order"] = "little"
    for source in [operator, *sources]:
        assert read_observable(source, [2, 2]) == {"II": 2, "ZI": 0.5, "YX": -1.25}


@pytest.mark.parametrize("spoilt", ["", "about 0.5"])
def test_a_spoilt_first_term_is_not_taken_for_a_header(spoilt):
    with pytest.raises(qn.QneuronError, match="row 1"):
        read_observable(saved(f"pauli,c\nZZ,{spoilt}\nXX,1\nII,2"), [2, 2])


def test_a_matrix_observable_on_a_qutrit_trains_to_its_lowest_eigenvalue():
    matrix = np.array([[1, 2j, 0], [-2j, 0, 1], [0, 1, 5]])
    np.save("h.npy", matrix)
    network = qn.Network([], ["q"], [qn.Unitary(["q"])], dims={"q": 3})
    fit = qn.train(qn.Task(network, cost=qn.ObservableCost({"file": "h.npy"})), seed=0)
    fit.model.save("m.qnn")
    Path("h.npy").unlink()
    assert qn.load_model("m.qnn").evaluate().cost == pytest.approx(np.linalg.eigvalsh(matrix)[0])
    each = qn.Task(
        qn.Network(["q"], ["q"], [], dims={"q": 3}), qn.Data(["0", "2"]), qn.ObservableCost([matrix, -matrix])
    )
    assert qn.Model(each).evaluate().cost == pytest.approx((1 - 5) / 2)


def test_hopfield_grids_come_from_any_file():
    grids = np.array([[[1, 1, 1], [1, 0, 0]], [[1, 0, 1], [0, 1, 0]]])
    np.save("g.npy", grids)
    savemat("g.mat", {"g": grids.transpose(1, 2, 0), "other": 1})
    saved("0,1,2\n1,1,1\n1,0,0\n\n1,0,1\n0,1,0", "g.csv")
    for given in ("g.npy", {"file": "g.mat", "key": "g"}, "g.csv"):
        assert np.array_equal(list(qn.Hopfield(given).patterns.values()), grids)


def passing(wires, op='{ op = "gate", wires = ["q0"], gate = "i" }'):
    names = json.dumps([f"q{wire}" for wire in range(wires)])
    return saved(f"[network]\ninputs = {names}\noutputs = {names}\nops = [{op}]", "t.toml")["file"]


BELL, LEXICAL = [0.36, 0, 0, 0.64], sorted(f"a{n}" for n in range(16))
FILES = {
    "rows.csv": (",amplitude\n00,0.1\n10,0.7\n01,0.5\n11,0.5", [[0.01, 0.25, 0.49, 0.25]]),
    "numbered.csv": ("amp3,amp2,amp1,amp0\n0.8,0,0,0.6", [BELL]),
    "sorted.csv": (",".join(LEXICAL) + "\n" + ",".join(str(float(name == "a2")) for name in LEXICAL), np.eye(16)[[2]]),
    "density.csv": (",00,10,01,11\n00,.4,0,0,.1\n10,0,.2,0,0\n01,0,0,.1,0\n11,.1,0,0,.3", [[0.4, 0.1, 0.2, 0.3]]),
    "index.csv": (",0,1,2,3\n4,(0.6+0j),0j,0j,0.8j\n1,0j,(1+0j),0j,0j", [BELL, [0, 1, 0, 0]]),
    "classes.csv": ("a0,a1,a2,a3,label\n0.6,0,0,0.8,0\n0,1,0,0,1", [BELL, [0, 1, 0, 0]]),
    "mathematica.csv": ('"3/5","(4*E^((I/3)*Pi))/5"', [[0.36, 0.64]]),
    "parts.json": ('{"real": [[0.7, 0.1], [0.1, 0.3]], "imag": [[0, -0.3], [0.3, 0]]}', [[0.7, 0.3]]),
    "split.json": ('{"columns": ["11", "00", "01", "10"], "index": [7], "data": [[0.8, 0.6, 0, 0]]}', [BELL]),
    "pandas.json": (
        '{"1": {"a": 0.6, "b": 1, "c": 0}, "0": {"a": 0.8, "b": 0, "c": 1}}',
        [[0.64, 0.36], [0, 1], [1, 0]],
    ),
    "own.qasm": (f"{QASM} gate swap a {{ ry(pi/3) a; }} qreg q[1]; swap q[0];", [[0.75, 0.25]]),
    "ghz.stim": ("H 1\nCX 1 0 1 2", [[0.5, 0, 0, 0, 0, 0, 0, 0.5]]),
}


@pytest.mark.parametrize("name", FILES)
def test_run_and_compress_read_a_file_alike(cli, name):
    text, expected = FILES[name]
    wires = len(expected[0]).bit_length() - 1
    assert count_qubits(saved(text, name)) == wires
    assert np.allclose(cli("run", passing(wires), "--inputs", name, "--json")["probabilities"], expected)


def test_compress_names_the_key_that_run_does(cli):
    saved("0.5 0\n0 0.5\n0.3 0.4\n0.5 0", "psi.txt")
    assert 'parts = "pairs"' in cli("compress", "psi.txt", code=2)
    assert "2 → 1 → 2" in cli("compress", '{ file = "psi.txt", parts = "pairs" }')


@pytest.mark.parametrize(
    ("op", "text", "expected"),
    [
        ('op = "gate", matrix = { file = "m.any" }', ",1,0\n1,0.6,0.8\n0,-0.8,0.6", [0.64, 0.36]),
        ('op = "noise", choi = { file = "m.any" }', "1 0 0 0.8\n0 0 0 0\n0 0 0.36 0\n0.8 0 0 0.64", [0.36, 0.64]),
        ('op = "noise", kraus = { file = "m.any", repair = true }', "1 0\n0 0.88\n0 0.66\n0 0", [0.36, 0.64]),
    ],
)
def test_operators_come_from_text_under_any_suffix(cli, op, text, expected):
    saved(text, "m.any")
    found = cli("run", passing(1, f'{{ {op}, wires = ["q0"] }}'), "--inputs", "1", "--json")
    assert np.allclose(found["probabilities"], [expected])


def test_several_sample_axes_and_tensors_with_gradients():
    savemat("g.mat", {"rho": np.broadcast_to(RHO[:, :, None, None], (2, 2, 3, 3))})
    assert np.allclose(rho(Path("g.mat")), [RHO] * 9)
    tensor = pytest.importorskip("torch").tensor([0.6, 0.8], requires_grad=True)
    assert np.allclose(probabilities(tensor, 1), [[0.36, 0.64]])


def test_the_command_takes_several_files(cli):
    saved('[network]\ninputs = ["q"]\noutputs = ["q"]\nops = []', "t.toml")
    saved("0.6 0.8", "a.txt"), saved("+\n1", "b.txt")
    assert np.allclose(
        cli("run", "t.toml", "--inputs", "a.txt,b.txt", "--json")["probabilities"][1:], [[0.5, 0.5], [0, 1]]
    )
    assert "#3" in cli("run", "t.toml", "--inputs", '["basis", { file = "a.txt" }]')


def test_measured_cases_of_a_slot_are_repaired():
    network = qn.Network(["q"], ["q"], [{"op": "slot", "wires": ["q"], "name": "U"}])
    cases = {"U": {"array": [[[0, 1.02], [0.99, 0]], [[1, 0], [0, 1]]], "repair": True}}
    with pytest.warns(RepairWarning):
        task = qn.Task(network, qn.Data(["0"], cases=cases))
    assert np.allclose(qn.Model(task).run().probabilities, [[0, 1], [1, 0]])
