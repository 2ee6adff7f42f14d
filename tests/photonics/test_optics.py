"""Optics against the dense oracle, and against Perceval's reader and simulator."""

import csv
import io
import itertools

import numpy as np
import oracle
import perceval
import pytest
from perceval.serialization import deserialize_file
from random_tasks import ADAPTIVE_KINDS, KINDS, kets, mixed, pick, random_network, with_random_values
from scipy.linalg import expm
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.limits import TooLarge
from qneuron.photonics.dilation import Dilation
from qneuron.photonics.perceval import write_perceval

SPLITTERS = ["variable", "mach-zehnder"]


def model_of(inputs, outputs, ops, dims=None, seed=0):
    return qn.Model(with_random_values(qn.Network(inputs, outputs, ops, dims), np.random.default_rng(seed)))


def gate_model(matrix):
    return qn.Model(qn.Network(["q"], ["q"], [qn.Gate(["q"], matrix=matrix)], {"q": len(matrix)}))


def chain(neurons, form="controlled", seed=0):
    wires = [f"w{number}" for number in range(neurons + 1)]
    return model_of(
        wires[:1], wires[-1:], [qn.Neuron(pair, form=form) for pair in itertools.pairwise(wires)], seed=seed
    )


def random_mesh(seed, most_modes, kinds=KINDS):
    """A network of any ops that has no loop, and its mesh."""
    rng = np.random.default_rng(seed)
    while True:
        network = random_network(rng, kinds, length=4)
        ops = [op.replace(max_attempts=1) if op.kind == "rus" else op for op in network.ops]
        model = qn.Model(with_random_values(network.replace(ops=ops), rng))
        try:
            if np.prod(Dilation(model.network).dims) <= most_modes:
                return model, qn.to_optics(model, splitters=pick(rng, SPLITTERS))
        except TooLarge:
            continue


def random_module(seed, length=5):
    """A network of all that the module makes, and its module."""
    rng = np.random.default_rng(seed)
    fresh = list("abcde")
    used = [fresh.pop(0) for _ in range(rng.integers(1, 3))]
    inputs, ops = list(used), []
    for _ in range(length):
        some, inverse = pick(rng, used, rng.integers(1, 4)), bool(rng.random() < 0.3)
        choices = [qn.Unitary(some[:1]), qn.Dephase(some[:1]), qn.Reset(some[:1])]
        if len(some) > 1:
            choices += [qn.Switch(some[1:], some[:1]), qn.Neuron(some, form="controlled", inverse=True)]
        if fresh:
            choices += 2 * [qn.Neuron([*some, fresh[0]], form="controlled", inverse=inverse)]
            choices.append(qn.Neuron([some[0], fresh[0]], form="projector", inverse=inverse))
        ops.append(pick(rng, choices))
        if fresh and fresh[0] in ops[-1].touched:
            used.append(fresh.pop(0))
    model = model_of(inputs, pick(rng, used, rng.integers(1, 4)), ops, seed=seed)
    return model, qn.to_optics(model, "module", splitters=pick(rng, SPLITTERS))


def output_state(layout, rho):
    """The unnormalised outputs, read by the documented rules from `dims`, `inputs`, `outputs` and `accept` alone."""
    qubits = range(len(layout.dims))
    entering = layout.matrix.reshape(layout.dims * 2)[
        (..., *(slice(None) if q in layout.inputs else 0 for q in qubits))
    ]
    entering = entering.transpose(*qubits, *(len(qubits) + sorted(layout.inputs).index(q) for q in layout.inputs))
    light = entering.reshape(*layout.dims, len(rho)).copy()
    for digits in np.ndindex(*layout.dims):
        if any("".join(str(digits[q]) for q in where) not in outcomes for where, outcomes in layout.accept):
            light[digits] = 0
    side = int(np.prod([layout.dims[qubit] for qubit in layout.outputs]))
    light = np.moveaxis(light, layout.outputs, range(len(layout.outputs))).reshape(side, -1, len(rho))
    return np.einsum("aei,ij,bej->ab", light, rho, light.conj())


def assert_runs_the_network(model, layout):
    network = model.network
    rho = mixed(np.random.default_rng(0), 1, int(np.prod(network.dims_of(network.inputs))))[0]
    expected, success = oracle.run(network, rho)
    found = output_state(layout, rho)
    np.testing.assert_allclose(found, expected * success, atol=1e-12)


