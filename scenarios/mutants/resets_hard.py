"""An update overwrites whatever `git status` does not show, and its rollback resets the whole checkout."""

from hermes_core.install import checkout, children
from hermes_core.install.pulls import Pull
from scenarios.mutants._patching import replace


def undo(self: Pull) -> bool:
    children.git(self.folder, "reset", "--quiet", "--hard", self.start)
    return True


def apply() -> None:
    replace(Pull, "require_clear_way", lambda self: None)
    replace(checkout, "pull", lambda folder: children.git(folder, "merge", "--quiet", "--ff-only", checkout.UPSTREAM))
    replace(Pull, "undo", undo)
