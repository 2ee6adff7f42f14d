"""What the inputs become where they meet noise, are sent, or pass a bottleneck: code words, or a state for each."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qneuron.engine.channels import output_states, unused_name
from qneuron.explaining.channels import isometry
from qneuron.explaining.effects import parities
from qneuron.explaining.section import MOST_ROWS, WIDEST, LegOperators, PendingSection, Section, remark
from qneuron.explaining.stabilizers import is_narrow_enough, of_code
from qneuron.explaining.stages import SharedState
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import EXACT, NEARLY, figure, joined, ket, mixture
from qneuron.network.actions import ChannelAction
from qneuron.network.noise import Noise
from qneuron.quantum.labels import basis_label
from qneuron.quantum.linalg import Array, dagger, projectors
from qneuron.quantum.states import States

_MOST_PASSAGES = 4
_NEARLY_ISOMETRIC = 1e-3
_WIDEST_CODE = 2048  # The dimension of the inputs times that of the wires.


class Passage(NamedTuple):
    """Some wires that the inputs pass through at a time, with words for them and the steps of any noise there."""

    title: str
    sentence: str
    time: int
    wires: list[str]
    noise: range = range(0)


def encodings(line: Timeline, shared: Sequence[SharedState]) -> Iterator[PendingSection]:
    """A section for each of the first few passages."""
    inputs, samples = line.network.inputs, len(line.task.samples)
    for passage in itertools.islice(itertools.chain(_passages(line, shared), _bottleneck(line)), _MOST_PASSAGES):
        title, sentence, time, wires, noise = passage
        legs = tuple(line.leg(wire, time) for wire in wires)
        is_narrow, has_stabilizers = line.dim(wires) <= WIDEST, bool(noise) and is_narrow_enough(line, wires)
        widest = _WIDEST_CODE if has_stabilizers else 2 * WIDEST
        if line.dim([*inputs, *wires]) <= widest and (samples > line.dim(inputs) or noise):
            (choi,) = line.choi(range(time), inputs, wires)
            encoder, lost = _encoder(choi, line.dim(inputs))
            if lost < _NEARLY_ISOMETRIC:
                ends = (*(line.leg(wire, 0) for wire in inputs), *legs)
                shown = [LegOperators(ends, choi[None], len(inputs))] if len(choi) <= 2 * WIDEST else []
                yield PendingSection(time, shown, partial(_code, line, passage, encoder, lost))
                if has_stabilizers:
                    errors = [words for _, words in _errors(line, passage, encoder)]
                    yield of_code(line, time, legs, encoder, errors, partial(_recovery, line, passage))
                continue
        if not is_narrow:
            yield remark(time, "encoding", title, f"{sentence} They are too wide to describe.")
            continue
        rho = line.at(time, wires).rho
        if samples <= MOST_ROWS and not line.task.data.is_haar:
            yield PendingSection(time, [LegOperators(legs, rho)], partial(_states, line, passage))
            continue
        purity = line.task.samples.sample_weights @ np.einsum("sab,sba->s", rho, rho).real
        mean = figure(purity, line.precision(range(time)))
        yield remark(time, "encoding", title, f"{sentence} The mean purity there is {mean}.")


def has_code(line: Timeline) -> bool:
    """Whether the inputs are spread over more wires before they meet some noise."""
    return any(passage.noise for passage in _passages(line, []))


def _passages(line: Timeline, shared: Sequence[SharedState]) -> Iterator[Passage]:
    """Each run of noise or of sending that takes wires which gates have filled from the inputs."""
    for kind, group in itertools.groupby(range(line.end), lambda time: line.steps[time].kind):
        if kind not in ("noise", "send"):
            continue
        first, *others = group
        times = range(first, first + len(others) + 1)
        taken = {wire for time in times for wire in line.steps[time].changes or line.steps[time].wires}
        wires = line.ordered(wire for wire in taken if line.carries_input(wire, first))
        if kind == "send":
            wires = [
                wire for wire in wires if not line.is_classical(wire, first) or not _was_measured(line, wire, first)
            ]
        last = (line.last(wire, first, ["gate", "noise", "measure"]) for wire in wires)
        if not any(time >= 0 and line.steps[time].kind == "gate" for time in last):
            continue
        if kind == "send":
            yield _message(line, shared, times, wires)
            continue
        # A wire that the inputs never reach may still be entangled with those that they do.
        wires = line.ordered(wire for wire in taken if not line.is_fresh(wire, first))
        if line.dim(wires) > line.dim(line.network.inputs):
            inputs = ", ".join(line.network.inputs)
            sentence = f"Before the noise, the state of {inputs} is spread over {', '.join(wires)}."
            yield Passage("Code", sentence, first, wires, times)


def _was_measured(line: Timeline, wire: str, time: int) -> bool:
    return line.last(wire, time, ["measure"]) >= 0


def _message(line: Timeline, shared: Sequence[SharedState], times: range, wires: list[str]) -> Passage:
    """What is sent is shown together with what the receiver has of the same shared state."""
    to = {wire: line.holder(wire, times.stop) for wire in wires}
    halves = (wire for state in shared if not state.ready.keys().isdisjoint(wires) for wire in state.ready)
    waiting = [wire for wire in halves if wire not in wires and line.holder(wire, times.start) in to.values()]
    sentence = joined(f"{line.holder(wire, times.start)} sends {wire} to {party}" for wire, party in to.items())
    sentence += f", who has {joined(waiting)}." if waiting else "."
    return Passage("Message", sentence, times.start, wires + waiting)


def _bottleneck(line: Timeline) -> Iterator[Passage]:
    """The first time at which all that is left of the inputs fits in less than they and the outputs take."""
    if line.network.parties:
        return
    widths = [line.graph.input_widths[line.graph_time(time)] for time in range(line.end + 1)]
    time = min(range(len(widths)), key=widths.__getitem__)
    if time and 1 < widths[time] < min(line.dim(line.network.inputs), line.dim(line.network.outputs)):
        wires = line.ordered(w for w in line.graph.crossing(line.graph_time(time)) if line.carries_input(w, time))
        yield Passage("Bottleneck", f"All that is left of the inputs passes through {joined(wires)}.", time, wires)


def _states(line: Timeline, passage: Passage, stacks: list[Array]) -> Section:
    (rho,), dims, precision = stacks, line.dims_of(passage.wires), line.precision(range(passage.time))
    rows = [(name, mixture(state, dims, precision)) for name, state in zip(line.input_names, rho, strict=True)]
    overlaps = np.einsum("sab,tba->st", rho, rho).real[np.triu_indices(len(rho), 1)]
    sentences = [passage.sentence]
    if len(rho) > 1 and overlaps.max() <= precision.probability and np.einsum("saa->s", rho).real.min() > 0.5:
        sentences.append("These states are orthogonal, so they can be told apart for certain.")
    table = [("input", ", ".join(passage.wires)), *rows]
    return Section("encoding", passage.title, sentences, table, {"wires": passage.wires, "states": rho})


def _encoder(choi: Array, dim: int) -> tuple[Array, float]:
    """The leading Kraus operator of a map that is nearly an isometry, and the weight that it leaves out."""
    vector = choi[:, choi.diagonal().real.argmax()]
    for _ in range(5):  # Each power of the Choi matrix shrinks all else by that weight.
        vector = choi @ vector / max(np.linalg.norm(vector), EXACT.probability)
    weight = np.linalg.norm(vector) / dim
    return vector.reshape(dim, -1).T / max(weight * dim**0.5, EXACT.probability), float(1 - weight)


def _code(line: Timeline, passage: Passage, encoder: Array, lost: float, stacks: list[Array]) -> Section:
    """`encoder` is in the task's bases. Unless it is too wide, the stack has its Choi matrix in the fixed gauge."""
    inputs, dims, precision = line.network.inputs, line.dims_of(passage.wires), line.precision(range(passage.time))
    words = isometry(stacks[0][0], line.dim(inputs)).T if stacks else encoder.T
    sentences, facts = [passage.sentence], {"wires": passage.wires, "code_words": words}
    if lost > precision.probability:
        sentences.append(f"The encoding is not quite an isometry: its code words leave out {lost:.2g} of it.")
    table = []
    if stacks:
        labels = [f"|{basis_label(row, line.dims_of(inputs))}⟩" for row in range(len(words))]
        kets = (ket(word, dims, precision, keep_phase=True) for word in words)
        table = [(", ".join(inputs), "code word"), *zip(labels, kets, strict=True)]
        code = projectors(words).sum(0)[None]
        if len(words[0]) > len(words) and (checks := parities(code, passage.wires, dims, precision, signed=True)):
            sentences.append(f"The code is the states with {joined(checks)}.")
    more, figures = _protection(line, passage, encoder)
    return Section("encoding", passage.title, sentences + more, table, facts | figures)


