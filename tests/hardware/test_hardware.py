"""Circuits for a device run on it as they are, and have the cost that Aer gives them under its noise."""

from functools import cache

import numpy as np
import oracle
import pytest
from circuit_cases import assert_drawn_from, engine, random_case
from other_simulators import exactly, is_kept
from qiskit import qasm3
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from random_tasks import ADAPTIVE_KINDS, kets
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.circuits.gate import StandardGate
from qneuron.circuits.instructions import walk
from qneuron.hardware.device import device_of
from qneuron.hardware.search import DeviceSearch

GATE_SETS = [["cz", "rz", "sx", "x"], ["cx", "u"], ["ecr", "rz", "sx"], ["rzz", "rz", "rx"], ["rxx", "rx", "ry"]]
GATE_SETS += [["cy", "rz", "ry"], ["cx", "rz", "h"], ["cz", "u3"]]
NOISY = {"errors": {"two_qubit": 0.01, "readout": 0.01}}


def placed(subject, hardware, effort=0.02, **keys):
    search = DeviceSearch(subject.task, hardware, effort=effort, **keys)
    search.run()
    return search.model()


@cache
def state_model(label, qubits):
    wires = list("abcdef"[:qubits])
    task = qn.Task(qn.Network([], wires, [qn.Unitary(wires)]), qn.Data(None, label), qn.FidelityCost())
    return qn.train(task, seed=0).model


def scored(network):
    inputs = "0" * len(network.inputs) or None
    return qn.Model(
        qn.Task(network, qn.Data(inputs and "+" * len(inputs), "0" * len(network.outputs)), qn.FidelityCost())
    )


def purification(alice, bob):
    ops = [qn.Prepare([f"a{n}", f"b{n}"], {"werner": 0.9}) for n in "123"] + alice + bob
    ops += [qn.Postselect([f"a{n}", f"b{n}"], ["00", "11"]) for n in "23"]
    parties = {party: [party + n for n in "123"] for party in "ab"}
    return qn.Task(qn.Network([], ["a1", "b1"], ops, parties=parties), qn.Data(None, "phi+"), qn.FidelityCost())


def assert_runs_as_it_is(model, backend, ket):
    circuit = qn.to_qiskit(model)
    assert circuit.num_qubits == backend.num_qubits
    for item in circuit.data:
        assert backend.target.instruction_supported(item.name, tuple(circuit.find_bit(q).index for q in item.qubits))
    circuit.save_density_matrix(circuit.metadata["outputs"][::-1])
    simulator = AerSimulator.from_backend(backend, method="density_matrix", max_parallel_threads=1)
    rho = np.asarray(simulator.run(circuit, shots=1).result().data()["density_matrix"])
    assert model.evaluate().fidelity == pytest.approx((ket.conj() @ rho @ ket).real, abs=1e-8)


def test_the_w_state_on_manila_beats_a_circuit_placed_by_hand(tmp_path):
    placed(state_model("w", 4), "fake_manila", effort=0.06).save(tmp_path / "w.qnn")
    model = qn.load_model(tmp_path / "w.qnn")
    assert model.evaluate().fidelity > 0.925
    assert model.origin == state_model("w", 4).task
    assert_runs_as_it_is(model, FakeManilaV2(), np.eye(16)[[1, 2, 4, 8]].sum(0) / 2)


def test_a_backend_with_directed_ecr_gates_is_taken_as_an_object():
    backend = GenericBackendV2(4, ["ecr", "rz", "sx", "x"], coupling_map=[[1, 0], [1, 2], [3, 1]], seed=1)
    model = placed(state_model("ghz", 3), backend, effort=0.04)
    assert model.evaluate().fidelity > 0.98
    assert_runs_as_it_is(model, backend, np.eye(8)[[0, 7]].sum(0) / 2**0.5)


def test_purification_under_gate_noise_is_as_good_as_double_selection():
    def double_selection(p):
        gates = [
            [qn.Gate(pair, "cx"), qn.Noise(pair, "depolarize", 0.01, joint=True)]
            for pair in ([p + "1", p + "2"], [p + "3", p + "2"])
        ]
        return [*gates[0], *gates[1], qn.Gate([p + "3"], "h"), qn.Noise([p + "2", p + "3"], "bit_flip", 0.01)]

    reference = qn.Model(purification(*map(double_selection, "ab"))).evaluate().cost
    untrained = purification(*([qn.Unitary([p + n for n in "123"], np.eye(8))] for p in "ab"))
    model = placed(qn.Model(untrained), NOISY, effort=0.1)
    assert model.evaluate().cost <= reference
    assert qn.to_circuit(model, protocol_only=True).counts.cnots == 4


