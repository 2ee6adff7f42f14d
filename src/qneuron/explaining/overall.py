"""What the whole network does, in the task's own bases, and what it uses."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from qneuron.bounds.stakes import Stakes
from qneuron.errors import counted
from qneuron.explaining.channels import action
from qneuron.explaining.entanglement import between
from qneuron.explaining.logic import functions, statement
from qneuron.explaining.section import MOST_ROWS, WIDEST, Section
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import EXACT, TRAINED, Precision, figure, joined, mixture, plural
from qneuron.quantum.labels import basis_label
from qneuron.quantum.linalg import Array
from qneuron.quantum.measures import marginal
from qneuron.tasks.resources import resources
from qneuron.tasks.scores import Scores
from qneuron.tasks.task import Task

_MOST_PROBABILITIES = 1 << 24
_SHOWN = 4


class _Description(NamedTuple):
    sentences: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()
    facts: dict[str, Any] | None = None


def overall(line: Timeline, task: Task, scores: Scores | None, notes: Sequence[str]) -> Section:
    """The scores on `task`, and the whole map in the first form that fits: bits, one state, a channel, or a table."""
    network, (precision, solved) = line.network, _precision(line, task, scores)
    if line.reads_bits:
        found = _bits(line, precision)
    elif not network.inputs:
        found = _state(line, precision)
    elif not network.postselects and (not line.has_data or len(line.task.samples) > line.dim(network.inputs)):
        found = _channel(line, precision)
    elif network.postselects and (line.task.data.is_haar or len(line.task.samples) > MOST_ROWS):
        found = _accepted_channel(line, precision)
    else:
        found = _by_input(line, precision)
    sentences, facts = [*notes, *found.sentences], found.facts or {}
    if not found.sentences and not found.table:
        sentences.append("The outputs are too wide, or the inputs too many, to describe.")
    if task.data.cases is not None:
        sentences.insert(len(notes), "In case 0:")
    if scores is not None:
        sentences[:0] = _scores(task, scores, precision, solved)
        success = scores.success if network.postselects else None
        facts |= {"cost": scores.cost, "fidelity": scores.fidelity, "success": success}
    return Section("overall", "Overall", sentences, found.table, facts)


def cases(task: Task, scores: Scores | None) -> Iterator[Section]:
    """For a task with cases, which one the other sections describe, and the cost in each."""
    if task.data.cases is None or (given := task.samples.case_data) is None:
        return
    varied = joined([*given.slots, *given.values])
    exact = ", which give the exact average over all unitaries" if task.data.has_haar_slots else ""
    sentences = [
        f"The task runs one protocol for {counted(len(given), 'case')} of {varied}{exact}.",
        "The scores are over all cases. All else describes case 0.",
    ]
    table, facts = [], {}
    if scores is not None and not task.data.has_haar_slots and not (task.data.is_haar and task.reduction.worst):
        weights = (task.samples.sample_weights * (scores.successes if task.reduction.pooled else 1)).reshape(
            len(given), -1
        )
        costs = np.where(weights > 0, scores.costs.reshape(weights.shape), 0)
        facts["costs"] = means = (weights * costs).sum(1) / np.maximum(weights.sum(1), np.finfo(float).tiny)
        rounding = Stakes(task).rounding
        table = [("case", *given.values, "mean cost")]
        for case in np.flatnonzero(weights.any(1))[:MOST_ROWS]:
            values = (f"{each[case]:.6g}" for each in given.values.values())
            table.append((str(case), *values, _cost_text(means[case], rounding)))
    yield Section("cases", "Cases", sentences, table, facts)


def used(task: Task) -> Section:
    """The resources. Ops and weights are left to `facts`, since they count the model and not the protocol."""
    counts = resources(task.network)
    nouns = {
        "wires": "qubit" if set(task.network.wires.values()) == {2} else "wire",
        "shared_states": "given shared state",
        "measurements": "measurement",
        "joint_postselections": "joint post-selection",
    }
    parts = [counted(count, noun) for key, noun in nouns.items() if (count := getattr(counts, key))]
    sent = {"qubit": counts.qubits_sent, "bit": counts.bits_sent}
    messages = [plural(figure(count), noun) for noun, count in sent.items() if count]
    sentence = f"It uses {joined(parts)}" + (f", and sends {joined(messages)}." if messages else ".")
    return Section("resources", "Resources", [sentence], facts=msgspec.structs.asdict(counts))


def _precision(line: Timeline, task: Task, scores: Scores | None) -> tuple[Precision, bool]:
    """The precision for the whole map, and whether the cost is at its least value but for the residue of training.

    Only then is a shortfall known to be that residue, and the infidelity says how large it is.
    """
    precision = line.precision(range(line.end))
    if precision == EXACT:
        return EXACT, False
    if scores is None or line.is_imperfect or not Stakes(task).is_least(scores.cost):
        return Precision(precision.amplitude, EXACT.probability), False
    if scores.fidelity is None:
        return precision, True
    amplitude = min(10 * math.sqrt(1 - scores.fidelity + EXACT.probability), TRAINED.amplitude)
    return Precision(amplitude, amplitude**2), True


def _scores(task: Task, scores: Scores, precision: Precision, solved: bool) -> list[str]:
    rounding = Stakes(task).rounding
    cost = task.lower_bound if solved else scores.cost
    shown = {"worst cost" if task.reduction.worst else "cost": _cost_text(cost, rounding)}
    if scores.fidelity is not None:
        shown["fidelity"] = figure(scores.fidelity, precision, 6)
    if task.network.postselects:
        shown["success"] = figure(scores.success, precision, 6)
    sentences = [f"On its task: {', '.join(f'{key} {text}' for key, text in shown.items())}."]
    if (formula := task.require_cost().maximized) is not None:
        sentences.append(f"The maximised value, {formula}, is {_cost_text(-cost, rounding)}.")
    if scores.constraints:
        verdicts = (f"{'meets' if each.holds else 'does not meet'} {each.text}" for each in scores.constraints)
        sentences.append(f"It {joined(verdicts)}.")
    return sentences


def _cost_text(cost: float, rounding: float) -> str:
    return "0" if abs(cost) <= rounding else f"{cost:.6g}" if cost > 0 else f"−{-cost:.6g}"


def _bits(line: Timeline, precision: Precision) -> _Description:
    outputs, samples = line.network.outputs, len(line.task.samples)
    found = {wire: pair for wire, pair in functions(line, outputs[:MOST_ROWS], line.end).items() if pair[0] is not None}
    sentences = [statement(wire, *pair, precision) for wire, pair in found.items()]
    facts: dict[str, Any] = {"formulas": {wire: text for wire, (text, _) in found.items()}}
    if line.dim(outputs) * samples > _MOST_PROBABILITIES:
        return _Description(sentences, facts=facts)
    probabilities, dims = line.at(line.end, outputs).probabilities, line.dims_of(outputs)
    if samples > MOST_ROWS:
        mean = figure(line.task.samples.sample_weights @ probabilities.max(1), precision)
        sentences.append(f"Over the {samples:,} inputs, the likeliest output has a mean probability of {mean}.")
        return _Description(sentences, facts=facts)
    rows = [(name, _likely(row, dims, precision)) for name, row in zip(line.input_names, probabilities, strict=True)]
    table = [(", ".join(line.network.inputs), ", ".join(outputs)), *rows]
    return _Description(sentences, table, facts | {"probabilities": probabilities})


def _likely(probabilities: Array, dims: Sequence[int], precision: Precision) -> str:
    precision = precision.beside(1 - probabilities.max())
    possible = np.flatnonzero(probabilities > precision.probability)
    order = possible[np.argsort(-np.log10(probabilities[possible]).round(3), kind="stable")]
    if len(order) == 1:
        return basis_label(order[0], dims)
    texts = [f"{basis_label(index, dims)} ({figure(probabilities[index], precision)})" for index in order[:_SHOWN]]
    return ", ".join([*texts, "…"] if len(order) > _SHOWN else texts) or "nothing"


def _state(line: Timeline, precision: Precision) -> _Description:
    outputs = line.network.outputs
    if line.dim(outputs) > 8 * WIDEST:
        return _Description()
    rho, dims = line.at(line.end, outputs).rho[0], line.dims_of(outputs)
    if np.trace(rho).real < 0.5:
        return _Description(["No run is ever accepted."])
    sentences = [f"It leaves {', '.join(outputs)} in {mixture(rho, dims, precision)}."]
    holders = [line.holder(wire, line.end) or wire for wire in outputs]
    if len(set(holders)) == 2:
        text, _ = between(rho, dims, [index for index, each in enumerate(holders) if each == holders[0]], precision)
        sentences.append(f"That state is {text}.")
    return _Description(sentences, facts={"state": rho})


def _channel(line: Timeline, precision: Precision) -> _Description:
    """The whole channel, and for one input the channel to each output too."""
    inputs, outputs = line.network.inputs, line.network.outputs
    parts = [outputs, *([wire] for wire in outputs if len(inputs) == 1 < len(outputs) <= MOST_ROWS)]
    sentences = []
    for part in (part for part in parts if line.dim([*inputs, *part]) <= 8 * WIDEST):
        choi = line.choi(range(line.end), inputs, part)[0]
        text = action(choi, line.dims_of(inputs), line.dims_of(part), precision, overall=True)
        start, end = ", ".join(inputs), ", ".join(part)
        sentences.append(f"{f'On {end}' if start == end else f'From {start} to {end}'}, the network {text}.")
    if sentences and any(step.kind == "noise" for step in line.steps) and "unchanged" in sentences[0]:
        sentences.append(f"Any effect of the noise is below the rounding error, {EXACT.probability:g}.")
    return _Description(sentences)


def _accepted_channel(line: Timeline, precision: Precision) -> _Description:
    """The map of the accepted runs. It is a channel only if every input is accepted equally often."""
    inputs, outputs = line.network.inputs, line.network.outputs
    if line.dim([*inputs, *outputs]) > 8 * WIDEST:
        return _Description()
    choi = line.choi(range(line.end), inputs, outputs)[0]
    successes = np.linalg.eigvalsh(marginal(choi[None], (line.dim(inputs), line.dim(outputs)), [0])[0])
    if successes[-1] <= EXACT.probability:
        return _Description(["No run is ever accepted."])
    if np.ptp(successes) > precision.amplitude * successes[-1]:
        least, most = (figure(each, precision) for each in (max(successes[0], 0), successes[-1]))
        return _Description([f"The probability of success varies with the input state, from {least} to {most}."])
    text = action(choi / successes.mean(), line.dims_of(inputs), line.dims_of(outputs), precision, overall=True)
    return _Description([f"Every input state is accepted equally often. In the accepted runs, the network {text}."])


def _by_input(line: Timeline, precision: Precision) -> _Description:
    outputs = line.network.outputs
    if line.dim(outputs) > WIDEST or len(line.task.samples) > MOST_ROWS or line.task.data.is_haar:
        return _Description()
    rho, dims = line.at(line.end, outputs).rho, line.dims_of(outputs)
    rows = [(name, mixture(state, dims, precision)) for name, state in zip(line.input_names, rho, strict=True)]
    return _Description(table=[(", ".join(line.network.inputs), ", ".join(outputs)), *rows], facts={"states": rho})
