"""The layout that text and pictures share, and the text diagram."""

import itertools
import re
from textwrap import dedent

import numpy as np
import pytest
from random_tasks import pick, random_network
from rich.cells import cell_len

import qneuron as qn
from qneuron.viz.diagram import diagram
from qneuron.viz.layout import DiagramLayout, folds
from qneuron.viz.symbols import angle_text


def teleportation():
    ops = [qn.Gate(["a"], "h"), qn.Gate(["a", "b"], "cx"), qn.Send(["b"], "bob", "quantum")]
    ops += [qn.Gate(["psi", "a"], "cx"), qn.Gate(["psi"], "h"), qn.Send(["psi", "a"], "bob", "classical")]
    ops += [qn.Gate(["a", "b"], "cx"), qn.Gate(["b", "psi"], "cz")]
    return qn.Network(["psi"], ["b"], ops, parties={"alice": ["psi", "a", "b"], "bob": []})


def tangle(wires, ops):
    rng, names = np.random.default_rng(0), [f"q{number}" for number in range(wires)]
    pairs = (rng.choice(wires, 2, replace=False) for _ in range(ops))
    return qn.Network(names, names, [qn.Gate([names[a], names[b]], "cx") for a, b in pairs])


def test_teleportation_reads_as_in_a_textbook():
    expected = """\
        alice ┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄
        psi in  ────────────●───[H]──[M]══════╗
                            │                 ║
        a   |0⟩ ─[H]───●───[X]───────[M]══╗   ║
                       │                  ║   ║
        b   |0⟩ ──────[X]───╮             ║   ║
        bob ┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄│┄┄┄┄┄┄┄┄┄┄┄┄┄║┄┄┄║┄┄┄┄┄┄┄
        psi                 │             ║   ╚════●
                            │             ║        ║
        a                   │             ╚═══●    ║
                            │                 ║    ║
        b                   ╰────────────────[X]──[Z]─ out"""
    assert diagram(teleportation()) == dedent(expected)


def with_parties(network, rng):
    """The network with its wires dealt to three parties, and sent at random or to where an op needs them."""
    names, ops, every = ["alice", "bob", "carol"], [], pick(rng, list(network.wires), 5)
    parties = {name: every[place::3] for place, name in enumerate(names)}
    for op in network.ops:
        for wires in [pick(rng, every, 2)] * (rng.random() < 0.3) + [op.touched] * op.local:
            to, channel = pick(rng, names), pick(rng, ["classical", "quantum"])
            ops += [qn.Send([wire], to, channel) for wire in wires]
        ops.append(op)
    return network.replace(ops=ops, parties=parties)


@pytest.mark.parametrize("seed", range(30))
def test_a_wire_is_one_unbroken_line_through_any_sends(seed):
    rng = np.random.default_rng(seed)
    network = with_parties(random_network(rng, qutrits=False), rng)
    (fold,) = folds(DiagramLayout(network), 1000, lambda _: 1)
    for column in fold.columns:
        carried = [fold.labels[row].wire for row, line in column.after.items() if line]
        assert len(carried) == len(set(carried))
        for mark in column.marks:
            needed = mark.targets[:1] if mark.shape == "move" else mark.targets + mark.controls
            assert mark.shape == "state" or all(column.before[row] for row in needed)
    assert set(network.outputs) <= set(carried) <= {*network.outputs, *network.inputs}
    assert max(map(cell_len, diagram(network, 70).splitlines())) <= 70


def test_a_wire_can_be_sent_back():
    ops = [qn.Send(["q"], "bob", "quantum"), qn.Gate(["q"], "h"), qn.Send(["q"], "alice", "classical")]
    lines = diagram(qn.Network(["q"], ["q"], ops, parties={"alice": ["q"], "bob": []})).splitlines()
    assert lines[1::2] == ["q in  ─╮            ╔═ out", "q      ╰──[H]──[M]══╝"]


@pytest.mark.parametrize("seed", range(40))
def test_every_op_is_drawn_once_in_order_and_crosses_no_other(seed):
    network = random_network(np.random.default_rng(seed), length=25)
    layout = DiagramLayout(network)
    marks = [mark for column in layout.columns for mark in column]
    assert sorted(mark.op for mark in marks) == list(range(len(network.ops)))
    for row, (_, wire) in enumerate(layout.rows):
        met = [mark.op for mark in marks if row in mark.targets + mark.controls]
        assert met == [number for number, op in enumerate(network.ops) if wire in op.touched]
    for column in layout.columns:
        for one, other in itertools.combinations(column, 2):
            assert set(one.span or one.targets).isdisjoint(other.span or other.targets)
    text = diagram(network, 70)
    assert max(map(cell_len, text.splitlines())) <= 70
    assert len(re.findall(r" out$", text, re.MULTILINE)) == len(network.outputs)


