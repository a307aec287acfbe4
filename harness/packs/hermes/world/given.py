"""A Hermes home, as a scenario gives it."""

from typing import ClassVar, Literal, Self

from pydantic import Field, JsonValue, model_validator

from harness.model import HomePath, Model, Name, Seconds, Size, error_at, unknown
from harness.world.model import DEFAULT_PROFILE, Given

_SNAPSHOT_AGE_MAX = 30 * 365 * 86400  # The history reaches back further still, and Unix time starts in 1970.


class LiveDatabase(Model):
    """Each profile's `state.db`."""

    sessions: int | None = Field(default=None, ge=1)
    """With none of `sessions`, `messages` and `size`, the database is small."""
    messages: int | None = Field(default=None, ge=0)
    size: Size | None = None
    wal: Size = 0
    """A WAL of this size, as a killed writer leaves it. Some rows exist only there."""
    journal: Literal["wal", "delete"] = "wal"
    shared_prompts: bool = False
    """Whether system prompts are in a table of their own, as Hermes has stored them since 0.20."""

    def describe(self) -> str:
        counts = (("sessions", self.sessions), ("messages", self.messages))
        amounts = [f"{count:,} {what}" for what, count in counts if count]
        amounts += [f"{size / 2**20:,.4g} MB{what}" for what, size in (("", self.size), (" of WAL", self.wal)) if size]
        return ", ".join(amounts) or f"journal_mode={self.journal}"


class Snapshot(Model):
    """A complete snapshot that holds the older part of its profile's rows."""

    label: Name | None = None
    age: Seconds = 86400
    profile: Name = DEFAULT_PROFILE


class Filling(Model):
    """Made-up files are added until the folder has this many, of this size in all."""

    files: int = Field(ge=1, le=100_000)
    size: Size = 0


class Provider(Model):
    """The memory provider that every profile has configured, with settings and data of its own."""

    name: Name = "honcho"
    code: Literal["bundled", "removed-by-update", "gone", "installed"] = "bundled"
    """`gone` means that an earlier update removed it; `installed`, that it is in each profile's `plugins/`."""
    catalog: Literal["listed", "missing", "kill-listed", "unreachable", "bad-pin", "conflicting"] = "listed"
    """The last three are listed, and fail to install: no such repository, no such commit, a clash with core's pins."""
    subdir: bool = False
    """Whether the plugin lies in a subdirectory of its repository."""
    declares: Literal["manifest", "pyproject"] = "manifest"
    """Where the plugin names its dependency. With `pyproject`, its manifest has version 2."""
    requires_hermes: str | None = None
    """The versions that the plugin's manifest asks for, such as `>=0.20`."""


class HermesGiven(Given):
    database: LiveDatabase = LiveDatabase()
    other_databases: tuple[HomePath, ...] = ()
    """Other programs' SQLite files in the root home, each with 50 rows that are only in its WAL."""
    profiles: tuple[Name, ...] = ()
    """Named profiles, beside the default one."""
    snapshots: tuple[Snapshot, ...] = ()
    origin: Literal["none", "unchanged", "ahead"] = "none"
    """`none` is an install with no checkout. `ahead` brings a new version, with a new pin of a dependency."""
    provider: Provider | None = None
    config: dict[str, JsonValue] = Field(default_factory=dict)
    """Dotted keys to set in each profile's `config.yaml`."""
    databases: dict[Name, LiveDatabase] = Field(default_factory=dict)
    """By profile, in place of `database`."""
    folders: dict[HomePath, Filling] = Field(default_factory=dict)

    database_name: ClassVar[str] = "state.db"
    main_table: ClassVar[str] = "messages"
    tool_folders: ClassVar[tuple[str, ...]] = ("hermes-agent",)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if DEFAULT_PROFILE in self.profiles:
            raise error_at("profiles", f"{DEFAULT_PROFILE} is always there; list only the other profiles")
        for key, database in [("database", self.database), *(("databases", each) for each in self.databases.values())]:
            if database.wal and database.journal != "wal":
                raise error_at(key, "a database with `journal: delete` cannot have a WAL")
            if database.wal and database.shared_prompts:
                raise error_at(key, "`shared_prompts` and `wal` do not go together")
        for profile in self.databases.keys() - set(self.profile_names()):
            raise error_at("databases", unknown("profile", profile, self.profile_names()))
        for snapshot in self.snapshots:
            if snapshot.profile not in self.profile_names():
                raise error_at("snapshots", unknown("profile", snapshot.profile, self.profile_names()))
            if snapshot.age > _SNAPSHOT_AGE_MAX:
                raise error_at("snapshots", "a snapshot can be at most 30 years old")
        return self

    def profile_names(self) -> tuple[str, ...]:
        return (DEFAULT_PROFILE, *self.profiles)

    def describe(self) -> list[str]:
        parts = [f"a database with {self.database.describe()}"] if self.database.model_fields_set else []
        parts += [f"in {name}, a database with {each.describe()}" for name, each in list(self.databases.items())[:3]]
        parts += [f"the profiles {', '.join(self.profiles)}"] if self.profiles else []
        parts += [
            f"a {each.age / 86400:.0f}-day-old {each.label or 'manual'} snapshot of {each.profile}"
            for each in self.snapshots[:3]
        ]
        parts += [f"an origin that is {self.origin}"] if self.origin != "none" else []
        if provider := self.provider:
            parts.append(f"the provider {provider.name} ({provider.code}; in the catalog: {provider.catalog})")
        return parts + [f"{key} = {value}" for key, value in self.config.items()]

    def lasting_obstacle(self) -> str:
        catalog = self.provider and self.provider.catalog
        return f"the catalog entry stays {catalog}" if catalog in ("unreachable", "bad-pin") else ""
