"""The network of an autoencoder: neurons that sweep along the wires, dropping some, and their mirror image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted
from qneuron.network.channels import Dephase, Prepare, Reset
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.unitaries import Switch, Unitary
from qneuron.quantum.states import States
from qneuron.spec import Count, Natural, checked

WIDEST = 6
"""The qubits of a neuron, unless more are asked for or needed."""
MOST_QUBITS = limits.MATRIX_DIM.bit_length() - 1


class Window(NamedTuple):
    """The indices of the qubits that one neuron of the encoder acts on. It then drops all but the last `kept`."""

    qubits: Sequence[int]
    kept: int


def autoencoder_network(
    wires: int, bottleneck: int, widest: int | None = None, diagonal: bool = False, ancillas: int = 0
) -> Network:
    """An untrained autoencoder on q0, q1, ..., with neurons on at most `widest` of them.

    The encoder's last neuron also takes `ancillas` fresh wires. As many as the bottleneck make it a general channel.

    >>> [(op.name, op.wires) for op in autoencoder_network(3, 1, widest=2).ops if op.kind == "unitary"][:2]
    [('encode1', ('q0', 'q1')), ('encode2', ('q1', 'q2'))]
    """
    wires, bottleneck = checked("wires", wires, Count), checked("bottleneck", bottleneck, Count)
    limits.require_at_most(2 * wires, limits.OPS, "neurons", "Use fewer wires.")
    widest = checked("widest", widest, Count | None) or max(WIDEST, bottleneck + 1)
    ancillas = checked("ancillas", ancillas, Natural)
    if ancillas > bottleneck:
        raise QneuronError(f"more ancillas than the bottleneck of {bottleneck} add nothing. Use fewer.")
    return wired(sweep_windows(range(wires), bottleneck, widest), checked("diagonal", diagonal, bool), ancillas)


def check_bottleneck(wires: int, bottleneck: int, widest: int) -> None:
    """Refuse a bottleneck that does not fit the input, or that no neuron could hold."""
    if bottleneck > wires:
        raise QneuronError(f"a bottleneck of {bottleneck} is wider than the input, of {counted(wires, 'qubit')}.")
    if widest <= bottleneck and widest < wires:
        raise QneuronError(f"neurons must be wider than the bottleneck of {bottleneck}. Raise widest from {widest}.")
    needed = min(bottleneck + 1, wires)
    limits.require_at_most(needed, MOST_QUBITS, "qubits in a neuron", "Use a narrower bottleneck.")


def sweep_windows(order: Sequence[int], bottleneck: int, widest: int) -> list[Window]:
    """Each neuron drops one qubit and takes up the next in `order`, until the last leaves only the bottleneck."""
    check_bottleneck(len(order), bottleneck, widest)
    last = max(len(order) - widest, 0)
    return [*(Window(order[at : at + widest], widest - 1) for at in range(last)), Window(order[last:], bottleneck)]


def wired(windows: Sequence[Window], diagonal: bool, ancillas: int) -> Network:
    """The neurons encode1, encode2, ..., and then ..., decode2, decode1 on the same windows.

    Between them the dropped wires are reset. A `diagonal` code is measured instead of passed on, and a switch named
    "prepare" makes a state for each outcome; so the decoder's outputs need not be orthogonal.
    """
    *_, last = windows
    inputs = [f"q{index}" for index in range(len(windows) - 1 + len(last.qubits))]
    code = [inputs[index] for index in last.qubits[-last.kept :]]
    outputs = [f"{wire}_out" if diagonal and wire in code else wire for wire in inputs]

    def neurons(stem: str, wires: Sequence[str]) -> list[Op]:
        return [
            Unitary([wires[index] for index in window.qubits], name=f"{stem}{number}")
            for number, window in enumerate(windows, 1)
        ]

    encoder = neurons("encode", inputs)
    encoder[-1] = encoder[-1].replace(wires=[*(f"a{index}" for index in range(ancillas)), *encoder[-1].touched])
    dropped = [wire for wire in inputs if wire not in code]
    middle: list[Op] = [Reset(dropped)] if dropped else []
    if diagonal:
        middle = [
            Dephase(code, name="measure"),
            *middle,
            Switch(code, [f"{wire}_out" for wire in code], name="prepare"),
        ]
    return Network(inputs, outputs, [*encoder, *middle, *reversed(neurons("decode", outputs))])


def constant_network(state: States, bottleneck: int) -> Network:
    """An autoencoder whose decoder ignores the code, and prepares one state."""
    wires = [f"q{index}" for index in range(len(state.dims))]
    idle = [Unitary(wires[-bottleneck:], np.eye(2**bottleneck), name=name) for name in ("encode1", "decode1")]
    return Network(wires, wires, [*idle, Reset(wires), Prepare(wires, state)])