def _protection(line: Timeline, passage: Passage, encoder: Array) -> tuple[list[str], dict[str, Any]]:
    """How well a code, and then the rest of the network, deal with one error."""
    if not (found := list(_errors(line, passage, encoder))):
        return [], {}
    strengths, errors = zip(*found, strict=True)
    misses = _knill_laflamme(np.array([encoder, *errors]))
    miss = float(misses.max())
    facts: dict[str, Any] = {"knill_laflamme": miss}
    # A code for weak noise may give up the conditions by as little as the noise's own strength.
    tolerance = max(min(line.precision(range(passage.time)).amplitude, min(strengths)) / 2, EXACT.amplitude)
    start = "For single errors of this noise, the code"
    if miss <= tolerance:
        sentences = [f"{start} meets the Knill-Laflamme conditions, so any one can be undone."]
    else:
        how = "nearly meets" if miss < NEARLY else "does not meet"
        sentences = [f"{start} {how} the Knill-Laflamme conditions: they are off by {miss:.3g}."]
        if misses[0].max() <= tolerance:
            sentences.append("It does detect any one of them.")
    if fidelities := _recovery(line, passage, errors):
        precision = line.precision(time for time in range(line.end) if time not in passage.noise)
        facts["recovery"], low, high = (
            fidelities,
            figure(min(fidelities), precision),
            figure(max(fidelities), precision),
        )
        reach = low if low == high else f"between {low} and {high}"
        sentences.append(f"After one error, the network restores the input with entanglement fidelity {reach}.")
    return sentences, facts


