"""A world as a scenario gives it, and as it has been built."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from harness.model import HomePath, Model
from harness.programs import repositories
from harness.programs.files import write_files
from harness.programs.releases import Program
from harness.registry import Registry
from harness.world.environment import prepare_environment

DEFAULT_PROFILE = "default"


@dataclass(frozen=True, kw_only=True)
class World:
    folder: Path
    """The only place where the case may write."""
    user_home: Path
    root: Path
    """The default profile's home, which holds the other homes and the checkout."""
    homes: dict[str, Path]
    """By profile name, with the default one first."""
    profile_folder: str = ""
    """The folder of the root home that holds the other homes."""
    checkout: Path | None = None
    origin: Path | None = None
    """The bare repository that the checkout pulls `main` from."""
    environment: dict[str, str]
    """Keeps programs, git, uv and pip offline and inside `folder`. It has no PATH."""
    executable: Path | None = None
    """The program's own launcher, when it runs from this world's checkout."""
    release: str | None = None
    """The version of the program that the case begins with, if it is the program's own world."""
    pristine_databases: dict[Path, Path] = field(default_factory=dict)
    """For each database, live or in a snapshot, a read-only file outside `folder` with its rows and no WAL."""
    links: dict[Path, Path] = field(default_factory=dict)
    """Where each link that the user has made leads. What is there goes by the link's name too."""

    def incoming_files(self) -> set[str]:
        """Those of the checkout that the origin has changed."""
        if not self.checkout or not self.origin:
            return set()
        return repositories.differing(self.origin, repositories.head(self.checkout), repositories.head(self.origin))

    def name_of(self, path: Path | str) -> str:
        """Relative to the root home or, outside that, to `~`."""
        text = os.fspath(path).replace(os.sep, "/")
        for prefix, short in self._prefixes:
            if text.startswith(prefix):
                return short + text.removeprefix(prefix)
        return text

    def path_of(self, printed: str) -> Path:
        """Commands run in the user's home folder, and shorten it to `~`."""
        return self.user_home / printed.replace(os.sep, "/").removeprefix("~/")

    def place_of(self, written: str) -> Path:
        """A scenario's path starts at the root home, or with `~/`."""
        return self.path_of(written) if written.startswith("~/") else self.root / written

    @cached_property
    def _prefixes(self) -> list[tuple[str, str]]:
        return [(f"{self.root.as_posix()}/", ""), (f"{self.user_home.as_posix()}/", "~/")]

    def matches(self, path: Path | str, patterns: Iterable[str]) -> bool:
        """A pattern is relative to the root home, to any profile's or to `~`, and its `*` crosses folders."""
        is_match = _any_of(tuple(patterns))
        if any(map(is_match, self._names(path))):
            return True
        text = os.fspath(path).replace(os.sep, "/")
        aliases = (
            link.as_posix() + text.removeprefix(real.as_posix())
            for link, real in self.links.items()
            if f"{text}/".startswith(f"{real.as_posix()}/")
        )
        return any(is_match(name) for alias in aliases for name in self._names(alias))

    def _names(self, path: Path | str) -> list[str]:
        names = [self.name_of(path)]
        if self.profile_folder and names[0].startswith(f"{self.profile_folder}/"):
            names += names[0].split("/", 2)[2:]
        names.append(os.fspath(path).replace(os.sep, "/").replace(*self._prefixes[1], 1))
        return names


@lru_cache(maxsize=256)
def _any_of(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Most are a name or the start of one. Compiling those anew in each case would cost more than matching."""
    globs = [each for each in patterns if re.search(r"[*?[]", each.removesuffix("*"))]
    plain = set(patterns).difference(globs)
    starts = tuple(each[:-1] for each in plain if each.endswith("*"))
    # A glob's last fixed words rule out nearly every name, and cost far less than the glob.
    hints = [(each, "" if "[" in each else re.split(r"[*?]", each.rstrip("*?"))[-1]) for each in globs]

    def is_match(name: str) -> bool:
        if name in plain or name.startswith(starts):
            return True
        return any(fnmatchcase(name, each) for each, hint in hints if hint in name)

    return is_match


class Given(Model):
    """A scenario's `given`. Each kind of world is a subclass, with keys of its own."""

    files: dict[HomePath, str] = Field(default_factory=dict)
    """More files for the root home, with their text."""

    database_name: ClassVar[str]
    """For a target file that names none."""
    tool_folders: ClassVar[tuple[str, ...]] = ()
    """Those in the root home that git and uv change, and not the target's own code."""
    main_table: ClassVar[str] = ""
    """Where damage to a page is aimed."""

    def profile_names(self) -> tuple[str, ...]:
        return (DEFAULT_PROFILE,)

    def describe(self) -> list[str]:
        return []

    def lasting_obstacle(self) -> str:
        """Why trying a command again cannot help, even with every fault lifted."""
        return ""

    def build(self, folder: Path, *, seed: int, program: Program | None = None, now: float | None = None) -> World:
        """Fills the new, empty `folder`. Commands run in the user's folder, which here is the home too."""
        home = folder / "home"
        home.mkdir()
        environment = prepare_environment(folder, home)
        write_files(home, {name.removeprefix("~/"): text for name, text in self.files.items()})
        return World(folder=folder, user_home=home, root=home, homes={DEFAULT_PROFILE: home}, environment=environment)


WORLDS = Registry[type[Given]]("worlds")
