"""The JSON Schema of the task file, made from the same annotations that check it."""

import inspect
from typing import Any, get_type_hints

import msgspec

from qneuron.costs import assembly  # noqa: F401  It imports every kind of cost.
from qneuron.costs.cost import Cost
from qneuron.io.sets import STATE_TABLES
from qneuron.network.autoencoder import autoencoder_network
from qneuron.network.builders import bricks, layers
from qneuron.network.classical import classical
from qneuron.network.network import Network
from qneuron.network.noise import Noise
from qneuron.network.op import Op
from qneuron.network.qcnn import qcnn
from qneuron.spec import Spec, fields_of, members
from qneuron.tasks.data import SLOT_MAPS, Data
from qneuron.tasks.settings import Settings

Schema = dict[str, Any]

_TEXT = {"type": "string"}
_BUILDERS = {"bricks": bricks, "classical": classical, "autoencoder": autoencoder_network, "qcnn": qcnn}
_REFERENCES = {
    "ops": {"type": "array", "items": {"$ref": "#/definitions/op"}},
    "extra": {"type": "array", "items": {"$ref": "#/definitions/cost"}},
}


def schema() -> Schema:
    """A schema that every task file meets. What depends on sizes or on other keys is checked only on loading."""
    states = {key: entry for table in STATE_TABLES for key, entry in _keys(table).items()}
    maps: dict[str, Schema] = {"gate": _TEXT, "matrix": {}, "copies": {"type": ["integer", "string"]}, "slot": _TEXT}
    maps["map"] = {"enum": list(SLOT_MAPS)}
    noise: dict[str, Schema] = {
        key: entry for key, entry in _keys(Noise).items() if key not in ("wires", "name", "when")
    } | {"channel": {}}
    data: dict[str, Schema] = {
        "inputs": {"anyOf": [{"type": ["string", "array"]}, _table(states)]},
        "targets": {"anyOf": [{"type": ["string", "array"]}, _table(states | noise | maps)]},
        "weights": {"type": ["array", "object"]},
        "cases": _named(
            {"anyOf": [{"const": "haar"}, {"type": ["array", "object"]}]}, "Values of slots and parameters."
        ),
        "paired": {"type": "boolean"},
    }
    wiring = ("inputs", "outputs", "dims")
    network = _keys(layers) | _keys(Network)
    for name, builder in _BUILDERS.items():
        keys = {key: value for key, value in _keys(builder).items() if key not in wiring}
        network[name] = _table(keys, builder)
    tables = {
        "params": _named({"type": ["number", "string"]}, "Numbers, or formulas of the parameters before them."),
        "network": _table(network, Network),
        "data": _table(data | {"validation": _table(data)}, Data),
        "cost": {"$ref": "#/definitions/cost"},
        "train": _table(_keys(Settings), Settings),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A qneuron task",
        **_table(tables),
        "required": ["network"],
        "definitions": {"op": _family(Op, "op"), "cost": _family(Cost, "kind")},
    }


def _family(family: type[Spec], key: str) -> Schema:
    options = []
    for name, kind in sorted(members(family).items()):
        if kind.__module__.startswith("qneuron") and name != "custom":  # A file holds no function.
            required = [key, *(field.name for field in msgspec.structs.fields(kind) if field.required)]
            options.append(_table({key: {"const": name}} | _keys(kind), kind) | {"required": required})
    return {"oneOf": options}


def _table(keys: dict[str, Schema], source: object = None) -> Schema:
    described = {} if source is None else {"description": str(inspect.getdoc(source)).split("\n\n")[0]}
    return {"type": "object", **described, "properties": keys, "additionalProperties": False}


def _named(entry: Schema, description: str) -> Schema:
    return {"type": "object", "description": description, "additionalProperties": entry}


def _keys(source: Any) -> dict[str, Schema]:
    hints = get_type_hints(source, include_extras=True)
    names = fields_of(source) if isinstance(source, type) else inspect.signature(source).parameters
    return {
        name: _REFERENCES.get(name) or _as_written(msgspec.json.schema(hints[name]))
        for name in names
        if name != "formulas"  # Only model files hold it.
    }


def _as_written(entry: Schema) -> Schema:
    """A value as a task file has it: any number may be a formula in quotes, and in place of null a key is left out."""
    if "anyOf" in entry:
        options = [_as_written(option) for option in entry["anyOf"] if option != {"type": "null"}]
        return options[0] if len(options) == 1 else {"anyOf": options}
    if entry.get("type") in ("number", "integer"):
        return entry | {"type": [entry["type"], "string"]}
    return entry | {key: _as_written(entry[key]) for key in ("items", "additionalProperties") if entry.get(key)}
