"""The section on what post-selection keeps."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np

from qneuron.errors import listed
from qneuron.explaining.effects import outcome
from qneuron.explaining.section import WIDEST, Finding, Picture, Section
from qneuron.explaining.stages import stage
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import EXACT, figure, joined
from qneuron.network.channels import Postselect
from qneuron.quantum.linalg import Array

_MOST_RULES = 6


def keeping(line: Timeline, barred: Collection[int]) -> Iterator[Finding]:
    """One finding for all post-selections together, if there are any."""
    keeps = {time: step.op for time, step in enumerate(line.steps) if isinstance(step.op, Postselect)}
    if not keeps:
        return
    gates = stage(line, {time: op.wires for time, op in keeps.items()}, barred)
    pictures = []
    if gates is not None and gates.legs and not gates.bits and line.side(gates.wires) <= WIDEST:
        pictures = [Picture(gates.legs, line.choi([*gates.times, *keeps], gates.wires, []).conj())]
    wires = [leg.wire for picture in pictures for leg in picture.legs]
    yield Finding(max(keeps) + 1, pictures, partial(_section, line, list(keeps.values()), wires))


def _section(line: Timeline, keeps: list[Postselect], wires: list[str], stacks: list[Array]) -> Section:
    rules = [_rule(op) for op in keeps[:_MOST_RULES]] + ["more"] * (len(keeps) > _MOST_RULES)
    success = line.at(line.end, line.network.outputs).success
    mean = float(line.task.samples.sample_weights @ success)
    spread = f", from {figure(success.min())} to {figure(success.max())} by input" * bool(np.ptp(success) > EXACT)
    sentences = [f"A run is kept if {joined(rules)}. The chance of that is {figure(mean, 5)}{spread}."]
    facts: dict[str, object] = {"success": mean}
    if stacks:
        effect, dims = stacks[0][0], line.network.dims_of(wires)
        sentences.append(f"On {', '.join(wires)}, before the last gates, that keeps {outcome(effect, wires, dims)}.")
        facts |= {"wires": wires, "effect": effect}
    return Section("postselection", "Post-selection", sentences, facts=facts)


def _rule(op: Postselect) -> str:
    accept = sorted(set(op.accept))
    outcomes = joined(accept, "or") if len(accept) <= 4 else f"one of {listed(accept, 6)}"
    return f"{', '.join(op.wires)} read{'s' * (len(op.wires) == 1)} {outcomes}"
