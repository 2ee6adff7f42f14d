"""How entangled a state is, and the section on each state that parties share."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from qneuron.explaining.section import MOST_ROWS, WIDEST, Finding, Picture, Section, remark
from qneuron.explaining.stages import Source
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import EXACT, distance, figure, hedged, is_pure, joined, mixture
from qneuron.quantum.labels import BELL_KETS
from qneuron.quantum.linalg import Array
from qneuron.quantum.measures import entropy, marginal, square_root
from qneuron.quantum.states import States

_MAGIC = np.array(list(BELL_KETS.values())) * np.array([1, 1j, 1j, 1])[:, None]
"""The basis in which the maximally entangled states of two qubits are the real vectors."""
_TITLE = "What is shared"
Held = dict[str, list[str]]
"""The wires of each party. Without parties, each wire stands for one."""


def shared(line: Timeline, sources: Sequence[Source]) -> Iterator[Finding]:
    """One finding for all the sources whose wires end up with several parties."""
    pictures, holdings = [], []
    for source in sources[:MOST_ROWS]:
        wires = [wire for wire in line.ordered(source.ready) if wire in line.needed[source.ready[wire]]]
        holders = {wire: line.holder(wire, source.ready[wire]) or wire for wire in wires}
        held = {party: [wire for wire in wires if holders[wire] == party] for party in line.network.parties or wires}
        held = {party: own for party, own in held.items() if own}
        wires = [wire for own in held.values() for wire in own]
        if len(held) > 1 and line.side(wires) > WIDEST:
            yield remark(-1, "shared", _TITLE, f"{_holding(line, held)}, in a state that is too wide to describe.")
        elif len(held) > 1:
            rho = line.run(source.times, [], States((), ()), wires).rho
            pictures.append(Picture(tuple(line.leg(wire, source.ready[wire]) for wire in wires), rho))
            holdings.append(held)
    if pictures:
        yield Finding(-1, pictures, partial(_section, line, holdings))


def between(rho: Array, dims: Sequence[int], part: Sequence[int]) -> tuple[str, dict[str, float]]:
    """The entanglement of the wires at the places `part` with the others, as a phrase and as figures."""
    order = [*part, *(place for place in range(len(dims)) if place not in part)]
    first = math.prod(dims[place] for place in part)
    rho, sides = marginal(rho[None], dims, order)[0], (first, len(rho) // first)
    if is_pure(rho):
        half = marginal(rho[None], sides, [int(np.argmin(sides))])[0]
        ebits = float(entropy(half))
        amount = f"{figure(ebits)} ebit{'s' * (figure(ebits) != '1')}"
        most = hedged("maximally entangled", distance(half, np.eye(len(half)) / len(half))) or "partly entangled"
        return "not entangled" if figure(ebits) == "0" else f"{most}, with {amount}", {"ebits": ebits}
    if sides == (2, 2):
        root = _MAGIC.conj() @ square_root(rho)
        values = np.linalg.svd(root.T @ root, compute_uv=False)
        concurrence = max(float(2 * values[0] - values.sum()), 0.0)
        fraction = float(np.linalg.eigvalsh((root @ root.conj().T).real)[-1])
        text = f"entangled, with concurrence {figure(concurrence)}" if concurrence > EXACT else "not entangled"
        text += f"; the best fidelity with a maximally entangled pair is {figure(fraction)}"
        return text, {"concurrence": concurrence, "entangled_fraction": fraction}
    transposed = rho.reshape(sides * 2).swapaxes(0, 2).reshape(rho.shape)
    negativity = math.log2(np.abs(np.linalg.eigvalsh(transposed)).sum())
    text = f"entangled, with logarithmic negativity {figure(negativity)}"
    return text if negativity > EXACT else "without distillable entanglement", {"log_negativity": negativity}


def _section(line: Timeline, holdings: list[Held], stacks: list[Array]) -> Section:
    sentences, states, told = [], [], None
    for held, (rho,) in zip(holdings, stacks, strict=True):
        wires = [wire for own in held.values() for wire in own]
        dims, parties = line.network.dims_of(wires), list(held)[: 1 if len(held) == 2 else None]
        cuts = {party: between(rho, dims, [wires.index(wire) for wire in held[party]]) for party in parties}
        state = mixture(rho, dims)
        words = [f"{_holding(line, held)}." + f" Their state is {state}." * ("…" not in state)]
        for party, (text, _) in cuts.items():
            words.append(f"They are {text}." if len(held) == 2 else f"{party} and the rest are {text}.")
        gist = state, *words[1:]
        sentences += [f"{_holding(line, held)}, in another such state."] if gist == told else words
        told = gist
        states.append({"holders": held, "state": rho, "entanglement": {party: cut[1] for party, cut in cuts.items()}})
    return Section("shared", _TITLE, sentences, facts={"states": states})


def _holding(line: Timeline, held: Held) -> str:
    if not line.network.parties:
        return f"{joined(held)} are prepared together"
    return joined(f"{party} holds {', '.join(wires)}" for party, wires in held.items())
