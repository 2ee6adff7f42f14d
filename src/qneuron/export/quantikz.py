"""A circuit as a LaTeX document that draws it with the quantikz library."""

import itertools
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Unpack

from qneuron import limits
from qneuron.circuits.circuit import Circuit
from qneuron.circuits.compile import CircuitOptions, to_circuit
from qneuron.circuits.gate import StandardGate
from qneuron.circuits.instructions import (
    Conditional,
    Instruction,
    KrausChannel,
    Measurement,
    OpaqueGate,
    QubitReset,
    RetryLoop,
    UnitaryBlock,
    qubits_of,
    walk,
)
from qneuron.export.listing import acceptance_rules, multiple_of_pi
from qneuron.tasks.subjects import Subject

MOST_QUBITS = 64
MOST_COLUMNS = 2000
_COLUMNS_A_PAGE = 24
_LABEL_COLUMNS = 4  # The room that the label of a dashed box needs.
_SYMBOLS = {"sx": r"\sqrt{X}", "sxdg": r"\sqrt{X}^\dagger", "sdg": r"S^\dagger", "tdg": r"T^\dagger", "u3": "U"}
_SYMBOLS |= {"rx": "R_x", "ry": "R_y", "rz": "R_z", "rxx": "R_{xx}", "rzz": "R_{zz}", "iswap": r"\mathrm{iSWAP}"}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi"
_GREEK += " omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_MACROS = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True))


def to_quantikz(model: Subject, *, matrices: bool = False, **options: Unpack[CircuitOptions]) -> str:
    r"""A model as a LaTeX document, with the options of `to_circuit`. With `matrices`, a unitary stays one box.

    >>> from qneuron import Gate, Network
    >>> print(*to_quantikz(Network(["a"], ["b"], [Gate(["a", "b"], "cx")])).splitlines()[5:7], sep="\n")
    \lstick{\textrm{a}} & \ctrl{1} & \qw \\
    \lstick{$|0\rangle$} & \targ{} & \qw \rstick{\textrm{b}}
    """
    return quantikz_text(to_circuit(model, **options), matrices)


def quantikz_text(circuit: Circuit, matrices: bool = False) -> str:
    """A circuit as a LaTeX document. A long one is cut into pages."""
    used = {qubit for step in walk(circuit.steps) for qubit in qubits_of(step)}
    qubits = sorted(used.union(circuit.inputs, circuit.outputs))
    limits.require_at_most(len(qubits), MOST_QUBITS, "qubits in a drawing", "Use --reuse, or qneuron show.")
    grid = _Grid(qubits, matrices)
    for part in circuit.parts:
        grid.add(part.steps, latex(part.name or "U"))
    starts, ends = (_labels(wires) for wires in (circuit.input_wires, circuit.output_wires))
    lines = [r"\documentclass[border=8pt,multi=page]{standalone}", r"\usepackage{amsmath,tikz}"]
    lines += [r"\usetikzlibrary{quantikz}\newenvironment{page}{}{}", r"\begin{document}"]
    width = max(1, *grid.ends)
    for first in range(0, width, _COLUMNS_A_PAGE):
        columns = range(first, min(first + _COLUMNS_A_PAGE, width))
        cells, rows = grid.page(columns), []
        for row, qubit in enumerate(qubits):
            start = r"$\cdots$" if first else starts.get(qubit, r"$|0\rangle$")
            end = r"$\cdots$" if columns.stop < width else ends.get(qubit)
            last = rf"\qw \rstick{{{end}}}" if end else r"\qw"
            rows.append(" & ".join([rf"\lstick{{{start}}}", *cells[row], last]))
        lines += [r"\begin{page}\begin{quantikz}", " \\\\\n".join(rows), r"\end{quantikz}"]
        if columns.stop == width and circuit.keep:
            rules = acceptance_rules(circuit, [f"$c_{{{bit}}}$" for bit in range(circuit.bits)])
            lines.append(rf"\parbox{{4cm}}{{\raggedright Accept if {'; '.join(rules)}.}}")
        lines.append(r"\end{page}")
    return "\n".join([*lines, r"\end{document}", ""])


