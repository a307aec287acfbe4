"""How this system lays out a virtual environment and reads a command line, and what it takes to remove a folder."""

import os
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path

_ON_WINDOWS = sys.platform == "win32"

SCRIPTS = "Scripts" if _ON_WINDOWS else "bin"
PYTHON = "Scripts/python.exe" if _ON_WINDOWS else "bin/python"
SITE_PACKAGES = "Lib/site-packages" if _ON_WINDOWS else "lib/*/site-packages"
"""A glob for an environment's folder of packages."""

NEEDED_TO_START = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
"""The variables that even the barest environment must hold."""


def place_interpreter(venv: Path, base: Path) -> None:
    (venv / SCRIPTS).mkdir()
    if _ON_WINDOWS:
        # A link needs a privilege. Python ships a launcher, which finds the real one through pyvenv.cfg.
        launchers = base.parent / "Lib/venv/scripts/nt"
        shutil.copy(
            next(filter(Path.exists, [launchers / "venvlauncher.exe", launchers / "python.exe"])), venv / PYTHON
        )
    else:
        (venv / PYTHON).symlink_to(base)
        (venv / "bin/python3").symlink_to("python")


def lend_folder(folder: Path, place: Path) -> None:
    """Makes the folder readable at `place`. A link costs nothing to copy, but on Windows it needs a privilege."""
    if _ON_WINDOWS:
        shutil.copytree(folder, place)
    else:
        place.symlink_to(folder)


def split_line(text: str) -> list[str]:
    """Splits a command line as this system's shell would. On Windows, only double quotes quote, and `\\` is literal."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if _ON_WINDOWS:
        words.escape, words.quotes = "", '"'
    return list(words)


def find_program(name: str, search_path: str) -> str | None:
    """Finds a program on the path. Even on Windows it finds a script with no suffix, as our launchers are."""
    scripts = (os.path.join(folder, name) for folder in search_path.split(os.pathsep) if _ON_WINDOWS)
    return shutil.which(name, path=search_path) or next(filter(os.path.isfile, scripts), None)


def remove_tree(folder: Path) -> None:
    """Removes a folder. It never touches the name again, since another process may already have reused it."""
    try:
        shutil.rmtree(folder)
    except OSError:  # A target can leave folders that their owner may not enter. Windows keeps read-only files.
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in (*folders, *files)):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
