"""Floors that take only eigenvalues: of the cost, of the mean target, and of the mean input."""

import math
from collections.abc import Hashable

import numpy as np

from qneuron.bounds.cuts import Link, narrowest
from qneuron.bounds.kets import mean_spectrum
from qneuron.bounds.piece import ROUNDING, Floor, Piece
from qneuron.bounds.terms import target_kets
from qneuron.bounds.trivial import is_pooled, least_mean
from qneuron.bounds.wiring import Split, touched
from qneuron.limits import TooLarge
from qneuron.network.actions import Action, ChannelAction, MeasureAction, PrepareAction
from qneuron.quantum.linalg import Array, dagger


def best_output(piece: Piece) -> Floor | None:
    """Give each input the best state there is. Basis states that are listed twice must get the same one."""
    if piece.linear is None:
        return None
    labels = None if piece.same_for_all or piece.distinct_bits else piece.labels
    if target_kets(piece.linear.terms) and labels is None:
        return None
    operators, sample_weights = piece.operators, piece.task.samples.sample_weights
    if labels is not None:
        sums = np.zeros((labels.max() + 1, *operators.shape[1:]), complex)
        np.add.at(sums, labels, sample_weights[:, None, None] * operators)
        sample_weights = np.bincount(labels, sample_weights)
        operators, sample_weights = (
            sums[sample_weights > 0] / sample_weights[sample_weights > 0, None, None],
            sample_weights[sample_weights > 0],
        )
    levels = np.linalg.eigvalsh(operators)
    floor = least_mean(piece.task, np.broadcast_to(levels[:, 0], sample_weights.shape), sample_weights)
    return Floor(piece.linear.lift(floor - ROUNDING * np.abs(levels).max()), ("best output",))


def bottleneck(piece: Piece) -> Floor | None:
    """Through k dimensions, the mean fidelity is at most the sum of the k largest eigenvalues of the mean target.

    That holds whatever is put into the bottleneck, so the inputs play no part. Any other linear cost is at least
    its second level, less the gap to its first times the fidelity with its ground state.
    """
    sample_weights = piece.task.samples.sample_weights
    if piece.linear is None or piece.same_for_all or is_pooled(piece.task):
        return None
    width = _narrowest(piece, below=min(piece.side, len(sample_weights)))
    if width is None:
        return None
    if kets := target_kets(piece.linear.terms):
        second = gaps = np.full(len(sample_weights), piece.linear.terms[0].weight)
    else:
        levels, vectors = np.linalg.eigh(piece.operators)
        kets, second, gaps = [vectors[:, :, 0]], levels[:, 1], levels[:, 1] - levels[:, 0]
    held = mean_spectrum(kets, sample_weights * gaps, piece.effort)[:width].sum()
    floor = sample_weights @ second - held - ROUNDING * (np.abs(second) + gaps).max()
    return Floor(piece.linear.lift(floor), (f"bottleneck of dimension {width}",))


def spectrum(piece: Piece) -> Floor | None:
    """Unitaries can do no better than to put the input's largest eigenvalues on the cost's lowest levels.

    Each level has as many places as the wires that are not read have dimensions.
    """
    split = piece.wiring.split(keep_after=False)
    if piece.linear is None or split.postselects:
        return None
    wiring = piece.wiring
    unread = wiring.side([*split.passing, *touched(split.middle)]) // piece.side
    places = unread * math.prod(map(_environment, split.middle))
    taken = split.passing + split.entering
    if places >= wiring.side(taken):
        return None
    plain = wiring.states.pure and not split.before
    if plain and set(wiring.inputs) <= set(taken) and places >= (len(wiring.states) if piece.same_for_all else 1):
        return None
    chances, weights, places = _input_spectra(piece, split, places)
    levels = np.linalg.eigvalsh(piece.operators)
    costs = (chances * levels[:, np.arange(chances.shape[1]) // min(places, chances.shape[1])]).sum(1)
    return Floor(piece.linear.lift(weights @ costs - ROUNDING * np.abs(levels).max()), ("input spectrum",))


def _input_spectra(piece: Piece, split: Split, places: int) -> tuple[Array, Array, int]:
    """Falling eigenvalues (sample, d) of each input, or of their mean if that will do; their weights; the places."""
    wiring = piece.wiring
    try:
        rho, weights, _ = piece.ensemble(split)
    except TooLarge:
        if split.before or not wiring.states.pure or not piece.same_for_all:
            raise
        idle = set(wiring.inputs) - {*split.passing, *split.entering}
        chances = mean_spectrum(wiring.states.factors, piece.task.samples.sample_weights, piece.effort)
        return chances[None], np.ones(1), places * wiring.side(idle)
    if piece.same_for_all:
        rho, weights = np.tensordot(weights, rho, 1)[None], np.ones(1)
    piece.effort.require(1, len(rho) * rho.shape[1] ** 3)
    return np.linalg.eigvalsh(rho)[:, ::-1], weights, places


def _environment(action: Action) -> int:
    """The fresh dimensions that an action draws on. One that keeps the fully mixed state cannot sharpen a spectrum."""
    if isinstance(action, ChannelAction):
        image = (action.kraus @ dagger(action.kraus)).sum(0)
        return 1 if np.abs(image - np.eye(len(image))).max() < 1e-15 else len(action.kraus)
    return math.prod(action.state.dims) if isinstance(action, PrepareAction) else 1


def _narrowest(piece: Piece, below: int) -> int | None:
    """The least dimension of wires that carry all that is known of the input, with no runs dropped after them."""
    wiring = piece.wiring
    split = wiring.split(keep_before=False, keep_after=False)
    links: list[Link] = []
    for edge in wiring.edges(split):  # A cut is a moment in time, so no wire may cross it backwards.
        links += [(edge.start, edge.end, edge.dim), (edge.end, edge.start, math.inf)]
    direct = [wire for wire in split.passing if wire in wiring.inputs]
    links += [(("in", wire), ("out", wire), wiring.dims[wire]) for wire in direct]
    sources: list[Hashable] = [("in", wire) for wire in wiring.inputs]
    for place, action in enumerate(split.middle):
        if action.postselects:
            sources += [(place, wire) for wire in action.wires] if isinstance(action, MeasureAction) else [place]
    return narrowest(links, sources, [("out", wire) for wire in wiring.read], below)
