"""Autoencoders against known optima, and their halves."""

import itertools
import signal
from functools import cache, reduce

import numpy as np
import oracle
import pytest
from scipy import sparse
from scipy.sparse.linalg import eigsh
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.io.sizes import count_qubits

SPECTRUM = [0.4, 0.2, 0.2, 0.1, 0.1]


@cache
def ising(sites, ring=False):
    """Ground states at 31 fields from 0.5 to 1.5."""

    def term(letter, *places):
        factors = [sparse.csr_array(oracle.PAULI[letter if site in places else "I"] * 1.0) for site in range(sites)]
        return reduce(lambda a, b: sparse.kron(a, b, "csr"), factors)

    bonds = sum(term("Z", site, (site + 1) % sites) for site in range(sites - 1 + ring))
    field = sum(term("X", site) for site in range(sites))
    start = np.ones(2**sites)
    return np.array([eigsh(-bonds - h * field, 1, which="SA", v0=start)[1][:, 0] for h in np.linspace(0.5, 1.5, 31)])


def widest(found):
    return max(len(op.wires) for op in found.model.network.ops if op.kind == "unitary")


@pytest.mark.parametrize("diagonal", [False, True])
def test_the_halves_save_load_and_compose(tmp_path, diagonal):
    found = qn.autoencoder(["phi+", "phi-"], 1, diagonal=diagonal, seed=0)
    found.encoder.save(tmp_path / "e.qnn")
    found.decoder.save(tmp_path / "d.qnn")
    encoder, decoder = qn.load_model(tmp_path / "e.qnn"), qn.load_model(tmp_path / "d.qnn")
    wanted = [oracle.density("phi+"), oracle.density("phi-")]
    assert encoder.run().rho.shape == (2, 2, 2)
    assert np.allclose(decoder.run(encoder.run(["phi+", "phi-"])).rho, wanted, atol=1e-12)
    assert np.allclose(decoder.run().rho, wanted, atol=1e-12)


@pytest.mark.parametrize(("qubits", "bits"), [(2, 1), (4, 2), (7, 3)])
def test_orthogonal_states_go_exactly_into_bits(qubits, bits):
    states = unitary_group.rvs(2**qubits, random_state=qubits)[: 2**bits]
    found = qn.autoencoder(states, diagonal=True, seed=0)
    codes = found.encoder.run().rho
    assert (found.bottleneck, found.fidelity) == (bits, pytest.approx(1, abs=1e-12))
    assert np.allclose(np.sort(np.abs(codes).reshape(len(codes), -1))[:, -1], 1)


@pytest.mark.parametrize("overlap", [0.3, 0.5**0.5, 0.95])
def test_two_other_states_go_exactly_into_a_qubit_but_not_into_a_bit(overlap):
    states = [[1, 0, 0, 0], [overlap, 0, 0, np.sqrt(1 - overlap**2)]]
    assert qn.autoencoder(states, 1, seed=0).fidelity == pytest.approx(1, abs=1e-12)
    measured = qn.autoencoder(states, 1, diagonal=True, seed=0)
    assert measured.fidelity == pytest.approx((1 + np.sqrt(1 - overlap**2 + overlap**4)) / 2, abs=1e-8)
    assert measured.discarded == pytest.approx(0, abs=1e-7)  # The proxy sees nothing wrong.
    assert not measured.encoder.run().rho[:, 0, 1].any()


@pytest.mark.parametrize(
    ("states", "fidelity", "ceiling"),
    [
        ("basis", 1 / 2, 1 / 2),
        ("haar", 0.4, 1 / 2),
        (np.c_[np.linalg.cholesky((np.eye(3) + 1) / 2), np.zeros(3)], 5 / 6, 5 / 6),
    ],
    ids=["basis", "haar", "three"],
)
def test_it_reaches_the_known_optima_for_one_qubit(states, fidelity, ceiling):
    found = qn.autoencoder(states, 1, wires=2, seed=0)
    assert (found.fidelity, found.ceiling, 1 - found.discarded) == pytest.approx((fidelity, ceiling, ceiling), abs=1e-7)


