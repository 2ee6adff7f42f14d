"""The formulas of task files: arithmetic on parameters, and on the quantities that a cost measures.

Python's `ast` reads a formula's text into a small tree of numbers, symbols and the functions in `FUNCTIONS`. Anything
else is refused, and nothing is ever run as code. All arithmetic is in floating point, so no power takes long.

>>> evaluate("2**n / (n + 1)", {"n": 3})
2
"""

import ast
import keyword
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, counted, printable, unknown

CONSTANTS = {"pi": math.pi}
_ROUNDING = 1e-12
"""An argument this close to the domain of a function counts as being on its edge."""
_TINY = 1e-30
"""Derivatives are taken at least this far inside the domain, where they are finite."""


class Function(NamedTuple):
    """A function of arrays, and its partial derivatives in the same arguments."""

    arity: int
    value: Callable[..., Any]
    partials: Callable[..., tuple[Any, ...]]


def _within(x: Any, low: float, high: float = math.inf) -> Any:
    """x in [low, high], where rounding has left it just outside. Further out it is NaN."""
    inside = np.clip(x, low, high)
    return np.where((inside == x) | (np.abs(inside - x) <= _ROUNDING), inside, np.nan)


def _positive(x: Any) -> Any:
    return np.maximum(x, _TINY)


def _binary_entropy(p: Any) -> Any:
    p = _within(p, 0, 1)
    return -p * np.log2(_positive(p)) - (1 - p) * np.log2(_positive(1 - p))


def _power(x: Any, y: Any) -> Any:
    return np.power(np.where(y % 1 == 0, x, _within(x, 0)), y)


def _power_partials(x: Any, y: Any) -> tuple[Any, Any]:
    by_base = y * np.power(np.where((y % 1 == 0) & (x != 0), x, _positive(x)), y - 1)
    return by_base, _power(x, y) * np.log(_positive(x))


def _logarithm(base: float, log: Callable[..., Any]) -> Function:
    return Function(1, lambda x: log(_within(x, 0)), lambda x: (1 / (math.log(base) * _positive(x)),))


FUNCTIONS: dict[str, Function] = {
    "log": _logarithm(math.e, np.log),
    "log2": _logarithm(2, np.log2),
    "log10": _logarithm(10, np.log10),
    "exp": Function(1, np.exp, lambda x: (np.exp(x),)),
    "sqrt": Function(1, lambda x: np.sqrt(_within(x, 0)), lambda x: (0.5 / np.sqrt(_positive(x)),)),
    "abs": Function(1, np.abs, lambda x: (np.sign(x),)),
    "min": Function(2, np.minimum, lambda x, y: (1.0 * (x <= y), 1.0 * (x > y))),
    "max": Function(2, np.maximum, lambda x, y: (1.0 * (x >= y), 1.0 * (x < y))),
    "h": Function(1, _binary_entropy, lambda p: (np.log2(_positive(1 - p) / _positive(p)),)),
    "sin": Function(1, np.sin, lambda x: (np.cos(x),)),
    "cos": Function(1, np.cos, lambda x: (-np.sin(x),)),
    "tan": Function(1, np.tan, lambda x: (1 + np.tan(x) ** 2,)),
    "asin": Function(1, lambda x: np.arcsin(_within(x, -1, 1)), lambda x: (1 / np.sqrt(_positive(1 - x * x)),)),
    "acos": Function(1, lambda x: np.arccos(_within(x, -1, 1)), lambda x: (-1 / np.sqrt(_positive(1 - x * x)),)),
    "atan": Function(1, np.arctan, lambda x: (1 / (1 + x * x),)),
    "floor": Function(1, np.floor, lambda x: (0.0,)),
    "ceil": Function(1, np.ceil, lambda x: (0.0,)),
}
"""The functions that a formula may call. `h` is the binary entropy in bits; `min` and `max` take two or more."""

