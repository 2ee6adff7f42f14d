"""An autoencoder's first weights, by sequential SVD: each neuron keeps the likeliest states of its window."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from qneuron.network.autoencoder import MOST_QUBITS, WIDEST, Window, sweep, wired
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.measures import entropy, marginal, square_root
from qneuron.tasks.data import Samples
from qneuron.tasks.outputs import Outputs

_WIDENED = 10  # Qubits up to which neurons are widened without being asked.
_WITH_ANCILLAS = 8  # Qubits up to which a neuron takes more than one ancilla.
_MUCH = 1e-3  # The lost weight past which ancillas are worth their cost.
_RIDING = 1e-6  # The amplitude at which states past the bottleneck join a sweep, so that they only order what is lost.


class _Sweep(NamedTuple):
    windows: list[Window]
    bases: list[Array]
    """For each window, its likeliest states as columns, in falling order."""
    kept: float
    """The weight that reaches the bottleneck."""


def principal_states(samples: Samples) -> Array:
    """The eigenvectors of the mean state as rows, the likeliest first, each with its eigenvalue as its squared norm."""
    states, sample_weights = samples.inputs, samples.sample_weights
    if not states.pure:
        return square_root(np.tensordot(sample_weights, states.rho, 1)).T[::-1]
    _, values, vectors = np.linalg.svd(np.sqrt(sample_weights)[:, None] * states.kets, full_matrices=False)
    return values[:, None] * vectors


def weight(rows: Array) -> float:
    """The trace of the state whose eigenvectors these are."""
    return min(float(np.vdot(rows, rows).real), 1.0)


def started(samples: Samples, principal: Array, bottleneck: int, widest: int | None, diagonal: bool) -> Network:
    """An autoencoder that passes the leading `principal` states on, as nearly as its neurons allow.

    Where much weight is lost and there is room, the encoder gets ancillas. Without them it must spread what it loses
    over all the codes, and can do worse than ignoring its input.
    """
    windows, bases, kept = _best_sweep(principal, bottleneck, widest)
    size = len(windows[-1].places)
    room = min(max(_WITH_ANCILLAS, size + 1), widest or MOST_QUBITS, MOST_QUBITS) - size
    ancillas = min(bottleneck, room) if kept < 1 - _MUCH else 0
    if diagonal:
        bases[-1] = bases[-1] @ _measured_basis(windows, bases, samples)
    return _with_bases(wired(windows, diagonal, ancillas), bases, 2**bottleneck)


def _best_sweep(principal: Array, bottleneck: int, widest: int | None) -> _Sweep:
    """The first sweep that loses little more than the bottleneck itself must, or failing that the best."""
    rows, least = principal[: 2**bottleneck], max(WIDEST, bottleneck + 1)
    qubits, most = rows.shape[1].bit_length() - 1, min(widest or max(least, _WIDENED), MOST_QUBITS)
    swept = np.concatenate([rows, _RIDING * principal[len(rows) : 16 * len(rows)]])
    enough, tried = weight(rows) - 0.01 * (1 - weight(rows)) - 1e-6, []
    for size in range(min(least, most), most + 1):
        for order in _orders(rows, qubits):
            tried.append(_swept(swept, sweep(order, bottleneck, size)))
            if tried[-1].kept >= enough:
                return tried[-1]
    return max(tried, key=lambda each: round(each.kept, 9))


def _orders(rows: Array, qubits: int) -> Iterator[Sequence[int]]:
    """The qubits as they are given, and then with those that share the most information next to each other."""
    yield range(qubits)
    from scipy.cluster.hierarchy import leaves_list, linkage

    def disorder(*places: int) -> float:
        return float(entropy(marginal(rows, [2] * qubits, places).sum(0) / weight(rows)))

    singles = [disorder(place) for place in range(qubits)]
    shared = np.array([singles[a] + singles[b] - disorder(a, b) for a, b in combinations(range(qubits), 2)])
    order = leaves_list(linkage(-np.log(shared.clip(1e-12) / 4), "single", optimal_ordering=True)).tolist()
    yield from (order, order[::-1])


def _swept(rows: Array, windows: list[Window]) -> _Sweep:
    order = [*(window.places[0] for window in windows[:-1]), *windows[-1].places]
    tensor, bases = rows.T.reshape(*[2] * len(order), -1).transpose(*order, -1), []
    for window in windows:
        matrix = tensor.reshape(2 ** len(window.places), -1)
        bases.append(np.linalg.svd(matrix, full_matrices=len(matrix) > matrix.shape[1])[0])
        tensor = dagger(bases[-1][:, : 2**window.kept]) @ matrix
    return _Sweep(windows, bases, weight(tensor))


def _measured_basis(windows: list[Window], bases: list[Array], samples: Samples) -> Array:
    """The eigenvectors of a generic signed sum of the codes, which tell them apart where any basis does."""
    places, kept = windows[-1]
    whole = _with_bases(wired(windows, False, 0), bases, 2**kept)
    encoder = Network(whole.inputs, [whole.inputs[place] for place in places[-kept:]], whole.ops[: len(windows)])
    factors = np.random.default_rng(0).normal(size=len(samples))
    mixed = np.tensordot(
        (factors - factors.mean()) * samples.sample_weights, Outputs(encoder.graph, samples.inputs).rho, 1
    )
    return np.kron(np.eye(2 ** (len(places) - kept)), np.linalg.eigh(mixed)[1])


def _with_bases(network: Network, bases: list[Array], codes: int) -> Network:
    values = {f"decode{number}": basis for number, basis in enumerate(bases, 1)}
    values |= {f"encode{number}": dagger(basis) for number, basis in enumerate(bases, 1)}
    last = f"encode{len(bases)}"
    side = 2 ** len(network[last].touched)
    # The likeliest of the lost states are given the likeliest code, for as long as there are syndromes to mark them.
    places = np.r_[:codes, np.arange(codes, side).reshape(-1, codes).T.ravel()]
    values[last] = np.kron(np.eye(side // len(bases[-1])), values[last])[np.argsort(places)]
    stacks = {name: matrix[None].astype(complex) for name, matrix in values.items()}
    if any(op.name == "prepare" for op in network.ops):
        stacks["prepare"] = np.eye(codes, dtype=complex)[np.arange(codes) ^ np.arange(codes)[:, None]]
    return network.with_values(stacks)
