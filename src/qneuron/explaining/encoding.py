"""What the inputs become where they meet noise, are sent, or pass a bottleneck: code words, or a state for each."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from qneuron.explaining.channels import isometry
from qneuron.explaining.codes import code
from qneuron.explaining.section import MOST_ROWS, WIDEST, Finding, Picture, Section, remark
from qneuron.explaining.stages import Cut, Source
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import EXACT, figure, is_pure, joined, mixture
from qneuron.quantum.linalg import Array

_MOST_CUTS = 4


def encodings(line: Timeline, sources: Sequence[Source]) -> Iterator[Finding]:
    """A finding for each of the first few cuts."""
    for cut in itertools.islice(itertools.chain(_passages(line, sources), _bottleneck(line)), _MOST_CUTS):
        inputs, samples = line.network.inputs, len(line.task.samples)
        if line.side(cut.wires) > WIDEST:
            yield remark(cut.time, "encoding", cut.title, f"{cut.sentence} They are too wide to describe.")
            continue
        legs = tuple(line.leg(wire, cut.time) for wire in cut.wires)
        if line.side([*inputs, *cut.wires]) <= 2 * WIDEST and (samples > line.side(inputs) or cut.title == "Code"):
            choi = line.choi(range(cut.time), inputs, cut.wires)
            if is_pure(choi[0]) and abs(np.trace(choi[0]) - line.side(inputs)) < EXACT:
                picture = Picture((*(line.leg(wire, 0) for wire in inputs), *legs), choi, len(inputs))
                yield Finding(cut.time, [picture], partial(code, line, cut, isometry(choi[0], line.side(inputs))))
                continue
        rho = line.at(cut.time, cut.wires).rho
        if samples <= MOST_ROWS and not line.task.data.is_haar:
            yield Finding(cut.time, [Picture(legs, rho)], partial(_states, line, cut))
            continue
        purity = line.task.samples.sample_weights @ np.einsum("sab,sba->s", rho, rho).real
        yield remark(cut.time, "encoding", cut.title, f"{cut.sentence} The mean purity there is {figure(purity)}.")


def _passages(line: Timeline, sources: Sequence[Source]) -> Iterator[Cut]:
    """Each run of noise or of sending that takes wires which gates have filled from the inputs."""
    for kind, group in itertools.groupby(range(line.end), lambda time: line.steps[time].kind):
        first, *others = group
        times = range(first, first + len(others) + 1)
        wires = line.ordered({wire for time in times for wire in line.steps[time].wires} & line.informed[first])
        last = (line.last(wire, first, ["gate", "noise", "measure"]) for wire in wires)
        if not any(time >= 0 and line.steps[time].kind == "gate" for time in last):
            continue
        if kind == "noise" and line.side(wires) > line.side(line.network.inputs):
            sentence = (
                f"Before the noise, the state of {', '.join(line.network.inputs)} is spread over {', '.join(wires)}."
            )
            yield Cut("Code", sentence, first, wires, times)
        elif kind == "send":
            yield _message(line, sources, times, wires)


def _message(line: Timeline, sources: Sequence[Source], times: range, wires: list[str]) -> Cut:
    """What is sent is shown together with what the receiver has of the same shared state."""
    to = {wire: line.holder(wire, times.stop) for wire in wires}
    halves = (wire for source in sources if not source.ready.keys().isdisjoint(wires) for wire in source.ready)
    waiting = [wire for wire in halves if wire not in wires and line.holder(wire, times.start) in to.values()]
    sentence = joined(f"{line.holder(wire, times.start)} sends {wire} to {party}" for wire, party in to.items())
    return Cut(
        "Message",
        f"{sentence}, who has {joined(waiting)}." if waiting else f"{sentence}.",
        times.start,
        wires + waiting,
    )


def _bottleneck(line: Timeline) -> Iterator[Cut]:
    """The first time at which all that is kept of the inputs fits in less than they and the outputs take."""
    narrowest = min(line.side(line.network.inputs), line.side(line.network.outputs))
    sides = [line.side(informed & needed) for informed, needed in zip(line.informed, line.needed, strict=True)]
    time = min(range(len(sides)), key=sides.__getitem__)
    wires = line.ordered(line.informed[time] & line.needed[time])
    if 1 < sides[time] < narrowest and time and not line.network.parties:
        yield Cut("Bottleneck", f"All that is kept of the inputs passes through {joined(wires)}.", time, wires)


def _states(line: Timeline, cut: Cut, stacks: list[Array]) -> Section:
    (rho,), dims = stacks, line.network.dims_of(cut.wires)
    rows = [(name, mixture(state, dims)) for name, state in zip(line.input_names, rho, strict=True)]
    overlaps = np.einsum("sab,tba->st", rho, rho).real[np.triu_indices(len(rho), 1)]
    apart = len(rho) > 1 and overlaps.max() < EXACT < np.einsum("saa->s", rho).real.min()
    sentences = [cut.sentence, *["These states are orthogonal, so they can be told apart for certain."] * bool(apart)]
    table = [("input", ", ".join(cut.wires)), *rows]
    return Section("encoding", cut.title, sentences, table, {"wires": cut.wires, "states": rho})
