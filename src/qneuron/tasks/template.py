"""A task's parameters, and its tables as they were written, from which it is expanded again when they change."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np

from qneuron import formulas, limits
from qneuron.costs.cost import Cost
from qneuron.errors import QneuronError, at, listed, unknown
from qneuron.network import repeat
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.parameters import UNSAVED_FILE, Expander, Parameters, portable
from qneuron.spec import Name, Spec, checked, fields_of, members, same
from qneuron.tasks.cases import Cases, varied_parameters
from qneuron.tasks.networks import network_from_table
from qneuron.tasks.settings import Settings

_WrittenParams = Mapping[Name, int | float | str]


class Template(Spec, frozen=True, kw_only=True):
    """What a task with parameters was expanded from."""

    params: _WrittenParams
    """The parameters as written. Each is a number, or a formula of those before it."""
    values: Mapping[Name, int | float]
    """The values at which the task's tables are expanded."""
    tables: Any = None
    """For `data`, `cost` and `train`, the keys that use parameters."""
    structural: Sequence[Name] = ()
    """The parameters that decide the network's shape. Ops keep the formulas of the others themselves."""
    network: Any = None
    """The network's table, while some parameter is structural and the task's network still has that shape."""

    def _check(self) -> None:
        self._set("tables", {} if self.tables is None else self.tables)
        if not isinstance(self.tables, dict) or not all(isinstance(each, dict) for each in self.tables.values()):
            raise QneuronError("tables must hold tables.")

    @classmethod
    def of(cls, params: object) -> Self:
        """The template of some parameters, with no tables yet."""
        with at("[params]"):
            written = checked("params", params, _WrittenParams)
            return cls(params=written, values=_values(written))

    def values_with(self, changes: Mapping[str, float]) -> dict[str, float]:
        """The values when some parameters are changed, and those that are formulas follow."""
        return _values({**self.params, **changes})

    def dependents(self, names: Collection[str]) -> set[str]:
        """Some parameters, with all that are formulas of them."""
        found = set(names)
        for name, value in self.params.items():
            if isinstance(value, str) and formulas.names_in(value) & found:
                found.add(name)
        return found

    def keys_using(self, table: str, names: Collection[str]) -> list[str]:
        """The keys of `data`, `cost` or `train` that use any of some parameters."""
        keys = []
        for key in self.tables.get(table, {}):
            _entry(expander := Expander(self.values), table, key, self.tables[table])
            if not expander.used.isdisjoint(names):
                keys.append(key)
        return keys

    def entry(self, table: str, key: str, values: Parameters) -> Any:
        """One key of `data`, `cost` or `train`, at some values of the parameters."""
        with at(f"[{table}]"):
            _require_files(self.tables[table][key])
            return _entry(Expander(values), table, key, self.tables[table])

    def with_tables(self, given: Mapping[str, Any], before: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The template with some tables in place of those `before`, and those tables expanded.

        A key that keeps its value keeps its formula.
        """
        template, tables, expanded = self, dict(self.tables), dict(given)
        for name, value in given.items():
            with at(f"[{name}]"):
                if name == "network":
                    template, expanded[name] = template._with_network(value, before.get(name))
                elif isinstance(table := _as_table(value), Mapping):
                    old = _as_table(before.get(name)) or {}
                    kept = {k: v for k, v in tables.get(name, {}).items() if k in table and same(table[k], old.get(k))}
                    tables[name], expanded[name] = self._expanded(name, table, kept)
                else:
                    tables.pop(name, None)
        return template.replace_unchecked(tables={name: keys for name, keys in tables.items() if keys}), expanded

    def with_params(self, params: object, tables: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The template for the task's `params`, and the tables that change if those are not its own values."""
        with at("[params]"):
            given = checked("params", params, _WrittenParams)
            written = {
                name: self.params.get(name, value) if value == self.values.get(name) else value
                for name, value in given.items()
            }
            values = _values(written)
        template = self.replace_unchecked(params=written, values=values)
        if not (changed := {name for name in {**values, **self.values} if values.get(name) != self.values.get(name)}):
            return template, {}
        updated: dict[str, Any] = {}
        for name in self.tables:
            if keys := self.keys_using(name, changed):
                updated[name] = {**_as_table(tables[name]), **{key: self.entry(name, key, values) for key in keys}}
        with at("[network]"):
            network = tables["network"]
            network = network if isinstance(network, Network) else network_from_table(network)
            if changed.isdisjoint(self.structural):
                return template, updated | {"network": network.at(values)}
            if self.network is None:
                raise QneuronError(
                    f"{listed(sorted(changed & {*self.structural}))} decides the shape of the task's network, and this "
                    "one has been rewritten since. Set it on the task, and train again."
                )
            _require_files(self.network)
            template, rebuilt = template._built(self.network, network)
        return template, updated | {"network": rebuilt}

    def _expanded(self, name: str, table: Mapping[str, Any], kept: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        expanded = {}
        for key, value in table.items():
            expanded[key] = _entry(expander := Expander(self.values), name, key, table)
            if expander.used:
                kept[key] = portable(value)
        if kept and "kind" in table:  # It says what type each key has.
            kept["kind"] = table["kind"]
        return kept, expanded

    def _with_network(self, given: Any, before: Network | None) -> tuple[Self, Network]:
        if not isinstance(given, Network) or given.waits or _has_braces(given):
            return self._built(_as_table(given), None)
        if before is None:
            return self, given.at(self.values)
        return self if same_wiring(given, before) else self.replace_unchecked(network=None), given

    def _built(self, given: Any, trained: Network | None) -> tuple[Self, Network]:
        """The network of a table, with the values of `trained` wherever they fit."""
        if not isinstance(given, Mapping):
            return self, network_from_table(given)
        expander, written = Expander(self.values), dict(given)
        table = {  # A builder's keys are not the network's own.
            key: expander.entry(key, value, Network if key in fields_of(Network) else None)
            for key, value in given.items()
            if key != "ops"
        }
        expander.structural |= expander.used
        ops: list[repeat.Expanded] = []
        if "ops" in given:
            written["ops"] = repeat.as_tables(given["ops"])
            ops = repeat.expand(written["ops"], expander)
            table["ops"] = [each.op for each in ops]
        network = network_from_table(table).resolved()
        for (_, source), op in zip(ops, network.ops, strict=False):
            _read_files(source, op)
        if trained is not None:
            network = _with_values_of(trained, network, {each.op.name for each in ops})
        structural = tuple(sorted(expander.structural & self.values.keys()))
        return self.replace_unchecked(structural=structural, network=portable(written) if structural else None), network


def case_settings(template: Template | None, cases: Cases | None) -> list[dict[str, float]]:
    """The parameters in each case, if the cases vary any."""
    if template is None or cases is None or not cases.values:
        return []
    rows = zip(*(values.tolist() for values in cases.values.values()), strict=True)
    return [template.values_with(dict(zip(cases.values, row, strict=True))) for row in rows]


def data_by_case(template: Template | None, cases: Cases) -> dict[str, list[Any]]:
    """The inputs or the targets of each case, where they use a parameter that the cases vary."""
    if template is None or not cases.values:
        return {}
    varied = template.dependents(cases.values)
    if shaping := sorted(varied.intersection(template.structural)):
        raise QneuronError(
            f"{shaping[0]} decides the shape of the network, so one network cannot serve all its values."
        )
    keys = template.keys_using("data", varied)
    for table, key in [("cost", key) for key in template.keys_using("cost", varied)] + [("data", key) for key in keys]:
        if table == "cost" or key not in ("inputs", "targets", "validation"):
            raise QneuronError(
                f"[{table}] {key} uses a parameter that the cases vary, and has one value for all of them."
            )
    settings = case_settings(template, cases) if keys else []
    return {key: [template.entry("data", key, values) for values in settings] for key in keys if key != "validation"}


def changed_params(params: Any, data: Any, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The `params` table with some changes, and the `data` table without the lists of cases that those replace."""
    if not changes or not isinstance(params, Mapping | None):
        return {}
    known = {**(params or {}), **{k: v for k, v in varied_parameters(data).items() if k not in (params or {})}}
    for name in changes:
        if name not in known:
            raise unknown("parameter", name, known)
    tables: dict[str, Any] = {"params": known | dict(changes)}
    data = _as_table(data)
    if isinstance(data, Mapping) and isinstance(cases := data.get("cases"), Mapping) and cases.keys() & changes.keys():
        tables["data"] = {**data, "cases": {name: each for name, each in cases.items() if name not in changes} or None}
    return tables


def _values(written: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in written.items():
        if not name.isidentifier():
            raise QneuronError(f"{name!r} cannot stand in a formula. Name it with letters, digits and underscores.")
        with at(name):
            values[name] = formulas.evaluate(value, values) if isinstance(value, str) else value
            limits.require_at_most(int(abs(values[name])), int(limits.MAGNITUDE), "in size", "Use a smaller value.")
    return values


def _as_table(value: Any) -> Any:
    if isinstance(value, Cost):  # Its own table would leave out a function that it holds.
        given = {
            key: each
            for key, (_, default) in fields_of(type(value)).items()
            if (each := getattr(value, key)) is not default
        }
        return {"kind": value.kind, **given}
    return value.to_table() if isinstance(value, Spec) else value


def _kind(name: str, table: Mapping[str, Any]) -> type[Spec] | None:
    return members(Cost).get(str(table.get("kind")), Cost) if name == "cost" else Settings if name == "train" else None


def _entry(expander: Expander, name: str, key: str, table: Mapping[str, Any]) -> Any:
    if name == "cost" and key == "extra" and isinstance(table[key], list | tuple):
        extras = map(_as_table, table[key])
        return [expander.table(each, _kind(name, each)) if isinstance(each, Mapping) else each for each in extras]
    return expander.entry(key, table[key], _kind(name, table))


def _has_braces(network: Network) -> bool:
    tables = [op.to_table() for op in network.ops]
    texts = [*network.wires, *(value for table in tables for value in table.values() if isinstance(value, str))]
    return any("{" in text for text in texts)


def same_wiring(a: Network, b: Network) -> bool:
    """Whether two networks have the same ops on the same wires, whatever their numbers."""
    ops = ([(op.kind, op.name, op.touched, op.when) for op in network.ops] for network in (a, b))
    return (a.inputs, a.outputs, next(ops)) == (b.inputs, b.outputs, next(ops))


def _holds(value: Any, test: Any) -> bool:
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return test(value) or any(_holds(item, test) for item in items)


def _is_external(value: Any) -> bool:
    """Whether a value is a file that no parameter picks, or another library's object."""
    if isinstance(value, Mapping):
        return "file" in value and "{" not in str(value["file"]).replace("{{", "")
    return not isinstance(value, str | int | float | complex | list | tuple | np.ndarray | np.generic | None)


def _read_files(source: dict[str, Any], op: Op) -> None:
    """Put what an op has read in place of the files in its table."""
    if keys := [key for key, value in source.items() if _holds(value, _is_external)]:
        read = op.to_table()
        for key in keys:
            del source[key]
        source |= {key: read[key] for key in (*keys, "kraus", "matrix", "parts") if key in read and key not in source}


def _require_files(value: Any) -> None:
    if _holds(value, lambda item: isinstance(item, Mapping) and UNSAVED_FILE in item):
        raise QneuronError("that parameter needs a file that the model does not hold. Set it on the task file.")


def _with_values_of(trained: Network, network: Network, stated: Collection[str | None]) -> Network:
    """A network with another's values, for each op of the same name and shape. A made-up name needs the same wires."""
    known = {op.name: op for op in trained.ops if op.trainable and op.has_values and op.formulas is None}
    ops = []
    for op in network.ops:
        old = known.get(op.name)
        same_op = old is not None and (op.name in stated or old.touched == op.touched)
        if old and same_op and op.trainable and old.shape(trained.wires) == op.shape(network.wires):
            op = op.replace_unchecked(formulas=None, **{key: getattr(old, key, None) for key in op.value_keys})
        ops.append(op)
    return network.replace(ops=ops)