def latex(text: str) -> str:
    r"""A user's text, in which no character has a meaning to LaTeX.

    >>> print(latex("ψ_1"))
    \textrm{$\psi$\texttt{\symbol{95}}1}
    """
    return rf"\textrm{{{''.join(map(_character, text[:60]))}}}"


def _character(letter: str) -> str:
    if letter in _MACROS:
        return f"$\\{_MACROS[letter]}$"
    if ord(letter) < 256 and (base := unicodedata.normalize("NFD", letter)[0]).isascii() and base.isalnum():
        return letter
    if " " <= letter <= "~":
        return letter if letter in " .()+" else rf"\texttt{{\symbol{{{ord(letter)}}}}}"
    return f"(U+{ord(letter):04X})"


def _labels(wires: dict[str, tuple[int, ...]]) -> dict[int, str]:
    return {
        qubit: latex(wire) if len(qubits) == 1 else f"{latex(wire)}$_{{{index}}}$"
        for wire, qubits in wires.items()
        for index, qubit in enumerate(qubits)
    }


class _Frame(NamedTuple):
    """The dashed box round the body of a conditional or a loop."""

    rows: range
    columns: range
    label: str


class _Grid:
    """Cells by row and column. Each gate goes in the first column where all the rows that it spans are free."""

    def __init__(self, qubits: Sequence[int], matrices: bool) -> None:
        self._rows, self._matrices = {qubit: row for row, qubit in enumerate(qubits)}, matrices
        self._cells: dict[tuple[int, int], str] = {}
        self._frames: list[_Frame] = []
        self.ends = [0] * len(qubits)
        """The first free column of each row."""
        self._known: dict[int, int] = {}
        """The first column in which each bit is known."""

    def page(self, columns: range) -> list[list[str]]:
        cells = [[self._cells.get((row, column), r"\qw") for column in columns] for row in self._rows.values()]
        for rows, spanned, label in self._frames:
            if steps := range(max(spanned.start, columns.start), min(spanned.stop, columns.stop)):
                keys = f"wires={len(rows)},steps={len(steps)},style={{dashed,rounded corners,inner sep=1pt}}"
                cells[rows.start][steps.start - columns.start] += rf" \gategroup[{keys}]{{\footnotesize {label}}}"
        return cells

    def add(self, steps: Iterable[Instruction], name: str) -> None:
        for step in steps:
            match step:
                case StandardGate():
                    self._gate(step)
                case UnitaryBlock(unitary) if self._matrices:
                    self._box(unitary.qubits, name)
                case UnitaryBlock():
                    self.add(step.gates, name)
                case OpaqueGate(slot, qubits, inverse, conjugate):
                    self._box(qubits, latex(slot) + [["", "^*"], [r"^\dagger", "^T"]][inverse][conjugate])
                case KrausChannel(_, qubits):
                    self._box(qubits, r"\mathcal{N}")
                case Measurement(qubit, bit):
                    self._known[bit] = 1 + self._put({self._rows[qubit]: rf"\meter{{$c_{{{bit}}}$}}"})
                case QubitReset(qubit):
                    self._box([qubit], r"|0\rangle")
                case Conditional(bits, 1, (StandardGate("x" | "y" | "z" as pauli, qubits),)) if len(bits) == 1:
                    self._align(self._span(qubits), bits)
                    self._box(qubits, f"{pauli.upper()}^{{c_{{{bits[0]}}}}}")
                case Conditional(bits, value, (StandardGate(_, (qubit,)) as gate,)):
                    self._align(self._span([qubit]), bits)
                    self._box([qubit], rf"\underset{{{_condition(bits, value)}}}{{{_symbol(gate)}}}")
                case Conditional(bits, value, body):
                    self._framed(body, name, bits, f"if ${_condition(bits, value)}$")
                case RetryLoop(bit, most, body):
                    cap = "" if most is None else rf", ${{\le}}{most}$ times"
                    self._framed(body, name, [bit], f"while $c_{{{bit}}}${cap}")

    def _gate(self, gate: StandardGate) -> None:
        targets = [self._rows[qubit] for qubit in gate.targets]
        if gate.plain == "swap":
            cells = {targets[0]: rf"\swap{{{targets[1] - targets[0]}}}", targets[1]: r"\targX{}"}
        elif gate.controls and gate.plain in ("x", "z"):
            cells = {targets[0]: r"\targ{}" if gate.plain == "x" else r"\control{}"}
        else:
            cells = _linked(targets, _symbol(gate))
        controls = (self._rows[qubit] for qubit in gate.controls)
        self._put(cells | {row: rf"\ctrl{{{targets[0] - row}}}" for row in controls})

    def _box(self, qubits: Sequence[int], label: str) -> None:
        rows = self._span(qubits)
        if len(rows) == len(qubits) > 1:
            self._put(dict.fromkeys(rows, r"\qw") | {rows.start: rf"\gate[wires={len(rows)}]{{{label}}}"})
        else:
            self._put(_linked([self._rows[qubit] for qubit in qubits], label))

    def _framed(self, body: Sequence[Instruction], name: str, bits: Iterable[int], label: str) -> None:
        if qubits := [qubit for step in walk(body) for qubit in qubits_of(step)]:
            rows = self._span(qubits)
            start = self._align(rows, bits)
            self.add(body, name)
            self._frames.append(_Frame(rows, columns := range(start, self._align(rows)), label))
            for _ in range(max(1, _LABEL_COLUMNS - len(columns))):
                self._put(dict.fromkeys(rows, r"\qw"))

    def _span(self, qubits: Sequence[int]) -> range:
        return range(self._rows[min(qubits)], self._rows[max(qubits)] + 1)

    def _align(self, rows: range, bits: Iterable[int] = ()) -> int:
        """Move some rows on to the first column where all are free and some bits are known."""
        column = max([*self.ends[rows.start : rows.stop], *(self._known.get(bit, 0) for bit in bits)])
        self.ends[rows.start : rows.stop] = [column] * len(rows)
        return column

    def _put(self, cells: dict[int, str]) -> int:
        rows = range(min(cells), max(cells) + 1)
        column = self._align(rows)
        limits.require_at_most(column + 1, MOST_COLUMNS, "columns in a drawing", "Simplify it, or use --matrices.")
        self._cells |= {(row, column): cell for row, cell in cells.items()}
        self.ends[rows.start : rows.stop] = [column + 1] * len(rows)
        return column