def test_a_refilled_register_takes_no_gate():
    ops = [qn.Prepare(["a", "b"], {"werner": 0.9}), qn.Gate(["a", "q"], "cx"), qn.Reset(["a", "b"])]
    model = scored(qn.Network([], ["q"], ops * 2))
    assert qn.simplify(model, hardware=NOISY, seed=1, effort=0.002).report.counts.cnots == 2


def test_readout_errors_and_conditional_gates_agree_with_aer():
    ops = [
        qn.Gate(["q"], "h"),
        qn.Gate(["q"], "t"),
        qn.Prepare(["a", "b"], "phi+"),
        qn.Unitary(["q", "a"], oracle.GATES["cx"]),
    ]
    ops += [qn.Gate(["q"], "h"), qn.Dephase(["q", "a"]), qn.Gate(["b"], "h", when={"q": 1, "a": 0})]
    ops += [
        qn.Gate(["a", "b"], "cx"),
        qn.Postselect(["q", "a"], ["00", "10", "11"]),
        qn.Gate(["b", "a"], "cx"),
        qn.Dephase(["a", "b"]),
    ]
    errors = {"one_qubit": 0.03, "two_qubit": 0.08, "readout": 0.1}
    model = placed(scored(qn.Network([], ["b", "a"], ops)), {"coupling": "line", "errors": errors}, effort=0.005)
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.03, 1), ["sx", "x"])
    noise.add_all_qubit_quantum_error(depolarizing_error(0.08, 2), ["cz"])
    noise.add_all_qubit_readout_error(ReadoutError([[0.9, 0.1], [0.1, 0.9]]))
    circuit, counts = qn.to_qiskit(model, measure=True), np.zeros(4)
    simulator = AerSimulator(noise_model=noise, seed_simulator=1, max_parallel_threads=1)
    for key, count in simulator.run(circuit, shots=4000).result().get_counts().items():
        bits = key.replace(" ", "")[::-1]
        counts[int("".join(bits[bit] for bit in circuit.metadata["readout"]), 2)] += count * is_kept(
            bits, circuit.metadata
        )
    assert_drawn_from(counts, model.run().probabilities[0] * model.run().success[0], 4000)


@pytest.mark.parametrize("gates", GATE_SETS)
def test_fixed_gates_are_routed_exactly_in_every_gate_set(gates):
    wires, matrix = list("abc"), unitary_group.rvs(2, random_state=0)
    ops = [qn.Gate(["a"], matrix=matrix), *(qn.Gate(list(pair), "cx") for pair in ("ab", "bc", "ca"))]
    given = scored(qn.Network(wires, wires, [*ops, qn.Gate(["b"], "x"), qn.Gate(["c"], "h")]))
    model = DeviceSearch(given.task, {"coupling": "line", "gates": gates}).model()
    circuit = qn.to_circuit(model)
    assert {step.name for step in circuit.steps} <= set(gates)
    assert all(np.ptp(step.qubits) <= 1 for step in circuit.steps)
    axes = [*circuit.inputs, *(3 + qubit for qubit in circuit.inputs)]
    for exported in (qn.to_qiskit(model), qasm3.loads(qn.to_qasm(model))):
        assert set(exported.count_ops()) <= set(gates)
        unitary = Operator(exported.reverse_bits()).data.reshape([2] * 6).transpose(axes).reshape(8, 8)
        assert Operator(unitary).equiv(given.run("basis").kets.T, atol=1e-8)


def test_a_cnot_crosses_other_qubits_and_leaves_them_as_they_were():
    ops = [qn.Gate(list(pair), "cx") for pair in ("ab", "bc", "cd", "de", "ae")]
    given = scored(qn.Network(list("abcde"), list("abcde"), [qn.Gate(["a"], "t"), *ops]))
    model = DeviceSearch(given.task, {"coupling": [[0, 1], [1, 2], [2, 3], [2, 4], [4, 5]]}).model()
    assert np.abs(model.run("+r+0l").rho - given.run("+r+0l").rho).max() < 1e-8


