"""Puts cached databases into a world."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from harness.cache import cached, copy_file, recipe_digest
from harness.packs.hermes.world.given import LiveDatabase
from harness.packs.hermes.world.synthesis import Recipe, synthesize, use_wal
from harness.packs.hermes.world.wal import LEFT_BY_WRITER, MERGED, build_unmerged
from harness.world.texts import pool_key

_BUILDERS = [
    Path(__file__).with_name(f"{name}.py") for name in ("conversations", "indexing", "synthesis", "wal", "databases")
]


def place_live_database(home: Path, pristine: Path, recipe: Recipe, database: LiveDatabase) -> None:
    if not database.wal:
        place_older_database(home, pristine, recipe, database, until=recipe.history.ends)
        return

    def build(folder: Path) -> None:
        with _rows_until(recipe, recipe.history.ends) as whole:
            build_unmerged(whole, folder, database.wal)
        (folder / MERGED).chmod(0o444)

    with cached("wal", [_key(recipe), database.wal], build) as folder:
        for name in LEFT_BY_WRITER:
            copy_file(folder / name, home / name)
        _keep(folder / MERGED, pristine)


def place_older_database(folder: Path, pristine: Path, recipe: Recipe, database: LiveDatabase, *, until: float) -> None:
    with _rows_until(recipe, until) as source:
        copy_file(source, folder / "state.db")
        _keep(source, pristine)
    if database.journal == "wal":
        use_wal(folder / "state.db")


@contextmanager
def _rows_until(recipe: Recipe, until: float) -> Iterator[Path]:
    def build(folder: Path) -> None:
        synthesize(folder / "state.db", recipe, until=until)
        (folder / "state.db").chmod(0o444)

    with cached("database", [_key(recipe), float(until)], build) as folder:
        yield folder / "state.db"


def _key(recipe: Recipe) -> object:
    return [asdict(recipe), pool_key(), recipe_digest(*_BUILDERS)]


def _keep(source: Path, pristine: Path) -> None:
    """A hard link outlives eviction, and is safe because it lies outside the case."""
    try:
        os.link(source, pristine)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EPERM, errno.EMLINK):
            raise
        copy_file(source, pristine, mode=0o444)
