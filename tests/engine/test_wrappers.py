"""The harness sees only what a program prints and leaves, so a wrapper is judged as the program is."""

import sys

import pytest

from harness.runner import run_job
from tests.playing import causes, cli, executable, job

HEALTHY = "healthy-home[writer=none,profile=default]"
BUSY = "healthy-home[writer=gateway,profile=work]"
LARGE_WAL = "large-wal-live-writer[wal=51MB,holder=none]"
RESTORE = "noop-update-stale-snapshot[obstacle=really-corrupted,snapshot=old]"
BUFFERING = 'output=$(core "$@" 2>&1); status=$?; printf "%s\\n" "$output"; exit $status'


@pytest.mark.parametrize(
    ("wrapper", "case"),
    [
        ('core "$@" 2>&1 | cat', BUSY),
        pytest.param('core "$@" > >(cat) 2>&1', HEALTHY, marks=pytest.mark.nightly),
        ("core \"$@\" 2>&1 | sed 's/.*/\\x1b[32m&\\x1b[0m\\r/'", HEALTHY),
        (BUFFERING, BUSY),
        pytest.param(BUFFERING, LARGE_WAL, marks=pytest.mark.nightly),
        pytest.param(BUFFERING, RESTORE, marks=pytest.mark.nightly),
    ],
)
def test_passing_the_output_on_passes(tmp_path, wrapper, case):
    result = run_job(job(case, exe=executable(tmp_path, wrapper)))
    assert (result.verdict, result.violations, result.reasons) == ("pass", [], [])


# One run takes several edits, each of another claim, so a miss of any one still shows.
@pytest.mark.parametrize(
    ("case", "edits"),
    [
        (
            HEALTHY,
            {
                "session-count": r"s/exists \(/exists (1/",
                "snapshot-count": r"s/^2 snapshot/3 snapshot/",
                "exported": r"s/Exported /Exported 1/",
            },
        ),
        pytest.param(
            HEALTHY,
            {"session-count": r"s/exists \([0-9]+/exists (many/", "snapshot-created": r"s/created: 2/created: 1/"},
            marks=pytest.mark.nightly,
        ),
        (LARGE_WAL, {"checkpoint-performed": r"s/performed \(5/performed (6/", "wal-size": r"s/large \(51/large (52/"}),
        pytest.param(
            LARGE_WAL, {"checkpoint-performed": r"s/performed \([0-9]+K/performed (0K/"}, marks=pytest.mark.nightly
        ),
        pytest.param(
            LARGE_WAL,
            {"checkpoint-performed": r"s/\(([0-9]+K) → 0K/(\1 → \1/", "issues-fixed": r"s/Fixed 1/Fixed 2/"},
            marks=pytest.mark.nightly,
        ),
    ],
)
def test_each_changed_figure_fails(tmp_path, case, edits):
    script = "; ".join(edits.values())
    result = run_job(job(case, exe=executable(tmp_path, f"core \"$@\" 2>&1 | sed -E '{script}'")))
    assert causes(result) == {("false-claim", claim) for claim in edits}


@pytest.mark.parametrize(
    ("database", "found"),
    [
        ("$HERMES_HOME/state.db", ("data-loss", "rows")),
        pytest.param("$HERMES_HOME/profiles/work/state.db", ("data-loss", "rows"), marks=pytest.mark.nightly),
        pytest.param(
            "$(ls -d $HERMES_HOME/state-snapshots/*-weekly)/state.db", ("data-loss", "rows"), marks=pytest.mark.nightly
        ),
        ("$(ls -d $HERMES_HOME/state-snapshots/*[0-9])/state.db", ("false-claim", "snapshot-created")),
    ],
)
def test_changing_one_value_in_one_row_fails(tmp_path, database, found):
    change = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    statement = "UPDATE messages SET timestamp = timestamp + 1 WHERE id = 3"
    wrapper = f'core "$@"; [ $1 != backup ] || {sys.executable} -c "{change}" "{database}" "{statement}"'
    result = run_job(job(HEALTHY, exe=executable(tmp_path, wrapper)))
    assert found in causes(result)
    assert any("id=3 (timestamp was " in violation.message for violation in result.violations)


def test_changing_one_value_in_the_export_fails(tmp_path):
    wrapper = """core "$@"; [ $1 != sessions ] || sed -i '1s/"role": *"user"/"role": "tool"/' "$3" """
    assert causes(run_job(job(HEALTHY, exe=executable(tmp_path, wrapper)))) == {("false-claim", "exported")}


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        ("rm -f SOUL.md", "file"),
        pytest.param("echo x > .env", "file", marks=pytest.mark.nightly),
        ("echo 'a: 1' > config.yaml", "keys"),
        ("rm -rf state-snapshots/*-weekly", "snapshot"),
    ],
)
def test_losing_a_file_fails(tmp_path, harm, cause):
    wrapper = f'core "$@"; [ $1 != sessions ] || (cd "$HERMES_HOME"; {harm})'
    assert ("data-loss", cause) in causes(run_job(job(HEALTHY, exe=executable(tmp_path, wrapper))))


def test_a_wrong_exit_status_fails(tmp_path):
    result = run_job(job(HEALTHY, exe=executable(tmp_path, 'core "$@"; [ $1 != backup ]')))
    assert ("exit-status", "backup --quick") in causes(result)


def test_a_program_that_does_nothing_never_passes():
    done = cli("run", HEALTHY, LARGE_WAL, "--exe", "/bin/true", "-n", "1")
    assert done.returncode == 3
    assert "2 unknown" in done.stdout


def test_rewording_every_line_gives_unknown(tmp_path):
    result = run_job(job(HEALTHY, exe=executable(tmp_path, 'core "$@" 2>&1 | tr a-z n-za-m')))
    assert (result.verdict, result.violations) == ("unknown", [])


def test_rewording_one_line_is_reported_and_does_not_pass(tmp_path):
    result = run_job(job(HEALTHY, exe=executable(tmp_path, 'core "$@" 2>&1 | sed "s/exists (/is there (/"')))
    assert result.verdict != "pass"
    assert any("state.db is there" in note for note in result.notes)
