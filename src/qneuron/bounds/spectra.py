"""Lower bounds that take only eigenvalues: of the cost, of the mean target, and of the mean input."""

import math

import numpy as np

from qneuron.bounds.kets import mean_spectrum
from qneuron.bounds.piece import ROUNDING, Piece, Proof
from qneuron.bounds.terms import target_kets
from qneuron.bounds.wiring import Division, Wiring, touched
from qneuron.limits import TooLarge
from qneuron.network.actions import (
    Action,
    ChannelAction,
    IsometryAction,
    MeasureAction,
    RotationAction,
    RUSAction,
    UnitaryAction,
)
from qneuron.quantum.linalg import Array, dagger


def best_output(piece: Piece) -> Proof | None:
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
    least = piece.reduction.lower_bound(np.broadcast_to(levels[:, 0], sample_weights.shape), sample_weights)
    return Proof(piece.linear.lift(least - ROUNDING * np.abs(levels).max()), ("best output",), None)


def bottleneck(piece: Piece) -> Proof | None:
    """Through k dimensions, the mean fidelity is at most the sum of the k largest eigenvalues of the mean target.

    That holds whatever is put into the bottleneck, so the inputs play no part. Any other linear cost is at least
    its second level, less the gap to its first times the fidelity with its ground state.
    """
    sample_weights = piece.task.samples.sample_weights
    if piece.linear is None or piece.same_for_all or piece.reduction.pooled:
        return None
    width = piece.wiring.bottleneck(piece.wiring.graph.inputs, below=min(piece.dim, len(sample_weights)))
    if width is None:
        return None
    if kets := target_kets(piece.linear.terms):
        gaps = np.full(len(sample_weights), piece.linear.terms[0].weight)
        second = gaps + piece.linear.terms[0].lower_bound()
    else:
        levels, vectors = np.linalg.eigh(piece.operators)
        kets, second, gaps = [vectors[:, :, 0]], levels[:, 1], levels[:, 1] - levels[:, 0]
    held = mean_spectrum(kets, sample_weights * gaps, piece.limits)[:width].sum()
    least = sample_weights @ second - held - ROUNDING * (np.abs(second) + gaps).max()
    return Proof(piece.linear.lift(least), (f"bottleneck of dimension {width}",), None)


def spectrum(piece: Piece) -> Proof | None:
    """Unitaries can do no better than to put the input's largest eigenvalues on the cost's lowest levels.

    Each level has as its degeneracy the dimension of the wires that are not read.
    """
    division = piece.wiring.division(keep_after=False)
    if piece.linear is None or division.postselects or division.by_sample:
        return None
    wiring = piece.wiring
    unread = wiring.dim([*division.passing, *touched(division.middle)]) // piece.dim
    degeneracy = unread * math.prod(_environment(action, wiring) for action in division.middle)
    taken = division.passing + division.entering
    if degeneracy >= wiring.dim(taken):
        return None
    plain = wiring.states.pure and not division.before
    if (
        plain
        and set(wiring.graph.inputs) <= set(taken)
        and degeneracy >= (len(wiring.states) if piece.same_for_all else 1)
    ):
        return None
    probabilities, weights, degeneracy = _input_spectra(piece, division, degeneracy)
    levels = np.linalg.eigvalsh(piece.operators)
    costs = (
        probabilities * levels[:, np.arange(probabilities.shape[1]) // min(degeneracy, probabilities.shape[1])]
    ).sum(1)
    return Proof(piece.linear.lift(weights @ costs - ROUNDING * np.abs(levels).max()), ("input spectrum",), None)


def _input_spectra(piece: Piece, division: Division, degeneracy: int) -> tuple[Array, Array, int]:
    """Falling eigenvalues (sample, d) of each input or of their mean, their weights, and the degeneracy."""
    wiring = piece.wiring
    try:
        rho, weights, _ = piece.ensemble(division)
    except TooLarge:
        if division.before or not wiring.states.pure or not piece.same_for_all:
            raise
        idle = set(wiring.graph.inputs) - {*division.passing, *division.entering}
        probabilities = mean_spectrum(wiring.states.factors, piece.task.samples.sample_weights, piece.limits)
        return probabilities[None], np.ones(1), degeneracy * wiring.dim(idle)
    if piece.same_for_all:
        rho, weights = np.tensordot(weights, rho, 1)[None], np.ones(1)
    piece.limits.require(1, len(rho) * rho.shape[1] ** 3)
    return np.linalg.eigvalsh(rho)[:, ::-1], weights, degeneracy


def _environment(action: Action, wiring: Wiring) -> int:
    """The fresh dimensions that an action draws on. One that keeps the fully mixed state cannot sharpen a spectrum."""
    if isinstance(action, ChannelAction):
        image = (action.kraus @ dagger(action.kraus)).sum(0)
        return 1 if np.abs(image - np.eye(len(image))).max() < 1e-15 else len(action.kraus)
    unital = UnitaryAction | IsometryAction | RotationAction | RUSAction | MeasureAction
    return 1 if isinstance(action, unital) else wiring.dim(action.wires)
