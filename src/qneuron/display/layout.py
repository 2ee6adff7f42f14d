"""Where each op stands in a circuit diagram, and what is written on it. Text and pictures both draw from this."""

from typing import Literal, NamedTuple

from qneuron.network.actions import Measure
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.open_ops import Dephase, Noise, Postselect, Prepare, Reset, Send
from qneuron.network.rus import RUS
from qneuron.network.unitary_ops import Gate, Rotation, Switch

Line = Literal["none", "quantum", "classical"]


class Mark(NamedTuple):
    """One op in a diagram."""

    op: Op
    column: int
    labels: dict[str, str]
    """What is written on each wire that it acts on."""
    controls: tuple[str, ...]
    joined: bool
    """Whether it acts on its wires together, and not on each by itself."""
    after: dict[str, Line]
    """What each of its wires carries afterwards."""


def rows(network: Network) -> list[str]:
    """The wires from top to bottom: party by party, and otherwise in order of appearance."""
    parties = list(network.parties or ())
    return sorted(network.wires, key=lambda wire: parties.index(network.first_holders[wire]) if parties else 0)


def marks(network: Network) -> list[Mark]:
    """Each op, in the first column in which it crosses no earlier one."""
    place = {wire: row for row, wire in enumerate(rows(network))}
    free = [0] * len(place)
    lines: dict[str, Line] = {}
    result = []
    for op, actions in zip(network.ops, network.op_actions, strict=True):
        labels, controls = _labels(op)
        joined = not isinstance(op, Dephase | Reset | Send) and not (isinstance(op, Noise) and op.kraus is None)
        taken = [place[wire] for wire in op.touched]
        crossed = range(min(taken), max(taken) + 1) if joined else taken
        column = max(free[row] for row in crossed)
        for row in crossed:
            free[row] = column + 1
        for action in actions:
            lines |= dict.fromkeys(action.wires, "classical" if isinstance(action, Measure) else "quantum")
        result.append(
            Mark(op, column, labels, controls, joined, {wire: lines.get(wire, "quantum") for wire in op.touched})
        )
    return result


def _labels(op: Op) -> tuple[dict[str, str], tuple[str, ...]]:
    wires, controls = op.touched, 0
    label = f"{op.name or op.kind}{'†' * getattr(op, 'inverse', False)}"
    match op:
        case Gate(gate=str(name)):
            controls, label = len(name) - len(name.lstrip("c")), name.lstrip("c").upper().replace("DG", "†")
        case Rotation():
            angle = op.name if op.angle is None else f"{op.angle:.3g}"
            label = f"R{op.axis}({'−' * op.inverse}{angle})"
        case Switch():
            controls = len(op.controls)
        case RUS():
            controls, label = len(wires) - 1, f"rus{op.depth} {label}"
        case Prepare():
            label = f"|{op.state}>" if isinstance(op.state, str) else op.name or "state"
        case Reset():
            label = "|0>"
        case Dephase():
            label = "M"
        case Send():
            label = f"{'M ' * (op.channel == 'classical')}→ {op.to}"
        case Noise(channel=str(channel)):
            label = f"{channel} {op.p:g}"
        case Postselect():
            label = f"keep {' '.join(op.accept) if len(op.accept) <= 4 else 'some'}"
    return dict.fromkeys(wires[controls:], label), wires[:controls]
