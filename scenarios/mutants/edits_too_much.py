"""A value replaces a whole section, `unset` removes no setting, and a variable is found by the start of its name."""

from hermes_core import config, credentials
from scenarios.mutants._patching import replace


def put(settings: config.Settings, key: str, value: object) -> None:
    parent, last = config._parent_to_edit(settings, key)
    parent[last] = value


def apply() -> None:
    replace(config, "put", put)
    replace(config, "remove", lambda settings, key: True)
    replace(credentials, "defines", str.startswith)
