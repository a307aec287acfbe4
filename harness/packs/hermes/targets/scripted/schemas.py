"""Turns the parameters of a JSON schema into options of a command line, and their values back."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from .model import Json

PARAMETER = "parameter:"  # Keeps a schema's parameters apart from the driver's own options.


def boolean(text: str) -> bool:
    return bool(["false", "true"].index(text))


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text) if text.startswith(("{", "[")) else text
    except ValueError:
        return text


def as_help(text: object) -> str:
    return " ".join(str(text or "").split()).replace("%", "%%")


def example(schema: Json) -> Any:
    """A value that fits a JSON schema."""
    if schema.get("enum"):
        return schema["enum"][0]
    if schema.get("type") == "object":
        return {name: example(inner) for name, inner in schema.get("properties", {}).items()}
    return {"integer": 1, "number": 1, "boolean": True, "array": []}.get(str(schema.get("type")), "text")


def add_command(commands: Any, name: str, description: object, schema: Json, **defaults: object) -> ArgumentParser:
    """`commands` is what `add_subparsers` returns, and `schema` that of an object."""
    described = as_help(description)[:100].rstrip("%")
    parser: ArgumentParser = commands.add_parser(name, help=described, conflict_handler="resolve", allow_abbrev=False)
    parser.set_defaults(converters={}, **defaults)
    for key, inner in schema.get("properties", {}).items():
        add_parameter(parser, key, inner, key in schema.get("required", ()))
    return parser


def add_parameter(parser: ArgumentParser, name: str, schema: Json, required: bool) -> None:
    is_list = schema.get("type") == "array"
    item = schema.get("items", {}) if is_list else schema
    kinds: dict[str, Any] = {"integer": int, "number": float, "boolean": boolean, "string": str}
    kind = str(item.get("type"))
    described = as_help(schema.get("description"))
    if kind == "object":
        described += as_help(f" For example: {json.dumps(example(item))}")
    choices = ["true", "false"] if kind == "boolean" else [str(choice) for choice in item.get("enum", ())]
    parser.add_argument(
        f"--{name.replace('_', '-')}",
        dest=PARAMETER + name,
        metavar=None if choices else "JSON" if kind == "object" else name.upper(),
        type=str if choices else kinds.get(kind, json_or_text),
        choices=choices or None,
        nargs="+" if is_list else None,
        required=required,
        help=described,
    )
    parser.get_default("converters")[name] = kinds.get(kind, str) if choices else lambda value: value


def given_values(options: Namespace) -> Json:
    """The values of a command's options, with the types that its schema gives them."""
    given = {name: getattr(options, PARAMETER + name) for name in options.converters}
    return {
        name: list(map(options.converters[name], value)) if isinstance(value, list) else options.converters[name](value)
        for name, value in given.items()
        if value is not None
    }
