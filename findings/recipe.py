"""One program: how it is installed and set up, the commands that are swept, and the alarms that each must raise."""

import re
import shlex
import tomllib
from fnmatch import fnmatchcase
from itertools import pairwise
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


class Promise(_Strict):
    """What the program's own docs say, and the finding breaks."""

    quote: str = Field(min_length=1)
    """Word for word."""
    source: str = Field(min_length=1)
    """The document and its section."""


class Alarm(_Strict):
    """One cause in the program, however many of the sweep's causes it shows as."""

    causes: list[str] = Field(min_length=1)
    """Globs over the causes in `results.json`."""
    what: str
    where: str = ""
    involves: list[Literal["database", "two processes", "race"]] = []
    """A race is an order of the command and those of `--beside` that does a harm which no serial order does."""
    promise: Promise | None = None
    fault: str = ""
    """`full`, `nearly full`, `none` if a clean run does the harm, or what follows strace's `-e inject=`."""
    path: str = ""
    """If given, strace counts and strikes only the calls on this path."""
    damage: str = ""
    """Or a shell script that damages a file before the command runs. It must not do the harm alone."""
    script: str = ""
    """Or a shell script that runs in the command's place, with the functions of `order.sh`."""
    harm: str = ""
    """A shell test that holds after the fault, and neither before the command nor after a clean run.

    `$OUTPUT` is a file of what was printed, `$STATUS` the exit status, and `$BEFORE` the home as it was.
    """
    confirmed: str = ""
    """What `confirm` saw, where only a power cut does the harm."""
    docs: str = ""
    """Where a disclaimer was looked for."""
    excuse: str = ""
    """Why it does not count, though the sweep is right about the files."""
    dropped: str = ""
    """Why it does not count, if nothing but the sweep has shown it."""
    false_alarm: bool = False
    sometimes: bool = False
    """It depends on the program's own threads or its uninitialised memory, so a sweep may miss it."""

    @model_validator(mode="after")
    def _has_its_evidence(self) -> Self:
        if sum(map(bool, (self.fault, self.damage, self.script))) != bool(self.harm):
            raise ValueError("harm goes with one of fault, damage and script")
        if "race" in self.involves and self.harm and not self.script:
            raise ValueError("a race needs a script")
        if self.standing == "counted" and not (self.docs and self.where):
            raise ValueError("a finding needs where and docs")
        return self

    @property
    def standing(self) -> Literal["counted", "unconfirmed", "excused", "dropped", "false"]:
        if self.false_alarm:
            return "false"
        if self.excuse or self.dropped:
            return "excused" if self.excuse else "dropped"
        return "counted" if self.harm or self.confirmed else "unconfirmed"

    @property
    def needs_a_power_cut(self) -> bool:
        return self.standing in ("counted", "unconfirmed") and not self.harm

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

    @property
    def beside(self) -> list[str]:
        return [value for option, value in pairwise(shlex.split(self.options)) if option == "--beside"]

    @model_validator(mode="after")
    def _races_have_a_rival(self) -> Self:
        if not self.beside and any("race" in alarm.involves for alarm in self.alarms):
            raise ValueError("a race needs --beside CMD in the options")
        return self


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
