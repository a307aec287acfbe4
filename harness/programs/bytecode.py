"""Compiles a source tree once, and lends the result to each copy of it."""

import filecmp
import glob
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from harness.backends import layout
from harness.cache import last_used
from harness.programs.files import backdate


def compile_tree(folder: Path, python: str, *, kind: str) -> None:
    """A commit changes few files, so the rest take their bytecode from the cache's last entry of that kind."""
    with last_used(kind) as earlier:
        for source in folder.rglob("*.py"):
            backdate(source)
            if earlier:
                _take_over(earlier / source.relative_to(folder), source)
    # A file that does not compile is the tree's own affair: it fails when the program imports it.
    subprocess.run([python, "-I", "-m", "compileall", "-qq", "-j0", "-e", folder, folder], capture_output=True)


def _take_over(earlier: Path, source: Path) -> None:
    with suppress(OSError):
        if not source.is_symlink() and filecmp.cmp(earlier, source, shallow=False):
            for compiled in earlier.parent.glob(f"__pycache__/{glob.escape(earlier.stem)}.*.pyc"):
                (source.parent / "__pycache__").mkdir(exist_ok=True)
                shutil.copy(compiled, source.parent / "__pycache__")


def lend_bytecode(original: Path, copy: Path) -> None:
    """It stays valid for each source that has kept its size and time."""
    for parent, folders, _ in os.walk(copy):
        folders[:] = [name for name in folders if name != "__pycache__"]
        compiled, place = original / os.path.relpath(parent, copy) / "__pycache__", Path(parent, "__pycache__")
        if compiled.is_dir() and any(Path(parent).glob("*.py")):
            layout.remove_tree(place)
            layout.lend_folder(compiled, place)
