"""The dashboard's HTTP API as commands: one for each route, named after its handler, with the options of its schema."""

from argparse import ArgumentParser
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple
from urllib.parse import quote

from .hermes import load
from .model import Json
from .schemas import add_command

NESTING_MAX = 4


class Route(NamedTuple):
    method: str
    path: str
    query: list[str]
    body: list[str] | None
    """The names of its keys, or None if it takes no body."""


def plain(schema: Json, definitions: Json, depth: int = 0) -> Json:
    """Without references, and with the first of several types."""
    if depth == NESTING_MAX:
        return {}
    schema = {**schema, **(schema.get("anyOf") or schema.get("allOf") or [{}])[0]}
    schema.update(definitions.get(schema.get("$ref", "").rpartition("/")[2], {}))
    if "items" in schema:
        schema["items"] = plain(schema["items"], definitions, depth + 1)
    inner = schema.get("properties", {}).items()
    return schema | {"properties": {name: plain(each, definitions, depth + 1) for name, each in inner}}


def operations(document: Json) -> Iterator[tuple[str, str, str, Json]]:
    """Each with its command's name, its method and its path. A summary is made from the handler's name."""
    taken = set[str]()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            name = "-".join(operation.get("summary", "").lower().split())
            name = operation["operationId"].replace("_", "-") if name in taken else name
            taken.add(name)
            yield name, method, path, operation


def add_routes(parent: ArgumentParser, wanted: str) -> None:
    """All of them, unless one is `wanted`."""
    document = load("hermes_cli.web_server").app.openapi()
    definitions = document.get("components", {}).get("schemas", {})
    commands = parent.add_subparsers(dest="handler", required=True)
    for name, method, path, operation in operations(document):
        if wanted and name != wanted:
            continue
        content = operation.get("requestBody", {}).get("content", {}).get("application/json")
        body = plain(content["schema"], definitions) if content else {"properties": {}}
        own = [each for each in operation.get("parameters", ()) if each["in"] in ("path", "query")]
        schema = {
            "properties": body["properties"] | {each["name"]: plain(each["schema"], definitions) for each in own},
            "required": [*body.get("required", ()), *(each["name"] for each in own if each.get("required"))],
        }
        query = [each["name"] for each in own if each["in"] == "query"]
        route = Route(method, path, query, list(body["properties"]) if content else None)
        add_command(commands, name, f"{method.upper()} {path}", schema, route=route)


def request(route: Route, values: Json) -> int:
    """It goes to the application in this process, whose timers are not started. The status is 1 for an HTTP error."""
    server = load("hermes_cli.web_server")
    client = import_module("starlette.testclient").TestClient(server.app, raise_server_exceptions=False)

    def of(names: list[str]) -> dict[str, Any]:
        return {name: values[name] for name in names if name in values}

    response = client.request(
        route.method,
        route.path.format_map({name: quote(str(value)) for name, value in values.items()}),
        params=of(route.query),
        json=None if route.body is None else of(route.body),
        headers={"Authorization": f"Bearer {server._SESSION_TOKEN}"},
    )
    print(response.status_code, response.text)
    return int(response.status_code >= 400)
