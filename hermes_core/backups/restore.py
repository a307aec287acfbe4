"""Puts verified files back into a home, for `snapshot restore` and `import`."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hermes_core import files, interruptions, terminal
from hermes_core.backups import contents, snapshots
from hermes_core.backups.snapshots import Snapshot
from hermes_core.database import connections, copying, damage, guard, replacing
from hermes_core.database.health import State
from hermes_core.database.replacing import Claim
from hermes_core.errors import Failure, cause
from hermes_core.home import Home, shown


def restorable(home: Home, source: Path, names: list[str]) -> list[str]:
    """Returns the names to restore, and says which it leaves out. It is silent about sidecars."""
    left_out = {name: "describes running processes" for name in names if contents.is_of_processes(name)}
    left_out |= {name: "unfinished work" for name in names if files.is_partial(Path(name).name)}
    contents.announce(left_out, home)
    return [name for name in names if name not in left_out and not _is_spent_sidecar(home, source, name)]


def _is_spent_sidecar(home: Home, source: Path, name: str) -> bool:
    """Whether to drop a sidecar. Only that of a damaged file is restored, and only with that file."""
    main = name.rpartition("-")[0]
    if copying.is_sidecar(source / name) and files.exists(source / main):
        return is_live_database(source, main)
    return copying.is_sidecar(home.path / name) and not files.exists(source / main)


def may_be_live_database(source: Path, name: str) -> bool:
    """Whether it may need a guarded restore. A database in a stored snapshot, or set aside, is just a file."""
    is_stored = contents.in_its_profile(name).startswith("state-snapshots/") or ".damaged-" in Path(name).name
    return not is_stored and copying.is_database(source / name)


def is_live_database(source: Path, name: str) -> bool:
    """Whether it needs a guarded restore. A damaged database that is not Hermes's own is just a file."""
    if not may_be_live_database(source, name):
        return False
    if contents.is_hermes_database(name):
        return True
    try:
        copying.verify(source / name)
    except (Failure, sqlite3.Error) as error:
        if connections.may_pass(error):
            raise
        return False
    return True


def put_back(home: Home, source: Path, names: list[str]) -> Snapshot | None:
    """Restores the files, and returns a snapshot of what they replace.

    Nothing changes until all is locked and saved.
    """
    # Through a link, one file can have two names, and a second claim on it would meet our own lock.
    databases = list({(home.path / name).resolve(): name for name in names if is_live_database(source, name)}.values())
    taken = {(home.path / name).resolve() for name in databases}
    plain = [
        name
        for name in sorted(names)
        if (home.path / name).resolve() not in taken and not files.same_content(source / name, home.path / name)
    ]
    with ExitStack() as stack:
        with _refusing(home):
            overwritten = [
                name for name in plain if files.exists(home.path / name) and copying.is_database(home.path / name)
            ]
            for name in overwritten:
                guard.require_quiet(home.path / name)
            claims = {name: _claim(home, name, stack) for name in databases}
        try:
            kept = _keep(home, claims, plain)
        except (OSError, sqlite3.Error, Failure) as error:
            raise Failure(f"Restore not started: the current files could not be kept: {cause(error)}") from error
        undo = f" What it replaces is in the snapshot {kept.id}." if kept else ""
        for done, name in enumerate([*claims, *plain]):
            stopped = f"Restore stopped at {terminal.printable(name)} ({home.label})"
            # A write that reports an error may still have taken effect.
            standing = (
                f"That file may hold either version, and {done} earlier file(s) were restored.{undo} "
                "Running the command again is safe."
            )
            interruptions.note(f"{stopped}. {standing}")
            try:
                if name in claims:
                    _restore_database(home, name, claims[name], source / name)
                    continue
                if name in overwritten:
                    replacing.remove_sidecars(home.path / name)
                _restore_file(source / name, home.path / name)
            except (OSError, sqlite3.Error, Failure) as error:
                raise Failure(f"{stopped}: {cause(error)}. {standing}") from error
        interruptions.note(f"Every file had been restored by then ({home.label}).{undo}")
    return kept


@contextmanager
def _refusing(home: Home) -> Iterator[None]:
    try:
        yield
    except guard.Busy as error:
        is_held = not isinstance(error, guard.Unreadable)
        advice = "Stop the gateway and Desktop" if is_held else "Check the disk, the permissions and any scanner"
        raise Failure(
            f"Restore refused ({home.label}): {error}. Nothing was changed. {advice}, then try again."
        ) from error


def _claim(home: Home, name: str, stack: ExitStack) -> Claim:
    files.make_folder((home.path / name).parent)
    return stack.enter_context(replacing.claiming(home.path / name))


def _keep(home: Home, claims: dict[str, Claim], plain: list[str]) -> Snapshot | None:
    sound = {name: claim.owner for name, claim in claims.items() if claim.owner and claim.state is State.OK}
    read_only = [name for name, claim in claims.items() if not claim.owner and claim.state is State.OK]
    for name in sorted(claims.keys() - {*sound, *read_only}):
        if aside := replacing.set_aside(claims[name]):
            terminal.say(f"→ The damaged {name} is kept as {shown(aside)}")
    present = [name for name in plain + read_only if files.exists(home.path / name)]
    if not sound and not present:
        return None
    with snapshots.drafting(home) as draft:
        for name, owner in sound.items():
            files.make_folder((draft / name).parent, synced=False)
            copying.copy_out(owner, draft / name)
            copying.verify(draft / name)
        for name in present:
            snapshots.capture(home, name, draft / name)
        kept = snapshots.publish(home, draft, "pre-restore")
    terminal.say(f"◆ Pre-restore snapshot: {kept.id} ({home.label})")
    return kept


def _restore_database(home: Home, name: str, claim: Claim, source: Path) -> None:
    sessions, messages = rows_taken_away(claim, source)
    replacing.replace(claim, source)
    if sessions or messages:
        terminal.say(
            f"⚠ The restore removed {sessions} session(s) and {messages} message(s) from {name} ({home.label}); "
            "they are in the pre-restore snapshot"
        )


def rows_taken_away(claim: Claim, source: Path) -> tuple[int, int]:
    if claim.owner is None or claim.state is not State.OK:
        return 0, 0
    with connections.reading_copy(source) as incoming:
        return (
            _count_missing(claim.owner, incoming, "sessions", "id"),
            # Message ids are counters, which another home uses too.
            _count_missing(claim.owner, incoming, "messages", "id", "session_id", "timestamp"),
        )


def _count_missing(live: sqlite3.Connection, incoming: sqlite3.Connection, table: str, *key: str) -> int:
    def has_key(connection: sqlite3.Connection) -> bool:
        columns = connection.execute("SELECT name FROM pragma_table_info(?)", [table])
        return table in damage.tables(connection) and {name for (name,) in columns} >= set(key)

    if not has_key(live):
        return 0
    rows = live.execute(f"SELECT {', '.join(key)} FROM {table}")
    if not has_key(incoming):
        return sum(1 for _ in rows)
    find = f"SELECT 1 FROM {table} WHERE {' AND '.join(f'{column} = ?' for column in key)}"
    return sum(incoming.execute(find, row).fetchone() is None for row in rows)


def _restore_file(source: Path, target: Path) -> None:
    files.make_folder(target.parent)
    with files.open_to_read(source) as file, files.saving(target, 0o600 | source.stat().st_mode & 0o100) as copy:
        shutil.copyfileobj(file, copy)
