"""Turns what the user typed into a repository, a folder in it and a revision."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from hermes_core.errors import Failure

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
_URL = re.compile(r"https?://|ssh://|file://|git@")
_GITHUB_TREE = re.compile(r"(https://github\.com/[^/]+/[^/]+)/tree/([^/]+)/?(.*)")
_SHORTHAND = re.compile(r"(\w[\w.-]*/[\w.-]+?)(?:\.git)?(?:/(.*))?")


class Source(NamedTuple):
    url: str
    subdir: str = ""
    revision: str = "HEAD"
    catalog_name: str | None = None
    tier: str = "community"
    requires_hermes: str = ""

    @property
    def fallback_name(self) -> str:
        return PurePosixPath(self.subdir).name or re.split("[/:]", self.url.rstrip("/"))[-1].removesuffix(".git")


def parse(text: str) -> Source:
    location, _, subdir = text.strip().partition("#")
    if tree := _GITHUB_TREE.fullmatch(location):
        return Source(tree[1], checked_subdir(subdir or tree[3]), tree[2])
    if _URL.match(location):
        repository, dot_git, inside = location.partition(".git/")
        if subdir or not dot_git:
            return Source(location, checked_subdir(subdir))
        return Source(f"{repository}.git", checked_subdir(inside))
    if short := _SHORTHAND.fullmatch(location):
        return Source(f"https://github.com/{short[1]}.git", checked_subdir(subdir or short[2] or ""))
    raise Failure(f"Invalid plugin identifier {text!r}: use a catalog name, owner/repo, owner/repo#subdir or a git URL")


def checked_subdir(subdir: str) -> str:
    if subdir.startswith("/") or ".." in PurePosixPath(subdir).parts:
        raise Failure(f"the subdirectory {subdir!r} would leave the repository")
    return subdir.rstrip("/")


def same_repository(first: str, second: str) -> bool:
    def identity(url: str) -> str:
        bare = re.sub(r"^(\w+://)?([^/@]+@)?", "", url.strip().lower())
        return bare.replace(":", "/").rstrip("/").removesuffix(".git")

    return identity(first) == identity(second)