@pytest.mark.parametrize("seed", range(6))
def test_a_random_network_is_the_same_on_a_device_without_noise(seed):
    kinds = [kind for kind in ADAPTIVE_KINDS if kind != "rus"]
    for attempt in range(100 * seed, 100 * seed + 100):
        model, ket = random_case(attempt, kinds)
        ops = [op.replace(fixed=True) if op.trainable and op.kind != "postselect" else op for op in model.network.ops]
        task = qn.Task(
            model.network.replace(ops=ops),
            qn.Data({"array": ket[None]} if len(ket) > 1 else None, "0" * len(model.network.outputs)),
            qn.FidelityCost(),
        )
        if (plain := qn.to_circuit(model)).qubits <= 5 and plain.counts.cnots < 15:
            try:
                result = DeviceSearch(task, {"coupling": "line", "gates": GATE_SETS[seed % 8]}).model()
                break
            except qn.QneuronError as error:
                assert "measure inside a conditional" in str(error)
    wanted, circuit = engine(model, ket), qn.to_qiskit(result)
    assert np.abs(result.run().rho - wanted.rho).max() < 1e-8
    order = [*circuit.metadata["inputs"], *sorted(set(range(circuit.num_qubits)) - set(circuit.metadata["inputs"]))]
    start = np.kron(ket, np.eye(2**circuit.num_qubits // len(ket))[0]).reshape([2] * len(order))
    rho, success = exactly(circuit, circuit.metadata, start.transpose(np.argsort(order)).ravel())
    assert np.abs(rho - wanted.rho[0]).max() < 1e-8
    assert success == pytest.approx(wanted.success[0], abs=1e-8)


def test_each_party_has_a_device_and_messages_cross_as_bits():
    ops = [qn.Prepare(["a", "b"], "phi+"), qn.Unitary(["q", "a"]), qn.Send(["q", "a"], "bob", "classical")]
    network = qn.Network(["q"], ["b"], [*ops, qn.Unitary(["q", "a", "b"])], parties={"alice": ["q", "a"], "bob": ["b"]})
    model = placed(qn.train(qn.Task(network, qn.Data("axis"), qn.FidelityCost()), seed=1).model, {}, effort=0.04)
    circuit = qn.to_circuit(model, protocol_only=True)
    assert model.evaluate().fidelity == pytest.approx(1, abs=1e-6)
    assert (circuit.qubits, circuit.counts.cnots, circuit.counts.measurements) == (4, 1, 2)
    assert all(
        len({qubit // 2 for qubit in step.qubits}) == 1
        for step in walk(circuit.steps)
        if isinstance(step, StandardGate)
    )


def test_a_noisy_gate_is_dropped_where_it_costs_more_than_it_gives():
    target = np.array([[0.999**0.5, 0, 0, 0.001**0.5]])
    task = qn.Task(
        qn.Network([], ["a", "b"], [qn.Unitary(["a", "b"])]), qn.Data(None, {"array": target}), qn.FidelityCost()
    )
    model = qn.train(task, seed=0).model
    for error, cnots, cost in ((0.01, 0, 0.001), (0.0004, 1, 0.0003)):
        result = placed(model, {"errors": {"two_qubit": error}})
        assert (qn.to_circuit(result).counts.cnots, result.evaluate().cost) == (cnots, pytest.approx(cost, rel=1e-3))
    assert qn.to_circuit(placed(model, {}, cnots=0)).counts.cnots == 0


def test_a_device_file_gives_a_grid(tmp_path):
    (tmp_path / "grid.toml").write_text('coupling = "grid"\ngates = ["cx", "u"]\nerrors = { two_qubit = 0.04 }')
    device = device_of(tmp_path / "grid.toml", 4)
    assert sorted(map(sorted, device.couplings)) == [[0, 1], [0, 2], [1, 3], [2, 3]]
    kraus, rho = device.noise("cx", (0, 1)), oracle.density(kets(np.random.default_rng(0), 1, 4)[0])
    assert np.allclose(sum(k @ rho @ k.conj().T for k in kraus), 0.96 * rho + 0.01 * np.eye(4))


@pytest.mark.parametrize(
    ("hardware", "message"),
    [
        ({"coupling": [[0, 1]]}, "needs 3 qubits on one device, and custom has 2"),
        ({"coupling": [[0, 1], [2, 3]]}, "that couplings join"),
        ({"coupling": [[1, 1]]}, "not a pair"),
        ({"gates": ["rz", "sx"]}, "not universal: none is a known entangling gate"),
        ({"gates": ["cx", "h", "s"]}, "not universal: the single-qubit ones are all Clifford"),
        ({"gates": ["cz", "rz", "x"]}, "not universal: no single-qubit one tilts the Z axis"),
        ({"gates": ["cx", "h", "t"]}, "cannot make every single-qubit gate exactly"),
        ({"errors": {"two_qubits": 0.1}}, "Did you mean 'two_qubit'"),
        ({"errors": {"readout": 2}}, "readout = 2 will not do"),
        ("fake_manilla", "Did you mean 'fake_manila'"),
        ("no_such_device", "there is no device file"),
        (3, "must be a name, a file"),
    ],
)
def test_a_device_that_will_not_do_is_refused(hardware, message):
    with pytest.raises(qn.QneuronError, match=message):
        DeviceSearch(state_model("ghz", 3).task, hardware)


def test_a_model_that_a_device_cannot_run_is_refused():
    with pytest.raises(qn.QneuronError, match="no loop on a measurement"):
        placed(scored(qn.Network([], ["y"], [qn.RUS(["y"], weights=[], bias=0.3)])), {})
    feedforward = scored(qn.Network(["a"], ["b"], [qn.Dephase(["a"]), qn.Gate(["a", "b"], "cx")]))
    with pytest.raises(qn.QneuronError, match="cannot apply a gate that depends on a measurement"):
        placed(feedforward, GenericBackendV2(2, seed=0).target)
    with pytest.raises(qn.QneuronError, match="fixed gates take more than 0"):
        placed(scored(qn.Network(["a"], ["b"], [qn.Gate(["a", "b"], "cx")])), {}, cnots=0)


def test_a_parameter_still_sets_the_noise_but_not_a_gate_that_was_compiled(tmp_path):
    (tmp_path / "task.toml").write_text("""
        params = { p = 0.1, angle = 0.0 }
        data = { inputs = ["0"], targets = ["0"] }
        cost = { kind = "fidelity" }
        [network]
        inputs = ["q"]
        outputs = ["q"]
        ops = [
          { op = "rotation", wires = ["q"], axis = "y", angle = "angle", fixed = true },
          { op = "noise", wires = ["q"], channel = "bit_flip", p = "p" },
        ]""")
    model = placed(qn.Model(qn.load_task(tmp_path / "task.toml")), {})
    assert model.with_params(p=0.3).evaluate().cost == pytest.approx(0.3)
    with pytest.raises(qn.QneuronError, match="compiled for a device"):
        model.with_params(angle=1)


def test_no_circuit_is_given_that_does_worse_than_doing_nothing():
    """Purifying three copies gains 0.06, which these gates more than lose."""
    ops = [qn.Noise(list("abc"), "depolarize", 0.3), qn.Unitary(list("abc"))]
    data = qn.Data([label * 3 for label in "01+-rl"], list("01+-rl"))
    model = qn.train(qn.Task(qn.Network(list("abc"), ["a"], ops), data, qn.FidelityCost()), seed=0, restarts=1).model
    device = {"coupling": "line", "errors": {"two_qubit": 0.1}}
    assert placed(model, device, effort=0.001).evaluate().cost == pytest.approx(0.15)


def test_a_circuit_that_breaks_a_constraint_replaces_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("qneuron.keeping.INTERVAL", 0)
    monkeypatch.setattr("qneuron.hardware.search.SECONDS", 1)
    cost = qn.FormulaCost(maximize="fidelity", subject_to=["fidelity >= 0.999"])
    model = qn.Model(state_model("phi+", 2).task.replace(cost=cost))
    (path := tmp_path / "earlier.qnn").write_text("earlier")
    with pytest.raises(qn.QneuronError, match="meets the task's constraints"):
        qn.simplify(model, hardware=NOISY, effort=0.001, seed=0, output=path)
    assert path.read_text() == "earlier"
