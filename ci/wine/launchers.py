"""Run by Windows's Python: makes the .exe files that an installer on Windows would, and one for git."""

import sys
from pathlib import Path

from distlib.scripts import ScriptMaker

maker = ScriptMaker(str(Path(__file__).parent), str(Path(sys.prefix, "Scripts")))
maker.variants, maker.clobber, maker.force = {""}, True, True
maker.make_multiple(["hermes-harness = harness.cli:main", "hermes-core = hermes_core.cli:main"])
maker.make("git.py")
