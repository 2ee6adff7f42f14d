"""Text as people save it gives the clean file's result, or a message that names the cause."""

from pathlib import Path

import numpy as np
import pytest

import qneuron as qn
from qneuron.io.arrays import read_states
from qneuron.io.numbers import parse_number

HALF = 0.5**0.5
KETS = np.array([[0.6, 0.8j, 0, 0], [0.5, -0.5, 0.5j, -0.5j], [0, 0.36 + 0.48j, 0, -0.8]])
CLEAN = "0.6,0.8j,0,0\n0.5,-0.5,0.5j,-0.5j\n0,0.36+0.48j,0,-0.8\n"
ROWS = CLEAN.splitlines()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="s.csv", **keys):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return {"file": name, **keys}


def kets(text, wires=2, **keys):
    return read_states(saved(text, **keys), [2] * wires).kets


@pytest.mark.parametrize(
    ("value", "spellings"),
    [
        (0.6 + 0.8j, ["0.6+0.8i", "(0.6+0.8j)", "0.6 + 0.8*I", "6e-1+8e-1i", "0.6 + 0.8 I", "0.6 + 0.8im", "0,6+0,8i"]),
        (0.6 + 0.8j, ["3/5 + (4*I)/5", "6.*^-1 + 8.*^-1*I", "0.6`16. + 0.8`16.*I", "0.6+i*0.8", "6.0E-01+8.0E-01J"]),
        (0.6 - 0.8j, ["(0.6+-0.8j)", "0.6 − 0.8i", "-0.8i+0.6", "6.0D-01-8.0D-01i", "０.６-０.８i"]),
        (-1j, ["-i", "-I", "-1i", "0. - 1.*I", "exp(-i*pi/2)", "-sqrt(-1)"]),
        (HALF, ["1/Sqrt[2]", "1/sqrt(2)", "Sqrt[2]/2", "1/√2", "2^(-1/2)", "cos(π/4)"]),
    ],
)
def test_every_spelling_is_the_same_number(value, spellings):
    assert [parse_number(text) for text in spellings] == pytest.approx([value] * len(spellings), abs=1e-15)


@pytest.mark.parametrize("text", ["", "n/a", "0.5-", "(0.5)", "5 0", "0x1", "1/0", "9**9**9", "open('f')", "1#2"])
def test_what_is_no_number_is_refused(text):
    with pytest.raises(qn.QneuronError):
        parse_number(text)


SAME = {
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "latin title": f"Zustände\n{CLEAN}".encode("cp1252"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": "\n".join('"' + row.replace(",", '","').replace(".", ",") + '"' for row in ROWS),
    "matlab": CLEAN.replace("j", "i"),
    "matlab's screen": CLEAN.replace("j", "i").replace(",", "   ").replace("+", " + "),
    "mathematica": "\n".join("{" + row.replace("j", "*I").replace("+", " + ").replace(",", ", ") + "}" for row in ROWS),
    "titles": f"Run 5 of 2024,,,\nExported,2024-01-02\n\na,b,c,d\n{CLEAN}",
    "empty rows": "\n\n,,,\n  \n".join(ROWS) + ",\n,,,\n",
    "comments": f"# a,b,c,d\n{CLEAN}# the end\n",
    "basis header": f"00,01,10,11\n{CLEAN}",
    "reversed header": "\n".join(",".join(row.split(",")[::-1]) for row in ["|00>,|01>,|10>,|11>", *ROWS]),
    "named rows": "\n".join(["name,00,01,10,11", *(f"psi,{row}" for row in ROWS)]),
    "quoted names": "\n".join(f'"psi; the first",{row}' for row in ROWS),
    "reprs": "\n".join(",".join(map(repr, row)) for row in KETS),
    "counting title": f"3 states\n{CLEAN}",
    "notes": "\n".join(["a,b,c,d,note", *(f"{row},checked" for row in ROWS)]),
    "pandas": "\n".join([",0,1,2,3", *(f"{number},{row}" for number, row in enumerate(ROWS))]),
    "pandas without its index": f"0,1,2,3\n{CLEAN}",
    "columns": "\n".join(map(",".join, zip(*(row.split(",") for row in ROWS), strict=True))),
    "named parts": "re0,im0,re1,im1,re2,im2,re3,im3\n" + "\n".join(",".join(map(str, r)) for r in KETS.view(float)),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_table_as_people_save_it(variant):
    assert np.array_equal(kets(SAME[variant], name="S.CSV"), KETS)


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"delimiter": "\t", "header": "states", "footer": "end"}])
def test_what_savetxt_writes(options):
    np.savetxt("s.txt", KETS, **options)
    assert np.array_equal(read_states(Path("s.txt"), [2, 2]).kets, KETS)
    np.savetxt("s.txt", KETS[2], **options)
    assert np.array_equal(read_states(Path("s.txt"), [2, 2]).kets, KETS[2:])


