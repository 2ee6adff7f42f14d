"""The sections on each measurement, and on the correction for each outcome."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from qneuron.explaining.channels import action
from qneuron.explaining.effects import axis, is_weak_filter, measurement, outcome, unsharpness
from qneuron.explaining.events import MOST_MEASURED, Correction, Measured, corrections, events, measured_wires
from qneuron.explaining.gauge import reading_order
from qneuron.explaining.section import MOST_ROWS, WIDEST, LegOperators, PendingSection, Section, remark
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import Precision, degrees, figure, joined
from qneuron.quantum.labels import basis_label
from qneuron.quantum.linalg import Array

_WIDEST_CHOI = 512
_KIND, _TITLE = "measurement", "Measurement"


def measurements(line: Timeline, barred: Collection[int]) -> Iterator[PendingSection]:
    """A section for each measurement. A correction that it alone steers is a column of its table."""
    found = events(line, barred)
    left = list(corrections(line, set(barred).union(*(event.gates.times for event in found))))
    postselected = [event for event in found if event.is_postselected(line)]
    for event in found:
        time, gates = min(event.times.values()), event.gates
        if postselected == [event] and not gates.bits and all(step.kind == "postselect" for step in event.steps(line)):
            continue  # The section on post-selection says it all.
        if not fits(line, gates.wires, event.times, gates.bit_wires) or line.dim(event.times) > WIDEST:
            text = f"{subject(event.party)} measures {joined(event.times)}, in a way that is too wide to describe."
            yield remark(time, _KIND, _TITLE, text)
            continue
        steered = [each for each in left if set(each.gates.bits) <= set(event.results) and not gates.bits]
        steered = [each for each in steered if fits(line, each.gates.wires, each.outputs, list(event.times))]
        left = [each for each in left if each not in steered]
        read = {bit for each in (found, left) for other in each for bit in other.gates.bits}
        yield _measurement(line, event, steered, cited=not read.isdisjoint(event.results))
    if (count := len(measured_wires(line))) > MOST_MEASURED:
        yield remark(line.end, _KIND, _TITLE, f"Only the first {MOST_MEASURED} of {count:,} measured wires are shown.")
    for correction in left:
        yield _correction(line, correction)


def fits(line: Timeline, inputs: Sequence[str], outputs: Collection[str], bits: Sequence[str]) -> bool:
    """Whether a map, with a case for each value of some bits, is small enough to write out."""
    return line.dim(inputs) <= WIDEST and line.dim([*inputs, *outputs]) <= _WIDEST_CHOI and line.dim(bits) <= MOST_ROWS


def subject(party: str | None) -> str:
    """Who acts, at the start of a sentence."""
    return party or "The network"


def _measurement(line: Timeline, event: Measured, steered: list[Correction], cited: bool) -> PendingSection:
    gates, wires, time = event.gates, list(event.times), min(event.times.values())
    dim, values = line.dim(gates.wires), line.dim(wires)
    choi = line.choi(gates.times, gates.wires, wires, gates.bit_wires)
    effects = np.einsum("sikjk->skji", choi.reshape(-1, dim, values, dim, values))
    operators = [LegOperators(gates.legs, stack, ordered=event.is_output(line)) for stack in effects]
    if gates.bits:
        return PendingSection(time, operators, partial(_settings, line, event))
    probabilities = event.probabilities(line)
    occurs = probabilities > _precision_of(line, event, probabilities).probability
    for correction in steered:
        bits = correction.gates.bit_wires
        digits = np.array(list(np.ndindex(*line.dims_of(wires))))[:, [wires.index(bit) for bit in bits]]
        each, rows = _operators(line, correction), np.ravel_multi_index(tuple(digits.T), line.dims_of(bits))
        operators.append(each._replace(stack=each.stack[rows] * occurs[:, None, None]))
    return PendingSection(time, operators, partial(_outcomes, line, event, probabilities, steered, cited))


def _precision_of(line: Timeline, event: Measured, probabilities: Array) -> Precision:
    """That of the probabilities of its outcomes."""
    return line.precision(range(max(event.times.values()))).beside(1 - probabilities.max())


def _outcomes(
    line: Timeline, event: Measured, probabilities: Array, steered: list[Correction], cited: bool, stacks: list[Array]
) -> Section:
    """A measurement that is always the same. Unless they are `cited` or are outputs, its outcomes go unnamed."""
    effects, wires = stacks[0], event.gates.wires
    dims, precision = line.dims_of(wires), line.precision(event.gates.times)
    odds = _precision_of(line, event, probabilities)
    occurs, postselected = probabilities > odds.probability, event.is_postselected(line)
    labels = [basis_label(row, line.dims_of(event.times)) for row in range(len(effects))]
    named = cited or event.is_output(line) or postselected
    columns = [(", ".join(event.times), *labels)] if named else []
    columns.append((f"state of {', '.join(wires)}", *(outcome(effect, wires, dims, precision) for effect in effects)))
    columns.append(("probability", *(figure(probability, odds) for probability in probabilities)))
    for correction, stack in zip(steered, stacks[1:], strict=True):
        columns.append((f"then {_heading(correction)}", *_actions(line, correction, stack)))
    facts: dict[str, Any] = {"party": event.party, "wires": wires, "outcomes": labels, "effects": effects}
    facts |= {"chances": probabilities, "corrections": list(map(_facts, steered, stacks[1:]))}
    if steered and line.targets is not None:
        fidelities = [event.fidelity(line, row) if occurs[row] else None for row in range(len(effects))]
        whole = line.precision(range(line.end))
        columns.append(("fidelity", *("" if each is None else figure(each, whole) for each in fidelities)))
        facts |= {"fidelities": fidelities}
    head, *rows = zip(*columns, strict=True)
    order = range(len(rows)) if named else reading_order(effects, first=probabilities)
    table = [head, *(rows[row] for row in order if occurs[row] or np.abs(effects[row]).max() > precision.probability)]
    what, said = measurement(effects, wires, dims, precision)
    sentence = f"{subject(event.party)} measures {what}{_fate(line, event)}."
    if postselected and event.leaves_a_state(line) and any(is_weak_filter(effect, precision) for effect in effects):
        sentence = f"{subject(event.party)} applies a weak filter to {joined(wires)}{_fate(line, event)}."
    needless = not steered and said and (postselected or not named)
    return Section(_KIND, _TITLE, [sentence], () if needless else table, facts)


def _settings(line: Timeline, event: Measured, stacks: list[Array]) -> Section:
    """A measurement that depends on some bits."""
    wires, bits, precision = event.gates.wires, event.gates.bit_wires, line.precision(event.gates.times)
    dims, values = line.dims_of(wires), line.dims_of(event.times)
    rows = []
    for setting, effects in enumerate(stacks):
        what, said = measurement(effects, wires, dims, precision)
        if not said and len(effects) <= 4:
            states = (outcome(effect, wires, dims, precision) for effect in effects)
            what += ": " + "; ".join(f"{basis_label(row, values)} for {text}" for row, text in enumerate(states))
        rows.append((basis_label(setting, line.dims_of(bits)), what))
    sentences = [f"{subject(event.party)} chooses a measurement by {joined(bits)}{_fate(line, event)}."]
    if len(stacks) == 2 and dims == values == (2,) and max(map(unsharpness, stacks)) <= precision.probability:
        first, second = map(axis, stacks)
        if min(np.linalg.norm(first), np.linalg.norm(second)) > 0.5:
            angle = math.atan2(np.linalg.norm(np.cross(first, second)), first @ second)
            apart = f"{degrees(angle, precision)} apart" if angle > precision.amplitude else "the same"
            sentences.append(f"The two axes are {apart}.")
    facts = {"party": event.party, "wires": wires, "bits": bits, "effects": np.array(stacks)}
    return Section(_KIND, _TITLE, sentences, [(", ".join(bits), "measures"), *rows], facts)


def _correction(line: Timeline, correction: Correction) -> PendingSection:
    bits = correction.gates.bit_wires
    sentence = f"{subject(correction.party)} acts on {joined(correction.outputs)} according to {joined(bits)}"
    if not fits(line, correction.gates.wires, correction.outputs, bits):
        return remark(line.end, "correction", "Correction", f"{sentence}, in a way that is too wide to describe.")

    def write(stacks: list[Array]) -> Section:
        actions = _actions(line, correction, stacks[0])
        rows = [(basis_label(row, line.dims_of(bits)), text) for row, text in enumerate(actions)]
        table = [(", ".join(bits), _heading(correction)), *rows]
        facts = {"bits": bits} | _facts(correction, stacks[0])
        return Section("correction", "Correction", [f"{sentence}."], table, facts)

    return PendingSection(line.end, [_operators(line, correction)._replace(ordered=True)], write)


def _operators(line: Timeline, correction: Correction) -> LegOperators:
    gates = correction.gates
    choi = line.choi(gates.times, gates.wires, correction.outputs, gates.bit_wires)
    legs = (*gates.legs, *(line.leg(wire, line.end) for wire in correction.outputs))
    return LegOperators(legs, choi, len(gates.legs), ordered=False)


def _actions(line: Timeline, correction: Correction, stack: Array) -> list[str]:
    inputs, outputs = line.dims_of(correction.gates.wires), line.dims_of(correction.outputs)
    precision = line.precision(correction.gates.times)
    return [action(choi, inputs, outputs, precision) if choi.any() else "" for choi in stack]


def _heading(correction: Correction) -> str:
    inputs, outputs = ", ".join(correction.gates.wires), ", ".join(correction.outputs)
    where = f"on {outputs}" if inputs in ("", outputs) else f"from {inputs} to {outputs}"
    return f"{correction.party or 'the network'}, {where}"


def _facts(correction: Correction, stack: Array) -> dict[str, Any]:
    return {"party": correction.party, "inputs": correction.gates.wires, "outputs": correction.outputs, "choi": stack}


def _fate(line: Timeline, event: Measured) -> str:
    """What becomes of the result."""
    if to := event.receivers(line):
        what = "the result" if len(to) == len(event.times) else f"the result on {joined(to)}"
        return f", and sends {what} to {joined(dict.fromkeys(to.values()))}"
    return ", and gives the result as output" if event.is_output(line) else ""