@pytest.mark.parametrize(
    "build",
    [lambda: qn.layers([4] * 101), lambda: qn.bricks(404, 12), lambda: tangle(404, 2000), lambda: tangle(3, 2000)],
)
def test_a_large_network_is_abridged_and_every_op_is_accounted_for(build):
    network = build()
    parts = folds(DiagramLayout(network), 20, lambda _: 1)
    shown = {mark.op for fold in parts for column in fold.columns for mark in column.marks}
    assert {0, len(network.ops) - 1} & shown and len(shown) + sum(fold.hidden_ops for fold in parts) == len(network.ops)
    text = diagram(network)
    assert "not shown" in text and len(text.splitlines()) < 170 and max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    ("angle", "text"),
    [(0, "0"), (np.pi / 2, "π/2"), (-np.pi, "−π"), (5 * np.pi / 32, "5π/32"), (np.pi / 2 + 1e-6, "1.57"), (-1, "−1")],
)
def test_angles_are_multiples_of_pi_only_where_they_are(angle, text):
    assert angle_text(angle) == text


@pytest.mark.parametrize(
    ("op", "label"),
    [
        (qn.Rotation(["a"], "y", np.pi / 4, inverse=True), "Ry(−π/4)"),
        (qn.Rotation(["a"], "x", name="t"), "Rx(t)"),
        (qn.Rotation(["a", "b"], "zx", 1), " Rzx(1) "),
        (qn.Rotation(["b", "a"], "zx", 1), "Rzx(1) on b, a"),
        (qn.Postselect(["b", "a"], ["01"]), "accept 01 on b, a"),
        (qn.Postselect(["b", "a"], ["00", "11"]), " accept 00 11 │"),
        (qn.Gate(["a"], "sdg"), "[S†]"),
        (qn.Prepare(["c", "d"], "psi-"), "|Ψ−⟩"),
    ],
)
def test_a_label_says_what_the_op_does_on_which_wires(op, label):
    assert label in diagram(qn.Network(["a", "b"], ["a"], [op]))


def test_a_measured_wire_is_doubled_until_it_is_turned():
    ops = [qn.Dephase(["a"]), qn.Gate(["a"], "x"), qn.Noise(["a"], "bit_flip", 0.1), qn.Gate(["a"], "h")]
    assert diagram(qn.Network(["a"], ["a"], ops)) == "a in ─[M]══[X]══[bit flip 0.1]══[H]─ out"


def test_odd_names_keep_the_columns_straight_and_the_terminal_safe():
    wires = ["量子", "e\u0301\x1b[2J", "w" * 200]
    text = diagram(qn.Network(wires, wires, [qn.Unitary(wires, name="門\n"), qn.Gate(wires[1:], "cz")]))
    assert "\x1b" not in text and len({cell_len(line) for line in text.splitlines()[::2]}) == 1


def test_a_result_stays_classical_through_classical_gates():
    ops = [qn.Dephase(["a"]), qn.Gate(["a"], "x"), qn.Gate(["a", "b"], "cx")]
    assert diagram(qn.Network(["a", "b"], ["b"], ops)).splitlines()[1].strip() == "║"


def test_an_adaptive_protocol_shows_its_instruments_conditions_and_copies():
    ops = [qn.Slot(["a"], name="U", transpose=True), qn.Measure(["a"], "m", name="M")]
    ops += [qn.Send(["m"], "bob", "classical", copy=["n"]), qn.Filter(["b"], name="f", when={"n": [0, 2]})]
    ops += [qn.Channel(["b"], ["c"]), qn.Postselect(["m"], "learn")]
    network = qn.Network(["a", "b"], ["c"], ops, {"m": 3, "n": 3}, {"alice": ["a"], "bob": ["b"]})
    text = diagram(network, 120)
    assert all(label in text for label in ("Uᵀ: slot", "M: measure", "f: filter if n=0,2", "[accept: learn]"))
    assert re.search(r"^n \(d=3\) +\[copy\]═+●", text, re.MULTILINE) and "|0⟩" not in text
