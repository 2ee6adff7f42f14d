"""A network as a text diagram."""

from rich.cells import cell_len

from qneuron.network.network import Network
from qneuron.viz.layout import Column, DiagramLayout, Fold, Mark, folds
from qneuron.viz.symbols import shortened

_STROKES = {None: " ", "quantum": "─", "classical": "═"}
_UPRIGHTS = {False: {"─": "┼", "═": "╪", " ": "│"}, True: {"─": "╫", "═": "╬", " ": "║"}}
_CORNERS = {  # Where a sent wire leaves its row, and where it arrives, at the upper and the lower end of its line.
    False: (("╮", "╯"), ("╭", "╰")),
    True: (("╗", "╝"), ("╔", "╚")),
}
_GLYPHS = {"dot": "●", "swap": "×", "move": " "}
_BORDER = "┄"


def diagram(network: Network, width: int = 100) -> str:
    """Time runs to the right, folded at `width`. A double line is a classical wire, ● a control and ■ a switch's.

    >>> from qneuron import Dephase, Gate
    >>> print(diagram(Network(["a"], ["b"], [Dephase(["a"]), Gate(["a", "b"], "cx")])))
    a in  ─[M]═══●
                 ║
    b |0⟩ ──────[X]═ out
    """
    layout = DiagramLayout(network)
    names = [*(f"{layout.name(wire)} |0⟩" for wire in network.wires), *map(shortened, network.parties or ())]
    room = width - max(map(cell_len, names)) - len("  out")
    return "\n\n".join(_TextFold(fold).text() for fold in folds(layout, room, _width))


def _width(mark: Mark) -> int:
    tall = any(len(box) > 1 for box in mark.boxes)
    return 3 if mark.shape in _GLYPHS else cell_len(mark.label) + (6 if tall else 4)


class _TextFold:
    """One fold as a grid of characters: a line for each row, one between each two, and one above each lane."""

    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        heads = [rows.start for _, rows in fold.lanes]
        first = 1 if heads else 0  # The first lane's name takes a line.
        self._y = [first + 2 * row for row in range(len(fold.labels))]
        size = int(sum(column.width for column in fold.columns))
        self._grid = [[" "] * size for _ in range(self._y[-1] + 1)]
        for head in heads:
            self._write(self._y[head] - 1, 0, _BORDER * size)
        left = 0
        for column in fold.columns:
            self._column(column, left, int(column.width))
            left += int(column.width)
        for y in (y for y, label in zip(self._y, fold.labels, strict=True) if not label.wire):
            self._grid[y] = [" " if cell == " " else "⋮" for cell in self._grid[y]]

    def text(self) -> str:
        """The grid, with the names to its left and right."""
        fold, lefts, rights = self._fold, [""] * len(self._grid), [""] * len(self._grid)
        names = max(cell_len(label.wire) for label in fold.labels)
        for row, label in enumerate(fold.labels):
            lefts[self._y[row]] = f"{_padded(label.wire or '⋮', names)} {fold.start_of(row)}".rstrip()
            rights[self._y[row]] = f" {label.end}"
        margin = max(map(cell_len, [*lefts, *(party for party, _ in fold.lanes)])) + 1
        for party, rows in fold.lanes:
            lefts[self._y[rows.start] - 1] = _padded(f"{party} ", margin, _BORDER)
        parts = zip(lefts, self._grid, rights, strict=True)
        lines = [(_padded(left, margin) + "".join(cells) + right).rstrip() for left, cells, right in parts]
        return "\n".join([*lines, "", f"({fold.note})"] if fold.note else lines)

    def _column(self, column: Column, left: int, width: int) -> None:
        middle = left + width // 2
        for row, before in column.before.items():
            strokes = _STROKES[before] * (middle - left)
            self._write(self._y[row], left, strokes.ljust(width, _STROKES[column.after[row]]))
        for mark in column.marks:
            if len(mark.span) > 1:
                uprights = _UPRIGHTS[mark.doubled]
                for y in range(self._y[mark.span[0]], self._y[mark.span[-1]] + 1):
                    self._grid[y][middle] = uprights.get(self._grid[y][middle], uprights[" "])
            for row in mark.controls:
                self._write(self._y[row], middle, "■" if mark.selects else "●")
            self._targets(mark, column, middle)

    def _targets(self, mark: Mark, column: Column, middle: int) -> None:
        if mark.shape not in _GLYPHS:
            for box in mark.boxes:
                self._box(box, mark.label, column, middle)
            return
        for row in mark.targets:
            leaving, arriving = _CORNERS[mark.doubled]
            upper, lower = arriving if column.before[row] is None else leaving
            corner = upper if row == mark.span[0] else lower
            self._write(self._y[row], middle, corner if mark.shape == "move" else _GLYPHS[mark.shape])

    def _box(self, rows: range, label: str, column: Column, middle: int) -> None:
        size = cell_len(label) + 2
        if len(rows) == 1:
            self._write(self._y[rows[0]], middle - size // 2, f"[{label}]")
            return
        top, bottom = self._y[rows[0]], self._y[rows[-1]]
        wired = {self._y[row]: (bool(column.before[row]), bool(column.after[row])) for row in rows}
        for y in range(top, bottom + 1):
            inside = f" {label} " if y == (top + bottom) // 2 else ("─" if y in (top, bottom) else " ") * size
            left, right = ("┌┬", "┐┬") if y == top else ("└┴", "┘┴") if y == bottom else ("│┤", "│├")
            enters, leaves = wired.get(y, (False, False))
            self._write(y, middle - size // 2 - 1, left[enters] + inside + right[leaves])

    def _write(self, y: int, x: int, text: str) -> None:
        """A letter that is two cells wide empties the second, and an accent joins the letter before it."""
        for letter in text:
            size = cell_len(letter)
            if size:
                self._grid[y][x : x + size] = [letter, ""][:size]
            else:
                self._grid[y][x - 1] += letter
            x += size


def _padded(text: str, size: int, filler: str = " ") -> str:
    return text + filler * (size - cell_len(text))
