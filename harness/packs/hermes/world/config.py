"""A home's `config.yaml`, with the comments that a careless rewrite would lose."""

import json
from functools import lru_cache
from io import StringIO

from pydantic import JsonValue
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from harness.errors import UsageError

_TEMPLATE = """\
# My Hermes settings. Keys live in .env, not here.
_config_version: 33

model:
  default: nous/hermes-4-405b  # The 70b is faster, but forgets the tools.

memory:
  # Leave this empty for the built-in store.
  provider: ""

security:
  allow_lazy_installs: true

updates:
  pre_update_backup: quick  # Réglé après la panne de juillet.
  backup_keep: 5
"""


def config_text(settings: dict[str, JsonValue]) -> str:
    """`settings` has dotted keys, and a later one wins."""
    return _config_text(json.dumps(settings)) if settings else _TEMPLATE


@lru_cache(maxsize=256)  # A round trip takes longer than all the rest of a small world.
def _config_text(settings: str) -> str:
    yaml = YAML()
    yaml.preserve_quotes = True
    config = yaml.load(_TEMPLATE)
    for dotted, value in json.loads(settings).items():
        *sections, key = dotted.split(".")
        section = config
        for name in sections:
            section = section.setdefault(name, {})
            if not isinstance(section, dict):
                raise UsageError(f"given.config: cannot set {dotted}, because {name} is a value and not a section")
        section[key] = _quoted(value)
    text = StringIO()
    yaml.dump(config, text)
    return text.getvalue()


def _quoted(value: JsonValue) -> object:
    """Hermes reads YAML 1.1, where a bare `off` is false and `1:30` is 90."""
    if isinstance(value, dict):
        return {key: _quoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_quoted(item) for item in value]
    return DoubleQuotedScalarString(value) if isinstance(value, str) else value