def test_unnamed_parts_are_joined_only_when_asked():
    for parts, table in {"pairs": KETS.view(float), "halves": np.hstack([KETS.real, KETS.imag])}.items():
        np.savetxt("s.txt", table)
        with pytest.raises(qn.QneuronError, match='parts = "pairs" or "halves"'):
            read_states(Path("s.txt"), [2, 2])
        assert np.array_equal(read_states({"file": "s.txt", "parts": parts}, [2, 2]).kets, KETS)
    assert np.array_equal(kets("Real,Imag\n0.6,0\n0,0.8", 1), [[0.6, 0.8j]])


def test_density_matrices_in_text():
    rho = [[[0.5, 0.25j], [-0.25j, 0.5]], [[1, 0], [0, 0]]]
    assert np.array_equal(read_states(saved("0.5,0.25i\n-0.25i,0.5\n\n1,0\n0,0"), [2]).rho, rho)
    assert np.array_equal(read_states(saved("0.5,0.25i,-0.25i,0.5\n1,0,0,0", layout="density"), [2]).rho, rho)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.6,0.8\n0,1\n0,0", "s.csv: row 3 has norm 0"),
        ("a,b\n\n0.6,0.8\n1,0\n0.6,0.9", r"row 3 \(line 5\) has norm 1.08"),
        ("1,1", "row 1 has norm 1.41"),
        ("1,0\n0,1\nNaN,1", "row 3 holds a NaN"),
        ("1,0\n0,1\n-Inf,1", "row 3 holds a NaN or an infinity"),
        ("0.6,O.8\n1,0\n0,1", "row 1, column 2: 'O.8' is not a number"),
        ("a,b\nn/a,n/a\n1,0", r"row 1 \(line 2\), column 1: 'n/a'"),
        ("1,0\n#DIV/0!,1\n0,1", "row 2, column 1: '#DIV/0!'"),
        ("(0.6),0.8", "could be a negative number"),
        ("1,0\n,1\n0,1", "row 2, column 1: it is empty"),
        ("1\n1,0\n0,1", "line 1 has 1 value"),
        ("1,0,0,0", r"shape \(1, 4\) does not hold states of 1 wire"),
        ("1\n0\n0\n0", r"shape \(4, 1\) does not hold states of 1 wire"),
        ("0.5,0.5\n0.1,0.5", "differs from its adjoint"),
        ("1.1,0\n0,-0.1", "eigenvalue -0.1.*repair = true"),
        ("0,1\n0.6,0.8\n1.0,0.0", "a header or a sample"),
        ("a,b\n", "holds no numbers"),
        ("", "holds no numbers"),
        ("{\n}", "holds no numbers"),
        (b"PK\x03\x04\x14\0\0\0", "not text"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(text, message):
    with pytest.raises(qn.QneuronError, match=message):
        kets(text, 1)


def test_rounding_is_forgiven():
    assert kets("0.7071,0.7071", 1) == pytest.approx(np.full((1, 2), HALF), abs=1e-15)
    single = read_states(KETS.astype(np.complex64), [2, 2]).kets
    assert np.linalg.norm(single, axis=1) == pytest.approx(1, abs=1e-15)
    assert read_states(np.eye(64) * 0.0156, [2] * 6).rho[0] == pytest.approx(np.eye(64) / 64)


def test_inline_arrays_take_complex_numbers_as_text():
    assert np.array_equal(read_states({"array": [0.6, "0.8i"]}, [2]).kets, [[0.6, 0.8j]])
    assert np.array_equal(qn.Gate(["q"], matrix=[[0, "-i"], ["i", 0]]).matrix, [[0, -1j], [1j, 0]])


def test_little_endian_states_are_turned_round():
    assert np.array_equal(kets(CLEAN, qubit_order="little"), KETS[:, [0, 2, 1, 3]])
    assert np.array_equal(kets("0,1\n1,1", header=False, qubit_order="little"), np.eye(4)[[2, 3]])


def digits(inputs, targets, outputs=1, wires=2):
    """The basis states of a task's samples, in counting order."""
    samples = qn.Task(qn.layers([wires, outputs]), qn.Data(inputs, targets)).samples
    assert len(samples.inputs.factors) == wires
    return [np.abs(states.kets).argmax(1).tolist() for states in (samples.inputs, samples.targets)]


@pytest.mark.parametrize(
    "text",
    [
        "a,b,label\n0,0,0\n0,1,0\n1,0,1\n1,1,0",
        "Class;p;q\n0;0;0\n0;0;1\n1;1;0\n0;1;1",
        "note,x2,y1,x1\nok,0,0,0\nok,1,0,0\nok,0,1,1\nok,1,0,1",
        "bits,target\n00,0\n01,0\n10,1\n11,0",
        ",a,b,y\n0,0.0,0.0,False\n1,0.0,1.0,False\n2,1.0,0.0,True\n3,1.0,1.0,False",
    ],
)
def test_one_table_gives_inputs_and_targets(text):
    assert digits(saved(text), saved(text)) == [[0, 1, 2, 3], [0, 0, 1, 0]]


def test_a_table_without_names_needs_its_columns():
    table = saved("0,0,0\n0,1,0\n1,0,1\n1,1,0")
    with pytest.raises(qn.QneuronError, match=r'inputs: s.csv: it has 3 columns for 2 wires.*columns = "1:2"'):
        digits(table, table)
    with pytest.raises(qn.QneuronError, match=r"targets: .*columns = 3\."):
        digits(table | {"columns": "1:2"}, table)
    assert digits(table | {"columns": [2, 1]}, table | {"columns": -1}) == [[0, 2, 1, 3], [0, 0, 1, 0]]
    with pytest.raises(qn.QneuronError, match=r"no column 0. Count from 1"):
        digits(table | {"columns": [0, 1]}, table)


def test_classes_are_basis_states_in_counting_order():
    table = saved("a,b,label\n0,0,3\n0,1,0\n1,1,2")
    assert digits(table, table, outputs=2) == [[0, 1, 3], [3, 0, 2]]
    with pytest.raises(qn.QneuronError, match=r"row 1 \(line 2\), column 3 holds 3. Use 0 to 1"):
        digits(table, table)
    assert digits(np.array([[0, 0], [0, 1], [1, 1]]), [3, 0, 2], outputs=2) == [[0, 1, 3], [3, 0, 2]]


def test_amplitudes_may_have_a_label_and_a_weight():
    table = saved("a,b,label,weight\n0.6,0.8,1,3\n0.8,-0.6,0,1")
    data = qn.Data(table | {"columns": "a:b", "layout": "rows"}, table, table | {"columns": "weight"})
    samples = qn.Task(qn.layers([1, 1]), data).samples
    assert np.array_equal(samples.inputs.kets, [[0.6, 0.8], [0.8, -0.6]])
    assert np.array_equal(samples.targets.kets, [[0, 1], [1, 0]])
    assert np.array_equal(kets("a,b,label\n0.6,-0.8,1\n0.8,0.6,0", 1), [[0.6, -0.8], [0.8, 0.6]])
    assert np.array_equal(samples.sample_weights, [0.75, 0.25])


def test_a_header_does_not_turn_amplitudes_into_bits():
    def inputs(text):
        return qn.Task(qn.layers([1, 1], inputs=["a"]), qn.Data(saved(text))).samples.inputs.kets

    for text in ("a,b\n0.6,0.8", "x,y\n0.6,0.8", "a\n0.6\n0.8"):
        assert np.array_equal(inputs(text), [[0.6, 0.8]])
    assert len(inputs("0,1,2,3\n0.6,1,0,0.8\n0.8,0,1,0.6")) == 4
    for header in ("a,b", "x,y", "# target,states"):
        with pytest.raises(qn.QneuronError, match="kets or bits"):
            inputs(f"{header}\n1,0\n1,0\n0,1")
    assert len(inputs("x,label\n1,0\n0,1")) == 2
    assert np.array_equal(inputs("x,label\n1,0\n1,0\n0,1"), [[0, 1], [0, 1], [1, 0]])


def test_two_bits_that_could_be_a_ket_need_their_layout():
    with pytest.raises(qn.QneuronError, match='layout = "columns" or "bits"'):
        digits(["00", "11"], saved("1\n0"))
    assert digits(["00", "11"], saved("1\n0", layout="bits"))[1] == [1, 0]
    assert digits(["00", "11"], saved("1\n0", layout="columns"))[1] == [0]


def test_wide_tables_of_bits_never_become_vectors():
    bits = np.random.default_rng(0).integers(2, size=(5, 200))
    np.savetxt("bits.txt", bits, "%d")
    for source in (Path("bits.txt"), saved("\n".join("".join(map(str, row)) for row in bits))):
        assert np.array_equal([factor[:, 1] for factor in read_states(source, [2] * 200).factors], bits.T)


def test_a_file_of_labels():
    assert kets("state\n0+\npsi-\n10") == pytest.approx(
        HALF * np.array([[1, 1, 0, 0], [0, 1, -1, 0], [0, 0, 1 / HALF, 0]])
    )


TASK = """# Größe
[network]
inputs = ["q"]
outputs = ["q"]
ops = [{ op = "gate", wires = ["q"], gate = "x" }]

[data]
inputs = { file = "data/typed.csv" }
"""


@pytest.mark.parametrize(
    "data",
    [
        TASK.encode("utf-8-sig"),
        TASK.replace("\n", "\r\n").encode("utf-16"),
        TASK.replace("\n", "\r"),
        TASK.replace('"data/typed.csv"', r"'data\typed.csv'"),
        TASK.replace('{ file = "data/typed.csv" }', '[[0.6, "0.8i"]]'),
    ],
)
def test_a_task_file_as_people_save_it(data, cli):
    Path("job/data").mkdir(parents=True)
    saved("0.6,0.8i", "job/data/typed.csv")
    saved(data, "job/TASK.TOML")
    assert cli("run", "job/TASK.TOML", "--json")["probabilities"][0] == pytest.approx([0.64, 0.36])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("[0, 1]", r'two labels or one ket. Write \["0", "1"\] or \[\[0, 1\]\]'),
        ("[00, 01]", "line 8.*Put labels in quotes"),
        ("1", "A label goes in quotes"),
        ("basis", "Put text in quotes"),
        ("“basis”", "plain quotes"),
        ('\xa0"basis"', "no-break space"),
        ("[0.6, 0.8i]", "complex number in quotes"),
        (r'{ file = "data\states.csv" }', "Write paths with /"),
        (r'{ file = "data\typed.csv" }', "Write paths with /"),
        ('{ file = "a.npy", repair = True }', "lower case"),
        ('{\nfile = "a.npy" }', "on one line"),
    ],
)
def test_a_slip_in_a_task_file_is_named(inputs, message):
    saved(TASK.replace('{ file = "data/typed.csv" }', inputs), "task.toml")
    with pytest.raises(qn.QneuronError, match=f"task.toml: .*{message}"):
        qn.load_task("task.toml")


