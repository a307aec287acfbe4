import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from harness.document import parse
from harness.scenario.library import LIBRARIES, scenario_files
from harness.scenario.schema import scenario_schema

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/scenario.schema.json").read_text())


def test_the_published_schema_is_current():
    assert scenario_schema() == SCHEMA, "run: python -m harness.scenario.schema > docs/scenario.schema.json"
    Draft202012Validator.check_schema(SCHEMA)


def test_it_accepts_every_shipped_scenario():
    paths = [*scenario_files(LIBRARIES["reference"]), *scenario_files(ROOT / "examples/buku")]
    assert len(paths) > 20
    assert [path.name for path in paths if not Draft202012Validator(SCHEMA).is_valid(parse(path.read_bytes()))] == []


@pytest.mark.parametrize(
    "script", ["stepz: []", "steps: [rnu: doctor]", "steps: [start: nobody]", "steps: [damage: dent]"]
)
def test_it_rejects_a_slip(script):
    assert not Draft202012Validator(SCHEMA).is_valid(parse(f"name: a\nabout: b\n{script}".encode()))
