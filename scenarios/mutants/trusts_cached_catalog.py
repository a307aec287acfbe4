"""A cached catalog, however old, hides the one that the checkout ships."""

from hermes_core.home import Home
from hermes_core.plugins import catalog
from hermes_core.plugins.sources import Source
from scenarios.mutants._patching import replace


def apply() -> None:
    find = catalog.find

    def find_in_cache(home: Home, name: str) -> Source | None:
        cached = catalog._published(home)
        return None if cached and all(entry["name"] != name for entry in cached["entries"]) else find(home, name)

    replace(catalog, "find", find_in_cache)
