"""The sections on each filter, and on which runs are accepted."""

import itertools
from collections.abc import Collection, Iterator
from functools import partial

import numpy as np

from qneuron.engine.channels import choi
from qneuron.errors import listed
from qneuron.explaining.effects import is_weak_filter, outcome
from qneuron.explaining.measurements import fits, subject
from qneuron.explaining.section import MOST_ROWS, WIDEST, LegOperators, PendingSection, Section, remark
from qneuron.explaining.stages import GateRun, gates_before
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import figure, joined
from qneuron.network.actions import MeasureAction
from qneuron.quantum.labels import basis_label, digits_label
from qneuron.quantum.linalg import Array
from qneuron.quantum.stabilizers import MOST_QUBITS

_MOST_RULES = 6


def filters(line: Timeline) -> Iterator[PendingSection]:
    """A section for each of the first few `filter` ops, from its effect Σ K†K."""
    for times in line.filters()[:MOST_ROWS]:
        op, first = line.op(line.steps[times[0]]), times[0]
        wires, bits, party = list(op.takes), list(_conditions(line, first)), line.holder(op.touched[0], first)
        if not fits(line, wires, [], bits):
            text = f"{subject(party)} filters {joined(wires)}, in a way that is too wide to describe."
            if not bits and line.dim(wires) <= 2**MOST_QUBITS:
                text = f"{subject(party)} filters {joined(wires)}. {_spectrum(line, times, wires)}"
            yield remark(first, "filter", "Filter", text)
            continue
        effects = LegOperators(tuple(line.leg(wire, first) for wire in wires), line.choi(times, wires, [], bits).conj())
        yield PendingSection(first, [effects], partial(_filter, line, times, party, wires, bits))


def postselection(line: Timeline, barred: Collection[int]) -> Iterator[PendingSection]:
    """One section for all post-selections together, if there are any."""
    times = [time for time, step in enumerate(line.steps) if step.kind == "postselect"]
    last = max((time for time, step in enumerate(line.steps) if step.kind in ("postselect", "filter")), default=None)
    if last is None:
        return
    gates = None
    if times and not any(step.kind == "filter" for step in line.steps) and not any(_conditions(line, t) for t in times):
        gates = gates_before(line, {time: line.steps[time].changes for time in times}, barred)
    operators = []
    if gates is not None and gates.legs and not gates.bits and line.dim(gates.wires) <= WIDEST:
        operators = [LegOperators(gates.legs, line.choi([*gates.times, *times], gates.wires, []).conj())]
    yield PendingSection(last + 1, operators, partial(_acceptance, line, times, gates))


def _filter(
    line: Timeline, times: list[int], party: str | None, wires: list[str], bits: list[str], stacks: list[Array]
) -> Section:
    (effects,), dims, precision = stacks, line.dims_of(wires), line.precision(times)
    kind = "a weak filter" if any(is_weak_filter(effect, precision) for effect in effects) else "a filter"
    sentences = [f"{subject(party)} applies {kind} to {joined(wires)}."]
    passes = [outcome(effect, wires, dims, precision) for effect in effects]
    table = []
    if bits:
        rows = ((basis_label(row, line.dims_of(bits)), text) for row, text in enumerate(passes))
        table = [(", ".join(bits), "accepts"), *rows]
    else:
        sentences.append(f"It accepts {passes[0]}.")
    return Section("filter", "Filter", sentences, table, {"party": party, "wires": wires, "effects": effects})


def _spectrum(line: Timeline, times: list[int], wires: list[str]) -> str:
    """What no basis changes about a filter whose states are too long to write."""
    precision = line.precision(times)
    values = np.linalg.eigvalsh(choi(line.graph.stretch(line.actions(times), wires, []))[0])
    values = values[values > precision.probability * values[-1]]
    if not len(values):
        return "It accepts no state."
    low, high = (figure(value, precision) for value in values[[0, -1]])
    probability = f"probability {high}" if low == high else f"probabilities from {low} to {high}"
    return f"It accepts the states in a subspace of dimension {len(values)}, with {probability}."


def _acceptance(line: Timeline, times: list[int], gates: GateRun | None, stacks: list[Array]) -> Section:
    by_op = [list(group) for _, group in itertools.groupby(times, lambda time: line.steps[time].op)]
    rules = [_rule(line, group) for group in by_op[:_MOST_RULES]]
    if len(by_op) > _MOST_RULES:
        rules.append(f"it passes {len(by_op) - _MOST_RULES:,} more tests")
    if any(step.kind == "filter" for step in line.steps):
        rules.append("it passes every filter")
    success, precision = line.success, line.precision(range(line.end))
    mean = float(line.task.samples.sample_weights @ success)
    sentence = f"A run is accepted if {joined(rules)}. The probability of that is {figure(mean, precision, 5)}"
    if np.ptp(success) > precision.probability + precision.amplitude * min(mean, 1 - mean):
        sentence += f", from {figure(success.min(), precision)} to {figure(success.max(), precision)} by input"
    sentences = [f"{sentence}."]
    facts: dict[str, object] = {"success": mean}
    if stacks and gates is not None:
        effect, wires, precision = stacks[0][0], gates.wires, line.precision(gates.times)
        passes = outcome(effect, wires, line.dims_of(wires), precision)
        sentences.append(f"On {', '.join(wires)}, before the last gates, that accepts {passes}.")
        if is_weak_filter(effect, precision):
            sentences.append("That is a weak filter, and not a projection.")
        facts |= {"wires": wires, "effect": effect}
    return Section("postselection", "Post-selection", sentences, facts=facts)


def _rule(line: Timeline, times: list[int]) -> str:
    """The rule of one op, each of whose actions accepts some outcomes of some wires."""
    actions = [action for action in line.actions(times) if isinstance(action, MeasureAction)]
    wires = [wire for action in actions for wire in action.wires]
    rows = itertools.product(*(np.asarray(action.accept).tolist() for action in actions))
    accepted = sorted(digits_label(np.concatenate(parts), line.dims_of(wires)) for parts in rows)
    outcomes = joined(accepted, "or") if len(accepted) <= 4 else f"one of {listed(accepted, 8)}"
    rule = f"{', '.join(wires)} {'reads' if len(wires) == 1 else 'read'} {outcomes}"
    if (when := actions[0].when) is None:
        return rule
    values = listed((digits_label(row, line.dims_of(when.wires)) for row in when.values), 8)
    return f"{rule} whenever {', '.join(when.wires)} is {values if len(when.values) == 1 else f'one of {values}'}"


def _conditions(line: Timeline, time: int) -> tuple[str, ...]:
    """The classical wires that decide whether a step acts."""
    action = line.steps[time].action
    return () if action is None or action.when is None else action.when.wires
