"""What the whole network does, in the task's own bases, and what it uses."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from qneuron.errors import counted
from qneuron.explaining.channels import action
from qneuron.explaining.entanglement import between
from qneuron.explaining.logic import functions, statement
from qneuron.explaining.section import MOST_ROWS, WIDEST, Section
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import EXACT, figure, joined, mixture
from qneuron.quantum.labels import basis_label
from qneuron.quantum.linalg import Array
from qneuron.tasks.resources import resources
from qneuron.tasks.scores import Scores

_OUTCOMES = 1 << 24  # Probabilities in all.
_SHOWN = 4
_UNCHANGED = {
    "applies I": "passes on every state unchanged",
    "applies nearly I": "passes on every state nearly unchanged",
}
Part = tuple[list[str], list[Sequence[str]], dict[str, Any]]
"""Sentences, a table and facts."""


def overall(line: Timeline, scores: Scores | None) -> Section:
    """The map from inputs to outputs, in the first of these that fits: bits, one state, a channel, or a table."""
    network, samples = line.network, line.task.samples
    if line.reads_bits:
        sentences, table, facts = _bits(line)
    elif not network.inputs:
        sentences, table, facts = _state(line)
    elif not network.postselects and (not line.has_data or len(samples) > line.side(network.inputs)):
        sentences, table, facts = _channel(line)
    else:
        sentences, table, facts = _by_input(line)
    if scores is not None:
        shown = {
            "cost": scores.cost,
            "fidelity": scores.fidelity,
            "success": scores.success if network.postselects else None,
        }
        figures = ", ".join(f"{key} {figure(value, 6)}" for key, value in shown.items() if value is not None)
        sentences, facts = [f"On its task: {figures}.", *sentences], facts | shown
    return Section(
        "overall", "Overall", sentences or ["The outputs are too wide to describe."] * (not table), table, facts
    )


def used(line: Timeline) -> Section:
    """The resources. Ops and weights are left to `facts`, since they count the model and not the protocol."""
    counts = resources(line.network)
    qubits = set(line.network.wires.values()) == {2}
    nouns = {
        "wires": "qubit" if qubits else "wire",
        "shared_states": "given shared state",
        "measurements": "measurement",
    }
    nouns |= {"joint_postselections": "joint post-selection"}
    parts = [counted(count, noun) for key, noun in nouns.items() if (count := getattr(counts, key))]
    sent = {"qubit": counts.qubits_sent, "bit": counts.bits_sent}
    messages = [f"{figure(count)} {noun}{'s' * (count != 1)}" for noun, count in sent.items() if count]
    sentence = f"It uses {joined(parts)}" + (f", and sends {joined(messages)}." if messages else ".")
    return Section("resources", "Resources", [sentence], facts=msgspec.structs.asdict(counts))


def _bits(line: Timeline) -> Part:
    outputs, samples = line.network.outputs, len(line.task.samples)
    found = {wire: pair for wire, pair in functions(line, outputs[:MOST_ROWS], line.end).items() if pair[0] is not None}
    sentences = [statement(wire, *pair) for wire, pair in found.items()]
    facts: dict[str, Any] = {"formulas": {wire: text for wire, (text, _) in found.items()}}
    if line.side(outputs) * samples > _OUTCOMES:
        return sentences, [], facts
    chances, dims = line.at(line.end, outputs).probabilities, line.network.dims_of(outputs)
    if samples > MOST_ROWS:
        sureness = figure(line.task.samples.sample_weights @ chances.max(1))
        return (
            [*sentences, f"Over the {samples:,} inputs, the likeliest output has a mean chance of {sureness}."],
            [],
            facts,
        )
    rows = [(name, _likely(row, dims)) for name, row in zip(line.input_names, chances, strict=True)]
    return sentences, [(", ".join(line.network.inputs), ", ".join(outputs)), *rows], facts | {"probabilities": chances}


def _likely(chances: Array, dims: Sequence[int]) -> str:
    order = [place for place in np.argsort(-chances.round(3), kind="stable") if chances[place] > EXACT / 2]
    texts = [f"{basis_label(place, dims)} ({figure(chances[place])})".removesuffix(" (1)") for place in order[:_SHOWN]]
    return ", ".join(texts + ["…"] * (len(order) > _SHOWN)) or "nothing"


def _state(line: Timeline) -> Part:
    outputs = line.network.outputs
    if line.side(outputs) > 8 * WIDEST:
        return [], [], {}
    rho, dims = line.at(line.end, outputs).rho[0], line.network.dims_of(outputs)
    sentences = [f"It leaves {', '.join(outputs)} in {mixture(rho, dims)}."]
    holders = [line.holder(wire, line.end) or wire for wire in outputs]
    for holder in list(dict.fromkeys(holders))[: 1 if len(set(holders)) == 2 else 0]:
        text, _ = between(rho, dims, [place for place, other in enumerate(holders) if other == holder])
        sentences.append(f"That state is {text}.")
    return sentences, [], {"state": rho}


def _channel(line: Timeline) -> Part:
    """The whole channel if it has a name, and otherwise that to each output too."""
    network, times = line.network, range(line.end)
    inputs, outputs = network.inputs, network.outputs
    parts = [outputs] + [[wire] for wire in outputs if len(inputs) == 1 < len(outputs) <= MOST_ROWS]
    sentences = []
    for part in (part for part in parts if line.side([*inputs, *part]) <= 8 * WIDEST):
        text = action(line.choi(times, inputs, part)[0], network.dims_of(inputs), network.dims_of(part), nearly=False)
        text = _UNCHANGED.get(text, text)
        route = (
            f"On {', '.join(part)}"
            if tuple(part) == tuple(inputs)
            else f"From {', '.join(inputs)} to {', '.join(part)}"
        )
        sentences.append(f"{route}, the network {text}.")
    return sentences, [], {}


def _by_input(line: Timeline) -> Part:
    outputs = line.network.outputs
    if line.side(outputs) > WIDEST or len(line.task.samples) > MOST_ROWS or line.task.data.is_haar:
        return [], [], {}
    rho, dims = line.at(line.end, outputs).rho, line.network.dims_of(outputs)
    rows = [(name, mixture(state, dims)) for name, state in zip(line.input_names, rho, strict=True)]
    return [], [(", ".join(line.network.inputs), ", ".join(outputs)), *rows], {"states": rho}