def test_the_command_reads_files_as_a_task_does(cli):
    table = saved("a;b;label\r\n0;0;1\r\n0;1;0\r\n1;0;0\r\n1;1;1\r\n")["file"]
    trained = cli("train", "xnor", "--seed", 1, "--max-steps", 2, "--restarts", 1, "--json")
    assert cli("evaluate", "xnor.qnn", "--inputs", table, "--targets", table, "--json")["cost"] == pytest.approx(
        trained["cost"]
    )


@pytest.mark.parametrize(
    "first", ["0.6,0.8,bad", "0.6,abc,0.8", "1,0,checked", "0.6,Complex[0,x]", "complex(a,0),complex(0,b)"]
)
def test_a_spoilt_first_row_is_never_skipped_as_a_title(first):
    with pytest.raises(qn.QneuronError, match="line 1"):
        kets(f"{first}\n1,0\n0,1\n1,0\n", wires=1)


def test_a_task_file_in_another_encoding_is_read_if_only_its_comments_show_it():
    text = qn.examples()["teleport"]
    saved(f"# für Bob's Labor\n{text}".encode("cp1252"), "t.toml")
    assert qn.load_task("t.toml") == qn.load_task("teleport")
    saved(text.replace("encode", "#1 für Bob").encode("cp1252"), "t.toml")
    with pytest.raises(qn.QneuronError, match="UTF-8"):
        qn.load_task("t.toml")
