"""Networks that take and give bits: the function that each output and each hidden neuron computes."""

from collections.abc import Iterator, Sequence

import numpy as np

from qneuron.explaining.section import MOST_ROWS, Finding, Section
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import EXACT, figure, joined
from qneuron.network.rus import RUS
from qneuron.quantum.linalg import Array

_MOST_TERMS = 10
_SHARP = 0.9


def functions(line: Timeline, wires: Sequence[str], time: int) -> dict[str, tuple[str | None, float]]:
    """For each qubit, its likelier value as a formula in the inputs, if one is short, and the least chance of that.

    It is empty unless the task's inputs are all the strings of bits.
    """
    names, inputs = line.network.inputs, line.task.samples.inputs
    if (
        not names
        or not line.takes_bits
        or {*inputs.dims, *line.network.dims_of(wires)} != {2}
        or len(inputs) < 2 ** len(names)
    ):
        return {}
    places = line.input_digits @ (1 << np.arange(len(names))[::-1])
    rows = np.unique(places, return_index=True)[1]
    found = {}
    result = line.at(time, wires)
    for wire, rho in result.marginals.items() if len(rows) == 2 ** len(names) and result.success.min() > 1e-9 else ():
        ones = rho[rows, 1, 1].real
        sureness = float(np.maximum(ones, 1 - ones).min())
        found[wire] = formula(ones > 0.5, names) if sureness > 0.5 + EXACT else None, sureness
    return found


def formula(values: Array, names: Sequence[str]) -> str | None:
    """A Boolean function, given on every string in counting order, as a sum modulo 2 or by its number of ones.

    >>> formula(np.array([1, 0, 0, 1]), ["a", "b"]), formula(np.array([0, 0, 0, 1]), ["a", "b"])
    ('a ⊕ b ⊕ 1', 'a·b')
    """
    terms = values.astype(bool).reshape([2] * len(names))
    for axis in range(len(names)):  # Möbius's transform gives the coefficient of each product.
        terms = np.logical_xor.accumulate(terms, axis)
    products = sorted((np.flatnonzero(term).tolist() for term in np.argwhere(terms)), key=lambda p: (not p, len(p), p))
    ones = np.bitwise_count(np.arange(len(values)))
    counts = np.unique(ones[values.astype(bool)])
    if len(products) > 2 and max(map(len, products)) > 1 and np.array_equal(np.isin(ones, counts), values):
        return f"1 when the number of ones is {joined(map(str, counts), 'or')}"
    if len(products) > max(_MOST_TERMS, len(names) + 1):
        return None
    return " ⊕ ".join("·".join(names[place] for place in product) or "1" for product in products) or "0"


def hidden_neurons(line: Timeline) -> Iterator[Finding]:
    """What the first few repeat-until-success neurons compute, of those whose wires are not outputs."""
    times = {step.op.wires[-1]: time for time, step in enumerate(line.steps) if isinstance(step.op, RUS)}
    hidden = [wire for wire in times if wire not in line.network.outputs]
    found = {wire: each for wire in hidden[:MOST_ROWS] for each in functions(line, [wire], times[wire] + 1).values()}
    sharp = {wire: (text, chance) for wire, (text, chance) in found.items() if text is not None and chance > _SHARP}
    sentences = [statement(wire, *pair) for wire, pair in sharp.items()]
    if others := [wire for wire in found if wire not in sharp]:
        sentences.append(f"No short formula gives the value of {joined(others, 'or')} with a chance above {_SHARP}.")
    sentences += [f"These are the first {MOST_ROWS} of {len(hidden):,}."] * (len(hidden) > MOST_ROWS)
    facts = {"formulas": {wire: text for wire, (text, _) in sharp.items()}}
    if found:
        yield Finding(line.end, [], lambda _: Section("neurons", "Hidden neurons", sentences, facts=facts))


def statement(wire: str, text: str | None, chance: float) -> str:
    """That a wire has the value of a formula."""
    return f"{wire} = {text}{f', with a chance of at least {figure(chance)}' * (chance < 1 - EXACT / 2)}."