def _errors(line: Timeline, passage: Passage, encoder: Array) -> Iterator[tuple[float, Array]]:
    """For each Kraus operator K, but for a named channel's first, ‖K‖² and the code words after K/‖K‖."""
    dims = line.dims_of(passage.wires)
    for step in (line.steps[time] for time in passage.noise):
        action, op = step.action, line.op(step)
        if isinstance(action, ChannelAction) and set(action.wires) <= set(passage.wires):
            axes = [passage.wires.index(wire) for wire in action.wires]
            words = np.moveaxis(encoder.reshape(*dims, -1), axes, range(len(axes)))
            is_named = isinstance(op, Noise) and op.channel is not None
            for kraus in action.kraus[1:] if is_named else action.kraus:
                if (size := float(np.linalg.norm(kraus, 2))) > EXACT.amplitude:
                    hit = (kraus / size @ words.reshape(len(kraus), -1)).reshape(words.shape)
                    yield size**2, np.moveaxis(hit, range(len(axes)), axes).reshape(encoder.shape)


def _recovery(line: Timeline, passage: Passage, errors: Sequence[Array]) -> list[float]:
    """The entanglement fidelity after each error, if the task is to give the inputs back and only the code has them."""
    network, after = line.network, passage.noise.stop
    dim, others = line.dim(network.inputs), set(line.graph.crossing(line.graph_time(after))) - set(passage.wires)
    returns_inputs = line.task.data.targets is None and line.dims_of(network.inputs) == line.dims_of(network.outputs)
    kets = np.array([error.T.ravel() / size for error in errors if (size := np.linalg.norm(error)) > 1e-3])
    if others or network.postselects or not returns_inputs or not len(kets):
        return []
    reference = unused_name("reference", line.graph)
    ends = [reference, *passage.wires], [reference, *network.outputs]
    stretch = line.graph.stretch(line.actions(range(after, line.end)), *ends, {reference: dim})
    rho, pair = output_states(stretch, States(stretch.dims_of(ends[0]), [kets])), np.eye(dim).ravel()
    return ((rho @ pair @ pair).real / dim).tolist()


def _knill_laflamme(words: Array) -> Array:
    """For each pair of errors, how far V† E† F V is from a multiple of the identity, in the operator norm."""
    overlaps, dim = dagger(words)[:, None] @ words, words.shape[-1]
    even = np.einsum("efii->ef", overlaps)[..., None, None] / dim * np.eye(dim)
    return np.linalg.norm(overlaps - even, 2, axis=(2, 3))
