"""A save empties the file, and then writes it."""

from hermes_core import files
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(files, "saving", lambda path, mode=0o600: files.create(path))
