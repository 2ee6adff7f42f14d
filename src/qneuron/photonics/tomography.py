"""Estimating a task's cost from photon counts, by measuring the outputs in Pauli bases."""

import itertools

import numpy as np

from qneuron import limits
from qneuron.costs.probes import read_from
from qneuron.costs.terms import Infidelity, Term
from qneuron.errors import QneuronError
from qneuron.network.op import check_qubits
from qneuron.quantum.labels import AXIS_KETS
from qneuron.quantum.linalg import Array, kron, projectors
from qneuron.quantum.paulis import pauli, strings
from qneuron.quantum.states import States
from qneuron.tasks.task import Task

MOST_OUTPUTS = 4

_OUTCOMES = dict(zip("ZXY", projectors(AXIS_KETS).reshape(3, 2, 2, 2), strict=True))


class Tomography:
    """The measurements that a cost needs, and how their counts give it.

    Attributes:
        bases: The bases to measure the outputs in, such as "XZ".
        projectors: The projector of each outcome, of shape (basis, outcome, d, d). A qubit's outcome 0 is +1.
    """

    def __init__(self, task: Task) -> None:
        _check(task)
        self._terms, self._sample_weights = task.terms, task.samples.sample_weights
        wires = task.network.outputs
        every = strings(len(wires))
        self._tables = [_by_pauli(term, task, every) for term in self._terms]
        needed = np.any([abs(table).max((0, 2)) > 1e-12 for table in self._tables], axis=0)
        self.bases = _bases(list(itertools.compress(every, needed)))
        self.projectors = np.array([_projectors(basis) for basis in self.bases])
        # A string's sign at each outcome is zero in the bases that do not measure it, and it is averaged over the rest.
        signs = np.einsum("boij,pji->bop", self.projectors, [pauli(string) for string in every]).real.round()
        self._signs = (signs / np.maximum(abs(signs[:, 0]).sum(0), 1)).reshape(-1, len(every))

    def cost(self, counts: Array) -> Array:
        """The cost for each row of counts (row, sample, basis, outcome). Only detected photons count."""
        detected = counts.sum(-1, keepdims=True)
        frequencies = np.where(detected, counts / np.maximum(detected, 1), 1 / counts.shape[-1])
        means = frequencies.reshape(*counts.shape[:2], -1) @ self._signs
        costs = np.zeros(counts.shape[:2])
        for term, table in zip(self._terms, self._tables, strict=True):
            values = (means[:, :, None] @ table)[:, :, 0]
            if isinstance(term, Infidelity) and term.logarithmic:
                # A count of zero does not mean a probability of zero.
                values = np.maximum(values, 0.5 / (detected.mean(2) + 1))
            costs += term.score(values, slice(None))[0]
        return costs @ self._sample_weights


def _check(task: Task) -> None:
    network, cost = task.network, task.require_cost()
    check_qubits(network.outputs, network.wires, "measuring a chip")
    limits.require_at_most(len(network.outputs), MOST_OUTPUTS, "outputs to measure", "Use fewer.")
    if cost.extra or network.postselects:
        raise QneuronError("a chip is trained on one cost, over all runs. Remove any extra cost and post-selection.")
    if any(isinstance(term, Infidelity) and term.roots is not None for term in task.terms):
        raise QneuronError('the fidelity with a mixed target cannot be estimated from counts. Use kind = "pauli".')


def _by_pauli(term: Term, task: Task, every: list[str]) -> Array:
    """What each Pauli string's expectation adds to a term's values, of shape (sample or 1, string, value)."""
    wires = task.network.outputs
    samples, dim = 1 if term.reading.same_for_all else len(task.samples), 2 ** len(wires)
    values = []
    for string in every:
        rho = np.eye(dim) + pauli(string)
        states = States([2] * len(wires), [np.tile(rho / np.trace(rho), (samples, 1, 1))])
        values.append(read_from(states, wires, [term.reading])[0])
    return np.stack([values[0], *(value - values[0] for value in values[1:])], axis=1)


def _bases(needed: list[str]) -> list[str]:
    """Enough bases to measure some Pauli strings."""
    bases: list[str] = []
    for string in sorted(needed, key=lambda string: string.count("I")):
        if not any(all(letter in ("I", axis) for letter, axis in zip(string, basis, strict=True)) for basis in bases):
            bases.append(string.replace("I", "Z"))
    return bases


def _projectors(basis: str) -> Array:
    bits = np.array(list(np.ndindex(*[2] * len(basis))))
    return kron([_OUTCOMES[letter][column] for letter, column in zip(basis, bits.T, strict=True)])
