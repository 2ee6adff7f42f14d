"""What the exporters that write a circuit as a program share: its opening comment, its paragraphs and its angles."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction

from qneuron.circuits.circuit import Circuit
from qneuron.circuits.steps import Step


def heading(circuit: Circuit, qubit: Callable[[int], str]) -> list[str]:
    """Where the inputs and the outputs are."""
    network = circuit.model.network
    ends = ("Inputs", network.inputs, circuit.inputs), ("Outputs", network.outputs, circuit.outputs)
    return [
        f"{title}: " + (", ".join(f"{wire!r} on {qubit(n)}" for wire, n in zip(wires, numbers, strict=True)) or "none")
        for title, wires, numbers in ends
    ]


def keep_rules(circuit: Circuit) -> list[str]:
    """The outcomes to keep, in words. The bits that must all be 0 share one rule."""
    names = bit_names(circuit)
    zeros = [names[keep.bits[0]] for keep in circuit.keep if keep.outcomes == ("0",)]
    rules = [f"{', '.join(zeros)} {'is' if len(zeros) == 1 else 'are all'} 0"] if zeros else []
    return rules + [
        f"{' '.join(names[bit] for bit in keep.bits)} is {' or '.join(keep.outcomes)}"
        for keep in circuit.keep
        if keep.outcomes != ("0",)
    ]


def bit_names(circuit: Circuit) -> list[str]:
    """Each bit by its register and its place there."""
    return [f"{name}[{place}]" for name, bits in circuit.registers.items() for place in range(len(bits))]


def paragraphs(circuit: Circuit, lines: Callable[[Iterable[Step]], Iterable[str]], comment: str) -> list[str]:
    """The lines of every step. Each named op is a paragraph under its name, quoted so that it stays one comment."""
    text: list[str] = []
    apart = True
    for name, steps in circuit.parts:
        text += [""] * (apart or name is not None) + [f"{comment} {name!r}"] * (name is not None)
        text += lines(steps)
        apart = name is not None
    return text


def angles_text(angles: Iterable[float], pi: str) -> str:
    """Angles with all their digits, or as simple fractions of π where they are those.

    >>> angles_text([-3 * math.pi / 4, 0.0, math.pi / 2 + 5e-10], "pi")
    '-3*pi/4, 0, 1.5707963272948966'
    """
    return ", ".join(_angle_text(angle, pi) for angle in angles)


def _angle_text(angle: float, pi: str) -> str:
    parts = round(angle / math.pi * 24) if abs(angle) < 100 else 0
    if abs(angle - parts * math.pi / 24) > 1e-14:
        return repr(angle)
    top, bottom = Fraction(parts, 24).as_integer_ratio()
    return {0: "0", 1: pi, -1: f"-{pi}"}.get(top, f"{top}*{pi}") + f"/{bottom}" * (bottom > 1)
