"""The base of everything that users write in a file, and the units that they write it in."""

import difflib
import re
from collections.abc import Hashable, Iterable
from datetime import timedelta
from decimal import Decimal
from functools import cache
from pathlib import PurePosixPath
from typing import Annotated, Literal, TypeVar, cast, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema, model_validator
from pydantic_core import PydanticCustomError

# Sizes are binary whichever way they are spelt, because Hermes's "50 MB" is 50 * 1024 * 1024 bytes.
_BYTES = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86400, "day": 86400, "w": 604800, "week": 604800, "month": 2592000, "year": 31536000}
_QUANTITY = re.compile(r"\s*(\d{1,15}(?:\.\d{1,15})?)\s*([a-z]*)\s*", re.IGNORECASE)


T = TypeVar("T")


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Returns a message for a name that does not exist, which suggests the nearest one that does."""
    known = sorted(known)
    if close := difflib.get_close_matches(str(name).lower(), known, n=1):
        return f"unknown {what} {name!r}; did you mean {close[0]!r}?"
    return f"unknown {what} {name!r}; " + (f"choose from {', '.join(known)}" if known else "there is none")


def error_at(key: object, message: str) -> PydanticCustomError:
    """Returns a validation error that points at one key of the mapping being validated."""
    return PydanticCustomError("at_key", "{message}", {"key": str(key), "message": message})


def spelling(key: object) -> str:
    return str(key).lower().replace("-", "_")


@cache
def _choices(annotation: Hashable) -> dict[str, str]:
    if get_origin(annotation) is Literal:
        return {spelling(choice): choice for choice in get_args(annotation) if isinstance(choice, str)}
    parts = get_args(annotation)[:1] if get_origin(annotation) is Annotated else get_args(annotation)
    return {loose: exact for part in parts for loose, exact in _choices(part).items()}


class Model(BaseModel):
    """Immutable, and strict about unknown keys, so that a misspelt key never switches something off."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _settle_spelling(cls, data: object) -> object:
        """Letter case, and `-` for `_`, make no difference to a key or to a fixed choice."""
        if not isinstance(data, dict):
            return data
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        settled = {}
        for key, value in data.items():
            name = spelling(key)
            if name not in fields:
                raise error_at(key, unknown("key", key, fields))
            if name in settled:
                raise error_at(key, f"the key {name!r} is repeated")
            if isinstance(value, str):
                value = _choices(cast(Hashable, fields[name].annotation)).get(spelling(value), value)
            settled[name] = value
        return settled


def parse_size(value: object) -> int:
    """Reads `4096`, `51MB`, `1.19 gb` or `2 GiB` as bytes."""
    match = _QUANTITY.fullmatch(str(value))
    unit = match and re.fullmatch(r"(?:([kmgt])i?)?(?:b|bytes?)?", match[2].lower())
    if not match or not unit:
        raise ValueError(f"{value!r} is not a size; write it like 51MB or 1.19 GB, with a point and no commas")
    return int(Decimal(match[1]) * _BYTES[unit[1] or ""])


def parse_seconds(value: object) -> float:
    """Reads `30`, `90s`, `20 minutes` or `105 days` as seconds."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    match = _QUANTITY.fullmatch(str(value))
    unit = (match[2].lower() or "s") if match else ""
    seconds = _SECONDS.get(unit) or (len(unit) > 2 and _SECONDS.get(unit.removesuffix("s")))
    if not match or not seconds:
        raise ValueError(f"{value!r} is not a length of time; write it like 30s, 20 minutes or 105 days")
    return float(match[1]) * seconds


def _settled_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name.lower()):
        raise ValueError(f"{name[:70]!r} is not a name; use up to 64 ASCII letters, digits, - and _")
    return name.lower()


def _stays_inside(path: str) -> str:
    if not path or "\0" in path or PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError(f"{path!r} must be a relative path that stays inside the home")
    return path


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})
Size = Annotated[int, BeforeValidator(parse_size), _NUMBER_OR_TEXT]
Seconds = Annotated[float, BeforeValidator(parse_seconds), _NUMBER_OR_TEXT]
Name = Annotated[str, AfterValidator(_settled_name)]
OneOrMore = Annotated[
    tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
Text = Annotated[
    str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value), _NUMBER_OR_TEXT
]
HomePath = Annotated[str, AfterValidator(_stays_inside)]
