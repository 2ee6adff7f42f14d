"""Networks that take and give bits: the function that each output and each hidden neuron computes."""

from collections.abc import Iterator, Sequence

import numpy as np

from qneuron.explaining.section import MOST_ROWS, PendingSection, Section
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import TRAINED, Precision, figure, joined
from qneuron.network.actions import RUSAction
from qneuron.quantum.linalg import Array

_MOST_TERMS = 10
_SHARP = 0.9


def functions(line: Timeline, wires: Sequence[str], time: int) -> dict[str, tuple[str | None, float]]:
    """For each qubit, its likelier value as a formula in the inputs, if one is short, and its least probability.

    It is empty unless the task's inputs are all the strings of bits.
    """
    names, inputs = line.network.inputs, line.task.samples.inputs
    if not names or not line.takes_bits or {*inputs.dims, *line.dims_of(wires)} != {2} or len(inputs) < 2 ** len(names):
        return {}
    indices = line.input_digits @ (1 << np.arange(len(names))[::-1])
    rows = np.unique(indices, return_index=True)[1]
    found = {}
    result = line.at(time, wires)
    for wire, rho in result.marginals.items() if len(rows) == 2 ** len(names) and result.success.min() > 1e-9 else ():
        ones = rho[rows, 1, 1].real
        sureness = float(np.maximum(ones, 1 - ones).min())
        found[wire] = formula(ones > 0.5, names) if sureness > 0.5 + TRAINED.amplitude else None, sureness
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
    return " ⊕ ".join("·".join(names[index] for index in product) or "1" for product in products) or "0"


def hidden_neurons(line: Timeline) -> Iterator[PendingSection]:
    """What the first few repeat-until-success neurons compute, of those whose wires are not outputs."""
    times = {step.changes[-1]: time for time, step in enumerate(line.steps) if isinstance(step.action, RUSAction)}
    hidden = [wire for wire in times if wire not in line.network.outputs]
    found = {wire: each for wire in hidden[:MOST_ROWS] for each in functions(line, [wire], times[wire] + 1).values()}
    sharp = {wire: (text, least) for wire, (text, least) in found.items() if text is not None and least > _SHARP}
    sentences = [statement(wire, *pair, line.precision(range(times[wire] + 1))) for wire, pair in sharp.items()]
    if others := [wire for wire in found if wire not in sharp]:
        sentences.append(f"No short formula gives {joined(others, 'or')} with a probability above {_SHARP}.")
    if len(hidden) > MOST_ROWS:
        sentences.append(f"These are the first {MOST_ROWS} of {len(hidden):,}.")
    facts = {"formulas": {wire: text for wire, (text, _) in sharp.items()}}
    if found:
        yield PendingSection(line.end, [], lambda _: Section("neurons", "Hidden neurons", sentences, facts=facts))


def statement(wire: str, text: str | None, probability: float, precision: Precision) -> str:
    """That a wire has the value of a formula."""
    shown = figure(probability, precision)
    return f"{wire} = {text}." if shown == "1" else f"{wire} = {text}, with a probability of at least {shown}."