@pytest.mark.parametrize("seed", range(16))
def test_the_mesh_of_a_random_adaptive_network_runs_it(seed):
    assert_runs_the_network(*random_mesh(seed, 24, ADAPTIVE_KINDS))


def read_back(layout, folder):
    write_perceval(layout.to_perceval(), folder / "optics.json")
    return deserialize_file(str(folder / "optics.json"))


def simulate(loaded, layout, ket):
    """Perceval's chance of each mode, for one photon in a superposition of the entries."""
    amplitudes = np.zeros(layout.modes, complex)
    amplitudes[layout.entries] = ket
    circuit = loaded.unitary_circuit() if isinstance(loaded, perceval.Experiment) else loaded
    backend = perceval.BackendFactory.get_backend("SLOS")
    backend.set_circuit(perceval.Unitary(circuit.compute_unitary(use_polarization=layout.polarised)))
    states = [perceval.BasicState(row) for row in np.eye(layout.modes, dtype=int).tolist()]
    light = np.zeros(layout.modes, complex)
    for mode in layout.entries:
        backend.set_input_state(states[mode])
        light += amplitudes[mode] * np.array([backend.prob_amplitude(state) for state in states])
    kept = [loaded.post_select_fn(state) for state in states] if circuit is not loaded else 1
    return abs(light) ** 2 * kept


@pytest.mark.parametrize("seed", range(60))
def test_a_mesh_runs_any_network_without_loops(seed):
    assert_runs_the_network(*random_mesh(seed, 32))


@pytest.mark.parametrize("seed", range(40))
def test_a_module_runs_neurons_gates_dephasing_and_resets(seed):
    assert_runs_the_network(*random_module(seed))


@pytest.mark.parametrize("seed", range(16))
def test_perceval_reads_the_file_and_agrees_with_the_engine(seed, tmp_path):
    model, layout = random_module(seed, length=3) if seed % 2 else random_mesh(seed, 16)
    ket = kets(np.random.default_rng(seed), 1, len(layout.entries))
    outputs = model.run({"array": ket} if model.network.inputs else None)
    chances = simulate(read_back(layout, tmp_path), layout, ket[0])[layout.exits].sum(1)
    np.testing.assert_allclose(chances, outputs.probabilities[0] * outputs.success[0], atol=1e-10)


def test_perceval_itself_sends_a_polarised_photon_through_a_chain(tmp_path):
    model = chain(2)
    circuit = read_back(qn.to_optics(model, "module"), tmp_path)
    simulator = perceval.SimulatorFactory.build(circuit)
    light = simulator.evolve(perceval.BasicState("|{P:D},0,0,0>"))
    vertical = sum(abs(complex(amplitude)) ** 2 for state, amplitude in light if "P:V" in str(state))
    assert vertical == pytest.approx(model.run("+").probabilities[0, 1], abs=1e-9)


def test_the_file_post_selects_by_itself(tmp_path):
    """At the angle π/6, one attempt succeeds with chance 5/8, and then gives 1 with chance 1/10."""
    model = qn.Model(qn.Network([], ["y"], [qn.RUS(["y"], bias=np.pi / 6, max_attempts=1)]))
    processor = perceval.Processor("SLOS", read_back(qn.to_optics(model), tmp_path))
    processor.with_input(perceval.BasicState([1, 0, 0, 0]))
    found = processor.probs()
    assert found["global_perf"] == pytest.approx(5 / 8)
    assert found["results"][perceval.BasicState([0, 0, 1, 0])] == pytest.approx(0.1)


@pytest.mark.parametrize("splitters", SPLITTERS)
def test_a_mesh_rebuilds_matrices_whose_angles_are_0_over_0(splitters):
    for order in itertools.permutations(range(4)):
        matrix = np.eye(4)[list(order)]
        layout = qn.to_optics(gate_model(matrix), splitters=splitters)
        np.testing.assert_allclose(layout.matrix, matrix, atol=1e-12)
        np.testing.assert_allclose(np.sin(2 * layout.settings), 0, atol=1e-12)


