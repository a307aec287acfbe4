"""`sessions list`, `sessions export` and `sessions recover`."""

import sqlite3
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermes_core import files, outputs, terminal
from hermes_core.backups import retention, snapshots
from hermes_core.database import connections, exporting, salvage
from hermes_core.errors import Failure, cause
from hermes_core.home import Home
from hermes_core.system import syncing

_PREVIEW = """
    SELECT id, source, coalesce(title, (
        SELECT substr(content, 1, 200) FROM messages
        WHERE session_id = sessions.id AND role = 'user' ORDER BY timestamp LIMIT 1
    ), '') FROM sessions WHERE rowid = ?
"""


def list_all(home: Home, arguments: Namespace) -> int:
    if not files.exists(home.database) and not snapshots.why_missed(home):
        terminal.say("No sessions found.")
        return 0
    with _reading(home) as connection:
        sessions = exporting.newest_first(connection)
        terminal.say(f"{'Preview':<40}  {'Last Active':<16}  {'Src':<8}  ID" if sessions else "No sessions found.")
        for rowid, last_active in sessions[: arguments.limit]:
            session_id, source, preview = connection.execute(_PREVIEW, [rowid]).fetchone()
            preview = "".join(character if character.isprintable() else " " for character in str(preview)[:40])
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(last_active))
            terminal.say(f"{preview:<40}  {when}  {source:<8}  {session_id}")
    return 0


def export(home: Home, arguments: Namespace) -> int:
    target = Path(arguments.file).expanduser()
    outputs.require_harmless(home, target, exporting.is_export)
    try:
        snapshots.require_current(home)
        with _reading(home) as connection, files.saving(target) as file:
            sessions, orphans = exporting.write(connection, file)
    except OSError as error:
        raise Failure(f"Could not export to {target}: {error.strerror}") from error
    terminal.say(f"Exported {sessions} sessions to {arguments.file}")
    if orphans:
        terminal.say(f"⚠ {orphans} message(s) belong to no session, and are not in the export")
    return 0


def recover(home: Home, arguments: Namespace) -> int:
    source = Path(arguments.source).expanduser() if arguments.source else home.database
    if arguments.output:
        target = Path(arguments.output).expanduser()
        if files.exists(target):
            raise Failure(f"{target} already exists; recovery writes only to a new file")
        outputs.require_harmless(home, target)
        with files.partial(target) as draft:
            outcome = _salvage(source, draft)
            syncing.sync_file(draft)
            files.rename_to_new(draft, target)
        _report_recovery(target, *outcome)
        return 0
    # As a snapshot, the result can be put in place by the ordinary, guarded restore.
    with snapshots.locked(home), snapshots.drafting(home) as draft:
        outcome = _salvage(source, draft / "state.db")
        snapshot = snapshots.publish(home, draft, "recovered")
        _report_recovery(snapshot.folder / "state.db", *outcome)
        retention.prune(home, snapshot)
    terminal.say(
        f"To use them, stop the profile's gateway, then run `{home.command('snapshot', 'restore', snapshot.id)}`."
    )
    return 0


def _salvage(source: Path, target: Path) -> tuple[int, int, set[str]]:
    try:
        with connections.reading(source, tolerant=True) as connection:
            gaps = salvage.rebuild(connection, target)
        with connections.reading_copy(target) as copy:
            counts = "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM messages)"
            sessions, messages = copy.execute(counts).fetchone()
    except sqlite3.Error as error:
        raise Failure(f"Nothing was recovered from {source}: {cause(error)}") from error
    return sessions, messages, gaps


def _report_recovery(target: Path, sessions: int, messages: int, gaps: set[str]) -> None:
    terminal.say(f"✓ Recovered {sessions} sessions and {messages} messages to {target}")
    if gaps:
        terminal.say(
            f"⚠ Parts of these tables could not be read, and their rows are missing: {', '.join(sorted(gaps))}"
        )
    if "sessions" in gaps:
        terminal.say("→ Messages of a lost session are filed under a stand-in with its id and the source 'recovered'")


@contextmanager
def _reading(home: Home) -> Iterator[sqlite3.Connection]:
    if not files.exists(home.database):
        raise Failure(f"There is no session database at {home.database}")
    try:
        with connections.reading(home.database) as connection:
            yield connection
    except sqlite3.Error as error:
        raise Failure(
            f"Could not read session database ({home.label}): {cause(error)}. "
            f"For a diagnosis, run `{home.command('doctor')}`."
        ) from error