_OPERATIONS = FUNCTIONS | {
    "+": Function(2, np.add, lambda x, y: (1.0, 1.0)),
    "-": Function(2, np.subtract, lambda x, y: (1.0, -1.0)),
    "*": Function(2, np.multiply, lambda x, y: (y, x)),
    "/": Function(2, np.divide, lambda x, y: (np.divide(1, y), -np.divide(x, y * y))),
    "//": Function(2, np.floor_divide, lambda x, y: (0.0, 0.0)),
    "%": Function(2, np.mod, lambda x, y: (1.0, -np.floor_divide(x, y))),
    "**": Function(2, _power, _power_partials),
}
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"}
_RELATIONS = {ast.GtE: ">=", ast.Gt: ">=", ast.LtE: "<=", ast.Lt: "<=", ast.Eq: "=="}
_QUOTED_OR_KEYWORD = re.compile(rf"""("[^"]*"|'[^']*')|\b(?:{"|".join(keyword.kwlist)})\b""")


class Formula(msgspec.Struct, frozen=True):
    """A parsed formula: a `Number`, a `Symbol`, or an `Application` on other formulas."""

    @property
    def symbols(self) -> list["Symbol"]:
        """Its distinct symbols, from left to right."""
        return list(dict.fromkeys(self._symbols()))

    def value(self, values: Mapping["Symbol", Any]) -> Any:
        """Its value, entry by entry, for arrays that broadcast together. It is NaN where it is undefined."""
        with np.errstate(all="ignore"):
            return self._forward(values, {})

    def value_and_derivatives(self, values: Mapping["Symbol", Any]) -> tuple[Any, dict["Symbol", Any]]:
        """Its value, and its exact partial derivative in each symbol. They stay finite at the edge of a domain.

        >>> parse("x * sqrt(x)", ["x"]).value_and_derivatives({Symbol("x"): np.array([0.0, 4.0])})
        (array([0., 8.]), {Symbol(name='x'): array([0., 3.])})
        """
        operands: dict[int, list[Any]] = {}
        derivatives: dict[Symbol, Any] = {}
        with np.errstate(all="ignore"):
            value = self._forward(values, operands)
            self._backward(1.0, operands, derivatives)
        return value, derivatives

    def substitute(self, values: Mapping["Symbol", "Formula"]) -> "Formula":
        """The formula with some of its symbols replaced, and with every constant part worked out."""
        return self

    def _symbols(self) -> Iterator["Symbol"]:
        return iter(())

    def _forward(self, values: Mapping["Symbol", Any], operands: dict[int, list[Any]]) -> Any:
        """Its value. The values of each operation's operands are noted in `operands`."""
        raise NotImplementedError

    def _backward(self, factor: Any, operands: dict[int, list[Any]], derivatives: dict["Symbol", Any]) -> None:
        """Add `factor` times its derivatives to `derivatives`."""


class Number(Formula, frozen=True):
    """A constant."""

    number: float

    def _forward(self, values: Mapping["Symbol", Any], operands: dict[int, list[Any]]) -> float:
        return self.number


class Symbol(Formula, frozen=True, repr_omit_defaults=True):
    """A name whose value is given later, with the names that it is applied to, as in `entropy(a, b)`."""

    name: str
    arguments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return printable(f"{self.name}({', '.join(self.arguments)})" if self.arguments else self.name)

    def substitute(self, values: Mapping["Symbol", Formula]) -> Formula:
        return values.get(self, self)

    def _symbols(self) -> Iterator["Symbol"]:
        yield self

    def _forward(self, values: Mapping["Symbol", Any], operands: dict[int, list[Any]]) -> Any:
        return values[self]

    def _backward(self, factor: Any, operands: dict[int, list[Any]], derivatives: dict["Symbol", Any]) -> None:
        derivatives[self] = derivatives[self] + factor if self in derivatives else factor


class Application(Formula, frozen=True):
    """One of `FUNCTIONS`, or an operator such as "+", applied to formulas."""

    name: str
    operands: tuple[Formula, ...]

    def substitute(self, values: Mapping[Symbol, Formula]) -> Formula:
        return operation(self.name, *(operand.substitute(values) for operand in self.operands))

    def _symbols(self) -> Iterator[Symbol]:
        for operand in self.operands:
            yield from operand._symbols()

    def _forward(self, values: Mapping[Symbol, Any], operands: dict[int, list[Any]]) -> Any:
        operands[id(self)] = [operand._forward(values, operands) for operand in self.operands]
        return _OPERATIONS[self.name].value(*operands[id(self)])

    def _backward(self, factor: Any, operands: dict[int, list[Any]], derivatives: dict[Symbol, Any]) -> None:
        partials = _OPERATIONS[self.name].partials(*operands[id(self)])
        for operand, partial in zip(self.operands, partials, strict=True):
            if not isinstance(operand, Number):
                operand._backward(factor * partial, operands, derivatives)


