"""The sections on each measurement, and on the correction for each outcome."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from qneuron.explaining.bases import reading_order
from qneuron.explaining.channels import action
from qneuron.explaining.effects import axis, measurement, outcome
from qneuron.explaining.events import Correction, Event, corrections, events
from qneuron.explaining.section import MOST_ROWS, WIDEST, Finding, Picture, Section, remark
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import EXACT, figure, joined
from qneuron.quantum.labels import basis_label
from qneuron.quantum.linalg import Array

_NEVER = 1e-6
_CHOI_SIDE = 512


def measurements(line: Timeline, barred: Collection[int]) -> Iterator[Finding]:
    """A finding for each measurement. A correction that it alone steers is a column of its table."""
    found = events(line, barred)
    left = list(corrections(line, set(barred).union(*(event.stage.times for event in found))))
    keepers = [event for event in found if event.is_postselected(line)]
    for event in found:
        time, gates = min(event.times.values()), event.stage
        if keepers == [event] and not gates.bits and all(step.kind == "keep" for step in event.steps(line)):
            continue  # The section on post-selection says it all.
        if not _fits(line, gates.wires, event.times, gates.bit_wires) or line.side(event.times) > WIDEST:
            text = f"{_subject(event.party)} measures {joined(event.times)}, in a way that is too wide to describe."
            yield remark(time, "measurement", "Measurement", text)
            continue
        steered = [each for each in left if set(each.stage.bits) <= set(event.results) and not gates.bits]
        steered = [each for each in steered if _fits(line, each.stage.wires, each.outputs, list(event.times))]
        left = [each for each in left if each not in steered]
        read = {bit for each in (found, left) for other in each for bit in other.stage.bits}
        yield _measurement(line, event, steered, cited=not read.isdisjoint(event.results))
    for correction in left:
        yield _correction(line, correction)


def _measurement(line: Timeline, event: Event, steered: list[Correction], cited: bool) -> Finding:
    gates, wires = event.stage, list(event.times)
    side, values = line.side(gates.wires), line.side(wires)
    choi = line.choi(gates.times, gates.wires, wires, gates.bit_wires)
    effects = np.einsum("sikjk->skji", choi.reshape(-1, side, values, side, values))
    pictures = [Picture(gates.legs, stack, ordered=event.is_output(line)) for stack in effects]
    for correction in steered:
        bits = correction.stage.bit_wires
        digits = np.array(list(np.ndindex(*line.network.dims_of(wires))))[:, [wires.index(bit) for bit in bits]]
        picture = _picture(line, correction)
        rows = np.ravel_multi_index(tuple(digits.T), line.network.dims_of(bits))
        pictures.append(picture._replace(stack=picture.stack[rows] * (event.chances(line) > _NEVER)[:, None, None]))
    write = partial(_settings, line, event) if gates.bits else partial(_outcomes, line, event, steered, cited)
    return Finding(min(event.times.values()), pictures, write)


def _outcomes(line: Timeline, event: Event, steered: list[Correction], cited: bool, stacks: list[Array]) -> Section:
    """A measurement that is always the same. Unless they are `cited` or are outputs, its outcomes go unnamed."""
    effects, wires = stacks[0], event.stage.wires
    dims, chances = line.network.dims_of(wires), event.chances(line)
    labels = [basis_label(row, line.network.dims_of(list(event.times))) for row in range(len(effects))]
    named = cited or event.is_output(line) or event.is_postselected(line)
    columns = [(", ".join(event.times), *labels)] * named
    columns.append((f"state of {', '.join(wires)}", *(outcome(effect, wires, dims) for effect in effects)))
    columns.append(("chance", *map(figure, chances)))
    for correction, stack in zip(steered, stacks[1:], strict=True):
        columns.append((f"then {_heading(correction)}", *_actions(line, correction, stack)))
    facts: dict[str, Any] = {"party": event.party, "wires": wires, "outcomes": labels, "effects": effects}
    facts |= {"chances": chances, "corrections": list(map(_facts, steered, stacks[1:]))}
    if steered and line.targets is not None:
        fidelities = [
            event.fidelity(line, label) if p > _NEVER else None for label, p in zip(labels, chances, strict=True)
        ]
        columns.append(("fidelity", *("" if fidelity is None else figure(fidelity) for fidelity in fidelities)))
        facts |= {"fidelities": fidelities}
    head, *rows = zip(*columns, strict=True)
    order = range(len(rows)) if named else reading_order(effects, first=chances)
    table = [head, *(rows[row] for row in order if chances[row] > _NEVER or np.abs(effects[row]).max() > EXACT)]
    what, said = measurement(effects, wires, dims)
    needless = not steered and said and (event.is_postselected(line) or not named)
    sentence = f"{_subject(event.party)} measures {what}{_fate(line, event)}."
    return Section("measurement", "Measurement", [sentence], () if needless else table, facts)


def _settings(line: Timeline, event: Event, stacks: list[Array]) -> Section:
    """A measurement that depends on some bits."""
    wires, bits = event.stage.wires, event.stage.bit_wires
    dims, values = line.network.dims_of(wires), line.network.dims_of(list(event.times))
    rows = []
    for setting, effects in enumerate(stacks):
        what, said = measurement(effects, wires, dims)
        label, told = basis_label(setting, line.network.dims_of(bits)), enumerate(effects)
        more = "; ".join(f"{basis_label(row, values)} for {outcome(effect, wires, dims)}" for row, effect in told)
        rows.append((label, what if said or len(effects) > 4 else f"{what}: {more}"))
    sentences = [f"{_subject(event.party)} chooses a measurement by {joined(bits)}{_fate(line, event)}."]
    two_bases = len(stacks) == 2 and dims == values == (2,)
    if two_bases and all(abs(np.linalg.norm(axis(effects)) - 1) < EXACT for effects in stacks):
        angle = math.degrees(math.acos(np.clip(axis(stacks[0]) @ axis(stacks[1]), -1, 1)))
        sentences.append(f"The two axes are {figure(angle, 1)}° apart.")
    facts = {"party": event.party, "wires": wires, "bits": bits, "effects": np.array(stacks)}
    return Section("measurement", "Measurement", sentences, [(", ".join(bits), "measures"), *rows], facts)


def _correction(line: Timeline, correction: Correction) -> Finding:
    bits = correction.stage.bit_wires
    sentence = f"{_subject(correction.party)} acts on {joined(correction.outputs)} according to {joined(bits)}"
    if not _fits(line, correction.stage.wires, correction.outputs, bits):
        return remark(line.end, "correction", "Correction", f"{sentence}, in a way that is too wide to describe.")

    def write(stacks: list[Array]) -> Section:
        actions = _actions(line, correction, stacks[0])
        rows = [(basis_label(row, line.network.dims_of(bits)), text) for row, text in enumerate(actions)]
        table = [(", ".join(bits), _heading(correction)), *rows]
        facts = {"bits": bits} | _facts(correction, stacks[0])
        return Section("correction", "Correction", [f"{sentence}."], table, facts)

    return Finding(line.end, [_picture(line, correction)._replace(ordered=True)], write)


def _picture(line: Timeline, correction: Correction) -> Picture:
    gates = correction.stage
    choi = line.choi(gates.times, gates.wires, correction.outputs, gates.bit_wires)
    legs = (*gates.legs, *(line.leg(wire, line.end) for wire in correction.outputs))
    return Picture(legs, choi, len(gates.legs), ordered=False)


def _actions(line: Timeline, correction: Correction, stack: Array) -> list[str]:
    inputs, outputs = line.network.dims_of(correction.stage.wires), line.network.dims_of(correction.outputs)
    return [action(choi, inputs, outputs) if np.trace(choi).real > EXACT else "" for choi in stack]


def _heading(correction: Correction) -> str:
    inputs, outputs = ", ".join(correction.stage.wires), ", ".join(correction.outputs)
    where = f"on {outputs}" if inputs in ("", outputs) else f"from {inputs} to {outputs}"
    return f"{correction.party or 'the network'}, {where}"


def _facts(correction: Correction, stack: Array) -> dict[str, Any]:
    return {"party": correction.party, "inputs": correction.stage.wires, "outputs": correction.outputs, "choi": stack}


def _fate(line: Timeline, event: Event) -> str:
    """What becomes of the result."""
    if to := event.receivers(line):
        what = "the result" if len(to) == len(event.times) else f"the result on {joined(to)}"
        return f", and sends {what} to {joined(dict.fromkeys(to.values()))}"
    return ", and gives the result as output" * event.is_output(line)


def _fits(line: Timeline, inputs: Sequence[str], outputs: Collection[str], bits: Sequence[str]) -> bool:
    return line.side(inputs) <= WIDEST and line.side([*inputs, *outputs]) <= _CHOI_SIDE and line.side(bits) <= MOST_ROWS


def _subject(party: str | None) -> str:
    return party or "The network"