@pytest.mark.parametrize(
    "data", [(np.diag([*SPECTRUM, 0, 0, 0]), None), (np.eye(8)[:5], SPECTRUM)], ids=["mixed", "pure"]
)
def test_the_discarded_weight_is_the_tail_of_the_spectrum(data):
    found = qn.autoencoder(data[0], 2, weights=data[1], seed=0)
    assert (found.discarded, found.ceiling, found.constant) == pytest.approx((0.1, 0.9, 0.4), abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_scores_on_unseen_states_match_the_oracle(seed):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(6, 8, 2 + 2 * (seed % 2))).view(complex)
    rho = roots @ roots.conj().swapaxes(1, 2) / (np.abs(roots) ** 2).sum((1, 2), keepdims=True)
    found = qn.autoencoder(rho[:3], 1, widest=2 + seed // 2 * 2, seed=seed, max_steps=10, restarts=1)
    scores = found.evaluate(rho[3:])
    outputs = [oracle.run(found.model.network, state)[0] for state in rho[3:]]
    span = sum(oracle.run(found.decoder.network, label)[0] for label in "01")
    assert scores.fidelities == pytest.approx(list(map(oracle.fidelity, outputs, rho[3:])), abs=1e-9)
    assert scores.discarded == pytest.approx(1 - np.trace(span @ rho[3:].mean(0)).real)
    assert np.allclose(found.decoder.run(found.encoder.run(rho[3:])).rho, outputs)
    assert found.fidelity <= 1 - found.discarded <= found.ceiling


def test_it_beats_a_constant_output_on_a_cloud_round_one_state():
    kets = np.random.default_rng(0).normal(size=(60, 16)).view(complex) + 4 * np.eye(8)[0]
    found = qn.autoencoder(kets / np.linalg.norm(kets, axis=1, keepdims=True), 1, seed=0, restarts=1)
    assert found.fidelity > found.constant + 0.02


def cloud(qubits, samples, spread, seed=0):
    """States round one random state, of which every fourth strays far."""
    rng = np.random.default_rng(seed)
    centre, *others = rng.normal(size=(samples + 1, 2 ** (qubits + 1))).view(complex)
    kets = centre + np.where(np.arange(samples) % 4, 0.02, 1)[:, None] * spread * others
    return kets / np.linalg.norm(kets, axis=1, keepdims=True)


def projected(kets, rows):
    """Each ket's fidelity after projecting on some rows, and sending the rest to the first of them."""
    weights = np.abs(kets @ rows.conj().T) ** 2
    return weights.sum(1) ** 2 + (1 - weights.sum(1)) * weights[:, 0]


@pytest.mark.parametrize(
    ("qubits", "spread", "keys"),
    [
        (4, 0.01, {}),
        (5, 1, {"widest": 2}),
        (7, 1, {"widest": 3, "diagonal": True}),
        (9, 1.2, {}),
        (12, 1, {"diagonal": True}),
    ],
)
def test_it_is_never_worse_than_its_constant(qubits, spread, keys):
    kets = cloud(qubits, 12, spread)
    found = qn.autoencoder(kets, 1, seed=0, max_steps=2, restarts=1, **keys)
    assert found.constant == pytest.approx(np.linalg.svdvals(kets)[0] ** 2 / 12)
    assert found.fidelity >= found.constant - 1e-12 and found.widest <= keys.get("widest", 12)
    assert found.decoder.evaluate().fidelity == pytest.approx(found.fidelity)
    assert found.fidelity <= 1 - found.discarded + 1e-12 <= found.ceiling + 1e-9


@pytest.mark.parametrize("samples", [3, 24])
def test_wide_states_start_from_the_projection_on_their_principal_components(samples):
    kets = cloud(12, samples, 1.2)
    rows = np.linalg.svd(kets, full_matrices=False)[2][:4]
    start = qn.autoencoder(kets, 2, seed=0, max_steps=0)
    assert start.fit.scores.fidelities == pytest.approx(projected(kets, rows))
    assert start.discarded == pytest.approx(1 - (np.abs(kets @ rows.conj().T) ** 2).sum(1).mean())
    assert start.ceiling + 1e-12 >= qn.autoencoder(kets, 2, seed=0, max_steps=20).fidelity >= start.fidelity - 1e-12


def test_a_wide_autoencoder_saves_loads_runs_and_splits(tmp_path):
    kets = cloud(13, 20, 0.7)
    found = qn.autoencoder(kets[:16], 1, seed=0, max_steps=10, output=tmp_path / "m.qnn")
    assert (tmp_path / "m.qnn").stat().st_size < 3 * kets.nbytes
    model = qn.load_model(tmp_path / "m.qnn")
    encoder, decoder = qn.split(model)
    codes = encoder.run(kets[16:]).rho
    assert codes.shape == (4, 2, 2) and model.evaluate().fidelity == pytest.approx(found.fidelity)
    assert decoder.evaluate(codes, kets[16:]).fidelities == pytest.approx(found.evaluate(kets[16:]).fidelities)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_keeps_the_best_so_far(tmp_path, name):
    def progress(now):
        if now.step == 3:
            signal.raise_signal(getattr(signal, name))

    files = {part: tmp_path / f"{part}.qnn" for part in ("model", "decoder")}
    found = qn.autoencoder(cloud(3, 12, 2), fidelity=0.8, seed=0, output=files, progress=progress)
    assert (found.fit.stop, found.fit.steps) == ("interrupted", 3)
    assert [qn.load_model(path).evaluate().fidelity for path in files.values()] == pytest.approx([found.fidelity] * 2)


def test_a_run_that_dies_leaves_its_best_so_far(tmp_path, monkeypatch):
    monkeypatch.setattr("qneuron.keeping.time.monotonic", itertools.count(step=0.04).__next__)
    costs = []

    def progress(now):
        costs.append(now.best)
        if (tmp_path / "m.qnn").exists():
            raise SystemExit

    with pytest.raises(SystemExit):
        qn.autoencoder(cloud(3, 12, 2), 1, seed=0, output=tmp_path / "m.qnn", progress=progress)
    assert qn.load_model(tmp_path / "m.qnn").evaluate().cost == pytest.approx(costs[-1]) != costs[0]


def test_a_task_a_fit_or_an_example_gives_its_inputs():
    task = qn.load_task("bell_autoencoder")
    for subject in (task, qn.train(task, seed=0), "bell_autoencoder"):
        assert qn.autoencoder(subject, seed=0).constant == pytest.approx(1 / 2)
    assert qn.autoencoder(task.on(weights=[3, 1]), seed=0).constant == pytest.approx(3 / 4)


@pytest.mark.parametrize(("fidelity", "bottleneck"), [(0.6, 1), (0.61, 2), (0.9, 2), (1, 3)])
def test_it_finds_the_smallest_bottleneck(fidelity, bottleneck):
    assert qn.autoencoder(np.eye(8)[:5], fidelity=fidelity, weights=SPECTRUM, seed=0).bottleneck == bottleneck


def test_an_upper_bound_that_cannot_be_reached_does_not_pass_for_a_fidelity():
    assert qn.autoencoder("haar", wires=2, fidelity=0.45, seed=0).bottleneck == 2


def test_twelve_ising_sites_fit_in_three_qubits():
    found = qn.autoencoder(ising(12)[::2], 3, widest=6, seed=0)
    assert found.evaluate(ising(12)[1::2]).fidelities.min() > 1 - 1e-8
    assert (widest(found), len(found.encoder.network.outputs)) == (6, 3)


@pytest.mark.parametrize("ring", [False, True])
def test_a_chain_is_found_among_shuffled_qubits(ring):
    order = 1 + np.random.default_rng(0).permutation(9)
    states = ising(9, ring).reshape(31, *[2] * 9).transpose(0, *order).reshape(31, -1)
    found = qn.autoencoder(states[::2], 2, widest=4 + ring, seed=0, max_steps=0)
    assert found.evaluate(states[1::2]).fidelity > 0.9999


def test_neurons_widen_only_if_they_must_and_may():
    drawn = {"states": {"random": 4}, "bottleneck": 2, "wires": 10, "seed": 0, "max_steps": 0}
    free, held = qn.autoencoder(**drawn, widest=99), qn.autoencoder(**drawn, widest=6)
    assert (widest(free), free.widest, widest(held)) == (7, 7, 6)
    assert free.fidelity > 1 - 1e-12 > 0.99 > held.fidelity


def test_h2_fits_in_one_qubit(shared):
    states = np.load(shared / "data/h2/h2_ground_states_derived.npz")["states"]
    found = qn.autoencoder(states[::7], seed=0)
    assert found.bottleneck == 1
    assert found.evaluate(np.delete(states, np.s_[::7], axis=0)).fidelities.min() > 1 - 1e-12


@pytest.mark.parametrize("shape", [(4, 8), (8, 4), (8, 8, 3), (3, 8, 8), (8,), (8, 1), (8, 8)], ids=str)
def test_the_qubits_are_counted_in_any_layout(shape):
    array = np.eye(*shape) if len(shape) == 2 and shape != (8, 8) else np.ones(shape) / 8
    assert count_qubits(array) == 3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", "0110\n1001\n"),
        ("bell.txt", "phi+0-\n"),
        ("kets.csv", "0.6,0.8i" + ",0" * 14 + "\n"),
        ("ghz.qasm", 'OPENQASM 2.0; include "qelib1.inc"; qreg q[4]; h q[0]; cx q[0], q[1];'),
    ],
)
def test_the_qubits_are_counted_in_any_file(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert len(qn.autoencoder(tmp_path / name, seed=0).encoder.network.inputs) == 4


@pytest.mark.parametrize("name", ["teleport", "bell_autoencoder", "damping_code", "distill"])
def test_any_cut_of_a_model_composes_to_the_model(name):
    model = qn.train(qn.load_task(name), seed=0, max_steps=0).model
    for after in [None, *(op.name for op in model.network.ops if op.name)]:
        encoder, decoder = qn.split(model, after)
        assert np.allclose(decoder.run(encoder.run()).rho, model.run().rho)
        assert decoder.evaluate().fidelity == pytest.approx(model.evaluate().fidelity)


def test_split_takes_a_fit_or_a_path(tmp_path):
    fit = qn.train("bell_autoencoder", seed=0, output=tmp_path / "m.qnn")
    assert qn.split(fit).decoder == qn.split(tmp_path / "m.qnn").decoder
    assert qn.split(fit).decoder.evaluate().fidelity == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"fanout": True}, {"ancillas": False}], ids=str)
