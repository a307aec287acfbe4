"""Reads a repository that the target may be using."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from harness.backends import layout

_NAMES_BYTES_MAX = 4000  # A command line has a limit.


def git(folder: Path, *arguments: str) -> str:
    """Empty if git fails. It takes no lock, so a frozen git of the target's neither blocks it nor is disturbed."""
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_OPTIONAL_LOCKS": "0", "GIT_CONFIG_NOSYSTEM": "1"}
    environment["GIT_CEILING_DIRECTORIES"] = str(folder.parent)
    done = subprocess.run(
        ["git", "-C", folder, *arguments],
        env=environment | layout.NEEDED_TO_START,
        capture_output=True,
        text=True,
        errors="replace",
    )
    return done.stdout.strip() if done.returncode == 0 else ""


def head(repository: Path | None) -> str:
    """Read from files where it can be, since starting git costs more than the rest of a look."""
    if repository is None:
        return ""
    folder = repository / ".git" if (repository / ".git").is_dir() else repository
    with suppress(OSError, ValueError):  # A power cut can leave either file full of zeros.
        commit = (folder / (folder / "HEAD").read_text().removeprefix("ref:").strip()).read_text().strip()
        if re.fullmatch("[0-9a-f]{40,64}", commit):
            return commit
    return git(repository, "rev-parse", "HEAD")


def edited(checkout: Path, among: set[str]) -> set[str]:
    """The files whose content is not their commit's. Each is read, whatever its time says."""
    exactly = ("-c", "core.checkStat=default", "-c", "core.trustctime=true", "--literal-pathspecs")
    named = among if sum(map(len, among)) < _NAMES_BYTES_MAX else ()
    # Not `git diff`, which rewrites the index.
    status = ("status", "--porcelain=v2", "-z", "--no-renames", "-uno", "--", *named)
    entries = git(checkout, *exactly, *status).split("\0") if among else []
    return among & {entry.split(" ", 8)[-1] for entry in entries}


def differing(repository: Path, old: str, new: str) -> set[str]:
    names = git(repository, "diff-tree", "-r", "--name-only", "-z", "--merge-base", old, new) if old != new else ""
    return set(filter(None, names.split("\0")))
