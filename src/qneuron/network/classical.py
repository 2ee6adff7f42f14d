"""A classical step-function network as a quantum one, by either paper's recipe."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted
from qneuron.network.builders import copy_name, layer_names
from qneuron.network.network import Network
from qneuron.network.neuron import Neuron
from qneuron.network.op import Op
from qneuron.network.rus import RUS
from qneuron.network.unitaries import Fanout
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array, read_only
from qneuron.spec import Positive, checked

_Some = msgspec.Meta(min_length=1)
_Sane = msgspec.Meta(gt=-1e100, lt=1e100)
_Weights = Annotated[list[Annotated[list[Annotated[list[Annotated[float, _Sane]], _Some]], _Some]], _Some]
_Thresholds = list[list[Annotated[float, _Sane]]] | None


def classical(
    weights: Sequence[Sequence[Sequence[float]]],
    thresholds: Sequence[Sequence[float]] | None = None,
    *,
    neurons: Literal["permutation", "rus"] = "permutation",
    fanout: bool = True,
    depth: int | None = None,
    gamma: float | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
) -> Network:
    """The network whose neuron j of layer l fires when Σ_k `weights[l][j][k]` · bit_k > `thresholds[l][j]`.

    Thresholds default to 0.5 (Wan et al., Eq. 1). The values are the first start, so it can be trained onward.

    - "permutation" neurons equal the classical net on every bit string. A sum that only rounding sets apart from its
      threshold, as 0.1 + 0.2 from 0.3, is a tie and does not fire. CNOTs give each neuron its own copy of its inputs;
      without `fanout` a layer's neurons read the same wires, which is far quicker to train onward.
    - "rus" neurons of that `depth` (3 by default) take the angle γθ + π/4, where θ is the weighted sum less the
      threshold. By default each has the largest γ that keeps its angle in [0, π/2]. Where θ = 0 it tosses a coin.

    >>> classical([[[1, 1]]], [[1.5]])["y1"].matrix.real.argmax(0)  # AND is a Toffoli gate
    array([0, 1, 2, 3, 4, 5, 7, 6])
    """
    matrices, levels = _checked_layers(weights, thresholds)
    neurons = checked("neurons", neurons, Literal["permutation", "rus"])
    gamma, fanout = checked("gamma", gamma, Positive | None), checked("fanout", fanout, bool)
    if neurons != "rus" and (depth, gamma) != (None, None):
        raise QneuronError('depth and gamma are for neurons = "rus". Add that, or remove them.')
    names = layer_names([matrices[0].shape[1], *map(len, matrices)], inputs, outputs)
    ops: list[Op] = []
    for before, layer, matrix, level in zip(names, names[1:], matrices, levels, strict=False):
        reads = [list(before) for _ in layer]
        if fanout and neurons == "permutation":
            reads[1:] = [[copy_name(wire, reader) for wire in before] for reader in layer[1:]]
            ops += [_cnot(wire, copy) for copies in reads[1:] for wire, copy in zip(before, copies, strict=True)]
        for wires, output, row, threshold in zip(reads, layer, matrix, level, strict=True):
            if neurons == "rus":
                ops.append(_rus([*wires, output], row, threshold, 3 if depth is None else depth, gamma))
            else:
                ops.append(_permutation([*wires, output], row, threshold))
    return Network(names[0], names[-1], ops)


def _checked_layers(weights: object, thresholds: object) -> tuple[list[Array], list[Sequence[float]]]:
    try:
        tables, levels = checked("weights", weights, _Weights), checked("thresholds", thresholds, _Thresholds)
    except QneuronError as error:
        raise QneuronError(
            f"{error} Give a matrix (neurons, inputs) of weights and a list of thresholds for each layer, "
            "as in weights = [[[1, 1]]], thresholds = [[1.5]]."
        ) from None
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


def _cnot(wire: str, copy: str) -> Op:
    return Fanout([wire, copy], gate_matrix("cx"), name=f"fanout_{copy}")


def _permutation(wires: Sequence[str], weights: Array, threshold: float) -> Op:
    """The neuron (inputs, b) ↦ (inputs, b ⊕ fires)."""
    most = limits.MATRIX_DIM.bit_length() - 2
    limits.require_at_most(len(weights), most, "inputs to a permutation neuron", 'Use neurons = "rus".')
    states = np.arange(2 ** len(wires))
    bits = states[:, None] >> np.arange(len(weights), 0, -1) & 1
    terms = np.c_[bits * weights, np.full(len(states), -threshold)]
    rounding = np.spacing(np.abs(terms)).sum(1) / 2
    fires = np.array([math.fsum(row) for row in terms]) > rounding
    matrix = np.zeros((len(states),) * 2, complex)
    matrix[states ^ fires, states] = 1
    return Neuron(wires, name=wires[-1]).replace_unchecked(matrix=read_only(matrix))


def _rus(wires: Sequence[str], weights: Array, threshold: float, depth: int, gamma: float | None) -> Op:
    reach = max(weights.clip(min=0).sum() - threshold, threshold - weights.clip(max=0).sum())
    if gamma is None:
        gamma = math.pi / 4 / (reach or 1)
    angles: Literal["free", "bounded"] = "bounded" if gamma * reach <= math.pi / 4 + 1e-12 else "free"
    return RUS(wires, depth, (gamma * weights).tolist(), math.pi / 4 - gamma * threshold, angles, name=wires[-1])
