"""Numbers as Python, MATLAB, Julia, Mathematica and spreadsheets write them."""

import ast
import cmath
import operator
import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array

_LONGEST = 200
_RESPELLINGS = {"−": "-", " + ": "+", " - ": "-", "*^": "e", "*I": "j", " I": "j", "im": "j", "i": "j"}
_REAL = r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eEdD][+-]?\d+)?"
_PAIR = re.compile(rf"(?:\b[Cc]omplex[(\[]|(?<!\w)\() *({_REAL}) *, *({_REAL}) *[)\]]")
_MEANT_AS_NUMBER = re.compile(
    r"[\W_]*(?:\d*[.,]\d|\d+[^\w\s]|\d+$).*|.*(?:sqrt|√).*|\W*(?:complex|np\.\w+|exp|cos|sin)[(\[].*|n/?a|null|none|#.*|=.*",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?!.*sqrt)[a-z_]+[0-9][a-z0-9_]*", re.IGNORECASE)  # Such as psi7: no need to try parsing it.
_TO_PYTHON = (
    (r"^=", ""),  # A spreadsheet's formula.
    (r"`[\d.`]*", ""),  # Mathematica's marks of precision.
    (r"np\.(?:int|float|complex)\d+", ""),  # The repr of NumPy's scalars.
    (r"\bpi\(\)", "pi"),
    (r"(?<![\w.])0+(?=\d)", ""),
    (r"(?<=[\d.])(?:\*\^|d)(?=[+-]?\d)", "e"),
    (r"(?<=[\d.)])\s*(?=(?:im?|j)\b)", "*"),
    (r"(?:√|sqrt)([\d.]+)", r"sqrt(\1)"),
    (r"√", "sqrt"),
    (r"\be\^", f"{cmath.e}^"),
    (r"\^", "**"),
)
_NAMES: dict[str, complex] = {"i": 1j, "j": 1j, "im": 1j, "true": 1, "false": 0}
_NAMES |= {"pi": cmath.pi, "π": cmath.pi, "inf": cmath.inf, "infinity": cmath.inf}
_FUNCTIONS = {"sqrt": cmath.sqrt, "exp": cmath.exp, "cos": cmath.cos, "sin": cmath.sin}
_OPERATORS: dict[type, Callable[..., complex]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: lambda value: 0 - value,  # Negation would leave -0j, which puts a square root on the wrong branch.
}


def parse_number(text: str) -> complex:
    """The number in a cell of a table.

    >>> {parse_number(text) for text in ("0.6+0.8i", "(0.6+0.8j)", "0.6 + 0.8*I", "6e-1+8e-1i", "3/5 + (4*I)/5")}
    {(0.6+0.8j)}
    """
    text = without_pairs(text.strip())
    if text.startswith("(") and re.fullmatch(r"\([\d\s.,]*\)", text):
        raise QneuronError(f"{text!r:.60} could be a negative number, as spreadsheets write it. Drop the brackets.")
    try:
        return complex(respelt(text))
    except ValueError:
        return _worked_out(text)


def is_number(text: str) -> bool:
    """Whether a cell is a number, even a faulty or missing one. Those are to be refused, never skipped as words."""
    if _NAME.fullmatch(text):
        return False
    try:
        parse_number(text)
    except QneuronError:
        return not text.startswith(("|", "<", "⟨")) and bool(_MEANT_AS_NUMBER.fullmatch(text[:_LONGEST]))
    return True


def may_be_label(text: str) -> bool:
    """Whether a number's text may be a label such as 01 or +1, which parsing would destroy."""
    return re.fullmatch(r"(?!-\d+$)[\d+-]{2,}", text) is not None


def without_pairs(text: str) -> str:
    """`text` with each (re,im), as C++, Fortran and Octave write a complex number, in Python's spelling."""
    if text.count("(") == text.count("j)") and "omplex[" not in text:
        return text
    return _PAIR.sub(lambda pair: f"({pair[1]}{'' if pair[2][0] in '+-' else '+'}{pair[2]}j)", text)


def respelt(text: str) -> str:
    """`text` with the commonest spellings of complex numbers changed to Python's. It is quick on a whole file."""
    for old, new in _RESPELLINGS.items():
        text = text.replace(old, new)
    return text


def as_array(value: Any) -> Array:
    """An array of numbers, or of their text, from nested lists or any library's array."""
    if hasattr(value, "toarray"):
        limits.require_array(value.shape)
        value = value.toarray()
    if hasattr(value, "resolve_conj"):  # A PyTorch tensor, perhaps on a GPU or with a gradient.
        value = value.numpy(force=True)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        raise QneuronError("expected numbers, in rows of equal length.") from None
    if not array.ndim and array.dtype.kind in "iu":
        raise QneuronError(f'expected an array, and found the number {array}. A label goes in quotes, as in "{array}".')
    if not array.size or not array.ndim or array.dtype.kind not in "biufcOU":
        raise QneuronError("expected an array of numbers, and found none.")
    limits.require_array(array.shape)
    return array


@lru_cache(1024)
def _worked_out(text: str) -> complex:
    """The value of an expression such as "(1 + I)/Sqrt[2]". It is parsed, and never run."""
    source = unicodedata.normalize("NFKC", text[:_LONGEST]).lower().translate(str.maketrans("[],−–", "().--"))
    for pattern, replacement in _TO_PYTHON:
        source = re.sub(pattern, replacement, source)
    try:
        if len(text) > _LONGEST or not re.fullmatch(r"[\w\s.+\-*/()]+", source) or re.search(r"\d[a-df-z_]", source):
            raise ValueError
        return _value(ast.parse(source.strip(), mode="eval").body)
    except (SyntaxError, ValueError, LookupError, ArithmeticError):
        found = f"{text!r:.60} is not a number" if text else "it is empty"
        raise QneuronError(f"{found}. Write one such as -0.6, 0.6+0.8i or 1/sqrt(2).") from None


def _value(node: ast.expr) -> complex:
    match node:
        case ast.Constant(int(number) | float(number)):
            return complex(number)
        case ast.Name(name):
            return complex(_NAMES[name])
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](_value(operand))
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_value(left), _value(right))
        case ast.Call(ast.Name(name), [argument], []):
            return _FUNCTIONS[name](_value(argument))
    raise ValueError
