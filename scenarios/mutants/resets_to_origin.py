"""An update resets the checkout to the origin, whatever commits of the user's it has."""

from hermes_core.install import checkout, children
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(checkout, "pull", lambda folder: children.git(folder, "reset", "--quiet", "--hard", checkout.UPSTREAM))
