"""Weights held on wires of their own, so that one circuit runs a superposition of networks."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from qneuron.errors import QneuronError, at, unknown
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.rus import RUS
from qneuron.network.unitaries import Gate
from qneuron.spec import Name, checked


def weight_registers(network: Network, step: float, bits: int = 1, neurons: Sequence[str] | None = None) -> Network:
    """The network with a register of `bits` wires for each weight and bias of its rus neurons.

    A register that holds the binary number m adds m · `step` radians to the op's own value, or to zero if it has none.
    The registers follow the network's inputs, and its outputs too: neuron by neuron, the weights and then the bias,
    each with its most significant wire first.

    Args:
        network: Any network with rus ops. Those that get registers are fixed, and the others can still be trained.
        step: The angle that a register's least significant wire adds.
        bits: The wires in each register.
        neurons: The names of the ops that get registers. By default every rus op does.

    >>> from qneuron import layers
    >>> weight_registers(layers([2, 1], {"op": "rus"}), 0.5).inputs
    ('x1', 'x2', 'y1.w1', 'y1.w2', 'y1.b')
    """
    if not isinstance(network, Network):
        raise QneuronError(f"weight_registers takes a Network, not {network!r:.60}.")
    step, bits = checked("step", step, float), checked("bits", bits, Annotated[int, msgspec.Meta(ge=1, le=32)])
    chosen = _chosen(network, checked("neurons", neurons, list[Name] | None))
    steps = [step * 2**power for power in reversed(range(bits))]
    ops: list[Op] = []
    registers: list[str] = []
    for op in network.ops:
        if not isinstance(op, RUS) or op.name not in chosen:
            ops.append(op)
            continue
        held = _registers(op, bits)
        ops += _reading(op, held, steps)
        registers += [wire for register in held for wire in register]
    registers = list(dict.fromkeys(registers))  # Ops of one name share their weights, and so their registers.
    for wire in network.wires.keys() & {*registers, *map(_product, registers)}:
        raise QneuronError(f"the wire {wire!r} is needed for a register. Rename yours.")
    return network.replace(inputs=[*network.inputs, *registers], outputs=[*network.outputs, *registers], ops=ops)


def _chosen(network: Network, names: Sequence[str] | None) -> set[str]:
    known = dict.fromkeys(str(op.name) for op in network.ops if isinstance(op, RUS))
    for name in names or ():
        if name not in known:
            with at("neurons"):
                raise unknown("rus op", name, known)
    if not (chosen := set(known if names is None else names)):
        raise QneuronError('there is no rus op to give registers to. Build the network with { op = "rus" } neurons.')
    return chosen


def _registers(op: RUS, bits: int) -> list[list[str]]:
    """The wires that hold each weight, and then the bias."""
    stems = [*(f"{op.name}.w{number}" for number in range(1, len(op.wires))), f"{op.name}.b"]
    return [[stem] if bits == 1 else [f"{stem}.{bit + 1}" for bit in range(bits)] for stem in stems]


def _product(wire: str) -> str:
    """The ancilla that holds a register's wire times the input that it weighs."""
    return f"{wire}.and"


def _reading(op: RUS, registers: list[list[str]], steps: list[float]) -> list[Op]:
    """Toffolis multiply inputs by weights, the neuron reads the products, and the same Toffolis un-compute them."""
    *inputs, target = op.wires
    *weights, bias = registers
    toffolis = [
        Gate([source, wire, _product(wire)], "ccx")
        for source, register in zip(inputs, weights, strict=True)
        for wire in register
    ]
    given = {wire: weight for wire, weight in zip(inputs, op.weights or (), strict=False) if weight}
    wires = [*given, *(gate.wires[-1] for gate in toffolis), *bias, target]
    values = [*given.values(), *steps * len(registers)]
    neuron = op.replace(wires=wires, weights=values, bias=op.bias or 0.0, angles="free", fixed=True)
    return [*toffolis, neuron, *toffolis]
