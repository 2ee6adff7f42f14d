"""States named by labels such as "01+" or "phi+"."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted
from qneuron.quantum.linalg import Array, kron
from qneuron.quantum.states import States

_HALF = 0.5**0.5
AXIS_LABELS = "01+-rl"
AXIS_KETS = np.array([[1, 0], [0, 1], *(_HALF * np.array([[1, 1], [1, -1], [1, 1j], [1, -1j]]))])
BELL_KETS = {
    "phi+": _HALF * np.array([1, 0, 0, 1]),
    "phi-": _HALF * np.array([1, 0, 0, -1]),
    "psi+": _HALF * np.array([0, 1, 1, 0]),
    "psi-": _HALF * np.array([0, 1, -1, 0]),
}
_BELL = re.compile("|".join(map(re.escape, BELL_KETS)))
# With a mark for each of a pair's two wires, a label has one character a wire.
_PAIR_MARKS = dict(zip(BELL_KETS, "ABCD", strict=True))
_SECOND = "="
_LEGAL = re.compile(rf"(?:{_BELL.pattern}|[0-9+\-rl ])*+")
_AS_TYPED = str.maketrans({"−": "-", "⁺": "+", "⁻": "-", "φ": "phi", "ϕ": "phi", "ψ": "psi", "|": "", ">": "", "⟩": ""})


def from_labels(labels: Sequence[str], dims: Sequence[int]) -> States:
    """The states that labels name: a digit or one of `+ - r l` a wire, or a Bell state for two.

    >>> from_labels(["0+"], (2, 2)).kets.real.round(3)
    array([[0.707, 0.707, 0.   , 0.   ]])
    """
    known = {label: _marks(label, len(dims)) for label in dict.fromkeys(labels)}
    marks = np.array([known[label] for label in labels], dtype=f"S{max(1, len(dims))}")
    table = marks.view(np.uint8).reshape(len(labels), -1)
    starts = [wire for wire in range(len(dims)) if not (table[:, wire] == ord(_SECOND)).any()]
    spans = list(zip(starts, [*starts[1:], len(dims)], strict=False))
    amplitudes = len(labels) * sum(math.prod(dims[start:stop]) for start, stop in spans)
    limits.require_memory(32 * amplitudes, "writing out these labels", "Use fewer, or Bell pairs that line up.")
    factors = []
    for start, stop in spans:
        pieces = np.ascontiguousarray(table[:, start:stop]).view(f"S{stop - start}").ravel()
        distinct, first, which = np.unique(pieces, return_index=True, return_inverse=True)
        kets = [_ket(piece.decode(), dims[start:stop], labels[row]) for piece, row in zip(distinct, first, strict=True)]
        factors.append(np.array(kets)[which])
    return States(dims, factors)


def is_label(text: str) -> bool:
    """Whether text is the label of some wires."""
    return bool(text.strip() and _LEGAL.fullmatch(_plain(text)))


def basis_label(index: int, dims: Sequence[int]) -> str:
    """The label of a basis state, from its place in counting order.

    >>> basis_label(5, (2, 3))
    '12'
    """
    return digits_label(np.unravel_index(index, dims), dims)


def digits_label(digits: Iterable[object], dims: Sequence[int]) -> str:
    """The label of a basis state, from each wire's value."""
    return ("" if max(dims, default=2) <= 10 else ",").join(map(str, digits))


def _plain(label: str) -> str:
    """A label without the ket's brackets, and with "Φ⁺" spelt "phi+"."""
    return label.lower().translate(_AS_TYPED)


def _marks(label: str, wires: int) -> str:
    text = _plain(label)
    if not _LEGAL.fullmatch(text):
        raise QneuronError(
            f"{label!r:.60} is not a label. Write one of 0 1 + - r l a wire, or phi+ phi- psi+ psi- for a pair; "
            'a whole set may be "basis", "axis", "haar", { random = N }, { file = "..." } or { array = [...] }.'
        )
    marks = _BELL.sub(lambda pair: _PAIR_MARKS[pair[0]] + _SECOND, text).replace(" ", "")
    if len(marks) != wires:
        raise QneuronError(
            f"the label {label!r:.60} is a state of {counted(len(marks), 'wire')}, where one of "
            f"{counted(wires, 'wire')} is needed. Write one character a wire."
        )
    return marks


def _ket(marks: str, dims: Sequence[int], label: str) -> Array:
    pairs = dict(zip(_PAIR_MARKS.values(), BELL_KETS.values(), strict=True))
    kets = []
    for mark, dim in zip(marks, dims, strict=True):
        if (int(mark) >= dim) if mark.isdigit() else (dim != 2):
            raise QneuronError(f"the label {label!r:.60} does not fit a wire of dimension {dim}. Use 0 to {dim - 1}.")
        if mark.isdigit():
            kets.append(np.eye(1, dim, int(mark)))
        elif mark != _SECOND:
            kets.append((pairs[mark] if mark in pairs else AXIS_KETS[AXIS_LABELS.index(mark)])[None])
    return kron(kets)[0]
