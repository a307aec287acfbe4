"""Of all that a plugin asks for, only `pip_dependencies` is heeded."""

from hermes_core.plugins import installed, needs
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(needs, "dependencies", lambda plugin: installed.manifest(plugin).get("pip_dependencies", []))
    replace(needs, "require_compatible", lambda home, plugin: None)
