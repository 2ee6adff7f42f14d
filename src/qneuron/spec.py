"""Frozen values that check themselves, and that read and write the tables of a task file."""

import copy
import os
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Self, TypeVar, cast, get_type_hints

import msgspec
import numpy as np
from msgspec.structs import force_setattr

from qneuron import limits
from qneuron.errors import QneuronError, unknown

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
Count = Annotated[int, msgspec.Meta(ge=1)]
Natural = Annotated[int, msgspec.Meta(ge=0)]
Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]

_Kind = TypeVar("_Kind")
_SAVED_KEYS = ("formulas", "template")  # Only model files hold these, so no message suggests them.


class Spec(msgspec.Struct, frozen=True, dict=True, repr_omit_defaults=True):
    """A value whose fields are the keys of one table of the task file.

    Every field is checked against its annotation, so Python and the file give the same errors. A field whose name
    starts with an underscore is no key: it is worked out by the value's owner, and never written.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        members.cache_clear()

    def __post_init__(self) -> None:
        for name, (kind, default) in fields_of(type(self)).items():
            value = getattr(self, name)
            if value is not default and kind is not Any:
                self._set(name, checked(name, value, kind))
        self._check()

    def _check(self) -> None:
        """Check what annotations cannot, and put fields in their one stored form."""

    def _set(self, name: str, value: object) -> None:
        force_setattr(self, name, value)

    def replace_unchecked(self, **changes: object) -> Self:
        """A copy with changes that are already checked and in their stored form."""
        twin = copy.copy(self)
        for name, value in changes.items():
            twin._set(name, value)
        return twin

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return self.from_table({name: getattr(self, name) for name in fields_of(type(self))} | changes)

    @classmethod
    def from_table(cls, table: object) -> Self:
        """Build one from a table of the task file."""
        fields = fields_of(cls)
        required = [name for name, (_, default) in fields.items() if default is msgspec.NODEFAULT]
        return cls(**keyed(table, list(fields), required))

    def to_table(self) -> dict[str, Any]:
        """The table that `from_table` reads, without the keys that have their defaults."""
        config = self.__struct_config__
        table: dict[str, Any] = {config.tag_field: config.tag} if config.tag_field else {}
        for name, (_, default) in fields_of(type(self)).items():
            value = getattr(self, name)
            if not same(value, default):
                table[name] = _tabled(value)
        return table

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and same(self.to_table(), other.to_table())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(type(self))


def checked(name: str, value: object, kind: Any) -> Any:
    """`value` as the annotation `kind` describes it, with lists as tuples."""
    try:
        return _frozen(msgspec.convert(_plain(value), kind))
    except (msgspec.ValidationError, OverflowError, UnicodeError) as error:
        cause = str(error).replace("`", "").replace(" - at $", " at ").replace(" | null", "")
        cause = cause.replace("array", "list").replace("object", "table")
        advice = " Put text in quotes." if cause.startswith("Expected str, got int") else ""
        if cause == "Expected list, got str":
            advice = " Put it in square brackets."
        raise QneuronError(f"{name} = {value!r:.60} will not do. {cause}.{advice}") from None


def seed_or_new(seed: int | None) -> int:
    """A user's seed, checked; or if there is none, a random one for the result to record."""
    return int.from_bytes(os.urandom(4)) if seed is None else checked("seed", seed, Natural)


def keyed(table: object, known: list[str], required: list[str]) -> dict[str, Any]:
    """`table`, once it has proved to hold every required key and no unknown one."""
    if not isinstance(table, Mapping):
        raise QneuronError(f"expected a table of keys, got {table!r:.60}.")
    for key in table:
        if key not in known:
            raise unknown("key", key, (name for name in known if name not in _SAVED_KEYS))
    for key in required:
        if key not in table:
            raise QneuronError(f"the key {key!r} is missing. Add it.")
    return dict(table)


@cache
def members(family: type) -> Mapping[str, Any]:
    """Every kind of op or cost, by the name that the task file gives it."""
    found: dict[str, Any] = {}
    kinds: list[Any] = family.__subclasses__()
    for kind in kinds:
        if isinstance(tag := kind.__struct_config__.tag, str):
            found[tag] = kind
        found = {**members(kind), **found}
    return found


def member(family: type[_Kind], key: str, value: object) -> _Kind:
    """An op or cost, given as one or as a table whose `key` names its kind."""
    if isinstance(value, family):
        return value
    kinds = members(cast(type, family))
    if not isinstance(value, Mapping) or key not in value:
        raise QneuronError(f"expected a table with the key {key!r} ({', '.join(sorted(kinds))}), got {value!r:.60}.")
    table = dict(value)
    name = table.pop(key)
    if not isinstance(name, str) or name not in kinds:
        raise unknown(key, name, sorted(kinds))
    return kinds[name].from_table(table)


@cache
def fields_of(cls: type[Spec]) -> dict[str, tuple[Any, Any]]:
    """The annotation that checks each key of a kind of value, and its default."""
    names, defaults = cls.__struct_fields__, cls.__struct_defaults__
    hints = get_type_hints(cls, include_extras=True)
    padded = (msgspec.NODEFAULT,) * (len(names) - len(defaults)) + defaults
    pairs = zip(names, padded, strict=True)
    return {name: (_checkable(hints[name]), default) for name, default in pairs if not name.startswith("_")}


def _checkable(kind: Any) -> Any:
    """The annotation to check a field against: Any if it holds other specs, which their owner's `_check` builds."""
    if isinstance(kind, type) and issubclass(kind, Spec):
        return Any
    return Any if any(_checkable(part) is Any for part in getattr(kind, "__args__", ())) else kind


def _plain(value: object, depth: int = 0) -> object:
    """A value made of lists, dicts and Python numbers alone, as msgspec needs it."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        limits.require_nesting(depth)
        return [item if type(item) is str else _plain(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        limits.require_nesting(depth)
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    return value


def _frozen(value: Any) -> Any:
    """A value with its lists as tuples. Refuses a number that is too large or not finite."""
    if isinstance(value, float) and not abs(value) <= limits.MAGNITUDE:
        raise msgspec.ValidationError(f"Expected a finite number, at most {limits.MAGNITUDE:g} in size")
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    return {key: _frozen(item) for key, item in value.items()} if isinstance(value, dict) else value


def _tabled(value: Any) -> Any:
    if isinstance(value, Spec):
        return value.to_table()
    if isinstance(value, tuple | list):
        return [_tabled(item) for item in value]
    return {key: _tabled(item) for key, item in value.items()} if isinstance(value, dict) else value


def same(a: Any, b: Any) -> bool:
    """Whether two values in tables are equal."""
    if a is None or b is None:  # Other libraries' arrays answer == with an array.
        return a is b
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return type(a) is type(b) and np.array_equal(a, b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b)
