"""Takes a package for installed once its metadata is there, as uv does."""

from hermes_core.install import distribution, environment
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(distribution, "is_whole", lambda folder: True)
    replace(environment, "stamp", lambda checkout: {})
