"""How entangled a state is, and the section on the states that parties share."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from qneuron.explaining.section import MOST_ROWS, WIDEST, LegOperators, PendingSection, Section, remark
from qneuron.explaining.stages import SharedState
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import EXACT, Precision, distance, figure, hedged, is_pure, joined, mixture, plural
from qneuron.quantum.labels import BELL_KETS
from qneuron.quantum.linalg import Array
from qneuron.quantum.measures import marginal, square_root

_MAGIC = np.array(list(BELL_KETS.values())) * np.array([1, 1j, 1j, 1])[:, None]
"""The basis in which the maximally entangled states of two qubits are the real vectors."""
_TITLE = "What is shared"
Holdings = dict[str, list[str]]
"""The wires of each party. Without parties, each wire stands for one."""


def sharing(line: Timeline, states: Sequence[SharedState]) -> Iterator[PendingSection]:
    """One section for all the states whose wires end up with several parties."""
    operators, parts = [], []
    for state in states[:MOST_ROWS]:
        wires = state.live_wires(line)
        holders = {wire: line.holder(wire, state.ready[wire]) or wire for wire in wires}
        held = {party: [wire for wire in wires if holders[wire] == party] for party in line.network.parties or wires}
        held = {party: own for party, own in held.items() if own}
        wires = [wire for own in held.values() for wire in own]
        if len(held) > 1 and line.dim(wires) > WIDEST:
            yield remark(-1, "shared", _TITLE, f"{_holding(line, held)}, in a state that is too wide to describe.")
        elif len(held) > 1:
            legs = tuple(line.leg(wire, state.ready[wire]) for wire in wires)
            operators.append(LegOperators(legs, line.choi(state.times, [], wires)))
            parts.append((held, line.precision(state.times)))
    if operators:
        yield PendingSection(-1, operators, partial(_section, line, parts, len(states)))


def between(
    rho: Array, dims: Sequence[int], part: Sequence[int], precision: Precision = EXACT
) -> tuple[str, dict[str, float]]:
    """The entanglement of the wires with the indices `part` with the others, as a phrase and as figures."""
    order = [*part, *(index for index in range(len(dims)) if index not in part)]
    first = math.prod(dims[index] for index in part)
    rho, halves = marginal(rho[None], dims, order)[0], (first, len(rho) // first)
    if is_pure(rho, precision):
        return _of_pure_state(np.linalg.eigh(rho)[1][:, -1].reshape(halves), precision)
    transposed = rho.reshape(halves * 2).swapaxes(0, 2).reshape(rho.shape)
    negativity = -float(np.linalg.eigvalsh(transposed).clip(max=0).sum())
    is_entangled = negativity > EXACT.probability
    if halves != (2, 2):
        bits = math.log1p(2 * negativity) / math.log(2)
        text = f"entangled, with logarithmic negativity {_positive(bits, precision)}"
        return text if is_entangled else "without distillable entanglement", {"log_negativity": bits}
    root = _MAGIC.conj() @ square_root(rho)
    values = np.linalg.svd(root.T @ root, compute_uv=False)
    concurrence = max(float(2 * values[0] - values.sum()), 0.0)
    fraction = float(np.linalg.eigvalsh((root @ root.conj().T).real)[-1])
    text = "not entangled"
    if is_entangled or concurrence > EXACT.amplitude:
        text = f"entangled, with concurrence {_positive(max(concurrence, 2 * negativity), precision)}"
    text += f"; the best fidelity with a maximally entangled pair is {figure(fraction, precision)}"
    return text, {"concurrence": concurrence, "entangled_fraction": fraction}


def _of_pure_state(amplitudes: Array, precision: Precision) -> tuple[str, dict[str, float]]:
    """From the Schmidt coefficients s, the entropy of entanglement is −Σ s² log₂ s²."""
    schmidt = np.linalg.svd(amplitudes, compute_uv=False)
    minor = schmidt[1:][schmidt[1:] > 1e-15] ** 2
    ebits = float(-minor @ np.log(minor) - (1 - minor.sum()) * math.log1p(-minor.sum())) / math.log(2)
    if schmidt[1] <= min(precision.amplitude, math.sqrt(precision.probability)):
        return "not entangled", {"ebits": ebits}
    uneven = distance(schmidt**2, np.array(1 / len(schmidt)))
    how = hedged("maximally entangled", uneven, precision) or "partly entangled"
    shown = figure(math.log2(len(schmidt))) if uneven <= precision.amplitude else _positive(ebits, precision)
    return f"{how}, with {plural(shown, 'ebit')}", {"ebits": ebits}


def _positive(value: float, precision: Precision) -> str:
    """A figure that is known not to be zero."""
    return f"{value:.3g}" if value < 0.01 else figure(value, precision)


def _section(line: Timeline, parts: list[tuple[Holdings, Precision]], count: int, stacks: list[Array]) -> Section:
    sentences, states, told, last = [], [], None, stacks[0][0]
    for (held, precision), (rho,) in zip(parts, stacks, strict=True):
        wires = [wire for own in held.values() for wire in own]
        dims, parties = line.dims_of(wires), list(held)[: 1 if len(held) == 2 else None]
        cuts = {party: between(rho, dims, [wires.index(wire) for wire in held[party]], precision) for party in parties}
        state = mixture(rho, dims, precision)
        words = [f"{_holding(line, held)}." if "…" in state else f"{_holding(line, held)}. Their state is {state}."]
        for party, (text, _) in cuts.items():
            words.append(f"They are {text}." if len(held) == 2 else f"{party} and the rest are {text}.")
        is_same = told == (dims, state) and distance(last, rho) <= precision.amplitude
        sentences += [f"{_holding(line, held)}, in another such state."] if is_same else words
        told, last = (dims, state), rho
        states.append({"holders": held, "state": rho, "entanglement": {party: cut[1] for party, cut in cuts.items()}})
    if count > MOST_ROWS:
        sentences.append(f"These are the first {MOST_ROWS} of {count:,} states.")
    return Section("shared", _TITLE, sentences, facts={"states": states})


def _holding(line: Timeline, held: Holdings) -> str:
    if not line.network.parties:
        return f"{joined(held)} are prepared together"
    return joined(f"{party} holds {', '.join(wires)}" for party, wires in held.items())
