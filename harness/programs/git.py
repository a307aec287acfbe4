"""Makes repositories that are the same on every machine, and have few files to copy."""

import os
import subprocess
from pathlib import Path

from harness.backends import layout
from harness.errors import CannotJudge

GITHUB = "https://github.com/"

_IDENTITY = {"NAME": "Maintainer", "EMAIL": "maintainer@example.org", "DATE": "2026-01-01T12:00:00Z"}
_ENVIRONMENT = {f"GIT_{who}_{field}": value for who in ("AUTHOR", "COMMITTER") for field, value in _IDENTITY.items()}
_ENVIRONMENT |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "LC_ALL": "C"}
# A commit would otherwise start maintenance in the background, which changes the repository while we copy it.
_SETTINGS = ["-c", "core.logAllRefUpdates=false", "-c", "maintenance.auto=false", "-c", "core.compression=1"]


def git(folder: Path, *arguments: str | Path, environment: dict[str, str] | None = None) -> str:
    """Runs git in `folder`, untouched by the user's settings."""
    try:
        done = subprocess.run(
            ["git", *_SETTINGS, *arguments],
            cwd=folder,
            env=_ENVIRONMENT
            | layout.NEEDED_TO_START
            | {"PATH": os.environ.get("PATH", os.defpath)}
            | (environment or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError as error:
        raise CannotJudge("git is needed to build this world, and is not on PATH") from error
    if done.returncode:
        raise CannotJudge(f"git could not build a repository in {folder}: {done.stderr.strip()}")
    return done.stdout.strip()


def create_bare(repository: Path) -> None:
    repository.mkdir(parents=True)
    git(repository, "init", "--bare", "--template=", "--initial-branch=main")


def commit_tree(repository: Path, tree: Path, message: str) -> str:
    """Commits exactly what is in `tree`, but for bytecode, to a bare repository. Returns the commit's id."""
    place = [f"--git-dir={repository}", f"--work-tree={tree}"]
    git(tree, *place, "add", "--all", "--force", "--", ".", ":(exclude,glob)**/__pycache__/**")
    git(tree, *place, "commit", "--allow-empty", "--message", message)
    git(repository, "-c", "repack.writeBitmaps=false", "repack", "-adn", "--window=0")
    for leftover in ("index", "COMMIT_EDITMSG"):
        (repository / leftover).unlink()
    return git(repository, "rev-parse", "HEAD")
