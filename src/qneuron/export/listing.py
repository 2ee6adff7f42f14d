"""What the exporters that write a circuit as a program share: its opening comment, its paragraphs and its angles."""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

from qneuron.circuits.circuit import Circuit
from qneuron.circuits.instructions import Instruction, OpaqueGate


def heading(circuit: Circuit, qubit: Callable[[int], str]) -> list[str]:
    """Where the inputs and the outputs are."""
    lines = []
    for title, wires in (("Inputs", circuit.input_wires), ("Outputs", circuit.output_wires)):
        where = [f"{wire!r} on {' '.join(map(qubit, qubits))}" for wire, qubits in wires.items()]
        lines.append(f"{title}: {', '.join(where) or 'none'}")
    return lines


def acceptance_rules(circuit: Circuit, names: Sequence[str]) -> list[str]:
    """The outcomes to accept, in words, with these names for the bits. The bits that must all be 0 share one rule."""
    zeros = [names[keep.bits[0]] for keep in circuit.keep if keep.outcomes == ("0",)]
    rules = [f"{', '.join(zeros)} {'is' if len(zeros) == 1 else 'are all'} 0"] if zeros else []
    return rules + [
        f"{' '.join(names[bit] for bit in keep.bits)} is {' or '.join(keep.outcomes)}"
        for keep in circuit.keep
        if keep.outcomes != ("0",)
    ]


def bit_names(circuit: Circuit) -> list[str]:
    """Each bit by its register and its index there."""
    return [f"{name}[{index}]" for name, bits in circuit.registers.items() for index in range(len(bits))]


def slot_identifier(gate: OpaqueGate, prefix: str) -> str:
    """A name of letters, digits and underscores for a slot's gate, which no other slot's gate has.

    >>> slot_identifier(OpaqueGate("U 1", (0,), inverse=True, conjugate=False), "slot_")
    'slot_U_20_1_dg'
    """
    letters = (letter if letter.isascii() and letter.isalnum() else f"_{ord(letter):x}_" for letter in gate.name)
    suffix = [["", "_conjugate"], ["_dg", "_transpose"]][gate.inverse][gate.conjugate]
    return f"{prefix}{''.join(letters)}{suffix}"


def paragraphs(circuit: Circuit, lines: Callable[[Iterable[Instruction]], Iterable[str]], comment: str) -> list[str]:
    """The lines of every step. Each named op is a paragraph under its name, quoted so that it stays one comment."""
    text: list[str] = []
    apart = True
    for name, _, steps, _ in circuit.parts:
        if name is not None:
            text += ["", f"{comment} {name!r}"]
        elif apart:
            text.append("")
        text += lines(steps)
        apart = name is not None
    return text


def angles_text(angles: Iterable[float], pi: str) -> str:
    """Angles with all their digits, or as simple fractions of π where they are those.

    >>> angles_text([-3 * math.pi / 4, 0.0, math.pi / 2 + 5e-10], "pi")
    '-3*pi/4, 0, 1.5707963272948966'
    """
    return ", ".join(_angle_text(angle, pi) for angle in angles)


def multiple_of_pi(angle: float) -> Fraction | None:
    """An angle over π, if that is a multiple of 1/24."""
    parts = round(angle / math.pi * 24) if abs(angle) < 100 else 0
    return Fraction(parts, 24) if abs(angle - parts * math.pi / 24) <= 1e-14 else None


def _angle_text(angle: float, pi: str) -> str:
    if (fraction := multiple_of_pi(angle)) is None:
        return repr(angle)
    top, bottom = fraction.as_integer_ratio()
    multiple = {0: "0", 1: pi, -1: f"-{pi}"}.get(top, f"{top}*{pi}")
    return f"{multiple}/{bottom}" if bottom > 1 else multiple
