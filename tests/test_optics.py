"""Optics against the dense oracle, and against Perceval's reader and simulator."""

import itertools

import numpy as np
import oracle
import perceval
import pytest
from perceval.serialization import deserialize_file
from random_tasks import KINDS, kets, mixed, pick, random_network, with_random_values

import qneuron as qn
from qneuron.export.optics.dilation import Dilation
from qneuron.export.optics.perceval import write_perceval
from qneuron.limits import TooLarge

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


def random_mesh(seed, most_modes):
    """A network of any ops that has no loop, and its mesh."""
    rng = np.random.default_rng(seed)
    while True:
        network = random_network(rng, KINDS, length=4)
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


def output_state(layout, matrix, rho):
    """The unnormalised outputs, read by the documented rules from `dims`, `inputs`, `outputs` and `accept` alone."""
    qubits = range(len(layout.dims))
    entering = matrix.reshape(layout.dims * 2)[(..., *(slice(None) if q in layout.inputs else 0 for q in qubits))]
    entering = entering.transpose(*qubits, *(len(qubits) + sorted(layout.inputs).index(q) for q in layout.inputs))
    light = entering.reshape(*layout.dims, len(rho)).copy()
    for digits in np.ndindex(*layout.dims):
        if any("".join(str(digits[q]) for q in where) not in outcomes for where, outcomes in layout.accept):
            light[digits] = 0
    side = int(np.prod([layout.dims[qubit] for qubit in layout.outputs]))
    light = np.moveaxis(light, layout.outputs, range(len(layout.outputs))).reshape(side, -1, len(rho))
    return np.einsum("aei,ij,bej->ab", light, rho, light.conj())


def assert_runs_the_network(model, layout, matrix=None):
    network = model.network
    rho = mixed(np.random.default_rng(0), 1, int(np.prod(network.dims_of(network.inputs))))[0]
    expected, success = oracle.run(network, rho)
    found = output_state(layout, layout.matrix if matrix is None else matrix, rho)
    np.testing.assert_allclose(found, expected * success, atol=1e-12)


def read_back(layout, folder):
    write_perceval(layout, folder / "optics.json")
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
