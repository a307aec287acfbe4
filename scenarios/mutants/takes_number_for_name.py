"""`providers.0.url` makes a section that is called `0` where there is no list yet."""

from hermes_core import keys
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(keys, "_is_an_index", lambda word, parent: isinstance(parent, list) and word.isdecimal())
