"""States named by labels such as "01+" or "phi+"."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted, listed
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
_WHOLE = ("ghz", "w")  # These take all the wires, however many.
_BELL = re.compile("|".join(map(re.escape, BELL_KETS)))
# An entangled state is coded as a letter on its first wire and _FURTHER on the others: one character a wire.
_LETTERS = dict(zip([*BELL_KETS, *_WHOLE], "ABCDGW", strict=True))
_FURTHER = "="
_LEGAL = re.compile(rf"(?:{_BELL.pattern}|[0-9+\-rl ])*+")
_AS_TYPED = str.maketrans({"−": "-", "⁺": "+", "⁻": "-", "φ": "phi", "ϕ": "phi", "ψ": "psi", "|": "", ">": "", "⟩": ""})


def from_labels(labels: Sequence[str], dims: Sequence[int]) -> States:
    """The states that labels name: a digit or one of `+ - r l` a wire, a Bell state for two, or "ghz" or "w".

    >>> from_labels(["0+"], (2, 2)).kets.real.round(3)
    array([[0.707, 0.707, 0.   , 0.   ]])
    """
    known = {label: _marks(label, len(dims)) for label in dict.fromkeys(labels)}
    marks = np.array([known[label] for label in labels], dtype=f"S{max(1, len(dims))}")
    table = marks.view(np.uint8).reshape(len(labels), -1)
    starts = [wire for wire in range(len(dims)) if not (table[:, wire] == ord(_FURTHER)).any()]
    spans = list(zip(starts, [*starts[1:], len(dims)], strict=False))
    amplitudes = len(labels) * sum(math.prod(dims[start:stop]) for start, stop in spans)
    limits.require_memory(32 * amplitudes, "writing out these labels", "Use fewer wires or labels.")
    factors = []
    for start, stop in spans:
        pieces = np.ascontiguousarray(table[:, start:stop]).view(f"S{stop - start}").ravel()
        distinct, first, which = np.unique(pieces, return_index=True, return_inverse=True)
        kets = [_ket(piece.decode(), dims[start:stop], labels[row]) for piece, row in zip(distinct, first, strict=True)]
        factors.append(np.array(kets)[which])
    return States(dims, factors)


def is_label(text: str) -> bool:
    """Whether text is the label of some wires."""
    return bool(text.strip() and (_LEGAL.fullmatch(_plain(text)) or _plain(text) in _WHOLE))


def label_wires(label: str) -> int | None:
    """How many wires a label is a state of, or None for "ghz" and "w", which fit any number."""
    text = _plain(label)
    return None if text in _WHOLE else len(_BELL.sub("00", text).replace(" ", ""))


def basis_label(index: int, dims: Sequence[int]) -> str:
    """The label of a basis state, from its index in counting order.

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
    if text in _WHOLE:
        return _LETTERS[text].ljust(wires, _FURTHER)
    if not _LEGAL.fullmatch(text):
        raise QneuronError(
            f"{label!r:.60} is not a label. Write one of 0 1 + - r l a wire, phi+ phi- psi+ psi- for a pair, or "
            'ghz or w for all; a whole set may be "basis", "axis", "haar", { random = N }, { file = "..." } or '
            "{ array = [...] }."
        )
    marks = _BELL.sub(lambda pair: _LETTERS[pair[0]] + _FURTHER, text).replace(" ", "")
    if len(marks) != wires:
        raise QneuronError(
            f"the label {label!r:.60} is a state of {counted(len(marks), 'wire')}, where one of "
            f"{counted(wires, 'wire')} is needed. Write one character a wire."
        )
    return marks


def _ket(marks: str, dims: Sequence[int], label: str) -> Array:
    spans = [found.span() for found in re.finditer(f".{_FURTHER}*", marks)]
    return kron([_factor(marks[start], dims[start:stop], label)[None] for start, stop in spans])[0]


def _factor(mark: str, dims: Sequence[int], label: str) -> Array:
    """The state of one wire, or of the wires that one entangled state covers."""
    strides = [math.prod(dims[wire + 1 :]) for wire in range(len(dims))]
    if mark.isdigit() and int(mark) < dims[0]:
        support = [int(mark)]
    elif mark in (_LETTERS["phi+"], _LETTERS["ghz"]) and len(set(dims)) == 1:
        support = [level * sum(strides) for level in range(dims[0])]
    elif mark == _LETTERS["w"]:
        support = strides
    elif not mark.isdigit() and set(dims) == {2}:
        pairs = {_LETTERS[name]: ket for name, ket in BELL_KETS.items()}
        return pairs[mark] if mark in pairs else AXIS_KETS[AXIS_LABELS.index(mark)]
    elif len(dims) == 1:
        raise QneuronError(
            f"the label {label!r:.60} does not fit a wire of dimension {dims[0]}. Use 0 to {dims[0] - 1}."
        )
    else:
        raise QneuronError(
            f"the label {label!r:.60} does not fit wires of dimensions {listed(dims)}. "
            "phi+ and ghz need equal dimensions, and the other Bell states need qubits."
        )
    ket = np.zeros(math.prod(dims))
    ket[support] = (1 / len(support)) ** 0.5
    return ket