class Comparison(NamedTuple):
    """The condition `left` ≥ `right`, or `left` = `right` if it is an `equality`."""

    left: Formula
    right: Formula
    equality: bool


def operation(name: str, *operands: Formula) -> Formula:
    """A function or operator applied to formulas. If they are all numbers, so is the result."""
    applied = Application(name, operands)
    if not all(isinstance(operand, Number) for operand in operands):
        return applied
    value = float(applied.value({}))
    if not abs(value) <= limits.MAGNITUDE:
        numbers = [f"{operand.value({}):g}" for operand in operands]
        written = f"{name}({', '.join(numbers)})" if name in FUNCTIONS else f" {name} ".join(numbers)
        fault = "is not a real number" if math.isnan(value) else f"is past the limit of {limits.MAGNITUDE:g} in size"
        raise QneuronError(f"{written} {fault}.")
    return Number(value)


def evaluate(text: str, parameters: Mapping[str, float]) -> int | float:
    """The value of a formula of the parameters. A whole number is given as an `int`."""
    value = parse(text, parameters=parameters).value({})
    return int(value) if value.is_integer() and abs(value) <= 2**53 else value


def parse(text: str, symbols: Collection[str] = (), parameters: Mapping[str, float] | None = None) -> Formula:
    """Read a formula. Each of `parameters` becomes its value, and each of `symbols` stays, with any arguments.

    >>> parse("entropy(a, 'b') / n", ["entropy"], {"n": 2})
    Application(name='/', operands=(Symbol(name='entropy', arguments=('a', 'b')), Number(number=2.0)))
    """
    with at(_heading(text)):
        reader = _Reader(text, symbols, parameters or {})
        return reader.formula(reader.tree)


def parse_comparisons(
    text: str, symbols: Collection[str] = (), parameters: Mapping[str, float] | None = None
) -> list[Comparison]:
    """Read a condition such as "x >= 1" or "0 <= x <= y", as one comparison for each sign. `>` is read as `>=`."""
    with at(_heading(text)):
        reader = _Reader(text, symbols, parameters or {})
        tree = reader.tree
        if not isinstance(tree, ast.Compare) or any(type(sign) not in _RELATIONS for sign in tree.ops):
            raise QneuronError('expected a comparison by >=, <= or ==, such as "fidelity >= 0.9".')
        sides = [reader.formula(side) for side in (tree.left, *tree.comparators)]
    signs = [_RELATIONS[type(sign)] for sign in tree.ops]
    return [
        Comparison(right, left, False) if sign == "<=" else Comparison(left, right, sign == "==")
        for left, sign, right in zip(sides, signs, sides[1:], strict=False)
    ]


def names_in(text: str) -> set[str]:
    """Every name that a formula's text holds, whether or not it is known. Text that is no formula holds none."""
    try:
        reader = _Reader(text, (), {})
    except QneuronError:
        return set()
    return {reader.source(node) for node in ast.walk(reader.tree) if isinstance(node, ast.Name)}


def _heading(text: str) -> str:
    return f"the formula {printable(text if len(text) <= 80 else text[:77] + '...')!r}"


