"""The symbol that stands for each op in a diagram, and how names and angles are written."""

import math
from collections.abc import Collection
from fractions import Fraction
from typing import Literal, NamedTuple

from qneuron.errors import printable
from qneuron.network.channels import Dephase, Postselect, Prepare, Reset
from qneuron.network.noise import Noise
from qneuron.network.op import Op, Trainable
from qneuron.network.rus import RUS
from qneuron.network.unitaries import Gate, Rotation, Switch

Shape = Literal["gate", "trainable", "noise", "state", "keep", "measure", "not", "dot", "swap", "move"]

_CONTROLLED: dict[str, Shape] = {"x": "not", "z": "dot"}


class Symbol(NamedTuple):
    """What is drawn on the wires `targets`."""

    shape: Shape
    label: str
    targets: tuple[str, ...]
    controls: tuple[str, ...] = ()
    joined: bool = True
    """Whether it acts on its targets together, and not on each by itself."""
    ordered: bool = False
    """Whether the label would be misread if the targets were taken in another order."""
    selects: bool = False
    """Whether each value of the controls picks a unitary of its own."""


def symbol(op: Op, classical: Collection[str]) -> Symbol:
    """The symbol of any op but a send. `classical` holds those of its wires that are measured."""
    wires, name = op.touched, shortened(op.name or op.kind)
    shape: Shape = "trainable" if isinstance(op, Trainable) and not op.fixed else "gate"
    name += "†" * (isinstance(op, Trainable) and op.inverse)
    match op:
        case Gate(gate=str(gate)):
            return _named(gate, wires, classical)
        case Rotation(angle=None):
            label = f"R{op.axis}({'−' * op.inverse}{shortened(str(op.name))})"
            return Symbol(shape, label, wires, ordered=len(set(op.axis)) > 1)
        case Rotation(angle=float(angle)):
            label = f"R{op.axis}({angle_text(-angle if op.inverse else angle)})"
            return Symbol(shape, label, wires, ordered=len(set(op.axis)) > 1)
        case Switch():
            return Symbol(shape, name, tuple(op.wires), tuple(op.controls), selects=True)
        case RUS():
            return Symbol(shape, f"{name}: rus {op.depth}", wires[-1:], wires[:-1])
        case Prepare(state=str(state)):
            state = state.lower().replace("phi", "Φ").replace("psi", "Ψ").replace("-", "−")
            return Symbol(
                "state",
                f"|{shortened(state)}⟩",
                wires,
                ordered=len(set(state)) > 1 and state[0] + state[2:] not in "ΦΨ",
            )
        case Prepare():
            return Symbol("state", shortened(op.name or "state"), wires)
        case Reset():
            return Symbol("state", "|0⟩", wires, joined=False)
        case Dephase():
            return Symbol("measure", "M", wires, joined=False)
        case Noise(channel=str()):
            return Symbol("noise", op.label, wires, joined=op.acts_jointly)
        case Noise():
            return Symbol("noise", name, wires)
        case Postselect():
            ordered = any(len(set(outcome)) > 1 for outcome in op.accept)
            return Symbol("keep", shortened(f"keep {' '.join(op.accept)}"), wires, ordered=ordered)
    return Symbol(shape, name, wires)


def _named(gate: str, wires: tuple[str, ...], classical: Collection[str]) -> Symbol:
    plain = gate.lstrip("c")
    count = len(gate) - len(plain)
    if plain == "z":  # Any of its wires may be called the target.
        wires = tuple(sorted(wires, key=lambda wire: wire not in classical))
    coherent = any(wire not in classical for wire in wires[:count])
    shape: Shape = "swap" if plain == "swap" else _CONTROLLED.get(plain, "gate") if coherent else "gate"
    label = plain.upper().replace("DG", "†").replace("SX", "√X").replace("ISWAP", "iSWAP")
    return Symbol(shape, label, wires[count:], wires[:count])


def angle_text(angle: float) -> str:
    """An angle as a simple multiple of π if it is one, and otherwise to three figures.

    >>> angle_text(-3 * math.pi / 4), angle_text(math.pi), angle_text(1.5707)
    ('−3π/4', 'π', '1.57')
    """
    share = Fraction(angle / math.pi).limit_denominator(64)
    if not share or abs(angle) > 100 or abs(angle - share * math.pi) > 1e-9:
        return f"{angle + 0:.3g}".replace("-", "−")
    top, bottom = abs(share.numerator), share.denominator
    return f"{'−' * (share < 0)}{top if top > 1 else ''}π{f'/{bottom}' * (bottom > 1)}"


def shortened(name: str, most: int = 20) -> str:
    """A user's name, printable and with its middle left out if it is long."""
    tail = most // 3
    return printable(name if len(name) <= most else f"{name[: most - tail - 1]}…{name[-tail:]}")
