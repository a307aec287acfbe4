"""What a scenario asks for either happens, or is an error, or makes the case unknown."""

import sys

import pytest

from harness.errors import UsageError
from harness.targets.load import load_target_file
from tests.playing import any_program, cli, executable, job, play, scenario_file

TABLES = {
    "another-schema": "CREATE TABLE notes (body)",
    "a-column-that-it-cannot-fill": "CREATE TABLE sessions (id, source, started_at, message_count);"
    " CREATE TABLE messages (session_id, role, content, timestamp, owner NOT NULL)",
}


@pytest.fixture
def foreign(tmp_path):
    (tmp_path / "notes.target.yaml").write_text(
        "name: notes\nprogram: notes\nworld: empty\ndatabase: notes.db\nverbs: {go: {}, make: {arguments: 'x {sql}'}}"
    )
    make = "import sqlite3, sys; sqlite3.connect('notes.db').executescript(sys.argv[1])"
    program = executable(tmp_path, f'[ "$1" = go ] || {sys.executable} -c "{make}" "$2"')
    return {"target": str(tmp_path / "notes.target.yaml"), "exe": program}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "steps", ["start: gateway", "start: cron, start: desktop", "{start: cron, idle: true}, {write: cron, must: land}"]
)
def test_a_writer_that_does_not_fit_the_schema(tmp_path, foreign, table, steps):
    script = f"prepare: [{{run: make, with: {{sql: '{TABLES[table]}'}}}}]\nsteps: [{steps}, run: go]"
    result = play(tmp_path, script, **foreign)
    assert (result.verdict, "could not write" in result.reasons[0]) == ("unknown", True)


def test_an_idle_writer_with_no_database_to_hold(tmp_path, foreign):
    result = play(tmp_path, "steps: [{start: gateway, idle: true}, run: go]", **foreign)
    assert (result.verdict, result.reasons) == ("unknown", ["gateway could not write: there is no notes.db"])


def test_a_writer_that_the_case_itself_locks_out_is_no_doubt(tmp_path):
    assert play(tmp_path, "steps: [start: lock-holder, start: gateway, run: sessions list]").verdict == "pass"


def test_commands_around_until_never_share_a_second(tmp_path, foreign):
    foreign["exe"] = executable(tmp_path, 'mkdir "$(date +%s)"')
    go = "{run: go, expect: {exits: 0}}"
    assert (
        play(tmp_path, f"steps: [{go}, until: next-second, {go}, until: next-second, {go}]", **foreign).verdict
        == "pass"
    )


def test_until_on_a_virtual_clock(tmp_path):
    with pytest.raises(UsageError, match="`until` waits for the real clock"):
        job(scenario_file(tmp_path, "schedule: {}\nsteps: [until: next-second, run: doctor]"))


def test_a_key_that_the_world_lacks(tmp_path, foreign):
    with pytest.raises(UsageError, match=r"example.yaml:5: database has no effect in the target's `world: empty`"):
        job(scenario_file(tmp_path, "given:\n  files: {a: b}\n  database: {wal: 1MB}\nsteps: [run: go]"), **foreign)


def test_the_library_is_not_applicable_to_another_world(tmp_path):
    (tmp_path / "bare.yaml").write_text("name: bare\nextends: reference\nworld: empty")
    done = cli("run", "large-wal-live-writer[wal=51MB,holder=reading]", "--target", tmp_path / "bare.yaml")
    assert (done.returncode, "not-applicable" in done.stdout) == (3, True), done.stdout


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("{inject: errno, code: EIO, call: write, access: read}", "`access` has no effect without `call: open`"),
        ("{inject: errno, code: EIO, call: open, lock: shared}", "`lock` has no effect"),
        ("{inject: errno, code: EIO, runs: git, path: x}", "`path` has no effect"),
        ("{at: {runs: git, call: open}, do: []}", "`call` has no effect"),
        ("{at: {prints: done, when: after}, do: []}", "`when` has no effect"),
        ("{sweep: backup, disk: posix}", "`disk` has no effect"),
        ("{run: backup, with: {flie: x.zip}}", "no use for `flie`"),
        ("expect: {holds: {fact: snapshot-complete, idd: x}}", "did you mean 'id'"),
    ],
)
def test_a_key_of_a_step_that_has_no_effect(tmp_path, step, cause):
    with pytest.raises(UsageError, match=f"example.yaml:5: .*{cause}"):
        job(scenario_file(tmp_path, f"steps:\n  - run: doctor\n  - {step}"))


def test_an_effect_in_one_cell_is_enough(tmp_path):
    script = "matrix: {fault: [kill, power]}\nsteps: [{sweep: backup, faults: $fault, disk: posix}]"
    assert job(scenario_file(tmp_path, script)).case.cell == {"fault": "kill"}


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ("verbs: {go: {client: x}}", "`client` has no effect"),
        ("claims: {c: {says: x, with: {count: 1}}}", "`with` has no effect"),
        ("claims: {c: {says: x, fact: file-exists, with: {golb: x}}}", "did you mean 'glob'"),
    ],
)
def test_a_key_of_a_target_file_that_has_no_effect(tmp_path, part, cause):
    (tmp_path / "t.yaml").write_text(f"name: t\nextends: reference\n{part}")
    with pytest.raises(UsageError, match=f"t.yaml:3: .*{cause}"):
        load_target_file(tmp_path / "t.yaml")


@pytest.mark.parametrize(("script", "verdict"), [("echo 1 > busy", "unknown"), ("mv notes busy", "fail")])
def test_a_sweep_that_touches_only_volatile_files_is_no_pass(tmp_path, script, verdict):
    choice = any_program(tmp_path, f'cd "$HERMES_HOME" && {script}')
    with open(choice["target"], "a") as target:
        target.write("\nvolatile: [busy]")
    assert play(tmp_path, "given: {files: {notes: kept}}\nsteps: [sweep: go]", **choice).verdict == verdict


@pytest.mark.parametrize(("last_line", "verdict"), [("cannot start", "fail"), ("reworded", "unknown")])
def test_a_last_line_that_the_scenario_forbids_is_no_unknown_wording(tmp_path, last_line, verdict):
    choice = any_program(tmp_path, f"echo cannot start; echo {last_line}; exit 1")
    with open(choice["target"], "w") as target:
        target.write("{name: any, program: any, verbs: {go: {requires: [done]}}, claims: {done: {says: Done}}}")
    result = play(tmp_path, "steps: [{run: go, expect: {never_says: cannot start}}]", **choice)
    assert (result.verdict, bool(result.reasons)) == (verdict, verdict == "unknown")