@lru_cache(maxsize=1024)
def _syntax_tree(text: str) -> tuple[bytes, ast.expr]:
    """The text on one line in UTF-8, in whose bytes `ast` counts its columns, and its tree."""
    limits.require_at_most(len(text), limits.FORMULA_LENGTH, "characters", "Shorten it.")
    line = re.sub(r"\s", " ", text).strip()
    for column, character in enumerate(line, 1):
        if not character.isprintable() or character in "#\\":
            raise QneuronError(f"{character!a} at character {column} has no meaning here.")
    # Python's keywords, such as lambda, are ordinary names here. The reader takes every name from `line`.
    masked = _QUOTED_OR_KEYWORD.sub(lambda match: match[1] or "_" * len(match[0]), line)
    try:
        with warnings.catch_warnings(action="error", category=SyntaxWarning):
            return line.encode(), ast.parse(masked, mode="eval").body
    except SyntaxError as error:
        place = f"at character {error.offset}" if error.offset else "at its end"
        advice = "Write it as in Python, such as 2 * (n + 1)**2."
        if re.search(r"(?<![<>=!])=(?!=)", masked):
            advice = "Write a comparison with ==, <= or >=."
        raise QneuronError(f"it cannot be read {place}. {advice}") from None
    except (RecursionError, MemoryError):
        raise limits.TooLarge("it is nested too deeply. Flatten it.") from None


class _Reader:
    """Turns the syntax tree of one text into formulas, and refuses every kind of node that is not listed here."""

    def __init__(self, text: str, symbols: Collection[str], parameters: Mapping[str, float]) -> None:
        self._line, self.tree = _syntax_tree(text)
        self._symbols, self._parameters = symbols, parameters

    def source(self, node: ast.expr) -> str:
        return self._line[node.col_offset : node.end_col_offset].decode()

    def formula(self, node: ast.expr, depth: int = 0) -> Formula:
        limits.require_at_most(depth, limits.FORMULA_DEPTH, "levels of operations", "Shorten it.")
        match node:
            case ast.Constant(value=int() | float() as value):
                return self._number(value, node)
            case ast.Name():
                return self._name(node)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.formula(node.operand, depth + 1)
            case ast.UnaryOp(op=ast.USub()):
                return operation("-", Number(0.0), self.formula(node.operand, depth + 1))
            case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
                operands = self.formula(node.left, depth + 1), self.formula(node.right, depth + 1)
                return operation(_OPERATORS[type(operator)], *operands)
            case ast.BinOp(op=ast.BitXor()):
                raise self._error(node, "uses ^. Write a power with **.")
            case ast.Call(func=ast.Name(), keywords=[]):
                return self._call(node, depth)
        raise self._error(node, "is not allowed. Use numbers, names, functions and + - * / // % **.")

    def _number(self, value: float, node: ast.expr) -> Number:
        if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
            raise self._error(node, "is not a number.")
        if not abs(value) <= limits.MAGNITUDE:
            raise self._error(node, f"is past the limit of {limits.MAGNITUDE:g} in size.")
        return Number(float(value))

    def _name(self, node: ast.Name) -> Formula:
        name = self.source(node)
        if name in self._parameters:
            return self._number(self._parameters[name], node)
        if name in self._symbols:
            return Symbol(name)
        if name in CONSTANTS:
            return Number(CONSTANTS[name])
        if name in FUNCTIONS:
            raise self._error(node, f"is a function. Write {name}(...).")
        with at(self._place(node)):
            raise unknown("name", name, [*self._parameters, *self._symbols, *CONSTANTS])

    def _call(self, node: ast.Call, depth: int) -> Formula:
        name = self.source(node.func)
        if name in self._symbols:
            return Symbol(name, tuple(map(self._argument, node.args)))
        if name not in FUNCTIONS:
            with at(self._place(node)):
                raise unknown("function", name, [*self._symbols, *FUNCTIONS])
        arity, count = FUNCTIONS[name].arity, len(node.args)
        if count < arity or (count > arity == 1):
            needed = "one" if arity == 1 else "two or more"
            raise self._error(node, f"has {counted(count, 'argument')}, and {name} takes {needed}.")
        operands = [self.formula(argument, depth + count) for argument in node.args]
        result = operation(name, *operands[:arity])
        for operand in operands[arity:]:
            result = operation(name, result, operand)
        return result

    def _argument(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value=str() as text):
                return text
            case ast.Name() | ast.Constant(value=int()):
                return self.source(node)
        raise self._error(node, "is not a name. Put a name with other signs in quotes.")

    def _place(self, node: ast.expr) -> str:
        return f"at character {len(self._line[: node.col_offset].decode()) + 1}"

    def _error(self, node: ast.expr, fault: str) -> QneuronError:
        return QneuronError(f"{self.source(node)[:40]!r} {self._place(node)} {fault}")
