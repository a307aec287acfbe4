"""Finds the home that a command works on, and its sibling profiles."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from hermes_core import active_profile, files
from hermes_core.errors import Failure
from hermes_core.system import native

DEFAULT = "default"
_PROFILE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


class Home(NamedTuple):
    root: Path
    profile: str

    @property
    def path(self) -> Path:
        return self.root if self.profile == DEFAULT else self.root / "profiles" / self.profile

    @property
    def database(self) -> Path:
        return self.path / "state.db"

    @property
    def checkout(self) -> Path:
        return self.root / "hermes-agent"

    @property
    def default(self) -> "Home":
        """The home that holds all the others."""
        return Home(self.root, DEFAULT)

    @property
    def label(self) -> str:
        return "default home" if self.profile == DEFAULT else f"profile {self.profile}"

    @property
    def is_sticky(self) -> bool:
        return (active_profile.read(self.root) or DEFAULT) == self.profile

    def check_name(self) -> None:
        if not _PROFILE_NAME.fullmatch(self.profile) or not native.is_plain_name(self.profile):
            raise Failure(f"{self.profile!r} is not a profile name: use lower-case letters, digits, '-' and '_'")

    def require(self) -> None:
        if self.profile != DEFAULT and not files.is_folder(self.path):
            raise Failure(f"Profile '{self.profile}' does not exist: there is no folder {self.path}")

    def command(self, *words: str) -> str:
        """Returns a command line that reaches this home when it is run exactly as printed."""
        implied = self.profile == DEFAULT and _ambient().profile == DEFAULT
        return native.shell_line(["hermes-core", *([] if implied else ["-p", self.profile]), *words])


def select(profile: str | None) -> Home:
    """Picks the home: `-p` wins, then a `HERMES_HOME` that names a profile, then the choice in `active_profile`."""
    home = _ambient()
    if profile is not None:
        home = Home(home.root, profile.lower())
    home.check_name()
    home.require()
    return home


def everyone(root: Path) -> list[Home]:
    """Returns the default home, and then each named profile."""
    names = [name for name in files.names_in(root / "profiles") if _PROFILE_NAME.fullmatch(name) and name != DEFAULT]
    return [Home(root, DEFAULT), *(Home(root, name) for name in names if files.is_folder(root / "profiles" / name))]


def shown(path: Path) -> str:
    """Returns the path as Hermes prints it, with `~` for the user's folder."""
    usual = path.is_relative_to(Path.home() / ".hermes")
    return f"~/{path.relative_to(Path.home()).as_posix()}" if usual else str(path)


def _ambient() -> Home:
    chosen = os.environ.get("HERMES_HOME", "").strip()
    path = Path(os.path.abspath(os.path.expanduser(chosen) if chosen else native.default_home()))
    if path.parent.name == "profiles":
        return Home(path.parent.parent, path.name)
    return Home(path, active_profile.read(path) or DEFAULT)
