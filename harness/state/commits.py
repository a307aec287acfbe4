"""Commits that exist only in the user's checkout. An update may move any ref, but must keep these within reach."""

from collections.abc import Mapping
from pathlib import Path

from harness.programs.repositories import git

# The last three keep git from starting a program that the checkout's own configuration names.
_LOG = ("log", "--no-merges", "--format=%x00%H %s", "-U0", "--no-textconv", "--no-ext-diff", "--no-show-signature")

Commits = Mapping[tuple[str, ...], str]
"""Maps a commit's subject and changed lines, which a rebase keeps, to its id."""


def unpushed_commits(checkout: Path | None) -> Commits:
    if checkout is None:
        return {}
    stashes = git(checkout, "rev-list", "--walk-reflogs", "refs/stash").split()
    commits = {}
    for entry in git(checkout, *_LOG, "--ignore-missing", "--all", *stashes, "--not", "--remotes").split("\0")[1:]:
        heading, *patch = entry.split("\n")
        commit, _, subject = heading.partition(" ")
        commits[subject, *(line for line in patch if line.startswith(("+", "-", "Binary ")))] = commit
    return commits


def lost_commits(checkout: Path, expected: Commits) -> list[str]:
    """Returns the subjects of the expected commits that no branch, tag or stash leads to any more."""
    kept = unpushed_commits(checkout) if expected else {}
    missing = ((change[0], commit) for change, commit in expected.items() if change not in kept)
    return [subject for subject, commit in missing if not git(checkout, "for-each-ref", "--contains", commit)]
