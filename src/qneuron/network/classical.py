"""A classical step-function network as a quantum one, by either paper's recipe."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np

from qneuron.errors import QneuronError, counted
from qneuron.network.builders import layer_names, spread
from qneuron.network.network import Network
from qneuron.network.neuron import Neuron
from qneuron.network.op import Op, matrix_side
from qneuron.network.rus import RUS
from qneuron.network.unitary_ops import Fanout
from qneuron.spec import Positive, checked
from qneuron.states.linalg import Array

_Some = msgspec.Meta(min_length=1)
_Weights = Annotated[list[Annotated[list[Annotated[list[float], _Some]], _Some]], _Some]


def classical(
    weights: Sequence[Sequence[Sequence[float]]],
    thresholds: Sequence[Sequence[float]] | None = None,
    *,
    neurons: Literal["permutation", "rus"] = "permutation",
    depth: int | None = None,
    gamma: float | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
) -> Network:
    """The network whose neuron j of layer l fires when Σ_k weights[l][j][k] · bit_k > thresholds[l][j].

    Thresholds default to 0.5 (Wan et al., Eq. 1). The values are the first start, so it can be trained onward.

    - "permutation" neurons, joined by CNOT fan-outs, equal the classical net on every bit string.
    - "rus" neurons of that `depth` (3 by default) take the angle γθ + π/4, where θ is the weighted sum less the
      threshold. By default each has the largest γ that keeps its angle in [0, π/2]. Where θ = 0 it tosses a coin.

    >>> classical([[[1, 1]]], [[1.5]])["y1"].matrix.real.argmax(0)  # AND is a Toffoli gate
    array([0, 1, 2, 3, 4, 5, 7, 6])
    """
    matrices, levels = _checked_layers(weights, thresholds)
    neurons = checked("neurons", neurons, Literal["permutation", "rus"])
    gamma = checked("gamma", gamma, Positive | None)
    if neurons != "rus" and (depth, gamma) != (None, None):
        raise QneuronError('depth and gamma are for neurons = "rus". Add that, or remove them.')
    names = layer_names([matrices[0].shape[1], *map(len, matrices)], inputs, outputs)
    ops: list[Op] = []
    for before, layer, matrix, level in zip(names, names[1:], matrices, levels, strict=False):
        if neurons == "rus":
            for output, row, threshold in zip(layer, matrix, level, strict=True):
                ops.append(_rus([*before, output], row, threshold, 3 if depth is None else depth, gamma))
            continue
        reads = spread(before, len(layer))
        ops += [_copies(copies) for copies in zip(*reads, strict=True) if len(copies) > 1]
        for wires, output, row, threshold in zip(reads, layer, matrix, level, strict=True):
            ops.append(_permutation([*wires, output], row, threshold))
    return Network(names[0], names[-1], ops)


def _checked_layers(weights: object, thresholds: object) -> tuple[list[Array], list[Sequence[float]]]:
    tables = checked("weights", weights, _Weights)
    levels = checked("thresholds", thresholds, list[list[float]] | None) if thresholds is not None else None
    levels = [[0.5] * len(table) for table in tables] if levels is None else levels
    if list(map(len, levels)) != list(map(len, tables)):
        raise QneuronError(
            f"the layers have {list(map(len, tables))} neurons, but {list(map(len, levels))} thresholds. "
            "Give one threshold a neuron."
        )
    width = len(tables[0][0])
    for layer, table in enumerate(tables, 1):
        for number, row in enumerate(table, 1):
            if len(row) != width:
                raise QneuronError(
                    f"neuron {number} of layer {layer} has {counted(len(row), 'weight')} for "
                    f"{counted(width, 'input')}. Give each layer's weights the shape (neurons, inputs)."
                )
        width = len(table)
    return [np.array(table) for table in tables], list(levels)


def _states(wires: Sequence[str]) -> Array:
    return np.arange(matrix_side(wires, dict.fromkeys(wires, 2)))


def _copies(wires: Sequence[str]) -> Op:
    """CNOTs from the first wire onto each of the others."""
    states, first = _states(wires), 1 << len(wires) - 1
    flips = np.where(states & first, first - 1, 0)
    return Fanout(wires, np.eye(len(states))[states ^ flips], name=f"fanout_{wires[0]}")


def _permutation(wires: Sequence[str], weights: Array, threshold: float) -> Op:
    states = _states(wires)
    bits = states[:, None] >> np.arange(len(weights), 0, -1) & 1
    fires = np.array([math.fsum(terms) > threshold for terms in bits * weights])
    return Neuron(wires, np.eye(len(states))[states ^ fires], name=wires[-1])


def _rus(wires: Sequence[str], weights: Array, threshold: float, depth: int, gamma: float | None) -> Op:
    reach = max(weights.clip(min=0).sum() - threshold, threshold - weights.clip(max=0).sum())
    if gamma is None:
        gamma = math.pi / 4 / (reach or 1)
    angles: Literal["free", "bounded"] = "bounded" if gamma * reach <= math.pi / 4 + 1e-12 else "free"
    return RUS(wires, depth, (gamma * weights).tolist(), math.pi / 4 - gamma * threshold, angles, name=wires[-1])
