"""Parameters in a task's tables: formulas where numbers are expected, and braces in names."""

import itertools
import math
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Self

import msgspec
import numpy as np

from qneuron import formulas, limits
from qneuron.errors import QneuronError, at
from qneuron.io.numbers import parse_number
from qneuron.quantum.labels import is_label
from qneuron.spec import Spec, fields_of, same

Parameters = Mapping[str, float]
UNSAVED_FILE = "unsaved_file"
"""What a saved table has in place of the key `file`, since a model never reads another file."""

_BRACES = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_NAME_WITH_BRACES = re.compile(r"""(['"]?)(?:[\w.]*\{[^{}]*\})++[\w.]*\1""")

# Tables such as { werner = "F" } have no annotations at hand, so their keys say what a string in them is.
_NUMBER_KEYS = {"werner", "bell_diagonal", "random", "seed", "copies", "layers", "depth", "p", "angle"}
_STATE_KEYS = {"state", "states", "inputs", "targets"}
_TEXT_KEYS = {"op", "kind", "name", "channel", "gate", "gates", "axis", "form", "angles", "neurons", "slot", "map"}
_TEXT_KEYS |= {"file", "key", "layout", "columns", "parts", "sample_axis", "qubit_order", "outputs"}
_FAMILIES = {"basis", "axis", "haar", "ghz", "w"}


class Expander:
    """Works out the formulas and braces in tables, and notes which names they use.

    Args:
        parameters: The value of each name.
        braces: Whether braces in names are expanded.
        eager: Take any text that could be a formula for one, even if it names no known parameter.

    >>> Expander({"n": 3}).text("a{1..n}"), Expander({"n": 3}).text("entropy(b{n - 1..n})")
    (['a1', 'a2', 'a3'], ['entropy(b2, b3)'])
    """

    def __init__(self, parameters: Parameters, braces: bool = True, eager: bool = False) -> None:
        self.parameters, self._braces, self._eager = dict(parameters), braces, eager
        self.used: set[str] = set()
        """The names in every formula so far."""
        self.structural: set[str] = set()
        """Those that stand in braces or for whole numbers, and so may change a network's shape."""
        self.saw_braces = False
        self._names = 0

    def table(self, table: Mapping[str, Any], kind: type[Spec] | None = None) -> dict[str, Any]:
        """A table with the keys of `kind`, expanded."""
        return {key: self.entry(key, value, kind) for key, value in table.items()}

    def entry(self, key: str, value: Any, kind: type[Spec] | None = None) -> Any:
        """The value of one key, expanded."""
        if kind is not None and key not in fields_of(kind):  # Its owner refuses it, or reads it in its own way.
            return value
        with at(key):
            return self._value(value, _options(kind, key), key, 0)

    def whole_number(self, value: object) -> int:
        """A whole number, or the value of a formula that must be one."""
        number = self._formula(value, structural=True) if isinstance(value, str) else value
        if isinstance(number, bool) or not hasattr(number, "__index__"):
            raise QneuronError(f"{value!r:.60} must be a whole number, and is {number!r:.30}. Use //, floor or ceil.")
        return number.__index__()

    def text(self, text: str) -> list[str]:
        """The names that braces stand for. Within the brackets of a formula, a range is joined by commas."""
        if not self._braces or not _BRACES.search(text):
            return [text]
        self.saw_braces = True
        limits.require_at_most(len(text), limits.FORMULA_LENGTH, "characters", "Shorten it.")
        with at(repr(text[:60])):
            if "(" in _BRACES.sub("", text) and "/" not in text.partition("(")[0]:
                return [_NAME_WITH_BRACES.sub(lambda match: ", ".join(self._product(match[0])), text)]
            return self._product(text)

    def _product(self, text: str) -> list[str]:
        parts: list[Any] = []
        start = 0
        for match in _BRACES.finditer(text):
            parts += [[text[start : match.start()]], [match[0][0]] if match[1] is None else self._brace(match[1])]
            start = match.end()
        self._names += math.prod(map(len, parts))
        limits.require_at_most(self._names, limits.EXPANDED_NAMES, "names from braces", "Use shorter ranges.")
        return [
            "".join(map(str, pieces)) + text[start:] for pieces in itertools.product(*parts if all(parts) else [()])
        ]

    def _brace(self, inside: str) -> range | list[float]:
        if ".." not in inside:
            return [self._formula(inside, structural=True)]
        return inclusive_range(*map(self.whole_number, inside.split("..", 2)))

    def _value(self, value: Any, options: tuple[Any, ...] | None, key: str, depth: int) -> Any:
        """`options` are the types that the value may have, or None if they are not declared."""
        if isinstance(value, str):
            values = list(self._strings(value, options, key, depth))
            return values if len(values) != 1 else values[0]
        if isinstance(value, Mapping):
            limits.require_nesting(depth)
            table: dict[Any, Any] = {}
            for name, item in value.items():
                expanded = self._value(item, _inner(options, "value_type"), name, depth + 1)
                table |= dict.fromkeys(self.text(name) if isinstance(name, str) else [name], expanded)
            return table
        if not isinstance(value, list | tuple):
            return value
        limits.require_nesting(depth)
        items: list[Any] = []
        inner = _inner(options, "item_type")
        for item in value:
            if isinstance(item, str):
                items.extend(self._strings(item, inner, "name" if key == "wires" else key, depth + 1))
            else:
                row = key in _STATE_KEYS and isinstance(item, list | tuple)
                items.append(self._value(item, inner, "array" if row else key, depth + 1))
        return items

    def _strings(self, text: str, options: tuple[Any, ...] | None, key: str, depth: int) -> Iterator[Any]:
        kinds = {type(option).__name__ for option in options or ()}
        for each in self._product(text) if key == "file" and self._braces else self.text(text):
            if options is None:
                yield self._undeclared(each, key, depth)
            elif kinds & {"StrType", "LiteralType"} or not kinds & {"IntType", "FloatType"}:
                yield each
            else:
                yield self._formula(each, structural="FloatType" not in kinds)

    def _undeclared(self, text: str, key: str, depth: int) -> Any:
        """A string that no annotation describes: a label, a name, a formula, or a complex entry of a matrix."""
        if key in _NUMBER_KEYS:
            return self._formula(text)
        if key in _TEXT_KEYS or not depth or text in _FAMILIES or (key in _STATE_KEYS and is_label(text)):
            return text
        names = self.parameters.keys() & _NAME.findall(text)
        try:
            if names:
                self.used |= names
                return formulas.evaluate(text, self.parameters)
            if self._eager and formulas.names_in(text):
                parse_number(text)
            return text
        except QneuronError as error:
            if not names:
                return self._formula(text)
            try:
                return parse_number(_NAME.sub(lambda name: self._spelt(name[0]), text))
            except QneuronError:
                raise error from None

    def _spelt(self, name: str) -> str:
        return f"(0+{self.parameters[name]!r})" if name in self.parameters else name

    def _formula(self, text: str, structural: bool = False) -> float:
        names = (
            formulas.names_in(text) - (formulas.FUNCTIONS.keys() | formulas.CONSTANTS.keys()) - self.parameters.keys()
        )
        names |= self.parameters.keys() & _NAME.findall(text)
        self.used |= names
        if structural:
            self.structural |= names
        return formulas.evaluate(text, self.parameters)


