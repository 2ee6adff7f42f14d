"""The task file's JSON Schema."""

import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

import qneuron as qn

PUBLISHED = json.loads((Path(__file__).parent.parent.parent / "docs/task.schema.json").read_text())


def test_the_manuals_copy_is_what_the_command_prints(cli):
    assert json.loads(cli("schema")) == PUBLISHED


def test_every_example_meets_it():
    validator = jsonschema.Draft7Validator(PUBLISHED)
    validator.check_schema(PUBLISHED)
    assert [
        error.message for text in qn.examples().values() for error in validator.iter_errors(tomllib.loads(text))
    ] == []


@pytest.mark.parametrize(("old", "new"), [("wires =", "wirez ="), ('"pauli"', '"paul"'), ('"quantum"', '"fast"')])
def test_a_misspelling_does_not(old, new):
    assert not jsonschema.Draft7Validator(PUBLISHED).is_valid(
        tomllib.loads(qn.examples()["teleport"].replace(old, new))
    )