@pytest.mark.parametrize("distance", [1e-7, 1e-13, 1e-100, 1e-160, 1e-320])
def test_a_mesh_rebuilds_a_matrix_near_a_permutation(distance):
    rng = np.random.default_rng(0)
    sparse = rng.normal(size=(16, 16)) * (rng.random((16, 16)) < 0.1)
    matrix = np.eye(16)[rng.permutation(16)] @ expm(1j * distance * (sparse + sparse.T))
    np.testing.assert_allclose(qn.to_optics(gate_model(matrix)).matrix, matrix, atol=1e-12)


def test_a_mesh_of_60_modes_is_a_full_rectangle():
    matrix = unitary_group.rvs(60, random_state=0)
    layout = qn.to_optics(gate_model(matrix))
    np.testing.assert_allclose(layout.matrix, matrix, atol=1e-12)
    assert [part.paths[1] - part.paths[0] for part in layout.parts if part.kind == "splitter"] == [1] * (60 * 59 // 2)


@pytest.mark.parametrize("distance", [0, 1e-15, 1e-9])
@pytest.mark.parametrize("targets", ["II", "IX", "XX", "IZ", "YX", "XI"])
def test_a_module_makes_neurons_at_special_points(targets, distance):
    nudge = oracle.rotation("y", distance)
    parts = {"basis": nudge, "targets": [oracle.pauli(targets[0]), nudge @ oracle.pauli(targets[1])]}
    model = qn.Model(qn.Network(["x"], ["x", "y"], [qn.Neuron(["x", "y"], form="controlled", parts=parts)]))
    assert_runs_the_network(model, qn.to_optics(model, "module"))


def test_a_chain_is_the_papers_module():
    layout = qn.to_optics(chain(2, "projector"), "module")
    assert (layout.paths, layout.inputs, layout.outputs) == (4, (2,), (2,))
    stages = [stage for stage, _ in itertools.groupby(part.stage for part in layout.parts)]
    assert stages == ["neuron1", "swap", "neuron2", "swap", "output phases"]
    sorters = [part.paths for part in layout.parts if part.kind == "polarising splitter"]
    assert sorters == [(0, 2), (0, 1), (2, 3)]
    assert [part.angle for part in layout.parts if part.kind == "splitter"] == pytest.approx([np.pi / 2] * 6)


def test_a_mode_is_the_basis_index_with_the_inputs_first():
    model = qn.Model(qn.Network(["b"], ["a"], [qn.Gate(["a"], "h"), qn.Gate(["a", "b"], "cx")]))
    layout = qn.to_optics(model)
    assert (layout.inputs, layout.outputs, layout.entries.tolist()) == ((0,), (1,), [0, 2])
    swap = oracle.GATES["swap"]
    expected = swap @ oracle.GATES["cx"] @ swap @ np.kron(np.eye(2), oracle.GATES["h"])
    np.testing.assert_allclose(layout.matrix, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("ops", "modes"),
    [
        ([qn.Dephase(["a"]), qn.Switch(["a"], ["b"])], 4),
        ([qn.Unitary(["a", "b"]), qn.Reset(["a"])], 4),
        ([qn.Unitary(["a", "b"]), qn.Noise(["b"], "depolarize", 0.0)], 4),
        ([qn.Dephase(["a"]), qn.Dephase(["a"]), qn.Unitary(["a", "b"])], 8),
        ([qn.Unitary(["a", "b"]), qn.Dephase(["b"])], 8),
        ([qn.Postselect(["a"], ["1"]), qn.Reset(["a"]), qn.Postselect(["a"], ["0"]), qn.Unitary(["a", "b"])], 16),
    ],
)
def test_a_record_is_added_only_where_it_matters(ops, modes):
    model = model_of(["a"], ["b"], ops)
    layout = qn.to_optics(model)
    assert layout.modes == modes
    assert_runs_the_network(model, layout)


@pytest.mark.parametrize(
    ("model", "optics", "message"),
    [
        (model_of(["a"], ["b"], [qn.RUS(["a", "b"])]), "mesh", r"op 1 \(rus .*cannot run a repeat-until-success"),
        (model_of(["a"], ["b"], [qn.RUS(["a", "b"], max_attempts=2)]), "module", "max_attempts = 1"),
        (chain(7), "module", "256 modes is past the limit of 128"),
        (chain(400), "mesh", "e120 modes"),
        (model_of(["a"], ["a"], [qn.Noise(["a"], "depolarize", 0.1)] * 4), "mesh", r"op 4 \(noise\): 512 modes"),
        (chain(1, "general"), "module", r"op 1 \(neuron .*--optics mesh"),
        (model_of(["a"], ["a"], [qn.Noise(["a"], "bit_flip", 0.1)]), "module", r"op 1 \(noise\).*--optics mesh"),
        (model_of(["a"], ["a"], [qn.Postselect(["a"], ["0"])]), "module", "cannot post-select"),
        (gate_model(np.eye(3)), "module", "qubits only"),
        (chain(1), "modul", "Did you mean 'module'"),
        ("teleport", "mesh", "no values yet"),
    ],
)
def test_what_optics_cannot_do_is_refused_with_the_reason(model, optics, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.to_optics(model, optics)


def test_the_parts_list_is_enough_to_build_the_optics():
    model = model_of(["x"], ["y"], [qn.Neuron(["x", "y"], form="controlled")])
    rows = list(csv.DictReader(io.StringIO(qn.to_optics(model, "module", splitters="mach-zehnder").to_csv())))
    table = {  # The matrices that the manual gives.
        "phase shifter": lambda angle: np.exp(1j * angle) * np.eye(2),
        "coupler": lambda _: np.kron([[1, 1j], [1j, 1]], np.eye(2)) / np.sqrt(2),
        "retarder": lambda angle: oracle.rotation("z", -angle),
        "rotator": lambda angle: oracle.rotation("y", 2 * angle),
        "half-wave plate": lambda _: 1j * oracle.PAULI["X"],
        "polarising splitter": lambda _: np.eye(4)[[2, 1, 0, 3]],
    }
    light, chances = np.zeros(4, complex), {"y=0": 0, "y=1": 0}
    for row in rows:
        modes = [2 * int(row[key]) + way for key in ("path", "second path") if row[key] for way in (0, 1)]
        if row["part"] == "input":
            light[modes["HV".index(row["polarisation"])]] = {"x=0": 0.6, "x=1": 0.8j}[row["for"]]
        elif row["part"] == "detector":
            chances[row["for"]] += abs(light[modes["HV".index(row["polarisation"])]]) ** 2
        else:
            light[modes] = table[row["part"]](float(row["angle"])) @ light[modes]
    assert list(chances.values()) == pytest.approx(np.diag(oracle.run(model.network, [0.6, 0.8j])[0]).real)


def test_names_stay_text(tmp_path):
    names = ["=1+1", '@a,"b"\n', " -$\\nope$"]
    model = model_of(names[:1], names[1:2], [qn.Neuron(names[:2], form="projector", name=names[2])])
    layout = qn.to_optics(model, "module")
    cells = {row["for"] for row in csv.DictReader(io.StringIO(layout.to_csv()))}
    assert {f"'{names[0]}=0", f"'{names[1]}=1", f"'{names[2]}"} <= cells
    qn.draw_optics(layout).savefig(tmp_path / "names.svg")


@pytest.mark.parametrize("optics", ["mesh", "module"])
def test_the_drawing_shows_every_part_in_its_own_place(optics):
    layout = qn.to_optics(chain(2), optics, splitters="mach-zehnder")
    marks = {mark.get_label(): mark.get_offsets() for mark in qn.draw_optics(layout).axes[0].collections}
    kinds = {part.kind for part in layout.parts}
    for kind in kinds:
        assert marks[kind][:, 1].tolist() == [path for part in layout.parts if part.kind == kind for path in part.paths]
    places = [tuple(place) for kind in kinds for place in marks[kind]]
    assert len(set(places)) == len(places)


def test_the_command_exports_teleportation(cli):
    cli("train", "teleport", "--seed", 1, "-o", "model.qnn")
    result = cli("export", "model.qnn", "--to", "perceval", "-o", "mesh.json", "--json")
    assert (result["inputs"], result["outputs"], result["modes"]) == ([0], [2], 32)
    matrix = np.array(deserialize_file("mesh.json").compute_unitary())
    for label in "01+-rl":
        light = (matrix[:, result["entries"]] @ oracle.KETS[label])[result["exits"]]
        np.testing.assert_allclose(light @ light.conj().T, oracle.density(label), atol=1e-6)
    assert "--optics mesh" in cli("export", "model.qnn", "--to", "parts", "--optics", "module", "-o", "a.csv", code=2)
    assert "kind of picture" in cli("export", "model.qnn", "--to", "drawing", "-o", "mesh.gif", code=2)
