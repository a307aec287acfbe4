"""The base class of facts, and what a fact may look at."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from harness.backends.events import Process
from harness.history import Evidence, WalSize
from harness.registry import Registry
from harness.state.allowed import AllowedChanges
from harness.state.backups import Backup
from harness.state.copies import CopyJudge
from harness.state.images import Image, Images
from harness.state.survey import Item, Survey
from harness.world.model import World

Values = Mapping[str, str]


@dataclass(kw_only=True)
class Window:
    """What has been true of one profile at any moment since a command started."""

    owner: str
    """The command, whose own processes never count as holders."""
    image: Image
    """The database as it was at the start."""
    snapshots: list[str]
    """The ids of the copies that the home kept then."""
    files: dict[Path, Item]
    """The user's data in every profile, as it was then."""
    empty_folders: list[Path] = field(default_factory=list)
    wal_sizes: list[WalSize]
    holders: set[str] = field(default_factory=set)
    holding: set[Process] = field(default_factory=set)
    was_quiet: bool = False
    was_refused: bool = False
    """Whether an open or a lock of the database failed, or a fault fired."""
    damage: list[str] = field(default_factory=list)
    """The health of the database after each damage that the harness did."""
    rows_offered: int = 0
    """How many rows writers have tried to add."""
    rows_saved: Counter[str] = field(default_factory=Counter)
    """How many new rows writers have had acknowledged, by table."""
    was_overwritten: bool = False
    """Whether the command has emptied the main file, or put another in its place."""
    memos: dict[str, Any] = field(default_factory=dict)
    """What each fact's and happening's `begin` returned."""


@dataclass(frozen=True, kw_only=True)
class Scene:
    """One profile of a frozen case."""

    world: World
    home: Path
    database: Path
    allowed: AllowedChanges
    survey: Survey
    window: Window
    processes: Callable[[], list[Process]]
    """The target's living processes, of all its commands."""
    requested: Backup | None = None
    """The backup that the command was asked to restore, as it was before the command ran."""
    rows_offered: int = 0
    """How many rows writers have tried to add, in all profiles together."""
    is_over: bool = False
    """Whether this is the second look, at the command's end."""

    @property
    def images(self) -> Images:
        return self.survey.images

    @property
    def volatile(self) -> list[str]:
        """Returns the database's tables and columns that are not compared."""
        return self.allowed.changes.parts_of(self.database)

    @property
    def copies(self) -> CopyJudge:
        return CopyJudge(self.survey, self.allowed, self.window.files, self.window.empty_folders, self.rows_offered)

    def now(self) -> Image:
        return self.images.take(self.database)

    def path(self, printed: str) -> Path:
        return self.world.path_of(printed)


class Nonsense(ValueError):
    """A value in a printed line cannot be what its placeholder calls for."""


class Fact:
    needs: ClassVar[tuple[str, ...]] = ()
    """The values that a line, its command or `with` must give."""
    takes: ClassVar[tuple[str, ...]] = ()
    """The optional values. Any further value in a user's file would have no effect, so it is an error."""
    lasting = False
    """Whether it must still hold when the command exits."""
    about_the_end: ClassVar[tuple[str, ...]] = ()
    """Values that say how things end up. A line with one of these is checked again at the exit."""
    ended_by: ClassVar[tuple[str, ...]] = ()
    """Facts with which a later line can report that this one no longer holds."""

    def uses(self, values: Values) -> set[str]:
        return {*self.needs, *self.takes}

    def begin(self, scene: Scene) -> Any:
        """Notes what will be needed from before the command. `observe` gets it back as `memo`."""
        return None

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        """Returns evidence, as JSON for the history. The values are whatever the target printed."""
        raise NotImplementedError

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        """Says how the evidence contradicts the fact, or returns None if the fact is true."""
        raise NotImplementedError


class Happening:
    """Something that a command can do or leave, and that its user must be told of."""

    words: ClassVar[str]
    """What the command did, with `{name}` in it."""
    told_by: ClassVar[str] = ""
    """A regular expression. A line tells of it if it matches this and also has the name."""
    loses: ClassVar[str] = ""
    """If rows are lost when it happens, words that say which. They follow a count of the rows."""
    by_default: ClassVar[bool] = False
    """Whether a verb with no `must_tell_of` must tell of it."""

    def begin(self, scene: Scene) -> Any:
        return None

    def find(self, scene: Scene, memo: Any, *, failed: bool, acted_on: bool) -> list[str]:
        """Returns the name of each instance in this profile.

        `acted_on` says whether the command was run for the profile.
        """
        raise NotImplementedError


FACTS = Registry[Fact]("facts")
HAPPENINGS = Registry[Happening]("happenings")


def contradiction(fact: str, values: Values, evidence: Evidence) -> str | None:
    try:
        return evidence.get("nonsense") or FACTS[fact].contradiction(values, evidence)
    except Nonsense as nonsense:
        return str(nonsense)


def number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}|[0-9]{1,3}(,[0-9]{3}){1,5}", text.strip()):
        raise Nonsense(f"{text!r} is not a count or a size")
    return int(text.replace(",", ""))
