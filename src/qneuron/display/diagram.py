"""A network as a text diagram."""

from qneuron.display.layout import Line, Mark, marks, rows
from qneuron.errors import counted
from qneuron.network.network import Network

_MOST_WIRES, _MOST_COLUMNS = 40, 60
_STROKES: dict[Line, str] = {"none": " ", "quantum": "─", "classical": "═"}


def diagram(network: Network, width: int = 100) -> str:
    """Time runs to the right, folded at `width`. A double line is a measured wire, and ● is a control.

    >>> from qneuron import Dephase, Gate
    >>> print(diagram(Network(["a"], ["b"], [Dephase(["a"]), Gate(["a", "b"], "cx")])))
    a in ─[M]═══●══
                │
    b          [X]─ out
    """
    wires = rows(network)[:_MOST_WIRES]
    columns: dict[int, list[Mark]] = {}
    for mark in marks(network):
        columns.setdefault(mark.column, []).append(mark)
    lines: dict[str, Line] = {wire: "quantum" if wire in network.inputs else "none" for wire in network.wires}
    held = {wire: f" ({party})" for wire, party in network.first_holders.items()}
    names = _padded([f"{printable(wire + held.get(wire, ''))}" for wire in wires])
    blocks = [_beside(names, _padded([" in" * (wire in network.inputs) + " " for wire in wires]))]
    for column in range(min(len(columns), _MOST_COLUMNS)):
        cells = _column(columns[column], wires, lines)
        if len(blocks[-1][0]) + len(cells[0]) > width - 5 and column:
            blocks[-1] = _beside(blocks[-1], _padded([" »"] * len(wires)))
            blocks.append(_beside(names, _padded([" » "] * len(wires))))
        blocks[-1] = _beside(blocks[-1], cells)
    whole = len(columns) <= _MOST_COLUMNS
    ends = [(" out" if wire in network.outputs else "") if whole else " …" for wire in wires]
    blocks[-1] = _beside(blocks[-1], _padded(ends))
    text = "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks)
    left_out = [
        counted(count, noun)
        for count, noun in (
            (len(network.wires) - len(wires), "more wire"),
            (len(columns) - _MOST_COLUMNS, "more column"),
        )
        if count > 0
    ]
    return text + (f"\n(and {' and '.join(left_out)})" if left_out else "")


def printable(text: str) -> str:
    """A user's name with any control character made harmless to a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _column(column: list[Mark], wires: list[str], lines: dict[str, Line]) -> list[str]:
    """One column's text, a line for each wire and one between each two. Brings `lines` past it."""
    row = {wire: 2 * place for place, wire in enumerate(wires)}
    signs: dict[int, str] = {}
    before = dict(lines)
    for mark in column:
        places = [row.get(wire, 2 * len(wires)) for wire in mark.op.touched]
        for place in range(min(places), max(places)) if mark.joined else ():
            crossing = place % 2 == 0 and place < 2 * len(wires) and lines[wires[place // 2]] != "none"
            signs[place] = "┼" if crossing else "│"
        signs |= {row[wire]: "●" for wire in mark.controls if wire in row}
        signs |= {row[wire]: f"[{printable(label)}]" for wire, label in mark.labels.items() if wire in row}
        lines |= mark.after
    size = max(map(len, signs.values()), default=1) + 2
    cells = []
    for place in range(2 * len(wires) - 1):
        wire, sign = wires[place // 2], signs.get(place, "")
        left, right = (" " if place % 2 else _STROKES[state[wire]] for state in (before, lines))
        cells.append((left * ((size - len(sign)) // 2) + sign).ljust(size, right))
    return cells


def _padded(texts: list[str]) -> list[str]:
    """Texts of one width, with a blank line between each two."""
    size = max(map(len, texts))
    return [line.ljust(size) for text in texts for line in (text, "")][:-1]


def _beside(left: list[str], right: list[str]) -> list[str]:
    return [a + b for a, b in zip(left, right, strict=True)]
