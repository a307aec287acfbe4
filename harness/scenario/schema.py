"""The JSON Schema that editors use for scenario files. `python -m harness.scenario.schema` prints it.

It describes a file before its matrix is expanded, so it is looser than `validate`: any value may be a `$variable`.
"""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from harness.model import Model
from harness.scenario.model import Header, Script
from harness.scenario.steps import ACTORS, FAULTS, step_kinds
from harness.world.model import WORLDS

Schema = dict[str, Any]
_VARIABLE = {"$ref": "#/$defs/Variable"}
_CELLS = {"type": "object", "description": "Keeps or drops this item, by the cell's values."}


def scenario_schema() -> Schema:
    models: list[type[Model]] = [Header, Script, *step_kinds(), *WORLDS.values()]
    definitions = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    for key, kinds in (("start", ACTORS), ("inject", FAULTS)):
        for name, kind in kinds.items():
            definitions[kind.__name__]["properties"][key] = {"const": name}
    definitions = {name: _loosened(definition) for name, definition in definitions.items()}
    header, script = definitions.pop("Header"), definitions.pop("Script")
    for name, choices in (("Step", step_kinds()), ("Given", list(WORLDS.values()))):
        definitions[name] = {"anyOf": [{"$ref": f"#/$defs/{each.__name__}"} for each in choices]}
    definitions["Variable"] = {"type": ["string", "null"], "pattern": "\\$"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A hermes-harness scenario",
        "type": "object",
        "properties": {
            key: each for key, each in (header["properties"] | script["properties"]).items() if each is not _CELLS
        },
        "required": [*header["required"], *script["required"]],
        "additionalProperties": False,
        "$defs": definitions,
    }


def _loosened(schema: Schema) -> Schema:
    if schema.get("title") in ("step", "given"):
        return {"$ref": f"#/$defs/{schema['title'].title()}"}
    loose = {key: value for key, value in schema.items() if key not in ("title", "default")}
    if "anyOf" in loose:
        loose["anyOf"] = list(map(_loosened, loose["anyOf"]))
    if isinstance(loose.get("additionalProperties"), dict):
        loose["additionalProperties"] = _or_variable(loose["additionalProperties"])
    if "properties" in loose:
        properties = {key: _or_variable(each) for key, each in loose["properties"].items()}
        loose["properties"] = properties | {"if": _CELLS, "unless": _CELLS}
    if loose.get("items"):
        # Wherever there is a list, one item may stand alone.
        item = _or_variable(loose["items"])
        return {"anyOf": [loose | {"items": item}, item]}
    return loose


def _or_variable(schema: Schema) -> Schema:
    description = {"description": schema["description"]} if "description" in schema else {}
    rest = {key: value for key, value in schema.items() if key != "description"}
    return description | {"anyOf": [_loosened(rest), _VARIABLE]}


if __name__ == "__main__":
    print(json.dumps(scenario_schema(), separators=(",", ":")))
