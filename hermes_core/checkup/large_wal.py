"""A large WAL is normal beside a writer. What matters is whether it can be merged safely now."""

import sqlite3

from hermes_core import terminal
from hermes_core.checkup.findings import Findings
from hermes_core.database import guard, wal
from hermes_core.errors import Failure, cause
from hermes_core.home import Home


def check(home: Home, findings: Findings) -> None:
    size = wal.size(home.database)
    if size <= wal.LARGE_BYTES:
        if size > wal.NOTICE_BYTES:
            terminal.say(f"→ WAL file is {size >> 20} MB (normal for active sessions)")
        return
    detail, issue = advice(home, quiet=guard.activity(home.database) is None)
    terminal.say(f"⚠ WAL file is large ({size >> 20} MB) ({detail})")
    if findings.fix:
        try:
            checkpoint(home)
        except guard.Busy as error:
            terminal.fail(f"WAL checkpoint skipped: could not take exclusive ownership of state.db ({error})")
            _, issue = advice(home, quiet=False)
        except (Failure, OSError, sqlite3.Error) as error:
            terminal.fail(f"WAL checkpoint failed ({home.label}): {cause(error)}")
        else:
            findings.fixed += 1
            return
    findings.issues.append(issue)


def advice(home: Home, *, quiet: bool) -> tuple[str, str]:
    """Returns the warning's detail and its issue.

    It advises stopping before fixing, and only ever suspects a writer.
    """
    fix = f"run '{home.command('doctor', '--fix')}' to checkpoint"
    if quiet:
        return "may indicate missed checkpoints", f"Large WAL file — stop the profile's gateway, then {fix}"
    return (
        "normal while Desktop or the gateway is running, or state.db cannot be inspected — "
        "checkpoint only with them stopped",
        f"Large WAL file — cannot prove state.db is quiet (stop the profile's gateway first, then {fix})",
    )


def checkpoint(home: Home) -> None:
    guard.require_quiet(home.database)
    # The size is read first, since a failed attempt at the guard may merge the WAL as it closes.
    before = wal.size(home.database)
    with guard.owning(home.database) as owner:
        wal.merge_and_truncate(owner, home.database)
        after = wal.size(home.database)
    announce(before, after)


def announce(before: int, after: int) -> None:
    terminal.say(f"✓ WAL checkpoint performed ({before >> 10}K → {after >> 10}K)")