class Parametrized(Spec, frozen=True):
    """A value whose numbers may be formulas. If they name parameters, it is checked only once a task gives those."""

    def __post_init__(self) -> None:
        given = msgspec.structs.astuple(self)
        try:
            super().__post_init__()
        except limits.TooLarge:
            raise
        except QneuronError as error:
            for name, value in zip(self.__struct_fields__, given, strict=True):
                self._set(name, value)
            self._resolve_or_wait(error)

    @property
    def waits(self) -> bool:
        """Whether it is unchecked, for want of parameters."""
        return "_fault" in vars(self)

    def resolved(self) -> Self:
        """The value itself, or the error that it has without parameters."""
        if self.waits:
            raise QneuronError(vars(self)["_fault"])
        return self

    @property
    def _has_loops(self) -> bool:
        """Whether its braces are expanded even without parameters."""
        return False

    def _expanded(self, expander: Expander) -> dict[str, Any]:
        return expander.table(self._given(), type(self))

    def _given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in fields_of(type(self))}

    def _resolve_or_wait(self, error: QneuronError) -> None:
        expander, table = Expander({}, eager=True), None
        try:
            table = self._expanded(expander)
        except QneuronError as cause:
            error = cause if self._has_loops or not expander.saw_braces else error
        if expander.used or (expander.saw_braces and not self._has_loops):
            vars(self)["_fault"] = str(error)
            return
        changes = {key: value for key, value in (table or {}).items() if not same(value, getattr(self, key))}
        if not changes:
            raise error from None
        for key, value in changes.items():
            self._set(key, value)
        super().__post_init__()


def names_under(value: Any) -> set[str]:
    """Every name in the strings of a table."""
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return set(_NAME.findall(value)) if isinstance(value, str) else set().union(*map(names_under, items))


def portable(value: Any) -> Any:
    """A table with formulas, in the types that a model file holds."""
    if isinstance(value, Spec):
        return portable(value.to_table())
    if isinstance(value, Mapping):
        return {
            key: os.fspath(item) if isinstance(item, os.PathLike) else portable(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple | range):
        return [portable(item) for item in value]
    if isinstance(value, complex):
        return f"{float(value.real)!r}{float(value.imag):+}j"
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype.kind in "OU"):
        return portable(value.tolist())
    plain = isinstance(value, str | int | float | np.ndarray | None)
    return value if plain else {UNSAVED_FILE: type(value).__name__}


def inclusive_range(first: int, last: int, step: int = 1) -> range:
    """The whole numbers from `first` to `last`. There are none if `last` comes before `first`."""
    if not step:
        raise QneuronError("a step of 0 never ends. Use another.")
    limits.require_at_most((last - first) // step + 1, limits.OPS, "values in a range", "Shorten it.")
    return range(first, last + (1 if step > 0 else -1), step)


@cache
def _options(kind: type[Spec] | None, key: str) -> tuple[Any, ...] | None:
    from msgspec.inspect import type_info

    return None if kind is None or key not in fields_of(kind) else _flattened([type_info(fields_of(kind)[key][0])])


def _inner(options: tuple[Any, ...] | None, part: str) -> tuple[Any, ...] | None:
    return options and _flattened([getattr(option, part) for option in options if hasattr(option, part)])


def _flattened(types: list[Any]) -> tuple[Any, ...] | None:
    """The members of some unions, without their constraints, or None if anything is allowed."""
    options = []
    for each in types:
        if type(each).__name__ == "AnyType":
            return None
        if hasattr(each, "types") or hasattr(each, "type"):
            types += getattr(each, "types", None) or [each.type]
        else:
            options.append(each)
    return tuple(options)
