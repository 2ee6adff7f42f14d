"""Stim gives the engine's outcomes, and LaTeX compiles the drawings."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import oracle
import pytest
import stim
from circuit_cases import assert_drawn_from
from other_simulators import is_kept
from random_tasks import pick

import qneuron as qn

I, X, Y, Z = oracle.PAULI.values()  # noqa: E741
TELEPORT = [qn.Prepare(["a", "b"], "phi+"), qn.Gate(["q", "a"], "cx"), qn.Gate(["q"], "h"), qn.Dephase(["q", "a"])]


def random_clifford_network(rng):
    wires = list("abcd")
    weights = rng.dirichlet(np.ones(4)).tolist()
    ops = [qn.Prepare(["a", "c"], {"bell_diagonal": weights}), qn.Prepare(["d", "b"], pick(rng, ["psi-", "r1", "ghz"]))]
    for _ in range(10):
        a, b, c = pick(rng, wires, 3)
        block = oracle.GATES["cx"] @ np.kron(oracle.GATES["h"], oracle.GATES["s"]) @ oracle.GATES["cz"]
        choices = [
            [qn.Gate([a], pick(rng, ["h", "sdg", "sx", "y"]))],
            [qn.Gate([a, b], pick(rng, ["cx", "cy", "iswap"]))],
            [qn.Gate([a, b], matrix=block)],
            [qn.Rotation([a, b], "xy", np.pi / 2)],
            [qn.Noise([a, b], "depolarize", 0.2, joint=True)],
            [qn.Noise([a, b, c], "pauli", {"XIZ": 0.2, "YXX": 0.3})],
            [qn.Dephase([a, b]), qn.Switch([a, b], [c], [X, I, Y, Z])],
            [qn.Reset([a])],
        ]
        ops += pick(rng, choices)
    return qn.Network([], ["b", "d"], [*ops, qn.Postselect(["a", "c"], ["00", "01", "11"])])


@pytest.mark.parametrize("seed", range(8))
def test_stim_gives_the_engines_outcomes(seed):
    network = random_clifford_network(np.random.default_rng(seed))
    layout, wanted = qn.to_circuit(network, measure=True).layout, qn.Model(network).run()
    shots = qn.to_stim(network, measure=True).compile_sampler(seed=seed).sample(4000).astype(int)
    outcomes = [bits[layout["readout"]] @ [2, 1] for bits in shots if is_kept(bits, layout)]
    assert_drawn_from(np.bincount(outcomes, minlength=4), wanted.probabilities[0] * wanted.success[0], 4000)


def test_stims_detectors_give_the_success_of_bbpssw(cli):
    pairs = [qn.Prepare([f"a{n}", f"b{n}"], {"werner": 0.775}) for n in (1, 2)]
    ops = [qn.Gate(["a1", "a2"], "cx"), qn.Gate(["b1", "b2"], "cx"), qn.Postselect(["a2", "b2"], ["00", "11"])]
    qn.Model(qn.Network([], ["a1", "b1"], pairs + ops)).save("model.qnn")
    cli("export", "model.qnn", "--to", "stim", "-o", "model.stim")
    fired = stim.Circuit.from_file("model.stim").compile_detector_sampler(seed=0).sample(4000)
    assert_drawn_from((~fired.any(1)).sum(), np.array(0.745), 4000)
    layout = cli("export", "model.qnn", "--to", "qasm3", "-o", "model.qasm", "--protocol-only", "--json")
    assert (layout["qubits"], layout["cnots"], layout["inputs"]) == (4, 2, [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([qn.Gate(["b"], "t")], r"op 1 \(gate\): Stim runs only Clifford"),
        ([qn.Rotation(["b"], "z", np.pi / 2 + 1e-7)], "only Clifford"),
        ([qn.Noise(["b"], "amplitude_damp", 1e-6)], "--no-noise"),
        ([qn.Prepare(["a", "b"], "w"), qn.Prepare(["c"], np.array([0.6, 0.8]))], "op 2 .*--protocol-only"),
        ([*TELEPORT, qn.Gate(["a", "b"], "ch")], "only Pauli gates"),
        ([*TELEPORT, qn.Gate(["q", "a", "b"], "ccx")], "linear in the measured bits"),
    ],
)
def test_what_stim_cannot_run_is_refused(ops, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.to_stim(qn.Network(["q"], ["b"], ops))


def test_the_drawing_of_teleportation_is_the_textbooks():
    ops = [*TELEPORT, qn.Gate(["a", "b"], "cx"), qn.Gate(["q", "b"], "cz")]
    assert qn.to_quantikz(qn.Network(["q"], ["b"], ops)).splitlines()[5:8] == [
        r"\lstick{\textrm{q}} & \qw & \qw & \ctrl{1} & \gate{H} & \meter{$c_{0}$} & \qw & \qw \\",
        r"\lstick{$|0\rangle$} & \gate{H} & \ctrl{1} & \targ{} & \meter{$c_{1}$} & \qw & \qw & \qw \\",
        r"\lstick{$|0\rangle$} & \qw & \targ{} & \qw & \qw & \gate{X^{c_{1}}} & \gate{Z^{c_{0}}} & \qw "
        r"\rstick{\textrm{b}}",
    ]


def test_latex_compiles_every_kind_of_instruction_and_names_stay_text(cli):
    name = "\\input{x} $&%#_^~]\n,=ψé中"
    ops = [qn.Unitary([name, "b"], np.linalg.qr(np.eye(4) + 1)[0], name=name), qn.Gate(["c", "b", name], "cswap")]
    ops += [
        qn.Noise([name, "c"], "depolarize", 0.1, joint=True),
        qn.Postselect(["b"], ["1"]),
        qn.Gate(["b", "c"], "ch"),
    ]
    ops += [qn.Reset(["c"]), qn.RUS(["c"], weights=[], bias=1e-7, max_attempts=2)]
    qn.Model(qn.Network([name, "b"], [name], ops)).save("model.qnn")
    cli("export", "model.qnn", "--to", "quantikz", "-o", "model.tex", "--matrices")
    assert "\\input" not in Path("model.tex").read_text()
    if not shutil.which("pdflatex") or subprocess.run(["kpsewhich", "quantikz.sty"], capture_output=True).returncode:
        pytest.skip("LaTeX with quantikz is not installed")
    run = subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "model.tex"], capture_output=True)
    assert run.returncode == 0, run.stdout.decode(errors="replace")[-1500:]
