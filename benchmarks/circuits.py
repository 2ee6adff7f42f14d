"""`simplify` on one unitary beside BQSKit, and on a state for a noisy device beside Qiskit.

The variable BQSKIT_PYTHON names a Python that has BQSKit installed.
"""

import json
import os
import subprocess
import time
from pathlib import Path
from statistics import median

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import unitary_group

import qneuron as qn
from benchmarks.timing import header, row
from qneuron.viz.summary import duration

SEEDS = range(5)


def fourier(qubits):
    return np.fft.ifft(np.eye(2**qubits), norm="ortho")


def permutation(*images):
    return np.eye(len(images))[:, images]


TOFFOLI, FREDKIN = permutation(0, 1, 2, 3, 4, 5, 7, 6), permutation(0, 1, 2, 3, 4, 6, 5, 7)

# Each unitary, the coupling, and the levels of BQSKit that finish within a few minutes.
UNITARIES = {
    "Toffoli": (TOFFOLI, "all", [1, 3]),
    "Fredkin": (FREDKIN, "all", [1, 3]),
    "Fourier, 3 qubits": (fourier(3), "all", [1, 3]),
    "random, 3 qubits": (unitary_group.rvs(8, random_state=1), "all", [1]),
    "Fourier, 4 qubits": (fourier(4), "all", [1]),
    "Toffoli, chain": (TOFFOLI, "line", [1, 3]),
    "Fredkin, chain": (FREDKIN, "line", [1, 3]),
    "random, 4 qubits": (unitary_group.rvs(16, random_state=1), "all", []),
    "Peres": (permutation(0, 1, 2, 3, 6, 7, 5, 4), "all", [1, 3]),
    "increment, 3 qubits": (permutation(1, 2, 3, 4, 5, 6, 7, 0), "all", [1, 3]),
    "doubly controlled, random": (block_diag(np.eye(6), unitary_group.rvs(2, random_state=1)), "all", [1, 3]),
}


def circuits(names, folder):
    """Print CNOTs and CPU time: for qneuron the most and the median of five seeds, for BQSKit one run a level."""
    header("unitary", "qneuron", "BQSKit 1", "BQSKit 3")
    (folder / "line.toml").write_text('coupling = "line"')
    for name in names or UNITARIES:
        unitary, coupling, levels = UNITARIES[name]
        wires = [f"q{number}" for number in range(len(unitary).bit_length() - 1)]
        network = qn.Network(wires, wires, [qn.Unitary(wires)])
        model = qn.train(qn.Task(network, qn.Data("haar", {"matrix": unitary}), qn.FidelityCost()), seed=1).model
        hardware = folder / "line.toml" if coupling == "line" else None
        found, times = zip(*(_timed(model, hardware, seed) for seed in SEEDS), strict=True)
        reports = [circuit.report for circuit in found]
        assert all(report.scores.cost < 1e-6 for report in reports)
        ours = _cell(max(each.counts.cnots for each in reports), median(times))
        np.save(folder / "unitary.npy", unitary)
        row(name, ours, *(_bqskit(folder, level, coupling) if level in levels else "not run" for level in (1, 3)))


def _timed(model, hardware, seed):
    began = time.process_time()
    return qn.simplify(model, hardware=hardware, seed=seed), time.process_time() - began


def _bqskit(folder, level, coupling):
    if "BQSKIT_PYTHON" not in os.environ:
        return "not run"
    line = [os.environ["BQSKIT_PYTHON"], "-m", "benchmarks.peers.bqskit", folder / "unitary.npy", str(level), coupling]
    printed = subprocess.run(line, cwd=Path(__file__).parent.parent, capture_output=True, text=True, check=True).stdout
    return _cell(**json.loads(printed))


def _cell(cnots, seconds):
    return f"{cnots} in {duration(seconds)}"


def _random_state(qubits, seed):
    return unitary_group.rvs(2**qubits, random_state=seed)[0]


def _dicke(qubits, excitations):
    ket = np.array([index.bit_count() == excitations for index in range(2**qubits)])
    return ket / np.linalg.norm(ket)


# Each state, and the fake backend that is to prepare it.
STATES = {
    "W, 4 qubits": (_dicke(4, 1), "FakeManilaV2"),
    "random, 4 qubits": (_random_state(4, 1), "FakeLimaV2"),
    "Dicke, 4 qubits": (_dicke(4, 2), "FakeSherbrooke"),
    "W, 5 qubits": (_dicke(5, 1), "FakeTorino"),
    "Dicke, 5 qubits": (_dicke(5, 2), "FakeNairobiV2"),
    "random, 5 qubits": (_random_state(5, 1), "FakeManilaV2"),
}


def hardware(names, folder):
    """Print each state's infidelity on Aer, under a backend's noise: qneuron's, and the best of five by Qiskit."""
    from qiskit import QuantumCircuit, transpile
    from qiskit_ibm_runtime import fake_provider

    header("state", "backend", "qneuron", "predicted", "CPU time", "Qiskit 3")
    for name in names or STATES:
        ket, device = STATES[name]
        wires = [f"q{number}" for number in range(len(ket).bit_length() - 1)]
        task = qn.Task(qn.Network([], wires, [qn.Unitary(wires)]), qn.Data(targets=[ket]), qn.FidelityCost())
        backend = getattr(fake_provider, device)()
        placed, seconds = _timed(qn.train(task, seed=1).model, backend, seed=1)
        circuit, plain = qn.to_qiskit(placed), QuantumCircuit(len(wires))
        plain.prepare_state(ket)
        rivals = [transpile(plain, backend, optimization_level=3, seed_transpiler=seed) for seed in SEEDS]
        simulator = _noisy_simulator(backend)
        ours = _infidelity(circuit, circuit.metadata["outputs"][::-1], ket, simulator)
        theirs = min(_infidelity(each, each.layout.final_index_layout(), ket, simulator) for each in rivals)
        row(name, backend.name, ours[1], f"{placed.report.scores.cost:.4f}", duration(seconds), theirs[1])


def _noisy_simulator(backend):
    from qiskit_aer import AerSimulator

    return AerSimulator.from_backend(backend, method="density_matrix", max_parallel_threads=1)


def _infidelity(circuit, qubits, ket, simulator):
    """1 − ⟨ψ|ρ|ψ⟩ on some qubits after a circuit that is run as it is, and a cell that also gives its CNOTs."""
    cnots = sum(len(item.qubits) == 2 for item in circuit.data)
    circuit.save_density_matrix(qubits)
    rho = np.asarray(simulator.run(circuit, shots=1).result().data()["density_matrix"])
    error = 1 - (ket.conj() @ rho @ ket).real
    return error, f"{error:.4f} with {cnots}"
