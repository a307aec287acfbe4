"""The git checkout of Hermes."""

import os
from pathlib import Path

from hermes_core import files, terminal
from hermes_core.errors import Failure
from hermes_core.install import children
from hermes_core.system import native

BRANCH = "main"
UPSTREAM = f"refs/remotes/origin/{BRANCH}"
_LOCKED_BY_US = ("index", "HEAD", "ORIG_HEAD", f"refs/heads/{BRANCH}", UPSTREAM)


def require(checkout: Path) -> None:
    if not files.exists(checkout / ".git"):
        raise Failure(
            f"Cannot update: {checkout} is not a git checkout. "
            "If Hermes was installed with pip, upgrade it with pip. Nothing was changed."
        )


def fetch(checkout: Path) -> None:
    try:
        children.git(checkout, "fetch", "--quiet", "origin", f"+refs/heads/{BRANCH}:{UPSTREAM}")
    except Failure as error:
        raise Failure(f"Failed to fetch updates from origin. {error}") from error


def new_commits(checkout: Path) -> int:
    return int(children.git(checkout, "rev-list", "--count", f"HEAD..{UPSTREAM}"))


def head(checkout: Path) -> str:
    return children.git(checkout, "rev-parse", "HEAD")


def require_untouched(checkout: Path) -> None:
    lines = children.git(checkout, "status", "--porcelain=v2", "--branch", "--untracked-files=no").splitlines()
    git = native.shell_line(["git", "-C", str(checkout)])
    if f"# branch.head {BRANCH}" not in lines:
        raise Failure(f"Cannot update: the checkout is not on branch {BRANCH}. Run `{git} switch {BRANCH}` first.")
    if any(not line.startswith("#") for line in lines):
        raise Failure(f"Cannot update: the checkout has local changes. Run `{git} stash` first.")


def pull(checkout: Path) -> None:
    children.git(checkout, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", UPSTREAM)


def clear_abandoned_locks(checkout: Path) -> None:
    """Removes the lock files that a killed git leaves behind. Call it only after an update has died."""
    for name in _LOCKED_BY_US:
        files.remove(checkout / ".git" / f"{name}.lock")


def stash_leftovers(checkout: Path) -> None:
    """Stashes what half a pull has left. It is not reset, since the user may have added changes since."""
    # A stash would not save a file that is marked assume-unchanged, and would reset it all the same.
    listed = children.git_bytes(checkout, "ls-files", "-v", "-z").split(b"\0")
    if hidden := [os.fsdecode(entry[2:]) for entry in listed if entry[:1].islower()]:
        children.git_bytes(checkout, "update-index", "--no-assume-unchanged", "-z", "--stdin", paths=hidden)
    if children.git(checkout, "status", "--porcelain"):
        identity = ["-c", "user.name=hermes-core", "-c", "user.email=hermes-core@localhost"]
        children.git(checkout, *identity, "stash", "push", "--include-untracked", "-m", "left by an interrupted update")
        terminal.say("→ What the interrupted update left in the checkout is saved in git's stash")
