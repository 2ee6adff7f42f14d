"""What can be shown of a formula from what is known of its symbols: its range, its curvature and its degree."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from qneuron.costs.terms import Degree
from qneuron.formulas import FUNCTIONS, Application, Formula, Number, Symbol, operation

_DOMAINS: dict[str, tuple[float, float]] = dict.fromkeys(("sqrt", "log", "log2", "log10"), (0, math.inf)) | {
    "h": (0, 1),
    "asin": (-1, 1),
    "acos": (-1, 1),
}
_RISING_AND_CONCAVE = ("sqrt", "log", "log2", "log10")
_MONOTONE = (*_RISING_AND_CONCAVE, "exp", "asin", "acos", "atan", "floor", "ceil")


class Shape(NamedTuple):
    """A function's range, and whether it is shown to be convex or concave in the state. A linear one is both."""

    low: float = -math.inf
    high: float = math.inf
    convex: bool = False
    concave: bool = False
    given: bool = False
    """Whether it depends on the sample alone, and not on the state."""

    def times(self, factor: float) -> "Shape":
        """The shape of the function times a number."""
        if factor > 0:
            return Shape(factor * self.low, factor * self.high, self.convex, self.concave)
        if factor < 0:
            return Shape(factor * self.high, factor * self.low, self.concave, self.convex)
        return Shape(0, 0, True, True)


def shape_of(formula: Formula, shapes: Mapping[Symbol, Shape]) -> Shape:
    """A formula's shape, by interval arithmetic and the rules of disciplined convex programming."""
    match formula:
        case Number(number):
            return Shape(number, number, True, True, given=True)
        case Symbol():
            return shapes[formula]
        case Application(name, operands):
            parts = [shape_of(operand, shapes) for operand in operands]
    with np.errstate(all="ignore"):
        shape = _of_function(name, *parts) if len(parts) == 1 else _of_operator(name, *parts)
    if not shape.low <= shape.high:
        return Shape()
    return Shape(shape.low, shape.high, True, True, given=True) if all(part.given for part in parts) else shape


def is_multiple_of(formula: Formula, name: str) -> bool:
    """Whether a formula is the symbol of that name, times what does not depend on it."""
    match formula:
        case Symbol():
            return formula.name == name
        case Application("*" | "/" as sign, (left, right)):
            pairs = [(left, right), (right, left)] if sign == "*" else [(left, right)]
            return any(is_multiple_of(a, name) and all(each.name != name for each in b.symbols) for a, b in pairs)
    return False


def degree_of(formula: Formula, degrees: Mapping[Symbol, Degree]) -> Degree:
    """A formula's degree in the input state. It is infinite if the formula is not shown to be a polynomial."""
    match formula:
        case Number():
            return Degree(0)
        case Symbol():
            return degrees[formula]
        case Application(name, operands):
            parts = [degree_of(operand, degrees) for operand in operands]
    first, last = parts[0], parts[-1]
    if all(part == Degree(0) for part in parts):
        return Degree(0)
    if name in ("+", "-"):
        return first if operands[1] == Number(0.0) else last if operands[0] == Number(0.0) else Degree.of_sum(parts)
    if name == "*":
        return Degree(first.numerator + last.numerator, first.power + last.power)
    if name == "/" and last == Degree(0):
        return first
    if name == "**" and isinstance(power := operands[1], Number) and power.number > 0 and power.number.is_integer():
        return Degree(first.numerator * power.number, first.power * power.number)
    return Degree(math.inf)


def summands(formula: Formula, factor: float = 1.0) -> Iterator[tuple[float, Formula]]:
    """The pairs (c, f) for which factor · formula = Σ c f, where no f is a sum or a multiple."""
    match formula:
        case Application("+" | "-" as sign, (left, right)):
            yield from summands(left, factor)
            yield from summands(right, factor if sign == "+" else -factor)
        case Application("*", (Number(number), other) | (other, Number(number))):
            yield from summands(other, factor * number)
        case Application("/", (other, Number(number))) if number:
            yield from summands(other, factor / number)
        case _:
            yield factor, formula


def domain_conditions(formula: Formula) -> Iterator[Formula]:
    """Formulas that are at least zero wherever this one is defined, such as the argument of each square root."""
    if not isinstance(formula, Application):
        return
    argument, power = formula.operands[0], formula.operands[-1]
    low, high = _DOMAINS.get(formula.name, (-math.inf, math.inf))
    if formula.name == "**" and not (isinstance(power, Number) and power.number.is_integer()):
        low = 0
    if low > -math.inf:
        yield operation("-", argument, Number(float(low)))
    if high < math.inf:
        yield operation("-", Number(float(high)), argument)
    for operand in formula.operands:
        yield from domain_conditions(operand)


def _of_function(name: str, x: Shape) -> Shape:
    least, most = _DOMAINS.get(name, (-math.inf, math.inf))
    defined, linear = least <= x.low and x.high <= most, x.convex and x.concave
    if name in _MONOTONE:
        with np.errstate(all="ignore"):
            low, high = sorted(map(float, FUNCTIONS[name].value(np.clip([x.low, x.high], least, most))))
        return Shape(low, high, name == "exp" and x.convex, name in _RISING_AND_CONCAVE and x.concave and defined)
    if name == "abs":
        if x.low >= 0 or x.high <= 0:
            return x.times(1 if x.low >= 0 else -1)
        return Shape(0, max(-x.low, x.high), linear)
    if name == "h":
        return Shape(0, 1, False, linear and defined)
    return Shape(-1, 1) if name in ("sin", "cos") else Shape()


def _of_operator(name: str, x: Shape, y: Shape) -> Shape:
    match name:
        case "+":
            return Shape(x.low + y.low, x.high + y.high, x.convex and y.convex, x.concave and y.concave)
        case "-":
            return _of_operator("+", x, y.times(-1))
        case "*" if x.low == x.high or y.low == y.high:
            return y.times(x.low) if x.low == x.high else x.times(y.low)
        case "*":
            corners = [a * b if a and b else 0.0 for a in (x.low, x.high) for b in (y.low, y.high)]
            factor, other = (x, y) if x.given else (y, x)
            ends = [other.times(end) if factor.given else Shape() for end in (factor.low, factor.high)]
            return Shape(min(corners), max(corners), all(end.convex for end in ends), all(end.concave for end in ends))
        case "/":
            return _of_operator("*", x, _of_power(y, -1)._replace(given=y.given))
        case "**" if y.low == y.high:
            return _of_power(x, y.low)
        case "**" if x.low > 0:
            return _of_function("exp", _of_operator("*", y, _of_function("log", x)))
        case "max":
            return Shape(max(x.low, y.low), max(x.high, y.high), x.convex and y.convex)
        case "min":
            return Shape(min(x.low, y.low), min(x.high, y.high), False, x.concave and y.concave)
    return Shape()


def _of_power(x: Shape, power: float) -> Shape:
    if power == 1:
        return x
    if power % 2 == 0:
        x = _of_function("abs", x)
    elif power % 2 == 1 and x.high <= 0 and x.low < 0:
        return _of_power(x.times(-1), power).times(-1)
    if x.low < 0:
        if power % 2 == 1:
            return Shape(float(np.power(x.low, power)), float(np.power(x.high, power))) if power > 0 else Shape()
        x = Shape(0, max(x.high, 0))
    low, high = sorted(map(float, np.power(np.abs([x.low, x.high], dtype=float), power)))
    if low == high:
        return Shape(low, high, True, True)
    return Shape(low, high, x.convex if power > 1 else power < 0 and x.concave, 0 < power < 1 and x.concave)
