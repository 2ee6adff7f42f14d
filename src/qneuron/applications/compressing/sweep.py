"""An autoencoder of narrow neurons, started by sequential SVD: each keeps the likeliest states of its window."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from qneuron.applications.compressing.principal import ChainComponents, PrincipalComponents
from qneuron.network.autoencoder import MOST_QUBITS, WIDEST, Window, sweep_windows, wired
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array, dagger, narrow_factor
from qneuron.quantum.measures import entropy, marginal
from qneuron.tasks.data import Samples
from qneuron.tasks.outputs import Outputs

_WIDENED = 10  # Qubits up to which neurons are widened without being asked.
_WITH_ANCILLAS = 8  # Qubits up to which a neuron takes more than one ancilla.
_MUCH = 1e-3  # The lost weight, as a fraction of the constant's infidelity, past which ancillas are worth their cost.
_MINOR = 1e-6  # The amplitude at which states past the bottleneck join a sweep, so that they only order what is lost.
_ROUNDING = 1e-12


class SweepStart(NamedTuple):
    """The windows of an encoder, with the states that each keeps."""

    windows: list[Window]
    bases: list[Array]
    """For each window, its likeliest states as columns, in falling order."""
    kept: float
    """The weight that reaches the bottleneck."""


def best_sweep(principal: PrincipalComponents, bottleneck: int, widest: int | None) -> SweepStart:
    """The first sweep that loses little more than the bottleneck itself must, or failing that the best."""
    least, bound = max(WIDEST, bottleneck + 1), principal.upper_bound(bottleneck)
    most, tried = min(widest or max(least, _WIDENED), MOST_QUBITS), []
    for sweep in sweeps(principal, bottleneck, range(min(least, most), most + 1)):
        if sweep.kept >= bound - 0.01 * (1 - bound) - 1e-6:
            return sweep
        tried.append(sweep)
    return max(tried, key=lambda each: round(each.kept, 9))


def sweeps(principal: PrincipalComponents, bottleneck: int, sizes: range) -> Iterator[SweepStart]:
    """Sweeps with windows of each size. The first of each takes the qubits in their own order."""
    if isinstance(principal, ChainComponents):
        return _chain_sweeps(principal, bottleneck, sizes)
    return _vector_sweeps(principal, bottleneck, sizes)


def swept_network(sweep: SweepStart, principal: PrincipalComponents, widest: int | None, diagonal: bool) -> Network:
    """The autoencoder of a sweep.

    Where much weight is lost and there is room, the encoder gets ancillas. Without them it must spread what it loses
    over all the codes, and can do worse than ignoring its input.
    """
    size, bottleneck = len(sweep.windows[-1].qubits), sweep.windows[-1].kept
    room = min(max(_WITH_ANCILLAS, size + 1), widest or MOST_QUBITS, MOST_QUBITS) - size
    lossy = size > bottleneck and 1 - sweep.kept > _MUCH * (1 - principal.constant) + _ROUNDING
    return network_of(sweep, principal.samples, diagonal, min(bottleneck, room) if lossy else 0)


def network_of(sweep: SweepStart, samples: Samples, diagonal: bool, ancillas: int) -> Network:
    """The autoencoder of a sweep, with that many ancillas in the encoder's last neuron."""
    windows, bases = sweep.windows, list(sweep.bases)
    if diagonal:
        bases[-1] = bases[-1] @ _measured_basis(windows, bases, samples)
    return _with_bases(wired(windows, diagonal, ancillas), bases, 2 ** windows[-1].kept)


def _chain_sweeps(principal: ChainComponents, bottleneck: int, sizes: range) -> Iterator[SweepStart]:
    for size in sizes:
        windows = sweep_windows(range(principal.qubits), bottleneck, size)
        bases, values = principal.renormalised(lambda *_, size=size: 2 ** (size - 1))
        yield SweepStart(windows, bases[-len(windows) :], float(values[: 2**bottleneck].sum()))


def _vector_sweeps(principal: PrincipalComponents, bottleneck: int, sizes: range) -> Iterator[SweepStart]:
    codes = 2**bottleneck
    amplitudes = np.sqrt(principal.eigenvalues[: codes * (16 if principal.qubits <= 12 else 1)])
    rows = amplitudes[:, None] * principal.states(len(amplitudes)).kets
    rows[codes:] *= _MINOR
    orders = None
    for size in sizes:
        yield _swept(rows, sweep_windows(range(principal.qubits), bottleneck, size))
        orders = orders or _orders(rows[:codes], principal.qubits)
        yield from (_swept(rows, sweep_windows(order, bottleneck, size)) for order in orders)


def _orders(rows: Array, qubits: int) -> list[Sequence[int]]:
    """The qubits with those of the largest mutual information next to each other, from either end."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    def entropy_of(*wires: int) -> float:
        return float(entropy(marginal(rows, [2] * qubits, wires).sum(0) / np.vdot(rows, rows).real))

    singles = [entropy_of(wire) for wire in range(qubits)]
    shared = np.array([singles[a] + singles[b] - entropy_of(a, b) for a, b in combinations(range(qubits), 2)])
    order = leaves_list(linkage(-np.log(shared.clip(1e-12) / 4), "single", optimal_ordering=True)).tolist()
    return [order, order[::-1]]


def _swept(rows: Array, windows: list[Window]) -> SweepStart:
    order = [*(window.qubits[0] for window in windows[:-1]), *windows[-1].qubits]
    tensor, bases = rows.T.reshape(*[2] * len(order), -1).transpose(*order, -1), []
    for window in windows:
        matrix = tensor.reshape(2 ** len(window.qubits), -1)
        narrow = narrow_factor(matrix) if matrix.shape[1] > len(matrix) else matrix
        bases.append(np.linalg.svd(narrow)[0])
        tensor = dagger(bases[-1][:, : 2**window.kept]) @ matrix
    return SweepStart(windows, bases, float(np.vdot(tensor, tensor).real))


def _measured_basis(windows: list[Window], bases: list[Array], samples: Samples) -> Array:
    """The eigenvectors of a generic signed sum of the codes, which tell them apart where any basis does."""
    qubits, kept = windows[-1]
    whole = _with_bases(wired(windows, False, 0), bases, 2**kept)
    encoder = Network(whole.inputs, [whole.inputs[qubit] for qubit in qubits[-kept:]], whole.ops[: len(windows)])
    factors = np.random.default_rng(0).normal(size=len(samples))
    mixed = np.tensordot(
        (factors - factors.mean()) * samples.sample_weights, Outputs(encoder.graph, samples.inputs).rho, 1
    )
    return np.kron(np.eye(2 ** (len(qubits) - kept)), np.linalg.eigh(mixed)[1])


def _with_bases(network: Network, bases: list[Array], codes: int) -> Network:
    values = {f"decode{number}": basis for number, basis in enumerate(bases, 1)}
    values |= {f"encode{number}": dagger(basis) for number, basis in enumerate(bases, 1)}
    last = f"encode{len(bases)}"
    dim = 2 ** len(network[last].touched)
    # The likeliest of the lost states are given the likeliest code, for as long as there are syndromes to mark them.
    rows = np.r_[:codes, np.arange(codes, dim).reshape(-1, codes).T.ravel()]
    values[last] = np.kron(np.eye(dim // len(bases[-1])), values[last])[np.argsort(rows)]
    stacks = {name: matrix[None].astype(complex) for name, matrix in values.items()}
    if any(op.name == "prepare" for op in network.ops):
        stacks["prepare"] = np.eye(codes, dtype=complex)[np.arange(codes) ^ np.arange(codes)[:, None]]
    return network.with_values(stacks)
