"""One program: how it is installed and set up, the commands that are swept, and the alarms that each must raise."""

import re
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from harness.errors import UsageError

RECIPES = Path(__file__).with_name("recipes")
FREE_BYTES = {"full": 0, "nearly full": 4096}
"""The faults that are a real small disk."""
Registry = Literal["pypi", "npm", "debian", "conda"]
_PINNED = re.compile(r".+?(==|=|@)(\d+:)?([\w.]+\+really)?(?P<version>\d[\w.]*)([-+~*][\w.+~*-]*)?")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Alarm(_Strict):
    """One cause in the program, however many of the sweep's causes it shows as."""

    causes: list[str] = Field(min_length=1)
    """Globs over the causes in `results.json`."""
    what: str
    where: str = ""
    fault: str = ""
    """`full`, `nearly full`, or what follows strace's `-e inject=`."""
    path: str = ""
    """If given, strace counts and strikes only the calls on this path."""
    harm: str = ""
    """A shell test that holds after the fault, and neither before the command nor after a clean run."""
    confirmed: str = ""
    """What `confirm` saw, where only a power cut does the harm."""
    docs: str = ""
    """Where a disclaimer was looked for."""
    excuse: str = ""
    """Why it does not count, though the sweep is right about the files."""
    false_alarm: bool = False
    sometimes: bool = False
    """It hangs on the timing of the program's own threads, so a sweep may miss it."""

    @model_validator(mode="after")
    def _has_its_evidence(self) -> Self:
        if bool(self.fault) != bool(self.harm):
            raise ValueError("fault and harm go together")
        if self.standing == "counted" and not (self.docs and self.where):
            raise ValueError("a finding needs where and docs")
        return self

    @property
    def standing(self) -> Literal["counted", "unconfirmed", "excused", "false"]:
        if self.false_alarm or self.excuse:
            return "false" if self.false_alarm else "excused"
        return "counted" if self.fault or self.confirmed else "unconfirmed"

    def explains(self, cause: str) -> bool:
        return any(fnmatchcase(cause, glob) for glob in self.causes)


class Work(_Strict):
    name: str
    command: str
    """Split as a shell would, with nothing expanded."""
    options: str = ""
    alarms: list[Alarm] = []
    unknown: list[str] = []
    """The faults whose case may be unknown."""
    silenced: list[str] = []
    """The false alarms that it raised before the sweep was corrected."""


class Recipe(_Strict):
    program: str
    install: dict[Registry, list[str]] = Field(min_length=1)
    """The first package is the program."""
    env: dict[str, str] = {}
    """As for `sweep --env`. `$PREFIX` is where the packages are."""
    setup: str
    work: list[Work] = Field(min_length=1)

    @property
    def version(self) -> str:
        package = next(iter(self.install.values()))[0]
        if not (pinned := _PINNED.fullmatch(package)):
            raise ValueError(f"{package} has no version")
        return pinned["version"]

    @model_validator(mode="after")
    def _is_pinned(self) -> Self:
        assert self.version
        return self


def names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load(name: str) -> Recipe:
    """By its name here, or from any file."""
    path = Path(name) if name.endswith(".toml") else RECIPES / f"{name}.toml"
    try:
        return Recipe.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UsageError(f"no recipe {name}; there are {', '.join(names())}") from error
    except (tomllib.TOMLDecodeError, UnicodeError, ValidationError) as error:
        raise UsageError(f"{path}: {error}") from error
