"""The section on a code: its words, and how well it and its recovery deal with one error."""

from collections.abc import Iterator

import numpy as np

from qneuron.explaining.channels import isometry
from qneuron.explaining.effects import parities
from qneuron.explaining.section import Section
from qneuron.explaining.stages import Cut
from qneuron.explaining.timeline import Timeline, mirrored
from qneuron.explaining.words import EXACT, NEARLY, figure, joined, ket
from qneuron.network.actions import ChannelAction
from qneuron.network.noise import Noise
from qneuron.quantum.labels import basis_label
from qneuron.quantum.linalg import Array, dagger, projectors
from qneuron.quantum.states import States


def code(line: Timeline, cut: Cut, encoder: Array, stacks: list[Array]) -> Section:
    """`encoder` is the isometry in the task's bases, and the stack has its Choi matrix in the plainest."""
    inputs, dims = line.network.inputs, line.network.dims_of(cut.wires)
    words = isometry(stacks[0][0], line.side(inputs)).T
    labels = [f"|{basis_label(row, line.network.dims_of(inputs))}⟩" for row in range(len(words))]
    table = [(", ".join(inputs), "code word"), *zip(labels, (ket(word, dims, True) for word in words), strict=True)]
    sentences, facts = [cut.sentence], {"wires": cut.wires, "code_words": words}
    if len(words[0]) > len(words) and (checks := parities(projectors(words).sum(0)[None], cut.wires, dims, True)):
        sentences.append(f"The code is the states with {joined(checks)}.")
    if errors := list(_errors(line, cut, encoder)):
        misses = _knill_laflamme(np.array([encoder, *errors]))
        facts["knill_laflamme"] = miss = float(misses.max())
        how = "meets" if miss < EXACT / 2 else "nearly meets" if miss < NEARLY else "does not meet"
        end = ", so any one can be undone" if how == "meets" else f": they are off by {figure(miss)}"
        sentences.append(f"For single errors of this noise, the code {how} the Knill-Laflamme conditions{end}.")
        if how != "meets" and misses[0].max() < EXACT / 2:
            sentences.append("It does detect any one of them.")
        if fidelities := _recovery(line, cut, errors):
            facts["recovery"], low, high = fidelities, figure(min(fidelities)), figure(max(fidelities))
            reach = low if low == high else f"between {low} and {high}"
            sentences.append(f"After one error, the network restores the input with entanglement fidelity {reach}.")
    return Section("encoding", cut.title, sentences, table, facts)


def _errors(line: Timeline, cut: Cut, encoder: Array) -> Iterator[Array]:
    """The code words after each error: a Kraus operator scaled to norm 1, but for a named channel's first."""
    dims = line.network.dims_of(cut.wires)
    for step in (line.steps[time] for time in cut.steps):
        action = step.op.actions(line.network.wires)[0]
        if isinstance(action, ChannelAction) and set(action.wires) <= set(cut.wires):
            places = [cut.wires.index(wire) for wire in action.wires]
            words = np.moveaxis(encoder.reshape(*dims, -1), places, range(len(places)))
            for kraus in action.kraus[isinstance(step.op, Noise) and step.op.kraus is None :]:
                if (size := np.linalg.norm(kraus, 2)) > 1e-9:
                    hit = (kraus / size @ words.reshape(len(kraus), -1)).reshape(words.shape)
                    yield np.moveaxis(hit, range(len(places)), places).reshape(encoder.shape)


def _recovery(line: Timeline, cut: Cut, errors: list[Array]) -> list[float]:
    """The entanglement fidelity after each error, if the task is to give the inputs back and only the code has them."""
    network, after = line.network, cut.steps.stop
    others = [wire for wire in line.needed[after] if wire not in cut.wires and not line.is_fresh(wire, after)]
    dims = network.dims_of(network.inputs)
    if others or network.postselects or line.task.data.targets is not None or dims != network.dims_of(network.outputs):
        return []
    kets = np.array([error.T.ravel() / np.linalg.norm(error) for error in errors if np.linalg.norm(error) > EXACT])
    mirrors, pair = mirrored(network.inputs), np.eye(line.side(network.inputs)).ravel()
    if not len(kets):
        return []
    states = States(dims + network.dims_of(cut.wires), [kets])
    rho = line.run(range(after, line.end), [*mirrors, *cut.wires], states, [*mirrors, *network.outputs]).rho
    return ((rho @ pair @ pair).real / pair.sum()).tolist()


def _knill_laflamme(words: Array) -> Array:
    """For each pair of errors, how far V† E† F V is from a multiple of the identity, in the operator norm."""
    overlaps, side = dagger(words)[:, None] @ words, words.shape[-1]
    even = np.einsum("efii->ef", overlaps)[..., None, None] / side * np.eye(side)
    return np.linalg.norm(overlaps - even, 2, axis=(2, 3))
