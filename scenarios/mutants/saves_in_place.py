"""A save empties the file, and then writes it."""

import os

from hermes_core import files
from scenarios.mutants._patching import replace


def apply() -> None:
    flags = os.O_RDWR | os.O_CREAT | os.O_TRUNC
    replace(files, "saving", lambda path, mode=0o600: os.fdopen(os.open(path, flags, mode), "r+b"))