def test_a_layered_net_is_cut_at_its_narrowest(options):
    task = qn.Task(qn.layers([3, 2, 1, 2, 3], **options), qn.Data(["000"]), qn.FidelityCost())
    assert len(qn.split(qn.train(task, seed=0, max_steps=0).model).encoder.network.outputs) == 1


def test_the_command_compresses_scores_and_saves(cli):
    np.save("states.npy", np.eye(8)[[0, 7]])
    files = ["-o", "m.qnn", "--encoder", "e.qnn", "--decoder", "d.qnn"]
    found = cli("compress", "states.npy", "--test", "+++", *files, "--json")
    assert (found["bottleneck"], found["fidelity"], found["test"]["discarded"]) == pytest.approx((1, 1, 0.75))
    cli("run", "e.qnn", "--inputs", "111", "-o", "code.npz")
    back = cli("run", "d.qnn", "--inputs", '{ file = "code.npz", key = "rho" }', "--json")
    assert back["probabilities"][0][7] == pytest.approx(1)
    assert cli("split", "m.qnn", "--json")["code"] == ["q2"]
    assert "would destroy" in cli("compress", "states.npy", "-o", "states.npy", code=2)
    assert "one name" in cli("split", "m.qnn", "--encoder", "x.qnn", "--decoder", "./x.qnn", code=2)


