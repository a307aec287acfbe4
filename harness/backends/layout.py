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
"""A glob."""

NEEDED_TO_START = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
"""What even the barest environment must hold."""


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
    """For reading. A link costs nothing to copy, but on Windows it needs a privilege."""
    if _ON_WINDOWS:
        shutil.copytree(folder, place)
    else:
        place.symlink_to(folder)


def split_line(text: str) -> list[str]:
    """As this system's shell would. On Windows a backslash is part of a path, and only double quotes quote."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if _ON_WINDOWS:
        words.escape, words.quotes = "", '"'
    return list(words)


def find_program(name: str, search_path: str) -> str | None:
    """On Windows too it finds a script with no suffix, which is what our environments have for a launcher."""
    scripts = (os.path.join(folder, name) for folder in search_path.split(os.pathsep) if _ON_WINDOWS)
    return shutil.which(name, path=search_path) or next(filter(os.path.isfile, scripts), None)


def remove_tree(folder: Path) -> None:
    """Once the folder is gone, its name is left alone: another process may already have made a new one there."""
    try:
        shutil.rmtree(folder)
    except OSError:  # A target can leave folders that their owner may not enter. Windows keeps read-only files.
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in (*folders, *files)):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
