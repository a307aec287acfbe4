"""Reports the state of `state.db`, with the next step that fits it."""

import sqlite3
from contextlib import suppress

from hermes_core import files, terminal
from hermes_core.backups import snapshots
from hermes_core.checkup import large_wal
from hermes_core.checkup.findings import Findings
from hermes_core.database import connections, guard, health, replacing, salvage, wal
from hermes_core.database.health import State, Verdict
from hermes_core.errors import Failure, cause
from hermes_core.home import Home, shown
from hermes_core.system import native


def check(home: Home, findings: Findings) -> None:
    if retired := guard.retired_holders(home.database):
        # Opening the file now would start a second WAL beside the one that they still write.
        terminal.fail(
            f"state.db: {len(retired)} process(es) still hold a retired WAL generation "
            f"(PID: {', '.join(map(str, retired))}) ({home.label})"
        )
        findings.issues.append(
            "state.db or a sidecar was deleted while in use — stop those processes first, and do not kill them"
        )
        return
    verdict = diagnose(home)
    if verdict.state is State.OK:
        _report_readable(home, verdict, findings)
    elif verdict.state is State.ABSENT:
        _report_absent(home, findings)
    elif verdict.state is State.INDEX_DAMAGE:
        _report_index_damage(home, verdict, findings)
    elif verdict.unknown:
        _report_unknown(home, verdict, findings)
    else:
        _report_corrupt(home, verdict, findings)
    if not verdict.corrupt and verdict.state is not State.ABSENT:
        large_wal.check(home, findings)
        check_writable(home, findings)
    if verdict.state is State.OK:
        _warn_of_reset_bug(home)


def diagnose(home: Home) -> Verdict:
    return health.examine(home.database)


def check_writable(home: Home, findings: Findings) -> None:
    real = home.database.resolve()
    for path in (real, *(connections.sidecar(real, suffix) for suffix in connections.SIDECARS), real.parent):
        with suppress(FileNotFoundError):
            if not native.is_writable(path, home.path):
                terminal.fail(
                    f"{shown(path)} is read-only, so the gateway cannot write unless it is root ({home.label})"
                )
                findings.issues.append(f"{path.name} is read-only — check its owner, its mode and its mount")


def _warn_of_reset_bug(home: Home) -> None:
    with suppress(OSError):
        if wal.has_reset_bug() and (files.read(home.database, 19) or b"").endswith(b"\2"):
            terminal.say(
                f"⚠ SQLite {sqlite3.sqlite_version} has the WAL-reset bug, which in rare cases damages a file that two "
                "processes write. It is fixed in 3.51.3, 3.50.7 and 3.44.6."
            )


def _report_readable(home: Home, verdict: Verdict, findings: Findings) -> None:
    if verdict.sessions is None:
        terminal.fail(f"{shown(home.database)} exists but has issues: no such table: sessions ({home.label})")
        findings.issues.append(f"state.db has no sessions table — {_restore_advice(home)}")
    else:
        terminal.say(f"✓ {shown(home.database)} exists ({verdict.sessions} sessions) ({home.label})")


def _report_absent(home: Home, findings: Findings) -> None:
    if reason := snapshots.why_missed(home):
        terminal.fail(f"state.db is missing ({home.label}): {reason}")
        advice = (
            "put back what the link leads to, or remove the link"
            if home.database.is_symlink()
            else _restore_advice(home)
        )
        findings.issues.append(f"state.db is missing — {advice}")
    else:
        terminal.say(f"→ {shown(home.database)} not created yet ({home.label})")


def _report_unknown(home: Home, verdict: Verdict, findings: Findings) -> None:
    again = f"then run '{home.command('doctor')}' again"
    if verdict.state is State.LOCKED:
        terminal.fail(f"state.db is locked by another process ({home.label}), so it was not checked")
        findings.issues.append(f"state.db is locked — wait for the process that holds it, or stop it, {again}")
    else:
        terminal.fail(f"state.db could not be read ({home.label}), so it was not checked: {verdict.detail}")
        findings.issues.append(f"state.db is unreadable — check its permissions, the disk and any scanner, {again}")


def _report_corrupt(home: Home, verdict: Verdict, findings: Findings) -> None:
    if verdict.state is State.TABLE_DAMAGE:
        terminal.fail(f"state.db has structural corruption ({verdict.detail}) ({home.label})")
        recover = home.command("sessions", "recover")
        findings.issues.append(f"state.db has damaged tables — run '{recover}' to copy out the readable rows")
    else:
        terminal.fail(f"{shown(home.database)} exists but has issues: {verdict.detail} ({home.label})")
        findings.issues.append(f"state.db cannot be opened as a database — {_restore_advice(home)}")


def _restore_advice(home: Home) -> str:
    if snapshot := snapshots.newest_good(home):
        restore = home.command("snapshot", "restore", snapshot.id)
        return f"stop the profile's gateway, then run '{restore}' to go back to the newest sound snapshot"
    return "no sound snapshot was found; import a backup archive if you have one"


def _report_index_damage(home: Home, verdict: Verdict, findings: Findings) -> None:
    terminal.say(f"⚠ state.db has index damage ({home.label}): {verdict.detail}; its rows are intact")
    if findings.fix:
        try:
            rebuild_indexes(home)
        except (Failure, OSError, sqlite3.Error) as error:
            outcome = "skipped" if isinstance(error, guard.Busy) else "failed"
            terminal.fail(f"Index rebuild {outcome} ({home.label}): {cause(error)}")
        else:
            findings.fixed += 1
            return
    fix = home.command("doctor", "--fix")
    findings.issues.append(f"state.db index damage — stop the profile's gateway, then run '{fix}' to rebuild")


def rebuild_indexes(home: Home) -> None:
    """Rebuilds through a new file, since SQLite cannot drop or rebuild an index whose pages are damaged."""
    with replacing.claiming(home.database) as claim, files.partial(claim.path) as rebuilt:
        if claim.owner is None or claim.state is not State.INDEX_DAMAGE:
            raise Failure("state.db has changed since it was checked")
        if gaps := salvage.rebuild(claim.owner, rebuilt):
            raise Failure(f"not every row of {', '.join(sorted(gaps))} could be copied")
        with connections.reading_copy(rebuilt) as connection:
            if (verdict := health.judge(connection)).state is not State.OK:
                raise Failure(f"the rebuilt copy fails its check: {verdict.detail}")
        kept = replacing.set_aside(claim)
        replacing.replace(claim, rebuilt)
    terminal.say(f"✓ Rebuilt the indexes of state.db ({home.label})")
    if kept:
        terminal.say(f"→ The damaged state.db is kept as {shown(kept)}")
