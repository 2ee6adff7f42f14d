"""The JSON Schema of the task file, made from the same annotations that check it."""

import inspect
from typing import Any, get_type_hints

import msgspec

from qneuron.costs import assembly  # noqa: F401  It imports every kind of cost.
from qneuron.costs.cost import Cost
from qneuron.io.arrays import Source
from qneuron.io.sets import Random
from qneuron.network.autoencoder import autoencoder_network
from qneuron.network.builders import bricks, layers
from qneuron.network.classical import classical
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.spec import Spec, members
from qneuron.tasks.data import Data
from qneuron.tasks.settings import Settings

Schema = dict[str, Any]

_BUILDERS = {"bricks": bricks, "classical": classical, "autoencoder": autoencoder_network}
_REFERENCES = {
    "ops": {"type": "array", "items": {"$ref": "#/definitions/op"}},
    "extra": {"type": "array", "items": {"$ref": "#/definitions/cost"}},
}


def schema() -> Schema:
    """A schema that every task file meets. What depends on sizes or on other keys is checked only on loading."""
    states = _keys(Source) | _keys(Random) | {"gate": {"type": "string"}, "matrix": {}, "copies": {"type": "integer"}}
    state_set = {"anyOf": [{"type": ["string", "array"]}, _table(states)]}
    data: dict[str, Schema] = {"inputs": state_set, "targets": state_set, "weights": {"type": ["array", "object"]}}
    wiring = ("inputs", "outputs", "dims")
    network = _keys(layers) | _keys(Network)
    for name, builder in _BUILDERS.items():
        keys = {key: value for key, value in _keys(builder).items() if key not in wiring}
        network[name] = _table(keys, builder)
    tables = {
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


def _keys(source: Any) -> dict[str, Schema]:
    hints = get_type_hints(source, include_extras=True)
    names = getattr(source, "__struct_fields__", None) or inspect.signature(source).parameters
    return {name: _REFERENCES.get(name) or _without_null(msgspec.json.schema(hints[name])) for name in names}


def _without_null(entry: Schema) -> Schema:
    """TOML has no null: a key is simply left out."""
    options = [option for option in entry.get("anyOf", [entry]) if option != {"type": "null"}]
    return options[0] if len(options) == 1 else {"anyOf": options}
