"""Rounding the angles that are still free: those of turns, of rotations and of repeat-until-success neurons."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from qneuron.engine.weights import WeightSpace
from qneuron.errors import QneuronError
from qneuron.network.rus import RUS
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.trainer import Trainer


def rounded(bench: Trainer, draft: Candidate) -> Candidate:
    """Each angle in turn goes to zero where the cost holds; then to a multiple of π/2; then of π/4."""
    for unit, share in (2 * math.pi, 0.5), (math.pi / 2, 0.6), (math.pi / 4, 0.8):
        with bench.budget.part(share):
            for name in _bounded(draft):
                draft = bench.first(_whole_neuron(draft, name, min(unit, math.pi) / 2)) or draft
            for place in _free_angles(draft) if bench.budget.left else ():
                draft = bench.first(_roundings(draft, place, unit)) or draft
    return draft


def _free_angles(draft: Candidate) -> list[int]:
    """Their places among the draft's numbers. Within a turn the middle angle is first, since it decides the others."""
    places, size = np.flatnonzero(draft.freedom), len(draft.point)
    turns = sorted(places[places >= size] - size, key=lambda place: (place // 3, place % 3 != 1))
    return [*places[(places >= 2 * draft.space.entries) & (places < size)], *(size + place for place in turns)]


def _roundings(draft: Candidate, place: int, unit: float) -> Iterator[Candidate]:
    """An angle at the nearest multiple of a unit, and at the one on its other side if that is another gate."""
    units = draft.numbers[place] / unit
    multiples = sorted((math.floor(units), math.floor(units) + 1), key=lambda multiple: abs(multiple - units))
    for multiple in multiples[: 1 + (unit == math.pi / 2)]:
        numbers, freedom = draft.numbers, draft.freedom
        numbers[place], freedom[place] = multiple * unit if unit < math.pi else 0, False
        yield draft.at(numbers, freedom)


def _bounded(draft: Candidate) -> list[str]:
    """The bounded neurons that are still free. Their weights lie on a sphere, so are pinned all at once."""
    names = (
        str(op.name) for op in draft.network.ops if isinstance(op, RUS) and op.angles == "bounded" and not op.fixed
    )
    return [name for name in dict.fromkeys(names) if draft.free[draft.space.span(name)].any()]


def _whole_neuron(draft: Candidate, name: str, unit: float) -> Iterator[Candidate]:
    values = draft.space.unpack(draft.point)
    values[name] = np.round(values[name] / unit) * unit
    network = draft.network.with_values(values)
    try:
        network[name].replace()
    except QneuronError:  # Its angle would leave [0, π/2].
        return
    free = draft.free.copy()
    free[draft.space.span(name)] = False
    yield replace(draft, point=WeightSpace(network.graph).given(draft.point), free=free)
