"""The symbol that stands for each op in a diagram, and how names and angles are written."""

import math
from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import Literal, NamedTuple

from qneuron.errors import listed, printable
from qneuron.network.channels import Dephase, Postselect, Prepare, Reset
from qneuron.network.instruments import Instrument
from qneuron.network.noise import Noise
from qneuron.network.op import Op, Reversible
from qneuron.network.rus import RUS
from qneuron.network.slot import Slot
from qneuron.network.unitaries import Gate, Rotation, Switch

Glyph = Literal["gate", "trainable", "slot", "noise", "state", "accept", "measure", "not", "dot", "swap", "move"]

_CONTROLLED: dict[str, Glyph] = {"x": "not", "z": "dot"}
_ADJOINTS = {(False, False): "", (True, False): "†", (False, True): "*", (True, True): "ᵀ"}


class OpSymbol(NamedTuple):
    """What is drawn on the wires `targets`."""

    shape: Glyph
    label: str
    targets: tuple[str, ...]
    controls: tuple[str, ...] = ()
    joined: bool = True
    """Whether it acts on its targets together, and not on each by itself."""
    ordered: bool = False
    """Whether the label would be misread if the targets were taken in another order."""
    selects: bool = False
    """Whether each value of the controls picks a unitary of its own."""


def symbol(op: Op, classical: Collection[str]) -> OpSymbol:
    """The symbol of any op but a send, leaving `when` aside. `classical` holds those of its wires that are."""
    wires, name = op.touched, shortened(op.name or op.kind)
    shape: Glyph = "trainable" if op.trainable else "gate"
    adjoint = _ADJOINTS[op.inverse, op.conjugate] if isinstance(op, Reversible) else ""
    match op:
        case Gate(gate=str(gate)):
            return _named(gate, wires, classical)
        case Rotation():
            if op.angle is not None:
                angle = angle_text(-op.angle if op.inverse else op.angle)
            else:
                angle = f"−{name}" if op.inverse else name
            label = f"R{op.axis}({angle}){'*' if op.conjugate else ''}"
            return OpSymbol(shape, label, wires, ordered=len(set(op.axis)) > 1)
        case Switch():
            return OpSymbol(shape, name + adjoint, tuple(op.wires), tuple(op.controls), selects=True)
        case RUS():
            return OpSymbol(shape, f"{name}{adjoint}: rus {op.depth}", wires[-1:], wires[:-1])
        case Instrument():
            return OpSymbol(shape, name + adjoint if name.startswith(op.kind) else f"{name}{adjoint}: {op.kind}", wires)
        case Slot():
            return OpSymbol("slot", f"{name}{adjoint}: slot", wires)
        case Prepare(state=str(state)):
            state = state.lower().replace("phi", "Φ").replace("psi", "Ψ").replace("-", "−")
            state = state.upper() if state in ("ghz", "w") else state
            symmetric = len(set(state)) == 1 or state == "GHZ" or state[0] + state[2:] in "ΦΨ"
            return OpSymbol("state", f"|{shortened(state)}⟩", wires, ordered=not symmetric)
        case Prepare(state={"werner": float(fidelity)}):
            return OpSymbol("state", f"werner {fidelity:.3g}", wires)
        case Prepare():
            return OpSymbol("state", shortened(op.name or "state"), wires)
        case Reset():
            return OpSymbol("state", "|0⟩", wires, joined=False)
        case Dephase():
            return OpSymbol("measure", "M", wires, joined=False)
        case Noise():
            return OpSymbol("noise", name if op.channel is None else op.label, wires, joined=op.acts_jointly)
        case Postselect(accept="learn"):
            return OpSymbol("accept", "accept: learn", wires)
        case Postselect():
            outcomes = (each if isinstance(each, str) else ",".join(map(str, each)) for each in op.accept)
            ordered = any(len(set(outcome)) > 1 for outcome in op.accept)
            return OpSymbol("accept", shortened(f"accept {' '.join(outcomes)}", 26), wires, ordered=ordered)
    return OpSymbol(shape, name + adjoint, wires)


def conditioned(drawn: OpSymbol, op: Op, dims: Mapping[str, int]) -> OpSymbol:
    """A symbol with the wires of the op's `when` as controls. The label gives the test, unless that is "all are 1"."""
    if (condition := op.condition(dims)) is None:
        return drawn
    drawn = drawn._replace(controls=(*condition.wires, *drawn.controls), joined=True)
    values = condition.values
    if len(values) == 1 and (values == 1).all() and condition.mask.size == 2 ** len(condition.wires):
        return drawn
    if len(condition.wires) == 1:
        allowed = listed(values[:, 0], 5).replace(" ", "")
    else:
        allowed = listed(("".join(map(str, row)) if row.max() < 10 else row.tolist() for row in values), 4)
    shape = drawn.shape if drawn.shape in ("trainable", "slot", "noise", "state", "accept") else "gate"
    return drawn._replace(shape=shape, label=f"{drawn.label} if {shortened(','.join(condition.wires), 14)}={allowed}")


def _named(gate: str, wires: tuple[str, ...], classical: Collection[str]) -> OpSymbol:
    plain = gate.lstrip("c")
    count = len(gate) - len(plain)
    if plain == "z":  # Any of its wires may be called the target.
        wires = tuple(sorted(wires, key=lambda wire: wire not in classical))
    coherent = any(wire not in classical for wire in wires[:count])
    shape: Glyph = "swap" if plain == "swap" else "gate"
    if coherent:
        shape = _CONTROLLED.get(plain, shape)
    label = plain.upper().replace("DG", "†").replace("SX", "√X").replace("ISWAP", "iSWAP")
    return OpSymbol(shape, label, wires[count:], wires[:count])


def angle_text(angle: float) -> str:
    """An angle as a simple multiple of π if it is one, and otherwise to three figures.

    >>> angle_text(-3 * math.pi / 4), angle_text(math.pi), angle_text(1.5707)
    ('−3π/4', 'π', '1.57')
    """
    ratio = Fraction(angle / math.pi).limit_denominator(64)
    if not ratio or abs(angle) > 100 or abs(angle - ratio * math.pi) > 1e-9:
        return f"{angle + 0:.3g}".replace("-", "−")
    top, bottom = abs(ratio.numerator), ratio.denominator
    return f"{'−' if ratio < 0 else ''}{top if top > 1 else ''}π{f'/{bottom}' if bottom > 1 else ''}"


def shortened(name: str, most: int = 20) -> str:
    """A user's name, printable and with its middle left out if it is long."""
    tail = most // 3
    return printable(name if len(name) <= most else f"{name[: most - tail - 1]}…{name[-tail:]}")