def test_a_task_file_builds_one(cli, tmp_path):
    network = "[network]\nautoencoder = { wires = 3, bottleneck = 1, widest = 2, diagonal = true, ancillas = 1 }\n"
    (tmp_path / "t.toml").write_text(network + '[data]\ninputs = ["+++", "---"]\n[cost]\nkind = "fidelity"\n')
    assert cli("train", "t.toml", "--seed", 0, "--json")["cost"] < 1e-10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bottleneck": 3}, "wider than the input"),
        ({"bottleneck": 0}, "will not do"),
        ({"bottleneck": 1, "fidelity": 0.9}, "one or the other"),
        ({"fidelity": 1.5}, "will not do"),
        ({"bottleneck": 1, "widest": 1}, "wider than the bottleneck"),
        ({"widest": 1}, "narrower than the widest neuron"),
        ({"diagonal": True}, "no bottleneck reached the fidelity 0.999: the best was 0.933"),
        ({"bottleneck": 10**12}, "wider than the input"),
        ({"states": ["0" * 14], "bottleneck": 13}, "14 qubits in a neuron is past the limit"),
        ({"folds": 2}, "none can be held out"),
        ({"sed": 1}, "Did you mean 'seed'"),
        ({"states": "haar"}, "Say how many with wires"),
        ({"states": []}, "found none"),
        ({"states": None}, "states"),
        ({"states": ["00", "0"]}, "one character a wire"),
        ({"states": np.eye(3)}, "do not look like states of qubits"),
        ({"states": np.ones((3, 4))}, "has norm 2"),
        ({"states": ["0" * 40]}, "past the limit"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.autoencoder(**{"states": ["00", "0+"], "seed": 0} | arguments)


@pytest.mark.parametrize("mixed", [False, True])
def test_under_a_budget_both_halves_fit_and_the_table_is_true(mixed):
    kets = cloud(4, 6, 1.5)
    states = [(np.outer(ket, ket.conj()) + np.eye(16) / 160) / 1.1 for ket in kets] if mixed else kets
    found = qn.autoencoder(states, 1, cnots=20, seed=0, max_steps=40, restarts=1)
    assert max(qn.to_circuit(half).counts.cnots for half in (found.encoder, found.decoder)) == found.cnots <= 20
    rho = found.model.task.samples.inputs.rho
    fidelities = [oracle.fidelity(oracle.run(found.model.network, state)[0], state) for state in rho]
    assert found.fidelity == pytest.approx(np.mean(fidelities)) == found.trade_off[-1].fidelity
    assert (
        found.trade_off[0].cnots == 0
        and (np.diff([[row.cnots, row.fidelity] for row in found.trade_off], axis=0) > 0).all()
    )
    assert found.constant - 1e-12 <= found.fidelity <= found.unrestricted <= found.ceiling


def test_a_budget_is_not_spent_past_need(cli):
    found = cli("compress", "0000,0001,0+00", "--bottleneck", 3, "--cnots", 10**9, "--seed", 0, "--json")
    assert (found["cnots"], found["fidelity"]) == pytest.approx((0, 1))
    assert "any  fidelity 1" in cli("compress", "phi+,phi-", "--cnots", 3, "--seed", 0)


def chain(sites, angles):
    """Product states cos(a) |0⟩ + sin(a) |1⟩ on every site, as matrix product states."""
    return {"array": [np.c_[np.cos(angles), np.sin(angles)].reshape(-1, 1, 2, 1)] * sites, "layout": "mps"}


def test_a_long_chain_is_projected_on_its_principal_components(tmp_path):
    angles = np.linspace(0.5, 0.9, 7)
    values, vectors = np.linalg.eigh(np.cos(angles - angles[:, None]) ** 50 / 7)
    weights = 7 * (vectors**2 * values)[:, ::-1]
    kept = weights[:, :2].sum(1)
    found = qn.autoencoder(chain(50, angles), 1, seed=0, max_steps=0, output=tmp_path / "m.qnn")
    assert (found.ceiling, found.constant) == pytest.approx((values[-2:].sum(), values[-1]))
    assert qn.load_model(tmp_path / "m.qnn").evaluate().fidelities == pytest.approx(
        kept**2 + (1 - kept) * weights[:, 0]
    )
    assert found.decoder.evaluate().fidelity == pytest.approx(found.fidelity)
    assert qn.autoencoder(chain(50, angles), seed=0).evaluate(chain(50, [0.63])).fidelity > 0.999


@pytest.mark.parametrize("keys", [{"widest": 2}, {"cnots": 45, "max_steps": 60, "restarts": 1}], ids=str)
def test_a_chain_becomes_a_circuit_of_narrow_neurons(keys):
    found = qn.autoencoder(chain(16, [0.1, 0.3]), 1, seed=0, **keys)
    assert found.widest == 2 and found.evaluate().fidelity == pytest.approx(found.fidelity) and found.fidelity > 0.99


def test_on_a_device_gates_must_pay_for_their_noise():
    def on(error):
        device = {"coupling": "line", "errors": {"two_qubit": error}}
        return qn.autoencoder(["phi+", "phi-"], 1, cnots=3, hardware=device, seed=0, max_steps=50, effort=0.1)

    quiet, noisy = on(0.001), on(0.6)
    assert 0.99 < quiet.fidelity < quiet.unrestricted and quiet.cnots > noisy.cnots == 0
    outputs = quiet.decoder.run(quiet.encoder.run(["phi+", "phi-"])).rho
    fidelities = list(map(oracle.fidelity, outputs, map(oracle.density, ["phi+", "phi-"])))
    assert np.mean(fidelities) == pytest.approx(quiet.fidelity)


def test_copied_messages_conditions_and_cases_survive_a_cut(cli, tmp_path):
    (tmp_path / "t.toml").write_text("""
[params]
p = 0.1
[network]
inputs = ["a"]
outputs = ["b", "idle"]
parties = { alice = ["a"], bob = ["b", "idle"] }
ops = [
  { op = "noise", wires = ["a"], channel = "bit_flip", p = "p", name = "flip" },
  { op = "send", wires = ["a"], to = "bob", channel = "classical", copy = ["m"], name = "send" },
  { op = "gate", wires = ["b"], gate = "x", when = { m = 1 } },
  { op = "gate", wires = ["idle"], gate = "z" },
]
[data]
inputs = ["0", "1"]
targets = ["00", "10"]
cases = { p = [0.1, 0.3] }
[cost]
kind = "formula"
maximize = "fidelity + p"
""")
    assert "--case" in cli("split", "t.toml", code=2)
    for choice in (["--case", 1], ["--set", "p=0.3"]):
        for after in ("flip", "send"):
            cli("split", "t.toml", *choice, "--after", after, "--decoder", "d.qnn")
            assert qn.load_model(tmp_path / "d.qnn").evaluate().fidelity == pytest.approx(0.7)
