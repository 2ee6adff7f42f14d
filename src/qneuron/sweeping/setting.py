"""Changing one key of a task file, named by its path or by a short form."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qneuron.errors import QneuronError, counted, unknown
from qneuron.tasks.settings import Settings

TaskTables = Mapping[str, Any]
_Path = list[str]

_SECTIONS = ("data", "cost", "network", "train")
_OPTIONAL = {"min_success": "cost", "pooled": "cost", "local": "cost", "order": "cost", "dims": "network"}
_OPTIONAL |= {"weights": "data"} | dict.fromkeys(Settings.__struct_fields__, "train")


def with_setting(table: TaskTables, setting: str, value: object) -> TaskTables:
    """The tables of a task file with a setting changed. Lists count from 1.

    >>> table = {"network": {"ops": [{"op": "noise", "p": 0.1}]}}
    >>> all(with_setting(table, name, 0.5)["network"]["ops"][0]["p"] == 0.5 for name in ("p", "noise.p", "1.p"))
    True
    """
    for path in _paths(table, setting):
        table = _changed(table, path, value)
    return table


def changes_network(table: TaskTables, setting: str, required: bool) -> bool:
    """Whether a setting names a key of the network. One that names no key is an error only if it is `required`."""
    try:
        return _paths(table, setting)[0][0] == "network"
    except QneuronError:
        if required:
            raise
        return False


def is_positional(setting: str) -> bool:
    """Whether a setting names an op by its number."""
    return _short(setting).split(".")[0].isdecimal()


def _short(setting: str) -> str:
    return setting.removeprefix("network.ops.").removeprefix("ops.")


def _paths(table: TaskTables, setting: str) -> list[_Path]:
    """The path of every key that a setting names."""
    sections = {name: table[name] for name in _SECTIONS if isinstance(table.get(name), Mapping)}
    ops = list(_ops(sections.get("network", {}), ["network"]))
    short = _short(setting)
    for label in ("name", "op"):
        if named := [(where, f"{op[label]}.") for where, op in ops if short.startswith(f"{op.get(label)}.")]:
            return [[*where, *short.removeprefix(prefix).split(".")] for where, prefix in named]
    path = short.split(".")
    if ops and (path[0].isdecimal() or short != setting):
        return [["network", "ops", *path]]
    if path[0] in _SECTIONS and len(path) > 1:
        return [path]
    if holders := [[name, *path] for name, keys in sections.items() if path[0] in keys]:
        return holders[:1]
    if holders := [[*where, *path] for where, op in ops if path[0] in op]:
        return holders
    if path[0] in _OPTIONAL:
        return [[_OPTIONAL[path[0]], *path]]
    raise unknown("setting", setting, {**table.get("params", {}), **_numeric(sections, [op for _, op in ops])})


def _ops(holder: TaskTables, path: _Path) -> Iterator[tuple[_Path, TaskTables]]:
    """Each op with its path, those inside a `repeat` too."""
    ops = holder.get("ops")
    for number, op in enumerate(ops, 1) if isinstance(ops, list) else ():
        if isinstance(op, Mapping):
            yield [*path, "ops", str(number)], op
            yield from _ops(op, [*path, "ops", str(number)])


def _numeric(sections: Mapping[str, TaskTables], ops: Sequence[TaskTables]) -> dict[str, None]:
    """The settings whose values are numbers, to suggest in place of an unknown one."""
    owners = [(op.get("name") or op.get("op"), op) for op in ops] + list(sections["network"].items())
    names = []
    for owner, part in owners:
        if owner == "layers" and isinstance(part, list):
            part = dict(enumerate(part, 1))
        if isinstance(part, Mapping):
            names += [f"{owner}.{key}" for key, value in part.items() if isinstance(value, int | float)]
    return dict.fromkeys([*names, "min_success", "dims.WIRE"])


def _changed(part: Any, path: _Path, value: object) -> Any:
    """A copy of nested tables and lists, with `value` at `path`."""
    if not path:
        return value
    key, *rest = path
    if isinstance(part, Mapping):
        if key in (followed := part.get("formulas", {}).get("keys", {})):  # It no longer follows its formula.
            others = {name: formula for name, formula in followed.items() if name != key}
            part = {**part, "formulas": {**part["formulas"], "keys": others} if others else None}
        return {**part, key: _changed(part.get(key, {}), rest, value)}
    if not isinstance(part, list):
        raise QneuronError(f"{part!r:.60} has no part {key!r}. Leave that off the setting.")
    if not key.isdecimal() or not 1 <= int(key) <= len(part):
        raise QneuronError(f"{key!r} names nothing in a list of {counted(len(part), 'item')}. Count from 1.")
    return [_changed(item, rest, value) if number == int(key) else item for number, item in enumerate(part, 1)]
