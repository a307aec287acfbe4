"""Turns a scenario's `given` into files."""

import time
from pathlib import Path
from random import Random
from tempfile import mkdtemp

from harness.backends import layout
from harness.cache import needing_space
from harness.errors import UsageError
from harness.packs.hermes.world.conversations import Past
from harness.packs.hermes.world.databases import place_live_database, place_older_database
from harness.packs.hermes.world.extras import place_other_database, share_prompts
from harness.packs.hermes.world.given import HermesGiven
from harness.packs.hermes.world.home import fill_folder, finish_snapshot, new_snapshot_folder, write_home
from harness.packs.hermes.world.install import ORIGIN, place_install
from harness.packs.hermes.world.schema import schema_of
from harness.packs.hermes.world.sources import config_version
from harness.packs.hermes.world.synthesis import HALF_A_YEAR, Recipe, plan_counts
from harness.programs.files import write_files
from harness.programs.releases import Program
from harness.world.environment import prepare_environment
from harness.world.model import DEFAULT_PROFILE, World

_DAY = 86400


class Synthetic(HermesGiven):
    """A Hermes home, with a small made-up checkout."""

    def build(self, folder: Path, *, seed: int, program: Program | None = None, now: float | None = None) -> World:
        return build_world(self, folder, seed=seed, now=now)


class OwnSource(HermesGiven):
    """A Hermes home whose checkout is the program under test."""

    def build(self, folder: Path, *, seed: int, program: Program | None = None, now: float | None = None) -> World:
        return build_world(self, folder, seed=seed, program=program, now=now)


def build_world(
    given: HermesGiven, folder: Path, *, seed: int, program: Program | None = None, now: float | None = None
) -> World:
    """Fills the new, empty `folder`, and adds to `pristine` beside it, which the caller deletes after the case.

    Databases are cached by seed, so the cases of one run should share theirs. Ages count back from `now`.
    """
    folder = folder.absolute()
    user_home = folder / "home"
    root = user_home / ".hermes"
    homes = {DEFAULT_PROFILE: root} | {name: root / "profiles" / name for name in given.profiles}
    checkout = root / "hermes-agent"
    if program and (version := config_version(program, behind=given.origin == "ahead")):
        given = given.model_copy(update={"config": {"_config_version": version, **given.config}})
    with needing_space(folder):
        for profile, home in homes.items():
            write_home(home, given, Random(f"home {seed} {profile}"))
        for name, filling in given.folders.items():
            top = user_home if name.startswith("~/") else root
            fill_folder(top, name.removeprefix("~/"), filling, Random(f"folder {seed} {name}"))
        place_install(given, program, folder=folder, checkout=checkout, homes=list(homes.values()))
        environment = prepare_environment(folder, user_home) | {"HERMES_HOME": str(root)}
        if program:
            environment["PYTHONDONTWRITEBYTECODE"] = "1"  # The checkout's bytecode is the cache's, lent to every case.
        (folder.parent / "pristine").mkdir(exist_ok=True)
        pristine = Path(mkdtemp(dir=folder.parent / "pristine"))
        pristine_databases = _place_databases(
            given, homes, pristine, seed=seed, schema=schema_of(program), now=now or time.time()
        )
        _write_given_files(given, root, pristine_databases)
        for name in given.other_databases:
            place_other_database(root, name)
    has_checkout = given.origin != "none"
    return World(
        folder=folder,
        user_home=user_home,
        root=root,
        homes=homes,
        profile_folder="profiles",
        checkout=checkout if has_checkout else None,
        origin=folder / "remotes" / ORIGIN if has_checkout else None,
        environment=environment,
        executable=_launcher(checkout, program) if has_checkout else None,
        release=(program.earlier or program).version if program else None,
        pristine_databases=pristine_databases,
    )


def _place_databases(
    given: HermesGiven, homes: dict[str, Path], pristine: Path, *, seed: int, schema: str, now: float
) -> dict[Path, Path]:
    ends = now // _DAY * _DAY  # Midnight, so that a cached database serves for a day.
    span = max([HALF_A_YEAR, *(snapshot.age * 1.5 for snapshot in given.snapshots)])
    placed: dict[Path, Path] = {}

    def register(folder: Path) -> Path:
        return placed.setdefault(folder / "state.db", pristine / f"{len(placed)}.db")

    for profile, home in homes.items():
        database = given.databases.get(profile, given.database)
        sessions, messages = plan_counts(database.sessions, database.messages, database.size)
        history = Past(seed=f"{seed} {profile}", sessions=sessions, messages=messages, begins=ends - span, ends=ends)
        recipe = Recipe(schema=schema, history=history, size=database.size)
        place_live_database(home, register(home), recipe, database)
        if database.shared_prompts:
            share_prompts(home / "state.db", register(home))
        for snapshot in given.snapshots:
            if snapshot.profile == profile:
                folder = new_snapshot_folder(home, snapshot.label, now - snapshot.age)
                place_older_database(folder, register(folder), recipe, database, until=ends - snapshot.age)
                finish_snapshot(folder, home, snapshot.label, now - snapshot.age)
    return placed


def _write_given_files(given: HermesGiven, root: Path, pristine_databases: dict[Path, Path]) -> None:
    for name, text in given.files.items():
        path = root.parent / name.removeprefix("~/") if name.startswith("~/") else root / name
        try:
            write_files(path.parent, {path.name: text})
        except (IsADirectoryError, NotADirectoryError, FileExistsError) as error:
            raise UsageError(f"given.files: {name} clashes with a file or folder that the world has") from error
        pristine_databases.pop(path, None)  # What was replaced by text is no database.


def _launcher(checkout: Path, program: Program | None) -> Path | None:
    """The shortest name is the main command: `hermes`, beside `hermes-acp` and `hermes-agent`."""
    if program is None or not program.scripts:
        return None
    return checkout / "venv" / layout.SCRIPTS / min(dict(program.scripts), key=len)