def _linked(rows: Sequence[int], label: str) -> dict[int, str]:
    """One gate on rows that need not be neighbours, as a box on each with a line between them."""
    rows = sorted(rows)
    cells = dict.fromkeys(rows, rf"\gate{{{label}}}")
    return cells | {row: rf"{cells[row]} \vqw{{{below - row}}}" for row, below in itertools.pairwise(rows)}


def _symbol(gate: StandardGate) -> str:
    angles = f"({', '.join(map(_angle, gate.angles))})" if gate.angles else ""
    return _SYMBOLS.get(gate.plain, gate.plain.upper()) + angles


def _condition(bits: range, value: int) -> str:
    """A test of some bits, with their values in the order of the bits."""
    indices = str(bits[0]) if len(bits) == 1 else f"{bits[0]}..{bits[-1]}"
    return f"c_{{{indices}}} = {''.join(str(value >> index & 1) for index in range(len(bits)))}"


def _angle(angle: float) -> str:
    if (fraction := multiple_of_pi(angle)) is None:
        mantissa, _, exponent = f"{angle:.4g}".partition("e")
        return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa
    multiple = {0: "0", 1: r"\pi", -1: r"-\pi"}.get(fraction.numerator, rf"{fraction.numerator}\pi")
    return multiple if fraction.denominator == 1 else f"{multiple}/{fraction.denominator}"
