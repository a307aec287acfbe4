"""Runs git and uv."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from hermes_core import terminal
from hermes_core.errors import Failure

SECONDS_MAX = 1800
# Inherited from a git hook, these would aim our commands at another repository.
_REPOSITORY_VARIABLES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"}


def git(folder: Path, *arguments: str) -> str:
    return git_bytes(folder, *arguments).decode(errors="replace").strip()


def git_bytes(folder: Path, *arguments: str, paths: Iterable[str] = (), index: Path | None = None) -> bytes:
    """Runs git. `paths` go to its input, each ended by a NUL, and `index` stands in for the repository's own."""
    # Background maintenance would outlive the update lock.
    command = ["git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.ignoreStat=false", *arguments]
    variables = {"GIT_INDEX_FILE": str(index)} if index else {}
    return run(
        command, folder, f"git {arguments[0]}", b"".join(os.fsencode(path) + b"\0" for path in paths), **variables
    )


def uv(folder: Path, *arguments: str) -> None:
    from uv import find_uv_bin

    terminal.progress("Running uv")
    run([find_uv_bin(), "--quiet", "--color=never", *arguments], folder, "uv")


def run(command: list[str], folder: Path, name: str, feed: bytes = b"", **variables: str) -> bytes:
    environment = {key: value for key, value in os.environ.items() if key not in _REPOSITORY_VARIABLES}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"} | variables,
            input=feed,
            capture_output=True,
            timeout=SECONDS_MAX,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{name} did not finish in {SECONDS_MAX} seconds") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[:600].rstrip(".")
        raise Failure(f"{name} failed: {said or f'exit status {done.returncode}'}")
    return done.stdout
